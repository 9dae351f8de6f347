// What the standard errors of an estimate rest on: its noise, and whether its modes are in doubt.
#pragma once

#include "exponentials/discrete/estimate.hpp"
#include "exponentials/discrete/standard_errors.hpp"

namespace orthofit {

// `signal` is the caller's, and `noise` is in that. `fitted` has the fit at all the samples, and
// `cost` is its plain cost without what exact samples add.
template <class S>
ErrorModel<S> error_model(const Signal<S>& signal, const ModeEstimate<S>& estimate, const S* fitted,
                          const NoiseFit<S>& noise, double cost, const ExponentialOptions& options);

}  // namespace orthofit
