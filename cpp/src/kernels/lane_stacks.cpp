// The kernels of lane_stack_table.hpp. Those of least squares are in lane_lstsq.hpp. Total least
// squares and low-rank approximation are here, and take the SVD of a triangle by Jacobi's method.
#include "kernels/lane_lstsq.hpp"

namespace orthofit::kernels::ORTHOFIT_KERNEL_ISA {
namespace {

// ---- Total least squares, as in total_least_squares/tls.cpp.

// The answer is plain if rounding error, by a bound in norms, can move the solution by no more than
// this share. The careful route then agrees that it exists and is unique.
constexpr double kLargestTlsError = 1e-4;
// The norms of the columns must be within this factor of each other, so that none is ambiguous.
constexpr double kLargestTlsSpread = 1e8;

template <class S>
Index tls_work(Index columns) {
  constexpr Index kSquares = 7;  // the matrices of tls() and of solution_of_subspace()
  return kParts<S> * (LaneFold<S>::work(columns) + kSquares * kWidth * columns * (columns + 1));
}

// K = [K1; K2] has orthonormal columns, and K2 is square. Sets X = -K1 K2^-1, from the equations
// K2^H X^H = -K1^H, and returns a bound on |K2^-1|.
template <class P>
ORTHOFIT_INLINE Vec solution_of_subspace(const LaneMatrix<P>& K, const LaneMatrix<P>& X,
                                         LaneScratch& scratch) {
  const Index n = X.rows, k = X.cols;
  const LaneMatrix<P> M = scratch.matrix<P>(k, k + n);
  const LaneMatrix<P> R = scratch.matrix<P>(k, k + n);
  Vec* const ones = scratch.array<Vec>(k);
  assign(M, [&](Index i, Index j) {
    return j < k ? conj(K(n + j, i)) : -conj(K(j - k, i));
  });
  orthogonalise(M, R);
  back_substitute(R, R.columns(k, n));
  assign(X, [&](Index i, Index c) {
    return conj(R(c, k + i));
  });
  for (Index j = 0; j < k; ++j) ones[j] = splat(1);
  return inverse_bound(R, ones);
}

// The exact columns fit, by least squares, what the noisy ones leave of y. T is the triangle of
// all the columns. X has a row for each column of A, in the same order, and lacks the exact ones.
template <class P>
ORTHOFIT_INLINE void fit_exact_columns(const LaneMatrix<P>& T, Index exact,
                                       const LaneMatrix<P>& X) {
  const Index n = X.rows;
  const LaneMatrix<P> exact_X = X.block(0, 0, exact, X.cols);
  assign(exact_X, [&](Index i, Index c) {
    P remainder = T(i, n + c);
    for (Index j = exact; j < n; ++j) remainder = sub_product(remainder, T(i, j), X(j, c));
    return remainder;
  });
  back_substitute(T, exact_X);
}

template <class S>
unsigned tls(const TlsLanes<S>& task) {
  using P = Packed<S>;
  const Index n = task.A.first.cols, k = task.Y.first.cols;
  const Index columns = n + k, exact = task.exact_count, noisy = columns - exact;
  LaneFold<S> fold(lanes_of(task.A), lanes_of(task.Y), {}, task.work, Pivots::all_columns);
  fold_stack(fold, task.A, task.Y, [](Index) {});

  // The triangle with its columns in order, and scaled to unit norm as a whole.
  LaneScratch scratch(static_cast<S*>(task.work) + LaneFold<S>::work(columns));
  const LaneMatrix<P> M = scratch.matrix<P>(columns, columns);
  if (task.R) {
    const LaneMatrix<P> R = M.block(0, 0, n, n);
    assign(R, [&](Index i, Index j) {
      return i <= j ? fold.R(i, j) : P{};
    });
    store_lanes(R, numbers(task.R));
  }
  assign(M, [&](Index i, Index j) {
    return i <= task.order[j] ? fold.R(i, task.order[j]) : P{};
  });
  Vec* const values = scratch.array<Vec>(columns);
  Mask good = kEveryLane;
  Vec total{};
  PositiveRange sizes;
  for (Index j = 0; j < columns; ++j) {
    const Vec squares = squared_norm(M.column(j), columns);
    good &= has_safe_squares(squares);
    total += squares;
    sizes.add(squares);
  }
  good &= ~sizes.exceeds(kLargestTlsSpread * kLargestTlsSpread);
  const Vec unit = sqrt(total);
  scale_by(1.0 / unit, M.data, columns * columns);

  // Projecting out the exact columns magnifies the errors by their condition number.
  const LaneMatrix<P> T = scratch.matrix<P>(exact, columns);
  orthogonalise(M, T);
  for (Index j = 0; j < exact; ++j) values[j] = sqrt(squared_norm(T.column(j), j + 1));
  const Vec error = task.rcond * (1 + inverse_bound(T, values));

  const LaneMatrix<P> pair = scratch.matrix<P>(columns + noisy, noisy);
  const LaneMatrix<P> V = pair.block(columns, 0, noisy, noisy);
  assign(pair.block(0, 0, columns, noisy), [&](Index i, Index j) {
    return M(i, exact + j);
  });
  set_identity(V);
  good &= jacobi_svd(pair, columns, values);

  const Index kept = noisy - k;
  const LaneMatrix<P> X = scratch.matrix<P>(n, k);
  const Vec inverse = solution_of_subspace(V.columns(kept, k), X.block(exact, 0, kept, k), scratch);
  const Vec gap = kept > 0 ? values[kept - 1] - values[kept] : splat(1);
  good &= error * inverse < kLargestTlsError * gap;
  fit_exact_columns(T, exact, X);

  const LaneMatrix<P> in_callers_order = M.block(0, 0, n, k);
  for (Index c = 0; c < k; ++c) {
    for (Index j = 0; j < n; ++j) in_callers_order(task.order[j], c) = X(j, c);
  }
  store_lanes(in_callers_order, numbers(task.x));
  scale_by(unit, values, noisy);
  store_lanes(by_columns(values, noisy, 1), task.singular_values);
  store(task.cost, squared_norm(values + kept, k));
  return mask_bits(~good);
}

// ---- Low-rank approximation.

// The last singular value that is kept must exceed the next by this times |D|. The rounding error
// in the row space of L, and in the orthogonality of its rows, is then small.
constexpr double kLeastGap = 1e-7;

template <class S>
Index lra_work(Index m, Index n) {
  const Index order = smaller(m, n);
  return kParts<S> * kWidth * (2 * m * n + order * (2 * order + 1) + n);
}

// Takes the mean row off D. A second pass corrects the rounding error of the first.
template <class P>
ORTHOFIT_INLINE void centre_columns(const LaneMatrix<P>& D, P* mean) {
  constexpr int kPasses = 2;
  for (Index j = 0; j < D.cols; ++j) {
    for (int pass = 0; pass < kPasses; ++pass) {
      P total{};
      for (Index i = 0; i < D.rows; ++i) total = total + D(i, j);
      const P shift = (1 / double(D.rows)) * total;
      for (Index i = 0; i < D.rows; ++i) D(i, j) = D(i, j) - shift;
      mean[j] = mean[j] + shift;
    }
  }
}

// The tall one of D and D^H is X = Q R, and R V = U diag(values). So the singular vectors on the
// short side are V, and those on the long side are Q U.
template <class S>
unsigned lra(const LraLanes<S>& task) {
  using P = Packed<S>;
  const Index m = task.D.first.rows, n = task.D.first.cols;
  const Index order = smaller(m, n), rank = task.rank;
  const bool is_tall = m >= n;
  LaneScratch scratch(task.work);
  const LaneMatrix<P> X = scratch.matrix<P>(larger(m, n), order);
  const LaneMatrix<P> long_side = scratch.matrix<P>(X.rows, rank);
  const LaneMatrix<P> pair = scratch.matrix<P>(2 * order, order);
  const LaneMatrix<P> mean = scratch.matrix<P>(n, 1);
  Vec* const values = scratch.array<Vec>(order);

  if (is_tall) {
    load_lanes(task.D, X);
  } else {
    load_adjoints(task.D, X);
  }
  const Vec total = squared_norm(X.data, m * n);
  const Vec unit = sqrt(total);
  set_zero(mean);
  if (task.center) centre_columns(is_tall ? X : X.transposed(), mean.data);
  if (!is_tall) conjugate(mean);

  const LaneMatrix<P> R = pair.block(0, 0, order, order);
  const LaneMatrix<P> V = pair.block(order, 0, order, order);
  set_zero(R);
  orthogonalise(X, R, kLeastSafeSquares);
  for (Index j = 0; j < order; ++j) scale_by(1.0 / unit, R.column(j), order);
  set_identity(V);
  Mask good = has_safe_squares(total) & jacobi_svd(pair, order, values);
  good &= values[rank - 1] - (rank < order ? values[rank] : Vec{}) > kLeastGap;
  combine_columns(X, R, long_side);

  const LaneMatrix<P> short_side = V.columns(0, rank);
  const LaneMatrix<P> scores = is_tall ? long_side : short_side;
  const LaneMatrix<P> directions = is_tall ? short_side : long_side;
  for (Index j = 0; j < rank; ++j) {
    if (!is_tall) scale_by(1.0 / values[j], directions.column(j), n);
    const P phase = standardise_phase(directions.column(j), n, task.equal_entries);
    const P factor = (is_tall ? unit : unit * values[j]) * phase;
    for (Index i = 0; i < m; ++i) scores(i, j) = factor * scores(i, j);
  }
  conjugate(directions);
  scale_by(unit, values, order);
  store_lanes(scores, numbers(task.P));
  store_lanes(directions.transposed(), numbers(task.L));
  store_lanes(mean, numbers(task.mean));
  store_lanes(by_columns(values, rank, 1), task.singular_values);
  store(task.cost, squared_norm(values + rank, order - rank));
  return mask_bits(~good);
}

template <class S>
void enter(LaneStackTable<S>& table) {
  table.lstsq_work = lstsq_work<S>;
  table.lstsq = lstsq<S>;
  table.pinv_work = pinv_work<S>;
  table.pinv = pinv<S>;
  table.tls_work = tls_work<S>;
  table.tls = tls<S>;
  table.lra_work = lra_work<S>;
  table.lra = lra<S>;
}

}  // namespace

void fill(Variant, LaneStackTable<double>& table) { enter(table); }
void fill(Variant, LaneStackTable<Complex>& table) { enter(table); }

}  // namespace orthofit::kernels::ORTHOFIT_KERNEL_ISA
