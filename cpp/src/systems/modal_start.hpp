// A start for a system without inputs. Its outputs are sums of exponentials with common poles, so
// the search of fit_exponentials, which slra makes too, solves the same problem.
#pragma once

#include "systems/system_data.hpp"

namespace orthofit {

// A kernel of the data's form. Nothing if there are inputs, or too few samples for the poles.
std::optional<Matrix<double>> modal_start(const SystemData& data);

}  // namespace orthofit
