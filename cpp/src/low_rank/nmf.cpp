// Nonnegative matrix factorisation (Lecture 3): for an m x n matrix D,
//
//   minimise  sum_ij weights_ij (D - P L)_ij^2   over P >= 0 (m x rank) and L >= 0 (rank x n).
//
// This is the entry point: the checks, the choice of a start and a method, and the standard form.
// The usual method is in nmf_descent.hpp, and that for stiff weights in nmf_stiff.hpp. Where
// entries are missing, the default is the estimate of shrunk_nmf.cpp instead.
#include "low_rank/nmf.hpp"

#include "base/orders.hpp"
#include "low_rank/lra.hpp"
#include "low_rank/nmf_stiff.hpp"
#include "low_rank/packed_triangle.hpp"
#include "low_rank/score_model.hpp"

namespace orthofit {
namespace {

using Factor = NmfSide::Factor;

// A start needs max(P) max(L) below about this times max(D), so that its cost and the products of
// the sweeps stay far within the range of float64.
constexpr double kLargestInit = 1e60;

enum class Weighting { none, weights_or_gaps };

double nmf_bytes(Index m, Index n, Index rank, Weighting weighting) {
  // Each factor has a copy of D, and the start takes two more.
  constexpr double kCopies = 4;
  const double size = double(m) * double(n);
  if (weighting == Weighting::none) return sizeof(double) * kCopies * size;
  // Each factor also has a copy of the weights, and the products of all pairs of its components.
  constexpr double kWeightCopies = 2;
  const double pairs = double(packed_triangle_size(rank)) * double(m + n);
  return sizeof(double) * ((kCopies + kWeightCopies) * size + pairs);
}

// P^T and L, which are the left and right factors unless the problem is transposed.
struct NamedFactors {
  NamedFactors(const NmfProblem& problem, NmfFactors& factors)
      : Pt(problem.transposed ? factors.right : factors.left),
        L(problem.transposed ? factors.left : factors.right) {}

  Factor& Pt;
  Factor& L;
};

// X <- scale times the kept columns of `given`, which must have `count` in all.
void load_factor(const char* name, MatrixView<const double> given, Index count,
                 const std::vector<Index>& kept, double scale, Factor& X) {
  require(given && given.rows == X.rows() && given.cols == count, "the ", name,
          " of init does not have the shape of this fit's");
  for (Index a = 0; a < X.rows(); ++a) {
    for (size_t j = 0; j < kept.size(); ++j) {
      const double x = given(a, kept[j]);
      require(x >= 0 && x < kInfinity, "the ", name, " of init holds ", x,
              "; it must be finite and not negative");
      X(a, j) = scale * x;
    }
  }
}

NmfFactors start_from_init(const Pattern& pattern, const NmfProblem& problem, Index rank,
                           const NmfOptions& options) {
  NmfFactors factors = zero_factors(problem, rank);
  const NamedFactors start(problem, factors);
  load_factor("L", options.init_L, pattern.D.cols, pattern.cols, /*scale=*/1, start.L);
  const double L_scale = unit_scale(start.L.maxCoeff());
  start.L *= L_scale;
  const double P_scale = problem.scale / L_scale;
  load_factor("P", options.init_P.transposed(), pattern.D.rows, pattern.rows, P_scale, start.Pt);
  require(start.Pt.maxCoeff() < kLargestInit, "init is far larger than D");
  return factors;
}

// Gives the rows of L unit norm, or makes them zero if their component is.
void normalise_components(NmfFit& fit) {
  for (Index a = 0; a < fit.P.cols(); ++a) {
    const double norm = fit.Lt.col(a).stableNorm();
    fit.P.col(a) *= norm;
    fit.Lt.col(a) *= fit.P.col(a).isZero(0) ? 0 : 1 / norm;
  }
}

// Writes the components by falling size. The rows and columns that were left out get NaN.
void write_factors(const NmfFit& fit, const Pattern& pattern, MatrixView<double> P,
                   MatrixView<double> L) {
  map(P).fill(kNan);
  map(L).fill(kNan);
  const std::vector<Index> order = component_order(fit);
  for (Index place = 0; place < P.cols; ++place) {
    const Index a = order[place];
    for (Index i = 0; i < fit.P.rows(); ++i) P(pattern.rows[i], place) = fit.P(i, a);
    for (Index j = 0; j < fit.Lt.rows(); ++j) L(place, pattern.cols[j]) = fit.Lt(j, a);
  }
}

NmfFit factors_of(const NmfProblem& problem, NmfFactors factors, const Pattern& pattern) {
  const NamedFactors named(problem, factors);
  NmfFit fit;
  fit.P = named.Pt.leftCols(Index(pattern.rows.size())).transpose();
  fit.Lt = named.L.leftCols(Index(pattern.cols.size())).transpose();
  normalise_components(fit);
  fit.P /= problem.scale;
  return fit;
}

void check_nmf_memory(const Pattern& pattern, Index rank) {
  if (!pattern.noise.weights && pattern.is_complete()) return;
  require_memory("nmf with weights",
                 nmf_bytes(pattern.D.rows, pattern.D.cols, rank, Weighting::weights_or_gaps));
}

}  // namespace

std::vector<Index> component_order(const NmfFit& fit) {
  Vector<double> sizes(fit.P.cols());
  for (Index a = 0; a < sizes.size(); ++a) {
    sizes[a] = fit.P.col(a).stableNorm() * fit.Lt.col(a).stableNorm();
  }
  return order_by(sizes.size(), [&](Index a) { return std::isnan(sizes[a]) ? 0 : -sizes[a]; });
}

NmfFit exact_nmf(const Pattern& pattern, Index rank, const NmfOptions& options, double floor) {
  const NmfProblem problem(pattern);
  const std::unique_ptr<StiffNmf> stiff = StiffNmf::if_needed(pattern, problem, rank);
  NmfFactors factors;
  if (options.init_P || options.init_L) {
    factors = start_from_init(pattern, problem, rank, options);
  } else if (stiff) {
    factors = stiff->best_start(options);
  } else {
    factors = start_from_svd(problem, rank);
  }
  const IterationSummary summary =
      stiff ? stiff->minimise(options, factors) : alternate(problem, options, factors, floor);
  NmfFit fit = factors_of(problem, std::move(factors), pattern);
  static_cast<IterationSummary&>(fit.summary) = summary;
  return fit;
}

// Callers ask this before they allocate the factors, so it also refuses a D that no route can take.
void compiled::check_nmf_rank(Index m, Index n, Index rank) {
  check_shape_and_rank(m, n, rank, /*least_rank=*/1);
  require_memory("nmf", nmf_bytes(m, n, rank, Weighting::none));
}

FactorSummary compiled::nmf(MatrixView<const double> D, const NmfOptions& options,
                            MatrixView<double> P, MatrixView<double> L) {
  const Index rank = L.rows;
  check_nmf_rank(D.rows, D.cols, rank);
  check_options(options);
  check_penalty(options.penalty.value_or(0));
  Pattern pattern("D", D, independent_noise(options.weights));
  const bool may_shrink = options.penalty != 0.0;
  FactorSummary failure;
  set_outcome(failure, may_shrink
                           ? check_no_line_is_empty(pattern, rank, options.continue_on_failure)
                           : pattern.check_counts(rank, rank, options.continue_on_failure));
  if (!failure.ok()) return failure;
  check_nmf_memory(pattern, rank);

  const bool shrinks = may_shrink && pattern.has_gaps();
  NmfFit fit = shrinks ? shrunk_nmf(pattern, rank, options) : exact_nmf(pattern, rank, options);
  if (shrinks) normalise_components(fit);
  if (may_shrink && fit.summary.score_model.empty()) {
    fit.summary.score_model =
        residual_model(pattern, fit.P, fit.Lt, Vector<double>::Zero(fit.Lt.rows()));
  }
  write_factors(fit, pattern, P, L);
  return fit.summary;
}

}  // namespace orthofit
