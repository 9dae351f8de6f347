// Orthonormal bases that grow, and the random vectors that start them.
#pragma once

#include <cstdint>

#include "core/matrix.hpp"

namespace orthofit {

// SplitMix64, which gives the same numbers with every standard library.
class Random {
 public:
  explicit Random(std::uint64_t seed = 0) : state_(seed) { state_ = next(); }

  // Bell-shaped, with mean 0 and variance 1/2.
  double operator()() {
    const std::uint64_t bits = next(), mask = (1 << 21) - 1;
    return double((bits & mask) + (bits >> 21 & mask) + (bits >> 42 & mask)) * 0x1.6ap-21 -
           1.5 * 0x1.6ap0;
  }

  template <class S = double>
  Matrix<S> matrix(Index rows, Index cols) {
    Matrix<S> M(rows, cols);
    for (Index i = 0; i < M.size(); ++i) M.data()[i] = (*this)();
    return M;
  }

 private:
  std::uint64_t next() {
    std::uint64_t z = state_ += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
  }

  std::uint64_t state_;
};

// Keeps the entries. The new ones are not set.
template <class S>
void enlarge(Matrix<S>& M, Index rows, Index cols) {
  Matrix<S> larger(rows, cols);
  larger.topLeftCorner(M.rows(), M.cols()) = M;
  M.swap(larger);
}

// The first `known` columns of Q are orthonormal and the next `count` are some W. Makes those
// orthonormal too, in order, and returns the C with W = Q(:, :known + count) C. A column that adds
// nothing gives way to a random one. Sums of squares of W must be in range.
template <class S>
Matrix<S> extend_basis(Matrix<S>& Q, Index known, Index count);

template <class S>
Matrix<S> orthonormalised(Matrix<S> W) {
  extend_basis(W, 0, W.cols());
  return W;
}

// X <- X - Q Q^H X. Returns Q^H X.
template <class S>
Matrix<S> project_out(MatrixView<const S> Q, MatrixView<S> X);

// C = A B for a large A and a narrow B, by blocks of rows in parallel.
template <class S>
void multiply_tall(MatrixView<const S> A, MatrixView<const S> B, MatrixView<S> C);

}  // namespace orthofit
