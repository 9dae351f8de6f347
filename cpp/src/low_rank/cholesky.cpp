#include "low_rank/cholesky.hpp"

#include "core/checks.hpp"
#include "core/threads.hpp"
#include "least_squares/triangle.hpp"

namespace orthofit {
namespace {

// Rows [begin, end), which the rows above have been taken from, in blocks of `step`.
bool factor_rows(MatrixView<double> A, const double* floors, Index begin, Index end, Index step) {
  const Index n = A.cols, stride = A.row_stride;
  for (Index i = begin; i < end; i += step) {
    const Index rows = std::min(step, end - i), done = i - begin;
    if (n - i < 24 && step == 1) {
      for (Index k = begin; k < i; ++k) {
        for (Index j = i; j < n; ++j) A(i, j) -= A(k, i) * A(k, j);
      }
    } else if (done > 0) {
      multiply<double>({&A(begin, i), rows, done, 1, stride},
                       {&A(begin, i), done, n - i, stride, 1}, {&A(i, i), rows, n - i, stride, 1},
                       {-1, true});
    }
    if (step > 1) {
      if (step > 8) check_interrupt();
      if (!factor_rows(A, floors, i, i + rows, step / 8)) return false;
    } else {
      if (!(A(i, i) > floors[i])) return false;
      Eigen::Map<Vector<double>>(&A(i, i), n - i) *= 1 / std::sqrt(A(i, i));
    }
  }
  return true;
}

}  // namespace

bool cholesky(MatrixView<double> A) {
  Buffer<double, 64> floors(A.cols);
  for (Index i = 0; i < A.cols; ++i) floors[i] = 8 * kEpsilon * std::abs(A(i, i));
  return factor_rows(A, floors.data(), 0, A.cols, A.cols < 24 ? 1 : 64);
}

void cholesky_solve(MatrixView<const double> R, double* v) {
  forward_substitute_adjoint(R, v);
  back_substitute(R, v);
}

}  // namespace orthofit
