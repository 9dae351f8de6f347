// Poles from the signal subspace of a series w without gaps.
//
// If w is a sum of n exponentials, the square Hankel matrix H(i, j) = w[i + j] has rank n, and the
// columns z^t span its range. So any basis U of that range is shift invariant,
//
//   U(1 : end, :) = U(0 : end - 1, :) X,   X is n x n,
//
// and the poles are the eigenvalues of X. With noise, U holds the n dominant singular vectors.
//
// H is symmetric, so the Lanczos recurrence H conj(Q) = Q T, with orthonormal Q and tridiagonal T,
// finds them for real and complex data alike. Its products are correlations, by the FFT, and H is
// never formed.
#pragma once

#include "exponentials/discrete/projection.hpp"
#include "kernels/exponential_table.hpp"
#include "linalg/hankel_products.hpp"

namespace orthofit {

template <class S>
class HankelSubspace {
 public:
  // H has `rows` rows, from 2 to (length + 1) / 2. The series is contiguous.
  HankelSubspace(VectorView<const S> w, Index rows);

  // The memory for the transform and the first Lanczos steps. Noisy data may need more steps.
  static double bytes(Index length, Index order);

  // For both methods, the order must be below the number of rows.
  // ESPRIT (Roy and Kailath, 1989), with X by least squares.
  Poles esprit(Index order);
  // The matrix pencil method (Hua and Sarkar, 1990): the eigenvalues of the pencil of H and its
  // shift, both cut to this rank. It needs 2 * rows samples.
  Poles matrix_pencil(Index order);

  // The number of singular values that stand out from those of white noise, if a clear gap follows
  // them and they are not too many.
  std::optional<Index> evident_order();

 private:
  // Makes column k + 1 of Q orthonormal to those before it.
  kernels::LanczosStep<S> orthonormalise(Index k, double last_off_diagonal);
  void lanczos_step(Index k);
  // Continues the recurrence until it has this many steps.
  void extend(Index steps);
  // U, with `order` orthonormal columns.
  Matrix<S> dominant_vectors(Index order);

  Index rows_;
  HankelProducts<S> products_;
  Matrix<S> Q_;  // it has one more column than there are steps
  Vector<S> diagonal_;
  Vector<double> off_diagonal_;  // its last entry is the norm of the recurrence's remainder
  double norm_;                  // the Frobenius norm of H
};

// The poles for which the columns of U are sums of powers, from their shift invariance.
template <class S>
Poles shift_poles(const Matrix<S>& U);

// What fills the gaps of a series if there is no model.
enum class GapFilling { mean, straight_lines };

// One series without gaps that has the poles of the signal. The values of `model`, which is
// optional, fill the gaps and are blended into the samples of low weight.
template <class S>
Vector<S> completed_series(const Signal<S>& signal, GapFilling filling,
                           const Projection<S>* model = nullptr);

}  // namespace orthofit
