// The signals of a stack in which no mode stands out from the noise, such as the background of an
// image. Each gets its baseline and Status::nothing_found.
//
// The test is one of likelihood ratio, at a level that about one signal of noise in ten thousand
// passes. A few samples cannot reach that level, so explaining much of the signal passes too.
#pragma once

#include <mutex>

#include "exponentials/continuous/lane_decays.hpp"

namespace orthofit {

class EmptySignals {
 public:
  // The setting must outlive it.
  EmptySignals(const ModalSetting& setting, std::optional<Index> order,
               const ExponentialOptions& options);

  // Whether screen() can tell before any fit, by trying single modes. Otherwise is_empty() tells
  // after it.
  bool can_screen() const { return !modes_.empty(); }
  // The doubles of aligned memory that screen() needs.
  Index work_size() const { return 2 * kernels::kMaxWidth * setting_.length(); }

  // The rows of w are at most lane_count() problems from number `first` on. Those among the `lanes`
  // that are empty go to `approx` and to `receive`. Returns the others.
  LaneMask screen(Index first, MatrixView<const double> w, MatrixView<const double> weights,
                  LaneMask lanes, double* approx, const ExponentialReceiver& receive,
                  double* work) const;

  // The fit of a signal without modes.
  struct Baseline {
    Complex offset;
    double cost, count, total_weight;
  };

  template <class S>
  Baseline baseline_of(VectorView<const S> w, VectorView<const double> weights) const;
  bool is_empty(const Baseline& baseline, const ExponentialSummary& fit) const;
  template <class S>
  void report(Index problem, const Baseline& baseline, S* approx,
              const ExponentialReceiver& receive) const;

 private:
  Exponents trial_modes() const;
  const PackedDictionary& dictionary() const;

  const ModalSetting& setting_;
  const bool may_be_empty_;
  const bool may_be_zero_;  // for poles on even samples, a signal of zeros has no solution instead
  const bool tries_tones_;
  const double least_gain_;
  Exponents modes_;
  double ample_share_;
  // Most stacks of poles have no signal that needs it.
  mutable std::once_flag is_packed_;
  mutable std::optional<PackedDictionary> dictionary_;
};

}  // namespace orthofit
