// Centring: X <- X - 1 mean^T, where the rows of X are observations.
//
// A computed mean has an error of epsilon times its size, which is large beside the spread of data
// that lie far from the origin. So the mean of the centred rows is subtracted again.
#pragma once

#include "linalg/product.hpp"

namespace orthofit {

// Subtracts the mean row and returns it. X has at least one row.
template <class S>
Vector<S> centre_rows(RowMatrix<S>& X) {
  // The passes subtract the first row, which makes a constant column exactly zero, then the mean of
  // what is left, then the error of that mean. Each also sums the rows for the next.
  constexpr int kPasses = 3;
  Vector<S> mean = Vector<S>::Zero(X.cols());
  Vector<S> shift = X.row(0).transpose();
  Vector<S> sum(X.cols());
  for (int pass = 0; pass < kPasses; ++pass) {
    sum.setZero();
    for (Index i = 0; i < X.rows(); ++i) {
      S* row = &X(i, 0);
      for (Index j = 0; j < X.cols(); ++j) {
        row[j] -= shift[j];
        sum[j] += row[j];
      }
    }
    mean += shift;
    shift = sum / double(X.rows());
  }
  return mean;
}

// One pass for real rows with weights that sum to 1. Subtracts the weighted mean row and returns
// it.
template <class Weights>
Vector<double> subtract_mean(RowMatrix<double>& X, const Weights& weights) {
  const Vector<double> mean = adjoint_product(X, weights);
  X.rowwise() -= mean.transpose();
  return mean;
}

// Both passes. The first row is no use as a first shift here, since it may be an outlier of tiny
// weight.
template <class Weights>
Vector<double> centre_rows(RowMatrix<double>& X, const Weights& weights) {
  Vector<double> mean = subtract_mean(X, weights);
  mean += subtract_mean(X, weights);
  return mean;
}

}  // namespace orthofit
