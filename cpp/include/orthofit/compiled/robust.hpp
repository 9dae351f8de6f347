// What every fit that resists outliers takes and reports.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace orthofit {

// Each robust loss is tuned to 95 % efficiency under normal noise.
enum class Loss {
  squared,
  huber,  // linear for large residuals, which bounds their pull
  tukey,  // constant for large residuals, which rejects them; it starts from random samples
};

struct RobustOptions {
  Loss loss = Loss::squared;
  // The standard deviation of an inlier of weight 1. By default it is estimated.
  std::optional<double> sigma = {};
  std::uint64_t seed = 0;

  bool is_robust() const { return loss != Loss::squared; }
};

// Both are empty under the squared loss.
struct RobustSummary {
  std::optional<double> sigma;  // as given or estimated
  // For each row, whether it was used and lies within 4.685 sigma of the fit.
  std::vector<bool> inliers;
};

}  // namespace orthofit
