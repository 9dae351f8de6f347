// Noise whose variance is a constant plus the size of the fit, as that of counts is, or plus its
// square (Carroll and Ruppert, 1988). It serves for fast decays, for which blocks are too coarse.
#pragma once

#include "exponentials/discrete/noise_levels.hpp"

namespace orthofit {

// For one plain record. The constant and the power are those of the greatest likelihood.
template <class S>
NoiseLevels levels_by_size(const Signal<S>& signal, const S* fitted, const Vector<S>& innovations);

}  // namespace orthofit
