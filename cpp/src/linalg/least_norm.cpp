// The minimiser of least norm, from the factorisation of rank.hpp. With K = R11^-1 R12 and
// C = R11^-1 Z, the minimisers are the solutions of
//
//   [I K] diag(units) x = C,   K is r x (n - r), C is r x k.
//
// In this file the units and the rows of x are in the order of the factorisation, unless a function
// is declared in rank.hpp. The norm is that of x, so units that differ widely magnify the rounding
// error of K, and most of the code is there to prevent that.
#include "base/checks.hpp"
#include "base/threads.hpp"
#include "linalg/product.hpp"
#include "linalg/rank.hpp"

namespace orthofit {
namespace {

// A dependent column is large if its units are at least this times those of a basic column. Below
// that, the rounding error of K costs x at most two digits.
constexpr double kLargeUnitRatio = 100;

// How far rounding error can move the coefficient of each basic column: the noise times the norm of
// that row of R11^-1.
template <class S>
Vector<double> coefficient_errors(const TruncatedQr<S>& qr) {
  const Index r = qr.rank();
  Vector<double> errors(r);
  for (Index i = 0; i < r; ++i) {
    check_interrupt_unless_brief(r * r / 2);
    Vector<S> row = Vector<S>::Unit(r, i);
    forward_substitute_adjoint(qr.R11(), row.data());
    errors[i] = qr.noise * row.norm();
  }
  return errors;
}

// Fits dependent column j to some of the basic ones. If the residual is within the tolerance, the
// coefficients replace column j of K.
template <class S>
void refit_column(const TruncatedQr<S>& qr, Index j, const std::vector<Index>& basic,
                  double tolerance, Matrix<S>& K) {
  check_interrupt();
  const Index r = qr.rank();
  const Index count = Index(basic.size());
  Matrix<S> problem(r, count + 1);
  problem << qr.rows.leftCols(r)(Eigen::all, basic), qr.rows.col(r + j);
  const PivotedQr<S> fit(std::move(problem), count, count);
  if (fit.remainder().tail(1)[0] > abs2(tolerance)) return;
  K.col(j).setZero();
  K(basic, j) = fit.basic_solution();
}

// If the units of a dependent column are `least_ratio` times those of a basic column that it does
// not really involve, the least-norm solution would use the rounding error of that coefficient to
// shorten x. So such coefficients are set to zero, where the others can still reproduce the column.
template <class S>
void drop_false_dependence(const TruncatedQr<S>& qr, const Vector<double>& units,
                           double least_ratio, Matrix<S>& K) {
  const Index r = qr.rank();
  const auto basic_units = units.head(r).array();
  if (units.tail(K.cols()).maxCoeff() < least_ratio * basic_units.minCoeff()) return;
  const Vector<double> errors = coefficient_errors(qr);
  for (Index j = 0; j < K.cols(); ++j) {
    const double size = 1 + K.col(j).norm();
    const auto is_doubtful = (K.col(j).cwiseAbs().array() <= size * errors.array()).eval();
    const auto is_harmful =
        is_doubtful && K.col(j).array() != S(0) && least_ratio * basic_units <= units[r + j];
    if (!is_harmful.any()) continue;
    std::vector<Index> involved;
    for (Index i = 0; i < r; ++i) {
      if (!is_doubtful[i]) involved.push_back(i);
    }
    refit_column(qr, j, involved, size * qr.noise, K);
  }
}

// Zeroes the last entries of column j, as far as their norm stays within `floor`. A column that the
// first basic ones reproduce then has no coefficient of the later ones.
template <class S>
void zero_negligible_tail(RowMatrix<S>& rows, Index j, double floor) {
  double squares = 0;
  for (Index i = rows.rows() - 1; i >= 0; --i) {
    squares += abs2(rows(i, j));
    if (!(squares <= abs2(floor))) return;
    rows(i, j) = 0;
  }
}

// With the units taken into K and C, the dependent part z of x minimises |C - K z|^2 + |z|^2, and
// the basic part is C - K z. That is a small problem if few columns are dependent. Returns nothing
// where it would be inaccurate.
template <class S>
std::optional<Matrix<S>> solve_for_dependent_part(const Matrix<S>& K, const Matrix<S>& C,
                                                  const Vector<double>& units) {
  // While |K| is at most this, C - K z loses at most two digits to cancellation.
  constexpr double kLargestNorm = 100;
  const Index r = K.rows();
  const Index dependent = K.cols();
  const Index k = C.cols();
  const auto per_unit = units.head(r).cwiseInverse().asDiagonal();
  Matrix<S> M = Matrix<S>::Zero(r + dependent, dependent + k);  // [K C; I 0]
  M.topLeftCorner(r, dependent) = per_unit * K * units.tail(dependent).asDiagonal();
  M.topRightCorner(r, k) = per_unit * C;
  const bool is_moderate = M.allFinite() && M.leftCols(dependent).norm() <= kLargestNorm;
  if (!is_moderate) return std::nullopt;
  M.bottomLeftCorner(dependent, dependent).setIdentity();
  const Matrix<S> z = PivotedQr<S>(M, dependent, dependent).basic_solution();
  Matrix<S> x = M.rightCols(k) - product(M.leftCols(dependent), z);
  x.bottomRows(dependent) = z;
  return x;
}

// The general way: the least-norm solution of the equations, each scaled to about unit size. An
// equation whose row of K is zero fixes its basic unknown alone, and is left out of that.
template <class S>
Matrix<S> solve_coupled_equations(const Matrix<S>& K, const Matrix<S>& C,
                                  const Vector<double>& units) {
  const Index r = K.rows();
  const Index dependent = K.cols();
  Matrix<S> x = Matrix<S>::Zero(r + dependent, C.cols());
  std::vector<Index> coupled;
  for (Index i = 0; i < r; ++i) {
    x.row(i) = C.row(i) / units[i];
    if ((K.row(i).array() != S(0)).any()) coupled.push_back(i);
  }
  const Index count = Index(coupled.size());
  if (count == 0) return x;

  Matrix<S> B = Matrix<S>::Zero(count, count + dependent);
  Matrix<S> right(count, C.cols());
  for (Index c = 0; c < count; ++c) {
    B(c, c) = units[coupled[c]];
    B.row(c).tail(dependent) = K.row(coupled[c]) * units.tail(dependent).asDiagonal();
    const double scale = unit_scale(B.row(c).template lpNorm<Eigen::Infinity>());
    B.row(c) *= scale;
    right.row(c) = scale * C.row(coupled[c]);
  }
  const Matrix<S> solution = least_norm_solution(B, right);
  for (Index c = 0; c < count; ++c) x.row(coupled[c]) = solution.row(c);
  x.bottomRows(dependent) = solution.bottomRows(dependent);
  return x;
}

}  // namespace

template <class S>
void prefer_large_columns(TruncatedQr<S>& qr, const Vector<double>& units) {
  // A column may be a pivot only if it is longer than this multiple of the noise, which leaves room
  // for the rounding error of a second factorisation.
  constexpr double kNoiseMargin = 16;
  const Index n = units.size(), r = qr.rank();
  if (r == 0 || r == n) return;
  const Vector<double> ordered = units(qr.order);
  if (ordered.tail(n - r).maxCoeff() < kLargeUnitRatio * ordered.head(r).minCoeff()) return;

  const double floor = kNoiseMargin * qr.noise;
  const PivotedQr<S> again(qr.rows, n, r, floor, vector_view(ordered));
  if (again.steps() < r) return;
  qr.rows = again.top();
  const std::vector<Index> before = qr.order;
  for (Index j = 0; j < n; ++j) qr.order[j] = before[again.order()[j]];
  for (Index j = r; j < n; ++j) zero_negligible_tail(qr.rows, j, floor);
}

Matrix<double> dependence_coefficients(const TruncatedQr<double>& qr) {
  constexpr double kAnyUnitRatio = 0;
  const Index n = Index(qr.order.size()), r = qr.rank();
  Matrix<double> K = qr.rows.middleCols(r, n - r);
  if (K.size() == 0) return K;
  solve_upper(qr.R11(), out(K));
  drop_false_dependence(qr, Vector<double>::Ones(n), kAnyUnitRatio, K);
  return K;
}

template <class S>
Matrix<S> least_norm_minimiser(TruncatedQr<S> qr, const Vector<double>& units) {
  const Index n = units.size(), r = qr.rank();
  const Index k = qr.rows.cols() - n;
  if (r == 0) return Matrix<S>::Zero(n, k);
  prefer_large_columns(qr, units);
  const Vector<double> ordered_units = units(qr.order);
  Matrix<S> K = qr.rows.middleCols(r, n - r);
  Matrix<S> C = qr.rows.rightCols(k);
  solve_upper(qr.R11(), out(K));
  solve_upper(qr.R11(), out(C));
  if (r < n) drop_false_dependence(qr, ordered_units, kLargeUnitRatio, K);

  const bool few_are_dependent = r < n && n - r < r;
  std::optional<Matrix<S>> ordered_x;
  if (few_are_dependent) ordered_x = solve_for_dependent_part(K, C, ordered_units);
  if (!ordered_x) ordered_x = solve_coupled_equations(K, C, ordered_units);
  Matrix<S> x(n, k);
  for (Index j = 0; j < n; ++j) x.row(qr.order[j]) = ordered_x->row(j);
  return x;
}

#define ORTHOFIT_INSTANTIATE(S)                                               \
  template void prefer_large_columns(TruncatedQr<S>&, const Vector<double>&); \
  template Matrix<S> least_norm_minimiser(TruncatedQr<S>, const Vector<double>&);
ORTHOFIT_INSTANTIATE(double)
ORTHOFIT_INSTANTIATE(Complex)

}  // namespace orthofit
