// A = Q R, kept for many right-hand sides (Lecture 3: Applications). A is m x n, Q is m x p and R
// is p x n, with p = min(m, n).
//
// With z = Q^H y, |A x - y|^2 = |R x - z|^2 + |y - Q z|^2, so each problem is one on R and z. The
// first i columns of A need only those of R, so the same factors solve all the nested problems.
#include "linalg/qr.hpp"
#include "base/threads.hpp"
#include "least_squares/arguments.hpp"
#include "least_squares/problem.hpp"
#include "least_squares/scaling.hpp"
#include "linalg/norms.hpp"
#include "linalg/product.hpp"
#include "orthofit/compiled/projections.hpp"

namespace orthofit::compiled {
namespace {

// The reflections, Q, and the triangle with its copies.
template <class S>
double qr_bytes(Index m, Index n) {
  constexpr double kCopies = 4;
  return kCopies * sizeof(S) * double(m) * double(n);
}

template <class T>
bool has_shape(MatrixView<T> M, Index rows, Index cols) {
  return M.rows == rows && M.cols == cols;
}

template <class T>
void check_factors(const QrFactors<T>& f, Index m, Index n, bool needs_pinv) {
  const Index p = std::min(m, n);
  const bool has_contiguous_rows = f.R.col_stride == 1 || n == 1 || p == 0;
  const bool is_R_valid = has_shape(f.R, p, n) && has_contiguous_rows;
  const bool is_pinv_valid = !needs_pinv || has_shape(f.R_pinv, n, p);
  require(has_shape(f.Q, m, p) && is_R_valid && is_pinv_valid, "Q must be ", m, " x ", p, ", R ", p,
          " x ", n, " by rows, and R_pinv ", n, " x ", p);
}

template <class S>
void make_diagonal_nonnegative(const QrFactors<S>& f) {
  for (Index i = 0; i < f.R.rows; ++i) {
    if (std::real(f.R(i, i)) >= 0) continue;
    for (Index j = i; j < f.R.cols; ++j) f.R(i, j) = -f.R(i, j);
    for (Index j = 0; j < f.Q.rows; ++j) f.Q(j, i) = -f.Q(j, i);
  }
}

// z = Q^H y
template <class S>
RowMatrix<S> coordinates(const QrFactors<const S>& f, MatrixView<const S> y) {
  check_same_rows(f.Q.rows, y.rows);
  const bool needs_pinv = f.rank < f.R.cols;
  check_factors(f, f.Q.rows, f.R.cols, needs_pinv);
  require_finite_vectors("y", y);
  RowMatrix<S> z(f.Q.cols, y.cols);
  multiply<S>(f.Q.transposed(), y, out(z), assign_product().conjugated());
  return z;
}

// The options with which lstsq, on R, finds the rank that it would find for A.
template <class T>
LstsqOptions rank_rule_of(const QrFactors<T>& f) {
  const bool scale_columns = f.options.scale_columns;
  return rank_rule(checked_rcond(std::nullopt, f.Q.rows, f.R.cols, scale_columns), scale_columns);
}

// The number of leading columns that are clearly independent, by bisection.
template <class S>
Index independent_columns(MatrixView<const S> R, const LstsqOptions& rule) {
  RowMatrix<S> unit_columns = map(R);
  const Vector<double> norms = normalise_columns(out(unit_columns));
  // What each unit column is measured against: itself, or the longest column.
  Vector<double> against = Vector<double>::Ones(R.cols);
  if (!rule.scale_columns && R.cols > 0) against = column_norms(R).maxCoeff() / norms.array();

  Index independent = 0;
  Index doubtful = R.rows + 1;
  Index count = R.rows;  // most matrices have full rank, so that is tried first
  while (doubtful - independent > 1) {
    const MatrixView<const S> corner = submatrix(view(unit_columns), 0, 0, count, count);
    if (is_clearly_nonsingular(corner, against.data(), singular_value_floor(*rule.rcond, count))) {
      independent = count;
    } else {
      doubtful = count;
    }
    count = (independent + doubtful) / 2;
  }
  return independent;
}

// Row i of the n x k array `rss` gets the squared distances of y from the span of the first i + 1
// columns of Q.
template <class S>
void write_nested_distances(const QrFactors<const S>& f, MatrixView<const S> y,
                            const RowMatrix<S>& z, double* rss) {
  const Index n = f.R.cols, p = f.R.rows, k = y.cols;
  Matrix<S> outside = map(y);
  multiply<S>(f.Q, view(z), out(outside), subtract_product());
  const bool is_Q_square = p == y.rows;
  for (Index j = 0; j < k; ++j) {
    double squares = is_Q_square ? 0 : abs2(safe_norm(outside.col(j)));
    for (Index i = n - 1; i >= 0; --i) {
      rss[i * k + j] = squares;
      if (i < p) squares += abs2(z(i, j));
    }
  }
}

}  // namespace

template <class S>
Outcome qr(MatrixView<const S> A, QrFactors<S>& f, AmbiguousColumns* ambiguous) {
  constexpr bool kNeedsPinv = true;  // the rank is not known yet
  const Index m = A.rows, n = A.cols;
  check_factors(f, m, n, kNeedsPinv);
  require_memory("QR", qr_bytes<S>(m, n));
  require_finite("A", A);

  const HouseholderQr<S> householder(map(A));
  const Outcome outcome = copy_to_output("R", view(householder.R()), f.R);
  if (!outcome.ok()) return outcome;
  map(f.Q) = householder.thin_Q();
  make_diagonal_nonnegative(f);

  const LstsqOptions rule = rank_rule_of(f);
  if (ambiguous) ambiguous->clear();
  if (ambiguous && rule.scale_columns) {
    EquivalentProblem<S> without_y;
    without_y.A = f.R;
    without_y.rcond = *rule.rcond;
    *ambiguous = ambiguous_columns(WeightedRows<S>{A}, without_y);
  }
  f.rank = n;
  if (m >= n && independent_columns<S>(f.R, rule) == n) return outcome;

  const Index p = f.R.rows;
  const Matrix<S> identity = Matrix<S>::Identity(p, p);
  std::vector<double> rss(p);
  const LstsqSummary summary = lstsq<S>(f.R, view(identity), rule, f.R_pinv, rss.data());
  f.rank = summary.rank;
  return summary;
}

template <class S>
Outcome qr_solve(const QrFactors<const S>& f, MatrixView<const S> y, MatrixView<S> x) {
  RowMatrix<S> z = coordinates(f, y);
  if (f.rank < f.R.cols) return copy_to_output("x", view(product(map(f.R_pinv), z)), x);
  solve_upper(f.R, out(z));
  return copy_to_output("x", view(z), x);
}

template <class S>
Outcome qr_project(const QrFactors<const S>& f, MatrixView<const S> y, MatrixView<S> projection) {
  RowMatrix<S> z = coordinates(f, y);
  if (f.rank < f.R.rows) {
    // Q spans more than the range of A, so z is projected on the range of R.
    const Matrix<S> x = product(map(f.R_pinv), z);
    multiply<S>(f.R, view(x), out(z));
  }
  return copy_to_output("the projection", view(product(map(f.Q), z)), projection);
}

template <class S>
Outcome qr_nested(const QrFactors<const S>& f, MatrixView<const S> y, S* x, double* rss) {
  const RowMatrix<S> z = coordinates(f, y);
  const Index n = f.R.cols, p = f.R.rows, k = y.cols;
  write_nested_distances(f, y, z, rss);
  std::fill_n(x, n * n * k, S(0));

  const LstsqOptions rule = rank_rule_of(f);
  const Index independent = independent_columns(f.R, rule);
  std::vector<double> rss_within_span(k);
  Outcome outcome;
  for (Index i = 0; i < n && outcome.ok(); ++i) {
    check_interrupt_unless_brief(n * n * (1 + k));
    const Index columns = i + 1;
    const Index rows = std::min(p, columns);
    const MatrixView<const S> corner{f.R.data, rows, columns, f.R.row_stride, 1};
    const MatrixView<S> solution{x + i * n * k, columns, k, k, 1};
    if (columns <= independent) {
      std::copy_n(z.data(), rows * k, solution.data);
      solve_upper(corner, solution);
      outcome = range_outcome<S>("x", solution);
    } else {
      outcome = lstsq(corner, view(z).middle_rows(0, rows), rule, solution, rss_within_span.data());
      for (Index j = 0; j < k; ++j) rss[i * k + j] += rss_within_span[j];
    }
  }
  return outcome;
}

#define ORTHOFIT_INSTANTIATE(S)                                                               \
  template Outcome qr(MatrixView<const S>, QrFactors<S>&, AmbiguousColumns*);                 \
  template Outcome qr_solve(const QrFactors<const S>&, MatrixView<const S>, MatrixView<S>);   \
  template Outcome qr_project(const QrFactors<const S>&, MatrixView<const S>, MatrixView<S>); \
  template Outcome qr_nested(const QrFactors<const S>&, MatrixView<const S>, S*, double*);
ORTHOFIT_INSTANTIATE(double)
ORTHOFIT_INSTANTIATE(Complex)

}  // namespace orthofit::compiled
