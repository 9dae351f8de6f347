// lstsq: the choice of a solver for the problem of problem.hpp, and the solver for m >= n.
//
// The quick routes of plain.hpp come first. The solver here folds [A Y] into the triangle [R Z] of
// its QR factorisation. If R is clearly nonsingular, x = R^-1 Z. Otherwise a rank-revealing
// factorisation of R decides the rank.
#include "least_squares/arguments.hpp"
#include "least_squares/constraints.hpp"
#include "least_squares/plain.hpp"
#include "least_squares/problem.hpp"
#include "least_squares/scaling.hpp"
#include "least_squares/stiff.hpp"
#include "least_squares/whitening.hpp"
#include "linalg/many_columns.hpp"
#include "linalg/views.hpp"

namespace orthofit {
namespace {

// The least scale of a column of A that is not zero. It belongs to the largest column.
template <class S>
double least_scale(const ScaledTriangle<S>& triangle) {
  double least = std::numeric_limits<double>::max();
  for (Index j = 0; j < triangle.n(); ++j) {
    if (triangle.norms()[j] > 0) least = std::min(least, triangle.scales()[j]);
  }
  return least;
}

template <class S>
AmbiguousColumns ambiguous_in_triangle(const ScaledTriangle<S>& triangle,
                                       const LinearProblem<S>& p) {
  // The sizes are all in the unit of the largest column. Underflow must not make one of them 0.
  constexpr double kLeastSize = std::numeric_limits<double>::min();
  const double least = least_scale(triangle);
  Vector<double> sizes = map_array(triangle.norms(), triangle.n());
  for (Index j = 0; j < sizes.size(); ++j) {
    if (sizes[j] == 0) continue;
    sizes[j] = std::max(sizes[j] * (least / triangle.scales()[j]), kLeastSize);
  }
  EquivalentProblem<S> folded = unweighted_problem(triangle.R(), triangle.Z(), p.rcond);
  folded.rss = triangle.rss();
  return ambiguous_columns(faint_groups(sizes, p.given), folded);
}

// Turns the x and rss of the scaled columns into the caller's.
template <class S>
void undo_column_scales(const double* scales, const LinearProblem<S>& p) {
  const Index n = p.x.rows;
  for (Index j = 0; j < p.x.cols; ++j) {
    const double Y_scale = scales[n + j];
    for (Index i = 0; i < n; ++i) p.x(i, j) = times_ratio(p.x(i, j), scales[i], Y_scale);
    p.rss[j] = p.rss[j] / Y_scale / Y_scale;
  }
}

template <class S>
inline Index solve_full_rank(const ScaledTriangle<S>& triangle, const LinearProblem<S>& p) {
  triangle.solve(p.x);
  std::copy_n(triangle.rss(), triangle.k(), p.rss);
  if (triangle.rescaled()) undo_column_scales(triangle.scales(), p);
  return triangle.n();
}

// For a triangle that may be singular. Pivoting is the slower way, so it is tried second.
template <class S>
Index solve_any_rank(const ScaledTriangle<S>& triangle, const LinearProblem<S>& p, double floor) {
  const Index n = triangle.n();
  Vector<double> norms = map_array(triangle.norms(), n);
  std::replace(norms.begin(), norms.end(), 0.0, 1.0);
  std::optional<TruncatedQr<S>> qr = unpivoted_truncated_qr<S>(triangle, norms, p.rcond, floor);
  if (!qr) qr = scaled_truncated_qr(rows_of<S>(triangle), n, p.rcond, norms);
  qr->rss += map_array(triangle.rss(), triangle.k());
  write_unscaled_solution(*qr, triangle.scales(), norms, p.x, p.rss);
  return qr->rank();
}

// Without scale_columns: decides the rank with one scale for all the columns of A.
template <class S>
Index solve_as_given(const ScaledTriangle<S>& triangle, const LinearProblem<S>& p, double floor) {
  const Index n = triangle.n(), k = triangle.k();
  const double longest = *std::max_element(triangle.norms(), triangle.norms() + n);
  Vector<double> norms = Vector<double>::Constant(n, longest);
  if (!triangle.rescaled() && is_clearly_nonsingular(triangle.R(), norms.data(), floor)) {
    return solve_full_rank(triangle, p);
  }

  Matrix<S> M = rows_of<S>(triangle);
  Vector<double> scales = map_array(triangle.scales(), n + k);
  const double common_scale = least_scale(triangle);
  for (Index j = 0; j < n; ++j) {
    if (triangle.norms()[j] > 0) M.col(j) *= common_scale / scales[j];
    scales[j] = common_scale;
  }
  TruncatedQr<S> qr = scaled_truncated_qr(std::move(M), n, p.rcond, norms, p.scale_columns);
  qr.rss += map_array(triangle.rss(), k);
  write_unscaled_solution(qr, scales.data(), norms, p.x, p.rss);
  return qr.rank();
}

// With no rows or no columns, x = 0 and the residual is Y.
template <class S>
Index solve_empty(const LinearProblem<S>& p) {
  require_finite_vectors("y", p.Y);
  map(p.x).setZero();
  std::fill_n(p.rss, p.Y.cols, 0.0);
  for (Index i = 0; i < p.Y.rows; ++i) {
    const double root = root_weight(p.weights, i);
    for (Index j = 0; j < p.Y.cols; ++j) p.rss[j] += abs2(root * p.Y(i, j));
  }
  return 0;
}

// The triangle of [A Y], or for a wide problem that of A^T. The data is read in place, unless the
// weights are stiff.
template <class S>
double lstsq_bytes(const LinearProblem<S>& p, WeightRange range) {
  if (is_stiff(range)) return stiff_bytes(p);
  const Index m = p.A.rows, n = p.A.cols;
  return m >= n ? Triangle<S>::bytes(n, p.Y.cols) : Triangle<S>::bytes(m, 0);
}

// Returns the rank.
template <class S>
inline Index choose_and_solve(const LinearProblem<S>& p, WeightRange range) {
  const Index m = p.A.rows, n = p.A.cols;
  if (m == 0 || n == 0) return solve_empty(p);
  if constexpr (!is_complex<S>) {
    const std::optional<Index> rank = is_stiff(range) ? std::nullopt : solve_small(p);
    if (rank) return *rank;
  }
  require_memory("the triangular factor", lstsq_bytes(p, range));
  if constexpr (!is_complex<S>) {
    if (m == n) {
      if (const std::optional<Index> rank = solve_square(p.A, p.Y, p)) return *rank;
    }
  }
  if (is_stiff(range)) {
    const std::optional<Index> rank =
        m > n ? solve_by_one_triangle<S>(p.A, p.Y, p, range) : std::nullopt;
    return rank ? *rank : solve_stiff(p, range);
  }
  return m >= n ? solve_tall(p) : solve_wide(p);
}

// The rank, or nothing if the problem needs the general solvers, and so a converted copy.
std::optional<Index> solve_while_converting(const Source<double>& A, const Source<double>& Y,
                                            const LstsqOptions& options, MatrixView<double> x,
                                            double* rss) {
  const Index m = A.rows(), n = A.cols();
  const bool fits_in_cache = double(m) * double(n + Y.cols()) * sizeof(double) <= kBlockBytes;
  const bool is_plain = !options.weight_matrix && !options.cov && !options.constraints;
  if (fits_in_cache || m <= n || n == 0 || !is_plain) return {};
  const LinearProblem<double> p = callers_problem(A.in_place(), Y.in_place(), options, x, rss, {});
  if (are_many_columns(m, n, Y.cols())) return solve_many_columns(A, Y, p);
  const std::optional<Index> rank =
      solve_by_one_triangle(A, Y, p, check_weights("weights", options.weights, m));
  return rank && !first_overflowed_row<double>(x) ? rank : std::nullopt;
}

}  // namespace

template <class S>
Index solve_tall(const LinearProblem<S>& p) {
  const Index m = p.A.rows, n = p.A.cols;
  const Use use = p.has_usual_rank_rule() ? Use::refined_solution : Use::factor;
  const ScaledTriangle<S> triangle(p.A, p.Y, p.weights, "A", "y", use);
  const double floor = singular_value_floor(p.rcond, n);
  if (!p.scale_columns) return solve_as_given(triangle, p, floor);
  if (p.ambiguous) {
    const bool may_have_faint_columns =
        triangle.rescaled() || spans_rounding_level(triangle.norms(), n, m);
    if (may_have_faint_columns) *p.ambiguous = ambiguous_in_triangle(triangle, p);
  }
  if (is_clearly_nonsingular(triangle.R(), triangle.norms(), floor)) {
    return solve_full_rank(triangle, p);
  }
  return solve_any_rank(triangle, p, floor);
}

template <class S>
LstsqSummary solve_weighted(const LinearProblem<S>& p) {
  if (p.ambiguous) p.ambiguous->clear();
  LstsqSummary summary;
  if (p.Y.cols > 1) {
    if (const std::optional<Index> rank = solve_many_columns<S>(p.A, p.Y, p)) {
      summary.rank = *rank;
      return summary;
    }
  }

  WeightRange range;
  if (p.weights) range = check_weights("weights", p.weights, p.A.rows);
  const Index rank = choose_and_solve(p, range);
  const bool all_weights_are_zero = p.weights && p.A.rows > 0 && range.heaviest == 0;
  if (all_weights_are_zero) {
    set_outcome(summary, no_weighted_rows());
    return summary;
  }
  summary.rank = rank;
  if (const std::optional<Index> row = first_overflowed_row<S>(p.x)) {
    set_no_solution(summary, "x[", *row,
                    "] is too large for float64; rescale that column of A, or y");
  }
  return summary;
}

template <class S>
LstsqSummary compiled::lstsq(MatrixView<const S> A, MatrixView<const S> y,
                             const LstsqOptions& options, MatrixView<S> x, double* rss,
                             AmbiguousColumns* ambiguous) {
  check_same_rows(A.rows, y.rows);
  require_shape("x", x, A.cols, y.cols);
  if (options.constraints) {
    check_constrained_options(options, is_complex<S>);
    if (ambiguous) ambiguous->clear();
    if constexpr (!is_complex<S>) return solve_constrained(A, y, options, x, rss);
  }
  if (options.weight_matrix || options.cov) {
    return Whitening<S>(options, A.rows).lstsq(A, y, options, x, rss, ambiguous);
  }
  return solve_weighted(callers_problem(A, y, options, x, rss, ambiguous));
}

LstsqSummary compiled::lstsq(const RealView& A, const RealView& y, const LstsqOptions& options,
                             MatrixView<double> x, double* rss, AmbiguousColumns* ambiguous) {
  const Source<double> matrix = source_of(A);
  const Source<double> sides = source_of(y);
  check_same_rows(matrix.rows(), sides.rows());
  require_shape("x", x, matrix.cols(), sides.cols());
  if (const std::optional<Index> rank = solve_while_converting(matrix, sides, options, x, rss)) {
    if (ambiguous) ambiguous->clear();
    LstsqSummary summary;
    summary.rank = *rank;
    return summary;
  }
  Buffer<double> of_A, of_y;
  return lstsq(matrix.read(of_A), sides.read(of_y), options, x, rss, ambiguous);
}

template <class S>
Matrix<S> lstsq_solution(MatrixView<const S> A, MatrixView<const S> Y,
                         const LstsqOptions& options) {
  Matrix<S> x = Matrix<S>::Zero(A.cols, Y.cols);
  std::vector<double> rss(Y.cols);
  if (A.rows > 0 && x.size() > 0) compiled::lstsq(A, Y, options, out(x), rss.data());
  return x;
}

#define ORTHOFIT_INSTANTIATE(S)                                                      \
  template LstsqSummary solve_weighted(const LinearProblem<S>&);                     \
  template Index solve_tall(const LinearProblem<S>&);                                \
  template Matrix<S> lstsq_solution(MatrixView<const S>, MatrixView<const S>,        \
                                    const LstsqOptions&);                            \
  template LstsqSummary compiled::lstsq(MatrixView<const S>, MatrixView<const S>,    \
                                        const LstsqOptions&, MatrixView<S>, double*, \
                                        AmbiguousColumns*);
ORTHOFIT_INSTANTIATE(double)
ORTHOFIT_INSTANTIATE(Complex)

}  // namespace orthofit
