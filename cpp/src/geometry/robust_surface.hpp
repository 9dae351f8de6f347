// fit_ellipsoid and fit_sphere under a robust loss of the points' distances.
#pragma once

#include "orthofit/compiled/geometry.hpp"

namespace orthofit {

// The entry points under one name, for code that serves both.
inline SurfaceSummary fit_surface(MatrixView<const double> points, const EllipsoidOptions& options,
                                  EllipsoidView<double> result) {
  return compiled::fit_ellipsoid(points, options, result);
}
inline SurfaceSummary fit_surface(MatrixView<const double> points, const SphereOptions& options,
                                  SphereView<double> result) {
  return compiled::fit_sphere(points, options, result);
}

// The shapes, the options and the memory of a plain fit have been checked.
SurfaceSummary fit_with_loss(MatrixView<const double> points, const EllipsoidOptions& options,
                             EllipsoidView<double> result);
SurfaceSummary fit_with_loss(MatrixView<const double> points, const SphereOptions& options,
                             SphereView<double> result);

}  // namespace orthofit
