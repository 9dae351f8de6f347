#include "low_rank/tempered.hpp"

namespace orthofit {
namespace {

// These are ratios to the median level.
constexpr double kFirstCap = 10;
// On planted problems a direct descent finds the minimum at 1e4, and misses a fifth of them at 1e6.
constexpr double kStiff = 5e3;
// Beyond this the rounding error of a heavy entry outweighs the light ones.
constexpr double kStiffest = 1e32;

// From one cap to the next.
constexpr double kGrowth = 100;

}  // namespace

Tempered::Tempered(const Pattern& pattern, const Vector<double>& offset) {
  if (!(weight_spread(pattern) > kStiff)) return;
  const Levels::Range range = levels_.emplace(pattern, offset).range();
  const double stiffness = std::min(std::exp(range.highest - range.median), kStiffest);
  if (stiffness < kStiff) return;
  first_cap_ = range.median + std::log(kFirstCap);
  stages_ = Index(std::ceil(std::log(stiffness / kFirstCap) / std::log(kGrowth)));
}

Pattern Tempered::stage(Index number) {
  return levels_->capped(first_cap_ + double(number) * std::log(kGrowth));
}

}  // namespace orthofit
