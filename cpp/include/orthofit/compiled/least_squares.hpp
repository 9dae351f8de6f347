// Linear least squares on views. Scalar is double or Complex.
#pragma once

#include <optional>
#include <vector>

#include "orthofit/compiled/groups.hpp"
#include "orthofit/compiled/real_view.hpp"
#include "orthofit/compiled/status.hpp"

namespace orthofit {

// An optional Hermitian matrix. It may be complex only if the data is.
struct HermitianView {
  MatrixView<const double> real;
  MatrixView<const Complex> complex;

  HermitianView() = default;
  HermitianView(MatrixView<const double> matrix) : real(matrix) {}
  HermitianView(MatrixView<const Complex> matrix) : complex(matrix) {}
  explicit operator bool() const { return real || complex; }
};

// lower <= x <= upper and C x = d, for real data. Each part is optional.
struct LinearConstraints {
  // One entry for all the variables, or one for each. An entry may be infinite.
  VectorView<const double> lower = {}, upper = {};
  MatrixView<const double> C = {};
  VectorView<const double> d = {};

  explicit operator bool() const { return lower || upper || C || d; }
};

// Give at most one of weights, weight_matrix and cov.
struct LstsqOptions {
  // One per row, 1 / variance, finite and not negative.
  VectorView<const double> weights;
  // A singular value <= rcond * the largest counts as zero. The default is
  // (8 + min(m, n) + 2 sqrt(max(m, n))) * epsilon, and without scale_columns at least
  // max(m, n) * epsilon.
  std::optional<double> rcond;
  // The W of the cost r^H W r: m x m, positive semidefinite.
  HermitianView weight_matrix = {};
  // The covariance of the noise, W^-1: m x m, positive definite.
  HermitianView cov = {};
  // Decide the rank with the columns scaled to unit norm, instead of on the columns as given.
  bool scale_columns = true;
  // Only lstsq takes them, and then with the default rule for the rank. If they conflict, the
  // status is no_solution.
  LinearConstraints constraints = {};
};

// A column at the rounding level of all the others may be data in small units, or nothing but
// rounding error. With scale_columns it is fitted as data. It is ambiguous unless it is constant,
// plainly explains y, or does not add to the rank. Such columns are listed in ascending order.
using AmbiguousColumns = std::vector<Index>;

struct LstsqSummary : Outcome {
  Index rank = 0;
};

namespace compiled {

// The least-norm minimiser x (n x k) of sum_i weights_i |y_i - A_i x|^2 for A (m x n) and each
// column of y (m x k), and those k minima. Any of m, n and k may be 0. The status is no_solution if
// x overflows, or if there are rows and none has a positive weight. `ambiguous` is optional.
template <class Scalar>
LstsqSummary lstsq(MatrixView<const Scalar> A, MatrixView<const Scalar> y,
                   const LstsqOptions& options, MatrixView<Scalar> x, double* rss,
                   AmbiguousColumns* ambiguous = nullptr);

// The same where A or y may be in single precision.
LstsqSummary lstsq(const RealView& A, const RealView& y, const LstsqOptions& options,
                   MatrixView<double> x, double* rss, AmbiguousColumns* ambiguous = nullptr);

template <class Scalar>
struct LstsqStack {
  StackView<const Scalar> A;
  StackView<const Scalar> y;
  MatrixView<const double> weights;  // optional, count x m
  std::optional<double> rcond;
  // Contiguous outputs.
  Scalar* x;       // count x n x k
  double* rss;     // count x k
  Index* rank;     // count; -1 for a problem that failed
  Status* status;  // count
  // Optional, in place of the weights. With a stride of 0 the matrix is factored once.
  StackView<const Scalar> weight_matrix = {}, cov = {};
  bool scale_columns = true;
  // An optional output, count x n, which must start false. It is set for each ambiguous column.
  bool* ambiguous = nullptr;
  // Optional, in place of A or y if Scalar is double. They are converted as they are read.
  StackView<const float> single_A = {}, single_y = {};
  LinearConstraints constraints = {};  // the same for every problem
  // Optional. Each problem is then one group of the rows that A, y and the weights have for it.
  const Groups* groups = nullptr;
};

// A problem with no row of positive weight, or with no rows, has the status no_solution.
template <class Scalar>
Outcome lstsq(const LstsqStack<Scalar>& stack, const StackOptions& options);

}  // namespace compiled
}  // namespace orthofit
