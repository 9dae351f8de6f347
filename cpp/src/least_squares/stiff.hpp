// min |diag(weights)^(1/2) (A x - Y)| for stiff weights, which span many decades. A is m x n, and Y
// is m x k.
//
// The rows go in by classes of like weight (base/weight_classes.hpp), the heaviest first. After
// each class, a QR factorisation with row and column pivoting, which is stable row by row (Cox and
// Higham, 1998), cuts the equations to the rank that the rows so far have without their weights. So
// the rounding error of dependent heavy rows is gone before a light row arrives.
#pragma once

#include "base/weight_classes.hpp"
#include "least_squares/problem.hpp"
#include "linalg/rank.hpp"

namespace orthofit {

// `unit` times the rows of `kept` have the same minimisers as sqrt(weights) [A Y] diag(scales).
template <class S>
struct StiffReduction {
  TruncatedQr<S> kept;
  Vector<double> scales;
  double unit = 1;
  Vector<double> residuals;  // the norms of the least residuals, in the caller's units
  Vector<double> largest;    // the largest_entries of A
};

// `range` is that of the weights, which must be valid. The problem's outputs are not used.
template <class S>
StiffReduction<S> reduce_stiff(const LinearProblem<S>& problem, WeightRange range);

// Returns the rank. A must not be empty.
template <class S>
Index solve_stiff(const LinearProblem<S>& problem, WeightRange range);

// The least memory that reduce_stiff and solve_stiff take, whatever the rank: the unweighted rows,
// and the two copies from which their rank is found. At full rank the peak is 5 to 12 copies.
template <class S>
double stiff_bytes(const LinearProblem<S>& problem) {
  constexpr double kLeastCopies = 3;
  const Index n = problem.A.cols;
  const Index rows = rows_with_weight(problem.weights, problem.A.rows);
  return kLeastCopies * sizeof(S) * double(std::min(rows, n)) * double(n);
}

}  // namespace orthofit
