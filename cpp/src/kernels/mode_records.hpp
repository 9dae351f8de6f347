// Short signals, one in each lane, and the weighted least-squares regressions on them that every
// step of mode_lanes.cpp is made of.
//
// A regression takes one pass: its rows are generated as they are needed, and only their Gram
// matrix is kept. That squares the condition number, so the last column is always a residual that
// the solution only corrects, as in iterative refinement, and the caller measures the conditioning.
#pragma once

#include "kernels/elementary.hpp"
#include "kernels/mode_lanes_table.hpp"

namespace orthofit::kernels::ORTHOFIT_KERNEL_ISA {
namespace {

constexpr double kInfinite = __builtin_inf();

// 1 in the lanes that are set, and 0 in the others.
ORTHOFIT_INLINE Vec indicator(Mask m) { return select(m, splat(1), Vec{}); }
// For 0 <= x < 2^51.
ORTHOFIT_INLINE Vec rounded_down(Vec x) {
  const Vec nearest = nearest_whole(x);
  return nearest - indicator(nearest > x);
}

// The sum of a[t] b[t], for t < count.
inline Vec lane_dot(const Vec* a, const Vec* b, Index count) {
  constexpr int kChains = 4;  // which hide the latency of an addition
  Vec chain[kChains] = {};
  Index t = 0;
  for (; t + kChains <= count; t += kChains) {
    unrolled<kChains>([&](auto u) ORTHOFIT_LAMBDA {
      chain[u] += a[t + u] * b[t + u];
    });
  }
  for (; t < count; ++t) chain[0] += a[t] * b[t];
  return (chain[0] + chain[1]) + (chain[2] + chain[3]);
}

// ---- Between the rows of a matrix and the lanes. Lanes beyond its last row repeat that row.

inline void rows_to_lanes(MatrixView<const double> rows, Vec* samples) {
  const double* row[kWidth];
  for (Index l = 0; l < kWidth; ++l)
    row[l] = rows.data + smaller(l, rows.rows - 1) * rows.row_stride;
  Index t = 0;
  for (; rows.col_stride == 1 && t + kWidth <= rows.cols; t += kWidth) {
    Vec tile[kWidth];
    unrolled<kWidth>([&](auto l) ORTHOFIT_LAMBDA {
      tile[l] = load(row[l] + t);
    });
    transpose(tile);
    unrolled<kWidth>([&](auto i) ORTHOFIT_LAMBDA {
      samples[t + i] = tile[i];
    });
  }
  const bool is_column_contiguous = rows.row_stride == 1 && rows.rows == kWidth;
  for (; is_column_contiguous && t < rows.cols; ++t)
    samples[t] = load(row[0] + t * rows.col_stride);
  for (; t < rows.cols; ++t) {
    for (Index l = 0; l < kWidth; ++l) set_lane(samples + t, l, row[l][t * rows.col_stride]);
  }
}

// `lanes` has a bit for each row that is to be written.
inline void lanes_to_rows(const Vec* samples, Index length, unsigned lanes, double* rows) {
  Index t = 0;
  for (; t + kWidth <= length; t += kWidth) {
    Vec tile[kWidth];
    unrolled<kWidth>([&](auto i) ORTHOFIT_LAMBDA {
      tile[i] = samples[t + i];
    });
    transpose(tile);
    unrolled<kWidth>([&](auto l) ORTHOFIT_LAMBDA {
      if (lanes >> l & 1) store(rows + l * length + t, tile[l]);
    });
  }
  for (; t < length; ++t) {
    for (Index l = 0; l < kWidth; ++l) {
      if (lanes >> l & 1) rows[l * length + t] = get_lane(samples + t, l);
    }
  }
}

// ---- The signals.

struct Records {
  ORTHOFIT_INLINE Mask is_observed(Index t) const { return roots ? roots[t] > 0 : kEveryLane; }
  ORTHOFIT_INLINE Vec weighted(Index t, Vec value) const {
    return roots ? roots[t] * value : value;
  }
  ORTHOFIT_INLINE Mask has_gaps() const { return count < double(length); }

  Index length;
  const Vec* values;  // 0 in a gap
  const Vec* roots;   // of the weights, and 0 in a gap; null if all are 1
  Vec count;          // of the observed samples
  Vec energy;         // the cost of the fit 0
  Vec evenness;       // (sum of the weights)^2 / (length * sum of their squares), at most 1
  Mask is_valid;      // the weights are valid and of a safe size, and no sample is exact
  Mask is_usable;     // so is the data, and most samples have a neighbour
};

// The data is not scaled. With the energy and the squared weights within this factor of 1, the
// product of any two costs is still far from overflow and underflow.
constexpr double kSafeEnergy = 1e100;

ORTHOFIT_INLINE Mask is_of_safe_size(Vec x) { return (x > 1 / kSafeEnergy) & (x < kSafeEnergy); }

// Turns the weights into their roots, and marks the gaps in both arrays.
inline void weigh_records(Vec* values, Vec* weights, Records& records) {
  Vec count{}, energy{}, total{}, squares{}, pairs{}, previous{};
  Vec lightest{};
  for (Index t = 0; t < records.length; ++t) {
    lightest = select(weights[t] < kInfinite, smaller(lightest, weights[t]), splat(-1));
    const Mask is_observed = (values[t] == values[t]) & (weights[t] > 0);
    const Vec weight = select(is_observed, weights[t], Vec{});
    values[t] = select(is_observed, values[t], Vec{});
    weights[t] = sqrt(weight);
    count += indicator(is_observed);
    pairs += previous * indicator(is_observed);
    previous = indicator(is_observed);
    energy += weight * abs2(values[t]);
    total += weight;
    squares += weight * weight;
  }
  records.roots = weights;
  records.count = count;
  records.energy = energy;
  records.evenness = total * total / (double(records.length) * squares);
  // Samples that are mostly alone between gaps may not tell a pole from its negative.
  const Mask has_neighbours = 2 * pairs >= count;
  records.is_valid = (lightest >= 0) & is_of_safe_size(squares);
  records.is_usable = records.is_valid & has_neighbours & is_of_safe_size(energy);
}

// `values` and `roots` get a vector for each sample.
inline Records load_records(MatrixView<const double> w, MatrixView<const double> weights,
                            Vec* values, Vec* roots) {
  Records records;
  records.length = w.cols;
  records.values = values;
  rows_to_lanes(w, values);
  if (weights.data) {
    rows_to_lanes(weights, roots);
  } else {
    records.roots = nullptr;
    records.count = splat(double(records.length));
    records.energy = lane_dot(values, values, records.length);
    records.evenness = splat(1);
    records.is_valid = kEveryLane;
    records.is_usable = is_of_safe_size(records.energy);
    if (!any(records.energy != records.energy)) return records;
    for (Index t = 0; t < records.length; ++t) roots[t] = splat(1);
  }
  weigh_records(values, roots, records);
  return records;
}

// ---- Regressions.

// A cost that a sweep gives is taken to be off by at most this share of what the sweep has
// subtracted from it. That is epsilon times the largest condition number that a fit may have.
constexpr double kCancellation = 1e-6;

// A symmetric matrix of inner products, on which the sweep operator of regression works. Once the
// columns K have been swept, and J are the others,
//
//   entries(K, K) = -G(K, K)^-1,
//   entries(K, J) = the coefficients of the regression of each column of J on K,
//   entries(J, J) = the inner products of the residuals of those regressions.
template <int Size>
struct LaneGram {
  ORTHOFIT_INLINE Vec operator()(int i, int j) const { return entries[i][j]; }
  ORTHOFIT_INLINE void set(int i, int j, Vec value) {
    entries[i][j] = value;
    entries[j][i] = value;
  }

  // Calls body(i, j) for i <= j.
  template <class Body>
  static ORTHOFIT_INLINE void each_entry(Body&& body) {
    unrolled<Size>([&](auto j) ORTHOFIT_LAMBDA {
      unrolled<j.value + 1>([&](auto i) ORTHOFIT_LAMBDA {
        body(i, j);
      });
    });
  }

  // Sweeps the columns [begin, end).
  ORTHOFIT_NOINLINE void sweep(int begin, int end) {
    for (int k = begin; k < end; ++k) {
      const Vec inverse = 1 / entries[k][k];
      Vec column[Size], coefficients[Size];
      unrolled<Size>([&](auto i) ORTHOFIT_LAMBDA {
        column[i] = entries[k][i];
        coefficients[i] = column[i] * inverse;
      });
      each_entry([&](auto i, auto j) ORTHOFIT_LAMBDA {
        set(i, j, entries[i][j] - column[i] * coefficients[j]);
      });
      unrolled<Size>([&](auto i) ORTHOFIT_LAMBDA {
        set(k, i, coefficients[i]);
      });
      entries[k][k] = -inverse;
    }
  }

  Vec entries[Size][Size];
};

// The Gram matrix of the weighted rows that next_row(t, row, roots) writes, for one t after the
// other. `roots` are those of the records.
template <int Size, class NextRow>
ORTHOFIT_INLINE void form_gram(const Records& records, NextRow&& next_row, LaneGram<Size>& gram) {
  // Up to this size, the test for weights would be a good share of a row's instructions.
  constexpr int kLargestWithOwnLoop = 5;
  Vec sums[Size][Size];
  LaneGram<Size>::each_entry([&](auto i, auto j) ORTHOFIT_LAMBDA {
    sums[i][j] = Vec{};
  });
  const auto add_rows = [&](const Vec* roots) ORTHOFIT_LAMBDA {
    for (Index t = 0; t < records.length; ++t) {
      Vec row[Size];
      next_row(t, row, roots);
      if (roots) {
        unrolled<Size>([&](auto i) ORTHOFIT_LAMBDA {
          row[i] *= roots[t];
        });
      }
      LaneGram<Size>::each_entry([&](auto i, auto j) ORTHOFIT_LAMBDA {
        sums[i][j] += row[i] * row[j];
      });
    }
  };
  if (Size <= kLargestWithOwnLoop && !records.roots) {
    add_rows(nullptr);
  } else {
    add_rows(records.roots);
  }
  LaneGram<Size>::each_entry([&](auto i, auto j) ORTHOFIT_LAMBDA {
    gram.set(i, j, sums[i][j]);
  });
}

}  // namespace
}  // namespace orthofit::kernels::ORTHOFIT_KERNEL_ISA
