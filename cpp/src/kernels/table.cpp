#include "kernels/simd.hpp"

#define ORTHOFIT_QUOTE(word) #word
#define ORTHOFIT_NAME(macro) ORTHOFIT_QUOTE(macro)

namespace orthofit::kernels::ORTHOFIT_KERNEL_ISA {

void fill(Table& table) {
  table.name = ORTHOFIT_NAME(ORTHOFIT_KERNEL_ISA);
  table.width = kWidth;
  fill_fold(table);
  fill_product(table);
  fill_rls(table);
  fill_rls_lanes(table);
  fill_band(table);
  fill_band_solve(table);
  fill_fft(table);
  fill_linear(table);
  fill_low_rank(table);
  fill_spectral(table);
}

}  // namespace orthofit::kernels::ORTHOFIT_KERNEL_ISA
