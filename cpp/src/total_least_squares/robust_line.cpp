// fit_line under a robust loss. A point's residual is its height above the line over the standard
// deviation of that height, so its square is the point's share of the cost.
#include "optim/robust.hpp"
#include "total_least_squares/line.hpp"

namespace orthofit {
namespace {

constexpr Index kLineUnknowns = 2;
constexpr Index kLineTerms = 3;  // the height, and the two parts of its error

// The points of positive weight, centred on their medians and scaled by their spread.
class RobustLine final : public RobustProblem {
 public:
  RobustLine(const kernels::LinePoints& all, VectorView<const double> is_used, bool first_order)
      : given_(all, is_used), weighted_(given_), first_order_(first_order) {
    size = given_.table.rows();
    unknowns = kLineUnknowns;
    terms = kLineTerms;
    x_ = Scaled(given_.table.col(ChosenPoints::kX), given_.table.col(ChosenPoints::kXWeights));
    y_ = Scaled(given_.table.col(ChosenPoints::kY), given_.table.col(ChosenPoints::kYWeights));
    const double usual_deviation =
        std::hypot(median_size(x_.deviations), median_size(y_.deviations));
    x_.deviations /= usual_deviation;
    y_.deviations /= usual_deviation;
    unit = 1 / usual_deviation;
    resolution = robust_resolution(
        1, std::max(x_.scale * std::abs(x_.centre), y_.scale * std::abs(y_.centre)));
  }

  Outcome refit(const Vector<double>& factors, Vector<double>& residuals) override {
    for (const Index column : {ChosenPoints::kXWeights, ChosenPoints::kYWeights}) {
      weighted_.table.col(column) = given_.table.col(column).cwiseProduct(factors);
    }
    line = least_squares_line(weighted_.points(), {/*is_noise_known=*/true, first_order_});
    const double slope = line.slope * y_.scale / x_.scale;
    const double height = y_.scale * (std::fma(line.slope, x_.centre, line.intercept) - y_.centre);
    const auto correlation = given_.table.col(ChosenPoints::kCorrelation).array();
    const auto along = slope * x_.deviations.array();
    const auto up = y_.deviations.array();
    const auto variances = up.square() + along * (along - 2 * correlation * up);
    residuals = (y_.values.array() - height - slope * x_.values.array()) / variances.sqrt();
    return line;
  }

  // The further rows are the parts of the height's error that two independent errors make.
  void write_equation(Index i, double* rows) const override {
    const double correlation = given_.table(i, ChosenPoints::kCorrelation);
    const double apart = std::sqrt(1 - abs2(correlation));
    Eigen::Map<Eigen::Matrix<double, 3, 3, Eigen::RowMajor>> equations(rows);
    equations.row(0) << 1, x_.values[i], y_.values[i];
    equations.row(1) << 0, x_.deviations[i], correlation * y_.deviations[i];
    equations.row(2) << 0, 0, apart * y_.deviations[i];
  }

  LineFit line;  // the latest, with the errors that its weights imply

 private:
  struct Scaled {
    Scaled() = default;
    Scaled(const Vector<double>& given, const Vector<double>& weights)
        : centre(median_of(vector_view(given))), values(given.array() - centre) {
      const double spread = median_size(values);
      scale = unit_scale(spread > 0 ? spread : values.lpNorm<Eigen::Infinity>());
      values = (scale * values).cwiseMax(-kFarthestOutlier).cwiseMin(kFarthestOutlier);
      deviations = scale * weights.array().rsqrt();
    }

    double centre = 0;
    double scale = 1;
    Vector<double> values, deviations;
  };

  const ChosenPoints given_;
  ChosenPoints weighted_;
  const bool first_order_;
  Scaled x_, y_;
};

}  // namespace

LineFit robust_line(const kernels::LinePoints& points, const LineOptions& options) {
  const Index m = points.x.size;
  constexpr double kNumbersPerPoint = 20;  // two tables, the scaled points, and those of the search
  require_memory("a robust line", kNumbersPerPoint * sizeof(double) * double(m) +
                                      robust_bytes(m, kLineUnknowns, kLineTerms));
  check_line_values(points);
  const Vector<double> is_used = map(points.x_weights).cwiseMin(map(points.y_weights));
  const Index count = (is_used.array() > 0).count();
  require(count >= 2, "a line needs 2 points of positive weight, and there are ", count);

  RobustLine problem(points, vector_view(is_used), options.first_order);
  const RobustFit fit = fit_robustly(problem, options.robust);
  LineFit line = problem.line;
  set_outcome(line, fit);
  if (!fit.ok()) return line;
  const double deviation = problem.unit * RobustErrors(fit, problem.unknowns).deviation;
  for (double& error : line.std_errors) error *= deviation;
  for (double& entry : line.covariance) entry *= abs2(deviation);
  line.cost = fit.cost;
  line.robust = fit.summary(problem.unit, vector_view(is_used), m);
  return line;
}

}  // namespace orthofit
