// The kernel matrix K(i, j) = k(site i, site j) of a KernelModel, and the choice of its sites.
#pragma once

#include "base/buffer.hpp"
#include "base/matrix.hpp"
#include "orthofit/compiled/kernel_model.hpp"

namespace orthofit {

// Checks the options and the shape of X, and that this many m x m matrices fit in memory.
void check_kernel_arguments(const char* call, MatrixView<const double> X,
                            const KernelOptions& options, double matrices);

// A model whose sites are the rows of X, which must be finite. It has no coefficients yet. Unless
// the options give one, its width is the usual distance between two of those rows.
KernelModel kernel_on_sites(MatrixView<const double> X, const KernelOptions& options);

inline MatrixView<const double> kernel_sites(const KernelModel& model) {
  const Index d = model.dimension();
  return {model.sites.data(), Index(model.sites.size()) / d, d, d, 1};
}

enum class KernelPart { whole, upper };

// Throws if an entry overflows.
class KernelMatrix {
 public:
  KernelMatrix(const KernelModel& model, KernelPart part);

  MatrixView<double> K;  // its rows are contiguous

 private:
  Buffer<double> entries_;
};

}  // namespace orthofit
