// The set of the x with lower <= x <= upper and C x = d, and least squares over it.
#pragma once

#include "least_squares/active_set.hpp"
#include "orthofit/compiled/least_squares.hpp"

namespace orthofit {

// For n variables.
void check_constraints(const LinearConstraints& constraints, Index n);

// Refuses what cannot go with constraints.
void check_constrained_options(const LstsqOptions& options, bool has_complex_data);

struct ConstraintSet {
  // Checks the constraints. If no x meets them, the outcome says which conflict.
  ConstraintSet(const LinearConstraints& constraints, Index n);

  bool contains(const Vector<double>& x) const {
    return (x.array() >= lower.array() && x.array() <= upper.array()).all();
  }
  bool meets_equalities(const Vector<double>& x) const;
  Vector<double> clamped(const Vector<double>& x) const {
    return x.cwiseMax(lower).cwiseMin(upper);
  }

  Outcome outcome;
  Vector<double> lower, upper;
  Matrix<double> C;  // with independent rows
  Vector<double> d;
  Vector<double> point;  // one that is in the set

 private:
  void find_feasible_point(const LinearConstraints& constraints);
};

// The active-set method on data of any size. The scales are powers of two, so a variable that ends
// on a bound has exactly that value.
class ScaledActiveSet {
 public:
  ScaledActiveSet(const Matrix<double>& A, const Matrix<double>& C, double rcond);
  ScaledActiveSet(const ScaledActiveSet&) = delete;

  // Takes x from a feasible point to the minimiser. Returns false if the method cycles.
  bool solve(const Vector<double>& y, const Vector<double>& d, const ConstraintSet& bounds,
             Vector<double>& x);

 private:
  Matrix<double> rows_;           // [C; A], scaled
  Vector<double> column_scales_;  // of x
  Vector<double> row_scales_;     // of C
  ActiveSet method_;
};

// lstsq with the constraints of the options. The shapes have been checked.
LstsqSummary solve_constrained(MatrixView<const double> A, MatrixView<const double> y,
                               const LstsqOptions& options, MatrixView<double> x, double* rss);

}  // namespace orthofit
