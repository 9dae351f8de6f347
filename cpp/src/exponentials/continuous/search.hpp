// The search for the lowest minimum of the cost over the modes, which needs no start.
//
// It adds the best mode of the residual, one at a time, with a descent after each. Unless the fit
// is then settled, modes are exchanged. Where the problem can also be stated by poles on even
// samples, their search gives the first start.
#pragma once

#include "exponentials/continuous/candidates.hpp"

namespace orthofit {

class ModalSearch {
 public:
  // All three must outlive it. The callback sees only the costs of fits of `callers_order`.
  ModalSearch(const ModalSetting& setting, const Channels& channels, Progress& progress,
              std::optional<Index> callers_order)
      : setting_(setting),
        channels_(channels),
        progress_(progress),
        callers_order_(callers_order) {}

  // The baseline, and the modes of the known frequencies.
  ModalFit first_fit(const std::vector<double>& frequencies) const;
  // It has fewer modes than the order if no more can lower the cost.
  ModalFit best_fit(const ModalFit& first, Index order) const;
  // The best fit with one more mode, whose order is higher by at most `room`.
  std::optional<ModalFit> enlarged(const ModalFit& fit, Index room) const;
  // The search from this fit alone.
  ModalFit improved(ModalFit fit, Index order) const;
  // Fits of the same order in which the strongest tone of the residual has taken the place of weak
  // modes. They may well cost more.
  std::vector<ModalFit> with_other_tones(const ModalFit& fit) const;
  // A descent that stops short of the last digits. Modes that end without amplitudes are dropped.
  ModalFit rough_fit(Exponents start) const;

 private:
  // Which modes of a fit may be wrong.
  enum class Doubt { none, weak_modes, any_mode };

  // For an order that is higher by at most `room`.
  std::vector<Exponents> enlargements(const ModalFit& fit, Index room) const;
  // Starts of the same order in which two decays have become a pair, or a slow pair two decays.
  std::vector<Exponents> conversions(const Exponents& modes) const;
  // Starts of a lower order, the likeliest first.
  std::vector<Exponents> reductions(const ModalFit& fit) const;
  // Tries the best other rate for each mode whose frequency is known.
  ModalFit with_known_modes_moved(ModalFit fit) const;
  ModalFit of_order(ModalFit fit, Index order) const;
  std::optional<ModalFit> after_an_exchange(const ModalFit& fit, Index order) const;
  std::optional<ModalFit> after_a_restart(const ModalFit& fit, Index order) const;
  Doubt doubt_of(const ModalFit& fit) const;
  // Those of one evaluation, roughly.
  double operations(const ModalFit& fit) const;
  // How many alternatives a move may try.
  Index breadth(const ModalFit& fit) const;

  const ModalSetting& setting_;
  const Channels& channels_;
  Progress& progress_;
  std::optional<Index> callers_order_;
};

// The least that a mode which could be dropped contributes, in peaks of the noise.
double weakest_in_noise_peaks(const ModalFit& fit);

}  // namespace orthofit
