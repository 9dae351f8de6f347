// The maximum-likelihood fit in Gaussian noise: a search for the lowest minimum of the weighted
// cost over the poles.
//
// It descends from a subspace estimate. If every mode of the result is worth much more than
// anything left in the residual, the fit is settled and is the answer. If not, it tries other
// starts, and exchanges weak modes for those that the residual shows. Where gaps leave a doubt
// about a frequency, LobeSearch follows. If the residual is only noise, one exchange may do.
//
// search.cpp has the starts, moves.cpp the changes to the set of modes, and diagnostics.cpp the
// decision to stop.
#pragma once

#include <optional>

#include "exponentials/discrete/diagnostics.hpp"
#include "optim/multistart.hpp"

namespace orthofit {

template <class S>
class PoleSearch {
 public:
  using Fits = std::vector<PoleFit<S>>;

  // A record of more samples than this is long. Its search starts from the fit of its beginning,
  // and scans its residual in segments of this length, which keeps the time linear.
  static constexpr Index kLongRecord = 16384;
  // The usual limit on the steps of a rough descent. It is an empirical choice.
  static constexpr Index kRoughSteps = 40;
  // The limit for the starts of each order, while the order is being chosen.
  static constexpr Index kScreeningSteps = 12;
  // A descent with a lower limit than this only screens its start, and the callback is not shown
  // its costs.
  static constexpr Index kReportedSteps = 15;

  // The signal and the progress must outlive it.
  PoleSearch(const Signal<S>& signal, Progress& progress, Annulus bounds = {},
             CostKind cost_kind = CostKind::callers);

  // Says that the fit is to be the estimate that the data supports, and not the lowest minimum at
  // any price. The first descents may then be those of steady_fit() in growth.hpp, and the search
  // is brief if all that is left to choose is which peak of the noise a spare mode fits.
  void seek_an_estimate() { seeks_an_estimate_ = true; }

  // `hint` is one more start.
  PoleFit<S> best_fit(Index order, const Poles& hint = {}) const;
  // The rough fit from which best_fit() would go on.
  PoleFit<S> first_fit_of_order(Index order) const {
    return std::move(first_fits(order, {}).front());
  }
  // The search from this fit alone.
  PoleFit<S> improved(PoleFit<S> fit) const;

  // A descent that stops short of the last digits.
  PoleFit<S> rough_fit(const Poles& start, Index steps = kRoughSteps) const;
  // The same for several starts, in parallel.
  Fits rough_fits(const std::vector<Poles>& starts, Index steps) const;

  // ESPRIT on the signal, with its gaps filled from `model`, or by the mean if that is null.
  Poles subspace_start(Index order, const PoleFit<S>* model = nullptr) const;
  // Drops the weakest modes until the order is reached.
  PoleFit<S> pruned(Poles poles, Index order) const;
  // Drops the modes that are worth no more than a peak of the noise, many at a time.
  PoleFit<S> without_weak_modes(PoleFit<S> fit) const;

  const Signal<S>& signal() const { return signal_; }
  bool is_stopped() const { return progress_.stopped(); }
  // The least gain that the residual would show if a mode of this fit were on the wrong side lobe.
  // Infinite if there are no such lobes.
  double wrong_lobe_gain(const PoleFit<S>& fit) const;
  // Whether a mode of this fit could be on a side lobe without the residual revealing it.
  bool has_doubtful_lobes(const PoleFit<S>& fit) const;
  // How many alternatives a move may try: 4, 2 or 1, as the work of a descent grows.
  Index breadth(Index order) const;

 private:
  class Restarts;

  bool is_long() const { return signal_.length > kLongRecord; }
  bool has_side_lobes() const;
  // The least that the cost would rise if one mode were dropped, or 0 if that is not known.
  double weakest_mode(const PoleFit<S>& fit) const;
  // Whether there is no lower minimum to look for.
  bool is_settled(const PoleFit<S>& fit) const;
  // Whether no other minimum can be lower than this fit by more than a peak of the noise.
  bool leaves_only_noise(const PoleFit<S>& fit) const;

  // ESPRIT on the signal, with its gaps interpolated.
  Poles interpolated_start(Index order) const;
  // The poles of the beginning of a long record, if that has enough samples.
  std::optional<Poles> start_from_beginning(Index order) const;
  // How far a rough descent goes.
  Stage rough_stage(Index steps) const;
  PoleFit<S> first_fit(const Poles& start, Index steps = kRoughSteps) const;
  // The distinct fits from the starts that every search tries, best first.
  Fits first_fits(Index order, const Poles& hint) const;

  // The search from those.
  PoleFit<S> best_fit_from(Fits first) const;

  // Sets of poles with one more pole or pair than the fit. `count` come from its residual.
  std::vector<Poles> enlargements(const PoleFit<S>& fit, Index count) const;
  // The best way to lower the order by one or two.
  Poles best_reduction(const Poles& poles, Index by) const;

  // Adds the best mode of the residual, from none, until the order is reached.
  PoleFit<S> grown(Index order) const;
  // Sets of poles of the fit's order in which one mode has been exchanged.
  // They add one of the `additions` best modes of its residual.
  std::vector<Poles> exchanges(const PoleFit<S>& fit, Index additions) const;
  // The better of the fit and of the best of those.
  PoleFit<S> after_an_exchange(PoleFit<S> fit, Index additions) const;
  PoleFit<S> after_exchanges(PoleFit<S> fit) const;

  const Signal<S>& signal_;
  Progress& progress_;
  Annulus bounds_;
  CostKind cost_kind_;
  bool seeks_an_estimate_ = false;
  double side_lobe_;  // the signal's, which is read here before any thread needs it
};

// Descends to the minimum, or along a flat valley until its steps decide nothing.
template <class S>
void descend_far_enough(const Signal<S>& signal, PoleFit<S>& fit, CostKind cost_kind,
                        Progress& progress);

// Rough fits of one order that end at the same minimum have costs within this share of each other.
// It is the tolerance at which their descents pause.
constexpr double kSamePoleMinimum = 1e-5;

template <class S>
bool is_lower_minimum(const PoleFit<S>& fit, const PoleFit<S>& other) {
  return fit.cost() * (1 + kSamePoleMinimum) < other.cost();
}

// Cyclic local search. replace(fit, position) may give a fit with another pole in that position,
// which is kept if it is a lower minimum. The search ends at a fit that is_final(), when every
// position has failed, or after `most_moves`.
template <class Fit, class Replace, class IsFinal>
Fit replace_poles_in_turn(Fit fit, Index most_moves, const Replace& replace,
                          const IsFinal& is_final) {
  size_t failures = 0;  // moves since the last that helped
  for (Index move = 0; move < most_moves && failures < fit.poles().size(); ++move) {
    const bool is_new_fit = failures == 0;
    if (is_new_fit && is_final(fit)) break;

    std::optional<Fit> other = replace(fit, size_t(move) % fit.poles().size());
    if (other && is_lower_minimum(*other, fit)) {
      fit = std::move(*other);
      failures = 0;
    } else {
      ++failures;
    }
  }
  return fit;
}

// By rising cost, with one fit for each minimum.
template <class S>
void sort_distinct(std::vector<PoleFit<S>>& fits) {
  sort_distinct(fits, [](const PoleFit<S>& fit, const PoleFit<S>& other) {
    return costs_agree(fit.cost(), other.cost(), kSamePoleMinimum);
  });
}

// Where a fit begins. Without poles it searches.
struct PoleStart {
  Poles poles;
  bool is_hint = false;            // they are one more start of a search, and not the only one
  bool seeks_an_estimate = false;  // see PoleSearch::seek_an_estimate

  bool leads_to_a_search() const { return poles.empty() || is_hint; }
};

// The maximum-likelihood fit of an order. The outcome is no_solution if the exact samples cannot be
// met. It may change the signal's stiffness.
template <class S>
PoleFit<S> fit_poles(Signal<S>& signal, Index order, const PoleStart& start, const Annulus& bounds,
                     Progress& progress, Outcome& outcome);

// The signal with its exact samples as light as they are when a search begins.
template <class S>
Signal<S> with_soft_exact_samples(Signal<S> signal);

template <class S>
bool meets_exact_samples(const Signal<S>& signal, const PoleFit<S>& fit);

// The memory of the subspace estimate from which such a search starts.
template <class S>
double pole_search_bytes(Index length, Index order);

}  // namespace orthofit
