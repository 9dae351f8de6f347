// Misuse throws std::invalid_argument. A numerical outcome is a Status.
#pragma once

#include <string>
#include <vector>

#include "orthofit/compiled/view.hpp"

namespace orthofit {

enum class Status : int {
  ok = 0,
  invalid_input = 1,  // only in a stack that is told to go on; elsewhere it throws
  no_solution = 2,
};

// The part of a result that says whether the rest may be used.
struct Outcome {
  Status status = Status::ok;
  std::string message;  // why the status is not ok

  bool ok() const { return status == Status::ok; }
};

struct StackOptions {
  // Give a bad problem NaN and a status and solve the others, instead of stopping at it.
  bool continue_on_failure = false;
  // The caller's leading axes, by which messages name a problem. Empty: one axis.
  std::vector<Index> shape;
};

}  // namespace orthofit
