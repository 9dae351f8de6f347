#include "regression/statistics.hpp"

#include "base/threads.hpp"
#include "base/weights.hpp"
#include "linalg/norms.hpp"
#include "linalg/product.hpp"
#include "regression/model.hpp"
#include "regression/student.hpp"

namespace orthofit {
namespace {

// The product of two powers of two with exponents up to this is exact.
constexpr int kModerateExponent = 500;
constexpr double kModerateScale = 0x1p500;
// A p-value costs about this many operations.
constexpr Index kTailOperations = 1000;

// The sums of squares of one scaled column of y.
class TotalSquares {
 public:
  // `ones` is the intercept's column. It is optional, and all ones without it.
  TotalSquares(const Response& response, Index column, VectorView<const double> ones)
      : response_(response), column_(column), ones_(ones), m_(response.y.rows) {}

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
  double y(Index i) const {
    return has_weight(response_.weights, i) ? response_.y_scales[column_] * response_.y(i, column_)
                                            : 0;
  }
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
  const Index column_;
  const VectorView<const double> ones_;
  const Index m_;
};

// Row j has the part of F that belongs to the caller's coefficient j, up to its scale.
RowMatrix<double> callers_factor(const RegressionModel& model) {
  return uncentred(model, transposed(as_matrix(model.factor, model.n)));
}

// Multiplication by 2^exponent, and division by another power of two, with one rounding at most.
class PowerOfTwo {
 public:
  explicit PowerOfTwo(int exponent)
      : exponent_(exponent),
        is_moderate_(std::abs(exponent) <= kModerateExponent),
        value_(std::ldexp(1.0, exponent)) {}

  double times(double a) const { return is_moderate_ ? value_ * a : std::ldexp(a, exponent_); }
  double times_ratio(double a, double divisor) const {
    const bool is_exact = is_moderate_ && divisor < kModerateScale && divisor > 1 / kModerateScale;
    return is_exact ? value_ / divisor * a : std::ldexp(a, exponent_ - std::ilogb(divisor));
  }

 private:
  int exponent_;
  bool is_moderate_;
  double value_;
};

}  // namespace

Vector<double> squares_about_zero(const Response& response) {
  Vector<double> totals(response.y.cols);
  for (Index j = 0; j < totals.size(); ++j) totals[j] = TotalSquares(response, j, {}).about_zero();
  return totals;
}

Vector<double> squares_about_mean(const Response& response, VectorView<const double> ones) {
  Vector<double> totals(response.y.cols);
  for (Index j = 0; j < totals.size(); ++j)
    totals[j] = TotalSquares(response, j, ones).about_mean();
  return totals;
}

RegressionColumns empty_results(Index n, Index k) {
  RegressionColumns results;
  results.coef.resize(n * k);
  results.std_errors.resize(n * k);
  results.sigma.resize(k);
  results.r2.resize(k);
  results.rss.resize(k);
  results.rank.resize(k);
  results.count.resize(k);
  return results;
}

void report_noise(const Variation& variation, bool known_variance, RegressionModel& model,
                  RegressionColumns& results) {
  const Index k = model.outputs();
  const double freedom = double(variation.count - variation.rank);
  const double inverse_root_freedom = freedom > 0 ? 1 / std::sqrt(freedom) : kNan;
  const double inverse_root_scale = 1 / variation.weight_root_scale;
  model.freedom = known_variance ? kInfinity : freedom;
  model.deviation.resize(k);
  model.noise.resize(k);
  model.f_statistic.resize(k);
  model.residual_freedom = freedom;
  model.test_freedom = freedom;
  model.tested = double(variation.rank - intercept_columns(variation.is_centred));
  const double f_factor = freedom > 0 && model.tested > 0 ? freedom / model.tested : kNan;
  for (Index j = 0; j < k; ++j) {
    const double rss = variation.rss[j];
    const double total = variation.total[j];
    const double root_rss = std::sqrt(rss);
    const double unit = 1 / model.y_scale[j];
    const double deviation =
        root_rss * inverse_root_freedom * unit;  // sigma for the scaled weights
    const double sigma = deviation * inverse_root_scale;
    const Index column = column_of(model, j);
    results.rss[column] = abs2(root_rss * unit * inverse_root_scale);
    results.sigma[column] = sigma;
    results.r2[column] = total > 0 ? std::max(0.0, 1 - rss / total) : kNan;
    results.rank[column] = variation.rank;
    results.count[column] = variation.count;
    model.deviation[j] = known_variance ? variation.weight_root_scale : deviation;
    model.noise[j] = known_variance ? 1 : sigma;
    model.f_statistic[j] = f_factor * (std::max(0.0, total - rss) / rss);
  }
}

Outcome report_coefficients(const RegressionModel& model, const std::vector<bool>& determined,
                            RegressionColumns& results) {
  Outcome outcome;
  const Index k = model.outputs();
  const Index all_columns = Index(results.sigma.size());
  const RowMatrix<double> scaled_coef = uncentred(model, as_pair_rows(model.x, k));
  const RowMatrix<double> factor = callers_factor(model);
  for (Index i = 0; i < model.n; ++i) {
    const PowerOfTwo scale(column_exponent(model, i));
    const bool is_determined = determined.empty() || determined[i];
    const double norm = is_determined ? safe_norm(factor.row(i)) : kNan;
    double* const coef = &results.coef[i * all_columns];
    double* const errors = &results.std_errors[i * all_columns];
    for (Index j = 0; j < k; ++j) {
      const Index column = column_of(model, j);
      coef[column] = scale.times_ratio(scaled_coef(i, j), model.y_scale[j]);
      errors[column] = scale.times(model.deviation[j] * norm);
      if (is_finite(coef[column])) continue;
      set_no_solution(outcome, entry_name_in_vectors("coef", i, column, all_columns),
                      " is too large for float64; shift or rescale the data");
    }
  }
  return outcome;
}

void report_robust_fit(const RobustSummary& summary, const UsedRows& rows,
                       VectorView<const double> residuals, RegressionModel& model,
                       RegressionColumns& results) {
  const Index column = column_of(model, 0);
  const Index k = Index(results.sigma.size());
  double rss = 0;
  for (Index i = 0; i < residuals.size; ++i) {
    if (has_weight(rows.weights, i)) rss += weight_of(rows.weights, i) * abs2(residuals[i]);
    results.inliers[i * k + column] = summary.inliers[i];
  }
  results.rss[column] = rss;
  results.sigma[column] = *summary.sigma;
  results.count[column] = rows.count;
  model.noise[0] = *summary.sigma;
}

RegressionModel report_failure(const RegressionModel& kind, const std::vector<Index>& columns,
                               RegressionColumns& results) {
  const Index n = kind.n, k = Index(columns.size());
  const Index all_columns = Index(results.sigma.size());
  for (const Index column : columns) {
    for (Index i = 0; i < n; ++i) {
      results.coef[i * all_columns + column] = kNan;
      results.std_errors[i * all_columns + column] = kNan;
    }
    for (auto* values : {&results.sigma, &results.r2, &results.rss}) (*values)[column] = kNan;
    results.rank[column] = -1;
    results.count[column] = 0;
    for (size_t i = column; i < results.inliers.size(); i += all_columns)
      results.inliers[i] = false;
  }
  RegressionModel model = kind;
  model.columns = columns;
  model.scales.assign(columns_of_X(kind), 1.0);
  model.centres.assign(columns_of_X(kind), 0.0);
  model.factor.assign(2 * n * n, 0.0);
  model.sizes.assign(n, 1.0);
  model.x.assign(2 * n * k, kNan);
  model.y_scale.assign(k, 1.0);
  for (auto* values : {&model.deviation, &model.noise, &model.f_statistic}) values->assign(k, kNan);
  return model;
}

void compiled::model_levels(const std::vector<RegressionModel>& models, double* noise,
                            double* freedom) {
  checked_output_count(models);
  for (const RegressionModel& model : models) {
    for (Index j = 0; j < model.outputs(); ++j) {
      noise[column_of(model, j)] = model.noise[j];
      freedom[column_of(model, j)] = model.freedom;
    }
  }
}

void compiled::model_tests(const std::vector<RegressionModel>& models, const double* r2,
                           double* adjusted_r2, double* f_statistic, double* f_p_value) {
  checked_output_count(models);
  InterruptPacer pacer;
  for (const RegressionModel& model : models) {
    const bool has_test = !model.f_statistic.empty() && model.residual_freedom > 0;
    const double freedom_ratio = has_test ? 1 + model.tested / model.residual_freedom : kNan;
    for (Index j = 0; j < model.outputs(); ++j) {
      pacer.count(kTailOperations);
      const Index column = column_of(model, j);
      adjusted_r2[column] = 1 - (1 - r2[column]) * freedom_ratio;
      f_statistic[column] = has_test ? model.f_statistic[j] : kNan;
      f_p_value[column] = f_tail(f_statistic[column], model.tested, model.test_freedom);
    }
  }
}

void compiled::p_values(const std::vector<RegressionModel>& models, MatrixView<const double> coef,
                        MatrixView<const double> std_errors, double* values) {
  const Index k = checked_output_count(models);
  const Index n = models[0].n;
  require_shape("coef", coef, n, k);
  require_shape("std_errors", std_errors, n, k);
  InterruptPacer pacer;
  for (const RegressionModel& model : models) {
    for (Index j = 0; j < model.outputs(); ++j) {
      pacer.count(kTailOperations * n);
      const Index column = column_of(model, j);
      for (Index i = 0; i < n; ++i) {
        const double ratio = coef(i, column) / std_errors(i, column);
        values[i * k + column] = two_sided_tail(ratio, model.freedom);
      }
    }
  }
}

void compiled::covariances(const std::vector<RegressionModel>& models,
                           MatrixView<const double> std_errors, double* values) {
  const Index k = checked_output_count(models);
  const Index n = models[0].n;
  require_shape("std_errors", std_errors, n, k);
  InterruptPacer pacer;
  for (const RegressionModel& model : models) {
    Matrix<double> F = callers_factor(model).transpose();
    normalise_columns(out(F));
    const Matrix<double> correlation = adjoint_product(F, F);
    for (Index a = 0; a < n; ++a) {
      pacer.count(n * model.outputs());
      // Only one triangle is read, so that the result is exactly symmetric.
      for (Index b = 0; b <= a; ++b) {
        for (Index j = 0; j < model.outputs(); ++j) {
          const Index column = column_of(model, j);
          const double entry = std_errors(b, column) * correlation(b, a) * std_errors(a, column);
          values[(a * n + b) * k + column] = entry;
          values[(b * n + a) * k + column] = entry;
        }
      }
    }
  }
}

}  // namespace orthofit
