// Numbers of about 32 digits, as unevaluated sums of two doubles or of two vectors.
//
// Kernels and algorithms both include this, so everything has internal linkage.
#pragma once

#if defined(__x86_64__) && defined(__FMA__)
#include <immintrin.h>
#endif

namespace orthofit {
namespace {

template <class T>
struct Wide {
  T hi, lo;
};

// The rounding error of p = a * b.
template <class T>
inline __attribute__((always_inline)) T product_error(T a, T b, T p) {
#if defined(__FP_FAST_FMA) || defined(__FMA__) || defined(__aarch64__)
  if constexpr (sizeof(T) == sizeof(double)) {
    return __builtin_fma(a, b, -p);
#if defined(__x86_64__) && defined(__FMA__)
  } else if constexpr (sizeof(T) == 64) {
    return _mm512_fmsub_pd(a, b, p);
  } else if constexpr (sizeof(T) == 32) {
    return _mm256_fmsub_pd(a, b, p);
#endif
  } else {
    return T{__builtin_fma(a[0], b[0], -p[0]), __builtin_fma(a[1], b[1], -p[1])};
  }
#else  // Dekker's halves, whose products are exact
  const T a_up = 134217729.0 * a, b_up = 134217729.0 * b;
  const T a_hi = a_up - (a_up - a), b_hi = b_up - (b_up - b), a_lo = a - a_hi, b_lo = b - b_hi;
  return ((a_hi * b_hi - p) + a_hi * b_lo + a_lo * b_hi) + a_lo * b_lo;
#endif
}

template <class T>
inline __attribute__((always_inline)) Wide<T> exact_sum(T a, T b) {
  const T sum = a + b, from_b = sum - a;
  return {sum, (a - (sum - from_b)) + (b - from_b)};
}

// total + a b. The parts of the result may overlap; rounded() separates them.
template <class T>
inline __attribute__((always_inline)) Wide<T> plus_product(Wide<T> total, Wide<T> a, Wide<T> b) {
  T p = a.hi * b.hi;
  // The compiler must not fuse this product into the sums.
#if defined(__x86_64__)
  __asm__("" : "+v"(p));
#elif defined(__aarch64__)
  __asm__("" : "+w"(p));
#else
  __asm__("" : "+m"(p));
#endif
  const Wide<T> sum = exact_sum(total.hi, p);
  return {sum.hi, total.lo + (sum.lo + (product_error(a.hi, b.hi, p) + a.hi * b.lo + a.lo * b.hi))};
}

template <class T>
inline __attribute__((always_inline)) Wide<T> rounded(Wide<T> a) {
  return exact_sum(a.hi, a.lo);
}

}  // namespace
}  // namespace orthofit
