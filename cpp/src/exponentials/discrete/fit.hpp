// The fit of poles to one evenly sampled signal.
#pragma once

#include "orthofit/compiled/exponentials.hpp"

namespace orthofit {

// Noise of a given order needs this many samples for each coefficient. With fewer it would fit the
// modes too.
constexpr Index kSamplesPerNoiseOrder = 5;

// For a signal with this many samples that are not missing.
void check_noise_samples(const NoiseOptions& options, Index observed);

// The arguments have been checked, but not the data. The options ask for nothing that needs modes
// in continuous time, and give the times as dt and t0.
template <class S>
ExponentialSummary fit_by_poles(VectorView<const S> w, std::optional<Index> order,
                                const ExponentialOptions& options, S* approx);

}  // namespace orthofit
