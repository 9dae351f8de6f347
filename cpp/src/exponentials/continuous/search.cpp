#include "exponentials/continuous/search.hpp"

#include "base/orders.hpp"
#include "exponentials/continuous/pole_start.hpp"
#include "exponentials/discrete/search.hpp"

namespace orthofit {
namespace {

// The numbers in this file are empirical choices.

constexpr Index kRoughModalSteps = 30;
// A move tries kWideBreadth alternatives if an evaluation takes at most kCheapEvaluation
// operations, and otherwise kNarrowBreadth.
constexpr double kCheapEvaluation = 2e6;
constexpr Index kWideBreadth = 4;
constexpr Index kNarrowBreadth = 2;
// A candidate is tried if it promises at least this share of what the best does, for each pole.
constexpr double kPromisingShare = 0.4;
// A record is short if its residual has fewer degrees of freedom than this.
constexpr double kShortFreedom = 50;
// An exchange is repeated at most this many times, and once more for each mode.
constexpr Index kSpareExchanges = 2;
// A fit is settled if its weakest mode is worth this many times the cost, or the best candidate.
constexpr double kSettledOverCost = 100;
// A residual can be told from noise if a peak of the noise is at most this share of it.
constexpr double kTellingShare = 0.3;
// A search starts again from this many first modes, if an evaluation takes at most kCheapRestart
// operations.
constexpr Index kRestarts = 8;
constexpr double kCheapRestart = 1e5;
// An oscillation is no part of a trend if it lies this many of its lobes from the frequency 0.
constexpr double kTurnsOfATone = 5;
// An oscillation is the neighbour of another within this many of its lobes.
constexpr double kNeighbourLobes = 2;

// In turns.
double lobe_width(const Exponent& mode) { return 1 + std::abs(mode.rate) / kPi; }

bool is_free_decay(const Exponent& mode) {
  return mode.turns == 0 && !mode.has_sine && !mode.is_given && mode.has_free_rate();
}

Exponents with_mode(Exponents modes, const Exponent& mode) {
  modes.push_back(mode);
  return modes;
}

Exponents without_mode(Exponents modes, size_t position) {
  modes.erase(modes.begin() + position);
  return modes;
}

// The pair that turns a quarter of the way round while a decay of this rate lasts.
Exponent slow_pair(const ModalSetting& setting, double rate) {
  return setting.oscillation(rate, lobe_width(setting.decay(rate)) / 4);
}

// Two tones that one mode stands for show in its residual only as side bands.
std::optional<Exponents> split_beside(const ModalSetting& setting, Exponents modes,
                                      const Exponent& candidate) {
  for (Exponent& mode : modes) {
    const double width = lobe_width(mode);
    const double distance = candidate.turns - mode.turns;
    if (!mode.has_sine || std::abs(distance) > kNeighbourLobes * width) continue;
    const double shift = std::copysign(width / 4, distance);
    const Exponent twin = setting.oscillation(mode.rate, mode.turns + shift);
    if (mode.has_free_turns) mode.turns -= shift;
    return with_mode(std::move(modes), twin);
  }
  return {};
}

bool is_lower(const ModalFit& fit, const ModalFit& other) {
  return fit.cost() * (1 + kSamePoleMinimum) + rounding_cost(fit.descent()) < other.cost();
}

}  // namespace

double weakest_in_noise_peaks(const ModalFit& fit) {
  const Exponents modes = fit.modes();
  const std::vector<double> rises = fit.contributions();
  double weakest = kInfinity;
  for (size_t i = 0; i < modes.size(); ++i) {
    const double peak = fit.variance() * fit.setting().noise_peak(modes[i], fit.channels().count());
    if (!modes[i].is_given) weakest = std::min(weakest, rises[i] / peak);
  }
  return weakest;
}

double ModalSearch::operations(const ModalFit& fit) const {
  const double width = double(2 * fit.descent().amplitudes().n());
  const double channels = double(channels_.count());
  const double columns = channels_.share_weights() ? width + channels : width * channels;
  return double(channels_.rows()) * width * columns;
}

Index ModalSearch::breadth(const ModalFit& fit) const {
  return operations(fit) <= kCheapEvaluation ? kWideBreadth : kNarrowBreadth;
}

ModalFit ModalSearch::rough_fit(Exponents start) const {
  ModalFit fit(setting_, channels_, std::move(start));
  const CostKind kind = fit.order() == callers_order_ ? CostKind::callers : CostKind::auxiliary;
  fit.descend(progress_, Stage::steps(kRoughModalSteps).until(kSamePoleMinimum).with(kind));
  if (!setting_.is_nonnegative || !is_finite(fit.cost())) return fit;
  const Exponents modes = fit.modes();
  for (size_t i = 0; i < modes.size(); ++i) {
    const auto amplitudes =
        fit.descent().amplitudes().amplitudes.row(fit.model().places()[i].column);
    if (amplitudes.maxCoeff() == 0 && !modes[i].is_given) return rough_fit(without_mode(modes, i));
  }
  return fit;
}

// Until the other modes are there, a descent would bend these toward them.
ModalFit ModalSearch::first_fit(const std::vector<double>& frequencies) const {
  Exponents modes;
  for (const double frequency : frequencies) {
    modes.push_back(setting_.held_mode(/*rate=*/1, frequency * setting_.span()));
    modes.back().is_given = true;
  }
  return ModalFit(setting_, channels_, modes);
}

ModalFit ModalSearch::with_known_modes_moved(ModalFit fit) const {
  for (size_t i = 0; i < fit.modes().size() && is_finite(fit.cost()); ++i) {
    const Exponents modes = fit.modes();
    if (!modes[i].is_given || !modes[i].has_free_rate()) continue;
    const ModalFit others(setting_, channels_, without_mode(modes, i));
    const std::vector<ModeCandidate> peaks = CandidateScan(others).along_rates(modes[i]);
    if (peaks.empty()) continue;
    ModalFit moved = rough_fit(with_mode(others.modes(), peaks[0].mode));
    if (is_lower(moved, fit)) fit = std::move(moved);
  }
  return fit;
}

std::vector<Exponents> ModalSearch::enlargements(const ModalFit& fit, Index room) const {
  const Exponents modes = fit.modes();
  const Index most = breadth(fit);
  std::vector<Exponents> starts;
  double least_gain = 0;
  for (const ModeCandidate& candidate : CandidateScan(fit).best(most)) {
    const Index order = setting_.order_of(candidate.mode);
    const double gain = candidate.gain / double(order);
    if (order > room || gain < least_gain || Index(starts.size()) >= most) continue;
    const bool is_best = starts.empty();
    starts.push_back(with_mode(modes, candidate.mode));
    if (!is_best) continue;
    // The gain of a decay says little, since the others make room for it. In a short record
    // that holds for every mode.
    const bool is_short = fit.descent().freedom() < kShortFreedom;
    if (candidate.mode.turns != 0 && !is_short) least_gain = kPromisingShare * gain;
    if (!candidate.mode.has_free_turns) continue;
    if (auto split = split_beside(setting_, modes, candidate.mode)) starts.push_back(*split);
  }
  for (size_t i = 0; room == 1 && setting_.may_oscillate() && i < modes.size(); ++i) {
    if (!is_free_decay(modes[i])) continue;
    starts.push_back(with_mode(without_mode(modes, i), slow_pair(setting_, modes[i].rate)));
  }
  return starts;
}

std::optional<ModalFit> ModalSearch::enlarged(const ModalFit& fit, Index room) const {
  if (!is_finite(fit.cost())) return {};
  const Index order = fit.order();
  std::vector<Exponents> starts = enlargements(fit, room);
  // A residual of nothing but zeros has no peak.
  if (starts.empty() && !setting_.is_nonnegative && setting_.may_decay()) {
    starts.push_back(with_mode(fit.modes(), setting_.decay(double(order + 1))));
  }
  std::optional<ModalFit> best;
  double best_gain = -kInfinity;
  for (Exponents& start : starts) {
    const Index rise = setting_.order_of(start) - order;
    ModalFit larger = rough_fit(std::move(start));
    const double gain = (fit.cost() - larger.cost()) / double(rise);
    const bool is_progress = larger.order() > order || is_lower(larger, fit);
    if (!is_progress || !(gain > best_gain)) continue;
    best_gain = gain;
    best = std::move(larger);
  }
  return best;
}

std::vector<Exponents> ModalSearch::conversions(const Exponents& modes) const {
  std::vector<Exponents> starts;
  if (setting_.is_complex || !setting_.may_oscillate() || !setting_.may_decay()) return starts;
  for (size_t i = 0; i < modes.size(); ++i) {
    const Exponent& mode = modes[i];
    if (i > 0 && is_free_decay(modes[i - 1]) && is_free_decay(mode)) {
      const double rate = std::sinh((std::asinh(modes[i - 1].rate) + std::asinh(mode.rate)) / 2);
      starts.push_back(
          with_mode(without_mode(without_mode(modes, i), i - 1), slow_pair(setting_, rate)));
    }
    if (mode.has_free_turns && mode.turns < lobe_width(mode) / 2) {
      Exponents split = without_mode(modes, i);
      for (const double shift : {-0.5, 0.5}) {
        split.push_back(setting_.decay(std::sinh(std::asinh(mode.rate) + shift)));
      }
      starts.push_back(std::move(split));
    }
  }
  return starts;
}

// The two weakest real poles also go together, which makes room for a pair.
std::vector<Exponents> ModalSearch::reductions(const ModalFit& fit) const {
  const Exponents modes = fit.modes();
  const std::vector<double> rises = fit.contributions();
  std::vector<Exponents> starts;
  std::vector<Index> real_poles;
  for (const Index i : order_by(Index(modes.size()), [&](Index k) { return rises[k]; })) {
    if (modes[i].is_given) continue;
    if (!modes[i].has_sine) real_poles.push_back(i);
    if (Index(starts.size()) < breadth(fit)) starts.push_back(without_mode(modes, i));
  }
  if (real_poles.size() >= 2 && setting_.may_oscillate()) {
    const auto [earlier, later] = std::minmax(real_poles[0], real_poles[1]);
    starts.push_back(without_mode(without_mode(modes, later), earlier));
  }
  return starts;
}

ModalFit ModalSearch::of_order(ModalFit fit, Index order) const {
  while (fit.order() > order) fit = rough_fit(reductions(fit).front());
  // A step may only replace a mode that has lost its amplitude, so there are spare ones.
  for (Index step = 0; step < 2 * order && fit.order() < order; ++step) {
    std::optional<ModalFit> larger = enlarged(fit, order - fit.order());
    if (!larger) break;
    fit = std::move(*larger);
  }
  return fit;
}

std::vector<ModalFit> ModalSearch::with_other_tones(const ModalFit& fit) const {
  std::vector<ModalFit> others;
  const std::vector<ModeCandidate> candidates = CandidateScan(fit).best(kWideBreadth);
  const auto is_a_tone = [](const ModeCandidate& candidate) {
    return std::abs(candidate.mode.turns) > kTurnsOfATone * lobe_width(candidate.mode);
  };
  const auto tone = std::find_if(candidates.begin(), candidates.end(), is_a_tone);
  if (tone == candidates.end()) return others;
  for (const Exponents& fewer : reductions(fit)) {
    const Exponents start = with_mode(fewer, tone->mode);
    if (setting_.order_of(start) <= fit.order())
      others.push_back(of_order(rough_fit(start), fit.order()));
  }
  return others;
}

std::optional<ModalFit> ModalSearch::after_an_exchange(const ModalFit& fit, Index order) const {
  std::vector<Exponents> starts = conversions(fit.modes());
  const bool has_room = fit.descent().freedom() > double(4 * channels_.count());
  if (const std::optional<ModalFit> larger = has_room ? enlarged(fit, 2) : std::nullopt) {
    if (larger->order() > order) starts.push_back(reductions(*larger).front());
  }
  for (Exponents& start : reductions(fit)) starts.push_back(std::move(start));
  for (Exponents& start : starts) {
    ModalFit other = of_order(rough_fit(std::move(start)), order);
    if (is_lower(other, fit)) return other;
  }
  return {};
}

// A short record has so few degrees of freedom that a missing mode need not stand out in it.
ModalSearch::Doubt ModalSearch::doubt_of(const ModalFit& fit) const {
  if (is_exact_fit(fit.descent()) || progress_.stopped() || !is_finite(fit.cost()))
    return Doubt::none;
  const Exponents modes = fit.modes();
  const std::vector<double> rises = fit.contributions();
  double weakest = kInfinity;
  for (size_t i = 0; i < modes.size(); ++i) {
    // A pair that has stopped turning would rather be two decays.
    const bool has_met =
        modes[i].has_free_turns && !setting_.is_complex && modes[i].turns < 2 * kLeastSeparation;
    if (!modes[i].is_given) weakest = std::min(weakest, has_met ? 0 : rises[i]);
  }
  if (weakest > kSettledOverCost * fit.cost()) return Doubt::none;
  const std::vector<ModeCandidate> candidates = CandidateScan(fit).best(1);
  if (candidates.empty()) return Doubt::none;
  const ModeCandidate& best = candidates[0];
  const double noise = fit.variance() * setting_.noise_peak(best.mode, channels_.count());
  if (setting_.may_oscillate() && noise > kTellingShare * fit.cost()) return Doubt::any_mode;
  if (best.gain < noise)
    return weakest > kSettledOverNoise * noise ? Doubt::none : Doubt::weak_modes;
  return weakest > kSettledOverCost * best.gain ? Doubt::none : Doubt::any_mode;
}

// Each first mode leads the later ones another way.
std::optional<ModalFit> ModalSearch::after_a_restart(const ModalFit& fit, Index order) const {
  Exponents given = fit.modes();
  given.erase(std::remove_if(given.begin(), given.end(),
                             [](const Exponent& mode) { return !mode.is_given; }),
              given.end());
  const ModalFit first(setting_, channels_, given);
  for (const ModeCandidate& candidate : CandidateScan(first).best(kRestarts)) {
    ModalFit other = of_order(rough_fit(with_mode(given, candidate.mode)), order);
    if (is_lower(other, fit)) return other;
  }
  return {};
}

ModalFit ModalSearch::improved(ModalFit fit, Index order) const {
  fit = with_known_modes_moved(of_order(std::move(fit), order));
  const Index most = kSpareExchanges + Index(fit.modes().size());
  for (Index exchange = 0; exchange < most; ++exchange) {
    const Doubt doubt = doubt_of(fit);
    if (doubt == Doubt::none) break;
    std::optional<ModalFit> other = after_an_exchange(fit, order);
    const bool may_restart = setting_.may_oscillate() && operations(fit) <= kCheapRestart;
    if (!other && doubt == Doubt::any_mode && may_restart) other = after_a_restart(fit, order);
    if (!other) break;
    fit = std::move(*other);
  }
  return fit;
}

ModalFit ModalSearch::best_fit(const ModalFit& first, Index order) const {
  Exponents known = first.modes();
  std::optional<ModalFit> from_poles;
  if (known.empty() && has_pole_start(setting_)) {
    from_poles = of_order(rough_fit(pole_start(setting_, channels_, order)), order);
    if (is_finite(from_poles->cost()) && doubt_of(*from_poles) == Doubt::none)
      return std::move(*from_poles);
  }
  // Steady tones of a real signal come in pairs, so an odd pole is a constant.
  const bool has_odd_pole = !setting_.is_complex && (order - first.order()) % 2 == 1;
  if (has_odd_pole && !setting_.may_decay()) {
    known.push_back(setting_.decay(0));
    known.back().is_given = true;
  }
  ModalFit grown = of_order(ModalFit(setting_, channels_, known), order);
  if (from_poles && !is_lower(grown, *from_poles)) grown = std::move(*from_poles);
  return improved(std::move(grown), order);
}

}  // namespace orthofit
