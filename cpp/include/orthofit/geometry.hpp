// Quadrics, ellipsoids and spheres fitted to points, which are the rows of an n x d Eigen matrix.
// The options and the summaries are in compiled/geometry.hpp.
#pragma once

#include <stdexcept>

#include "orthofit/compiled/geometry.hpp"
#include "orthofit/detail/eigen.hpp"

namespace orthofit {

// The surface x^T A x + b^T x + c = 0, with |A|_F = 1 and trace(A) >= 0.
struct QuadricResult : QuadricSummary {
  Eigen::MatrixXd A;
  Eigen::VectorXd b;
};

template <class Derived>
QuadricResult fit_quadric(const Eigen::MatrixBase<Derived>& points,
                          QuadricMethod method = QuadricMethod::adjusted) {
  const Index d = points.cols();
  compiled::check_points(points.rows(), d);
  QuadricResult fit;
  fit.A.resize(d, d);
  fit.b.resize(d);
  static_cast<QuadricSummary&>(fit) = compiled::fit_quadric(
      matrix_view(detail::stored(points)), method, detail::output(fit.A), {fit.b.data(), d, 1});
  return fit;
}

namespace detail {

// The distances from a Result that has `center` and view().
template <class Result, auto write_distances>
struct MeasuredSurface : SurfaceSummary {
  // The distance of each point from the surface, negative inside.
  template <class Derived>
  Eigen::VectorXd signed_distances(const Eigen::MatrixBase<Derived>& points) const {
    const Result& surface = static_cast<const Result&>(*this);
    if (points.cols() != surface.center.size()) {
      throw std::invalid_argument("points has the wrong dimension");
    }
    Eigen::VectorXd result(points.rows());
    write_distances(surface.view(), matrix_view(stored(points)), {result.data(), result.size(), 1});
    return result;
  }

  template <class Derived>
  Eigen::VectorXd distances(const Eigen::MatrixBase<Derived>& points) const {
    return signed_distances(points).cwiseAbs();
  }
};

}  // namespace detail

// The points center + axes diag(semi_axes) u with |u| = 1. The semi-axes are in descending order.
struct EllipsoidResult : detail::MeasuredSurface<EllipsoidResult, compiled::ellipsoid_distances> {
  Eigen::VectorXd center, semi_axes;
  RowMajorOf<double> axes;
  Eigen::VectorXd std_errors;  // of the centre, and then of the semi-axes

  // The symmetric matrix that takes a point of the surface, less the centre, to the unit sphere.
  Eigen::MatrixXd calibration() const {
    return axes * semi_axes.cwiseInverse().asDiagonal() * axes.transpose();
  }

  // For the option `init`.
  EllipsoidView<const double> view() const {
    return {center.data(), semi_axes.data(), axes.data()};
  }
};

template <class Derived>
EllipsoidResult fit_ellipsoid(const Eigen::MatrixBase<Derived>& points,
                              const EllipsoidOptions& options = {}) {
  const Index d = points.cols();
  compiled::check_points(points.rows(), d);
  EllipsoidResult fit;
  fit.center.resize(d);
  fit.semi_axes.resize(d);
  fit.axes.resize(d, d);
  fit.std_errors.resize(2 * d);
  static_cast<SurfaceSummary&>(fit) = compiled::fit_ellipsoid(
      matrix_view(detail::stored(points)), options,
      {fit.center.data(), fit.semi_axes.data(), fit.axes.data(), fit.std_errors.data()});
  return fit;
}

struct SphereResult : detail::MeasuredSurface<SphereResult, compiled::sphere_distances> {
  Eigen::VectorXd center;
  double radius = 0;
  Eigen::VectorXd std_errors;  // of the centre, and then of the radius

  Eigen::MatrixXd calibration() const {
    return Eigen::MatrixXd::Identity(center.size(), center.size()) / radius;
  }
  SphereView<const double> view() const { return {center.data(), &radius}; }
};

template <class Derived>
SphereResult fit_sphere(const Eigen::MatrixBase<Derived>& points,
                        const SphereOptions& options = {}) {
  SphereResult fit;
  fit.center.resize(points.cols());
  fit.std_errors.resize(points.cols() + 1);
  static_cast<SurfaceSummary&>(fit) =
      compiled::fit_sphere(matrix_view(detail::stored(points)), options,
                           {fit.center.data(), &fit.radius, fit.std_errors.data()});
  return fit;
}

}  // namespace orthofit
