// Least squares on rows that come in chunks, and on a window that slides along them.
#pragma once

#include <optional>
#include <vector>

#include "orthofit/compiled/least_squares.hpp"
#include "orthofit/compiled/projections.hpp"
#include "orthofit/compiled/regularised.hpp"
#include "orthofit/compiled/total_least_squares.hpp"

namespace orthofit {

struct RollingOptions {
  // Answer wherever the window has this many valid rows. By default, from the first full window on.
  std::optional<Index> min_rows = {};
  // Skip a row that has a NaN, for each column of y apart, instead of throwing.
  bool drop_missing = false;
  // 1 / variance for each row. A row of weight 0 keeps its position, and is not valid.
  VectorView<const double> weights = {};
};

// All that an Accumulator knows, independent of the instruction set.
struct AccumulatorState {
  Index n = 0;
  Index k = 0;      // the columns of y; 0 until the first chunk
  Index count = 0;  // the rows of positive weight
  // Rows with weights near 2^(20 class) share a triangle, (n + k) x (n + k) by columns.
  std::vector<int> classes = {};
  std::vector<double> triangles = {};
  // For each column of A, its value if that was the same in the first rows of every chunk, and
  // otherwise 0. It is empty until a row has been seen.
  std::vector<double> constants = {};
};

namespace compiled {

// Contiguous, for T rows and k columns of y. Without an answer, x, rss and std_errors are NaN.
struct RollingOutput {
  double* x;           // T x n x k
  double* rss;         // T x k
  Index* count;        // T x k: the valid rows in the window
  Index* rank;         // T x k
  double* std_errors;  // T x n x k; optional
};

// lstsq on the `window` positions up to and including each row.
void rolling_lstsq(MatrixView<const double> A, MatrixView<const double> y, Index window,
                   const RollingOptions& options, const RollingOutput& output);

// The triangular factor of [A y] for all the rows so far. A call that throws changes nothing.
// Short chunks wait until there are enough of their rows to be folded in quickly.
class Accumulator {
 public:
  explicit Accumulator(Index n) : Accumulator(AccumulatorState{n}) {}
  explicit Accumulator(AccumulatorState state);

  // The first chunk fixes the number of columns of y. A message about a bad entry of A, y or
  // weights counts the chunk's rows from `first_row`.
  void add(MatrixView<const double> A, MatrixView<const double> y,
           VectorView<const double> weights = {}, Index first_row = 0);
  void merge(const Accumulator& other);
  // Folds in the rows that wait. Without it, each call below does so on a copy.
  void flush();

  // As the functions of these names, on all the rows. ridge has no use for weights or count in its
  // options, and cannot leave one out.
  LstsqSummary lstsq(std::optional<double> rcond, MatrixView<double> x, double* rss,
                     const RankOptions& options = {}) const;
  RidgeSummary ridge(Mu mu, RidgeOptions<double> options, MatrixView<double> x, double* j1,
                     double* j2) const;
  TlsSummary tls(TlsOptions options, MatrixView<double> x, double* singular_values,
                 double* R = nullptr) const;
  // Those of lstsq and tls. A column counts as constant if it is so in `state().constants`.
  AmbiguousColumns ambiguous_columns(std::optional<double> rcond = {}) const;
  // The upper triangular R, (n + k) x (n + k), with R^T R = [A y]^T diag(weights) [A y].
  void triangle(MatrixView<double> R) const;

  AccumulatorState state() const;
  Index n() const { return state_.n; }
  Index k() const { return state_.k; }
  Index count() const { return state_.count; }

 private:
  void add_chunk(MatrixView<const double> A, MatrixView<const double> y,
                 VectorView<const double> weights);
  bool try_to_hold(MatrixView<const double> A, MatrixView<const double> y,
                   VectorView<const double> weights);

  // Its count and constants include the rows that wait, and its triangles do not.
  AccumulatorState state_;
  std::vector<double> waiting_A_, waiting_y_;  // by rows
  std::vector<double> waiting_weights_;        // empty while they are all 1
};

}  // namespace compiled
}  // namespace orthofit
