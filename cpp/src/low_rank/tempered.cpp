#include "low_rank/tempered.hpp"

namespace orthofit {
namespace {

// These are ratios to the usual level.
// The first stage is about as easy as one with uniform weights.
constexpr double kFirstCap = 10;
// On planted problems a direct descent finds the minimum at 1e4, and misses a fifth of them at 1e6.
constexpr double kStiff = 5e3;
// Beyond this the rounding error of a heavy entry outweighs the light ones.
constexpr double kStiffest = 1e32;

}  // namespace

bool Tempered::may_apply(const Pattern& pattern) { return weight_spread(pattern) > kStiff; }

Tempered::Tempered(const Pattern& pattern, const Vector<double>& offset, double growth)
    : log_growth_(std::log(growth)) {
  if (!may_apply(pattern)) return;
  const Levels::Range range = levels_.emplace(pattern, offset).range();
  usual_ = range.usual;
  const double stiffness = std::min(std::exp(range.highest - usual_), kStiffest);
  if (stiffness < kStiff) return;
  stages_ = Index(std::ceil(std::log(stiffness / kFirstCap) / log_growth_));
}

Pattern Tempered::stage(Index number) {
  return levels_->capped(usual_ + std::log(kFirstCap) + double(number) * log_growth_);
}

std::optional<Index> Tempered::pinning_stage() const {
  const Index number = Index(std::log(kHarmlessSpread / kFirstCap) / log_growth_);
  if (number >= stages_) return {};
  return number;
}

Index Tempered::heavy_nonzeros() const {
  return stages_ > 0 ? levels_->count_above(usual_ + std::log(kStiff)) : 0;
}

}  // namespace orthofit
