// The search among the side lobes that gaps give to the cost.
//
// A record seen in short bursts shows a tone's phase in each burst, but hardly how many turns it
// made in between. Every count of turns is a minimum of its own, and tones whose phases advance
// alike from burst to burst must change their counts together. So a move drops one mode, two, or
// all of them, and a beam search over the gains of LobeScan grows the fit back.
#pragma once

#include "exponentials/discrete/search.hpp"

namespace orthofit {

template <class S>
class LobeSearch {
 public:
  // The search must outlive it.
  explicit LobeSearch(const PoleSearch<S>& search) : search_(search), signal_(search.signal()) {}

  // Moves one mode at a time to its best lobe, while that helps.
  PoleFit<S> after_single_moves(PoleFit<S> fit) const;
  // Also tries fresh starts, and moves two modes at a time.
  PoleFit<S> after_all_moves(PoleFit<S> fit) const;
  // The poles of a fit that another minimum does without, at less than `margin` more cost.
  Poles ambiguous_poles(const PoleFit<S>& fit, double margin) const;

 private:
  using Fits = std::vector<PoleFit<S>>;
  using Move = std::vector<size_t>;  // the positions, among a fit's poles, of those that it drops

  // The beam search. Returns the best distinct fits of this order that grow from the `parents` by
  // new poles of the given rates. `width` sets of poles go on from each order on the way.
  Fits regrown(const std::vector<Poles>& parents, const std::vector<double>& rates, Index order,
               Index width) const;
  // The best fits that have other poles in place of the dropped ones.
  Fits replacements(const PoleFit<S>& fit, const Move& dropped) const;
  // The moves of two modes that are worth trying, those of the closest poles first.
  std::vector<Move> joint_moves(const PoleFit<S>& fit) const;
  // The joint and single moves that drop a mode on the lobe of a `wanted` pole.
  std::vector<Move> moves_of(const PoleFit<S>& fit, const Poles& wanted) const;
  // The lower minimum that the first joint move to find one reaches.
  std::optional<PoleFit<S>> after_a_joint_move(const PoleFit<S>& fit) const;
  // The best of this fit and of those that grow from no poles.
  PoleFit<S> after_fresh_starts(PoleFit<S> fit) const;
  bool needs_joint_moves(const PoleFit<S>& fit) const;
  // Whether no move need be tried.
  bool is_final(const PoleFit<S>& fit) const;

  const PoleSearch<S>& search_;
  const Signal<S>& signal_;
};

}  // namespace orthofit
