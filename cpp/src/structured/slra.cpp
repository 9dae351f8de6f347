// The entry point of structured low-rank approximation (Markovsky, 2008):
//
//   minimise  (p - approx)^H W (p - approx)   subject to  rank S(approx) <= rank,
//
// where W is diagonal unless a weight matrix is given. This file checks the arguments, states the
// problem as an SlraTask and writes the result. search/routes.hpp solves it.
#include <numeric>

#include "linalg/noise_factors.hpp"
#include "linalg/pivoted_qr.hpp"
#include "linalg/product.hpp"
#include "linalg/svd.hpp"
#include "orthofit/compiled/structured.hpp"
#include "structured/layout/extended_layout.hpp"
#include "structured/search/kernel_fit.hpp"
#include "structured/search/routes.hpp"
#include "structured/search/row_spaces.hpp"
#include "structured/search/starts.hpp"

namespace orthofit {
namespace {

// The memory that follows from the options: the copies of a weight matrix, or those of S(p) in
// Cadzow's iteration. The other large arrays depend on the route, which only the run decides.
template <class S>
double slra_bytes(Index length, const Structure& structure, Index cols,
                  const SlraOptions<S>& options) {
  constexpr double kWeightCopies = 16;  // most are in the banded LU factor of the inner problem
  constexpr double kCadzowCopies = 4;   // S(p), its transpose, its truncation and the difference
  double entries = 0;
  if (options.weight_matrix) entries = kWeightCopies * double(length) * double(length);
  if (options.method == SlraMethod::cadzow) {
    const Index rows = std::accumulate(structure.rows.begin(), structure.rows.end(), Index(0));
    entries = std::max(entries, kCadzowCopies * double(rows) * double(cols));
  }
  return sizeof(S) * entries;
}

template <class S>
double kernel_from_image_bytes(Index rows) {
  constexpr double kSquareMatrices = 3;  // the completed basis, its workspace and the kernel
  return kSquareMatrices * sizeof(S) * double(rows) * double(rows);
}

// The checks that need not read any array.
template <class S>
void check_arguments(Index length, const Structure& structure, Index rank,
                     const SlraOptions<S>& options) {
  check_options(options);
  const auto [rows, cols] = compiled::shape(structure, length);
  require(rank >= 1 && rank < std::min(rows, cols), "rank is ", rank,
          "; it must be at least 1 and below both sides of S(p), which is ", rows, " x ", cols);
  const MatrixView<const S> W = options.weight_matrix;
  require(!options.weights || !W, "give weights or weight_matrix, not both");
  require(!options.init || options.method != SlraMethod::cadzow,
          "the method \"cadzow\" starts from the data, and takes no init");
  if (W) check_noise_matrix_shape("weight_matrix", W.rows, W.cols, length);
  require_memory(W ? "weight_matrix" : "the method \"cadzow\"",
                 slra_bytes(length, structure, cols, options));
}

// The independent rows of an argument whose rows are like a kernel's.
template <class S>
Matrix<S> checked_rows(const char* name, MatrixView<const S> M, Index cols) {
  require(M.cols == cols && M.rows > 0, name, " is ", M.rows, " x ", M.cols, "; it needs ", cols,
          " columns, one for each row of S(p)");
  require_finite(name, M);
  return independent_rows<S>(map(M));
}

template <class S>
void set_init(MatrixView<const S> given, SlraTask<S>& task) {
  task.init = checked_rows("init", given, task.data.layout.rows());
  require(task.init.rows() == task.d(), "init has ", task.init.rows(),
          " independent rows; a kernel for this rank has ", task.d());
}

// Puts an orthonormal basis of the given rows in front of phi, so that any kernel of the new S is a
// combination of them, and returns it. The kernel keeps its number of rows.
template <class S>
ExtendedMatrix<S> confine_kernel(MatrixView<const S> given, SlraTask<S>& task) {
  Layout<S>& layout = task.data.layout;
  const Index d = task.d();
  const Matrix<S> rows = checked_rows("kernel_basis", given, layout.rows());
  require(rows.rows() >= d, "kernel_basis has ", rows.rows(),
          " independent rows, too few for a kernel of ", d);
  const ExtendedMatrix<S> basis = orthonormal_rows(widened(rows));
  set_phi(layout, extended_through_phi(layout, basis));
  if (task.has_init()) task.init = product(task.init, narrowed(basis).adjoint().eval());
  task.rank = basis.rows() - d;
  return basis;
}

// Takes the kernel of a confined task back to the rows of the caller's S.
template <class S>
void expand_kernel(const ExtendedMatrix<S>& basis, Index d, Solution<S>& solution) {
  if (solution.kernel.size() == 0) {
    solution.kernel = completed_rows<S>(solution.image.conjugate()).bottomRows(d);
  }
  if (solution.extended_kernel.size() == 0) solution.extended_kernel = widened(solution.kernel);
  solution.kernel = narrowed(extended_product(solution.extended_kernel, basis));
}

// A zero on the diagonal of a weight matrix marks a missing parameter, as a weight of 0 does.
template <class S>
Observations<S> observations_under(const RowMatrix<S>& W, VectorView<const S> p) {
  Vector<double> is_observed(p.size);
  for (Index i = 0; i < p.size; ++i) is_observed[i] = W(i, i) == S(0) ? 0 : 1;
  if (is_observed.isZero(0)) {
    // A matrix of zero diagonal that is not zero is indefinite, which the factorisation reports.
    factor_weight_matrix(W);
    fail("weight_matrix is zero");
  }
  return Observations<S>("p", p, vector_view(is_observed));
}

template <class S>
Matrix<S> hermitian_from_upper(const RowMatrix<S>& upper) {
  const Index n = upper.rows();
  Matrix<S> W(n, n);
  for (Index i = 0; i < n; ++i) {
    for (Index j = i; j < n; ++j) {
      W(j, i) = conj(upper(i, j));
      W(i, j) = upper(i, j);
    }
  }
  return W;
}

// The rank x n root of the factored matrix, with its columns in their original order.
template <class S>
Matrix<S> unpivoted_root(const PivotedCholesky<S>& factor, Index n) {
  Matrix<S> root = Matrix<S>::Zero(factor.rank, n);
  for (Index i = 0; i < factor.rank; ++i) {
    for (Index j = i; j < n; ++j) root(i, factor.order[j]) = factor.U(i, j);
  }
  return root;
}

// A missing parameter is free, so the others keep the Schur complement of its block of W. Takes the
// upper triangle of W, and returns the factor by which W was divided.
template <class S>
double attach_weight_matrix(RowMatrix<S> upper, StructuredData<S>& data) {
  const Index n = upper.rows();
  const double scale = unit_scale(upper.diagonal().real().maxCoeff());
  upper *= scale;
  DenseWeights<S> dense;
  dense.W = hermitian_from_upper(upper);

  // With the missing parameters eliminated first, the later rows of the factor are those of the
  // Schur complement.
  std::vector<char> is_missing(n);
  for (Index i = 0; i < data.weights.size(); ++i) is_missing[i] = data.weights[i] == 0;
  const PivotedCholesky<S> factor = factor_weight_matrix(std::move(upper), is_missing);
  const Matrix<S> root = unpivoted_root(factor, n);
  Index eliminated = 0;
  while (eliminated < factor.rank && is_missing[factor.order[eliminated]]) ++eliminated;
  if (eliminated > 0) {
    dense.W -= adjoint_product(root.topRows(eliminated), root.topRows(eliminated));
  }
  for (Index i = 0; i < eliminated; ++i) {
    dense.W.row(factor.order[i]).setZero();
    dense.W.col(factor.order[i]).setZero();
  }
  dense.root = root.bottomRows(factor.rank - eliminated);
  data.dense = std::make_shared<const DenseWeights<S>>(std::move(dense));
  return 1 / scale;
}

// If the route left neither a kernel nor an image, the SVD of S(approx) gives one of them.
template <class S>
void ensure_subspace(const SlraTask<S>& task, Solution<S>& solution) {
  if (solution.kernel.size() > 0 || solution.image.size() > 0) return;
  const Layout<S>& layout = task.data.layout;
  if (layout.rows() <= layout.cols) {
    solution.kernel = least_singular_rows(layout, solution.approx, task.d());
    return;
  }
  const Svd<S> parts = svd<S>(layout.matrix(solution.approx.data()), Vectors::thin, Vectors::none);
  solution.image = parts.U.leftCols(task.rank).transpose();
}

template <class S>
void summarise(const Solution<S>& solution, SlraSummary<S>& summary) {
  static_cast<IterationSummary&>(summary) = solution.summary;
  summary.history.back() = summary.cost;
  summary.holds_image = solution.kernel.size() == 0;
  const RowMatrix<S> rows = summary.holds_image ? solution.image : solution.kernel;
  summary.subspace.assign(rows.data(), rows.data() + rows.size());
}

template <class S>
void explain_failure(const Solution<S>& solution, const Observations<S>& observations, Index rank,
                     Outcome& outcome) {
  const std::string& reason = solution.summary.message;
  const bool lacks_precision = !solution.found() && solution.is_beyond_precision;
  // Exact entries that cannot be met make R S = 0 ill-conditioned too, and are the better reason.
  const bool blames_exact_entries = observations.exact > 0 && !reason.empty();
  if (lacks_precision && !blames_exact_entries) {
    set_no_solution(outcome, kBeyondPrecision);
    return;
  }
  set_no_solution(outcome, "no matrix of this structure and rank ", rank,
                  " was found that keeps the exact entries", reason.empty() ? "" : ": ", reason);
}

}  // namespace

template <class S>
SlraSummary<S> compiled::slra(VectorView<const S> p, const Structure& structure, Index rank,
                              const SlraOptions<S>& options, S* approx) {
  check_arguments(p.size, structure, rank, options);
  RowMatrix<S> W;
  if (options.weight_matrix) W = checked_weight_matrix<S>(options.weight_matrix);
  const Observations<S> observations =
      options.weight_matrix ? observations_under(W, p) : Observations<S>("p", p, options.weights);
  StructuredData<S> data(Layout<S>(structure, p.size), observations);
  double weight_unit = 1;
  if (options.weight_matrix) weight_unit = attach_weight_matrix(std::move(W), data);
  SlraSummary<S> summary;
  summary.rows = data.layout.rows();

  Progress progress(options, observations.cost_unit() * std::sqrt(weight_unit));
  SlraTask<S> task(std::move(data), rank, options.seed, progress);
  task.is_alternating = options.method == SlraMethod::alternating;
  if (options.init) set_init(options.init, task);
  ExtendedMatrix<S> basis;
  if (options.kernel_basis) basis = confine_kernel(options.kernel_basis, task);

  Solution<S> solution =
      options.method == SlraMethod::cadzow ? cadzow(task) : solve_structured(task);
  if (!solution.found() || !solution.approx.allFinite()) {
    explain_failure(solution, observations, rank, summary);
    return summary;
  }
  ensure_subspace(task, solution);
  if (options.kernel_basis) expand_kernel(basis, task.d(), solution);
  summarise(solution, summary);
  std::copy_n(solution.approx.data(), p.size, approx);
  observations.restore(approx);
  return summary;
}

template <class S>
void compiled::kernel_from_image(MatrixView<const S> image, MatrixView<S> kernel) {
  const Index rows = image.cols;
  const Index d = rows - image.rows;
  require(d >= 0 && kernel.rows == d && kernel.cols == rows, "kernel must be ", d, " x ", rows);
  require_memory("the kernel", kernel_from_image_bytes<S>(rows));
  map(kernel) = complement_basis<S>(map(image).transpose()).adjoint();
}

#define ORTHOFIT_INSTANTIATE(S)                                                        \
  template SlraSummary<S> compiled::slra(VectorView<const S>, const Structure&, Index, \
                                         const SlraOptions<S>&, S*);                   \
  template void compiled::kernel_from_image(MatrixView<const S>, MatrixView<S>);
ORTHOFIT_INSTANTIATE(double)
ORTHOFIT_INSTANTIATE(Complex)

}  // namespace orthofit
