// The three main calls on synthetic data: a line, the same line row by row, and a damped tone.
#include <iostream>
#include <orthofit/orthofit.hpp>

int main() {
  const Eigen::VectorXd t = Eigen::VectorXd::LinSpaced(200, 0, 19.9);
  const Eigen::VectorXd noise = 0.01 * Eigen::VectorXd::Random(200);
  Eigen::MatrixXd A(200, 2);
  A << Eigen::VectorXd::Ones(200), t;
  const Eigen::VectorXd y = A * Eigen::Vector2d(3, -0.5) + noise;

  const auto line = orthofit::lstsq(A, y);
  orthofit::RLS<> rls(2);
  for (int i = 0; i < A.rows(); ++i) rls.update(A.row(i), y[i]);

  const Eigen::VectorXd w = (-0.1 * t).array().exp() * (2 * EIGEN_PI * 1.5 * t).array().cos();
  orthofit::ExponentialOptions options;
  options.dt = 0.1;
  const auto tone = orthofit::fit_exponentials(w + noise, 2, options);
  if (!line.ok() || !tone.ok()) return 1;

  std::cout << "line " << line.x.transpose() << ", frequency " << tone.modes[0].frequency << ", on "
            << orthofit::build_info().isa << '\n';
  return rls.x().isApprox(line.x) && std::abs(tone.modes[0].frequency - 1.5) < 1e-3 ? 0 : 1;
}
