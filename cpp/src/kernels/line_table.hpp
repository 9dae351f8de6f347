// The kernels of fit_line: sums over points (x, y), each in one pass. They are measured from a
// trial line, so that a close fit loses no digits:
//
//   u = x - origin_x,   r = y - origin_y - slope u - height.
#pragma once

#include "kernels/table.hpp"

namespace orthofit::kernels {

struct TrialLine {
  double origin_x = 0;
  double origin_y = 0;
  double slope = 0;
  double height = 0;
};

// Each has an entry for every point. A stride of 0 repeats one value.
struct LinePoints {
  VectorView<const double> x, y;
  VectorView<const double> x_weights, y_weights;
  VectorView<const double> correlation;
};

// The sums of u, r and their products, without weights.
struct LineMoments {
  double u = 0, r = 0, uu = 0, ur = 0, rr = 0;
};

// Sums over the points of positive weight. For each, 1 / w is the variance of r, and
//
//   h = w var(x),   g = slope h - w cov(x, y),   X = u + g r,   share = w^2 det(covariance).
//
// X is the abscissa of the point once it is moved onto the line.
struct YorkSums {
  double count = 0;
  double w = 0, wu = 0, wuu = 0, wr = 0, wrr = 0, wX = 0, wXX = 0, wrX = 0;
  double curvature = 0;  // of w ((2 X - u)^2 - h r^2), half the cost's second derivative by slope
  double share = 0, w_share = 0;
  double largest_h = 0;
  double largest_w = 0;
  double least_w = __builtin_inf();
  // Whether any weight is negative, NaN or near the ends of the range of a double, or any
  // correlation is not in (-1, 1).
  bool has_unusual_noise = false;
};

struct LineTable {
  // Writes y - intercept - slope x, contiguously.
  void (*residuals)(const LinePoints&, double intercept, double slope, double* out);
  // Both add to the sums that they are given.
  void (*add_moments)(const LinePoints&, const TrialLine&, LineMoments&);
  void (*add_york_sums)(const LinePoints&, const TrialLine&, YorkSums&);
};
ORTHOFIT_KERNEL_TABLE(LineTable)

}  // namespace orthofit::kernels
