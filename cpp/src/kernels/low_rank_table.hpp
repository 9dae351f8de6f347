// The kernels of low-rank approximation and geometry. See table.hpp for the rules.
#pragma once

#include "orthofit/compiled/view.hpp"

namespace orthofit::kernels {

struct LowRankKernels {};

}  // namespace orthofit::kernels
