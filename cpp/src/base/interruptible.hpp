// Interruption of code that never calls check_interrupt, such as Eigen's eigenvalues of a general
// matrix.
#pragma once

#include <algorithm>
#include <functional>
#include <memory>

#include "base/threads.hpp"

namespace orthofit {

// Runs the task on a thread of its own, while this one only waits and looks for an interrupt. If
// there is one, this throws at once and the task runs on, so the task must own what it uses.
void run_aside(std::function<void()> task);

// Returns f(arguments...), where f decomposes an m x n matrix and touches nothing but its
// arguments.
template <class F, class... Arguments>
auto decompose_interruptibly(Index m, Index n, F f, const Arguments&... arguments) {
  // Below this size the call takes at most about a tenth of a second, which a user can wait for.
  constexpr double kBearableOperations = 3e7;
  const double operations = double(m) * double(n) * double(std::min(m, n));
  check_interrupt_unless_brief(Index(operations));
  if (operations < kBearableOperations || !can_be_interrupted()) return f(arguments...);
  // The task has copies of the arguments and a share in the result, since it may outlive this call.
  const auto result = std::make_shared<decltype(f(arguments...))>();
  run_aside([=] { *result = f(arguments...); });
  return std::move(*result);
}

}  // namespace orthofit
