// Rolling least squares: for each position t of A (T x n) and y (T x k), the solution on the rows
// from t - window + 1 to t. This file checks the arguments, and sliding.hpp has the method.
#include "base/threads.hpp"
#include "base/weights.hpp"
#include "least_squares/arguments.hpp"
#include "orthofit/compiled/streams.hpp"
#include "recursive/sliding.hpp"

namespace orthofit {
namespace {

// Refuses an infinite entry in row i of M, and names it by name_of_entry(i, j).
template <class EntryName>
void refuse_infinite(MatrixView<const double> M, Index i, const EntryName& name_of_entry) {
  for (Index j = 0; j < M.cols; ++j) {
    if (std::isinf(M(i, j))) fail(name_of_entry(i, j), " is infinite; only NaN is missing");
  }
}

// For each column of y, whether it has a NaN in a row where A has none.
std::vector<char> find_own_gaps(MatrixView<const double> A, MatrixView<const double> y) {
  const auto name_in_A = [](Index i, Index j) { return entry_name("A", i, j); };
  const auto name_in_y = [&](Index i, Index j) { return entry_name_in_vectors("y", i, j, y.cols); };
  // A sum of products with 0 is NaN if a term is not finite. Neither it nor a maximum needs a
  // branch.
  std::vector<double> sums(y.cols);
  std::vector<double> largest(y.cols);
  InterruptPacer pacer;
  for (Index i = 0; i < A.rows; ++i) {
    pacer.count(A.cols + y.cols);
    double sum_of_A = 0;
    for (Index j = 0; j < A.cols; ++j) sum_of_A += 0 * A(i, j);
    if (std::isnan(sum_of_A)) {
      refuse_infinite(A, i, name_in_A);
      refuse_infinite(y, i, name_in_y);
      continue;
    }
    for (Index j = 0; j < y.cols; ++j) {
      sums[j] += 0 * y(i, j);
      largest[j] = std::max(largest[j], std::abs(y(i, j)));
    }
  }
  if (*std::max_element(largest.begin(), largest.end()) == kInfinity) {
    for (Index i = 0; i < y.rows; ++i) refuse_infinite(y, i, name_in_y);
  }
  std::vector<char> has_own_gaps(y.cols);
  for (Index j = 0; j < y.cols; ++j) has_own_gaps[j] = std::isnan(sums[j]);
  return has_own_gaps;
}

}  // namespace

void compiled::rolling_lstsq(MatrixView<const double> A, MatrixView<const double> y, Index window,
                             const RollingOptions& options, const RollingOutput& output) {
  check_lstsq_shapes(A.rows, A.cols, y.rows, y.cols);
  require(window >= 1, "window is ", window, "; it must be at least 1");
  const Index min_rows = options.min_rows.value_or(1);
  require(min_rows >= 0 && min_rows <= window, "min_rows is ", min_rows,
          "; it must be from 0 to the window, ", window);

  SlidingProblem<double> problem;
  problem.weights = options.weights;
  Vector<double> known_weights;
  if (options.drop_missing && options.weights) {
    known_weights = without_missing_weights(options.weights);
    problem.weights = vector_view(known_weights);
  }
  check_weights("weights", problem.weights, A.rows);
  if (options.drop_missing) {
    problem.skips_nan = true;
    problem.has_own_gaps = find_own_gaps(A, y);
  } else {
    require_finite("A", A);
    require_finite_vectors("y", y);
  }
  problem.A = A;
  problem.Y = y;
  problem.width = std::min(window, A.rows);
  problem.first_answer = options.min_rows ? 0 : window - 1;
  problem.min_rows = min_rows;
  problem.output.targets = y.cols;
  problem.output.x = output.x;
  problem.output.rss = output.rss;
  problem.output.count = output.count;
  problem.output.rank = output.rank;
  problem.output.std_errors = output.std_errors;
  solve_sliding(problem);
}

}  // namespace orthofit
