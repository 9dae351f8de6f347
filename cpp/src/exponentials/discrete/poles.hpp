// Sets of poles. A signal of order n is a sum of n exponentials,
//
//   w(t) = c_1 z_1^t + ... + c_n z_n^t,   t = 0, 1, 2, ...,
//
// with poles z and amplitudes c. The scalar type S says whether the signal is real or complex.
#pragma once

#include <vector>

#include "base/checks.hpp"
#include "base/matrix.hpp"

namespace orthofit {

// A mode is seen for this many of its time constants, which hold 99.75 % of its energy.
constexpr double kTimeConstants = 3;

// For a real signal, a pole with a positive imaginary part stands for its conjugate too, and none
// has a negative one.
using Poles = std::vector<Complex>;

// The order of one oscillating mode: a complex pole, or a conjugate pair of a real signal.
template <class S>
constexpr Index kOrderOfOscillation = is_complex<S> ? 1 : 2;

// Whether this pole stands for a conjugate pair.
template <class S>
bool is_pole_pair(Complex pole) {
  return !is_complex<S> && pole.imag() > 0;
}

// Whether the pole has a frequency and a phase to fit. A real pole of a real signal has neither.
template <class S>
bool has_angle(Complex pole) {
  return is_complex<S> || pole.imag() > 0;
}

template <class S>
Index order_of(Complex pole) {
  return is_pole_pair<S>(pole) ? 2 : 1;
}

template <class S>
Index order_of(const Poles& poles) {
  Index order = 0;
  for (const Complex pole : poles) order += order_of<S>(pole);
  return order;
}

// Whether the mode turns less than once in a record of this length.
inline bool is_trend(Complex pole, Index length) {
  return std::abs(std::arg(pole)) * double(length) < 2 * kPi;
}

// 1 / pole, which is the pole of the same mode in reversed time. A pair is again given by its upper
// member. |pole|^2 is taken to be at least `least_square`.
template <class S>
Complex inverse_pole(Complex pole, double least_square = 0) {
  const Complex numerator = is_complex<S> ? std::conj(pole) : pole;
  return numerator / std::max(abs2(pole), least_square);
}

inline Poles with_pole(Poles poles, Complex pole) {
  poles.push_back(pole);
  return poles;
}

inline Poles without_pole(Poles poles, size_t position) {
  poles.erase(poles.begin() + position);
  return poles;
}

// The real part, if S is real.
template <class S>
S as_scalar(Complex value) {
  if constexpr (is_complex<S>) {
    return value;
  } else {
    return value.real();
  }
}

// Stands in where an estimate lacks a pole. Any real pole well inside the unit circle would do.
constexpr double kPlaceholderPole = 0.5;

// Eigenvalues or roots as Poles. Those that are not finite become distinct real poles.
template <class S>
Poles poles_from(const Vector<Complex>& roots) {
  Poles poles;
  for (Index i = 0; i < roots.size(); ++i) {
    if (!is_finite(roots[i])) {
      poles.push_back(kPlaceholderPole / double(i + 1));
    } else if (is_complex<S> || roots[i].imag() >= 0) {
      poles.push_back(roots[i]);
    }
  }
  return poles;
}

// The poles with both members of each conjugate pair.
template <class S>
std::vector<Complex> all_poles(const Poles& poles) {
  std::vector<Complex> all;
  for (const Complex pole : poles) {
    all.push_back(pole);
    if (is_pole_pair<S>(pole)) all.push_back(std::conj(pole));
  }
  return all;
}

}  // namespace orthofit
