// Checks the Jacobian J of any NonlinearProblem through its interface, by the gain ratio
//
//   gain = (cost() - try_proposal()) / propose(damping).decrease.
//
// First order. As the damping grows, the step shrinks along the scaled gradient J^H r, and the gain
// tends to 1 unless that gradient is wrong. This holds at every point, however large the residual.
//
// Second order. Near an exact fit, the Gauss-Newton model is exact, also with Kaufman's Jacobian.
// So the gain is 1 for every damping, which tests J^H J, and an undamped step removes the whole
// cost, which it would not if a column of J were missing.
//
// To add a problem, write a test like those in test_jacobians.cpp:
//
//   for (const Probe probe : kProbes) {
//     Fit fit(exact data + probe.noise * random, exact parameters + probe.offset * random);
//     check_jacobian(fit, probe);
//   }
//
// Code that returns a derivative is compared with central differences by check_derivative().
#pragma once

#include <functional>

#include "fixtures.hpp"
#include "optim/levenberg_marquardt.hpp"

namespace orthofit::testing {

// Where a problem is examined. Both numbers are relative to data and parameters of size 1.
struct Probe {
  double noise;   // how far the data is from the model
  double offset;  // how far the point is from the model's parameters

  bool is_near_exact_fit() const { return noise == 0; }
};

// At this offset, the terms that Gauss-Newton neglects and the rounding error are both small.
constexpr Probe kNearExactFit{0, 1e-7};
constexpr Probe kGenericPoint{0.1, 0.05};
// Each use of a probe draws other random numbers, and so tests other directions.
constexpr Probe kProbes[] = {kGenericPoint, kGenericPoint, kGenericPoint, kNearExactFit,
                             kNearExactFit};

// A correct Jacobian has errors below this. A column that is wrong by 1 % usually exceeds it.
constexpr double kGainTolerance = 1e-4;
// The share of the cost that an undamped step may leave. Conjugate gradients leave the most.
constexpr double kRemainderTolerance = 1e-3;

struct JacobianErrors {
  double gain = 0;       // the largest |gain - 1|
  double remainder = 0;  // near an exact fit, the share of the cost that an undamped step leaves
};

// Leaves the problem at its point.
inline JacobianErrors jacobian_errors(NonlinearProblem& problem, Probe probe) {
  // The gain differs from 1 by about 1 / damping, and by rounding errors of epsilon * damping.
  const std::vector<double> large_dampings = {1e6, 1e7};
  const std::vector<double> all_dampings = {10, 1, 0.1, 1e-3, 1e-12};
  const double cost = problem.cost();
  problem.linearise();
  JacobianErrors errors;
  for (const double damping : probe.is_near_exact_fit() ? all_dampings : large_dampings) {
    const Proposal proposal = problem.propose(damping);
    const double trial_cost = problem.try_proposal();
    const double error = std::abs((cost - trial_cost) / proposal.decrease - 1);
    errors.gain = std::max(errors.gain, std::isnan(error) ? kInfinity : error);
    if (probe.is_near_exact_fit()) errors.remainder = trial_cost / cost;
  }
  return errors;
}

// Checks at the problem's point, and again after a damped step, where nothing that was computed for
// the first point may be used.
inline void check_jacobian(NonlinearProblem& problem, Probe probe) {
  constexpr double kShortStepDamping = 10;
  for (const char* point : {"at the start", "after a step"}) {
    const Case c(point, "with noise", probe.noise);
    const JacobianErrors errors = jacobian_errors(problem, probe);
    CHECK_AT_MOST(errors.gain, kGainTolerance);
    CHECK_AT_MOST(errors.remainder, kRemainderTolerance);
    problem.propose(kShortStepDamping);
    const double trial_cost = problem.try_proposal();
    problem.accept();
    CHECK(problem.cost() == trial_cost);
  }
}

// For a problem whose model has the exact Hessian, near a minimum. The gain is then 1 for every
// damping, however large the residual.
inline void check_hessian(NonlinearProblem& problem) {
  CHECK_AT_MOST(jacobian_errors(problem, kNearExactFit).gain, kGainTolerance);
}

// It takes a real column to a column.
using ColumnFunction = std::function<Plain(const Plain&)>;

// The Jacobian of f at x. The step is about 1e-6, and is a power of two so that a test can make the
// points exact.
inline Plain central_differences(const ColumnFunction& f, const Plain& x) {
  constexpr double kStep = 0x1p-20;
  Plain J(f(x).rows(), x.rows());
  const Plain steps = kStep * Plain::identity(x.rows());
  for (Index j = 0; j < x.rows(); ++j) {
    J.set_block(0, j, (0.5 / kStep) * (f(x + steps.col(j)) - f(x - steps.col(j))));
  }
  return J;
}

// For code that returns its derivative. J must be the Jacobian of f at x. The errors of central
// differences, step^2 and epsilon / step, are both far below the tolerance.
inline void check_derivative(const ColumnFunction& f, const Plain& x, const Plain& J) {
  constexpr double kTolerance = 1e-7;
  const Plain errors = J - central_differences(f, x);
  CHECK(J.norm() > 0);
  for (Index j = 0; j < x.rows(); ++j) {
    const Case c("column", j);
    CHECK_AT_MOST(errors.col(j).norm(), kTolerance * J.norm());
  }
}

// ---- Data for the problems

template <class S>
Plain perturbed(Sampler<S>& sample, const Plain& M, double size) {
  return M + size * sample.matrix(M.rows(), M.cols());
}

enum class Weights { none, uneven, with_gaps, with_exact };
constexpr Weights kWeights[] = {Weights::none, Weights::uneven, Weights::with_gaps,
                                Weights::with_exact};

inline Vector<double> weights_of(Weights kind, Index size) {
  Plain weights = kind == Weights::none ? ones(size) : Sampler<double>().positive(size);
  if (kind == Weights::with_gaps) {
    for (Index i = 3; i < size; i += 11) weights(i) = 0;
  }
  if (kind == Weights::with_exact) weights(size / 2) = kInfinity;
  return to_vector<double>(weights);
}

// A sum of the modes with these poles, or its real part. It is of size 1.
template <class S>
Plain modal_signal(const std::vector<Complex>& poles, Index length) {
  Plain signal(length, 1);
  for (const Complex pole : poles) {
    const double peak = std::max(1.0, std::pow(std::abs(pole), length));
    for (Index t = 0; t < length; ++t) signal(t) += std::pow(pole, t) / peak;
  }
  return to_vector<S>(signal);
}

// The rows of M, one after another, as a column.
inline Plain flattened(const Plain& M) {
  Plain column(M.rows() * M.cols(), 1);
  for (Index e = 0; e < column.rows(); ++e) column(e) = M(e / M.cols(), e % M.cols());
  return column;
}

// The inverse of flattened().
inline Plain reshaped(const Plain& column, Index cols) {
  Plain M(column.rows() / cols, cols);
  for (Index e = 0; e < column.rows(); ++e) M(e / cols, e % cols) = column(e);
  return M;
}

}  // namespace orthofit::testing
