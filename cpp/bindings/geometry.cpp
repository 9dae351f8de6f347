#include "orthofit/compiled/geometry.hpp"

#include "bindings.hpp"

namespace orthofit::bindings {
namespace {

// Returns (A, b, c, kind).
py::tuple fit_quadric(py::handle points, int method) {
  const MatrixView<const double> given = matrix_of<double>(points);
  compiled::check_points(given.rows, given.cols);
  Array<double> A = new_array<double>({given.cols, given.cols}),
                b = new_array<double>({given.cols});
  const MatrixView<double> quadratic = output(A), linear = output(b);
  const QuadricSummary summary = compute([&] {
    return compiled::fit_quadric(given, QuadricMethod(method), quadratic, linear.col(0));
  });
  raise_unless_ok(summary);
  return py::make_tuple(A, b, summary.c, int(summary.kind));
}

// Entry i of a tuple of contiguous arrays; null if the tuple is empty.
const double* part(const py::tuple& arrays, int i) {
  return arrays.empty() ? nullptr : matrix_of<double>(arrays[i]).data;
}

// Runs fit(points, options) for one problem, or fit(stack, options, stack options) if `stacked`,
// the pair (continue_on_failure, shape), is not None. The points always have a leading axis.
template <class Options, class Fit>
py::dict run(py::handle points, py::handle weights, Options options, py::handle stacked,
             const Fit& fit) {
  const StackView<const double> all = stack_of<double>(points);
  const MatrixView<const double> rows = matrix_of<double>(weights);
  if (stacked.is_none()) {
    if (rows) options.weights = rows.row(0);
    const IterationSummary summary = compute([&] { return fit(all.first, options); });
    raise_unless_ok(summary);
    return iteration_fields(summary);
  }
  const auto [go_on, shape] = stacked.cast<std::pair<bool, std::vector<Index>>>();
  const StackOptions stack_options{go_on, shape};
  Array<double> cost = new_array<double>({all.count});
  Array<Index> iterations = new_array<Index>({all.count});
  Array<int> reasons = new_array<int>({all.count}), status = new_array<int>({all.count});
  const compiled::PointStack stack{all,
                                   rows,
                                   cost.mutable_data(),
                                   iterations.mutable_data(),
                                   reinterpret_cast<StopReason*>(reasons.mutable_data()),
                                   reinterpret_cast<Status*>(status.mutable_data())};
  raise_unless_ok(compute([&] { return fit(stack, options, stack_options); }));
  py::dict fields;
  fields["cost"] = cost, fields["iterations"] = iterations;
  fields["stop_reason"] = reasons, fields["status"] = status;
  return fields;
}

// Returns the iteration's fields, center, semi_axes and axes.
py::tuple fit_ellipsoid(py::handle points, py::handle weights, int method, const py::tuple& init,
                        const py::tuple& iteration, py::handle stacked) {
  auto options = options_from<EllipsoidOptions>(iteration);
  options.method = QuadricMethod(method),
  options.init = {part(init, 0), part(init, 1), part(init, 2)};
  const StackView<const double> all = stack_of<double>(points);
  const Index count = all.count, d = all.first.cols;
  compiled::check_points(all.first.rows, d);
  Array<double> center = new_array<double>({count, d}), semi_axes = new_array<double>({count, d});
  Array<double> axes = new_array<double>({count, d, d});
  const EllipsoidView<double> out{center.mutable_data(), semi_axes.mutable_data(),
                                  axes.mutable_data()};
  const auto fit = [&](const auto&... given) { return compiled::fit_ellipsoid(given..., out); };
  return py::make_tuple(run(points, weights, options, stacked, fit), center, semi_axes, axes);
}

// Returns the iteration's fields, center and radius.
py::tuple fit_sphere(py::handle points, py::handle weights, const py::tuple& init,
                     const py::tuple& iteration, py::handle stacked) {
  auto options = options_from<SphereOptions>(iteration);
  options.init = {part(init, 0), part(init, 1)};
  const StackView<const double> all = stack_of<double>(points);
  Array<double> center = new_array<double>({all.count, all.first.cols}),
                radius = new_array<double>({all.count});
  const SphereView<double> out{center.mutable_data(), radius.mutable_data()};
  const auto fit = [&](const auto&... given) { return compiled::fit_sphere(given..., out); };
  return py::make_tuple(run(points, weights, options, stacked, fit), center, radius);
}

// `ellipsoids` is (center, semi_axes, axes), for each problem of the stack of points.
py::object ellipsoid_distances(const py::tuple& ellipsoids, py::handle points) {
  const StackView<const double> all = stack_of<double>(points);
  const double *center = part(ellipsoids, 0), *semi_axes = part(ellipsoids, 1),
               *axes = part(ellipsoids, 2);
  Array<double> distances = new_array<double>({all.count, all.first.rows});
  const MatrixView<double> rows = output(distances);
  compute([&] {
    for (Index i = 0, d = all.first.cols; i < all.count; ++i) {
      compiled::ellipsoid_distances({center + i * d, semi_axes + i * d, axes + i * d * d}, all[i],
                                    rows.row(i));
    }
  });
  return distances;
}

const Topic topic([](py::module_& module) {
  module.def("fit_quadric", fit_quadric);
  module.def("fit_ellipsoid", fit_ellipsoid);
  module.def("fit_sphere", fit_sphere);
  module.def("ellipsoid_distances", ellipsoid_distances);
});

}  // namespace
}  // namespace orthofit::bindings
