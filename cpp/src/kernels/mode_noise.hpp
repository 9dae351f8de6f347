// Whether the noise in the residuals of fits in lanes is white and of one level. These are the
// tests of optim/noise_model.hpp and exponentials/noise_levels.hpp, which describe them, for one
// signal in each lane.
//
// A column is an array of one vector for each sample, times the roots of the weights. So it is 0 in
// the gaps.
#pragma once

#include "kernels/mode_records.hpp"

namespace orthofit::kernels::ORTHOFIT_KERNEL_ISA {
namespace {

ORTHOFIT_INLINE Vec highest_noise_orders(const Records& records, const ModeRules& rules) {
  if (!records.roots) return splat(rules.highest_noise_orders[records.length]);
  Vec highest{};
  for (int l = 0; l < kWidth; ++l) highest[l] = rules.highest_noise_orders[Index(records.count[l])];
  return highest;
}

// The lanes in which the autocorrelations of the residual promise to lower the criterion.
// `observed` is workspace for one column.
inline Mask looks_coloured(const Records& records, const ModeRules& rules, const Vec* residual,
                           Vec cost, Vec log_count, Vec* observed) {
  const bool has_gaps = any(records.has_gaps());
  for (Index t = 0; has_gaps && t < records.length; ++t) {
    observed[t] = indicator(records.is_observed(t));
  }
  const Vec highest = highest_noise_orders(records, rules);
  const Vec precision = records.count / cost;
  Vec net_gain{};
  Mask is_coloured{};
  for (Index lag = 1; lag <= rules.tested_lags && any(highest >= double(lag)); ++lag) {
    const Index overlap = records.length - lag;
    const Vec pairs =
        has_gaps ? lane_dot(observed, observed + lag, overlap) : splat(double(overlap));
    const Vec sum = lane_dot(residual, residual + lag, overlap);
    net_gain += abs2(sum * precision) / larger(pairs, splat(1)) - log_count;
    is_coloured |= (net_gain > rules.margin_of_colour) & (highest >= double(lag));
  }
  return is_coloured;
}

// The penalty of the Bayesian information criterion.
ORTHOFIT_INLINE Vec criterion_penalty(Vec parameters, Vec count, Vec log_count) {
  return parameters * log_count * count / (count - parameters);
}

// The sum of the squares of the observed samples whose ranks among them are in [first, end).
inline Vec block_squares(const Records& records, const Vec* column, Vec first, Vec end) {
  if (!any(records.has_gaps())) {
    const Vec* block = column + Index(first[0]);
    return lane_dot(block, block, Index(end[0] - first[0]));
  }
  Vec rank{}, squares{};
  for (Index t = 0; t < records.length; ++t) {
    squares += select((rank >= first) & (rank < end), abs2(column[t]), Vec{});
    rank += indicator(records.is_observed(t));
  }
  return squares;
}

// The lanes in which Bartlett's test finds that the level of the innovations plainly changes.
inline Mask changes_level(const Records& records, const ModeRules& rules, const Vec* innovations,
                          Vec log_count) {
  constexpr double kDecisiveParameters = 4;  // see decisive_deviance
  const Vec count = records.count;
  const Vec blocks =
      smaller(rounded_down(count / double(rules.least_block)), splat(double(rules.most_blocks)));
  if (!any(blocks >= 2)) return Mask{};
  Vec sizes[kMostLaneBlocks], variances[kMostLaneBlocks];
  Vec first{}, total{}, loudest{};
  Vec quietest = splat(kInfinite);
  int filled = 0;
  for (; any(blocks > double(filled)); ++filled) {
    const Vec end = smaller(rounded_down(count * double(filled + 1) / blocks), count);
    const Vec squares = block_squares(records, innovations, first, end);
    sizes[filled] = end - first;
    variances[filled] = squares / sizes[filled];  // NaN beyond the last block of a lane
    total += squares;
    loudest = larger(variances[filled], loudest);
    quietest = smaller(variances[filled], quietest);
    first = end;
  }
  const Mask differs = (blocks >= 2) & (loudest > rules.harmless_ratio * quietest);
  if (!any(differs)) return differs;
  Vec gain{};
  for (int i = 0; i < filled; ++i) {
    gain += select(sizes[i] > 0, sizes[i] * log(total / (count * variances[i])), Vec{});
  }
  const Vec price =
      criterion_penalty(blocks - 1, count, log_count) + kDecisiveParameters * log_count;
  return differs & (gain > price);
}

}  // namespace
}  // namespace orthofit::kernels::ORTHOFIT_KERNEL_ISA
