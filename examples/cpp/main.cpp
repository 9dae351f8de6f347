// Fits a line to synthetic data, all at once and then row by row.
#include <iostream>
#include <orthofit/orthofit.hpp>

int main() {
  const Eigen::VectorXd t = Eigen::VectorXd::LinSpaced(200, 0, 10);
  Eigen::MatrixXd A(200, 2);
  A << Eigen::VectorXd::Ones(200), t;
  const Eigen::VectorXd y = A * Eigen::Vector2d(3, -0.5) + 0.01 * Eigen::VectorXd::Random(200);

  const auto line = orthofit::lstsq(A, y);
  orthofit::RLS<> rls(2);
  for (int i = 0; i < A.rows(); ++i) rls.update(A.row(i), y[i]);
  std::cout << "line: " << line.x.transpose() << " on " << orthofit::build_info().isa << '\n';

  return line.ok() && rls.x().isApprox(line.x) ? 0 : 1;
}
