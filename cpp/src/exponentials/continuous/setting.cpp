#include "exponentials/continuous/setting.hpp"

#include "exponentials/discrete/diagnostics.hpp"

namespace orthofit {
namespace {

// Times are even if they lie within this share of a step, and within their own rounding error, of
// an even grid. The second share is for times that come with a response.
constexpr double kEvenJitter = 1e-9;
constexpr double kPrintedJitter = 0.01;
// No mode changes by more than this many e-folds in the outermost step of the record. A faster one
// would be seen in one sample alone.
constexpr double kFastestPerStep = 8;
// Nor does one grow by more than this many over the record, which keeps its squares in range.
constexpr double kMostGrowth = 200;
// A decay that fits noise is chosen from few distinct ones, and gains at most this many variances,
// which is four standard errors.
constexpr double kDecayNoisePeak = 16;
// A sum of n squared normal values is taken to stay within this many standard deviations of n.
constexpr double kChanceDeviations = 4;

}  // namespace

Sampling sampling_of(const ExponentialOptions& options) {
  const std::vector<double>& t = options.t;
  if (t.empty()) return options;
  return {(t.back() - t.front()) / double(t.size() - 1), t.front()};
}

bool has_even_times(const ExponentialOptions& options) {
  const std::vector<double>& t = options.t;
  if (t.empty()) return true;
  const Sampling grid = sampling_of(options);
  const double rounding = 4 * kEpsilon * std::max(std::abs(t.front()), std::abs(t.back()));
  const double jitter = options.response.empty() ? kEvenJitter : kPrintedJitter;
  for (size_t k = 0; k < t.size(); ++k) {
    const double distance = std::abs(t[k] - grid.t0 - double(k) * grid.dt);
    if (distance > jitter * grid.dt + rounding) return false;
  }
  return true;
}

ModalSetting::ModalSetting(Index samples, bool complex, const ExponentialOptions& options)
    : sampling(sampling_of(options)),
      steps(double(samples - 1)),
      tau(samples),
      is_even(has_even_times(options)),
      is_complex(complex),
      has_offset(options.offset),
      is_nonnegative(options.nonnegative),
      poles(options.poles) {
  for (Index k = 0; k < samples; ++k) {
    tau[k] = is_even ? double(k) / steps : (options.t[k] - sampling.t0) / span();
  }
  if (!options.response.empty()) {
    std::vector<double> padded = options.response;
    padded.resize(samples);
    response = std::make_shared<const std::vector<double>>(std::move(padded));
  }
  fastest_decay = kFastestPerStep / tau[1];
  fastest_growth = std::min(kMostGrowth, kFastestPerStep / (1 - tau[samples - 2]));
}

Exponent ModalSetting::held_mode(double rate, double turns) const {
  const bool alternates = is_even && std::abs(turns - nyquist()) <= kEvenJitter * nyquist();
  Exponent mode;
  mode.turns = turns;
  mode.has_sine = is_complex || (turns != 0 && !alternates);
  if (!may_decay()) return mode;
  mode.most_rate = fastest_decay;
  if (may_grow()) {
    mode.least_rate = -fastest_growth;
  } else if (has_offset && turns == 0) {
    mode.least_rate = kLeastSeparation;
  }
  mode.rate = std::clamp(rate, mode.least_rate, mode.most_rate);
  return mode;
}

Exponent ModalSetting::oscillation(double rate, double turns) const {
  Exponent mode = held_mode(rate, turns);
  mode.has_sine = true;
  mode.has_free_turns = true;
  return mode;
}

Exponent ModalSetting::decay(double rate) const {
  return is_complex && may_oscillate() ? oscillation(rate, 0) : held_mode(rate, 0);
}

Exponent ModalSetting::mode_of(Complex exponent) const {
  const double turns = exponent.imag() / (2 * kPi);
  if (turns == 0 || !may_oscillate()) return decay(-exponent.real());
  if (is_complex) return oscillation(-exponent.real(), turns);
  const Exponent held = held_mode(-exponent.real(), std::abs(turns));
  return held.has_sine ? oscillation(held.rate, held.turns) : held;
}

Index ModalSetting::order_of(const Exponents& modes) const {
  Index order = 0;
  for (const Exponent& mode : modes) order += order_of(mode);
  return order;
}

double ModalSetting::noise_peak(const Exponent& mode, Index channels) const {
  const double further = double(mode.columns() * (channels - 1));
  const double of_one = mode.has_free_turns ? orthofit::noise_peak(length(), 1) : kDecayNoisePeak;
  return of_one + further + kChanceDeviations * std::sqrt(2 * further);
}

}  // namespace orthofit
