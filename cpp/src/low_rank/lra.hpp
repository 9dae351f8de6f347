// Low-rank approximation of an m x n matrix D by 1 mean^T + P L, where P is m x rank and L is
// rank x n. This header has what the routes of lra share.
//
//   lra.cpp            the entry points, and complete data without weights
//   routes.cpp         weights, correlated noise and missing entries
//   scores.cpp         the P of new rows with weights or missing entries
//   shrunk_scores.cpp  the same, with a penalty
#pragma once

#include "base/checks.hpp"
#include "base/matrix.hpp"
#include "linalg/truncated_svd.hpp"
#include "orthofit/compiled/low_rank.hpp"

namespace orthofit {

class Pattern;

// Provides the memory of the answer, given its rank.
template <class S>
using LraSink = std::function<compiled::LraOutput<S>(Index)>;

constexpr char kScoresOverflow[] = "the scores overflow float64; rescale D";

// In the choice of a sign, entries whose squares agree to this share are equally large. It is far
// above rounding error, so that data with a symmetry gets the same sign on every machine.
constexpr double kEqualEntries = 1e-6;

// The number of modulus 1 that makes the largest entry of v positive. Of equally large entries, the
// first counts.
template <class V>
typename V::Scalar standard_phase(const V& v) {
  const double largest = v.cwiseAbs2().maxCoeff();
  if (!(largest > 0)) return 1;
  for (Index i = 0; i < v.size(); ++i) {
    if (abs2(v[i]) >= (1 - kEqualEntries) * largest) return conj(v[i]) / std::abs(v[i]);
  }
  return 1;
}

inline bool has_weights(const NoiseModel& noise) {
  return noise.weights || noise.row_cov.first || noise.weight_matrix;
}

// Throws unless an m x n matrix has entries, and least_rank <= rank <= min(m, n).
void check_shape_and_rank(Index m, Index n, Index rank, Index least_rank);

// Throws unless rows with so many columns suit the fit, and its parts suit each other.
template <class S>
void check_new_rows(Index cols, const compiled::FittedModel<S>& fit) {
  require(cols == fit.L.cols, "new_rows has ", cols, " columns; it needs ", fit.L.cols);
  if (fit.mean) require_size("mean", fit.mean.size, cols);
  if (fit.P) require_shape("P", fit.P, fit.P.rows, fit.L.rows);
}

// Reports a row or column with no observation, or with `continue_on_failure` leaves it out. Those
// that are left must be enough for the rank.
Outcome check_no_line_is_empty(Pattern& pattern, Index rank, bool continue_on_failure);

inline bool chooses_rank(const LraOptions& options) { return !options.rank && !options.max_cost; }

// What the options ask of the SVD of the data times `scale`.
inline RankTarget scaled_rank_target(const LraOptions& options, double scale) {
  RankTarget target;
  target.rank = options.rank;
  target.max_cost = options.max_cost.value_or(0) * scale * scale;
  return target;
}

// The summary of that SVD, in the caller's units.
template <class S>
LraSummary unscaled_summary(const TruncatedSvd<S>& svd, double scale) {
  LraSummary summary;
  summary.rank = svd.V.cols();
  summary.unique = svd.unique;
  summary.cost = svd.cost / scale / scale;
  summary.history = {summary.cost};
  return summary;
}

// For arguments whose rank, max_cost and iteration options have been checked.
LraSummary weighted_lra(MatrixView<const double> D, const LraOptions& options,
                        const LraSink<double>& output);

// The columns that a fit has left out. The mean is optional.
std::vector<Index> columns_without_model(MatrixView<const double> L, VectorView<const double> mean);

// As compiled::lra_scores, for a fit that has a score model.
Outcome shrunk_scores(MatrixView<const double> rows, const compiled::FittedModel<double>& fit,
                      const NoiseModel& noise, bool continue_on_failure, MatrixView<double> P);

// The same for one that has none. Columns without a model are left out.
Outcome weighted_scores(MatrixView<const double> rows, MatrixView<const double> L,
                        VectorView<const double> mean, const NoiseModel& noise,
                        bool continue_on_failure, MatrixView<double> P);

}  // namespace orthofit
