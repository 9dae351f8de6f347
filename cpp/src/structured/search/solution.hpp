// The problem that the routes of slra solve, and what they return:
//
//   minimise  sum_k weights_k |p_k - approx_k|^2   subject to  rank S(approx) <= rank.
//
// S(p) is rows x cols. The rank is low enough if R S(approx) = 0 for a kernel R of d = rows - rank
// independent rows.
#pragma once

#include <cstdint>

#include "exponentials/discrete/signal.hpp"
#include "linalg/extended.hpp"
#include "optim/iterations.hpp"
#include "structured/inner/kernel_form.hpp"

namespace orthofit {

template <class S>
struct Solution {
  bool found() const { return approx.size() > 0; }
  double cost_or_infinity() const { return found() ? summary.cost : kInfinity; }

  // For a solution of a reshaped problem, whose subspaces are not those of the original.
  void forget_subspace() {
    kernel.resize(0, 0);
    image.resize(0, 0);
    extended_kernel.resize(0, 0);
  }

  Vector<S> approx;  // empty if the route found none
  IterationSummary summary;
  // Either may be known; if neither is, the SVD of S(approx) gives the kernel.
  Matrix<S> kernel, image;
  ExtendedMatrix<S> extended_kernel;  // with all its digits, if it needed extended precision
  Poles poles;  // if the route found them; they say more than a rounded kernel
  // If it was not found: whether that was for want of precision.
  bool is_beyond_precision = false;
};

// Replaces `best` by a solution of lower cost. If `other` was not found, its reason is kept.
template <class S>
void keep_better(Solution<S>& best, Solution<S> other);

template <class S>
struct SlraTask {
  // A search by variable projection. The progress must outlive it.
  SlraTask(StructuredData<S> given, Index given_rank, std::uint64_t given_seed, Progress& reporter)
      : data(std::move(given)), rank(given_rank), seed(given_seed), progress(reporter) {}

  Index d() const { return data.layout.rows() - rank; }
  bool has_init() const { return init.size() > 0; }
  // Whether the caller wants the lowest minimum, and not the end of one particular descent.
  bool wants_search() const { return !has_init() && !is_alternating; }
  // Whether R S = 0 has fewer constraints than free parameters, so that it leaves something besides
  // S = 0. The parameters of weight_scattered_exact() count as free.
  bool has_room() const;
  // The operations of one iteration of the penalty route, roughly.
  double penalty_operations() const {
    return double(data.layout.cols * d()) * abs2(double(d() * data.layout.rows()));
  }
  // The cost of these parameters, in the caller's units.
  double cost(const Vector<S>& approx) const;

  StructuredData<S> data;
  Index rank;
  std::uint64_t seed;
  Progress& progress;
  Matrix<S> init;               // a kernel from which to descend, or empty
  bool is_alternating = false;  // alternating projections take the place of variable projection
  bool is_transposed = false;   // the structure is the transpose of the caller's
};

}  // namespace orthofit
