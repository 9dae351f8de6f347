// A guard against a fit that is close to the data and wild beyond it.
//
// Bounds on the poles do not prevent that. Poles that meet on the unit circle grow as a power of
// time, and close modes can cancel in the record and not after it. So a fit that leaves the range
// of the data far behind, in a gap or within half a record of its end, is made again with a prior:
// a light pull of those unseen samples toward that range.
#pragma once

#include "exponentials/discrete/growth.hpp"
#include "exponentials/discrete/noise.hpp"

namespace orthofit {

// The forecast is watched for this many samples, which is half the record.
inline Index horizon_of(Index length) { return (length + 1) / 2; }

// A fit is wild if it strays from the mean of the data by more than this many times as far as any
// sample does. At the horizon a straight line strays 2 times as far, a parabola 2.9 times and a
// cubic 4.2 times.
constexpr double kWildReach = 4;

// A fit of this order that is not wild, if the given one is and the data does not demand that. It
// is to the plain signal, and its poles are a minimum of the cost with the pull.
template <class S>
std::optional<PoleFit<S>> tamed_fit(const NoiseEstimator<S>& estimator, const BoundedFit<S>& given,
                                    Index order, Reach reach, Progress& progress);

}  // namespace orthofit
