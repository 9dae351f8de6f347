// From the sections of a fit in lanes to its modes and their standard errors, by the delta method
// of exponentials/discrete/standard_errors.hpp.
//
// A small change of the fit is [B D] x. With the amplitudes (c1, c2) of a section, a = c1 and
// b = c2 / |r|, its two decays have the weights (a + b) / 2 and (a - b) / 2, and its oscillation
// has the weight a - i b. If x holds (x1, x2) for the section's columns of B and (x3, x4) for those
// of D, then (a, b) change by (x1, (x2 - x4) / |r|), and the weights times the changes of the
// exponents are the same functions of (x4, x3 / |r|) as the weights are of (a, b).
#pragma once

#include "kernels/mode_descent.hpp"

namespace orthofit::kernels::ORTHOFIT_KERNEL_ISA {
namespace {

// One entry of LaneFits::modes. The changes of its log(weight) and of its exponent are the inner
// products of x with the two gradients.
template <int N>
struct ModeEntry {
  Mask starts_a_pair, ends_a_pair;
  Vec exponent, pole, weight;
  LaneVector<2 * N> weight_gradient, exponent_gradient;
};

template <int N>
ORTHOFIT_INLINE void find_modes(const LanePoint<N>& point, ModeEntry<N> (&modes)[N]) {
  for (ModeEntry<N>& mode : modes) mode = ModeEntry<N>{};
  for (int k = 0; k + 1 < N; k += 2) {
    const SectionPoles section = section_poles(point.parameters[k], point.parameters[k + 1]);
    const Mask is_pair = section.is_pair;
    const Vec a = point.amplitudes[k];
    const Vec b = point.amplitudes[k + 1] / section.spread;
    const Vec squared_weight = a * a + b * b;
    modes[k].starts_a_pair = is_pair;
    modes[k + 1].ends_a_pair = is_pair;
    for (int i = 0; i < 2; ++i) {
      const double sign = i == 0 ? 1 : -1;
      const Vec divisor = select(is_pair, squared_weight, a + sign * b);
      const Vec by_a = select(is_pair, i == 0 ? a : b, splat(1)) / divisor;
      const Vec by_b = select(is_pair, i == 0 ? b : -a, splat(sign)) / (divisor * section.spread);
      ModeEntry<N>& mode = modes[k + i];
      mode.exponent = section.exponents[i];
      mode.pole = section.poles[i];
      mode.weight = select(is_pair, i == 0 ? a : -b, 0.5 * divisor);
      mode.weight_gradient[k] = by_a;
      mode.weight_gradient[k + 1] = by_b;
      mode.weight_gradient[N + k + 1] = -by_b;
      mode.exponent_gradient[N + k] = by_b;
      mode.exponent_gradient[N + k + 1] = by_a;
    }
  }
  if constexpr (kHasLonePole<N>) {
    ModeEntry<N>& mode = modes[N - 1];
    mode.exponent = point.parameters[N - 1];
    mode.pole = exp(mode.exponent);
    mode.weight = point.amplitudes[N - 1];
    mode.weight_gradient[N - 1] = 1 / mode.weight;
    mode.exponent_gradient[2 * N - 1] = mode.weight_gradient[N - 1];
  }
}

// x^T M y, for the first `size` rows and columns of M.
template <int Size>
ORTHOFIT_INLINE Vec bilinear(const LaneGram<Size + 1>& M, const LaneVector<Size>& x,
                             const LaneVector<Size>& y, int size = Size) {
  Vec total{};
  for (int i = 0; i < size; ++i) {
    Vec row{};
    for (int j = 0; j < size; ++j) row += M(i, j) * y[j];
    total += x[i] * row;
  }
  return total;
}

// The least that the cost would rise if one mode were dropped and the other poles stayed. `gram`
// has B swept.
template <int N>
ORTHOFIT_INLINE Vec weakest_contribution(const LaneGram<2 * N + 1>& gram,
                                         const ModeEntry<N> (&modes)[N]) {
  Vec widest{};  // the largest variance of a log(weight), in noise of variance 1
  for (int k = 0; k < N; ++k) {
    const LaneVector<2 * N>& own = modes[k].weight_gradient;
    Vec variance = -bilinear(gram, own, own, N);
    if (k + 1 < N && any(modes[k].starts_a_pair)) {
      const LaneVector<2 * N>& phase = modes[k + 1].weight_gradient;
      const Vec shared = abs2(bilinear(gram, own, phase, N)) / bilinear(gram, phase, phase, N);
      variance = select(modes[k].starts_a_pair, variance + shared, variance);
    }
    widest = select(modes[k].ends_a_pair, widest, larger(widest, variance));
  }
  return 1 / widest;
}

// Writes a mode and its errors. `swept` has all of [B D] swept. `spread` is minus the covariance of
// x for innovations of variance 1, which in white noise is `swept` again. Returns what the mode is
// worth: the rise in the cost without it, by the linearisation, if all the others follow.
template <int N>
ORTHOFIT_INLINE Vec write_mode(const ModeEntry<N>& mode, const LaneGram<2 * N + 1>& swept,
                               const LaneGram<2 * N + 1>& spread, Vec variance, double origin,
                               LaneMode& result) {
  const LaneVector<2 * N>& weight = mode.weight_gradient;
  const LaneVector<2 * N>& exponent = mode.exponent_gradient;
  const Vec of_weight = -bilinear(spread, weight, weight);
  const Vec of_both = -bilinear(spread, weight, exponent);
  const Vec of_exponent = -bilinear(spread, exponent, exponent);
  const auto spread_with = [&](Vec factor) ORTHOFIT_LAMBDA {  // of log(weight) + factor exponent
    return of_weight + factor * (2 * of_both + factor * of_exponent);
  };
  store(result.exponent, mode.exponent);
  store(result.pole, mode.pole);
  store(result.weight, mode.weight);
  store(result.exponent_error, sqrt(variance * of_exponent));
  store(result.log_value_error, sqrt(variance * spread_with(splat(origin))));
  result.starts_a_pair = mask_bits(mode.starts_a_pair);

  Vec slope = of_both / of_exponent;  // of the regression of log(weight) on the exponent
  if (&swept != &spread)
    slope = bilinear(swept, weight, exponent) / bilinear(swept, exponent, exponent);
  return 1 / spread_with(-slope);
}

}  // namespace
}  // namespace orthofit::kernels::ORTHOFIT_KERNEL_ISA
