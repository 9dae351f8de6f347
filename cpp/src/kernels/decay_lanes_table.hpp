// The kernels for stacks of short real signals at any times, one in each lane: the fit of a few
// decays, and the test for signals that are nothing but noise.
//
// Time and rates are per record, as in exponentials/continuous/setting.hpp.
#pragma once

#include "kernels/mode_lanes_table.hpp"

namespace orthofit::kernels {

constexpr int kMostLaneDecays = 3;

// Columns that a signal is compared with. They come in blocks of kMaxWidth, and a block has the
// entries of one sample side by side, and then those of the next.
struct LaneDictionary {
  const double* entries;
  const double* sums;  // of each column
  const double* squares;
  Index blocks;
};

struct NoiseScreen {
  MatrixView<const double> w;        // as in ModeLanes
  MatrixView<const double> weights;  // optional
  // Each two columns are the cosine and the sine of a mode, and are orthogonal. Either may be 0.
  LaneDictionary modes;
  bool has_offset;
  // A mode stands out if it lowers the cost by the factor exp(deviance / degrees of freedom) or by
  // `ample_share` of it, and by at least `least_gain` squared counts. A count is 1, or the least
  // positive sample if that is less, as it is in counts that were normalised.
  double deviance, ample_share, least_gain;
  double* work;  // aligned; two columns
};

// The fit of the baseline alone.
struct ScreenedLanes {
  unsigned is_noise;  // a bit for each lane
  LaneValues offset, cost, count, total_weight;
};

struct DecayRules {
  ModeRules shared;  // of which the descent and the noise are used

  bool has_offset;
  const double* tau;
  bool is_even;
  const double* response;  // optional
  double origin;           // the tau at which amplitudes are reported
  bool is_nonnegative;
  // The limits on asinh(rate).
  double lowest, highest;
  LaneDictionary starts;   // decays
  const double* start_at;  // asinh(rate) of each
  double noise_peak;       // of a decay

  // See noise.hpp and weighting.hpp in exponentials/continuous/.
  Index level_neighbours;
  double least_shown_share;
  bool are_counts;
  double least_variance, fastest_fall, plain_dispersion, first_background;
  double least_plausible_dispersion;
  int background_steps;
};

// `modes` are by rising rate, with the exponent -rate and no pole.
struct DecayFits : LaneFits {
  // Each has a bit for each lane.
  unsigned is_determined;  // the errors of the decays hold
  unsigned is_steady;      // the slowest decay is held from growing
  unsigned outweighs;      // each decay is worth more than the cost
  LaneValues offset, offset_error;
};

struct DecayLanes {
  MatrixView<const double> w;        // as in ModeLanes
  MatrixView<const double> weights;  // optional
  unsigned lanes;                    // a bit for each that is to be fitted
  Index order;                       // from 1 to kMostLaneDecays
  const DecayRules* rules;
  // Out: entry n - 1 has the lanes that were solved with n decays. Only nonnegative fits can end
  // with fewer than the order.
  DecayFits* fits;
  double* approx;  // out: contiguous, and shaped like w; only solved lanes are written
  double* work;    // aligned
};

struct DecayLanesTable {
  // The size of DecayLanes::work.
  Index (*work_size)(Index length, Index order);
  void (*fit)(const DecayLanes&);
  void (*screen)(const NoiseScreen&, ScreenedLanes&);
};
ORTHOFIT_KERNEL_TABLE(DecayLanesTable)

}  // namespace orthofit::kernels
