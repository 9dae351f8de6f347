// With too high an order, a spare mode can fit the noise of the last few samples, or of the first
// after a gap, and explode beyond them. The test supposes white noise, so a signal may be a
// whitened one.
#pragma once

#include "exponentials/discrete/growth.hpp"

namespace orthofit {

// Holds such modes to the growth of the others, if that fits as well but for noise.
template <class S>
BoundedFit<S> with_spare_modes_restrained(const Signal<S>& signal, BoundedFit<S> given,
                                          Progress& progress);

// Where a fit explodes in a gap at the start, holds the modes that fail the test of edge_modes.hpp,
// whatever that costs.
template <class S>
BoundedFit<S> without_early_glitch(BoundedFit<S> given, Reach reach, Progress& progress);

}  // namespace orthofit
