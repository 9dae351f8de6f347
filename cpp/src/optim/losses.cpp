// A selection among many values first brackets its answer by a sample of them, so that one pass
// leaves only a few to be ordered (Floyd and Rivest, 1975).
#include "optim/losses.hpp"

#include <utility>

#include "base/buffer.hpp"
#include "base/checks.hpp"

namespace orthofit {
namespace {

// The sample has one value in kSampleStep, and is taken if there are at least kLeastBracketed. Both
// are empirical choices.
constexpr Index kSampleStep = 31;
constexpr Index kLeastBracketed = 2000;
// A position in a random sample of n has a standard deviation of at most sqrt(n) / 2. The bracket
// reaches four of those to each side.
constexpr double kBracketReach = 2;

// The value at a position in ascending order, and the one before it if there is one.
struct RankedPair {
  double before, at;
};

RankedPair select_pair(double* values, Index count, Index position) {
  std::nth_element(values, values + position, values + count);
  const double at = values[position];
  return {position > 0 ? *std::max_element(values, values + position) : at, at};
}

template <class Value>
std::pair<double, double> bracket_of(Index count, Index position, const Value& value) {
  std::vector<double> sample(count / kSampleStep);
  const Index size = Index(sample.size());
  for (Index i = 0; i < size; ++i) sample[i] = value(i * kSampleStep);
  const Index reach = Index(kBracketReach * std::sqrt(double(size)));
  const Index low = position / kSampleStep - reach;
  const Index high = position / kSampleStep + reach;
  return {low >= 0 ? select_pair(sample.data(), size, low).at : -kInfinity,
          high < size ? select_pair(sample.data(), size, high).at : kInfinity};
}

// Of value(0), ..., value(count - 1), none of which is NaN.
template <class Value>
RankedPair ranked_pair(Index count, Index position, const Value& value) {
  constexpr Index kInlineValues = 256;
  Buffer<double, kInlineValues> buffer(count);
  double* const kept = buffer.data();
  if (count >= kLeastBracketed) {
    const auto [low, high] = bracket_of(count, position, value);
    Index below = 0;
    Index within = 0;
    for (Index i = 0; i < count; ++i) {  // without a branch, which could not be predicted
      const double entry = value(i);
      kept[within] = entry;
      below += entry < low;
      within += (entry >= low) & (entry <= high);
    }
    const bool holds_both = below < position && position < below + within;
    if (holds_both) return select_pair(kept, within, position - below);
  }
  for (Index i = 0; i < count; ++i) kept[i] = value(i);
  return select_pair(kept, count, position);
}

RankedPair ranked_sizes(const Vector<double>& values, Index position) {
  const double* const entries = values.data();
  return ranked_pair(values.size(), position, [entries](Index i) { return std::abs(entries[i]); });
}

}  // namespace

double ranked_size(const Vector<double>& values, Index position) {
  return ranked_sizes(values, position).at;
}

double median_size(const Vector<double>& values) {
  const RankedPair middle = ranked_sizes(values, values.size() / 2);
  return values.size() % 2 == 1 ? middle.at : middle.before / 2 + middle.at / 2;
}

double median_of(VectorView<const double> values) {
  return ranked_pair(values.size, values.size / 2, [values](Index i) { return values[i]; }).at;
}

}  // namespace orthofit
