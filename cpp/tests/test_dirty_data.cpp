#include "support.hpp"

namespace {

of::RobustOptions tukey() { return {of::Loss::tukey}; }

MatrixXd on_circle(Index m, double radius) {
  const Eigen::ArrayXd angles = Eigen::ArrayXd::LinSpaced(m, 0, 6);
  MatrixXd points(m, 2);
  points << radius * angles.cos(), radius * angles.sin();
  return points;
}

}  // namespace

TEST(whites_errors_are_the_sandwich_and_those_of_clusters_of_one) {
  for (Index n : kOddSizes) {
    const Index m = 3 * n + 5;
    const MatrixXd X = random(m, n);
    const VectorXd y = random(m, 1);
    of::RegressionOptions options;
    options.intercept = false;
    options.errors = of::StandardErrors::hc0;
    const auto fit = of::regress(X, y, options);
    const MatrixXd influence = of::lstsq(X, MatrixXd(fit.residuals.asDiagonal())).x;
    CHECK(near(fit.std_errors[0], influence.row(0).norm()));

    const Eigen::VectorX<Index> labels = Eigen::VectorX<Index>::LinSpaced(m, 1, m);
    options.errors = of::StandardErrors::classical;
    options.clusters = {labels.data(), m};
    const double hc1 = fit.std_errors[0] * std::sqrt(double(m) / double(m - n));
    CHECK(near(of::regress(X, y, options).std_errors[0], hc1));
  }
}

TEST(tukeys_loss_finds_a_planted_regression) {
  for (Index n : {1, 3, 6}) {
    const MatrixXd X = random(90, n);
    VectorXd y = X.rowwise().sum();
    y.head(30).array() += 50;
    of::RegressionOptions options;
    options.robust = tukey();
    const auto fit = of::regress(X, y, options);
    CHECK(near(fit.coef[n], 1.0) && !fit.inliers[29] && fit.inliers[30]);
  }
}

TEST(tukeys_loss_finds_a_planted_line_and_circle) {
  const VectorXd x = random(40, 1);
  VectorXd y = 2 * x;
  y.head(10) += 9 * random_weights(10);
  of::LineOptions line_options;
  line_options.robust = tukey();
  const auto line = of::fit_line(x, y, line_options);
  CHECK(near(line.slope, 2.0) && !line.robust.inliers[0]);
  CHECK(near(VectorXd(line.predict(x) + line.residuals), y));

  MatrixXd points = on_circle(50, 9);
  points.topRows(15) = random(15, 2);
  of::SphereOptions sphere_options;
  sphere_options.robust = tukey();
  CHECK(near(of::fit_sphere(points, sphere_options).radius, 9.0));
  of::EllipsoidOptions ellipsoid_options;
  ellipsoid_options.robust = tukey();
  const MatrixXd calibration = of::fit_ellipsoid(points, ellipsoid_options).calibration();
  CHECK(near(calibration, MatrixXd(MatrixXd::Identity(2, 2) / 9)));
}

TEST(each_group_is_fitted_as_if_alone) {
  const MatrixXd X = random(30, 2), y = random(30, 1);
  std::vector<Index> labels(30, 70);
  std::fill_n(labels.begin() + 12, 18, -5);
  const of::Groups groups({labels.data(), 30});
  of::RegressionOptions options;
  options.groups = &groups;
  const auto all = of::regress(X, y, options);
  const auto first = of::regress(X.topRows(12), y.col(0).head(12));
  CHECK(groups.labels()[1] == 70 && all.count[1] == 12 && near(all.coef[3], first.coef[1]));
  CHECK(near(all.tests().f_statistic[1], first.f_statistic));
}

TEST(constraints_are_met_exactly_or_reported) {
  const MatrixXd A = MatrixXd::Identity(3, 3), C = MatrixXd::Ones(1, 3);
  const VectorXd y = Eigen::Vector3d(0.9, 0.5, -2), zero = VectorXd::Zero(1);
  VectorXd total = VectorXd::Ones(1);
  of::LstsqOptions options;
  options.constraints = {view_of(zero), {}, matrix_view(C), view_of(total)};
  const auto fit = of::lstsq(A, y, options);
  CHECK(near(fit.x[0], 0.7) && near(fit.x[1], 0.3) && fit.x[2] == 0);
  total[0] = -1;
  CHECK(of::lstsq(A, y, options).status == of::Status::no_solution);
}

TEST(the_errors_of_a_centred_circle_and_of_exact_columns_are_the_textbook_ones) {
  const Index m = 400;
  MatrixXd points(m, 2);
  for (Index i = 0; i < m; ++i) {
    const double angle = 2 * std::acos(-1.0) * double(i) / m;
    points.row(i) << std::cos(angle), std::sin(angle);
    points.row(i) *= 1 + (i % 2 == 0 ? 1e-7 : -1e-7);
  }
  CHECK(std::abs(of::fit_sphere(points).std_errors[2] * std::sqrt(m - 3.0) / 1e-7 - 1) < 1e-5);

  const MatrixXd A = random(20, 2);
  const VectorXd y = random(20, 1);
  of::TlsOptions exact;
  exact.exact = {0, 1};
  of::RegressionOptions through_zero;
  through_zero.intercept = false;
  CHECK(near(of::tls(A, y, exact).std_errors()[1], of::regress(A, y, through_zero).std_errors[1]));
}

TEST(the_kernel_methods_reproduce_their_own_rows) {
  for (Index d : kOddSizes) {
    const MatrixXd X = random(37, d), y = random(37, 2);
    const auto fit = of::kernel_regression(X, y);
    CHECK(near(MatrixXd(fit.predict(X) + fit.residuals), y, 1e-6));
    const auto pca = of::kernel_pca(X, 2);
    CHECK(near(pca.transform(X).col(1).norm(), pca.singular_values[1]));
  }
}
