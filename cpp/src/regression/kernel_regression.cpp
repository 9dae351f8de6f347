// Kernel ridge regression with an intercept (Yang, Lecture 9, points to it). With the names of
// kernel_spectrum.hpp and M = D K D + smoothing I, the solution is
//
//   g = M^-1 D (y - c),   with the c for which the a_i = D_ii g_i add up to 0.
//
// That takes one Cholesky factorisation. A smoothing too small for it takes the eigenvectors.
#include "orthofit/compiled/kernel_regression.hpp"

#include "base/weights.hpp"
#include "least_squares/arguments.hpp"
#include "linalg/cholesky.hpp"
#include "linalg/product.hpp"
#include "optim/losses.hpp"
#include "regression/kernel_width.hpp"
#include "regression/sample.hpp"

namespace orthofit {
namespace {

// The Cholesky route leaves in the fit an error of about epsilon trace(K) / smoothing times the
// residuals. It is taken if the smoothing is above this share of the trace, and so keeps six
// digits.
constexpr double kLeastCholeskySmoothing = 1e-10;

// KernelData, and the way back to the caller's units.
struct ScaledKernelData : KernelData {
  ScaledKernelData(MatrixView<const double> X, MatrixView<const double> given_y,
                   const UsedRows& used, const KernelOptions& options) {
    model = kernel_on_sites(view(used.first_of(X, used.count)), options);
    roots.setOnes(used.count);
    if (used.weights) roots = used.first_of(as_column(used.weights), used.count);
    weight_unit = median_of(vector_view(roots));
    roots = roots.cwiseSqrt() / std::sqrt(weight_unit);

    y = used.first_of(given_y, used.count);
    y_scale = unit_scale(y.lpNorm<Eigen::Infinity>());
    y *= y_scale;
    means = adjoint_product(y, shares());
    y.rowwise() -= means.transpose();
  }

  // The weights over their sum.
  Vector<double> shares() const { return roots.stableNormalized().cwiseAbs2(); }

  double weight_unit;
  double y_scale;
  Vector<double> means;  // of the scaled y
};

struct KernelSolution {
  RowMatrix<double> g;
  Vector<double> offsets;  // c, or empty if the method does not give it
};

std::optional<KernelSolution> solve_by_cholesky(const KernelData& data, double smoothing) {
  const Index m = data.y.rows(), k = data.y.cols();
  const KernelMatrix kernel(data.model, KernelPart::upper);
  if (smoothing < kLeastCholeskySmoothing * map(kernel.K).trace()) return std::nullopt;
  data.weigh(kernel.K);
  map(kernel.K).diagonal().array() += smoothing;
  if (!cholesky(kernel.K)) return std::nullopt;

  RowMatrix<double> sides(m, k + 1);
  sides << data.roots.asDiagonal() * data.y, data.roots;
  solve_normal_equations<double>(kernel.K, out(sides));
  const Vector<double> sums = adjoint_product(sides, data.roots);
  const Vector<double> offsets = sums.head(k) / sums[k];
  return KernelSolution{sides.leftCols(k) - sides.col(k) * offsets.transpose(), offsets};
}

KernelSolution solve_kernel_equations(const KernelData& data, double smoothing) {
  if (auto solution = solve_by_cholesky(data, smoothing)) return std::move(*solution);
  const double m = double(data.y.rows());
  require_memory("kernel_regression with so little smoothing",
                 KernelSpectrum::kMatrices * sizeof(double) * m * m);
  return {KernelSpectrum(data, /*expects_high_rank=*/false).solution(smoothing), {}};
}

void check_kernel_regression(MatrixView<const double> X, MatrixView<const double> y,
                             const KernelRegressionOptions& options) {
  const bool is_tuned = !options.width || !options.smoothing;
  check_kernel_arguments("kernel_regression", X, options, is_tuned ? KernelSpectrum::kMatrices : 1);
  require(y.rows == X.rows, "y has ", y.rows, " rows, but X has ", X.rows);
  require(y.cols > 0, "y is empty: it has no columns");
  const double smoothing = options.smoothing.value_or(0);
  require(smoothing >= 0 && smoothing < kInfinity, "smoothing is ", smoothing,
          "; it must be finite and not negative");
  constexpr double kCopiesOfY = 6;
  require_memory("kernel_regression",
                 kCopiesOfY * sizeof(double) * double(y.rows) * double(y.cols));
  require_finite("X", X);
  require_finite_vectors("y", y);
  check_weights("weights", options.weights, X.rows);
}

// Sets the offsets, which leave the residuals a weighted mean of 0, and writes those.
void fit_offsets(MatrixView<const double> X, MatrixView<const double> y,
                 VectorView<const double> weights, const ScaledKernelData& data, KernelModel& model,
                 MatrixView<double> residuals) {
  model.offsets.assign(y.cols, 0.0);
  compiled::evaluate(model, X, residuals.data);
  map(residuals) = map(y) - map(residuals);
  const UsedRows used{weights, data.y.rows()};
  auto offsets = map_array(model.offsets.data(), y.cols);
  offsets = adjoint_product(used.first_of(residuals, used.count), data.shares());
  map(residuals).rowwise() -= offsets.transpose();
}

}  // namespace

KernelRegressionSummary compiled::kernel_regression(MatrixView<const double> X,
                                                    MatrixView<const double> y,
                                                    const KernelRegressionOptions& options,
                                                    double* residuals, double* rss) {
  check_kernel_regression(X, y, options);
  KernelRegressionSummary summary;
  const UsedRows used{options.weights, rows_with_weight(options.weights, X.rows)};
  if (used.count == 0) {
    set_outcome(summary, no_weighted_rows());
    return summary;
  }
  ScaledKernelData data(X, y, used, options);
  std::optional<double> smoothing;
  if (options.smoothing) smoothing = *options.smoothing / data.weight_unit;
  if (!options.width || !smoothing) {
    const KernelTuning best =
        options.width ? tune_smoothing(data, smoothing) : tune_width(data, smoothing);
    data.model.width = best.width;
    smoothing = best.smoothing;
  }
  const KernelSolution solution = solve_kernel_equations(data, *smoothing);
  const RowMatrix<double> a = data.roots.asDiagonal() * solution.g / data.y_scale;
  set_outcome(summary, range_outcome("a coefficient", view(a)));
  summary.smoothing = options.smoothing.value_or(*smoothing * data.weight_unit);
  summary.model = data.model;
  summary.model.coefficients.assign(a.data(), a.data() + a.size());

  const MatrixView<double> errors{residuals, y.rows, y.cols, y.cols, 1};
  if (solution.offsets.size() > 0 && used.count == X.rows) {
    // The equations say that the weighted residuals are smoothing * g, which spares a pass over K.
    const Vector<double> offsets = (data.means + solution.offsets) / data.y_scale;
    summary.model.offsets.assign(offsets.begin(), offsets.end());
    map(errors) = *smoothing * data.roots.cwiseInverse().asDiagonal() * solution.g / data.y_scale;
  } else {
    fit_offsets(X, y, options.weights, data, summary.model, errors);
  }
  std::fill_n(rss, y.cols, 0.0);
  for (Index i = 0; i < y.rows; ++i) {
    for (Index j = 0; j < y.cols; ++j) rss[j] += weight_of(options.weights, i) * abs2(errors(i, j));
  }
  return summary;
}

}  // namespace orthofit
