#include "support.hpp"

namespace {

template <class S>
void check_orthogonality(Index m, Index n, Index k) {
  const MatrixOf<S> A = random<S>(m, n), y = random<S>(m, k), adjoint = A.adjoint();
  const auto fit = of::lstsq(A, y);
  const MatrixOf<S> residual = y - times(A, fit.x);
  CHECK(fit.ok() && fit.rank == std::min(m, n));
  CHECK(times(adjoint, residual).norm() < 1e-9);
  CHECK(near(fit.rss.sum(), residual.squaredNorm(), 1e-12));
  CHECK(near(of::lstsq(RowMajorOf<S>(A), y).x, fit.x));
}

}  // namespace

TEST(the_residual_is_orthogonal_to_the_columns) {
  for (Index m : {1, 7, 130, 1100}) {
    for (Index n : {1, 3, 8, 17, 41}) {
      check_orthogonality<double>(m, n, 1 + n % 4);
      check_orthogonality<Complex>(m, n, 1 + m % 3);
    }
  }
  for (Index m : kOddSizes) {
    for (Index n : kOddSizes) check_orthogonality<double>(m, n, 1);
  }
  check_orthogonality<double>(301, 131, 2);
}

TEST(lstsq_takes_blocks_expressions_and_weights) {
  const MatrixXd M = random(40, 40);
  const VectorXd x = random(5, 1), weights = VectorXd::LinSpaced(30, 0, 2);
  const auto A = M.transpose().block(3, 2, 30, 5);
  const auto fit = of::lstsq(A, A * x, {view_of(weights), {}});
  CHECK(near(fit.x, x, 1e-12) && fit.rss < 1e-25);
}

TEST(views_may_run_backward) {
  const MatrixXd A = random(37, 5), y = random(37, 1);
  MatrixXd x(5, 1);
  double rss;
  of::compiled::lstsq<double>({&A(36, 4), 37, 5, -1, -37}, {&y(36), 37, 1, -1, 1}, {},
                              {&x(4), 5, 1, -1, 1}, &rss);
  CHECK(near(x, of::lstsq(A, y).x));
}

TEST(dependent_columns_and_stiff_weights) {
  for (Index n : kOddSizes) {
    MatrixXd A = random(2 * n + 9, n + 1);
    A.col(n) = A.col(0);
    VectorXd x = random(n + 1, 1), weights = random_weights(A.rows());
    x[n] = x[0];
    weights[3] = 1e30;
    weights[4] = 0;
    const auto fit = of::lstsq(A, times(A, x), {view_of(weights), {}});
    CHECK(fit.rank == n && near(fit.x, x));
    CHECK(of::QR(A).rank() == n && near(of::QR(A).solve(times(A, x)).value, x));
  }
}

TEST(every_route_to_the_minimiser_agrees) {
  on_tall_problems([](const auto& A, const auto& y) {
    const Index m = A.rows(), n = A.cols();
    const auto x = of::lstsq(A, y).x;
    const MatrixXd scaled = 3 * MatrixXd::Identity(m, m);
    of::LstsqOptions with_weight_matrix;
    with_weight_matrix.weight_matrix = matrix_view(scaled);
    CHECK(near(of::lstsq(A, y, with_weight_matrix).x, x));
    of::LstsqOptions with_cov;
    with_cov.cov = matrix_view(scaled);
    CHECK(near(of::lstsq(A, y, with_cov).x, x));
    CHECK(near(times(of::pinv(A).value, y), x) && near(of::project(A, y).value, times(A, x)));
    const of::QR qr(A);
    CHECK(qr.rank() == n && near(times(qr.Q(), qr.R()), A) && near(qr.solve(y).value, x));
    CHECK(near(qr.project(y).value, times(A, x)));
    CHECK(near(qr.nested(y).x.row(n - 1).transpose(), x));
  });
}

TEST(least_norm_has_a_kernel_or_a_status) {
  for (Index m : kOddSizes) {
    const MatrixXd A = random(m, m + 3), y = random(m, 2);
    const auto fit = of::least_norm(A, y);
    CHECK(fit.rank == m && near(fit.x, of::lstsq(A, y).x));
    CHECK(near(-2 * fit.x, times(A.transpose(), fit.multipliers)));
    CHECK(near(times(A, of::kernel(A, m)), MatrixXd::Zero(m, 3)));
  }
  const MatrixXd ones = MatrixXd::Ones(2, 3);
  CHECK(of::least_norm(ones, Eigen::Vector2d(1, 2)).status == of::Status::no_solution);
}

TEST(ridge_is_a_point_of_the_curve_and_a_sum_of_objectives) {
  on_tall_problems([](const auto& A, const auto& y) {
    using S = typename std::decay_t<decltype(A)>::Scalar;
    const MatrixOf<S> B = random<S>(A.cols() + 1, A.cols()), z = random<S>(B.rows(), 1);
    const of::RidgeOptions<S> options{matrix_view(B), matrix_view(z)};
    const auto curve = of::tradeoff(A, y, {}, options);
    const auto fit = of::ridge(A, y, curve.mu[50], options);
    const auto sum = of::multiobjective<S>(
        {{matrix_view(A), matrix_view(y), 1}, {matrix_view(B), matrix_view(z), fit.mu}});
    CHECK(near(curve.x.row(50).transpose(), fit.x) && near(sum.x, fit.x));
    for (auto rule : {of::MuRule::gcv, of::MuRule::loo, of::MuRule::lcurve}) {
      const auto chosen = of::ridge(A, y, rule);
      CHECK(chosen.mu > 0 && near(chosen.x, of::ridge(A, y, chosen.mu).x));
    }
  });
}

TEST(nnls_meets_the_conditions_of_optimality) {
  for (Index n : kOddSizes) {
    const MatrixXd A = random(21, n), y = random(21, 2), x = of::nnls(A, y).x;
    const MatrixXd gradient = times(A.transpose(), times(A, x) - y);
    CHECK(x.minCoeff() >= 0 && gradient.minCoeff() > -1e-9);
    CHECK(gradient.cwiseProduct(x).norm() < 1e-9);
  }
}

TEST(wide_problems_of_any_scale_meet_their_equations) {
  for (Index m : kOddSizes) {
    for (const double decay : {0.0, 5.0}) {
      const ArrayXd units = (300 - decay * ArrayXd::LinSpaced(2 * m + 3, 0, 2 * m + 2)).exp();
      const MatrixXd A = random(m, units.size()) * units.matrix().asDiagonal();
      const VectorXd y = random(m, 1);
      CHECK(near(times(A, of::lstsq(A, y).x), y));
    }
  }
}

TEST(tall_problems_of_every_width_that_goes_by_lanes) {
  for (Index n : kOddSizes) {
    const RowMajorOf<double> A = random(3301, n);
    const VectorXd x = random(n, 1), y = times(A, x);
    CHECK(near(of::lstsq(A, y).x, x) && near(of::lstsq(MatrixXd(A), y).x, x));
  }
}

TEST(a_column_of_rounding_error_is_listed_and_can_be_cut) {
  MatrixXd A = random(20, 3);
  A.col(1) *= 1e-17;
  const VectorXd y = random(20, 1);
  const of::AmbiguousColumns second{1};
  CHECK(of::lstsq(A, y).ambiguous_columns == second);
  CHECK(of::project(A, y).ambiguous_columns == second);
  CHECK(of::pinv(A).ambiguous_columns == second);
  CHECK(of::QR(A).ambiguous_columns() == second);
  CHECK(of::least_norm(A.topRows(3), y.head(3)).ambiguous_columns == second);
  CHECK(of::regress(A, y).ambiguous_columns == second);
  CHECK(of::tls(A, y, {{1}}).ambiguous_columns == second);
  of::RankOptions unscaled;
  unscaled.scale_columns = false;
  of::Accumulator rows(3);
  rows.add(A, y);
  CHECK(rows.lstsq().ambiguous_columns == second && rows.lstsq({}, unscaled).rank == 2);
  CHECK(of::lstsq(A, VectorXd(1e17 * A.col(1) + 0.01 * y)).ambiguous_columns.empty());

  of::LstsqOptions as_given;
  as_given.scale_columns = false;
  const auto fit = of::lstsq(A, y, as_given);
  CHECK(fit.rank == 2 && fit.ambiguous_columns.empty() && std::abs(fit.x[1]) < 1e-12);
  CHECK(near(of::QR(A, unscaled).solve(y).value, fit.x));
}

TEST(empty_matrices_have_answers) {
  for (const auto& [m, n] : {std::pair<Index, Index>{0, 3}, {4, 0}, {0, 0}}) {
    const MatrixXd A(m, n);
    const VectorXd y = VectorXd::Ones(m), zero = VectorXd::Zero(n);
    const auto fit = of::lstsq(A, y);
    CHECK(fit.ok() && fit.rank == 0 && fit.x == zero && fit.rss == double(m));
    CHECK(of::pinv(A).ok() && of::project(A, y).value.isZero());
    const of::QR qr(A);
    CHECK(qr.ok() && qr.solve(y).value == zero && qr.project(y).value.isZero() &&
          qr.nested(y).ok());
    CHECK(of::least_norm(A, y).ok() == (m == 0));
    CHECK(of::kernel(A, 0).isIdentity());
    CHECK(of::ridge(A, y, 1.0).x == zero && of::nnls(A, y).x == zero);
    CHECK(of::ridge(A, y, of::MuRule::gcv).x == zero);
  }
  const MatrixXd A = random(5, 2), none(5, 0);
  CHECK(of::lstsq(A, none).rank == 2 && of::lstsq(A.transpose(), MatrixXd(2, 0)).rank == 2);
  CHECK(of::ridge(A, none, 1.0).ok() && of::nnls(A, none).ok() && of::QR(A).solve(none).ok());
}

TEST(weights_that_are_all_zero_leave_no_answer) {
  const VectorXd weights = VectorXd::Zero(5);
  const auto fit = of::lstsq(random(5, 2), random(5, 1), {view_of(weights), {}});
  CHECK(fit.status == of::Status::no_solution);
}
