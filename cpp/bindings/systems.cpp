#include "orthofit/compiled/systems.hpp"

#include "bindings.hpp"

namespace orthofit::bindings {
namespace {

// From (A, B, C, D, y_offset, delay), the matrices flattened.
StateSpace model_of(const py::tuple& parts) {
  StateSpace model{0,
                   0,
                   0,
                   copy_of<double>(parts[0]),
                   copy_of<double>(parts[1]),
                   copy_of<double>(parts[2]),
                   copy_of<double>(parts[3]),
                   copy_of<double>(parts[4]),
                   parts[5].cast<std::vector<Index>>()};
  model.inputs = Index(model.delay.size()), model.outputs = Index(model.y_offset.size());
  model.states = Index(model.C.size()) / std::max<Index>(1, model.outputs);
  return model;
}

// A record is (u, y, u_weights, y_weights). Returns (iteration fields, [(u, y, x0)], kernel,
// model).
py::tuple identify(const py::list& given, Index lag, int errors, int poles, bool offset,
                   bool feedthrough, std::vector<Index> delay, py::handle init, std::uint64_t seed,
                   const py::tuple& iteration) {
  auto options = options_from<IdentifyOptions>(iteration);
  options.errors = Errors(errors), options.poles = PolePolicy(poles);
  options.offset = offset, options.feedthrough = feedthrough, options.delay = std::move(delay);
  options.init = matrix_of<double>(init), options.seed = seed;
  std::vector<SystemRecord> records;
  std::vector<compiled::Trajectory> nearest;
  std::vector<Array<double>> arrays;
  for (const py::handle item : given) {
    const auto part = [&](int i) { return matrix_of<double>(item.cast<py::tuple>()[i]); };
    const auto like = [&](MatrixView<const double> M) {
      return arrays.emplace_back(new_array<double>({M.rows, M.cols})).mutable_data();
    };
    records.push_back({part(0), part(1), part(2), part(3)});
    nearest.push_back({like(part(0)), like(part(1))});
  }
  const IdentifySummary summary =
      compute([&] { return compiled::identify(records, lag, options, nearest); });
  raise_unless_ok(summary);
  py::list trajectories;
  for (size_t r = 0; r < records.size(); ++r)
    trajectories.append(
        py::make_tuple(arrays[2 * r], arrays[2 * r + 1], array_from(summary.x0[r])));
  const StateSpace& model = summary.model;
  py::dict fields = iteration_fields(summary);
  fields["unique"] = summary.unique;
  return py::make_tuple(
      fields, trajectories, array_from(summary.kernel),
      py::make_tuple(array_from(model.A), array_from(model.B), array_from(model.C),
                     array_from(model.D), array_from(model.y_offset), model.delay));
}

py::object simulate(const py::tuple& parts, py::handle u, py::handle x0) {
  const StateSpace model = model_of(parts);
  const MatrixView<const double> inputs = matrix_of<double>(u);
  const VectorView<const double> state = vector_of<double>(x0);
  Array<double> y = new_array<double>({inputs.rows, model.outputs});
  double* target = y.mutable_data();
  raise_unless_ok(compute([&] { return compiled::simulate(model, inputs, state, target); }));
  return y;
}

// Returns (y, x0, cost, fit_percent).
py::tuple compare(const py::tuple& parts, py::handle u, py::handle y) {
  const StateSpace model = model_of(parts);
  const MatrixView<const double> inputs = matrix_of<double>(u), outputs = matrix_of<double>(y);
  Array<double> simulation = new_array<double>({inputs.rows, model.outputs});
  double* target = simulation.mutable_data();
  const CompareSummary summary =
      compute([&] { return compiled::compare(model, inputs, outputs, target); });
  raise_unless_ok(summary);
  return py::make_tuple(simulation, array_from(summary.x0), summary.cost,
                        array_from(summary.fit_percent));
}

const Topic topic([](py::module_& module) {
  module.def("identify", identify);
  module.def("simulate", simulate);
  module.def("compare", compare);
});

}  // namespace
}  // namespace orthofit::bindings
