#include "signals/search.hpp"

#include "signals/classical.hpp"
#include "signals/scan.hpp"
#include "signals/subspace.hpp"

namespace orthofit {
namespace {

// A longer record starts from the fit of its beginning, which keeps the time linear.
constexpr Index kLongRecord = 16384;
constexpr Index kExtension = 6;

template <class S>
double best_gain(const Signal<S>& signal, const PoleFit<S>& fit) {
  double gain = 0;
  for (const Candidate& c : Residual<S>(signal, fit.projection()).candidates(1))
    gain = std::max(gain, c.gain);
  return gain;
}

template <class S>
bool is_exact_fit(const PoleFit<S>& fit) {
  return fit.cost() <= 1e4 * fit.noise();
}

// Within three resolution cells of each other.
bool has_neighbours(const Poles& poles, Index length) {
  for (size_t i = 0; i < poles.size(); ++i) {
    for (size_t j = 0; j < i; ++j) {
      if (std::abs(poles[i] - poles[j]) < 6 * kPi / double(length)) return true;
    }
  }
  return false;
}

// Fits of one order that end at the same minimum have the same cost to several digits.
template <class S>
void sort_distinct(std::vector<PoleFit<S>>& fits) {
  std::stable_sort(fits.begin(), fits.end(), [](auto& a, auto& b) { return a.cost() < b.cost(); });
  const auto same = [](auto& a, auto& b) { return b.cost() < a.cost() * (1 + 1e-5); };
  fits.erase(std::unique(fits.begin(), fits.end(), same), fits.end());
}

}  // namespace

template <class S>
double noise_gain(const Signal<S>& signal, const PoleFit<S>& fit) {
  const double variance = fit.cost() / std::max(1.0, signal.freedom(fit.projection().order));
  return variance * (2 * std::log(double(signal.length)) + 12 + 4 * double(signal.records.size()));
}

template <class S>
bool has_white_residual(const Signal<S>& signal, const PoleFit<S>& fit) {
  return is_exact_fit(fit) || best_gain(signal, fit) <= noise_gain(signal, fit);
}

template <class S>
PoleSearch<S>::PoleSearch(const Signal<S>& signal, Progress& progress, Annulus bounds, bool counts)
    : signal_(signal),
      progress_(progress),
      bounds_(bounds),
      counts_(counts),
      has_side_lobes_(has_side_lobes(signal)) {}

template <class S>
bool PoleSearch<S>::is_settled(const PoleFit<S>& fit) const {
  if (is_exact_fit(fit) || progress_.stopped()) return true;
  if (!is_finite(fit.cost())) return false;
  double weakest = fit.projection().weakest_contribution();
  // A wrong lobe fits well too. Only where tones are far apart does the residual give it away.
  if (has_side_lobes_ && breadth(fit.projection().order) > 1 && signal_.length <= kLongRecord)
    return weakest > 300 * fit.cost();
  if (signal_.length > kLongRecord) {
    if (weakest == 0 && fit.projection().order > 2) {  // clustered poles: the cost without each
      const Poles fewer = reductions(fit.poles(), 1, 1).at(0);
      weakest = (Projection<S>(signal_, fewer, false).cost - fit.cost()) / 100;
    }
    return weakest > (has_side_lobes_ ? 50 : 2) * fit.cost() ||
           weakest > 20 * Residual<S>(signal_, fit.projection()).gain_bound(kLongRecord);
  }
  // Without gaps, the subspace start is reliable for modes that outweigh the residual.
  const bool complete = !signal_.records[0].weights;
  if (complete && weakest > 3 * fit.cost()) return true;
  const double noise = noise_gain(signal_, fit);
  // A mode that is missing among close ones hardly shows in the residual of a few samples.
  if (!complete && noise > 0.1 * fit.cost() && has_neighbours(fit.poles(), signal_.length))
    return false;
  return weakest > 2 * noise &&
         best_gain(signal_, fit) <= std::max(noise, complete ? weakest / 200 : 0);
}

template <class S>
Poles PoleSearch<S>::subspace_start(Index order, const PoleFit<S>* fit, bool interpolate) const {
  std::vector<Vector<S>> model;
  for (size_t i = 0; fit && i < signal_.records.size(); ++i)
    model.push_back(fit->projection().fitted(signal_, i));
  const Vector<S> series = completed_series(signal_, model, interpolate);
  const Index rows = (series.size() + 1) / 2;
  if (rows <= order) return prony(vector_view(series), {}, order);
  return HankelSubspace<S>(vector_view(series), rows).esprit(order);
}

template <class S>
typename PoleSearch<S>::Fits PoleSearch<S>::other_starts(const PoleFit<S>& first) const {
  const Index order = first.projection().order;
  const bool uneven = signal_.records.size() > 1 || signal_.records[0].weights;
  Fits fits = {first};
  const auto add = [&](PoleFit<S> fit) {
    fits.push_back(std::move(fit));
    sort_distinct(fits);
    return is_settled(fits[0]);
  };
  if (signal_.length > kLongRecord && add(rough_fit(subspace_start(order, nullptr, false))))
    return fits;
  if (uneven && add(rough_fit(subspace_start(order, nullptr, true)))) return fits;
  if (uneven && add(rough_fit(subspace_start(order, &fits[0], false)))) return fits;
  if (add(after_exchanges(fits[0])) || breadth(order) == 1) return fits;
  for (const Index extra : {Index(2), 4 + order / 2}) {
    if (4 * (order + extra) > signal_.observed / Index(signal_.records.size())) break;
    const Poles larger = subspace_start(order + extra, uneven ? &fits[0] : nullptr, false);
    if (add(after_exchanges(pruned(larger, order)))) return fits;
  }
  if (add(after_exchanges(grown(order)))) return fits;
  // Gaps give the cost side lobes, one or two resolution cells from the minimum.
  for (Index round = 0, futile = 0; has_side_lobes_ && futile < breadth(order) && round < 12;
       ++round) {
    Fits shaken = rough_fits(shaken_poles(fits[0].poles(), 8, round));
    sort_distinct(shaken);
    futile = shaken[0].cost() < fits[0].cost() * (1 - 1e-5) ? 0 : futile + 1;
    if (futile == 0 && add(after_exchanges(shaken[0]))) break;
  }
  return fits;
}

template <class S>
PoleFit<S> PoleSearch<S>::best_fit(Index order, const Poles& hint) const {
  Fits fits;
  if (!hint.empty()) fits.push_back(rough_fit(hint));
  if (signal_.length > kLongRecord) {
    Signal<S> beginning = signal_.head(std::max(kLongRecord / 2, signal_.length / kExtension));
    if (beginning.freedom(4 * order) > 0 && beginning.energy > 0) {
      fits.push_back(
          rough_fit(PoleSearch(beginning, progress_, bounds_, false).best_fit(order).poles(), 15));
    }
  }
  if (fits.empty() || signal_.length <= kLongRecord)
    fits.push_back(rough_fit(subspace_start(order, nullptr, false)));
  sort_distinct(fits);
  if (progress_.options().max_iterations > 0 && !is_settled(fits[0])) fits = other_starts(fits[0]);

  // A rough fit can be far from its minimum in a flat valley, so close rivals finish too.
  size_t best = 0;
  for (size_t i = 0;
       i < fits.size() && i < 3 && (i == 0 || fits[i].cost() < 1.02 * fits[best].cost()); ++i) {
    fits[i].descend(progress_, {progress_.options().max_iterations + 1, 0, counts_});
    if (fits[i].cost() < fits[best].cost()) best = i;
  }
  return std::move(fits[best]);
}

template <class S>
PoleFit<S> fit_poles(Signal<S>& signal, std::optional<Index> order, const Poles& init, bool stable,
                     Progress& progress, Outcome& outcome) {
  // More exact samples than amplitudes constrain the poles. They are then enforced gradually.
  const double stiffest = signal.stiffness;
  if (signal.exact > order.value_or(0)) signal.stiffness = 10;
  const Annulus bounds = stable ? Annulus{0, 1} : Annulus{};
  const auto search = [&] {
    const PoleSearch<S> free(signal, progress, {}, !stable && signal.exact == 0);
    const Poles hint = order ? Poles() : PoleSearch<S>(signal, progress, {}, false).best_order();
    PoleFit<S> fit = free.best_fit(order ? *order : order_of<S>(hint), hint);
    const Poles poles = fit.poles();
    if (std::all_of(poles.begin(), poles.end(), [&](Complex z) { return bounds.contains(z); }))
      return fit;
    return PoleSearch<S>(signal, progress, bounds).best_fit(fit.projection().order, poles);
  };
  PoleFit<S> fit = init.empty() ? search() : PoleFit<S>(signal, init, bounds);
  fit.descend(progress);
  while (signal.exact > 0 && signal.stiffness < stiffest) {
    signal.stiffness *= 10;
    fit = PoleFit<S>(signal, fit.poles(), bounds);
    fit.descend(progress, {progress.options().max_iterations + 1, 0, false});
  }

  if (!is_finite(fit.cost())) set_no_solution(outcome, "the powers of the poles overflow");
  for (size_t i = 0; signal.exact > 0 && outcome.ok() && i < signal.records.size(); ++i) {
    const Record<S>& record = signal.records[i];
    const Vector<S> fitted = fit.projection().fitted(signal, i);
    for (Index t = 0; t < record.length && outcome.ok(); ++t) {
      if (record.weight(t) < kInfinity || std::abs(fitted[t] - record.values[t]) <= 1e-9) continue;
      set_no_solution(outcome, "no sum of ", fit.projection().order,
                      " exponentials was found that passes through all ", signal.exact,
                      " exact samples; it can meet at most ", 2 * fit.projection().order,
                      " in general");
    }
  }
  return fit;
}

#define ORTHOFIT_INSTANTIATE(S)                                                                  \
  template class PoleSearch<S>;                                                                  \
  template double noise_gain(const Signal<S>&, const PoleFit<S>&);                               \
  template bool has_white_residual(const Signal<S>&, const PoleFit<S>&);                         \
  template PoleFit<S> fit_poles(Signal<S>&, std::optional<Index>, const Poles&, bool, Progress&, \
                                Outcome&);
ORTHOFIT_INSTANTIATE(double)
ORTHOFIT_INSTANTIATE(Complex)

}  // namespace orthofit
