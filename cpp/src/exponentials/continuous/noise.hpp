// The noise that a modal fit leaves in each channel, by the models of optim/noise_model.hpp and
// discrete/noise_levels.hpp. At uneven times its autoregression runs from sample to sample.
#pragma once

#include "exponentials/continuous/weighting.hpp"
#include "optim/autoregression.hpp"
#include "separable/covariance.hpp"

namespace orthofit {

// Where the level of the noise changes, the variance of a sample is the mean over it and this many
// neighbours on each side. Blocks would be too coarse for a fast decay, which a few samples decide.
constexpr Index kLevelNeighbours = 2;
// A residual is taken to show at least this share of its noise.
constexpr double kLeastShownShare = 0.1;

// -2 log(likelihood) of a fit under the noise that suits it best, with the penalty for that noise.
// The options may fix its order.
double modal_deviance(const ModalFit& fit, const NoiseWeighting& weighting,
                      const NoiseOptions& options);

// What finest_noise_levels() finds in each channel, beyond what the caller's weights say.
struct ChangingLevels {
  Matrix<double> variances;  // shaped like the values, or empty if every channel keeps its level
  double gain = 0;
};

ChangingLevels changing_levels(const ModalFit& fit, const NoiseWeighting& weighting,
                               const NoiseOptions& options);

struct ModalNoise {
  std::vector<FittedNoise> models;     // in the caller's units
  std::vector<ChannelSpread> spreads;  // for the errors of the fit
};

// `residual` is that of the fit.
ModalNoise modal_noise(const ModalFit& fit, const Matrix<double>& residual,
                       const NoiseWeighting& weighting, const NoiseOptions& options);

// The noise of one channel, times the roots of its weights.
template <class S>
struct WeightedNoise {
  // `residual` is a column like those of the channels.
  WeightedNoise(const Channels& channels, Index channel, const Matrix<double>& residual);

  // Null if every sample is observed.
  VectorView<const double> weights() const;
  // As in NoiseLevels.
  Vector<double> changing_variances(const Autoregression<S>& process) const;
  // The local variances of the innovations. The fit with the orthonormal columns Q has followed a
  // share of each, which is made up for as in the estimate HC3 (MacKinnon and White, 1985).
  Vector<double> local_variances(const Autoregression<S>& process, const Matrix<double>& Q) const;
  // ChannelSpread::colour, for a channel with these columns Q, and such variances or none.
  Matrix<double> colour(const Matrix<double>& Q, const Autoregression<S>& process,
                        const Vector<double>& variances) const;

  Vector<S> values;
  Vector<double> observed;  // 1, or 0 for a sample that shows no noise
};

}  // namespace orthofit
