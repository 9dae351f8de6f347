// The classical estimates of the poles, which need no search.
//
// A sum of n exponentials obeys a linear recurrence (Lecture 3, "Applications"),
//
//   c[0] w(t) + c[1] w(t + 1) + ... + c[n] w(t + n) = 0,
//
// and its poles are the roots of the polynomial c. The windows of n + 1 samples are the rows of a
// Hankel matrix H, so this reads H c = 0. The methods differ in how they solve it for noisy data:
//
// - Prony (1795): least squares with c[n] = 1.
// - Pisarenko (1973): total least squares, with |c| = 1.
// - Kumaresan and Tufts (1982): a longer recurrence, by a truncated SVD.
// - ESPRIT and the matrix pencil use the range of H and not its kernel; see subspace.hpp.
// - The method "frequency" instead takes undamped modes from the peaks of the periodogram.
#pragma once

#include "exponentials/discrete/pole_fit.hpp"
#include "orthofit/compiled/exponentials.hpp"

namespace orthofit {

// The roots of c[0] + c[1] z + ..., as the eigenvalues of its companion matrix. A vanishing leading
// coefficient gives a huge root.
template <class S>
Poles polynomial_roots(const Vector<S>& c);

// ESPRIT or the matrix pencil on the largest square Hankel matrix of a series without gaps. If that
// is too small for the order, it is Prony's method.
template <class S>
Poles subspace_poles(const Vector<S>& series, Index order, ExponentialMethod method);

// By any method but "ml", for a signal of one record.
template <class S>
Poles classical_poles(const Signal<S>& signal, Index order, ExponentialMethod method);

// The memory that classical_poles() is sure to need. It may go on to need more.
template <class S>
double classical_poles_bytes(Index length, Index order, ExponentialMethod method);

}  // namespace orthofit
