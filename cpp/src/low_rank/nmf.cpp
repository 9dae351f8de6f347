// Nonnegative matrix factorisation (Lecture 3): for an m x n matrix D,
//
//   minimise  sum_ij weights_ij (D - P L)_ij^2   over P >= 0 (m x rank) and L >= 0 (rank x n).
//
// This is the entry point: the checks, the choice of a start and a method, and the standard form.
// The usual method is in nmf_descent.hpp, and that for stiff weights in nmf_stiff.hpp.
#include "low_rank/lra.hpp"
#include "low_rank/nmf_stiff.hpp"
#include "low_rank/packed_triangle.hpp"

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

// Gives the rows of L unit norm, or makes them zero if their component is. Returns the norms of the
// columns of P.
Vector<double> normalise_components(const NamedFactors& fit) {
  Vector<double> sizes(fit.L.rows());
  for (Index a = 0; a < sizes.size(); ++a) {
    const double norm = fit.L.row(a).norm();
    fit.Pt.row(a) *= norm;
    sizes[a] = fit.Pt.row(a).norm();
    fit.L.row(a) *= sizes[a] > 0 ? 1 / norm : 0;
  }
  return sizes;
}

// Writes the components by falling size. The rows and columns that were left out get NaN.
void write_factors(const NamedFactors& fit, const Pattern& pattern, double scale,
                   MatrixView<double> P, MatrixView<double> L) {
  Vector<double> sizes = normalise_components(fit);
  map(P).fill(kNan);
  map(L).fill(kNan);
  for (Index place = 0; place < sizes.size(); ++place) {
    Index a;
    sizes.maxCoeff(&a);
    sizes[a] = -kInfinity;  // so that it is not chosen again
    for (size_t i = 0; i < pattern.rows.size(); ++i) {
      P(pattern.rows[i], place) = fit.Pt(a, i) / scale;
    }
    for (size_t j = 0; j < pattern.cols.size(); ++j) L(place, pattern.cols[j]) = fit.L(a, j);
  }
}

}  // namespace

// Callers ask this before they allocate the factors, so it also refuses a D that no route can take.
void compiled::check_nmf_rank(Index m, Index n, Index rank) {
  check_shape_and_rank(m, n, rank, /*least_rank=*/1);
  require_memory("nmf", nmf_bytes(m, n, rank, Weighting::none));
}

IterationSummary compiled::nmf(MatrixView<const double> D, const NmfOptions& options,
                               MatrixView<double> P, MatrixView<double> L) {
  const Index rank = L.rows;
  check_nmf_rank(D.rows, D.cols, rank);
  check_options(options);
  Pattern pattern("D", D, independent_noise(options.weights));
  IterationSummary summary;
  set_outcome(summary, pattern.check_counts(rank, rank, options.continue_on_failure));
  if (!summary.ok()) return summary;
  if (options.weights || !pattern.is_complete()) {
    require_memory("nmf with weights", nmf_bytes(D.rows, D.cols, rank, Weighting::weights_or_gaps));
  }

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
  summary = stiff ? stiff->minimise(options, factors) : alternate(problem, options, factors);
  write_factors(NamedFactors(problem, factors), pattern, problem.scale, P, L);
  return summary;
}

}  // namespace orthofit
