#include "low_rank/estimator.hpp"

#include "linalg/gram_schmidt.hpp"
#include "low_rank/lra.hpp"
#include "low_rank/mixed_units.hpp"
#include "low_rank/validation.hpp"

namespace orthofit {
namespace {

// The first variance for the caller's init, as a share of the mean square of the data. It is small
// enough to keep the start's weak components, and the first iteration replaces it.
constexpr double kInitVariance = 1e-3;

// If validation cuts the variance to this share, its new components may be the last of exact data.
constexpr double kRevealingFall = 0.1;

LraEstimate without_noise(WeightedFit fit) {
  LraEstimate estimate;
  estimate.fit = std::move(fit);
  estimate.fit.meets_max_cost = true;
  return estimate;
}

// A thin pattern with little noise and ample observations, such as tracks of points in a video. Its
// danger is a local minimum, and not a fit to the noise.
bool is_precise_band(const VariationalModel& model) {
  // The noise is below kPreciseShare times the median variance of a column, and the parameters are
  // below kAmpleShare of the observations. Empirical choices.
  constexpr double kPreciseShare = 1e-3;
  constexpr double kAmpleShare = 0.75;
  const bool is_precise = model.variance < kPreciseShare * model.data().usual_variance();
  return is_precise && model.parameter_share() < kAmpleShare &&
         is_thinly_linked(model.data(), model.rank());
}

}  // namespace

LraEstimator::LraEstimator(const Pattern& pattern, const LraOptions& options)
    : pattern_(pattern),
      options_(options),
      data_(pattern, options.center),
      progress_(options, data_.units.unit) {}

VariationalModel LraEstimator::first_start(const ObservedEntries& data, std::optional<Index> rank,
                                           std::optional<double> penalty) const {
  VariationalModel model(data, form(), penalty);
  const bool has_init = options_.init && options_.init.rows == rank.value_or(options_.init.rows);
  if (!has_init || options_.init.rows == 0 || options_.init.rows > data_.cols()) {
    const Index first_rank = std::min({kFirstRank, data_.rows(), data_.cols()});
    return start_from_svd(std::move(model), rank.value_or(first_rank));
  }

  Matrix<double> loadings(data_.cols(), options_.init.rows);
  Vector<double> mean = Vector<double>::Zero(data_.cols());
  for (Index b = 0; b < data_.cols(); ++b) {
    const Index j = pattern_.cols[b];
    loadings.row(b) = (units().roots[b] * map(options_.init.col(j))).unaryExpr(&finite_or_zero);
    if (!options_.init_mean) continue;
    mean[b] = finite_or_zero((options_.init_mean[j] - units().offsets[b]) * units().roots[b] /
                             units().unit);
  }
  loadings *= unit_scale(loadings.lpNorm<Eigen::Infinity>());
  const double size = std::sqrt(double(data_.cols()));
  model.start_from_loadings(size * orthonormalised(loadings), mean, kInitVariance);
  return model;
}

WeightedFit LraEstimator::factors_of(const VariationalModel& model) const {
  const Index rank = model.rank();
  WeightedFit fit;
  fit.summary.rank = rank;
  fit.P = units().unit * model.rows.means.leftCols(rank);
  fit.Lt = units().roots.cwiseInverse().asDiagonal() * model.columns.means.leftCols(rank);
  fit.mean = units().offsets;
  if (options_.center) {
    fit.mean += units().unit * model.columns.means.col(rank).cwiseQuotient(units().roots);
  }
  return fit;
}

// The rows come last, so that they get the scores that the model would give new ones.
LraEstimate LraEstimator::finished(VariationalFit& fit) const {
  VariationalModel& model = fit.model;
  model.settle_rows();
  LraEstimate estimate{factors_of(model), ScoreModel(model), std::nullopt};
  LraSummary& summary = estimate.fit.summary;
  summarise(fit, progress_, summary);
  summary.unique = is_determined(estimate.fit);
  const double allowed = std::sqrt(options_.max_cost.value_or(0)) / units().unit;
  estimate.fit.meets_max_cost = std::sqrt(model.cost()) <= allowed || model.is_exact();
  return estimate;
}

LraEstimate LraEstimator::in_own_units() {
  GapPrediction prediction = predict_in_own_units(data_, progress_);
  LraEstimate estimate;
  LraSummary& summary = estimate.fit.summary;
  static_cast<FactorSummary&>(summary) = std::move(prediction.summary);
  // Without a mean row, the means take a component.
  const Index rank = prediction.model.columns.rank() + (options_.center ? 0 : 1);
  summary.rank = std::min({rank, data_.rows(), data_.cols()});
  estimate.model = std::move(prediction.model);
  estimate.table = std::move(prediction.table);
  return estimate;
}

// Returns the exact minimiser, if the lower noise that validation has found leads to one.
std::optional<LraEstimator::Minimum> LraEstimator::validate(VariationalFit& fit,
                                                            std::optional<Index> rank,
                                                            bool was_restarted) {
  // If the exact minimiser has shown a better start, the first one would lose that again.
  const auto make_start = [&](const ObservedEntries& part) {
    if (!was_restarted) {
      return first_start(part, options_.init ? rank : fit.model.rank(), /*penalty=*/{});
    }
    VariationalModel model = fit.model;
    model.replace_data(part);
    return model;
  };
  const double variance = fit.model.variance;
  refit_by_validation(fit, make_start, most_components(rank), progress_);
  const bool may_be_exact = fit.model.variance < kRevealingFall * variance;
  if (!may_be_exact || !is_affordable(fit.model.rank())) return {};
  return minimise_from(factors_of(fit.model));
}

LraEstimate LraEstimator::with_given_penalty(std::optional<Index> rank, double penalty) {
  VariationalFit fit = descend(first_start(data_, rank, penalty), progress_);
  raise_rank(fit, most_components(rank), progress_, Effort::full);
  if (!rank) lower_rank(fit, progress_);
  return finished(fit);
}

// Steps 1 to 4.
LraEstimate LraEstimator::with_learned_penalty(std::optional<Index> rank) {
  const CompleteBlock block(data_, rank.value_or(kTestedRank), options_.center);
  std::optional<Minimum> minimum = quick_exact_fit(block, most_components(rank));
  if (minimum && is_answer(*minimum)) return without_noise(std::move(minimum->fit));

  VariationalFit fit = descend(first_start(data_, rank, /*penalty=*/{}), progress_, Effort::wary);
  raise_rank(fit, most_components(rank), progress_, Effort::wary);

  const double first_energy = fit.energy;
  minimum = polished(fit);
  if (consider(minimum, fit)) return without_noise(std::move(minimum->fit));
  minimum = second_opinion(fit, block, rank);
  if (consider(minimum, fit)) return without_noise(std::move(minimum->fit));
  std::optional<WeightedFit> crowded = rank ? fit_of_crowded_table(fit, *rank) : std::nullopt;
  if (crowded) {
    crowded->meets_max_cost = crowded->summary.cost <= options_.max_cost.value_or(0);
    return {std::move(*crowded), std::nullopt, std::nullopt};
  }

  // Both remedies start afresh or take short descents, which cannot cross a band.
  const bool needs_remedy = has_mixed_units(fit) || needs_validation(fit);
  if (needs_remedy && !is_precise_band(fit.model)) {
    if (has_mixed_units(fit)) return in_own_units();
    minimum = validate(fit, rank, /*was_restarted=*/fit.energy != first_energy);
    if (minimum && is_answer(*minimum)) return without_noise(std::move(minimum->fit));
  }
  return refined(fit, rank);
}

// Steps 5 and 6.
LraEstimate LraEstimator::refined(VariationalFit& fit, std::optional<Index> rank) {
  complete(fit, most_components(rank), progress_);
  if (!rank) lower_rank(fit, progress_);
  const std::unique_ptr<ObservedEntries> reweighted = fit_column_variances(fit, progress_);
  LraEstimate estimate = finished(fit);
  const bool is_scarce = has_scarce_observations(pattern_, fit.model.rank(), options_);
  const bool is_in_doubt = (is_scarce || !estimate.fit.summary.unique) && !progress_.stopped();
  if (is_in_doubt && has_wild_entry(pattern_, estimate.fit) && !is_precise_band(fit.model)) {
    return in_own_units();
  }
  return estimate;
}

LraEstimate LraEstimator::estimate(std::optional<Index> rank, std::optional<double> penalty) {
  require_memory("a shrunk fit of this rank",
                 VariationalModel::bytes(data_.rows(), data_.cols(), rank.value_or(kFirstRank)));
  return penalty ? with_given_penalty(rank, *penalty) : with_learned_penalty(rank);
}

}  // namespace orthofit
