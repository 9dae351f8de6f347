// The width and the smoothing of a kernel regression, by the errors on rows that are left out.
//
// Those errors can have several minima in the width, so a scan halves it from several times the
// size of the data down to the distance between neighbours, and a parabola refines the best.
#pragma once

#include "regression/kernel_spectrum.hpp"

namespace orthofit {

struct KernelTuning {
  double width;
  double smoothing;
  double error;
};

// Each keeps the smoothing if one is given. The first keeps the width of the data's model, and the
// second takes that for the size of the data.
KernelTuning tune_smoothing(const KernelData& data, std::optional<double> smoothing);
KernelTuning tune_width(const KernelData& data, std::optional<double> smoothing);

}  // namespace orthofit
