// Predictions of a fitted regression. For a new row a of the design, the value is a x, and its
// interval has the half-width
//
//   t sqrt(deviation^2 |F a^T|^2 + noise^2 / weight),
//
// where t is a quantile of Student's distribution, and the other names are those of
// RegressionModel. An interval for the mean response lacks the second term.
#include "linalg/norms.hpp"
#include "linalg/product.hpp"
#include "regression/design.hpp"
#include "regression/sample.hpp"

namespace orthofit {
namespace {

// The data determines a prediction if its row is this near, relatively, to the span of the fitted
// rows. That is about the root of epsilon, which leaves room for the rounding error of both.
constexpr double kRowTolerance = 1e-8;

Index columns_of_X(const RegressionModel& model) {
  return model.polynomial ? 1 : model.n - intercept_columns(model.intercept);
}

// Whether the sizes of the model's arrays agree.
bool is_intact(const RegressionModel& model) {
  if (model.n <= 0 || (model.polynomial && !model.intercept)) return false;
  const size_t n = model.n;
  const size_t columns = columns_of_X(model);
  const size_t row_of_pairs = 2 * n;
  const bool has_basis = model.scales.size() == columns && model.centres.size() == columns;
  const bool has_solution = model.x.size() == row_of_pairs && model.sizes.size() == n;
  const bool has_n_rows = model.factor.size() % row_of_pairs == 0 &&
                          model.factor.size() + model.kernel.size() == n * row_of_pairs;
  const bool has_constants = model.constants.empty() || model.constants.size() == columns;
  return has_basis && has_solution && has_n_rows && has_constants;
}

void write_values(const RegressionModel& model, const kernels::Design& design, double* values) {
  // These are the residuals of y = 0. Unlike negation, subtraction from 0 gives no negative zero.
  write_residuals(design, model.x, Response(), values);
  for (Index i = 0; i < design.X.rows; ++i) values[i] = (0 - values[i]) / model.y_scale;
}

void write_half_widths(const RegressionModel& model, const kernels::Design& design,
                       const IntervalOptions& options, double* half_widths) {
  const double t = compiled::interval_factor(options.level, model.freedom);
  check_weights("weights", options.weights, design.X.rows);
  for_each_block(design, &model.factor, [&](Index, Index first, MatrixView<const double> block) {
    for (Index i = 0; i < block.rows; ++i) {
      const double error_of_mean = model.deviation * safe_norm(block.row(i));
      const double noise = options.mean ? 0 : model.noise / root_weight(options.weights, first + i);
      half_widths[first + i] = t * std::hypot(error_of_mean, noise);
    }
  });
}

// Whether a row of X differs from the fitted rows in a column that was constant in them.
bool changes_a_constant(const RegressionModel& model, VectorView<const double> row) {
  for (size_t j = 0; j < model.constants.size(); ++j) {
    const double value = model.constants[j];
    if (value != 0 && std::abs(row[j] - value) > kRowTolerance * std::abs(value)) return true;
  }
  return false;
}

// Writes NaN for each row that is not orthogonal to the kernel, with the columns in the units in
// which the rank was decided.
void mark_rows_outside_span(const RegressionModel& model, const kernels::Design& design,
                            double* half_widths) {
  const auto sizes = map(VectorView<const double>{model.sizes.data(), model.n});
  const MatrixView<const double> basis = as_matrix(model.kernel, model.n).high.transposed();
  Matrix<double> kernel = sizes.asDiagonal() * map(basis);
  normalise_columns(out(kernel));
  for_each_block(design, nullptr, [&](Index, Index first, MatrixView<const double> block) {
    const Matrix<double> rows = map(block) * sizes.cwiseInverse().asDiagonal();
    const Matrix<double> overlaps = product(rows, kernel);
    for (Index i = 0; i < block.rows; ++i) {
      const bool is_outside = safe_norm(overlaps.row(i)) > kRowTolerance * safe_norm(rows.row(i));
      if (is_outside) half_widths[first + i] = kNan;
    }
  });
}

}  // namespace

void compiled::predict(const RegressionModel& model, MatrixView<const double> X, double* values,
                       double* half_widths, const IntervalOptions& options) {
  require(is_intact(model), "the stored model is damaged");
  const Index columns = columns_of_X(model);
  require(X.cols == columns, "X has ", X.cols, " columns, but the fit had ", columns);
  require_finite_regressors(model, X);
  const PredictionDesign prediction(model);
  const kernels::Design design = prediction.of(X);
  write_values(model, design, values);
  if (!half_widths) return;

  write_half_widths(model, design, options, half_widths);
  for (Index i = 0; i < X.rows; ++i) {
    if (changes_a_constant(model, X.row(i))) half_widths[i] = kNan;
  }
  if (!model.kernel.empty()) mark_rows_outside_span(model, design, half_widths);
}

}  // namespace orthofit
