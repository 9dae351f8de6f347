// Kernel PCA on Eigen matrices of double, with a row for each point.
#pragma once

#include "orthofit/compiled/kernel_pca.hpp"
#include "orthofit/detail/eigen.hpp"

namespace orthofit {

struct KernelPcaResult : KernelPcaSummary {
  // The scores of new rows.
  template <class DX>
  RowMajorOf<double> transform(const Eigen::MatrixBase<DX>& X) const {
    RowMajorOf<double> scores(X.rows(), model.outputs());
    compiled::evaluate(model, matrix_view(detail::stored(X)), scores.data());
    return scores;
  }
};

template <class DX>
KernelPcaResult kernel_pca(const Eigen::MatrixBase<DX>& X, Index rank,
                           const KernelOptions& options = {}) {
  return {compiled::kernel_pca(matrix_view(detail::stored(X)), rank, options)};
}

}  // namespace orthofit
