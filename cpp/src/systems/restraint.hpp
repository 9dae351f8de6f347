// Keeps the poles of a model away from the unit circle, except where the data demands otherwise.
//
// A spare state often becomes a slow or growing mode to fit a little noise, and then ruins a longer
// simulation. So each doubtful mode of slow_modes.hpp in turn is moved inwards, the weakest first,
// and the model is fitted again under the penalty of allowance.hpp. The move stands unless the
// residuals reject it.
#pragma once

#include "structured/search/search.hpp"
#include "systems/slow_modes.hpp"

namespace orthofit {

// The fit that takes the place of the search's best minimum, if any does. `residuals` are those of
// that minimum.
std::optional<KernelFit<double>> restrained_fit(const SystemData& data,
                                                const KernelSearch<double>& search,
                                                const Residuals& residuals, Progress& progress);

}  // namespace orthofit
