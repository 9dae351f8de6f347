// The modes that the data supports: the search of search.hpp under the weights that the noise calls
// for, with the order chosen if need be, and with no mode exploding unless the data demands it.
#pragma once

#include "exponentials/continuous/weighting.hpp"

namespace orthofit {

// The fit is to weighting.channels(), and has been descended to the end.
ModalFit modal_estimate(const ModalSetting& setting, NoiseWeighting& weighting,
                        std::optional<Index> order, const ExponentialOptions& options,
                        Progress& progress);

}  // namespace orthofit
