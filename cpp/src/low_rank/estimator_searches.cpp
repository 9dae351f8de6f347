// When the estimator of estimator.hpp asks the exact minimiser, how much work it allows that, and
// what it makes of the answer.
#include "base/orders.hpp"
#include "linalg/product.hpp"
#include "low_rank/estimator.hpp"
#include "low_rank/heavy_weights.hpp"
#include "low_rank/mixed_units.hpp"
#include "optim/chi_squared.hpp"

namespace orthofit {
namespace {

// Where there is no complete block, the model is in doubt if the observations are scarce, or if the
// kurtosis of the residuals is above this. That of Gaussian noise is 3, and that of a component
// that was missed about 9.
constexpr double kLargestKurtosis = 5;
// A model is noisy if its variance is above this share of that of the columns. An empirical choice.
constexpr double kNoisyShare = 0.05;

// The work of a search, in rough processor cycles: if a complete block shows that the model has
// missed something, and if that is only possible. The first is the search's own limit in
// starts.cpp.
constexpr double kCyclesOnEvidence = 1.5e10;
constexpr double kCyclesOnSuspicion = 1e9;
// The second also ends after this many iterations, which is enough for a few starts.
constexpr double kIterationsOnSuspicion = 300;
// A descent has crawled if it has taken more than this. Most take under half as many.
constexpr Index kCrawlingIterations = 25;
// A search has at least kLeastIterations. Without strong evidence it is begun only if they take at
// most kAffordableCycles, since on noisy, sparse data each can take ten times its estimate.
constexpr double kLeastIterations = 30;
constexpr double kAffordableCycles = 2e8;
// The evidence is strong if a block refutes even this share of the model's variance. Parts of a
// real table often have several times less noise than the rest.
constexpr double kStrongShare = 0.05;
// The exact test of uniqueness is made if an iteration takes at most this many cycles.
constexpr double kCyclesForUniqueness = 1e7;

// A table is crowded if the unknowns are above kCrowdedShare of its observations. The minimiser is
// then taken if its variance is below kFarLowerVariance times the model's, by so much that chance
// would do that less often than kFalseAlarms. Empirical choices.
constexpr double kCrowdedShare = 0.8;
constexpr double kFarLowerVariance = 0.01;
constexpr double kFalseAlarms = 1e-3;
// Its search has this many short descents, since one alone may end in a local minimum.
constexpr Index kCrowdedStarts = 2;

// A scaled table has a mean square of 1. It may be exact if a variational fit leaves a variance
// below this. An empirical choice.
constexpr double kPromisingVariance = 1e-2;

// Of the Wiberg method: the small least-squares problems, and some 30 products with the Hessian.
double cycles_per_iteration(Index observations, Index rank) {
  constexpr double kPerObservation = 150;
  constexpr double kPerComponent = 40;
  return double(observations) *
         (kPerObservation + double(rank) * (kPerComponent + double(rank) / 3));
}

// The variance of the noise over that of the columns.
double noise_share(const VariationalModel& model) {
  const ObservedEntries& data = model.data();
  return model.variance * double(data.cols()) / data.deviations().squaredNorm();
}

bool keeps_all(const Pattern& core, const Pattern& pattern) { return core.count == pattern.count; }

}  // namespace

bool LraEstimator::is_affordable(Index rank) const {
  return kLeastIterations * cycles_per_iteration(data_.count(), rank) <= kAffordableCycles;
}

// An exact fit is the same under any weights, and is found far sooner under those that equalise the
// rows and the columns.
std::optional<LraEstimator::Minimum> LraEstimator::minimise_if_exact(Search search) {
  const std::optional<LineWeights> of_lines = data_.equalising_weights();
  if (!of_lines) return minimise(search, pattern_);
  const RowMatrix<double> weights = data_.entry_weights(pattern_, *of_lines);
  Pattern equalised = pattern_;
  equalised.noise = independent_noise(view(weights));
  // Many zeros can make those weights stiff. Their continuation would not keep to the budget.
  const bool is_stiff = WeightStages(equalised, column_offsets(equalised, options_)).count() > 0;
  if (is_stiff) return minimise(search, pattern_);
  const std::optional<Minimum> found = minimise(search, equalised);
  if (!found || !found->fit.is_exact) return {};
  const EarlierLraFit point(found->core, found->fit);
  search.starts = 1;
  search.init = point.guess();
  return minimise(search, pattern_);
}

// The priors take all rows to be of one size, and all columns. Where they are not, the variational
// fit takes the small ones for noise. Scaling them keeps the rank, so that fit is tried again.
std::optional<LraEstimator::Minimum> LraEstimator::exact_fit_of_scaled_table(Index most) {
  const std::optional<LineWeights> of_lines = data_.equalising_weights();
  if (!of_lines) return {};
  ObservedEntries scaled = data_;
  scaled.equalise(*of_lines);
  VariationalModel start(scaled, ModelForm::uncentred, /*penalty=*/{});
  VariationalFit fit = descend(start_from_svd(std::move(start), std::min(most, kFirstRank)),
                               progress_, Effort::scouting);
  raise_rank(fit, most, progress_, Effort::scouting);
  const double promising =
      is_affordable(fit.model.rank()) ? kPromisingVariance : kVanishingVariance;
  if (fit.model.variance > promising) return {};

  // The descent may have been too quick to drop a spare component, which leaves the gaps open.
  std::optional<Minimum> minimum;
  for (Index rank = fit.model.rank(); rank > 0; --rank) {
    fit.model.keep_components(natural_order(rank));
    WeightedFit point = factors_of(fit.model);
    point.Lt.array().colwise() /= of_lines->of_columns.array().sqrt();
    const EarlierLraFit earlier(pattern_, point);
    std::optional<Minimum> found = minimise_if_exact(short_search(rank, earlier.guess()));
    if (found && is_answer(*found)) return found;
    const bool may_have_spare = found || (!minimum && fit.model.variance < kVanishingVariance);
    if (!may_have_spare) break;
    minimum = std::move(found);
  }
  return minimum;
}

// What the exact minimiser finds, where the variational fit may have taken signal for noise.
std::optional<LraEstimator::Minimum> LraEstimator::second_opinion(const VariationalFit& fit,
                                                                  const CompleteBlock& block,
                                                                  std::optional<Index> rank) {
  const VariationalModel& model = fit.model;
  Search search;
  search.rank = rank.value_or(model.rank());
  search.cycles = kCyclesOnEvidence;
  search.starts = options_.starts;
  const std::optional<Index> exact_rank = block.exact_rank();
  if (exact_rank) search.rank = std::min(*exact_rank, rank.value_or(*exact_rank));
  if (search.rank == 0 || options_.starts == 1) return {};
  if (options_.starts) return minimise(search, pattern_);
  if (options_.init || model.variance < kVanishingVariance) return {};
  const bool may_be_exact = block.exact_at(search.rank) || !block.can_test(search.rank);
  if (may_be_exact && !options_.center) {
    std::optional<Minimum> minimum = exact_fit_of_scaled_table(most_components(rank));
    if (minimum) return minimum;
  }
  if (block.exact_at(search.rank)) return search_for_exact_block(search, block);

  const std::optional<Search> along_band = search_along_band(fit, block, search);
  if (along_band) return minimise(*along_band, pattern_);
  if (rank && !block.can_test(search.rank)) {
    std::optional<Minimum> minimum = search_on_suspicion(fit, search.rank);
    if (minimum) return minimum;
  }
  const bool is_worth_a_look =
      is_affordable(search.rank) || block.refutes(search.rank, model.variance);
  if (!is_worth_a_look || !model.strays_in_gaps()) return {};
  search.cycles = kAffordableCycles;
  return minimise(search, pattern_);
}

// The search that a thin pattern calls for, if any. It is the given one, or a briefer one.
std::optional<LraEstimator::Search> LraEstimator::search_along_band(const VariationalFit& fit,
                                                                    const CompleteBlock& block,
                                                                    Search search) const {
  const VariationalModel& model = fit.model;
  if (!is_thinly_linked(data_, model.rank())) return {};
  if (block.refutes(search.rank, kStrongShare * model.variance)) return search;
  if (noise_share(model) > kNoisyShare) search.cycles = kAffordableCycles;
  if (block.refutes(search.rank, model.variance) && is_affordable(search.rank)) return search;

  // The block is too small to tell, and the descent has found its way with difficulty.
  const bool is_in_doubt =
      fit.iterations.count() > kCrawlingIterations && !block.is_telling(model.rank());
  if (!is_in_doubt || model.rank() == 0 || !is_affordable(model.rank())) return {};
  search.rank = model.rank();
  // A wrong minimum leaves large residuals where it breaks, so without them one look will do.
  if (fit.has_converged && !needs_validation(fit)) search.cycles = kAffordableCycles;
  return search;
}

// A small block may lack a component by chance, but a spare one would leave the gaps open. So the
// block's own rank comes first.
std::optional<LraEstimator::Minimum> LraEstimator::search_for_exact_block(
    const Search& search, const CompleteBlock& block) {
  Search lower = search;
  lower.rank = std::max<Index>(1, block.numerical_rank());
  std::optional<Minimum> minimum = minimise_if_exact(lower);
  const bool is_exact = minimum && minimum->fit.is_exact;
  if (is_exact || lower.rank == search.rank) return minimum;
  return minimise_if_exact(search);
}

// The free energy counts m + n unknowns for each component. If those are nearly as many as the
// observations, it cannot find a low noise, which the exact minimiser may still show.
std::optional<WeightedFit> LraEstimator::fit_of_crowded_table(const VariationalFit& fit,
                                                              Index rank) {
  const double unknowns = double(rank * (data_.rows() + data_.cols()));
  const bool is_crowded = unknowns > kCrowdedShare * double(data_.count());
  if (!is_crowded || !is_affordable(rank) || fit.model.variance < kVanishingVariance) return {};
  if (!is_determined_by_counts(pattern_, rank, options_)) return {};

  Search search;
  search.rank = rank;
  search.cycles = kCrowdedStarts * kLeastIterations * cycles_per_iteration(data_.count(), rank);
  search.starts = kCrowdedStarts;
  std::optional<Minimum> minimum = minimise(search, pattern_);
  if (!minimum || minimum->redundancy == 0) return {};
  const double freedom = double(minimum->redundancy);
  const double variance = units().scaled_cost(minimum->fit.summary.cost) / freedom;
  const double ratio = variance / fit.model.variance;
  const bool is_far_lower = ratio > 0 && ratio < kFarLowerVariance &&
                            chi_squared_surprise(ratio, freedom) > -std::log(kFalseAlarms);
  if (!is_far_lower || !minimum->fit.summary.unique || !is_modest(*minimum)) return {};
  if (!minimum->fit.summary.converged()) return {};
  return std::move(minimum->fit);
}

// A brief search for an exact fit, where no block can tell whether there is one.
std::optional<LraEstimator::Minimum> LraEstimator::search_on_suspicion(const VariationalFit& fit,
                                                                       Index rank) {
  if (!is_affordable(rank)) return {};
  const bool is_suspect = has_scarce_observations(pattern_, rank, options_) || !fit.has_converged ||
                          fit.model.kurtosis() > kLargestKurtosis;
  if (!is_suspect) return {};
  // Sparse and noisy tables, on which the search is slowest, nearly always have short lines.
  const bool is_noisy = noise_share(fit.model) > kNoisyShare;
  if (is_noisy && !is_determined_by_counts(pattern_, rank, options_)) return {};

  Search search;
  search.rank = rank;
  search.cycles = std::min(kCyclesOnSuspicion,
                           kIterationsOnSuspicion * cycles_per_iteration(data_.count(), rank));
  std::optional<Minimum> minimum = minimise_if_exact(search);
  if (minimum && !minimum->fit.is_exact) return {};
  return minimum;
}

// Nothing if the observations cannot determine this rank.
std::optional<LraEstimator::Minimum> LraEstimator::minimise(const Search& search,
                                                            const Pattern& pattern) {
  Minimum minimum{WeightedFit(), pattern, 0};
  const Index per_column = options_.center ? search.rank + 1 : search.rank;
  const Outcome outcome =
      minimum.core.check_counts(search.rank, per_column, /*continue_on_failure=*/true);
  minimum.redundancy = minimum.core.count - count_unknowns(minimum.core, search.rank, options_);
  const Index least_redundancy = keeps_all(minimum.core, pattern) ? 0 : 1;
  if (!outcome.ok() || minimum.redundancy < least_redundancy || progress_.stopped()) return {};

  LraOptions options = options_;
  options.rank = search.rank;
  options.max_cost.reset();
  options.starts = search.starts;
  options.continue_on_failure = true;
  const double affordable =
      std::max(kLeastIterations, search.cycles / cycles_per_iteration(data_.count(), search.rank));
  options.callback = [&](Index count, double cost) {
    const bool has_callers_cost = &pattern == &pattern_;
    progress_.report(has_callers_cost ? units().scaled_cost(cost) : kInfinity);
    return progress_.stopped() || double(count) > affordable;
  };
  if (search.init.L) {
    options.init = search.init.L;
    options.init_mean = search.init.mean;
  }
  minimum.fit = exact_fit(minimum.core, options);
  if (!minimum.fit.summary.ok()) return {};
  return minimum;
}

// The minimum next to a fit whose noise is vanishing, or may be. Along a thin pattern the descent
// crawls, and may have met its tolerance far from that minimum.
std::optional<LraEstimator::Minimum> LraEstimator::polished(const VariationalFit& fit) {
  const VariationalModel& model = fit.model;
  const bool has_crawled =
      fit.iterations.count() > kCrawlingIterations && is_thinly_linked(data_, model.rank());
  const bool is_unsettled = has_crawled || fit.was_stopped();
  const bool may_be_exact = model.variance < kVanishingVariance;
  if (!may_be_exact && !(is_unsettled && is_affordable(model.rank()))) return {};
  WeightedFit point = factors_of(model);
  std::optional<Minimum> minimum = minimise_from(point);
  if (!may_be_exact) return minimum;

  // The descent may have been too quick to drop a spare component, which leaves the gaps open.
  standardise(point, options_);
  for (Index rank = model.rank() - 1; rank > 0; --rank) {
    if (minimum && (minimum->fit.summary.unique || !minimum->fit.is_exact)) break;
    point.P = point.P.leftCols(rank).eval();
    point.Lt = point.Lt.leftCols(rank).eval();
    std::optional<Minimum> lower = minimise_from(point);
    if (!lower || !lower->fit.is_exact) break;
    minimum = std::move(lower);
  }
  return minimum;
}

// One short descent.
LraEstimator::Search LraEstimator::short_search(Index rank, const LraGuess& init) const {
  Search search;
  search.rank = rank;
  search.cycles = kLeastIterations * cycles_per_iteration(data_.count(), rank);
  search.starts = 1;
  search.init = init;
  return search;
}

std::optional<LraEstimator::Minimum> LraEstimator::minimise_from(const WeightedFit& point) {
  const EarlierLraFit earlier(pattern_, point);
  return minimise(short_search(point.P.cols(), earlier.guess()), pattern_);
}

bool LraEstimator::is_answer(const Minimum& minimum) const {
  const WeightedFit& fit = minimum.fit;
  if (!fit.is_exact || !fit.summary.unique || !keeps_all(minimum.core, pattern_)) return false;
  if (!fit.summary.converged()) return false;
  return minimum.redundancy > 0 || is_modest(minimum);
}

// An exact fit without redundancy may be one through noise, and one that is not unique may be
// anywhere. Each is believed only if it has no wild entry.
bool LraEstimator::is_modest(const Minimum& minimum) const {
  const std::vector<Index>& kept = minimum.core.cols;
  Vector<double> scales(Index(kept.size()));
  for (Index b = 0; b < scales.size(); ++b) {
    const auto place = std::lower_bound(pattern_.cols.begin(), pattern_.cols.end(), kept[b]);
    scales[b] = units().roots[place - pattern_.cols.begin()] / units().unit;
  }
  const Matrix<double> values =
      product(minimum.fit.P, minimum.fit.Lt.transpose()) * scales.asDiagonal();
  return values.lpNorm<Eigen::Infinity>() <=
         kWildEntry * data_.by_row.value.lpNorm<Eigen::Infinity>();
}

void LraEstimator::restart_from(Minimum minimum, VariationalFit& fit) {
  if (minimum.redundancy == 0 || progress_.stopped()) return;
  if (!minimum.fit.summary.unique && !is_modest(minimum)) return;
  const double variance =
      units().scaled_cost(minimum.fit.summary.cost) / double(minimum.redundancy);
  if (!(variance < fit.model.variance) && !minimum.fit.is_exact) return;
  const Vector<double> sizes = standardise(minimum.fit, options_) / std::sqrt(double(data_.rows()));
  const EarlierLraFit earlier(minimum.core, minimum.fit);
  const LraGuess guess = earlier.guess();
  Matrix<double> loadings = Matrix<double>::Zero(data_.cols(), sizes.size());
  Vector<double> mean = Vector<double>::Zero(data_.cols());
  for (Index b = 0; b < data_.cols(); ++b) {
    const Index j = pattern_.cols[b];
    if (!map(guess.L.col(j)).allFinite()) continue;
    const double scale = units().roots[b] / units().unit;
    loadings.row(b) = scale * map(guess.L.col(j)).cwiseProduct(sizes);
    mean[b] = scale * (guess.mean[j] - units().offsets[b]);
  }
  VariationalModel model(data_, form(), /*penalty=*/{});
  model.start_from_loadings(loadings, mean, variance);
  VariationalFit restarted = descend(std::move(model), progress_, Effort::wary);
  if (minimum.fit.is_exact && restarted.model.variance < kVanishingVariance) {
    fit = std::move(restarted);
  } else {
    take_if_better(fit, std::move(restarted));
  }
}

bool LraEstimator::is_determined(const WeightedFit& fit) const {
  const Index rank = fit.summary.rank;
  if (!is_determined_by_counts(pattern_, rank, options_)) return false;
  const bool is_cheap = cycles_per_iteration(data_.count(), rank) <= kCyclesForUniqueness;
  return rank == 0 || !is_cheap || is_isolated(pattern_, fit, options_);
}

// One short descent, at the rank that a complete block has.
std::optional<LraEstimator::Minimum> LraEstimator::quick_exact_fit(const CompleteBlock& block,
                                                                   Index most) {
  const Index rank = block.rank_to_try().value_or(0);
  if (rank == 0 || rank > most) return {};
  return minimise(short_search(rank, LraGuess()), pattern_);
}

// Returns whether the minimum is the answer. If not, it may give `fit` a better start.
bool LraEstimator::consider(const std::optional<Minimum>& minimum, VariationalFit& fit) {
  if (!minimum) return false;
  if (is_answer(*minimum)) return true;
  restart_from(*minimum, fit);
  return false;
}

}  // namespace orthofit
