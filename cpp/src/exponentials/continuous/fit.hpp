// The fit of modes in continuous time to one signal, or to several that share their poles.
#pragma once

#include "exponentials/continuous/setting.hpp"
#include "separable/channels.hpp"

namespace orthofit {

// The signals are the columns of `w`, and `approx` is shaped like it. The weights are optional,
// with one column or one for each. The arguments have been checked, but not the data. Each signal's
// summary goes to `receive`, unless the outcome is that there is no solution.
template <class S>
IterationSummary fit_modes(const ModalSetting& setting, MatrixView<const S> w,
                           MatrixView<const double> weights, std::optional<Index> order,
                           const ExponentialOptions& options, const EntryNames& names,
                           MatrixView<S> approx, const ExponentialReceiver& receive);

// The order of the modes whose frequencies are known.
Index known_order(const ModalSetting& setting, const ExponentialOptions& options);

// The order of a fit, or the lowest that can be chosen.
Index least_modal_order(const ModalSetting& setting, std::optional<Index> order,
                        const ExponentialOptions& options);

}  // namespace orthofit
