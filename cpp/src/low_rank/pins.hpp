// Weights so large that the rounding error of their entries would swamp the others.
//
// Lower weights give a cost that is nowhere higher. So if its minimum meets the lowered entries
// anyway, that is the minimum for the caller's weights too. The cap starts where it pins an entry
// against the lightest ones, and rises until the entries above it are met or none is left.
#pragma once

#include <functional>

#include "low_rank/levels.hpp"

namespace orthofit {

class Pins {
 public:
  // `offset` is about the mean row that the fit will have.
  Pins(const Pattern& pattern, const Vector<double>& offset);

  // Whether the weights spread widely enough for any of this to matter.
  static bool may_have(const Pattern& pattern);

  // The pattern under the present cap. It is valid until the next call.
  Pattern capped() { return levels_.capped(cap_); }
  // Raises the cap unless the fit meets the entries above it. fitted(i, j) is the fit at
  // (kept.rows[i], kept.cols[j]).
  bool are_met(const Pattern& kept, const std::function<double(Index, Index)>& fitted);

 private:
  Levels levels_;
  double cap_ = kInfinity;  // on the level
};

}  // namespace orthofit
