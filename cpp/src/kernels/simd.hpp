// Vectors of the width that this translation unit is compiled for, real and complex.
//
// Kernels use no Eigen and no function of the standard library's headers: the linker would keep one
// copy of each for all instruction sets. Everything here has internal linkage.
#pragma once

#if defined(__x86_64__)
#include <immintrin.h>
#endif

#include "kernels/table.hpp"

#define ORTHOFIT_INLINE inline __attribute__((always_inline))
#define ORTHOFIT_LAMBDA __attribute__((always_inline))

namespace orthofit::kernels::ORTHOFIT_KERNEL_ISA {

// Each source file enters its kernels in the table.
void fill_fold(Table&);
void fill_product(Table&);
void fill_rls(Table&);
void fill_rls_lanes(Table&);
void fill_band(Table&);
void fill_band_solve(Table&);
void fill_fft(Table&);
void fill_linear(Table&);
void fill_low_rank(Table&);
void fill_spectral(Table&);

namespace {

#if defined(__AVX512F__)
constexpr int kWidth = 8;
#elif defined(__AVX2__)
constexpr int kWidth = 4;
#else
constexpr int kWidth = 2;
#endif

typedef double Vec __attribute__((vector_size(8 * kWidth)));
typedef double UnalignedVec __attribute__((vector_size(8 * kWidth), aligned(8)));
using Mask = decltype(Vec{} < Vec{});

// ---- Loops that the compiler must unroll: f gets its index as a constant.

template <int N>
struct Constant {
  static constexpr int value = N;
  constexpr operator int() const { return N; }
};

template <int N, int I = 0, class F>
ORTHOFIT_INLINE void unrolled(F&& f) {
  if constexpr (I < N) {
    f(Constant<I>{});
    unrolled<N, I + 1>(f);
  }
}

// Covers [begin, end) with f(start, Constant<size>), in pieces of Size and then one smaller piece.
template <int Size, class F>
ORTHOFIT_INLINE void in_pieces(Index begin, Index end, F&& f) {
  for (; begin + Size <= end; begin += Size) f(begin, Constant<Size>{});
  unrolled<Size, 1>([&](auto size) ORTHOFIT_LAMBDA {
    if (end - begin == size) f(begin, size);
  });
}

// The same, but a last piece of 1 borrows from the one before, since it would run slowly alone.
template <int Size, class F>
ORTHOFIT_INLINE void in_even_pieces(Index begin, Index end, F&& f) {
  while (begin < end) {
    const Index left = end - begin,
                size = left <= Size ? left : Size - (Size > 2 && left == Size + 1);
    unrolled<Size + 1, 1>([&](auto piece) ORTHOFIT_LAMBDA {
      if (size == piece) f(begin, piece);
    });
    begin += size;
  }
}

ORTHOFIT_INLINE Index smaller(Index a, Index b) { return a < b ? a : b; }
ORTHOFIT_INLINE Index vectors(Index n) { return (n + kWidth - 1) / kWidth; }

// ---- Complex numbers over double or Vec, so that one template serves real and complex data.

template <class T>
struct Cx {
  T re, im;
};

template <class S>
struct Types {
  using Number = double;
  using Packed = Vec;
};
template <>
struct Types<Complex> {
  using Number = Cx<double>;
  using Packed = Cx<Vec>;
};
template <class S>
using Number = typename Types<S>::Number;  // laid out as S
template <class S>
using Packed = typename Types<S>::Packed;  // kWidth of S, the real parts first
template <class S>
constexpr bool kIsComplex = sizeof(S) == 16;

// clang-format off
template <class A, class B> ORTHOFIT_INLINE auto cx(A re, B im) { return Cx<decltype(re + im)>{re, im}; }
template <class A, class B> ORTHOFIT_INLINE auto operator+(Cx<A> a, Cx<B> b) { return cx(a.re + b.re, a.im + b.im); }
template <class A, class B> ORTHOFIT_INLINE auto operator-(Cx<A> a, Cx<B> b) { return cx(a.re - b.re, a.im - b.im); }
template <class A> ORTHOFIT_INLINE auto operator-(Cx<A> a) { return cx(-a.re, -a.im); }
template <class A> ORTHOFIT_INLINE auto operator*(double a, Cx<A> b) { return cx(a * b.re, a * b.im); }
template <class A> ORTHOFIT_INLINE auto operator*(Vec a, Cx<A> b) { return cx(a * b.re, a * b.im); }
template <class A, class B> ORTHOFIT_INLINE auto operator*(Cx<A> a, Cx<B> b) {
  return cx(a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re);
}

// c + a b and c - a b, as fused operations throughout.
template <class A, class B, class C> ORTHOFIT_INLINE C add_product(C c, A a, B b) { return c + a * b; }
template <class A, class B, class C> ORTHOFIT_INLINE C sub_product(C c, A a, B b) { return c - a * b; }
template <class A, class B, class C> ORTHOFIT_INLINE Cx<C> add_product(Cx<C> c, Cx<A> a, Cx<B> b) {
  return {c.re + a.re * b.re - a.im * b.im, c.im + a.re * b.im + a.im * b.re};
}
template <class A, class B, class C> ORTHOFIT_INLINE Cx<C> sub_product(Cx<C> c, Cx<A> a, Cx<B> b) {
  return {c.re - a.re * b.re + a.im * b.im, c.im - a.re * b.im - a.im * b.re};
}

template <class T> ORTHOFIT_INLINE T conj(T a) { return a; }
template <class T> ORTHOFIT_INLINE Cx<T> conj(Cx<T> a) { return {a.re, -a.im}; }
template <class T> ORTHOFIT_INLINE T real(T a) { return a; }
template <class T> ORTHOFIT_INLINE T real(Cx<T> a) { return a.re; }
template <class T> ORTHOFIT_INLINE T abs2(T a) { return a * a; }
template <class T> ORTHOFIT_INLINE T abs2(Cx<T> a) { return a.re * a.re + a.im * a.im; }
template <class T> ORTHOFIT_INLINE T abs1(T a) { return a < 0 ? -a : a; }
ORTHOFIT_INLINE double abs1(double a) { return __builtin_fabs(a); }
template <class T> ORTHOFIT_INLINE T abs1(Cx<T> a) { return abs1(a.re) + abs1(a.im); }
template <class T> ORTHOFIT_INLINE void set_real(T& to, T a) { to = a; }
template <class T> ORTHOFIT_INLINE void set_real(Cx<T>& to, T a) { to = {a, T{}}; }

ORTHOFIT_INLINE Vec splat(double a) { return a - Vec{}; }
ORTHOFIT_INLINE Cx<Vec> splat(Cx<double> a) { return {splat(a.re), splat(a.im)}; }
ORTHOFIT_INLINE Vec select(Mask m, Vec a, Vec b) { return m ? a : b; }
ORTHOFIT_INLINE Cx<Vec> select(Mask m, Cx<Vec> a, Cx<Vec> b) { return {m ? a.re : b.re, m ? a.im : b.im}; }

// A lane of a vector in a register, and of one in memory.
template <int L> ORTHOFIT_INLINE double lane(Vec v) { return v[L]; }
template <int L> ORTHOFIT_INLINE Cx<double> lane(Cx<Vec> v) { return {v.re[L], v.im[L]}; }
ORTHOFIT_INLINE double get(const Vec* v, Index l) { return reinterpret_cast<const double*>(v)[l]; }
ORTHOFIT_INLINE Cx<double> get(const Cx<Vec>* v, Index l) { return {get(&v->re, l), get(&v->im, l)}; }
ORTHOFIT_INLINE void put(Vec* v, Index l, double a) { reinterpret_cast<double*>(v)[l] = a; }
ORTHOFIT_INLINE void put(Cx<Vec>* v, Index l, Cx<double> a) { put(&v->re, l, a.re), put(&v->im, l, a.im); }

ORTHOFIT_INLINE double* numbers(double* p) { return p; }
ORTHOFIT_INLINE const double* numbers(const double* p) { return p; }
ORTHOFIT_INLINE Cx<double>* numbers(Complex* p) { return reinterpret_cast<Cx<double>*>(p); }
ORTHOFIT_INLINE const Cx<double>* numbers(const Complex* p) { return reinterpret_cast<const Cx<double>*>(p); }
// clang-format on

// ---- Moving lanes.

// Lane l of the result is lane Rule::source(l) of a and b laid end to end.
template <class Rule, int... L>
ORTHOFIT_INLINE Vec shuffle(Vec a, Vec b) {
  if constexpr (sizeof...(L) < kWidth) {
    return shuffle<Rule, L..., sizeof...(L)>(a, b);
  } else {
#if defined(__clang__)
    return __builtin_shufflevector(a, b, Rule::source(L)...);
#else
    return __builtin_shuffle(a, b, Mask{Rule::source(L)...});
#endif
  }
}

// clang-format off
template <int L> struct Spread { static constexpr int source(int) { return L; } };
template <int Odd> struct Unzip { static constexpr int source(int l) { return 2 * l + Odd; } };
template <int High> struct Zip { static constexpr int source(int l) { return l / 2 + l % 2 * kWidth + High * kWidth / 2; } };
template <int By> struct Raise { static constexpr int source(int l) { return kWidth + l - By; } };
template <int Bit> struct Flip { static constexpr int source(int l) { return l ^ Bit; } };
template <int Bit, int High> struct Exchange {
  static constexpr int source(int l) { return (l & Bit ? kWidth + l - Bit : l) + High * Bit; }
};

template <int L> ORTHOFIT_INLINE Vec spread(Vec v) { return shuffle<Spread<L>>(v, v); }
template <int L> ORTHOFIT_INLINE Cx<Vec> spread(Cx<Vec> v) { return {spread<L>(v.re), spread<L>(v.im)}; }
// clang-format on

ORTHOFIT_INLINE Vec lane_numbers() {
  Vec v{};
  unrolled<kWidth>([&](auto l) ORTHOFIT_LAMBDA { v[l.value] = l.value; });
  return v;
}

template <int Bit = kWidth / 2>
ORTHOFIT_INLINE double sum(Vec v) {
  if constexpr (Bit == 0) {
    return v[0];
  } else {
    return sum<Bit / 2>(v + shuffle<Flip<Bit>>(v, v));
  }
}
ORTHOFIT_INLINE Cx<double> sum(Cx<Vec> v) { return {sum(v.re), sum(v.im)}; }

template <int Bit = 1>
ORTHOFIT_INLINE void transpose(Vec (&v)[kWidth]) {
  if constexpr (Bit < kWidth) {
    unrolled<kWidth>([&](auto i) ORTHOFIT_LAMBDA {
      if constexpr (!(i.value & Bit)) {
        const Vec a = v[i], b = v[i + Bit];
        v[i] = shuffle<Exchange<Bit, 0>>(a, b);
        v[i + Bit] = shuffle<Exchange<Bit, 1>>(a, b);
      }
    });
    transpose<2 * Bit>(v);
  }
}

ORTHOFIT_INLINE void transpose(Cx<Vec> (&v)[kWidth]) {
  Vec re[kWidth], im[kWidth];
  unrolled<kWidth>([&](auto i) ORTHOFIT_LAMBDA { re[i] = v[i].re, im[i] = v[i].im; });
  transpose(re);
  transpose(im);
  unrolled<kWidth>([&](auto i) ORTHOFIT_LAMBDA { v[i] = {re[i], im[i]}; });
}

// Lane l of the result is the sum of v[l]. It overwrites v.
template <int Bit = 1>
ORTHOFIT_INLINE Vec sums(Vec (&v)[kWidth]) {
  if constexpr (Bit < kWidth) {
    unrolled<kWidth / Bit / 2>([&](auto i) ORTHOFIT_LAMBDA {
      const Vec a = v[2 * Bit * i], b = v[2 * Bit * i + Bit];
      v[2 * Bit * i] = shuffle<Exchange<Bit, 0>>(a, b) + shuffle<Exchange<Bit, 1>>(a, b);
    });
    return sums<2 * Bit>(v);
  }
  return v[0];
}

ORTHOFIT_INLINE Cx<Vec> sums(Cx<Vec> (&v)[kWidth]) {
  Vec re[kWidth], im[kWidth];
  unrolled<kWidth>([&](auto i) ORTHOFIT_LAMBDA { re[i] = v[i].re, im[i] = v[i].im; });
  return {sums(re), sums(im)};
}

// ---- Memory.

ORTHOFIT_INLINE Vec load(const double* p) { return *reinterpret_cast<const UnalignedVec*>(p); }
ORTHOFIT_INLINE void store(double* p, Vec v) { *reinterpret_cast<UnalignedVec*>(p) = v; }

ORTHOFIT_INLINE Cx<Vec> load(const Cx<double>* p) {
  const Vec a = load(&p->re), b = load(&p->re + kWidth);
  return {shuffle<Unzip<0>>(a, b), shuffle<Unzip<1>>(a, b)};
}

ORTHOFIT_INLINE void store(Cx<double>* p, Cx<Vec> v) {
  store(&p->re, shuffle<Zip<0>>(v.re, v.im));
  store(&p->re + kWidth, shuffle<Zip<1>>(v.re, v.im));
}

// The first `count` lanes from strided memory, and zeros.
template <class N>
ORTHOFIT_INLINE auto gather(const N* p, Index stride, Index count) {
  if (stride == 1 && count >= kWidth) return load(p);
#if defined(__AVX512F__)
  if constexpr (sizeof(N) == 8) {
    if (stride == 1) return Vec(_mm512_maskz_loadu_pd((1u << count) - 1, p));
  }
#elif defined(__AVX2__)
  if constexpr (sizeof(N) == 8) {
    if (stride == 1) return Vec(_mm256_maskload_pd(p, __m256i(lane_numbers() < double(count))));
  }
#endif
  decltype(load(p)) v{};
  unrolled<kWidth>([&](auto l) ORTHOFIT_LAMBDA {
    if (l >= count) return;
    if constexpr (sizeof(N) == 8) {
      v[l.value] = p[l * stride];
    } else {
      v.re[l.value] = p[l * stride].re, v.im[l.value] = p[l * stride].im;
    }
  });
  return v;
}

// The first `count` lanes to contiguous memory.
template <class N, class P>
ORTHOFIT_INLINE void store_some(N* p, P v, Index count) {
  if (count >= kWidth) return store(p, v);
#if defined(__AVX512F__)
  if constexpr (sizeof(N) == 8) return _mm512_mask_storeu_pd(p, (1u << count) - 1, v);
#endif
  unrolled<kWidth>([&](auto l) ORTHOFIT_LAMBDA {
    if (l < count) p[l] = lane<l.value>(v);
  });
}

// Stretches of memory, `step` bytes apart, to prefetch from inside a loop. In one burst, the
// requests would only wait for each other.
struct Upcoming {
  size_t address, step;

  ORTHOFIT_INLINE Upcoming from(Index stretch) const { return {address + stretch * step, step}; }
  ORTHOFIT_INLINE void prefetch(Index stretch, size_t offset) const {
    __builtin_prefetch(reinterpret_cast<void*>(address + stretch * step + offset), 0, 2);
  }
};

// ---- What the vector extensions lack.

ORTHOFIT_INLINE Vec larger(Vec a, Vec b) { return a > b ? a : b; }

ORTHOFIT_INLINE double sqrt(double a) { return __builtin_sqrt(a); }

ORTHOFIT_INLINE Vec sqrt(Vec v) {
#if defined(__AVX512F__)
  return _mm512_maskz_sqrt_pd(0xff, v);
#elif defined(__AVX2__)
  return _mm256_sqrt_pd(v);
#elif defined(__x86_64__)
  return _mm_sqrt_pd(v);
#else
  return Vec{sqrt(v[0]), sqrt(v[1])};
#endif
}

// A lane, chosen at run time, of a vector in a register.
ORTHOFIT_INLINE double pick(Vec v, size_t l) {
#if defined(__AVX512F__)
  return Vec(_mm512_maskz_permutexvar_pd(0xff, _mm512_set1_epi64(l), v))[0];
#else
  return v[l];
#endif
}

// Bit l is set if lane l is.
ORTHOFIT_INLINE unsigned bits(Mask m) {
#if defined(__AVX512F__)
  return _mm512_movepi64_mask(__m512i(m));
#elif defined(__AVX2__)
  return _mm256_movemask_pd(__m256d(m));
#else
  return unsigned(m[0] & 1) | unsigned(m[1] & 2);
#endif
}

}  // namespace
}  // namespace orthofit::kernels::ORTHOFIT_KERNEL_ISA
