// The least-squares fit of a design, to the last digit that the data allows.
#pragma once

#include "regression/design.hpp"

namespace orthofit {

struct DesignFit {
  Index rank;
  double rss;  // in scaled units
  // For each of the caller's coefficients, whether every minimiser has the same value.
  std::vector<bool> determined;
};

struct DesignOptions {
  bool stiff;          // the weights are
  bool scale_columns;  // as in lstsq; if it is not set, the design must not be centred
};

// Sets the model's x, factor, kernel and sizes. `design` has the model's columns, or a transform of
// their rows. The weights are positive. The scaled residuals are written unless they are stiff.
DesignFit fit_design(const kernels::Design& design, const Response& response,
                     const DesignOptions& options, RegressionModel& model, double* residuals);

}  // namespace orthofit
