// Whether a record holds many modes that a fit lacks, although none of them stands out.
//
// If the fit and its noise model are right, no linear recurrence predicts the record with smaller
// errors than the innovations. A sum of n exponentials obeys a recurrence of n lags, however they
// share its energy. One QR factorisation of the Hankel matrix gives the errors of the recurrences
// of every length, on the diagonal of R.
#pragma once

#include "exponentials/discrete/pole_fit.hpp"
#include "optim/autoregression.hpp"

namespace orthofit {

struct Predictability {
  Index lags = 0;       // of the recurrence that is most plainly better than the fit
  double gain = 0;      // the fall in deviance that its errors stand for; 0 if none is better
  double surprise = 0;  // how unlikely they would be if the fit were right, as a chi-squared
};

// For a fit to a plain signal of one record, with the noise that it leaves.
template <class S>
Predictability predictability(const Signal<S>& signal, const PoleFit<S>& fit,
                              const Autoregression<S>& noise);

}  // namespace orthofit
