// The standard errors of a geometric fit. With J the derivatives of the distances by the unknowns,
// their covariance is (J^T W J)^-1 times the cost over its degrees of freedom.
//
// Noise of variance s^2 also puts a point outside a curved surface, on average by s^2 / 2 times the
// sum of its principal curvatures. That bias does not fall with more points, so the errors include
// it: they are root mean square errors.
#pragma once

#include "geometry/size.hpp"

namespace orthofit {

// For an EllipsoidView or a SphereView of this many problems.
template <class View>
void clear_errors(View result, Index d, Index count = 1) {
  if (result.errors) std::fill_n(result.errors, count * View::error_count(d), kNan);
}

// Each writes those of the centre and then those of the semi-axes or the radius, in the caller's
// units. They are NaN if no point is to spare.
void write_ellipsoid_errors(const Cloud& cloud, const Ellipsoid& ellipsoid, double* errors);
void write_sphere_errors(const Cloud& cloud, const Sphere& sphere, double* errors);

}  // namespace orthofit
