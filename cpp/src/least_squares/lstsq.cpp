// One least-squares problem: the checks, and the tall and wide solvers.
#include "least_squares/dense.hpp"
#include "least_squares/dependent.hpp"
#include "least_squares/solvers.hpp"
#include "least_squares/whitening.hpp"

namespace orthofit {
namespace {

double times_power_of_two(double a, int exponent) { return std::ldexp(a, exponent); }
Complex times_power_of_two(Complex a, int exponent) {
  return {std::ldexp(a.real(), exponent), std::ldexp(a.imag(), exponent)};
}

// Beside the norm of a wide A, the least singular value that its quick solvers accept.
constexpr double kSmallestSingularValue = 1e-7;

// x = A^H R^-1 R^-H y, where A^H = Q R, is as accurate as Q R^-H y. One refinement makes the
// residual as small too. R is given for A^T, so the solves run on conjugates.
template <class S>
void solve_full_row_rank(MatrixView<const S> A, MatrixView<const S> Y, MatrixView<const S> R,
                         MatrixView<S> x) {
  RowMatrix<S> residual = map(Y);
  for (int pass = 0; pass < 2; ++pass) {
    if (pass > 0) multiply<S>(A, x, out(residual = map(Y)), {-1, true});
    residual = residual.conjugate();
    if (Y.cols == 1) {
      forward_substitute_adjoint(R, residual.data()), back_substitute(R, residual.data());
    } else {
      solve_upper_adjoint(R, out(residual)), solve_upper(R, out(residual));
    }
    residual = residual.conjugate();
    multiply<S>(A.transposed(), view(residual), x, {1, pass > 0, true});
  }
}

// From the triangle of A^T. Returns the rank, or -1 if that is not plain or the data is not of safe
// size. Scaling the columns cannot change a plain rank unless they differ widely in size.
template <class S>
Index solve_wide_plainly(const LinearProblem<S>& p) {
  const Index m = p.A.rows, n = p.A.cols, k = p.Y.cols;
  Triangle<S> triangle(m, 0);
  triangle.add_in_parallel(p.A.transposed());
  Vector<double> units(m);
  triangle.column_norms(units.data());
  units.fill(units.norm());
  const Vector<double> sizes = map(p.Y).colwise().norm();
  if (!has_safe_size(units[0]) || !std::all_of(sizes.begin(), sizes.end(), has_safe_size))
    return -1;
  const double floor = std::max(kSmallestSingularValue, p.rcond * std::sqrt(double(n)));
  if (is_clearly_nonsingular(triangle.R(), units.data(), floor)) {
    solve_full_row_rank(p.A, p.Y, triangle.R(), p.x);
    std::fill_n(p.rss, k, 0.0);
    return m;
  }

  Vector<double> squares = Vector<double>::Zero(n);
  for (Index i = 0; i < m; ++i) squares += map(p.A.row(i)).cwiseAbs2();
  const bool alike = squares.maxCoeff() < 1e4 * squares.minCoeff();
  const auto rows =
      alike ? reduce_plainly(triangle, units, p.rcond / std::sqrt(double(m)), floor) : std::nullopt;
  if (!rows) return -1;
  // The rows are [I; K^T] times the independent ones, whose values b are a tall problem.
  const Index rank = rows->rank();
  RowMatrix<S> R = rows->rows.leftCols(rank), K = rows->rows.rightCols(m - rank), B(m, rank),
               b(rank, k);
  solve_upper(view(R), out(K));
  B << RowMatrix<S>::Identity(rank, rank), K.transpose();
  const RowMatrix<S> Y = map(p.Y)(rows->order, Eigen::all);
  const Vector<double> weights =
      p.weights ? Vector<double>(map(p.weights)(rows->order)) : Vector<double>();
  solve_tall<S>({view(B), view(Y), p.weights ? vector_view(weights) : p.weights, 0, out(b), p.rss});
  const std::vector<Index> independent(rows->order.begin(), rows->order.begin() + rank);
  const RowMatrix<S> A = map(p.A)(independent, Eigen::all);
  solve_full_row_rank<S>(view(A), view(b), view(R *= units[0]), p.x);
  return rank;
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
    for (Index i = 0; i < n; ++i) x(i, j) = times_power_of_two(solution(i, j), shift);
    rss[j] = reduced.rss[j] / scales[n + j] / scales[n + j];
  }
}

template <class S>
Index solve_tall(const LinearProblem<S>& p) {
  const Index n = p.A.cols, k = p.Y.cols;
  const ScaledTriangle<S> triangle(p.A, p.Y, p.weights);
  const double floor = p.rcond * std::sqrt(double(n)), *scales = triangle.scales();
  if (is_clearly_nonsingular(triangle.R(), triangle.norms(), floor)) {
    triangle.solve(p.x);
    std::copy_n(triangle.rss(), k, p.rss);
    for (Index j = 0; triangle.rescaled() && j < k; ++j) {
      for (Index i = 0; i < n; ++i)
        p.x(i, j) =
            times_power_of_two(p.x(i, j), std::ilogb(scales[i]) - std::ilogb(scales[n + j]));
      p.rss[j] = p.rss[j] / scales[n + j] / scales[n + j];
    }
    return n;
  }
  Vector<double> norms = map(VectorView<const double>{triangle.norms(), n});
  std::replace(norms.begin(), norms.end(), 0.0, 1.0);
  std::optional<Reduced<S>> plain = reduce_plainly<S>(triangle, norms, p.rcond, floor);
  Reduced<S> reduced =
      plain ? std::move(*plain) : reduce_scaled(rows_of<S>(triangle), n, p.rcond, norms);
  reduced.rss += map(VectorView<const double>{triangle.rss(), k});
  write_answer(reduced, triangle.scales(), norms, p.x, p.rss);
  return reduced.rank();
}

template <class S>
Index solve_wide(const LinearProblem<S>& p) {
  const Index m = p.A.rows, n = p.A.cols, k = p.Y.cols;
  // Equations that can all be met do not care about positive weights.
  const bool all_rows = !p.weights || map(p.weights).minCoeff() > 0;
  if (const Index rank = all_rows && p.rcond < 1e-10 ? solve_wide_plainly(p) : -1; rank >= 0)
    return rank;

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
