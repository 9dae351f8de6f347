// Small matrices in double-double arithmetic (kernels/double_double.hpp), in the form in which a
// RegressionModel stores them and the kernels read them.
#pragma once

#include <vector>

#include "base/matrix.hpp"
#include "base/threads.hpp"
#include "kernels/double_double.hpp"

namespace orthofit {

// The entries of a vector, or of a matrix by rows. Each is a high part followed by a low part.
using Pairs = std::vector<double>;

inline Pairs zero_pairs(Index count) { return Pairs(2 * count); }
inline Index pair_count(const Pairs& M) { return Index(M.size()) / 2; }
inline double& high_part(Pairs& M, Index i) { return M[2 * i]; }
inline double high_part(const Pairs& M, Index i) { return M[2 * i]; }

inline DoubleDouble<double> pair_at(const Pairs& M, Index i) { return {M[2 * i], M[2 * i + 1]}; }
inline void set_pair(Pairs& M, Index i, DoubleDouble<double> value) {
  const DoubleDouble<double> separated = rounded(value);
  M[2 * i] = separated.hi;
  M[2 * i + 1] = separated.lo;
}

inline Pairs pairs_of(MatrixView<const double> M) {
  Pairs pairs = zero_pairs(M.rows * M.cols);
  for (Index i = 0; i < M.rows; ++i) {
    for (Index j = 0; j < M.cols; ++j) high_part(pairs, i * M.cols + j) = M(i, j);
  }
  return pairs;
}

// Pairs as a matrix.
struct PairsView {
  MatrixView<const double> high;  // the matrix, rounded to float64

  DoubleDouble<double> operator()(Index i, Index j) const {
    const double* pair = &high(i, j);
    return {pair[0], pair[1]};
  }
  PairsView transposed() const { return {high.transposed()}; }
};

// As many whole rows of `cols` entries as there are.
inline PairsView as_matrix(const Pairs& M, Index cols) {
  return {{M.data(), pair_count(M) / cols, cols, 2 * cols, 2}};
}
// The first `size` entries, as one row.
inline PairsView as_row(const Pairs& v, Index size) { return {{v.data(), 1, size, 2 * size, 2}}; }

// C += A B
inline void add_pair_product(Pairs& C, PairsView A, PairsView B) {
  const Index terms = A.high.cols;
  const Index cols = B.high.cols;
  InterruptPacer pacer;
  for (Index i = 0; i < A.high.rows; ++i) {
    pacer.count(terms * cols);
    for (Index j = 0; j < cols; ++j) {
      DoubleDouble<double> total = pair_at(C, i * cols + j);
      for (Index t = 0; t < terms; ++t) {
        const DoubleDouble<double> a = A(i, t);
        const DoubleDouble<double> b = B(t, j);
        if (a.hi != 0 && b.hi != 0) total = plus_product(total, a, b);
      }
      set_pair(C, i * cols + j, total);
    }
  }
}

// A B
inline Pairs pair_product(PairsView A, PairsView B) {
  Pairs C = zero_pairs(A.high.rows * B.high.cols);
  add_pair_product(C, A, B);
  return C;
}

}  // namespace orthofit
