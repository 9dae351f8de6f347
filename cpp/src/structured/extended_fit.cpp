#include "structured/extended_fit.hpp"

#include "structured/kernel_fit.hpp"

namespace orthofit {

template <class S>
void ExtendedFit<S>::start_at(const Matrix<S>& kernel) {
  kernel_ = orthonormal_rows(widened(kernel));
  cost_ = projector_.evaluate(projector_.through_phi(kernel_));
}

// To first order, a kernel R has the whitened correction z + U^-H R phi S(approx), with z, U and
// approx those of K. That is linear in R, so one Gauss-Newton step from any R reaches its minimum.
template <class S>
bool ExtendedFit<S>::start_near(const ExtendedMatrix<S>& K) {
  const double cost = projector_.evaluate(K);
  if (!form_.is_accurate(cost, projector_.error())) return false;
  const Matrix<S>& phi = form_.data.layout.phi;
  const Matrix<S> nearest_rows = phi.size() ? product(narrowed(K), phi.adjoint().eval()) : narrowed(K);
  kernel_ = widened<S>(completed_rows(nearest_rows).topRows(form_.d()));
  linearise_with(projector_.whitened() + projector_.whitened_change(projector_.through_phi(kernel_)));
  propose(kEpsilon);
  try_proposal();
  accept();
  return true;
}

template <class S>
void ExtendedFit<S>::descend(Progress& progress) {
  loop_.run(*this, progress);
  if (trial_cost_ != cost_) projector_.evaluate(projector_.through_phi(kernel_));
}

template <class S>
void ExtendedFit<S>::linearise_with(const ExtendedVector<S>& z) {
  const Index d = form_.d(), free = form_.rows() - d, n = d * free, count = z.size();
  require_memory("the Jacobian in extended precision",
                 2.0 * sizeof(Extended<S>) * double(count + kernel_.size()) * double(n));
  const Matrix<S> complement = completed_rows(kernel()).bottomRows(free);
  // Each column is a change of z above the change of the kernel that causes it.
  ExtendedMatrix<S> changes(count + kernel_.size(), n);
  for (Index j = 0; j < n; ++j) {
    Matrix<S> direction = Matrix<S>::Zero(d, form_.rows());
    direction.row(j / free) = complement.row(j % free);
    const ExtendedMatrix<S> dR = widened(direction);
    changes.col(j).head(count) = projector_.whitened_change(projector_.through_phi(dR));
    std::copy_n(dR.data(), dR.size(), &changes(count, j));
  }
  orthonormalise_columns(changes, count);
  directions_ = changes.bottomRows(kernel_.size());

  const Vector<S> r = projector_.residual(z);
  Matrix<S> J(r.size(), n);
  for (Index j = 0; j < n; ++j) J.col(j) = projector_.residual(changes.col(j).head(count));
  Triangle<S> triangle(n, 1);
  triangle.add(view(J), view(r));
  steps_.reset(triangle);
}

template <class S>
double ExtendedFit<S>::try_proposal() {
  const ExtendedMatrix<S> change = extended_product(directions_, widened<S>(-steps_.step()));
  trial_ = orthonormal_rows<S>(kernel_ + change.reshaped(kernel_.rows(), kernel_.cols()));
  trial_cost_ = projector_.evaluate(projector_.through_phi(trial_));
  return trial_cost_;
}

template <class S>
void ExtendedFit<S>::accept() {
  kernel_ = trial_;
  cost_ = trial_cost_;
}

template class ExtendedFit<double>;
template class ExtendedFit<Complex>;

}  // namespace orthofit
