// Total least squares (errors in all variables), on views. Scalar is double or Complex, A is m x n,
// and y is m x k.
#pragma once

#include <array>
#include <vector>

#include "orthofit/compiled/least_squares.hpp"
#include "orthofit/compiled/robust.hpp"

namespace orthofit {

struct TlsOptions {
  // The columns of A that have no noise. A negative index counts from the end.
  std::vector<Index> exact = {};
  // If A and y are a triangular factor, the number of rows that it stands for.
  Index count = 0;
};

struct TlsSummary : Outcome {
  double cost = 0;  // the sum of the squared corrections
  bool unique = true;
};

// Each option has one entry for all the points or one for each. The weights are 1 / variance, by
// default 1.
struct LineOptions {
  VectorView<const double> x_weights = {}, y_weights = {};
  VectorView<const double> correlation = {};  // of a point's two errors, in (-1, 1); by default 0
  // Keeps York's standard errors even where the noise in x makes them too small.
  bool first_order = false;
  // Skip the points that have a NaN, instead of throwing.
  bool drop_missing = false;
  // With a robust loss, the size of the noise always comes from the scatter, or from its sigma.
  RobustOptions robust = {};
};

struct LineFit : Outcome {
  double intercept = 0, slope = 0, cost = 0;
  // Of the intercept and then the slope: York's, widened where the noise in x is large. Unless both
  // coordinates have weights, the covariance is scaled by cost / (m - 2), and is NaN for two
  // points.
  std::array<double, 2> std_errors = {};
  std::array<double, 4> covariance = {};
  RobustSummary robust;
};

namespace compiled {

// The x (n x k) for which the smallest correction of [A y] gives A x = y; of several, the one of
// least norm. `singular_values` gets the n + k - exact.size() of the noisy columns, once the exact
// ones are projected out. The status is no_solution if no x attains the smallest correction.
// The optional `ambiguous` columns are those of lstsq. The optional R is for tls_errors: it gets
// the n x n triangle of the QR factorisation of A, by rows, if m > n.
template <class Scalar>
TlsSummary tls(MatrixView<const Scalar> A, MatrixView<const Scalar> y, const TlsOptions& options,
               MatrixView<Scalar> x, double* singular_values, AmbiguousColumns* ambiguous = nullptr,
               Scalar* R = nullptr);

// What the standard errors of a unique solution depend on.
template <class Scalar>
struct TlsErrorData {
  MatrixView<const Scalar> R, x;
  double cost;
  Index rows;  // of A
};

// n x k. For complex data they are root mean square errors. They are NaN if no row is to spare, or
// if noise explains all the spread of A in some direction.
template <class Scalar>
void tls_errors(const TlsErrorData<Scalar>& fit, const TlsOptions& options,
                MatrixView<double> std_errors);

template <class Scalar>
struct TlsStack {
  StackView<const Scalar> A, y;
  // Contiguous outputs, with a part for each problem.
  Scalar* x;
  double *cost, *singular_values;
  bool* unique;
  Status* status;
  // Optional, count x n, and must start false. It is set for each ambiguous column.
  bool* ambiguous = nullptr;
  Scalar* R = nullptr;  // optional, count x n x n
  // Optional. Each problem is then one group of the rows that A and y have for it.
  const Groups* groups = nullptr;
};

template <class Scalar>
Outcome tls(const TlsStack<Scalar>& stack, const TlsOptions& options,
            const StackOptions& stack_options);

// The smallest correction (m x (n + k), contiguous) of [A y] that makes A x = y. NaN if x is.
template <class Scalar>
void tls_correction(MatrixView<const Scalar> A, MatrixView<const Scalar> y,
                    MatrixView<const Scalar> x, const TlsOptions& options, Scalar* correction);

// The line y = intercept + slope x of the smallest weighted corrections to both coordinates. The
// status is no_solution if that line is vertical, or if every direction is as good.
// The optional `residuals` get the height of each point above the line, and are contiguous.
LineFit fit_line(VectorView<const double> x, VectorView<const double> y, const LineOptions& options,
                 double* residuals = nullptr);

// One line for each group of the points, or without groups, one for all.
struct LineStack {
  VectorView<const double> x, y;
  const Groups* groups = nullptr;
  // Outputs for each line. Their inliers are below.
  LineFit* lines;
  Status* status;
  // Outputs for each point. The second is contiguous, and needed only for a robust loss.
  VectorView<double> residuals;
  VectorView<bool> inliers;
};

Outcome fit_line(const LineStack& stack, const LineOptions& options,
                 const StackOptions& stack_options);

}  // namespace compiled
}  // namespace orthofit
