// The arguments of identify, and what can be read from them without a fit.
#pragma once

#include "base/checks.hpp"
#include "base/matrix.hpp"
#include "orthofit/compiled/systems.hpp"

namespace orthofit {

// The arguments of identify. They must be valid, and must outlive whatever is made from them.
struct SystemTask {
  const std::vector<SystemRecord>& records;
  Index lag;
  const IdentifyOptions& options;
};

// The rows of each input's block.
inline Index input_height(Index lag, const IdentifyOptions& options) {
  return options.feedthrough ? lag + 1 : lag;
}

// The coefficients in the equation of one output.
inline Index unknowns_per_output(const SystemTask& task, bool has_offset) {
  const Index m = task.records[0].u.cols, p = task.records[0].y.cols;
  return task.lag * p + m * input_height(task.lag, task.options) + (has_offset ? 1 : 0);
}

Index delay_of(const IdentifyOptions& options, Index input);

inline bool is_gap(MatrixView<const double> values, MatrixView<const double> weights, Index t,
                   Index column) {
  return std::isnan(values(t, column)) || (weights && weights(t, column) == 0);
}

// Of the samples of a channel that are not missing.
struct ChannelRange {
  double width() const { return most - least; }
  // It is not positive if zero is within the range.
  double distance_from_zero() const { return std::max(least, -most); }

  double least = kInfinity;
  double most = -kInfinity;
};

// The channels are counted through the inputs and then the outputs. It reads no further once the
// range has zero inside it, which is all that there is to ask of it then.
ChannelRange channel_range(const std::vector<SystemRecord>& records, Index channel);

// Whether an input is delayed and never comes to zero, so that it may have been at an operating
// point before the record.
bool may_have_been_running(const SystemTask& task, Index input);

// That operating point, for an input of this mean: its first sample, or its mean if it is rough.
double likely_past(const std::vector<SystemRecord>& records, Index input, double mean);

}  // namespace orthofit
