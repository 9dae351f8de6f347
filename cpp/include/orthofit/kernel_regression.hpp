// Kernel regression on Eigen matrices of double, with a row for each point.
#pragma once

#include "orthofit/compiled/kernel_regression.hpp"
#include "orthofit/detail/eigen.hpp"

namespace orthofit {

// Each has a column, or an entry, for each column of y.
struct KernelRegressionResult : KernelRegressionSummary {
  RowMajorOf<double> residuals;
  Eigen::VectorXd rss;

  template <class DX>
  RowMajorOf<double> predict(const Eigen::MatrixBase<DX>& X) const {
    RowMajorOf<double> values(X.rows(), model.outputs());
    compiled::evaluate(model, matrix_view(detail::stored(X)), values.data());
    return values;
  }
};

template <class DX, class DY>
KernelRegressionResult kernel_regression(const Eigen::MatrixBase<DX>& X,
                                         const Eigen::MatrixBase<DY>& y,
                                         const KernelRegressionOptions& options = {}) {
  KernelRegressionResult fit;
  fit.residuals.resize(y.rows(), y.cols());
  fit.rss.resize(y.cols());
  static_cast<KernelRegressionSummary&>(fit) =
      compiled::kernel_regression(matrix_view(detail::stored(X)), matrix_view(detail::stored(y)),
                                  options, fit.residuals.data(), fit.rss.data());
  return fit;
}

}  // namespace orthofit
