// The three descriptions of noise, and their checks, for every call that takes them:
//
//   weights            w_i = 1 / variance, for the cost sum_i w_i |r_i|^2
//   a weight matrix    W, Hermitian and positive semidefinite, for the cost r^H W r
//   a covariance       W^-1, Hermitian and positive definite
//
// Only a factorisation can decide whether a matrix is definite, so that last step is in
// linalg/noise_factors.hpp.
#pragma once

#include <string>
#include <vector>

#include "base/checks.hpp"
#include "base/matrix.hpp"

namespace orthofit {

// Whether a call refuses an infinite weight, or takes it to mark an exact entry.
enum class InfiniteWeight { refused, exact };

// Of the weights that are positive and finite.
struct WeightRange {
  double lightest = kInfinity;
  double heaviest = 0;

  void include(double weight) {
    lightest = std::min(lightest, weight);
    heaviest = std::max(heaviest, weight);
  }
};

// Says what is wrong with the weight that is called `entry`.
[[noreturn]] void fail_weight(const std::string& entry, double weight);

// Checks one weight, which has these one or two indices in the argument.
template <class... Indices>
void check_weight(double weight, InfiniteWeight infinite, const char* name, Indices... indices) {
  const bool is_valid = weight >= 0 && (weight < kInfinity || infinite == InfiniteWeight::exact);
  if (!is_valid) fail_weight(entry_name(name, indices...), weight);
}

// Checks that there are `count` valid weights, if any are given.
WeightRange check_weights(const char* name, VectorView<const double> weights, Index count,
                          InfiniteWeight infinite = InfiniteWeight::refused);

// A copy with 0 in place of NaN, for a call that skips missing rows.
inline Vector<double> without_missing_weights(VectorView<const double> weights) {
  return map(weights).array().isNaN().select(0.0, map(weights));
}

// Refuses an infinite datum whose weight is not 0.
[[noreturn]] void fail_infinite_datum(const std::string& entry);

// In the next five functions the weights are optional, and all 1 if they are absent.

inline double weight_of(VectorView<const double> weights, Index row) {
  return weights ? weights[row] : 1;
}

inline bool has_weight(VectorView<const double> weights, Index row) {
  return !weights || weights[row] > 0;
}

// What multiplies a row of a least-squares problem.
inline double root_weight(VectorView<const double> weights, Index row) {
  return weights ? std::sqrt(weights[row]) : 1;
}

// Multiplies each row of M by that.
template <class S>
void apply_weights(VectorView<const double> weights, Matrix<S>& M) {
  if (!weights) return;
  for (Index i = 0; i < M.rows(); ++i) M.row(i) *= std::sqrt(weights[i]);
}

// How many of m rows have a positive weight.
Index rows_with_weight(VectorView<const double> weights, Index m);

// Multiplies the weights by the square of a power of two, which it returns, so that the largest is
// about 1.
template <class Weights>
double scale_weights_to_unit_size(Weights& weights) {
  const double root = unit_scale(std::sqrt(weights.maxCoeff()));
  weights *= root;  // in two steps, since the square may be out of range
  weights *= root;
  return root;
}

// The value at position floor(share * (size - 1)) in ascending order. Unlike a mean, it is a usual
// weight even if a few are huge. It reorders the values, of which there must be some.
double quantile(std::vector<double>& values, double share);
constexpr double kMedian = 0.5;

// Checks that a weight matrix or a covariance is n x n.
void check_noise_matrix_shape(const char* name, Index rows, Index cols, Index n);

// The next three check that the matrix M is finite and nearly Hermitian, with no negative diagonal
// entry. They return the upper triangle of its Hermitian part (M + M^H) / 2, with zeros below. The
// caller has checked the shape, and that there is memory for the copy.

// A row and column that hold nothing but rounding error become zero.
template <class S, class Given>
RowMatrix<S> checked_weight_matrix(MatrixView<const Given> W);

template <class S, class Given>
RowMatrix<S> checked_covariance(const char* name, MatrixView<const Given> M);

// For M(entries, entries). The rest of M, which belongs to missing data, may hold anything.
RowMatrix<double> checked_covariance(const char* name, MatrixView<const double> M,
                                     const std::vector<Index>& entries);

// Refuses the diagonal entry [i, i] of a covariance, whose reciprocal is not positive and finite.
[[noreturn]] void fail_variance(const char* name, Index i, double variance);

}  // namespace orthofit
