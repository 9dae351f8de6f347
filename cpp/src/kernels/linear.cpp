// The regression's passes in double-double, and the basis of the thin plate spline.
#include "kernels/double_double.hpp"
#include "kernels/simd.hpp"

namespace orthofit::kernels::ORTHOFIT_KERNEL_ISA {
namespace {

using WideVec = Wide<Vec>;

ORTHOFIT_INLINE WideVec zero() { return {Vec{}, Vec{}}; }
ORTHOFIT_INLINE WideVec negative(WideVec a) { return {-a.hi, -a.lo}; }
ORTHOFIT_INLINE WideVec times(WideVec a, Vec b) {
  return rounded(plus_product(zero(), a, {b, Vec{}}));
}

// The design's entries for up to kWidth rows from `first` on, a row per lane.
ORTHOFIT_INLINE void design_rows(const Design& d, Index first, Index count, WideVec* a) {
  const double* rows = d.X.data + first * d.X.row_stride;
  const auto centred = [&](Vec given, Index j) ORTHOFIT_LAMBDA {
    return exact_sum(given * d.scales[j], splat(-d.centres[j]));
  };
  if (d.intercept) *a++ = {splat(1.0), Vec{}};
  if (d.polynomial) {
    if (d.n == 1) return;
    a[0] = times(centred(gather(rows, d.X.row_stride, count), 0), splat(d.stretch));
    const WideVec twice{a[0].hi + a[0].hi, a[0].lo + a[0].lo};
    for (Index j = 1; j + 1 < d.n; ++j) {
      a[j] = rounded(plus_product(negative(a[j - 2]), twice, a[j - 1]));
    }
    return;
  }
  Index j = 0;
  for (; d.X.col_stride == 1 && count == kWidth && j + kWidth <= d.X.cols; j += kWidth) {
    Vec tile[kWidth];
    unrolled<kWidth>([&](auto l)
                         ORTHOFIT_LAMBDA { tile[l] = load(rows + l * d.X.row_stride + j); });
    transpose(tile);
    unrolled<kWidth>([&](auto l) ORTHOFIT_LAMBDA { a[j + l] = centred(tile[l], j + l); });
  }
  for (; j < d.X.cols; ++j) {
    a[j] = centred(gather(rows + j * d.X.col_stride, d.X.row_stride, count), j);
  }
}

// total + a . pairs
ORTHOFIT_INLINE WideVec combination(WideVec total, const WideVec* a, const double* pairs, Index n) {
  for (Index j = 0; j < n; ++j, pairs += 2) {
    if (pairs[0] != 0) total = plus_product(total, a[j], {splat(pairs[0]), splat(pairs[1])});
  }
  return rounded(total);
}

void design_pass(const DesignPass& task) {
  const Index m = task.design.X.rows, n = task.design.n;
  auto *a = reinterpret_cast<WideVec*>(task.work), *sums = reinterpret_cast<WideVec*>(task.sums);
  for (Index i = 0; i < m; i += kWidth) {
    const Index count = smaller(kWidth, m - i);
    const auto read = [&](const VectorView<const double>& v, double otherwise) ORTHOFIT_LAMBDA {
      return v.data ? gather(v.data + i * v.stride, v.stride, count) : splat(otherwise);
    };
    design_rows(task.design, i, count, a);
    for (Index j = 0; task.out && j < (task.T ? task.q : n); ++j) {
      store(task.out + j * task.pitch + i,
            task.T ? combination(zero(), a, task.T + 2 * j * n, n).hi : a[j].hi);
    }
    if (!task.x) continue;
    const WideVec r = negative(combination({read(task.y, 0) * -task.y_scale, Vec{}}, a, task.x, n));
    store_some(task.residuals + i, r.hi, count);
    if (!sums) continue;
    // A lane past the last row may hold anything.
    const Mask present = lane_numbers() < double(count);
    const auto masked = [&](WideVec v) ORTHOFIT_LAMBDA {
      return WideVec{select(present, v.hi, Vec{}), select(present, v.lo, Vec{})};
    };
    for (Index j = 0; count < kWidth && j < n; ++j) a[j] = masked(a[j]);
    const WideVec weighted = masked(times(r, read(task.weights, 1) * task.weight_scale));
    for (Index j = 0; j < n; ++j) sums[j] = plus_product(sums[j], a[j], weighted);
    sums[n] = plus_product(sums[n], masked(r), weighted);
  }
}

// log(x) / 2 for x >= 0, and something finite at 0. With x = 2^e f and f within a factor sqrt(2) of
// 1, log(f) / 2 = atanh(s) for s = (f - 1) / (f + 1).
ORTHOFIT_INLINE Vec half_log(Vec x) {
  typedef unsigned long long Bits __attribute__((vector_size(sizeof(Vec))));
  constexpr unsigned long long kRootHalf = 0x3fe6a09e667f3bcd, kOne = 0x3ff0000000000000;
  const Bits shifted = Bits(x) + (kOne - kRootHalf);
  const Vec e = Vec(shifted >> 52 | 0x4330000000000000) - (0x1p52 + 1023);
  const Vec f = Vec((shifted & 0x000fffffffffffff) + kRootHalf);
  const Vec s = (f - 1) / (f + 1), z = s * s, zz = z * z;
  const Vec even = (((zz * (1.0 / 19) + 1.0 / 15) * zz + 1.0 / 11) * zz + 1.0 / 7) * zz + 1.0 / 3;
  const Vec odd = ((zz * (1.0 / 17) + 1.0 / 13) * zz + 1.0 / 9) * zz + 1.0 / 5;
  return e * 0.34657359027997265471 + (s + (s * z) * (even + z * odd));
}

template <int Dimension>
void radial_rows(const RadialBasis& task) {
  const Index sites = task.padded_sites;
  const double* coordinates = task.sites;
  for (Index i = 0; i < task.count; ++i) {
    Vec point[Dimension];
    unrolled<Dimension>([&](auto d)
                            ORTHOFIT_LAMBDA { point[d] = splat(task.points[i * Dimension + d]); });
    double* out = task.out + i * task.pitch;
    for (Index j = 0; j < sites; j += kWidth) {
      Vec squares = abs2(load(coordinates + j) - point[0]);
      unrolled<Dimension, 1>([&](auto d) ORTHOFIT_LAMBDA {
        squares += abs2(load(coordinates + d * sites + j) - point[d]);
      });
      store(out + j, Dimension == 2 ? squares * half_log(squares) : -sqrt(squares));
    }
  }
}

void radial_basis(const RadialBasis& task) {
  task.dimension == 2 ? radial_rows<2>(task) : radial_rows<3>(task);
}

}  // namespace

void fill_linear(Table& table) { table.linear = {design_pass, radial_basis}; }

}  // namespace orthofit::kernels::ORTHOFIT_KERNEL_ISA
