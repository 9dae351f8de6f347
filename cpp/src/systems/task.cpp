#include "systems/task.hpp"

namespace orthofit {

Index delay_of(const IdentifyOptions& options, Index input) {
  const std::vector<Index>& delays = options.delay;
  if (delays.empty()) return 0;
  return delays.size() == 1 ? delays[0] : delays[input];
}

ChannelRange channel_range(const std::vector<SystemRecord>& records, Index channel) {
  const Index m = records[0].u.cols;
  const Index column = channel < m ? channel : channel - m;
  ChannelRange range;
  for (const SystemRecord& record : records) {
    const MatrixView<const double> values = channel < m ? record.u : record.y;
    const MatrixView<const double> weights = channel < m ? record.u_weights : record.y_weights;
    for (Index t = 0; t < values.rows; ++t) {
      if (is_gap(values, weights, t, column)) continue;
      range.least = std::min(range.least, values(t, column));
      range.most = std::max(range.most, values(t, column));
      if (range.least < 0 && range.most > 0) return range;
    }
  }
  return range;
}

// A constant input excites the system only if it was something else before.
bool may_have_been_running(const SystemTask& task, Index input) {
  if (delay_of(task.options, input) == 0) return false;
  const ChannelRange range = channel_range(task.records, input);
  return range.width() > 0 && range.distance_from_zero() > 0;
}

// The first sample predicts the one before it better than the mean does if the input moves little
// from one sample to the next. Several records share the mean of their first samples.
double likely_past(const std::vector<SystemRecord>& records, Index input, double mean) {
  const double scale = unit_scale(channel_range(records, input).width());
  double first = 0;
  double firsts = 0;
  double from_mean = 0;
  double from_latest = 0;
  for (const SystemRecord& record : records) {
    std::optional<double> latest;
    for (Index t = 0; t < record.u.rows; ++t) {
      if (is_gap(record.u, record.u_weights, t, input)) continue;
      const double value = record.u(t, input);
      if (latest) {
        from_mean += abs2(scale * (value - mean));
        from_latest += abs2(scale * (value - *latest));
      } else {
        ++firsts;
        first += (value - first) / firsts;
      }
      latest = value;
    }
  }
  return from_latest < from_mean ? first : mean;
}

}  // namespace orthofit
