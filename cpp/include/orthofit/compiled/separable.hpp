// Separable nonlinear least squares, on views. It finds the real parameters p and the amplitudes A
// that minimise
//
//   sum_ij weights(i, j) |Y - basis(p) A|_ij^2,   Y is m x k, basis(p) is m x n, A is n x k,
//
// by variable projection (Golub and Pereyra, 1973): only p is searched for, and needs a start.
// Scalar is double or Complex.
#pragma once

#include "orthofit/compiled/iteration.hpp"

namespace orthofit {

// A matrix that the caller computes from the parameters. The view must stay valid until the next
// call of the same function. It is called on the caller's thread, and an exception from it ends the
// fit and reaches the caller.
template <class Scalar>
using MatrixFunction = std::function<MatrixView<const Scalar>(const std::vector<double>&)>;

template <class Scalar>
struct SeparableBasis {
  MatrixFunction<Scalar> values;  // m x n
  // Optional: m x (n * parameters), with the derivative of column j by parameter l in column
  // j * parameters + l. Without it, the derivatives are taken by differences.
  MatrixFunction<Scalar> jacobian;
};

struct SeparableOptions : IterationOptions {
  // 1 / variance: one column for all those of Y, or one for each. 0 means missing, as does a NaN in
  // Y; inf means exact.
  MatrixView<const double> weights;
  // Empty, or one for each parameter. They may be infinite. Equal ones fix the parameter.
  std::vector<double> lower, upper;
};

template <class Scalar>
struct SeparableSummary : IterationSummary {
  std::vector<double> parameters;
  std::vector<Scalar> amplitudes;  // n x k, by rows
  // Standard errors, for white noise of one unknown level. They are NaN for a parameter that ends
  // on a bound, and for whatever the data does not determine.
  std::vector<double> parameter_errors;
  std::vector<double> amplitude_errors;
};

namespace compiled {

// Descends from `init` to the nearest minimum. Writes basis(p) A to `approx`, which is shaped like
// Y.
template <class Scalar>
SeparableSummary<Scalar> fit_separable(const SeparableBasis<Scalar>& basis,
                                       MatrixView<const Scalar> Y, VectorView<const double> init,
                                       const SeparableOptions& options, MatrixView<Scalar> approx);

}  // namespace compiled
}  // namespace orthofit
