// The entry point of the fit with a caller's basis: checks, the descent, and its errors.
#include "separable/callers_basis.hpp"
#include "separable/covariance.hpp"
#include "separable/descent.hpp"

namespace orthofit {
namespace {

// A caller's start may be far off, so the first step is damped, by the usual amount (Madsen,
// Nielsen and Tingleff, 2004).
constexpr double kCallersDamping = 1e-3;

// `name` is "lower" or "upper", and `open` the bound that is none.
Vector<double> bounds_or(const char* name, const std::vector<double>& given, Index count,
                         double open) {
  if (given.empty()) return Vector<double>::Constant(count, open);
  require(Index(given.size()) == count, "bounds has ", given.size(), ' ', name,
          " limits, but init has ", count, " parameters");
  return Vector<double>::Map(given.data(), count);
}

void check_start(const Vector<double>& init, const Vector<double>& lower,
                 const Vector<double>& upper) {
  require(init.size() > 0, "init is empty; a basis without parameters is fitted by lstsq");
  require_finite("init", vector_view(init));
  for (Index i = 0; i < init.size(); ++i) {
    require(!std::isnan(lower[i]) && !std::isnan(upper[i]), "one of the bounds of parameter ", i,
            " is NaN or masked");
    require(lower[i] <= upper[i], "the bounds of parameter ", i, " are ", lower[i], " and ",
            upper[i], "; the lower must be at most the upper");
    require(lower[i] <= init[i] && init[i] <= upper[i], "init[", i, "] is ", init[i],
            ", outside its bounds ", lower[i], " and ", upper[i]);
  }
}

void check_sample_counts(const SeparableDescent& fit) {
  const Channels& channels = fit.channels();
  const Index reals = channels.reals_per_sample();
  const Index n = fit.amplitudes().n();
  for (Index j = 0; j < channels.count(); ++j) {
    require(channels.observed(j) >= n, "basis has ", n / reals, " columns, but column ", j,
            " of y has only ", channels.observed(j) / reals, " samples that are not missing");
  }
  require(fit.freedom() >= 0, "y has ", channels.observed() / reals,
          " samples that are not missing, too few for ", fit.amplitudes().amplitudes.size() / reals,
          " amplitudes and ", fit.parameters().size(), " parameters");
}

// `variance` is that of the noise at weight 1, in the units of the channels.
template <class S>
void write_estimates(const SeparableDescent& fit, const CallersBasis<S>& model, double variance,
                     SeparableSummary<S>& summary) {
  constexpr Index kReals = kRealsPerScalar<S>;
  const Matrix<double>& amplitudes = fit.amplitudes().amplitudes;
  const Index n = amplitudes.rows();
  const Index k = amplitudes.cols();
  const Index p = fit.parameters().size();
  const SeparableCovariance covariance(fit.amplitudes(), p, {size_t(k), {variance, {}}});
  const Vector<double> scales = fit.channels().unit * model.scales(fit.parameters());
  summary.amplitudes.resize(scales.size() * k);
  summary.amplitude_errors.resize(scales.size() * k);
  Vector<double> variances;
  for (Index j = 0; j < k; ++j) {
    variances = covariance.variances(j, Matrix<double>::Identity(n + p, n + p));
    const S* const own = reinterpret_cast<const S*>(&amplitudes(0, j));
    for (Index i = 0; i < scales.size(); ++i) {
      summary.amplitudes[i * k + j] = scales[i] * own[i];
      summary.amplitude_errors[i * k + j] =
          scales[i] * std::sqrt(variances.segment(kReals * i, kReals).sum());
    }
  }

  summary.parameters = model.all_parameters(fit.parameters());
  summary.parameter_errors.assign(summary.parameters.size(), 0);
  for (Index i = 0; i < p; ++i) {
    const double value = fit.parameters()[i];
    const bool is_on_bound = value == model.limits.lower[i] || value == model.limits.upper[i];
    summary.parameter_errors[model.free()[i]] = is_on_bound ? kNan : std::sqrt(variances[n + i]);
  }
}

}  // namespace

template <class S>
SeparableSummary<S> compiled::fit_separable(const SeparableBasis<S>& basis, MatrixView<const S> Y,
                                            VectorView<const double> init,
                                            const SeparableOptions& options, MatrixView<S> approx) {
  check_options(options);
  require(bool(basis.values), "basis is empty");
  const MatrixView<const double> weights = options.weights;
  if (weights) require_shape("weights", weights, Y.rows, weights.cols == 1 ? 1 : Y.cols);
  require_shape("approx", approx, Y.rows, Y.cols);
  const Vector<double> start = map(init);
  const Vector<double> lower = bounds_or("lower", options.lower, init.size, -kInfinity);
  const Vector<double> upper = bounds_or("upper", options.upper, init.size, kInfinity);
  check_start(start, lower, upper);
  using Layout = EntryNames::Layout;
  Channels channels =
      Channels::read(Y, weights, {"y", Y.cols == 1 ? Layout::vector : Layout::channels_in_columns});

  const auto model = std::make_shared<const CallersBasis<S>>(basis, Y.rows, start, lower, upper);
  SeparableDescent fit(model, channels, model->free_parameters(start), kCallersDamping);
  check_sample_counts(fit);
  Progress progress(options, channels.cost_unit);
  fit.descend(progress);
  SeparableSummary<S> summary;
  const bool is_met = meet_exact_samples(channels, [&]() -> const SeparableDescent& {
    fit = SeparableDescent(model, channels, fit.parameters());
    fit.descend(progress, Stage::to_the_end().auxiliary());
    return fit;
  });
  if (fit.loop().iterations().has_converged()) model->require_no_recent_nan();
  if (!is_met) {
    set_no_solution(summary, "no fit was found that passes through all the exact samples");
    return summary;
  }

  fit.loop().summarise(progress, summary);
  fit.linearise();
  const Matrix<double> fitted = fit.fitted();
  const double cost = channels.squares(fitted - channels.values).sum();
  summary.cost = progress.callers_cost(cost);
  summary.history.back() = summary.cost;
  channels.restore(fitted, approx);
  write_estimates(fit, *model, fit.freedom() > 0 ? cost / fit.freedom() : kNan, summary);
  return summary;
}

#define ORTHOFIT_INSTANTIATE(S)                                                \
  template SeparableSummary<S> compiled::fit_separable(                        \
      const SeparableBasis<S>&, MatrixView<const S>, VectorView<const double>, \
      const SeparableOptions&, MatrixView<S>);
ORTHOFIT_INSTANTIATE(double)
ORTHOFIT_INSTANTIATE(Complex)

}  // namespace orthofit
