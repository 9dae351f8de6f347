// Linear and polynomial regression (Yang, Lecture 9), with the usual statistics. For m observations
// y, a matrix A of n regressors and rank r, and weights W, the coefficients x minimise
//
//   rss = (y - A x)^T W (y - A x).
//
// Their covariance is sigma^2 (A^T W A)^-1, where sigma^2 = rss / (m - r) unless it is known to be
// 1. With a covariance of the noise, W is its inverse (generalised least squares).
//
// The steps are to choose the rows (sample.hpp) and a centred basis (design.hpp), to fit in that
// basis (fit.hpp), and to express the result in the caller's columns and units.
#include "base/weight_classes.hpp"
#include "base/weights.hpp"
#include "least_squares/whitening.hpp"
#include "linalg/norms.hpp"
#include "linalg/product.hpp"
#include "regression/columns.hpp"
#include "regression/fit.hpp"
#include "regression/sample.hpp"
#include "regression/student.hpp"

namespace orthofit {
namespace {

// Soon after this degree, no coefficient of a power fits in float64.
constexpr Index kMaxDegree = 500;

void check_shapes(const char* name, MatrixView<const double> X, VectorView<const double> y,
                  const RegressionOptions& options) {
  const Index m = X.rows;
  const VectorView<const double> weights = options.weights;
  require(m > 0, name, " is empty: it has no rows");
  require(y.size == m, "y has ", y.size, " entries, but ", name, " has ", m);
  require(!(weights && options.cov), "give only one of weights and cov");
  if (weights) require_size("weights", weights.size, m);
  if (options.cov) check_noise_matrix_shape("cov", options.cov.rows, options.cov.cols, m);
}

// The memory that a fit of n coefficients to X needs, whatever the values of the data. It is
// the largest of three stages: the choice of the rows, their whitening, and the fit.
double regression_bytes(MatrixView<const double> X, Index n, const RegressionOptions& options) {
  // The triangle, F, the change of basis, the covariance and the copies between them, of which one
  // in double-double counts twice.
  constexpr double kSquareMatrices = 15;
  const double m = double(X.rows);
  const double fit = kSquareMatrices * sizeof(double) * abs2(double(n));
  // Two matrices the size of cov, and the design before and after whitening.
  const double whitening = options.cov ? 2 * sizeof(double) * m * (m + double(X.cols)) : 0;
  const bool may_drop_rows = options.weights || options.drop_missing;
  const double list_of_rows = may_drop_rows ? sizeof(Index) * m : 0;
  const double copy = options.drop_missing ? stored_problem_bytes(X.rows, X.cols) : 0;
  return std::max({copy + list_of_rows, whitening, fit});
}

// Generalised least squares as weighted least squares: the rows of a design and its y, transformed
// so that their noise is uncorrelated.
class WhitenedProblem {
 public:
  WhitenedProblem(const kernels::Design& design, const Response& response,
                  MatrixView<const double> cov)
      : n_(design.n), whitening_(options_with(cov), design.X.rows), scales_(n_, 1.0), centres_(n_) {
    RowMatrix<double> rows(design.X.rows, n_ + 2);
    rows.leftCols(n_) = stored_design(design);
    rows.col(n_) = response.scaled_y();
    rows.col(n_ + 1).setOnes();
    rows_ = whitening_.apply(view(rows));
  }

  // The whitened columns, with nothing more done to them.
  kernels::Design design() const {
    kernels::Design design;
    design.X = view(rows_.leftCols(n_));
    design.n = n_;
    design.intercept = false;
    design.polynomial = false;
    design.scales = scales_.data();
    design.centres = centres_.data();
    design.stretch = 1;
    return design;
  }

  Response response() const {
    Response response;
    response.y = view(rows_).col(n_);
    response.weights = whitening_.weights();
    return response;
  }

  // What a column of ones becomes.
  VectorView<const double> ones() const { return view(rows_).col(n_ + 1); }

 private:
  static LstsqOptions options_with(MatrixView<const double> cov) {
    LstsqOptions options;
    options.cov = cov;
    return options;
  }

  Index n_;
  Whitening<double> whitening_;
  std::vector<double> scales_, centres_;
  RowMatrix<double> rows_;  // [A y 1]
};

// A constant column of X takes the place of the intercept.
void use_own_intercept(RegressionModel& model, const ColumnRanges& ranges) {
  if (model.intercept) model.constants = constant_values(ranges);
  model.intercept = false;
  model.n = Index(ranges.mean.size());
}

// A power of two whose square brings the geometric middle of the weights near 1. The fourth roots
// are taken apart, since the product of the ends could overflow.
double root_of_weight_scale(WeightRange range) {
  constexpr double kFourthRoot = 0.25;
  return unit_scale(std::pow(range.lightest, kFourthRoot) * std::pow(range.heaviest, kFourthRoot));
}

// The scaled total sum of squares of r2: the rss of a model with no columns, or with the intercept
// alone.
class TotalSquares {
 public:
  // `ones` is the intercept's column. It is optional, and all ones without it.
  TotalSquares(const Response& response, VectorView<const double> ones)
      : response_(response), ones_(ones), m_(response.y.size) {}

  double about_zero() const { return about(0, 0); }

  double about_mean() const {
    // Measured from the heaviest row, the mean has no rounding error that its weight would magnify.
    const Index heaviest = heaviest_row();
    const double origin = y(heaviest) / one(heaviest);
    double moment = 0;
    double mass = 0;
    for (Index i = 0; i < m_; ++i) {
      moment += weight(i) * one(i) * (y(i) - origin * one(i));
      mass += weight(i) * abs2(one(i));
    }
    return about(origin, moment / mass);
  }

 private:
  double y(Index i) const { return response_.y_scale * response_.y[i]; }
  double one(Index i) const { return ones_ ? ones_[i] : 1; }
  double weight(Index i) const {
    return response_.weights ? response_.weight_scale * response_.weights[i] : 1;
  }

  Index heaviest_row() const {
    if (!response_.weights) return 0;
    const auto mass = [&](Index i) { return weight(i) * abs2(one(i)); };
    Index heaviest = 0;
    for (Index i = 1; i < m_; ++i) {
      if (mass(i) > mass(heaviest)) heaviest = i;
    }
    return heaviest;
  }

  // About origin + offset, which are subtracted in turn.
  double about(double origin, double offset) const {
    double total = 0;
    for (Index i = 0; i < m_; ++i) {
      const double from_origin = y(i) - origin * one(i);
      total += weight(i) * abs2(from_origin - offset * one(i));
    }
    return total;
  }

  const Response response_;
  const VectorView<const double> ones_;
  const Index m_;
};

// The scaled residuals of all the caller's rows, without weights.
void write_callers_residuals(const RegressionModel& model, MatrixView<const double> X,
                             VectorView<const double> y, double* residuals) {
  Response response;
  response.y = y;
  response.y_scale = model.y_scale;
  const PredictionDesign design(model);
  write_residuals(design.of(X), model.x, response, residuals);
}

void unscale_residuals(const RegressionModel& model, MatrixView<const double> X,
                       const RegressionOptions& options, double* residuals) {
  for (Index i = 0; i < X.rows; ++i) {
    residuals[i] /= model.y_scale;
    // A column without a share in the fit does not pass its NaN on.
    if (options.drop_missing && map(X.row(i)).hasNaN()) residuals[i] = kNan;
  }
}

// Sets rss, sigma and what the model needs for intervals. The rank and the count must be set.
void report_noise(double scaled_rss, double weight_root_scale, const RegressionOptions& options,
                  RegressionSummary& summary) {
  RegressionModel& model = summary.model;
  const double freedom = double(summary.count - summary.rank);
  // This is sigma for the scaled weights.
  const double deviation = freedom > 0 ? std::sqrt(scaled_rss / freedom) / model.y_scale : kNan;
  summary.rss = abs2(std::sqrt(scaled_rss) / model.y_scale / weight_root_scale);
  summary.sigma = deviation / weight_root_scale;
  if (options.known_variance) {
    model.deviation = weight_root_scale;
    model.noise = 1;
    model.freedom = kInfinity;
  } else {
    model.deviation = deviation;
    model.noise = summary.sigma;
    model.freedom = freedom;
  }
}

// It reads only the upper triangle of the correlations, so that the result is exactly symmetric.
std::vector<double> covariance_of(const std::vector<double>& std_errors,
                                  const Matrix<double>& correlation) {
  const Index n = correlation.rows();
  std::vector<double> covariance(n * n);
  for (Index j = 0; j < n; ++j) {
    for (Index i = 0; i <= j; ++i) {
      const double entry = std_errors[i] * correlation(i, j) * std_errors[j];
      covariance[i * n + j] = entry;
      covariance[j * n + i] = entry;
    }
  }
  return covariance;
}

// Sets the caller's coefficients, S x up to their scales, with their errors and p-values.
void report_coefficients(const std::vector<bool>& determined, RegressionSummary& summary) {
  const RegressionModel& model = summary.model;
  const Index n = model.n;
  const Pairs S = basis_change(model);
  const PairsView S_transposed = as_matrix(S, n).transposed();
  const Pairs scaled_coef = pair_product(as_row(model.x, n), S_transposed);
  const Pairs factor = pair_product(as_matrix(model.factor, n), S_transposed);
  Matrix<double> F = map(as_matrix(factor, n).high);
  const Vector<double> norms = normalise_columns(out(F));

  for (Index j = 0; j < n; ++j) {
    const int exponent = column_exponent(model, j);
    const double coef = std::ldexp(high_part(scaled_coef, j), exponent - std::ilogb(model.y_scale));
    const double error = determined[j] ? std::ldexp(model.deviation * norms[j], exponent) : kNan;
    summary.coef.push_back(coef);
    summary.std_errors.push_back(error);
    summary.p_values.push_back(two_sided_tail(coef / error, model.freedom));
    if (!is_finite(coef)) {
      set_no_solution(summary, "coef[", j, "] is too large for float64; shift or rescale the data");
    }
  }
  summary.covariance = covariance_of(summary.std_errors, adjoint_product(F, F));
}

// `kind` has only its n, intercept and polynomial set.
RegressionSummary fit_model(RegressionModel kind, MatrixView<const double> X,
                            VectorView<const double> y, const RegressionOptions& options,
                            double* residuals) {
  check_shapes(regressor_name(kind), X, y, options);
  require_memory("the regression", regression_bytes(X, kind.n, options));
  const Sample sample(kind, X, y, options);
  const Index m = sample.X.rows;
  RegressionSummary summary;
  summary.model = std::move(kind);
  RegressionModel& model = summary.model;

  // Choose the basis.
  const ColumnRanges ranges = ranges_of(sample.X);
  const bool has_own_intercept = !model.polynomial && has_constant_column(ranges, m);
  if (has_own_intercept) use_own_intercept(model, ranges);
  choose_basis(model, ranges);
  // Centring would change the singular values of the columns as given.
  if (!options.scale_columns) std::fill(model.centres.begin(), model.centres.end(), 0.0);
  model.y_scale = unit_scale(map(sample.y).cwiseAbs().maxCoeff());

  // State the problem as one with weights near 1.
  kernels::Design design = design_of(model, sample.X);
  Response response;
  response.y = sample.y;
  response.weights = sample.weights;
  response.y_scale = model.y_scale;
  std::optional<WhitenedProblem> whitened;
  if (sample.cov) {
    whitened.emplace(design, response, sample.cov);
    design = whitened->design();
    response = whitened->response();
  }
  const WeightRange range = check_weights("weights", response.weights, m);
  const double weight_root_scale = response.weights ? root_of_weight_scale(range) : 1;
  response.weight_scale = abs2(weight_root_scale);
  require(is_finite(response.weight_scale), "the weights are too small for float64; rescale them");

  // Fit it.
  DesignOptions fit_options;
  fit_options.has_stiff_weights = is_stiff(range);
  fit_options.scale_columns = options.scale_columns;
  const DesignFit fit = fit_design(design, response, fit_options, model, residuals);
  if (options.scale_columns && !model.polynomial) {
    summary.ambiguous_columns = ambiguous_regressors(model, ranges, design, response);
  }

  // Report it in the caller's terms.
  const bool has_callers_residuals = m == X.rows && !whitened && !fit_options.has_stiff_weights;
  if (!has_callers_residuals) write_callers_residuals(model, X, y, residuals);
  unscale_residuals(model, X, options, residuals);
  const bool is_centred = model.intercept || has_own_intercept || spans_constant(sample.X);
  const TotalSquares squares(response, whitened ? whitened->ones() : VectorView<const double>{});
  const double total = is_centred ? squares.about_mean() : squares.about_zero();
  summary.r2 = total > 0 ? std::max(0.0, 1 - fit.rss / total) : kNan;
  summary.rank = fit.rank;
  summary.count = m;
  report_noise(fit.rss, weight_root_scale, options, summary);
  report_coefficients(fit.determined, summary);
  return summary;
}

}  // namespace

RegressionSummary compiled::regress(MatrixView<const double> X, VectorView<const double> y,
                                    const RegressionOptions& options, double* residuals) {
  RegressionModel kind;
  kind.intercept = options.intercept;
  kind.n = intercept_columns(options.intercept) + X.cols;
  require(kind.n > 0, "X is empty: it has no columns, and there is no intercept");
  return fit_model(kind, X, y, options, residuals);
}

RegressionSummary compiled::polyfit(VectorView<const double> t, VectorView<const double> y,
                                    Index degree, const RegressionOptions& options,
                                    double* residuals) {
  require(degree >= 0 && degree <= kMaxDegree, "degree is ", degree, "; it must be from 0 to ",
          kMaxDegree);
  require(options.intercept, "a polynomial always has an intercept");
  require(options.scale_columns, "a polynomial's columns are always scaled");
  RegressionModel kind;
  kind.polynomial = true;
  kind.n = degree + 1;
  return fit_model(kind, as_column(t), y, options, residuals);
}

}  // namespace orthofit
