// The noise and the standard errors of decays in lanes, by the rules of noise.cpp and errors.cpp in
// exponentials/continuous/.
//
// A small change of the fit is [1 B D] u. The amplitude a of a decay then changes by its entry of u
// for B, and its exponent by the entry for D over a.
#pragma once

#include "kernels/decay_descent.hpp"

namespace orthofit::kernels::ORTHOFIT_KERNEL_ISA {
namespace {

constexpr double kNotANumber = __builtin_nan("");
// No column may have squared norm > kLargestDecayInflation * squared distance from the span of the
// others, or its error would have no digit left.
constexpr double kLargestDecayInflation = 1e13;
// Decays that kLaneSeparation holds apart are accepted if meeting would gain less than this many
// variances, which the noise makes meaningless.
constexpr double kNegligibleGain = 0.1;

// Gives the place of each column of [1 B D] that is in the model, and then that of r. Returns the
// number of the former.
inline int column_places(const DecayDescent& descent, int* places) {
  int width = 0;
  for (int i = descent.first(); i < kBasisAt + descent.n; ++i) places[width++] = i;
  for (int j = 0; j < descent.n; ++j) places[width++] = kSlopesAt + j;
  places[width] = kResidualAt;
  return width;
}

ORTHOFIT_INLINE Vec column_entry(const DecayDescent& descent, int place, Index t) {
  if (place == kOffsetAt) return splat(1);
  return place < kSlopesAt ? descent.basis(place - kBasisAt)[t]
                           : descent.slope(place - kSlopesAt)[t];
}

// From the generated columns.
inline void synthesise(const DecayDescent& descent, const DecayPoint& point, Index length,
                       Vec* fitted) {
  const Vec offset = point.amplitudes[kOffsetAt];
  for (Index t = 0; t < length; ++t) fitted[t] = offset;
  for (int j = 0; j < descent.n; ++j) {
    const Vec amplitude = point.amplitudes[kBasisAt + j];
    const Vec* const b = descent.basis(j);
    for (Index t = 0; t < length; ++t) fitted[t] += amplitude * b[t];
  }
}

class DecayErrors {
 public:
  // `records` have the weights of the fit, and `given` those of the caller.
  DecayErrors(const Records& given, const Records& records, const DecayRules& rules,
              const DecayDescent& descent, const DecayPoint& point, const NoiseColumns& columns,
              const Vec* fitted)
      : given_(given),
        records_(records),
        rules_(rules),
        descent_(descent),
        point_(point),
        columns_(columns),
        fitted_(fitted),
        length_(records.length),
        width_(column_places(descent, places_)),
        amplitudes_(width_ - descent.n) {}

  // `step` is the one from the point. Returns the lanes of `is_tried` whose answer stands.
  ORTHOFIT_NOINLINE Mask write(Mask is_tried, const DecayStep& step, DecayFits& fits) {
    is_kept_ = is_tried;
    find_residual();
    store(fits.cost, cost_);
    invert();
    if (rules_.are_counts) {
      find_dispersion(fits);
    } else {
      find_noise(fits);
    }
    Mask is_determined = kEveryLane;
    Mask outweighs = kEveryLane;
    for (int j = 0; j < descent_.n; ++j) {
      const Mask is_at_edge = step.binds[j + 1] | (is_a_gap(j) ? step.binds[j] : Mask{});
      is_determined &= write_decay(j, fits.modes[j]) & ~is_at_edge;
      const Vec rise =
          -abs2(point_.amplitudes[kBasisAt + j]) / point_.gram(kBasisAt + j, kBasisAt + j);
      outweighs &= rise > point_.cost;
      if (!is_a_gap(j)) continue;
      const Vec pull = abs1(step.gradient[j]);
      is_kept_ &= ~step.binds[j] | (2 * kLaneSeparation * pull < kNegligibleGain * variance_);
    }
    store(fits.offset, point_.amplitudes[kOffsetAt]);
    store(fits.offset_error, rules_.has_offset ? offset_error() : Vec{});
    fits.is_determined = mask_bits(is_determined);
    fits.is_steady = mask_bits(step.binds[0]);
    fits.outweighs = mask_bits(outweighs);
    // A spare decay could explode backward in a gap at the start.
    return is_kept_ & (is_determined | given_.is_observed(0));
  }

 private:
  // Whether the limit below decay j keeps it from another column.
  bool is_a_gap(int j) const { return j > 0 || descent_.first() == kOffsetAt; }

  void find_residual() {
    Vec cost{};
    for (Index t = 0; t < length_; ++t) {
      columns_.residual[t] = given_.weighted(t, given_.values[t] - fitted_[t]);
      cost += abs2(columns_.residual[t]);
    }
    cost_ = cost;
  }

  void invert() {
    DecayGram gram = point_.gram;
    gram.sweep(kSlopesAt, kSlopesAt + descent_.n);
    for (int j = 0; j < width_; ++j) {
      for (int i = 0; i <= j; ++i) spread_.set(i, j, gram(places_[i], places_[j]));
      const Vec inflation = -spread_(j, j) * point_.squared_norms[places_[j]];
      is_kept_ &= (inflation > 0) & (inflation < kLargestDecayInflation);
    }
  }

  void find_dispersion(DecayFits& fits) {
    Vec squares{}, expected{};
    for (Index t = 0; t < length_; ++t) {
      const Vec weight = given_.roots ? abs2(given_.roots[t]) : splat(1);
      const Vec mean = weight * larger(fitted_[t], Vec{});
      const Vec share = 1 / (mean + 1);
      squares += weight * abs2(columns_.residual[t]) * share;
      expected += mean * share;
    }
    const Vec ratio = squares / expected;
    const Mask differs = abs1(ratio - 1) > rules_.plain_dispersion * sqrt(2 / expected);
    variance_ = select(differs | (ratio < rules_.least_plausible_dispersion), ratio, splat(1));
    store(fits.noise_order, Vec{});
    store(fits.sigma, sqrt(variance_));
    store(fits.innovation_sigma, sqrt(variance_));
  }

  // For counts, as NoiseWeighting::background_allowance.
  Vec offset_error() const {
    const Vec linear = sqrt(-variance_ * spread_(kOffsetAt, kOffsetAt));
    if (!rules_.are_counts) return linear;
    const auto information = [&](Vec added) {
      Vec total{};
      for (Index t = 0; t < length_; ++t) {
        const Vec variance = larger(fitted_[t], splat(rules_.least_variance)) + added;
        total += given_.weighted(t, given_.weighted(t, 1 / variance));
      }
      return total;
    };
    Vec error = splat(rules_.first_background);
    for (int step = 0; step < rules_.background_steps; ++step)
      error = sqrt(variance_ / information(error));
    return sqrt(-spread_(kOffsetAt, kOffsetAt) * information(Vec{})) * error;
  }

  void store_basis() const {
    for (int i = 0; i < width_; ++i) {
      for (Index t = 0; t < length_; ++t) {
        columns_.basis[i * length_ + t] =
            records_.weighted(t, column_entry(descent_, places_[i], t));
      }
    }
  }

  // As WeightedNoise::local_variances. Each row of the stored basis is multiplied by its deviation.
  ORTHOFIT_NOINLINE void scale_by_levels(const Vec* innovations, Mask has_levels) const {
    Vec* const squares = columns_.spare;
    for (Index t = 0; t < length_; ++t) {
      Vec row[kResidualAt];
      for (int i = 0; i < width_; ++i) row[i] = columns_.basis[i * length_ + t];
      Vec left = splat(1);
      for (int i = 0; i < width_; ++i) left += row[i] * lane_dot(spread_.entries[i], row, width_);
      squares[t] = abs2(innovations[t] / larger(left, splat(rules_.least_shown_share)));
    }
    for (Index t = 0; t < length_; ++t) {
      Vec total{}, seen{};
      const Index end = smaller(t + rules_.level_neighbours + 1, length_);
      for (Index u = larger(t - rules_.level_neighbours, Index(0)); u < end; ++u) {
        total += squares[u];
        seen += indicator(records_.is_observed(u));
      }
      const Vec deviation = sqrt(total / (larger(seen, splat(1)) * variance_));
      const Vec factor = select(has_levels, deviation, splat(1));
      for (int i = 0; i < width_; ++i) columns_.basis[i * length_ + t] *= factor;
    }
  }

  void find_noise(DecayFits& fits) {
    const ModeRules& rules = rules_.shared;
    const Mask shows_noise =
        cost_ > abs2(rules.rounding_errors * rules.relative_rounding) * records_.energy;
    const Vec log_count = log(records_.count);
    Mask has_colour = rules.noise_order > 0 ? kEveryLane : Mask{};
    if (rules.chooses_noise_order) {
      has_colour = shows_noise & looks_coloured(records_, rules, columns_.residual, cost_,
                                                log_count, columns_.spare);
    }
    is_kept_ &= ~has_colour | (shows_noise & (records_.count >= rules.least_samples));

    LaneNoise noise(records_, rules, columns_, width_, amplitudes_, cost_);
    if (any(is_kept_ & has_colour))
      is_kept_ &= noise.find_process(is_kept_ & has_colour, log_count);
    if (noise.has_colour()) {
      store_basis();
      is_kept_ &= noise.refine_process();
    }
    noise.write(fits);
    variance_ = noise.variance();

    Mask has_levels{};
    if (rules.may_change_level) {
      has_levels =
          is_kept_ & shows_noise & changes_level(records_, rules, noise.innovations(), log_count);
    }
    if (any(has_levels)) {
      if (!noise.has_colour()) store_basis();
      scale_by_levels(noise.innovations(), has_levels);
    }
    if (noise.has_colour() || any(has_levels))
      noise.spread(noise.is_coloured() | has_levels, spread_);
  }

  // Returns the lanes in which it is worth more than a peak of the noise.
  Mask write_decay(int j, LaneMode& mode) const {
    const int own = amplitudes_ - descent_.n + j;
    const int slope = amplitudes_ + j;
    const Vec amplitude = point_.amplitudes[kBasisAt + j];
    const Vec scale = -variance_ / abs2(amplitude);
    const Vec of_size = scale * spread_(own, own);
    const Vec of_both = scale * spread_(own, slope);
    const Vec of_exponent = scale * spread_(slope, slope);
    const Vec at_origin = of_size + rules_.origin * (2 * of_both + rules_.origin * of_exponent);
    store(mode.exponent, -point_.rates[j]);
    store(mode.weight, amplitude);
    store(mode.exponent_error, sqrt(of_exponent));
    store(mode.log_value_error, sqrt(at_origin));
    return rules_.noise_peak * (of_size - abs2(of_both) / of_exponent) < 1;
  }

  const Records& given_;
  const Records& records_;
  const DecayRules& rules_;
  const DecayDescent& descent_;
  const DecayPoint& point_;
  const NoiseColumns& columns_;
  const Vec* const fitted_;
  const Index length_;
  int places_[kResidualAt + 1];
  const int width_, amplitudes_;
  Mask is_kept_;
  Vec cost_;  // with the caller's weights
  Vec variance_;
  WideGram spread_{};  // minus the covariance of u, for that variance 1
};

}  // namespace
}  // namespace orthofit::kernels::ORTHOFIT_KERNEL_ISA
