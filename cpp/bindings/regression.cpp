// Regression and thin plate splines. Pickles store a fitted model as a dict, so the names of its
// fields are part of the stored format.
#include "orthofit/compiled/regression.hpp"

#include "common/groups.hpp"
#include "common/linear.hpp"
#include "orthofit/compiled/spline.hpp"
#include "topics.hpp"

namespace orthofit::bindings {

void describe(Fields& fields, RegressionOptions& options) {
  fields.option("intercept", options.intercept);
  fields.option("weights", options.weights);
  fields.option("cov", options.cov);
  fields.option("known_variance", options.known_variance);
  fields.option("drop_missing", options.drop_missing);
  fields.option("scale_columns", options.scale_columns);
  fields.option("errors", options.errors);
  fields.option("lags", options.lags);
  fields.option("clusters", options.clusters);
  fields.option("robust", options.robust);
  fields.option("groups", options.groups);
}

void describe(Fields& fields, IntervalOptions& options) {
  fields.option("level", options.level);
  fields.option("mean", options.mean);
  fields.option("weights", options.weights);
}

void describe(Fields& fields, RegressionModel& model) {
  fields.add("n", model.n);
  fields.add("intercept", model.intercept);
  fields.add("polynomial", model.polynomial);
  fields.add("scales", model.scales);
  fields.add("centres", model.centres);
  fields.add("stretch", model.stretch);
  fields.add("sizes", model.sizes);
  fields.add("is_well_conditioned", model.is_well_conditioned);
  fields.add("freedom", model.freedom);
  fields.add("constants", model.constants);
  fields.add("columns", model.columns);
  fields.add("x", model.x);
  fields.add("y_scale", model.y_scale);
  fields.add("deviation", model.deviation);
  fields.add("noise", model.noise);
  fields.add("factor", model.factor);
  fields.add("kernel", model.kernel);
  // Formats before 7 lack these.
  fields.option("residual_freedom", model.residual_freedom);
  fields.option("tested", model.tested);
  fields.option("test_freedom", model.test_freedom);
  fields.option("f_statistic", model.f_statistic);
}

// A count for each column of y: an array, or an int if y is a vector.
struct CountPerSide {
  py::object object;
};

template <>
struct Convert<CountPerSide> : OneWay {
  static py::object write(const CountPerSide& value) { return value.object; }
  static std::string annotation(Stub&) { return "Any"; }
};

// An array of a stored model, which is read in place. It is converted if need be, because it
// arrives as it came from the pickle.
struct StoredArray {
  py::object array;

  const double* data() const { return reinterpret_cast<const double*>(array_struct(array).data); }
  Index size() const { return array_struct(array).dimensions[0]; }
};

template <>
struct Convert<StoredArray> : AnnotatedAsArray {
  static bool read(py::handle source, StoredArray& target) {
    target.array = py::array_t<double, py::array::c_style>::ensure(source);
    return target.array && axis_count(target.array) == 1;
  }
};

struct StoredSpline : BasicSplineModel<StoredArray> {};

template <class Numbers>
void describe(Fields& fields, BasicSplineModel<Numbers>& model) {
  fields.add("dimension", model.dimension);
  fields.add("outputs", model.outputs);
  fields.add("centre", model.centre);
  fields.add("scale", model.scale);
  fields.add("sites", model.sites);
  fields.add("coefficients", model.coefficients);
}

// Required, because None has a meaning of its own: that cross-validation chooses the smoothing.
void describe(Fields& fields, SplineOptions& options) {
  fields.add("smoothing", options.smoothing);
  fields.add("global_minimum", options.global_minimum);
}

void describe(Fields& fields, SplineSummary& summary) {
  fields.add("smoothing", summary.smoothing);
  fields.add("bending_energy", summary.bending_energy);
  fields.add("_model", summary.model);
}

namespace {

using Models = std::vector<RegressionModel>;

// The models of a result. They stay on this side, so that a small prediction converts nothing.
struct FittedModels {
  Models models;
  Sides sides;  // of y, or with groups, of all their columns

  const RegressionModel& first() const { return models[0]; }
};

std::unique_ptr<FittedModels> restored_models(Models models, bool has_columns) {
  auto fitted = std::make_unique<FittedModels>();
  fitted->sides.several = has_columns;
  fitted->sides.k = 0;
  for (const RegressionModel& model : models) fitted->sides.k += model.outputs();
  const bool fits_shape = has_columns ? fitted->sides.k > 0 : fitted->sides.k == 1;
  if (!fits_shape) throw std::invalid_argument("the stored model is damaged");
  fitted->models = std::move(models);
  return fitted;
}

Models stored_models(const FittedModels* self) { return self->models; }
bool adds_intercept(const FittedModels* self) { return self->first().intercept; }
bool is_polynomial(const FittedModels* self) { return self->first().polynomial; }

// For each column, those of its model.
struct ModelLevels {
  Array<double> noise, freedom;

  void describe(Fields& fields) {
    fields.add("noise", noise);
    fields.add("freedom", freedom);
  }
};

ModelLevels model_levels(const FittedModels* self) {
  ModelLevels levels{self->sides.array<double>(), self->sides.array<double>()};
  compiled::model_levels(self->models, levels.noise.data(), levels.freedom.data());
  return levels;
}

struct ModelTests {
  Array<double> adjusted_r2, f_statistic, f_p_value;

  void describe(Fields& fields) {
    fields.add("adjusted_r2", adjusted_r2);
    fields.add("f_statistic", f_statistic);
    fields.add("f_p_value", f_p_value);
  }
};

ModelTests model_tests(const FittedModels* self, const std::vector<double>& r2) {
  if (Index(r2.size()) != self->sides.k) throw std::invalid_argument("the stored model is damaged");
  ModelTests tests;
  for (Array<double>* values : {&tests.adjusted_r2, &tests.f_statistic, &tests.f_p_value}) {
    *values = self->sides.array<double>();
  }
  compute([&] {
    compiled::model_tests(self->models, r2.data(), tests.adjusted_r2.data(),
                          tests.f_statistic.data(), tests.f_p_value.data());
  });
  return tests;
}

struct RegressionFit {
  Array<double> coef, std_errors, residuals;
  PerSide sigma, r2, rss;
  CountPerSide rank, count, status;
  std::optional<Array<bool>> inliers;
  std::unique_ptr<FittedModels> fitted;

  // Takes what regress or polyfit returned.
  void complete(RegressionColumns& found, const RightSides<double>& y, bool has_groups) {
    raise_unless_ok(found);
    const Sides sides{y.sides.several || has_groups, Index(found.sigma.size())};
    if (!found.inliers.empty()) {
      inliers = y.sides.array<bool>(y.rows);
      std::copy(found.inliers.begin(), found.inliers.end(), inliers->data());
    }
    const Index n = found.models[0].n;
    const auto coefficients = [&](const std::vector<double>& values) {
      Array<double> array = sides.array<double>(n);
      std::copy(values.begin(), values.end(), array.data());
      return array;
    };
    const auto numbers = [&](const std::vector<double>& values) {
      PerSide result;
      result.allocate(sides);
      std::copy(values.begin(), values.end(), result.data());
      return result;
    };
    const auto counts = [&](const std::vector<Index>& values) -> CountPerSide {
      if (!sides.several) return {py::int_(values[0])};
      return {Array<Index>::copied({sides.k}, values.data()).object()};
    };
    coef = coefficients(found.coef);
    std_errors = coefficients(found.std_errors);
    sigma = numbers(found.sigma);
    r2 = numbers(found.r2);
    rss = numbers(found.rss);
    rank = counts(found.rank);
    count = counts(found.count);
    found.statuses.resize(sides.several ? sides.k : found.statuses.size());
    status.object = sides.several ? Array<Status>::copied({sides.k}, found.statuses.data()).object()
                                  : py::int_(found.statuses.empty() ? 0 : int(found.statuses[0]));
    fitted = std::make_unique<FittedModels>(FittedModels{std::move(found.models), sides});
  }

  void describe(Fields& fields) {
    fields.add("coef", coef);
    fields.add("stderr", std_errors);
    fields.add("sigma", sigma);
    fields.add("r2", r2);
    fields.add("rss", rss);
    fields.add("rank", rank);
    fields.add("count", count);
    fields.add("residuals", residuals);
    fields.add("status", status);
    fields.add("_inliers", inliers);
    fields.add("_fitted", fitted);
  }
};

WithAmbiguous<RegressionFit> regress(MatrixView<const double> X, const RightSides<double>& y,
                                     const RegressionOptions& options, const StackOptions& stack) {
  WithAmbiguous<RegressionFit> result;
  RegressionFit& fit = result.answer;
  fit.residuals = y.sides.array<double>(y.rows);
  const MatrixView<double> residuals = fit.residuals.matrix();
  RegressionColumns found =
      compute([&] { return compiled::regress(X, y, options, residuals, stack); });
  fit.complete(found, y, options.groups);
  result.ambiguous = std::move(found.ambiguous_columns);
  return result;
}

RegressionFit polyfit(VectorView<const double> t, const RightSides<double>& y, Index degree,
                      const RegressionOptions& options, const StackOptions& stack) {
  RegressionFit fit;
  fit.residuals = y.sides.array<double>(y.rows);
  const MatrixView<double> residuals = fit.residuals.matrix();
  RegressionColumns found =
      compute([&] { return compiled::polyfit(t, y, degree, options, residuals, stack); });
  fit.complete(found, y, options.groups);
  return fit;
}

Array<double> p_values(const FittedModels* self, MatrixView<const double> coef,
                       MatrixView<const double> std_errors) {
  Array<double> values = self->sides.array<double>(coef.rows);
  compute([&] { compiled::p_values(self->models, coef, std_errors, values.data()); });
  return values;
}

Array<double> covariances(const FittedModels* self, MatrixView<const double> std_errors) {
  Array<double> values = self->sides.array<double>(std_errors.rows, std_errors.rows);
  compute([&] { compiled::covariances(self->models, std_errors, values.data()); });
  return values;
}

// Roughly the operations of a prediction with its interval. In double-double, one costs about as
// much as kDoubleDoubleCost plain ones.
double prediction_operations(const FittedModels* self, Index rows) {
  constexpr double kDoubleDoubleCost = 10;
  const double n = double(self->first().n);
  return double(rows) * n * (n + kDoubleDoubleCost * double(self->sides.k));
}

// With groups, each row takes the fit of its own, and y had k columns.
struct OwnGroups {
  const Groups* groups = nullptr;
  Index k = 1;

  Array<double> array_for(const FittedModels* self, Index rows) const {
    return groups ? Array<double>::empty({rows, k}) : self->sides.array<double>(rows);
  }

  void predict(const FittedModels* self, MatrixView<const double> X, double* values,
               double* half_widths, const IntervalOptions& options) const {
    compute(prediction_operations(self, X.rows), [&] {
      if (groups)
        return compiled::predict(self->models, X, *groups, k, values, half_widths, options);
      compiled::predict(self->models, X, values, half_widths, options);
    });
  }

  void describe(Fields& fields) {
    fields.option("groups", groups);
    fields.option("k", k);
  }
};

Array<double> predict(const FittedModels* self, MatrixView<const double> X, const OwnGroups& own) {
  Array<double> values = own.array_for(self, X.rows);
  own.predict(self, X, values.data(), nullptr, {});
  return values;
}

struct Intervals {
  Array<double> lower, upper;

  void describe(Fields& fields) {
    fields.add("lower", lower);
    fields.add("upper", upper);
  }
};

Intervals intervals(const FittedModels* self, MatrixView<const double> X,
                    const IntervalOptions& options, const OwnGroups& own) {
  Intervals bounds;
  bounds.lower = own.array_for(self, X.rows);
  bounds.upper = own.array_for(self, X.rows);
  double* const lower = bounds.lower.data();
  double* const upper = bounds.upper.data();
  own.predict(self, X, lower, upper, options);
  for (Index i = 0, count = bounds.lower.size(); i < count; ++i) {
    const double centre = lower[i];
    const double half_width = upper[i];
    lower[i] = centre - half_width;
    upper[i] = centre + half_width;
  }
  return bounds;
}

SplineSummary thin_plate_spline(MatrixView<const double> points, MatrixView<const double> values,
                                const SplineOptions& options) {
  SplineSummary summary =
      compute([&] { return compiled::thin_plate_spline(points, values, options); });
  raise_unless_ok(summary);
  return summary;
}

Array<double> evaluate_spline(const StoredSpline& stored, MatrixView<const double> points) {
  const SplineView model = spline_view(stored);
  Array<double> values = Array<double>::empty({points.rows, model.outputs});
  // A cubic costs about this many operations for each value.
  constexpr Index kCubicCost = 20;
  const Index per_point =
      model.dimension == 1 ? kCubicCost * model.outputs : model.coefficients.size;
  const double operations = double(points.rows) * double(per_point);
  compute(operations, [&] { compiled::evaluate(model, points, values.data()); });
  return values;
}

}  // namespace

void bind_regression(Scope& module) {
  module.define_enum<StandardErrors>("StandardErrors", {{"classical", StandardErrors::classical},
                                                        {"hc0", StandardErrors::hc0},
                                                        {"hc1", StandardErrors::hc1},
                                                        {"hc2", StandardErrors::hc2},
                                                        {"hc3", StandardErrors::hc3},
                                                        {"hac", StandardErrors::hac}});
  Scope fitted = module.define_class<FittedModels>("FittedModels");
  fitted.define("restored", {"models", "has_columns"}, restored_models);
  fitted.define("stored", {"self"}, stored_models);
  fitted.define("adds_intercept", {"self"}, adds_intercept);
  fitted.define("is_polynomial", {"self"}, is_polynomial);
  fitted.define("levels", {"self"}, model_levels);
  fitted.define("tests", {"self", "r2"}, model_tests);
  fitted.define("p_values", {"self", "coef", "stderr"}, p_values);
  fitted.define("covariances", {"self", "stderr"}, covariances);
  fitted.define("predict", {"self", "X"}, predict);
  fitted.define("intervals", {"self", "X"}, intervals);

  module.define("regress", {"X", "y"}, regress);
  module.define("polyfit", {"t", "y", "degree"}, polyfit);
  module.define("interval_factor", {"level", "freedom"}, compiled::interval_factor);
  module.define("thin_plate_spline", {"points", "values"}, thin_plate_spline);
  module.define("evaluate_spline", {"model", "points"}, evaluate_spline);
}

}  // namespace orthofit::bindings
