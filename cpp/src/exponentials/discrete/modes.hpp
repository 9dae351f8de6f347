// From a fit in the clusters' coordinates to what users read: modes, their errors, and a model.
//
// The signal of a cluster has the z-transform n(z) / q(z), with n = c^T N (see cluster.hpp). Its
// partial fractions give the amplitude of each pole. Those of close poles are large and cancel, so
// the model keeps such poles together, as a Taylor series about their centre.
#pragma once

#include "exponentials/discrete/standard_errors.hpp"

namespace orthofit {

// Takes the place of a pole at 0 where its logarithm is needed.
constexpr double kLeastPoleModulus = 1e-300;

// The fit to one record of this length, times `unit`, in the form that predict() evaluates.
template <class S>
ExponentialModel model_of(const Projection<S>& fit, Index length, double unit,
                          const Sampling& sampling);

// Fills in the poles, predictor, modes, standard errors and model of a fit, with derivatives, to
// one record. `unit` is the data's.
template <class S>
void describe(const Projection<S>& fit, Index length, double unit, const ErrorModel<S>& errors,
              const Sampling& sampling, ExponentialSummary& summary);

// The p for which z^n - p[0] z^(n - 1) - ... - p[n - 1] is the product of the factors z - pole.
std::vector<Complex> predictor_of(std::vector<Complex> poles);

// Takes such a p of this degree, which is followed by a zero, to that with one more factor.
inline void multiply_by_factor(Complex pole, size_t degree, Complex* p) {
  for (size_t j = degree; j > 0; --j) p[j] -= pole * p[j - 1];
  p[0] += pole;
}

// The coefficients of that polynomial for a signal with these poles, lowest power first.
template <class S>
Vector<S> monic_polynomial(const Poles& poles) {
  const std::vector<Complex> predictor = predictor_of(all_poles<S>(poles));
  const Index order = Index(predictor.size());
  Vector<S> polynomial = Vector<S>::Ones(order + 1);
  for (Index i = 0; i < order; ++i) polynomial[order - 1 - i] = -as_scalar<S>(predictor[i]);
  return polynomial;
}

// The same angle in (-pi, pi].
double principal_phase(double phase);

void check_sampling(const Sampling& sampling);

}  // namespace orthofit
