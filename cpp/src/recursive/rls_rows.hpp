// The rows that one call gives to recursive least squares, with the places for their results.
#pragma once

#include "base/weights.hpp"
#include "orthofit/compiled/view.hpp"

namespace orthofit {

constexpr const char* kDamagedRls = "the stored RLS state is damaged";

// How many rows of n entries take about this many operations. A row costs n^2, and a fixed amount
// that matters for small n. That amount is a rough, empirical figure.
inline Index rls_rows_within(Index operations, Index n) {
  constexpr Index kFixedOperations = 200;
  return operations / (n * n + kFixedOperations);
}

template <class S>
struct RlsRows {
  MatrixView<const S> A;
  VectorView<const S> y;
  VectorView<const double> weights;  // optional
  S* errors = nullptr;               // out: the a-priori error of each row
  S* path = nullptr;                 // optional out: the estimate after each row, end to end

  Index size() const { return A.rows; }
  double weight(Index i) const { return weight_of(weights, i); }
  S* estimate_after(Index i) const { return path ? path + i * A.cols : nullptr; }

  RlsRows part(Index first, Index count) const {
    RlsRows rows;
    rows.A = A.middle_rows(first, count);
    rows.y = y.segment(first, count);
    rows.weights = weights.segment(first, count);
    rows.errors = errors + first;
    rows.path = estimate_after(first);
    return rows;
  }
};

}  // namespace orthofit
