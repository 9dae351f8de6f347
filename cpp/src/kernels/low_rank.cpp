#include "kernels/simd.hpp"

namespace orthofit::kernels::ORTHOFIT_KERNEL_ISA {

void fill_low_rank(Table&) {}

}  // namespace orthofit::kernels::ORTHOFIT_KERNEL_ISA
