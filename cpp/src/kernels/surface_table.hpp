// The kernels that fit spheres and ellipsoids to points in 2 or 3 dimensions, and measure
// distances.
//
// They are fast paths for problems whose answer is plain. The others, bad data included, are left
// to the general code in geometry/, so the thresholds here only need to be on the safe side.
#pragma once

#include "kernels/table.hpp"

namespace orthofit::kernels {

// Either the first lane_count() problems of a stack, one in each lane, or one problem, whose points
// are shared among the lanes.
struct PointGroup {
  StackView<const double> points;    // n x d each
  MatrixView<const double> weights;  // optional; a row for each problem
  bool is_one_problem = false;
  // Optional. It is asked every so many points, and true leaves the problems unsolved.
  bool (*is_interrupted)(void* context) = nullptr;
  void* context = nullptr;
};

enum class SurfaceFit { sphere, algebraic_ellipsoid, adjusted_ellipsoid, geometric_ellipsoid };

// A plain fit converges in far fewer steps than this.
constexpr Index kMostSurfaceSteps = 24;

// Noise pushes two semi-axes apart if they are within it of each other. This is what that adds to
// the variance of the logarithm of either, where the coefficient of the monomial of their product
// has this variance. It falls off as the square of their gap, as a second-order term does. Its
// size and the width of that fall are empirical choices, with which the intervals of a circle hold.
template <class T>
static inline T repulsion_variance(T coefficient_variance, T one, T other) {
  constexpr double kLargestShare = 2;
  constexpr double kGapShare = 1.0 / 16;
  constexpr double kLeastDivisor = 1e-300;  // for an exact circle
  const T coupling = coefficient_variance / 8;
  const T gap = 2 * (one - other) / (one + other);
  return kLargestShare * coupling * coupling / (coupling + kGapShare * gap * gap + kLeastDivisor);
}

// The outputs have a part for each problem, end to end.
struct SurfaceTask {
  PointGroup group;
  SurfaceFit fit;
  double equal_entries;  // see standardise_phase()
  double* centers;       // out: d each
  double* sizes;         // out: the radius, or the d semi-axes, descending
  double* axes;          // out, for an ellipsoid: d x d each, by rows
  // The rest is for a geometric fit, which ends when a step promises at most tolerance * cost.
  double tolerance;
  Index most_steps;       // at most kMostSurfaceSteps
  bool keeps_unfinished;  // a fit that ends at most_steps counts as solved, plain or not
  double* cost;           // out
  Index* steps;           // out
  double* errors;         // optional output, as in EllipsoidView and SphereView
  double* history;        // optional output: the steps + 1 costs of the first problem
};

// Bit i of each mask is for problem i.
struct SurfaceReport {
  unsigned unsolved;
  unsigned at_precision;  // it ended at rounding error, before it met the tolerance
};

// The coordinates of geometry/cloud.hpp for one problem, and the triangle of its monomials.
struct MonomialTask {
  PointGroup group;
  double* origin;    // out: d
  double* unit;      // out
  double* rotation;  // out: d x d, by columns
  double* spreads;   // out: d
  double* triangle;  // out: square, by columns
};

// The signed distances of points from one ellipsoid.
struct DistanceTask {
  MatrixView<const double> points;
  const double* center;
  const double* semi_axes;  // descending
  const double* axes;       // by rows
  double* distances;        // out, contiguous; NaN where a distance is not plain
};

// Each array has the kernel for 2 dimensions and that for 3.
struct SurfaceTable {
  SurfaceReport (*fit[2])(const SurfaceTask&);
  bool (*monomials[2])(const MonomialTask&);  // returns whether it succeeded
  bool (*distances[2])(const DistanceTask&);  // returns whether all are plain
};
ORTHOFIT_KERNEL_TABLE(SurfaceTable)

}  // namespace orthofit::kernels
