// The kernels of linear models beyond the fold. See table.hpp for the rules.
#pragma once

#include "orthofit/compiled/view.hpp"

namespace orthofit::kernels {

struct LinearKernels {};

}  // namespace orthofit::kernels
