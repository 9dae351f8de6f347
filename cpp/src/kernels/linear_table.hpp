// The kernels of linear models beyond the fold. See table.hpp for the rules.
#pragma once

#include "orthofit/compiled/view.hpp"

namespace orthofit::kernels {

// The n columns of a regression, in double-double, from the rows of X. With u = X_j scales_j -
// centres_j, they are an optional 1 and each u, or the Chebyshev polynomials of stretch * u.
struct Design {
  MatrixView<const double> X;
  Index n;
  bool intercept, polynomial;
  const double *scales, *centres;  // the scales are powers of two
  double stretch;
};

// One pass over the rows a of a design. Arrays of pairs hold a high and a low part in turn.
struct DesignPass {
  Design design;
  double* work;  // 2 n vectors, aligned

  // Optional: out (by columns, each padded) = a, or a T^T if T (q x n pairs) is given.
  double* out;
  Index pitch;
  const double* T;
  Index q;

  // Optional: residuals = y y_scale - a x, for n pairs x. Without y it is zero.
  const double* x;
  VectorView<const double> y;
  double y_scale;
  double* residuals;

  // Optional: n + 1 pairs of vectors gain a^T w r and r w r, with w = weights * weight_scale.
  double* sums;
  VectorView<const double> weights;  // optional
  double weight_scale;
};

// out(i, j) = phi(|point i - site j|), with phi(r) = r^2 log r in 2-D and -r in 3-D.
struct RadialBasis {
  Index dimension;
  const double* points;  // contiguous
  Index count;
  const double* sites;  // a row of `padded_sites` for each coordinate
  Index padded_sites;
  double* out;
  Index pitch;
};

struct LinearKernels {
  void (*design_pass)(const DesignPass&);
  void (*radial_basis)(const RadialBasis&);
};

}  // namespace orthofit::kernels
