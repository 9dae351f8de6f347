// How a call reports failure, alone or in a stack of problems.
//
// Misuse, such as a wrong shape or a NaN in the data, throws std::invalid_argument. A valid problem
// that has no answer does not throw: its result has a Status other than ok.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "orthofit/compiled/view.hpp"

namespace orthofit {

enum class Status : int {
  ok = 0,
  invalid_input = 1,  // only in a stack with continue_on_failure; elsewhere bad input throws
  no_solution = 2,    // the input is valid, but the problem has no answer
  // Only in a stack of fit_exponentials: the signal is noise. It never ends the stack.
  nothing_found = 3,
};

// The part of a result that says whether the rest may be used.
struct Outcome {
  Status status = Status::ok;
  std::string message;  // why the status is not ok

  bool ok() const { return status == Status::ok; }
};

// What every call on a stack of independent problems takes.
struct StackOptions {
  // Give a bad problem NaN and a status and solve the others, instead of stopping at it.
  bool continue_on_failure = false;
  // The sizes of the caller's leading axes, by which a message names a problem, as in
  // "problem [3, 5]". If it is empty, there is one axis.
  std::vector<Index> shape;
  // Optional. It is called on the caller's thread with the number of problems finished so far, at
  // most a hundred times, and the last time with the whole count. It changes no bit of the answer.
  // An exception from it abandons the call and reaches the caller.
  std::function<void(Index solved)> progress = {};
  // Optional. It is called on the caller's thread, and gives what a message calls a problem.
  std::function<std::string(Index problem)> name_of = {};
};

}  // namespace orthofit
