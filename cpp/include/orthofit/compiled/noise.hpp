// The noise of a time series, as fit_exponentials and identify model it. It is autoregressive:
//
//   e(t) = a_1 e(t - 1) + ... + a_p e(t - p) + innovation(t),
//
// with white innovations. A sample of weight v has the noise e(t) / sqrt(v).
#pragma once

#include <vector>

#include "orthofit/compiled/view.hpp"

namespace orthofit {

enum class NoiseKind {
  automatic,       // autoregressive, of an order that the data chooses; it may be 0
  white,           // white, and of one level in all channels
  autoregressive,  // of the order `noise_order`
  poisson,         // of counts, whose variance is their mean; for fit_exponentials alone
};

struct NoiseOptions {
  static constexpr Index kMaxNoiseOrder = 100;

  NoiseKind noise = NoiseKind::automatic;
  Index noise_order = 0;  // for NoiseKind::autoregressive
};

// The noise that a fit found in one channel. The levels are in the units of the data.
struct FittedNoise {
  std::vector<Complex> coefficients;  // a_1, ..., a_p; real for real data
  double sigma = 0;                   // the root mean square of e
  double innovation_sigma = 0;        // that of the innovations

  Index order() const { return Index(coefficients.size()); }
};

}  // namespace orthofit
