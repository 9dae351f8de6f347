// A = R^T R, for covariances, weight matrices and the models of steps. Never for data.
#pragma once

#include "core/matrix.hpp"

namespace orthofit {

// Turns the upper triangle of A, whose rows are contiguous, into R, and spoils the rest. Returns
// whether A is positive definite beyond rounding error.
bool cholesky(MatrixView<double> A);

// v <- A^-1 v
void cholesky_solve(MatrixView<const double> R, double* v);

}  // namespace orthofit
