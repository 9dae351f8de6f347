#include "exponentials/discrete/lane_rules.hpp"

#include "base/stack.hpp"
#include "exponentials/discrete/diagnostics.hpp"
#include "exponentials/discrete/extrapolation.hpp"
#include "exponentials/discrete/fit.hpp"
#include "optim/noise_orders.hpp"

namespace orthofit {
namespace {

// On more samples than this the columns of the lanes outgrow the cache, and the fit of a single
// signal has little overhead left to save. It is empirical.
constexpr Index kLongestInLanes = 8192;
// Free poles may grow by this many e-folds over the record. No rule of the search acts on so
// little.
constexpr double kPlainGrowth = 1;

thread_local std::unique_ptr<ExponentialSummary> kept_summary;

}  // namespace

bool suits_lanes(Index length, const ExponentialOptions& options) {
  const Index noise_order = given_noise_order(options).value_or(0);
  const bool is_a_search =
      options.method == ExponentialMethod::ml && options.init.empty() && options.max_iterations > 0;
  return is_a_search && length <= kLongestInLanes && noise_order <= kernels::kMostLaneNoiseOrder;
}

LaneRules::LaneRules(Index length, Index parameters, const ExponentialOptions& options)
    : highest_noise_orders_(length + 1) {
  for (Index count = 1; count <= length; ++count) {
    highest_noise_orders_[count] = double(highest_chosen_order(count, parameters));
  }
  rules.tolerance = options.tolerance;
  rules.most_iterations = options.max_iterations;
  rules.relative_rounding = relative_rounding(length);
  rules.rounding_errors = kRoundingErrors;

  rules.largest_rate = options.poles == ExponentialPoles::any ? kPlainGrowth / double(length) : 0;
  rules.noise_peak = noise_peak(length, /*records=*/1);
  rules.outweighs = kOutweighs;
  rules.settled_over_noise = kSettledOverNoise;
  rules.wild_reach = kWildReach;
  rules.horizon = horizon_of(length);

  const std::optional<Index> noise_order = given_noise_order(options);
  rules.chooses_noise_order = !noise_order;
  rules.noise_order = noise_order.value_or(0);
  rules.least_samples = double(kSamplesPerNoiseOrder * rules.noise_order);
  rules.highest_noise_orders = highest_noise_orders_.data();
  rules.tested_lags = kTestedLags;
  rules.margin_of_colour = kMarginOfColour;
  rules.allowance_steps = kAllowanceSteps;

  static_assert(NoiseLevels::kMostBlocks <= kernels::kMostLaneBlocks);
  rules.may_change_level = options.noise != NoiseKind::white;
  rules.most_blocks = NoiseLevels::kMostBlocks;
  rules.least_block = NoiseLevels::kLeastBlock;
  rules.harmless_ratio = NoiseLevels::kHarmlessRatio;
}

ReusedSummary::ReusedSummary() : summary_(std::move(kept_summary)) {
  if (!summary_) summary_ = std::make_unique<ExponentialSummary>();
}

ReusedSummary::~ReusedSummary() { kept_summary = std::move(summary_); }

void copy_descent(const kernels::LaneFits& fits, Index lane, ExponentialSummary& summary) {
  summary.status = Status::ok;
  summary.cost = fits.cost[lane];
  const bool is_precise = has_lane(fits.stopped_by_rounding, lane);
  summary.stop_reason = is_precise ? StopReason::precision : StopReason::tolerance;
  summary.history.clear();
  for (Index i = 0; i < fits.evaluations; ++i) {
    const double cost = fits.history[i][lane];
    // A cost that is all but 0 may have come out below the last one.
    if (!std::isnan(cost)) summary.history.push_back(std::max(cost, summary.cost));
  }
  summary.history.back() = summary.cost;
}

void copy_noise(const kernels::LaneFits& fits, Index lane, FittedNoise& noise) {
  noise.sigma = fits.sigma[lane];
  noise.innovation_sigma = fits.innovation_sigma[lane];
  noise.coefficients.clear();
  for (Index i = 0; i < Index(fits.noise_order[lane]); ++i) {
    noise.coefficients.emplace_back(fits.noise_coefficients[i][lane]);
  }
}

}  // namespace orthofit
