// Kernel PCA (Scholkopf, Smola and Muller, 1998), to which Lecture 3 points. With N the projection
// that removes the mean,
//
//   N K N = V diag(s^2) V^T,   P = V diag(s).
//
// The scores of a point are those of its row of K, less the mean row, times V diag(1 / s).
#include "orthofit/compiled/kernel_pca.hpp"

#include "linalg/eigenvalues.hpp"
#include "linalg/krylov.hpp"
#include "low_rank/lra.hpp"
#include "regression/kernel_spectrum.hpp"

namespace orthofit {
namespace {

// K <- N K N. Returns the mean row that it had.
Vector<double> centre_kernel(MatrixView<double> K) {
  const Index m = K.rows;
  Vector<double> means(m);
  for (Index i = 0; i < m; ++i) means[i] = map_array(&K(i, 0), m).mean();
  const double total = means.mean();
  for (Index i = 0; i < m; ++i)
    map_array(&K(i, 0), m).array() -= means.array() + (means[i] - total);
  return means;
}

// Of a positive semidefinite matrix, whose eigenvalues are its singular values.
TruncatedSvd<double> leading_eigenvectors(MatrixView<const double> K, const RankTarget& target) {
  const Index m = K.rows, rank = *target.rank;
  const double squares = squared_norm(K);
  if (squares > 0 && suits_krylov(m, m, target)) {
    if (auto found = krylov_svd<double>(K, squares, target)) return std::move(*found);
  }
  require_memory("kernel_pca", hermitian_eigen_bytes<double>(m));
  const HermitianEigen<double> eigen =
      hermitian_eigen<double>(map(K.transposed()), [rank](const Vector<double>&) { return rank; });
  TruncatedSvd<double> found;
  found.values = eigen.values.tail(rank).reverse();
  found.V = eigen.vectors.rightCols(rank).rowwise().reverse();
  const double next = rank < m ? eigen.values[m - rank - 1] : 0;
  found.unique = found.values[rank - 1] - next > target.resolution(m, m, found.values[0]);
  return found;
}

}  // namespace

KernelPcaSummary compiled::kernel_pca(MatrixView<const double> X, Index rank,
                                      const KernelOptions& options) {
  const Index m = X.rows;
  check_kernel_arguments("kernel_pca", X, options, 1);
  require(rank >= 1 && rank <= m, "rank is ", rank, "; it must be from 1 to the ", m, " rows of X");
  require_finite("X", X);
  KernelPcaSummary summary;
  KernelModel& model = summary.model;
  model = kernel_on_sites(X, options);
  const KernelMatrix kernel(model, KernelPart::whole);
  RankTarget target;
  target.rank = rank;
  target.noise = kLeastKernelEigenvalue * map(kernel.K).trace();
  const Vector<double> means = centre_kernel(kernel.K);
  const TruncatedSvd<double> leading = leading_eigenvectors(kernel.K, target);

  summary.unique = leading.unique;
  summary.singular_values.resize(rank);
  summary.P.resize(m * rank);
  model.coefficients.resize(m * rank);
  model.offsets.resize(rank);
  for (Index j = 0; j < rank && leading.values[j] > target.noise; ++j) {
    const double value = std::sqrt(leading.values[j]);
    Vector<double> v = leading.V.col(j).array() - leading.V.col(j).mean();
    v *= standard_phase(v);
    summary.singular_values[j] = value;
    map(VectorView<double>{&summary.P[j], m, rank}) = value * v;
    map(VectorView<double>{&model.coefficients[j], m, rank}) = v / value;
    model.offsets[j] = -means.dot(v) / value;
  }
  return summary;
}

}  // namespace orthofit
