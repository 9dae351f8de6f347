// Models of data: regression, splines, and errors in all variables.
#include "orthofit/compiled/regression.hpp"

#include "linear.hpp"
#include "orthofit/compiled/spline.hpp"
#include "orthofit/compiled/total_least_squares.hpp"

namespace orthofit::bindings {
namespace {

// A model travels as a dict of numbers and arrays. Each of these calls f(name, field) for them all.
template <class F>
void each_field(RegressionModel& m, const F& f) {
  f("n", m.n), f("intercept", m.intercept), f("polynomial", m.polynomial), f("scales", m.scales);
  f("centres", m.centres), f("stretch", m.stretch), f("y_scale", m.y_scale), f("x", m.x);
  f("factor", m.factor), f("kernel", m.kernel), f("sizes", m.sizes), f("deviation", m.deviation);
  f("noise", m.noise), f("freedom", m.freedom);
  f("constants", m.constants);
}

template <class F>
void each_field(SplineModel& m, const F& f) {
  f("dimension", m.dimension), f("outputs", m.outputs), f("centre", m.centre), f("scale", m.scale);
  f("sites", m.sites), f("coefficients", m.coefficients);
}

template <class Model>
py::dict dict_of(Model& model) {
  py::dict fields;
  each_field(model, [&](const char* name, const auto& value) {
    if constexpr (std::is_arithmetic_v<std::decay_t<decltype(value)>>) {
      fields[name] = value;
    } else {
      fields[name] = array_from(value);
    }
  });
  return fields;
}

template <class Model>
Model model_of(const py::dict& fields) {
  Model model;
  each_field(model, [&](const char* name, auto& value) {
    using T = std::decay_t<decltype(value)>;
    if constexpr (std::is_arithmetic_v<T>) {
      value = fields[name].cast<T>();
    } else {
      const auto array = fields[name].cast<py::array_t<double, py::array::c_style>>();
      value.assign(array.data(), array.data() + array.size());
    }
  });
  return model;
}

// With a degree, X is the vector t. Returns (the fields, the ambiguous columns).
py::tuple regress(py::handle X, py::handle y, std::optional<Index> degree, bool intercept,
                  py::handle weights, py::handle cov, bool known_variance, bool drop_missing,
                  bool scale_columns) {
  const MatrixView<const double> rows = matrix_of<double>(X);
  const VectorView<const double> values = vector_of<double>(y);
  const RegressionOptions options{vector_of<double>(weights),
                                  matrix_of<double>(cov),
                                  known_variance,
                                  drop_missing,
                                  intercept,
                                  scale_columns};
  Array<double> residuals = new_array<double>({rows.rows});
  RegressionSummary s = compute([&, to = residuals.mutable_data()] {
    return degree ? compiled::polyfit(rows.col(0), values, *degree, options, to)
                  : compiled::regress(rows, values, options, to);
  });
  raise_unless_ok(s);
  Array<double> covariance = new_array<double>({s.model.n, s.model.n});
  std::copy(s.covariance.begin(), s.covariance.end(), covariance.mutable_data());
  py::dict fields;
  fields["coef"] = array_from(s.coef), fields["stderr"] = array_from(s.std_errors);
  fields["p_values"] = array_from(s.p_values), fields["covariance"] = covariance;
  fields["sigma"] = s.sigma, fields["r2"] = s.r2, fields["rss"] = s.rss, fields["rank"] = s.rank;
  fields["count"] = s.count, fields["residuals"] = residuals, fields["_model"] = dict_of(s.model);
  return py::make_tuple(fields, s.ambiguous_columns);
}

// Returns (values, half widths); those are empty without a level.
py::tuple predict(const py::dict& fields, py::handle X, std::optional<double> level, bool mean,
                  py::handle weights) {
  const auto model = model_of<RegressionModel>(fields);
  const MatrixView<const double> rows = matrix_of<double>(X);
  const IntervalOptions options{level.value_or(0), mean, vector_of<double>(weights)};
  Array<double> values = new_array<double>({rows.rows}),
                widths = new_array<double>({level ? rows.rows : 0});
  compute(
      [&, to = values.mutable_data(), half = level ? widths.mutable_data() : nullptr] {
        compiled::predict(model, rows, to, half, options);
      },
      10 * work(rows, {}));
  return py::make_tuple(values, widths);
}

// Returns (model, smoothing, bending energy).
py::tuple fit_spline(py::handle points, py::handle values, std::optional<double> smoothing) {
  const MatrixView<const double> p = matrix_of<double>(points), v = matrix_of<double>(values);
  SplineSummary summary = compute([&] { return compiled::thin_plate_spline(p, v, {smoothing}); });
  raise_unless_ok(summary);
  return py::make_tuple(dict_of(summary.model), summary.smoothing, summary.bending_energy);
}

py::object evaluate_spline(const py::dict& fields, py::handle points) {
  const auto model = model_of<SplineModel>(fields);
  const MatrixView<const double> p = matrix_of<double>(points);
  Array<double> values = new_array<double>({p.rows, model.outputs});
  compute([&, to = values.mutable_data()] { compiled::evaluate(model, p, to); },
          double(p.rows) * double(model.coefficients.size()));
  return std::move(values);
}

py::tuple tls_one(py::handle A, py::handle y, std::vector<Index> exact) {
  const TlsOptions options{std::move(exact)};
  return by_scalar(A, [&](auto scalar) {
    using S = decltype(scalar);
    const MatrixView<const S> a = matrix_of<S>(A), b = matrix_of<S>(y);
    return tls_fields<S>(Sides(y), a.cols, Index(options.exact.size()),
                         work(a, b) + work(b, b) + 50 * std::pow(a.cols + b.cols, 3),
                         [&](MatrixView<S> x, double* values, AmbiguousColumns& ambiguous) {
                           return compiled::tls(a, b, options, x, values, &ambiguous);
                         });
  });
}

// A is (count, m, n) and y (count, m, k). Returns (x, cost, unique, singular_values, status, a mask
// of the ambiguous columns).
py::tuple tls_stack(py::handle A, py::handle y, std::vector<Index> exact, bool continue_on_failure,
                    std::vector<Index> shape) {
  return by_scalar(A, [&](auto scalar) -> py::tuple {
    using S = decltype(scalar);
    const StackView<const S> a = stack_of<S>(A), b = stack_of<S>(y);
    const Index noisy = std::max<Index>(0, a.first.cols + b.first.cols - Index(exact.size()));
    Array<S> x = new_array<S>({a.count, a.first.cols, b.first.cols});
    Array<double> cost = new_array<double>({a.count}), values = new_array<double>({a.count, noisy});
    Array<bool> unique = new_array<bool>({a.count});
    Array<int> status = new_array<int>({a.count});
    Array<bool> ambiguous = new_array<bool>({a.count, a.first.cols});
    std::fill_n(ambiguous.mutable_data(), ambiguous.size(), false);
    const compiled::TlsStack<S> stack{a,
                                      b,
                                      x.mutable_data(),
                                      cost.mutable_data(),
                                      values.mutable_data(),
                                      unique.mutable_data(),
                                      reinterpret_cast<Status*>(status.mutable_data()),
                                      ambiguous.mutable_data()};
    raise_unless_ok(
        compute([&] { return compiled::tls(stack, {exact}, {continue_on_failure, shape}); }));
    return py::make_tuple(x, cost, unique, values, status, ambiguous);
  });
}

// For stacks of one length.
py::object tls_correction(py::handle A, py::handle y, py::handle x, std::vector<Index> exact) {
  const TlsOptions options{std::move(exact)};
  return by_scalar(A, [&](auto scalar) -> py::object {
    using S = decltype(scalar);
    const StackView<const S> a = stack_of<S>(A), b = stack_of<S>(y), c = stack_of<S>(x);
    const Index m = a.first.rows, columns = a.first.cols + b.first.cols;
    Array<S> result = new_array<S>({a.count, m, columns});
    compute([&, to = result.mutable_data()] {
      for (Index i = 0; i < a.count; ++i)
        compiled::tls_correction(a[i], b[i], c[i], options, to + i * m * columns);
    });
    return std::move(result);
  });
}

// Returns (intercept, slope, stderr, covariance, cost).
py::tuple fit_line(py::handle x, py::handle y, py::handle x_weights, py::handle y_weights,
                   py::handle correlation) {
  const VectorView<const double> across = vector_of<double>(x), up = vector_of<double>(y);
  const LineOptions options{vector_of<double>(x_weights), vector_of<double>(y_weights),
                            vector_of<double>(correlation)};
  const LineFit fit =
      compute([&] { return compiled::fit_line(across, up, options); }, 300.0 * double(up.size));
  raise_unless_ok(fit);
  Array<double> errors = new_array<double>({2}), covariance = new_array<double>({2, 2});
  std::copy(fit.std_errors.begin(), fit.std_errors.end(), errors.mutable_data());
  std::copy(fit.covariance.begin(), fit.covariance.end(), covariance.mutable_data());
  return py::make_tuple(fit.intercept, fit.slope, errors, covariance, fit.cost);
}

const Topic topic([](py::module_& module) {
  module.def("regress", regress);
  module.def("regression_predict", predict);
  module.def("interval_factor", compiled::interval_factor);
  module.def("fit_spline", fit_spline);
  module.def("evaluate_spline", evaluate_spline);
  module.def("tls", tls_one);
  module.def("tls_stack", tls_stack);
  module.def("tls_correction", tls_correction);
  module.def("fit_line", fit_line);
});

}  // namespace
}  // namespace orthofit::bindings
