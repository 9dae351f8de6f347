// The kernels of low-rank approximation and geometry. See table.hpp for the rules.
#pragma once

#include "orthofit/compiled/view.hpp"

namespace orthofit::kernels {

// Lines [begin, end) of a sparse matrix. Line j is modelled as U v_j, of which the first `inner`
// entries of v_j are unknown and the next, if `has_offset`, is 1.
struct Lines {
  Index begin;
  Index end;
  const Index* start;  // line j has the observations [start[j], start[j + 1])
  const int* index;    // the row of U, ascending within a line
  const double* value;
  const double* weight;

  Index inner;
  bool has_offset;
  Index outer;   // the columns of U that are unknown
  Index stride;  // of the rows of U, V, `inverse`, X and Y; padded, with zeros
  const double* U;

  // What solve_lines writes and the others read.
  double* V;
  double* inverse;   // `inner` rows a line: R^-1, where W^1/2 U = Q R; zero for a dependent column
  double* residual;  // weight * (value - U v)
  double* slack;     // weight * (1 - leverage)

  double* work;  // (inner + 4) * (padded(longest line) + stride) + padded(outer^2)

  const bool* held = nullptr;  // optional, `inner` for each line: entries of v to leave at zero
};

// One sweep of exact coordinate descent on  x^T G x - 2 b^T x,  x >= 0,  for each column x of X.
struct NonnegativeSweep {
  Index rank;
  Index count;   // of columns; padded
  Index stride;  // of the rows of X and B
  double* X;
  const double* B;
  const double* G;  // rank x rank; or if not shared, the lower triangle by rows, `count` of each
  bool shared;
};

// The direct fit of an ellipse to each of the first `width` sets of 2-D points, one per lane.
struct EllipseLanes {
  StackView<const double> points;
  MatrixView<const double> weights;  // optional, a row per problem
  bool adjusted;                     // or else algebraic
  double* centers;                   // contiguous: 2 each
  double* semi_axes;                 // 2 each
  double* axes;                      // 4 each, by rows, with signs not yet fixed
  double* work;                      // 6 * 8 * points, aligned
};

struct LowRankKernels {
  // Returns the cost.
  double (*solve_lines)(const Lines&);
  // Y += the sum of residual v^T. `blocks` gains the sum of slack v v^T for each row of U, as a
  // padded lower triangle.
  void (*line_gradient)(const Lines&, double* Y, double* blocks);
  // Y += H X, for half the Hessian of the cost in U or for its Gauss-Newton part.
  void (*line_hessian)(const Lines&, const double* X, double* Y, bool newton);
  // The whole Gauss-Newton part: a triangle as in `blocks` for each pair i >= j of rows of U.
  void (*line_pairs)(const Lines&, double* pairs);

  void (*nonnegative_sweep)(const NonnegativeSweep&);

  // Bit i of the result is set if problem i was not clearly well posed, and so is not solved.
  unsigned (*ellipse_lanes)(const EllipseLanes&);
};

}  // namespace orthofit::kernels
