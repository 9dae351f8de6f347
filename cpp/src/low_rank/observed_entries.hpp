// The observed entries of an m x n matrix D, held both by rows and by columns, so that work on them
// is in proportion to their number. Only the rows and columns that a pattern keeps are counted.
//
// Each column is scaled so that its weights average 1, and all of them so that the weighted mean
// square is 1. So an estimate does not depend on units that the weights undo.
#pragma once

#include "base/matrix.hpp"
#include "kernels/padding.hpp"
#include "low_rank/pattern.hpp"

namespace orthofit {

// An entry d of column j, with the weight w, is held as
//
//   value = (d - offsets[j]) roots[j] / (unit spreads[j]),   weight = w / roots[j]^2.
//
// The caller's cost of the column is then (unit spreads[j])^2 times that of its values.
struct ColumnUnits {
  // A cost of the caller's over unit^2, which itself might overflow.
  double scaled_cost(double cost) const { return abs2(std::sqrt(cost) / unit); }

  Vector<double> offsets;
  Vector<double> roots;
  Vector<double> spreads;  // ones, unless standardise() or equalise_sizes() has changed them
  double unit = 1;
};

// A sparse matrix S with a row for each line. Dense factors have padded rows.
struct EntryLines {
  Index lines() const { return Index(start.size()) - 1; }
  Index count(Index line) const { return start[line + 1] - start[line]; }
  // The part of an array of entries that belongs to one line.
  template <class V>
  auto of_line(V& entries, Index line) const {
    return entries.segment(start[line], count(line));
  }

  // `count` rows of S X from `first` on, where S has these entries and X has rows of this width.
  void sum_rows(const Vector<double>& entries, const double* X, Index width, Index first,
                Index count, double* Y) const;
  // The entries of X y at the places of one line.
  void sample_line(Index line, const double* y, const double* X, Index width,
                   double* entries) const;
  // Calls task(first, count) on blocks of lines, in parallel. `width` is the work for each entry.
  void for_each_block(Index width, const std::function<void(Index, Index)>& task) const;

  // S X, where S has these entries.
  RowMatrix<double> times(const Vector<double>& entries, const RowMatrix<double>& X) const;
  // The entries of Y X^T where S has one.
  Vector<double> sample(const RowMatrix<double>& Y, const RowMatrix<double>& X) const;
  // The sum of the entries of each line.
  Vector<double> sums(const Vector<double>& entries) const;

  Index places = 0;
  std::vector<Index> start;  // line j has the entries [start[j], start[j + 1])
  std::vector<int> index;    // the place of each, ascending within a line
  Vector<double> value, weight;
  Vector<double> weighted;  // weight * value
};

// The rows of a pattern in given units. Without weights, every entry gets the weight 1.
EntryLines rows_in_units(const Pattern& pattern, const ColumnUnits& units);

// A fit may hold this many ObservedEntries at once, with the vectors that it makes of their size.
constexpr double kEntryCopies = 4;

// Weights under which all the rows and columns of the values have a mean square of about 1.
struct LineWeights {
  Vector<double> of_rows, of_columns;
};

struct ObservedEntries {
  // Every kept column must have an observation. With `center`, the offsets are the columns' means.
  // Correlations in the noise are ignored.
  ObservedEntries(const Pattern& pattern, bool center);
  // The memory that it takes.
  static double bytes(const Pattern& pattern);

  Index rows() const { return by_row.lines(); }
  Index cols() const { return by_column.lines(); }
  Index count() const { return by_row.value.size(); }

  // The standard deviations of the columns that are not constant, in descending order.
  Vector<double> deviations() const;
  // The variance of the median one of those, or 0 if there is none.
  double usual_variance() const;
  // What the cost of each column's values must be multiplied by to be the caller's over unit^2.
  Vector<double> cost_factors() const { return units.spreads.cwiseAbs2().cwiseQuotient(emphasis); }

  // Gives each column the mean 0 and, unless it is constant, the mean square 1.
  void standardise();
  // If the columns are more alike in size in the caller's units than in these, so that the weights
  // describe noise and not units, it goes back to those. The weights change to keep the cost.
  void equalise_sizes();
  // Multiplies the weights of each column by its factor.
  void reweight(const Vector<double>& factors);
  // Gives weight 0 to the marked entries, which are in the order of by_column.
  void hold_out(const std::vector<bool>& is_held);
  // Nothing if the rows are much alike in size, and the columns too.
  std::optional<LineWeights> equalising_weights() const;
  // A weight for each entry of D, in the caller's units.
  RowMatrix<double> entry_weights(const Pattern& pattern, const LineWeights& of_lines) const;
  // Multiplies each value by the root of its row's and its column's weight, and gives it the weight
  // 1. That keeps the rank, but `units` no longer leads back to D.
  void equalise(const LineWeights& weights);

  EntryLines by_row, by_column;
  ColumnUnits units;
  // The entries that are not held out. A column of zeros counts as one, since it has no noise but
  // says nothing of the noise in the others.
  Index observations = 0;
  Vector<double> emphasis;  // for each column, the product of the factors of reweight()
  double rounding;          // the variance of the rounding error in a fitted value

 private:
  void move_columns(const Vector<double>& origins, const Vector<double>& sizes);
  void weigh_values();
};

}  // namespace orthofit
