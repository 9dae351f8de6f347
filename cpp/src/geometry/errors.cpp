// An ellipsoid is |u|^2 - 1 = 0 on its own axes, in units of its semi-axes. Its unknowns are the
// multiples b of u and A of u u^T that are added to that, as in kernels/surfaces.cpp. They move the
// centre by -b / 2, and semi-axis j by the share -A_jj / 2.
#include "geometry/errors.hpp"

#include "kernels/surface_table.hpp"
#include "linalg/product.hpp"

namespace orthofit {
namespace {

// The rows of the result have the mean products of the errors of the unknowns as their inner
// products. write_row(point, row) gives the derivatives of a point's distance, the sum of the
// principal curvatures at its foot, and that distance.
template <class WriteRow>
RowMatrix<double> error_root(const Cloud& cloud, Index unknowns, const WriteRow& write_row) {
  Triangle<double> triangle(unknowns + 2, 0);
  cloud.fold_rows(write_row, {}, triangle);
  const MatrixView<const double> R = triangle.R();
  const double misfit = map(R.col(unknowns + 1)).squaredNorm();
  const Index freedom = cloud.size() - unknowns;
  const double deviation = freedom > 0 ? std::sqrt(misfit / double(freedom)) : kNan;
  RowMatrix<double> root(unknowns, unknowns + 1);
  root << deviation * Matrix<double>::Identity(unknowns, unknowns),
      misfit / 2 * map(R.col(unknowns)).head(unknowns);
  solve_upper(submatrix(R, 0, 0, unknowns, unknowns), out(root));
  return root;
}

// The position among the unknowns of the multiple of u_i u_j.
Index unknown_of_product(Index d, Index i, Index j) {
  return d + std::max(i, j) * (std::max(i, j) + 1) / 2 + std::min(i, j);
}

}  // namespace

void write_ellipsoid_errors(const Cloud& cloud, const Ellipsoid& ellipsoid, double* errors) {
  const Index d = cloud.dimension(), unknowns = Quadric::size(d) - 1;
  const Vector<double>& semi_axes = ellipsoid.semi_axes;
  const Vector<double> squares = semi_axes.cwiseAbs2().cwiseInverse();
  const Vector<double> zeros = Vector<double>::Zero(d);
  const DiagonalQuadric f{squares.data(), zeros.data(), -1, d};
  const Matrix<double> to_own_axes = ellipsoid.axes.transpose() * cloud.spreads.asDiagonal();
  Vector<double> point(d), foot(d), monomials(unknowns + 1);
  const RowMatrix<double> root = error_root(cloud, unknowns, [&](Index i, double* row) {
    point = to_own_axes.lazyProduct(cloud.Y.row(i).transpose() - ellipsoid.center);
    row[unknowns + 1] = nearest_point(f, point.data(), foot.data());
    const double gradient = std::sqrt(f.squared_gradient(foot.data()));
    const auto normal = 2 / gradient * squares.array() * foot.array();
    row[unknowns] = 2 / gradient * (squares.array() * (1 - normal.square())).sum();
    foot.array() /= semi_axes.array();
    Quadric::monomials(foot.data(), d, monomials.data());
    map_array(row, unknowns) = monomials.tail(unknowns) / gradient;
  });

  const Matrix<double> radii = product(cloud.rotation, ellipsoid.axes) * semi_axes.asDiagonal();
  map_array(errors, d) = cloud.unit / 2 * product(radii, root.topRows(d)).rowwise().norm();
  for (Index j = 0; j < d; ++j) {
    double variance = root.row(unknown_of_product(d, j, j)).squaredNorm() / 4;
    for (Index i = 0; i < d; ++i) {
      if (i == j) continue;
      variance += kernels::repulsion_variance(root.row(unknown_of_product(d, i, j)).squaredNorm(),
                                              semi_axes[i], semi_axes[j]);
    }
    errors[d + j] = cloud.unit * semi_axes[j] * std::sqrt(variance);
  }
}

void write_sphere_errors(const Cloud& cloud, const Sphere& sphere, double* errors) {
  const Index d = cloud.dimension();
  const RowMatrix<double> root = error_root(cloud, d + 1, [&](Index i, double* row) {
    auto direction = map_array(row, d);
    direction = cloud.Y.row(i).transpose().cwiseProduct(cloud.spreads) - sphere.center;
    row[d] = 1;
    row[d + 1] = double(d - 1) / sphere.radius;
    row[d + 2] = direction.norm() - sphere.radius;
    direction.normalize();
  });
  map_array(errors, d) = cloud.unit * product(cloud.rotation, root.topRows(d)).rowwise().norm();
  errors[d] = cloud.unit * root.row(d).norm();
}

}  // namespace orthofit
