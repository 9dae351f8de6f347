// The state of recursive least squares, over memory that someone else owns.
//
// The lecture's P is U^H diag(d) U with U unit upper triangular, and the estimate solves U x = z.
// Columns and weights are scaled by powers of two, so that their squares stay in range.
#pragma once

#include <complex>
#include <cstddef>
#include <cstdint>
#include <limits>

namespace orthofit::detail {

template <class S>
struct RealOf {
  using type = S;
};
template <class T>
struct RealOf<std::complex<T>> {
  using type = T;
};

template <class Real>
constexpr Real power_of_two(int exponent) {
  Real value = 1;
  for (int i = 0; i < exponent; ++i) value *= 2;
  for (int i = 0; i > exponent; --i) value /= 2;
  return value;
}

template <class S>
struct RlsState {
  using Real = typename RealOf<S>::type;
  using Index = std::ptrdiff_t;

  static constexpr Real kEpsilon = std::numeric_limits<Real>::epsilon();
  static constexpr int kRange = std::numeric_limits<Real>::max_exponent / 5;
  // Levels are kept within [1 / kLargest, kLargest].
  static constexpr Real kLargest = power_of_two<Real>(kRange);
  static constexpr Real kSmallestPivot = power_of_two<Real>(-9 * kRange / 2);
  // A row leaves a direction idle if its squared share in it is below kIdle of the largest so far.
  static constexpr Real kIdle = Real(1e-12);
  // An idle direction stops moving once forgetting has taken its pivot to kFrozen of what it was
  // when last excited, and forgetting stops at kFloor of that.
  static constexpr Real kFrozen = Real(1e-2);
  static constexpr Real kFloor = Real(1e-12);

  static constexpr Index kRealRows = 7;
  static constexpr Index kWorkRows = 3;

  Index n = 0;
  Index stride = 0;  // of every row below; more than n

  S* U = nullptr;       // n rows: zeros up to the diagonal, then U, then z
  S* basis = nullptr;   // `rank` orthonormal rows that span the rows so far, while rank < n
  S* origin = nullptr;  // x0
  S* work = nullptr;    // kWorkRows

  Real* d = nullptr;         // 0 until a row has a share in that direction
  Real* scale = nullptr;     // of each column, and of y
  Real* level = nullptr;     // each column's unweighted sum of squares; a zero does not age it
  Real* previous = nullptr;  // the square of each column's latest nonzero entry
  Real* peak = nullptr;      // the largest squared share that a row has had in each direction
  Real* excited = nullptr;   // d when each direction was last excited
  Real* real_work = nullptr;

  Real forgetting = 1;
  Real weight_scale = 1;
  Real weight_level = 0;  // the sum of the weights, with forgetting
  Real lightest = 0;      // the smallest positive weight
  Index rank = 0;
  std::int64_t count = 0;

  // A share at most sqrt(dependent * level) is rounding error, and so is one at most
  // sqrt(stalled) of the row's own entry once forgetting has brought U to rest.
  Real dependent = 0;
  Real stalled = 0;
};

}  // namespace orthofit::detail
