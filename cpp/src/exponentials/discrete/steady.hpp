// Sums of steady tones in a real signal, whose poles are pairs on the unit circle.
//
// The search is greedy: it adds the tone from the highest peaks of the residual's periodogram that
// fits best, until there are enough. Then it exchanges one tone at a time in the same way.
#pragma once

#include "exponentials/discrete/pole_fit.hpp"

namespace orthofit {

// The best fit found by `count` steady tones beside the `held` poles, each of which is 1 or -1. It
// starts once from no tones, and once from the frequencies of the pairs in `hint`.
PoleFit<double> steady_tones(const Signal<double>& signal, const Poles& held, Index count,
                             const Poles& hint);

}  // namespace orthofit
