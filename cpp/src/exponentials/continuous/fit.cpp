#include "exponentials/continuous/fit.hpp"

#include "exponentials/continuous/errors.hpp"
#include "exponentials/continuous/estimate.hpp"
#include "exponentials/discrete/fit.hpp"

namespace orthofit {
namespace {

void check_counts(const Channels& channels, const EntryNames& names) {
  require(channels.exact.empty(),
          "weights has inf, for an exact sample, which noise=\"poisson\" does not allow");
  for (Index j = 0; j < channels.count(); ++j) {
    for (Index t = 0; t < channels.rows(); ++t) {
      if (channels.values(t, j) >= 0) continue;
      fail(names.of("w", t, j), " is ", channels.unit * channels.values(t, j),
           ", but noise=\"poisson\" is for counts; pass them as they were recorded, with "
           "offset=True for a background");
    }
  }
}

void check_observed(const ModalSetting& setting, const Channels& channels, Index order,
                    const ExponentialOptions& options) {
  const Index samples = channels.observed() / channels.reals_per_sample();
  const Index amplitudes = order + (setting.has_offset ? 1 : 0);
  const Index needed = amplitudes * channels.count() + (setting.may_decay() ? order : order / 2);
  require(samples >= needed, "order is ", order, ", too high for the ", samples,
          " samples of w that are not missing: it needs at least ", needed);
  check_noise_samples(options, samples / channels.count());
}

// Each step holds [B D], a block of the scan and some copies of the data.
double modal_bytes(const Channels& channels, Index order) {
  constexpr double kSpareColumns = 64;
  const double width = 4 * double(order * channels.reals_per_sample());
  const double factors = channels.share_weights() ? 1 : double(channels.count());
  return sizeof(double) *
         (double(channels.rows()) * (width + kSpareColumns) + factors * abs2(width));
}

// Only the caller's costs are kept as a history.
IterationSummary descent_summary(const ModalFit& fit, const NoiseWeighting& weighting,
                                 const Progress& progress) {
  IterationSummary summary;
  fit.descent().loop().summarise(progress, summary);
  if (!weighting.keeps_callers_cost()) summary.history.resize(1);
  if (weighting.are_counts() && !progress.stopped()) {
    summary.stop_reason =
        weighting.has_settled() ? StopReason::tolerance : StopReason::max_iterations;
  }
  return summary;
}

}  // namespace

Index known_order(const ModalSetting& setting, const ExponentialOptions& options) {
  Index order = 0;
  for (const double frequency : options.frequencies) {
    order += setting.order_of(setting.held_mode(0, frequency * setting.span()));
  }
  return order;
}

Index least_modal_order(const ModalSetting& setting, std::optional<Index> order,
                        const ExponentialOptions& options) {
  const Index of_one_mode = setting.may_decay() || setting.is_complex ? 1 : 2;
  const Index given = std::max(Index(options.init.size()), known_order(setting, options));
  return order.value_or(given > 0 ? given : of_one_mode);
}

template <class S>
IterationSummary fit_modes(const ModalSetting& setting, MatrixView<const S> w,
                           MatrixView<const double> weights, std::optional<Index> order,
                           const ExponentialOptions& options, const EntryNames& names,
                           MatrixView<S> approx, const ExponentialReceiver& receive) {
  Channels given = Channels::read(w, weights, names);
  if (options.noise == NoiseKind::poisson) check_counts(given, names);
  const Index least_order = least_modal_order(setting, order, options);
  check_observed(setting, given, least_order, options);
  require_memory("fit_exponentials", modal_bytes(given, least_order));
  IterationSummary whole;
  if (largest_part<double>(view(given.values)) == 0) {
    set_no_solution(whole, "w is zero throughout, so it has no modes");
    return whole;
  }

  Progress progress(options, given.cost_unit);
  NoiseWeighting weighting(given, options);
  ModalFit fit = modal_estimate(setting, weighting, order, options, progress);
  Channels& fitted_channels = weighting.is_plain() ? given : *weighting.own_channels();
  const bool is_met = meet_exact_samples(fitted_channels, [&]() -> const SeparableDescent& {
    fit = ModalFit(setting, fitted_channels, fit.modes());
    fit.descend(progress, Stage::to_the_end().auxiliary());
    return fit.descent();
  });
  if (!is_finite(fit.cost())) {
    set_no_solution(whole, "the modes overflow");
  } else if (!is_met) {
    set_no_solution(whole, "no sum of ", fit.order(),
                    " exponentials was found that passes through all the exact samples");
  } else if (fit.modes().empty()) {
    set_no_solution(whole, "w has no mode", options.nonnegative ? " of a positive amplitude" : "");
  }
  if (!whole.ok()) return whole;

  Matrix<double> residual = fit.descent().fitted();
  given.restore(residual, approx);
  residual = fitted_channels.values - residual;
  ModalNoise noise = modal_noise(fit, residual, weighting, options);
  const bool may_share_noise = options.noise != NoiseKind::white && !weighting.are_counts();
  const std::vector<ChannelModes> modes =
      modes_with_errors(fit, residual, weighting, std::move(noise.spreads), may_share_noise);
  Vector<double> costs = given.squares(residual);
  for (Index j = 0; j < given.count(); ++j) {
    costs[j] = progress.callers_cost(costs[j] * abs2(weighting.level(j)));
    if (weighting.has_levels()) map(approx.col(j)) *= weighting.level(j);
  }
  whole = descent_summary(fit, weighting, progress);
  whole.cost = costs.sum();
  whole.history.back() = whole.cost;

  ExponentialSummary summary;
  static_cast<IterationSummary&>(summary) = whole;
  for (Index j = 0; j < given.count(); ++j) {
    summary.cost = costs[j];
    summary.noise = noise.models[j];
    summary.offset = modes[j].offset;
    summary.offset_error = modes[j].offset_error;
    report_modes(setting, modes[j].modes.data(), Index(modes[j].modes.size()), summary);
    receive(j, summary);
  }
  return whole;
}

#define ORTHOFIT_INSTANTIATE(S)                                                                 \
  template IterationSummary fit_modes(                                                          \
      const ModalSetting&, MatrixView<const S>, MatrixView<const double>, std::optional<Index>, \
      const ExponentialOptions&, const EntryNames&, MatrixView<S>, const ExponentialReceiver&);
ORTHOFIT_INSTANTIATE(double)
ORTHOFIT_INSTANTIATE(Complex)

}  // namespace orthofit
