// Dense factorisations and triangular solves whose work goes through multiply().
#pragma once

#include <optional>
#include <vector>

#include "core/decompositions.hpp"
#include "least_squares/norms.hpp"
#include "least_squares/pivoted_qr.hpp"

namespace orthofit {

// X <- R^-1 X and X <- R^-H X. R is upper triangular with a real diagonal; its rows and those of X
// are contiguous.
template <class S>
void solve_upper(MatrixView<const S> R, MatrixView<S> X);
template <class S>
void solve_upper_adjoint(MatrixView<const S> R, MatrixView<S> X);

// A = Q [R; 0] without pivoting, by blocks of reflections I - V T V^H.
template <class S>
class Householder {
 public:
  explicit Householder(Matrix<S> A);

  // min(m, n) x n, with a real diagonal.
  const RowMatrix<S>& R() const { return R_; }
  // X <- Q X and X <- Q^H X, where X has m rows.
  void apply(Matrix<S>& X) const;
  void apply_adjoint(Matrix<S>& X) const;
  // The first min(m, n) columns of Q.
  Matrix<S> thin_Q() const;

 private:
  static constexpr Index kBlock = 32;
  void factor(Index first, Index count);
  void reflect(Index first, Index count, Matrix<S>& X, Index column, Index columns,
               bool adjoint) const;

  Matrix<S> V_, T_;
  RowMatrix<S> R_;
};

// A = [L 0] Q^H for A of full row rank. It pivots unless A is well conditioned.
template <class S>
class RowSpace {
 public:
  explicit RowSpace(const Matrix<S>& A);

  const Matrix<S>& L() const { return L_; }
  // Q [0; X; 0], with X from row `first` on.
  Matrix<S> expand(const Matrix<S>& X, Index first = 0) const;

 private:
  Index n_;
  std::optional<Householder<S>> plain_;
  std::optional<PivotedQr<S>> pivoted_;
  Matrix<S> L_;
};

// M(order, order) = U^H U, with the largest pivot first. It stops when every diagonal entry has
// fallen to `tolerance` times what it was. Rows of U from `rank` on hold what is then left of M.
template <class S>
struct Cholesky {
  // Reads the upper triangle of M. Entries of U below the diagonal mean nothing.
  Cholesky(RowMatrix<S> M, double tolerance);

  RowMatrix<S> U;
  std::vector<Index> order;
  Index rank = 0;
};

// The SVD of a square matrix, with the small singular values right too where the columns differ
// widely in size, or, if `graded_rows` says so, the rows. U is zero where a value is.
template <class S>
Svd<S> graded_svd(Matrix<S> A, Vectors left, bool graded_rows = false);

}  // namespace orthofit
