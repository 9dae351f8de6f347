// The pattern of observations of an m x n matrix D: which entries are observed and with what
// weight, and which rows and columns have enough of them to be kept in a fit.
//
// An entry is missing if it is NaN or has weight 0. A line is a row or a column.
#pragma once

#include <memory>
#include <vector>

#include "base/threads.hpp"
#include "base/weights.hpp"
#include "orthofit/compiled/low_rank.hpp"

namespace orthofit {

// The relative rounding errors of a fitted entry, and of subtracting the offset of a column. The
// first is an empirical choice.
constexpr double kEntryError = 16 * kEpsilon;
constexpr double kOffsetError = 4 * kEpsilon;

enum class LineKind { row, column };

inline LineKind other_kind(LineKind kind) {
  return kind == LineKind::row ? LineKind::column : LineKind::row;
}

inline bool is_correlated(const NoiseModel& noise) {
  return noise.row_cov.first || noise.weight_matrix;
}

// The noise model with these weights, which may be absent.
inline NoiseModel independent_noise(MatrixView<const double> weights) {
  NoiseModel noise;
  noise.weights = weights;
  return noise;
}

class Pattern {
 public:
  // Checks D and the noise model. What needs a factor of a matrix is checked by SparseLines.
  Pattern(const char* name, MatrixView<const double> D, const NoiseModel& noise);

  // 1 / variance of an entry; 0 if it is missing.
  double weight(Index i, Index j) const {
    if (std::isnan(D(i, j))) return 0;
    if (noise.weights) return noise.weights(i, j);
    if (noise.row_cov.first) return 1 / row_cov(i)(j, j);
    if (!weight_matrix_) return 1;
    const Index entry = i * D.cols + j;
    return (*weight_matrix_)(entry, entry);
  }
  MatrixView<const double> row_cov(Index i) const {
    return noise.row_cov[noise.row_cov.count > 1 ? i : 0];
  }
  // What messages call row_cov(i).
  std::string row_cov_name(Index i) const;
  // The upper triangle of the checked noise.weight_matrix, which must have been given.
  const RowMatrix<double>& weight_matrix() const { return *weight_matrix_; }

  bool is_complete() const { return count == D.rows * D.cols; }
  // Within the rows and columns that are kept.
  bool has_gaps() const { return count < Index(rows.size()) * Index(cols.size()); }
  const std::vector<Index>& kept(LineKind kind) const {
    return kind == LineKind::row ? rows : cols;
  }
  // The number of observations that row i has in the columns that are kept.
  Index count_in_row(Index i) const { return in_row_[i]; }

  // Calls f(i, j) for the observed entries of the rows and columns that are kept.
  template <class F>
  void each_observed(const F& f) const {
    InterruptPacer pacer;
    for (const Index i : rows) {
      pacer.count(D.cols);
      for (const Index j : cols) {
        if (weight(i, j) > 0) f(i, j);
      }
    }
  }

  // Reports a row or column with fewer observations than it needs. With `continue_on_failure`, it
  // drops such rows and columns, and those that are short without them, and fails if none is left.
  Outcome check_counts(Index per_row, Index per_column, bool continue_on_failure);
  // The columns are among those kept, in ascending order.
  void drop_columns(const std::vector<Index>& dropped);
  // Whether chains of observations link all the rows and columns.
  bool is_connected() const;

  MatrixView<const double> D;
  NoiseModel noise;
  std::vector<Index> rows, cols;  // those that are kept
  Index count = 0;                // of the observations in them

 private:
  void check_noise_shapes() const;
  double bytes() const;
  void count_observations(const char* name);
  void check_unobserved(const char* name, Index i, Index j) const;
  void drop_rows(const std::vector<Index>& dropped);
  void drop_short_lines(Index per_row, Index per_column);

  std::shared_ptr<const RowMatrix<double>> weight_matrix_;
  std::vector<Index> in_row_, in_col_;  // the numbers of observations
};

}  // namespace orthofit
