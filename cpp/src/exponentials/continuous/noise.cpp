#include "exponentials/continuous/noise.hpp"

#include "base/threads.hpp"
#include "base/weights.hpp"
#include "exponentials/continuous/pole_start.hpp"
#include "exponentials/discrete/noise.hpp"
#include "exponentials/discrete/quantisation.hpp"
#include "linalg/product.hpp"

namespace orthofit {
namespace {

// The noise of the channels of one fit.
template <class S>
class ChannelNoises {
 public:
  ChannelNoises(const ModalFit& fit, const Matrix<double>& residual, const NoiseOptions& options)
      : fit_(fit),
        channels_(fit.channels()),
        residual_(residual),
        order_(given_noise_order(options)),
        rounding_(rounding_cost(fit.descent()) / double(channels_.count())),
        parameters_(double(fit.descent().amplitudes().n()) +
                    double(fit.descent().parameters().size()) / double(channels_.count())) {}

  double deviance(const NoiseWeighting& weighting) const {
    double total = 0;
    for (Index j = 0; j < channels_.count(); ++j) {
      const double least = least_cost(j);
      const NoiseFit<S> noise =
          plain_noise(WeightedNoise<S>(channels_, j, residual_.col(j)), least);
      total += noise.criterion(0) + 2 * noise.samples * std::log(weighting.level(j));
    }
    return total;
  }

  ChangingLevels changing_levels(const Channels& given) const {
    ChangingLevels all;
    for (Index j = 0; j < channels_.count(); ++j) {
      const NoiseFit<S> noise = plain_noise(WeightedNoise<S>(channels_, j, residual_.col(j)));
      if (!(noise.squares > rounding_)) continue;
      const Vector<S> values = joined_parts<S>(channels_.values.col(j));
      const Vector<S> fitted = values - joined_parts<S>(residual_.col(j));
      const Vector<double> weights = given.noise_weights(j);
      const Signal<S> signal({Record<S>{values.data(), weights.data(), values.size()}});
      const NoiseLevels levels = finest_noise_levels(signal, fitted.data(), noise.process);
      if (!levels.change()) continue;
      if (all.variances.size() == 0) all.variances.setOnes(channels_.rows(), channels_.count());
      all.variances.col(j) = levels.variances.replicate(kReals, 1);
      all.gain += levels.gain;
    }
    return all;
  }

  // Channels of one level in white noise keep the variance that they have, which is the pooled one.
  void revise(const NoiseWeighting& weighting, ModalNoise& result) {
    for (Index j = 0; j < channels_.count(); ++j) {
      check_interrupt_unless_brief(channels_.rows());
      const WeightedNoise<S> weighted(channels_, j, residual_.col(j));
      NoiseFit<S> noise = plain_noise(weighted);
      if (noise.order() > 0) noise = with_absorbed_noise(weighted, j, std::move(noise));
      const double freedom = noise.samples - parameters_ - double(noise.order() * kReals);
      ChannelSpread& spread = result.spreads[j];
      if (noise.order() > 0 || weighting.has_levels()) {
        result.models[j] = noise.model(parameters_, channels_.cost_unit * weighting.level(j));
        spread.variance = freedom > 0 ? noise.squares / freedom : kNan;
        spread.variance *= spectrum_allowance(noise.order(), freedom);
      }
      const bool changes =
          noise.squares > rounding_ && weighted.changing_variances(noise.process).size() > 0;
      if ((noise.order() == 0 && !changes) || orthonormal(j).size() == 0) continue;
      Vector<double> variances;
      if (changes) {
        variances = weighted.local_variances(noise.process, Q_.leftCols(own_columns()));
        variances /= double(kReals) * spread.variance;
      }
      spread.colour = weighted.colour(Q_, noise.process, variances);
    }
  }

 private:
  static constexpr Index kReals = kRealsPerScalar<S>;

  NoiseFit<S> plain_noise(const WeightedNoise<S>& weighted, double least_cost = 0) const {
    return fit_noise<S>({{weighted.values, weighted.weights(), {}}}, order_,
                        std::max(rounding_, least_cost), parameters_);
  }

  double least_cost(Index channel) const {
    const Vector<S> values = joined_parts<S>(channels_.values.col(channel));
    const double* const weights = channels_.weights_of(channel).data;
    return quantisation_cost(Record<S>{values.data(), weights, values.size()});
  }

  const Matrix<double>& orthonormal(Index channel) {
    const AmplitudeFit::Group& group = fit_.descent().amplitudes().group_of(channel);
    if (!columns_) columns_ = fit_.descent().columns(Slopes::included);
    if (group_ != &group) Q_ = orthonormal_columns(*columns_, group, channels_.weights_of(channel));
    group_ = &group;
    return Q_;
  }

  // Those of Q that follow the noise of a channel. One of many hardly moves the parameters.
  Index own_columns() const {
    return channels_.count() == 1 ? Q_.cols() : fit_.descent().amplitudes().n();
  }

  // As NoiseEstimator::unbiased_noise_of.
  NoiseFit<S> with_absorbed_noise(const WeightedNoise<S>& weighted, Index channel,
                                  NoiseFit<S> noise) {
    const Matrix<double>& Q = orthonormal(channel);
    const Index n = own_columns();
    if (Q.size() == 0 || n * Q.rows() > kLargestAllowance) return noise;
    std::vector<Residual<S>> record = {{weighted.values, weighted.weights(), {}}};
    for (Index step = 0; step < kAllowanceSteps; ++step) {
      Matrix<S> whitened = joined_parts<S>(Q.leftCols(n));
      Matrix<S> memory;
      InnovationFilter<S>(noise.process, channels_.length(), weighted.weights())
          .apply(0, out(whitened), memory);
      const Matrix<double> R = triangular_factor<double>(view(stacked_parts(whitened)));
      Matrix<double> absorbed =
          Q.leftCols(n) * std::sqrt(noise.squares / (noise.samples - double(n)));
      solve_upper_adjoint(view(R), out(absorbed).transposed());
      if (!absorbed.allFinite()) break;
      record[0].absorbed = joined_parts<S>(absorbed);
      noise = fit_noise(record, noise.order(), rounding_, parameters_);
    }
    return noise;
  }

  const ModalFit& fit_;
  const Channels& channels_;
  const Matrix<double>& residual_;
  const std::optional<Index> order_;
  const double rounding_;
  const double parameters_;  // the share of one channel
  std::optional<BasisColumns> columns_;
  const AmplitudeFit::Group* group_ = nullptr;  // whose columns Q_ holds
  Matrix<double> Q_;
};

}  // namespace

template <class S>
WeightedNoise<S>::WeightedNoise(const Channels& channels, Index channel,
                                const Matrix<double>& residual)
    : values(joined_parts<S>(residual)) {
  if (channels.weights.size() == 0) return;
  const Eigen::ArrayXd roots = channels.noise_weights(channel).head(values.size()).cwiseSqrt();
  values.array() *= roots;
  if (roots.minCoeff() == 0) observed = (roots > 0).cast<double>();
}

template <class S>
VectorView<const double> WeightedNoise<S>::weights() const {
  return {observed.size() > 0 ? observed.data() : nullptr, values.size()};
}

template <class S>
Vector<double> WeightedNoise<S>::changing_variances(const Autoregression<S>& process) const {
  const Signal<S> signal({Record<S>{values.data(), weights().data, values.size()}});
  const Vector<S> no_fit = Vector<S>::Zero(values.size());
  return noise_levels(signal, no_fit.data(), process).variances;
}

template <class S>
Vector<double> WeightedNoise<S>::local_variances(const Autoregression<S>& process,
                                                 const Matrix<double>& Q) const {
  const Index length = values.size();
  Vector<S> innovations = values;
  InnovationFilter<S>(process, length, weights()).apply(innovations);
  const Eigen::ArrayXd left = 1 - Q.topRows(length).rowwise().squaredNorm().array();
  const Vector<double> squares = innovations.array().abs2() / left.max(kLeastShownShare).square();
  Vector<double> variances(length);
  for (Index t = 0; t < length; ++t) {
    const Index first = std::max<Index>(t - kLevelNeighbours, 0);
    const Index count = std::min(t + kLevelNeighbours + 1, length) - first;
    const double seen = weights() ? observed.segment(first, count).sum() : double(count);
    variances[t] = squares.segment(first, count).sum() / std::max(seen, 1.0);
  }
  return variances;
}

template <class S>
Matrix<double> WeightedNoise<S>::colour(const Matrix<double>& Q, const Autoregression<S>& process,
                                        const Vector<double>& variances) const {
  Matrix<S> X = joined_parts<S>(Q);
  apply_weights(weights(), X);
  if (variances.size() > 0) apply_weights(vector_view(variances), X);
  ColouredGram<S> gram(process, X.cols());
  gram.add(view(X));
  return gram.matrix().real();
}

double modal_deviance(const ModalFit& fit, const NoiseWeighting& weighting,
                      const NoiseOptions& options) {
  if (!is_finite(fit.cost())) return kInfinity;
  const double samples = double(fit.channels().observed());
  if (options.noise == NoiseKind::white) {
    return white_noise<double>(fit.cost(), samples, rounding_cost(fit.descent())).deviance;
  }
  if (weighting.are_counts()) {
    const Matrix<double> fitted = fit.descent().fitted();
    const double dispersion = std::max(weighting.dispersion(fitted), kLeastCountVariance);
    return weighting.deviance(fitted) / dispersion + samples * std::log(dispersion);
  }
  const Matrix<double> residual = fit.residual();
  if (fit.setting().is_complex) {
    return ChannelNoises<Complex>(fit, residual, options).deviance(weighting);
  }
  return ChannelNoises<double>(fit, residual, options).deviance(weighting);
}

ChangingLevels changing_levels(const ModalFit& fit, const NoiseWeighting& weighting,
                               const NoiseOptions& options) {
  const bool is_fixed = options.noise == NoiseKind::white || options.noise == NoiseKind::poisson;
  if (is_fixed || !fit.channels().exact.empty() || !is_finite(fit.cost())) return {};
  const Matrix<double> residual = fit.residual();
  if (fit.setting().is_complex) {
    return ChannelNoises<Complex>(fit, residual, options).changing_levels(weighting.given());
  }
  return ChannelNoises<double>(fit, residual, options).changing_levels(weighting.given());
}

ModalNoise modal_noise(const ModalFit& fit, const Matrix<double>& residual,
                       const NoiseWeighting& weighting, const NoiseOptions& options) {
  const Channels& channels = fit.channels();
  const double freedom = fit.descent().freedom();
  double variance = freedom > 0 ? channels.squares(residual).sum() / freedom : kNan;
  if (weighting.are_counts()) {
    variance = weighting.dispersion(channels.values - residual) / abs2(channels.cost_unit);
  }
  FittedNoise white;
  white.sigma = channels.cost_unit * std::sqrt(variance * double(channels.reals_per_sample()));
  white.innovation_sigma = white.sigma;
  ModalNoise result;
  result.models.assign(channels.count(), white);
  result.spreads.assign(channels.count(), {variance, {}});
  if (options.noise == NoiseKind::white || weighting.are_counts()) return result;
  if (channels.is_complex) {
    ChannelNoises<Complex>(fit, residual, options).revise(weighting, result);
  } else {
    ChannelNoises<double>(fit, residual, options).revise(weighting, result);
  }
  return result;
}

template struct WeightedNoise<double>;
template struct WeightedNoise<Complex>;

}  // namespace orthofit
