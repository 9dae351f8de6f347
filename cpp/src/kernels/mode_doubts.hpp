// The signs by which a minimum found in a lane may not be the answer of the search in
// exponentials/.
#pragma once

#include "kernels/mode_errors.hpp"

namespace orthofit::kernels::ORTHOFIT_KERNEL_ISA {
namespace {

// No column of [B D] may have squared norm > kLargestInflation * squared distance from the span of
// the others. The standard errors then keep about six digits, and the amplitudes converge.
constexpr double kLargestInflation = 1e9;
// An oscillation could lie on a side lobe unless Records::evenness is at least this. It is
// empirical.
constexpr double kLeastEvenness = 0.7;
// A mode is brief if its rate is below one of these. So few samples show it that other modes could
// take its place. It must be worth kPeaksOfBriefMode peaks of the noise, and there may be no gap in
// the first kEarlySamples. With fewer than kManySamples, no mode may have such a gap, and no
// oscillation may have weights. All come from trials against the search, on synthetic signals.
constexpr double kBriefDecay = -0.6;
constexpr double kBriefOscillation = -0.2;
constexpr double kPeaksOfBriefMode = 4;
constexpr Index kEarlySamples = 6;
constexpr double kManySamples = 20;
// A mode that does not outweigh the residual must be worth kLeastShare of it, and kOverOutlier
// times its largest square. A better mode would then show as colour. Both are empirical.
constexpr double kLeastShare = 0.5;
constexpr double kOverOutlier = 4;
constexpr double kPi = 0x1.921fb54442d18p1;

// The lanes in which the fit stays within reach of the data's range, in the record and in the
// `horizon` samples after it, whose extremes are given.
inline Mask stays_in_range(const Records& records, const ModeRules& rules, const Vec* fitted,
                           Vec lowest, Vec highest) {
  Vec centre{}, radius{};
  for (Index t = 0; t < records.length; ++t) centre += records.values[t];
  centre /= records.count;
  for (Index t = 0; t < records.length; ++t) {
    const Vec distance = select(records.is_observed(t), abs1(records.values[t] - centre), Vec{});
    radius = larger(distance, radius);
    lowest = smaller(fitted[t], lowest);
    highest = larger(fitted[t], highest);
  }
  return larger(highest - centre, centre - lowest) <= rules.wild_reach * radius;
}

inline Mask has_gap_before(const Records& records, Index end) {
  Mask has_gap{};
  for (Index t = 0; records.roots && t < smaller(end, records.length); ++t)
    has_gap |= ~records.is_observed(t);
  return has_gap;
}

inline Vec largest_square(const Vec* column, Index length) {
  Vec largest{};
  for (Index t = 0; t < length; ++t) largest = larger(abs2(column[t]), largest);
  return largest;
}

template <int N>
ORTHOFIT_INLINE Mask is_brief(const ModeEntry<N>& mode) {
  return mode.exponent < select(mode.starts_a_pair, splat(kBriefOscillation), splat(kBriefDecay));
}

// No mode may grow, be an alias of another, or lie among side lobes.
template <int N>
ORTHOFIT_INLINE Mask has_safe_poles(const Records& records, const ModeRules& rules,
                                    const ModeEntry<N> (&modes)[N]) {
  const Mask has_many_samples = records.count >= kManySamples;
  const Mask has_even_window =
      (records.evenness == 1) | (has_many_samples & (records.evenness >= kLeastEvenness));
  const Mask has_early_gap = has_gap_before(records, kEarlySamples);
  Mask is_safe = ~has_early_gap | has_many_samples;
  for (const ModeEntry<N>& mode : modes) {
    const Mask is_safe_angle = (mode.exponent < kPi) & has_even_window;
    const Mask is_safe_rate =
        (mode.exponent < rules.largest_rate) & ~(is_brief(mode) & has_early_gap);
    is_safe &= mode.ends_a_pair ? is_safe_angle : is_safe_rate;
  }
  return is_safe;
}

}  // namespace
}  // namespace orthofit::kernels::ORTHOFIT_KERNEL_ISA
