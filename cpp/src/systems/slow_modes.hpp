// The modes of a model that the records do not show to die out, and which of them are in doubt.
//
// A mode is slow if more than a percent of it is left at the end of the longest record, and growing
// if its pole is outside the unit circle.
#pragma once

#include "systems/residuals.hpp"

namespace orthofit {

// A slow mode decays by less than exp(-kSeenDecay) over the longest record.
constexpr double kSeenDecay = 4.5;

// The modulus of a pole whose mode decays by exp(-decay) over the longest record.
double radius_of_decay(const SystemData& data, double decay);
// A pole of a larger modulus than this is slow.
inline double slow_radius(const SystemData& data) { return radius_of_decay(data, kSeenDecay); }
// A mode beyond this grows by far more than 1 / epsilon, so no record or simulation can hold it.
double hopeless_radius(const SystemData& data);

// Whether the pole is no farther from 1 than a slow one is from the unit circle.
bool is_near_one(const SystemData& data, Complex z);
// Whether its mirror image in the unit circle would not be slow.
bool is_far_outside(const SystemData& data, Complex z);
// Whether it grows too fast for any plant, and so stands for an output that precedes its input.
bool is_impossible(const SystemData& data, Complex z);

// The deviance by which the data demands a mode. It rises with the number of records, in each of
// which the mode has free amplitudes.
double decisive_for_mode(const SystemData& data, const Residuals& residuals);
// The score by which it demands a growing one. That also pays for its amplitudes in each input and
// each further output, since growth that only fits the noise does the most harm.
double decisive_for_growth(const SystemData& data, const Residuals& residuals);

// The kernel with the dynamics of R, but with its pole z moved to where it soon dies out. Its
// conjugate goes too, unless they are near 1, where a pair may stand for two real poles.
Matrix<double> without_slow_mode(const SystemData& data, const Matrix<double>& R, Complex z);

// A real pole or a conjugate pair, beyond the slow radius.
struct SlowMode {
  Index size() const { return pole.imag() == 0 ? 1 : 2; }
  bool grows() const { return std::abs(pole) > 1; }

  Complex pole;
  bool is_crowded = false;  // whether it is one of several poles near 1
  bool is_glitch = false;   // whether it grows only to fit the last samples
  bool is_surely_slow = false;
  // The fit with this mode taken away, before any descent. A mode that is surely slow has none.
  std::optional<KernelFit<double>> removed;
  double removed_cost = kInfinity;
};

// The slow modes of the kernel R that its residuals do not surely demand, the weakest first.
std::vector<SlowMode> doubtful_modes(const SystemData& data, const Matrix<double>& R,
                                     const Residuals& residuals, Progress& progress);

}  // namespace orthofit
