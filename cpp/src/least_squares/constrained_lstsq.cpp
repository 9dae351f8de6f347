// lstsq with bounds and equalities. The rows are compressed once, and each column of y then takes
// the active-set method.
#include <atomic>

#include "base/threads.hpp"
#include "least_squares/compression.hpp"
#include "least_squares/constraints.hpp"
#include "least_squares/problem.hpp"
#include "least_squares/whitening.hpp"
#include "linalg/product.hpp"

namespace orthofit {
namespace {

// Under weights that span more than this, the light rows would keep fewer than half their digits.
constexpr double kWidestConstrainedWeights = 1e16;

// A task takes this many columns of y, which share its memory.
constexpr Index kSidesPerTask = 32;

// From this many variables on, the solution without bounds is worth finding as a start. It is an
// empirical choice.
constexpr Index kLeastVariablesForStart = 12;

// The compressed rows and the equalities: as given, scaled, transformed, and twice in a
// factorisation.
double constrained_bytes(Index m, Index n, Index k, Index equalities) {
  constexpr double kCopies = 5;
  const double rows = double(std::min(m, n) + equalities);
  return compression_bytes<double>(m, n, k) + kCopies * sizeof(double) * rows * double(n);
}

// Without a row of positive weight, there is nothing.
std::optional<CompressedProblem<double>> compressed_rows_of(MatrixView<const double> A,
                                                            MatrixView<const double> y,
                                                            VectorView<const double> weights) {
  const WeightRange range = weights ? check_weights("weights", weights, A.rows) : WeightRange{1, 1};
  if (range.heaviest == 0) return std::nullopt;
  require(range.heaviest / kWidestConstrainedWeights <= range.lightest,
          "with bounds or equal, weights may span a ratio of at most ", kWidestConstrainedWeights,
          "; give the rows that must hold exactly as equal");
  CompressionOptions options;
  options.weights = weights;
  return compress_rows(A, y, options);
}

std::optional<CompressedProblem<double>> compressed_problem(MatrixView<const double> A,
                                                            MatrixView<const double> y,
                                                            const LstsqOptions& options) {
  if (!options.weight_matrix && !options.cov) return compressed_rows_of(A, y, options.weights);
  const Whitening<double> whitening(options, A.rows);
  require_finite("A", A);
  require_finite_vectors("y", y);
  return compressed_rows_of(view(whitening.apply(A)), view(whitening.apply(y)),
                            whitening.weights());
}

Matrix<double> starting_points(const CompressedProblem<double>& data, const ConstraintSet& set) {
  const Index n = data.A.cols();
  const bool is_plain = set.C.rows() == 0 && data.A.rows() == n && n >= kLeastVariablesForStart;
  if (!is_plain) return set.point.replicate(1, data.Y.cols());
  Matrix<double> starts = lstsq_solution(view(data.A), view(data.Y));
  for (Index j = 0; j < starts.cols(); ++j) {
    starts.col(j) = starts.col(j).allFinite() ? set.clamped(starts.col(j)) : set.point;
  }
  return starts;
}

// Takes each column of x from its start to a minimiser. Returns false if rounding defeats any.
bool minimise_columns(const CompressedProblem<double>& data, const ConstraintSet& set, double rcond,
                      Matrix<double>& x) {
  // The rounding error of a descent goes by the size of its start, and by its smallest pivot. A
  // second one, from the end of the first, has few steps and none of that.
  constexpr int kDescents = 2;
  const Index k = x.cols();
  const double operations = double(k) * double(data.A.size()) * double(data.A.cols());
  std::atomic<bool> has_settled = true;
  parallel_for(block_count(k, kSidesPerTask), operations, [&](Index task) {
    check_interrupt();
    ScaledActiveSet solver(data.A, set.C, rcond);
    for (Index j = task * kSidesPerTask; j < std::min(k, (task + 1) * kSidesPerTask); ++j) {
      const Vector<double> y = data.Y.col(j);
      Vector<double> point = x.col(j);
      bool has_ended = false;
      for (int descent = 0; descent < kDescents; ++descent) {
        has_ended = solver.solve(y, set.d, set, point);
      }
      if (!has_ended || !set.meets_equalities(point)) has_settled = false;
      x.col(j) = point;
    }
  });
  return has_settled;
}

// Where there are many minimisers, takes the shortest x with the same A x and C x, if it is within
// the bounds.
void prefer_least_norm(const Matrix<double>& A, const ConstraintSet& set, Matrix<double>& x) {
  if (A.rows() == A.cols()) return;
  Matrix<double> both(A.rows() + set.C.rows(), A.cols());
  both.topRows(A.rows()) = A;
  both.bottomRows(set.C.rows()) = set.C;
  normalise_columns(out(both).transposed());
  const Matrix<double> images = product(both, x);
  Matrix<double> shortest = Matrix<double>::Zero(x.rows(), x.cols());
  std::vector<double> misfits(x.cols());
  const Index rank =
      compiled::lstsq(view(both), view(images), {}, out(shortest), misfits.data()).rank;
  for (Index j = 0; rank < A.cols() && j < x.cols(); ++j) {
    const bool is_feasible = set.contains(shortest.col(j)) && set.meets_equalities(shortest.col(j));
    if (is_feasible) x.col(j) = shortest.col(j);
  }
}

}  // namespace

LstsqSummary solve_constrained(MatrixView<const double> A, MatrixView<const double> y,
                               const LstsqOptions& options, MatrixView<double> x, double* rss) {
  const Index m = A.rows, n = A.cols, k = y.cols;
  check_lstsq_shapes(m, n, y.rows, k);
  require_memory("lstsq", constrained_bytes(m, n, k, options.constraints.C.rows));
  const ConstraintSet set(options.constraints, n);
  const std::optional<CompressedProblem<double>> data = compressed_problem(A, y, options);
  LstsqSummary summary;
  set_outcome(summary, data ? set.outcome : no_weighted_rows());
  if (!summary.ok()) return summary;

  Matrix<double> solutions = starting_points(*data, set);
  if (!minimise_columns(*data, set, default_rcond(m, n), solutions)) {
    set_no_solution(summary,
                    "the constraints cannot be met in float64: A or equal is too ill-conditioned, "
                    "or their columns are in very different units");
    return summary;
  }
  set_outcome(summary, range_outcome("x", view(solutions)));
  if (!summary.ok()) return summary;
  prefer_least_norm(data->A, set, solutions);
  map(x) = solutions;
  map_array(rss, k) = data->residual_norms(solutions).cwiseAbs2();
  summary.rank = data->A.rows();
  return summary;
}

}  // namespace orthofit
