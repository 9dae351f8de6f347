// The driver for a stack: many independent problems that are solved in one call.
//
// A topic derives a StackSolver, describes its stack in a StackPlan and calls solve_stack. The
// driver splits the stack into tasks for the threads, tries SIMD lanes first if the plan allows it,
// solves what they leave one at a time, and deals with statuses, failures and progress.
//
// A lane group is lane_count() consecutive problems, starting at a multiple of that width.
// The problems after the last whole group are solved alone. So the path that a problem takes, and
// with it every bit of its answer, depends on neither the thread count nor the progress reports.
#pragma once

#include "base/checks.hpp"
#include "base/groups.hpp"

namespace orthofit {

// Bit l stands for problem `first + l` of a lane group.
using LaneMask = unsigned;
constexpr LaneMask kAllLanes = ~0u;

inline LaneMask lane_bit(Index lane) { return 1u << lane; }
inline bool has_lane(LaneMask mask, Index lane) { return (mask & lane_bit(lane)) != 0; }

// The problems of a stack from `first` on.
template <class T>
StackView<T> tail_of(const StackView<T>& stack, Index first) {
  return {stack[first], stack.count - first, stack.stride};
}

// For has_bad_data(). It stops at the first entry that is NaN or infinite.
template <class S>
bool has_nonfinite_entry(MatrixView<const S> M) {
  for (Index i = 0; i < M.rows; ++i) {
    for (Index j = 0; j < M.cols; ++j) {
      if (!is_finite(M(i, j))) return true;
    }
  }
  return false;
}

// Likewise, for optional weights, which must also not be negative.
inline bool has_bad_weight(VectorView<const double> weights) {
  for (Index i = 0; weights && i < weights.size; ++i) {
    if (weights[i] < 0 || !is_finite(weights[i])) return true;
  }
  return false;
}

// How the problems of one stack are solved. Several threads call these functions at once, each for
// problems of its own.
class StackSolver {
 public:
  // Solves one problem and writes its outputs. Throws std::invalid_argument if its data is bad.
  virtual Outcome solve(Index problem) const = 0;

  // Whether solve() is sure to refuse the problem's data. Where failures do not end the stack, this
  // spares each such problem an exception, which costs as much as dozens of small fits.
  virtual bool has_bad_data(Index /*problem*/) const { return false; }

  // Overwrites the outputs of a problem that has failed. Its status has been stored by then.
  virtual void blank(Index problem) const = 0;

  // Solves the lane group that starts at problem `first`, and returns the lanes for which solve()
  // must be called instead. Those include any with bad data, since this must not throw on it.
  // `work` is aligned scratch memory of LanePlan::work_size doubles.
  virtual LaneMask solve_lanes(Index /*first*/, double* /*work*/) const { return kAllLanes; }

 protected:
  ~StackSolver() = default;
};

struct LanePlan {
  bool enabled = false;
  Index work_size = 0;
  // Whether solve_lanes runs under FlushSubnormals. The driver switches that mode once for many
  // groups, and solve() never runs under it.
  bool flush_subnormals = false;
};

struct StackPlan {
  Index count = 0;
  // A rough count of the arithmetic operations for one problem, or the mean if they differ in size.
  // It must be positive, and affects only how the work is shared among threads.
  double operations = 1;
  Status* statuses = nullptr;  // an output, one for each problem
  LanePlan lanes;
  const Groups* groups = nullptr;  // if the problems are groups of rows
};

// Solves every problem. With `continue_on_failure`, one that fails gets its status and is blanked.
// Otherwise the first such problem ends the call, and the message names it: bad data
// throws, and a problem without a solution is returned as the outcome.
Outcome solve_stack(const StackSolver& solver, const StackPlan& plan, const StackOptions& options);

}  // namespace orthofit
