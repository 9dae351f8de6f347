// Whether the noise in the residuals of fits in lanes is white and of one level. These are the
// tests of optim/noise_model.hpp and exponentials/discrete/noise_levels.hpp, which describe them, for one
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

// The variances of the innovations in a few blocks of the record.
class LaneLevels {
 public:
  // The lanes in which Bartlett's test finds that they plainly change.
  Mask change(const Records& records, const ModeRules& rules, const Vec* innovations,
              Vec log_count) {
    constexpr double kDecisiveParameters = 4;  // see decisive_deviance
    const Vec count = records.count;
    blocks_ =
        smaller(rounded_down(count / double(rules.least_block)), splat(double(rules.most_blocks)));
    if (!any(blocks_ >= 2)) return Mask{};
    Vec first{}, total{}, loudest{};
    Vec quietest = splat(kInfinite);
    for (filled_ = 0; any(blocks_ > double(filled_)); ++filled_) {
      const Vec end = smaller(rounded_down(count * double(filled_ + 1) / blocks_), count);
      const Vec squares = block_squares(records, innovations, first, end);
      sizes_[filled_] = end - first;
      variances_[filled_] = squares / sizes_[filled_];  // NaN beyond the last block of a lane
      total += squares;
      loudest = larger(variances_[filled_], loudest);
      quietest = smaller(variances_[filled_], quietest);
      first = end;
    }
    const Mask differs = (blocks_ >= 2) & (loudest > rules.harmless_ratio * quietest);
    if (!any(differs)) return differs;
    Vec gain{};
    for (int i = 0; i < filled_; ++i) {
      gain += select(sizes_[i] > 0, sizes_[i] * log(total / (count * variances_[i])), Vec{});
    }
    const Vec price =
        criterion_penalty(blocks_ - 1, count, log_count) + kDecisiveParameters * log_count;
    return differs & (gain > price);
  }

  // The roots of NoiseLevels::variances in the given lanes, and 1 in the others. The line between
  // two blocks runs along the observed samples.
  void find_deviations(const Records& records, Mask is_changed, Vec* deviations) const {
    constexpr double kQuietestShare = 1e-12;  // as in noise_levels.cpp
    Vec logarithms[kMostLaneBlocks], middles[kMostLaneBlocks];
    Vec loudest{}, first{};
    for (int i = 0; i < filled_; ++i) loudest = larger(variances_[i], loudest);
    for (int i = 0; i < filled_; ++i) {
      logarithms[i] = log(larger(variances_[i] / loudest, splat(kQuietestShare)));
      middles[i] = first + 0.5 * (sizes_[i] - 1);
      first += sizes_[i];
    }
    Vec rank{}, total{};
    for (Index t = 0; t < records.length; ++t) {
      Vec a = logarithms[0], b = logarithms[1], start = middles[0], end = middles[1];
      for (int i = 2; i < filled_; ++i) {
        const Mask is_later = (rank > end) & (blocks_ > double(i));
        if (!any(is_later)) break;
        a = select(is_later, b, a);
        b = select(is_later, logarithms[i], b);
        start = select(is_later, end, start);
        end = select(is_later, middles[i], end);
      }
      deviations[t] = exp(larger(a + (rank - start) / (end - start) * (b - a), smaller(a, b)));
      total += deviations[t];
      rank += indicator(records.is_observed(t));
    }
    const Vec scale = double(records.length) / total;
    for (Index t = 0; t < records.length; ++t) {
      deviations[t] = select(is_changed, sqrt(scale * deviations[t]), splat(1));
    }
  }

 private:
  Vec blocks_{};  // their number in each lane
  int filled_ = 0;  // the largest of those
  Vec sizes_[kMostLaneBlocks], variances_[kMostLaneBlocks];
};

}  // namespace
}  // namespace orthofit::kernels::ORTHOFIT_KERNEL_ISA
