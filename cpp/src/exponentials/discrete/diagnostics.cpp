// The tests of diagnostics.hpp, and the decisions of PoleSearch that rest on them.
#include "exponentials/discrete/diagnostics.hpp"

#include "exponentials/discrete/scan.hpp"
#include "exponentials/discrete/search.hpp"

namespace orthofit {
namespace {

// The highest of n periodogram values of white noise is near 2 log(n) variances. The noise gain
// exceeds that by kNoiseMargin, and by kNoisePerRecord for each record, which has amplitudes of its
// own. The margins are empirical.
constexpr double kNoiseMargin = 12;
constexpr double kNoisePerRecord = 4;
// A residual can be told from noise if noise gain <= kTellingPeak * cost.
constexpr double kTellingPeak = 0.1;
// In a short record the noise gain is most of the cost. A peak that gains more than this share of
// the cost is not taken for noise then. It is empirical.
constexpr double kLargestNoisePeak = 0.5;

// Gaps have raised the side lobes if their height exceeds this. Without gaps it is 0.22.
constexpr double kRaisedLobe = 0.27;
// Other modes can absorb part of what a wrong lobe leaves in the residual, but at least this share
// is taken to remain. An empirical choice, as are the next two.
constexpr double kLeastLeft = 0.05;
// Side lobes above kBurstLobe come from short bursts. If those hold few samples, the other modes
// can absorb far more.
constexpr double kBurstLobe = 0.9;
constexpr double kLeastLeftInBursts = 1e-3;
// Poles are neighbours within this many resolution cells, of 2 pi / length each.
constexpr double kNeighbourCells = 3;
// A mode with a smaller modulus than this has most of its energy in one sample.
constexpr double kBriefModulus = 0.7;

// A fit is settled if its weakest mode exceeds one of the following. All are empirical, and larger
// where a wrong fit is harder to tell.
// Multiples of the cost:
constexpr double kSettledAmongLobes = 300;
constexpr double kSettledLongAmongLobes = 50;
constexpr double kSettledLong = 2;
// Multiples of the best gain. The first is for a long record, or for a complete one whose weakest
// mode exceeds the cost. The second is for any complete one:
constexpr double kSettledOverGainBound = 20;
constexpr double kSettledOverGain = 200;
// When one of several clustered poles is dropped, the others win back most of the rise in the cost
// by moving. One linearised step finds what stays to within this factor, which it reaches for two
// close poles of equal size.
constexpr double kClusterRecovery = 4;

template <class S>
double best_gain(const Signal<S>& signal, const PoleFit<S>& fit) {
  double gain = 0;
  for (const Candidate& candidate : ResidualScan<S>(signal, fit.projection()).candidates(1)) {
    gain = std::max(gain, candidate.gain);
  }
  return gain;
}

// Takes the place of best_gain() on a long record.
template <class S>
double long_gain_bound(const Signal<S>& signal, const PoleFit<S>& fit) {
  return ResidualScan<S>(signal, fit.projection()).gain_bound(PoleSearch<S>::kLongRecord);
}

// What the cost would be after a linearised step in these poles, for a signal without exact
// samples.
template <class S>
double cost_after_a_step(const Signal<S>& signal, const Poles& poles) {
  const Projection<S> fit(signal, poles, PoleDerivatives::included);
  double cost = 0;
  for (const auto& part : fit.parts) cost += abs2(part.rows(2 * fit.order, 2 * fit.order));
  return cost;
}

bool has_neighbours(const Poles& poles, Index length) {
  const double reach = 2 * kNeighbourCells * kPi / double(length);
  for (size_t i = 0; i < poles.size(); ++i) {
    for (size_t j = 0; j < i; ++j) {
      if (std::abs(poles[i] - poles[j]) < reach) return true;
    }
  }
  return false;
}

bool has_brief_mode(const Poles& poles) {
  const auto is_brief = [](Complex pole) { return abs2(pole) < abs2(kBriefModulus); };
  return std::any_of(poles.begin(), poles.end(), is_brief);
}

// Whether an oscillation of the fit may be worth more than this.
template <class S>
bool has_oscillation_above(const Projection<S>& fit, Index length, double worth) {
  const auto oscillates = [&](Complex pole) {
    return has_angle<S>(pole) && !is_trend(pole, length);
  };
  const std::vector<std::optional<double>> rises = fit.contributions();
  for (size_t i = 0; i < rises.size(); ++i) {
    const Poles& poles = fit.clusters[i].poles;
    const bool is_weak = rises[i] && *rises[i] < worth;
    if (!is_weak && std::any_of(poles.begin(), poles.end(), oscillates)) return true;
  }
  return false;
}

// Whether the modes stand out from noise, and nothing in the residual does.
template <class S>
bool has_all_modes(const Signal<S>& signal, const PoleFit<S>& fit, double weakest) {
  // Without gaps, the subspace start is reliable for modes that outweigh the residual.
  const bool is_complete = !signal.has_weights();
  if (is_complete && weakest > kOutweighs * fit.cost()) return true;
  // A mode that is missing among close ones hardly shows in the residual of a few samples. Nor does
  // one whose place a brief mode has taken, which a start can owe to the filling of a gap.
  const bool may_hide_a_mode =
      !is_complete && has_few_samples(signal, fit) &&
      (has_neighbours(fit.poles(), signal.length) || has_brief_mode(fit.poles()));
  if (may_hide_a_mode) return false;
  const double noise = noise_gain(signal, fit);
  const double margin = weakest > fit.cost() ? kSettledOverGainBound : kSettledOverGain;
  const double negligible_gain = is_complete ? std::max(noise, weakest / margin) : noise;
  return weakest > kSettledOverNoise * noise && best_gain(signal, fit) <= negligible_gain;
}

}  // namespace

double noise_peak(Index length, Index records) {
  const double highest_peak = 2 * std::log(double(length));
  return highest_peak + kNoiseMargin + kNoisePerRecord * double(records);
}

template <class S>
double noise_gain(const Signal<S>& signal, const PoleFit<S>& fit) {
  const double variance = fit.cost() / std::max(1.0, signal.freedom(fit.order()));
  return variance * noise_peak(signal);
}

template <class S>
bool has_white_residual(const Signal<S>& signal, const PoleFit<S>& fit) {
  return is_exact_fit(fit) || best_gain(signal, fit) <= noise_gain(signal, fit);
}

// At a minimum the residual is orthogonal to t z^t already, so it takes the t^2 z^t of a triple
// pole to show that one pole stands for two.
template <class S>
bool may_hide_close_modes(const Signal<S>& signal, const PoleFit<S>& fit, double gain_per_pole) {
  const Poles poles = fit.poles();
  return std::any_of(poles.begin(), poles.end(), [&](Complex pole) {
    const double cost = cost_of_poles(signal, with_pole(with_pole(poles, pole), pole));
    return !(fit.cost() - cost < gain_per_pole * double(order_of<S>(pole)));
  });
}

template <class S>
bool has_few_samples(const Signal<S>& signal, const PoleFit<S>& fit) {
  return noise_gain(signal, fit) > kTellingPeak * fit.cost();
}

template <class S>
bool stands_out_from_noise(const Signal<S>& signal, const PoleFit<S>& fit) {
  return fit.projection().weakest_contribution() > kSettledOverNoise * noise_gain(signal, fit);
}

template <class S>
bool outweighs_residual(const PoleFit<S>& fit) {
  return fit.projection().weakest_contribution() > kOutweighs * fit.cost();
}

template <class S>
bool PoleSearch<S>::has_side_lobes() const {
  return side_lobe_ > kRaisedLobe;
}

template <class S>
double PoleSearch<S>::weakest_mode(const PoleFit<S>& fit) const {
  const Projection<S>& projection = fit.projection();
  const std::vector<std::optional<double>> rises = projection.contributions();
  double weakest = kInfinity;
  size_t first = 0;  // the position of the cluster's first pole
  for (size_t i = 0; i < rises.size(); ++i) {
    const size_t members = projection.clusters[i].poles.size();
    if (rises[i]) {
      weakest = std::min(weakest, *rises[i]);
    } else if (members == 1 || signal_.exact > 0) {
      return 0;
    }
    for (size_t j = 0; members > 1 && j < members; ++j) {
      const double left = cost_after_a_step(signal_, without_pole(fit.poles(), first + j));
      const double rise = (left - fit.cost()) / kClusterRecovery;
      if (!(rise > 0)) return 0;
      weakest = std::min(weakest, rise);
    }
    first += members;
  }
  return weakest;
}

// A mode on a side lobe of height h leaves 1 - h^2 of its energy in the residual, and the square of
// that share shows in the periodogram at the right frequency.
template <class S>
double PoleSearch<S>::wrong_lobe_gain(const PoleFit<S>& fit) const {
  if (!has_side_lobes()) return kInfinity;
  const bool has_few_in_bursts = side_lobe_ > kBurstLobe && has_few_samples(signal_, fit);
  const double share_left = has_few_in_bursts ? kLeastLeftInBursts : kLeastLeft;
  return share_left * abs2(1 - abs2(side_lobe_)) * weakest_mode(fit);
}

template <class S>
bool PoleSearch<S>::has_doubtful_lobes(const PoleFit<S>& fit) const {
  if (is_exact_fit(fit) || !is_finite(fit.cost())) return false;
  const double expected = wrong_lobe_gain(fit);
  if (expected > fit.cost()) return false;
  const double found = is_long() ? long_gain_bound(signal_, fit) : best_gain(signal_, fit);
  return expected <= found;
}

template <class S>
bool PoleSearch<S>::is_settled(const PoleFit<S>& fit) const {
  if (is_exact_fit(fit) || progress_.stopped()) return true;
  if (!is_finite(fit.cost())) return false;
  const double weakest = weakest_mode(fit);
  if (is_long()) {
    const double factor = has_side_lobes() ? kSettledLongAmongLobes : kSettledLong;
    if (weakest > factor * fit.cost()) return true;
    return weakest > kSettledOverGainBound * long_gain_bound(signal_, fit);
  }
  // A wrong lobe fits well too. Only where tones are far apart does the residual reveal it.
  if (has_side_lobes() && breadth(fit.order()) > 1) {
    return weakest > kSettledAmongLobes * fit.cost();
  }
  return has_all_modes(signal_, fit, weakest);
}

template <class S>
bool PoleSearch<S>::leaves_only_noise(const PoleFit<S>& fit) const {
  if (has_side_lobes() || !is_finite(fit.cost())) return false;
  const double noise = std::min(noise_gain(signal_, fit), kLargestNoisePeak * fit.cost());
  // Beside true tones there may be a weak one, which only the whole search is likely to find.
  if (has_oscillation_above(fit.projection(), signal_.length, noise)) return false;
  return best_gain(signal_, fit) <= noise &&
         !may_hide_close_modes(signal_, fit, noise / double(kOrderOfOscillation<S>));
}

// The members of PoleSearch are instantiated in search.cpp, which is compiled after this file.
#define ORTHOFIT_INSTANTIATE(S)                                                    \
  template double noise_gain(const Signal<S>&, const PoleFit<S>&);                 \
  template bool has_white_residual(const Signal<S>&, const PoleFit<S>&);           \
  template bool may_hide_close_modes(const Signal<S>&, const PoleFit<S>&, double); \
  template bool has_few_samples(const Signal<S>&, const PoleFit<S>&);              \
  template bool stands_out_from_noise(const Signal<S>&, const PoleFit<S>&);        \
  template bool outweighs_residual(const PoleFit<S>&);
ORTHOFIT_INSTANTIATE(double)
ORTHOFIT_INSTANTIATE(Complex)

}  // namespace orthofit
