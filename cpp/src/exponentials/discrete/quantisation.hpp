// Data that was rounded to a step, such as counts that end in a run of zeros. That run has no
// noise to be seen, but a fit which meets it exactly has gained nothing.
#pragma once

#include "exponentials/discrete/signal.hpp"

namespace orthofit {

// The variance of rounding to the smallest step between neighbours. It is 0 unless the data stands
// still for many samples, and takes many steps elsewhere, as a square wave does not.
template <class S>
double rounding_variance(const Record<S>& record) {
  constexpr Index kLongRun = 16;   // enough to fill a block of NoiseLevels
  constexpr double kFewSteps = 8;  // a range of no more steps is taken for exact levels
  const auto values = record.data().array();
  const auto steps = (values.tail(record.length - 1) - values.head(record.length - 1)).abs2();
  if (record.length <= kLongRun || steps.minCoeff() > 0) return 0;
  double least = kInfinity;
  Index run = 0;
  Index longest_run = 0;
  for (Index t = 0; t + 1 < record.length; ++t) {
    if (record.weight(t) == 0 || record.weight(t + 1) == 0) continue;
    run = steps(t) == 0 ? run + 1 : 0;
    longest_run = std::max(longest_run, run);
    if (steps(t) > 0) least = std::min(least, steps(t));
  }
  const bool is_rounded = (values - values(0)).abs2().maxCoeff() > abs2(kFewSteps) * least;
  return longest_run >= kLongRun && is_rounded ? least / 12 : 0;
}

// The cost that the rounding alone would leave.
template <class S>
double quantisation_cost(const Record<S>& record) {
  const double count = record.weights ? map(record.weight_view()).sum() : double(record.length);
  return count * rounding_variance(record);
}

}  // namespace orthofit
