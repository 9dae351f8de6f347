// Linear least squares on Eigen matrices of double or std::complex<double>.
#pragma once

#include "orthofit/compiled/least_squares.hpp"
#include "orthofit/detail/eigen.hpp"

namespace orthofit {

// Columns is 1 where y is a vector, and then rss is a number.
template <class Scalar, int Columns>
struct LstsqResult : LstsqSummary {
  Eigen::Matrix<Scalar, Eigen::Dynamic, Columns> x;
  std::conditional_t<Columns == 1, double, Eigen::VectorXd> rss{};
};

// The least-norm minimiser of sum_i weights_i |y_i - A_i x|^2, at any shape and rank.
template <class DA, class DY>
auto lstsq(const Eigen::MatrixBase<DA>& A, const Eigen::MatrixBase<DY>& y,
           const LstsqOptions& options = {}) {
  constexpr int kColumns = DY::ColsAtCompileTime == 1 ? 1 : Eigen::Dynamic;
  LstsqResult<typename DA::Scalar, kColumns> result;
  result.x.resize(A.cols(), y.cols());
  double* rss;
  if constexpr (kColumns == 1) {
    rss = &result.rss;
  } else {
    result.rss.resize(y.cols());
    rss = result.rss.data();
  }
  static_cast<LstsqSummary&>(result) =
      compiled::lstsq(matrix_view(detail::stored(A)), matrix_view(detail::stored(y)), options,
                      detail::output(result.x), rss);
  return result;
}

}  // namespace orthofit
