// The kernels that solve the first lane_count() problems of a stack side by side, one in each lane
// of a vector.
//
// They are fast paths for problems whose answer is plain. Each reports the lanes that it has left
// unsolved, with bit i for problem i, and the outputs of those mean nothing. Bad data is among
// them. An output has a part for each problem, end to end, and a matrix is stored by rows. `work`
// is aligned, and its size in doubles comes from the table.
#pragma once

#include "kernels/table.hpp"

namespace orthofit::kernels {

// The rule for the rank.
struct LaneRankRule {
  double rcond;
  // A has full rank if a bound on |R^-1|, for columns that are scaled to unit norm, is below this.
  double largest_inverse;
  double largest_spread;  // see LaneReport::uneven
};

struct LaneReport {
  unsigned unsolved;
  unsigned uneven;  // its longest column of A is more than largest_spread times its shortest
};

// A tall or deficient problem in lanes has at most this many columns in [A Y]. A wider one fills
// the vectors by itself. It is an empirical choice.
constexpr Index kMostLaneColumns = 40;

// The least-norm minimisers of |diag(weights)^1/2 (A x - Y)|.
template <class S>
struct LstsqLanes {
  StackView<const S> A;              // m x n each
  StackView<const S> Y;              // m x k each
  MatrixView<const double> weights;  // optional; a row for each problem
  LaneRankRule rule;
  double stiff_ratio;  // weights that span more than this need a further test
  S* x;                // out: n x k each
  double* rss;         // out: k each
  Index* rank;         // out
  void* work;
};

// The pseudo-inverses of matrices of full rank.
template <class S>
struct PinvLanes {
  StackView<const S> A;  // m x n each
  LaneRankRule rule;
  S* inverse;  // out: n x m each
  void* work;
};

// Total least squares, where it has a unique solution. n + k is at most kMostLaneColumns.
template <class S>
struct TlsLanes {
  StackView<const S> A;  // m x n each
  StackView<const S> Y;  // m x k each
  // The n + k columns of [A Y]: first the exact ones, then the others in ascending order.
  const Index* order;
  Index exact_count;
  double rcond;             // the relative rounding error of a column
  S* x;                     // out: n x k each
  S* R;                     // optional output: the n x n triangle of each A
  double* cost;             // out
  double* singular_values;  // out: n + k - exact_count each
  void* work;
};

// The truncated SVDs mean + P L, where they are unique. min(m, n) is at most kMostLaneColumns.
template <class S>
struct LraLanes {
  StackView<const S> D;  // m x n each
  Index rank;            // at least 1
  bool center;
  double equal_entries;     // see standardise_phase()
  S* P;                     // out: m x rank each
  S* L;                     // out: rank x n each
  S* mean;                  // out: n each
  double* singular_values;  // out: rank each
  double* cost;             // out
  void* work;
};

template <class S>
struct LaneStackTable {
  Index (*lstsq_work)(Index m, Index n, Index k);
  LaneReport (*lstsq)(const LstsqLanes<S>&);
  Index (*pinv_work)(Index m, Index n);
  LaneReport (*pinv)(const PinvLanes<S>&);
  Index (*tls_work)(Index columns);
  unsigned (*tls)(const TlsLanes<S>&);
  Index (*lra_work)(Index m, Index n);
  unsigned (*lra)(const LraLanes<S>&);
};
ORTHOFIT_TYPED_KERNEL_TABLE(LaneStackTable)

}  // namespace orthofit::kernels
