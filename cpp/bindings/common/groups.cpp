#include "groups.hpp"

#include "gil.hpp"

namespace orthofit::bindings {
namespace {

std::unique_ptr<Groups> groups_of(VectorView<const Index> labels) {
  return compute(double(labels.size), [&] { return std::make_unique<Groups>(labels); });
}

// value(its rows) for each group.
template <class Value>
Array<Index> for_each_group(const Groups* groups, const Value& value) {
  Array<Index> values = Array<Index>::empty({groups->count()});
  for (Index g = 0; g < groups->count(); ++g) values.data()[g] = value(groups->rows_of(g));
  return values;
}

Array<Index> first_rows(const Groups* self) {
  return for_each_group(self, [](VectorView<const Index> rows) { return rows[0]; });
}

Array<Index> group_sizes(const Groups* self) {
  return for_each_group(self, [](VectorView<const Index> rows) { return rows.size; });
}

// The number of each row's group, or -1.
Array<Index> group_numbers(const Groups* self) {
  Array<Index> numbers = Array<Index>::full({self->row_count()}, -1);
  for (Index g = 0; g < self->count(); ++g) {
    const VectorView<const Index> rows = self->rows_of(g);
    for (Index i = 0; i < rows.size; ++i) numbers.data()[rows[i]] = g;
  }
  return numbers;
}

}  // namespace

py::object Convert<std::vector<bool>>::write(const std::vector<bool>& marks) {
  if (marks.empty()) return py::none();
  const Array<bool> array = Array<bool>::empty({Index(marks.size())});
  std::copy(marks.begin(), marks.end(), array.data());
  return array.object();
}

void describe(Fields& fields, RobustOptions& options) {
  fields.option("loss", options.loss);
  fields.option("sigma", options.sigma);
  fields.option("seed", options.seed);
}

void describe(Fields& fields, RobustSummary& summary) {
  fields.add("sigma", summary.sigma);
  fields.add("_inliers", summary.inliers);
}

void bind_groups(Scope& module) {
  module.define_enum<Loss>(
      "Loss", {{"squared", Loss::squared}, {"huber", Loss::huber}, {"tukey", Loss::tukey}});
  Scope groups = module.define_class<Groups>("Groups");
  groups.define("of", {"labels"}, groups_of);
  groups.define("first_rows", {"self"}, first_rows);
  groups.define("sizes", {"self"}, group_sizes);
  groups.define("numbers", {"self"}, group_numbers);
}

}  // namespace orthofit::bindings
