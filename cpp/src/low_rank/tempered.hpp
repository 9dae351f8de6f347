// A few entries of enormous weight make a narrow curved valley of the cost, which no descent can
// follow. A fit reaches its lowest point through problems whose weights are capped ever higher.
#pragma once

#include "core/matrix.hpp"
#include "low_rank/pattern.hpp"

namespace orthofit {

class Tempered {
 public:
  explicit Tempered(const Pattern& pattern);

  // The largest ratio of an entry's weight to the median of its column; 1 without `weights`.
  double stiffness() const { return stiffness_; }
  // The pattern with no such ratio above `ratio`. It is valid until the next call.
  Pattern capped(double ratio);

 private:
  const Pattern& pattern_;
  Vector<double> medians_;
  RowMatrix<double> weights_;
  double stiffness_ = 1;
};

// Beyond this ratio the rounding error of a heavy entry outweighs the light ones.
constexpr double kStiffest = 1e32;

}  // namespace orthofit
