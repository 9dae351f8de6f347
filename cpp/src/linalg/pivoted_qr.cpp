#include "linalg/pivoted_qr.hpp"

#include "base/orders.hpp"
#include "base/threads.hpp"
#include "linalg/householder.hpp"
#include "linalg/norms.hpp"
#include "linalg/product.hpp"
#include "linalg/triangular_solve.hpp"

namespace orthofit {
namespace {

// X <- (I - tau u u^H) X with u = (1, tail).
template <class S, class Tail, class Block>
void reflect(S tau, const Tail& tail, Block X) {
  if (X.cols() == 0) return;
  auto rest = X.bottomRows(tail.size());
  Matrix<S> w = tau * (X.row(0) + adjoint_product(tail, rest));
  X.row(0) -= w;
  multiply<S>(view(tail), view(w), out(rest), subtract_product());
}

}  // namespace

template <class S>
PivotedQr<S>::PivotedQr(Matrix<S> M, Index n, Index max_steps, double floor,
                        VectorView<const double> preferences)
    : M_(std::move(M)), n_(n), order_(natural_order(n)) {
  const Index m = M_.rows();

  Vector<double> norms(n);  // of the columns below the finished rows
  for (Index j = 0; j < n; ++j) norms[j] = safe_norm(M_.col(j));
  Vector<double> last_computed = norms;

  for (; steps_ < std::min({max_steps, m, n}); ++steps_) {
    check_interrupt_unless_brief(M_.size());
    const Index i = steps_;
    const Index column = choose_column(norms, floor, preferences);
    const double norm = safe_norm(M_.col(column).tail(m - i));
    if (!(norm > floor)) break;
    M_.col(i).swap(M_.col(column));
    std::swap(order_[i], order_[column]);
    norms[column] = norms[i];
    last_computed[column] = last_computed[i];

    pivot_on_largest_row(norm);
    eliminate(norm);
    downdate(norms, last_computed);
  }
}

template <class S>
inline Index PivotedQr<S>::choose_column(const Vector<double>& norms, double floor,
                                         VectorView<const double> preferences) const {
  Index best;
  norms.tail(n_ - steps_).maxCoeff(&best);
  best += steps_;
  if (!preferences) return best;
  const auto merit = [&](Index j) { return norms[j] * preferences[order_[j]]; };
  for (Index j = steps_; j < n_; ++j) {
    if (norms[j] > floor && merit(j) > merit(best)) best = j;
  }
  return best;
}

// `norm` is that of the pivot column. Dividing by it keeps the squares in range.
template <class S>
inline void PivotedQr<S>::pivot_on_largest_row(double norm) {
  const Index i = steps_;
  Index row;
  (M_.col(i).tail(M_.rows() - i) / norm).cwiseAbs2().maxCoeff(&row);
  row += i;
  M_.row(i).tail(M_.cols() - i).swap(M_.row(row).tail(M_.cols() - i));
  row_swaps_.push_back(row);
}

// Finds the reflection of the pivot column, and applies it to the later columns.
template <class S>
inline void PivotedQr<S>::eliminate(double norm) {
  const Index i = steps_;
  const Index rows = M_.rows() - i;
  const S tau = make_reflector(&M_(i, i), rows, norm).tau;
  taus_.push_back(tau);
  reflect(conj(tau), M_.col(i).tail(rows - 1), M_.bottomRightCorner(rows, M_.cols() - i - 1));
}

// Takes the finished row out of the column norms.
template <class S>
inline void PivotedQr<S>::downdate(Vector<double>& norms, Vector<double>& last_computed) const {
  // A norm that has fallen to this fraction, about epsilon^(1/4), of its last computed value has
  // lost half its digits to cancellation, and is computed again.
  constexpr double kLeastTrustedFraction = 1e-4;
  const Index i = steps_;
  for (Index j = i + 1; j < n_; ++j) {
    if (norms[j] == 0) continue;
    norms[j] *= std::sqrt(std::max(0.0, 1 - abs2(M_(i, j) / norms[j])));
    if (norms[j] < kLeastTrustedFraction * last_computed[j]) {
      norms[j] = safe_norm(M_.col(j).tail(M_.rows() - i - 1));
      last_computed[j] = norms[j];
    }
  }
}

template <class S>
RowMatrix<S> PivotedQr<S>::top() const {
  return M_.topRows(steps_).template triangularView<Eigen::Upper>();
}

template <class S>
Vector<double> PivotedQr<S>::remainder() const {
  return M_.bottomRightCorner(M_.rows() - steps_, M_.cols() - steps_).colwise().squaredNorm();
}

template <class S>
Matrix<S> PivotedQr<S>::basic_solution() const {
  const RowMatrix<S> R = M_.topLeftCorner(steps_, steps_);
  Matrix<S> Z = M_.topRightCorner(steps_, M_.cols() - n_);
  solve_upper(view(R), out(Z));
  Matrix<S> x = Matrix<S>::Zero(n_, Z.cols());
  for (Index i = 0; i < steps_; ++i) x.row(order_[i]) = Z.row(i);
  return x;
}

template <class S>
Matrix<S> PivotedQr<S>::apply_Q(Matrix<S> X) const {
  const Index m = M_.rows();
  for (Index i = steps_ - 1; i >= 0; --i) {
    check_interrupt_unless_brief(X.size());
    reflect(taus_[i], M_.col(i).tail(m - i - 1), X.bottomRows(m - i));
    X.row(i).swap(X.row(row_swaps_[i]));
  }
  return X;
}

template <class S>
Matrix<S> least_norm_solution(const Matrix<S>& B, const Matrix<S>& C) {
  const PivotedQr<S> qr(B.adjoint(), B.rows(), B.rows());
  const RowMatrix<S> R = qr.top().leftCols(qr.steps());
  Matrix<S> X = Matrix<S>::Zero(B.cols(), C.cols());
  for (Index i = 0; i < qr.steps(); ++i) X.row(i) = C.row(qr.order()[i]);
  solve_upper_adjoint(view(R), out(X.topRows(qr.steps())));
  return qr.apply_Q(std::move(X));
}

template <class S>
Matrix<S> completed_basis(const Matrix<S>& A) {
  return PivotedQr<S>(A, A.cols(), A.cols()).apply_Q(Matrix<S>::Identity(A.rows(), A.rows()));
}

template <class S>
Matrix<S> complement_basis(Matrix<S> A) {
  const Index rank = A.cols();
  const Index count = A.rows() - rank;
  Matrix<S> last_columns = Matrix<S>::Zero(A.rows(), count);
  last_columns.bottomRows(count).setIdentity();
  return PivotedQr<S>(std::move(A), rank, rank).apply_Q(std::move(last_columns));
}

#define ORTHOFIT_INSTANTIATE(S)                                               \
  template class PivotedQr<S>;                                                \
  template Matrix<S> least_norm_solution(const Matrix<S>&, const Matrix<S>&); \
  template Matrix<S> completed_basis(const Matrix<S>&);                       \
  template Matrix<S> complement_basis(Matrix<S>);
ORTHOFIT_INSTANTIATE(double)
ORTHOFIT_INSTANTIATE(Complex)

}  // namespace orthofit
