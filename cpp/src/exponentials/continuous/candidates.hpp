// Looks in the residual r of a fit for the modes that it lacks.
//
// A column b lowers the cost by (b^T r)^2 / |b|^2, summed over the channels. Along a grid of rates
// that is computed with the basis of the fit projected out of b. Along the frequencies it is a
// damped periodogram, for which uneven samples are first spread on an even grid (Press and Rybicki,
// 1989). A descent then finds the exact mode, so a rough gain will do.
#pragma once

#include "exponentials/continuous/modal_model.hpp"

namespace orthofit {

struct ModeCandidate {
  Exponent mode;
  double gain;  // the fall in cost
};

// The samples that show the modes of about one rate, and the frequencies that they resolve.
struct ScanWindow {
  double rate;
  Index first, count;
  double duration;       // in tau
  double highest_turns;  // the Nyquist frequency of its closer samples
};

// The samples before `first` are missing.
std::vector<ScanWindow> scan_windows(const ModalSetting& setting, Index first);

// Rates from the least to the most of a mode, about `spacing` apart in asinh(rate). Their number is
// a multiple of `multiple`.
Exponents rate_grid(const Exponent& mode, double spacing, Index multiple = 1);

// The first sample that any channel has.
Index first_observed(const Channels& channels);

class CandidateScan {
 public:
  // The fit must outlive it.
  explicit CandidateScan(const ModalFit& fit);

  // The peaks among the modes that differ from this one in their rate alone, by falling gain.
  std::vector<ModeCandidate> along_rates(const Exponent& mode) const;
  // Up to `count` peaks of each kind that the setting allows, by falling gain for each pole.
  std::vector<ModeCandidate> best(Index count) const;

 private:
  Vector<double> gains_of(const Exponents& modes, const Matrix<double>& basis) const;
  void add_oscillations(const ScanWindow& window, Index count,
                        std::vector<ModeCandidate>& found) const;

  const ModalFit& fit_;
  const ModalSetting& setting_;
  Matrix<double> weighted_;  // the residual times the weights
};

}  // namespace orthofit
