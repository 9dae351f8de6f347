// Entries that weigh far more than most make a narrow curved valley of the cost, with local minima
// along it. A fit reaches the lowest by continuation: through problems whose levels are capped ever
// higher, each started from the minimum of the one before.
#pragma once

#include <optional>

#include "low_rank/levels.hpp"

namespace orthofit {

class Tempered {
 public:
  // `offset` is about the mean row that the fit will have.
  Tempered(const Pattern& pattern, const Vector<double>& offset);

  // The problems before the given one. There are none unless the weights are stiff.
  Index stages() const { return stages_; }
  // It is valid until the next call.
  Pattern stage(Index number);

 private:
  std::optional<Levels> levels_;
  double first_cap_ = 0;
  Index stages_ = 0;
};

}  // namespace orthofit
