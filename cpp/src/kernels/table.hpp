// The boundary between the algorithms and the kernels, which are the hot loops.
//
// The sources in this folder are compiled once for each instruction set, into a namespace of its
// name. Each such variant can fill a Table with its functions, and base/dispatch.hpp gives the
// table of the widest one that the processor has. Only pointers, sizes and plain structs cross this
// boundary. A kernel neither allocates nor throws, and does not check its arguments.
//
// The headers *_table.hpp say what each kernel computes and how its arrays are laid out. S is
// double or Complex. An optional array is absent if its pointer is null.
#pragma once

#include "kernels/band_table.hpp"
#include "kernels/ellipse_table.hpp"
#include "kernels/fold_table.hpp"
#include "kernels/low_rank_table.hpp"
#include "kernels/padding.hpp"
#include "kernels/regression_table.hpp"
#include "kernels/rls_table.hpp"
#include "kernels/svd_eigen_table.hpp"

namespace orthofit::kernels {

// The operands of a matrix product. See TypedKernels::product and TypedKernels::dots.
template <class S>
struct Product {
  MatrixView<const S> A;
  MatrixView<const S> B;
  MatrixView<S> C;
  double alpha;
  bool conjugate;   // op(A) has the conjugates of the entries of A; otherwise it is A
  bool accumulate;  // the product is added to C; otherwise it replaces C
};

// The discrete Fourier transform  X_k = sum_j x_j exp(-2 pi i j k / size),  in place. The real and
// imaginary parts are in separate arrays of `size` entries.
struct Fft {
  Index size;              // a multiple of kMaxWidth^2 with no prime factor above 5
  const double* twiddles;  // 3 * size, from fft_prepare; aligned
  double* re;
  double* im;
  double* work_re;
  double* work_im;
};

// The kernels that exist for both real and complex data.
template <class S>
struct TypedKernels {
  // The size of Fold::work.
  Index (*fold_work)(Index rows, Index columns);
  // The number of rows in a panel, which is what a fold copies and reduces at a time.
  Index (*panel_rows)(Index rows, Index columns);
  void (*fold)(const Fold<S>&);
  // The size of SolveLanes::work.
  Index (*lanes_work)(Index columns);
  LaneReport (*solve_lanes)(const SolveLanes<S>&);

  // C = alpha op(A) B. The rows of B and C are contiguous.
  void (*product)(const Product<S>&);
  // C = alpha op(A) B^T. The rows of A and B are contiguous.
  void (*dots)(const Product<S>&);

  Index (*rls_run)(const RlsRun<S>&);
  bool (*rls_lanes)(const RlsLanes<S>&);

  void (*band_qr)(const BandQr<S>&);
  Index (*band_segment)(const BandSegment<S>&);
  // b <- diag(divisor)^-1 U^-H b. It also eliminates from the
  // bandwidth - 1 rows of b after the factor's last, so that the next call can go on from there.
  void (*band_forward)(BandRows<S>, Block<S> b, BandDivisor divisor);
  // b <- U^-1 b. It takes the bandwidth - 1 rows of b after the factor's last as already solved.
  void (*band_backward)(BandRows<S>, Block<S> b);
  // y += G diag(scale) x.
  void (*band_multiply)(const BandMatrix<S>&, Block<S> x, Block<S> y);
  // x -= diag(scale) G^H y.
  void (*band_multiply_adjoint)(const BandMatrix<S>&, Block<S> x, Block<S> y);
  // Takes steps [begin, end). The work array carries the state from one call to the next.
  void (*band_lu)(const BandLu<S>&, Index begin, Index end);
  // Solves in place. After its `size` rows, b has 2 half rows of zeros.
  void (*band_lu_solve)(const BandLu<S>&, Block<S> b);

  SvdEigenKernels<S> svd_eigen;
};

struct Table {
  const char* name;  // of the instruction set
  Index width;       // the number of doubles in a vector, and so of lanes
  TypedKernels<double> real;
  TypedKernels<Complex> complex;
  RegressionKernels regression;
  LowRankKernels low_rank;
  unsigned (*ellipse_lanes)(const EllipseLanes&);
  void (*fft_prepare)(Index size, double* twiddles);
  void (*fft)(const Fft&);
};

// clang-format off
namespace baseline { void fill(Table&); }
namespace avx2 { void fill(Table&); }
namespace avx512 { void fill(Table&); }
// clang-format on

}  // namespace orthofit::kernels
