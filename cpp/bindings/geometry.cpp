// Quadrics, ellipsoids and spheres, and stacks of the last two. Points are n x d.
#include "orthofit/compiled/geometry.hpp"

#include "common/groups.hpp"
#include "common/solving.hpp"
#include "topics.hpp"

namespace orthofit::bindings {

void describe(Fields& fields, EllipsoidView<const double>& ellipsoid) {
  fields.add("center", ellipsoid.center);
  fields.add("semi_axes", ellipsoid.semi_axes);
  fields.add("axes", ellipsoid.axes);
}

void describe(Fields& fields, SphereView<const double>& sphere) {
  fields.add("center", sphere.center);
  fields.add("radius", sphere.radius);
}

// The weights are a parameter, because one problem has them in its options and a stack does not.
void describe(Fields& fields, EllipsoidOptions& options) {
  fields.option("method", options.method);
  fields.option("penalty", options.penalty);
  fields.option("init", options.init);
  fields.option("robust", options.robust);
  add_iteration_options(fields, options);
}

void describe(Fields& fields, SphereOptions& options) {
  fields.option("penalty", options.penalty);
  fields.option("init", options.init);
  fields.option("robust", options.robust);
  add_iteration_options(fields, options);
}

void describe(Fields& fields, SurfaceSummary& summary) {
  fields.include(static_cast<IterationSummary&>(summary));
  fields.add("unique", summary.unique);
  fields.include(summary.robust);
}

namespace {

// A SurfaceSummary for each problem of a stack.
struct SurfaceStack : IterationStack {
  Array<bool> unique;
  std::optional<Array<double>> sigma;
  std::optional<Array<bool>> inliers;

  void describe(Fields& fields) {
    IterationStack::describe(fields);
    fields.add("unique", unique);
    fields.add("sigma", sigma);
    fields.add("_inliers", inliers);
  }
};

struct QuadricFit {
  Array<double> A, b;
  QuadricSummary summary;

  void describe(Fields& fields) {
    fields.add("A", A);
    fields.add("b", b);
    fields.add("c", summary.c);
    fields.add("kind", summary.kind);
  }
};

QuadricFit fit_quadric(MatrixView<const double> points, QuadricMethod method) {
  const Index d = points.cols;
  compiled::check_points(points.rows, d);
  QuadricFit fit;
  fit.A = Array<double>::empty({d, d});
  fit.b = Array<double>::empty({d});
  fit.summary = compute(
      [&] { return compiled::fit_quadric(points, method, fit.A.matrix(), fit.b.vector()); });
  raise_unless_ok(fit.summary);
  return fit;
}

// Allocates the summaries of a stack, and points the solver's outputs at them.
compiled::PointStack point_stack(StackView<const double> points, const OptionalMatrix& weights,
                                 const SurfaceOptions& options, GroupsOption by,
                                 SurfaceStack& summaries) {
  summaries.allocate(points.count);
  summaries.unique = Array<bool>::empty({points.count});
  compiled::PointStack stack;
  stack.points = points;
  stack.weights = or_null(weights);
  stack.cost = summaries.cost.data();
  stack.iterations = summaries.iterations.data();
  stack.stop_reason = summaries.stop_reason.data();
  stack.status = summaries.status.data();
  stack.unique = summaries.unique.data();
  stack.groups = by.groups;
  if (!options.robust.is_robust()) return stack;
  const Index n = points.first.rows;
  summaries.sigma = Array<double>::empty({points.count});
  summaries.inliers = Array<bool>::full({by.groups ? 1 : points.count, n}, false);
  stack.sigma = summaries.sigma->data();
  stack.inliers = summaries.inliers->data();
  return stack;
}

// ---- Ellipsoids.

// A rough count for a direct fit, which decides only whether the GIL is released.
double direct_operations(MatrixView<const double> points) {
  const double monomials = double(points.cols + 1) * double(points.cols + 2) / 2;
  return (double(points.rows) + monomials) * monomials * monomials;
}

// Summary is SurfaceSummary for one problem, or SurfaceStack.
template <class Summary>
struct EllipsoidFit {
  Array<double> center, semi_axes, axes;
  std::optional<Array<double>> errors;  // only of a geometric fit
  Summary summary;

  EllipsoidView<double> view() const {
    return {center.data(), semi_axes.data(), axes.data(), errors ? errors->data() : nullptr};
  }

  void describe(Fields& fields) {
    fields.include(summary);
    fields.add("center", center);
    fields.add("semi_axes", semi_axes);
    fields.add("axes", axes);
    fields.add("_errors", errors);
  }
};

EllipsoidFit<SurfaceSummary> fit_ellipsoid(MatrixView<const double> points, OptionalVector weights,
                                           EllipsoidOptions options) {
  const Index d = points.cols;
  compiled::check_points(points.rows, d);
  options.weights = or_null(weights);
  EllipsoidFit<SurfaceSummary> fit;
  fit.center = Array<double>::empty({d});
  fit.semi_axes = Array<double>::empty({d});
  fit.axes = Array<double>::empty({d, d});
  if (options.method == QuadricMethod::geometric) fit.errors = Array<double>::empty({2 * d});
  const auto solve = [&] { return compiled::fit_ellipsoid(points, options, fit.view()); };
  const bool may_iterate = options.method != QuadricMethod::algebraic || options.robust.is_robust();
  fit.summary = may_iterate ? compute(solve) : compute(direct_operations(points), solve);
  raise_unless_ok(fit.summary);
  return fit;
}

EllipsoidFit<SurfaceStack> fit_ellipsoid_stack(StackView<const double> points,
                                               OptionalMatrix weights,
                                               const EllipsoidOptions& options,
                                               const StackOptions& stack_options, GroupsOption by) {
  const Index d = points.first.cols;
  compiled::check_points(points.first.rows, d);
  EllipsoidFit<SurfaceStack> fit;
  fit.center = Array<double>::empty({points.count, d});
  fit.semi_axes = Array<double>::empty({points.count, d});
  fit.axes = Array<double>::empty({points.count, d, d});
  if (options.method == QuadricMethod::geometric)
    fit.errors = Array<double>::empty({points.count, 2 * d});
  const compiled::PointStack stack = point_stack(points, weights, options, by, fit.summary);
  raise_unless_ok(
      compute([&] { return compiled::fit_ellipsoid(stack, options, stack_options, fit.view()); }));
  fit.summary.find_converged();
  return fit;
}

// `ellipsoids` has one for each set of points.
Array<double> ellipsoid_distances(EllipsoidView<const double> ellipsoids,
                                  StackView<const double> points) {
  const Index d = points.first.cols;
  Array<double> distances = Array<double>::empty({points.count, points.first.rows});
  compute([&] {
    for (Index i = 0; i < points.count; ++i) {
      EllipsoidView<const double> ellipsoid;
      ellipsoid.center = ellipsoids.center + i * d;
      ellipsoid.semi_axes = ellipsoids.semi_axes + i * d;
      ellipsoid.axes = ellipsoids.axes + i * d * d;
      compiled::ellipsoid_distances(ellipsoid, points[i], distances.matrix().row(i));
    }
  });
  return distances;
}

// ---- Spheres.

struct SphereFit {
  Array<double> center, errors;
  double radius = 0;
  SurfaceSummary summary;

  void describe(Fields& fields) {
    fields.include(summary);
    fields.add("center", center);
    fields.add("radius", radius);
    fields.add("_errors", errors);
  }
};

SphereFit fit_sphere(MatrixView<const double> points, OptionalVector weights,
                     SphereOptions options) {
  options.weights = or_null(weights);
  SphereFit fit;
  fit.center = Array<double>::empty({points.cols});
  fit.errors = Array<double>::empty({points.cols + 1});
  const SphereView<double> sphere{fit.center.data(), &fit.radius, fit.errors.data()};
  fit.summary = compute([&] { return compiled::fit_sphere(points, options, sphere); });
  raise_unless_ok(fit.summary);
  return fit;
}

struct SphereStackFit {
  Array<double> center, radius, errors;
  SurfaceStack summary;

  void describe(Fields& fields) {
    fields.include(summary);
    fields.add("center", center);
    fields.add("radius", radius);
    fields.add("_errors", errors);
  }
};

SphereStackFit fit_sphere_stack(StackView<const double> points, OptionalMatrix weights,
                                const SphereOptions& options, const StackOptions& stack_options,
                                GroupsOption by) {
  SphereStackFit fit;
  fit.center = Array<double>::empty({points.count, points.first.cols});
  fit.radius = Array<double>::empty({points.count});
  fit.errors = Array<double>::empty({points.count, points.first.cols + 1});
  const SphereView<double> spheres{fit.center.data(), fit.radius.data(), fit.errors.data()};
  const compiled::PointStack stack = point_stack(points, weights, options, by, fit.summary);
  raise_unless_ok(
      compute([&] { return compiled::fit_sphere(stack, options, stack_options, spheres); }));
  fit.summary.find_converged();
  return fit;
}

// `spheres` has one for each set of points.
Array<double> sphere_distances(SphereView<const double> spheres, StackView<const double> points) {
  Array<double> distances = Array<double>::empty({points.count, points.first.rows});
  compute([&] {
    for (Index i = 0; i < points.count; ++i) {
      compiled::sphere_distances({spheres.center + i * points.first.cols, spheres.radius + i},
                                 points[i], distances.matrix().row(i));
    }
  });
  return distances;
}

}  // namespace

void bind_geometry(Scope& module) {
  module.define_enum<QuadricMethod>("QuadricMethod", {{"geometric", QuadricMethod::geometric},
                                                      {"adjusted", QuadricMethod::adjusted},
                                                      {"algebraic", QuadricMethod::algebraic}});
  module.define_enum<QuadricKind>("QuadricKind", {{"ellipsoid", QuadricKind::ellipsoid},
                                                  {"hyperboloid", QuadricKind::hyperboloid},
                                                  {"paraboloid", QuadricKind::paraboloid},
                                                  {"cone", QuadricKind::cone},
                                                  {"cylinder", QuadricKind::cylinder},
                                                  {"empty", QuadricKind::empty}});
  module.define("fit_quadric", {"points", "method"}, fit_quadric);
  module.declare_keywords<EllipsoidOptions>();
  module.define("fit_ellipsoid", {"points", "weights"}, fit_ellipsoid);
  module.define("fit_ellipsoid_stack", {"points", "weights"}, fit_ellipsoid_stack);
  module.define("ellipsoid_distances", {"ellipsoids", "points"}, ellipsoid_distances);
  module.declare_keywords<SphereOptions>();
  module.define("fit_sphere", {"points", "weights"}, fit_sphere);
  module.define("fit_sphere_stack", {"points", "weights"}, fit_sphere_stack);
  module.define("sphere_distances", {"spheres", "points"}, sphere_distances);
}

}  // namespace orthofit::bindings
