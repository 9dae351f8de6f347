// The distances of points from a surface, for the geometric fit and for a fitted surface.
#include "geometry/geometric.hpp"

#include "base/threads.hpp"
#include "geometry/direct.hpp"
#include "geometry/plain.hpp"
#include "linalg/eigenvalues.hpp"
#include "linalg/norms.hpp"
#include "linalg/product.hpp"
#include "linalg/triangle.hpp"
#include "linalg/views.hpp"

namespace orthofit {
namespace {

// A task projects this many points, which takes well under a millisecond in a few dimensions.
constexpr Index kPointsPerTask = 4096;
// The rough cost of a projection on a quadric, for each coordinate, and of a whole one on a sphere.
constexpr double kOperationsPerCoordinate = 50;
constexpr double kOperationsOnSphere = 50;

// The rounding error in a distance, where the cloud has size 1. The multiple is an empirical
// choice.
constexpr double kDistanceRounding = 4 * kEpsilon;

// In the Jacobian, |grad f| is raised to at least this. It vanishes at the vertex of a cone.
constexpr double kLeastGradient = 1e-12;

// From this many times its longest semi-axis away, an ellipsoid is a point to working precision.
constexpr double kFarDistance = 1e18;

// Calls f(i) for each of n points, in parallel if they are many.
template <class F>
void for_each_point(Index n, double operations_per_point, const F& f) {
  parallel_for(block_count(n, kPointsPerTask), operations_per_point * double(n), [&](Index task) {
    if (task > 0) check_interrupt();
    const Index begin = task * kPointsPerTask;
    const Index end = std::min(n, begin + kPointsPerTask);
    for (Index i = begin; i < end; ++i) f(i);
  });
}

// [1, z, |z|^2]
void sphere_monomials(const double* z, Index d, double* row) {
  double squares = 0;
  for (Index j = 0; j < d; ++j) {
    row[1 + j] = z[j];
    squares += abs2(z[j]);
  }
  row[0] = 1;
  row[d + 1] = squares;
}

// Replaces each distance that is NaN.
void find_missing_distances(EllipsoidView<const double> ellipsoid, MatrixView<const double> points,
                            double* distances) {
  // On its own axes, and scaled to about unit size, the ellipsoid is sum_j a_j x_j^2 - 1 = 0.
  const Index d = points.cols;
  const double scale = unit_scale(ellipsoid.semi_axes[0]);
  Vector<double> a(d);
  for (Index j = 0; j < d; ++j) a[j] = 1 / abs2(scale * ellipsoid.semi_axes[j]);
  const Vector<double> b = Vector<double>::Zero(d);
  const double c = -1;
  const DiagonalQuadric f{a.data(), b.data(), c, d};

  Vector<double> p(d);
  Vector<double> foot(d);
  for (Index i = 0; i < points.rows; ++i) {
    if (!std::isnan(distances[i])) continue;
    p.setZero();
    for (Index k = 0; k < d; ++k) {
      const double offset = points(i, k) - ellipsoid.center[k];
      for (Index j = 0; j < d; ++j) p[j] += offset * ellipsoid.axes[k * d + j];
    }
    if (scale * p.lpNorm<1>() > kFarDistance) {
      distances[i] = p.stableNorm();
      continue;
    }
    p *= scale;
    distances[i] = nearest_point(f, p.data(), foot.data()) / scale;
  }
}

}  // namespace

GeometricFit::GeometricFit(const Cloud& cloud, Surface surface, const Vector<double>& start,
                           double size_exponent)
    : cloud_(cloud), surface_(surface), size_exponent_(size_exponent) {
  current_.coefficients = start;
  evaluate(current_);
  misfits_.push_back(current_.misfit);
}

double GeometricFit::noise() const { return abs2(kDistanceRounding); }

// Whether rounding error could make an open surface of it.
bool GeometricFit::is_too_flat(const Vector<double>& coefficients) const {
  if (surface_ == Surface::sphere) return false;  // semi_axes_of() has seen to that
  return !is_ellipsoid(Quadric::from(coefficients, cloud_.dimension()));
}

void GeometricFit::evaluate(Iterate& iterate) const {
  const Index n = cloud_.size();
  iterate.coefficients.normalize();
  iterate.feet.resize(n, cloud_.dimension());
  iterate.distances.resize(n);
  iterate.gradient_norms.resize(n);
  iterate.misfit = kInfinity;
  iterate.cost = kInfinity;
  if (!iterate.coefficients.allFinite()) return;
  double size_factor = 1;
  if (size_exponent_ > 0) {
    const Vector<double> semi_axes = semi_axes_of(cloud_, surface_, iterate.coefficients);
    if (semi_axes.size() == 0 || is_too_flat(iterate.coefficients)) return;
    size_factor = std::pow(size_of(semi_axes), size_exponent_);
  }
  if (surface_ == Surface::sphere) {
    project_on_sphere(iterate);
  } else {
    project_on_quadric(iterate);
  }
  const double misfit = iterate.distances.cwiseAbs2().dot(cloud_.weights);
  if (!is_finite(misfit)) return;
  iterate.misfit = misfit;
  iterate.cost = misfit * size_factor;
}

// |grad f| is the same all over a sphere, and the distance of z is 2 f(z) over the sum of |grad f|
// at z and on the sphere. Unlike |z - centre| - radius, this stays accurate for a nearly flat one.
void GeometricFit::project_on_sphere(Iterate& iterate) const {
  const Index d = cloud_.dimension();
  const double c = iterate.coefficients[0];
  const double* const b = &iterate.coefficients[1];
  const double a = iterate.coefficients[d + 1];
  const double on_sphere = std::sqrt(iterate.coefficients.segment(1, d).squaredNorm() - 4 * a * c);
  iterate.gradient_norms.fill(on_sphere);

  for_each_point(cloud_.size(), kOperationsOnSphere, [&](Index i) {
    double* const z = &iterate.feet(i, 0);
    double value = c;
    double squared_gradient = 0;
    for (Index j = 0; j < d; ++j) {
      z[j] = cloud_.Y(i, j) * cloud_.spreads[j];
      value += (a * z[j] + b[j]) * z[j];
      squared_gradient += abs2(2 * a * z[j] + b[j]);
    }
    const double at_point = std::sqrt(squared_gradient);
    const double distance = 2 * value / (at_point + on_sphere);
    iterate.distances[i] = distance;
    if (at_point > 0) {
      for (Index j = 0; j < d; ++j) z[j] -= distance / at_point * (2 * a * z[j] + b[j]);
    } else {
      z[0] -= distance;  // from the centre, any direction will do
    }
  });
}

// The feet are found in z, on the axes of the quadric.
void GeometricFit::project_on_quadric(Iterate& iterate) const {
  const Index n = cloud_.size(), d = cloud_.dimension();
  const Vector<double> inverse_spreads = cloud_.spreads.cwiseInverse();
  const Quadric in_z = Quadric::from(iterate.coefficients, d).stretched(inverse_spreads);
  const HermitianEigen<double> eigen = hermitian_eigen(in_z.A);
  const Vector<double> b = adjoint_product(eigen.vectors, in_z.b);
  const DiagonalQuadric f{eigen.values.data(), b.data(), in_z.c, d};

  RowMatrix<double> transform = cloud_.spreads.asDiagonal() * eigen.vectors;
  RowMatrix<double>& points = iterate.feet;  // it is free until the last step
  multiply<double>(view(cloud_.Y), view(transform), out(points));

  RowMatrix<double> feet(n, d);
  for_each_point(n, kOperationsPerCoordinate * double(d), [&](Index i) {
    double* const foot = &feet(i, 0);
    iterate.distances[i] = nearest_point(f, &points(i, 0), foot);
    iterate.gradient_norms[i] = std::sqrt(f.squared_gradient(foot));
  });

  transform = eigen.vectors.transpose() * inverse_spreads.asDiagonal();
  multiply<double>(view(feet), view(transform), out(iterate.feet));
}

inline void GeometricFit::write_jacobian_row(Index point, double* row) const {
  const double* const foot = &current_.feet(point, 0);
  if (surface_ == Surface::sphere) {
    sphere_monomials(foot, cloud_.dimension(), row);
  } else {
    Quadric::monomials(foot, cloud_.dimension(), row);
  }
  const double factor = -1 / std::max(current_.gradient_norms[point], kLeastGradient);
  for (Index j = 0; j < current_.coefficients.size(); ++j) row[j] *= factor;
}

void GeometricFit::linearise() {
  const auto write_row = [&](Index point, double* row) { write_jacobian_row(point, row); };
  Triangle<double> triangle(current_.coefficients.size(), 1);
  cloud_.fold_rows(write_row, view(current_.distances), triangle);
  // A multiple of the coefficients is the same surface, so the Jacobian is singular. One more row
  // fixes this gauge: it asks that the step be orthogonal to the coefficients.
  const Vector<double> gauge = std::abs(triangle.R()(0, 0)) * current_.coefficients;
  const double zero = 0;
  triangle.add(view(gauge).transposed(), as_column(VectorView<const double>{&zero, 1}));
  information_ = map(triangle.R());
  if (size_exponent_ > 0) add_size_penalty(triangle);
  steps_.reset(triangle, DampingScale::uniform);
}

// The triangle [R z] stands for the change of the misfit, |z - R s|^2 - |z|^2. The cost changes by
// size^q times that, and by q cost times the change of log(size). The curvature of log(size) joins
// the rows, and its gradient moves z.
void GeometricFit::add_size_penalty(Triangle<double>& triangle) const {
  const Index p = triangle.n();
  LogSizeModel model = log_size_model(cloud_, surface_, current_.coefficients);
  const double weight = size_exponent_ * current_.misfit / 2;
  model.curvature *= std::sqrt(weight);
  const Vector<double> zeros = Vector<double>::Zero(model.curvature.rows());
  triangle.add(view(model.curvature), view(zeros));
  forward_substitute_adjoint(triangle.R(), model.gradient.data());

  RowMatrix<double> rows(p, p + 1);
  rows.leftCols(p) = map(triangle.R());
  rows.col(p) = map(triangle.Z().col(0)) - weight * model.gradient;
  rows *= std::sqrt(current_.cost / current_.misfit);
  triangle.reset(p, 1);
  triangle.start_from(view(rows));
}

double GeometricFit::try_proposal() {
  trial_.coefficients = current_.coefficients + steps_.step();
  evaluate(trial_);
  return trial_.cost;
}

void GeometricFit::accept() {
  std::swap(current_, trial_);
  misfits_.push_back(current_.misfit);
}

RowMatrix<double> GeometricFit::feet_in_z() const {
  if (surface_ == Surface::sphere) return current_.feet;
  return current_.feet * cloud_.spreads.asDiagonal();
}

void GeometricFit::release_workspace() {
  current_.feet.resize(0, 0);
  current_.distances.resize(0);
  current_.gradient_norms.resize(0);
  trial_ = Iterate();
  steps_ = DampedSteps<double>();
}

void compiled::ellipsoid_distances(EllipsoidView<const double> ellipsoid,
                                   MatrixView<const double> points, VectorView<double> distances) {
  if (std::isnan(ellipsoid.semi_axes[0])) {
    map(distances).fill(kNan);
    return;
  }
  const double operations = kOperationsPerCoordinate * double(points.cols) * double(points.rows);
  parallel_for(block_count(points.rows, kPointsPerTask), operations, [&](Index task) {
    check_interrupt();
    const Index first = task * kPointsPerTask;
    const auto part = points.middle_rows(first, std::min(kPointsPerTask, points.rows - first));
    double found[kPointsPerTask];
    if (!plain_distances(ellipsoid, part, found)) {
      require_finite("points", part, first);
      find_missing_distances(ellipsoid, part, found);
    }
    for (Index i = 0; i < part.rows; ++i) distances[first + i] = found[i];
  });
}

void compiled::sphere_distances(SphereView<const double> sphere, MatrixView<const double> points,
                                VectorView<double> distances) {
  const Index d = points.cols;
  for_each_point(points.rows, double(d), [&](Index i) {
    double squares = 0;
    for (Index j = 0; j < d; ++j) squares += abs2(points(i, j) - sphere.center[j]);
    distances[i] = std::sqrt(squares) - *sphere.radius;
    if (squares > kLeastSafeSquares && squares < kLargestSafeSquares) return;
    require_finite("points", points.middle_rows(i, 1), i);
    const Vector<double> offset = map(points.row(i)) - map_array(sphere.center, d);
    distances[i] = safe_norm(offset) - *sphere.radius;
  });
}

}  // namespace orthofit
