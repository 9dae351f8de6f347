// Least squares of any rank. A rank-revealing QR factorisation, truncated at the numerical rank r,
// reduces |A x - Y| to r independent equations:
//
//   [A(:, order) Y] = Q [R11 R12 Z; 0 0 E],   A is m x n, Y is m x k, R11 is r x r.
//
// The first r columns in that order are the basic ones, and the others are dependent. Callers first
// divide column j of A by units[j], so that the rank does not depend on the units of the data.
#pragma once

#include <optional>
#include <vector>

#include "linalg/pivoted_qr.hpp"
#include "linalg/triangle.hpp"

namespace orthofit {

// The relative singular value below which an m x n matrix with unit columns has lost rank.
double default_rcond(Index m, Index n);

// How much of a unit column is taken for rounding error in the data. However large rcond is, that
// is at most a few thousand epsilon. Whether more may be dropped is for the singular values to
// decide.
inline double data_noise(double rcond) {
  constexpr double kLargestDataNoise = 1e-12;
  return std::min(rcond, kLargestDataNoise);
}

// The minimisers of |A x - Y| are the solutions of [R11 R12] (units * x)(order) = Z.
template <class S>
struct TruncatedQr {
  RowMatrix<S> rows;  // [R11 R12 Z], with R11 upper triangular
  std::vector<Index> order;
  Vector<double> rss;  // the squared norms of the columns of E
  double noise = 0;    // the size of rounding error in a column of [R11 R12]

  Index rank() const { return rows.rows(); }
  MatrixView<const S> R11() const { return view(rows.leftCols(rank())); }
  // The rows with their columns back in A's order.
  Matrix<S> unpermuted() const;

  // Divides each row by the modulus of its pivot. That keeps the minimisers, and gives one size to
  // the rounding errors of rows that stiff weights have spread.
  void scale_to_unit_pivots();
};

// M is [A Y]. The longest of the n columns of A has unit norm, unless all are zero. The rank counts
// the singular values above `rcond` times the largest.
template <class S>
TruncatedQr<S> truncated_qr(Matrix<S> M, Index n, double rcond);

// The same where the rank is known.
template <class S>
TruncatedQr<S> truncated_qr_of_rank(Matrix<S> M, Index n, Index rank);

// Basic columns that were chosen without pivoting are kept only if no dependent unit column needs a
// larger coefficient than this. Smaller ones magnify rounding errors by at most three digits.
constexpr double kLargestCoefficient = 1e3;

// truncated_qr() of [R diag(1 / units), Z], without pivoting and so at the speed of the fold. It
// succeeds where the rank is plain: some columns are combinations of earlier ones, to within
// `rcond` in all, and the smallest singular value of the others is clearly above `floor`.
template <class S>
std::optional<TruncatedQr<S>> unpivoted_truncated_qr(const Triangle<S>& triangle,
                                                     const Vector<double>& units, double rcond,
                                                     double floor);

// Pivots again if a column that is large in these units is dependent while a small one is basic.
// Otherwise two such large columns could differ by rounding error alone, and the least-norm
// solution would use that difference to shorten x.
template <class S>
void prefer_large_columns(TruncatedQr<S>& qr, const Vector<double>& units);

// R11^-1 R12, which expresses the dependent columns in the basic ones. Coefficients that are only
// rounding error are exactly zero.
Matrix<double> dependence_coefficients(const TruncatedQr<double>& qr);

// The minimiser of least |x|, where column j was divided by units[j] > 0 before the factorisation.
template <class S>
Matrix<S> least_norm_minimiser(TruncatedQr<S> qr, const Vector<double>& units);

}  // namespace orthofit
