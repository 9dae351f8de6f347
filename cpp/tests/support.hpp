// Random data and plain arithmetic for the tests. Loops stand in for Eigen's products, which take
// long to compile.
#pragma once

#include <cmath>
#include <limits>
#include <stdexcept>
#include <string>

#include "check.hpp"
#include "orthofit/orthofit.hpp"

namespace of = orthofit;
using Eigen::ArrayXd, Eigen::MatrixXd, Eigen::VectorXd;
using of::Complex, of::Index, of::matrix_view, of::MatrixOf, of::RowMajorOf, of::VectorOf;
using of::view_of;

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr double kInf = std::numeric_limits<double>::infinity();

// Below, at and above each vector width and its multiples.
constexpr Index kOddSizes[] = {1, 2, 3, 4, 5, 7, 8, 9, 15, 17, 33};

template <class S = double>
MatrixOf<S> random(Index m, Index n) {
  return MatrixOf<S>::Random(m, n);
}

inline VectorXd random_weights(Index m) { return random(m, 1).array() + 1.5; }

template <class S>
MatrixOf<S> product(of::MatrixView<const S> a, of::MatrixView<const S> b) {
  MatrixOf<S> c(a.rows, b.cols);
  S* next = c.data();
  for (Index j = 0; j < b.cols; ++j) {
    for (Index i = 0; i < a.rows; ++i) {
      S sum = 0;
      for (Index k = 0; k < a.cols; ++k) sum += a(i, k) * b(k, j);
      *next++ = sum;
    }
  }
  return c;
}

template <class A, class B>
auto times(const A& a, const B& b) {
  return product(matrix_view(of::detail::stored(a)), matrix_view(of::detail::stored(b)));
}

template <class S>
bool within(of::MatrixView<const S> a, of::MatrixView<const S> b, double tolerance) {
  if (a.rows != b.rows || a.cols != b.cols) return false;
  double error = 0, size = 0;
  for (Index i = 0; i < a.rows; ++i) {
    for (Index j = 0; j < a.cols; ++j) {
      error += std::norm(a(i, j) - b(i, j));
      size += std::norm(b(i, j));
    }
  }
  return std::sqrt(error) <= tolerance * (1 + std::sqrt(size));
}

// For data of order 1. NaN is near nothing.
template <class A, class B>
bool near(const A& a, const B& b, double tolerance = 1e-9) {
  return within(matrix_view(of::detail::stored(a)), matrix_view(of::detail::stored(b)), tolerance);
}

inline bool near(double a, double b, double tolerance = 1e-9) {
  return std::abs(a - b) <= tolerance * (1 + std::abs(b));
}

// Calls check(A, y) on tall problems of every odd width, real and complex.
template <class Check>
void on_tall_problems(const Check& check) {
  for (Index n : kOddSizes) {
    check(random(2 * n + 5, n), VectorXd(random(2 * n + 5, 1)));
    if (n > 9) continue;
    check(random<Complex>(2 * n + 5, n), VectorOf<Complex>(random<Complex>(2 * n + 5, 1)));
  }
}

// Nonnegative.
inline MatrixXd low_rank(Index m, Index n, Index rank) {
  return times(MatrixXd(random(m, rank).cwiseAbs()), MatrixXd(random(rank, n).cwiseAbs()));
}

inline MatrixXd with_gaps(MatrixXd D) {
  for (Index j = 0; j < D.cols(); ++j) {
    for (Index i = 3 * j % 11; i < D.rows(); i += 11) D(i, j) = kNan;
  }
  return D;
}

inline VectorXd tone(Index length) {
  VectorXd w(length);
  for (Index t = 0; t < length; ++t) w[t] = 2 * std::pow(0.99, t) * std::cos(0.6 * t + 0.3);
  return w;
}

inline VectorXd noisy_tone(Index length) { return tone(length) + 0.1 * random(length, 1); }

// y(t) = 0.8 y(t - 1) + 0.5 u(t - 1)
inline VectorXd first_order_response(const VectorXd& u) {
  VectorXd y = VectorXd::Ones(u.size());
  for (Index t = 1; t < u.size(); ++t) y[t] = 0.8 * y[t - 1] + 0.5 * u[t - 1];
  return y;
}

// Random points on the surface with these semi-axes around (1, ..., 1).
inline MatrixXd on_ellipsoid(Index count, const VectorXd& semi_axes) {
  MatrixXd points = random(count, semi_axes.size());
  for (Index i = 0; i < count; ++i) {
    const double norm = points.row(i).norm();
    for (Index j = 0; j < points.cols(); ++j) points(i, j) = 1 + semi_axes[j] * points(i, j) / norm;
  }
  return points;
}
