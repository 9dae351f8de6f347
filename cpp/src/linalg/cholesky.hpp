// The Cholesky factorisation M = U^H U of a Hermitian n x n matrix, with U upper triangular.
//
// It is for covariances, weight matrices and the models of steps. Data is factored by QR instead,
// since forming A^H A would square its condition number. Systems M v = b are solved from U by
// solve_normal_equations() of triangular_solve.hpp.
#pragma once

#include <vector>

#include "base/checks.hpp"
#include "base/matrix.hpp"

namespace orthofit {

// A pivot is the diagonal entry less a sum of squares, so one below this fraction of that entry may
// be nothing but rounding error.
constexpr double kLeastRelativePivot = 8 * kEpsilon;

// Turns the upper triangle of M, whose rows are contiguous, into U, and spoils the rest. Returns
// whether M is positive definite beyond rounding error.
bool cholesky(MatrixView<double> M);

// M(order, order) = U^H U, with the largest pivot first. It stops when every diagonal entry has
// fallen to `tolerance` times what it was. Rows of U from `rank` on hold what is then left of M.
template <class S>
struct PivotedCholesky {
  // Reads the upper triangle of M. Entries of U below the diagonal mean nothing. The rows that are
  // marked in `early`, which may be empty, are pivots before the others whatever their size.
  PivotedCholesky(RowMatrix<S> M, double tolerance, std::vector<char> early = {});

  RowMatrix<S> U;
  std::vector<Index> order;
  Index rank = 0;
};

}  // namespace orthofit
