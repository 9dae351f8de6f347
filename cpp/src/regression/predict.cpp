// Predictions of a fitted regression. For a new row a of the design, the value is a x, and its
// interval has the half-width
//
//   t sqrt(deviation^2 |F a^T|^2 + noise^2 / weight),
//
// where t is a quantile of Student's distribution, and the other names are those of
// RegressionModel. An interval for the mean response lacks the second term.
//
// The products are in float64 if the fit was well conditioned. Otherwise their terms may cancel,
// and they are in double-double, as are the values of a polynomial.
#include <atomic>

#include "base/buffer.hpp"
#include "base/stack.hpp"
#include "base/threads.hpp"
#include "linalg/norms.hpp"
#include "linalg/product.hpp"
#include "regression/design.hpp"
#include "regression/model.hpp"
#include "regression/sample.hpp"

namespace orthofit {
namespace {

// The data determines a prediction if its row is this near, relatively, to the span of the fitted
// rows. That is about the root of epsilon, which leaves room for the rounding error of both.
constexpr double kRowTolerance = 1e-8;

// A task of the values in float64 has about this many entries of X.
constexpr Index kPredictedPerTask = 32768;

bool has_safe_squares(double a) { return a * a > kLeastSafeSquares && a * a < kLargestSafeSquares; }

bool has_moderate_scales(const RegressionModel& model) {
  const auto scales = map_array(model.y_scale.data(), model.outputs()).array();
  return (scales > kLeastSafeNorm && scales < 1 / kLeastSafeNorm).all();
}

// In float64, for one output. Returns whether all the values are finite.
bool write_plain_values(const RegressionModel& model, const kernels::Design& design,
                        double* values) {
  const Index m = design.X.rows;
  ShortBuffer<double> x(model.n);
  for (Index j = 0; j < model.n; ++j) x[j] = model.x[2 * j];
  const Index step = kernels::padded(1 + kPredictedPerTask / model.n);
  std::atomic<bool> are_finite{true};
  parallel_for(block_count(m, step), double(m) * double(model.n), [&](Index number) {
    if (number > 0) check_interrupt();
    const Index first = number * step;
    kernels::DesignValues task{};
    task.design = design;
    task.design.X = design.X.middle_rows(first, std::min(step, m - first));
    task.x = x.data();
    task.factor = 1 / model.y_scale[0];
    task.out = values + first;
    if (!kernel_table<kernels::DesignTable>().design_values(task)) are_finite = false;
  });
  return are_finite;
}

// The same for several outputs.
bool write_plain_products(const RegressionModel& model, const kernels::Design& design,
                          MatrixView<double> values) {
  RowMatrix<double> x = map(as_pair_rows(model.x, values.cols).high);
  x.array().rowwise() /= map_array(model.y_scale.data(), values.cols).transpose().array();
  std::atomic<bool> are_finite{true};
  for_each_block(design, model.n, [&](const Block& block) {
    const MatrixView<double> rows = values.middle_rows(block.first_row, block.room.rows);
    multiply<double>(block.write(design, 0), view(x), rows);
    if (!ColumnRanges(rows).are_finite()) are_finite = false;
  });
  return are_finite;
}

// Refuses an infinite entry of X, and writes NaN for each row with a NaN. Returns whether all the
// other values are finite.
bool mark_gaps(const RegressionModel& model, MatrixView<const double> X,
               MatrixView<double> values) {
  bool are_others_finite = true;
  InterruptPacer pacer;
  for (Index i = 0; i < X.rows; ++i) {
    pacer.count(X.cols + values.cols);
    const MatrixView<const double> row = X.middle_rows(i, 1);
    if (!has_nonfinite_entry(row)) {
      are_others_finite &= !has_nonfinite_entry<double>(values.middle_rows(i, 1));
    } else if (map(row).hasNaN()) {
      map(values.row(i)).setConstant(kNan);
    } else {
      require_finite_regressors(model, row, i);
    }
  }
  return are_others_finite;
}

// This also checks the entries of X: one that is not finite leaves no value in float64 finite.
void write_values(const RegressionModel& model, const kernels::Design& design,
                  MatrixView<double> values) {
  if (model.is_well_conditioned && !model.polynomial && has_moderate_scales(model)) {
    const bool are_finite = values.cols == 1 ? write_plain_values(model, design, values.data)
                                             : write_plain_products(model, design, values);
    if (are_finite || mark_gaps(model, design.X, values)) return;
  }
  Response response;
  response.y_scales = model.y_scale.data();
  write_residuals(design, model.x.data(), response, values);
  if (!is_finite(largest_part(design.X))) mark_gaps(model, design.X, values);
}

// The half-widths of the intervals for one block of rows.
class BlockIntervals {
 public:
  // The block has room for this many columns after those of the design.
  static constexpr Index kSpareColumns = 3;

  BlockIntervals(const RegressionModel& model, const kernels::Design& design,
                 const IntervalOptions& options, const Block& block)
      : model_(model),
        design_(design),
        block_(block),
        is_of_mean_(options.mean),
        weights_(options.weights.segment(block.first_row, block.room.rows)),
        leverages_(spare_column(0)),
        noise_shares_(spare_column(1)),
        variances_(spare_column(2)) {
    find_leverages();
    noise_shares_.setConstant(is_of_mean_ ? 0 : 1);
    if (weights_ && !is_of_mean_) noise_shares_ = map(weights_).cwiseInverse();
  }

  void write(Index output, double t, VectorView<double> widths) {
    const double deviation = model_.deviation[output];
    const double noise = model_.noise[output];
    variances_ = abs2(deviation) * leverages_ + abs2(noise) * noise_shares_;
    const bool are_squares_safe = has_safe_squares(deviation) && has_safe_squares(noise) &&
                                  variances_.cwiseMin(leverages_).minCoeff() > kLeastSafeSquares &&
                                  variances_.sum() < kLargestSafeSquares;
    if (are_squares_safe) {
      variances_ = t * variances_.cwiseSqrt();
      map(widths) = variances_;
      return;
    }
    const MatrixView<const double> rows = standardised_rows();
    for (Index i = 0; i < rows.rows; ++i) {
      const double error_of_new = is_of_mean_ ? 0 : noise / root_weight(weights_, i);
      widths[i] = t * std::hypot(deviation * safe_norm(rows.row(i)), error_of_new);
    }
  }

 private:
  using Column = Eigen::Map<Vector<double>>;

  Column spare_column(Index j) const {
    return map_array(&block_.room(0, model_.n + j), block_.room.rows);
  }

  // The rows a F^T, from double-double.
  MatrixView<const double> standardised_rows() {
    if (!standardised_) standardised_ = block_.write(design_, 0, nullptr, &model_.factor);
    return standardised_;
  }

  void find_leverages() {
    if (model_.is_well_conditioned) {
      kernels::Leverages task{};
      task.A = block_.write(design_, 0);
      task.F = as_matrix(model_.factor, model_.n).high;
      task.out = leverages_.data();
      kernel_table<kernels::DesignTable>().leverages(task);
      return;
    }
    const MatrixView<const double> rows = standardised_rows();
    leverages_.setZero();
    for (Index j = 0; j < rows.cols; ++j)
      leverages_ += map_array(&rows(0, j), rows.rows).cwiseAbs2();
  }

  const RegressionModel& model_;
  const kernels::Design& design_;
  const Block& block_;
  const bool is_of_mean_;
  const VectorView<const double> weights_;
  Column leverages_;     // |F a^T|^2
  Column noise_shares_;  // the multiples of noise^2 in the variances
  Column variances_;
  MatrixView<const double> standardised_;
};

void write_half_widths(const RegressionModel& model, const kernels::Design& design,
                       const IntervalOptions& options, MatrixView<double> half_widths) {
  const double t = compiled::interval_factor(options.level, model.freedom);
  check_weights("weights", options.weights, design.X.rows);
  for_each_block(design, model.n + BlockIntervals::kSpareColumns, [&](const Block& block) {
    BlockIntervals intervals(model, design, options, block);
    const MatrixView<double> widths = half_widths.middle_rows(block.first_row, block.room.rows);
    for (Index j = 0; j < widths.cols; ++j) intervals.write(j, t, widths.col(j));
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
                            MatrixView<double> half_widths) {
  const auto sizes = map(VectorView<const double>{model.sizes.data(), model.n});
  const MatrixView<const double> basis = as_matrix(model.kernel, model.n).high.transposed();
  Matrix<double> kernel = sizes.asDiagonal() * map(basis);
  normalise_columns(out(kernel));
  for_each_block(design, model.n, [&](const Block& block) {
    const Matrix<double> rows = map(block.write(design, 0)) * sizes.cwiseInverse().asDiagonal();
    const Matrix<double> overlaps = product(rows, kernel);
    for (Index i = 0; i < rows.rows(); ++i) {
      const bool is_outside = safe_norm(overlaps.row(i)) > kRowTolerance * safe_norm(rows.row(i));
      if (is_outside) map(half_widths.row(block.first_row + i)).setConstant(kNan);
    }
  });
}

// The predictions of a model that has some of the columns of y.
struct OwnPredictions {
  OwnPredictions(const RegressionModel& model, MatrixView<const double> X, bool has_widths,
                 const IntervalOptions& options) {
    check_interrupt();
    require_memory("the predictions",
                   2 * sizeof(double) * double(X.rows) * double(model.outputs()));
    values.resize(X.rows, model.outputs());
    widths.resize(has_widths ? X.rows : 0, model.outputs());
    compiled::predict(model, X, values.data(), has_widths ? widths.data() : nullptr, options);
  }

  RowMatrix<double> values, widths;
};

}  // namespace

void compiled::predict(const RegressionModel& model, MatrixView<const double> X, double* values,
                       double* half_widths, const IntervalOptions& options) {
  check_model(model);
  const Index columns = columns_of_X(model);
  require(X.cols == columns, "X has ", X.cols, " columns, but the fit had ", columns);
  const Index k = model.outputs();
  const PredictionDesign prediction(model);
  const kernels::Design design = prediction.of(X);
  write_values(model, design, {values, X.rows, k, k, 1});
  if (!half_widths) return;

  const MatrixView<double> widths{half_widths, X.rows, k, k, 1};
  write_half_widths(model, design, options, widths);
  for (Index i = 0; !model.constants.empty() && i < X.rows; ++i) {
    if (changes_a_constant(model, X.row(i))) map(widths.row(i)).setConstant(kNan);
  }
  if (!model.kernel.empty()) mark_rows_outside_span(model, design, widths);
}

void compiled::predict(const std::vector<RegressionModel>& models, MatrixView<const double> X,
                       double* values, double* half_widths, const IntervalOptions& options) {
  const Index k = checked_output_count(models);
  if (models[0].columns.empty()) return predict(models[0], X, values, half_widths, options);
  for (const RegressionModel& model : models) {
    const OwnPredictions own(model, X, half_widths, options);
    for (Index i = 0; i < X.rows; ++i) {
      for (Index j = 0; j < model.outputs(); ++j) {
        values[i * k + model.columns[j]] = own.values(i, j);
        if (half_widths) half_widths[i * k + model.columns[j]] = own.widths(i, j);
      }
    }
  }
}

void compiled::predict(const std::vector<RegressionModel>& models, MatrixView<const double> X,
                       const Groups& groups, Index k, double* values, double* half_widths,
                       const IntervalOptions& options) {
  const Index fitted = checked_output_count(models) / k;
  const std::vector<Index>& labels = groups.labels();
  check_groups(&groups, X.rows, groups.count());
  require(labels.empty() || (labels.front() >= 0 && labels.back() < fitted),
          "the labels of groups must be numbers of the ", fitted, " fitted groups");
  check_weights("weights", options.weights, X.rows);
  std::fill_n(values, X.rows * k, kNan);
  if (half_widths) std::fill_n(half_widths, X.rows * k, kNan);
  for (const RegressionModel& model : models) {
    const Index number = column_of(model, 0) / k;
    const Index group = std::lower_bound(labels.begin(), labels.end(), number) - labels.begin();
    if (group == groups.count() || labels[group] != number) continue;
    const GroupRows<double> rows(X, &groups, group);
    const GroupRows<double> weights(options.weights, &groups, group);
    IntervalOptions own_options = options;
    own_options.weights = weights.vector();
    const OwnPredictions own(model, rows.matrix(), half_widths, own_options);
    for (Index j = 0; j < model.outputs(); ++j) {
      const Index column = column_of(model, j) % k;
      write_by_row<double>(&groups, group, {values + column, X.rows, k},
                           [&](Index i) { return own.values(i, j); });
      if (!half_widths) continue;
      write_by_row<double>(&groups, group, {half_widths + column, X.rows, k},
                           [&](Index i) { return own.widths(i, j); });
    }
  }
}

}  // namespace orthofit
