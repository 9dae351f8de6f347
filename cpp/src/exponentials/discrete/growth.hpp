// Whether the data demands that a mode grows: a likelihood-ratio test against the fit that holds it
// on the unit circle, with Wald's test and the score test as short cuts where the answer is plain.
// The tests suppose white noise, so a signal may be a whitened one.
#pragma once

#include "exponentials/discrete/pole_fit.hpp"

namespace orthofit {

// A mode that grows by more than this many e-folds over the record, or backward over a gap, is seen
// only in a small part of it, and is suspected of fitting noise. It is empirical.
constexpr double kSuspectGrowth = 5;
// A mode that may grow is free up to this many times its rate. That is a standard error or more for
// a rate that is demanded, and gives a spare mode beside it little room to grow faster.
constexpr double kRoomToMove = 1.25;

// A fit, and the bounds that it obeys.
template <class S>
struct BoundedFit {
  PoleFit<S> fit;
  Annulus bounds;
  bool has_plain_growth = false;  // there is growth, and all of it is far beyond doubt
};

// Whether a fit that must change may come from a search, or only from a descent.
enum class Reach { descent, search };

// Lets a mode grow only if the data demands it: holding it to the unit circle must raise the
// deviance decisively, and the data must determine its rate. The second condition refuses a mode
// that serves only to meet a jump in the last few samples. Unless it is plain, fast growth must
// also pass the test of edge_modes.hpp.
template <class S>
BoundedFit<S> with_demanded_growth(const Signal<S>& signal, BoundedFit<S> given, Reach reach,
                                   Progress& progress);

// What the growth of a fit adds to its information criterion. Each growing mode pays the decisive
// deviance, or what it would lose by being held, if that is less.
template <class S>
double price_of_growth(const PoleFit<S>& fit);

// Whether a step that ignores the fit's bounds promises to lower the deviance decisively.
template <class S>
bool has_much_to_gain(const Signal<S>& signal, const PoleFit<S>& fit);

// A short cut for steady tones, half of which grow a little in a free fit. If the poles are near
// enough to such tones, this is their fit within the unit disc after the given stage of a descent,
// provided that it has not much to gain.
template <class S>
std::optional<PoleFit<S>> steady_fit(const Signal<S>& signal, const Poles& start,
                                     const Stage& stage, Progress& progress);

// The best fit within the bounds. It comes from a descent, unless that fits decisively worse than
// the given one. If it cannot meet the exact samples, the given one stays.
template <class S>
PoleFit<S> best_fit_within(const Signal<S>& signal, const PoleFit<S>& fit, const Annulus& bounds,
                           Reach reach, Progress& progress);

}  // namespace orthofit
