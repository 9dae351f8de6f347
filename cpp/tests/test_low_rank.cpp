#include <limits>
#include <stdexcept>

#include "check.hpp"
#include "orthofit/geometry.hpp"
#include "orthofit/low_rank.hpp"
#include "orthofit/sparse.hpp"

using Eigen::MatrixXd, Eigen::VectorXd;

constexpr double kMissing = std::numeric_limits<double>::quiet_NaN();

MatrixXd multiplication_table() {
  return VectorXd::LinSpaced(12, 4, 15) * VectorXd::LinSpaced(8, 3, 10).transpose();
}

TEST(lra_finds_the_rank_and_fills_a_gap) {
  MatrixXd D = multiplication_table();
  orthofit::LraOptions options;
  options.max_cost = 0;
  const auto exact = orthofit::lra(D, options);
  CHECK(exact.rank == 1 && exact.unique && exact.L.lazyProduct(exact.kernel()).norm() < 1e-14);
  CHECK(exact.transform(D).isApprox(exact.P));
  D(2, 3) = kMissing;
  CHECK(orthofit::lra(D, 1).approx().isApprox(multiplication_table()));
  CHECK(orthofit::nmf(D, 1).approx().isApprox(multiplication_table(), 1e-7));
  D.row(0).fill(kMissing);
  CHECK(orthofit::lra(D, 1).status == orthofit::Status::no_solution);
  CHECK(check::throws<std::invalid_argument>([&] { orthofit::lra(D, 9); }));
}

TEST(points_on_a_circle_give_it_back) {
  const Eigen::ArrayXd angle = Eigen::ArrayXd::LinSpaced(9, 0, 4);
  MatrixXd points(9, 2);
  points << 1 + 2 * angle.cos(), 2 * angle.sin();
  CHECK(std::abs(orthofit::fit_sphere(points).radius - 2) < 1e-12);
  CHECK(orthofit::fit_quadric(points).kind == orthofit::QuadricKind::ellipsoid);
  const auto ellipse = orthofit::fit_ellipsoid(points);
  CHECK(ellipse.center.isApprox(Eigen::Vector2d(1, 0)) && ellipse.distances(points).sum() < 1e-12);
  CHECK(!orthofit::fit_ellipsoid(MatrixXd::Ones(9, 2)).ok());
}

TEST(the_convex_heuristics_recover_planted_answers) {
  const MatrixXd A = MatrixXd::Random(20, 40);
  CHECK(orthofit::min_l1(A, 2 * A.col(5)).x.isApprox(2 * VectorXd::Unit(40, 5)));
  VectorXd series = VectorXd::Ones(15);
  series[6] = kMissing;
  orthofit::MinRankOptions options;
  options.structure = orthofit::Hankel(8);
  const auto fit = orthofit::min_rank(series, options);
  CHECK(fit.converged() && fit.rank == 1 && std::abs(fit.approx(6) - 1) < 1e-6);
}
