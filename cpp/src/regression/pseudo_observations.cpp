#include "regression/pseudo_observations.hpp"

#include "linalg/norms.hpp"
#include "linalg/product.hpp"
#include "linalg/rank.hpp"
#include "optim/robust.hpp"

namespace orthofit {
namespace {

// A polynomial's basis spans the sites up to this many median distances from their median. That is
// all of them unless some lie far out, which would squeeze the others into a point.
constexpr double kSiteReach = 10;

// Where the rows that count leave a coefficient open, the rejected ones decide it, with at most
// this factor. It is too small for them to move any other.
constexpr double kFaintFactor = 1e-8;

// Mostly this many rows already show that the columns are independent.
constexpr Index kRowsForRank = 100;

// If y is rounded so coarsely that this share of it has one value, that value would pass for an
// exact fit. The noise is then taken as at least half a step, so that the next values are inliers.
constexpr double kCoarseShare = 1.0 / 3;
constexpr double kLeastSigmaPerStep = 0.5;
constexpr double kStepTolerance = 1e-3;  // of steps that are equal but for rounding

// Of one column, such that outliers change neither.
struct RobustRange {
  RobustRange(VectorView<const double> column, bool is_centred) {
    if (is_centred) centre = median_of(column);
    const Vector<double> offsets = map(column).array() - centre;
    spread = median_size(offsets);
    // Most of a dummy variable is at its median.
    const Index others = (offsets.array() != 0).count();
    if (spread == 0 && others > 0) spread = (offsets / double(others)).lpNorm<1>();
  }

  double centre = 0;
  double spread = 0;
};

// NaN comes only from overflow.
double within_reach(double entry) {
  return std::abs(entry) <= kFarthestOutlier ? entry : std::copysign(kFarthestOutlier, entry);
}

// The step of a coarsely rounded y, from its offsets from the median, or else 0. The nearest other
// value is a step away if it differs by a whole `one`, or if a third value continues the sequence.
double rounding_step(const Vector<double>& offsets, double one) {
  const auto sizes = offsets.array().abs();
  if (double((sizes == 0).count()) < kCoarseShare * double(offsets.size())) return 0;
  const double step = (sizes > 0).select(sizes, kInfinity).minCoeff();
  if (!is_finite(step)) return 0;
  const auto has_value = [&](double steps) {
    return ((offsets.array() / step - steps).abs() < kStepTolerance).any();
  };
  const bool has_third = (has_value(-1) && has_value(1)) || has_value(-2) || has_value(2);
  return step == one || has_third ? step : 0;
}

// Those with an entry other than 0, if they are a minority.
std::vector<Index> rows_of_sparse_column(const Eigen::Ref<const Vector<double>>& column) {
  std::vector<Index> rows;
  if (2 * (column.array() != 0).count() >= column.size()) return rows;
  for (Index i = 0; i < column.size(); ++i) {
    if (column[i] != 0) rows.push_back(i);
  }
  return rows;
}

// In ascending order. Each row counts alike, so that an outlier cannot make the columns parallel.
std::vector<Index> independent_columns(MatrixView<const double> A) {
  const Vector<double> weights = map(A).rowwise().squaredNorm().cwiseMax(1.0).cwiseInverse();
  Triangle<double> triangle(A.cols, 0);
  triangle.add(A, {}, vector_view(weights));
  Matrix<double> R = map(triangle.R());
  normalise_columns(out(R));
  const TruncatedQr<double> qr = truncated_qr(std::move(R), A.cols, default_rcond(A.rows, A.cols));
  std::vector<Index> basic(qr.order.begin(), qr.order.begin() + qr.rank());
  std::sort(basic.begin(), basic.end());
  return basic;
}

// Moves a basis from the means and ranges of the columns to their medians.
void resist_outliers(const RegressionProblem& problem, MatrixView<const double> X,
                     const ColumnRanges& ranges, RegressionModel& basis) {
  for (Index j = 0; j < X.cols; ++j) {
    const RobustRange range(X.col(j), problem.has_intercept() && !ranges.is_constant(j));
    basis.scales[j] = unit_scale(range.spread);
    basis.centres[j] = basis.scales[j] * range.centre;
    if (!basis.polynomial) continue;
    const double reach = kSiteReach * range.spread;
    const double low = basis.scales[j] * std::max(ranges.least(j), range.centre - reach);
    const double high = basis.scales[j] * std::min(ranges.most(j), range.centre + reach);
    basis.centres[j] = (low + high) / 2;
    basis.stretch = high > low ? 2 / (high - low) : 1;
  }
}

// The rows that are used, in a basis of their own. Only the fitted values leave it.
class RobustRegression final : public RobustProblem {
 public:
  RobustRegression(const RegressionProblem& problem, const ColumnSample& sample) {
    const UsedRows& used = sample.rows;
    size = used.count;
    unknowns = problem.kind.n;
    // The design, a copy of the rows that are used, and six vectors.
    require_memory("a robust regression", sizeof(double) * double(size) * double(2 * unknowns + 6) +
                                              robust_bytes(size, unknowns, terms));
    if (used.count == problem.X.rows) {
      store_design(problem, problem.X, sample.X_ranges);
    } else {
      store_design(problem, view(used.first_of(problem.X, size)), sample.X_ranges);
    }
    drop_dependent_columns();
    store_y(used.first_of(sample.y, size), problem.has_intercept());
    if (used.weights) store_weights(used.first_of(as_column(used.weights), size));
    x_.setZero(unknowns);
    errors_ = y_;
  }

  // It solves for the step from the latest fit, which also refines that.
  Outcome refit(const Vector<double>& factors, Vector<double>& residuals) override {
    Vector<double> step(unknowns);
    LstsqSummary summary = solve(factors, step);
    if (summary.ok() && summary.rank < unknowns) summary = solve(with_faint_rows(factors), step);
    if (!summary.ok()) return summary;
    x_ += step;
    errors_ = y_;
    multiply<double>(view(A_), view(x_), out(errors_), subtract_product());
    residuals = errors_;
    if (has_weights()) residuals.array() *= roots_.array();
    return summary;
  }

  void write_equation(Index datum, double* row) const override {
    const double root = has_weights() ? roots_[datum] : 1;
    for (Index j = 0; j < unknowns; ++j) row[j] = root * A_(datum, j);
    row[unknowns] = root * y_[datum];
  }

  // The search sees few of the rows of a rare dummy variable, if any. So each coefficient of a
  // column that is mostly 0 is tried at the median of what its rows ask (Maronna and Yohai, 2000).
  void improve_start(Vector<double>& residuals, double cutoff) const override {
    const auto merit = [&](const Vector<double>& r) { return tukey_roots(r, cutoff).cube().sum(); };
    for (Index j = 0; j < unknowns; ++j) {
      const std::vector<Index> rows = rows_of_sparse_column(A_.col(j));
      if (rows.empty()) continue;
      Vector<double> entries = A_(rows, j);
      if (has_weights()) entries.array() *= roots_(rows).array();
      const Vector<double> before = residuals(rows);
      const Vector<double> steps = before.cwiseQuotient(entries).unaryExpr(&within_reach);
      const Vector<double> after = before - median_of(vector_view(steps)) * entries;
      if (merit(after) > merit(before)) residuals(rows) = after.unaryExpr(&within_reach);
    }
  }

  // Each fitted value plus this share of its residual, in the caller's units.
  Vector<double> fitted_plus(const Vector<double>& shares) const {
    Vector<double> values = shares.cwiseProduct(errors_);
    multiply<double>(view(A_), view(x_), out(values), add_product());
    return y_centre_ + values.array() / y_scale_;
  }

 private:
  bool has_weights() const { return roots_.size() > 0; }

  void store_design(const RegressionProblem& problem, MatrixView<const double> X,
                    const ColumnRanges& ranges) {
    // Huber's loss does not resist outliers in X anyway.
    const bool may_reject_rows = problem.options.robust.loss == Loss::tukey;
    RegressionModel basis = problem.kind;
    choose_basis(basis, ranges);
    if (may_reject_rows) resist_outliers(problem, X, ranges, basis);
    const kernels::Design design = design_of(basis, X);
    entries_.resize(size * unknowns);
    new (&A_) Stored(entries_.data(), size, unknowns);
    for_each_block(design, unknowns, [&](const Block& block) {
      auto rows = A_.middleRows(block.first_row, block.room.rows);
      rows = map(block.write(design, 0));
      if (may_reject_rows) rows = rows.unaryExpr(&within_reach);
    });
  }

  // They would make the samples singular, and the noise level too large.
  void drop_dependent_columns() {
    const Index probed = std::min(size, kRowsForRank + 2 * unknowns);
    std::vector<Index> basic = independent_columns(every_nth_row(view(A_), size / probed, probed));
    if (Index(basic.size()) < unknowns && probed < size) basic = independent_columns(view(A_));
    if (basic.empty()) basic = {0};
    unknowns = Index(basic.size());
    for (Index j = 0; j < unknowns; ++j) A_.col(j) = A_.col(basic[j]);
    new (&A_) Stored(entries_.data(), size, unknowns);
  }

  void store_y(const RowMatrix<double>& y, bool is_centred) {
    y_centre_ = is_centred ? median_of(view(y).col(0)) : 0;
    y_ = y.col(0).array() - y_centre_;
    const double spread = median_size(y_);
    y_scale_ = unit_scale(spread > 0 ? spread : std::abs(y_centre_));
    y_ = (y_scale_ * y_).unaryExpr(&within_reach);
    unit = 1 / y_scale_;
    if (is_centred) least_sigma = kLeastSigmaPerStep * rounding_step(y_, y_scale_);
    resolution = y_scale_ * robust_resolution(spread, std::abs(y_centre_));
  }

  void store_weights(const RowMatrix<double>& weights) {
    const double usual = median_of(view(weights).col(0));
    roots_ = (weights.col(0).cwiseSqrt() / std::sqrt(usual)).cwiseMin(kFarthestOutlier);
    unit *= std::sqrt(usual);
  }

  LstsqSummary solve(const Vector<double>& factors, Vector<double>& step) {
    if (has_weights()) weights_ = factors.cwiseProduct(roots_.cwiseAbs2());
    LstsqOptions options;
    options.weights = vector_view(has_weights() ? weights_ : factors);
    double rss;
    return compiled::lstsq(view(A_), view(errors_), options, out(step), &rss);
  }

  // The factors fall as 1 / r^2, so that no rejected row has more than a faint cost.
  Vector<double> with_faint_rows(const Vector<double>& factors) const {
    const Eigen::ArrayXd sizes = errors_.array().square() + A_.rowwise().squaredNorm().array();
    return (factors.array() > 0).select(factors, kFaintFactor / sizes.max(1.0));
  }

  using Stored = Eigen::Map<Matrix<double>>;

  Buffer<double> entries_;
  Stored A_{nullptr, 0, 0};
  Vector<double> y_;
  double y_centre_ = 0;
  double y_scale_ = 1;
  Vector<double> roots_;  // of the weights over their median; empty without weights
  Vector<double> weights_;
  Vector<double> x_;
  Vector<double> errors_;  // y - A x
};

}  // namespace

PseudoObservations pseudo_observations(const RegressionProblem& problem,
                                       const ColumnSample& sample) {
  const Index m = problem.X.rows;
  const VectorView<const double> weights = sample.rows.weights;
  RobustRegression regression(problem, sample);
  RobustOptions options = problem.options.robust;
  if (problem.options.known_variance && !options.sigma) options.sigma = 1;
  const RobustFit fit = fit_robustly(regression, options);
  PseudoObservations pseudo;
  set_outcome(pseudo, fit);
  if (!pseudo.ok()) return pseudo;

  const RobustErrors errors(fit, regression.unknowns);
  const Vector<double> values = regression.fitted_plus(errors.gain * fit.factors);
  pseudo.y.setZero(m);
  pseudo.weights.setZero(m);
  pseudo.slopes.setZero(m);
  for (Index i = 0, datum = -1; i < m; ++i) {
    if (!has_weight(weights, i)) continue;
    ++datum;
    if (fit.factors[datum] == 0) continue;
    pseudo.y[i] = values[datum];
    pseudo.weights[i] = weight_of(weights, i);
    pseudo.slopes[i] = loss_slope(fit.loss, fit.factors[datum]) / errors.mean_slope;
  }
  pseudo.count = errors.count;
  pseudo.summary = fit.summary(regression.unit, weights, m);
  return pseudo;
}

}  // namespace orthofit
