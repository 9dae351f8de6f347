// Householder QR of kWidth independent problems at once, one per lane: the problems of a stack, or
// interleaved rows of one narrow matrix. No operation crosses lanes.
#pragma once

#include "kernels/reflector.hpp"

namespace orthofit::kernels::ORTHOFIT_KERNEL_ISA {
namespace {

constexpr Index kLaneRows = 32;  // of each problem in a panel
constexpr Index kLanePitch = kLaneRows + 1;

// Entry (i, j) of lane l is data[l * lane_stride + i * row_stride + j * col_stride].
template <class N>
struct LaneSource {
  const N* data;
  Index cols, lane_stride, row_stride, col_stride;
};

// Copies rows [first, first + rows) to a panel that is stored by columns.
template <class N, class P>
void pack_lanes(const LaneSource<N>& source, Index first, Index rows, P* panel) {
  const N* data = source.data + first * source.row_stride;
  const Index cols = source.cols, lane_stride = source.lane_stride, total = rows * cols;
  const bool contiguous = source.row_stride == cols && (source.col_stride == 1 || cols == 1);
  if (lane_stride == 1 || !contiguous) {
    for (Index j = 0; j < cols; ++j) {
      for (Index i = 0; i < rows; ++i) {
        panel[j * kLanePitch + i] =
            gather(data + i * source.row_stride + j * source.col_stride, lane_stride, kWidth);
      }
    }
    return;
  }
  Index i = 0, j = 0;
  const auto emit = [&](P entry) ORTHOFIT_LAMBDA {
    panel[j * kLanePitch + i] = entry;
    if (++j == cols) j = 0, ++i;
  };
  Index at = 0;
  for (; at + kWidth <= total; at += kWidth) {
    P tile[kWidth];
    unrolled<kWidth>([&](auto l) ORTHOFIT_LAMBDA { tile[l] = load(data + l * lane_stride + at); });
    transpose(tile);
    unrolled<kWidth>([&](auto l) ORTHOFIT_LAMBDA { emit(tile[l]); });
  }
  for (; at < total; ++at) emit(gather(data + at, lane_stride, kWidth));
}

// Memory to prefetch a line at a time: `runs` stretches of `bytes`, `step` apart.
struct Prefetcher {
  size_t line = 0, end = 0, bytes = 0, step = 0;
  Index runs = 0;

  Prefetcher() = default;
  Prefetcher(const void* start, Index run_bytes, Index run_step = 0, Index run_count = 1)
      : line(reinterpret_cast<size_t>(start)),
        end(line + run_bytes),
        bytes(run_bytes),
        step(run_step),
        runs(run_count) {}

  ORTHOFIT_INLINE void next() {
    if (line >= end) {
      if (runs <= 1) return;
      --runs, end += step, line = end - bytes;
    }
    __builtin_prefetch(reinterpret_cast<void*>(line), 0, 2);
    line += 64;
  }
};

template <class S>
class LaneFold {
 public:
  using P = Packed<S>;

  static Index work(Index columns) { return kWidth * columns * (columns + kLanePitch + 1); }

  LaneFold(LaneSource<Number<S>> A, LaneSource<Number<S>> Y, LaneSource<double> weights, void* work)
      : A_(A), Y_(Y), weights_(weights), n_(A.cols), columns_(A.cols + Y.cols) {
    triangle_ = static_cast<P*>(work);
    panel_ = triangle_ + columns_ * columns_;
    rss_ = reinterpret_cast<Vec*>(panel_ + columns_ * kLanePitch);
    for (Index j = 0; j < n_ * columns_; ++j) triangle_[j] = P{};
    for (Index j = 0; j < Y.cols; ++j) rss_[j] = Vec{};
  }

  P& R(Index i, Index j) const { return triangle_[i * columns_ + j]; }
  Vec rss(Index k) const { return rss_[k]; }
  // Free for the caller between panels: (n + k) * kLanePitch vectors.
  P* scratch() const { return panel_; }

  // Folds rows [first, first + rows) of each lane, and prefetches what comes next meanwhile.
  void add(Index first, Index rows, const Prefetcher& upcoming, const double* scales = nullptr) {
    pack_lanes(A_, first, rows, panel_);
    pack_lanes(Y_, first, rows, panel_ + n_ * kLanePitch);
    for (Index c = 0; scales && c < columns_; ++c) {
      for (P* p = panel_ + c * kLanePitch; p < panel_ + c * kLanePitch + rows; ++p)
        *p = scales[c] * *p;
    }
    if (weights_.data) weigh(first, rows);
    upcoming_ = upcoming;
    Vec squares = squares_of(0, rows);
    for (Index j = 0; j < n_; ++j) {
      const Reflector<Vec> h(real(R(j, j)), squares);
      set_real(R(j, j), h.beta);

      in_pieces<kIsComplex<S> ? 2 : 6>(j + 1, columns_, [&](Index c, auto size) ORTHOFIT_LAMBDA {
        reflect<size.value>(h, j, c, rows);
      });
      if (j + 1 < n_) squares = squares_of(j + 1, rows);
    }
    for (Index c = n_; c < columns_; ++c) rss_[c - n_] += squares_of(c, rows);
  }

 private:
  void weigh(Index first, Index rows) {
    Vec roots[kLaneRows];
    pack_lanes(weights_, first, rows, roots);
    for (Index i = 0; i < rows; ++i) {
      const Vec root = sqrt(roots[i]);
      for (P* p = panel_ + i; p < panel_ + columns_ * kLanePitch; p += kLanePitch) *p = root * *p;
    }
  }

  ORTHOFIT_INLINE Vec squares_of(Index column, Index rows) const {
    const P* p = panel_ + column * kLanePitch;
    Vec sums[4] = {};
    in_pieces<4>(0, rows, [&](Index i, auto size) ORTHOFIT_LAMBDA {
      unrolled<size.value>([&](auto u) ORTHOFIT_LAMBDA { sums[u] += abs2(p[i + u]); });
    });
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
  }

  // Applies the reflection of column j to Count columns from c on.
  template <int Count>
  ORTHOFIT_INLINE void reflect(const Reflector<Vec>& h, Index j, Index c, Index rows) {
    const P* p = panel_ + j * kLanePitch;
    P* target = panel_ + c * kLanePitch;
    P* top = &R(j, c);
    P w[Count] = {};
    Prefetcher upcoming = upcoming_;
    for (Index i = 0; i < rows; ++i) {
      upcoming.next();
      const P entry = conj(p[i]);
      unrolled<Count>([&](auto u) ORTHOFIT_LAMBDA {
        w[u] = add_product(w[u], entry, target[u * kLanePitch + i]);
      });
    }
    upcoming_ = upcoming;
    unrolled<Count>([&](auto u) ORTHOFIT_LAMBDA {
      w[u] = h.gamma * (h.head * top[u] + w[u]);
      top[u] = top[u] - h.head * w[u];
    });
    for (Index i = 0; i < rows; ++i) {
      const P entry = p[i];
      unrolled<Count>([&](auto u) ORTHOFIT_LAMBDA {
        target[u * kLanePitch + i] = sub_product(target[u * kLanePitch + i], entry, w[u]);
      });
    }
  }

  LaneSource<Number<S>> A_, Y_;
  LaneSource<double> weights_;
  Index n_, columns_;
  P *triangle_, *panel_;
  Vec* rss_;
  Prefetcher upcoming_;
};

}  // namespace
}  // namespace orthofit::kernels::ORTHOFIT_KERNEL_ISA
