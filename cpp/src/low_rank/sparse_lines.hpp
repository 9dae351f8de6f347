// The observed entries of a matrix in compressed sparse form, where the lines are its rows or its
// columns. A place is a position within a line, counting only the rows or columns that are kept.
//
// The entries are scaled by powers of two: each place by its balance, which takes its typical
// weight to 1, and all of them to unit size. So a fit does not depend on the units of the places.
#pragma once

#include <memory>

#include "base/matrix.hpp"
#include "low_rank/pattern.hpp"

namespace orthofit {

constexpr char kWeightedDataOverflow[] = "sqrt(weights) times D is outside the range of float64";

// Consecutive lines with correlated noise: `whitener` times their residuals has unit covariance.
struct LineGroup {
  Index first, count;
  std::shared_ptr<const RowMatrix<double>> whitener;
};

struct SparseLines {
  // `offset` is taken from each row of D first. Correlated noise needs the rows as lines.
  SparseLines(const Pattern& pattern, const Vector<double>& offset, LineKind line_kind);
  // The memory that it holds, apart from what the pattern has counted for a weight matrix.
  static double bytes(const Pattern& pattern);

  Index lines() const { return Index(start.size()) - 1; }
  Index length() const { return balance.size(); }
  // The number of observations: of all lines, and of one.
  Index count() const { return start.back(); }
  Index count(Index line) const { return start[line + 1] - start[line]; }
  // The cost that rounding error alone would leave.
  double rounding_error() const { return abs2(kEntryError) * total; }

  LineKind kind;
  std::vector<Index> start;  // line j has the observations [start[j], start[j + 1])
  std::vector<int> index;    // the place of each observation
  // (D - offset) * balance[index] / unit, and the weight that makes the cost the caller's / unit^2.
  std::vector<double> value, weight;
  std::vector<LineGroup> groups;  // empty for independent noise
  Vector<double> balance;         // for each place
  double unit = 1;
  double total = 0;        // the sum of weight * value^2
  double offset_norm = 0;  // a bound on the norm of the offsets, weighted and scaled alike
  Index longest = 0;       // the most observations in one line
};

// The factors of a row's covariance C, within the given columns. Throws unless that part is
// symmetric and positive definite.
struct RowCovFactor {
  RowCovFactor(const Pattern& pattern, Index row, const std::vector<Index>& columns);

  RowMatrix<double> R;         // upper triangular, with R^T R = C
  RowMatrix<double> whitener;  // R^-T
};

}  // namespace orthofit
