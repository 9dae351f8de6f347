#include "orthofit/compiled/exponentials.hpp"

#include <limits>

#include "bindings.hpp"

namespace orthofit::bindings {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// A model's terms travel as rows of (pole, coefficient, power, backward), padded with power -1.
constexpr Index kTermWidth = 6;

// The arrays of the summaries, each with a leading axis and padded to the longest:
// (poles, predictor, modes, terms). The modes are 8 such arrays: four values and their errors.
py::tuple model_arrays(const ExponentialSummary* summaries, Index count) {
  Index order = 0, modes = 0, terms = 0;
  for (const ExponentialSummary* s = summaries; s < summaries + count; ++s) {
    order = std::max(order, Index(s->poles.size()));
    modes = std::max(modes, Index(s->modes.size()));
    terms = std::max(terms, Index(s->model.terms.size()));
  }
  Array<Complex> poles = new_array<Complex>({count, order}),
                 predictor = new_array<Complex>({count, order});
  Array<double> table = new_array<double>({8, count, modes}),
                rows = new_array<double>({count, terms, kTermWidth});
  std::fill_n(poles.mutable_data(), count * order, kNan);
  std::fill_n(predictor.mutable_data(), count * order, kNan);
  std::fill_n(table.mutable_data(), 8 * count * modes, kNan);
  std::fill_n(rows.mutable_data(), count * terms * kTermWidth, -1);
  for (Index i = 0; i < count; ++i) {
    const ExponentialSummary& s = summaries[i];
    std::copy(s.poles.begin(), s.poles.end(), poles.mutable_data() + i * order);
    std::copy(s.predictor.begin(), s.predictor.end(), predictor.mutable_data() + i * order);
    for (size_t j = 0; j < s.modes.size(); ++j) {
      double* entry = table.mutable_data() + i * modes + j - count * modes;
      for (const Mode& mode : {s.modes[j], s.standard_errors[j]}) {
        for (double value : {mode.frequency, mode.damping, mode.amplitude, mode.phase})
          *(entry += count * modes) = value;
      }
    }
    double* row = rows.mutable_data() + i * terms * kTermWidth;
    for (const ExponentialTerm& term : s.model.terms) {
      for (double value : {term.pole.real(), term.pole.imag(), term.coefficient.real(),
                           term.coefficient.imag(), double(term.power), double(term.backward)}) {
        *row++ = value;
      }
    }
  }
  return py::make_tuple(poles, predictor, table, rows);
}

// `given` is (dt, t0, method, stable, init, iteration options).
ExponentialOptions exponential_options(const py::tuple& given) {
  ExponentialOptions options;
  static_cast<IterationOptions&>(options) = iteration_options(given[5]);
  options.dt = given[0].cast<double>(), options.t0 = given[1].cast<double>();
  options.method = ExponentialMethod(given[2].cast<int>());
  options.stable = given[3].cast<bool>();
  options.init = copy_of<Complex>(given[4]);
  return options;
}

// Returns (iteration fields, approx, model arrays).
py::tuple fit_one(py::handle w, std::optional<Index> order, py::handle weights,
                  const py::tuple& given) {
  ExponentialOptions options = exponential_options(given);
  options.weights = vector_of<double>(weights);
  return by_scalar(w, [&](auto scalar) -> py::tuple {
    using S = decltype(scalar);
    const VectorView<const S> samples = vector_of<S>(w);
    Array<S> approx = new_array<S>({samples.size});
    S* target = approx.mutable_data();
    const ExponentialSummary summary =
        compute([&] { return compiled::fit_exponentials(samples, order, options, target); });
    raise_unless_ok(summary);
    return py::make_tuple(iteration_fields(summary), approx, model_arrays(&summary, 1));
  });
}

// The same, with lists in the iteration fields.
py::tuple fit_stack(py::handle w, std::optional<Index> order, py::handle weights,
                    const py::tuple& given, bool continue_on_failure, std::vector<Index> shape) {
  const ExponentialOptions options = exponential_options(given);
  return by_scalar(w, [&](auto scalar) -> py::tuple {
    using S = decltype(scalar);
    const MatrixView<const S> samples = matrix_of<S>(w);
    const MatrixView<const double> weight_rows = matrix_of<double>(weights);
    Array<S> approx = new_array<S>({samples.rows, samples.cols});
    S* target = approx.mutable_data();
    std::vector<ExponentialSummary> summaries(samples.rows);
    raise_unless_ok(compute([&] {
      return compiled::fit_exponentials(samples, weight_rows, order, options,
                                        {continue_on_failure, shape}, target, summaries.data());
    }));
    py::list fields;
    for (const ExponentialSummary& summary : summaries) {
      py::dict own = iteration_fields(summary);
      own["status"] = int(summary.status);
      fields.append(own);
    }
    return py::make_tuple(fields, approx, model_arrays(summaries.data(), samples.rows));
  });
}

// `terms` is (count, terms, kTermWidth). Returns (count, times), in the type of `like`.
py::object predict(py::handle terms, Index length, double dt, double t0, py::handle times,
                   py::handle like) {
  return by_scalar(like, [&](auto scalar) -> py::object {
    using S = decltype(scalar);
    const StackView<const double> stack = stack_of<double>(terms);
    const VectorView<const double> t = vector_of<double>(times);
    Array<S> values = new_array<S>({stack.count, t.size});
    S* target = values.mutable_data();
    compute([&] {
      for (Index i = 0; i < stack.count; ++i, target += t.size) {
        ExponentialModel model{{dt, t0}, length, {}};
        for (Index j = 0; j < stack.first.rows && stack[i](j, 4) >= 0; ++j) {
          const VectorView<const double> row = stack[i].row(j);
          model.terms.push_back({{row[0], row[1]}, {row[2], row[3]}, Index(row[4]), row[5] != 0});
        }
        compiled::predict(model, t, target);
        if (model.terms.empty()) std::fill_n(target, t.size, kNan);
      }
    });
    return values;
  });
}

const Topic topic([](py::module_& module) {
  module.def("fit_exponentials", fit_one);
  module.def("fit_exponentials_stack", fit_stack);
  module.def("predict_exponentials", predict);
  // Returns (iteration fields, the length that the terms refer to, model arrays).
  module.def(
      "from_linear_prediction", [](py::handle predictor, py::handle initial, double dt, double t0) {
        const ExponentialSummary summary = by_scalar(predictor, [&](auto scalar) {
          using S = decltype(scalar);
          const VectorView<const S> p = vector_of<S>(predictor), first = vector_of<S>(initial);
          return compute([&] { return compiled::from_linear_prediction(p, first, {dt, t0}); });
        });
        return py::make_tuple(iteration_fields(summary), summary.model.length,
                              model_arrays(&summary, 1));
      });
  // A row of `table` is a mode.
  module.def("to_linear_prediction", [](py::handle table, bool real, double dt, double t0) {
    const MatrixView<const double> rows = matrix_of<double>(table);
    std::vector<Mode> modes;
    for (Index i = 0; i < rows.rows; ++i)
      modes.push_back({rows(i, 0), rows(i, 1), rows(i, 2), rows(i, 3)});
    const LinearPrediction result = compiled::to_linear_prediction(modes, real, {dt, t0});
    return py::make_tuple(array_from(result.predictor), array_from(result.initial));
  });
});

}  // namespace
}  // namespace orthofit::bindings
