// The entries of a kernel matrix: see KernelRows. Vectors run along the sites. Distances come from
// differences, which unlike |x|^2 + |z|^2 - 2 x . z lose no digits.
#include "kernels/elementary.hpp"
#include "kernels/kernel_matrix_table.hpp"

namespace orthofit::kernels::ORTHOFIT_KERNEL_ISA {
namespace {

// The shape of the tile that stays in registers.
constexpr int kTilePoints = 4;
constexpr int kTileVectors = kHas32Registers ? 4 : 2;
// Sixteen registers do not hold both a tile and the constants of the exponential. There the tiles
// store their squared distances, and a second pass takes them from the cache.
constexpr bool kTileExponentiates = kHas32Registers;

// Beyond this squared distance a Gaussian is below 1e-40, and becomes 0. Products of smaller
// entries would soon be subnormal, and slow.
constexpr double kFarthestSquares = 185;

ORTHOFIT_INLINE Vec gaussian(Vec squares) {
  return select(squares >= kFarthestSquares, Vec{}, normal_exp2(-kInverseLog2 / 2 * squares));
}

// Turns the squared distances of one panel into Gaussians.
void exponentiate_panel(double* out, Index rows, Index pitch) {
  for (Index i = 0; i < rows; ++i) {
    double* const row = out + i * pitch;
    unrolled<kSitesPerPanel / kWidth>([&](auto v) ORTHOFIT_LAMBDA {
      store(row + v * kWidth, gaussian(load(row + v * kWidth)));
    });
  }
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
      Vec entries = sums[i][v];
      if (!IsGaussian) entries = polynomial(entries, degree);
      if (IsGaussian && kTileExponentiates) entries = gaussian(entries);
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
    if (IsGaussian && !kTileExponentiates) {
      exponentiate_panel(task.out + panel * kSitesPerPanel, task.count, task.pitch);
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
