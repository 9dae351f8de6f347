// Evaluating a model of exponentials, and converting between its modes and linear prediction,
//
//   w(k) = p[0] w(k - 1) + ... + p[n - 1] w(k - n).
//
// The poles are the roots of z^n - p[0] z^(n - 1) - ... - p[n - 1], and the first n samples fix the
// amplitudes (Lecture 3, "Applications").
#include "base/dispatch.hpp"
#include "base/threads.hpp"
#include "exponentials/discrete/classical.hpp"
#include "exponentials/discrete/modes.hpp"
#include "kernels/elementary_table.hpp"

namespace orthofit {
namespace {

// A time or a frequency is taken to have at most this relative rounding error, from the few
// operations by which a caller computes it.
constexpr double kInputRounding = 4 * kEpsilon;
// A time within its rounding error of a sample is moved to that sample, but by at most this share
// of dt. Between samples, a mode that decays at once or alternates in sign is very different.
constexpr double kLargestTimeShift = 1e-3;
// The times are shared among the threads in blocks of about this many values of a term. One value
// takes about as long as kOperationsPerValue scalar operations.
constexpr Index kValuesPerBlock = 1 << 16;
constexpr double kOperationsPerValue = 10;

// More samples than the first n tell close poles apart far better. So the recurrence runs for
// kSamplesPerPole * n + kExtraSamples, or until |sample| >= kLargestSample times the size of the
// first ones, since a growing mode would swamp the others. All are empirical.
constexpr Index kSamplesPerPole = 4;
constexpr Index kExtraSamples = 200;
constexpr double kLargestSample = 100;

kernels::PolarTerm in_polar_form(const ExponentialTerm& term) {
  const Complex pole = term.pole == 0.0 ? Complex(kLeastPoleModulus) : term.pole;
  const Complex log_pole = term.is_logarithm ? term.pole : std::log(pole);
  kernels::PolarTerm polar;
  polar.log_size = std::log(std::abs(term.coefficient));
  polar.rate = log_pole.real();
  polar.phase = std::arg(term.coefficient) / (2 * kPi);
  polar.frequency = log_pole.imag() / (2 * kPi);
  polar.power = double(term.power);
  polar.backward = term.backward;
  return polar;
}

// Whether terms[i] and the next are the two members of a pair, each without higher powers.
bool starts_a_pair(const std::vector<ExponentialTerm>& terms, size_t i) {
  const auto is_alone = [&](size_t j) {
    return terms[j].power == 0 && (j + 1 == terms.size() || terms[j + 1].power == 0);
  };
  if (i + 1 == terms.size() || terms[i].is_logarithm) return false;
  if (!is_alone(i) || !is_alone(i + 1)) return false;
  return terms[i].pole.imag() != 0 && terms[i + 1].pole == std::conj(terms[i].pole) &&
         terms[i + 1].backward == terms[i].backward;
}

// A real signal takes the real part of each term, so a conjugate pair of them is joined into one.
template <class S>
std::vector<kernels::PolarTerm> polar_terms(const std::vector<ExponentialTerm>& terms) {
  std::vector<kernels::PolarTerm> polar;
  polar.reserve(terms.size());
  for (size_t i = 0; i < terms.size(); ++i) {
    ExponentialTerm term = terms[i];
    if (!is_complex<S> && starts_a_pair(terms, i)) {
      ++i;
      term.coefficient += std::conj(terms[i].coefficient);
    }
    polar.push_back(in_polar_form(term));
  }
  return polar;
}

void sum_terms(const kernels::TermSums& task, double* values) {
  kernel_table<kernels::ElementaryTable>().real_term_sums(task, values);
}

void sum_terms(const kernels::TermSums& task, Complex* values) {
  kernel_table<kernels::ElementaryTable>().complex_term_sums(task, values);
}

// Each sample of the response starts a copy of the modes. Between two samples the next copy fades
// in along a straight line, so the curve has no jumps.
template <class S>
void predict_convolved(const ExponentialModel& model, VectorView<const double> times, S* values) {
  const std::vector<double>& response = *model.response;
  const Index length = Index(response.size());
  std::fill_n(values, times.size, S(0));
  std::vector<Complex> states(length + 1);  // entry k + 1 is at sample k
  for (const ExponentialTerm& term : model.terms) {
    check_interrupt_unless_brief(times.size);
    const Complex pole = std::exp(term.pole);
    for (Index k = 0; k < length; ++k) states[k + 1] = pole * states[k] + response[k];
    for (Index i = 0; i < times.size; ++i) {
      const double sample = std::max((times[i] - model.t0) / model.dt, -1.0);
      const Index k = Index(std::floor(std::min(sample, double(length - 1))));
      const double since = sample - double(k);
      const double next = k + 1 < length ? since * response[k + 1] : 0;
      const Complex shape = term.is_offset ? 1 : states[k + 1] * std::exp(term.pole * since) + next;
      values[i] += as_scalar<S>(term.coefficient * shape);
    }
  }
}

// The signal that starts with scale * initial, and whose recurrence has this monic polynomial.
template <class S>
Vector<S> run_recurrence(const Vector<S>& polynomial, VectorView<const S> initial, double scale) {
  const Index order = initial.size;
  Vector<S> samples(kSamplesPerPole * order + kExtraSamples);
  samples.head(order) = map(initial) * scale;
  for (Index k = order; k < samples.size(); ++k) {
    samples[k] = -polynomial.head(order).cwiseProduct(samples.segment(k - order, order)).sum();
    if (!(std::abs(samples[k]) < kLargestSample)) return samples.head(k);
  }
  return samples;
}

// The complex value of a mode at time t.
Complex value_of(const Mode& mode, double t) {
  // The growth alone may be out of range where its product with the amplitude is not.
  const double size = std::exp(std::log(std::abs(mode.amplitude)) + mode.damping * t);
  const double angle = 2 * kPi * mode.frequency * t + mode.phase;
  return std::copysign(size, mode.amplitude) * std::polar(1.0, angle);
}

// With both members of each pair, if the signal is real.
std::vector<Complex> poles_of(const std::vector<Mode>& modes, bool is_real, double dt) {
  std::vector<Complex> poles;
  for (const Mode& mode : modes) {
    const double half_turns = 2 * mode.frequency * dt;  // in one sample
    const Complex pole = std::polar(std::exp(mode.damping * dt), kPi * half_turns);
    const bool is_on_real_axis =
        std::abs(half_turns - std::round(half_turns)) <= kInputRounding * std::abs(half_turns);
    if (!is_real) {
      poles.push_back(pole);
    } else if (is_on_real_axis) {
      poles.push_back(pole.real());
    } else {
      poles.push_back(pole);
      poles.push_back(std::conj(pole));
    }
  }
  return poles;
}

void check_modes(const std::vector<Mode>& modes) {
  for (size_t i = 0; i < modes.size(); ++i) {
    const Mode& mode = modes[i];
    require(is_finite(mode.frequency + mode.damping + mode.amplitude + mode.phase), "mode ", i,
            " has a frequency, damping, amplitude or phase that is not finite");
  }
}

}  // namespace

template <class S>
void compiled::predict(const ExponentialModel& model, VectorView<const double> times, S* values) {
  check_interrupt();
  require_finite("t", times);
  if (model.response) return predict_convolved(model, times, values);
  const std::vector<kernels::PolarTerm> terms = polar_terms<S>(model.terms);
  kernels::TermSums task;
  task.terms = terms.data();
  task.term_count = Index(terms.size());
  task.t0 = model.t0;
  task.dt = model.dt;
  task.last_sample = double(model.length - 1);
  task.rounding = kInputRounding;
  task.largest_shift = kLargestTimeShift;

  const Index block = kernels::padded(1 + kValuesPerBlock / (1 + task.term_count));
  const double operations = kOperationsPerValue * double(times.size * task.term_count);
  parallel_for(block_count(times.size, block), operations, [&](Index number) {
    if (number > 0) check_interrupt();
    const Index first = number * block;
    kernels::TermSums part = task;
    part.times = times.segment(first, std::min(block, times.size - first));
    sum_terms(part, values + first);
  });
}

template <class S>
ExponentialSummary compiled::from_linear_prediction(VectorView<const S> predictor,
                                                    VectorView<const S> initial,
                                                    const Sampling& sampling) {
  const Index order = predictor.size;
  require(order > 0 && order <= ExponentialOptions::kMaxOrder, "predictor has ", order,
          " entries; it needs from 1 to ", ExponentialOptions::kMaxOrder);
  require_size("initial", initial.size, order);
  require_finite("predictor", predictor);
  require_finite("initial", initial);
  check_sampling(sampling);

  Vector<S> polynomial(order + 1);
  polynomial.head(order) = -map(predictor).reverse();
  polynomial[order] = 1;
  const double scale = unit_scale(map(initial).cwiseAbs().maxCoeff());
  const Vector<S> samples = run_recurrence(polynomial, initial, scale);
  const Signal<S> signal({unweighted_record(samples.data(), samples.size())});
  const Projection<S> fit(signal, polynomial_roots(polynomial), PoleDerivatives::included);

  const ErrorModel<S> no_noise;
  ExponentialSummary summary;
  describe(fit, signal.length, 1 / scale, no_noise, sampling, summary);
  summary.history = {0};
  return summary;
}

LinearPrediction compiled::to_linear_prediction(const std::vector<Mode>& modes, bool real,
                                                const Sampling& sampling) {
  require(!modes.empty() && Index(modes.size()) <= ExponentialOptions::kMaxOrder, "there are ",
          modes.size(), " modes; there must be from 1 to ", ExponentialOptions::kMaxOrder);
  check_sampling(sampling);
  check_modes(modes);

  LinearPrediction result;
  result.predictor = predictor_of(poles_of(modes, real, sampling.dt));
  result.initial.resize(result.predictor.size());
  for (size_t k = 0; k < result.initial.size(); ++k) {
    const double t = sampling.t0 + double(k) * sampling.dt;
    for (const Mode& mode : modes) result.initial[k] += value_of(mode, t);
    require(is_finite(result.initial[k]), "the modes overflow at t = ", t,
            "; amplitudes are those at t = 0, so count time from near t0");
    require(is_finite(result.predictor[k]), "the predictor overflows; the dampings are too large");
    if (!real) continue;
    result.initial[k].imag(0);
    result.predictor[k].imag(0);
  }
  return result;
}

#define ORTHOFIT_INSTANTIATE(S)                                                           \
  template void compiled::predict(const ExponentialModel&, VectorView<const double>, S*); \
  template ExponentialSummary compiled::from_linear_prediction(                           \
      VectorView<const S>, VectorView<const S>, const Sampling&);
ORTHOFIT_INSTANTIATE(double)
ORTHOFIT_INSTANTIATE(Complex)

}  // namespace orthofit
