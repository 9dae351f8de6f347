// The observations that count in a regression: the caller's rows, without those that are missing or
// have weight 0. The data stays where it is, and a missing row gets the weight 0.
//
// Each column of y may have gaps of its own. Those with the same gaps form a set, which is fitted
// at once.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "base/weights.hpp"
#include "regression/design.hpp"

namespace orthofit {

// What messages call the regressors.
inline const char* regressor_name(const RegressionModel& model) {
  return model.polynomial ? "t" : "X";
}

// X may be the rows of the argument from `first_row` on.
void require_finite_regressors(const RegressionModel& model, MatrixView<const double> X,
                               Index first_row = 0);

struct UsedRows {
  VectorView<const double> weights;  // optional; 0 for a row that is not used
  Index count = 0;                   // of the others

  // A copy of the first few of those rows of M.
  RowMatrix<double> first_of(MatrixView<const double> M, Index few) const;
};

struct RegressionProblem;

// A set of columns, and the rows that it uses.
struct ColumnSample {
  const std::vector<Index>& columns;  // of the caller's y; empty for all of them
  MatrixView<const double> y;         // those columns
  UsedRows rows;
  const ColumnRanges& X_ranges;
  const ColumnRanges& y_ranges;
};

class Sample {
 public:
  // The shapes have been checked. The entries are checked here or as their set comes up, except
  // those of cov. If bad columns are tolerated, those of y are always left to their set.
  Sample(const RegressionProblem& problem, MatrixView<const double> y, bool tolerates_bad_columns);

  // Of the rows that any column of y uses.
  Index count() const { return rows_.count; }
  const ColumnRanges& X_ranges() const { return *X_ranges_; }

  bool has_one_column_set() const { return !has_uneven_gaps_ && !fits_columns_alone_; }
  ColumnSample all_columns() const;
  // In the order of their first columns.
  std::vector<std::vector<Index>> column_sets() const;
  void with_columns(const std::vector<Index>& columns,
                    const std::function<void(const ColumnSample&)>& use) const;

  // Writes NaN for each row with a NaN in X. A column without a share in the fit does not pass it
  // on.
  void mark_incomplete_rows(MatrixView<double> residuals) const;

 private:
  void use_all_rows(const RegressionProblem& problem);
  void use_complete_rows(const RegressionProblem& problem);
  void drop(Index row);
  void require_rows() const;
  void require_finite_y(const ColumnSample& sample) const;

  const MatrixView<const double> X_, y_;
  const bool drops_missing_, tolerates_bad_columns_, fits_columns_alone_;
  UsedRows rows_;
  Vector<double> own_weights_;  // only if a row has been dropped
  bool has_uneven_gaps_ = false;
  std::optional<ColumnRanges> X_ranges_, y_ranges_;
};

}  // namespace orthofit
