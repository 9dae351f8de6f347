#include "exponentials/discrete/lobes.hpp"

#include "base/threads.hpp"
#include "exponentials/discrete/lobe_scan.hpp"

namespace orthofit {
namespace {

// The numbers in this file are empirical choices.

// The widths of the beam. The first of two dropped modes is placed while the other is missing and
// distorts the scan, so its right lobe may rank as low as kJointWidth. In a fresh start all the
// others are missing.
constexpr Index kSingleWidth = 1;
constexpr Index kJointWidth = 6;
constexpr Index kFreshWidth = 12;
// A mode's own lobe, and two on each side.
constexpr Index kNeighbours = 5;
// The scan ranks whole sets of poles well. This many of them descend, for this many steps.
constexpr Index kFinalists = 6;
constexpr Index kFinalSteps = 15;
// Of the fits that grow from no poles, this many go on to single moves.
constexpr size_t kFreshStarts = 3;
// They grow from steady modes, and from ones that decay by this many e-folds over the record.
constexpr double kFreshDecay = 4;
// Rates that differ by fewer e-folds over the record than this need only one scan.
constexpr double kLikeRates = 2;
// The rate of a scan is limited to this many e-folds a sample.
constexpr double kFastestLobeRate = 1;
// Where a pair would fit, a real pole is tried only if it gains this share of the best pair's gain.
constexpr double kRealShare = 0.25;
// The single moves end after this many for each pole. Any that still help are only continuing a
// slow descent.
constexpr Index kMovesPerPole = 10;
// On side lobes above this height, two modes that are both wrong can leave a white residual.
constexpr double kHighLobe = 0.7;

// The search for ambiguous poles goes on from minima with excess cost < kDetour * margin, and from
// at most kMostVisits of them.
constexpr double kDetour = 3;
constexpr Index kMostVisits = 6;
// Tones advance alike if the mean phasor of their difference over the bursts is longer than this.
constexpr double kCoherent = 0.5;

// A set of poles in the beam, and the cost that the scan predicts for it.
struct BeamNode {
  double cost;
  Poles poles;
};

// Whether one of `others` is within half a resolution cell of the frequency of this pole.
bool shares_a_lobe(Complex pole, const Poles& others, Index length) {
  const double half_cell = kPi / double(length);
  const auto is_near = [&](Complex z) { return std::abs(std::arg(z * conj(pole))) < half_cell; };
  return std::any_of(others.begin(), others.end(), is_near);
}

// The poles that have none of `others` on their own lobe.
Poles unmatched(const Poles& poles, const Poles& others, Index length) {
  Poles result;
  for (const Complex pole : poles) {
    if (!shares_a_lobe(pole, others, length)) result.push_back(pole);
  }
  return result;
}

// Whether one of the sets has the same lobes as these poles.
bool is_among(const Poles& poles, const std::vector<Poles>& sets, Index length) {
  return std::any_of(sets.begin(), sets.end(), [&](const Poles& other) {
    return unmatched(poles, other, length).empty() && unmatched(other, poles, length).empty();
  });
}

// The beam reaches one set of lobes by several routes, of which the cheapest stands for all.
std::vector<Poles> cheapest_distinct(std::vector<BeamNode> nodes, Index count, Index length) {
  const auto is_cheaper = [](const BeamNode& a, const BeamNode& b) { return a.cost < b.cost; };
  std::stable_sort(nodes.begin(), nodes.end(), is_cheaper);
  std::vector<Poles> best;
  for (BeamNode& node : nodes) {
    if (Index(best.size()) == count) break;
    if (!is_among(node.poles, best, length)) best.push_back(std::move(node.poles));
  }
  return best;
}

// Adds the sets with one more pole than `parent` to `levels`, which has a list for each order from
// 0 to that of the fit.
template <class S>
void expand(const Signal<S>& signal, const Poles& parent, const std::vector<double>& rates,
            Index peaks, std::vector<std::vector<BeamNode>>& levels) {
  check_interrupt();
  const LobeScan<S> scan(signal, parent);
  if (!is_finite(scan.cost())) return;
  const Index parent_order = order_of<S>(parent);
  const Index room = Index(levels.size()) - 1 - parent_order;
  for (const double rate : rates) {
    const std::vector<Candidate> candidates = scan.candidates(rate, peaks);
    for (const Candidate& candidate : candidates) {
      const Index added = order_of<S>(candidate.pole);
      const bool displaces_a_pair = !has_angle<S>(candidate.pole) && room % 2 == 0;
      const bool is_weak = candidate.gain < kRealShare * candidates[0].gain;
      if (added > room || (displaces_a_pair && is_weak)) continue;
      levels[parent_order + added].push_back(
          {scan.cost() - candidate.gain, with_pole(parent, candidate.pole)});
    }
  }
}

// The rate of growth, per sample, at which to scan for this pole.
double rate_of(Complex pole) {
  return std::clamp(std::log(std::abs(pole)), -kFastestLobeRate, kFastestLobeRate);
}

void add_distinct_rate(double rate, Index length, std::vector<double>& rates) {
  const auto is_like = [&](double other) {
    return std::abs(other - rate) * double(length) < kLikeRates;
  };
  if (std::none_of(rates.begin(), rates.end(), is_like)) rates.push_back(rate);
}

// The length of the mean of exp(i angle t) over the first samples t of the bursts, from 0 to 1.
template <class S>
double burst_coherence(const Signal<S>& signal, double angle) {
  double total = 0;
  Index bursts = 0;
  for (const Record<S>& record : signal.records) {
    Complex sum = 0;
    for (Index t = 0; t < record.length; ++t) {
      const bool starts_a_burst = record.weight(t) > 0 && (t == 0 || record.weight(t - 1) == 0);
      if (!starts_a_burst) continue;
      sum += std::polar(1.0, angle * double(t));
      ++bursts;
    }
    total += std::abs(sum);
  }
  return bursts > 1 ? total / double(bursts) : 0;
}

// Whether two tones turn alike from each burst of samples to the next, whatever they do within one.
template <class S>
bool advance_alike(const Signal<S>& signal, Complex a, Complex b) {
  if (burst_coherence(signal, std::arg(a) - std::arg(b)) > kCoherent) return true;
  // A real signal has the conjugate of b too.
  return !is_complex<S> && burst_coherence(signal, std::arg(a) + std::arg(b)) > kCoherent;
}

// The bursts show only the sum of tones that advance alike, so those change their lobes together.
// No move covers more than two. So in a larger group, one ambiguous pole makes them all ambiguous.
template <class S>
Poles with_coherent_groups(const Signal<S>& signal, const Poles& ambiguous, const Poles& others) {
  Poles result = ambiguous;
  for (const Complex pole : others) {
    const auto is_alike = [&](Complex z) { return z != pole && advance_alike(signal, pole, z); };
    const auto among_ambiguous = std::count_if(ambiguous.begin(), ambiguous.end(), is_alike);
    if (among_ambiguous == 0) continue;
    const bool exceeds_two =
        among_ambiguous > 1 || std::any_of(others.begin(), others.end(), is_alike);
    if (exceeds_two) result.push_back(pole);
  }
  return result;
}

}  // namespace

template <class S>
bool LobeSearch<S>::is_final(const PoleFit<S>& fit) const {
  return search_.is_stopped() || !search_.has_doubtful_lobes(fit);
}

// Joint moves are expensive, so they are left out where the residual would reveal two wrong lobes.
template <class S>
bool LobeSearch<S>::needs_joint_moves(const PoleFit<S>& fit) const {
  if (search_.breadth(fit.order()) == 1) return false;
  return signal_.side_lobe() > kHighLobe || has_few_samples(signal_, fit) ||
         !has_white_residual(signal_, fit);
}

template <class S>
typename LobeSearch<S>::Fits LobeSearch<S>::regrown(const std::vector<Poles>& parents,
                                                    const std::vector<double>& rates, Index order,
                                                    Index width) const {
  const Index peaks = std::max(width, kFinalists);
  std::vector<std::vector<BeamNode>> levels(order + 1);
  const auto best_of = [this](std::vector<BeamNode>& level, Index count) {
    return cheapest_distinct(std::move(level), count, signal_.length);
  };
  for (const Poles& parent : parents) expand(signal_, parent, rates, peaks, levels);
  for (Index level = 1; level < order; ++level) {
    for (const Poles& parent : best_of(levels[level], width)) {
      expand(signal_, parent, rates, peaks, levels);
    }
  }
  Fits fits = search_.rough_fits(best_of(levels[order], kFinalists), kFinalSteps);
  sort_distinct(fits);
  return fits;
}

template <class S>
typename LobeSearch<S>::Fits LobeSearch<S>::replacements(const PoleFit<S>& fit,
                                                         const Move& dropped) const {
  const Poles poles = fit.poles();
  Poles kept;
  std::vector<double> rates;
  for (size_t i = 0; i < poles.size(); ++i) {
    const bool is_dropped = std::find(dropped.begin(), dropped.end(), i) != dropped.end();
    if (is_dropped) {
      add_distinct_rate(rate_of(poles[i]), signal_.length, rates);
    } else {
      kept.push_back(poles[i]);
    }
  }
  add_distinct_rate(0, signal_.length, rates);
  std::vector<Poles> parents = {kept};
  if (dropped.size() == 1) return regrown(parents, rates, fit.order(), kSingleWidth);

  // With both gone, the scan may see one blend of two modes. So each also takes its best lobes
  // beside the other, which is then chosen again.
  for (const size_t i : dropped) {
    const LobeScan<S> scan(signal_, without_pole(poles, i));
    for (const Candidate& candidate : scan.candidates(rate_of(poles[i]), kNeighbours)) {
      if (order_of<S>(candidate.pole) != order_of<S>(poles[i])) continue;
      parents.push_back(with_pole(kept, candidate.pole));
    }
  }
  return regrown(parents, rates, fit.order(), kJointWidth);
}

template <class S>
std::vector<typename LobeSearch<S>::Move> LobeSearch<S>::joint_moves(const PoleFit<S>& fit) const {
  if (!needs_joint_moves(fit)) return {};
  const Poles poles = fit.poles();
  std::vector<Move> moves;
  for (size_t i = 0; i < poles.size(); ++i) {
    for (size_t j = 0; j < i; ++j) moves.push_back({j, i});
  }
  const auto distance = [&](const Move& move) { return abs2(poles[move[0]] - poles[move[1]]); };
  const auto is_closer = [&](const Move& a, const Move& b) { return distance(a) < distance(b); };
  std::stable_sort(moves.begin(), moves.end(), is_closer);
  const size_t per_mode = size_t(search_.breadth(fit.order()) / 2);
  moves.resize(std::min(moves.size(), per_mode * poles.size()));
  return moves;
}

template <class S>
PoleFit<S> LobeSearch<S>::after_single_moves(PoleFit<S> fit) const {
  const auto best_replacement = [&](const PoleFit<S>& current,
                                    size_t position) -> std::optional<PoleFit<S>> {
    Fits others = replacements(current, {position});
    if (others.empty()) return {};
    return std::move(others.front());
  };
  const auto needs_no_move = [&](const PoleFit<S>& current) { return is_final(current); };
  const Index most_moves = kMovesPerPole * fit.order();
  return replace_poles_in_turn(std::move(fit), most_moves, best_replacement, needs_no_move);
}

template <class S>
std::optional<PoleFit<S>> LobeSearch<S>::after_a_joint_move(const PoleFit<S>& fit) const {
  for (const Move& move : joint_moves(fit)) {
    Fits others = replacements(fit, move);
    if (!others.empty() && is_lower_minimum(others.front(), fit)) return std::move(others.front());
  }
  return {};
}

template <class S>
PoleFit<S> LobeSearch<S>::after_fresh_starts(PoleFit<S> fit) const {
  const std::vector<Poles> parents = {Poles()};
  const std::vector<double> rates = {0, -kFreshDecay / double(signal_.length)};
  Fits fresh = regrown(parents, rates, fit.order(), kFreshWidth);
  const size_t count = std::min(kFreshStarts, fresh.size());
  for (size_t i = 0; i < count && !is_final(fit); ++i) {
    PoleFit<S> other = after_single_moves(std::move(fresh[i]));
    if (is_lower_minimum(other, fit)) fit = std::move(other);
  }
  return fit;
}

template <class S>
PoleFit<S> LobeSearch<S>::after_all_moves(PoleFit<S> fit) const {
  fit = after_single_moves(std::move(fit));
  if (is_final(fit) || !needs_joint_moves(fit)) return fit;
  fit = after_fresh_starts(std::move(fit));
  for (Index round = 0; round < fit.order() && !is_final(fit); ++round) {
    std::optional<PoleFit<S>> lower = after_a_joint_move(fit);
    if (!lower) break;
    fit = after_single_moves(std::move(*lower));
  }
  return fit;
}

template <class S>
std::vector<typename LobeSearch<S>::Move> LobeSearch<S>::moves_of(const PoleFit<S>& fit,
                                                                  const Poles& wanted) const {
  const Poles poles = fit.poles();
  std::vector<Move> moves = joint_moves(fit);
  for (size_t i = 0; i < poles.size(); ++i) moves.push_back({i});
  const auto is_wanted = [&](size_t i) { return shares_a_lobe(poles[i], wanted, signal_.length); };
  const auto is_unwanted = [&](const Move& move) {
    return std::none_of(move.begin(), move.end(), is_wanted);
  };
  moves.erase(std::remove_if(moves.begin(), moves.end(), is_unwanted), moves.end());
  return moves;
}

// Another minimum may differ from the fit in more modes than one move changes. So this is a
// best-first search, in which the moves go on from the cheapest of the minima that they reach.
template <class S>
Poles LobeSearch<S>::ambiguous_poles(const PoleFit<S>& fit, double margin) const {
  const Index length = signal_.length;
  Poles certain = fit.poles();  // those on a lobe of every minimum within the margin
  std::vector<Poles> seen = {certain};
  Fits waiting = {fit};
  const auto take_in = [&](PoleFit<S>& minimum) {
    const Poles poles = minimum.poles();
    const double excess = minimum.cost() - fit.cost();
    if (excess < margin) {
      const Poles lacking = unmatched(certain, poles, length);
      certain = unmatched(certain, lacking, length);
    }
    const bool is_worth_a_visit = excess < kDetour * margin && !is_among(poles, seen, length);
    if (!is_worth_a_visit) return;
    seen.push_back(poles);
    waiting.push_back(std::move(minimum));
  };
  for (Index visits = 0; visits < kMostVisits && !waiting.empty(); ++visits) {
    sort_distinct(waiting);
    const PoleFit<S> visited = std::move(waiting.front());
    waiting.erase(waiting.begin());
    for (const Move& move : moves_of(visited, certain)) {
      for (PoleFit<S>& minimum : replacements(visited, move)) take_in(minimum);
    }
  }
  const Poles ambiguous = unmatched(fit.poles(), certain, length);
  return with_coherent_groups(signal_, ambiguous, certain);
}

template class LobeSearch<double>;
template class LobeSearch<Complex>;

}  // namespace orthofit
