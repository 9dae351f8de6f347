#include "check.hpp"
#include "orthofit/fixed_rls.hpp"
#include "orthofit/least_squares.hpp"
#include "orthofit/recursive.hpp"

using orthofit::RowMajorOf, orthofit::VectorOf;

// RLS runs the wide kernel, and FixedRLS the plain update.
template <class S, int N>
void check_against_plain_update(double forgetting) {
  RowMajorOf<S> A = RowMajorOf<S>::Random(900, N);
  A.middleRows(300, 400).rowwise() = A.row(0);  // a stretch that excites one direction
  const VectorOf<S> y = VectorOf<S>::Random(900);
  orthofit::RLS<S> wide(N, {forgetting, 0, {}});
  orthofit::FixedRLS<S, N> plain({forgetting, 0, {}});
  const auto run = wide.run(A, y, {{}, true});
  for (int t = 0; t < 900; ++t) {
    const S error = *plain.update(A.row(t), y[t]);
    const auto x = plain.x();
    const double size = 1e-6 * (1 + run.path.row(t).norm());
    CHECK(std::abs(error - run.errors[t]) < 100 * size);
    CHECK((Eigen::Map<const VectorOf<S>>(x.data(), N) - run.path.row(t).transpose()).norm() < size);
  }
}

TEST(the_wide_kernel_is_the_plain_update) {
  for (double forgetting : {1.0, 0.95}) {
    check_against_plain_update<double, 1>(forgetting);
    check_against_plain_update<double, 7>(forgetting);
    check_against_plain_update<double, 8>(forgetting);
    check_against_plain_update<double, 19>(forgetting);
    check_against_plain_update<orthofit::Complex, 9>(forgetting);
  }
}

TEST(rls_does_not_allocate) {
  RowMajorOf<double> A = RowMajorOf<double>::Random(200000, 6), path(200000, 6);
  A.topRows(100).col(3).setZero();  // short of rank at first
  A.bottomRows(100) *= 1e150;       // and rescaled at the end
  const Eigen::VectorXd y = Eigen::VectorXd::Random(200000);
  Eigen::VectorXd errors(200000);
  orthofit::RLS<> rls(6, {0.99, 0, {}});
  const auto before = check::allocations();
  for (int t = 0; t < 200; ++t) rls.update(A.row(t), y[t]), rls.x(path.data());
  rls.run(orthofit::matrix_view(A), orthofit::view_of(y), {}, errors.data(), path.data());
  rls.reset();
  CHECK(check::allocations() == before);
  CHECK(path.allFinite());
}

TEST(a_copy_goes_on_by_itself) {
  const Eigen::MatrixXd A = Eigen::MatrixXd::Random(20, 4);
  const Eigen::VectorXd y = Eigen::VectorXd::Random(20);
  orthofit::RLS<> first(4);
  first.run(A.topRows(2), y.head(2));
  CHECK(first.covariance().status == orthofit::Status::no_solution);
  orthofit::RLS<> second = first;
  second.run(A.bottomRows(18), y.tail(18));
  CHECK(first.count() == 2 && second.x().isApprox(orthofit::lstsq(A, y).x));

  const auto expected = orthofit::rank1_update(second.covariance().matrix, A.row(0));
  second.update(A.row(0), 1.0);
  CHECK(expected.ok() && second.covariance().matrix.isApprox(expected.matrix));
}
