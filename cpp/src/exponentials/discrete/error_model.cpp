#include "exponentials/discrete/error_model.hpp"

#include "exponentials/discrete/lobes.hpp"
#include "linalg/views.hpp"

namespace orthofit {
namespace {

// A minimum that costs this many variances more than the fit is less than 2 % as likely.
constexpr double kUnlikely = 8;

// Noise puts a predictor as short as the order many standard errors from the minimum. The other
// estimates come near a minimum, but it may be one that lacks a mode.
template <class S>
bool may_be_near_minimum(const Signal<S>& signal, const PoleFit<S>& fit, ExponentialMethod method) {
  if (method == ExponentialMethod::ml) return true;
  if (method == ExponentialMethod::prony || method == ExponentialMethod::pisarenko) return false;
  return outweighs_residual(fit) || has_white_residual(signal, fit);
}

// The poles that a minimum on other side lobes does without, at less than `margin` more cost.
template <class S>
Poles ambiguous_poles(const Signal<S>& signal, const PoleFit<S>& fit, Annulus bounds,
                      double margin) {
  Progress progress = Progress::unwatched();
  const PoleSearch<S> search(signal, progress, bounds, CostKind::auxiliary);
  const bool may_have_any = search.wrong_lobe_gain(fit) <= margin;
  if (!may_have_any) return {};
  return LobeSearch<S>(search).ambiguous_poles(fit, margin);
}

// A row whose scale is 0 or infinite becomes 0, even if it has overflowed.
template <class S>
void scale_rows(const Eigen::ArrayXd& scales, MatrixView<S> rows) {
  for (Index j = 0; j < rows.cols; ++j) {
    S* const column = &rows(0, j);
    for (Index t = 0; t < rows.rows; ++t) {
      const bool has_noise = scales[t] > 0 && scales[t] < kInfinity;
      column[t] = has_noise ? scales[t] * column[t] : S(0);
    }
  }
}

// X^H Gamma X, where X is [B B'] times the roots of the weights, and of the variances if there are
// any. An exact sample has no noise, and so counts as a gap.
template <class S>
Matrix<S> coloured_gram(const Signal<S>& signal, const Projection<S>& fit,
                        const Autoregression<S>& noise, const Vector<double>& variances) {
  const Record<S>& record = signal.records[0];
  const Basis<S> basis(fit.clusters, record.length, PoleDerivatives::included);
  ColouredGram<S> gram(noise, basis.columns());
  Eigen::ArrayXd scales;
  basis.each_chunk(0, record.length, [&](Index first, MatrixView<S> chunk) {
    if (record.weights || variances.size() > 0) {
      scales.setOnes(chunk.rows);
      if (record.weights) scales = map_array(record.weights + first, chunk.rows);
      if (variances.size() > 0) scales *= variances.segment(first, chunk.rows).array();
      scales = scales.sqrt();
      scale_rows(scales, chunk);
    }
    gram.add(chunk);
  });
  return gram.matrix();
}

template <class S>
double freedom_of(const Signal<S>& signal, const PoleFit<S>& fit, const NoiseFit<S>& noise) {
  return signal.freedom(fit.order()) - double(noise.order() * kRealsPerScalar<S>);
}

// The variance of the innovations, and the colour if the fit is not to a whitened signal.
template <class S>
void set_noise(const Signal<S>& signal, const ModeEstimate<S>& estimate, const NoiseFit<S>& noise,
               const Vector<double>& variances, double cost, ErrorModel<S>& model) {
  const PoleFit<S>& fit = estimate.fit;
  const double freedom = freedom_of(signal, fit, noise);
  const bool is_coloured = noise.order() > 0;
  model.variance = cost / freedom;
  if (is_coloured) {
    const double squares = estimate.whitened ? fit.cost() : noise.squares;
    model.variance = squares / freedom * spectrum_allowance(noise.order(), freedom);
  }
  if ((is_coloured || variances.size() > 0) && !estimate.whitened) {
    model.colour = coloured_gram(signal, fit.projection(), noise.process, variances);
  }
}

// `signal` is the one that the estimate was made on, before any whitening.
template <class S>
ErrorModel<S> model_on(const Signal<S>& signal, const ModeEstimate<S>& estimate, const S* fitted,
                       const NoiseFit<S>& noise, double cost, const ExponentialOptions& options) {
  const PoleFit<S>& fit = estimate.fit;
  const double freedom = freedom_of(signal, fit, noise);
  ErrorModel<S> model;
  model.is_minimum = options.method == ExponentialMethod::ml;
  model.is_held = estimate.is_held;
  model.is_undamped = options.method == ExponentialMethod::frequency;
  if (freedom <= 0 || !is_finite(cost) || !may_be_near_minimum(signal, fit, options.method)) {
    model.variance = kNan;
    return model;
  }
  const NoiseLevels levels = NoiseEstimator<S>(signal, options).levels_of(fit, fitted, noise);
  set_noise(signal, estimate, noise, levels.variances, cost, model);
  model.rounding = rounding_cost(fit);
  model.noise_gain = model.variance * noise_peak(signal);
  // The variance is itself an estimate, so the likelihood falls only as cost^(-freedom / 2).
  const double margin = cost * std::expm1(kUnlikely / freedom) + model.rounding;
  if (!estimate.whitened) {
    model.ambiguous = ambiguous_poles(signal, fit, bounds_of(options), margin);
  }
  return model;
}

}  // namespace

template <class S>
ErrorModel<S> error_model(const Signal<S>& signal, const ModeEstimate<S>& estimate, const S* fitted,
                          const NoiseFit<S>& noise, double cost,
                          const ExponentialOptions& options) {
  if (!estimate.levelled) return model_on(signal, estimate, fitted, noise, cost, options);
  const NoiseEstimator<S> estimator(estimate.levelled->signal(), options);
  return model_on(estimator.plain(), estimate, fitted,
                  estimator.unbiased_noise_of(estimate.fit, fitted),
                  estimator.plain_cost(estimate.fit), options);
}

#define ORTHOFIT_INSTANTIATE(S)                                                          \
  template ErrorModel<S> error_model(const Signal<S>&, const ModeEstimate<S>&, const S*, \
                                     const NoiseFit<S>&, double, const ExponentialOptions&);
ORTHOFIT_INSTANTIATE(double)
ORTHOFIT_INSTANTIATE(Complex)

}  // namespace orthofit
