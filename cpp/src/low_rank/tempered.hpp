// Entries that weigh far more than most make a narrow curved valley of the cost, with local minima
// along it. A fit reaches the lowest by continuation: through problems whose levels are capped ever
// higher, each started from the minimum of the one before.
#pragma once

#include <optional>

#include "low_rank/levels.hpp"

namespace orthofit {

class Tempered {
 public:
  // `offset` is about the mean row that the fit will have. Each cap is `growth` times the last.
  Tempered(const Pattern& pattern, const Vector<double>& offset, double growth);

  // A quick test that must pass for there to be any stages.
  static bool may_apply(const Pattern& pattern);

  // The problems before the given one. There are none unless the weights are stiff.
  Index stages() const { return stages_; }
  // It is valid until the next call.
  Pattern stage(Index number);

  // The first stage whose heaviest entries are met to rounding error, if the weights go so high.
  std::optional<Index> pinning_stage() const;
  // How many entries have stiff weights, leaving out those that are zero or nearly so.
  Index heavy_nonzeros() const;

 private:
  std::optional<Levels> levels_;
  double log_growth_;
  double usual_ = 0;  // the level that the caps are measured from
  Index stages_ = 0;
};

}  // namespace orthofit
