// What the solvers of |A x - y|^2 + mu |B x - z|^2 share.
#pragma once

#include "least_squares/condensed.hpp"
#include "orthofit/compiled/regularised.hpp"

namespace orthofit {

inline void check_mu(const char* name, double mu) {
  require(mu >= 0 && is_finite(mu), name, " is ", mu, "; it must be finite and not negative");
}

// The minimiser for B = I and z = 0.
template <class S>
Matrix<S> standard_ridge(const Condensed<S>& data, double mu);

// The checked arguments. Without B, the data is that of x - origin, and z is the origin.
template <class S>
struct RidgeProblem {
  RidgeProblem(MatrixView<const S> A, MatrixView<const S> y, const RidgeOptions<S>& options);

  Condensed<S> data;
  std::optional<Condensed<S>> penalty;
  Matrix<S> origin;
};

// ridge with a rule for mu.
template <class S>
RidgeSummary ridge_by_rule(MatrixView<const S> A, MatrixView<const S> y, MuRule rule,
                           const RidgeOptions<S>& options, MatrixView<S> x, double* j1, double* j2);

}  // namespace orthofit
