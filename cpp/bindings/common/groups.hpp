// What the calls on dirty data share: groups of rows, and the options and results of a robust loss.
#pragma once

#include "functions.hpp"
#include "orthofit/compiled/groups.hpp"
#include "orthofit/compiled/robust.hpp"

namespace orthofit::bindings {

// The keyword `groups`, for a call whose options do not hold it.
struct GroupsOption {
  const Groups* groups = nullptr;

  void describe(Fields& fields) { fields.option("groups", groups); }
};

// The inliers of a fit. There are none under the squared loss.
template <>
struct Convert<std::vector<bool>> : OneWay {
  static py::object write(const std::vector<bool>& marks);
  static std::string annotation(Stub&) { return "Array | None"; }
};

void describe(Fields& fields, RobustOptions& options);
void describe(Fields& fields, RobustSummary& summary);

void bind_groups(Scope& module);

}  // namespace orthofit::bindings
