#include "exponentials/empty_signals.hpp"

#include "base/dispatch.hpp"
#include "base/weights.hpp"
#include "exponentials/arguments.hpp"
#include "exponentials/continuous/candidates.hpp"
#include "exponentials/continuous/report.hpp"

namespace orthofit {
namespace {

// Noise gives the best of n modes a deviance near 2 log(n). The level of the test is above that by
// these margins, for decays alone and with tones. They come from simulation.
constexpr double kDecayMargin = 11;
constexpr double kToneMargin = 17;
// A fit that explains this share of a signal is kept in any case. Of two tones, the better on the
// grid of trials explains at least the second share.
constexpr double kAmpleShare = 0.6;
constexpr double kShareOfTwoTones = 0.3;
// Beyond two tones, a signal may hold many modes of which none stands out alone.
constexpr Index kHighestScreened = 4;
// One or two stray counts explain less than this.
constexpr double kLeastCountGain = 2.5;
// The trial decays are this far apart in asinh(rate).
constexpr double kTrialSpacing = 0.5;
// A larger dictionary would outgrow the cache, and take longer than a search by FFT.
constexpr Index kMostTrialEntries = 1 << 19;

// The options ask for a search, and not for the lowest cost at any price, nor for given modes.
bool seeks_an_estimate(const ExponentialOptions& options) {
  const bool is_plain_minimum =
      options.poles == ExponentialPoles::any && options.noise == NoiseKind::white;
  return options.method == ExponentialMethod::ml && options.init.empty() &&
         options.max_iterations > 0 && options.frequencies.empty() && !is_plain_minimum;
}

}  // namespace

EmptySignals::EmptySignals(const ModalSetting& setting, std::optional<Index> order,
                           const ExponentialOptions& options)
    : setting_(setting),
      may_be_empty_(seeks_an_estimate(options)),
      may_be_zero_(needs_continuous_time(options)),
      tries_tones_(setting.may_oscillate() && order != 1),
      least_gain_(options.noise == NoiseKind::poisson ? kLeastCountGain : 0),
      ample_share_(tries_tones_ && order != 2 ? kShareOfTwoTones : kAmpleShare) {
  const bool has_few_modes = !tries_tones_ || (order && *order <= kHighestScreened);
  if (!may_be_empty_ || setting.is_complex || !has_few_modes) return;
  if (!suits_lanes(setting.length(), options)) return;
  modes_ = trial_modes();
}

// The decays come first, since the screen ends when every signal has shown a mode. It is empty if
// there would be too many.
Exponents EmptySignals::trial_modes() const {
  Exponents modes;
  if (setting_.may_decay()) modes = rate_grid(setting_.decay(0), kTrialSpacing);
  std::stable_partition(modes.begin(), modes.end(),
                        [](const Exponent& mode) { return mode.rate > 0; });
  if (!setting_.may_oscillate()) return modes;
  for (const ScanWindow& window : scan_windows(setting_, /*first=*/0)) {
    if (setting_.is_even) modes.push_back(setting_.held_mode(window.rate, setting_.nyquist()));
    // The peak of a steady tone is narrower than the window alone would make it.
    const double spacing = (window.rate == 0 ? 0.5 : 1) / window.duration;
    for (double turns = spacing; tries_tones_ && turns < window.highest_turns; turns += spacing) {
      if (2 * Index(modes.size()) * setting_.length() > kMostTrialEntries) return {};
      modes.push_back(setting_.oscillation(window.rate, turns));
    }
  }
  return modes;
}

const PackedDictionary& EmptySignals::dictionary() const {
  std::call_once(is_packed_, [&] {
    Matrix<double> pairs = Matrix<double>::Zero(setting_.length(), 2 * Index(modes_.size()));
    for (size_t i = 0; i < modes_.size(); ++i) {
      auto pair = pairs.middleCols(2 * Index(i), 2);
      pair.leftCols(modes_[i].columns()) = mode_columns(setting_, {modes_[i]});
      pair.col(0).stableNormalize();
      pair.col(1) -= pair.col(0).dot(pair.col(1)) * pair.col(0);
      pair.col(1).stableNormalize();
    }
    dictionary_.emplace(pairs);
  });
  return *dictionary_;
}

LaneMask EmptySignals::screen(Index first, MatrixView<const double> w,
                              MatrixView<const double> weights, LaneMask lanes, double* approx,
                              const ExponentialReceiver& receive, double* work) const {
  if (!can_screen() || lanes == 0) return lanes;
  kernels::NoiseScreen task;
  task.w = w;
  task.weights = weights;
  task.modes = dictionary().view();
  task.has_offset = setting_.has_offset;
  task.deviance = 2 * std::log(double(modes_.size())) + (tries_tones_ ? kToneMargin : kDecayMargin);
  task.ample_share = ample_share_;
  task.least_gain = least_gain_;
  task.work = work;
  kernels::ScreenedLanes found;
  {
    const FlushSubnormals flush;
    kernel_table<kernels::DecayLanesTable>().screen(task, found);
  }
  for (Index l = 0; l < w.rows; ++l) {
    if (!has_lane(lanes & found.is_noise, l) || (found.cost[l] == 0 && !may_be_zero_)) continue;
    lanes &= ~lane_bit(l);
    const Baseline baseline{found.offset[l], found.cost[l], found.count[l], found.total_weight[l]};
    report(first + l, baseline, approx + l * w.cols, receive);
  }
  return lanes;
}

template <class S>
EmptySignals::Baseline EmptySignals::baseline_of(VectorView<const S> w,
                                                 VectorView<const double> weights) const {
  Baseline baseline{0, 0, 0, 0};
  const auto each_sample = [&](const auto& visit) {
    for (Index t = 0; t < w.size; ++t) {
      if (is_finite(w[t]) && has_weight(weights, t)) visit(Complex(w[t]), weight_of(weights, t));
    }
  };
  each_sample([&](Complex value, double weight) {
    ++baseline.count;
    baseline.total_weight += weight;
    if (setting_.has_offset) baseline.offset += weight * value;
  });
  baseline.offset /= baseline.total_weight;
  each_sample([&](Complex value, double weight) {
    baseline.cost += weight * abs2(value - baseline.offset);
  });
  return baseline;
}

// A signal that has passed the screen is judged again only if it has no mode at all, as a
// nonnegative fit may not.
bool EmptySignals::is_empty(const Baseline& baseline, const ExponentialSummary& fit) const {
  if (!may_be_empty_ || !is_finite(baseline.cost)) return false;
  if (!fit.ok()) return setting_.is_nonnegative || (may_be_zero_ && baseline.cost == 0);
  if (can_screen() || !std::isnormal(baseline.cost)) return false;
  const double reals = setting_.is_complex ? 2 : 1;
  const double freedom = reals * (baseline.count - double(2 * fit.poles.size()));
  const double modes = double(fit.modes.size());
  const double of_mode = 2 * std::log(baseline.count) + kDecayMargin;
  const double deviance = freedom * std::log(baseline.cost / fit.cost);
  return deviance < modes * of_mode + kToneMargin - kDecayMargin &&
         fit.cost > (1 - kAmpleShare) * baseline.cost;
}

template <class S>
void EmptySignals::report(Index problem, const Baseline& baseline, S* approx,
                          const ExponentialReceiver& receive) const {
  ReusedSummary summary;
  summary->status = Status::nothing_found;
  summary->cost = baseline.cost;
  summary->stop_reason = StopReason::direct;
  summary->history.assign(1, baseline.cost);
  const double sigma = std::sqrt(baseline.cost / (baseline.count - (setting_.has_offset ? 1 : 0)));
  summary->noise.coefficients.clear();
  summary->noise.sigma = sigma;
  summary->noise.innovation_sigma = sigma;
  summary->offset = baseline.offset;
  summary->offset_error = setting_.has_offset ? sigma / std::sqrt(baseline.total_weight) : 0;
  report_modes(setting_, nullptr, 0, *summary);
  std::fill_n(approx, setting_.length(), as_scalar<S>(baseline.offset));
  receive(problem, *summary);
}

#define ORTHOFIT_INSTANTIATE(S)                                                              \
  template EmptySignals::Baseline EmptySignals::baseline_of(VectorView<const S>,             \
                                                            VectorView<const double>) const; \
  template void EmptySignals::report(Index, const Baseline&, S*, const ExponentialReceiver&) const;
ORTHOFIT_INSTANTIATE(double)
ORTHOFIT_INSTANTIATE(Complex)

}  // namespace orthofit
