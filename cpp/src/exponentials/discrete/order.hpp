// The choice of the order of an exponential fit to one record, by the Bayesian information
// criterion (BIC) under the noise that each candidate leaves.
//
// 1. The singular values of the Hankel matrix may make an order evident. Its fit is taken if it
// needs
//    every mode, and its residual is white and shows no mode that could pay its price.
// 2. Otherwise orders are tried in turn, until a few in a row have failed to lower the criterion.
// 3. Among many modes of like size the first few gain nothing. So if a long linear recurrence
//    predicts the record better than the best fit does, the search jumps to high orders, and
//    prunes.
// 4. If the noise is coloured, the climb is repeated on the whitened record. That finds the weak
//    modes at its quiet frequencies, and drops those that only followed its loud ones.
// 5. Strong tones that the noise model has taken for its own are given back to the fit.
#pragma once

#include "exponentials/discrete/noise.hpp"
#include "orthofit/compiled/exponentials.hpp"

namespace orthofit {

// A rough fit of the best order, without bounds on its poles. Unless the options allow any poles,
// growth has a price.
template <class S>
ModelFit<S> fit_of_best_order(const Signal<S>& signal, const ExponentialOptions& options,
                              Progress& progress);

// The rough fit that dropping modes from this one leads to, while that lowers the criterion. The
// bounds have settled what may grow.
template <class S>
ModelFit<S> without_needless_modes(const NoiseEstimator<S>& estimator, ModelFit<S> model,
                                   const Annulus& bounds, Progress& progress);

}  // namespace orthofit
