// A regression, and the three levels at which it is divided:
//
//   fit_stack     into groups of rows, or into one that may fail,
//   fit_rows      each of those into sets of columns of y that can share a model,
//   fit_columns   which fits one such set.
#pragma once

#include "regression/sample.hpp"

namespace orthofit {

// What the fits of all the columns of y share.
struct RegressionProblem {
  RegressionModel kind;  // only its n, intercept, polynomial and constants are set
  bool has_own_intercept = false;
  MatrixView<const double> X;
  const RegressionOptions& options;
  // In a group, these differ from those of the options.
  VectorView<const double> weights;
  VectorView<const Index> clusters;

  bool has_intercept() const { return kind.intercept || has_own_intercept; }
  // If X has a constant column in these rows, that takes the place of the intercept.
  void look_for_own_intercept(const ColumnRanges& ranges, Index rows);
};

// The shapes have been checked.
RegressionColumns fit_stack(RegressionProblem problem, MatrixView<const double> y,
                            const StackOptions& options, MatrixView<double> residuals);

RegressionColumns fit_rows(const RegressionProblem& problem, const Sample& sample,
                           const StackOptions& options, MatrixView<double> residuals);

// What is left of a fit of some columns, once their entries in the results are written.
struct ColumnsFit : Outcome {
  RegressionModel model;
  AmbiguousColumns ambiguous;
};

// The residuals are those of the sample's columns. Other threads may be writing other columns of
// the results.
ColumnsFit fit_columns(const RegressionProblem& problem, const ColumnSample& sample,
                       MatrixView<double> residuals, RegressionColumns& results);

}  // namespace orthofit
