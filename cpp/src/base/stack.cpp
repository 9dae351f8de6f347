#include "base/stack.hpp"

#include <algorithm>
#include <vector>

#include "base/buffer.hpp"
#include "base/dispatch.hpp"
#include "base/scalars.hpp"
#include "base/threads.hpp"
#include "orthofit/compiled/runtime.hpp"

namespace orthofit {
namespace {

// A task is a range of problems that one thread solves. A stack is cut into kWantedTasks of them,
// so that the threads finish at about the same time, as far as the operations of each stay within
// the two bounds. In a smaller task the cost of claiming it would show. A larger one would delay
// the response to an interrupt, which is looked for between tasks.
constexpr double kWantedTasks = 32;
constexpr double kMinTaskOperations = 1e5;
constexpr double kMaxTaskOperations = 1e6;

// Progress is reported between rounds of tasks, when no other thread is at work. There are at most
// kMaxReports rounds. Each has at least kMinTasksPerThread tasks for every thread, so that waiting
// for its last task takes a small share of the time.
constexpr Index kMaxReports = 100;
constexpr Index kMinTasksPerThread = 4;

// Scratch memory of up to this many doubles (16 kB) is on the call stack, which spares the shortest
// tasks an allocation.
constexpr Index kInlineWork = 2048;

// Carries the first problem that has failed out of parallel_for.
struct FailedProblem {
  Index problem;
  Outcome outcome;
};

// The place of a problem in its stack, such as "3, 5", from its flat index.
std::string problem_index(const StackOptions& options, Index problem) {
  std::string later_axes;
  for (size_t axis = options.shape.size(); axis > 1; --axis) {
    later_axes = concat(", ", problem % options.shape[axis - 1], later_axes);
    problem /= options.shape[axis - 1];
  }
  return concat(problem, later_axes);
}

// The message of a failure, after the name of its problem if it has one.
std::string with_name(const FailedProblem& failed, const StackPlan& plan,
                      const StackOptions& options) {
  std::string name = concat("problem [", problem_index(options, failed.problem), "]");
  if (plan.groups) name = concat("group ", plan.groups->labels()[failed.problem]);
  if (options.name_of) name = options.name_of(failed.problem);
  const bool may_name_a_row = plan.groups && failed.outcome.status == Status::invalid_input;
  if (may_name_a_row) name += ", counting only its rows";
  return name.empty() ? failed.outcome.message : concat(name, ": ", failed.outcome.message);
}

Index problems_per_task(const StackPlan& plan) {
  const double total = plan.operations * double(plan.count);
  const double per_task = std::clamp(total / kWantedTasks, kMinTaskOperations, kMaxTaskOperations);
  const Index problems = Index(per_task / plan.operations) + 1;
  // A task holds whole lane groups, whatever the instruction set.
  return plan.lanes.enabled ? kernels::padded(problems) : problems;
}

class StackDriver {
 public:
  StackDriver(const StackSolver& solver, const StackPlan& plan, const StackOptions& options)
      : solver_(solver), plan_(plan), options_(options), task_size_(problems_per_task(plan)) {}

  void run() const {
    if (!options_.progress) {
      solve_in_parallel(0, plan_.count);
      return;
    }
    const Index round_size = tasks_per_round() * task_size_;
    Index solved = 0;
    do {
      const Index end = std::min(plan_.count, solved + round_size);
      solve_in_parallel(solved, end);
      solved = end;
      options_.progress(solved);
    } while (solved < plan_.count);
  }

 private:
  Index tasks_per_round() const {
    const Index tasks = block_count(plan_.count, task_size_);
    return std::max(block_count(tasks, kMaxReports), kMinTasksPerThread * get_threads());
  }

  void solve_in_parallel(Index begin, Index end) const {
    const Index tasks = block_count(end - begin, task_size_);
    parallel_for(tasks, plan_.operations * double(end - begin), [&](Index task) {
      const Index first = begin + task * task_size_;
      run_task(first, std::min(end, first + task_size_));
    });
  }

  // Problems that can fail are solved in ascending order, so the first failure is the lowest.
  void run_task(Index begin, Index end) const {
    check_interrupt();
    Index lanes_end = begin;
    if (plan_.lanes.enabled) lanes_end = end - (end - begin) % lane_count();
    if (lanes_end > begin) {
      for (const Index problem : solve_in_lanes(begin, lanes_end)) solve_alone(problem);
    }
    for (Index problem = lanes_end; problem < end; ++problem) solve_alone(problem);
  }

  // Returns the problems that the lanes have left.
  std::vector<Index> solve_in_lanes(Index begin, Index end) const {
    if (!plan_.lanes.flush_subnormals) return solve_groups(begin, end);
    const FlushSubnormals flush;
    return solve_groups(begin, end);
  }

  std::vector<Index> solve_groups(Index begin, Index end) const {
    const Index width = lane_count();
    Buffer<double, kInlineWork> work(plan_.lanes.work_size);
    std::vector<Index> left;
    for (Index first = begin; first < end; first += width) {
      const LaneMask unsolved = solver_.solve_lanes(first, work.data());
      if (unsolved == 0) continue;
      for (Index lane = 0; lane < width; ++lane) {
        if (has_lane(unsolved, lane)) left.push_back(first + lane);
      }
    }
    std::fill(plan_.statuses + begin, plan_.statuses + end, Status::ok);
    return left;
  }

  void solve_alone(Index problem) const {
    const Status status = solve_or_stop(problem);
    plan_.statuses[problem] = status;
    if (status != Status::ok) solver_.blank(problem);
  }

  // Throws if the problem fails and the stack is not to continue.
  Status solve_or_stop(Index problem) const {
    if (options_.continue_on_failure && solver_.has_bad_data(problem)) return Status::invalid_input;
    try {
      Outcome outcome = solver_.solve(problem);
      if (outcome.ok() || options_.continue_on_failure) return outcome.status;
      throw FailedProblem{problem, outcome};
    } catch (const TooLarge&) {  // This is no fault of the problem's data.
      throw;
    } catch (const std::invalid_argument& error) {
      if (options_.continue_on_failure) return Status::invalid_input;
      throw FailedProblem{problem, {Status::invalid_input, error.what()}};
    }
  }

  const StackSolver& solver_;
  const StackPlan& plan_;
  const StackOptions& options_;
  const Index task_size_;
};

}  // namespace

Outcome solve_stack(const StackSolver& solver, const StackPlan& plan, const StackOptions& options) {
  try {
    StackDriver(solver, plan, options).run();
    return {};
  } catch (const FailedProblem& failed) {
    const std::string message = with_name(failed, plan, options);
    require(failed.outcome.status != Status::invalid_input, message);
    return {failed.outcome.status, message};
  }
}

}  // namespace orthofit
