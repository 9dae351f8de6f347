// A wide kernel has a low rank r. A pivoted Cholesky factor then reduces the eigenproblem to the
// order r, at O(m r^2).
#include "regression/kernel_spectrum.hpp"

#include "base/threads.hpp"
#include "least_squares/selection.hpp"
#include "linalg/cholesky.hpp"
#include "linalg/eigenvalues.hpp"
#include "linalg/norms.hpp"
#include "linalg/product.hpp"
#include "linalg/qr.hpp"
#include "optim/losses.hpp"

namespace orthofit {
namespace {

// Above this share of m, reducing the order costs more than it saves. It is an empirical choice.
constexpr double kLargestReducedShare = 0.6;

// The factor stops at pivots of this share of their diagonal entries. What it leaves is then well
// below the least eigenvalue that counts.
constexpr double kKernelPivotTolerance = kLeastKernelEigenvalue / 2;

// A smoothing is at least this times the least eigenvalue that counts, so that the others do not
// matter.
constexpr double kLeastSmoothingRatio = 10;

// 1 - h is known to about this. Without it, a row that is fitted exactly would give 0 / 0.
constexpr double kLeastKernelGap = 1e-14;

// The error on an isolated row can be small by luck, while the fit swings widely beside it. For a
// Gaussian process its variance is s^2 / (1 - h), and this share of that is added. It is an
// empirical choice.
constexpr double kExpectedErrorShare = 0.25;

// No error counts with more than the weight at this quantile, or one heavy row would choose alone.
constexpr double kHeaviestVote = 0.9;

// X <- N X
void remove_direction(const Vector<double>& q, Matrix<double>& X) {
  multiply<double>(view(q), view(adjoint_product(q, X)), out(X), subtract_product());
}

// The m x r matrix L with L L^T = M, or nothing if r is too high to gain from it.
std::optional<Matrix<double>> low_rank_factor(MatrixView<const double> upper) {
  const Index m = upper.rows;
  const PivotedCholesky<double> factor(map(upper).triangularView<Eigen::Upper>(),
                                       kKernelPivotTolerance);
  if (double(factor.rank) > kLargestReducedShare * double(m)) return std::nullopt;
  Matrix<double> L = Matrix<double>::Zero(m, factor.rank);
  for (Index j = 0; j < factor.rank; ++j) {
    for (Index i = j; i < m; ++i) L(factor.order[i], j) = factor.U(j, i);
  }
  return L;
}

}  // namespace

KernelData KernelData::subset(const std::vector<Index>& rows) const {
  const Index count = Index(rows.size()), d = model.dimension();
  KernelData part{model, RowMatrix<double>(count, y.cols()), Vector<double>(count)};
  part.model.sites.resize(count * d);
  for (Index i = 0; i < count; ++i) {
    std::copy_n(&model.sites[rows[i] * d], d, &part.model.sites[i * d]);
    part.y.row(i) = y.row(rows[i]);
    part.roots[i] = roots[rows[i]];
  }
  return part;
}

void KernelData::weigh(MatrixView<double> K) const {
  if (roots.isOnes(0)) return;
  for (Index i = 0; i < K.rows; ++i) {
    map_array(&K(i, i), K.cols - i).array() *= roots[i] * roots.tail(K.cols - i).array();
  }
}

KernelSpectrum::KernelSpectrum(const KernelData& data, bool expects_high_rank)
    : q_(data.roots.normalized()) {
  decompose(data, expects_high_rank);
  residuals_ = data.roots.asDiagonal() * data.y;
  remove_direction(q_, residuals_);
  beta_ = adjoint_product(U_, residuals_);
  multiply<double>(view(U_), view(beta_), out(residuals_), subtract_product());
  gaps_ = (1 - q_.array().square() - U_.rowwise().squaredNorm().array()).max(0.0);

  const double heaviest = ranked_size(data.roots, Index(kHeaviestVote * double(q_.size() - 1)));
  votes_ = (heaviest / data.roots.array()).min(1.0).square();

  spectrum_.spare = U_.rows() - 1 - U_.cols();
  if (spectrum_.spare == 0) {
    residuals_.setZero();
    gaps_.setZero();
  }
  spectrum_.floor = residuals_.norm();
  for (Index j = 0; j < beta_.rows(); ++j) spectrum_.sizes.push_back(beta_.row(j).norm());
}

void KernelSpectrum::decompose(const KernelData& data, bool expects_high_rank) {
  std::optional<Matrix<double>> L;
  Matrix<double> M;
  {
    const KernelMatrix kernel(data.model, KernelPart::upper);
    data.weigh(kernel.K);
    least_ = kLeastKernelEigenvalue * map(kernel.K).trace();
    if (!expects_high_rank) L = low_rank_factor(kernel.K);
    if (!L) M = map(kernel.K).selfadjointView<Eigen::Upper>();
  }
  has_high_rank_ = !L;
  if (L) {
    remove_direction(q_, *L);
    const HouseholderQr<double> qr(std::move(*L));
    const HermitianEigen<double> eigen = hermitian_eigen(product(qr.R(), qr.R().transpose()));
    keep_eigenvectors(eigen.values, eigen.vectors);
    U_.conservativeResizeLike(Matrix<double>::Zero(q_.size(), U_.cols()));
    qr.apply(U_);
    return;
  }
  remove_direction(q_, M);
  M.transposeInPlace();
  remove_direction(q_, M);
  // With a negative eigenvalue, q cannot mix with the eigenvectors of small ones.
  multiply<double>(view(q_), view(q_).transposed(), out(M),
                   add_product(-least_ / kLeastKernelEigenvalue));
  const HermitianEigen<double> eigen = hermitian_eigen(M);
  keep_eigenvectors(eigen.values, eigen.vectors);
}

// The values ascend.
void KernelSpectrum::keep_eigenvectors(const Vector<double>& values,
                                       const Matrix<double>& vectors) {
  const Index rank = (values.array() > least_).count();
  U_ = vectors.rightCols(rank).rowwise().reverse();
  for (Index j = 1; j <= rank; ++j)
    spectrum_.values.push_back(std::sqrt(values[values.size() - j]));
}

double KernelSpectrum::best_smoothing() const {
  const double least = kLeastSmoothingRatio * least_;
  if (spectrum_.values.empty()) return least;
  const auto scores = [&](const std::vector<double>& roots) { return validation_errors(roots); };
  const double root = cross_validation_root(Criteria(spectrum_), scores, Minimum::supported);
  return std::max(abs2(root), least);
}

double KernelSpectrum::validation_error(double smoothing) const {
  return validation_errors({std::sqrt(smoothing)})[0];
}

std::vector<double> KernelSpectrum::validation_errors(const std::vector<double>& roots) const {
  const Index count = Index(roots.size());
  Matrix<double> left(U_.cols(), count);
  for (Index t = 0; t < count; ++t) {
    const double root = std::max(roots[t], std::sqrt(kLeastSmoothingRatio * least_));
    for (Index j = 0; j < left.rows(); ++j)
      left(j, t) = FilterFactor(spectrum_.values[j], root).left;
  }
  Matrix<double> gaps = product(U_.cwiseAbs2().eval(), left);
  gaps = (gaps.colwise() + gaps_).cwiseMax(kLeastKernelGap);

  std::vector<double> errors(count);
  for (Index column = 0; column < beta_.cols(); ++column) {
    check_interrupt();
    const Matrix<double> left_beta = beta_.col(column).asDiagonal() * left;
    const Matrix<double> changes = product(U_, left_beta);
    for (Index t = 0; t < count; ++t) {
      const auto gap = gaps.col(t).array();
      const Eigen::ArrayXd squares =
          ((changes.col(t) + residuals_.col(column)).array() / gap).square();
      const double variance = (squares * gap).mean();
      errors[t] += (votes_.array() * (squares + kExpectedErrorShare * variance / gap)).sum();
    }
  }
  return errors;
}

RowMatrix<double> KernelSpectrum::solution(double smoothing) const {
  Matrix<double> components = beta_;
  for (Index j = 0; j < beta_.rows(); ++j)
    components.row(j) /= abs2(spectrum_.values[j]) + smoothing;
  return product(U_, components);
}

}  // namespace orthofit
