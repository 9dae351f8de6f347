// The losses rho(u) of M-estimation, for a residual u in units of the noise (Huber, 1964; Beaton
// and Tukey, 1974). With psi = rho', a fit is a weighted least-squares fit whose factors are
// psi(u) / u.
#pragma once

#include "base/matrix.hpp"
#include "orthofit/compiled/robust.hpp"

namespace orthofit {

// The corner of Huber's loss and the cutoff of Tukey's, for 95 % efficiency under normal noise.
constexpr double kHuberCorner = 1.345;
constexpr double kTukeyCutoff = 4.685;

// Of |u| under normal noise.
constexpr double kNormalMedian = 0.6744897501960817;

// 1 - (r / cutoff)^2 within the cutoff, and 0 beyond.
inline auto tukey_roots(const Vector<double>& residuals, double cutoff) {
  return (1 - (residuals.array() * (1 / cutoff)).square()).max(0.0);
}

inline auto huber_factors(const Vector<double>& residuals, double corner) {
  return corner / residuals.array().abs().max(corner);
}

// psi'(u), for the factor psi(u) / u.
inline double loss_slope(Loss loss, double factor) {
  if (loss == Loss::huber) return factor < 1 ? 0 : 1;
  return 5 * factor - 4 * std::sqrt(factor);
}

// The size at this position, from 0, among the absolute values in ascending order.
double ranked_size(const Vector<double>& values, Index position);

// The median of the absolute values.
double median_size(const Vector<double>& values);

// The median of the values themselves; of an even number, the upper one.
double median_of(VectorView<const double> values);

}  // namespace orthofit
