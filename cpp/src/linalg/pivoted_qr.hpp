// Householder QR with row and column pivoting, for the small dense problems that a fold leaves.
// Each row's error is small beside that row, however much the rows differ in size.
//
//   [A(:, order) Y] = Q [R11 R12 Z; 0 R22 E],   R11 is steps x steps with a real diagonal.
//
// Each step takes the longest remaining column, and moves its largest entry to the diagonal. Q
// includes those exchanges of rows.
#pragma once

#include <vector>

#include "base/matrix.hpp"

namespace orthofit {

template <class S>
class PivotedQr {
 public:
  // M is [A Y] and A has n columns. Stops after `max_steps`, or when no column of R22 is longer
  // than `floor`. Among those that are, the optional `preferences` multiply the lengths.
  PivotedQr(Matrix<S> M, Index n, Index max_steps, double floor = 0,
            VectorView<const double> preferences = {});

  Index steps() const { return steps_; }
  const std::vector<Index>& order() const { return order_; }
  // [R11 R12 Z]
  RowMatrix<S> top() const;
  // The squared norms of the columns of [R22 E].
  Vector<double> remainder() const;
  // The minimiser of |A x - Y| that is zero outside the pivot columns.
  Matrix<S> basic_solution() const;
  // Q X, where X has a row for each row of M.
  Matrix<S> apply_Q(Matrix<S> X) const;

 private:
  Index choose_column(const Vector<double>& norms, double floor,
                      VectorView<const double> preferences) const;
  void pivot_on_largest_row(double norm);
  void eliminate(double norm);
  void downdate(Vector<double>& norms, Vector<double>& last_computed) const;

  Matrix<S> M_;  // the reflections are below the diagonal
  Index n_;
  Index steps_ = 0;
  std::vector<Index> order_;
  std::vector<Index> row_swaps_;  // step i exchanged row i with this one
  std::vector<S> taus_;
};

// The least-norm X with B X = C, for B of full row rank.
template <class S>
Matrix<S> least_norm_solution(const Matrix<S>& B, const Matrix<S>& C);

// A square unitary matrix whose first columns span those of A, which has full column rank.
template <class S>
Matrix<S> completed_basis(const Matrix<S>& A);

// Its other columns alone, which span the orthogonal complement of those of A.
template <class S>
Matrix<S> complement_basis(Matrix<S> A);

}  // namespace orthofit
