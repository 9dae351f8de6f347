#include "exponentials/discrete/growth.hpp"

#include "exponentials/discrete/edge_modes.hpp"
#include "exponentials/discrete/search.hpp"
#include "optim/noise_model.hpp"

namespace orthofit {
namespace {

// A start is taken for steady tones if its fastest growth over the record lies between these, in
// e-folds. They bound the errors of a subspace estimate at a fair signal-to-noise ratio, and affect
// only the time of a fit.
constexpr double kLeastSteadyGrowth = -0.05;
constexpr double kMostSteadyGrowth = 0.25;

template <class S>
double deviance_of_cost(const Signal<S>& signal, const PoleFit<S>& fit, double rise) {
  return signal.freedom(0) * std::log1p(rise / std::max(fit.cost(), rounding_cost(fit)));
}

template <class S>
bool is_decisively_worse(const Signal<S>& signal, const PoleFit<S>& other, const PoleFit<S>& fit) {
  const double rise = other.cost() - fit.cost();
  return !(deviance_of_cost(signal, fit, rise) <= decisive_deviance(signal.freedom(0)));
}

// The samples at the end of a record in which a growing mode is seen.
double lifetime_of(Complex pole) { return kTimeConstants / std::log(std::abs(pole)); }

// The deviance that a rise in the cost stands for, by the residual where a mode with this growing
// pole is seen. The noise of a real record is often louder at its end, and a mode that lasts only a
// few samples leaves few by which to judge it. `residual` is filled in when it is first needed.
template <class S>
double local_deviance(const Signal<S>& signal, const PoleFit<S>& fit, Vector<S>& residual,
                      Complex pole, double rise) {
  const double lifetime = lifetime_of(pole);
  const double overall = deviance_of_cost(signal, fit, rise);
  if (lifetime >= double(signal.length) || is_exact_fit(fit)) return overall;
  const Record<S>& record = signal.records[0];
  if (residual.size() == 0) residual = record.data() - fit.projection().fitted(signal, 0);
  const Index parameters = 2 * order_of<S>(pole);
  double squares = 0;
  Index count = 0;
  for (Index t = signal.length - 1; t >= 0 && double(count - parameters) < lifetime; --t) {
    const double weight = record.weight(t);
    if (weight == 0 || weight == kInfinity) continue;
    squares += weight * abs2(residual[t]);
    ++count;
  }
  const double local =
      double((count - parameters) * kRealsPerScalar<S>) * std::log1p(rise / squares);
  return std::min(local, overall);
}

// Those that grow by no more than kSuspectGrowth over the record.
Annulus slow_poles(Index length) {
  return Annulus::between(0, std::exp(kSuspectGrowth / double(length)));
}

// A growing pole that the data may demand.
struct GrowingPole {
  Complex pole;
  double evidence;   // for its rate, by the linearisation, in multiples of the decisive deviance
  bool needs_trial;  // of a fit that holds it
};

using GrowingPoles = std::vector<GrowingPole>;

// Whether two of its poles, which may be conjugates, are nearer than the record resolves.
template <class S>
bool has_close_poles(const Cluster<S>& cluster) {
  const Complex pole = cluster.poles[0];
  return cluster.poles.size() > 1 || (is_pole_pair<S>(pole) && pole.imag() < cluster.link);
}

// The weakest come first. Coloured noise drifts as a trend does, so a trend always gets a trial in
// it. The linearisation can miss the evidence for close poles, so a trial decides for every pole
// that is too slow to be the answer to a late jump.
template <class S>
GrowingPoles growing_poles(const Signal<S>& signal, const PoleFit<S>& fit) {
  const double decisive = decisive_deviance(signal.freedom(0));

  const std::vector<double> rises = fit.rises_if_undamped();
  Vector<S> residual;
  GrowingPoles growing;
  const Poles poles = fit.poles();
  for (size_t i = 0; i < poles.size(); ++i) {
    const Complex pole = poles[i];
    if (Annulus::unit_disc().contains(pole)) continue;
    const double evidence = local_deviance(signal, fit, residual, pole, rises[i]) / decisive;
    if (!(evidence > 1) && !slow_poles(signal.length).contains(pole)) continue;
    const bool may_be_drift = signal.records[0].whitening && is_trend(pole, signal.length);
    growing.push_back(
        {pole, evidence > 0 ? evidence : 0, may_be_drift || !(evidence > kPlainEvidence)});
  }
  const auto is_weaker = [](const GrowingPole& a, const GrowingPole& b) {
    return a.evidence < b.evidence;
  };
  std::stable_sort(growing.begin(), growing.end(), is_weaker);
  return growing;
}

// Leaves out those that fail the test of edge_modes.hpp. Plain growth is spared that, if it
// lasts for more samples than the fit has parameters.
template <class S>
void drop_late_glitches(const PoleFit<S>& fit, GrowingPoles& growing, Progress& progress) {
  const Annulus slow = slow_poles(fit.signal().length);
  const auto is_in_doubt = [&](const GrowingPole& mode) {
    if (slow.contains(mode.pole)) return false;
    const bool may_be_overfitted = lifetime_of(mode.pole) < 2 * double(fit.order());
    return may_be_overfitted || !(mode.evidence > kPlainEvidence);
  };
  if (std::none_of(growing.begin(), growing.end(), is_in_doubt)) return;
  const Poles glitches = glitch_poles(fit, slow, progress);
  const auto has_failed = [&](const GrowingPole& mode) {
    return std::find(glitches.begin(), glitches.end(), mode.pole) != glitches.end();
  };
  growing.erase(std::remove_if(growing.begin(), growing.end(), has_failed), growing.end());
}

GrowingPoles those_without_trial(const GrowingPoles& growing) {
  GrowingPoles sure;
  std::copy_if(growing.begin(), growing.end(), std::back_inserter(sure),
               [](const GrowingPole& mode) { return !mode.needs_trial; });
  return sure;
}

// Growing oscillations whose peaks in the spectrum overlap can draw any bend near the end, such as
// that of an S-curve, however strong the evidence for each.
template <class S>
bool is_plain_growth(const GrowingPoles& growing, Index length) {
  if (growing.empty() || !(growing.front().evidence > kPlainEvidence)) return false;
  Poles poles;
  for (const GrowingPole& mode : growing) poles.push_back(mode.pole);
  const std::vector<Complex> all = all_poles<S>(poles);
  for (size_t i = 0; i < all.size(); ++i) {
    for (size_t j = 0; j < i; ++j) {
      const double apart = std::abs(std::arg(all[i] / all[j]));
      const bool beat = apart * double(length) > kPi;
      if (beat && apart < std::log(std::abs(all[i] * all[j]))) return false;
    }
  }
  return true;
}

// The bounds with room for these poles to grow, and for no others.
Annulus bounds_around(const GrowingPoles& growing, double inner, Index length) {
  Annulus bounds = Annulus::between(inner, 1);
  for (const GrowingPole& mode : growing) {
    const double rate = std::log(std::abs(mode.pole));
    Annulus::Sector& sector = bounds.exceptions.emplace_back();
    sector.angle = std::arg(mode.pole);
    sector.half_width = rate + kPi / double(length);  // that of its peak in the spectrum
    sector.outer = std::exp(kRoomToMove * rate);
  }
  return bounds;
}

template <class S>
BoundedFit<S> judged_once(const Signal<S>& signal, BoundedFit<S> given, Reach reach,
                          Progress& progress) {
  const double inner = given.bounds.inner;
  if (Annulus::unit_disc().contains(given.fit.poles())) {
    return {std::move(given.fit), Annulus::between(inner, 1)};
  }
  const auto fit_with = [&](const GrowingPoles& growing, const PoleFit<S>& from, Reach how) {
    const Annulus bounds = bounds_around(growing, inner, signal.length);
    BoundedFit<S> result{best_fit_within(signal, from, bounds, how, progress), bounds};
    result.has_plain_growth = is_plain_growth<S>(growing, signal.length);
    return result;
  };
  GrowingPoles growing = growing_poles(signal, given.fit);
  drop_late_glitches(given.fit, growing, progress);
  BoundedFit<S> best = fit_with(growing, given.fit, reach);
  const GrowingPoles sure = those_without_trial(growing);
  if (sure.size() == growing.size()) return best;
  BoundedFit<S> without_any = fit_with(sure, best.fit, reach);
  if (!is_decisively_worse(signal, without_any.fit, best.fit)) return without_any;

  // At least one of the others is demanded. Each is held in turn, where the fit can do without it.
  size_t next = 0;
  while (growing.size() > sure.size() + 1 && next < growing.size()) {
    if (growing[next].needs_trial) {
      GrowingPoles fewer = growing;
      fewer.erase(fewer.begin() + next);
      BoundedFit<S> trial = fit_with(fewer, best.fit, Reach::descent);
      if (!is_decisively_worse(signal, trial.fit, best.fit)) {
        best = std::move(trial);
        growing = std::move(fewer);
        continue;
      }
    }
    ++next;
  }
  return best;
}

}  // namespace

template <class S>
double price_of_growth(const PoleFit<S>& fit) {
  const Poles poles = fit.poles();
  if (Annulus::unit_disc().contains(poles) || !is_finite(fit.cost())) return 0;
  const Signal<S>& signal = fit.signal();
  const double decisive = decisive_deviance(signal.freedom(0));
  const std::vector<double> rises = fit.rises_if_undamped();
  double price = 0;
  for (size_t i = 0; i < poles.size(); ++i) {
    if (Annulus::unit_disc().contains(poles[i])) continue;
    const double loss = deviance_of_cost(signal, fit, rises[i]);
    price += slow_poles(signal.length).contains(poles[i]) ? std::min(loss, decisive) : decisive;
  }
  return price;
}

template <class S>
bool has_much_to_gain(const Signal<S>& signal, const PoleFit<S>& fit) {
  if (is_exact_fit(fit)) return false;
  const double gain = std::min(fit.gain_without_bounds(), fit.cost());
  return !(-deviance_of_cost(signal, fit, -gain) <= decisive_deviance(signal.freedom(0)));
}

template <class S>
std::optional<PoleFit<S>> steady_fit(const Signal<S>& signal, const Poles& start,
                                     const Stage& stage, Progress& progress) {
  double largest = 0;
  for (const Complex pole : start) largest = std::max(largest, abs2(pole));
  const double growth = std::log(largest) / 2 * double(signal.length);
  if (!(growth > kLeastSteadyGrowth && growth < kMostSteadyGrowth)) return {};
  PoleFit<S> held(signal, start, Annulus::unit_disc());
  // Close poles may have to pass through each other, which bounds would hinder.
  for (const Cluster<S>& cluster : held.projection().clusters) {
    if (has_close_poles(cluster)) return {};
  }
  held.descend(progress, stage);
  if (has_much_to_gain(signal, held)) return {};
  return held;
}

template <class S>
PoleFit<S> best_fit_within(const Signal<S>& signal, const PoleFit<S>& fit, const Annulus& bounds,
                           Reach reach, Progress& progress) {
  if (bounds.contains(fit.poles())) return fit;
  PoleFit<S> held(signal, fit.poles(), bounds);
  descend_far_enough(signal, held, CostKind::auxiliary, progress);
  if (reach == Reach::search && is_decisively_worse(signal, held, fit)) {
    held = PoleSearch<S>(signal, progress, bounds, CostKind::auxiliary)
               .best_fit(fit.order(), held.poles());
  }
  return meets_exact_samples(signal, held) ? held : fit;
}

// The room that is left for one mode can draw in others that have been held, so a fit that has
// changed and grows fast is judged again.
template <class S>
BoundedFit<S> with_demanded_growth(const Signal<S>& signal, BoundedFit<S> given, Reach reach,
                                   Progress& progress) {
  const Poles before = given.fit.poles();
  BoundedFit<S> judged = judged_once(signal, std::move(given), reach, progress);
  const bool is_settled =
      judged.bounds.contains(before) || slow_poles(signal.length).contains(judged.fit.poles());
  return is_settled ? std::move(judged) : judged_once(signal, std::move(judged), reach, progress);
}

#define ORTHOFIT_INSTANTIATE(S)                                                                   \
  template BoundedFit<S> with_demanded_growth(const Signal<S>&, BoundedFit<S>, Reach, Progress&); \
  template std::optional<PoleFit<S>> steady_fit(const Signal<S>&, const Poles&, const Stage&,     \
                                                Progress&);                                       \
  template double price_of_growth(const PoleFit<S>&);                                             \
  template bool has_much_to_gain(const Signal<S>&, const PoleFit<S>&);                            \
  template PoleFit<S> best_fit_within(const Signal<S>&, const PoleFit<S>&, const Annulus&, Reach, \
                                      Progress&);
ORTHOFIT_INSTANTIATE(double)
ORTHOFIT_INSTANTIATE(Complex)

}  // namespace orthofit
