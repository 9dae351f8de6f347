// A stack of least-squares problems min |A_i x_i - y_i|, with each A_i m x n and y_i m x k.
//
// If all have the same A and weights, those are factored once. Otherwise small problems are solved
// by QR in SIMD lanes, without pivoting. A lane's answer is kept only if its rank is plain. Every
// other problem goes through the single lstsq, as do groups and problems with constraints.
#include "base/stack.hpp"
#include "base/threads.hpp"
#include "base/weight_classes.hpp"
#include "kernels/fold_table.hpp"
#include "least_squares/arguments.hpp"
#include "least_squares/constraints.hpp"
#include "least_squares/lane_rank.hpp"
#include "least_squares/shared_design.hpp"
#include "least_squares/whitening.hpp"
#include "linalg/stack_source.hpp"

namespace orthofit {
namespace {

// A tall problem goes to the lanes if it has fewer rows than kLaneRowLimit, and a wide one if
// (m + k) n <= kMostWideEntries. Larger ones fill the vectors by themselves, and a group of them
// would not stay in the cache. Both are empirical choices.
constexpr Index kLaneRowLimit = 4096;
constexpr Index kMostWideEntries = 4096;

// The rank that the interface reports for a problem that has failed.
constexpr Index kFailedRank = -1;

// Folding takes about m (n + k) min(m, n) operations. The two additions stand for the cost of
// reading an entry and of starting a problem, which dominate when it is tiny. They are empirical.
double operations_per_problem(Index m, Index n, Index k) {
  constexpr Index kPerEntry = 8;
  constexpr double kPerProblem = 200;
  return double(m) * double(n + k) * double(std::min(m, n) + kPerEntry) + kPerProblem;
}

VectorView<const double> row_if_given(MatrixView<const double> weights, Index i) {
  return weights ? weights.row(i) : VectorView<const double>{};
}

template <class S>
struct StackData {
  explicit StackData(const compiled::LstsqStack<S>& stack)
      : A(stack.A, stack.single_A), y(stack.y, stack.single_y) {}

  StackSource<S> A, y;
};

template <class S>
void check_shapes(const compiled::LstsqStack<S>& stack) {
  const auto [A, y] = StackData<S>(stack);
  const Index count = A.count();
  const Index m = A.rows();
  check_same_rows(m, y.rows());
  require(y.count() == count, "y has ", y.count(), " problems, but A has ", count);
  if (stack.weights) {
    require(stack.weights.rows == count && stack.weights.cols == m, "weights must have ", m,
            " entries for each of the ", count, " problems");
  }
  for (const auto& matrices : {stack.weight_matrix, stack.cov}) {
    require(!matrices.first || matrices.count == count, "weight_matrix or cov has ", matrices.count,
            " problems, but A has ", count);
    require(!matrices.first || !stack.groups, "groups takes weights, but no weight_matrix or cov");
  }
  check_groups(stack.groups, m, count);
  const bool is_single = stack.single_A.first || stack.single_y.first;
  require(!stack.groups || !is_single, "groups needs A and y in double precision");
  if (!stack.constraints) return;
  check_constraints(stack.constraints, A.cols());
  LstsqOptions rule;
  rule.rcond = stack.rcond;
  rule.scale_columns = stack.scale_columns;
  check_constrained_options(rule, is_complex<S>);
}

// Whether the problems can share no factorisation and no lanes.
template <class S>
bool needs_single_solves(const compiled::LstsqStack<S>& stack) {
  return stack.groups || stack.constraints;
}

struct SharedSolution {
  Index rank;
  bool is_all_finite;
};

// Solves all the problems from one factorisation, if they share A and its weights, and that is
// plain.
template <class S>
std::optional<SharedSolution> solve_with_shared_design(const compiled::LstsqStack<S>& stack,
                                                       double rcond) {
  const auto [A, y] = StackData<S>(stack);
  const Index count = A.count();
  const Index n = A.cols(), k = y.cols();
  const bool shares_weights = !stack.weights || stack.weights.row_stride == 0;
  const bool has_noise_matrix = stack.weight_matrix.first || stack.cov.first;
  if (needs_single_solves(stack)) return {};
  if (count < 2 || !A.is_shared() || !shares_weights || has_noise_matrix) return {};
  const VectorView<const double> weights = row_if_given(stack.weights, 0);
  if (has_bad_weight(weights)) return {};
  std::optional<SharedDesign<S>> design = SharedDesign<S>::of(A[0], weights, count * k);
  if (!design) return {};

  SharedSolution solution{design->prepare_lstsq(rcond, stack.scale_columns), true};
  // The columns are taken along the problems or within each, whichever is the longer.
  for (Index i = 0; i < std::min(count, k); ++i) {
    check_interrupt();
    if (count >= k) {
      solution.is_all_finite &=
          design->solve(y.across(i), {stack.x + i, n, count, k, n * k}, {stack.rss + i, count, k});
    } else {
      solution.is_all_finite &=
          design->solve(y[i], {stack.x + i * n * k, n, k, k, 1}, {stack.rss + i * k, k});
    }
  }
  return solution;
}

template <class S>
class LstsqStackSolver final : public StackSolver {
 public:
  explicit LstsqStackSolver(const compiled::LstsqStack<S>& stack)
      : stack_(stack),
        data_(stack),
        m_(data_.A.rows()),
        n_(data_.A.cols()),
        k_(data_.y.cols()),
        rcond_(checked_rcond(stack.rcond, m_, n_, stack.scale_columns)),
        kernels_(kernel_table<kernels::LaneStackTable<S>>()),
        lane_rule_(lane_rank_rule(rcond_, m_, n_, stack.scale_columns)),
        width_(lane_count()),
        shared_(solve_with_shared_design(stack, rcond_)) {
    const bool shares_matrix = stack.weight_matrix.stride == 0 && stack.cov.stride == 0;
    if (has_noise_matrix() && shares_matrix && data_.A.count() > 0 && !stack.constraints) {
      shared_whitening_.emplace(options_of(0), m_);
    }
  }

  StackPlan plan() const {
    StackPlan plan;
    plan.count = data_.A.count();
    plan.operations = operations_per_problem(rows_per_problem(stack_.groups, m_), n_, k_);
    plan.groups = stack_.groups;
    plan.statuses = stack_.status;
    if (shared_) {
      plan.operations = double(n_ * k_);
      plan.lanes.enabled = true;
    } else if (fits_lanes()) {
      plan.lanes.enabled = true;
      plan.lanes.work_size = room_for_A() + room_for_y() + kernels_.lstsq_work(m_, n_, k_);
      plan.lanes.flush_subnormals = true;
    }
    return plan;
  }

  Outcome solve(Index problem) const override {
    if (m_ == 0) return no_weighted_rows();
    if (shared_ && keep_shared_answer(problem)) return {};
    Buffer<S> of_A, of_y;
    const GroupRows<S> rows(data_.A[problem].read(of_A), stack_.groups, problem);
    const GroupRows<S> sides(data_.y[problem].read(of_y), stack_.groups, problem);
    const GroupRows<double> weights(weights_of(problem), stack_.groups, problem);
    const MatrixView<const S> A = rows.matrix();
    const MatrixView<const S> y = sides.matrix();
    LstsqOptions options = options_of(problem);
    options.weights = weights.vector();
    const MatrixView<S> x{x_of(problem), n_, k_, k_, 1};
    double* rss = rss_of(problem);
    AmbiguousColumns ambiguous;
    AmbiguousColumns* wanted = stack_.ambiguous ? &ambiguous : nullptr;
    const LstsqSummary summary = shared_whitening_
                                     ? shared_whitening_->lstsq(A, y, options, x, rss, wanted)
                                     : compiled::lstsq(A, y, options, x, rss, wanted);
    if (!summary.ok()) return summary;
    stack_.rank[problem] = summary.rank;
    for (const Index column : ambiguous) stack_.ambiguous[problem * n_ + column] = true;
    return {};
  }

  bool has_bad_data(Index problem) const override {
    if (has_noise_matrix() || stack_.groups) return false;
    Buffer<S> copy;
    return has_nonfinite_entry(data_.y[problem].read(copy)) ||
           has_bad_weight(weights_of(problem)) || has_nonfinite_entry(data_.A[problem].read(copy));
  }

  void blank(Index problem) const override {
    std::fill_n(x_of(problem), n_ * k_, S(kNan));
    std::fill_n(rss_of(problem), k_, kNan);
    stack_.rank[problem] = kFailedRank;
  }

  LaneMask solve_lanes(Index first, double* work) const override {
    if (shared_) return lanes_without_shared_answer(first);
    kernels::LstsqLanes<S> task;
    task.A = data_.A.read(first, width_, reinterpret_cast<S*>(work));
    task.Y = data_.y.read(first, width_, reinterpret_cast<S*>(work + room_for_A()));
    task.weights = stack_.weights.middle_rows(first, width_);
    task.rule = lane_rule_;
    task.stiff_ratio = kStiffWeights;
    task.x = x_of(first);
    task.rss = rss_of(first);
    task.rank = stack_.rank + first;
    task.work = work + room_for_A() + room_for_y();
    const kernels::LaneReport report = kernels_.lstsq(task);
    LaneMask left = report.unsolved;
    if (report.uneven != 0) left |= doubtful_lanes(task, report.uneven & ~left);
    return left;
  }

 private:
  // An answer from the shared factorisation stands if it is finite.
  bool keep_shared_answer(Index problem) const {
    stack_.rank[problem] = shared_->rank;
    return map_array(rss_of(problem), k_).allFinite() &&
           map_array(x_of(problem), n_ * k_).allFinite();
  }

  LaneMask lanes_without_shared_answer(Index first) const {
    std::fill_n(stack_.rank + first, width_, shared_->rank);
    LaneMask left = 0;
    for (Index lane = 0; lane < width_ && !shared_->is_all_finite; ++lane) {
      if (!keep_shared_answer(first + lane)) left |= lane_bit(lane);
    }
    return left;
  }

  // For the conversions of a lane group. The work that follows them stays aligned.
  Index room_for_A() const { return kernels::padded(data_.A.room_for(width_)); }
  Index room_for_y() const { return kernels::padded(data_.y.room_for(width_)); }

  bool has_noise_matrix() const { return stack_.weight_matrix.first || stack_.cov.first; }

  bool fits_lanes() const {
    const bool is_empty = m_ == 0 || n_ == 0 || k_ == 0;
    if (is_empty || has_noise_matrix() || needs_single_solves(stack_)) return false;
    if (m_ < n_) return (m_ + k_) * n_ <= kMostWideEntries;
    return n_ + k_ <= kernels::kMostLaneColumns && m_ < kLaneRowLimit;
  }

  // Of the `uneven` lanes, whose columns differ widely in size, those that may have a lower rank or
  // an ambiguous column.
  LaneMask doubtful_lanes(const kernels::LstsqLanes<S>& task, LaneMask uneven) const {
    if (!stack_.scale_columns) return uneven;
    if (!stack_.ambiguous) return 0;
    LaneMask doubtful = 0;
    for (Index lane = 0; lane < width_; ++lane) {
      if (!has_lane(uneven, lane)) continue;
      const WeightedRows<S> rows{task.A[lane], row_if_given(task.weights, lane)};
      if (!faint_groups(largest_entries(rows), rows).empty()) doubtful |= lane_bit(lane);
    }
    return doubtful;
  }

  VectorView<const double> weights_of(Index problem) const {
    return row_if_given(stack_.weights, problem);
  }

  LstsqOptions options_of(Index problem) const {
    LstsqOptions options;
    options.weights = weights_of(problem);
    options.rcond = stack_.rcond;
    options.constraints = stack_.constraints;
    options.weight_matrix = stack_.weight_matrix[problem];
    options.cov = stack_.cov[problem];
    options.scale_columns = stack_.scale_columns;
    return options;
  }

  S* x_of(Index problem) const { return stack_.x + problem * n_ * k_; }
  double* rss_of(Index problem) const { return stack_.rss + problem * k_; }

  const compiled::LstsqStack<S>& stack_;
  const StackData<S> data_;
  const Index m_, n_, k_;
  const double rcond_;
  const kernels::LaneStackTable<S>& kernels_;
  const kernels::LaneRankRule lane_rule_;
  const Index width_;
  const std::optional<SharedSolution> shared_;
  // The factor of a weight_matrix or cov that all the problems share.
  std::optional<Whitening<S>> shared_whitening_;
};

}  // namespace

template <class S>
Outcome compiled::lstsq(const LstsqStack<S>& stack, const StackOptions& options) {
  check_shapes(stack);
  const LstsqStackSolver<S> solver(stack);
  return solve_stack(solver, solver.plan(), options);
}

template Outcome compiled::lstsq(const LstsqStack<double>&, const StackOptions&);
template Outcome compiled::lstsq(const LstsqStack<Complex>&, const StackOptions&);

}  // namespace orthofit
