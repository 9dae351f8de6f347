// Direct ellipse fits, one problem per lane. For centred points of unit spread, the algebraic one
// minimises
//
//   sum of weight (x^2 + y^2 + u (x^2 - y^2) + 2 v x y + b . (x, y) + c)^2 / (1 - u^2 - v^2).
//
// QR eliminates b and c and leaves (|R w + z|^2 + rho^2) / (1 - |w|^2) for w = (u, v). The minimum
// is the lambda at which the ridge solution w(lambda) attains that ratio.
#pragma once

#include "kernels/simd.hpp"

namespace orthofit::kernels::ORTHOFIT_KERNEL_ISA {
namespace {

// Fills the columns sqrt(weights) [1, x, y, x^2 - y^2, 2 x y, x^2 + y^2]. Returns the good lanes.
ORTHOFIT_INLINE Mask ellipse_columns(const EllipseLanes& task, Vec (&origin)[2], Vec& unit) {
  const Index n = task.points.first.rows;
  Vec *root = reinterpret_cast<Vec*>(task.work), *x = root + n, *y = x + n;
  const auto at = [&](Index i, Index j) ORTHOFIT_LAMBDA {
    const auto& first = task.points.first;
    return gather(first.data + i * first.row_stride + j * first.col_stride, task.points.stride,
                  kWidth);
  };
  Vec total{}, mean[2] = {}, spread{};
  for (Index i = 0; i < n; ++i) {
    const double* weight = task.weights.data + i * task.weights.col_stride;
    root[i] = task.weights.data ? gather(weight, task.weights.row_stride, kWidth) : splat(1);
    x[i] = at(i, 0), y[i] = at(i, 1);
    total += root[i], mean[0] += root[i] * x[i], mean[1] += root[i] * y[i];
  }
  const Vec share = 1 / total, even = sqrt(share);
  origin[0] = mean[0] * share, origin[1] = mean[1] * share;
  for (Index i = 0; i < n; ++i) {
    x[i] -= origin[0], y[i] -= origin[1];
    root[i] = task.weights.data ? sqrt(root[i] * share) : even;
    spread += abs2(root[i] * x[i]) + abs2(root[i] * y[i]);
  }
  unit = sqrt(spread);
  const Vec scale = 1 / unit;
  for (Index i = 0; i < n; ++i) {
    const Vec a = scale * x[i], b = scale * y[i];
    x[i] = root[i] * a, y[i] = root[i] * b;
    root[3 * n + i] = x[i] * a - y[i] * b;
    root[4 * n + i] = 2 * x[i] * b;
    root[5 * n + i] = x[i] * a + y[i] * b;
  }
  return (total > 1e-100) & (total < 1e100) & (unit > 1e-100) & (unit < 1e100) &
         (unit > 1e-7 * (abs1(origin[0]) + abs1(origin[1])));
}

// The coefficients f of the six columns, of which the last is 1. Returns the lanes that converged.
ORTHOFIT_INLINE Mask direct_fit(const Vec (&R)[6][6], Mask good, Vec (&f)[6]) {
  const Vec r11 = R[3][3], r12 = R[3][4], r22 = R[4][4], z1 = R[3][5], z2 = R[4][5];
  const Vec det = r11 * r22, trace = r11 * r11 + r12 * r12 + r22 * r22, rho2 = abs2(R[5][5]);
  // Newton's method falls to the root from the ratio of the best circle.
  Vec lambda = z1 * z1 + z2 * z2 + rho2, u{}, v{};
  Mask moving = good;
  for (int pass = 0; pass < 40 && bits(moving); ++pass) {
    const Vec scale = -1 / (det * det + lambda * (trace + lambda));
    const Vec a = scale * (det * (r22 * z1 - r12 * z2) + lambda * r11 * z1);
    const Vec b = scale * (det * r11 * z2 + lambda * (r12 * z1 + r22 * z2));
    const Vec ratio =
        (abs2(r11 * a + r12 * b + z1) + abs2(r22 * b + z2) + rho2) / (1 - a * a - b * b);
    const Vec change = abs1(a - u) + abs1(b - v);
    u = select(moving, a, u), v = select(moving, b, v);
    moving &= (change > 1e-11) & (ratio < lambda);
    lambda = ratio;
  }
  f[3] = u, f[4] = v, f[5] = splat(1);
  for (int a = 2; a >= 0; --a) {
    Vec total{};
    for (int b = a + 1; b < 6; ++b) total -= R[a][b] * f[b];
    f[a] = total / R[a][a];
  }
  return good & ~moving;
}

// From there to the null vector of R^T R - s P + s^2 Q (see geometry/direct.cpp), by inverse
// iteration with each vector's own root for s.
ORTHOFIT_INLINE Mask adjusted_fit(const Vec (&R)[6][6], Mask good, Vec (&f)[6]) {
  const Vec mean_u = R[0][3], mean_v = R[0][4];
  Vec inverse[6];
  for (int a = 0; a < 6; ++a) inverse[a] = 1 / (R[a][a] + 1e-30);
  Mask moving = good;
  for (int pass = 0; pass < 200 && bits(moving); ++pass) {
    const Vec u = f[3], v = f[4], tilt = u * mean_u + v * mean_v;
    const Vec Pf[6] = {
        splat(2), f[1], f[2], 4 * u + 6 * mean_u, 4 * v + 6 * mean_v, 8 + 2 * f[0] + 6 * tilt};
    const Vec Qf[6] = {Vec{}, Vec{}, Vec{}, 4 * u, 4 * v, splat(8)};
    Vec r{}, p{}, q{}, next[6], change{};
    for (int a = 0; a < 6; ++a) {
      Vec row{};
      for (int b = a; b < 6; ++b) row += R[a][b] * f[b];
      r += row * row, p += Pf[a] * f[a], q += Qf[a] * f[a];
    }
    const Vec s = 2 * r / (p + sqrt(p * p - 4 * q * r));
    for (int a = 0; a < 6; ++a) {
      next[a] = Pf[a] - s * Qf[a];
      for (int b = 0; b < a; ++b) next[a] -= R[b][a] * next[b];
      next[a] *= inverse[a];
    }
    for (int a = 5; a >= 0; --a) {
      for (int b = a + 1; b < 6; ++b) next[a] -= R[a][b] * next[b];
      next[a] *= inverse[a];
    }
    const Vec scale = 1 / next[5];
    for (int a = 0; a < 5; ++a) {
      change += abs1(scale * next[a] - f[a]);
      f[a] = select(moving, scale * next[a], f[a]);
    }
    good &= ~moving | (s >= 0);
    moving &= good & (change > 1e-12);
  }
  return good & ~moving;
}

unsigned ellipse_lanes(const EllipseLanes& task) {
  const Index n = task.points.first.rows;
  Vec origin[2], unit, R[6][6];
  Mask good = ellipse_columns(task, origin, unit);

  Vec* M = reinterpret_cast<Vec*>(task.work);
  unrolled<6>([&](auto a) ORTHOFIT_LAMBDA {  // modified Gram-Schmidt
    Vec dots[6] = {};
    for (Index i = 0; i < n; ++i) {
      unrolled<6, a.value>([&](auto b) ORTHOFIT_LAMBDA { dots[b] += M[a * n + i] * M[b * n + i]; });
    }
    const Vec inverse = 1 / dots[a];
    R[a][a] = sqrt(dots[a]);
    unrolled<6, a.value + 1>(
        [&](auto b) ORTHOFIT_LAMBDA { dots[b] *= inverse, R[a][b] = dots[b] * R[a][a]; });
    for (Index i = 0; i < n; ++i) {
      unrolled<6, a.value + 1>([&](auto b)
                                   ORTHOFIT_LAMBDA { M[b * n + i] -= dots[b] * M[a * n + i]; });
    }
    if constexpr (a.value < 5) good &= R[a][a] > 1e-4;
  });

  Vec f[6];
  good = direct_fit(R, good, f);
  if (task.adjusted) good = adjusted_fit(R, good, f);
  const Vec c = f[0], bx = f[1], by = f[2], u = f[3], v = f[4], size = sqrt(u * u + v * v);
  good &= size < 1 - 1e-4;
  const Vec half = -0.5 / ((1 - size) * (1 + size));
  const Vec x = half * ((1 - u) * bx - v * by), y = half * ((1 + u) * by - v * bx);
  const Vec level = -(c + 0.5 * (bx * x + by * y));
  good &= level > 0;

  // The eigenvector of [u v; v -u] for -size is the major axis.
  Vec along = select(u > 0, -v, size - u), across = select(u > 0, size + u, -v);
  along = select(size > 1e-100, along, splat(1));
  const Vec length = 1 / sqrt(along * along + across * across);
  along *= length, across *= length;
  const Vec major = unit * sqrt(level / (1 - size)), minor = unit * sqrt(level / (1 + size));
  const Vec center[2] = {origin[0] + unit * x, origin[1] + unit * y};
  for (int l = 0; l < kWidth; ++l) {
    task.centers[2 * l] = center[0][l], task.centers[2 * l + 1] = center[1][l];
    task.semi_axes[2 * l] = major[l], task.semi_axes[2 * l + 1] = minor[l];
    double* axes = task.axes + 4 * l;
    axes[0] = axes[3] = along[l], axes[1] = -across[l], axes[2] = across[l];
  }
  return bits(~good);
}

}  // namespace
}  // namespace orthofit::kernels::ORTHOFIT_KERNEL_ISA
