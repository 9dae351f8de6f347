// Exponential fits of one record in autoregressive noise (see optim/noise_model.hpp).
//
// A filter takes a sum of exponentials to another with the same poles. So the search for poles and
// all its tests, which suppose white noise, serve for coloured noise too: they run on the whitened
// record, with a whitened basis. That is generalised least squares. Alternating it with an estimate
// of the noise gives the maximum of the likelihood over both.
#pragma once

#include <memory>

#include "exponentials/discrete/noise_levels.hpp"
#include "exponentials/discrete/pole_fit.hpp"
#include "optim/noise_model.hpp"

namespace orthofit {

// An autoregression of at most this order can only follow the slope of a spectrum, or one peak.
constexpr Index kSmoothNoiseOrder = 2;
// The allowance for the noise that a fit has absorbed depends on the noise in turn, so it is made
// this many times. More steps changed little in trials.
constexpr Index kAllowanceSteps = 2;
// The allowance is made if the basis has at most this many entries. It takes as much work as an
// estimate of the noise for each column, and matters less the longer a record is.
constexpr Index kLargestAllowance = 1 << 20;

// Other modes replace those of least squares only if the plain cost stays below this many times the
// least. A few peaks of noise do not hold more of its energy, so a residual that grows more than
// that is the error of an approximation, in which the plain cost is what counts.
constexpr double kCostOfOtherModes = 2;

// The spectrum of the noise is an estimate too. At a peak, each coefficient makes it as uncertain
// as two more levels would, so the errors of the modes follow about Student's t with freedom / (1 +
// 2 order) degrees of freedom. This is the variance of that, to first order.
inline double spectrum_allowance(Index order, double freedom) {
  return 1 + 2 * double(1 + 2 * order) / freedom;
}

// A signal whose samples are the innovations of another's.
template <class S>
class WhitenedSignal {
 public:
  // The plain signal must outlive it.
  WhitenedSignal(const Signal<S>& plain, const Autoregression<S>& process);
  WhitenedSignal(const WhitenedSignal&) = delete;

  Signal<S>& signal() { return signal_; }

 private:
  InnovationFilter<S> whitening_;
  Vector<S> values_;
  Signal<S> signal_;
};

// A fit points to its signal, so the copies of a fit to a whitened signal share that.
template <class S>
using SharedWhitened = std::shared_ptr<WhitenedSignal<S>>;

// A fit and the noise that it leaves.
template <class S>
struct ModelFit {
  Index order() const { return fit.order(); }
  Poles poles() const { return fit.poles(); }
  bool is_coloured() const { return noise.order() > 0; }

  SharedWhitened<S> whitened;  // the signal of the fit; null if that is plain
  PoleFit<S> fit;
  NoiseFit<S> noise;
  NoiseLevels levels;
  double criterion;  // the Bayesian information criterion
};

// Its fits may be to the plain signal or to a whitened one.
template <class S>
class NoiseEstimator {
 public:
  // The signal must outlive it.
  NoiseEstimator(const Signal<S>& plain, const NoiseOptions& options)
      : plain_(plain),
        order_(given_noise_order(options)),
        may_change_level_(options.noise != NoiseKind::white) {}

  const Signal<S>& plain() const { return plain_; }
  // The weighted sum of the squared residuals.
  double plain_cost(const PoleFit<S>& fit) const;

  // The noise that a fit leaves in its residual. Here and below, `fitted` has the fit at all the
  // samples, and spares computing it.
  NoiseFit<S> noise_of(const PoleFit<S>& fit, const S* fitted = nullptr) const;
  // The same with an allowance for the noise that the fit has absorbed. That matters if the noise
  // drifts as slowly as a mode does: the residual then looks far quieter than the noise is.
  NoiseFit<S> unbiased_noise_of(const PoleFit<S>& fit, const S* fitted = nullptr) const;
  // Of a low order. A model of high order takes a tone that the fit lacks for a peak of the noise,
  // and its filter removes that tone.
  NoiseFit<S> smooth_noise_of(const PoleFit<S>& fit) const;

  NoiseLevels levels_of(const PoleFit<S>& fit, const S* fitted, const NoiseFit<S>& noise) const;

  SharedWhitened<S> whitened_for(const NoiseFit<S>& noise) const;
  // `whitened` is the signal of the fit, if that is not the plain one.
  ModelFit<S> assess(PoleFit<S> fit, SharedWhitened<S> whitened = {}) const;
  // The best rough generalised fit from these starts, together with its noise. `noise` is a guess.
  ModelFit<S> joint_fit(const std::vector<Poles>& starts, const NoiseFit<S>& noise,
                        const Annulus& bounds, Progress& progress) const;

 private:
  bool may_show_levels(const PoleFit<S>& fit) const;
  using Residuals = std::vector<Residual<S>>;  // of the one record

  bool is_plainly_white(const PoleFit<S>& fit, const S* fitted) const;
  Residuals residual_of(const PoleFit<S>& fit, const S* fitted = nullptr) const;
  NoiseFit<S> noise_in(const Residuals& residual, const PoleFit<S>& fit,
                       std::optional<Index> order) const;
  Matrix<S> absorbed_noise(const Poles& poles, const NoiseFit<S>& noise) const;

  const Signal<S>& plain_;
  std::optional<Index> order_;  // without one, each estimate chooses
  bool may_change_level_;
};

}  // namespace orthofit
