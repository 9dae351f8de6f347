// The modes of a fit in every channel, with their standard errors by linearisation.
//
// An error is NaN where that would not cover the truth as often as it claims: for a mode that is
// worth no more than a peak of the noise, that has met another, or that is as fast as may be, and
// for all the decays if one of them is such a mode.
#pragma once

#include "exponentials/continuous/noise.hpp"
#include "exponentials/continuous/report.hpp"

namespace orthofit {

struct ChannelModes {
  std::vector<ReportedMode> modes;  // by rising frequency
  Complex offset = 0;
  double offset_error = 0;
};

// `residual` is that of the fit. With `may_share_noise`, the errors of the poles allow for noise
// that is correlated between the channels.
std::vector<ChannelModes> modes_with_errors(const ModalFit& fit, const Matrix<double>& residual,
                                            const NoiseWeighting& weighting,
                                            std::vector<ChannelSpread> spreads,
                                            bool may_share_noise);

}  // namespace orthofit
