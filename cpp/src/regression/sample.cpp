#include "regression/sample.hpp"

#include <map>

#include "base/threads.hpp"
#include "regression/problem.hpp"

namespace orthofit {
namespace {

// The rows whose weight is not 0. It may be invalid, which a later check refuses.
Index rows_in_use(VectorView<const double> weights, Index m) {
  if (!weights) return m;
  return (map(weights).array() != 0).count();
}

// Unlike has_weight(), it takes a weight that is not valid, which a later check refuses.
bool is_used(VectorView<const double> weights, Index row) { return !weights || weights[row] != 0; }

Index gap_count(VectorView<const double> row) {
  Index count = 0;
  for (Index j = 0; j < row.size; ++j) count += std::isnan(row[j]);
  return count;
}

// A bit for each row, which is set if the row has a gap.
using GapBits = std::vector<std::uint64_t>;
constexpr Index kRowsPerWord = 64;

}  // namespace

void require_finite_regressors(const RegressionModel& model, MatrixView<const double> X,
                               Index first_row) {
  if (model.polynomial) {
    require_finite_vectors(regressor_name(model), X, first_row);
  } else {
    require_finite(regressor_name(model), X, first_row);
  }
}

RowMatrix<double> UsedRows::first_of(MatrixView<const double> M, Index few) const {
  RowMatrix<double> rows(few, M.cols);
  Index found = 0;
  for (Index i = 0; found < few; ++i) {
    if (!is_used(weights, i)) continue;
    rows.row(found) = map(M.row(i));
    ++found;
  }
  return rows;
}

Sample::Sample(const RegressionProblem& problem, MatrixView<const double> y,
               bool tolerates_bad_columns)
    : X_(problem.X),
      y_(y),
      drops_missing_(problem.options.drop_missing),
      tolerates_bad_columns_(tolerates_bad_columns),
      fits_columns_alone_(y.cols > 1 &&
                          (problem.options.has_sandwich() || problem.options.robust.is_robust())) {
  rows_.weights = problem.weights;
  rows_.count = rows_in_use(problem.weights, X_.rows);
  for (Index i = 0; i < problem.clusters.size; ++i) {
    if (problem.clusters[i] != Groups::kNoGroup) continue;
    require(drops_missing_, "clusters[", i, "] is missing");
    drop(i);
  }
  if (drops_missing_) {
    use_complete_rows(problem);
  } else {
    use_all_rows(problem);
  }
  if (tolerates_bad_columns && !y_ranges_->are_finite()) has_uneven_gaps_ = true;
}

// The ranges show whether the rows that count are finite. The others must be so too.
void Sample::use_all_rows(const RegressionProblem& problem) {
  require_rows();
  X_ranges_.emplace(X_, rows_.weights, rows_.count);
  y_ranges_.emplace(y_, rows_.weights, rows_.count);
  const bool has_skipped_rows = rows_.count < X_.rows;
  if (has_skipped_rows || !X_ranges_->are_finite()) require_finite_regressors(problem.kind, X_);
  if (tolerates_bad_columns_) return;
  if (has_skipped_rows || !y_ranges_->are_finite()) require_finite_vectors("y", y_);
}

// X is searched for its gaps only if its ranges show that it has some.
void Sample::use_complete_rows(const RegressionProblem& problem) {
  const Index m = X_.rows;
  InterruptPacer pacer;
  for (Index i = 0; rows_.weights && i < m; ++i) {
    if (std::isnan(rows_.weights[i])) drop(i);
  }
  require_rows();
  const Index count_of_y_ranges = rows_.count;
  y_ranges_.emplace(y_, rows_.weights, rows_.count);
  const bool y_has_gaps = !y_ranges_->are_finite();
  for (Index i = 0; y_has_gaps && i < m; ++i) {
    const Index gaps = gap_count(y_.row(i));
    if (gaps == 0) continue;
    if (gaps == y_.cols) drop(i);
    if (is_used(rows_.weights, i)) has_uneven_gaps_ = true;
  }

  require_rows();
  X_ranges_.emplace(X_, rows_.weights, rows_.count);
  if (!X_ranges_->are_finite()) {
    for (Index i = 0; i < m; ++i) {
      pacer.count(X_.cols);
      if (gap_count(X_.row(i)) > 0) drop(i);
    }
    require_rows();
    X_ranges_.emplace(X_, rows_.weights, rows_.count);
  }
  const bool has_infinity = !X_ranges_->are_finite();
  for (Index i = 0; has_infinity && i < m; ++i) {
    if (is_used(rows_.weights, i)) require_finite_regressors(problem.kind, X_.middle_rows(i, 1), i);
  }
  if (rows_.count < count_of_y_ranges) y_ranges_.emplace(y_, rows_.weights, rows_.count);
  // The uneven gaps may all have been in rows that X lacks.
  if (y_ranges_->are_finite()) has_uneven_gaps_ = false;
}

void Sample::drop(Index row) {
  if (own_weights_.size() == 0) {
    own_weights_.setOnes(X_.rows);
    if (rows_.weights) own_weights_ = map(rows_.weights);
    rows_.weights = vector_view(own_weights_);
  }
  if (own_weights_[row] != 0) --rows_.count;
  own_weights_[row] = 0;
}

void Sample::require_rows() const {
  require(rows_.count > 0, "no row is left: each is missing or has weight 0");
}

void Sample::require_finite_y(const ColumnSample& sample) const {
  if (sample.y_ranges.are_finite()) return;
  for (Index i = 0; i < y_.rows; ++i) {
    for (Index j = 0; is_used(sample.rows.weights, i) && j < sample.y.cols; ++j) {
      if (is_finite(sample.y(i, j))) continue;
      const Index column = sample.columns.empty() ? j : sample.columns[j];
      fail_not_finite(entry_name_in_vectors("y", i, column, y_.cols), sample.y(i, j));
    }
  }
}

ColumnSample Sample::all_columns() const {
  static const std::vector<Index> all;
  const ColumnSample sample{all, y_, rows_, *X_ranges_, *y_ranges_};
  require_finite_y(sample);
  return sample;
}

std::vector<std::vector<Index>> Sample::column_sets() const {
  // A set's columns and their residuals.
  require_memory("fitting columns with different gaps",
                 2 * sizeof(double) * double(y_.rows) * double(y_.cols));
  std::vector<std::vector<Index>> sets;
  if (fits_columns_alone_) {
    for (Index j = 0; j < y_.cols; ++j) sets.push_back({j});
    return sets;
  }
  RowMatrix<std::uint64_t> words =
      RowMatrix<std::uint64_t>::Zero(block_count(y_.rows, kRowsPerWord), y_.cols);
  std::vector<char> has_infinity(y_.cols);
  InterruptPacer pacer;
  for (Index i = 0; i < y_.rows; ++i) {
    pacer.count(y_.cols);
    if (!is_used(rows_.weights, i)) continue;
    const VectorView<const double> row = y_.row(i);
    std::uint64_t* const word = &words(i / kRowsPerWord, 0);
    for (Index j = 0; j < row.size; ++j) {
      word[j] |= std::uint64_t(std::isnan(row[j])) << (i % kRowsPerWord);
      if (std::isinf(row[j])) has_infinity[j] = true;
    }
  }
  std::map<GapBits, size_t> numbers;
  for (Index j = 0; j < y_.cols; ++j) {
    if (has_infinity[j]) {
      sets.push_back({j});  // it will fail alone
      continue;
    }
    GapBits gaps(words.col(j).begin(), words.col(j).end());
    const auto [place, is_new] = numbers.try_emplace(std::move(gaps), sets.size());
    if (is_new) sets.emplace_back();
    sets[place->second].push_back(j);
  }
  return sets;
}

void Sample::with_columns(const std::vector<Index>& columns,
                          const std::function<void(const ColumnSample&)>& use) const {
  const Index m = X_.rows;
  const RowMatrix<double> y = map(y_)(Eigen::all, columns);
  Vector<double> weights = Vector<double>::Ones(m);
  if (rows_.weights) weights = map(rows_.weights);
  if (drops_missing_) weights = y.col(0).array().isNaN().select(0, weights);
  UsedRows rows;
  rows.count = rows_in_use(vector_view(weights), m);
  require(rows.count > 0, "no row is left in column ", columns[0],
          " of y: each is missing or has weight 0");
  if (rows_.weights || rows.count < m) rows.weights = vector_view(weights);
  std::optional<ColumnRanges> own_ranges;
  if (rows.count < rows_.count) own_ranges.emplace(X_, rows.weights, rows.count);
  const ColumnRanges y_ranges(view(y), rows.weights, rows.count);
  const ColumnSample sample{columns, view(y), rows, own_ranges ? *own_ranges : *X_ranges_,
                            y_ranges};
  require_finite_y(sample);
  use(sample);
}

void Sample::mark_incomplete_rows(MatrixView<double> residuals) const {
  for (Index i = 0; rows_.count < X_.rows && i < X_.rows; ++i) {
    const bool is_incomplete = !is_used(rows_.weights, i) && gap_count(X_.row(i)) > 0;
    if (is_incomplete) map(residuals.row(i)).setConstant(kNan);
  }
}

}  // namespace orthofit
