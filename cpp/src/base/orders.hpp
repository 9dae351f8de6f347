// Orders of the positions 0, ..., count - 1, for algorithms that leave their data in place.
#pragma once

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "orthofit/compiled/view.hpp"

namespace orthofit {

inline std::vector<Index> natural_order(Index count) {
  std::vector<Index> order(count);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

// By rising key(position), which must not be NaN. Positions with equal keys keep their order.
template <class Key>
std::vector<Index> order_by(Index count, const Key& key) {
  std::vector<Index> order = natural_order(count);
  std::sort(order.begin(), order.end(),
            [&](Index a, Index b) { return std::pair(key(a), a) < std::pair(key(b), b); });
  return order;
}

}  // namespace orthofit
