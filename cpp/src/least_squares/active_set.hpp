// Least squares with bounds and equalities, by the active-set method (Lawson and Hanson, 1974):
//
//   min |A x - y|   subject to   lower <= x <= upper   and   C x = d.
//
// A variable is either free or held, mostly at a bound. The method keeps a transform M of the rows
// [C d; A y], less the held variables' share of the last column. The free columns come first, and
// are upper triangular. Freeing a column takes one Householder reflection, and holding one takes
// Givens rotations.
//
// The equalities act as rows of infinite weight. Between one of them and a row of A, a rotation
// becomes a step of Gaussian elimination. Their pivots are the basic variables, which are free
// even if they lie on a bound.
#pragma once

#include <optional>
#include <vector>

#include "base/matrix.hpp"
#include "base/threads.hpp"

namespace orthofit {

class ActiveSet {
 public:
  // `rows` is [C; A], and must outlive it. The columns of A and the rows of C have norms of about
  // 1, and those rows are independent. A column is dependent if it is within `rcond` of the span of
  // the free ones.
  ActiveSet(const Matrix<double>& rows, double rcond, Index equalities = 0);

  // Each returns the norm of the residual, or nothing if the method cycles.

  // For x >= 0 without equalities, and y of unit norm.
  std::optional<double> solve(VectorView<const double> y, VectorView<double> x);
  // `sides` is [d; y], and x starts as a feasible point. The norms of both are at most about 1.
  std::optional<double> solve(const Vector<double>& sides, const Vector<double>& lower,
                              const Vector<double>& upper, Vector<double>& x);

 private:
  struct Variable {
    Index column;  // of the caller's
    double value, lower, upper;
    bool is_pinned = false;  // a basic one that no free variable moves

    bool is_inside() const { return lower < value && value < upper; }
  };

  // A held column, with the norm of its part below the triangle.
  struct Candidate {
    Index column;
    double norm;
  };

  // The first variable that reaches a bound on the way to trial_, at this share of the way.
  struct Blocking {
    Index column;
    double share;
    double bound;
  };

  std::optional<double> descend(VectorView<double> x);
  void choose_basic_variables();
  void free_inner_variables();

  void multiply_held_columns(VectorView<const double> v);
  MatrixView<double> products_from(Index first);
  std::optional<Candidate> steepest_column();
  void free_column(Candidate candidate);
  void minimise_over_free_columns();
  std::optional<Blocking> first_blocking() const;
  void hold_column(Index column);
  bool bring_pivot_forward();
  void pin_last_basic_variable();

  void add_to_sides(Index column, double multiple);
  void eliminate_below(Index pivot);
  void swap_with_next(Index column);
  void exchange(Index a, Index b);

  const Matrix<double>& rows_;
  const Index m_, n_, equalities_;
  const double rcond_;
  RowMatrix<double> M_;
  std::vector<Variable> variables_;  // in the order of M
  Index free_ = 0;                   // the number of free columns
  double size_ = 1;                  // of the largest term that the last column has had
  Vector<double> trial_;             // the minimiser over the free columns, without bounds
  Vector<double> reflector_;
  Vector<double> products_;
  InterruptPacer pacer_;
};

}  // namespace orthofit
