// Kernel regression, on views.
#pragma once

#include "orthofit/compiled/kernel_model.hpp"

namespace orthofit {

struct KernelRegressionOptions : KernelOptions {
  // By default it is chosen with the width, by the errors on rows that are left out one at a time.
  std::optional<double> smoothing = {};
  VectorView<const double> weights = {};  // 1 / variance for each row
};

struct KernelRegressionSummary : Outcome {
  KernelModel model;
  double smoothing = 0;
};

namespace compiled {

// The f = c + sum_i a_i k(., X_i) that minimises sum_i weights_i (y_i - f(X_i))^2 + smoothing
// a^T K a, for each column of y. `residuals` is contiguous, with the shape of y, and `rss` has an
// entry for each column.
KernelRegressionSummary kernel_regression(MatrixView<const double> X, MatrixView<const double> y,
                                          const KernelRegressionOptions& options, double* residuals,
                                          double* rss);

}  // namespace compiled
}  // namespace orthofit
