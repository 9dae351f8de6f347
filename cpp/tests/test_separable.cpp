#include "support.hpp"

namespace separable_test {

constexpr Index kSamples = 33;

// A peak of unknown centre and width on a baseline.
MatrixXd peak_basis(const VectorXd& parameters) {
  MatrixXd basis = MatrixXd::Ones(kSamples, 2);
  for (Index i = 0; i < kSamples; ++i) {
    basis(i, 0) = std::exp(-std::pow((double(i) - parameters[0]) / parameters[1], 2));
  }
  return basis;
}

MatrixXd peak_jacobian(const VectorXd& parameters) {
  const MatrixXd basis = peak_basis(parameters);
  MatrixXd jacobian = MatrixXd::Zero(kSamples, 4);
  for (Index i = 0; i < kSamples; ++i) {
    const double distance = (double(i) - parameters[0]) / parameters[1];
    jacobian(i, 0) = 2 * distance / parameters[1] * basis(i, 0);
    jacobian(i, 1) = distance * jacobian(i, 0);
  }
  return jacobian;
}

VectorXd pair_of(double first, double second) { return Eigen::Vector2d(first, second); }

TEST(a_separable_fit_finds_planted_parameters_with_or_without_derivatives) {
  const VectorXd truth = pair_of(14, 3), start = pair_of(12, 5);
  const MatrixXd amplitudes = random(2, 3);
  MatrixXd Y = times(peak_basis(truth), amplitudes);
  Y(5, 1) = kNan;
  for (const auto& fit : {of::fit_separable(peak_basis, Y, start),
                          of::fit_separable(peak_basis, Y, start, {}, peak_jacobian)}) {
    CHECK(fit.converged() && near(fit.parameters, truth, 1e-8));
    CHECK(near(fit.amplitudes, amplitudes, 1e-8));
  }
  const MatrixOf<Complex> turned = Complex(0, 1) * Y.col(0).cast<Complex>();
  CHECK(near(of::fit_separable(peak_basis, turned, start).approx, turned, 1e-8));
}

TEST(a_separable_fit_meets_its_bounds) {
  const MatrixXd Y = peak_basis(pair_of(14, 3)).col(0);
  of::SeparableOptions options;
  options.lower = {-kInf, 4};
  const auto fit = of::fit_separable(peak_basis, Y, pair_of(12, 5), options);
  CHECK(fit.parameters[1] == 4 && std::isnan(fit.parameter_errors[1]));
  CHECK(std::abs(fit.parameters[0] - 14) < fit.parameter_errors[0]);
}

}  // namespace separable_test
