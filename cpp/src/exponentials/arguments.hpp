// The checks of everything that does not depend on the data, and the choice of the route.
#pragma once

#include "exponentials/continuous/setting.hpp"

namespace orthofit {

// For `signals` of this length that share their poles.
void check_exponential_arguments(Index length, bool is_complex, std::optional<Index> order,
                                 const ExponentialOptions& options, Index signals = 1);

// Whether the options ask for more than poles on even samples can state.
bool needs_continuous_time(const ExponentialOptions& options);

// Otherwise, these are the same options with even times as dt and t0.
ExponentialOptions on_even_samples(ExponentialOptions options);

}  // namespace orthofit
