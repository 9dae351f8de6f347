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
  // A row leaves a direction idle if its squared share in it is below kIdle of the peak.
  static constexpr Real kIdle = Real(1e-12);
  // An idle direction stops moving once forgetting has taken its pivot to kFrozen of what it was
  // when last excited, and forgetting stops at kFloor of that.
  static constexpr Real kFrozen = Real(1e-2);
  static constexpr Real kFloor = Real(1e-12);
  // After the input stops, an echo of it remains in the shares, and falls as the pivot does. A
  // squared share is new if it is above kEcho of the peak, times the square of that fall. The
  // margin over kIdle allows for entries that swing.
  static constexpr Real kEcho = 100 * kIdle;
  // A pivot is weak below this part (4e-11 for double) of its column's weighted squares. Rounding
  // error in the shares moves x by about epsilon over that part, so a larger pivot needs no guard.
  static constexpr Real kWeakPivot = power_of_two<Real>(-2 * std::numeric_limits<Real>::digits / 3);

  static constexpr Index kRealRows = 7;
  static constexpr Index kEvidenceRows = 5;
  static constexpr Index kWorkRows = 3;
  // Beside those of U and the basis: the origin, the evidence, the faint shares and the work.
  static constexpr Index kScalarRows = 1 + kEvidenceRows + 1 + kWorkRows;

  Index n = 0;
  Index stride = 0;  // of every row below; more than n

  S* U = nullptr;       // n rows: zeros up to the diagonal, then U, then z
  S* basis = nullptr;   // `rank` orthonormal rows that span the rows so far, while rank < n
  S* origin = nullptr;  // x0
  S* work = nullptr;    // kWorkRows

  // The evidence on held directions (rls_idle.hpp), from the rows that had a faint share.
  S* drift = nullptr;      // the fading sum of each direction's faint shares,
  S* energy = nullptr;     // of their squared sizes,
  S* agreement = nullptr;  // and of their products with the signs of the errors
  S* latest = nullptr;     // the latest such row and its y, scaled
  S* step = nullptr;       // how much each of its entries has lately changed from row to row
  S* faint = nullptr;      // the faint shares of the row in hand, and otherwise zeros
  bool has_faint_share = false;

  Real* d = nullptr;         // 0 until a row has a share in that direction
  Real* scale = nullptr;     // of each column, and of y
  Real* level = nullptr;     // each column's unweighted sum of squares; a zero does not age it
  Real* previous = nullptr;  // the square of each column's latest nonzero entry
  Real* peak = nullptr;      // the largest squared share in each direction since its release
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
  // With a ridge, a share below sqrt(tested_below) of its entry is tested for rounding error before
  // a weak pivot takes it: see rls_needs_rounding_test. This is 0 without a ridge.
  Real tested_below = 0;
};

}  // namespace orthofit::detail
