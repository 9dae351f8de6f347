#include "exponentials/discrete/noise.hpp"

#include "exponentials/discrete/search.hpp"
#include "linalg/product.hpp"
#include "linalg/triangular_solve.hpp"

namespace orthofit {
namespace {

// The allowance for absorbed noise is left out if a scaled column of the Jacobian is within this of
// the span of the others.
constexpr double kDependentColumn = 1e-12;
// The noise of a long record is white if that of kExcerpt samples is, which are taken in kPieces
// from all along it. They would show a correlation of 0.03, and a smaller one changes a standard
// error by less than 3 %.
constexpr Index kExcerpt = 16384;
constexpr Index kPieces = 16;

// The pieces end to end. Their few joints do not hide a correlation.
template <class Values>
auto excerpt_of(const Values& values) {
  constexpr Index kPiece = kExcerpt / kPieces;
  Vector<typename Values::Scalar> excerpt(kExcerpt);
  for (Index i = 0; i < kPieces; ++i) {
    const Index first = i * (values.size() - kPiece) / (kPieces - 1);
    excerpt.segment(i * kPiece, kPiece) = values.segment(first, kPiece);
  }
  return excerpt;
}

template <class S>
Vector<S> filtered(const InnovationFilter<S>& whitening, Vector<S> values) {
  whitening.apply(values);
  return values;
}

// White noise, from the cost of a fit to the plain signal.
template <class S>
NoiseFit<S> noise_of_cost(const PoleFit<S>& fit) {
  const double rounding = std::max(rounding_cost(fit), fit.signal().least_cost);
  return white_noise<S>(fit.cost(), fit.signal().freedom(0), rounding);
}

// What the exact samples add to the cost while they are not yet met.
template <class S>
double cost_of_exact_samples(const Signal<S>& signal, const Residual<S>& residual) {
  if (signal.exact == 0) return 0;
  const auto is_exact = map(residual.weights).array() == kInfinity;
  return abs2(signal.stiffness) * is_exact.select(residual.values.array().abs2(), 0.0).sum();
}

}  // namespace

template <class S>
WhitenedSignal<S>::WhitenedSignal(const Signal<S>& plain, const Autoregression<S>& process)
    : whitening_(process, plain.length, plain.records[0].weight_view()),
      values_(filtered<S>(whitening_, plain.records[0].data())),
      signal_(plain) {
  signal_.records[0].values = values_.data();
  signal_.records[0].whitening = &whitening_;
}

template <class S>
std::vector<Residual<S>> NoiseEstimator<S>::residual_of(const PoleFit<S>& fit,
                                                        const S* fitted) const {
  const Record<S>& record = plain_.records[0];
  std::vector<Residual<S>> residual(1);
  Vector<S>& values = residual[0].values;
  if (!fitted) {
    values = fit.projection().fitted(plain_, 0);
    fitted = values.data();
  }
  values = record.data() - Eigen::Map<const Vector<S>>(fitted, record.length);
  residual[0].weights = record.weight_view();
  return residual;
}

template <class S>
double NoiseEstimator<S>::plain_cost(const PoleFit<S>& fit) const {
  const Residual<S> residual = std::move(residual_of(fit)[0]);
  if (!residual.weights) return residual.values.squaredNorm();
  const auto weights = map(residual.weights).array();
  const auto shows_noise = weights > 0 && weights < kInfinity;
  return shows_noise.select(weights * residual.values.array().abs2(), 0.0).sum();
}

// Exact samples say nothing of the noise, but a fit that misses them is a worse fit.
template <class S>
NoiseFit<S> NoiseEstimator<S>::noise_in(const Residuals& residual, const PoleFit<S>& fit,
                                        std::optional<Index> order) const {
  const double rounding = std::max(rounding_cost(fit), plain_.least_cost);
  NoiseFit<S> noise = fit_noise(residual, order, rounding, plain_.parameters(fit.order()));
  const double cost = noise.squares + cost_of_exact_samples(plain_, residual[0]);
  noise.samples = plain_.freedom(0);
  noise.deviance = white_noise<S>(cost, noise.samples, rounding).deviance;
  noise.deviance += noise.log_determinant;
  return noise;
}

// Whether the fit's own cost is all there is to know, so that no pass over the residual is needed.
template <class S>
bool NoiseEstimator<S>::is_plainly_white(const PoleFit<S>& fit, const S* fitted) const {
  if (!is_finite(fit.cost())) return true;
  if (&fit.signal() != &plain_) return false;
  if (order_) return *order_ == 0;
  if (!fitted || plain_.length < 2 * kExcerpt) return false;
  const Record<S>& record = plain_.records[0];
  Residuals excerpt(1);
  excerpt[0].values =
      excerpt_of(record.data() - Eigen::Map<const Vector<S>>(fitted, record.length));
  Vector<double> weights;
  if (record.weights) {
    weights = excerpt_of(map(record.weight_view()));
    excerpt[0].weights = vector_view(weights);
  }
  const NoiseFit<S> noise = fit_noise(excerpt, {}, /*rounding=*/0);
  const bool is_mostly_observed = 2 * noise.samples > double(kExcerpt * kRealsPerScalar<S>);
  return is_mostly_observed && noise.order() == 0;
}

template <class S>
NoiseFit<S> NoiseEstimator<S>::noise_of(const PoleFit<S>& fit, const S* fitted) const {
  if (is_plainly_white(fit, fitted)) return noise_of_cost(fit);
  return noise_in(residual_of(fit, fitted), fit, order_);
}

// With the whitened Jacobian Q R, the fitted values have the covariance
// variance (J R^-1) (J R^-1)^H. Putting that back is a step of the EM algorithm toward the
// restricted maximum-likelihood estimate.
template <class S>
Matrix<S> NoiseEstimator<S>::absorbed_noise(const Poles& poles, const NoiseFit<S>& noise) const {
  WhitenedSignal<S> whitened(plain_, noise.process);
  const Projection<S> fit(whitened.signal(), poles, PoleDerivatives::included);
  const Index n = 2 * fit.order;
  const auto R = fit.parts[0].rows.topLeftCorner(n, n);
  const Vector<double> norms = R.colwise().norm();
  const double freedom = plain_.freedom(fit.order) / kRealsPerScalar<S>;
  const bool is_regular = is_finite(fit.cost) && (norms.array() > 0).all() &&
                          is_clearly_nonsingular(view(R), norms.data(), kDependentColumn);
  if (!is_regular || freedom <= 0) return {};

  Matrix<S> factor = Matrix<S>::Identity(n, n) * std::sqrt(fit.cost / freedom);
  solve_upper(view(R), out(factor));
  Matrix<S> absorbed(plain_.length, n);
  const Basis<S> basis(fit.clusters, plain_.length, PoleDerivatives::included);
  basis.each_chunk(0, plain_.length, [&](Index first, MatrixView<const S> chunk) {
    multiply<S>(chunk, view(factor), out(absorbed.middleRows(first, chunk.rows)));
  });
  return absorbed;
}

template <class S>
NoiseFit<S> NoiseEstimator<S>::unbiased_noise_of(const PoleFit<S>& fit, const S* fitted) const {
  if (is_plainly_white(fit, fitted)) return noise_of_cost(fit);
  Residuals residual = residual_of(fit, fitted);
  NoiseFit<S> noise = noise_in(residual, fit, order_);
  if (noise.order() == 0 || 2 * fit.order() * plain_.length > kLargestAllowance) return noise;
  for (Index step = 0; step < kAllowanceSteps; ++step) {
    residual[0].absorbed = absorbed_noise(fit.poles(), noise);
    noise = noise_in(residual, fit, noise.order());
  }
  return noise;
}

template <class S>
NoiseLevels NoiseEstimator<S>::levels_of(const PoleFit<S>& fit, const S* fitted,
                                         const NoiseFit<S>& noise) const {
  return may_show_levels(fit) ? noise_levels(plain_, fitted, noise.process) : NoiseLevels();
}

template <class S>
bool NoiseEstimator<S>::may_show_levels(const PoleFit<S>& fit) const {
  return may_change_level_ && !is_exact_fit(fit) && is_finite(fit.cost());
}

template <class S>
ModelFit<S> NoiseEstimator<S>::assess(PoleFit<S> fit, SharedWhitened<S> whitened) const {
  const Vector<S> fitted = fit.projection().fitted(plain_, 0);
  NoiseFit<S> noise =
      whitened ? unbiased_noise_of(fit, fitted.data()) : noise_of(fit, fitted.data());
  NoiseLevels levels;
  if (may_show_levels(fit)) levels = finest_noise_levels(plain_, fitted.data(), noise.process);
  const double criterion = noise.criterion(plain_.parameters(fit.order())) - levels.gain;
  return {std::move(whitened), std::move(fit), std::move(noise), std::move(levels), criterion};
}

template <class S>
SharedWhitened<S> NoiseEstimator<S>::whitened_for(const NoiseFit<S>& noise) const {
  return std::make_shared<WhitenedSignal<S>>(plain_, noise.process);
}

template <class S>
NoiseFit<S> NoiseEstimator<S>::smooth_noise_of(const PoleFit<S>& fit) const {
  return fit_noise(residual_of(fit),
                   std::min(order_.value_or(kSmoothNoiseOrder), kSmoothNoiseOrder),
                   rounding_cost(fit));
}

// The noise is estimated again after the first descent, since new modes change it most.
template <class S>
ModelFit<S> NoiseEstimator<S>::joint_fit(const std::vector<Poles>& starts, const NoiseFit<S>& noise,
                                         const Annulus& bounds, Progress& progress) const {
  const auto fit_under = [&](const std::vector<Poles>& poles, const NoiseFit<S>& supposed) {
    const auto whitened = whitened_for(supposed);
    const PoleSearch<S> search(whitened->signal(), progress, bounds, CostKind::auxiliary);
    return assess(cheapest(search.rough_fits(poles, PoleSearch<S>::kScreeningSteps)), whitened);
  };
  const ModelFit<S> first = fit_under(starts, noise);
  return fit_under({first.poles()}, first.noise);
}

template class WhitenedSignal<double>;
template class WhitenedSignal<Complex>;
template class NoiseEstimator<double>;
template class NoiseEstimator<Complex>;

}  // namespace orthofit
