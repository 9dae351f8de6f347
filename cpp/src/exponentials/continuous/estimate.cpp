#include "exponentials/continuous/estimate.hpp"

#include "exponentials/continuous/components.hpp"
#include "exponentials/continuous/noise.hpp"
#include "exponentials/continuous/pole_start.hpp"
#include "exponentials/continuous/search.hpp"
#include "exponentials/discrete/growth.hpp"
#include "exponentials/discrete/noise.hpp"
#include "exponentials/discrete/search.hpp"

namespace orthofit {
namespace {

// The numbers in this file are empirical choices.

// A climb ends after this many modes in a row have failed to lower the criterion, or to cut the
// cost to kSteepFall of what it was. In a short record, only the last mode repays the others.
constexpr Index kFutileModes = 2;
constexpr double kSteepFall = 0.4;
// Many channels are reduced to components for a basis of this many columns, while the order is not
// known. It is doubled whenever the fit has outgrown them.
constexpr Index kFirstColumns = 8;
// A mode that was found on components or under first weights is looked for again on the final
// channels, unless it is worth this many peaks of the noise.
constexpr double kSafelyFound = 5;
// Growth by more than this many e-folds in the last step of the record only answers a glitch.
constexpr double kGlitchPerStep = 1.5;
// Growth by up to this many e-folds over the record is only the bend of a trend. It explodes in no
// forecast, and stays if the fit would be far from the data without it, whatever the noise.
constexpr double kGentleGrowth = 1;
// A mode that is seen only after a gap at the start may rise by this many e-folds in it, backward,
// unless the data demands more.
constexpr double kRiseInGap = 3;

class ModalEstimation {
 public:
  ModalEstimation(const ModalSetting& setting, NoiseWeighting& weighting,
                  std::optional<Index> order, const ExponentialOptions& options, Progress& progress)
      : setting_(setting),
        weighting_(weighting),
        channels_(weighting.channels()),
        options_(options),
        progress_(progress),
        cost_kind_(weighting.is_plain() && channels_.exact.empty() ? CostKind::callers
                                                                   : CostKind::auxiliary),
        search_(setting, channels_, progress,
                cost_kind_ == CostKind::callers ? order : std::nullopt) {}

  ModalFit from_init() { return finished(ModalFit(setting_, channels_, initial_modes())); }

  ModalFit of_order(Index order) {
    reduce_channels(columns_of(order));
    const ModalSearch reduced = reduced_search();
    ModalFit fit = reduced.best_fit(reduced.first_fit(options_.frequencies), order);
    if (components_ || !weighting_.is_plain()) {
      fit = on_all_channels(std::move(fit));
      // A nonnegative fit has no counterpart on components, whose amplitudes have any sign.
      const bool is_doubtful = fit.order() < order || weakest_in_noise_peaks(fit) < kSafelyFound;
      if (is_doubtful) fit = search_.improved(std::move(fit), order);
    }
    return finished(in_coloured_noise(std::move(fit)));
  }

  // A climb by the Bayesian information criterion. Noise of a high order can imitate the tones that
  // a fit still lacks, so the climb also goes on while it gains under smooth noise.
  ModalFit of_best_order() {
    scanned_turns_ = scan_windows(setting_, /*first=*/0)[0].highest_turns;
    NoiseOptions smooth = options_;
    if (smooth.noise == NoiseKind::automatic)
      smooth = {NoiseKind::autoregressive, kSmoothNoiseOrder};
    Exponents modes = search_.first_fit(options_.frequencies).modes();
    Exponents best;
    double least = kInfinity;
    double least_if_smooth = kInfinity;
    double last_cost = kInfinity;
    Index futile = 0;
    if (modes.empty()) climb(modes);
    do {
      const ModalFit fit = restrained(on_all_channels(ModalFit(setting_, channels_, modes)));
      ChangingLevels levels;
      if (!weighting_.is_levelled()) levels = changing_levels(fit, weighting_, options_);
      const double price = penalty(fit) - levels.gain;
      const double criterion = modal_deviance(fit, weighting_, options_) + price;
      const double if_smooth = modal_deviance(fit, weighting_, smooth) + price;
      const bool gains = criterion < least || if_smooth < least_if_smooth;
      futile = gains || fit.cost() < kSteepFall * last_cost ? 0 : futile + 1;
      last_cost = fit.cost();
      if (criterion < least || best.empty()) {
        best = fit.modes();
        likeliest_variances_ = std::move(levels.variances);
      }
      least = std::min(least, criterion);
      least_if_smooth = std::min(least_if_smooth, if_smooth);
      if (is_exact_fit(fit.descent())) break;
    } while (futile < kFutileModes && !progress_.stopped() && climb(modes));
    return finished(pruned(on_all_channels(ModalFit(setting_, channels_, best))));
  }

  // Those of the best fit in that climb, if the level of its noise changes along the record.
  const Matrix<double>& likeliest_variances() const { return likeliest_variances_; }

 private:
  Index columns_of(Index order) const {
    return setting_.offset_columns() + order * channels_.reals_per_sample();
  }

  // The known frequencies take the places of the nearest poles.
  Exponents initial_modes() const {
    Exponents modes;
    for (const Complex value : options_.init) {
      if (value.imag() < 0 && !setting_.is_complex) continue;
      const bool is_exponent = !options_.t.empty();
      modes.push_back(setting_.mode_of(is_exponent ? value * setting_.span()
                                                   : exponent_of_pole(setting_, value)));
    }
    for (const double frequency : options_.frequencies) {
      Exponent known = setting_.held_mode(0, frequency * setting_.span());
      const auto distance = [&](const Exponent& mode) {
        const bool can_give_way = !mode.is_given && mode.has_sine == known.has_sine;
        return can_give_way ? std::abs(mode.turns - known.turns) : kInfinity;
      };
      Exponent& nearest = *std::min_element(
          modes.begin(), modes.end(), [&](auto& a, auto& b) { return distance(a) < distance(b); });
      require(distance(nearest) < kInfinity, "init has no pole for the frequency ", frequency);
      known.rate = nearest.rate;
      known.is_given = true;
      nearest = known;
    }
    return modes;
  }

  void reduce_channels(Index columns) {
    reduced_columns_ = columns;
    components_ = leading_components(channels_, columns);
    unsigned_setting_.reset();
    if (!components_ || !setting_.is_nonnegative) return;
    unsigned_setting_ = setting_;
    unsigned_setting_->is_nonnegative = false;
  }

  ModalSearch reduced_search() const {
    if (!components_) return search_;
    return {unsigned_setting_ ? *unsigned_setting_ : setting_, *components_, progress_,
            std::nullopt};
  }

  ModalFit on_all_channels(ModalFit fit) {
    return weighting_.settled(search_.rough_fit(fit.modes()), progress_, kSamePoleMinimum);
  }

  // Adds a mode. False if there is no room, or none that lowers the cost.
  bool climb(Exponents& modes) {
    const Index order = setting_.order_of(modes);
    const Index room = std::min<Index>(highest_order() - order, 2);
    if (room <= 0) return false;
    if (columns_of(order + room) > reduced_columns_) {
      reduce_channels(std::max({kFirstColumns, 2 * reduced_columns_, columns_of(order + room)}));
    }
    const ModalSearch reduced = reduced_search();
    const ModalFit fit = reduced.rough_fit(modes);
    std::optional<ModalFit> larger = reduced.enlarged(fit, room);
    // One more pole may also turn a decay into a pair.
    if (larger && larger->order() > order + 1 && setting_.may_decay()) {
      std::optional<ModalFit> by_one = reduced.enlarged(fit, 1);
      if (by_one && by_one->cost() < larger->cost()) larger = std::move(by_one);
    }
    if (!larger || larger->order() <= order) return false;
    const Index reached = larger->order();
    modes = reduced.improved(std::move(*larger), reached).modes();
    return true;
  }

  // It leaves a degree of freedom, without which any record would be fitted exactly.
  Index highest_order() const {
    const Index reals = channels_.reals_per_sample();
    const Index baseline = setting_.offset_columns();
    Index fewest = channels_.rows();
    for (Index j = 0; j < channels_.count(); ++j) fewest = std::min(fewest, channels_.observed(j));
    const Index by_all = (channels_.observed() - baseline * channels_.count() - 1) /
                         (reals * (channels_.count() + 1));
    const Index by_one = std::min((fewest - baseline) / reals, setting_.length() / 2);
    return std::clamp<Index>(std::min(by_all, by_one), 1, ExponentialOptions::kMaxOrder);
  }

  // A frequency is chosen among many, and so costs the criterion more than another parameter does
  // (Djuric, 1998). One that only the closest samples resolve is chosen among still more. A steady
  // tone has no damping to pay for, and gains nearly as much from noise.
  double price_of_frequency(const Exponent& mode) const {
    if (!mode.has_free_turns) return 0;
    const double choices = 2 * std::max(scanned_turns_, std::abs(mode.turns));
    const double samples = double(setting_.length());
    return 2 * std::log(std::max(choices, samples)) -
           (setting_.may_decay() ? std::log(samples) : 0);
  }

  // An amplitude is determined by one channel, and so pays for the samples of one.
  double penalty(const ModalFit& fit) const {
    const double count = double(channels_.count());
    const double parameters =
        double(fit.descent().amplitudes().n()) + double(fit.descent().parameters().size()) / count;
    double total = count * criterion_penalty(parameters, double(channels_.observed()) / count);
    for (const Exponent& mode : fit.modes()) total += price_of_frequency(mode);
    return total;
  }

  double criterion_of(const ModalFit& fit) const {
    return modal_deviance(fit, weighting_, options_) + penalty(fit);
  }

  // Drops the weakest mode while that lowers the criterion. A mode that came early may have served
  // only until better ones were there.
  ModalFit pruned(ModalFit fit) const {
    while (fit.modes().size() > 1) {
      Exponents modes = fit.modes();
      std::vector<double> rises = fit.contributions();
      for (size_t i = 0; i < modes.size(); ++i) {
        if (modes[i].is_given) rises[i] = kInfinity;
      }
      const auto weakest = std::min_element(rises.begin(), rises.end());
      if (*weakest == kInfinity) break;
      modes.erase(modes.begin() + (weakest - rises.begin()));
      ModalFit smaller = search_.rough_fit(modes);
      if (!(criterion_of(smaller) < criterion_of(fit))) break;
      fit = std::move(smaller);
    }
    return fit;
  }

  // A mode that merely follows the noise where it is loud gives way to a tone that stands out where
  // it is quiet, as in discrete/estimate.hpp. Channels that share their noise would each count it.
  ModalFit in_coloured_noise(ModalFit fit) const {
    const bool may_be_coloured = given_noise_order(options_) != 0 && channels_.count() == 1;
    if (!may_be_coloured || !setting_.may_oscillate() || !is_finite(fit.cost())) return fit;
    const std::vector<double> rises = fit.contributions();
    const auto outweighs = [&](double rise) { return rise > kOutweighs * fit.cost(); };
    if (std::all_of(rises.begin(), rises.end(), outweighs)) return fit;
    double least = modal_deviance(fit, weighting_, options_);
    const double decisive = decisive_deviance(double(channels_.observed()));
    const NoiseOptions white{NoiseKind::autoregressive, 0};
    if (least > modal_deviance(fit, weighting_, white) - decisive) return fit;

    const double most_cost = kCostOfOtherModes * fit.cost();
    least -= decisive;
    for (ModalFit& other : search_.with_other_tones(fit)) {
      const double deviance = modal_deviance(other, weighting_, options_);
      if (!(deviance < least && other.cost() < most_cost)) continue;
      least = deviance;
      fit = std::move(other);
    }
    return fit;
  }

  // The mode with limits that keep it from exploding, if it needs them.
  std::optional<Exponent> tamed(Exponent mode) const {
    const double gap = setting_.tau[first_observed(channels_)];
    if (mode.rate < 0 && mode.least_rate < 0) {
      mode.least_rate = setting_.has_offset && mode.turns == 0 ? kLeastSeparation : 0;
      return mode;
    }
    if (mode.rate * gap <= kSuspectGrowth) return {};
    mode.most_rate = kRiseInGap / gap;
    return mode;
  }

  bool answers_a_glitch(const Exponent& mode) const {
    const double last_step = 1 - setting_.tau[setting_.length() - 2];
    const bool is_at_limit = mode.rate <= -setting_.fastest_growth * (1 - kLeastSeparation);
    return is_at_limit || -mode.rate * last_step > kGlitchPerStep;
  }

  // Tames all the modes at once, or failing that each alone, unless the fit is then decisively
  // worse.
  ModalFit restrained(ModalFit fit) const {
    if (setting_.poles == ExponentialPoles::any || progress_.stopped()) return fit;
    const auto try_taming = [&](size_t first, size_t end) {
      Exponents modes = fit.modes();
      bool has_changed = false;
      bool must_change = false;
      double fastest = 0;
      for (size_t i = first; i < std::min(end, modes.size()); ++i) {
        const std::optional<Exponent> tame = tamed(modes[i]);
        if (!tame) continue;
        must_change = end == first + 1 && answers_a_glitch(modes[i]);
        has_changed = true;
        fastest = std::max(fastest, std::abs(modes[i].rate));
        modes[i] = *tame;
      }
      if (!has_changed) return false;
      ModalFit held = search_.rough_fit(modes);
      const double loss =
          modal_deviance(held, weighting_, options_) - modal_deviance(fit, weighting_, options_);
      const bool is_a_bend =
          fastest <= kGentleGrowth && held.cost() > kCostOfOtherModes * fit.cost();
      const bool is_demanded =
          is_a_bend || !(loss <= decisive_deviance(double(channels_.observed())));
      if (is_demanded && !must_change) return false;
      fit = std::move(held);
      return true;
    };
    // Holding some modes can set others growing.
    const size_t count = fit.modes().size();
    for (size_t round = 0; round < count && try_taming(0, count);) ++round;
    for (size_t i = 0; count > 1 && i < count; ++i) try_taming(i, i + 1);
    return fit;
  }

  ModalFit finished(ModalFit fit) {
    const Stage to_the_end = Stage::to_the_end().with(cost_kind_);
    fit.descend(progress_, to_the_end);
    fit = weighting_.settled(std::move(fit), progress_, /*tolerance=*/0);
    if (options_.max_iterations == 0) return fit;
    const double free_cost = fit.cost();
    fit = restrained(std::move(fit));
    if (fit.cost() == free_cost) return fit;
    fit.descend(progress_, to_the_end);
    return weighting_.settled(std::move(fit), progress_, /*tolerance=*/0);
  }

  const ModalSetting& setting_;
  NoiseWeighting& weighting_;
  const Channels& channels_;
  const ExponentialOptions& options_;
  Progress& progress_;
  const CostKind cost_kind_;
  const ModalSearch search_;
  std::optional<Channels> components_;
  std::optional<ModalSetting> unsigned_setting_;  // for the components of nonnegative channels
  Matrix<double> likeliest_variances_;
  double scanned_turns_ = 0;   // the highest in the periodogram of the whole record
  Index reduced_columns_ = 0;  // for which the components were made
};

}  // namespace

ModalFit modal_estimate(const ModalSetting& setting, NoiseWeighting& weighting,
                        std::optional<Index> order, const ExponentialOptions& options,
                        Progress& progress) {
  ModalEstimation estimation(setting, weighting, order, options, progress);
  if (!options.init.empty()) return estimation.from_init();
  if (order) return estimation.of_order(*order);
  ModalFit fit = estimation.of_best_order();
  Matrix<double> variances = estimation.likeliest_variances();
  for (Index round = 0; round < NoiseLevels::kMostRevisions; ++round) {
    if (variances.size() == 0 || progress.stopped()) break;
    const Index last_order = fit.order();
    weighting.level_by(variances);
    fit = ModalEstimation(setting, weighting, order, options, progress).of_best_order();
    if (round > 0 && fit.order() == last_order) break;
    variances = changing_levels(fit, weighting, options).variances;
  }
  return fit;
}

}  // namespace orthofit
