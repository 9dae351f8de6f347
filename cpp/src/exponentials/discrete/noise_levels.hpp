// Noise whose level changes along the record, as it does where it is a share of a growing signal.
//
// Taken for noise of one level, its loud part would pass for many short modes, and its errors would
// be wrong. The record is cut into a few blocks, and Bartlett's test compares the variances of the
// innovations in them. If they differ, the logarithm of the variance is interpolated between the
// middles of the blocks.
#pragma once

#include "exponentials/discrete/signal.hpp"

namespace orthofit {

struct NoiseLevels {
  // There are up to kMostBlocks, each with at least kLeastBlock observed samples. That gives each
  // variance to within a third.
  static constexpr Index kMostBlocks = 8;
  static constexpr Index kLeastBlock = 16;
  // Variances that differ by less than this factor are taken for one. Least squares then loses at
  // most a third of its efficiency.
  static constexpr double kHarmlessRatio = 4;
  // No variance is taken to be below this share of the largest. Weights over more decades would
  // leave the loud part of the record too few digits.
  static constexpr double kLeastShare = 1e-12;
  // The level is revised at most this many times. The first estimate of it comes from a fit that
  // all but ignores the quiet part of the record.
  static constexpr Index kMostRevisions = 4;

  bool change() const { return variances.size() > 0; }

  // The variance of each sample's noise over the mean of those, beyond what the weights say. It is
  // empty unless the level plainly changes.
  Vector<double> variances;
  double gain = 0;  // by how much they lower the information criterion
};

// For one plain record. `fitted` has the fit at all the samples. With exact samples, the level
// is taken not to change.
template <class S>
NoiseLevels noise_levels(const Signal<S>& signal, const S* fitted, const Autoregression<S>& noise);

// The same for the choice of an order: the better of those blocks and levels_by_size(). A run of
// zeros does not pass for a stretch without noise; see quantisation.hpp.
template <class S>
NoiseLevels finest_noise_levels(const Signal<S>& signal, const S* fitted,
                                const Autoregression<S>& noise);

// A signal without exact samples, with its weights divided by such variances.
template <class S>
class LevelledSignal {
 public:
  // The values of the given signal must outlive it.
  LevelledSignal(const Signal<S>& given, const Vector<double>& variances);
  LevelledSignal(const LevelledSignal&) = delete;

  const Signal<S>& signal() const { return signal_; }

 private:
  Record<S> record_like(const Record<S>& given);

  Vector<double> weights_;
  Signal<S> signal_;
};

}  // namespace orthofit
