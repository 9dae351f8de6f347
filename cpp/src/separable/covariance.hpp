// The errors of a separable fit, by linearisation, in time linear in the channels.
//
// With the symbols of amplitudes.hpp, let u = Q^T e hold the part of a channel's weighted noise e
// that the fit can follow. Its Jacobian is J = R22 T(a), and U is the triangle of the Jacobians of
// all the channels. Then the errors are
//
//   of the parameters   dp = (U^T U)^-1 (sum over the channels of J^T u2),
//   of the amplitudes   da = R11^-1 (u1 - R12 T(a) dp).
//
// Limits on the parameters and on the amplitudes are ignored, which can only overstate the errors.
#pragma once

#include "separable/amplitudes.hpp"

namespace orthofit {

// The covariance of u is variance * colour.
struct ChannelSpread {
  double variance = 1;
  Matrix<double> colour;  // empty for the identity, which is white noise as the weights describe it
};

class SeparableCovariance {
 public:
  // The fit must have its slopes, and outlive it. There is a spread for each channel. Noise that
  // the channels share multiplies the covariance of the parameters by `sharing`.
  SeparableCovariance(const AmplitudeFit& fit, Index parameters, std::vector<ChannelSpread> spreads,
                      double sharing = 1);

  // The variance of g^T (a, parameters) for each column g of G, where a are the amplitudes of one
  // channel. It is NaN if the data does not determine that.
  Vector<double> variances(Index channel, const Matrix<double>& G) const;

 private:
  // J U^-1
  Matrix<double> orthonormal_jacobian(Index channel) const;

  const AmplitudeFit& fit_;
  Index p_;
  double sharing_;
  std::vector<ChannelSpread> spreads_;
  std::vector<Matrix<double>> inverses_;  // of R11, for each group that is regular
  Matrix<double> U_inverse_;              // U is that of J with the rows diag(ridge) added
  Matrix<double> ridge_inverse_;          // diag(ridge) U^-1
  Matrix<double> pooled_;  // the covariance of U dp, or empty if it is a multiple of the identity
};

// Q for a channel, with 0 in the gaps. It is empty if [B D] is not of full rank.
Matrix<double> orthonormal_columns(const BasisColumns& columns, const AmplitudeFit::Group& group,
                                   VectorView<const double> weights);

}  // namespace orthofit
