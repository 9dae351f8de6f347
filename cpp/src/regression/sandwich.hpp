// Standard errors that do not take the noise to be independent and of one level.
//
// Let q_i be row i of W^1/2 A F^T, which is orthonormal, and let u_i = sqrt(w_i) r_i q_i for the
// residual r_i. The covariance of x is F^T M F, where M is the sum of v^T v over these rows v:
//
//   hc0, hc1   each u_i (White, 1980)
//   hc2, hc3   that over the root of 1 - |q_i|^2, or over 1 - |q_i|^2 (MacKinnon and White, 1985)
//   hac        each sum of lags + 1 successive u_i, over sqrt(lags + 1) (Newey and West, 1987)
//   clusters   the sum of the u_i of each cluster (Liang and Zeger, 1986)
//
// One pass folds the v into a triangle S with S^T S = M, and S F takes the place of F.
#pragma once

#include "regression/design.hpp"

namespace orthofit {

// Of a fit to one column of y.
struct SandwichData {
  kernels::Design design;
  Response response;
  VectorView<const double> residuals;  // in the caller's units
  VectorView<const Index> clusters;    // optional
  // For pseudo-observations: the curvature of the loss in each row, whose mean is 1.
  VectorView<const double> slopes;
  // The mean of the scaled y, if the test of the model leaves out a constant.
  std::optional<double> y_centre;
};

// Replaces the model's factor, deviation, freedom and test, which are the classical ones.
void use_sandwich(const SandwichData& data, const RegressionOptions& options,
                  RegressionModel& model);

}  // namespace orthofit
