// Signals in lanes against a dictionary of modes: see LaneDictionary.
#pragma once

#include "kernels/decay_lanes_table.hpp"
#include "kernels/mode_records.hpp"

namespace orthofit::kernels::ORTHOFIT_KERNEL_ISA {
namespace {

// A column is in the span of others if less than this share of its square lies outside it. That is
// about what a Gram matrix can tell.
constexpr double kLeastOutside = 1e-10;

// A number for each column of a block, in each lane.
struct BlockValues {
  Vec of[kMaxWidth];
};

// The inner products of a column with those of a block, or with their squares.
template <bool kOfSquares = false>
ORTHOFIT_NOINLINE void block_products(const double* entries, Index length, const Vec* column,
                                      BlockValues& products) {
  Vec sums[kMaxWidth] = {};
  for (Index t = 0; t < length; ++t, entries += kMaxWidth) {
    unrolled<kMaxWidth>([&](auto k) ORTHOFIT_LAMBDA {
      sums[k] += (kOfSquares ? abs2(entries[k]) : entries[k]) * column[t];
    });
  }
  unrolled<kMaxWidth>([&](auto k) ORTHOFIT_LAMBDA {
    products.of[k] = sums[k];
  });
}

// Calls visit(block, its entries, the weighted sums of its columns, those of their squares),
// until that returns false.
// `weights` is null if all are 1.
template <class Visit>
ORTHOFIT_INLINE void each_block(const LaneDictionary& dictionary, Index length, const Vec* weights,
                                Visit&& visit) {
  const double* entries = dictionary.entries;
  for (Index block = 0; block < dictionary.blocks; ++block) {
    BlockValues sums, squares;
    if (weights) {
      block_products(entries, length, weights, sums);
      block_products<true>(entries, length, weights, squares);
    } else {
      unrolled<kMaxWidth>([&](auto k) ORTHOFIT_LAMBDA {
        sums.of[k] = splat(dictionary.sums[block * kMaxWidth + k]);
        squares.of[k] = splat(dictionary.squares[block * kMaxWidth + k]);
      });
    }
    if (!visit(block, entries, sums, squares)) return;
    entries += kMaxWidth * length;
  }
}

inline void screen(const NoiseScreen& task, ScreenedLanes& result) {
  const Index length = task.w.cols;
  Vec* const residual = reinterpret_cast<Vec*>(task.work);
  Vec* weights = residual + length;
  const Records records = load_records(task.w, task.weights, residual, weights);
  if (!records.roots) weights = nullptr;
  Vec total{}, mean{}, largest{};
  Vec one_count = splat(1);
  for (Index t = 0; t < length; ++t) {
    one_count = select(residual[t] > 0, smaller(residual[t], one_count), one_count);
    largest = larger(abs1(residual[t]), largest);
    if (weights) weights[t] = abs2(weights[t]);
    total += weights ? weights[t] : splat(1);
    mean += weights ? weights[t] * residual[t] : residual[t];
  }
  mean = task.has_offset ? mean / total : Vec{};
  Vec cost{};
  for (Index t = 0; t < length; ++t) {
    const Vec error = residual[t] - mean;
    residual[t] = weights ? weights[t] * error : error;
    cost += residual[t] * error;
  }

  const Vec by_mean = task.has_offset ? 1 / total : Vec{};
  const Vec freedom = records.count - (task.has_offset ? 3 : 2);
  const Vec share = smaller(1 - exp(-task.deviance / freedom), splat(task.ample_share));
  const Vec least_gain = larger(share * cost, task.least_gain * abs2(one_count));
  Vec best{};
  each_block(task.modes, length, weights,
             [&](Index, const double* entries, const BlockValues& sums, const BlockValues& squares)
                 ORTHOFIT_LAMBDA {
                   BlockValues overlaps;
                   block_products(entries, length, residual, overlaps);
                   for (int k = 0; k < kMaxWidth; k += 2) {
                     Vec gain{};
                     for (int part = k; part < k + 2; ++part) {
                       const Vec outside = squares.of[part] - by_mean * abs2(sums.of[part]);
                       gain += select(outside > kLeastOutside * squares.of[part],
                                      abs2(overlaps.of[part]) / outside, Vec{});
                     }
                     best = larger(gain, best);
                   }
                   return any(best <= least_gain);
                 });
  // What is left of a constant is rounding error, and not noise.
  const Mask is_flat = cost <= abs2(double(length) * 0x1p-52) * records.energy;
  const Mask has_safe_size = is_of_safe_size(records.energy) | (largest == 0);
  const Mask is_empty = (freedom >= 0) & (is_flat | (best <= least_gain));
  result.is_noise = mask_bits(records.is_valid & has_safe_size & is_empty);
  store(result.offset, mean);
  store(result.cost, cost);
  store(result.count, records.count);
  store(result.total_weight, total);
}

}  // namespace
}  // namespace orthofit::kernels::ORTHOFIT_KERNEL_ISA
