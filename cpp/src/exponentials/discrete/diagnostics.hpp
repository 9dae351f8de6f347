// What the residual of a fit says about it: whether a mode is missing, and whether a mode could be
// on the wrong side lobe. The tests compare three amounts of cost:
//
// - the weakest mode: the least that the cost would rise if one mode were dropped;
// - the best gain: the most that it would fall if one were added (see scan.hpp);
// - the noise gain: the best gain that a residual of pure noise can show.
#pragma once

#include "exponentials/discrete/pole_fit.hpp"

namespace orthofit {

// A mode worth more than this many times the cost cannot give way to one that the fit lacks.
constexpr double kOutweighs = 3;
// A mode stands out from the noise if it is worth more than this many times the noise gain. It is
// empirical.
constexpr double kSettledOverNoise = 2;

// The fall in cost that fitting one mode to pure noise can reach, in variances of the noise.
double noise_peak(Index length, Index records);

template <class S>
double noise_peak(const Signal<S>& signal) {
  return noise_peak(signal.length, Index(signal.records.size()));
}

// The same for the variance that a fit leaves.
template <class S>
double noise_gain(const Signal<S>& signal, const PoleFit<S>& fit);

// Whether no mode in the residual stands out from noise.
template <class S>
bool has_white_residual(const Signal<S>& signal, const PoleFit<S>& fit);

// Whether splitting one mode in two could lower the cost by this much for each new pole. The scan
// of the residual hardly shows such a mode.
template <class S>
bool may_hide_close_modes(const Signal<S>& signal, const PoleFit<S>& fit, double gain_per_pole);

// Whether the residual has too few samples for a missing mode to stand out in it.
template <class S>
bool has_few_samples(const Signal<S>& signal, const PoleFit<S>& fit);

// Whether each mode is plainly worth more than a peak of the noise.
template <class S>
bool stands_out_from_noise(const Signal<S>& signal, const PoleFit<S>& fit);

// Whether each mode is worth several times all that is left in the residual.
template <class S>
bool outweighs_residual(const PoleFit<S>& fit);

}  // namespace orthofit
