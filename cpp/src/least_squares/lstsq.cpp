// One least-squares problem: the checks, and the tall and wide solvers.
#include "least_squares/solvers.hpp"
#include "least_squares/whitening.hpp"

namespace orthofit {
namespace {

// x = A^H R^-1 R^-H y, where A^H = Q R, is as accurate as Q R^-H y. One refinement makes the
// residual as small too. False if A is not clearly of full row rank and of safe size.
template <class S>
bool solve_full_row_rank(const LinearProblem<S>& p) {
  constexpr double kSmallestSingularValue = 1e-7;  // beside the norm of A
  const Index m = p.A.rows, k = p.Y.cols;
  Triangle<S> triangle(m, 0);
  triangle.add_in_parallel(p.A.transposed());
  Vector<double> norms(m);
  triangle.column_norms(norms.data());
  norms.fill(norms.norm());
  const double floor = std::max(kSmallestSingularValue, p.rcond * std::sqrt(double(p.A.cols)));
  if (!has_safe_size(norms[0]) || !is_clearly_nonsingular(triangle.R(), norms.data(), floor)) {
    return false;
  }
  for (Index j = 0; j < k; ++j) {
    if (!has_safe_size(map(p.Y.col(j)).norm())) return false;
  }
  Matrix<S> residual = map(p.Y), x = Matrix<S>::Zero(p.A.cols, k);
  for (int pass = 0; pass < 2; ++pass) {
    if (pass > 0) multiply<S>(p.A, view(x), out(residual = map(p.Y)), {-1, true});
    residual = residual.conjugate();  // the triangle is that of A^T
    for (Index j = 0; j < k; ++j) {
      forward_substitute_adjoint(triangle.R(), residual.col(j).data());
      back_substitute(triangle.R(), residual.col(j).data());
    }
    residual = residual.conjugate();
    multiply<S>(p.A.transposed(), view(residual), out(x), {1, true, true});
  }
  map(p.x) = x;
  std::fill_n(p.rss, k, 0.0);
  return true;
}

}  // namespace

template <class S>
Reduced<S> reduce_scaled(Matrix<S> M, Index n, double rcond, Vector<double>& norms) {
  norms = M.leftCols(n).colwise().norm();
  for (Index j = 0; j < n; ++j) M.col(j) /= norms[j] = norms[j] > 0 ? norms[j] : 1;
  return reduce(std::move(M), n, rcond);
}

template <class S>
void write_answer(const Reduced<S>& reduced, const double* scales, const Vector<double>& norms,
                  MatrixView<S> x, double* rss) {
  // The units are centred, so that neither they nor the unscaled answer leave the range.
  const Index n = x.rows;
  const auto [least, most] = std::minmax_element(scales, scales + n);
  const double centre = std::ldexp(1.0, (std::ilogb(*least) + std::ilogb(*most)) / 2);
  const Vector<double> units =
      norms.array() * (centre / map(VectorView<const double>{scales, n}).array());
  const Matrix<S> solution = least_norm_minimiser(reduced, units);
  for (Index j = 0; j < x.cols; ++j) {
    const int shift = std::ilogb(centre) - std::ilogb(scales[n + j]);
    map(x.col(j)) =
        solution.col(j) * std::ldexp(1.0, shift / 2) * std::ldexp(1.0, shift - shift / 2);
    rss[j] = reduced.rss[j] / scales[n + j] / scales[n + j];
  }
}

template <class S>
Index solve_tall(const LinearProblem<S>& p) {
  const Index n = p.A.cols, k = p.Y.cols;
  const ScaledTriangle<S> triangle(p.A, p.Y, p.weights);
  if (!triangle.rescaled() &&
      is_clearly_nonsingular(triangle.R(), triangle.norms(), p.rcond * std::sqrt(double(n)))) {
    triangle.solve(p.x);
    std::copy_n(triangle.rss(), k, p.rss);
    return n;
  }
  Vector<double> norms;
  Reduced<S> reduced = reduce_scaled(rows_of<S>(triangle), n, p.rcond, norms);
  reduced.rss += map(VectorView<const double>{triangle.rss(), k});
  write_answer(reduced, triangle.scales(), norms, p.x, p.rss);
  return reduced.rank();
}

template <class S>
Index solve_wide(const LinearProblem<S>& p) {
  const Index m = p.A.rows, n = p.A.cols, k = p.Y.cols;
  // Equations that can all be met do not care about positive weights.
  const bool all_rows = !p.weights || map(p.weights).minCoeff() > 0;
  if (all_rows && p.rcond < 1e-10 && solve_full_row_rank(p)) return m;

  require_finite("A", p.A);
  require_finite("y", p.Y, false);
  require_memory("a wide problem without full rank", 6.0 * sizeof(S) * double(m) * double(n + k));
  Vector<double> scales(n + k), norms;
  unit_column_scales(p.A, p.weights, scales.data());
  unit_column_scales(p.Y, p.weights, scales.data() + n);
  std::replace(scales.begin(), scales.end(), 0.0, 1.0);
  Matrix<S> M(m, n + k);
  M << map(p.A), map(p.Y);
  M *= scales.asDiagonal();
  for (Index i = 0; p.weights && i < m; ++i) {
    p.weights[i] > 0 ? M.row(i) *= std::sqrt(p.weights[i]) : M.row(i).setZero();
  }
  const Reduced<S> reduced = reduce_scaled(std::move(M), n, p.rcond, norms);
  write_answer(reduced, scales.data(), norms, p.x, p.rss);
  return reduced.rank();
}

void check_lstsq_shapes(Index m, Index n, Index y_rows, Index k) {
  require(m > 0 && n > 0, "A is empty: it has ", m, " rows and ", n, " columns");
  require(y_rows == m, "y has ", y_rows, " rows, but A has ", m);
  require(k > 0, "y is empty: it has no columns");
}

double checked_rcond(std::optional<double> rcond, Index m, Index n) {
  if (!rcond) return default_rcond(m, n);
  require(*rcond >= 0 && *rcond < 1, "rcond is ", *rcond, "; it must be in [0, 1)");
  return *rcond;
}

template <class S>
LstsqSummary compiled::lstsq(MatrixView<const S> A, MatrixView<const S> y,
                             const LstsqOptions& options, MatrixView<S> x, double* rss) {
  check_lstsq_shapes(A.rows, A.cols, y.rows, y.cols);
  require(x.rows == A.cols && x.cols == y.cols, "x must be ", A.cols, " x ", y.cols);
  if (options.weight_matrix || options.cov) {
    return Whitening<S>(options, A.rows).lstsq(A, y, options.rcond, x, rss);
  }
  const WeightRange range = check_weights("weights", options.weights, A.rows);
  const LinearProblem<S> problem{
      A, y, options.weights, checked_rcond(options.rcond, A.rows, A.cols), x, rss};

  LstsqSummary summary;
  if (is_stiff(range)) {
    summary.rank = solve_stiff(problem, range);
  } else {
    summary.rank = A.rows >= A.cols ? solve_tall(problem) : solve_wide(problem);
  }
  for (Index i = 0; i < x.rows && summary.ok(); ++i) {
    for (Index j = 0; j < x.cols; ++j) {
      if (is_finite(x(i, j))) continue;
      set_no_solution(summary, "x[", i,
                      "] is too large for float64; rescale that column of A, or y");
    }
  }
  return summary;
}

#define ORTHOFIT_INSTANTIATE(S)                                                       \
  template Reduced<S> reduce_scaled(Matrix<S>, Index, double, Vector<double>&);       \
  template void write_answer(const Reduced<S>&, const double*, const Vector<double>&, \
                             MatrixView<S>, double*);                                 \
  template LstsqSummary compiled::lstsq(MatrixView<const S>, MatrixView<const S>,     \
                                        const LstsqOptions&, MatrixView<S>, double*);
ORTHOFIT_INSTANTIATE(double)
ORTHOFIT_INSTANTIATE(Complex)

}  // namespace orthofit
