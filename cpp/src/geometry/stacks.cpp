// Stacks of ellipsoids and spheres, each fitted to n points in d dimensions or to a group of them.
//
// Small problems are first tried one in each SIMD lane. All others go through the single fit.
#include <algorithm>

#include "geometry/errors.hpp"
#include "geometry/plain.hpp"
#include "geometry/robust_surface.hpp"
#include "geometry/search.hpp"

namespace orthofit {
namespace {

using compiled::PointStack;

// Beyond this many points, a problem fills the lanes by itself. It is an empirical choice.
constexpr Index kMostLanePoints = 1024;

// A fit costs about (n + kOverheadInPoints) times the operations for a point, which are far fewer
// in the kernels than on the general route. All three are empirical.
constexpr Index kOverheadInPoints = 20;
constexpr double kPlainOperationsPerPoint = 50;
constexpr double kGeneralOperationsPerPoint = 1000;

template <class View>
auto errors_of(View all, Index problem, Index d) {
  return all.errors ? all.errors + problem * View::error_count(d) : nullptr;
}

// One problem's part of the contiguous arrays of a stack. Views that were not given stay so.
template <class T>
EllipsoidView<T> part_of(EllipsoidView<T> all, Index problem, Index d) {
  if (!all.center) return all;
  return {all.center + problem * d, all.semi_axes + problem * d, all.axes + problem * d * d,
          errors_of(all, problem, d)};
}

template <class T>
SphereView<T> part_of(SphereView<T> all, Index problem, Index d) {
  if (!all.center) return all;
  return {all.center + problem * d, all.radius + problem, errors_of(all, problem, d)};
}

void check_stack(const PointStack& stack, const SurfaceOptions& options) {
  const Index n = stack.points.first.rows, d = stack.points.first.cols;
  require(n > 0 && d > 0, "points is empty: each problem is ", n, " x ", d);
  require(!options.callback, "a stack takes no callback");
  if (stack.weights) require_size("weights", stack.weights.cols, n);
  check_surface_options(options);
  check_groups(stack.groups, n, stack.points.count);
  require(!options.robust.is_robust() || (stack.sigma && stack.inliers),
          "a robust loss needs the outputs sigma and inliers");
}

void record_summary(const PointStack& stack, Index problem, const SurfaceSummary& summary) {
  stack.cost[problem] = summary.ok() ? summary.cost : kNan;
  stack.iterations[problem] = summary.iterations();
  stack.stop_reason[problem] = summary.stop_reason;
  if (stack.unique) stack.unique[problem] = summary.ok() && summary.unique;
}

void record_inliers(const PointStack& stack, Index problem, const RobustSummary& summary) {
  const Index n = stack.points.first.rows;
  stack.sigma[problem] = summary.sigma.value_or(kNan);
  const VectorView<bool> inliers{stack.inliers + (stack.groups ? 0 : problem * n), n};
  write_by_row(stack.groups, problem, inliers,
               [&](Index i) { return !summary.inliers.empty() && summary.inliers[i]; });
}

void fill_with_nan(EllipsoidView<double> ellipsoid, Index d) {
  std::fill_n(ellipsoid.center, d, kNan);
  std::fill_n(ellipsoid.semi_axes, d, kNan);
  std::fill_n(ellipsoid.axes, d * d, kNan);
}

void fill_with_nan(SphereView<double> sphere, Index d) {
  std::fill_n(sphere.center, d, kNan);
  *sphere.radius = kNan;
}

template <class Options, class Result>
class SurfaceStackSolver final : public StackSolver {
 public:
  SurfaceStackSolver(const PointStack& stack, const Options& options, Result result)
      : stack_(stack),
        options_(options),
        result_(result),
        d_(stack.points.first.cols),
        plain_(PlainFit::of(d_, options, result)) {}

  StackPlan plan() const {
    const Index n = rows_per_problem(stack_.groups, stack_.points.first.rows);
    const double per_point = plain_ ? kPlainOperationsPerPoint : kGeneralOperationsPerPoint;
    StackPlan plan;
    plan.count = stack_.points.count;
    plan.operations = double(n + kOverheadInPoints) * per_point;
    plan.statuses = stack_.status;
    plan.groups = stack_.groups;
    plan.lanes.enabled = plain_ && !stack_.groups && n <= kMostLanePoints;
    return plan;
  }

  Outcome solve(Index problem) const override {
    const GroupRows<double> points(stack_.points[problem], stack_.groups, problem);
    const GroupRows<double> weights(weights_of(problem), stack_.groups, problem);
    Options options = options_;
    options.weights = weights.vector();
    options.init = part_of(options_.init, problem, d_);
    const SurfaceSummary summary =
        fit_surface(points.matrix(), options, part_of(result_, problem, d_));
    record_summary(stack_, problem, summary);
    if (options_.robust.is_robust()) record_inliers(stack_, problem, summary.robust);
    return summary;
  }

  bool has_bad_data(Index problem) const override {
    if (stack_.groups) return false;
    return has_nonfinite_entry(stack_.points[problem]) || has_bad_weight(weights_of(problem));
  }

  void blank(Index problem) const override {
    fill_with_nan(part_of(result_, problem, d_), d_);
    clear_errors(part_of(result_, problem, d_), d_);
    if (options_.robust.is_robust()) record_inliers(stack_, problem, {});
    if (stack_.status[problem] != Status::invalid_input) return;
    // Bad data has left no summary.
    SurfaceSummary refused;
    refused.status = Status::invalid_input;
    record_summary(stack_, problem, refused);
  }

  LaneMask solve_lanes(Index first, double* /*work*/) const override {
    if (!plain_->is_iterative()) clear_errors(part_of(result_, first, d_), d_, lane_count());
    return plain_->solve_lanes(stack_, first);
  }

 private:
  VectorView<const double> weights_of(Index problem) const {
    return stack_.weights ? stack_.weights.row(problem) : VectorView<const double>();
  }

  const PointStack& stack_;
  const Options& options_;
  const Result result_;
  const Index d_;
  const std::optional<PlainFit> plain_;
};

}  // namespace

Outcome compiled::fit_ellipsoid(const PointStack& stack, const EllipsoidOptions& options,
                                const StackOptions& stack_options, EllipsoidView<double> result) {
  check_points(stack.points.first.rows, stack.points.first.cols);
  check_stack(stack, options);
  const SurfaceStackSolver solver(stack, options, result);
  return solve_stack(solver, solver.plan(), stack_options);
}

Outcome compiled::fit_sphere(const PointStack& stack, const SphereOptions& options,
                             const StackOptions& stack_options, SphereView<double> result) {
  check_stack(stack, options);
  const SurfaceStackSolver solver(stack, options, result);
  return solve_stack(solver, solver.plan(), stack_options);
}

}  // namespace orthofit
