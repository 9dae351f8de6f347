#include "exponentials/continuous/report.hpp"

#include "exponentials/discrete/modes.hpp"

namespace orthofit {
namespace {

// The amplitude is NaN if t = 0 is so far from the record that it overflows or underflows.
Mode mode_at_time_zero(const ModalSetting& setting, const ReportedMode& reported) {
  const Exponent& exponent = reported.exponent;
  const Complex c = reported.coefficient;
  const double origin = setting.origin();
  Mode mode;
  mode.frequency = exponent.turns / setting.span();
  mode.damping = 0 - exponent.rate / setting.span();  // which is never -0
  mode.amplitude = c.imag() == 0 ? std::abs(c.real()) : std::abs(c);
  mode.phase = c.real() < 0 ? kPi : 0;
  if (exponent.has_sine || exponent.turns != 0) {
    mode.phase = principal_phase(std::arg(c) + 2 * kPi * exponent.turns * origin);
  }
  if (origin == 0 || mode.amplitude == 0) return mode;
  mode.amplitude *= std::exp(-exponent.rate * origin);
  if (!std::isnormal(mode.amplitude)) mode.amplitude = kNan;
  return mode;
}

ExponentialTerm term_of(const ModalSetting& setting, const ReportedMode& reported) {
  ExponentialTerm term{reported.exponent.value() / setting.steps, reported.coefficient,
                       /*power=*/0, /*backward=*/false};
  term.is_logarithm = true;
  term.has_known_damping = !reported.exponent.has_free_rate();
  term.has_known_frequency = !reported.exponent.has_free_turns;
  return term;
}

void append_poles(const ModalSetting& setting, const Exponent& mode, std::vector<Complex>& poles) {
  const Complex logarithm = mode.value() / setting.steps;
  const double modulus = std::exp(logarithm.real());
  if (!mode.has_sine) {
    poles.emplace_back(mode.turns == 0 ? modulus : -modulus);
    return;
  }
  const Complex pole = std::polar(modulus, logarithm.imag());
  poles.push_back(pole);
  if (!setting.is_complex) poles.push_back(std::conj(pole));
}

// A few factors need no special order, and a stack has no time for one.
void set_predictor(bool is_complex, ExponentialSummary& summary) {
  constexpr size_t kFewPoles = 4;
  const size_t order = summary.poles.size();
  if (order > kFewPoles) {
    summary.predictor = predictor_of(summary.poles);
  } else {
    summary.predictor.assign(order, 0);
    for (size_t k = 0; k < order; ++k)
      multiply_by_factor(summary.poles[k], k, &summary.predictor[0]);
  }
  for (size_t k = 0; !is_complex && k < order; ++k) summary.predictor[k].imag(0);
}

}  // namespace

void report_modes(const ModalSetting& setting, const ReportedMode* modes, Index count,
                  ExponentialSummary& summary) {
  ExponentialModel& model = summary.model;
  static_cast<Sampling&>(model) = setting.sampling;
  model.length = setting.length();
  model.response = setting.response;
  model.terms.clear();
  summary.poles.clear();
  summary.modes.resize(count);
  summary.standard_errors.resize(count);
  for (Index i = 0; i < count; ++i) {
    const ReportedMode& reported = modes[i];
    summary.modes[i] = mode_at_time_zero(setting, reported);
    Mode& errors = summary.standard_errors[i];
    set_mode_errors(reported.exponent_errors, reported.log_value_errors, summary.modes[i].amplitude,
                    setting.origin(), setting.span(), errors);
    append_poles(setting, reported.exponent, summary.poles);
    model.terms.push_back(term_of(setting, reported));
  }
  set_predictor(setting.is_complex, summary);
  if (!setting.has_offset) return;
  ReportedMode baseline;
  baseline.coefficient = summary.offset;
  model.terms.emplace_back(term_of(setting, baseline)).is_offset = true;
}

}  // namespace orthofit
