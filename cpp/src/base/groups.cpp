#include "base/groups.hpp"

#include <algorithm>
#include <unordered_map>

#include "base/orders.hpp"
#include "base/threads.hpp"

namespace orthofit {

Groups::Groups(VectorView<const Index> labels) : row_count_(labels.size) {
  constexpr Index kIndicesPerRow = 4;  // the rows, and at worst a start, a label and a count
  require_memory("the groups", kIndicesPerRow * sizeof(Index) * double(labels.size));
  Index least = std::numeric_limits<Index>::max();
  Index most = kNoGroup;
  for (Index i = 0; i < labels.size; ++i) {
    if (labels[i] != kNoGroup) least = std::min(least, labels[i]);
    most = std::max(most, labels[i]);
  }
  // Unlike a signed difference, this cannot overflow.
  const bool is_dense = least <= most && size_t(most) - size_t(least) < size_t(labels.size);
  if (is_dense) {
    sort_by_counting(labels, least, most - least + 1);
  } else {
    sort_by_comparing(labels);
  }
}

// The labels are from `least` to least + span - 1.
void Groups::sort_by_counting(VectorView<const Index> labels, Index least, Index span) {
  std::vector<Index> places(span);
  for (Index i = 0; i < labels.size; ++i) {
    if (labels[i] != kNoGroup) ++places[labels[i] - least];
  }
  starts_ = {0};
  for (Index offset = 0; offset < span; ++offset) {
    if (places[offset] == 0) continue;
    const Index start = starts_.back();
    labels_.push_back(least + offset);
    starts_.push_back(start + places[offset]);
    places[offset] = start;
  }
  rows_.resize(starts_.back());
  for (Index i = 0; i < labels.size; ++i) {
    if (labels[i] != kNoGroup) rows_[places[labels[i] - least]++] = i;
  }
}

// Only the distinct labels are compared. Their ranks are then dense labels.
void Groups::sort_by_comparing(VectorView<const Index> labels) {
  std::unordered_map<Index, Index> numbers;  // in the order of appearance
  std::vector<Index> distinct;
  std::vector<Index> dense(labels.size, kNoGroup);
  InterruptPacer pacer;
  for (Index i = 0; i < labels.size; ++i) {
    pacer.count(1);
    if (labels[i] == kNoGroup) continue;
    const auto [place, is_new] = numbers.try_emplace(labels[i], Index(distinct.size()));
    if (is_new) distinct.push_back(labels[i]);
    dense[i] = place->second;
  }
  const Index count = Index(distinct.size());
  const std::vector<Index> order = order_by(count, [&](Index number) { return distinct[number]; });
  std::vector<Index> ranks(count);
  for (Index rank = 0; rank < count; ++rank) ranks[order[rank]] = rank;
  for (Index& number : dense) {
    if (number != kNoGroup) number = ranks[number];
  }
  sort_by_counting({dense.data(), labels.size}, 0, count);
  for (Index& label : labels_) label = distinct[order[label]];
}

}  // namespace orthofit
