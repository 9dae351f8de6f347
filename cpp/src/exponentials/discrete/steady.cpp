#include "exponentials/discrete/steady.hpp"

#include "base/threads.hpp"
#include "exponentials/discrete/scan.hpp"
#include "exponentials/discrete/search.hpp"

namespace orthofit {
namespace {

// The steps of a descent that only has to rank its start among others. An empirical choice.
constexpr Index kRankingSteps = 15;
// The exchanges end after this many for each tone. Any that still help are only continuing a slow
// descent.
constexpr Index kExchangesPerTone = 4;
// A constant is approximated by a tone that turns by this many radians over the record. The descent
// may then slow it further.
constexpr double kSlowTurn = 1;

class ToneSearch {
 public:
  using Fit = PoleFit<double>;

  ToneSearch(const Signal<double>& signal, Index order, Progress& progress)
      : signal_(signal),
        order_(order),
        search_(signal, progress, Annulus::unit_circle(), CostKind::auxiliary) {}

  // Adds the best tone until the order is reached.
  Fit grown(const Poles& poles) const {
    if (order_of<double>(poles) == order_) return search_.rough_fit(poles);
    Fit fit = with_best_tone(poles);
    while (fit.order() < order_ && is_finite(fit.cost())) fit = with_best_tone(fit.poles());
    return fit;
  }

  // Replaces one tone at a time, while that helps.
  Fit after_exchanges(Fit fit) const {
    const auto exchange = [&](const Fit& current, size_t position) -> std::optional<Fit> {
      const Poles poles = current.poles();
      const bool is_held = !is_pole_pair<double>(poles[position]);
      if (is_held) return {};
      return with_best_tone(without_pole(poles, position));
    };
    const auto is_final = [](const Fit&) { return false; };
    const Index most_moves = kExchangesPerTone * Index(fit.poles().size());
    return replace_poles_in_turn(std::move(fit), most_moves, exchange, is_final);
  }

 private:
  // A real pole, at either end of the spectrum, becomes the tone beside it.
  Complex tone_at(Complex pole) const {
    const double margin = kSlowTurn / double(signal_.length);
    const double angle = std::clamp(std::abs(std::arg(pole)), margin, kPi - margin);
    return std::polar(1.0, angle);
  }

  // The breadth(order) highest peaks of the residual, with the real poles ranked among the others.
  std::vector<Candidate> highest_peaks(const Projection<double>& fit) const {
    const Index count = search_.breadth(order_);
    std::vector<Candidate> peaks = ResidualScan<double>(signal_, fit).undamped_candidates(count);
    const auto is_higher = [](const Candidate& a, const Candidate& b) { return a.gain > b.gain; };
    std::stable_sort(peaks.begin(), peaks.end(), is_higher);
    peaks.resize(std::min(peaks.size(), size_t(count)));
    return peaks;
  }

  Fit with_best_tone(const Poles& poles) const {
    check_interrupt();
    Projection<double> so_far;
    if (!poles.empty()) so_far = search_.rough_fit(poles, kRankingSteps).projection();
    std::vector<Poles> starts;
    for (const Candidate& peak : highest_peaks(so_far)) {
      starts.push_back(with_pole(so_far.poles(), tone_at(peak.pole)));
    }
    return cheapest(search_.rough_fits(starts, kRankingSteps));
  }

  const Signal<double>& signal_;
  Index order_;
  PoleSearch<double> search_;
};

// The held poles, and as many pairs of the hint as the order has room for.
Poles with_hinted_pairs(Poles poles, const Poles& hint, Index order) {
  for (const Complex pole : hint) {
    if (is_pole_pair<double>(pole) && order_of<double>(poles) < order) poles.push_back(pole);
  }
  return poles;
}

}  // namespace

PoleFit<double> steady_tones(const Signal<double>& signal, const Poles& held, Index count,
                             const Poles& hint) {
  const Index order = Index(held.size()) + 2 * count;
  Progress progress = Progress::unwatched();
  const ToneSearch search(signal, order, progress);

  std::vector<PoleFit<double>> fits = {search.grown(held)};
  const Poles hinted = with_hinted_pairs(held, hint, order);
  if (hinted.size() > held.size()) fits.push_back(search.grown(hinted));
  sort_distinct(fits);
  for (PoleFit<double>& fit : fits) {
    if (is_finite(fit.cost())) fit = search.after_exchanges(std::move(fit));
  }
  return cheapest(std::move(fits));
}

}  // namespace orthofit
