// The pseudo-inverses of a stack of m x n matrices.
//
// Small matrices that certainly have full rank are inverted by QR in SIMD lanes. Every other one
// goes through the single pinv.
#include "base/dispatch.hpp"
#include "base/stack.hpp"
#include "least_squares/arguments.hpp"
#include "least_squares/lane_rank.hpp"
#include "least_squares/regularised.hpp"
#include "orthofit/compiled/projections.hpp"

namespace orthofit {
namespace {

// A matrix goes to the lanes if it has at most this many entries, so that a group of them stays in
// the cache. It is an empirical choice.
constexpr Index kMostLaneEntries = 2048;

template <class S>
class PinvStackSolver final : public StackSolver {
 public:
  PinvStackSolver(const compiled::PinvStack<S>& stack, const PinvOptions& options)
      : stack_(stack),
        options_(options),
        m_(stack.A.first.rows),
        n_(stack.A.first.cols),
        rule_(lane_rank_rule(checked_rcond(options.rcond, m_, n_, options.scale_columns), m_, n_,
                             options.scale_columns)),
        kernels_(kernel_table<kernels::LaneStackTable<S>>()) {}

  StackPlan plan() const {
    // The cost of starting a problem, in operations. It is empirical.
    constexpr double kPerProblem = 200;
    StackPlan plan;
    plan.count = stack_.A.count;
    plan.operations = 2 * double(m_) * double(n_) * double(std::min(m_, n_)) + kPerProblem;
    plan.statuses = stack_.status;
    if (options_.mu == 0 && m_ * n_ > 0 && m_ * n_ <= kMostLaneEntries) {
      plan.lanes.enabled = true;
      plan.lanes.work_size = kernels_.pinv_work(m_, n_);
      plan.lanes.flush_subnormals = true;
    }
    return plan;
  }

  Outcome solve(Index problem) const override {
    const MatrixView<S> inverse{inverse_of(problem), n_, m_, m_, 1};
    AmbiguousColumns ambiguous;
    const Outcome outcome = compiled::pinv(stack_.A[problem], options_, inverse,
                                           stack_.ambiguous ? &ambiguous : nullptr);
    if (!outcome.ok()) return outcome;
    for (const Index column : ambiguous) stack_.ambiguous[problem * n_ + column] = true;
    return {};
  }

  bool has_bad_data(Index problem) const override { return has_nonfinite_entry(stack_.A[problem]); }

  void blank(Index problem) const override { std::fill_n(inverse_of(problem), n_ * m_, S(kNan)); }

  LaneMask solve_lanes(Index first, double* work) const override {
    kernels::PinvLanes<S> task;
    task.A = tail_of(stack_.A, first);
    task.rule = rule_;
    task.inverse = inverse_of(first);
    task.work = work;
    const kernels::LaneReport report = kernels_.pinv(task);
    return report.unsolved | report.uneven;
  }

 private:
  S* inverse_of(Index problem) const { return stack_.inverse + problem * n_ * m_; }

  const compiled::PinvStack<S>& stack_;
  const PinvOptions& options_;
  const Index m_, n_;
  const kernels::LaneRankRule rule_;
  const kernels::LaneStackTable<S>& kernels_;
};

}  // namespace

template <class S>
Outcome compiled::pinv(const PinvStack<S>& stack, const PinvOptions& options,
                       const StackOptions& stack_options) {
  require(!options.weights && !options.weight_matrix && !options.cov,
          "A is a stack, which takes no weights, weight_matrix or cov");
  require(!options.constraints, "pinv takes no constraints");
  check_mu("mu", options.mu);
  require(options.mu == 0 || !options.rcond, "give mu or rcond, not both");
  const PinvStackSolver<S> solver(stack, options);
  return solve_stack(solver, solver.plan(), stack_options);
}

template Outcome compiled::pinv(const PinvStack<double>&, const PinvOptions&, const StackOptions&);
template Outcome compiled::pinv(const PinvStack<Complex>&, const PinvOptions&, const StackOptions&);

}  // namespace orthofit
