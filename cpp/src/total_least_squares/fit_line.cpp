// The entry points of fit_line: its missing points, its residuals, and one line for each group.
#include "base/dispatch.hpp"
#include "base/stack.hpp"
#include "base/weights.hpp"
#include "optim/robust.hpp"
#include "total_least_squares/line.hpp"

namespace orthofit {
namespace {

// The rough cost of a line for each point, and for starting it, counted in points.
constexpr double kLineOperationsPerPoint = 100;
constexpr Index kLineOverheadInPoints = 50;

LineFit line_by_loss(const kernels::LinePoints& points, const LineOptions& options) {
  if (options.robust.is_robust()) return robust_line(points, options);
  return least_squares_line(points, {options.x_weights && options.y_weights, options.first_order});
}

// 1 for each point without a NaN, and otherwise 0. It refuses what else is wrong, so that a message
// has the caller's numbers of the points.
Vector<double> complete_points(const kernels::LinePoints& points) {
  const Index m = points.x.size;
  require_memory("fit_line", sizeof(double) * double(m) * 2 * ChosenPoints::kColumns);
  const Vector<double> ones = Vector<double>::Ones(m);
  ChosenPoints copy(points, vector_view(ones));
  Vector<double> is_complete(m);
  for (Index i = 0; i < m; ++i) {
    is_complete[i] = !copy.table.row(i).hasNaN();
    if (is_complete[i] == 0) copy.table.row(i).setZero();
  }
  check_line_values(copy.points());
  return is_complete;
}

LineFit line_without_gaps(const kernels::LinePoints& points, const LineOptions& options) {
  const Vector<double> is_complete = complete_points(points);
  LineFit line = line_by_loss(ChosenPoints(points, vector_view(is_complete)).points(), options);
  if (line.robust.inliers.empty()) return line;
  std::vector<bool> inliers(is_complete.size());
  for (Index i = 0, kept = 0; i < is_complete.size(); ++i) {
    if (is_complete[i] > 0) inliers[i] = line.robust.inliers[kept++];
  }
  line.robust.inliers = std::move(inliers);
  return line;
}

class LineStackSolver final : public StackSolver {
 public:
  LineStackSolver(const compiled::LineStack& stack, const LineOptions& options)
      : stack_(stack), options_(options), points_(checked_line_shapes(stack.x, stack.y, options)) {}

  Outcome solve(Index group) const override {
    const Groups* groups = stack_.groups;
    const GroupRows<double> x(points_.x, groups, group);
    const GroupRows<double> y(points_.y, groups, group);
    const GroupRows<double> x_weights(if_given(options_.x_weights, points_.x_weights), groups,
                                      group);
    const GroupRows<double> y_weights(if_given(options_.y_weights, points_.y_weights), groups,
                                      group);
    const GroupRows<double> correlation(if_given(options_.correlation, points_.correlation), groups,
                                        group);
    LineOptions own = options_;
    own.x_weights = x_weights.vector();
    own.y_weights = y_weights.vector();
    own.correlation = correlation.vector();
    Vector<double> residuals(x.vector().size);
    LineFit& line = stack_.lines[group];
    line = compiled::fit_line(x.vector(), y.vector(), own, residuals.data());
    if (!line.ok()) return line;
    write_by_row(groups, group, stack_.residuals, [&](Index i) { return residuals[i]; });
    if (line.robust.inliers.empty()) return {};
    write_by_row(groups, group, stack_.inliers, [&](Index i) { return line.robust.inliers[i]; });
    line.robust.inliers = {};
    return {};
  }

  void blank(Index group) const override {
    LineFit& line = stack_.lines[group];
    line.status = stack_.status[group];
    line.intercept = line.slope = line.cost = kNan;
    line.std_errors.fill(kNan);
    line.covariance.fill(kNan);
  }

 private:
  // An option that was not given must stay so, since that decides the standard errors.
  static VectorView<const double> if_given(VectorView<const double> option,
                                           VectorView<const double> for_each_point) {
    return option ? for_each_point : option;
  }

  const compiled::LineStack& stack_;
  const LineOptions& options_;
  const kernels::LinePoints points_;
};

}  // namespace

ChosenPoints::ChosenPoints(const kernels::LinePoints& all, VectorView<const double> weights)
    : table(rows_with_weight(weights, all.x.size), kColumns) {
  for (Index i = 0, row = 0; i < all.x.size; ++i) {
    if (!has_weight(weights, i)) continue;
    table.row(row++) << all.x[i], all.y[i], all.x_weights[i], all.y_weights[i], all.correlation[i];
  }
}

kernels::LinePoints ChosenPoints::points() const {
  kernels::LinePoints chosen;
  chosen.x = view(table).col(kX);
  chosen.y = view(table).col(kY);
  chosen.x_weights = view(table).col(kXWeights);
  chosen.y_weights = view(table).col(kYWeights);
  chosen.correlation = view(table).col(kCorrelation);
  return chosen;
}

LineFit compiled::fit_line(VectorView<const double> x, VectorView<const double> y,
                           const LineOptions& options, double* residuals) {
  const kernels::LinePoints points = checked_line_shapes(x, y, options);
  check_robust_options(options.robust);
  const LineFit line =
      options.drop_missing ? line_without_gaps(points, options) : line_by_loss(points, options);
  if (line.ok() && residuals) {
    kernel_table<kernels::LineTable>().residuals(points, line.intercept, line.slope, residuals);
  }
  return line;
}

Outcome compiled::fit_line(const LineStack& stack, const LineOptions& options,
                           const StackOptions& stack_options) {
  const Index m = stack.x.size;
  const LineStackSolver solver(stack, options);
  check_robust_options(options.robust);
  StackPlan plan;
  plan.count = stack.groups ? stack.groups->count() : 1;
  check_groups(stack.groups, m, plan.count);
  plan.operations =
      kLineOperationsPerPoint * double(rows_per_problem(stack.groups, m) + kLineOverheadInPoints);
  plan.statuses = stack.status;
  plan.groups = stack.groups;
  map(stack.residuals).setConstant(kNan);
  if (stack.inliers) std::fill_n(stack.inliers.data, m, false);
  return solve_stack(solver, plan, stack_options);
}

}  // namespace orthofit
