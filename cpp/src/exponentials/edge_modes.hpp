// Whether modes that grow fast are more than an answer to a late glitch.
//
// Such modes are seen only in the last samples of a record. Several of them together can imitate
// any outlier, step or burst there, and then explode in the forecast. True growth goes on as it
// began, so it is judged by cross-validation: it must help decisively to predict the last samples
// from the earlier ones.
#pragma once

#include "exponentials/pole_fit.hpp"

namespace orthofit {

// The poles are split into those that grow fast, which are on trial, and the others. The signal has
// one record, and may be a whitened one.
template <class S>
bool growth_predicts_the_end(const Signal<S>& signal, const Poles& fast, const Poles& others,
                             Progress& progress);

}  // namespace orthofit
