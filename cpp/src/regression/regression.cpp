// Linear and polynomial regression (Yang, Lecture 9), with the usual statistics. For m observations
// y, a matrix A of n regressors and rank r, and weights W, the coefficients x minimise
//
//   rss = (y - A x)^T W (y - A x).
//
// Their covariance is sigma^2 (A^T W A)^-1, where sigma^2 = rss / (m - r) unless it is known to be
// 1. With a covariance of the noise, W is its inverse (generalised least squares).
//
// This file checks the arguments, and problem.hpp divides the work.
#include "base/groups.hpp"
#include "optim/robust.hpp"
#include "regression/problem.hpp"

namespace orthofit {
namespace {

// Soon after this degree, no coefficient of a power fits in float64.
constexpr Index kMaxDegree = 500;

constexpr const char* kGroupsNeedColumns = "with groups, y must be a matrix, even of one column";

void check_shapes(const char* name, MatrixView<const double> X, MatrixView<const double> y,
                  const RegressionOptions& options, MatrixView<double> residuals) {
  const Index m = X.rows;
  const VectorView<const double> weights = options.weights;
  require(m > 0, name, " is empty: it has no rows");
  require(y.rows == m, "y has ", y.rows, y.cols == 1 ? " entries" : " rows", ", but ", name,
          " has ", m);
  require(y.cols > 0, "y is empty: it has no columns");
  require_shape("residuals", residuals, m, y.cols);
  require(y.cols == 1 || residuals.col_stride == 1, "the rows of residuals must be contiguous");
  require(!(weights && options.cov), "give only one of weights and cov");
  if (weights) require_size("weights", weights.size, m);
  if (options.cov) check_noise_matrix_shape("cov", options.cov.rows, options.cov.cols, m);
}

// The memory that a fit of n coefficients to k columns needs, whatever the values of the data. It
// is the largest of four stages: the choice of the rows, their whitening, the fit, and its models.
double regression_bytes(Index rows, Index n, Index k, const RegressionOptions& options) {
  // The triangle, F, the covariance and the copies between them, of which one in double-double
  // counts twice. About as many arrays have the shape of the coefficients.
  constexpr double kMatrices = 15;
  const double m = double(rows);
  const double fit = kMatrices * sizeof(double) * double(n) * double(n + k);
  // Two matrices the size of cov, and the problem before and after whitening.
  const double whitening = options.cov ? 2 * sizeof(double) * m * (m + double(n + k)) : 0;
  const double weights = options.drop_missing ? sizeof(double) * m : 0;
  // Each group keeps a model, and so does each column that is fitted alone.
  const bool has_own_models = options.has_sandwich() || options.robust.is_robust();
  const double groups = options.groups ? double(options.groups->count()) : 1;
  const double per_group = double(n) * double(has_own_models ? n * k : n + k);
  constexpr double kCopiesInModels = 6;
  return std::max({weights, whitening, fit, kCopiesInModels * sizeof(double) * groups * per_group});
}

void check_errors(const RegressionOptions& options) {
  const bool is_hac = options.errors == StandardErrors::hac;
  require(!is_hac || options.lags,
          "stderr 'hac' needs lags, the most rows over which the noise is correlated");
  require(is_hac || !options.lags, "lags is only for stderr 'hac'");
  require(options.lags.value_or(0) >= 0, "lags is ", options.lags.value_or(0),
          "; it must not be negative");
  require(!options.clusters || options.errors == StandardErrors::classical,
          "clusters chooses the standard errors, so stderr must keep its default");
  if (!options.has_sandwich()) return;
  require(!options.known_variance && !options.cov,
          "with cov or known_variance the noise is described, so stderr must be 'classical' and "
          "there can be no clusters");
}

void check_regression_options(const RegressionOptions& options, Index m) {
  check_errors(options);
  check_robust_options(options.robust);
  require(!options.cov || !options.robust.is_robust(),
          "cov mixes the rows, so it cannot go with a robust loss; use weights");
  require(!options.cov || !options.groups, "groups takes weights, but no cov");
  if (options.clusters) require_size("clusters", options.clusters.size, m);
  if (!options.groups) return;
  check_groups(options.groups, m, options.groups->count());
  require(options.groups->count() > 0, "groups is empty: every label is missing");
}

RegressionColumns fit_regression(const RegressionModel& kind, MatrixView<const double> X,
                                 MatrixView<const double> y, const RegressionOptions& options,
                                 const StackOptions& stack, MatrixView<double> residuals) {
  check_shapes(regressor_name(kind), X, y, options, residuals);
  check_regression_options(options, y.rows);
  require_memory("the regression", regression_bytes(y.rows, kind.n, y.cols, options));
  RegressionProblem problem{kind, false, X, options, options.weights, options.clusters};
  if (options.groups || stack.continue_on_failure) return fit_stack(problem, y, stack, residuals);
  const Sample sample(problem, y, /*tolerates_bad_columns=*/false);
  problem.look_for_own_intercept(sample.X_ranges(), sample.count());
  return fit_rows(problem, sample, stack, residuals);
}

// The results for one column of y.
RegressionSummary summary_of(RegressionColumns results) {
  const Index n = Index(results.coef.size());
  const MatrixView<const double> coef{results.coef.data(), n, 1, 1, 1};
  const MatrixView<const double> std_errors{results.std_errors.data(), n, 1, 1, 1};
  RegressionSummary summary;
  set_outcome(summary, results);
  if (results.models[0].x.empty()) return summary;  // a robust fit has failed
  summary.p_values.resize(n);
  compiled::p_values(results.models, coef, std_errors, summary.p_values.data());
  summary.covariance.resize(n * n);
  compiled::covariances(results.models, std_errors, summary.covariance.data());
  compiled::model_tests(results.models, results.r2.data(), &summary.adjusted_r2,
                        &summary.f_statistic, &summary.f_p_value);
  summary.inliers.assign(results.inliers.begin(), results.inliers.end());
  summary.coef = std::move(results.coef);
  summary.std_errors = std::move(results.std_errors);
  summary.sigma = results.sigma[0];
  summary.r2 = results.r2[0];
  summary.rss = results.rss[0];
  summary.rank = results.rank[0];
  summary.count = results.count[0];
  summary.model = std::move(results.models[0]);
  summary.ambiguous_columns = std::move(results.ambiguous_columns);
  return summary;
}

}  // namespace

RegressionColumns compiled::regress(MatrixView<const double> X, MatrixView<const double> y,
                                    const RegressionOptions& options, MatrixView<double> residuals,
                                    const StackOptions& stack) {
  RegressionModel kind;
  kind.intercept = options.intercept;
  kind.n = intercept_columns(options.intercept) + X.cols;
  require(kind.n > 0, "X is empty: it has no columns, and there is no intercept");
  return fit_regression(kind, X, y, options, stack, residuals);
}

RegressionColumns compiled::polyfit(VectorView<const double> t, MatrixView<const double> y,
                                    Index degree, const RegressionOptions& options,
                                    MatrixView<double> residuals, const StackOptions& stack) {
  require(degree >= 0 && degree <= kMaxDegree, "degree is ", degree, "; it must be from 0 to ",
          kMaxDegree);
  require(options.intercept, "a polynomial always has an intercept");
  require(options.scale_columns, "a polynomial's columns are always scaled");
  RegressionModel kind;
  kind.polynomial = true;
  kind.n = degree + 1;
  return fit_regression(kind, as_column(t), y, options, stack, residuals);
}

RegressionSummary compiled::regress(MatrixView<const double> X, VectorView<const double> y,
                                    const RegressionOptions& options, double* residuals) {
  require(!options.groups, kGroupsNeedColumns);
  return summary_of(regress(X, as_column(y), options, as_column<double>({residuals, y.size})));
}

RegressionSummary compiled::polyfit(VectorView<const double> t, VectorView<const double> y,
                                    Index degree, const RegressionOptions& options,
                                    double* residuals) {
  require(!options.groups, kGroupsNeedColumns);
  return summary_of(
      polyfit(t, as_column(y), degree, options, as_column<double>({residuals, y.size})));
}

}  // namespace orthofit
