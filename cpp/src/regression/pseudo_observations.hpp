// A robust regression as least squares on other values of y (Street, Carroll and Ruppert, 1988).
//
// Once the loop of optim/robust.hpp has found the fitted values f and their residuals r, let
//
//   y* = f + gain * factor * r,
//
// and leave out the rows that the loss rejects. Least squares on y* then has the robust
// coefficients, and its usual errors and tests are Huber's for those. No y* is an outlier, so the
// size of one costs no accuracy.
#pragma once

#include "regression/problem.hpp"

namespace orthofit {

// Each vector has an entry for each of the caller's rows.
struct PseudoObservations : Outcome {
  Vector<double> y;
  Vector<double> weights;  // the caller's, or 0
  Vector<double> slopes;   // psi' over its mean
  Index count = 0;         // of the positive weights
  RobustSummary summary;
};

// The sample has one column of y, and valid weights.
PseudoObservations pseudo_observations(const RegressionProblem& problem,
                                       const ColumnSample& sample);

}  // namespace orthofit
