// Modes in continuous time, which serve for everything that poles on even samples cannot state.
//
// Time is counted in records: tau is 0 at the first sample and 1 at the last. A mode is
//
//   c exp((-rate + 2 pi i turns) tau),
//
// or the real part of that, with a complex coefficient c for each channel.
#pragma once

#include <memory>
#include <vector>

#include "base/checks.hpp"
#include "base/matrix.hpp"
#include "orthofit/compiled/exponentials.hpp"

namespace orthofit {

// Two decays, or a decay and the baseline, stay at least this far apart in asinh(rate), and a pair
// makes at least this many turns. Where the data would have them meet, the fit is within the square
// of this of its limit, and its amplitudes lose only four digits.
constexpr double kLeastSeparation = 1e-4;

struct Exponent {
  Complex value() const { return {-rate, 2 * kPi * turns}; }
  bool has_free_rate() const { return least_rate < most_rate; }
  Index columns() const { return has_sine ? 2 : 1; }

  double rate = 0;
  double turns = 0;
  double least_rate = 0, most_rate = 0;
  bool has_free_turns = false;
  bool has_sine = false;  // c has an imaginary part
  bool is_given = false;  // the caller knows its frequency, so it stays in the fit
};

using Exponents = std::vector<Exponent>;

// The times as dt and t0, with the mean step, if the options give them as t.
Sampling sampling_of(const ExponentialOptions& options);
// To within rounding error. Times with a response may also have been rounded for printing.
bool has_even_times(const ExponentialOptions& options);

// What a fit knows before it has seen the data.
struct ModalSetting {
  // The options have been checked.
  ModalSetting(Index samples, bool complex, const ExponentialOptions& options);

  Index length() const { return tau.size(); }
  double span() const { return sampling.dt * steps; }
  // The tau of t = 0. A response moves with the times, and the modes behind it count from its
  // start.
  double origin() const { return response ? 0 : -sampling.t0 / span(); }
  // On even times, the turns of a mode that alternates in sign.
  double nyquist() const { return steps / 2; }
  Index offset_columns() const { return has_offset ? (is_complex ? 2 : 1) : 0; }
  bool may_oscillate() const { return poles != ExponentialPoles::real; }
  bool may_decay() const { return poles != ExponentialPoles::undamped; }
  bool may_grow() const {
    return poles == ExponentialPoles::automatic || poles == ExponentialPoles::any;
  }

  // A mode with the limits that the options give it, whose frequency is held.
  Exponent held_mode(double rate, double turns) const;
  // The same with a free frequency.
  Exponent oscillation(double rate, double turns) const;
  // The mode that is added for a real exponent.
  Exponent decay(double rate) const;
  // The mode of an exponent per record. The two members of a pair give the same.
  Exponent mode_of(Complex exponent) const;
  Index order_of(const Exponent& mode) const { return is_complex ? 1 : mode.columns(); }
  Index order_of(const Exponents& modes) const;
  // The highest rise in cost, in variances, that dropping a mode which fits only noise may give.
  double noise_peak(const Exponent& mode, Index channels) const;

  Sampling sampling;
  double steps;  // from the first sample to the last
  Vector<double> tau;
  bool is_even;
  std::shared_ptr<const std::vector<double>> response;
  bool is_complex, has_offset, is_nonnegative;
  ExponentialPoles poles;
  double fastest_decay, fastest_growth;  // as rates, both positive
};

}  // namespace orthofit
