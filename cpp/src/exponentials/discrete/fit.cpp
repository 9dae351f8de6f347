// estimate.hpp gives the poles, by the maximum-likelihood search or by a classical method. The
// amplitudes are then the least-squares ones, and modes.hpp describes the result.
#include "exponentials/discrete/fit.hpp"
#include "exponentials/discrete/classical.hpp"
#include "exponentials/discrete/error_model.hpp"
#include "exponentials/discrete/estimate.hpp"
#include "exponentials/discrete/modes.hpp"
#include "exponentials/discrete/search.hpp"
#include "linalg/triangle.hpp"

namespace orthofit {
namespace {

// The order of the fit, or the lowest that can be chosen.
Index least_order(std::optional<Index> order, const ExponentialOptions& options) {
  return order.value_or(std::max<Index>(1, Index(options.init.size())));
}

template <class S>
Poles initial_poles(const ExponentialOptions& options) {
  return poles_from<S>(Vector<Complex>::Map(options.init.data(), Index(options.init.size())));
}

// The memory that a fit is sure to need beside its Observations: the larger of its first estimate
// of the poles and the triangle of a projection. A search may go on to need more.
template <class S>
double fit_exponentials_bytes(Index length, Index order, const ExponentialOptions& options) {
  const double projection = Triangle<S>::bytes(2 * order, 1);
  if (!options.init.empty()) return projection;
  const double estimate = options.method == ExponentialMethod::ml
                              ? pole_search_bytes<S>(length, order)
                              : classical_poles_bytes<S>(length, order, options.method);
  return std::max(estimate, projection);
}

// Writes the fitted signal to `approx`, and its cost, noise and modes to the summary, in the
// caller's units.
template <class S>
void write_results(const Observations<S>& data, const Signal<S>& signal,
                   const ModeEstimate<S>& estimate, const ExponentialOptions& options,
                   const Progress& progress, S* approx, ExponentialSummary& summary) {
  const PoleFit<S>& fit = estimate.fit;
  const Projection<S>& projection = fit.projection();
  const Index length = signal.length;
  Eigen::Map<Vector<S>> fitted(approx, length);
  if (estimate.fitted.size() > 0) {
    fitted = estimate.fitted;
  } else {
    Basis<S>(projection.clusters, length).synthesise(projection.parts[0].amplitudes, approx);
  }
  const double cost = data.misfit(approx);
  const NoiseEstimator<S> estimator(signal, options);
  const NoiseFit<S> noise =
      estimate.noise ? *estimate.noise : estimator.unbiased_noise_of(fit, approx);
  const ErrorModel<S> errors = error_model(signal, estimate, approx, noise, cost, options);
  summary.cost = progress.callers_cost(cost);
  if (estimate.whitened || estimate.levelled) {
    summary.history.resize(1);  // they are of another cost
  }
  summary.history.back() = summary.cost;
  data.restore(approx);
  const bool overflows = data.missing > 0 && !fitted.allFinite();
  if (overflows || !is_finite(cost)) {
    set_no_solution(summary, "the fit overflows in a gap; lower the order");
    return;
  }
  summary.noise = noise.model(signal.parameters(fit.order()), data.cost_unit());
  describe(projection, length, data.unit, errors, options, summary);
}

}  // namespace

void check_noise_samples(const NoiseOptions& options, Index observed) {
  const Index order = given_noise_order(options).value_or(0);
  require(observed >= kSamplesPerNoiseOrder * order, "noise is ", order,
          ", too high an order for the ", observed,
          " samples of w that are not missing: it needs at least ", kSamplesPerNoiseOrder * order);
}

template <class S>
ExponentialSummary fit_by_poles(VectorView<const S> w, std::optional<Index> order,
                                const ExponentialOptions& options, S* approx) {
  const Observations<S> data("w", w, options.weights);
  Signal<S> signal(data);
  const Index n = least_order(order, options);
  require(signal.observed >= 2 * n, "order is ", n, ", too high for the ", signal.observed,
          " samples of w that are not missing: it needs at least ", 2 * n);
  check_noise_samples(options, signal.observed);
  ExponentialSummary summary;
  if (signal.energy == 0) {
    set_no_solution(summary, "w is zero throughout, so it has no modes");
    return summary;
  }
  require_memory("fit_exponentials", fit_exponentials_bytes<S>(w.size, n, options));

  Progress progress(options, data.cost_unit());
  summary.history.resize(1);  // for the final cost, if there is no descent
  const bool is_classical = options.method != ExponentialMethod::ml;
  const ModeEstimate<S> estimate =
      is_classical ? classical_estimate(signal, order, options, progress)
                   : likeliest_estimate(signal, order, initial_poles<S>(options), options, progress,
                                        summary);
  if (is_classical && !meets_exact_samples(signal, estimate.fit)) {
    set_no_solution(summary,
                    "the modes that this method finds cannot pass through the exact samples; use "
                    "the method \"ml\"");
  }
  if (summary.ok()) write_results(data, signal, estimate, options, progress, approx, summary);
  return summary;
}

#define ORTHOFIT_INSTANTIATE(S)                                                       \
  template ExponentialSummary fit_by_poles(VectorView<const S>, std::optional<Index>, \
                                           const ExponentialOptions&, S*);
ORTHOFIT_INSTANTIATE(double)
ORTHOFIT_INSTANTIATE(Complex)

}  // namespace orthofit
