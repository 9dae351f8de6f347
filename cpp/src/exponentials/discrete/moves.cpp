// The moves of PoleSearch that change the set of modes: adding, dropping and exchanging them. The
// numbers in this file are empirical unless a reason is given.

#include "base/orders.hpp"
#include "base/threads.hpp"

#include "exponentials/discrete/scan.hpp"
#include "exponentials/discrete/search.hpp"

namespace orthofit {
namespace {

// A rough descent pauses when a step promises at most kSamePoleMinimum of the cost, and also at
// most kIndecisiveGain of one sample's share of it. Such a step decides nothing.
constexpr double kIndecisiveGain = 0.01;
// The limits on the steps of a descent: before a mode is dropped, after one is added, and after
// an exchange.
constexpr Index kPruningSteps = 6;
constexpr Index kGrowingSteps = 8;
constexpr Index kExchangeSteps = 20;

// A move tries kFullBreadth alternatives if one evaluation of the cost takes fewer than
// kCheapOperations, half as many if it takes fewer than kCostlyOperations, and otherwise one.
constexpr Index kFullBreadth = 4;
constexpr double kCheapOperations = 3e5;
constexpr double kCostlyOperations = 1e7;

// The copy of a doubled pole decays faster than the pole, by at most this many e-folds a sample.
constexpr double kLargestSplit = 0.5;
// A pair may turn into a real pole, beside another real one being dropped, if
// |real part| > kNearlyReal * imaginary part.
constexpr double kNearlyReal = 2;
// A mode is short enough for gaps to hide its sign if |log |pole|^2| > kShortMode. Its energy then
// changes by a factor of e within ten samples.
constexpr double kShortMode = 0.1;

// An exchange is kept if gain > kKeptGain * cost. Another round follows if the gain also exceeds
// kDecisiveGain of one sample's share of the cost, up to order + kExtraRounds rounds.
constexpr double kKeptGain = 1e-6;
constexpr double kDecisiveGain = 0.2;
constexpr Index kExtraRounds = 2;
// For each mode that it adds, an exchange tries at most this many ways to drop one.
constexpr Index kMostRemovals = 2;

// The positions of the `count` cheapest sets of poles, by rising cost. Equal ones keep their order.
template <class S>
std::vector<Index> cheapest_positions(const Signal<S>& signal, const std::vector<Poles>& sets,
                                      Index count) {
  if (sets.size() == 1) return {0};
  const Index size = Index(sets.size());

  std::vector<double> costs;
  for (const Poles& poles : sets) {
    check_interrupt();
    costs.push_back(cost_of_poles(signal, poles));
  }
  std::vector<Index> positions = order_by(size, [&](Index i) { return costs[i]; });
  positions.resize(std::min(size, count));
  return positions;
}

// A pole near this one that the record can tell from it.
Complex split_from(Complex pole, Index length) {
  const double resolution = std::max(1 / double(length), std::abs(1 - std::abs(pole)) / 2);
  return pole * std::exp(-std::min(resolution, kLargestSplit));
}

// The pair at position i gives way to one real pole of its modulus, which goes last.
Poles with_pair_made_real(const Poles& poles, size_t i) {
  const double real_pole = std::copysign(std::abs(poles[i]), poles[i].real());
  return with_pole(without_pole(poles, i), real_pole);
}

// Appends the ways to lower the order by two of which dropping the real pole i is one half.
template <class S>
void append_joint_reductions(const Poles& poles, size_t i, std::vector<Poles>& reduced) {
  for (size_t j = 0; j < poles.size(); ++j) {
    if (!is_pole_pair<S>(poles[j])) {
      if (j > i) reduced.push_back(without_pole(without_pole(poles, j), i));
    } else if (std::abs(poles[j].real()) > kNearlyReal * poles[j].imag()) {
      const size_t shifted = i > j ? i - 1 : i;
      reduced.push_back(without_pole(with_pair_made_real(poles, j), shifted));
    }
  }
}

// The `count` best ways to lower the order by one or two.
template <class S>
std::vector<Poles> reductions(const Signal<S>& signal, const Poles& poles, Index by, Index count) {
  std::vector<Poles> reduced;
  for (size_t i = 0; i < poles.size(); ++i) {
    const Index order = order_of<S>(poles[i]);
    if (order == by) {
      reduced.push_back(without_pole(poles, i));
    } else if (order > by) {
      reduced.push_back(with_pair_made_real(poles, i));
    } else {
      append_joint_reductions<S>(poles, i, reduced);
    }
  }
  std::vector<Poles> best;
  for (const Index i : cheapest_positions(signal, reduced, count)) {
    best.push_back(std::move(reduced[i]));
  }
  return best;
}

// Gaps can hide whether a mode that lasts only a few samples alternates in sign. This appends the
// poles with each such one negated in turn.
template <class S>
void append_sign_changes(const Poles& poles, std::vector<Poles>& starts) {
  for (size_t i = 0; i < poles.size(); ++i) {
    const bool is_short = std::abs(std::log(abs2(poles[i]))) > kShortMode;
    if (!is_short) continue;
    Poles& changed = starts.emplace_back(poles);
    changed[i] = is_complex<S> ? -poles[i] : -std::conj(poles[i]);
  }
}

// The poles without the weakest of each cluster, where dropping it alone raises the cost by less
// than `negligible`. Two poles of a cluster may each stand in for the other, so both cannot go.
template <class S>
Poles strong_poles(const Signal<S>& signal, const Projection<S>& fit, double negligible) {
  const Poles poles = fit.poles();
  const std::vector<std::optional<double>> rises = fit.contributions();
  Poles strong;
  size_t first = 0;  // the position of the cluster's first pole
  for (size_t i = 0; i < rises.size(); ++i) {
    check_interrupt();
    Poles members = fit.clusters[i].poles;
    std::vector<double> own;
    for (size_t j = 0; j < members.size(); ++j) {
      own.push_back(rises[i] ? *rises[i]
                             : cost_of_poles(signal, without_pole(poles, first + j)) - fit.cost);
    }
    first += members.size();
    const auto weakest = std::min_element(own.begin(), own.end());
    if (*weakest < negligible) members = without_pole(members, weakest - own.begin());
    strong.insert(strong.end(), members.begin(), members.end());
  }
  return strong;
}

}  // namespace

template <class S>
void descend_far_enough(const Signal<S>& signal, PoleFit<S>& fit, CostKind cost_kind,
                        Progress& progress) {
  fit.descend(progress, Stage::steps(PoleSearch<S>::kRoughSteps).with(cost_kind));
  const double indecisive = kIndecisiveGain / double(signal.observed);
  fit.descend(progress, Stage::to_the_end().until(indecisive).with(cost_kind));
}

template <class S>
Index PoleSearch<S>::breadth(Index order) const {
  const double samples = double(signal_.length * Index(signal_.records.size()));
  double operations = samples * abs2(double(order + 2));
  if (is_complex<S>) operations *= kRealProductsPerComplex;
  if (operations < kCheapOperations) return kFullBreadth;
  if (operations < kCostlyOperations) return kFullBreadth / 2;
  return 1;
}

template <class S>
Stage PoleSearch<S>::rough_stage(Index steps) const {
  const double tolerance = std::min(kSamePoleMinimum, kIndecisiveGain / double(signal_.observed));
  const CostKind kind = steps >= kReportedSteps ? cost_kind_ : CostKind::auxiliary;
  return Stage::steps(steps).until(tolerance).with(kind);
}

template <class S>
PoleFit<S> PoleSearch<S>::rough_fit(const Poles& start, Index steps) const {
  PoleFit<S> fit(signal_, start, bounds_);
  fit.descend(progress_, rough_stage(steps));
  return fit;
}

template <class S>
typename PoleSearch<S>::Fits PoleSearch<S>::rough_fits(const std::vector<Poles>& starts,
                                                       Index steps) const {
  constexpr double kWorthThreads = kInfinity;  // the operations; any descent repays a thread
  std::vector<std::optional<PoleFit<S>>> found(starts.size());
  for_each_start(Index(starts.size()), kWorthThreads, progress_,
                 [&](Index i) { found[i] = rough_fit(starts[i], steps); });
  Fits fits;
  for (std::optional<PoleFit<S>>& fit : found) fits.push_back(std::move(*fit));
  return fits;
}

template <class S>
std::vector<Poles> PoleSearch<S>::enlargements(const PoleFit<S>& fit, Index count) const {
  const Poles poles = fit.poles();
  std::vector<Poles> larger;
  const std::vector<Candidate> candidates =
      ResidualScan<S>(signal_, fit.projection()).candidates(count, bounds_.outer);
  for (const Candidate& candidate : candidates) larger.push_back(with_pole(poles, candidate.pole));

  // One pole may stand for two close ones, which the scan does not show. So half as many poles are
  // doubled. At a minimum the residual is orthogonal to t z^t already, so it takes the t^2 z^t of a
  // triple pole to tell which.
  std::vector<Poles> tripled;
  for (const Complex pole : poles) tripled.push_back(with_pole(with_pole(poles, pole), pole));
  for (const Index i : cheapest_positions(signal_, tripled, (count + 1) / 2)) {
    larger.push_back(with_pole(poles, split_from(poles[i], signal_.length)));
  }
  return larger;
}

template <class S>
Poles PoleSearch<S>::best_reduction(const Poles& poles, Index by) const {
  return reductions(signal_, poles, by, 1).at(0);
}

template <class S>
PoleFit<S> PoleSearch<S>::pruned(Poles poles, Index order) const {
  while (order_of<S>(poles) > order) {
    const Index by = std::min(order_of<S>(poles) - order, kOrderOfOscillation<S>);
    poles = best_reduction(rough_fit(poles, kPruningSteps).poles(), by);
  }
  return rough_fit(poles);
}

template <class S>
PoleFit<S> PoleSearch<S>::grown(Index order) const {
  const auto gains_less = [](const Candidate& a, const Candidate& b) {
    return gain_per_order<S>(a) < gain_per_order<S>(b);
  };
  Projection<S> so_far;
  while (so_far.order < order) {
    const std::vector<Candidate> candidates =
        ResidualScan<S>(signal_, so_far).candidates(1, bounds_.outer);
    const Candidate& best = *std::max_element(candidates.begin(), candidates.end(), gains_less);
    so_far = rough_fit(with_pole(so_far.poles(), best.pole), kGrowingSteps).projection();
  }
  return pruned(so_far.poles(), order);  // a last pair may have overshot the order
}

// An exchange adds a mode, descends, and drops the one that is then missed least.
template <class S>
std::vector<Poles> PoleSearch<S>::exchanges(const PoleFit<S>& fit, Index additions) const {
  const Index removals = std::min(additions, kMostRemovals);
  std::vector<Poles> starts;
  for (const PoleFit<S>& larger : rough_fits(enlargements(fit, additions), kGrowingSteps)) {
    if (!(larger.cost() < fit.cost())) continue;
    const Index excess = larger.order() - fit.order();
    for (Poles& poles : reductions(signal_, larger.poles(), excess, removals)) {
      starts.push_back(std::move(poles));
    }
  }
  if (signal_.has_weights()) append_sign_changes<S>(fit.poles(), starts);
  return starts;
}

template <class S>
PoleFit<S> PoleSearch<S>::after_an_exchange(PoleFit<S> fit, Index additions) const {
  const std::vector<Poles> starts = exchanges(fit, additions);
  if (starts.empty()) return fit;
  PoleFit<S> best = cheapest(rough_fits(starts, kExchangeSteps));
  const bool is_kept = fit.cost() - best.cost() > kKeptGain * fit.cost();
  return is_kept ? std::move(best) : std::move(fit);
}

template <class S>
PoleFit<S> PoleSearch<S>::after_exchanges(PoleFit<S> fit) const {
  const Index most_rounds = fit.order() + kExtraRounds;
  for (Index round = 0; round < most_rounds; ++round) {
    if (!is_finite(fit.cost()) || progress_.stopped()) break;
    const double before = fit.cost();
    const Index additions = breadth(fit.order());
    fit = after_an_exchange(std::move(fit), additions);
    const double gain = before - fit.cost();
    const bool is_decisive = gain > kDecisiveGain * fit.cost() / double(signal_.observed);
    if (!is_decisive || is_settled(fit)) break;
  }
  return fit;
}

template <class S>
PoleFit<S> PoleSearch<S>::without_weak_modes(PoleFit<S> fit) const {
  while (fit.poles().size() > 1 && is_finite(fit.cost())) {
    const double negligible = noise_gain(signal_, fit) + rounding_cost(fit);
    const Poles strong = strong_poles(signal_, fit.projection(), negligible);
    if (strong.empty() || strong.size() == fit.poles().size()) break;
    fit = rough_fit(strong, kPruningSteps);
  }
  return fit;
}

// The members of PoleSearch are instantiated in search.cpp, which is compiled after this file.
#define ORTHOFIT_INSTANTIATE(S) \
  template void descend_far_enough(const Signal<S>&, PoleFit<S>&, CostKind, Progress&);
ORTHOFIT_INSTANTIATE(double)
ORTHOFIT_INSTANTIATE(Complex)

}  // namespace orthofit
