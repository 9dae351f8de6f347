// The straight line y = intercept + slope x through m points with errors in both coordinates, and
// its standard errors (York, Evensen, Lopez Martinez and De Basabe Delgado, 2004). Orthogonal and
// Deming regression are the cases of one covariance for all the points.
//
// Most lines are found by plain_line.hpp. For the others, this file checks and scales the points,
// and line_direction.hpp searches. Both report their fit here.
#include "total_least_squares/line.hpp"

#include <vector>

#include "base/checks.hpp"
#include "base/matrix.hpp"
#include "base/weights.hpp"
#include "total_least_squares/plain_line.hpp"

namespace orthofit {
namespace {

// One standard deviation of a point counts as at least this times the other. That is as good as
// exact, and keeps the weight of every direction finite.
constexpr double kLeastDeviationRatio = 1e-50;

// A line is vertical if |c| <= kVerticalTolerance |s| in the scaled coordinates, since c is then
// only rounding error.
constexpr double kVerticalTolerance = 8 * kEpsilon;

// York's standard errors are the published ones, and stand unless they are too small by more than
// this factor. A 95 % interval then still covers 93.8 %.
constexpr double kNegligibleWidening = 1.05;

double fit_line_bytes(Index m) { return sizeof(NoisyPoint) * double(m); }

// An option with an entry for each of m points. One entry stands for all, and none for `otherwise`.
VectorView<const double> per_point(const char* name, VectorView<const double> v, Index m,
                                   const double& otherwise) {
  constexpr Index kRepeat = 0;  // a stride
  if (!v) return {&otherwise, m, kRepeat};
  require(v.size == m || v.size == 1, name, " has ", v.size, " entries; it needs 1 or ", m);
  return {v.data, m, v.size == 1 ? kRepeat : v.stride};
}

using Measurements = kernels::LinePoints;

// A coordinate is fitted as (value - centre) * scale.
struct Axis {
  double centre = 0;
  double scale = 1;
  bool is_constant = false;
};

// For values from `low` to `high`.
Axis axis_of_range(double low, double high) {
  Axis axis;
  // An offset is taken off only if all the values are within a factor of two, so that it is exact.
  if (low > high / 2) {
    axis.centre = low;
  } else if (high < low / 2) {
    axis.centre = high;
  }
  axis.scale = unit_scale(high > low ? high / 2 - low / 2 : std::abs(low));
  axis.is_constant = low == high;
  return axis;
}

// The units in which a line is found.
struct Scaling {
  Axis x_axis, y_axis;
  double noise_scale = 1;  // multiplies the standard deviations, beside the scales of the axes
  double count = 0;        // of the points of positive weight

  double degrees_of_freedom() const { return count - 2; }
};

// The points of positive weight, in units that keep their squares in range.
struct ScaledPoints : Scaling {
  std::vector<NoisyPoint> points;
};

Axis axis_of(const std::vector<NoisyPoint>& points, double NoisyPoint::* coordinate) {
  double low = kInfinity;
  double high = -kInfinity;
  for (const NoisyPoint& p : points) {
    low = std::min(low, p.*coordinate);
    high = std::max(high, p.*coordinate);
  }
  return axis_of_range(low, high);
}

// The points of positive weight, as given. A variance could overflow before it is scaled, so here
// var_x and var_y hold standard deviations, and cov holds the correlation.
std::vector<NoisyPoint> unscaled_points(const Measurements& data) {
  std::vector<NoisyPoint> points;
  points.reserve(data.x.size);
  for (Index i = 0; i < data.x.size; ++i) {
    const bool has_weight = data.x_weights[i] > 0 && data.y_weights[i] > 0;
    if (!has_weight) continue;
    NoisyPoint p;
    p.x = data.x[i];
    p.y = data.y[i];
    p.var_x = 1 / std::sqrt(data.x_weights[i]);
    p.var_y = 1 / std::sqrt(data.y_weights[i]);
    p.cov = data.correlation[i];
    points.push_back(p);
  }
  return points;
}

// Scales at least two unscaled_points in place.
ScaledPoints scale_points(std::vector<NoisyPoint> points) {
  const Axis x_axis = axis_of(points, &NoisyPoint::x);
  const Axis y_axis = axis_of(points, &NoisyPoint::y);
  double smallest = kInfinity;
  double largest = 0;
  for (const NoisyPoint& p : points) {
    const double deviation = std::max(x_axis.scale * p.var_x, y_axis.scale * p.var_y);
    smallest = std::min(smallest, deviation);
    largest = std::max(largest, deviation);
  }
  // It takes the geometric middle of the standard deviations to about 1.
  const double noise_scale = unit_scale(std::sqrt(smallest) * std::sqrt(largest));

  for (NoisyPoint& p : points) {
    const double sigma_x = x_axis.scale * p.var_x * noise_scale;
    const double sigma_y = y_axis.scale * p.var_y * noise_scale;
    const double least = kLeastDeviationRatio * std::max(sigma_x, sigma_y);
    p.x = (p.x - x_axis.centre) * x_axis.scale;
    p.y = (p.y - y_axis.centre) * y_axis.scale;
    p.var_x = abs2(std::max(sigma_x, least));
    p.var_y = abs2(std::max(sigma_y, least));
    p.cov = p.cov * sigma_x * sigma_y;
  }
  const Scaling scaling{x_axis, y_axis, noise_scale, double(points.size())};
  return {scaling, std::move(points)};
}

// Nothing if every direction is as good.
std::optional<CentredLine> find_line(const ScaledPoints& scaled) {
  if (scaled.x_axis.is_constant && scaled.y_axis.is_constant) return std::nullopt;
  if (scaled.x_axis.is_constant) return CentredLine{kVertical};
  if (scaled.y_axis.is_constant) return line_along(scaled.points, kHorizontal);
  return best_line(scaled.points);
}

AdjustedAbscissas adjusted_abscissas(const std::vector<NoisyPoint>& points, const CentredLine& line,
                                     double slope) {
  const LineDirection direction{1, slope};
  const auto adjusted = [&](const NoisyPoint& p) {
    const double u = p.x - line.centre_x;
    const double v = p.y - line.centre_y;
    return direction.weight(p) * (u * p.var_y + slope * v * p.var_x - (slope * u + v) * p.cov);
  };
  AdjustedAbscissas result;
  double moment = 0;
  for (const NoisyPoint& p : points) {
    result.total_weight += direction.weight(p);
    moment += direction.weight(p) * adjusted(p);
  }
  result.mean = moment / result.total_weight;
  for (const NoisyPoint& p : points) {
    const double weight = direction.weight(p);
    result.squared_deviations += weight * abs2(adjusted(p) - result.mean);
    // The determinant of the point's covariance, times the weight, is the variance of its abscissa.
    const double share = (weight * p.var_x) * (weight * p.var_y) - abs2(weight * p.cov);
    result.noise_squares += share * (1 - weight / result.total_weight);
  }
  return result;
}

// York's formula takes all the spread S of the adjusted abscissas for information on the slope,
// although a part N is noise. The slope's estimating equation has the variance S and the derivative
// S - N, so its standard error is York's times S / (S - N). It is NaN if noise explains all of S.
// N goes by the scatter about the line, so that a common factor in the weights does not change it.
double widening(const AdjustedAbscissas& abscissas, double cost, double degrees_of_freedom) {
  if (degrees_of_freedom == 0) return 1;
  const double noise_squares = cost / degrees_of_freedom * abscissas.noise_squares;
  const double noise_share = noise_squares / abscissas.squared_deviations;
  if (noise_share >= 1) return kNan;
  const double factor = 1 / (1 - noise_share);
  return factor > kNegligibleWidening ? factor : 1;
}

// The factor from the scaled standard deviations to the true ones. A default weight of 1 says
// nothing of the size of the noise, so then it is estimated from the cost.
double noise_level(const Scaling& scaled, const CentredLine& line, LineErrorRule rule) {
  if (rule.is_noise_known) return 1 / scaled.noise_scale;
  const double degrees_of_freedom = scaled.degrees_of_freedom();
  return degrees_of_freedom > 0 ? std::sqrt(line.cost / degrees_of_freedom) : kNan;
}

// The fit in the caller's units, for a line that is not vertical.
LineFit unscaled_fit(const Scaling& scaled, const CentredLine& line,
                     const AdjustedAbscissas& abscissas, LineErrorRule rule) {
  const Axis& x_axis = scaled.x_axis;
  const Axis& y_axis = scaled.y_axis;
  const double scaled_slope = line.direction.s / line.direction.c;
  const double slope_unit = x_axis.scale / y_axis.scale;
  LineFit fit;
  fit.slope = scaled_slope * slope_unit;
  fit.intercept = std::fma(-fit.slope, x_axis.centre, y_axis.centre) +
                  (line.centre_y - scaled_slope * line.centre_x) / y_axis.scale;
  fit.cost = line.cost * scaled.noise_scale * scaled.noise_scale;

  // At the mean abscissa, the errors of the height and of the slope are uncorrelated.
  const double noise = noise_level(scaled, line, rule);
  const double mean_x = x_axis.centre + (line.centre_x + abscissas.mean) / x_axis.scale;
  const double height_error = noise / y_axis.scale / std::sqrt(abscissas.total_weight);
  double slope_error = slope_unit * (noise / std::sqrt(abscissas.squared_deviations));
  if (!rule.first_order) {
    slope_error *= widening(abscissas, line.cost, scaled.degrees_of_freedom());
  }
  const double intercept_error = std::hypot(height_error, mean_x * slope_error);
  const double covariance = -mean_x * slope_error * slope_error;
  fit.std_errors = {intercept_error, slope_error};
  fit.covariance = {abs2(intercept_error), covariance, covariance, abs2(slope_error)};
  return fit;
}

LineFit no_line(const char* reason) {
  LineFit fit;
  set_no_solution(fit, reason);
  return fit;
}

}  // namespace

Measurements checked_line_shapes(VectorView<const double> x, VectorView<const double> y,
                                 const LineOptions& options) {
  static constexpr double kDefaultWeight = 1;
  static constexpr double kDefaultCorrelation = 0;
  const Index m = x.size;
  require(y.size == m, "y has ", y.size, " entries, but x has ", m);
  Measurements data;
  data.x = x;
  data.y = y;
  data.x_weights = per_point("x_weights", options.x_weights, m, kDefaultWeight);
  data.y_weights = per_point("y_weights", options.y_weights, m, kDefaultWeight);
  data.correlation = per_point("correlation", options.correlation, m, kDefaultCorrelation);
  return data;
}

void check_line_values(const Measurements& data) {
  const Index m = data.x.size;
  require_finite("x", data.x);
  require_finite("y", data.y);
  require_finite("correlation", data.correlation);
  check_weights("x_weights", data.x_weights, m);
  check_weights("y_weights", data.y_weights, m);
  for (Index i = 0; i < m; ++i) {
    const double correlation = data.correlation[i];
    require(std::abs(correlation) < 1, "correlation[", i, "] is ", correlation,
            "; it must be between -1 and 1");
  }
}

LineFit least_squares_line(const Measurements& data, LineErrorRule rule) {
  require_memory("fit_line", fit_line_bytes(data.x.size));
  if (const std::optional<PlainLine> plain = plain_line(data)) {
    Scaling shift;
    shift.x_axis.centre = plain->origin_x;
    shift.y_axis.centre = plain->origin_y;
    shift.count = plain->count;
    return unscaled_fit(shift, plain->line, plain->abscissas, rule);
  }
  check_line_values(data);
  std::vector<NoisyPoint> points = unscaled_points(data);
  require(points.size() >= 2, "a line needs 2 points of positive weight, and there are ",
          points.size());
  const ScaledPoints scaled = scale_points(std::move(points));

  const std::optional<CentredLine> line = find_line(scaled);
  if (!line) {
    return no_line("the points have no direction: every line through their centre fits as well");
  }
  const auto [c, s] = line->direction;
  const bool has_slope = std::abs(c) > kVerticalTolerance * std::abs(s);
  if (!has_slope) return no_line("the best line is vertical; exchange x and y");

  LineFit fit = unscaled_fit(scaled, *line, adjusted_abscissas(scaled.points, *line, s / c), rule);
  if (!is_finite(fit.slope) || !is_finite(fit.intercept)) {
    set_no_solution(fit, "the slope or the intercept is too large for float64; rescale the data");
  }
  return fit;
}

}  // namespace orthofit
