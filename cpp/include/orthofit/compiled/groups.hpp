// Rows that are sorted into groups by their labels, for a stack with one fit to each group.
#pragma once

#include <limits>
#include <vector>

#include "orthofit/compiled/view.hpp"

namespace orthofit {

class Groups {
 public:
  // The label of a row that belongs to no group.
  static constexpr Index kNoGroup = std::numeric_limits<Index>::min();

  // There is a label for each row.
  explicit Groups(VectorView<const Index> labels);

  Index count() const { return Index(labels_.size()); }
  // Of all the rows, with those in no group.
  Index row_count() const { return row_count_; }
  // One for each group, ascending.
  const std::vector<Index>& labels() const { return labels_; }
  // Ascending.
  VectorView<const Index> rows_of(Index group) const {
    return {rows_.data() + starts_[group], starts_[group + 1] - starts_[group]};
  }

 private:
  void sort_by_counting(VectorView<const Index> labels, Index least, Index span);
  void sort_by_comparing(VectorView<const Index> labels);

  Index row_count_;
  std::vector<Index> labels_;
  std::vector<Index> rows_;    // one group after another
  std::vector<Index> starts_;  // where each begins there, and where the last ends
};

}  // namespace orthofit
