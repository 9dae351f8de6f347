// The standard errors of the modes of a fit, by linearisation (the delta method).
//
// Each mode is weight * z^k, with the parameters log(weight) and log(z). At a minimum of the cost
// their covariance in white noise is variance (J^T J)^-1, the Cramer-Rao bound, where J is the
// Jacobian of the weighted fit. In noise of covariance variance Gamma it is
//
//   variance (J^T J)^-1 J^T Gamma J (J^T J)^-1.
//
// Frequency, damping, log amplitude and phase are linear in those parameters. An error is NaN where
// the linearisation would not cover the truth as often as it claims.
#pragma once

#include "exponentials/discrete/projection.hpp"
#include "orthofit/compiled/exponentials.hpp"

namespace orthofit {

// One mode, as weight * z^k in its cluster's direction of time. A real signal is the real part.
struct Exponential {
  // The k of a sample, which need not be whole or in the record.
  double exponent_at(double sample, Index length) const {
    return backward ? double(length - 1) - sample : sample;
  }
  double exponent_at_time_zero(Index length, const Sampling& sampling) const {
    return exponent_at(-sampling.t0 / sampling.dt, length);
  }

  Complex pole;
  Complex z;       // the pole's node
  Complex weight;  // NaN if the pole coincides with another
  bool backward;
};

// What the standard errors of a fit rest on.
template <class S>
struct ErrorModel {
  double variance = 0;       // of an innovation of weight 1, in the fit's units; NaN if unknown
  double rounding = 0;       // costs that differ by less than this are equal
  double noise_gain = 0;     // what a mode can gain by fitting nothing but noise
  bool is_minimum = true;    // the poles minimise the cost, and are not some other estimate
  bool is_held = false;      // they do so only among those whose growth is allowed
  bool is_undamped = false;  // the poles were held on the unit circle
  Poles ambiguous;           // those that could as well be on another side lobe
  // If the fit's noise is coloured, X^H Gamma X for its weighted columns X = [B B']. Else empty.
  Matrix<S> colour;
};

// The errors of the real and the imaginary part of a combination of one mode's parameters.
struct PartErrors {
  double real = 0;
  double imaginary = 0;
};

// The errors of a mode, from those of log(z) and of its logarithm at t = 0. There its amplitude is
// `amplitude`, and the exponent of z is k.
void set_mode_errors(const PartErrors& log_z, const PartErrors& log_value, double amplitude,
                     double k, double dt, Mode& errors);

// For each of `modes`, which are the `exponentials` of a fit with derivatives, cluster by cluster.
template <class S>
std::vector<Mode> standard_errors(const Projection<S>& fit,
                                  const std::vector<Exponential>& exponentials,
                                  const std::vector<Mode>& modes, const ErrorModel<S>& model,
                                  Index length, const Sampling& sampling);

}  // namespace orthofit
