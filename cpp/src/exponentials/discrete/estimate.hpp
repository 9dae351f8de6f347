// The estimate that the data supports: the least-squares fit of one record, with the noise deciding
// its order, which of its modes are real, and which of them may grow.
//
// The fit is the plain least-squares one wherever the noise does not speak against it. In
// stationary noise that is nearly as accurate as generalised least squares, and it does not depend
// on the noise model being right. So coloured noise changes the fit only in these ways:
//
// - A mode that merely follows the noise where it is loud gives way to one that stands out from the
//   noise where it is quiet.
// - If plain least squares cannot hold such a mode, the fit is the generalised one.
//
// If the order is to be chosen and the level of the noise changes, all this is done with weights
// that make up for the change.
#pragma once

#include "exponentials/discrete/noise.hpp"
#include "orthofit/compiled/exponentials.hpp"

namespace orthofit {

template <class S>
struct ModeEstimate {
  explicit ModeEstimate(PoleFit<S> final_fit) : fit(std::move(final_fit)) {}

  PoleFit<S> fit;
  // Whether the rules on growth keep it from a lower cost.
  bool is_held = false;
  // The signal of the fit is the caller's, or these made of it, one after the other.
  std::shared_ptr<const LevelledSignal<S>> levelled;
  SharedWhitened<S> whitened;
  // The noise, and the fit at every sample, if they are known already.
  std::optional<NoiseFit<S>> noise;
  Vector<S> fitted;
};

// The bounds that the options set before any data is seen.
Annulus bounds_of(const ExponentialOptions& options);

// By the method "ml". `init` may be empty. It fills in the outcome and the record of the descent,
// and may change the signal's stiffness.
template <class S>
ModeEstimate<S> likeliest_estimate(Signal<S>& signal, std::optional<Index> order, const Poles& init,
                                   const ExponentialOptions& options, Progress& progress,
                                   IterationSummary& summary);

// By one of the other methods. An order that is not given is chosen as for "ml".
template <class S>
ModeEstimate<S> classical_estimate(const Signal<S>& signal, std::optional<Index> order,
                                   const ExponentialOptions& options, Progress& progress);

}  // namespace orthofit
