#include "signals/lobes.hpp"

#include "core/threads.hpp"
#include "signals/lobe_scan.hpp"

namespace orthofit {
namespace {

// The first of two dropped modes is placed while the other still distorts the scan, so its right
// lobe may rank as low as this.
constexpr Index kBeamWidth = 12;
// The scan ranks whole sets of poles well. This many of them descend, for this many steps.
constexpr Index kFinalists = 6;
constexpr Index kFinalSteps = 15;
// Of the fits that grow from nothing, this many go on to single moves.
constexpr size_t kFreshStarts = 3;
// They grow from steady modes, and from ones that decay by this many e-folds over the record.
constexpr double kFreshDecay = 4;
// Rates that differ by fewer e-folds over the record than this need only one scan.
constexpr double kLikeRates = 2;
// A mode that changes by more e-folds a sample than this is scanned as one that does not.
constexpr double kFastestRate = 1;
// Where a pair would fit, a real pole is tried only if it gains this share of the best pair's gain.
constexpr double kRealShare = 0.25;
// Moves that still help after this many for each pole are creeping along a valley.
constexpr Index kMovesPerPole = 10;

// On side lobes above this height, two modes that are both wrong can leave a white residual.
constexpr double kHighLobe = 0.7;

// A set of poles, and the cost that the scan expects of it.
struct Offer {
  double cost;
  Poles poles;
};

std::vector<Poles> cheapest(std::vector<Offer> offers, Index count) {
  std::stable_sort(offers.begin(), offers.end(), [](auto& a, auto& b) { return a.cost < b.cost; });
  std::vector<Poles> best;
  for (Index i = 0; i < std::min(count, Index(offers.size())); ++i)
    best.push_back(std::move(offers[i].poles));
  return best;
}

// Takes the first of `others` if it is a lower minimum.
template <class S>
bool improve(PoleFit<S>& fit, std::vector<PoleFit<S>> others) {
  if (others.empty() || !(others[0].cost() * (1 + kSameMinimum) < fit.cost())) return false;
  fit = std::move(others[0]);
  return true;
}

}  // namespace

template <class S>
bool LobeSearch<S>::is_final(const PoleFit<S>& fit) const {
  return search_.is_stopped() || !search_.has_doubtful_lobes(fit);
}

// They are dear, so they are left out where the residual rules out a wrong lobe of this height.
template <class S>
bool LobeSearch<S>::needs_joint_moves(const PoleFit<S>& fit) const {
  if (search_.breadth(fit.projection().order) == 1) return false;
  return signal_.side_lobe() > kHighLobe || has_few_samples(signal_, fit) ||
         !has_white_residual(signal_, fit);
}

template <class S>
typename LobeSearch<S>::Fits LobeSearch<S>::regrown(const Poles& kept,
                                                    const std::vector<double>& rates, Index order,
                                                    Index width) const {
  std::vector<std::vector<Offer>> offers(order + 1);  // by their order
  const auto offer_children = [&](const Poles& parent) {
    check_interrupt();
    const LobeScan<S> scan(signal_, parent);
    if (!is_finite(scan.cost())) return;
    const Index room = order - order_of<S>(parent);
    for (const double rate : rates) {
      const std::vector<Candidate> candidates = scan.candidates(rate, std::max(width, kFinalists));
      for (const Candidate& c : candidates) {
        const Index size = order_of<S>(c.pole);
        const bool splits_a_pair = !is_complex<S> && size == 1 && room % 2 == 0;
        if (size > room || (splits_a_pair && c.gain < kRealShare * candidates[0].gain)) continue;
        Poles child = parent;
        child.push_back(c.pole);
        offers[order - room + size].push_back({scan.cost() - c.gain, std::move(child)});
      }
    }
  };
  offer_children(kept);
  for (Index level = order_of<S>(kept) + 1; level < order; ++level) {
    for (const Poles& parent : cheapest(std::move(offers[level]), width)) offer_children(parent);
  }
  Fits fits = search_.rough_fits(cheapest(std::move(offers[order]), kFinalists), kFinalSteps);
  sort_distinct(fits);
  return fits;
}

template <class S>
typename LobeSearch<S>::Fits LobeSearch<S>::replacements(const PoleFit<S>& fit,
                                                         const Modes& dropped) const {
  std::vector<double> rates;
  const auto add_rate = [&](double rate) {
    const auto is_like = [&](double other) {
      return std::abs(other - rate) * double(signal_.length) < kLikeRates;
    };
    if (std::none_of(rates.begin(), rates.end(), is_like)) rates.push_back(rate);
  };
  const Poles poles = fit.poles();
  Poles kept;
  for (size_t i = 0; i < poles.size(); ++i) {
    if (std::count(dropped.begin(), dropped.end(), i)) {
      add_rate(std::clamp(std::log(std::abs(poles[i])), -kFastestRate, kFastestRate));
    } else {
      kept.push_back(poles[i]);
    }
  }
  add_rate(0);
  return regrown(kept, rates, fit.projection().order, dropped.size() > 1 ? kBeamWidth : 1);
}

template <class S>
std::vector<typename LobeSearch<S>::Modes> LobeSearch<S>::pairs(const PoleFit<S>& fit) const {
  if (!needs_joint_moves(fit)) return {};
  const Poles poles = fit.poles();
  std::vector<Modes> all;
  for (size_t i = 0; i < poles.size(); ++i) {
    for (size_t j = 0; j < i; ++j) all.push_back({j, i});
  }
  const auto distance = [&](const Modes& pair) { return abs2(poles[pair[0]] - poles[pair[1]]); };
  std::stable_sort(all.begin(), all.end(),
                   [&](const Modes& a, const Modes& b) { return distance(a) < distance(b); });
  const size_t per_mode = size_t(search_.breadth(fit.projection().order) / 2);
  all.resize(std::min(all.size(), per_mode * poles.size()));
  return all;
}

template <class S>
PoleFit<S> LobeSearch<S>::after_single_moves(PoleFit<S> fit) const {
  const Index most = kMovesPerPole * fit.projection().order;
  size_t futile = 0;  // moves since the last that helped
  for (Index move = 0; move < most && futile < fit.poles().size(); ++move) {
    if (futile == 0 && is_final(fit)) break;
    const size_t mode = size_t(move) % fit.poles().size();
    futile = improve(fit, replacements(fit, {mode})) ? 0 : futile + 1;
  }
  return fit;
}

template <class S>
bool LobeSearch<S>::improve_a_pair(PoleFit<S>& fit) const {
  for (const Modes& pair : pairs(fit)) {
    if (improve(fit, replacements(fit, pair))) return true;
  }
  return false;
}

template <class S>
PoleFit<S> LobeSearch<S>::after_all_moves(PoleFit<S> fit) const {
  const Index order = fit.projection().order;
  fit = after_single_moves(std::move(fit));
  if (is_final(fit) || !needs_joint_moves(fit)) return fit;

  Fits fresh = regrown({}, {0, -kFreshDecay / double(signal_.length)}, order, kBeamWidth);
  for (size_t i = 0; i < std::min(kFreshStarts, fresh.size()) && !is_final(fit); ++i)
    improve(fit, {after_single_moves(std::move(fresh[i]))});

  for (Index round = 0; round < order && !is_final(fit) && improve_a_pair(fit); ++round)
    fit = after_single_moves(std::move(fit));
  return fit;
}

template <class S>
Poles LobeSearch<S>::ambiguous_poles(const PoleFit<S>& fit, double bound) const {
  const Poles poles = fit.poles();
  const double half_cell = kPi / double(signal_.length);
  Poles ambiguous;
  const auto compare_with = [&](const Poles& others) {
    for (const Complex pole : poles) {
      const auto is_near = [&](Complex z) {
        return std::abs(std::arg(z * conj(pole))) < half_cell;
      };
      if (std::none_of(others.begin(), others.end(), is_near)) ambiguous.push_back(pole);
    }
  };
  std::vector<Modes> moves = pairs(fit);
  for (size_t i = 0; i < poles.size(); ++i) moves.push_back({i});
  for (const Modes& dropped : moves) {
    for (const PoleFit<S>& rival : replacements(fit, dropped)) {
      if (rival.cost() < bound) compare_with(rival.poles());
    }
  }
  return ambiguous;
}

template class LobeSearch<double>;
template class LobeSearch<Complex>;

}  // namespace orthofit
