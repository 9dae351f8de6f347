// A well-conditioned basis for exponentials whose poles are close or equal.
//
// The columns z^t of a Vandermonde matrix become dependent as their poles meet. So m poles that a
// record cannot tell well apart form a cluster, which is a state-space system with the signal
//
//   f(t) = c^T Z^t e_1,   Z is m x m, c has m amplitudes.
//
// Z is tridiagonal. A real or complex pole is a 1 x 1 block, a conjugate pair of a real signal is a
// 2 x 2 block, and the subdiagonal joins the blocks. The states Z^t e_1 are then scaled divided
// differences of z^t, which stay independent when poles coincide.
//
// Let q be the characteristic polynomial of Z, and (z I - Z)^-1 e_1 = N(z) / q(z). Adding a step s
// to the first row of Z takes q to q - s N. So the steps are linear coordinates for q, in which
// poles pass smoothly through each other and between real and complex.
#pragma once

#include "exponentials/discrete/signal.hpp"

namespace orthofit {

template <class S>
struct Cluster {
  // `length` is that of the record.
  Cluster(Poles given, Index length);

  Index size() const { return Z.rows(); }
  // The eigenvalue of Z for a pole, which is a node of the divided differences. The same map takes
  // a node back to its pole.
  Complex node(Complex pole) const;

  // The system [Z 0; link e_1 e_m^T Z], in which every pole is double. Its last m states span the
  // derivatives of the first m with respect to the poles.
  Matrix<S> doubled() const;
  // Writes Z or that system, by its size, to a matrix of zeros.
  void write_system(MatrixView<S> M) const;
  // To first order, a step s changes the signal by (those last m states)^T tangent(c) s, apart from
  // a change that other amplitudes c could make.
  Matrix<S> tangent(const S* c) const;
  // Appends the poles after the step s.
  void step(const S* s, Poles& result) const;
  // For a node z, the combination of the states that gives z^t. It is also the step that moves z by
  // 1, to first order.
  Vector<Complex> modal_combination(Complex z) const;
  // Two columns, with the combinations of the doubled states that give z^t and t z^(t - 1).
  Matrix<Complex> modal_combinations(Complex z) const;

  Poles poles;
  bool backward;  // growing poles run from the end of the record, so Z has their inverses
  double link;    // the least distance between poles that the record resolves; it joins the blocks
  Matrix<S> Z;

 private:
  void set_block(Index k, Complex pole);
};

// `length` is that of the record.
template <class S>
std::vector<Cluster<S>> make_clusters(const Poles& poles, Index length);

// Single-linkage clustering of `count` items, of which i and j are linked if is_near(i, j). Returns
// the group of each. The groups are numbered from 0, in the order of their first items.
template <class IsNear>
std::vector<Index> linked_groups(Index count, const IsNear& is_near) {
  constexpr Index kNoGroup = -1;
  std::vector<Index> group(count, kNoGroup);
  std::vector<Index> pending;  // items in the latest group whose neighbours are not yet known
  const auto add_neighbours = [&](Index i) {
    for (Index j = 0; j < count; ++j) {
      if (group[j] != kNoGroup || !is_near(i, j)) continue;
      group[j] = group[i];
      pending.push_back(j);
    }
  };
  Index groups = 0;
  for (Index seed = 0; seed < count; ++seed) {
    if (group[seed] != kNoGroup) continue;
    group[seed] = groups;
    ++groups;
    add_neighbours(seed);
    while (!pending.empty()) {
      const Index i = pending.back();
      pending.pop_back();
      add_neighbours(i);
    }
  }
  return group;
}

}  // namespace orthofit
