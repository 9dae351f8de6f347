// Quadrics, ellipsoids and spheres fitted to points, on views. The points are the rows of an n x d
// matrix. Points that have no surface of the kind asked for give the status no_solution.
#pragma once

#include "orthofit/compiled/groups.hpp"
#include "orthofit/compiled/iteration.hpp"
#include "orthofit/compiled/robust.hpp"

namespace orthofit {

enum class QuadricMethod {
  geometric,  // the least sum of squared distances; not for fit_quadric
  adjusted,   // the algebraic fit without the bias that noise gives it
  algebraic,  // the least sum of squares of the equation
};

// In two dimensions: ellipse, hyperbola, parabola, crossing lines and parallel lines.
enum class QuadricKind { ellipsoid, hyperboloid, paraboloid, cone, cylinder, empty };

struct QuadricSummary : Outcome {
  QuadricKind kind = QuadricKind::empty;
  double c = 0;
};

// Contiguous memory. In a stack, each member holds one problem after the other.
//
// `errors` is an optional output: the standard errors of the centre, and then those of the
// semi-axes or the radius. They are NaN unless the fit is geometric and unique, and has a point to
// spare.
template <class T>
struct EllipsoidView {
  T* center = nullptr;     // d
  T* semi_axes = nullptr;  // d, descending
  T* axes = nullptr;       // d x d by rows; the directions are its columns
  T* errors = nullptr;

  static Index error_count(Index d) { return 2 * d; }
  operator EllipsoidView<const T>() const { return {center, semi_axes, axes, errors}; }
};

template <class T>
struct SphereView {
  T* center = nullptr;  // d
  T* radius = nullptr;
  T* errors = nullptr;

  static Index error_count(Index d) { return d + 1; }
  operator SphereView<const T>() const { return {center, radius, errors}; }
};

struct SurfaceOptions : IterationOptions {
  // The tolerance is on the cost, and the error in the surface goes as its square root. So the
  // default is near rounding error.
  static constexpr double kDefaultTolerance = 1e-14;

  SurfaceOptions() { tolerance = kDefaultTolerance; }

  // Optional: 1 / variance for each point. A stack takes its weights from PointStack instead.
  VectorView<const double> weights;
  // Where the points do not bound the size of the surface, the fit is the smallest one whose cost
  // exceeds the lowest by up to about this many variances of the noise. 0 asks for the minimiser of
  // the cost, which may be huge or may not exist.
  double penalty = 1;
  // With a robust loss, an iteration is one reweighting, and `init` takes the place of the samples.
  RobustOptions robust;
};

struct SurfaceSummary : IterationSummary {
  bool unique = true;  // false if the points do not determine the surface
  RobustSummary robust;
};

struct EllipsoidOptions : SurfaceOptions {
  QuadricMethod method = QuadricMethod::geometric;
  EllipsoidView<const double> init;  // optional: the only start of the geometric fit
};

struct SphereOptions : SurfaceOptions {
  SphereView<const double> init;  // optional: the only start
};

namespace compiled {

// Throws unless there are points, of a dimension that can be fitted.
void check_points(Index n, Index d);

// The surface x^T A x + b^T x + c = 0, with |A|_F = 1 and trace(A) >= 0.
QuadricSummary fit_quadric(MatrixView<const double> points, QuadricMethod method,
                           MatrixView<double> A, VectorView<double> b);

// The cost is the weighted sum of squared distances. It is NaN unless the method is geometric.
SurfaceSummary fit_ellipsoid(MatrixView<const double> points, const EllipsoidOptions& options,
                             EllipsoidView<double> out);

// The geometric fit.
SurfaceSummary fit_sphere(MatrixView<const double> points, const SphereOptions& options,
                          SphereView<double> out);

// Problems with the same numbers of points and of coordinates.
struct PointStack {
  StackView<const double> points;
  MatrixView<const double> weights;  // optional, count x n
  // Outputs, one per problem.
  double* cost;
  Index* iterations;
  StopReason* stop_reason;
  Status* status;
  bool* unique = nullptr;  // optional
  // Needed only for a robust loss: one sigma per problem, and count x n inliers.
  double* sigma = nullptr;
  bool* inliers = nullptr;
  // Optional. Each problem is then one group of the points that it has, and there are n inliers.
  const Groups* groups = nullptr;
};

Outcome fit_ellipsoid(const PointStack& stack, const EllipsoidOptions& options,
                      const StackOptions& stack_options, EllipsoidView<double> out);

Outcome fit_sphere(const PointStack& stack, const SphereOptions& options,
                   const StackOptions& stack_options, SphereView<double> out);

// The distance of each point from the surface, negative inside. NaN if the surface is.
void ellipsoid_distances(EllipsoidView<const double> ellipsoid, MatrixView<const double> points,
                         VectorView<double> distances);
void sphere_distances(SphereView<const double> sphere, MatrixView<const double> points,
                      VectorView<double> distances);

}  // namespace compiled
}  // namespace orthofit
