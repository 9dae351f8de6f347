// What a regression reports of its fit, in the caller's columns and units: the coefficients and
// their standard errors, sigma, rss and r2. The p-values and covariances follow from those on
// demand (compiled::p_values, compiled::covariances).
#pragma once

#include "regression/sample.hpp"

namespace orthofit {

// For each scaled column of y, the rss of a model with no columns, or with the intercept alone.
// `ones` is the intercept's column. It is optional, and all ones without it.
Vector<double> squares_about_zero(const Response& response);
Vector<double> squares_about_mean(const Response& response, VectorView<const double> ones);

// Of the outputs of one model, in its scaled units.
struct Variation {
  Vector<double> rss;
  Vector<double> total;  // with which r2 compares it
  Index rank = 0;
  Index count = 0;
  bool is_centred = false;       // whether `total` is about the mean
  double weight_root_scale = 1;  // the weights were multiplied by its square
};

// With room for n coefficients and k columns of y.
RegressionColumns empty_results(Index n, Index k);

// Sets rss, sigma, r2, rank and count for the model's columns, and what it needs for intervals.
void report_noise(const Variation& variation, bool known_variance, RegressionModel& model,
                  RegressionColumns& results);

// Then sets their coefficients and standard errors. `determined` is as in DesignFit.
Outcome report_coefficients(const RegressionModel& model, const std::vector<bool>& determined,
                            RegressionColumns& results);

// After a fit to pseudo-observations, sets what belongs to the real ones: rss, sigma, count and the
// inliers.
void report_robust_fit(const RobustSummary& summary, const UsedRows& rows,
                       VectorView<const double> residuals, RegressionModel& model,
                       RegressionColumns& results);

// Sets the results of columns that have no fit, and returns a model that predicts NaN for them.
RegressionModel report_failure(const RegressionModel& kind, const std::vector<Index>& columns,
                               RegressionColumns& results);

}  // namespace orthofit
