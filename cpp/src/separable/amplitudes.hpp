// The best amplitudes for a given basis, which is the inner problem of variable projection (Golub
// and Pereyra, 1973). With the symbols of model.hpp and weighted rows, it factors
//
//   [B D Y] = Q [R11 R12 Z1; 0 R22 Z2; 0 0 E].
//
// Channel j has the amplitudes a = R11^-1 Z1(:, j). Its residual has the part Z2(:, j) that the
// parameters can change, by the simplified Jacobian R22 T(a) (Kaufman, 1975). Channels with the
// same weights share one factorisation, and the work is linear in their number in any case.
#pragma once

#include "linalg/triangle.hpp"
#include "separable/channels.hpp"
#include "separable/model.hpp"

namespace orthofit {

class AmplitudeFit {
 public:
  // The factors of consecutive channels that have the same weights.
  struct Group {
    Index first;
    RowMatrix<double> R;
    Matrix<double> Z;
    bool is_regular = true;                         // B has full rank
    double cost = 0, energy = 0, term_squares = 0;  // its shares of those of the whole
  };

  AmplitudeFit() = default;
  // The amplitudes from `first_nonnegative` on are at least 0. Those of dependent columns are 0.
  AmplitudeFit(const BasisColumns& columns, const Channels& channels, Index first_nonnegative);

  Index n() const { return amplitudes.rows(); }
  const Group& group_of(Index channel) const { return groups[channel / group_size_]; }
  // result = M T(a), for the amplitudes of a channel. M has a column for each of D.
  void times_tangent(MatrixView<const double> M, Index channel, MatrixView<double> result) const;
  // The triangle of [J r] for all the channels, where J has this many columns.
  Triangle<double> linearisation(Index parameters) const;
  // How much the cost would rise without these columns of B, if the parameters stayed.
  double rise_without(Index first, Index count) const;

  std::vector<Group> groups;
  std::vector<BasisSlope> slopes;
  Matrix<double> amplitudes;  // a column for each channel
  double cost = kInfinity;    // infinite where the basis is not finite
  double energy = 0;          // the cost of the fit 0
  // The rounding error of the residual is about epsilon times the root of this, which is the sum of
  // the squares of all the terms of B a.
  double term_squares = 0;

 private:
  void fit_group(const BasisColumns& columns, const Channels& channels, Index first_nonnegative,
                 Group& group);
  void add_reduced_rows(Index channel, Triangle<double>& total) const;

  Index group_size_ = 1;
};

}  // namespace orthofit
