// The discrete Fourier transform of N = M * kWidth points, in natural order.
//
// Read as M vectors, the input is kWidth interleaved sequences. Stockham passes transform all of
// them at once; a twiddle, a transposition and a transform of length kWidth then join them.
#include "kernels/simd.hpp"

namespace orthofit::kernels::ORTHOFIT_KERNEL_ISA {
namespace {

using Points = Cx<Vec>;

struct Split {
  double *re, *im;

  ORTHOFIT_INLINE Points operator[](Index v) const {
    return {load(re + v * kWidth), load(im + v * kWidth)};
  }
  ORTHOFIT_INLINE void set(Index v, Points p) const {
    store(re + v * kWidth, p.re);
    store(im + v * kWidth, p.im);
  }
};

ORTHOFIT_INLINE Points times_minus_i(Points p) { return {p.im, -p.re}; }

template <int Radix>
ORTHOFIT_INLINE void butterfly(Points (&a)[Radix]) {
  if constexpr (Radix == 2) {
    const Points difference = a[0] - a[1];
    a[0] = a[0] + a[1], a[1] = difference;
  } else if constexpr (Radix == 3) {
    const Points total = a[1] + a[2], middle = a[0] - 0.5 * total;
    const Points turn = 0.86602540378443865 * times_minus_i(a[1] - a[2]);
    a[0] = a[0] + total, a[1] = middle + turn, a[2] = middle - turn;
  } else if constexpr (Radix == 5) {
    constexpr double c1 = 0.30901699437494742, c2 = -0.80901699437494742;  // cos of 72 and 144 deg
    constexpr double s1 = 0.95105651629515357, s2 = 0.58778525229247313;
    const Points t1 = a[1] + a[4], t2 = a[2] + a[3];
    const Points d1 = times_minus_i(a[1] - a[4]), d2 = times_minus_i(a[2] - a[3]);
    const Points m1 = a[0] + c1 * t1 + c2 * t2, m2 = a[0] + c2 * t1 + c1 * t2;
    const Points n1 = s1 * d1 + s2 * d2, n2 = s2 * d1 - s1 * d2;
    a[0] = a[0] + t1 + t2, a[1] = m1 + n1, a[4] = m1 - n1, a[2] = m2 + n2, a[3] = m2 - n2;
  } else {  // 4 or 8, from two of half the size
    constexpr int kHalf = Radix / 2;
    Points even[kHalf], odd[kHalf];
    unrolled<kHalf>([&](auto k) ORTHOFIT_LAMBDA { even[k] = a[2 * k], odd[k] = a[2 * k + 1]; });
    butterfly(even);
    butterfly(odd);
    unrolled<kHalf>([&](auto k) ORTHOFIT_LAMBDA {
      constexpr int kEighths = k.value * 8 / Radix;
      Points turned = kEighths >= 2 ? times_minus_i(odd[k]) : odd[k];
      if (kEighths % 2) turned = 0.70710678118654752 * (turned + times_minus_i(turned));
      a[k] = even[k] + turned, a[k + kHalf] = even[k] - turned;
    });
  }
}

// Splits `count` interleaved transforms of `length` into Radix * count of length / Radix.
template <int Radix>
void pass(Index length, Index count, const Cx<double>* roots, Split from, Split to) {
  const Index part = length / Radix;
  for (Index p = 0; p < part; ++p) {
    Points twiddle[Radix];
    unrolled<Radix, 1>([&](auto r) ORTHOFIT_LAMBDA { twiddle[r] = splat(roots[r * p * count]); });
    for (Index q = 0; q < count; ++q) {
      Points a[Radix];
      unrolled<Radix>([&](auto r) ORTHOFIT_LAMBDA { a[r] = from[q + count * (p + r * part)]; });
      butterfly(a);
      to.set(q + count * Radix * p, a[0]);
      unrolled<Radix, 1>(
          [&](auto r) ORTHOFIT_LAMBDA { to.set(q + count * (Radix * p + r), twiddle[r] * a[r]); });
    }
  }
}

// The twiddles are M vectors exp(-2 pi i k lane / N), then the M roots exp(-2 pi i k / M).
void fft_prepare(Index size, double* twiddles) {
  const Index M = size / kWidth;
  const auto roots = [&](Index k) {
    Points p;
    for (int l = 0; l < kWidth; ++l) {
      const double angle = -6.283185307179586477 * double(k * l) / double(size);
      put(&p, l, {__builtin_cos(angle), __builtin_sin(angle)});
    }
    return p;
  };
  auto* lanes = reinterpret_cast<Points*>(twiddles);
  auto* scalars = reinterpret_cast<Cx<double>*>(twiddles + 2 * size);
  lanes[0] = roots(0);
  for (Index done = 1; done < M; done *= 2) {  // each entry is a product of at most log2(M) roots
    const Points step = roots(done);
    for (Index k = done; k < smaller(2 * done, M); ++k) lanes[k] = step * lanes[k - done];
  }
  for (Index k = 0; k < M; ++k) scalars[k] = get(lanes + k, 1) * get(lanes + k, kWidth - 1);
}

void fft(const Fft& task) {
  const Index M = task.size / kWidth;
  const auto* lanes = reinterpret_cast<const Points*>(task.twiddles);
  const auto* roots = reinterpret_cast<const Cx<double>*>(task.twiddles + 2 * task.size);
  const Split result{task.re, task.im};
  Split from = result, to{task.work_re, task.work_im};
  for (Index length = M; length > 1;) {
    const Index radix = length % 4 == 0 ? 4 : length % 2 == 0 ? 2 : length % 3 == 0 ? 3 : 5;
    unrolled<6, 2>([&](auto r) ORTHOFIT_LAMBDA {
      if (r == radix) pass<r.value>(length, M / length, roots, from, to);
    });
    const Split written = to;
    to = from, from = written, length /= radix;
  }
  for (Index k = 0; k < M; k += kWidth) {
    Points tile[kWidth];
    unrolled<kWidth>([&](auto l) ORTHOFIT_LAMBDA { tile[l] = lanes[k + l] * from[k + l]; });
    transpose(tile);
    butterfly(tile);
    unrolled<kWidth>([&](auto l) ORTHOFIT_LAMBDA { to.set((k + l * M) / kWidth, tile[l]); });
  }
  for (Index v = 0; to.re != result.re && v < M; ++v) result.set(v, to[v]);
}

}  // namespace

void fill_fft(Table& table) {
  table.fft_prepare = fft_prepare;
  table.fft = fft;
}

}  // namespace orthofit::kernels::ORTHOFIT_KERNEL_ISA
