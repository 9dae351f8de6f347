// The entries of a kernel matrix: see KernelRows. Vectors run along the sites. Distances come from
// differences, which unlike |x|^2 + |z|^2 - 2 x . z lose no digits.
#include "kernels/elementary.hpp"
#include "kernels/kernel_matrix_table.hpp"

namespace orthofit::kernels::ORTHOFIT_KERNEL_ISA {
namespace {

// The shape of the tile that stays in registers.
constexpr int kTilePoints = 4;
constexpr int kTileVectors = kHas32Registers ? 4 : 2;

// Beyond this squared distance a Gaussian is below 1e-40, and becomes 0. Products of smaller
// entries would soon be subnormal, and slow.
constexpr double kFarthestSquares = 185;

ORTHOFIT_INLINE Vec gaussian(Vec squares) {
  const Vec near = smaller(splat(kFarthestSquares), squares);
  return select(near == kFarthestSquares, Vec{}, exp_of_sixteenths(-kSixteenthsPerFold / 2 * near));
}

ORTHOFIT_INLINE Vec polynomial(Vec product, Index degree) {
  const Vec base = 1 + product;
  Vec power = base;
  for (Index i = 1; i < degree; ++i) power *= base;
  return power;
}

template <bool IsGaussian, int Points>
ORTHOFIT_INLINE void write_tile(const KernelRows& task, const double* points, const double* sites,
                                double* out) {
  const Index dimension = task.dimension, degree = task.degree, pitch = task.pitch;
  Vec sums[Points][kTileVectors] = {};
  for (Index d = 0; d < dimension; ++d) {
    unrolled<Points>([&](auto i) ORTHOFIT_LAMBDA {
      const double coordinate = points[i * dimension + d];
      unrolled<kTileVectors>([&](auto v) ORTHOFIT_LAMBDA {
        const Vec of_sites = load(sites + d * kSitesPerPanel + v * kWidth);
        sums[i][v] += IsGaussian ? abs2(of_sites - coordinate) : of_sites * coordinate;
      });
    });
  }
  unrolled<Points>([&](auto i) ORTHOFIT_LAMBDA {
    unrolled<kTileVectors>([&](auto v) ORTHOFIT_LAMBDA {
      const Vec entries = IsGaussian ? gaussian(sums[i][v]) : polynomial(sums[i][v], degree);
      store(out + i * pitch + v * kWidth, entries);
    });
  });
}

template <bool IsGaussian>
void write_rows(const KernelRows& task) {
  for (Index panel = 0; panel < task.panels; ++panel) {
    for (Index j = 0; j < kSitesPerPanel; j += kTileVectors * kWidth) {
      const double* sites = task.sites + panel * kSitesPerPanel * task.dimension + j;
      double* out = task.out + panel * kSitesPerPanel + j;
      const auto write = [&](Index i, auto count) ORTHOFIT_LAMBDA {
        write_tile<IsGaussian, count.value>(task, task.points + i * task.dimension, sites,
                                            out + i * task.pitch);
      };
      Index i = 0;
      for (; i + kTilePoints <= task.count; i += kTilePoints) write(i, Constant<kTilePoints>{});
      for (; i < task.count; ++i) write(i, Constant<1>{});
    }
  }
}

void kernel_rows(const KernelRows& task) {
  if (task.degree == 0) {
    write_rows<true>(task);
  } else {
    write_rows<false>(task);
  }
}

}  // namespace

void fill(Variant, KernelMatrixTable& table) { table.kernel_rows = kernel_rows; }

}  // namespace orthofit::kernels::ORTHOFIT_KERNEL_ISA
