// The data of one problem of a stack whose problems may be groups of rows.
//
// In such a stack every problem is given as all the rows, with a stride of 0, beside the Groups.
#pragma once

#include "base/buffer.hpp"
#include "base/checks.hpp"
#include "orthofit/compiled/groups.hpp"

namespace orthofit {

// The groups are optional in all that follows.

inline void check_groups(const Groups* groups, Index rows, Index problems) {
  if (!groups) return;
  require(groups->row_count() == rows, "groups has ", groups->row_count(),
          " labels, but there are ", rows, " rows");
  require(groups->count() == problems, "there are ", groups->count(), " groups, but the stack has ",
          problems, " problems");
}

// The mean number of rows in a problem.
inline Index rows_per_problem(const Groups* groups, Index rows) {
  return groups ? rows / std::max<Index>(1, groups->count()) : rows;
}

// A copy of the rows of one group, or without groups the argument itself. An argument that was not
// given stays so.
template <class T>
class GroupRows {
 public:
  GroupRows(MatrixView<const T> all, const Groups* groups, Index group) : matrix_(all) {
    if (!groups || !all) return;
    const VectorView<const Index> rows = groups->rows_of(group);
    copy_.resize(rows.size * all.cols);
    T* entry = copy_.data();
    for (Index i = 0; i < rows.size; ++i) {
      for (Index j = 0; j < all.cols; ++j) *entry++ = all(rows[i], j);
    }
    matrix_ = {copy_.data(), rows.size, all.cols, all.cols, 1};
  }
  GroupRows(VectorView<const T> all, const Groups* groups, Index group)
      : GroupRows(as_column(all), groups, group) {}
  GroupRows(const GroupRows&) = delete;

  MatrixView<const T> matrix() const { return matrix_; }
  VectorView<const T> vector() const { return matrix_.col(0); }

 private:
  // A small group needs no allocation.
  static constexpr Index kInlineEntries = 512;

  Buffer<T, kInlineEntries> copy_;
  MatrixView<const T> matrix_;
};

// Writes value(i) for each row i of a problem to its place in an output for all the rows.
template <class T, class Value>
void write_by_row(const Groups* groups, Index group, VectorView<T> output, const Value& value) {
  const VectorView<const Index> rows = groups ? groups->rows_of(group) : VectorView<const Index>{};
  const Index count = groups ? rows.size : output.size;
  for (Index i = 0; i < count; ++i) output[groups ? rows[i] : i] = value(i);
}

}  // namespace orthofit
