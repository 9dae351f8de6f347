#include <stdexcept>

#include "check.hpp"
#include "orthofit/projections.hpp"
#include "orthofit/recursive.hpp"
#include "orthofit/regression.hpp"
#include "orthofit/spline.hpp"
#include "orthofit/streams.hpp"

namespace of = orthofit;
using Eigen::MatrixXd, Eigen::VectorXd;

namespace {

bool near(const MatrixXd& a, const MatrixXd& b) { return (a - b).norm() <= 1e-9 * (1 + b.norm()); }
MatrixXd times(const MatrixXd& a, const MatrixXd& b) { return a.lazyProduct(b); }

struct Problem {
  const MatrixXd A = MatrixXd::Random(30, 4);
  const VectorXd y = VectorXd::Random(30);
  const VectorXd x = of::lstsq(A, y).x;
};

}  // namespace

TEST(every_route_to_the_minimiser_agrees) {
  const auto [A, y, x] = Problem();
  const MatrixXd cov = 3 * MatrixXd::Identity(30, 30);
  of::LstsqOptions options;
  options.cov = of::matrix_view(cov);
  const of::QR qr(A);
  CHECK(near(of::lstsq(A, y, options).x, x));
  CHECK(near(times(of::pinv(A).value, y), x));
  CHECK(near(of::project(A, y).value, times(A, x)));
  CHECK(qr.rank() == 4 && near(times(qr.Q(), qr.R()), A) && near(qr.solve(y).value, x));
  CHECK(near(qr.project(y).value, times(A, x)) && near(qr.nested(y).x.row(3).transpose(), x));
}

TEST(least_norm_has_a_kernel_or_a_status) {
  const MatrixXd A = MatrixXd::Ones(2, 3);
  const auto fit = of::least_norm(A, VectorXd(VectorXd::Constant(2, 3)));
  CHECK(fit.ok() && fit.rank == 1 && near(fit.x, VectorXd::Ones(3)));
  CHECK(near(times(A, of::kernel(A, fit.rank)), MatrixXd::Zero(2, 2)));
  CHECK(of::least_norm(A, Eigen::Vector2d(1, 2)).status == of::Status::no_solution);
}

TEST(ridge_is_a_point_of_the_curve_and_a_sum_of_objectives) {
  const auto [A, y, x] = Problem();
  const MatrixXd identity = MatrixXd::Identity(4, 4), zero = MatrixXd::Zero(4, 1);
  const auto curve = of::tradeoff(A, y);
  const auto fit = of::ridge(A, y, curve.mu[50]);
  const auto sum = of::multiobjective({{of::matrix_view(A), of::matrix_view(y), 1},
                                       {of::matrix_view(identity), of::matrix_view(zero), fit.mu}});
  CHECK(near(curve.x.row(50).transpose(), fit.x) && near(sum.x, fit.x));
  CHECK(of::ridge(A, y, of::MuRule::loo).mu > 0);
  CHECK(check::throws<std::invalid_argument>([&, A = A, y = y] { of::ridge(A, y, -1.0); }));
  CHECK(near(of::nnls(identity, x).x, x.cwiseMax(0)));
}

TEST(regressions_and_splines_reproduce_a_line) {
  const VectorXd t = VectorXd::LinSpaced(9, 0, 8), y = 2 + 3 * t.array();
  const auto fit = of::polyfit(t, y, 2);
  CHECK(std::abs(fit.coef[1] - 3) < 1e-14 && near(fit.predict(t), y));
  CHECK(near(of::regress(t, y).interval(t).upper, y));
  CHECK(near(of::thin_plate_spline(t, y)(t), y));
  CHECK(std::abs(of::fit_line(t, y).slope - 3) < 1e-14);
}

TEST(streams_agree_with_the_batch) {
  const auto [A, y, x] = Problem();
  of::Accumulator first(4), second(4);
  first.add(A.topRows(3), y.head(3));
  second.add(A.bottomRows(27), y.tail(27));
  first.merge(second);
  const auto total = of::tls(A, y);
  CHECK(near(first.lstsq().x, x) && near(first.ridge(2.0).x, of::ridge(A, y, 2.0).x));
  CHECK(near(first.tls().x, total.x) && first.triangle().rows() == 5);
  CHECK(std::abs(total.correction(A, y).squaredNorm() - total.cost) < 1e-9);

  of::RLS<> rls(4, {1, 0, {}, 12});
  rls.run(A, y);
  const VectorXd last = of::lstsq(A.bottomRows(12), y.tail(12)).x;
  CHECK(near(rls.x(), last) && near(of::rolling_lstsq(A, y, 12).x.row(29).transpose(), last));
}
