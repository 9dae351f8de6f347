// The noise that fits in lanes leave, and the errors that it gives them, for any basis.
//
// X = [B D] holds the weighted basis and its derivatives, and G = X^T X. In noise of covariance
// Gamma, the coefficients of X have the covariance G^-1 X^T Gamma X G^-1. Lanes that are white go
// through all this as processes of order 0.
#pragma once

#include "kernels/mode_colour.hpp"

namespace orthofit::kernels::ORTHOFIT_KERNEL_ISA {
namespace {

// It has room for any [X r]. Entries that are not used are 0.
using WideGram = LaneGram<2 * kMostLanePoles + 1>;

// The variance of the noise is at most this many times that of its innovations, which is far below
// the limit at which the estimate of one signal starts to cut its reflection coefficients.
constexpr double kMostPredictable = 1e6;

// Three sets of columns, each with room for [r X].
struct NoiseColumns {
  static Index size(Index length, Index width) { return length * (3 * (width + 1) + 1); }

  NoiseColumns(Vec* memory, Index length, Index width)
      : residual(memory),
        basis(residual + length),
        filtered(basis + width * length),
        spare(filtered + (width + 1) * length) {}

  Vec* residual;
  Vec* basis;
  Vec* filtered;
  Vec* spare;  // it has one more
};

class LaneNoise {
 public:
  // X has `width` columns, of which B has `amplitudes`. The residual must be in `columns`.
  LaneNoise(const Records& records, const ModeRules& rules, const NoiseColumns& columns, int width,
            int amplitudes, Vec cost)
      : records_(records),
        rules_(rules),
        columns_(columns),
        length_(records.length),
        width_(width),
        amplitudes_(amplitudes),
        squares_(cost) {
    process_.order = Vec{};
    process_.lags = 0;
    process_.variances[0] = splat(1);
  }

  bool has_colour() const { return process_.lags > 0; }
  Mask is_coloured() const { return process_.order > 0; }
  const Vec* innovations() const { return has_colour() ? columns_.filtered : columns_.residual; }
  // Of the innovations. The spectrum is an estimate too: see spectrum_allowance.
  Vec variance() const {
    return squares_ / freedom() *
           select(is_coloured(), 1 + 2 * (1 + 2 * process_.order) / freedom(), splat(1));
  }

  // Burg's estimate from the residual alone. Returns the lanes whose order it has room for.
  ORTHOFIT_NOINLINE Mask find_process(Mask is_tried, Vec log_count) {
    for (Index t = 0; t < length_; ++t) columns_.filtered[t] = columns_.residual[t];
    const LaneLattice lattice(records_, columns_.filtered, 1, columns_.spare);
    Vec order = splat(double(rules_.noise_order));
    if (rules_.chooses_noise_order) {
      order = best_noise_orders(records_, rules_, is_tried, log_count, lattice, process_);
    }
    const Mask has_room = order <= kMostLaneNoiseOrder;
    process_.order = select(is_tried & has_room, order, Vec{});
    while (any(process_.order > double(process_.lags))) ++process_.lags;
    if (rules_.chooses_noise_order) {
      complete_process(process_);
    } else {
      fit_process(lattice, process_);
    }
    return has_room;
  }

  // Allows for the noise that the fit has absorbed, and finds the innovations. X must be in the
  // columns. Returns the lanes whose process is not too predictable.
  ORTHOFIT_NOINLINE Mask refine_process() {
    for (Index step = 0; step < rules_.allowance_steps; ++step) allow_for_absorbed_noise();
    whiten(process_, records_, columns_.residual, 1, columns_.filtered);
    squares_ =
        select(is_coloured(), lane_dot(columns_.filtered, columns_.filtered, length_), squares_);
    return process_.variances[0] < kMostPredictable;
  }

  // Replaces -G^-1 by minus that covariance, in the given lanes. It uses the spare columns.
  ORTHOFIT_NOINLINE void spread(Mask is_changed, WideGram& gram) const {
    times_half_covariance(process_, columns_.basis, width_, length_, columns_.spare);
    WideGram left{};  // G^-1 times half of X^T Gamma X, with the sign of `gram`
    for (int k = 0; k < width_; ++k) {
      for (int j = 0; j < width_; ++j) {
        const Vec half =
            lane_dot(columns_.basis + k * length_, columns_.spare + j * length_, length_);
        for (int i = 0; i < width_; ++i) left.entries[i][j] += gram(i, k) * half;
      }
    }
    const WideGram inverse = gram;
    for (int j = 0; j < width_; ++j) {
      for (int i = 0; i <= j; ++i) {
        const Vec covariance = lane_dot(left.entries[i], inverse.entries[j], width_) +
                               lane_dot(left.entries[j], inverse.entries[i], width_);
        gram.set(i, j, select(is_changed, -covariance, inverse(i, j)));
      }
    }
  }

  void write(LaneFits& fits) const {
    const Vec variance = squares_ / freedom();
    store(fits.noise_order, process_.order);
    store(fits.sigma, sqrt(variance * process_.variances[0]));
    store(fits.innovation_sigma, sqrt(variance));
    for (int i = 0; i < process_.lags; ++i) {
      store(fits.noise_coefficients[i], process_.predictors[process_.lags][i]);
    }
  }

 private:
  Vec freedom() const { return records_.count - double(width_) - process_.order; }

  // Burg's estimate from the residual and from columns whose outer products add up to the
  // covariance of the fit: those combinations of X that are orthonormal once they are whitened.
  void allow_for_absorbed_noise() {
    whiten(process_, records_, columns_.residual, width_ + 1, columns_.filtered);
    const auto whitened = [&](int j) {
      return columns_.filtered + (j + 1) % (width_ + 1) * length_;
    };
    WideGram gram{};  // of [X r]
    for (int j = 0; j <= width_; ++j) {
      for (int i = 0; i <= j; ++i) gram.set(i, j, lane_dot(whitened(i), whitened(j), length_));
    }
    WideGram of_amplitudes = gram;
    of_amplitudes.sweep(0, amplitudes_);
    const Vec variance = of_amplitudes(width_, width_) / (records_.count - double(width_));

    for (Index t = 0; t < length_; ++t) columns_.filtered[t] = columns_.residual[t];
    for (int j = 0; j < width_; ++j) {
      const Vec scale = sqrt(variance / gram(j, j));
      Vec* const absorbed = whitened(j);
      const Vec* const own = columns_.basis + j * length_;
      for (Index t = 0; t < length_; ++t) absorbed[t] = scale * own[t];
      for (int i = 0; i < j; ++i) {
        const Vec factor = scale * gram(i, j);
        const Vec* const earlier = columns_.basis + i * length_;
        for (Index t = 0; t < length_; ++t) absorbed[t] -= factor * earlier[t];
      }
      gram.sweep(j, j + 1);
    }
    fit_process(LaneLattice(records_, columns_.filtered, width_ + 1, columns_.spare), process_);
  }

  const Records& records_;
  const ModeRules& rules_;
  const NoiseColumns& columns_;
  const Index length_;
  const int width_, amplitudes_;
  Vec squares_;  // of the innovations
  LaneProcess process_;
};

}  // namespace
}  // namespace orthofit::kernels::ORTHOFIT_KERNEL_ISA
