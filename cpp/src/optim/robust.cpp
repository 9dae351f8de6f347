#include "optim/robust.hpp"

#include "base/weights.hpp"
#include "optim/pile.hpp"
#include "optim/sample_search.hpp"

namespace orthofit {
namespace {

// The loop ends when no residual, times its factor, moves by more than this times sigma. Below the
// second share it also ends if the moves no longer shrink, since they are then rounding error.
constexpr double kSettledMove = 1e-8;
constexpr double kRoundingMove = 1e-4;

// With a fixed sigma each step lowers the loss, but a median can alternate between two values. So
// sigma is held after so many steps. Huber's is part of the estimate, and Tukey's only a tuning.
constexpr Index kHuberScaleSteps = 200;
constexpr Index kTukeyScaleSteps = 5;

// A smaller factor of Tukey's becomes 0, which keeps the weights from being stiff.
constexpr double kLeastTukeyFactor = 1e-7;

// A given sigma is refused if it leaves no more inliers than chance would, and under this share.
constexpr Index kChanceInliersPerUnknown = 3;
constexpr double kLeastInlierShare = 0.1;

// The inliers' noise level is that of the residuals within kTrimming sigma. Of normal noise, those
// have the median kTrimmedMedian. With v degrees of freedom the level itself is uncertain, so the
// limit is wider by the share (kTrimmingFreedom + unknowns) / v, much as a prediction interval is.
constexpr double kTrimming = 2.5;
constexpr double kTrimmedMedian = 0.6647;
constexpr double kTrimmingFreedom = 8;
// Each round trims some data, and the second or third mostly trims none.
constexpr int kMostTrimmings = 20;

// The median of all the residuals overstates the noise, by a factor of 3 at 45 % of outliers. So it
// is taken again of those that it does not make outliers. The least `unknowns` of them do not
// count, since a fit can make them 0.
double inlier_level(const Vector<double>& residuals, Index unknowns) {
  const Index size = residuals.size();
  const double trimming =
      kTrimming * (1 + (kTrimmingFreedom + double(unknowns)) / double(size - unknowns));
  const Index majority = (size + unknowns + 1) / 2;
  Index kept = size;
  double level = 0;
  for (int round = 0; round < kMostTrimmings; ++round) {
    level = ranked_size(residuals, (kept + unknowns - 1) / 2) / kTrimmedMedian;
    const Index within = (residuals.array().abs() <= trimming * level).count();
    if (std::max(within, majority) >= kept) break;
    kept = std::max(within, majority);
  }
  return level;
}

// The search fits the luckier half of the data, so with few data for each unknown it finds too
// little noise, and the first step would reject inliers for good. Its level is raised by this
// factor, whose terms are empirical: at 20 data and 4 unknowns it lifts the efficiency from 0.6 to
// 0.9.
double allowance_for_start(Index size, Index unknowns) {
  constexpr double kForAny = 6;
  constexpr double kPerUnknown = 4;
  return 1 + (kForAny + kPerUnknown * double(unknowns)) / double(size - unknowns);
}

class RobustLoop {
 public:
  RobustLoop(RobustProblem& problem, const RobustOptions& options,
             const IterationOptions& iteration)
      : problem_(problem), options_(options), progress_(iteration, problem.unit) {
    fit_.loss = options.loss;
    fit_.factors.setOnes(problem.size);
    fit_.residuals.resize(problem.size);
  }

  RobustFit run(Vector<double> start) {
    const bool has_spare_data = problem_.size > problem_.unknowns;
    if (has_spare_data && start.size() > 0) {
      fit_.residuals = std::move(start);
    } else if (has_spare_data && options_.loss == Loss::tukey) {
      fit_.residuals = search_samples(problem_, given_sigma(), options_.seed);
      choose_sigma();
      problem_.improve_start(fit_.residuals, kTukeyCutoff * fit_.sigma);
    } else {
      set_outcome(fit_, problem_.refit(fit_.factors, fit_.residuals));
    }
    iterations_.start(fit_.residuals.squaredNorm());
    if (!has_spare_data) iterations_.finish(StopReason::direct);
    // Even without an iteration to spare, a start must become a fit.
    if (fit_.ok() && has_spare_data) step();
    while (fit_.ok() && iterations_.may_continue(progress_)) step();
    if (fit_.ok()) iterations_.summarise(progress_, fit_);
    if (fit_.ok() && options_.sigma) refuse_tiny_sigma();
    return std::move(fit_);
  }

 private:
  std::optional<double> given_sigma() const {
    if (!options_.sigma) return std::nullopt;
    return *options_.sigma / problem_.unit;
  }

  void step() {
    choose_sigma();
    choose_factors();
    earlier_.resize(problem_.size);
    earlier_.swap(fit_.residuals);
    set_outcome(fit_, problem_.refit(fit_.factors, fit_.residuals));
    if (!fit_.ok()) return;
    iterations_.record(fit_.residuals.squaredNorm(), progress_);

    const double move =
        (fit_.factors.array() * (fit_.residuals - earlier_).array().abs()).maxCoeff();
    if (move <= kSettledMove * fit_.sigma + problem_.resolution) {
      iterations_.finish(StopReason::tolerance);
    } else if (move <= kRoundingMove * fit_.sigma && move >= earlier_move_) {
      iterations_.finish(StopReason::precision);
    }
    earlier_move_ = move;
  }

  void choose_sigma() {
    const Index steps = iterations_.count();
    if (options_.sigma) {
      fit_.sigma = *given_sigma();
    } else if (options_.loss == Loss::huber && steps < kHuberScaleSteps) {
      fit_.sigma = median_size(fit_.residuals) / kNormalMedian;
    } else if (options_.loss == Loss::tukey && steps < kTukeyScaleSteps) {
      fit_.sigma = inlier_level(fit_.residuals, problem_.unknowns);
      if (steps == 0) fit_.sigma *= allowance_for_start(problem_.size, problem_.unknowns);
    }
    if (!options_.sigma) fit_.sigma = std::max(fit_.sigma, problem_.least_sigma);
    fit_.sigma = std::max({fit_.sigma, problem_.resolution, 1 / kFarthestOutlier});
  }

  void choose_factors() {
    if (options_.loss == Loss::huber) {
      fit_.factors = huber_factors(fit_.residuals, kHuberCorner * fit_.sigma);
      return;
    }
    fit_.factors = tukey_roots(fit_.residuals, kTukeyCutoff * fit_.sigma).square();
    for (double& factor : fit_.factors) factor = factor < kLeastTukeyFactor ? 0 : factor;
  }

  // A fit can pass through as many data as it has unknowns, and by chance near a few more.
  void refuse_tiny_sigma() {
    const Index near = (fit_.residuals.array().abs() <= kTukeyCutoff * fit_.sigma).count();
    const bool is_chance = near <= kChanceInliersPerUnknown * problem_.unknowns &&
                           double(near) < kLeastInlierShare * double(problem_.size);
    if (!is_chance) return;
    set_no_solution(fit_, "sigma is too small: the best fit has only ", near, " of ", problem_.size,
                    " residuals within ", kTukeyCutoff, " sigma");
  }

  RobustProblem& problem_;
  const RobustOptions& options_;
  Progress progress_;
  Iterations iterations_;
  RobustFit fit_;
  Vector<double> earlier_;  // the residuals before the latest step
  double earlier_move_ = kInfinity;
};

}  // namespace

RobustSummary RobustFit::summary(double unit, VectorView<const double> weights, Index rows) const {
  RobustSummary found;
  found.sigma = unit * sigma;
  found.inliers.resize(rows);
  Index datum = 0;
  for (Index i = 0; i < rows; ++i) {
    if (has_weight(weights, i)) found.inliers[i] = is_inlier(datum++);
  }
  return found;
}

RobustErrors::RobustErrors(const RobustFit& fit, Index unknowns) {
  double slopes = 0;
  double squared_slopes = 0;
  for (const double factor : fit.factors) {
    const double slope = loss_slope(fit.loss, factor);
    count += factor > 0;
    slopes += slope;
    squared_slopes += slope * slope;
  }
  if (count <= unknowns) return;
  const double n = double(count);
  mean_slope = std::max(slopes, 1.0) / n;
  // Huber's correction for a small sample.
  const double slope_variance = std::max(0.0, squared_slopes / n - abs2(mean_slope));
  gain = (1 + double(unknowns) / n * slope_variance / abs2(mean_slope)) / mean_slope;
  const double pulls = fit.factors.cwiseProduct(fit.residuals).squaredNorm();
  deviation = gain * std::sqrt(pulls / (n - double(unknowns)) * fit.factors.sum() / n);
}

void check_robust_options(const RobustOptions& options) {
  if (!options.sigma) return;
  require(options.is_robust(), "sigma is for a robust loss; the squared loss has no use for it");
  require(*options.sigma > 0 && *options.sigma < kInfinity, "sigma is ", *options.sigma,
          "; it must be positive and finite");
}

double robust_bytes(Index size, Index unknowns, Index terms) {
  // The factors, two sets of residuals, a copy for a median, and those of the search's finalists.
  constexpr double kVectors = 8;
  return kVectors * sizeof(double) * double(size) + sample_search_bytes(size, unknowns, terms);
}

RobustFit fit_robustly(RobustProblem& problem, const RobustOptions& options,
                       const IterationOptions& iteration, Vector<double> start) {
  std::vector<Index> data;
  if (options.loss == Loss::tukey) data = data_beside_pile(problem);
  if (data.empty()) return RobustLoop(problem, options, iteration).run(std::move(start));
  PartOfProblem part(problem, std::move(data));
  RobustFit fit = RobustLoop(part, options, iteration).run(part.part_of(start));
  if (fit.ok()) part.extend(fit);
  return fit;
}

}  // namespace orthofit
