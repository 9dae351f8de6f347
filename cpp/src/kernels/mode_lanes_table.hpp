// The kernel that fits a few exponentials to each of several short real signals, one in each lane.
//
// It solves the signals whose answer is plain, and leaves the others to the search of
// exponentials/. Time is counted in samples, from the first. Some formulas are chosen for the
// whole group, so a gap in one signal can change the last bits of the others.
#pragma once

#include "kernels/table.hpp"

namespace orthofit::kernels {

constexpr int kMostLanePoles = 4;
constexpr int kMostLaneNoiseOrder = 12;
constexpr int kMostLaneBlocks = 8;  // in the test for a change of level
// A descent that needs more evaluations of the cost than this has no plain minimum. It is
// empirical.
constexpr int kMostLaneEvaluations = 24;

// The thresholds of the fit of one signal, by which the lanes decide too.
struct ModeRules {
  // The descent: see IterationOptions and PoleFit::noise.
  double tolerance;
  Index most_iterations;
  double relative_rounding;  // of a fitted sample
  double rounding_errors;    // see rounding_cost

  // The modes: see diagnostics.hpp and extrapolation.hpp.
  double largest_rate;  // of growth, in e-folds a sample
  double noise_peak;
  double outweighs;
  double settled_over_noise;
  double wild_reach;
  Index horizon;  // in samples

  // The colour of the noise: see noise_model.hpp and exponentials/discrete/noise.hpp.
  bool chooses_noise_order;
  Index noise_order;                   // if it is not chosen
  double least_samples;                // for that order
  const double* highest_noise_orders;  // by the number of observed samples
  Index tested_lags;
  double margin_of_colour;
  Index allowance_steps;

  // Its level: see noise_levels.hpp.
  bool may_change_level;
  Index most_blocks, least_block;
  double harmless_ratio;
};

// One number for each lane.
using LaneValues = double[kMaxWidth];

// A mode is the real part of weight * exp((rate + i angle) t), and its pole is exp(rate + i angle).
// A real pole has one entry. A pair has two: its real parts, and then its imaginary parts.
struct LaneMode {
  LaneValues exponent;  // the rate, or the angle
  LaneValues pole;
  LaneValues weight;
  LaneValues exponent_error;
  LaneValues log_value_error;  // of the logarithm of the complex mode at ModeLanes::origin
  unsigned starts_a_pair;      // a bit for each lane
};

struct LaneFits {
  unsigned solved;               // a bit for each lane; the other lanes hold anything
  unsigned stopped_by_rounding;  // and not by the tolerance
  LaneMode modes[kMostLanePoles];
  LaneValues cost;
  Index evaluations;
  LaneValues history[kMostLaneEvaluations];  // NaN where the lane took no step
  LaneValues noise_order, sigma, innovation_sigma;
  LaneValues noise_coefficients[kMostLaneNoiseOrder];
};

struct ModeLanes {
  MatrixView<const double> w;  // a row for each signal, at most one for each lane; NaN is a gap
  MatrixView<const double> weights;  // optional
  Index order;                       // from 1 to kMostLanePoles
  double origin;                     // the time at which amplitudes and phases are reported
  const ModeRules* rules;
  double* approx;  // out: contiguous, and shaped like w; only solved lanes are written
  LaneFits* fits;  // out
  double* work;    // aligned
};

struct ModeLanesTable {
  // The size of ModeLanes::work.
  Index (*work_size)(Index length, Index order);
  void (*fit)(const ModeLanes&);
};
ORTHOFIT_KERNEL_TABLE(ModeLanesTable)

}  // namespace orthofit::kernels
