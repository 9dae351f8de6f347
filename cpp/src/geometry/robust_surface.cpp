// Each step of the loop is a whole weighted fit. For the samples, a surface is the equation
//
//   c + b^T z + z^T T z = |z|^2,
//
// where T has the trace 0, and is 0 for a sphere. A point's distance is then about the misfit of
// that equation over its gradient (Sampson, 1982).
#include "geometry/robust_surface.hpp"

#include "base/weights.hpp"
#include "geometry/errors.hpp"
#include "geometry/plain.hpp"
#include "linalg/cholesky.hpp"
#include "optim/robust.hpp"

namespace orthofit {
namespace {

void distances_from(EllipsoidView<const double> ellipsoid, MatrixView<const double> points,
                    Vector<double>& distances) {
  compiled::ellipsoid_distances(ellipsoid, points, {distances.data(), points.rows});
}

void distances_from(SphereView<const double> sphere, MatrixView<const double> points,
                    Vector<double>& distances) {
  compiled::sphere_distances(sphere, points, {distances.data(), points.rows});
}

// A surface in memory of its own.
EllipsoidView<const double> copy_of(EllipsoidView<double> ellipsoid, Index d,
                                    std::vector<double>& memory) {
  memory.assign(ellipsoid.center, ellipsoid.center + d);
  memory.insert(memory.end(), ellipsoid.semi_axes, ellipsoid.semi_axes + d);
  memory.insert(memory.end(), ellipsoid.axes, ellipsoid.axes + d * d);
  return {&memory[0], &memory[d], &memory[2 * d]};
}

SphereView<const double> copy_of(SphereView<double> sphere, Index d, std::vector<double>& memory) {
  memory.assign(sphere.center, sphere.center + d);
  memory.push_back(*sphere.radius);
  return {&memory[0], &memory[d]};
}

// The points of positive weight, and their equations.
class SurfacePoints : public RobustProblem {
 public:
  SurfacePoints(MatrixView<const double> points, VectorView<const double> weights, Surface surface)
      : d_(points.cols), surface_(surface) {
    size = rows_with_weight(weights, points.rows);
    unknowns = surface == Surface::sphere ? d_ + 1 : Quadric::size(d_) - 1;
    terms = 1 + d_;
    constexpr Index kVectors = 4;  // beside two sets of points: three of weights, and the distances
    require_memory("a robust fit", sizeof(double) * double(size) * double(2 * d_ + kVectors) +
                                       robust_bytes(size, unknowns, terms));
    points_.resize(size, d_);
    weights_.resize(size);
    for (Index i = 0, row = 0; i < points.rows; ++i) {
      if (!has_weight(weights, i)) continue;
      points_.row(row) = map(points.row(i));
      weights_[row++] = weight_of(weights, i);
    }
    if (size > 0) choose_units();
  }

  // The gradient is by central differences, which are exact for a quadratic.
  void write_equation(Index datum, double* rows) const override {
    const Index width = unknowns + 1;
    ShortBuffer<double> coordinates(d_), behind(width);
    auto z = map_array(coordinates.data(), d_);
    z = (scale_ * (points_.row(datum).transpose() - origin_))
            .cwiseMax(-kFarthestPoint)
            .cwiseMin(kFarthestPoint);
    write_terms(z.data(), rows);
    map_array(rows, width) *= roots_[datum];
    for (Index j = 0; j < d_; ++j) {
      const double middle = z[j];
      const double step = 1 + std::abs(middle);
      auto slopes = map_array(rows + (1 + j) * width, width);
      z[j] = middle + step;
      write_terms(z.data(), slopes.data());
      z[j] = middle - step;
      write_terms(z.data(), behind.data());
      z[j] = middle;
      slopes = (slopes - map_array(behind.data(), width)) / (2 * step);
    }
  }

  // An ellipsoid needs a positive definite I - T.
  bool admits(const Vector<double>& x) const override {
    if (surface_ == Surface::sphere) return true;
    ShortBuffer<double> entries(d_ * d_);
    const MatrixView<double> A{entries.data(), d_, d_, d_, 1};
    map(A).setIdentity();
    for (Index i = 1, first = 1 + d_; i < d_; first += i + 1, ++i) {
      for (Index j = 0; j < i; ++j) A(j, i) = -x[first + j] / 2;
      A(0, 0) += x[first + i];
      A(i, i) -= x[first + i];
    }
    return cholesky(A);
  }

 protected:
  // Turns the caller's distances into residuals.
  void standardise(Vector<double>& distances) const {
    distances = (scale_ * distances).cwiseProduct(roots_);
    distances = distances.cwiseMax(-kFarthestOutlier).cwiseMin(kFarthestOutlier);
  }

  RowMatrix<double> points_;
  Vector<double> weights_;

 private:
  // Its square is as far as an outlier may be.
  static constexpr double kFarthestPoint = 1e30;

  void choose_units() {
    origin_.resize(d_);
    for (Index j = 0; j < d_; ++j) origin_[j] = median_of(view(points_).col(j));
    const double spread =
        median_size((points_.rowwise() - origin_.transpose()).cwiseAbs().rowwise().maxCoeff());
    const double usual_root = std::sqrt(median_of(vector_view(weights_)));
    scale_ = unit_scale(spread);
    roots_ = weights_.cwiseSqrt() / usual_root;
    unit = usual_root / scale_;
    resolution = scale_ * robust_resolution(spread, origin_.lpNorm<Eigen::Infinity>());
  }

  // The multiples of c, b and T, and then |z|^2.
  void write_terms(const double* z, double* row) const {
    *row++ = 1;
    row = std::copy_n(z, d_, row);
    for (Index i = 1; surface_ == Surface::quadric && i < d_; ++i) {
      for (Index j = 0; j < i; ++j) *row++ = z[i] * z[j];
      *row++ = abs2(z[i]) - abs2(z[0]);
    }
    *row = map_array(z, d_).squaredNorm();
  }

  const Index d_;
  const Surface surface_;
  Vector<double> origin_;
  double scale_ = 1;
  Vector<double> roots_;  // of the weights over their median
};

template <class Options, class Result>
class RobustSurface final : public SurfacePoints {
 public:
  RobustSurface(MatrixView<const double> points, const Options& options, Result result,
                Surface surface)
      : SurfacePoints(points, options.weights, surface),
        plain_(options),
        result_(result),
        kept_points_(size, points.cols),
        kept_weights_(size) {
    plain_.robust = {};
    plain_.init = {};
    plain_.callback = {};
    plain_.max_iterations = IterationOptions().max_iterations;
  }

  Outcome refit(const Vector<double>& factors, Vector<double>& residuals) override {
    // The rejected points are left out, since one near the centre would make the fit not plain.
    Index count = 0;
    for (Index i = 0; i < size; ++i) {
      kept_points_.row(count) = points_.row(i);
      kept_weights_[count] = weights_[i] * factors[i];
      count += factors[i] > 0;
    }
    if (count < unknowns && count < size) return too_few_inliers(count);
    plain_.weights = vector_view(kept_weights_.head(count));
    latest = weighted_fit(view(kept_points_.topRows(count)));
    if (latest.ok()) residuals = residuals_from(result_);
    return latest;
  }

  template <class View>
  Vector<double> residuals_from(View surface) const {
    Vector<double> residuals(size);
    distances_from(surface, view(points_), residuals);
    standardise(residuals);
    return residuals;
  }

  SurfaceSummary latest;

 private:
  // Blames the loss, unless the fit of all the points finds a fault in the points themselves.
  Outcome too_few_inliers(Index count) {
    plain_.weights = vector_view(weights_);
    Outcome outcome = weighted_fit(view(points_));
    if (outcome.ok()) {
      set_no_solution(outcome, "only ", count, " points are near the best surface, which needs ",
                      unknowns, "; sigma may be too small");
    }
    return outcome;
  }

  // The general route takes the earlier fit as its only start, which spares it a search.
  SurfaceSummary weighted_fit(MatrixView<const double> points) {
    const Index d = points.cols;
    Options from_earlier = plain_;
    if (has_fit_) from_earlier.init = copy_of(result_, d, earlier_);
    has_fit_ = true;
    if (auto plain = plain_fit(points, plain_, result_)) return std::move(*plain);
    return fit_surface(points, from_earlier, result_);
  }

  Options plain_;
  const Result result_;
  RowMatrix<double> kept_points_;
  Vector<double> kept_weights_;
  bool has_fit_ = false;
  std::vector<double> earlier_;
};

template <class Options, class Result>
SurfaceSummary robust_surface(MatrixView<const double> points, const Options& options,
                              Result result, Surface surface) {
  require_finite("points", points);
  check_weights("weights", options.weights, points.rows);
  RobustSurface<Options, Result> problem(points, options, result, surface);
  if (problem.size == 0) {
    Options plain = options;  // which will say what is wrong
    plain.robust = {};
    return fit_surface(points, plain, result);
  }
  Vector<double> start;
  if (options.init.center) start = problem.residuals_from(options.init);
  require(start.allFinite(), "init is not a finite surface");
  const RobustFit fit = fit_robustly(problem, options.robust, options, std::move(start));

  SurfaceSummary summary;
  static_cast<IterationSummary&>(summary) = fit;
  if (!fit.ok()) return summary;
  summary.unique = problem.latest.unique;
  summary.robust = fit.summary(problem.unit, options.weights, points.rows);
  if (!result.errors) return summary;
  // The last fit has taken the noise from its own weighted residuals.
  const RobustErrors errors(fit, problem.unknowns);
  const double own_variance =
      fit.factors.dot(fit.residuals.cwiseAbs2()) / double(errors.count - problem.unknowns);
  const double factor = own_variance > 0 ? errors.deviation / std::sqrt(own_variance) : 1;
  map_array(result.errors, Result::error_count(points.cols)) *= factor;
  return summary;
}

}  // namespace

SurfaceSummary fit_with_loss(MatrixView<const double> points, const EllipsoidOptions& options,
                             EllipsoidView<double> result) {
  return robust_surface(points, options, result, Surface::quadric);
}

SurfaceSummary fit_with_loss(MatrixView<const double> points, const SphereOptions& options,
                             SphereView<double> result) {
  return robust_surface(points, options, result, Surface::sphere);
}

}  // namespace orthofit
