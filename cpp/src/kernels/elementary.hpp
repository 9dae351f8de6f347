// The exponential, the logarithm, the sine and the cosine of each lane of a vector.
//
// Each reduces its argument to a short interval and sums a Taylor series there. The constant of the
// reduction is split into parts whose multiples are exact (Cody and Waite's method). The error is
// below 2 units in the last place for every argument, and infinities and NaN are treated as the
// standard library treats them. The quicker forms state their own limits.
#pragma once

#include "kernels/simd.hpp"

namespace orthofit::kernels::ORTHOFIT_KERNEL_ISA {
namespace {

// ---- The bits of a double.

using Word = unsigned long long;
typedef Word Words __attribute__((vector_size(sizeof(Vec))));

constexpr int kFractionBits = 52;
constexpr Word kExponentBias = 1023;
// Adding this to x with |x| < 2^51 rounds it to a whole number, which the low bits then hold.
constexpr double kRoundingShift = 0x1.8p52;

// The nearest whole number, for |x| < 2^51.
ORTHOFIT_INLINE Vec nearest_whole(Vec x) { return (x + kRoundingShift) - kRoundingShift; }

// 2^k for a whole k with |k| <= 1022.
ORTHOFIT_INLINE Vec two_to_the(Vec k) {
  return Vec(Words(k + (kRoundingShift + kExponentBias)) << kFractionBits);
}

// x 2^k for a whole k with |k| < 2044, rounded once if x is near 1.
ORTHOFIT_INLINE Vec times_power_of_two(Vec x, Vec k) {
#if defined(__AVX512F__)
  return _mm512_maskz_scalef_pd(0xff, x, k);
#else
  const Vec half = nearest_whole(0.5 * k);
  return x * two_to_the(half) * two_to_the(k - half);
#endif
}

// x = 2^exponent * fraction, with the fraction in [sqrt(1/2), sqrt(2)).
struct BinaryParts {
  Vec exponent;
  Vec fraction;
};

// For a normal x > 0.
ORTHOFIT_INLINE BinaryParts binary_parts(Vec x) {
  constexpr Word kFractionMask = (Word(1) << kFractionBits) - 1;
  constexpr Word kBitsOfOne = 0x3ff0000000000000;
  constexpr Word kBitsOfRootHalf = 0x3fe6a09e667f3bcd;
  constexpr Word kBitsOfTwoTo52 = 0x4330000000000000;

  // After this shift, the exponent field steps up at sqrt(2) times a power of two.
  const Words shifted = Words(x) + (kBitsOfOne - kBitsOfRootHalf);
  BinaryParts parts;
  // An integer in the fraction field of 2^52 is added to it, which converts it to a double.
  parts.exponent =
      Vec(shifted >> kFractionBits | kBitsOfTwoTo52) - (0x1p52 + double(kExponentBias));
  parts.fraction = Vec((shifted & kFractionMask) + kBitsOfRootHalf);
  return parts;
}

// ---- Series.

constexpr double inverse_factorial(int n) {
  double factorial = 1;
  for (int k = 2; k <= n; ++k) factorial *= k;
  return 1 / factorial;
}

// 1 / First! + x / (First + Step)! + x^2 / (First + 2 Step)! + ..., up to the term with Last!.
template <int First, int Last, int Step>
ORTHOFIT_INLINE Vec factorial_series(Vec x) {
  constexpr double kCoefficient = inverse_factorial(First);
  if constexpr (First + Step > Last) {
    return splat(kCoefficient);
  } else {
    return factorial_series<First + Step, Last, Step>(x) * x + kCoefficient;
  }
}

// (atanh(s) - s) / s^3 = 1 / 3 + s^2 / 5 + ..., for |s| < 0.172. The terms of atanh after s^19 / 19
// are below rounding error. Alternate terms are summed in two chains, to hide their latency.
ORTHOFIT_INLINE Vec atanh_remainder(Vec s2) {
  const Vec s4 = s2 * s2;
  const Vec even = (((s4 * (1.0 / 19) + 1.0 / 15) * s4 + 1.0 / 11) * s4 + 1.0 / 7) * s4 + 1.0 / 3;
  const Vec odd = ((s4 * (1.0 / 17) + 1.0 / 13) * s4 + 1.0 / 9) * s4 + 1.0 / 5;
  return even + s2 * odd;
}

// ---- The exponential and the logarithm.

// log(2) is their sum. The first has 40 bits, so its product with any exponent is exact.
constexpr double kLog2Head = 0x1.62e42fefa2p-1;
constexpr double kLog2Tail = 0x1.9ef35793c7673p-41;
constexpr double kInverseLog2 = 0x1.71547652b82fep0;

// exp(x) = 2^k exp(r) with |r| <= log(2) / 2, where the terms after r^13 are below rounding error.
ORTHOFIT_INLINE Vec exp(Vec x) {
  constexpr double kBeyondRange = 750;  // for a larger |x| the result is 0 or infinite
  const Vec clamped = larger(splat(-kBeyondRange), smaller(splat(kBeyondRange), x));
  const Vec k = nearest_whole(clamped * kInverseLog2);
  const Vec r = (clamped - k * kLog2Head) - k * kLog2Tail;
  const Vec r2 = r * r;
  const Vec higher_terms = factorial_series<2, 12, 2>(r2) + r * factorial_series<3, 13, 2>(r2);
  return times_power_of_two(1 + (r + r2 * higher_terms), k);
}

// exp(x log(2) / 16) for a finite x, which is as accurate as x is. With AVX-512, sixteen powers of
// two come from registers, and leave an argument for which the terms after r^6 are below rounding.
constexpr double kSixteenthsPerFold = 16 * kInverseLog2;

ORTHOFIT_INLINE Vec exp_of_sixteenths(Vec x) {
#if defined(__AVX512F__)
  constexpr Vec kLow = {0x1.0000000000000p+0, 0x1.0b5586cf9890fp+0, 0x1.172b83c7d517bp+0,
                        0x1.2387a6e756238p+0, 0x1.306fe0a31b715p+0, 0x1.3dea64c123422p+0,
                        0x1.4bfdad5362a27p+0, 0x1.5ab07dd485429p+0};
  constexpr Vec kHigh = {0x1.6a09e667f3bcdp+0, 0x1.7a11473eb0187p+0, 0x1.8ace5422aa0dbp+0,
                         0x1.9c49182a3f090p+0, 0x1.ae89f995ad3adp+0, 0x1.c199bdd85529cp+0,
                         0x1.d5818dcfba487p+0, 0x1.ea4afa2a490dap+0};
  const Vec shifted = x + kRoundingShift;
  const Vec k = shifted - kRoundingShift;
  const Vec r = (x - k) * (1 / kSixteenthsPerFold);
  const Vec power = _mm512_permutex2var_pd(kLow, __m512i(shifted), kHigh);
  return times_power_of_two(power + (power * r) * factorial_series<1, 6, 1>(r), k * (1.0 / 16));
#else
  return exp(x * (1 / kSixteenthsPerFold));
#endif
}

// 2^f for |f| <= 1/2. The polynomial interpolates (2^f - 1) / f at eleven Chebyshev points, which
// reaches rounding error with two terms fewer than the Taylor series.
ORTHOFIT_INLINE Vec exp2_near_zero(Vec f) {
  constexpr double c[] = {0x1.62e42fefa39efp-1,  0x1.ebfbdff82c598p-3,  0x1.c6b08d704a0c2p-5,
                          0x1.3b2ab6fba1ddap-7,  0x1.5d87fe78a5276p-10, 0x1.430913096fd9fp-13,
                          0x1.ffcbfc670dcd4p-17, 0x1.62bfd47773353p-20, 0x1.b524fae627834p-24,
                          0x1.e6063f7217bc6p-28, 0x1.e9d3fe3952179p-32};
  const Vec f2 = f * f;
  const Vec odd = ((((c[10] * f2 + c[8]) * f2 + c[6]) * f2 + c[4]) * f2 + c[2]) * f2 + c[0];
  const Vec even = ((((c[9] * f2 + c[7]) * f2 + c[5]) * f2 + c[3]) * f2 + c[1]) * f2 + 1;
  return even + f * odd;
}

// 2^x for |x| <= 1021, where it is a normal number, and as accurate as x is. NaN gives NaN. Any
// other x gives a result without meaning, which spares the care that exp takes of its range.
ORTHOFIT_INLINE Vec normal_exp2(Vec x) {
#if defined(__AVX512F__)
  constexpr double kLeastExponent = -1021;  // a subnormal result would be slow
  return exp_of_sixteenths(16 * larger(splat(kLeastExponent), x));
#else
  const Vec k = nearest_whole(x);
  return exp2_near_zero(x - k) * two_to_the(k);
#endif
}

// For the fraction 1 + f of x, and s = f / (2 + f),
//
//   log(1 + f) = 2 atanh(s) = f - s (f - 2 s^2 (1 / 3 + s^2 / 5 + ...)).
//
// The rounding error of s then enters only a correction to f, which is exact.
ORTHOFIT_INLINE Vec log(Vec x) {
  constexpr double kLeastNormal = 0x1p-1022;
  constexpr double kInfinite = __builtin_inf();
  const Mask is_subnormal = x < kLeastNormal;
  const BinaryParts parts = binary_parts(select(is_subnormal, x * 0x1p52, x));
  const Vec exponent = select(is_subnormal, parts.exponent - kFractionBits, parts.exponent);
  const Vec f = parts.fraction - 1;
  const Vec s = f / (2 + f);
  const Vec s2 = s * s;
  const Vec correction = s * (f - 2 * s2 * atanh_remainder(s2)) - exponent * kLog2Tail;
  const Vec of_finite = exponent * kLog2Head + (f - correction);
  const Vec of_nonpositive = select(x == 0, splat(-kInfinite), splat(__builtin_nan("")));
  return select(x > 0, select(x < kInfinite, of_finite, x), of_nonpositive);
}

// log(x) / 2 for a normal x > 0, and something finite for any smaller x >= 0. It takes fewer
// operations than log, and has twice the error.
ORTHOFIT_INLINE Vec half_log(Vec x) {
  constexpr double kHalfLog2 = (kLog2Head + kLog2Tail) / 2;
  const BinaryParts parts = binary_parts(x);
  const Vec s = (parts.fraction - 1) / (parts.fraction + 1);
  const Vec s2 = s * s;
  return parts.exponent * kHalfLog2 + (s + (s * s2) * atanh_remainder(s2));
}

// ---- The cosine and the sine, as the real and the imaginary part of exp(i angle).

// Of the angle r + quadrant pi / 2, for |r| <= pi / 4. There the terms after r^17 are below
// rounding error. Only the two lowest bits of `quadrant` count.
ORTHOFIT_INLINE Cx<Vec> cos_sin_in_quadrant(Vec r, Words quadrant) {
  constexpr int kToSignBit = 62;  // from bit 1
  const Vec minus_r2 = -r * r;
  const Vec cosine = 1 + minus_r2 * factorial_series<2, 16, 2>(minus_r2);
  const Vec sine = r + (r * minus_r2) * factorial_series<3, 17, 2>(minus_r2);
  const Mask is_odd = Mask(-(quadrant & 1));
  const Words cosine_sign = ((quadrant + 1) & 2) << kToSignBit;
  const Words sine_sign = (quadrant & 2) << kToSignBit;
  return {Vec(Words(select(is_odd, sine, cosine)) ^ cosine_sign),
          Vec(Words(select(is_odd, cosine, sine)) ^ sine_sign)};
}

// Of the angle 2 pi turns. Whole quarter turns are taken off exactly, so this is the quicker form,
// and is as quick for a large angle as for a small one.
ORTHOFIT_INLINE Cx<Vec> cos_sin_of_turns(Vec turns) {
  constexpr double kHalfPi = 0x1.921fb54442d18p0;
  constexpr double kLeastWhole = 0x1p52;  // every double from here on is a whole number
  const Vec shift = select(turns < 0, splat(-kLeastWhole), splat(kLeastWhole));
  const Vec whole = select(abs1(turns) < kLeastWhole, (turns + shift) - shift, turns);
  const Vec quarters = 4 * (turns - whole);
  const Vec shifted = quarters + kRoundingShift;
  return cos_sin_in_quadrant((quarters - (shifted - kRoundingShift)) * kHalfPi, Words(shifted));
}

// Of an angle in radians.
ORTHOFIT_INLINE Cx<Vec> cos_sin(Vec angle) {
  constexpr double kInverseHalfPi = 0x1.45f306dc9c883p-1;
  // pi / 2 is their sum. The first three have 33 bits, so their products with the number of
  // quadrants are exact if |angle| <= kLargestAngle. Larger angles go to the standard library.
  constexpr double kHalfPi[] = {0x1.921fb544p0, 0x1.0b4611a6p-34, 0x1.3198a2ep-69,
                                0x1.b839a252049c1p-104};
  constexpr double kLargestAngle = 0x1p20;

  const Vec shifted = angle * kInverseHalfPi + kRoundingShift;
  const Vec k = shifted - kRoundingShift;
  const Vec rough = angle - k * kHalfPi[0];
  const Vec head = rough - k * kHalfPi[1];
  const Vec tail = ((rough - head) - k * kHalfPi[1]) - k * kHalfPi[2];
  Cx<Vec> result = cos_sin_in_quadrant((head + tail) - k * kHalfPi[3], Words(shifted));
  const Mask is_large = abs1(angle) > kLargestAngle;
  if (!any(is_large)) return result;
  for (int l = 0; l < kWidth; ++l) {
    if (is_large[l]) set_lane(&result, l, {__builtin_cos(angle[l]), __builtin_sin(angle[l])});
  }
  return result;
}

}  // namespace
}  // namespace orthofit::kernels::ORTHOFIT_KERNEL_ISA
