// Chernoff's bound on the tails of a chi-squared distribution.
#pragma once

#include <cmath>

namespace orthofit {

// The mean square of `count` standard normal values is at least as far from 1 as `ratio`, and on
// the same side, with a probability of at most exp(-this).
inline double chi_squared_surprise(double ratio, double count) {
  return count * (ratio - 1 - std::log(ratio)) / 2;
}

}  // namespace orthofit
