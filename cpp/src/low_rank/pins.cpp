#include "low_rank/pins.hpp"

namespace orthofit {
namespace {

constexpr double kPinning = 1e16;  // a ratio of weights that leaves a residual of rounding error
constexpr double kMet = 1e-11;     // of an entry's usual size

}  // namespace

bool Pins::may_have(const Pattern& pattern) { return weight_spread(pattern) > kHarmlessSpread; }

Pins::Pins(const Pattern& pattern, const Vector<double>& offset) : levels_(pattern, offset) {
  const Levels::Range range = levels_.range();
  if (range.highest > range.lowest + std::log(kHarmlessSpread))
    cap_ = range.lowest + std::log(kPinning);
}

// A pinned residual falls in proportion as its weight rises. One that is nowhere near met is no
// pin, but carries the cost, and gets its own weight back.
bool Pins::are_met(const Pattern& kept, const std::function<double(Index, Index)>& fitted) {
  double excess = 1, lightest_unpinned = kInfinity;
  for (size_t a = 0; a < kept.rows.size(); ++a) {
    for (size_t b = 0; b < kept.cols.size(); ++b) {
      const Index i = kept.rows[a], j = kept.cols[b];
      if (!(levels_.level(i, j) > cap_)) continue;
      const double value = levels_.given().D(i, j);
      const double ratio = std::abs(value - fitted(a, b)) /
                           (kMet * std::exp(levels_.size(i, j)) + 16 * kEpsilon * std::abs(value));
      excess = std::max(excess, ratio);
      if (ratio > 1e7) lightest_unpinned = std::min(lightest_unpinned, levels_.level(i, j));
    }
  }
  if (excess == 1) return true;
  cap_ = lightest_unpinned < kInfinity ? lightest_unpinned + std::log(kPinning)
                                       : cap_ + std::log(100 * excess);
  return false;
}

}  // namespace orthofit
