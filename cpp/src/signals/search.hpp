// The search for the lowest minimum of the cost over the poles.
//
// It descends from a subspace estimate. If every mode of the result is worth much more than
// anything left in the residual, that is the answer. If not, it tries other starts, and exchanges
// weak modes for those that the residual shows.
#pragma once

#include <optional>

#include "signals/pole_fit.hpp"

namespace orthofit {

template <class S>
class PoleSearch {
 public:
  // `counts` is false where the costs are not the caller's.
  PoleSearch(const Signal<S>& signal, Progress& progress, Annulus bounds = {}, bool counts = true);

  // `hint` is one more start.
  PoleFit<S> best_fit(Index order, const Poles& hint = {}) const;
  // The order of least BIC, with two parameters a pole, and a fit of it.
  Poles best_order() const;

  // A descent that stops short of the last digits.
  PoleFit<S> rough_fit(const Poles& start, Index iterations = 40) const;

 private:
  using Fits = std::vector<PoleFit<S>>;

  bool is_settled(const PoleFit<S>& fit) const;
  Poles subspace_start(Index order, const PoleFit<S>* model, bool interpolate) const;
  Fits other_starts(const PoleFit<S>& first) const;
  Fits rough_fits(const std::vector<Poles>& starts, Index iterations = 40) const;
  // Each has one more pole, or pair.
  std::vector<Poles> enlargements(const PoleFit<S>& fit, Index count) const;
  // The `count` best ways to lower the order by one or two.
  std::vector<Poles> reductions(const Poles& poles, Index by, Index count) const;
  std::vector<Poles> shaken_poles(const Poles& poles, Index count, Index seed) const;
  PoleFit<S> pruned(Poles poles, Index order) const;
  PoleFit<S> grown(Index order) const;
  PoleFit<S> after_exchanges(PoleFit<S> fit) const;
  // How many alternatives a step may try: fewer when each is dear.
  Index breadth(Index order) const;

  const Signal<S>& signal_;
  Progress& progress_;
  Annulus bounds_;
  bool counts_;
};

// Whether no mode in the residual of this fit stands out from noise.
template <class S>
bool has_white_residual(const Signal<S>& signal, const PoleFit<S>& fit);

// The fall in cost that fitting one mode to pure noise can reach.
template <class S>
double noise_gain(const Signal<S>& signal, const PoleFit<S>& fit);

// The maximum-likelihood fit of an order, or of the best order. With `init` it only descends. The
// outcome is no_solution if the exact samples cannot be met. It may change the signal's stiffness.
template <class S>
PoleFit<S> fit_poles(Signal<S>& signal, std::optional<Index> order, const Poles& init, bool stable,
                     Progress& progress, Outcome& outcome);

}  // namespace orthofit
