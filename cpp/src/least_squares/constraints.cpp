// A feasible point is one that minimises |C x - d| within the bounds. If that leaves a residual r,
// the equalities with r_i != 0 and the bounds with (C^T r)_j != 0 cannot all hold (Farkas's lemma).
#include "least_squares/constraints.hpp"

#include "least_squares/compression.hpp"
#include "least_squares/problem.hpp"
#include "linalg/norms.hpp"
#include "linalg/product.hpp"

namespace orthofit {
namespace {

// An equality holds if it is missed by at most this share of its terms. That allows for a d which
// the caller has summed from terms a thousand times larger.
constexpr double kEqualityTolerance = 1e-12;
// A minimiser that misses one by more than this share has been lost to rounding.
constexpr double kLargestMiss = 1e-9;
// A constraint is part of a conflict if its multiplier is above this share of the largest.
constexpr double kLeastConflictShare = 1e-8;
// A message lists this many at most.
constexpr size_t kMostListed = 8;

Vector<double> bound_or(VectorView<const double> given, Index n, double otherwise) {
  if (!given) return Vector<double>::Constant(n, otherwise);
  if (given.size == 1) return Vector<double>::Constant(n, given[0]);
  return map(given);
}

void check_bound(const char* side, VectorView<const double> bound, Index n) {
  if (!bound) return;
  require(bound.size == 1 || bound.size == n, "the ", side, " bounds have ", bound.size,
          " entries; they need 1 or ", n);
  for (Index j = 0; j < bound.size; ++j) {
    require(!std::isnan(bound[j]), "the ", side, " bound of x[", j,
            "] is NaN or masked; an infinite one stands for none");
  }
}

// The names of the entries with a multiplier above `least`, such as "0, 3 and 4".
template <class Name>
std::string listed(const Vector<double>& multipliers, double least, const Name& name) {
  std::vector<std::string> names;
  for (Index i = 0; i < multipliers.size(); ++i) {
    if (std::abs(multipliers[i]) > least) names.push_back(name(i));
  }
  if (names.size() > kMostListed) {
    names[kMostListed - 1] = concat(names.size() - kMostListed + 1, " more");
    names.resize(kMostListed);
  }
  std::string text;
  for (size_t i = 0; i < names.size(); ++i) {
    if (i > 0) text += i + 1 == names.size() ? " and " : ", ";
    text += names[i];
  }
  return text;
}

std::string conflicting_rows(const Vector<double>& residual) {
  const double least = kLeastConflictShare * residual.lpNorm<Eigen::Infinity>();
  const bool is_one = (residual.array().abs() > least).count() == 1;
  const std::string rows = listed(residual, least, [](Index i) { return concat(i); });
  return concat(is_one ? "row " : "rows ", rows, " of equal");
}

// d - C x, or nothing if that is only rounding error. The rows of C are of one size.
std::optional<Vector<double>> violation(const Matrix<double>& C, const Vector<double>& d,
                                        const Vector<double>& x,
                                        double tolerance = kEqualityTolerance) {
  const Vector<double> residual = d - product(C, x);
  const Matrix<double> sizes = C.cwiseAbs();
  const double terms = (d.cwiseAbs() + product(sizes, x.cwiseAbs().eval())).maxCoeff();
  if (residual.lpNorm<Eigen::Infinity>() <= tolerance * terms) return std::nullopt;
  return residual;
}

// Multiplies each column by the power of two that takes its norm to about 1, and returns those. A
// column of zeros gets the least of the others.
Vector<double> scale_columns_exactly(MatrixView<double> M) {
  const Vector<double> norms = column_norms<double>(M);
  const double longest = norms.size() > 0 ? norms.maxCoeff() : 0;
  Vector<double> scales(M.cols);
  for (Index j = 0; j < M.cols; ++j) {
    scales[j] = unit_scale(norms[j] > 0 ? norms[j] : longest);
    map(M.col(j)) *= scales[j];
  }
  return scales;
}

}  // namespace

void check_constraints(const LinearConstraints& constraints, Index n) {
  check_bound("lower", constraints.lower, n);
  check_bound("upper", constraints.upper, n);
  if (!constraints.C && !constraints.d) return;
  require(constraints.C.cols == n, "the C of equal has ", constraints.C.cols,
          " columns, but A has ", n);
  require_size("the d of equal", constraints.d.size, constraints.C.rows);
  require_finite("equal: C", constraints.C);
  require_finite("equal: d", constraints.d);
}

void check_constrained_options(const LstsqOptions& options, bool has_complex_data) {
  require(!has_complex_data, "bounds and equal need real data");
  require(!options.rcond && options.scale_columns,
          "with bounds or equal, rcond and scale_columns must keep their defaults");
}

ConstraintSet::ConstraintSet(const LinearConstraints& constraints, Index n) : C(0, n) {
  check_constraints(constraints, n);
  lower = bound_or(constraints.lower, n, -kInfinity);
  upper = bound_or(constraints.upper, n, kInfinity);
  for (Index j = 0; j < n; ++j) {
    const bool has_room = lower[j] <= upper[j] && lower[j] < kInfinity && upper[j] > -kInfinity;
    if (has_room) continue;
    set_no_solution(outcome, "the constraints are infeasible: bounds asks that x[", j, "] be from ",
                    lower[j], " to ", upper[j]);
    return;
  }
  point = clamped(Vector<double>::Zero(n));
  if (constraints.C.rows > 0) find_feasible_point(constraints);
}

void ConstraintSet::find_feasible_point(const LinearConstraints& constraints) {
  const Index n = constraints.C.cols;
  C = map(constraints.C);
  const Vector<double> row_scales = scale_columns_exactly(out(C).transposed());
  d = map(constraints.d).cwiseProduct(row_scales);
  CompressedProblem<double> independent = compress_rows(view(C), view(d));
  const bool has_dependent_rows = independent.A.rows() < C.rows();
  if (has_dependent_rows) {
    if (const auto residual = violation(C, d, lstsq_solution(view(C), view(d)))) {
      set_no_solution(outcome, "the constraints are infeasible: no x meets ",
                      conflicting_rows(*residual));
      return;
    }
  }

  ScaledActiveSet(C, Matrix<double>(0, n), default_rcond(C.rows(), n)).solve(d, {}, *this, point);
  if (const auto residual = violation(C, d, point)) {
    const Vector<double> pulls =
        adjoint_product(C, *residual)
            .cwiseQuotient(column_norms(view(C)).cwiseMax(std::numeric_limits<double>::min()));
    const std::string bounds = listed(
        pulls, kLeastConflictShare * pulls.lpNorm<Eigen::Infinity>(),
        [&](Index j) { return concat("x[", j, pulls[j] > 0 ? "] <= " : "] >= ", point[j]); });
    set_no_solution(outcome, "the constraints are infeasible: no x meets ",
                    conflicting_rows(*residual), " within the bounds ", bounds);
    return;
  }
  if (!has_dependent_rows) return;
  C = std::move(independent.A);
  d = independent.Y;
}

bool ConstraintSet::meets_equalities(const Vector<double>& x) const {
  return C.rows() == 0 || !violation(C, d, x, kLargestMiss);
}

ScaledActiveSet::ScaledActiveSet(const Matrix<double>& A, const Matrix<double>& C, double rcond)
    : rows_(C.rows() + A.rows(), A.cols()), method_(rows_, rcond, C.rows()) {
  rows_.bottomRows(A.rows()) = A;
  const Vector<double> scales = scale_columns_exactly(out(rows_.bottomRows(A.rows())));
  rows_.topRows(C.rows()) = C * scales.asDiagonal();
  row_scales_ = scale_columns_exactly(out(rows_.topRows(C.rows())).transposed());
  column_scales_ = scales.cwiseInverse();
}

bool ScaledActiveSet::solve(const Vector<double>& y, const Vector<double>& d,
                            const ConstraintSet& bounds, Vector<double>& x) {
  Vector<double> sides(rows_.rows());
  sides.head(d.size()) = d.cwiseProduct(row_scales_);
  sides.tail(y.size()) = y;
  Vector<double> scaled = x.cwiseProduct(column_scales_);
  const double scale = unit_scale(std::max(safe_norm(sides), safe_norm(scaled)));
  const auto scaled_bound = [&](const Vector<double>& bound) -> Vector<double> {
    return scale * bound.cwiseProduct(column_scales_);
  };
  sides *= scale;
  scaled *= scale;
  const bool has_settled =
      method_.solve(sides, scaled_bound(bounds.lower), scaled_bound(bounds.upper), scaled)
          .has_value();
  // The clamp matters only for a bound that the scaling has taken out of range.
  x = bounds.clamped((scaled / scale).cwiseQuotient(column_scales_));
  return has_settled;
}

}  // namespace orthofit
