// Sums of damped exponentials, on views. A fit of order n to the samples w(0), w(1), ... is
//
//   f(k) = c_1 z_1^k + ... + c_n z_n^k,
//
// with the poles z and amplitudes c that minimise sum_k weights[k] |w(k) - f(k)|^2, or with the
// poles of a classical estimate. Scalar is double or Complex. The poles of a real signal are real
// or come in conjugate pairs, and a pair is one mode. The options add uneven times, a baseline, an
// instrument response and counts, and several signals may share their poles.
//
// By default the noise (see noise.hpp) decides which modes are real and which may grow. With
// ExponentialPoles::any and NoiseKind::white, the fit is the one of the lowest cost.
#pragma once

#include <memory>
#include <optional>

#include "orthofit/compiled/iteration.hpp"
#include "orthofit/compiled/noise.hpp"

namespace orthofit {

enum class ExponentialMethod {
  ml,               // maximum likelihood, by variable projection on the poles
  prony,            // linear prediction by least squares
  pisarenko,        // linear prediction by total least squares
  kumaresan_tufts,  // a long predictor, by a truncated SVD
  esprit,           // the shift invariance of the signal subspace
  matrix_pencil,    // the eigenvalues of a pencil of Hankel matrices
  frequency,        // periodogram peaks, refined; undamped
};

enum class ExponentialPoles {
  automatic,  // a mode grows only where the data demands it
  any,        // those of the lowest cost
  stable,     // in the closed unit disc
  real,       // decays only
  undamped,   // steady tones only
};

// Sample k is at time t0 + k dt.
struct Sampling {
  double dt = 1;
  double t0 = 0;
};

struct ExponentialOptions : IterationOptions, Sampling, NoiseOptions {
  static constexpr Index kMaxOrder = 500;

  // One per sample, 1 / variance. 0 means missing, as does a NaN sample; inf means exact.
  VectorView<const double> weights;
  ExponentialMethod method = ExponentialMethod::ml;
  ExponentialPoles poles = ExponentialPoles::automatic;
  // `order` poles from which "ml" descends, instead of searching. With `t` they are given as
  // exponents, damping + 2 pi i frequency.
  std::vector<Complex> init;
  // The times of the samples, which must rise. If they are given, dt and t0 are not used.
  std::vector<double> t;
  // Whether there is a constant baseline, which does not count in the order.
  bool offset = false;
  // Those that are known. Their modes count in the order.
  std::vector<double> frequencies;
  // With real poles: no amplitude is negative. The fit may then need fewer modes than the order.
  bool nonnegative = false;
  // What the instrument makes of a pulse at the first sample, from that sample on, and 0
  // after its end. The modes are convolved with it, and the baseline is not. The times must be
  // even.
  std::vector<double> response;
};

// amplitude exp(damping t) cos(2 pi frequency t + phase), or exp(i ...) in a complex signal.
// Amplitude and phase are NaN where poles coincide. The amplitude alone is NaN where t = 0 is so
// far from the record that it would overflow or underflow; count time from near t0 instead.
struct Mode {
  double frequency, damping, amplitude, phase;
};

// coefficient binomial(k, power) pole^(k - power) at sample k, counted back from the last sample if
// `backward`. Unlike modes, such terms also hold coinciding poles.
struct ExponentialTerm {
  Complex pole, coefficient;
  Index power;
  bool backward;
  // `pole` holds its logarithm, since at uneven times the pole itself would not tell the mode.
  bool is_logarithm = false;
  // What the options have fixed, which therefore adds nothing to the error of a forecast.
  bool has_known_damping = false;
  bool has_known_frequency = false;
  bool is_offset = false;
};

// The fitted signal, in the form that predict() evaluates.
struct ExponentialModel : Sampling {
  Index length = 0;                    // of the record; at uneven times, dt is its mean step
  std::vector<ExponentialTerm> terms;  // a real signal is the real part of their sum
  std::shared_ptr<const std::vector<double>> response;  // null if there is none
};

struct ExponentialSummary : IterationSummary {
  std::vector<Complex> poles;         // `order` of them, in the order of the modes
  std::vector<Complex> predictor;     // w(k) = predictor[0] w(k - 1) + ...; real for a real signal
  std::vector<Mode> modes;            // by rising frequency
  std::vector<Mode> standard_errors;  // NaN where none would cover the truth as often as it claims
  FittedNoise noise;                  // that the residual shows
  Complex offset = 0;                 // the baseline; real for a real signal
  double offset_error = 0;            // the root mean square of its error
  ExponentialModel model;
};

// What a forecast needs of the fit of one signal.
struct FittedSignal {
  ExponentialModel model;
  FittedNoise noise;
  std::vector<Complex> poles;
};

// The signals that a forecast continues, which are one, or several with shared poles.
template <class Scalar>
struct ForecastTask {
  std::vector<FittedSignal> fits;
  // A row for each signal. Without the data, nothing is known of the present state of the noise.
  MatrixView<const Scalar> w;
  MatrixView<const double> weights;  // optional; shaped like w
  std::vector<double> t;             // as in the options of the fit
  bool are_counts = false;           // the noise was NoiseKind::poisson
  Index steps = 1;
  double level = 0.95;  // the probability that a sample lies between `lower` and `upper`
};

// Each has a row for each signal and a column for each step, and is contiguous. The bounds of a
// complex signal are those of its real and of its imaginary part.
template <class Scalar>
struct ForecastArrays {
  Scalar* mean;
  Scalar* lower;
  Scalar* upper;
};

// Takes the summary of one problem of a stack, which is valid only during the call. Several threads
// call it at once, each for other problems, in no fixed order.
using ExponentialReceiver = std::function<void(Index problem, const ExponentialSummary& summary)>;

// A signal as a recurrence and its start.
struct LinearPrediction {
  std::vector<Complex> predictor;  // as in ExponentialSummary
  std::vector<Complex> initial;    // the first samples, as many as the order
};

namespace compiled {

// Writes the fit, with its gaps filled, to `approx` (contiguous). Without an order it chooses one.
template <class Scalar>
ExponentialSummary fit_exponentials(VectorView<const Scalar> w, std::optional<Index> order,
                                    const ExponentialOptions& options, Scalar* approx);

// The same for each row of w, in parallel. `weights` is optional and replaces those of the options,
// which must have no callback. A problem that failed has its status and NaN in its row of `approx`.
// One in which no mode stands out from the noise has Status::nothing_found, no modes, and the
// baseline as its fit. `approx` may be the memory of a contiguous w.
template <class Scalar>
Outcome fit_exponentials(MatrixView<const Scalar> w, MatrixView<const double> weights,
                         std::optional<Index> order, const ExponentialOptions& options,
                         const StackOptions& stack, Scalar* approx,
                         const ExponentialReceiver& receive);

// The same, with the summaries in an array. For short signals, copying them takes longer than the
// fits do.
template <class Scalar>
Outcome fit_exponentials(MatrixView<const Scalar> w, MatrixView<const double> weights,
                         std::optional<Index> order, const ExponentialOptions& options,
                         const StackOptions& stack, Scalar* approx, ExponentialSummary* summaries) {
  const ExponentialReceiver keep = [=](Index problem, const ExponentialSummary& summary) {
    summaries[problem] = summary;
  };
  return fit_exponentials(w, weights, order, options, stack, approx, keep);
}

// Fits all the rows of w with the same poles, and returns the cost and the descent of the whole.
// The summary of each row has the same modes in the same order, with amplitudes and phases of its
// own. A row with too few samples is refused, or with continue_on_failure has a status and NaN.
template <class Scalar>
IterationSummary fit_shared_exponentials(MatrixView<const Scalar> w,
                                         MatrixView<const double> weights,
                                         std::optional<Index> order,
                                         const ExponentialOptions& options,
                                         const StackOptions& stack, Scalar* approx,
                                         const ExponentialReceiver& receive);

// The next samples, dt apart, from the modes and from what the last residuals say of the noise. The
// bounds allow for the noise and for the error of the fit. Later samples weigh as the last one did.
template <class Scalar>
void forecast(const ForecastTask<Scalar>& task, const ForecastArrays<Scalar>& out);

// The model at any finite times. Far from the record it may overflow.
template <class Scalar>
void predict(const ExponentialModel& model, VectorView<const double> times, Scalar* out);

// The modes of the signal that starts with `initial` and goes on by `predictor`.
template <class Scalar>
ExponentialSummary from_linear_prediction(VectorView<const Scalar> predictor,
                                          VectorView<const Scalar> initial,
                                          const Sampling& sampling);

// The recurrence of the signal with these modes. In a real signal, a mode of frequency 0 or
// 1 / (2 dt) has one pole, and any other mode has two.
LinearPrediction to_linear_prediction(const std::vector<Mode>& modes, bool real,
                                      const Sampling& sampling);

}  // namespace compiled
}  // namespace orthofit
