#include <atomic>
#include <stdexcept>

#include "check.hpp"
#include "orthofit/compiled/runtime.hpp"
#include "orthofit/least_squares.hpp"

using Eigen::MatrixXd, Eigen::VectorXd;

template <class S>
void check_orthogonality(int m, int n, int k) {
  const orthofit::MatrixOf<S> A = orthofit::MatrixOf<S>::Random(m, n),
                              y = orthofit::MatrixOf<S>::Random(m, k);
  const auto fit = orthofit::lstsq(A, y);
  const orthofit::MatrixOf<S> residual = y - A.lazyProduct(fit.x);
  CHECK(fit.ok() && fit.rank == std::min(m, n));
  CHECK(A.adjoint().lazyProduct(residual).norm() < 1e-9);
  CHECK(std::abs(fit.rss.sum() - residual.squaredNorm()) < 1e-9);
}

TEST(the_residual_is_orthogonal_to_the_columns) {
  for (int m : {1, 7, 130, 1100}) {
    for (int n : {1, 3, 8, 17, 41}) {
      check_orthogonality<double>(m, n, 1 + n % 4);
      check_orthogonality<orthofit::Complex>(m, n, 1 + m % 3);
    }
  }
}

TEST(lstsq_takes_blocks_expressions_and_weights) {
  const MatrixXd M = MatrixXd::Random(40, 40);
  const VectorXd x = VectorXd::Random(5), weights = VectorXd::LinSpaced(30, 0, 2);
  const auto A = M.transpose().block(3, 2, 30, 5);
  orthofit::LstsqOptions options;
  options.weights = orthofit::view_of(weights);
  const auto fit = orthofit::lstsq(A, A * x, options);
  CHECK(fit.x.isApprox(x) && fit.rss < 1e-25);
}

TEST(misuse_throws_and_overflow_is_a_status) {
  CHECK(check::throws<std::invalid_argument>(
      [] { orthofit::lstsq(MatrixXd::Ones(3, 2), VectorXd::Ones(4)); }));
  const auto fit = orthofit::lstsq(MatrixXd::Constant(3, 1, 1e-200), VectorXd::Constant(3, 1e200));
  CHECK(fit.status == orthofit::Status::no_solution && !fit.message.empty());
}

TEST(a_host_can_run_the_tasks) {
  const MatrixXd A = MatrixXd::Random(100000, 10);
  const VectorXd y = VectorXd::Random(100000), expected = orthofit::lstsq(A, y).x;
  std::atomic<int> tasks{0};
  orthofit::set_parallel_for([&](orthofit::Index count, const auto& task) {
    while (count-- > 0) task(count), ++tasks;
  });
  CHECK(orthofit::lstsq(A, y).x == expected);
  orthofit::set_parallel_for({});
  CHECK(tasks > 1);
}
