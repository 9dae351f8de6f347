// The fit of one set of columns of y. Its steps are to choose a centred basis (design.hpp), to fit
// in that basis (fit.hpp), and to express the result in the caller's columns and units
// (statistics.hpp).
#include "regression/problem.hpp"

#include "base/weight_classes.hpp"
#include "least_squares/whitening.hpp"
#include "regression/columns.hpp"
#include "regression/fit.hpp"
#include "regression/pseudo_observations.hpp"
#include "regression/sandwich.hpp"
#include "regression/statistics.hpp"

namespace orthofit {
namespace {

// Generalised least squares as weighted least squares: the rows of a design and its y that count,
// transformed so that their noise is uncorrelated.
class WhitenedProblem {
 public:
  WhitenedProblem(const kernels::Design& design, const Response& response, const UsedRows& used,
                  MatrixView<const double> cov)
      : n_(design.n),
        k_(response.y.cols),
        whitening_(whitening_of(cov, used)),
        scales_(std::max(n_, k_), 1.0),
        centres_(n_) {
    const StoredProblem stored(design, response);
    RowMatrix<double> rows(used.count, n_ + k_ + 1);
    rows.leftCols(n_) = used.first_of(view(stored.A), used.count);
    rows.middleCols(n_, k_) = used.first_of(view(stored.Y), used.count);
    rows.col(n_ + k_).setOnes();
    rows_ = whitening_.apply(view(rows));
  }

  // The whitened columns, with nothing more done to them.
  kernels::Design design() const {
    kernels::Design design{};
    design.X = view(rows_.leftCols(n_));
    design.n = n_;
    design.scales = scales_.data();
    design.centres = centres_.data();
    return design;
  }

  Response response() const {
    Response response;
    response.y = view(rows_.middleCols(n_, k_));
    response.y_scales = scales_.data();
    response.weights = whitening_.weights();
    response.count = rows_.rows();
    return response;
  }

  // What a column of ones becomes.
  VectorView<const double> ones() const { return view(rows_).col(n_ + k_); }

 private:
  static Whitening<double> whitening_of(MatrixView<const double> cov, const UsedRows& used) {
    LstsqOptions options;
    options.cov = cov;
    RowMatrix<double> part;
    if (used.count < cov.rows) {
      part =
          used.first_of(view(used.first_of(cov.transposed(), used.count)).transposed(), used.count);
      options.cov = view(part);
    }
    return {options, used.count};
  }

  Index n_, k_;
  Whitening<double> whitening_;
  std::vector<double> scales_, centres_;
  RowMatrix<double> rows_;  // [A Y 1]
};

// A power of two whose square brings the geometric middle of the weights near 1. The fourth roots
// are taken apart, since the product of the ends could overflow.
double root_of_weight_scale(WeightRange range) {
  return unit_scale(std::sqrt(std::sqrt(range.lightest)) * std::sqrt(std::sqrt(range.heaviest)));
}

// Sets the model's scales for y, and returns the centres of the scaled columns.
std::vector<double> choose_y_scales(const ColumnRanges& ranges, RegressionModel& model) {
  model.y_scale.resize(ranges.columns());
  std::vector<double> centres(ranges.columns());
  for (Index j = 0; j < ranges.columns(); ++j) {
    model.y_scale[j] = unit_scale(ranges.size(j));
    if (model.intercept) centres[j] = model.y_scale[j] * ranges.mean(j);
  }
  return centres;
}

// The residuals of all the caller's rows, without weights.
void write_callers_residuals(const RegressionModel& model, MatrixView<const double> X,
                             MatrixView<const double> y, MatrixView<double> residuals) {
  Response response;
  response.y = y;
  response.y_scales = model.y_scale.data();
  const PredictionDesign design(model);
  write_residuals(design.of(X), model.x.data(), response, residuals);
}

// `slopes` is given if y has pseudo-observations.
ColumnsFit fit_least_squares(const RegressionProblem& problem, const ColumnSample& sample,
                             VectorView<const double> slopes, MatrixView<double> residuals,
                             RegressionColumns& results) {
  const RegressionOptions& options = problem.options;
  const UsedRows& used = sample.rows;
  ColumnsFit found;
  RegressionModel& model = found.model;
  model = problem.kind;
  model.columns = sample.columns;

  // Choose the basis.
  choose_basis(model, sample.X_ranges);
  // Centring would change the singular values of the columns as given.
  if (!options.scale_columns) std::fill(model.centres.begin(), model.centres.end(), 0.0);
  const std::vector<double> y_centres = choose_y_scales(sample.y_ranges, model);

  // State the problem as one with weights near 1.
  kernels::Design design = design_of(model, problem.X);
  Response response;
  response.y = sample.y;
  response.y_scales = model.y_scale.data();
  response.weights = used.weights;
  response.count = used.count;
  std::optional<WhitenedProblem> whitened;
  if (options.cov) {
    whitened.emplace(design, response, used, options.cov);
    design = whitened->design();
    response = whitened->response();
  }
  const bool has_weights = problem.weights || whitened;
  const WeightRange range =
      has_weights ? check_weights("weights", response.weights, response.y.rows) : WeightRange{1, 1};
  const double weight_root_scale = has_weights ? root_of_weight_scale(range) : 1;
  response.weight_scale = abs2(weight_root_scale);
  require(is_finite(response.weight_scale), "the weights are too small for float64; rescale them");

  // Fit it.
  DesignOptions fit_options;
  fit_options.has_stiff_weights = is_stiff(range);
  fit_options.scale_columns = options.scale_columns;
  if (!whitened) fit_options.y_centres = y_centres.data();
  fit_options.largest_weight = response.weight_scale * range.heaviest;
  const DesignFit fit =
      fit_design(design, response, fit_options, model, residuals.middle_rows(0, response.y.rows));
  if (options.scale_columns && !model.polynomial) {
    found.ambiguous = ambiguous_regressors(model, sample.X_ranges, design, response);
  }

  // Report it in the caller's terms.
  const bool may_differ_in_a_constant = !model.constants.empty() && used.count < problem.X.rows;
  if (whitened || fit_options.has_stiff_weights || may_differ_in_a_constant) {
    write_callers_residuals(model, problem.X, sample.y, residuals);
  }
  const bool is_centred = problem.has_intercept() || spans_constant(problem.X, used);
  Variation variation;
  variation.rss = fit.rss;
  if (fit.explained.size() > 0 && is_centred == model.intercept) {
    variation.total = fit.rss + fit.explained;
  } else {
    const VectorView<const double> ones = whitened ? whitened->ones() : VectorView<const double>{};
    variation.total =
        is_centred ? squares_about_mean(response, ones) : squares_about_zero(response);
  }
  variation.rank = fit.rank;
  variation.count = used.count;
  variation.weight_root_scale = weight_root_scale;
  variation.is_centred = is_centred;
  report_noise(variation, options.known_variance && !slopes, model, results);
  if (options.has_sandwich()) {
    SandwichData data{design, response, residuals.col(0), problem.clusters, slopes, {}};
    if (is_centred) data.y_centre = model.y_scale[0] * sample.y_ranges.mean(0);
    use_sandwich(data, options, model);
  }
  set_outcome(found, report_coefficients(model, fit.determined, results));
  return found;
}

ColumnsFit fit_with_loss(const RegressionProblem& problem, const ColumnSample& sample,
                         MatrixView<double> residuals, RegressionColumns& results) {
  const Index m = problem.X.rows;
  check_weights("weights", sample.rows.weights, m);
  const PseudoObservations pseudo = pseudo_observations(problem, sample);
  if (!pseudo.ok()) return {pseudo, {}, {}};
  const bool needs_weights = sample.rows.weights || pseudo.count < m;
  const UsedRows kept{needs_weights ? vector_view(pseudo.weights) : VectorView<const double>{},
                      pseudo.count};
  std::optional<ColumnRanges> kept_ranges;
  if (kept.count < sample.rows.count) kept_ranges.emplace(problem.X, kept.weights, kept.count);
  const ColumnRanges y_ranges(view(pseudo.y), kept.weights, kept.count);
  const ColumnSample replaced{sample.columns, view(pseudo.y), kept,
                              kept_ranges ? *kept_ranges : sample.X_ranges, y_ranges};
  ColumnsFit fit =
      fit_least_squares(problem, replaced, vector_view(pseudo.slopes), residuals, results);
  write_callers_residuals(fit.model, problem.X, sample.y, residuals);
  report_robust_fit(pseudo.summary, sample.rows, residuals.col(0), fit.model, results);
  return fit;
}

}  // namespace

void RegressionProblem::look_for_own_intercept(const ColumnRanges& ranges, Index rows) {
  has_own_intercept = !kind.polynomial && has_constant_column(ranges, rows);
  if (!has_own_intercept) return;
  if (kind.intercept) kind.constants = constant_values(ranges);
  kind.intercept = false;
  kind.n = ranges.columns();
}

ColumnsFit fit_columns(const RegressionProblem& problem, const ColumnSample& sample,
                       MatrixView<double> residuals, RegressionColumns& results) {
  if (problem.options.robust.is_robust()) return fit_with_loss(problem, sample, residuals, results);
  return fit_least_squares(problem, sample, {}, residuals, results);
}

}  // namespace orthofit
