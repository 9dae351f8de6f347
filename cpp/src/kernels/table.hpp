// The boundary between the algorithms and the code that is compiled once per instruction set.
// Only pointers, sizes and plain structs cross it. Kernels neither allocate nor throw.
#pragma once

#include "kernels/linear_table.hpp"
#include "kernels/low_rank_table.hpp"
#include "kernels/spectral_table.hpp"
#include "orthofit/compiled/view.hpp"
#include "orthofit/detail/rls_state.hpp"

namespace orthofit::kernels {

constexpr Index kMaxWidth = 8;  // doubles in the widest vector

// Rows that kernels own are padded to this length, whatever the instruction set.
static constexpr Index padded(Index n) { return (n + kMaxWidth - 1) / kMaxWidth * kMaxWidth; }

// Sums of squares are safe while the norm of each column is within [1 / kSafeNorm, kSafeNorm].
constexpr double kSafeNorm = 1e100;

// Lets several threads fold panels into one triangle, each some rows behind the one before.
// `reach` reports that the rows before `first` are done, and returns when those before `end` are
// free.
struct Relay {
  void (*reach)(void* context, Index first, Index end);
  void* context;
};

// Folds the rows sqrt(weights) [A Y] diag(scales) into the triangle [R Z].
template <class S>
struct Fold {
  MatrixView<const S> A;             // m x n
  MatrixView<const S> Y;             // m x k
  VectorView<const double> weights;  // optional
  const double* scales;              // optional, padded(n + k)
  S* triangle;                       // padded(n) rows of padded(n + k); the diagonal is real
  double* rss;                       // k; gains the squares of what is left of Y
  void* work;                        // fold_work(m, n + k) scalars, aligned
  const Relay* relay = nullptr;      // optional; then m is at most one panel
};

// Solves `width` problems of a stack, one per lane.
template <class S>
struct SolveLanes {
  StackView<const S> A;  // the first `width` are used; m >= n
  StackView<const S> Y;
  MatrixView<const double> weights;  // optional, a row per problem
  double largest_inverse;            // the bound on |R^-1|, columns scaled, that proves full rank
  double largest_spread;             // of the norms of A's columns, for a problem that is even
  S* x;                              // contiguous, n x k each
  double* rss;                       // k each
  void* work;                        // lanes_work(n + k) scalars, aligned
};

// Bit i of each mask is for problem i.
struct LaneReport {
  unsigned unsolved;  // it was not certainly of full rank and of safe size
  unsigned uneven;    // its longest column is more than largest_spread times its shortest
};

// C = alpha op(A) B, or C += that. The rows of B and C are contiguous.
template <class S>
struct Product {
  MatrixView<const S> A;
  MatrixView<const S> B;
  MatrixView<S> C;
  double alpha;
  bool conjugate;  // op conjugates the entries of A
  bool accumulate;
};

// Takes rows until one needs the plain update or has left a faint share, and returns how many it
// took.
template <class S>
struct RlsRun {
  detail::RlsState<S>* state;  // its stride is padded
  MatrixView<const S> A;
  VectorView<const S> y;
  VectorView<const double> weights;  // optional
  S* errors;
  S* path;  // optional, contiguous; needs full rank
};

// Takes `width` equal stretches of rows at once, one per lane, each from a state of its own at full
// rank. It returns false if a direction may have lain idle for long. In the arrays of the states,
// entry e of lane l is at e * width + l.
template <class S>
struct RlsLanes {
  const detail::RlsState<S>* state;  // for the scales and the forgetting factor
  MatrixView<const S> A;
  VectorView<const S> y;
  VectorView<const double> weights;  // optional
  double least_kept;  // how far forgetting may take a pivot while its direction is idle
  S* U;               // the rows of [U z] after their diagonals, end to end; aligned
  double* d;
  double* peak;
  double* previous;
  double* excited;  // out; negative where it depends on what came before the lane
  double* largest;  // out: the largest square in each of the n + 1 scaled columns
  S* errors;
  S* path;     // optional, contiguous
  void* work;  // 2 * kMaxWidth * padded(n + 1) scalars, aligned
};

// A column of G: `pattern` indexes a table of its nonzero stretches, which starts at `first`.
struct BandColumn {
  Index first;
  Index pattern;
  double scale;  // 1 / sqrt(weight)
};

// The rows of the reflected G^H that are not finished yet. Constraint c is in slot c mod `slots`.
template <class S>
struct BandFront {
  Index bandwidth;
  Index border;  // constraints that are never finished; they follow the slots
  Index slots;   // padded(bandwidth)
  Index rows;
  Index slot;  // of the next constraint
  S* data;     // front_size(bandwidth, border) scalars, aligned
};

static constexpr Index front_size(Index bandwidth, Index border) {
  const Index length = padded(bandwidth) + padded(border);
  return (3 * length + 12) * length;
}

// Constraints [begin, end) of the factor of G diag(scale)^2 G^H = U^H diag(d)^2 U.
template <class S>
struct BandQr {
  BandFront<S>* front;
  const BandColumn* columns;  // those whose `first` is in [begin, end), in that order
  Index column_count;
  const S* patterns;  // conjugated, each twice in a row: 2 * slots entries
  Index begin;
  Index end;
  S* factor;  // a row of `bandwidth` per constraint: 1 / d, then the entries of U after its 1
};

// The same for a segment that is cut from the middle of G^H. The constraints in the front's border
// come before `begin`, and as many from `end` on border it too. Returns the number of rows left.
template <class S>
struct BandSegment {
  BandQr<S> interior;  // its front is empty, and its columns start at the border
  S* spike;            // for each constraint of the first border, its column of U
  S* rest;             // the rows that are left, on the two borders; as long as the front
};

// Rows of such a factor.
template <class S>
struct BandRows {
  const S* data;
  Index count;
  Index bandwidth;
};

// Right-hand sides of the band kernels: contiguous rows of `width`, which is 1 or padded.
template <class S>
struct Block {
  S* data;
  Index width;
};

// The matrix G by columns.
template <class S>
struct BandMatrix {
  const BandColumn* columns;
  Index column_count;
  const S* patterns;  // as in BandQr
  Index bandwidth;
};

// LU with partial pivoting of a band matrix with `half` diagonals on each side, in place.
template <class S>
struct BandLu {
  Index size;
  Index half;
  // Row i has 3 half + 1 entries. In: columns i - half ... i + half, then zeros. Out: 1 / pivot,
  // the 2 half entries of the unit U after it, and `half` multipliers.
  S* rows;
  int* swaps;  // step i exchanged rows i and i + swaps[i]
  void* work;  // (half + 3) * padded(2 half + 1) scalars, aligned
};

// The discrete Fourier transform of `size` points, with real and imaginary parts apart.
struct Fft {
  Index size;              // a multiple of 64 with no prime factor above 5
  const double* twiddles;  // 3 * size, from fft_prepare
  double* re;
  double* im;
  double* work_re;
  double* work_im;
};

template <class S>
struct Typed {
  Index (*fold_work)(Index rows, Index columns);
  Index (*panel_rows)(Index rows, Index columns);
  void (*fold)(const Fold<S>&);
  Index (*lanes_work)(Index columns);
  LaneReport (*solve_lanes)(const SolveLanes<S>&);

  void (*product)(const Product<S>&);
  // C = alpha op(A) B^T, or C += that. The rows of A and B are contiguous.
  void (*dots)(const Product<S>&);

  Index (*rls_run)(const RlsRun<S>&);
  bool (*rls_lanes)(const RlsLanes<S>&);

  void (*band_qr)(const BandQr<S>&);
  Index (*band_segment)(const BandSegment<S>&);
  // b <- diag(d)^-1 U^-H b, or with diag(d)^-2 if `twice`, and b <- U^-1 b. They touch the
  // bandwidth - 1 rows of b past the count too.
  void (*band_forward)(BandRows<S>, Block<S> b, bool twice);
  void (*band_backward)(BandRows<S>, Block<S> b);
  // y += G diag(scale) x and x -= diag(scale) G^H y.
  void (*band_multiply)(const BandMatrix<S>&, Block<S> x, Block<S> y);
  void (*band_multiply_adjoint)(const BandMatrix<S>&, Block<S> x, Block<S> y);
  // Steps [begin, end). The work array carries the front from one call to the next.
  void (*band_lu)(const BandLu<S>&, Index begin, Index end);
  // b has 2 half rows of zeros past the size.
  void (*band_lu_solve)(const BandLu<S>&, Block<S> b);

  SpectralKernels<S> spectral;
};

struct Table {
  const char* name;
  Index width;
  Typed<double> real;
  Typed<Complex> complex;
  LinearKernels linear;
  LowRankKernels low_rank;
  void (*fft_prepare)(Index size, double* twiddles);
  void (*fft)(const Fft&);
};

// clang-format off
namespace baseline { void fill(Table&); }
namespace avx2 { void fill(Table&); }
namespace avx512 { void fill(Table&); }
// clang-format on

}  // namespace orthofit::kernels
