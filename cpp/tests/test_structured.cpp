#include <stdexcept>

#include "check.hpp"
#include "orthofit/exponentials.hpp"
#include "orthofit/structured.hpp"
#include "orthofit/systems.hpp"

using Eigen::ArrayXd, Eigen::MatrixXd, Eigen::VectorXd;

namespace {

VectorXd tone(const ArrayXd& t) { return 2 * (-0.01 * t).exp() * (0.6 * t + 0.3).cos(); }

}  // namespace

TEST(exponentials_fill_gaps_and_forecast) {
  const ArrayXd t = ArrayXd::LinSpaced(300, 0, 299);
  VectorXd w = tone(t.head(200));
  w.segment(50, 20).fill(NAN);
  const auto fit = orthofit::fit_exponentials(w);
  CHECK(fit.converged() && fit.order() == 2 && std::abs(fit.modes[0].phase - 0.3) < 1e-9);
  CHECK(fit.predict(t.matrix()).isApprox(tone(t), 1e-9));

  const auto rule = orthofit::to_linear_prediction(fit.modes, true, {});
  const Eigen::Vector2cd predictor(rule.predictor.data()), initial(rule.initial.data());
  const auto again = orthofit::from_linear_prediction(predictor, initial);
  CHECK(again.predict(t.matrix()).real().isApprox(tone(t), 1e-9));
  CHECK(!orthofit::fit_exponentials(VectorXd::Zero(9), 2).ok());
}

TEST(slra_ends_at_a_stationary_point_of_varpro) {
  const VectorXd p = tone(ArrayXd::LinSpaced(100, 0, 99)) + 0.1 * VectorXd::Random(100);
  const auto fit = orthofit::slra(p, orthofit::Hankel(3), 2);
  orthofit::Varpro problem(p, orthofit::Hankel(3));
  const MatrixXd R = fit.kernel();
  CHECK(std::abs(problem.cost(R).value - fit.cost) < 1e-10);
  CHECK(problem.project(R).value.isApprox(fit.approx, 1e-9));
  CHECK(problem.gradient(R).value.norm() < 1e-5 * problem.jacobian(R).J.norm());

  const auto tall = orthofit::slra(p, orthofit::Toeplitz(20), 2);
  const MatrixXd K = tall.kernel(), S = orthofit::matrix(orthofit::Toeplitz(20), tall.approx);
  CHECK((K * S).norm() < 1e-10);
  CHECK(check::throws<std::invalid_argument>([&] { orthofit::slra(p, orthofit::Hankel(3), 3); }));
}

TEST(identify_recovers_a_first_order_system) {
  const VectorXd u = VectorXd::Random(100);
  VectorXd y = VectorXd::Ones(100);
  for (int t = 1; t < 100; ++t) y[t] = 0.8 * y[t - 1] + 0.5 * u[t - 1];
  VectorXd holed = y;
  holed[40] = NAN;
  const auto fit = orthofit::identify(u, holed, 1);
  CHECK(fit.ok() && std::abs(fit.A()(0, 0) - 0.8) < 1e-10 && std::abs(fit.B()(0, 0) - 0.5) < 1e-10);
  CHECK(fit.y[0].isApprox(y) && fit.simulate(u, fit.x0[0]).y.isApprox(y));
  CHECK(fit.compare(u, y).fit_percent[0] > 99.999);
}

TEST(the_gcd_of_two_quadratics) {
  const auto fit =
      orthofit::approximate_gcd({Eigen::Vector3d(2, -3, 1), Eigen::Vector3d(-2, -1, 1)}, 1);
  CHECK(fit.cost < 1e-25 && std::abs(fit.divisor[0] / fit.divisor[1] + 2) < 1e-12);
}
