#include "low_rank/basis.hpp"

#include "core/checks.hpp"
#include "core/threads.hpp"

namespace orthofit {

template <class S>
Matrix<S> project_out(MatrixView<const S> Q, MatrixView<S> X) {
  Matrix<S> C(Q.cols, X.cols);
  if (Q.cols == 0) return C;
  multiply<S>(Q.transposed(), X, out(C), {1, false, true});
  multiply<S>(Q, view(C), X, {-1, true});
  return C;
}

// Gram-Schmidt, repeated wherever it has cancelled much.
template <class S>
Matrix<S> extend_basis(Matrix<S>& Q, Index known, Index count) {
  Matrix<S> C = Matrix<S>::Zero(known + count, count);
  for (int pass = 0; pass < 2 && known > 0; ++pass) {
    C.topRows(known) += project_out<S>(view(Q.leftCols(known)), out(Q.middleCols(known, count)));
  }
  for (Index j = 0; j < count; ++j) {
    const Index k = known + j;
    auto q = Q.col(k);
    const double first = q.norm(), floor = kEpsilon * std::max(first, C.col(j).norm());
    C.col(j).segment(known, j) = project_out<S>(view(Q.middleCols(known, j)), out(q));
    double before = first, norm = q.norm();
    while (norm < 0.5 * before && norm > floor) {
      C.col(j).head(k) += project_out<S>(view(Q.leftCols(k)), out(q));
      before = norm, norm = q.norm();
    }
    if (norm > floor && norm > 1e-140) {
      C(k, j) = norm;
    } else {
      q = Random(k + 1).matrix<S>(Q.rows(), 1);
      for (int pass = 0; pass < 2; ++pass) project_out<S>(view(Q.leftCols(k)), out(q));
      norm = q.norm();
    }
    q *= 1 / norm;
    if (Q.size() > 100000) check_interrupt();
  }
  return C;
}

template <class S>
void multiply_tall(MatrixView<const S> A, MatrixView<const S> B, MatrixView<S> C) {
  const Index step = 192 * (1 + 1024 / (A.cols + 1)), blocks = (A.rows + step - 1) / step;
  const RowMatrix<S> right = map(B);
  parallel_for(blocks, double(A.rows) * double(A.cols) * double(B.cols) / 4, [&](Index b) {
    if (b > 0) check_interrupt();
    const Index first = b * step, count = std::min(step, A.rows - first);
    multiply<S>(A.middle_rows(first, count), view(right), C.middle_rows(first, count));
  });
}

#define ORTHOFIT_INSTANTIATE(S)                                       \
  template Matrix<S> project_out(MatrixView<const S>, MatrixView<S>); \
  template Matrix<S> extend_basis(Matrix<S>&, Index, Index);          \
  template void multiply_tall(MatrixView<const S>, MatrixView<const S>, MatrixView<S>);
ORTHOFIT_INSTANTIATE(double)
ORTHOFIT_INSTANTIATE(Complex)

}  // namespace orthofit
