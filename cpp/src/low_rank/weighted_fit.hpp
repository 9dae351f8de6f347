// What the routes of weighted low-rank approximation share: their result, the offsets that they
// take from the data first, and the exact minimiser of weighted.cpp.
#pragma once

#include "base/matrix.hpp"
#include "low_rank/pattern.hpp"

namespace orthofit {

// 1 mean^T + P L in any basis, on the rows and columns that a pattern has kept.
struct WeightedFit {
  LraSummary summary;
  Matrix<double> P;
  Matrix<double> Lt;  // L^T
  Vector<double> mean;
  bool meets_max_cost = false;
  bool is_exact = false;  // its residuals are rounding error

  // Whether it has failed or the callback has stopped it, so that no other fit may follow.
  bool is_final() const { return !summary.ok() || summary.stop_reason == StopReason::callback; }
};

// The weighted mean of the observed entries in each column of D, or zeros for a fit without a mean.
// The running form does not sum the entries, which could overflow.
inline Vector<double> column_offsets(const Pattern& pattern, const LraOptions& options) {
  Vector<double> mean = Vector<double>::Zero(pattern.D.cols);
  if (!options.center) return mean;
  Vector<double> total_weight = Vector<double>::Zero(pattern.D.cols);
  for (const Index i : pattern.rows) {
    for (const Index j : pattern.cols) {
      const double weight = pattern.weight(i, j);
      if (weight == 0) continue;
      total_weight[j] += weight;
      mean[j] += weight / total_weight[j] * (pattern.D(i, j) - mean[j]);
    }
  }
  return mean;
}

// For the entries of an earlier fit, which has NaN in the rows and columns that it left out.
inline double finite_or_zero(double x) { return is_finite(x) ? x : 0; }

// A point to start from, on all the columns of D. Either part may be absent.
struct LraGuess {
  MatrixView<const double> L;
  VectorView<const double> mean;
};

// A fit in the form of a guess, which has all the columns of D.
class EarlierLraFit {
 public:
  EarlierLraFit(const Pattern& pattern, const WeightedFit& fit)
      : Lt_(Matrix<double>::Constant(pattern.D.cols, fit.Lt.cols(), kNan)),
        mean_(Vector<double>::Zero(pattern.D.cols)) {
    for (Index j = 0; j < fit.Lt.rows(); ++j) {
      Lt_.row(pattern.cols[j]) = fit.Lt.row(j);
      mean_[pattern.cols[j]] = fit.mean[j];
    }
  }

  // It is valid while this lives.
  LraGuess guess() const {
    LraGuess guess;
    guess.L = view(Lt_).transposed();
    guess.mean = vector_view(mean_);
    return guess;
  }

 private:
  Matrix<double> Lt_;
  Vector<double> mean_;
};

// 1 mean^T + P L
RowMatrix<double> fitted_table(const WeightedFit& fit);

// The degrees of freedom of a fit of this rank.
Index count_unknowns(const Pattern& pattern, Index rank, const LraOptions& options);

// Whether the observations are too few beside those unknowns to rule out a wild fit.
bool has_scarce_observations(const Pattern& pattern, Index rank, const LraOptions& options);

// Necessary conditions for the observations to determine a fit of this rank.
bool is_determined_by_counts(Pattern pattern, Index rank, LraOptions options);

// The lowest cost that the search finds, for the rank or the max_cost of the options.
WeightedFit exact_fit(Pattern& pattern, const LraOptions& options);

// Whether every change of the product P L changes its observed entries, to first order.
bool is_isolated(const Pattern& pattern, const WeightedFit& fit, const LraOptions& options);

// Rewrites the fit with orthonormal rows of L and orthogonal columns of P, which are centred if the
// fit has a mean. Returns the singular values of P L.
Vector<double> standardise(WeightedFit& fit, const LraOptions& options);

}  // namespace orthofit
