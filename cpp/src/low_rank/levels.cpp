#include "low_rank/levels.hpp"

#include "core/threads.hpp"

namespace orthofit {
namespace {

template <class F>
void each_observed(const Pattern& pattern, const F& f) {
  for (const Index i : pattern.rows) {
    if (i % 256 == 255) check_interrupt();
    for (const Index j : pattern.cols) {
      if (pattern.weight(i, j) > 0) f(i, j);
    }
  }
}

}  // namespace

double weight_spread(const Pattern& pattern) {
  if (!pattern.noise.weights) return 1;
  WeightRange range;
  each_observed(pattern, [&](Index i, Index j) {
    range.lightest = std::min(range.lightest, pattern.noise.weights(i, j));
    range.heaviest = std::max(range.heaviest, pattern.noise.weights(i, j));
  });
  return range.heaviest / range.lightest;
}

// The size of a row is the geometric mean of its entries, and that of a column is the geometric
// mean of what the rows leave.
Levels::Levels(const Pattern& pattern, const Vector<double>& offset)
    : given_(pattern),
      row_sizes_(Vector<double>::Zero(pattern.D.rows)),
      column_sizes_(Vector<double>::Zero(pattern.D.cols)) {
  require_memory("a copy of weights", 8 * double(pattern.D.rows) * double(pattern.D.cols));
  for (const bool by_rows : {true, false}) {
    Vector<double>& sizes = by_rows ? row_sizes_ : column_sizes_;
    Vector<double> sums = Vector<double>::Zero(sizes.size());
    Vector<double> counts = sums;
    each_observed(pattern, [&](Index i, Index j) {
      const double value = std::abs(pattern.D(i, j) - offset[j]);
      const double rounding_error = 64 * kEpsilon * std::abs(offset[j]);
      if (!(value > rounding_error)) return;
      sums[by_rows ? i : j] += std::log(value) - size(i, j);
      ++counts[by_rows ? i : j];
    });
    const double usual = sums.sum() / std::max(1.0, counts.sum());
    sizes = (counts.array() > 0).select(sums.cwiseQuotient(counts), usual);
  }
}

Levels::Range Levels::range() const {
  std::vector<double> levels;
  levels.reserve(given_.count);
  each_observed(given_, [&](Index i, Index j) { levels.push_back(level(i, j)); });
  const auto middle = levels.begin() + Index(levels.size() - 1) / 2;
  std::nth_element(levels.begin(), middle, levels.end());
  return {*std::min_element(levels.begin(), middle + 1), *middle,
          *std::max_element(middle, levels.end())};
}

Pattern Levels::capped(double cap) {
  constexpr double kLeastWeight = 1e-307;  // a weight that underflowed would make its entry a gap
  weights_ = map(given_.noise.weights);
  each_observed(given_, [&](Index i, Index j) {
    if (level(i, j) > cap) weights_(i, j) = std::max(std::exp(cap - 2 * size(i, j)), kLeastWeight);
  });
  Pattern result = given_;
  result.noise.weights = view(weights_);
  return result;
}

}  // namespace orthofit
