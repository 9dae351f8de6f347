// From modes in continuous time to what users read.
#pragma once

#include "exponentials/continuous/setting.hpp"
#include "exponentials/discrete/standard_errors.hpp"

namespace orthofit {

constexpr PartErrors kUnknownErrors{kNan, kNan};

// One mode of one channel.
struct ReportedMode {
  Exponent exponent;
  Complex coefficient;          // in the caller's units
  PartErrors exponent_errors;   // of its value, per record; NaN if the mode is not determined
  PartErrors log_value_errors;  // of the logarithm of the mode at t = 0
};

// Sets the modes, their errors, the poles, the predictor and the model. The summary has its offset,
// and the modes are by rising frequency.
void report_modes(const ModalSetting& setting, const ReportedMode* modes, Index count,
                  ExponentialSummary& summary);

}  // namespace orthofit
