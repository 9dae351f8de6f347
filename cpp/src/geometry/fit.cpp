// The entry points for one quadric, ellipsoid or sphere. Each checks its arguments and tries the
// quick route of plain.hpp. Failing that, it fits in the coordinates of a Cloud, and takes the
// result back to the caller's.
#include "geometry/errors.hpp"
#include "geometry/plain.hpp"
#include "geometry/robust_surface.hpp"
#include "geometry/search.hpp"
#include "linalg/product.hpp"
#include "low_rank/lra.hpp"

namespace orthofit {
namespace {

// A quadric in this many dimensions has 2,145 coefficients, and its fit takes time as their cube.
constexpr Index kMaxQuadricDimension = 64;

// For each point, a geometric fit holds about kCopiesOfPoints d + kNumbersPerPoint doubles. The
// copies are the cloud's, the feet on the current and the trial surface, and a working copy.
constexpr Index kCopiesOfPoints = 4;
constexpr Index kNumbersPerPoint = 8;

constexpr char kOverflow[] = "the answer overflows float64; rescale the points";

// The numbers of points that determine a surface.
Index quadric_points(Index d) { return Quadric::size(d) - 1; }
Index sphere_points(Index d) { return d + 1; }

double points_bytes(Index n, Index d) {
  return sizeof(double) * double(n) * double(kCopiesOfPoints * d + kNumbersPerPoint);
}

// A factorisation takes place beside the cloud's points and weights, before there are any feet.
double peak_bytes(Index n, Index d, double factorisation_bytes) {
  const double cloud_bytes = sizeof(double) * double(n) * double(d + 1);
  return std::max(points_bytes(n, d), cloud_bytes + factorisation_bytes);
}

// With too few points a fit ends before it factors anything, and should say why.
double fit_quadric_bytes(Index n, Index d) {
  if (n < quadric_points(d)) return points_bytes(n, d);
  return peak_bytes(n, d, DirectFits::bytes(d));
}

double fit_sphere_bytes(Index n, Index d) {
  if (n < sphere_points(d)) return points_bytes(n, d);
  return peak_bytes(n, d, tall_svd_bytes<double>(d + 1, Vectors::thin));
}

void require_points(Index n, Index d) {
  require(n > 0 && d > 0, "points is empty: it is ", n, " x ", d);
}

// From the cloud's y to the caller's coordinates, with |A|_F = 1 and trace(A) >= 0.
Quadric in_callers_coordinates(const CloudFrame& cloud, const Quadric& in_y) {
  const Quadric in_z = in_y.stretched(cloud.spreads.cwiseInverse());
  const double factor = std::copysign(1 / in_z.A.norm(), in_z.A.trace());

  // First in x - origin, with the equation multiplied by factor * unit^2.
  const Matrix<double>& rotation = cloud.rotation;
  const Matrix<double> A = factor * product(rotation, product(in_z.A, rotation.transpose()));
  const Vector<double> b = factor * cloud.unit * product(rotation, in_z.b);
  const double c = factor * in_z.c * cloud.unit * cloud.unit;

  const Vector<double> A_origin = product(A, cloud.origin);
  Quadric in_x;
  in_x.A = (A + A.transpose()) / 2;
  in_x.b = b - 2 * A_origin;
  in_x.c = c + cloud.origin.dot(A_origin - b);
  return in_x;
}

QuadricSummary write_quadric(const CloudFrame& cloud, const DirectFits& fits, QuadricMethod method,
                             MatrixView<double> A, VectorView<double> b) {
  const Quadric fit = method == QuadricMethod::adjusted ? fits.adjusted() : fits.algebraic();
  QuadricSummary summary;
  summary.kind = kind_of(fit, fits.accuracy());
  const Quadric result = in_callers_coordinates(cloud, fit);
  map(A) = result.A;
  map(b) = result.b;
  summary.c = result.c;
  if (!is_finite(summary.c)) throw NoSurface{"c overflows float64; rescale the points"};
  return summary;
}

void write_ellipsoid(const Cloud& cloud, const Ellipsoid& ellipsoid, EllipsoidView<double> result) {
  const Index d = cloud.dimension();
  cloud.from_z(cloud.spreads.cwiseProduct(ellipsoid.center), result.center);
  const Matrix<double> axes = product(cloud.rotation, ellipsoid.axes);
  for (Index j = 0; j < d; ++j) {
    result.semi_axes[j] = cloud.unit * ellipsoid.semi_axes[j];
    const double sign = standard_phase(axes.col(j));
    for (Index i = 0; i < d; ++i) result.axes[i * d + j] = sign * axes(i, j);
    if (!is_finite(result.semi_axes[j]) || !is_finite(result.center[j])) throw NoSurface{kOverflow};
  }
}

QuadricKind kind_for_ellipsoid(const Quadric& quadric, const DirectFits& fits) {
  return kind_of(quadric, std::max(DirectFits::kFlattest, fits.accuracy()));
}

// Where the adjusted fit is a quadric of another kind, the geometric fit stands in for it.
Quadric adjusted_ellipsoid(const Cloud& cloud, const DirectFits& fits,
                           const EllipsoidOptions& options, SurfaceSummary& summary) {
  Quadric adjusted = fits.adjusted();
  if (options.penalty == 0) return adjusted;
  if (kind_for_ellipsoid(adjusted, fits) == QuadricKind::ellipsoid) return adjusted;
  EllipsoidOptions of_geometric;
  of_geometric.penalty = options.penalty;
  SurfaceSummary unused;
  summary.unique = false;
  return geometric_ellipsoid(cloud, fits, of_geometric, unused);
}

Quadric fit_by_method(const Cloud& cloud, const DirectFits& fits, const EllipsoidOptions& options,
                      SurfaceSummary& summary) {
  if (options.method == QuadricMethod::algebraic) return fits.algebraic_ellipsoid();
  if (options.method == QuadricMethod::adjusted) {
    return adjusted_ellipsoid(cloud, fits, options, summary);
  }
  return geometric_ellipsoid(cloud, fits, options, summary);
}

}  // namespace

void compiled::check_points(Index n, Index d) {
  require_points(n, d);
  require(d <= kMaxQuadricDimension, "points is ", n, " x ", d,
          "; its rows are the points, and they can have at most ", kMaxQuadricDimension,
          " coordinates");
}

QuadricSummary compiled::fit_quadric(MatrixView<const double> points, QuadricMethod method,
                                     MatrixView<double> A, VectorView<double> b) {
  const Index n = points.rows, d = points.cols;
  check_points(n, d);
  require(method != QuadricMethod::geometric, "the method of fit_quadric is adjusted or algebraic");
  require_memory("the fit", fit_quadric_bytes(n, d));
  try {
    if (std::optional<CloudMonomials> plain = plain_monomials(points)) {
      const DirectFits fits(plain->frame, std::move(plain->triangle));
      return write_quadric(plain->frame, fits, method, A, b);
    }
    const VectorView<const double> no_weights;
    const Cloud cloud(points, no_weights, "a quadric", quadric_points(d));
    return write_quadric(cloud, DirectFits(cloud), method, A, b);
  } catch (const NoSurface& error) {
    QuadricSummary summary;
    set_no_solution(summary, error.why);
    return summary;
  }
}

SurfaceSummary compiled::fit_ellipsoid(MatrixView<const double> points,
                                       const EllipsoidOptions& options,
                                       EllipsoidView<double> result) {
  const Index n = points.rows, d = points.cols;
  check_points(n, d);
  check_surface_options(options);
  require_memory("the fit", fit_quadric_bytes(n, d));
  if (options.robust.is_robust()) return fit_with_loss(points, options, result);
  if (auto plain = plain_fit(points, options, result)) return std::move(*plain);
  SurfaceSummary summary;
  summary.cost = kNan;
  try {
    const Cloud cloud(points, options.weights, "an ellipsoid", quadric_points(d));
    const DirectFits fits(cloud);
    const Quadric fit = fit_by_method(cloud, fits, options, summary);
    const QuadricKind kind = kind_for_ellipsoid(fit, fits);
    if (kind != QuadricKind::ellipsoid) {
      throw NoSurface{concat("the quadric that fits the points is ", name_of(kind, d), ", not ",
                             name_of(QuadricKind::ellipsoid, d))};
    }
    const Ellipsoid ellipsoid = Ellipsoid::from(cloud, fit).value();
    write_ellipsoid(cloud, ellipsoid, result);
    const bool has_errors = options.method == QuadricMethod::geometric && summary.unique;
    if (result.errors && has_errors) write_ellipsoid_errors(cloud, ellipsoid, result.errors);
  } catch (const NoSurface& error) {
    set_no_solution(summary, error.why);
  }
  return summary;
}

SurfaceSummary compiled::fit_sphere(MatrixView<const double> points, const SphereOptions& options,
                                    SphereView<double> result) {
  const Index n = points.rows, d = points.cols;
  require_points(n, d);
  check_surface_options(options);
  require_memory("the fit", fit_sphere_bytes(n, d));
  if (options.robust.is_robust()) return fit_with_loss(points, options, result);
  if (auto plain = plain_fit(points, options, result)) return std::move(*plain);
  SurfaceSummary summary;
  try {
    const Cloud cloud(points, options.weights, "a sphere", sphere_points(d));
    const Sphere sphere = geometric_sphere(cloud, options, summary);
    cloud.from_z(sphere.center, result.center);
    *result.radius = cloud.unit * sphere.radius;
    if (!is_finite(*result.radius)) throw NoSurface{kOverflow};
    if (result.errors && summary.unique) write_sphere_errors(cloud, sphere, result.errors);
  } catch (const NoSurface& error) {
    set_no_solution(summary, error.why);
  }
  return summary;
}

}  // namespace orthofit
