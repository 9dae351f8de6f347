// What all fits in lanes share: the thresholds that they take from the fit of one signal, and the
// way from their results to a summary.
#pragma once

#include <memory>
#include <vector>

#include "kernels/mode_lanes_table.hpp"
#include "orthofit/compiled/exponentials.hpp"

namespace orthofit {

// Whether lanes can fit real signals of this length, if the order is low enough.
bool suits_lanes(Index length, const ExponentialOptions& options);

class LaneRules {
 public:
  // For a fit with this many real parameters.
  LaneRules(Index length, Index parameters, const ExponentialOptions& options);
  LaneRules(const LaneRules&) = delete;

  kernels::ModeRules rules;

 private:
  std::vector<double> highest_noise_orders_;
};

// One summary serves all the fits of a thread, so that its vectors are allocated only once. It is
// taken out while it is in use, since a receiver may itself fit a stack.
class ReusedSummary {
 public:
  ReusedSummary();
  ~ReusedSummary();

  ExponentialSummary& operator*() { return *summary_; }
  ExponentialSummary* operator->() { return summary_.get(); }

 private:
  std::unique_ptr<ExponentialSummary> summary_;
};

void copy_descent(const kernels::LaneFits& fits, Index lane, ExponentialSummary& summary);
void copy_noise(const kernels::LaneFits& fits, Index lane, FittedNoise& noise);

}  // namespace orthofit
