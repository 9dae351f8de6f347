// Kernel principal component analysis, on views.
#pragma once

#include "orthofit/compiled/kernel_model.hpp"

namespace orthofit {

struct KernelPcaSummary : Outcome {
  KernelModel model;      // its outputs are the scores
  std::vector<double> P;  // the scores of the rows of X: m x rank, by rows
  // The norms of the columns of P, descending. A component that is only rounding error has 0.
  std::vector<double> singular_values;
  bool unique = true;  // the last value is apart from the next
};

namespace compiled {

// The PCA of the rows of X in the space whose inner product is the kernel.
KernelPcaSummary kernel_pca(MatrixView<const double> X, Index rank, const KernelOptions& options);

}  // namespace compiled
}  // namespace orthofit
