// The kernels of line_table.hpp, with consecutive points in the lanes.
#include "kernels/line_table.hpp"
#include "kernels/simd.hpp"

namespace orthofit::kernels::ORTHOFIT_KERNEL_ISA {
namespace {

// A positive weight must be between this and its reciprocal, so that products of a few are in
// range.
constexpr double kLargestWeight = 1e60;

// Entries i, i + 1, ... of v. Only the first `count` are read.
ORTHOFIT_INLINE Vec read(const VectorView<const double>& v, Index i, Index count) {
  if (v.stride == 0) return splat(*v.data);
  return gather(v.data + i * v.stride, v.stride, count);
}

struct Offsets {
  Vec u;
  Vec r;
};

ORTHOFIT_INLINE Offsets offsets(const TrialLine& line, Vec x, Vec y) {
  const Vec u = x - line.origin_x;
  return {u, (y - line.origin_y) - line.slope * u - line.height};
}

void add_moments(const LinePoints& given, const TrialLine& trial, LineMoments& sums) {
  const VectorView<const double> x = given.x, y = given.y;
  const TrialLine line = trial;
  Vec u{}, r{}, uu{}, ur{}, rr{};
  const auto add = [&](Offsets p) ORTHOFIT_LAMBDA {
    u += p.u;
    r += p.r;
    uu += p.u * p.u;
    ur += p.u * p.r;
    rr += p.r * p.r;
  };
  Index i = 0;
  if (x.stride == 1 && y.stride == 1) {
    for (; i + kWidth <= x.size; i += kWidth)
      add(offsets(line, load(x.data + i), load(y.data + i)));
  }
  for (; i < x.size; i += kWidth) {
    const Index count = x.size - i;
    const Offsets p = offsets(line, read(x, i, count), read(y, i, count));
    const Mask exists = lane_numbers() < double(count);
    add({select(exists, p.u, Vec{}), select(exists, p.r, Vec{})});
  }
  sums.u += sum(u);
  sums.r += sum(r);
  sums.uu += sum(uu);
  sums.ur += sum(ur);
  sums.rr += sum(rr);
}

ORTHOFIT_INLINE Mask is_usual_weight(Vec weight) {
  return (weight == 0) | ((weight > 1 / kLargestWeight) & (weight < kLargestWeight));
}

void add_york_sums(const LinePoints& given, const TrialLine& trial, YorkSums& sums) {
  const LinePoints points = given;
  const TrialLine line = trial;
  const double slope = line.slope;
  const bool is_correlated = points.correlation.stride != 0 || *points.correlation.data != 0;
  Vec counted{}, total{}, wu{}, wuu{}, wr{}, wrr{}, wX{}, wXX{}, wrX{};
  Vec curvature{}, shares{}, w_shares{}, largest_h{}, largest_w{};
  Vec least_w = splat(sums.least_w);
  Mask is_usual = kEveryLane;
  for (Index i = 0; i < points.x.size; i += kWidth) {
    const Index count = points.x.size - i;
    const auto [u, r] = offsets(line, read(points.x, i, count), read(points.y, i, count));
    const Vec x_weight = read(points.x_weights, i, count);
    const Vec y_weight = read(points.y_weights, i, count);
    is_usual &= is_usual_weight(x_weight) & is_usual_weight(y_weight);
    const Vec both = x_weight * y_weight;
    Mask counts = both > 0;
    if (count < kWidth) counts &= lane_numbers() < double(count);

    // With the variances multiplied by both weights, one division gives all the ratios.
    Vec cov{};
    Vec independence = splat(1);
    if (is_correlated) {
      const Vec correlation = read(points.correlation, i, count);
      is_usual &= abs1(correlation) < 1;
      cov = correlation * sqrt(both);
      independence = (1 - correlation) * (1 + correlation);
    }
    const Vec pull = slope * y_weight - cov;
    const Vec inverse = select(counts, 1.0 / (x_weight + slope * (pull - cov)), Vec{});
    const Vec w = both * inverse;
    const Vec h = y_weight * inverse;
    const Vec X = u + pull * inverse * r;
    const Vec share = w * inverse * independence;

    counted += select(counts, splat(1), Vec{});
    total += w;
    wu += w * u;
    wuu += w * u * u;
    wr += w * r;
    wrr += w * r * r;
    wX += w * X;
    wXX += w * X * X;
    wrX += w * r * X;
    curvature += w * (abs2(2 * X - u) - h * r * r);
    shares += share;
    w_shares += w * share;
    largest_h = larger(h, largest_h);
    largest_w = larger(w, largest_w);
    least_w = select(counts, smaller(w, least_w), least_w);
  }

  sums.count += sum(counted);
  sums.w += sum(total);
  sums.wu += sum(wu);
  sums.wuu += sum(wuu);
  sums.wr += sum(wr);
  sums.wrr += sum(wrr);
  sums.wX += sum(wX);
  sums.wXX += sum(wXX);
  sums.wrX += sum(wrX);
  sums.curvature += sum(curvature);
  sums.share += sum(shares);
  sums.w_share += sum(w_shares);
  for (int l = 0; l < kWidth; ++l) {
    if (largest_h[l] > sums.largest_h) sums.largest_h = largest_h[l];
    if (largest_w[l] > sums.largest_w) sums.largest_w = largest_w[l];
    if (least_w[l] < sums.least_w) sums.least_w = least_w[l];
  }
  if (any(~is_usual)) sums.has_unusual_noise = true;
}

void residuals(const LinePoints& points, double intercept, double slope, double* out) {
  const VectorView<const double> x = points.x, y = points.y;
  for (Index i = 0; i < x.size; i += kWidth) {
    const Vec heights = intercept + slope * gather(x.data + i * x.stride, x.stride, x.size - i);
    store_first(out + i, gather(y.data + i * y.stride, y.stride, x.size - i) - heights, x.size - i);
  }
}

}  // namespace

void fill(Variant, LineTable& table) {
  table.residuals = residuals;
  table.add_moments = add_moments;
  table.add_york_sums = add_york_sums;
}

}  // namespace orthofit::kernels::ORTHOFIT_KERNEL_ISA
