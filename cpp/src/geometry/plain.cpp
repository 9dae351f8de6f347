#include "geometry/plain.hpp"

#include <exception>

#include "base/dispatch.hpp"
#include "geometry/quadric.hpp"
#include "low_rank/lra.hpp"

namespace orthofit {
namespace {

using kernels::SurfaceFit;

const kernels::SurfaceTable& surface_kernels() { return kernel_table<kernels::SurfaceTable>(); }

// The place of the kernels for d dimensions in the table.
Index slot(Index d) { return d - 2; }

// One problem for a kernel. An interrupt cannot pass through the kernel, so it is held here.
class OneProblem {
 public:
  kernels::PointGroup group(MatrixView<const double> points, VectorView<const double> weights) {
    kernels::PointGroup one;
    one.points = {points, 1, 0};
    one.weights = as_column(weights).transposed();
    one.is_one_problem = true;
    one.is_interrupted = poll;
    one.context = this;
    return one;
  }

  void throw_if_interrupted() const {
    if (interrupt_) std::rethrow_exception(interrupt_);
  }

 private:
  static bool poll(void* context) {
    try {
      check_interrupt();
      return false;
    } catch (...) {
      static_cast<OneProblem*>(context)->interrupt_ = std::current_exception();
      return true;
    }
  }

  std::exception_ptr interrupt_;
};

SurfaceFit fit_for(QuadricMethod method) {
  if (method == QuadricMethod::algebraic) return SurfaceFit::algebraic_ellipsoid;
  if (method == QuadricMethod::adjusted) return SurfaceFit::adjusted_ellipsoid;
  return SurfaceFit::geometric_ellipsoid;
}

StopReason stop_reason(const kernels::SurfaceReport& report, Index lane) {
  return has_lane(report.at_precision, lane) ? StopReason::precision : StopReason::tolerance;
}

}  // namespace

PlainFit::PlainFit(Index d, SurfaceFit fit, const SurfaceOptions& options) : d_(d) {
  task_.fit = fit;
  task_.equal_entries = kEqualEntries;
  task_.tolerance = options.tolerance;
  task_.most_steps = std::min(options.max_iterations, kernels::kMostSurfaceSteps);
}

std::optional<PlainFit> PlainFit::of(Index d, const EllipsoidOptions& options,
                                     EllipsoidView<double> result) {
  PlainFit plain(d, fit_for(options.method), options);
  const bool has_start = plain.is_iterative() && options.init.center;
  if (has_start || options.robust.is_robust() || !has_surface_kernels(d)) return std::nullopt;
  plain.task_.centers = result.center;
  plain.task_.sizes = result.semi_axes;
  plain.task_.axes = result.axes;
  plain.task_.errors = result.errors;
  return plain;
}

std::optional<PlainFit> PlainFit::of(Index d, const SphereOptions& options,
                                     SphereView<double> result) {
  if (options.init.center || options.robust.is_robust() || !has_surface_kernels(d))
    return std::nullopt;
  PlainFit plain(d, SurfaceFit::sphere, options);
  plain.task_.centers = result.center;
  plain.task_.sizes = result.radius;
  plain.task_.errors = result.errors;
  return plain;
}

bool PlainFit::is_iterative() const {
  return task_.fit == SurfaceFit::sphere || task_.fit == SurfaceFit::geometric_ellipsoid;
}

kernels::SurfaceReport PlainFit::run(const kernels::SurfaceTask& task) const {
  return surface_kernels().fit[slot(d_)](task);
}

// The callback hears of the steps afterwards, so that it changes no bit and hears nothing of a fit
// that is given up. If it asks to stop, the fit is repeated up to that step.
std::optional<SurfaceSummary> PlainFit::solve(MatrixView<const double> points,
                                              const SurfaceOptions& options) const {
  std::optional<SurfaceSummary> summary = solve_one(task_, points, options.weights);
  if (!summary || !options.callback) return summary;
  for (Index step = 1; step <= summary->iterations(); ++step) {
    if (!options.callback(step, summary->history[step])) continue;
    kernels::SurfaceTask shorter = task_;
    shorter.most_steps = step;
    shorter.keeps_unfinished = true;
    summary = solve_one(shorter, points, options.weights);
    if (summary) summary->stop_reason = StopReason::callback;
    break;
  }
  return summary;
}

std::optional<SurfaceSummary> PlainFit::solve_one(kernels::SurfaceTask task,
                                                  MatrixView<const double> points,
                                                  VectorView<const double> weights) const {
  if (weights && weights.size != points.rows) return std::nullopt;
  SurfaceSummary summary;
  summary.cost = kNan;
  Index steps = 0;
  double history[kernels::kMostSurfaceSteps + 1];
  OneProblem problem;
  task.group = problem.group(points, weights);
  task.cost = &summary.cost;
  task.steps = &steps;
  task.history = history;
  const kernels::SurfaceReport report = run(task);
  problem.throw_if_interrupted();
  if (report.unsolved != 0) return std::nullopt;
  if (is_iterative()) {
    summary.history.assign(history, history + steps + 1);
    summary.stop_reason = stop_reason(report, 0);
  }
  return summary;
}

LaneMask PlainFit::solve_lanes(const compiled::PointStack& stack, Index first) const {
  const Index width = lane_count();
  const bool is_sphere = task_.fit == SurfaceFit::sphere;
  kernels::SurfaceTask task = task_;
  task.group.points = tail_of(stack.points, first);
  task.group.weights = stack.weights.middle_rows(first, width);
  task.centers += first * d_;
  task.sizes += is_sphere ? first : first * d_;
  if (!is_sphere) task.axes += first * d_ * d_;
  if (task.errors) task.errors += first * (is_sphere ? d_ + 1 : 2 * d_);
  task.cost = stack.cost + first;
  task.steps = stack.iterations + first;
  std::fill_n(task.cost, width, kNan);
  std::fill_n(task.steps, width, 0);
  const kernels::SurfaceReport report = run(task);
  for (Index lane = 0; lane < width; ++lane) {
    stack.stop_reason[first + lane] =
        is_iterative() ? stop_reason(report, lane) : StopReason::direct;
    if (stack.unique) stack.unique[first + lane] = true;
  }
  return report.unsolved;
}

std::optional<CloudMonomials> plain_monomials(MatrixView<const double> points) {
  const Index d = points.cols;
  if (!has_surface_kernels(d) || points.rows < Quadric::size(d) - 1) return std::nullopt;
  CloudMonomials found;
  CloudFrame& frame = found.frame;
  frame.origin.resize(d);
  frame.rotation.resize(d, d);
  frame.spreads.resize(d);
  found.triangle.resize(Quadric::size(d), Quadric::size(d));
  OneProblem problem;
  kernels::MonomialTask task;
  task.group = problem.group(points, {});
  task.origin = frame.origin.data();
  task.unit = &frame.unit;
  task.rotation = frame.rotation.data();
  task.spreads = frame.spreads.data();
  task.triangle = found.triangle.data();
  const bool is_plain = surface_kernels().monomials[slot(d)](task);
  problem.throw_if_interrupted();
  if (!is_plain) return std::nullopt;
  frame.noise =
      centring_error(frame.origin.norm(), frame.unit) / (frame.unit * frame.spreads[d - 1]);
  return found;
}

bool plain_distances(EllipsoidView<const double> ellipsoid, MatrixView<const double> points,
                     double* distances) {
  // The shortest semi-axis must be above this times the longest, so that products of their squares
  // are in range.
  constexpr double kThinnest = 1e-20;
  const Index d = points.cols;
  const double longest = ellipsoid.semi_axes[0];
  const bool is_usual =
      has_surface_kernels(d) && has_safe_size(longest) &&
      std::is_sorted(ellipsoid.semi_axes, ellipsoid.semi_axes + d, std::greater<>()) &&
      ellipsoid.semi_axes[d - 1] > kThinnest * longest;
  if (!is_usual) {
    std::fill_n(distances, points.rows, kNan);
    return false;
  }
  kernels::DistanceTask task;
  task.points = points;
  task.center = ellipsoid.center;
  task.semi_axes = ellipsoid.semi_axes;
  task.axes = ellipsoid.axes;
  task.distances = distances;
  return surface_kernels().distances[slot(d)](task);
}

}  // namespace orthofit
