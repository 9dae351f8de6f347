// The rank-1 update of an RlsState by square-root-free Givens rotations (Gentleman), O(n^2).
//
// A row's share in direction j is what is left of its entry j after elimination by the rows of U
// before j. With share a, weight w and entries v still to be eliminated:
//   d' = d + w |a|^2,   U_j <- (d U_j + w conj(a) v) / d',   v <- v - a U_j,   w <- w d / d'.
#pragma once

#include "orthofit/detail/rls_idle.hpp"

namespace orthofit::detail {

// Points the state at zeroed memory: (2 rows + kScalarRows) * stride scalars with rows >= n, and
// kRealRows * stride reals.
template <class S>
void rls_attach(RlsState<S>& s, S* scalars, std::ptrdiff_t rows,
                typename RlsState<S>::Real* reals) {
  s.U = scalars;
  s.basis = s.U + rows * s.stride;
  s.origin = s.basis + rows * s.stride;
  s.drift = s.origin + s.stride;
  s.energy = s.drift + s.stride;
  s.agreement = s.energy + s.stride;
  s.latest = s.agreement + s.stride;
  s.step = s.latest + s.stride;
  s.faint = s.step + s.stride;
  s.work = s.faint + s.stride;
  for (auto* row : {&s.d, &s.scale, &s.level, &s.previous, &s.peak, &s.excited, &s.real_work}) {
    *row = reals;
    reals += s.stride;
  }
}

// The most rows over which the thresholds let rounding error build up: 8,192 for double.
template <class Real>
Real rls_longest_memory() {
  return 1 / std::sqrt(std::sqrt(std::numeric_limits<Real>::epsilon()));
}

// The thresholds that follow from n, the forgetting factor and the ridge.
template <class S>
void rls_set_thresholds(RlsState<S>& s, bool has_ridge) {
  using Real = typename RlsState<S>::Real;
  const Real longest = rls_longest_memory<Real>();
  const Real memory = s.forgetting < 1 ? std::min(1 / (1 - s.forgetting), longest) : 0;
  s.dependent = squared(s.kEpsilon * (8 + Real(s.n) + std::sqrt(memory)));
  s.stalled = squared(rls_stalled_share(memory));
  // This only spares the cost of the test. It is far above the rounding error in double, since an
  // entry can be small by chance beside the terms that cancel in it.
  constexpr Real kSurelyData = Real(1e-9);
  s.tested_below = has_ridge ? squared(std::max(kSurelyData, rls_stalled_share(longest))) : 0;
}

// 2^-exponent, or the nearest power of two that is a normal number.
template <class Real>
Real inverse_power(int exponent) {
  constexpr int kMost = std::numeric_limits<Real>::max_exponent - 2;
  return std::ldexp(Real(1), -std::clamp(exponent, -kMost, kMost));
}

// Starts a zeroed state whose origin and forgetting are set.
template <class S>
void rls_start(RlsState<S>& s, typename RlsState<S>::Real ridge) {
  using Real = typename RlsState<S>::Real;
  rls_set_thresholds(s, ridge > 0);
  std::fill(s.scale, s.scale + s.stride, Real(1));
  if (ridge == 0) return;
  const Real scale = inverse_power<Real>(std::ilogb(ridge) / 2);
  std::fill(s.scale, s.scale + s.n + 1, scale);
  for (std::ptrdiff_t j = 0; j < s.n; ++j) {
    s.d[j] = s.level[j] = s.excited[j] = ridge * scale * scale;
    s.U[j * s.stride + s.n] = s.origin[j];
    s.level[s.n] = std::max(s.level[s.n], std::min(squared(s.origin[j]), s.kLargest));
  }
  s.weight_level = s.lightest = 1;
  s.rank = s.n;
}

// Changes `scale` so that `value` and `level`, the sum of the values to the given power, are about
// 1 at most, and returns the factor for what is stored. After a vast jump that factor is larger
// than the change: the past stays negligible, but within range.
template <class Real>
Real rls_rescale(Real& scale, Real value, Real level, int power, int range) {
  int shift = std::ilogb(value) + std::ilogb(scale);
  if (level > 0) shift = std::max(shift, std::ilogb(level) / power);
  const int before = std::ilogb(scale);
  scale = inverse_power<Real>(shift - before);
  shift = before - std::ilogb(scale);
  while (shift > range) shift -= range / 2;
  return level > 0 ? std::ldexp(Real(1), -shift) : 1;
}

template <class S>
bool rls_in_range(const RlsState<S>& s, typename RlsState<S>::Real level) {
  return level <= s.kLargest && level >= 1 / s.kLargest;
}

template <class S>
void rls_scale_pivot(RlsState<S>& s, std::ptrdiff_t j, typename RlsState<S>::Real factor) {
  if (s.d[j] == 0) return;
  s.d[j] = std::clamp(s.d[j] * factor, s.kSmallestPivot, s.kLargest * s.kLargest * s.kLargest);
  s.excited[j] = s.d[j];
  rls_clear_evidence(s, j);
}

// Enters a nonzero entry in its column's level and returns it scaled.
template <class S>
S rls_admit_entry(RlsState<S>& s, std::ptrdiff_t j, S entry) {
  if (!rls_in_range(s, s.forgetting * s.level[j] + squared(entry * s.scale[j]))) {
    const auto factor = rls_rescale(s.scale[j], magnitude(entry), s.level[j], 2, s.kRange);
    for (std::ptrdiff_t i = 0; i < j; ++i) s.U[i * s.stride + j] *= factor;
    for (auto k = j + 1; k <= s.n; ++k) s.U[j * s.stride + k] /= factor;
    rls_scale_pivot(s, j, factor * factor);
    s.level[j] *= factor * factor;
    s.previous[j] *= factor * factor;
  }
  s.level[j] = s.forgetting * s.level[j] + squared(entry * s.scale[j]);
  return entry * s.scale[j];
}

// The same for a positive weight.
template <class S, class Real>
Real rls_admit_weight(RlsState<S>& s, Real weight) {
  if (!rls_in_range(s, s.forgetting * s.weight_level + weight * s.weight_scale)) {
    const Real factor = rls_rescale(s.weight_scale, weight, s.weight_level, 1, 2 * s.kRange);
    for (std::ptrdiff_t j = 0; j < s.n; ++j) rls_scale_pivot(s, j, factor);
    s.weight_level *= factor;
    s.lightest *= factor;
  }
  weight *= s.weight_scale;
  s.weight_level = s.forgetting * s.weight_level + weight;
  if (s.lightest == 0 || weight < s.lightest) s.lightest = weight;
  return weight;
}

// Whether a share in direction j is more than the rounding error of expressing column j by the
// columns before it. `work` has one row.
template <class S, class Real>
bool rls_exceeds_rounding(const RlsState<S>& s, std::ptrdiff_t j, Real share, Real weight,
                          S* work) {
  if (weight < s.lightest) share *= weight / s.lightest;
  if (!(share > s.dependent * s.level[j] && share * weight >= s.kSmallestPivot)) return false;
  return share > s.dependent * squared(rls_size_of_terms(s, j, s.level, work));
}

// Whether pivot j is weak beside entries of this squared size.
template <class S, class Real>
bool rls_is_weak_pivot(const RlsState<S>& s, std::ptrdiff_t j, Real size) {
  return s.d[j] < s.kWeakPivot * s.weight_level * size;
}

// A ridge gives a pivot to the direction of a dependent column, whose shares are rounding error.
// Divided by a weak pivot, they would move x without bound, so a tiny share there is tested first.
// `share` and `entry` are squared.
template <class S, class Real>
bool rls_needs_rounding_test(const RlsState<S>& s, std::ptrdiff_t j, Real share, Real entry) {
  const Real size = std::max(entry, s.previous[j]);
  return share < s.tested_below * size && rls_is_weak_pivot(s, j, size);
}

// A share is data if it would open the direction of a filter without a ridge. That test goes by the
// levels, which one huge row inflates, so it is also data if it is large beside the latest entries.
template <class S, class Real>
bool rls_is_rounding_error(const RlsState<S>& s, std::ptrdiff_t j, Real share, Real entry,
                           Real weight, S* work) {
  if (rls_exceeds_rounding(s, j, share, weight, work)) return false;
  const Real terms = rls_size_of_terms(s, j, s.previous, work);
  const Real most = squared(rls_stalled_share(rls_longest_memory<Real>()));
  return share <= most * std::max(squared(terms), entry);
}

// Takes the finite row a(0) ... a(n - 1), y with a finite weight >= 0, and returns y - a x for the
// estimate before it.
template <class S, class Row>
S rls_update(RlsState<S>& s, const Row& a, S y, typename RlsState<S>::Real weight) {
  using Real = typename RlsState<S>::Real;
  const auto n = s.n;
  S *row = s.work, *spare = row + s.stride;
  Real* entries = s.real_work;  // squared; negative for a zero

  // At full rank, the error is what the elimination leaves of y.
  const bool is_left_over = s.rank == n && weight > 0;
  S error = y;
  if (!is_left_over) rls_estimate(s, row, spare);
  for (std::ptrdiff_t j = 0; j < n && !is_left_over; ++j) error -= a(j) * row[j];

  Real w = weight > 0 ? rls_admit_weight(s, weight) : 0;
  for (std::ptrdiff_t j = 0; j <= n; ++j) {
    const S entry = j < n ? S(a(j)) : y;
    const bool counts = weight > 0 && entry != S(0);
    row[j] = counts ? rls_admit_entry(s, j, entry) : S(0);
    entries[j] = counts ? squared(row[j]) : -1;
  }

  for (std::ptrdiff_t j = 0; j < n; ++j) {
    const Real share = squared(row[j]);
    const bool opens = s.d[j] == 0 && rls_exceeds_rounding(s, j, share, w, spare);
    const bool is_rounding_error = rls_needs_rounding_test(s, j, share, entries[j]) &&
                                   rls_is_rounding_error(s, j, share, entries[j], w, spare);
    const RlsShare use = s.d[j] > 0 ? rls_age_pivot(s, j, share, entries[j]) : RlsShare::ignored;
    if (use == RlsShare::faint) {
      s.faint[j] = row[j];
      s.has_faint_share = true;
    }
    if (entries[j] >= 0) s.previous[j] = entries[j];
    Real keep = 1;
    S gain = 0;
    if (opens || (use == RlsShare::taken && !is_rounding_error)) {
      const Real before = s.d[j];
      s.d[j] += w * share;
      keep = before / s.d[j];
      gain = conjugate(row[j]) * (w / s.d[j]);
      w *= keep;
    }
    if (opens) {
      s.excited[j] = s.d[j];
      for (std::ptrdiff_t k = 0; k < n; ++k) s.basis[s.rank * s.stride + k] = conjugate(S(a(k)));
      rls_orthonormalise(s, s.rank++);
    }
    S* const u = s.U + j * s.stride;
    const S pivot = row[j];
    for (auto k = j + 1; k <= n; ++k) {
      const S updated = keep * u[k] + gain * row[k];
      row[k] -= pivot * u[k];
      u[k] = magnitude(updated) < s.kSmallestPivot ? S(0) : updated;  // subnormals are slow
    }
  }
  ++s.count;
  if (is_left_over) error = row[n] / s.scale[n];
  if (s.has_faint_share) RlsEvidence<S>(s).weigh(a, y, error);
  return error;
}

}  // namespace orthofit::detail
