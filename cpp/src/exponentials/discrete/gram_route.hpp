// The triangular factor of [B B' w] from its Gram matrix, where that is as accurate as QR.
//
// The Gram matrix takes half the operations of a Householder factorisation, and none of them waits
// for another. Its error grows with the square of the condition number, so it serves only for poles
// that are well apart, and the condition of B is measured. Where B explains nearly all of w, a
// second pass on the residual gives back the digits that the cost has lost, as in iterative
// refinement.
#pragma once

#include "exponentials/discrete/basis.hpp"

namespace orthofit {

// Whether the clusters are such that the route is worth trying.
template <class S>
bool suits_gram_route(const std::vector<Cluster<S>>& clusters);

// The square upper triangle for a record without exact samples. It is empty if the basis is not
// well conditioned.
template <class S>
RowMatrix<S> triangle_by_gram(const Basis<S>& basis, const Record<S>& record);

}  // namespace orthofit
