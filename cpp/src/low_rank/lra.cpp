// The entry points of lra, and the problem without weights. Its solution is the truncated SVD
// (Eckart and Young, 1936): with V the leading right singular vectors of D - 1 mean^T,
//
//   L = V^H,   P = (D - 1 mean^T) V.
//
// With the mean row of D as the mean, this is principal component analysis.
#include "low_rank/lra.hpp"

#include "base/checks.hpp"
#include "linalg/centring.hpp"
#include "linalg/pivoted_qr.hpp"
#include "linalg/product.hpp"
#include "low_rank/rank_choice.hpp"
#include "low_rank/score_model.hpp"

namespace orthofit {
namespace {

// D is used without scaling if kLeastTotal < |D|^2 < kLargestTotal. Then even the squares of its
// squares, and of their rounding errors, are within the range of float64.
constexpr double kLeastTotal = 1e-100;
constexpr double kLargestTotal = 1e100;

template <class T>
double bytes_of_copy(MatrixView<T> M) {
  return double(sizeof(T)) * double(M.rows) * double(M.cols);
}

void check_arguments(Index m, Index n, const LraOptions& options) {
  check_shape_and_rank(m, n, options.rank.value_or(0), /*least_rank=*/0);
  require(!options.rank || !options.max_cost, "give either rank or max_cost, and not both");
  check_penalty(options.penalty.value_or(0));
  check_max_cost(options.max_cost.value_or(0));
  const Index starts = options.starts.value_or(1);
  require(starts > 0, "starts is ", starts, "; it must be positive");
  check_options(options);
}

template <class S>
RowMatrix<S> scaled_copy(MatrixView<const S> D, double scale) {
  RowMatrix<S> copy(D.rows, D.cols);
  for (Index i = 0; i < D.rows; ++i) {
    for (Index j = 0; j < D.cols; ++j) copy(i, j) = scale * D(i, j);
  }
  return copy;
}

template <class S>
void standardise_phases(TruncatedSvd<S>& svd) {
  for (Index k = 0; k < svd.V.cols(); ++k) {
    const S phase = standard_phase(svd.V.col(k));
    svd.V.col(k) *= phase;
    if (svd.scores.size()) svd.scores.col(k) *= phase;
  }
}

// `svd` is that of X, which is the centred data times `scale`. P is left at that scale.
template <class S>
void write_factors(MatrixView<const S> X, const TruncatedSvd<S>& svd, double scale,
                   const compiled::LraOutput<S>& answer) {
  for (Index k = 0; k < svd.V.cols(); ++k) answer.singular_values[k] = svd.values[k] / scale;
  map(answer.L) = svd.V.adjoint();
  if (svd.scores.size()) {
    map(answer.P) = svd.scores;
  } else {
    multiply_tall<S>(X, view(svd.V), answer.P);
  }
}

// `scale` brings the sums of squares of D into range, and `total` is |D|^2 without it.
template <class S>
LraSummary unweighted_lra(MatrixView<const S> D, double scale, double total,
                          const LraOptions& options, const LraSink<S>& output) {
  RankTarget target = scaled_rank_target(options, scale);
  Vector<S> mean = Vector<S>::Zero(D.cols);
  RowMatrix<S> copy;
  MatrixView<const S> X = D;
  const bool has_contiguous_lines = D.row_stride == 1 || D.col_stride == 1;
  const bool needs_copy = options.center || scale != 1 || !has_contiguous_lines;
  if (needs_copy) {
    // The SVD checks its own memory, since it needs much only if its Krylov method gives up.
    require_memory("a copy of D", bytes_of_copy(D));
    copy = scaled_copy(D, scale);
    if (options.center) mean = centre_rows(copy);
    target.noise = kEpsilon * std::sqrt(double(D.rows)) * mean.norm();
    X = view(copy);
    total = squared_norm(X);
  }

  if (chooses_rank(options)) {
    target.rank = supported_rank(X, options.center ? D.rows - 1 : D.rows, target);
  }
  TruncatedSvd<S> svd = truncated_svd(X, total, target);
  LraSummary summary = unscaled_summary(svd, scale);
  if (summary.rank > 0 && !is_finite(svd.values[0] / scale)) {
    set_no_solution(summary, kScoresOverflow);
    return summary;
  }
  standardise_phases(svd);
  const compiled::LraOutput<S> answer = output(summary.rank);
  write_factors(X, svd, scale, answer);
  if constexpr (!is_complex<S>) {
    if (options.penalty != 0.0) summary.score_model = residual_model(X, answer.P, answer.L, scale);
  }
  if (scale != 1) map(answer.P) *= 1 / scale;
  map(answer.mean) = mean / scale;
  return summary;
}

}  // namespace

void check_shape_and_rank(Index m, Index n, Index rank, Index least_rank) {
  require(m > 0 && n > 0, "D is empty: it is ", m, " x ", n);
  const Index full_rank = std::min(m, n);
  require(rank >= least_rank && rank <= full_rank, "rank is ", rank, "; for a ", m, " x ", n,
          " matrix it must be from ", least_rank, " to ", full_rank);
}

Index compiled::lra_supported_rank(MatrixView<const double> factor, Index independent_rows) {
  require_finite("factor", factor);
  const RowMatrix<double> X = scaled_copy(factor, unit_scale(largest_part(factor)));
  return supported_rank(view(X), independent_rows, RankTarget());
}

template <class S>
LraSummary compiled::lra(MatrixView<const S> D, const LraOptions& options,
                         const LraSink<S>& output) {
  check_arguments(D.rows, D.cols, options);
  // A broadcast D holds no memory, so nothing else bounds the time to scan it.
  const bool is_broadcast = D.row_stride == 0 || D.col_stride == 0;
  if (is_broadcast) require_memory("D", bytes_of_copy(D));

  if (!has_weights(options)) {
    const double total = squared_norm(D);
    const bool is_in_range = total > kLeastTotal && total < kLargestTotal;
    if (is_in_range) return unweighted_lra(D, /*scale=*/1, total, options, output);
    const double largest = largest_part(D);
    if (is_finite(largest)) return unweighted_lra(D, unit_scale(largest), total, options, output);
  }
  // There are weights, or entries that are not finite.
  if constexpr (is_complex<S>) {
    require_finite("D", D);
    fail("D is complex; with weights it must be real");
  } else {
    return weighted_lra(D, options, output);
  }
}

template <class S>
Outcome compiled::lra_scores(MatrixView<const S> rows, const FittedModel<S>& fit,
                             const NoiseModel& noise, bool continue_on_failure, MatrixView<S> P) {
  check_new_rows(rows.cols, fit);
  require_size("mean", fit.mean.size, rows.cols);
  const MatrixView<const S> L = fit.L;
  const VectorView<const S> mean = fit.mean;
  require_memory("a copy of new_rows", bytes_of_copy(rows));
  if constexpr (is_complex<S>) {
    require(!has_weights(noise), "new_rows is complex; with weights it must be real");
    require_finite("new_rows", rows);
  } else {
    const bool is_plain = !has_weights(noise) && is_finite(largest_part(rows) + largest_part(L));
    const bool needs_model = is_shrunk(fit.score_model) || (!is_plain && fit.score_model.size > 0);
    if (needs_model) return shrunk_scores(rows, fit, noise, continue_on_failure, P);
    if (!is_plain) return weighted_scores(rows, L, mean, noise, continue_on_failure, P);
  }
  // The rows of L are orthonormal, so P = (rows - 1 mean^T) L^H.
  RowMatrix<S> centred = map(rows);
  centred.rowwise() -= map(mean).transpose();
  const Matrix<S> V = map(L).adjoint();
  multiply_tall<S>(view(centred), view(V), P);
  return {};
}

template <class S>
void compiled::lra_kernel(MatrixView<const S> L, MatrixView<S> kernel) {
  require_finite("L", L);
  constexpr double kCopies = 2;  // the last columns of the identity, and Q times them
  require_memory("the kernel", kCopies * bytes_of_copy(kernel));
  map(kernel) = complement_basis<S>(map(L).adjoint());
}

#define ORTHOFIT_INSTANTIATE(S)                                                                 \
  template LraSummary compiled::lra(MatrixView<const S>, const LraOptions&, const LraSink<S>&); \
  template Outcome compiled::lra_scores(MatrixView<const S>, const compiled::FittedModel<S>&,   \
                                        const NoiseModel&, bool, MatrixView<S>);                \
  template void compiled::lra_kernel(MatrixView<const S>, MatrixView<S>);
ORTHOFIT_INSTANTIATE(double)
ORTHOFIT_INSTANTIATE(Complex)

}  // namespace orthofit
