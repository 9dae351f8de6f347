#include "separable/covariance.hpp"

#include "base/weights.hpp"
#include "linalg/product.hpp"

namespace orthofit {
namespace {

// Each column of J gets a row of this times the norm that it had before B was projected out. So U
// is regular, and a parameter that the data leaves open does not spoil the errors of the others.
constexpr double kCovarianceRidge = 1e-12;
// A combination is not determined if the ridge gives it more than this share of its precision.
constexpr double kRidgeShare = 0.01;

}  // namespace

SeparableCovariance::SeparableCovariance(const AmplitudeFit& fit, Index parameters,
                                         std::vector<ChannelSpread> spreads, double sharing)
    : fit_(fit), p_(parameters), sharing_(sharing), spreads_(std::move(spreads)) {
  inverses_.resize(fit.groups.size());
  for (size_t i = 0; i < inverses_.size(); ++i) {
    if (!fit.groups[i].is_regular) continue;
    inverses_[i] = invert_upper(view(fit.groups[i].R.topLeftCorner(fit.n(), fit.n())));
  }
  if (p_ == 0) return;
  const Index width = fit.groups[0].R.cols();
  const Index q = width - fit.n();
  const Index count = fit.amplitudes.cols();
  RowMatrix<double> J(q * count, p_);
  Matrix<double> unprojected(width, p_);
  Vector<double> ridge = Vector<double>::Zero(p_);
  for (Index j = 0; j < count; ++j) {
    fit.times_tangent(view(fit.group_of(j).R.rightCols(q)), j, out(unprojected));
    ridge += unprojected.colwise().squaredNorm().transpose();
    J.middleRows(j * q, q) = unprojected.bottomRows(q);
  }
  ridge = (ridge.array() > 0).select(kCovarianceRidge * ridge.cwiseSqrt(), 1.0);
  const Matrix<double> diagonal = ridge.asDiagonal();
  Triangle<double> triangle(p_, 0);
  triangle.add(view(diagonal));
  triangle.add(view(J));
  U_inverse_ = invert_upper<double>(triangle.R());
  ridge_inverse_ = ridge.asDiagonal() * U_inverse_;

  const auto is_like_the_first = [&](const ChannelSpread& spread) {
    return spread.colour.size() == 0 && spread.variance == spreads_[0].variance;
  };
  if (std::all_of(spreads_.begin(), spreads_.end(), is_like_the_first)) return;
  pooled_.setZero(p_, p_);
  for (Index j = 0; j < count; ++j) {
    const ChannelSpread& spread = spreads_[j];
    const Matrix<double> K = orthonormal_jacobian(j);
    const bool is_white = spread.colour.size() == 0;
    const Matrix<double> CK = is_white ? K : product(spread.colour.bottomRightCorner(q, q), K);
    multiply<double>(view(K).transposed(), view(CK), out(pooled_), add_product(spread.variance));
  }
}

Matrix<double> SeparableCovariance::orthonormal_jacobian(Index channel) const {
  const RowMatrix<double>& R = fit_.group_of(channel).R;
  const Index q = R.cols() - fit_.n();
  Matrix<double> K(q, p_);
  fit_.times_tangent(view(R.bottomRightCorner(q, q)), channel, out(K));
  return product(K, U_inverse_);
}

// The error of the combination is alpha^T u1 + gamma^T U dp. There may be very many
// channels with tiny matrices, so the products are by plain loops.
Vector<double> SeparableCovariance::variances(Index channel, const Matrix<double>& G) const {
  const AmplitudeFit::Group& group = fit_.group_of(channel);
  const ChannelSpread& spread = spreads_[channel];
  if (!group.is_regular) return Vector<double>::Constant(G.cols(), kNan);
  const Index n = fit_.n();
  const Index q = group.R.cols() - n;
  const bool is_white = spread.colour.size() == 0;
  const auto dots = [](const auto& A, const auto& B) -> Vector<double> {
    return A.cwiseProduct(B).colwise().sum();
  };

  const Matrix<double>& R_inverse = inverses_[&group - fit_.groups.data()];
  const Matrix<double> alpha = R_inverse.transpose().lazyProduct(G.topRows(n));
  Vector<double> result = is_white ? dots(alpha, alpha)
                                   : dots(alpha, product(spread.colour.topLeftCorner(n, n), alpha));
  result *= spread.variance;
  if (p_ == 0) return result;

  Matrix<double> coupling(n, p_);
  fit_.times_tangent(view(group.R.topRightCorner(n, q)), channel, out(coupling));
  const Matrix<double> by_parameters = G.bottomRows(p_) - coupling.transpose().lazyProduct(alpha);
  const Matrix<double> gamma = U_inverse_.transpose().lazyProduct(by_parameters);
  const Vector<double> white = dots(gamma, gamma);
  if (pooled_.size() == 0) {
    result += sharing_ * spread.variance * white;
  } else {
    result += sharing_ * dots(gamma, product(pooled_, gamma));
  }
  if (!is_white) {
    const Matrix<double> along_u2 = product(orthonormal_jacobian(channel), gamma);
    result +=
        2 * spread.variance * dots(alpha, product(spread.colour.topRightCorner(n, q), along_u2));
  }

  const Vector<double> from_ridge = ridge_inverse_.lazyProduct(gamma).colwise().squaredNorm();
  const Vector<double> whole = white + dots(alpha, alpha);
  return (from_ridge.array() <= kRidgeShare * whole.array()).select(result, kNan);
}

Matrix<double> orthonormal_columns(const BasisColumns& columns, const AmplitudeFit::Group& group,
                                   VectorView<const double> weights) {
  Matrix<double> Q = columns.X;
  apply_weights(weights, Q);
  solve_upper_adjoint(view(group.R), out(Q).transposed());
  return Q.allFinite() ? Q : Matrix<double>();
}

}  // namespace orthofit
