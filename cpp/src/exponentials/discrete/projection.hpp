// The best amplitudes for given poles, which is the inner problem of variable projection (Golub and
// Pereyra, 1973). For each record w, with its rows weighted,
//
//   c = argmin |w - B c|^2,   r = P w,   P = I - B B^+,
//
// where B is the length x order basis of the poles and B' holds its derivatives (see basis.hpp).
// The Jacobian is taken in the simplified form J = P B' tangent(c) (Kaufman, 1975). So the
// triangular factor of [B B' w] gives the amplitudes, the cost and the Jacobian together. It comes
// from a QR factorisation, or from gram_route.hpp.
#pragma once

#include "exponentials/discrete/basis.hpp"

namespace orthofit {

template <class S>
struct Projection {
  // The result for one record. Its matrices are compressed to about as many rows as columns, with
  // the inner products of the columns unchanged.
  struct Part {
    Vector<S> amplitudes;
    RowMatrix<S> rows;     // [B B' w], compressed; upper triangular if `is_regular`
    Matrix<S> complement;  // P [B' w], compressed
    bool is_regular;       // B is well conditioned, and no sample is exact
  };

  Projection() = default;
  Projection(const Signal<S>& signal, const Poles& poles,
             PoleDerivatives derivatives = PoleDerivatives::omitted);

  // In the order of the clusters.
  Poles poles() const;
  // B c, at every sample of a record, and whitened if that is.
  Vector<S> fitted(const Signal<S>& signal, size_t record) const;
  // [J r], compressed, with the clusters' steps as parameters. It needs the derivatives.
  Matrix<S> linearisation() const;
  // For each cluster, how much the cost would rise if its mode were dropped and the other poles
  // stayed. It is unknown if the cluster has several poles or a part is not regular.
  std::vector<std::optional<double>> contributions() const;
  // The least of those, or 0 if one is unknown.
  double weakest_contribution() const;

  std::vector<Cluster<S>> clusters;
  std::vector<Part> parts;
  Index order = 0;
  double cost = kInfinity;  // infinite if the powers of the poles overflow
};

// The cost of these poles with their best amplitudes.
template <class S>
double cost_of_poles(const Signal<S>& signal, const Poles& poles) {
  return Projection<S>(signal, poles).cost;
}

}  // namespace orthofit
