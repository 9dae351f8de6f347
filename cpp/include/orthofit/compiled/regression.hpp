// Linear and polynomial regression with standard errors, on views.
#pragma once

#include <vector>

#include "orthofit/compiled/least_squares.hpp"
#include "orthofit/compiled/robust.hpp"

namespace orthofit {

enum class StandardErrors {
  classical,  // for independent noise, of one level or as the weights say
  // For independent noise of any levels. The later ones make up for more of a small sample.
  hc0,
  hc1,
  hc2,
  hc3,
  hac,  // for noise that is also correlated over up to `lags` rows
};

struct RegressionOptions {
  // At most one of these: 1 / variance for each row, or the m x m covariance of the noise.
  VectorView<const double> weights = {};
  MatrixView<const double> cov = {};
  // Those variances are absolute, so the covariance is not scaled by sigma^2.
  bool known_variance = false;
  // Skip the rows that have a NaN, instead of throwing.
  bool drop_missing = false;
  // Put a column of ones first, unless X has a constant column. polyfit always has one.
  bool intercept = true;
  // As in LstsqOptions. polyfit always scales them.
  bool scale_columns = true;

  StandardErrors errors = StandardErrors::classical;
  std::optional<Index> lags = {};
  // In place of `errors`: a label for each row. The noise may be correlated within a cluster.
  VectorView<const Index> clusters = {};
  RobustOptions robust = {};
  // Optional, for a y that is a matrix: one fit to each group of the rows.
  const Groups* groups = nullptr;

  bool has_sandwich() const { return errors != StandardErrors::classical || clusters; }
};

// What predictions need. It is in a basis that is centred on the data: column j of X becomes
// scales[j] * X_j - centres[j], and a polynomial is a sum of Chebyshev polynomials of `stretch`
// times that. A "pair" is a double-double number, as a high and a low part. Matrices are by rows.
struct RegressionModel {
  Index n = 0;            // the number of coefficients
  bool intercept = true;  // whether a column of ones was put first
  bool polynomial = false;
  std::vector<double> scales, centres;  // one for each column of X
  double stretch = 1;
  std::vector<double> factor;  // F, rank x n pairs: the covariance of x is deviation^2 F^T F
  std::vector<double> kernel;  // (n - rank) x n pairs: the directions in which x is free
  std::vector<double> sizes;   // n; the units of the columns in the decision of the rank
  // F is then lower triangular, and products with it and with x need no more than float64.
  bool is_well_conditioned = false;
  double freedom = 0;  // of Student's t; infinite for a known variance or sandwich errors
  // The degrees of freedom of the residuals, and those of the F test of the whole model.
  double residual_freedom = 0, tested = 0, test_freedom = 0;
  // Empty, unless an intercept was asked for and X had its own. Then it has the value of each
  // constant column of X, and 0 for the others. Predictions hold those columns at these values.
  std::vector<double> constants;

  // The rest has an entry for each output, which is a column of y.
  std::vector<Index> columns;   // the numbers of those columns; empty if the model has them all
  std::vector<double> x;        // n rows of high parts, each followed by one of low parts
  std::vector<double> y_scale;  // x fits y * y_scale
  std::vector<double> deviation;
  std::vector<double> noise;        // the standard deviation of an observation of weight 1
  std::vector<double> f_statistic;  // empty in a model that was stored without it

  Index outputs() const { return Index(y_scale.size()); }
};

struct RegressionSummary : Outcome {
  // One for each column of X, after that of the ones if model.intercept is set. A coefficient that
  // the data does not determine has NaN errors.
  std::vector<double> coef, std_errors, p_values;
  std::vector<double> covariance;  // n x n
  double sigma = 0, r2 = 0, rss = 0;
  // F tests that every coefficient but the intercept is 0.
  double adjusted_r2 = 0, f_statistic = 0, f_p_value = 0;
  std::vector<bool> inliers;  // as in RobustSummary
  Index rank = 0;
  Index count = 0;  // the rows that were used
  RegressionModel model;
  AmbiguousColumns ambiguous_columns;  // of X
};

// The same for a y of k columns. Those that use the same rows share one factorisation and one
// model, unless the loss is robust or the errors are not classical.
//
// With G groups there are G k results in place of k: column j of group g is result g k + j.
struct RegressionColumns : Outcome {
  std::vector<double> coef, std_errors;  // n x k, by rows
  std::vector<double> sigma, r2, rss;    // k each
  std::vector<Index> rank, count;        // -1 and 0 for a column that has failed
  std::vector<Status> statuses;          // may be empty if all are ok
  std::vector<char> inliers;             // for a robust loss, with the shape of y, by rows
  std::vector<RegressionModel> models;
  AmbiguousColumns ambiguous_columns;
};

struct IntervalOptions {
  double level = 0.95;
  // For the mean response, instead of a new observation.
  bool mean = false;
  VectorView<const double> weights = {};  // of the new observations
};

namespace compiled {

// `residuals` has m contiguous entries; a row with a NaN in X or y gets NaN.
RegressionSummary regress(MatrixView<const double> X, VectorView<const double> y,
                          const RegressionOptions& options, double* residuals);

// The coefficients are those of 1, t, ..., t^degree.
RegressionSummary polyfit(VectorView<const double> t, VectorView<const double> y, Index degree,
                          const RegressionOptions& options, double* residuals);

// For several columns of y. The residuals have its shape, and contiguous rows. The problems of the
// stack are the groups, or else the columns, and with continue_on_failure each column of each group
// fails apart.
RegressionColumns regress(MatrixView<const double> X, MatrixView<const double> y,
                          const RegressionOptions& options, MatrixView<double> residuals,
                          const StackOptions& stack = {});
RegressionColumns polyfit(VectorView<const double> t, MatrixView<const double> y, Index degree,
                          const RegressionOptions& options, MatrixView<double> residuals,
                          const StackOptions& stack = {});

// From the fields of a RegressionColumns: its n x k p-values, and its n x n x k covariances. The
// outputs are contiguous.
void p_values(const std::vector<RegressionModel>& models, MatrixView<const double> coef,
              MatrixView<const double> std_errors, double* values);
void covariances(const std::vector<RegressionModel>& models, MatrixView<const double> std_errors,
                 double* values);

// Likewise, the `noise` and the `freedom` of the model of each of the k columns.
void model_levels(const std::vector<RegressionModel>& models, double* noise, double* freedom);
// Likewise, k entries each. They are NaN for a model that was stored without its F.
void model_tests(const std::vector<RegressionModel>& models, const double* r2, double* adjusted_r2,
                 double* f_statistic, double* f_p_value);

// The fitted values at each row of X, which for a polynomial is one column, and NaN for a row with
// a NaN. Unless it is null, `half_widths` gets those of the intervals: NaN where the data does not
// determine the value. Both are contiguous, with an entry for each output in each row.
void predict(const RegressionModel& model, MatrixView<const double> X, double* values,
             double* half_widths = nullptr, const IntervalOptions& options = {});
// The same for all the columns of y.
void predict(const std::vector<RegressionModel>& models, MatrixView<const double> X, double* values,
             double* half_widths = nullptr, const IntervalOptions& options = {});

// The same for a fit to groups, where each row takes the fit of its own. The labels of `groups` are
// the numbers of the fitted ones, and a row in none gets NaN. y had k columns.
void predict(const std::vector<RegressionModel>& models, MatrixView<const double> X,
             const Groups& groups, Index k, double* values, double* half_widths = nullptr,
             const IntervalOptions& options = {});

// The multiple of a standard error that gives a two-sided interval at that level.
double interval_factor(double level, double freedom);

}  // namespace compiled
}  // namespace orthofit
