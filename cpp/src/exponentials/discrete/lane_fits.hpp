// Short real signals of a low order, fitted one to a SIMD lane by kernels/mode_lanes.cpp.
//
// The kernel solves only the signals whose answer is plain, and that answer is the one of the fit
// of a single signal. This class gives it the thresholds of that fit, and turns its results into
// summaries.
#pragma once

#include "base/stack.hpp"
#include "exponentials/discrete/lane_rules.hpp"

namespace orthofit {

class LaneFitter {
 public:
  // Whether lanes can fit real signals of this length. The arguments have been checked.
  static bool applies(Index length, std::optional<Index> order, const ExponentialOptions& options);

  LaneFitter(Index length, Index order, const ExponentialOptions& options);
  LaneFitter(const LaneFitter&) = delete;

  // The doubles of aligned memory that fit() needs.
  Index work_size() const;

  // Fits the rows of w, which are at most lane_count() problems from number `first` on. Those that
  // it solves go to `approx` and to `receive`. Returns the others.
  LaneMask fit(Index first, MatrixView<const double> w, MatrixView<const double> weights,
               double* approx, const ExponentialReceiver& receive, double* work) const;

 private:
  Index length_;
  Index order_;
  Sampling sampling_;
  LaneRules rules_;
};

}  // namespace orthofit
