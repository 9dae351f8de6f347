#include "exponentials/discrete/spare_modes.hpp"

#include "exponentials/discrete/edge_modes.hpp"
#include "exponentials/discrete/search.hpp"

namespace orthofit {
namespace {

// A suspect mode that does fit only noise is held to this many e-folds of growth, or to the growth
// of the other modes if that is more. It is empirical.
constexpr double kRestrainedGrowth = 2;
// A fit has exploded in a gap if |value| > kExplodedValue. The data is of unit size.
constexpr double kExplodedValue = 20;

template <class S>
Index leading_gap(const Record<S>& record) {
  Index t = 0;
  while (t < record.length && record.weight(t) == 0) ++t;
  return t;
}

template <class S>
Index longest_gap(const Record<S>& record) {
  Index longest = 0;
  Index run = 0;
  for (Index t = 0; t < record.length; ++t) {
    run = record.weight(t) == 0 ? run + 1 : 0;
    longest = std::max(longest, run);
  }
  return longest;
}

template <class S>
bool explodes_in_a_gap(const Signal<S>& signal, const PoleFit<S>& fit) {
  if (signal.observed == signal.length) return false;
  const Vector<S> fitted = fit.projection().fitted(signal, 0);
  return fitted.cwiseAbs2().maxCoeff() > abs2(kExplodedValue);
}

// The poles that grow by at most this many e-folds over the record, and backward over the gap.
Annulus growth_bounds(double e_folds, Index length, Index gap) {
  Annulus bounds;
  bounds.outer = std::exp(e_folds / double(length));
  if (gap > 0) bounds.inner = std::exp(-e_folds / double(gap));
  return bounds;
}

struct SpareModes {
  std::vector<size_t> positions;  // among the poles of the fit
  Annulus bounds;                 // which the other modes meet, with room to move
  bool has_exploded = false;      // within a gap
};

// A suspect mode is spare if the fit has exploded, or if dropping it costs less than `negligible`.
template <class S>
SpareModes find_spare_modes(const Signal<S>& signal, const PoleFit<S>& fit, double negligible) {
  SpareModes spare;
  spare.has_exploded = explodes_in_a_gap(signal, fit);
  const Record<S>& record = signal.records[0];
  const Index gap = spare.has_exploded ? longest_gap(record) : leading_gap(record);
  const Annulus usual = growth_bounds(kSuspectGrowth, signal.length, gap);
  const Poles poles = fit.poles();
  const auto is_spare = [&](size_t i) {
    if (usual.contains(poles[i]) || poles.size() == 1) return false;
    if (spare.has_exploded) return true;
    return cost_of_poles(signal, without_pole(poles, i)) < fit.cost() + negligible;
  };

  spare.bounds = growth_bounds(kRestrainedGrowth, signal.length, gap);
  const double room = 1 / double(signal.length);  // one e-fold over the record
  for (size_t i = 0; i < poles.size(); ++i) {
    if (is_spare(i)) {
      spare.positions.push_back(i);
      continue;
    }
    const double modulus = std::abs(poles[i]);
    spare.bounds.inner = std::min(spare.bounds.inner, modulus * (1 - room));
    spare.bounds.outer = std::max(spare.bounds.outer, modulus * (1 + room));
  }
  return spare;
}

}  // namespace

template <class S>
BoundedFit<S> with_spare_modes_restrained(const Signal<S>& signal, BoundedFit<S> given,
                                          Progress& progress) {
  if (signal.exact > 0 || progress.stopped()) return given;
  const PoleFit<S>& fit = given.fit;
  const double negligible = noise_gain(signal, fit) + rounding_cost(fit);
  SpareModes spare = find_spare_modes(signal, fit, negligible);
  if (spare.positions.empty() || !has_white_residual(signal, fit)) return given;
  if (given.bounds.is_bounded()) spare.bounds.outer = given.bounds.outer;

  // A growing pole starts from its mirror image in the unit circle.
  Poles start = fit.poles();
  for (const size_t i : spare.positions) start[i] /= std::max(1.0, abs2(start[i]));
  const PoleSearch<S> search(signal, progress, spare.bounds, CostKind::auxiliary);
  PoleFit<S> restrained = spare.has_exploded ? search.best_fit(fit.order(), start)
                                             : PoleFit<S>(signal, start, spare.bounds);
  restrained.descend(progress, Stage::to_the_end().auxiliary());
  const double allowance = double(spare.positions.size()) * negligible;
  if (!(restrained.cost() < fit.cost() + allowance)) return given;
  return {std::move(restrained), spare.bounds};
}

template <class S>
BoundedFit<S> without_early_glitch(BoundedFit<S> given, Reach reach, Progress& progress) {
  const PoleFit<S>& fit = given.fit;
  const Signal<S>& signal = fit.signal();
  const Index gap = leading_gap(signal.records[0]);
  if (gap == 0 || !explodes_in_a_gap(signal, fit)) return given;
  const double modest = growth_bounds(kRestrainedGrowth, signal.length, gap).inner;
  const Poles glitches = glitch_poles(fit, Annulus::between(modest, kInfinity), progress);
  if (glitches.empty()) return given;

  // A true decay keeps its rate, with room to move. In any more room, the held poles would gather
  // and imitate the glitch by cancelling each other.
  Annulus bounds = given.bounds;
  bounds.inner = 1 - 1 / double(signal.length);
  const Poles poles = fit.poles();
  const double negligible = noise_gain(signal, fit);
  for (size_t i = 0; i < poles.size(); ++i) {
    const bool is_glitch = std::find(glitches.begin(), glitches.end(), poles[i]) != glitches.end();
    if (is_glitch) continue;
    const bool is_spare = cost_of_poles(signal, without_pole(poles, i)) < fit.cost() + negligible;
    if (is_spare) continue;
    bounds.inner = std::min(bounds.inner, std::pow(std::abs(poles[i]), kRoomToMove));
  }
  PoleFit<S> held = best_fit_within(signal, fit, bounds, reach, progress);
  return {std::move(held), bounds};
}

template BoundedFit<double> without_early_glitch(BoundedFit<double>, Reach, Progress&);
template BoundedFit<Complex> without_early_glitch(BoundedFit<Complex>, Reach, Progress&);
template BoundedFit<double> with_spare_modes_restrained(const Signal<double>&, BoundedFit<double>,
                                                        Progress&);
template BoundedFit<Complex> with_spare_modes_restrained(const Signal<Complex>&,
                                                         BoundedFit<Complex>, Progress&);

}  // namespace orthofit
