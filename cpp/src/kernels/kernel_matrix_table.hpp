// The entries of a kernel matrix, for points that have been divided by the width.
#pragma once

#include "kernels/table.hpp"

namespace orthofit::kernels {

// The sites are stored in panels of this many: their first coordinates, then their second, and so
// on.
constexpr Index kSitesPerPanel = 4 * kMaxWidth;

// out(i, j) = k(point i, site j), as in orthofit/compiled/kernel_model.hpp with a width of 1.
struct KernelRows {
  Index dimension;
  Index degree;          // 0 for the Gaussian
  const double* points;  // count x dimension, by rows
  Index count;
  const double* sites;
  Index panels;
  double* out;  // by rows, with room for whole panels
  Index pitch;  // from one row of `out` to the next
};

struct KernelMatrixTable {
  void (*kernel_rows)(const KernelRows&);
};
ORTHOFIT_KERNEL_TABLE(KernelMatrixTable)

}  // namespace orthofit::kernels
