#include "orthofit/fixed_rls.hpp"

#include <algorithm>
#include <cmath>
#include <random>

#include "check.hpp"

// Rows of the given size, then 50,000 of `idle` times that, then more. Returns the worst error in
// x, which is NaN if x ever was.
template <class S, class Real>
Real worst_error(Real size, Real idle) {
  std::mt19937 generator(1);
  std::normal_distribution<Real> normal;
  const S planted[] = {1, -2, 3};
  orthofit::FixedRLS<S, 3> rls({Real(0.95), 0, {}});
  Real worst = 0;
  for (int t = 0; t < 50400; ++t) {
    std::array<S, 3> a;
    S y = size * normal(generator) / 1000;
    for (int j = 0; j < 3; ++j) {
      a[j] = size * (t < 200 || t >= 50200 ? normal(generator) : idle);
      y += a[j] * planted[j];
    }
    CHECK(rls.update(a, y));
    for (int j = 0; j < 3 && t > 10; ++j) {
      const Real error = std::abs(rls.x()[j] - planted[j]);
      if (std::isnan(error)) return error;
      worst = std::max(worst, error);
    }
  }
  return worst;
}

TEST(it_tracks_and_holds_without_the_heap) {
  const auto before = check::allocations();
  for (int idle : {0, 1}) {
    for (float size : {1e-25f, 1.0f, 1e25f}) CHECK(worst_error<float>(size, float(idle)) < 0.05f);
    for (double size : {1e-250, 1.0, 1e250}) CHECK(worst_error<double>(size, double(idle)) < 0.05);
    CHECK(worst_error<std::complex<float>>(1.0f, float(idle)) < 0.05f);
  }
  CHECK(check::allocations() == before);
}

// The slope that is found for a clock that once reads `glitch`. At the end it is -0.02.
template <class S, class Real>
S slope_of_a_clock(Real start, Real glitch, Real ridge) {
  orthofit::FixedRLS<S, 2> rls({Real(0.95), ridge, {}});
  for (int t = 0; t < 3000; ++t) {
    const Real clock = t == 100 ? glitch : start + Real(t);
    rls.update({S(1), S(clock)}, S(Real(t < 2500 ? 0.01 * t : 75 - 0.02 * t)));
  }
  return rls.x()[1];
}

TEST(it_tracks_a_clock_after_a_glitch_or_a_ridge) {
  for (double glitch : {0.0, 1.7e9 + 100, 1e15}) {
    for (double ridge : {0.0, 1.0}) {
      CHECK(std::abs(slope_of_a_clock<double>(1.7e9, glitch, ridge) + 0.02) < 1e-6);
      CHECK(std::abs(slope_of_a_clock<std::complex<double>>(1.7e9, glitch, ridge) + 0.02) < 1e-6);
      CHECK(std::abs(slope_of_a_clock<float>(1e5f, float(glitch), float(ridge)) + 0.02f) < 2e-4f);
    }
  }
}

TEST(the_first_row_gives_the_least_norm_answer) {
  orthofit::FixedRLS<double, 2> rls;
  CHECK(rls.update({3, 4}, 25) == 25.0);
  CHECK(std::abs(rls.x()[0] - 3) < 1e-14 && std::abs(rls.x()[1] - 4) < 1e-14);
  CHECK(rls.rank() == 1 && !rls.covariance());
  auto copy = rls;
  copy.update({0, 1}, 1);
  CHECK(std::abs(copy.x()[0] - 7) < 1e-14 && rls.count() == 1);
  CHECK(std::abs((*copy.covariance())[0] - 17.0 / 9) < 1e-14);
}

TEST(bad_samples_and_options_are_refused) {
  orthofit::FixedRLS<float, 2> rls, invalid({2, 0, {}});
  CHECK(!rls.update({1, NAN}, 1) && !rls.update({1, 1}, INFINITY) && !rls.update({1, 1}, 1, -1));
  CHECK(rls.count() == 0 && rls.valid());
  CHECK(!invalid.valid() && !invalid.update({1, 1}, 1));
}
