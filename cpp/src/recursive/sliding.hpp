// Least squares on every window of a record: at position t, the minimiser of the cost in
// window_rows.hpp. It serves rolling_lstsq, and long runs of RLS with a window.
//
// Most windows are solved in SIMD lanes (sliding_lanes.cpp). Those that the lanes are not certain
// of, for their rank or the size of their numbers, are then solved by a Window (sliding.cpp).
#pragma once

#include <vector>

#include "kernels/window_table.hpp"
#include "recursive/window_rows.hpp"

namespace orthofit {

template <class S>
struct SlidingProblem {
  MatrixView<const S> A;             // T x n
  MatrixView<const S> Y;             // T x k
  VectorView<const double> weights;  // optional
  Index width = 0;                   // of the window, and at most T
  WindowOptions<S> options;
  Index origin = 0;  // the position of row 0 in its stream, from which the ridge has faded

  // With this, a row with a NaN is skipped, for each column of Y apart.
  bool skips_nan = false;
  // For each column of Y, whether it has a NaN in a row where A has none. Empty means that none
  // has.
  std::vector<char> has_own_gaps;

  // Whether a window that lacks full rank gets the minimiser nearest to x0, and not NaN.
  bool answers_any_rank = false;
  Index min_rows = 0;      // windows with fewer valid rows get NaN,
  Index first_answer = 0;  // and so do earlier positions

  // The positions from output.first on are solved. Only a problem without forgetting or a ridge
  // may ask for more than x.
  kernels::WindowOutput<S> output = {};

  bool is_gappy(Index column) const { return !has_own_gaps.empty() && has_own_gaps[column]; }
};

// The arguments must be valid.
template <class S>
void solve_sliding(const SlidingProblem<S>& problem);

// Whether a triangle of these sizes is small enough for the lanes.
template <class S>
bool suits_sliding_lanes(Index n, Index k);

// The positions [begin, end) of some columns of Y that have their gaps in the same rows.
struct PositionRange {
  // That `group` has all the columns without gaps of their own. Any other is one column's number.
  static constexpr Index kCommonGroup = -1;

  Index group;
  Index begin;
  Index end;
};

// Solves every window in lanes, and returns the positions whose answers are in doubt. Those come in
// any order, and may overlap.
template <class S>
std::vector<PositionRange> solve_sliding_in_lanes(const SlidingProblem<S>& problem);

}  // namespace orthofit
