// Separable least squares, with a basis that Python computes.
#include "orthofit/compiled/separable.hpp"

#include "common/solving.hpp"
#include "topics.hpp"

namespace orthofit::bindings {

void describe(Fields& fields, SeparableOptions& options) {
  fields.option("weights", options.weights);
  fields.option("lower", options.lower);
  fields.option("upper", options.upper);
  add_iteration_options(fields, options);
}

namespace {

// `kept` holds the latest array that the Python function has returned. The Python layer has made
// that a matrix of S.
template <class S>
MatrixFunction<S> python_matrix_function(py::handle function, py::object& kept) {
  if (function.is_none()) return {};
  return [function, &kept](const std::vector<double>& parameters) {
    const WithGil gil;
    kept = function(Convert<std::vector<double>>::write(parameters));
    MatrixView<const S> matrix;
    if (!Convert<MatrixView<const S>>::read(kept, matrix)) throw py::type_error("not a matrix");
    return matrix;
  };
}

// The amplitudes and their errors are flat, by rows.
template <class S>
struct SeparableAnswer {
  Array<S> approx;
  SeparableSummary<S> summary;

  void describe(Fields& fields) {
    fields.include<IterationSummary>(summary);
    fields.add("parameters", summary.parameters);
    fields.add("amplitudes", summary.amplitudes);
    fields.add("parameter_errors", summary.parameter_errors);
    fields.add("amplitude_errors", summary.amplitude_errors);
    fields.add("approx", approx);
  }
};

template <class S>
SeparableAnswer<S> fit_separable(py::object basis, py::object jacobian, MatrixView<const S> y,
                                 VectorView<const double> init, const SeparableOptions& options) {
  py::object values, derivatives;
  const SeparableBasis<S> functions{python_matrix_function<S>(basis, values),
                                    python_matrix_function<S>(jacobian, derivatives)};
  SeparableAnswer<S> fit;
  fit.approx = Array<S>::empty({y.rows, y.cols});
  fit.summary = compute(
      [&] { return compiled::fit_separable(functions, y, init, options, fit.approx.matrix()); });
  raise_unless_ok(fit.summary);
  return fit;
}

}  // namespace

void bind_separable(Scope& module) {
  module.define("fit_separable", {"basis", "jacobian", "y", "init"}, fit_separable<double>,
                fit_separable<Complex>);
}

}  // namespace orthofit::bindings
