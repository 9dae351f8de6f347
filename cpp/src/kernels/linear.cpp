#include "kernels/simd.hpp"

namespace orthofit::kernels::ORTHOFIT_KERNEL_ISA {

void fill_linear(Table&) {}

}  // namespace orthofit::kernels::ORTHOFIT_KERNEL_ISA
