// For an m x n matrix A (Lecture 3: Applications; Yang, Lecture 9):
//
//   least_norm   min |x| subject to A x = y, with the Lagrange multipliers of the equations
//   kernel       an orthonormal basis of the null space of A
//   pinv         the Moore-Penrose pseudo-inverse, and with weights or mu (A^H W A + mu I)^+ A^H W
//   project      A A^+ y, the orthogonal projection of y on the range of A
//
// Unless the rank is plainly full, each is reduced to lstsq or to its factorisation, so that all
// agree on it.
#include "orthofit/compiled/projections.hpp"

#include "base/weight_classes.hpp"
#include "least_squares/arguments.hpp"
#include "least_squares/problem.hpp"
#include "least_squares/regularised.hpp"
#include "least_squares/scaling.hpp"
#include "least_squares/seminormal.hpp"
#include "least_squares/shared_design.hpp"
#include "least_squares/whitening.hpp"
#include "linalg/norms.hpp"
#include "linalg/product.hpp"
#include "linalg/qr.hpp"
#include "linalg/rank.hpp"
#include "linalg/thin_qr.hpp"

namespace orthofit {
namespace {

// Equations are consistent if |A x - y| <= kConsistency rcond (|y| + sum_i |A_i| |x_i|), where A_i
// are the columns. Truncating the rank leaves about rcond times that sum, and the factor is an
// empirical margin.
constexpr double kConsistency = 256;

// The scaled equations, their adjoint, and the copies that lstsq makes.
template <class S>
double least_norm_bytes(Index m, Index n, Index k) {
  constexpr double kCopies = 4;
  return kCopies * sizeof(S) * double(m) * double(n + k);
}

template <class S>
double kernel_bytes(Index n, Index nullity) {
  constexpr double kCopies = 3;
  return kCopies * sizeof(S) * double(n) * double(nullity);
}

// With mu > 0, a wide A is compressed beside the identity, which takes more than the rest.
template <class S>
double pinv_bytes(Index m, Index n, double mu) {
  constexpr double kCopies = 5;
  const double copies = kCopies * sizeof(S) * double(m) * double(n);
  if (mu == 0) return copies;
  const Index rows = std::min(m, n);
  return std::max(copies, compression_bytes<S>(rows, n, rows));
}

// Scales each row of A to unit norm, or for a rank as given all the rows alike, and returns what
// they were divided by. A row of zeros counts as the longest.
template <class S>
Vector<double> scale_equations(Matrix<S>& A, const RankOptions& options) {
  if (A.size() == 0) return Vector<double>::Ones(A.rows());
  Vector<double> norms = column_norms(view(A).transposed());
  const double longest = norms.isZero(0) ? 1 : norms.maxCoeff();
  for (double& norm : norms) {
    if (norm == 0 || !options.scale_columns) norm = longest;
  }
  for (Index j = 0; j < A.cols(); ++j) A.col(j).array() /= norms.array();
  return norms;
}

// If A x = y does not hold to within rounding error, the equation that is furthest from it, in the
// first such column of y. `sizes` are the norms of the columns of A.
template <class S>
std::optional<Index> violated_equation(const Matrix<S>& A, const Matrix<S>& y, MatrixView<S> x,
                                       const Vector<double>& sizes, double rcond) {
  Matrix<S> residual = y;
  multiply<S>(view(A), x, out(residual), subtract_product());
  for (Index j = 0; j < y.cols(); ++j) {
    double size = safe_norm(y.col(j));
    for (Index i = 0; i < A.cols(); ++i) size += sizes[i] * std::abs(x(i, j));
    if (safe_norm(residual.col(j)) <= kConsistency * rcond * size) continue;
    Index worst;
    residual.col(j).cwiseAbs().maxCoeff(&worst);
    return worst;
  }
  return std::nullopt;
}

// Solves A^H multipliers = -2 x. That has an exact solution, so its equations may be scaled by the
// `sizes` of the columns of A, unless the rank is to be decided on the columns as given.
template <class S>
void solve_for_multipliers(MatrixView<const S> A, MatrixView<S> x, const Vector<double>& sizes,
                           const LstsqOptions& rule, MatrixView<S> multipliers, double* rss) {
  const Index n = A.cols, k = x.cols;
  Matrix<S> adjoint = map(A).adjoint();
  Matrix<S> target(n, k);
  for (Index i = 0; i < n; ++i) {
    const double scale = rule.scale_columns ? unit_scale(sizes[i]) : 1;
    adjoint.row(i) *= scale;
    for (Index j = 0; j < k; ++j) target(i, j) = sizes[i] > 0 ? -2 * scale * x(i, j) : S(0);
  }
  if (target.allFinite()) {
    compiled::lstsq(view(adjoint), view(target), rule, multipliers, rss);
  } else {
    map(multipliers).fill(kInfinity);
  }
}

// What pinv asks of a matrix that has been whitened, or compressed to its triangles.
template <class S>
struct InverseRequest {
  double rcond = 0;
  double mu = 0;
  bool scale_columns = true;
  WeightedRows<S> given;                  // the caller's matrix
  AmbiguousColumns* ambiguous = nullptr;  // an optional output
};

// Solves for each column of the m x m identity, so it is for a matrix with few rows.
template <class S>
Matrix<S> inverse_by_columns(MatrixView<const S> A, VectorView<const double> weights,
                             const InverseRequest<S>& request) {
  const Matrix<S> identity = Matrix<S>::Identity(A.rows, A.rows);
  if (request.mu > 0) {
    CompressionOptions options;
    options.weights = weights;
    options.count = request.given.A.rows;
    return standard_ridge(compress_rows(A, view(identity), options), request.mu);
  }
  if (request.ambiguous && request.scale_columns) {
    EquivalentProblem<S> without_y;
    without_y.A = A;
    without_y.weights = weights;
    without_y.rcond = request.rcond;
    *request.ambiguous = ambiguous_columns(request.given, without_y);
  }
  LstsqOptions options = rank_rule(request.rcond, request.scale_columns);
  options.weights = weights;
  return lstsq_solution(A, view(identity), options);
}

// D A = Q R for the rows of one class, where D = diag(weights / class_weight)^(1/2). Writes R, and
// returns D conj(Q), whose transpose takes a right-hand side of those rows to one of R.
template <class S>
Matrix<S> factor_class(MatrixView<const S> A, VectorView<const double> weights,
                       const WeightClass& group, MatrixView<S> R) {
  const Index count = Index(group.rows.size());
  std::vector<double> roots(count, 1.0);
  Matrix<S> rows(count, A.cols);
  for (Index i = 0; i < count; ++i) {
    const Index row = group.rows[i];
    if (weights) roots[i] = std::sqrt(weights[row] / class_weight(group.index));
    for (Index j = 0; j < A.cols; ++j) rows(i, j) = roots[i] * A(row, j);
  }
  const HouseholderQr<S> qr(std::move(rows));
  map(R) = qr.R();
  Matrix<S> Q = qr.thin_Q();
  for (Index j = 0; j < Q.cols(); ++j) {
    for (Index i = 0; i < count; ++i) Q(i, j) = roots[i] * conj(Q(i, j));
  }
  return Q;
}

// For m > n. Each class of weights has its own QR factorisation. The triangles make a small problem
// with the same stiffness, and its inverse times each class's Q^H D is that of A.
template <class S>
Matrix<S> tall_inverse(MatrixView<const S> A, VectorView<const double> weights,
                       const InverseRequest<S>& request) {
  const Index m = A.rows, n = A.cols;
  const std::vector<WeightClass> classes = group_by_class(weights, m);
  const auto triangle_rows = [&](const WeightClass& group) {
    return std::min(n, Index(group.rows.size()));
  };
  Index height = 0;
  for (const WeightClass& group : classes) height += triangle_rows(group);
  Matrix<S> inverse = Matrix<S>::Zero(n, m);
  if (height == 0) return inverse;

  Matrix<S> triangles(height, n);
  Vector<double> triangle_weights(height);
  std::vector<Matrix<S>> bases;
  Index first = 0;
  for (const WeightClass& group : classes) {
    const Index rows = triangle_rows(group);
    bases.push_back(factor_class(A, weights, group, out(triangles).middle_rows(first, rows)));
    std::fill_n(&triangle_weights[first], rows, class_weight(group.index));
    first += rows;
  }

  const Matrix<S> small_inverse =
      inverse_by_columns(view(triangles), vector_view(triangle_weights), request);
  first = 0;
  for (size_t c = 0; c < classes.size(); ++c) {
    const Matrix<S>& Q = bases[c];
    const Matrix<S> part = product(small_inverse.middleCols(first, Q.cols()), Q.transpose());
    for (Index i = 0; i < Q.rows(); ++i) {
      std::copy_n(&part(0, i), n, &inverse(0, classes[c].rows[i]));
    }
    first += Q.cols();
  }
  return inverse;
}

// Nothing if there are rows, but neither they nor a penalty have any weight.
template <class S>
std::optional<Matrix<S>> weighted_inverse(MatrixView<const S> A, VectorView<const double> weights,
                                          const InverseRequest<S>& request) {
  const Index m = A.rows, n = A.cols;
  const bool all_weights_are_zero = m > 0 && weights && map(weights).isZero(0);
  if (all_weights_are_zero && request.mu == 0) return std::nullopt;
  if (m == 0 || n == 0) return Matrix<S>(n, m);
  if (m <= n) return inverse_by_columns(A, weights, request);
  return tall_inverse(A, weights, request);
}

// With the T of whitening.hpp, it is the weighted inverse of T A, times T.
template <class S>
std::optional<Matrix<S>> whitened_inverse(MatrixView<const S> A, const Whitening<S>& whitening,
                                          const InverseRequest<S>& request) {
  std::optional<Matrix<S>> inverse =
      weighted_inverse(view(whitening.apply(A)), whitening.weights(), request);
  if (!inverse) return std::nullopt;
  const Matrix<S> adjoint = inverse->adjoint();
  *inverse = whitening.apply_adjoint(view(adjoint)).adjoint();
  return inverse;
}

// A^+ = R^-1 Q^H sqrt(weights), for m >= n. Returns false unless the columns are plain, and their
// least singular value is clearly above `floor`: each measured against itself, or without
// `scale_columns` against the longest.
template <class S>
bool invert_full_rank(MatrixView<const S> A, VectorView<const double> weights, double floor,
                      bool scale_columns, MatrixView<S> inverse) {
  const Index m = A.rows, n = A.cols;
  if (inverse.col_stride != 1) {
    RowMatrix<S> by_rows(n, m);
    if (!invert_full_rank(A, weights, floor, scale_columns, out(by_rows))) return false;
    copy_matrix(view(by_rows), inverse);
    return true;
  }
  RowMatrix<S> R(n, n);
  thin_qr<S>(A, weights, inverse.transposed(), out(R));
  if (!is_finite(largest_part(view(R)))) return false;
  Vector<double> norms(n);
  column_squares(view(R), norms.data());
  norms = norms.cwiseSqrt();
  if (!are_plain_columns(norms.data(), n, m)) return false;
  if (!scale_columns) norms.fill(norms.maxCoeff());
  if (!is_clearly_nonsingular(view(R), norms.data(), floor)) return false;

  if constexpr (is_complex<S>) map(inverse) = map(inverse).conjugate();
  if (weights) {
    const Vector<double> roots = map(weights).cwiseSqrt();
    for (Index i = 0; i < n; ++i) map_array(&inverse(i, 0), m).array() *= roots.array();
  }
  solve_upper(view(R), inverse);
  return !weights || is_finite(largest_part<S>(inverse));
}

// The same for any shape, and for the options that allow it.
template <class S>
bool invert_plain(MatrixView<const S> A, const PinvOptions& options, double rcond,
                  MatrixView<S> inverse) {
  const Index m = A.rows, n = A.cols;
  const bool has_plain_options =
      options.mu == 0 && !options.weight_matrix && !options.cov && rcond < kLargestQuickRcond;
  if (!has_plain_options || m == 0 || n == 0) return false;
  if (is_stiff(check_weights("weights", options.weights, m))) return false;
  if (m >= n) {
    const double floor = singular_value_floor(std::max(rcond, kEpsilon), n);
    return invert_full_rank(A, options.weights, floor, options.scale_columns, inverse);
  }
  // As in lstsq, the rank of the rows must be clear without any scaling.
  const double floor = singular_value_floor(kLeastSeminormalValue, m);
  return !options.weights &&
         invert_full_rank(A.transposed(), {}, floor, /*scale_columns=*/false, inverse.transposed());
}

}  // namespace

template <class S>
LstsqSummary compiled::least_norm(MatrixView<const S> A, MatrixView<const S> y, MatrixView<S> x,
                                  MatrixView<S> multipliers, const RankOptions& options,
                                  AmbiguousColumns* ambiguous) {
  const Index m = A.rows, n = A.cols, k = y.cols;
  check_same_rows(m, y.rows);
  require_shape("multipliers", multipliers, m, k);
  require_shape("x", x, n, k);
  if (ambiguous) ambiguous->clear();
  // Independent rows reach their rank without any faint column, so none is ambiguous.
  if (m > 0 && m <= n && options.scale_columns) {
    if (const std::optional<RowMatrix<S>> t = solve_independent_rows(A, y, x)) {
      map(multipliers) = -2 * *t;
      LstsqSummary summary;
      summary.rank = m;
      return summary;
    }
  }

  require_memory("least_norm", least_norm_bytes<S>(m, n, k));
  require_finite("A", A);
  require_finite_vectors("y", y);

  // Scaling an equation does not change its solutions.
  Matrix<S> equations = map(A);
  Matrix<S> right = map(y);
  const Vector<double> units = scale_equations(equations, options);
  for (Index i = 0; i < m; ++i) right.row(i) /= units[i];
  if (!right.allFinite()) return {out_of_range("x")};

  std::vector<double> rss(k);
  const double rcond = checked_rcond(std::nullopt, m, n, options.scale_columns);
  const LstsqOptions rule = rank_rule(rcond, options.scale_columns);
  LstsqSummary summary = lstsq(view(equations), view(right), rule, x, rss.data());
  if (!summary.ok()) return summary;
  if (ambiguous && options.scale_columns) {
    *ambiguous = ambiguous_columns(WeightedRows<S>{A}, unweighted_problem(A, y, rcond));
  }

  const Vector<double> sizes = column_norms(view(equations));
  if (summary.rank < m) {
    if (const std::optional<Index> worst = violated_equation(equations, right, x, sizes, rcond)) {
      set_no_solution(summary, "the equations are inconsistent: A has rank ", summary.rank, " and ",
                      m, " rows, and equation ", *worst, " cannot hold with the others; use lstsq");
      return summary;
    }
  }
  solve_for_multipliers(A, x, sizes, rule, multipliers, rss.data());
  return summary;
}

template <class S>
void compiled::kernel(MatrixView<const S> A, MatrixView<S> basis, const RankOptions& options) {
  const Index n = A.cols;
  const Index nullity = basis.cols;
  const Index rank = n - nullity;
  const bool is_possible_rank = rank >= 0 && rank <= A.rows;
  require(basis.rows == n && is_possible_rank, "basis must be ", n, " x (", n, " - rank)");
  require_memory("the kernel", kernel_bytes<S>(n, nullity));
  require_finite("A", A);
  if (nullity == 0) return;

  Matrix<S> rows = map(A);
  scale_equations(rows, options);
  if (rank < A.rows) {
    Vector<double> units = Vector<double>::Ones(n);
    if (options.scale_columns) units = normalise_columns(out(rows));
    rows = truncated_qr_of_rank(std::move(rows), n, rank).unpermuted();
    for (Index j = 0; j < n; ++j) rows.col(j) *= units[j];
  }
  // The last columns of Q in rows = [L 0] Q^H.
  map(basis) = LqFactorisation<S>(rows).expand(Matrix<S>::Identity(nullity, nullity), rank);
}

template <class S>
Outcome compiled::pinv(MatrixView<const S> A, const PinvOptions& options, MatrixView<S> inverse,
                       AmbiguousColumns* ambiguous) {
  require(!options.constraints, "pinv takes no constraints");
  check_mu("mu", options.mu);
  require(options.mu == 0 || !options.rcond, "give mu or rcond, not both");
  InverseRequest<S> request;
  request.rcond = checked_rcond(options.rcond, A.rows, A.cols, options.scale_columns);
  request.mu = options.mu;
  request.scale_columns = options.scale_columns;
  request.given.A = A;
  request.given.weights = options.weights;
  request.ambiguous = ambiguous;
  require_memory("pinv", pinv_bytes<S>(A.rows, A.cols, options.mu));
  require_shape("the inverse", inverse, A.cols, A.rows);
  if (ambiguous) ambiguous->clear();
  if (invert_plain(A, options, request.rcond, inverse)) return {};

  require_finite("A", A);
  std::optional<Matrix<S>> result;
  if (options.weight_matrix || options.cov) {
    result = whitened_inverse(A, Whitening<S>(options, A.rows), request);
  } else {
    check_weights("weights", options.weights, A.rows);
    result = weighted_inverse(A, options.weights, request);
  }
  if (!result) return no_weighted_rows();
  return copy_to_output("the inverse", view(*result), inverse);
}

template <class S>
Outcome compiled::project(MatrixView<const S> A, MatrixView<const S> y, const LstsqOptions& options,
                          MatrixView<S> projection, AmbiguousColumns* ambiguous) {
  require(!options.constraints, "project takes no constraints");
  require_shape("projection", projection, A.rows, y.cols);
  check_same_rows(A.rows, y.rows);
  if (!options.weight_matrix && !options.cov) {
    if (auto design = SharedDesign<S>::of(A, options.weights, y.cols)) {
      const double rcond = checked_rcond(options.rcond, A.rows, A.cols, options.scale_columns);
      design->prepare_lstsq(rcond, options.scale_columns);
      if (ambiguous) ambiguous->clear();
      if (design->fit(A, y, projection)) return {};
    }
  }
  Matrix<S> x(A.cols, y.cols);
  std::vector<double> rss(y.cols);
  const Outcome outcome = lstsq(A, y, options, out(x), rss.data(), ambiguous);
  if (outcome.ok()) multiply_tall<S>(A, view(x), projection);
  return outcome;
}

#define ORTHOFIT_INSTANTIATE(S)                                                                \
  template LstsqSummary compiled::least_norm(MatrixView<const S>, MatrixView<const S>,         \
                                             MatrixView<S>, MatrixView<S>, const RankOptions&, \
                                             AmbiguousColumns*);                               \
  template void compiled::kernel(MatrixView<const S>, MatrixView<S>, const RankOptions&);      \
  template Outcome compiled::pinv(MatrixView<const S>, const PinvOptions&, MatrixView<S>,      \
                                  AmbiguousColumns*);                                          \
  template Outcome compiled::project(MatrixView<const S>, MatrixView<const S>,                 \
                                     const LstsqOptions&, MatrixView<S>, AmbiguousColumns*);
ORTHOFIT_INSTANTIATE(double)
ORTHOFIT_INSTANTIATE(Complex)

}  // namespace orthofit
