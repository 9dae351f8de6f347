// Whether the modes that are seen only at one edge of a record are more than an answer to a glitch.
//
// Modes that grow fast are seen only in the last samples, and those that decay fast in the first.
// A few of them can imitate any outlier, step or burst there, and then explode in the forecast, or
// backward in a gap at the start. A true mode goes on as it began, so it is judged by
// cross-validation: it must help decisively to predict the outermost samples from the others.
#pragma once

#include "exponentials/discrete/pole_fit.hpp"

namespace orthofit {

// The poles of a fit that fail that test. Those outside `unsuspected` are on trial, the fastest
// first, until some pass. It must bound either growth or decay. The fit's signal has one record,
// and may be a whitened one.
template <class S>
Poles glitch_poles(const PoleFit<S>& fit, const Annulus& unsuspected, Progress& progress);

}  // namespace orthofit
