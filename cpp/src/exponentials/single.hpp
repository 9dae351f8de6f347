// The fit of one signal whose arguments have been checked, without lanes.
#pragma once

#include "exponentials/continuous/setting.hpp"

namespace orthofit {

template <class S>
ExponentialSummary fit_in_continuous_time(const ModalSetting& setting, VectorView<const S> w,
                                          VectorView<const double> weights,
                                          std::optional<Index> order,
                                          const ExponentialOptions& options, S* approx);

// The summary of a signal that has failed, with NaN for its numbers.
ExponentialSummary failed_summary(Status status);

}  // namespace orthofit
