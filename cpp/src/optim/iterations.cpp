#include "optim/iterations.hpp"

#include <algorithm>

#include "base/threads.hpp"

namespace orthofit {

Progress Progress::unwatched(double unit) {
  static const IterationOptions defaults;
  return Progress(defaults, unit);
}

void Progress::report(double cost) {
  check_interrupt();
  if (!is_watched() || stopped_) return;
  lowest_ = std::min(lowest_, cost);
  if (lowest_ == kInfinity) return;  // there is no cost to show yet
  ++count_;
  stopped_ = options_.callback(count_, callers_cost(lowest_));
}

void Iterations::record(double cost, Progress& progress) {
  history_.push_back(cost);
  progress.report(cost);
}

void Iterations::record_auxiliary(double cost, Progress& progress) {
  history_.push_back(cost);
  progress.report();
}

bool Iterations::may_continue(const Progress& progress) {
  if (progress.stopped()) {
    finish(StopReason::callback);
  } else if (!finished_ && count() >= progress.options().max_iterations) {
    finish(StopReason::max_iterations);
  }
  return !finished_;
}

void Iterations::finish(StopReason reason) {
  finished_ = true;
  reason_ = reason;
}

void Iterations::summarise(const Progress& progress, IterationSummary& summary) const {
  summary.history = history_;
  for (double& cost : summary.history) cost = progress.callers_cost(cost);
  summary.cost = summary.history.back();
  summary.stop_reason = reason_;
}

}  // namespace orthofit
