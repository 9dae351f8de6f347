#include "base/observations.hpp"

namespace orthofit {
namespace {

// Fills the entries [first, end), which have a neighbour on at least one side.
template <class S>
void interpolate_gap(VectorView<S> values, Index first, Index end) {
  const Index before = first - 1;
  const S left = values[first > 0 ? before : end];
  const S right = end < values.size ? values[end] : left;
  for (Index k = first; k < end; ++k) {
    values[k] = left + (right - left) * (double(k - before) / double(end - before));
  }
}

}  // namespace

template <class S>
Observations<S>::Observations(const char* name, VectorView<const S> data,
                              VectorView<const double> given) {
  constexpr double kBytesPerEntry = 64;  // for these copies, and a few like them in the solver
  const Index n = data.size;
  require(n > 0, name, " is empty");
  check_weights("weights", given, n, InfiniteWeight::exact);
  require_memory(name, kBytesPerEntry * double(n));
  values.resize(n);
  if (given) weights = map(given);

  double heaviest = given ? 0 : 1;
  for (Index i = 0; i < n; ++i) {
    const S value = data[i];
    if (!is_finite(value) || weight(i) == 0) {
      mark_missing(name, i, value);
      continue;
    }
    values[i] = value;
    if (!given) continue;
    if (given[i] == kInfinity) {
      ++exact;
    } else {
      heaviest = std::max(heaviest, given[i]);
    }
  }
  require(missing < n, "every entry of ", name, " is missing");

  double largest = values.real().cwiseAbs().maxCoeff();
  if constexpr (is_complex<S>) largest = std::max(largest, values.imag().cwiseAbs().maxCoeff());
  unit = 1 / unit_scale(largest);
  values *= 1 / unit;
  scale_weights(heaviest);
}

template <class S>
void Observations<S>::mark_missing(const char* name, Index i, S value) {
  const bool is_nan = std::isnan(std::real(value)) || std::isnan(std::imag(value));
  if (weight(i) > 0 && !is_nan) fail_infinite_datum(entry_name(name, i));
  require(weight(i) < kInfinity, name, '[', i,
          "] is missing, but its weight says that it is exact");
  if (!weights.size()) weights.setOnes(size());
  values[i] = 0;
  weights[i] = 0;
  ++missing;
}

// Equal weights are dropped, since the solvers are faster without any.
template <class S>
void Observations<S>::scale_weights(double heaviest) {
  const bool are_equal = heaviest > 0 && (weights.array() == heaviest).all();
  if (are_equal) {
    weights.resize(0);
    weight_unit = heaviest;
  } else {
    weight_unit = 1 / unit_scale(heaviest);
    weights *= 1 / weight_unit;
  }
}

template <class S>
double Observations<S>::misfit(const S* approx) const {
  return weighted_squares(values - Eigen::Map<const Vector<S>>(approx, size()), weights);
}

template <class S>
void Observations<S>::restore(S* approx) const {
  if (exact > 0) {
    for (Index i = 0; i < size(); ++i) {
      if (weights[i] == kInfinity) approx[i] = values[i];
    }
  }
  Eigen::Map<Vector<S>>(approx, size()) *= unit;
}

template <class S>
void interpolate_gaps(VectorView<S> values, VectorView<const double> weights) {
  if (!weights) return;
  Index gap_start = 0;  // just after the latest entry that is there
  for (Index i = 0; i < values.size; ++i) {
    if (weights[i] == 0) continue;
    if (gap_start < i) interpolate_gap(values, gap_start, i);
    gap_start = i + 1;
  }
  if (gap_start > 0) interpolate_gap(values, gap_start, values.size);
}

template struct Observations<double>;
template struct Observations<Complex>;
template void interpolate_gaps(VectorView<double>, VectorView<const double>);
template void interpolate_gaps(VectorView<Complex>, VectorView<const double>);

}  // namespace orthofit
