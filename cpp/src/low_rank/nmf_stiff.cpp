#include "low_rank/nmf_stiff.hpp"

#include "low_rank/lra.hpp"
#include "low_rank/nonnegative_wiberg.hpp"
#include "low_rank/wiberg.hpp"

namespace orthofit {
namespace {

// Moves the factors to a minimum by variable projection.
IterationSummary project(const Pattern& pattern, const NmfProblem& problem,
                         const IterationOptions& options, NmfFactors& factors) {
  const SparseLines data(pattern, Vector<double>::Zero(pattern.D.cols), problem.transposed);
  const Index rank = factors.right.rows();
  auto right = factors.right.leftCols(data.length()).transpose();
  auto left = factors.left.leftCols(data.lines()).transpose();
  NonnegativeWiberg wiberg(data, data.balance.asDiagonal() * right);
  Progress progress(options, data.unit);
  constexpr double kFirstDamping = 1e-4;  // the start is near a minimum
  LevenbergMarquardt loop(kFirstDamping);
  loop.run(wiberg, progress);
  right = data.balance.cwiseInverse().asDiagonal() * wiberg.U().leftCols(rank);
  left = wiberg.V().leftCols(rank) * data.unit * problem.scale;
  IterationSummary summary;
  loop.summarise(progress, summary);
  return summary;
}

// The usual fit of a pattern with mild weights, in the units of `problem`.
NmfFactors mild_fit(const Pattern& mild, const NmfProblem& problem, Index rank,
                    const IterationOptions& options) {
  const NmfProblem own(mild);
  NmfFactors factors = start_from_svd(own, rank);
  alternate(own, options, factors);
  factors.left *= problem.scale / own.scale;
  return factors;
}

// The observed entries of the best fit without bounds, and NaN for the others.
std::optional<RowMatrix<double>> unbounded_fit(const Pattern& pattern, Index rank) {
  LraOptions options;
  options.rank = rank;
  options.weights = pattern.noise.weights;
  options.continue_on_failure = true;
  RowMatrix<double> P(pattern.D.rows, rank), L(rank, pattern.D.cols);
  Vector<double> mean(pattern.D.cols), values(rank);
  const auto output = [&](Index) {
    return compiled::LraOutput<double>{out(P), out(L), out(mean).col(0), out(values).col(0)};
  };
  if (!weighted_lra(pattern.D, options, output).ok()) return {};
  return map(pattern.D).array().isNaN().select(kNan, product(P, L));
}

// For each column, over that of the largest. NaN entries do not count.
Vector<double> inverse_squared_units(const RowMatrix<double>& D) {
  constexpr double kLeastShare = 1e-12;  // a smaller column may be nothing but rounding error
  const Vector<double> units = D.array().isNaN().select(0, D).cwiseAbs().colwise().maxCoeff();
  const Vector<double> shares = units * unit_scale(units.maxCoeff());
  return shares.cwiseMax(kLeastShare).cwiseAbs2().cwiseInverse();
}

}  // namespace

IterationSummary minimise_stiff(const Pattern& pattern, const NmfProblem& problem,
                                const IterationOptions& options, NmfFactors& factors) {
  const Index length = Index(std::min(pattern.rows.size(), pattern.cols.size()));
  const bool fits_densely = length * factors.right.rows() <= kLargestDense;
  if (fits_densely) return project(pattern, problem, options, factors);
  // The cost of zero is that of the heavy entries, and says nothing of when the rest are fitted.
  return alternate(NmfProblem(pattern), options, factors, 0);
}

NmfFactors stiff_start(const Pattern& pattern, const NmfProblem& problem, Tempered& tempered,
                       Index rank, IterationOptions options) {
  constexpr Index kMostIterations = 1000;  // of a stage
  options.callback = {};
  options.max_iterations = std::min(options.max_iterations, kMostIterations);

  NmfFactors best = mild_fit(tempered.stage(0), problem, rank, options);
  for (Index number = 1; number < tempered.stages(); ++number) {
    minimise_stiff(tempered.stage(number), problem, options, best);
  }
  double lowest = minimise_stiff(pattern, problem, options, best).cost;

  // The noise of the light entries can lead the first stages astray. The fit without bounds has a
  // wider search, and has removed that noise. Even weights factor it best, unless its light entries
  // are wild; then those of the first stage do.
  const std::optional<RowMatrix<double>> denoised = unbounded_fit(pattern, rank);
  if (!denoised) return best;
  Pattern tempered_weights = tempered.stage(0);
  tempered_weights.D = view(*denoised);
  Pattern even_weights = tempered_weights;
  const Vector<double> by_column = inverse_squared_units(*denoised);
  even_weights.noise.weights = {by_column.data(), pattern.D.rows, pattern.D.cols, 0, 1};
  for (const Pattern& mild : {even_weights, tempered_weights}) {
    NmfFactors factors = mild_fit(mild, problem, rank, options);
    const double cost = minimise_stiff(pattern, problem, options, factors).cost;
    if (cost < lowest) {
      lowest = cost;
      best = std::move(factors);
    }
  }
  return best;
}

}  // namespace orthofit
