// Whether the points determine a surface, and which one to take if they do not.
//
// Let the misfit have v degrees of freedom, so that misfit / v estimates the variance of the noise.
// For a penalty t, the modest surface minimises
//
//   misfit * size^q,   q = t / (v + t).
//
// No smaller surface fits as well. The size has at most a simple pole where the surface opens, so
// it acts as the logarithmic barrier of an interior-point method, and the same bound holds: where
// the misfit is convex, it ends within t variances of its infimum. With t = 1 that is the
// one-standard-error rule. The product also scales with the misfit, so exact points are left alone.
#pragma once

#include "geometry/geometric.hpp"

namespace orthofit {

// v for independent noise: the points less the parameters, and at least 1.
double nominal_freedom(const Cloud& cloud, Surface surface);

// v for a fit. It is less if the distances of neighbouring points are correlated, as along an
// outline that is no ellipse.
double effective_freedom(const Cloud& cloud, Surface surface, const GeometricFit& fit);

inline double size_exponent(double penalty, double freedom) {
  return penalty / (freedom + penalty);
}

// For a minimum without a penalty. False if it is open, a giant whose size the points do not
// bound, or a sliver within their noise.
bool is_determined(const Cloud& cloud, Surface surface, const GeometricFit& fit);

}  // namespace orthofit
