// The entry points of the exponential fit: checks, the choice of method, and stacks.
//
// A method gives the poles: the maximum-likelihood search of search.hpp, or one of the estimates of
// classical.hpp. The amplitudes are then the least-squares ones, and modes.hpp describes the
// result.
#include "base/stack.hpp"
#include "exponentials/classical.hpp"
#include "exponentials/lobes.hpp"
#include "exponentials/modes.hpp"
#include "exponentials/search.hpp"
#include "linalg/triangle.hpp"

namespace orthofit {
namespace {

// A mode is suspected of fitting noise if it grows by more than kSuspectGrowth e-folds over the
// record, or backward over a gap. If it does fit only noise, it is held to kRestrainedGrowth, or to
// the growth of the other modes if that is more. Both are empirical.
constexpr double kSuspectGrowth = 5;
constexpr double kRestrainedGrowth = 2;
// A fit has exploded in a gap if |value| > kExplodedValue. The data is of unit size.
constexpr double kExplodedValue = 20;
// A minimum that costs this many variances more than the fit is less than 2 % as likely.
constexpr double kUnlikely = 8;

// The order of the fit, or the lowest that can be chosen.
Index least_order(std::optional<Index> order, const ExponentialOptions& options) {
  return order.value_or(std::max<Index>(1, Index(options.init.size())));
}

Annulus bounds_of(const ExponentialOptions& options) {
  return options.stable ? Annulus::unit_disc() : Annulus();
}

VectorView<const Complex> init_view(const ExponentialOptions& options) {
  return {options.init.data(), Index(options.init.size())};
}

template <class S>
Poles initial_poles(const ExponentialOptions& options) {
  return poles_from<S>(map(init_view(options)));
}

template <class S>
void check_init(std::optional<Index> order, const ExponentialOptions& options) {
  const Index count = Index(options.init.size());
  if (count == 0) return;
  require(options.method == ExponentialMethod::ml, "init is for the method \"ml\" alone");
  const Index wanted = order.value_or(count);
  require(count == wanted, "init has ", count, " poles, but order is ", wanted);
  require_finite("init", init_view(options));
  require(order_of<S>(initial_poles<S>(options)) == count,
          "init must hold conjugate pairs, since w is real");
}

template <class S>
void check_arguments(Index length, std::optional<Index> order, const ExponentialOptions& options) {
  require(length > 0, "w is empty");
  check_options(options);
  check_sampling(options);
  check_init<S>(order, options);
  const Index n = least_order(order, options);
  require(n >= 1 && n <= options.kMaxOrder, "order is ", n, "; it must be from 1 to ",
          options.kMaxOrder);
  require(2 * n <= length, "order is ", n, ", too high for ", length,
          " samples: it needs at least ", 2 * n);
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

template <class S>
Index leading_gap(const Record<S>& record) {
  Index t = 0;
  while (t < record.length && record.weight(t) == 0) ++t;
  return t;
}

template <class S>
Index longest_gap(const Record<S>& record) {
  Index longest = 0;
  Index run = 0;
  for (Index t = 0; t < record.length; ++t) {
    run = record.weight(t) == 0 ? run + 1 : 0;
    longest = std::max(longest, run);
  }
  return longest;
}

template <class S>
bool explodes_in_a_gap(const Signal<S>& signal, const PoleFit<S>& fit) {
  if (signal.observed == signal.length) return false;
  const Vector<S> fitted = fit.projection().fitted(signal, 0);
  return fitted.cwiseAbs2().maxCoeff() > abs2(kExplodedValue);
}

// The poles that grow by at most this many e-folds over the record, and backward over the gap.
Annulus growth_bounds(double e_folds, Index length, Index gap) {
  Annulus bounds;
  bounds.outer = std::exp(e_folds / double(length));
  if (gap > 0) bounds.inner = std::exp(-e_folds / double(gap));
  return bounds;
}

// With too high an order, a spare mode can fit the noise of the last few samples, or of the first
// after a gap, and explode beyond them.
struct SpareModes {
  std::vector<size_t> positions;  // among the poles of the fit
  Annulus bounds;                 // which the other modes meet, with room to move
  bool has_exploded = false;      // within a gap
};

// A suspect mode is spare if the fit has exploded, or if dropping it costs less than `negligible`.
template <class S>
SpareModes find_spare_modes(const Signal<S>& signal, const PoleFit<S>& fit, bool stable,
                            double negligible) {
  SpareModes spare;
  spare.has_exploded = explodes_in_a_gap(signal, fit);
  const Record<S>& record = signal.records[0];
  const Index gap = spare.has_exploded ? longest_gap(record) : leading_gap(record);
  const Annulus usual = growth_bounds(kSuspectGrowth, signal.length, gap);
  const Poles poles = fit.poles();
  const auto is_spare = [&](size_t i) {
    if (usual.contains(poles[i]) || poles.size() == 1) return false;
    if (spare.has_exploded) return true;
    return cost_of_poles(signal, without_pole(poles, i)) < fit.cost() + negligible;
  };

  spare.bounds = growth_bounds(kRestrainedGrowth, signal.length, gap);
  const double room = 1 / double(signal.length);  // one e-fold over the record
  for (size_t i = 0; i < poles.size(); ++i) {
    if (is_spare(i)) {
      spare.positions.push_back(i);
      continue;
    }
    const double modulus = std::abs(poles[i]);
    spare.bounds.inner = std::min(spare.bounds.inner, modulus * (1 - room));
    spare.bounds.outer = std::max(spare.bounds.outer, modulus * (1 + room));
  }
  if (stable) spare.bounds.outer = 1;
  return spare;
}

// Replaces the fit by one whose spare modes are within bounds, if that fits as well but for noise.
template <class S>
void restrain_spare_modes(const Signal<S>& signal, bool stable, Progress& progress,
                          PoleFit<S>& fit) {
  if (signal.exact > 0 || progress.stopped()) return;
  const double negligible = noise_gain(signal, fit) + rounding_cost(fit);
  const SpareModes spare = find_spare_modes(signal, fit, stable, negligible);
  if (spare.positions.empty() || !has_white_residual(signal, fit)) return;

  // A growing pole starts from its mirror image in the unit circle.
  Poles start = fit.poles();
  for (const size_t i : spare.positions) start[i] /= std::max(1.0, abs2(start[i]));
  const PoleSearch<S> search(signal, progress, spare.bounds, CostKind::auxiliary);
  PoleFit<S> restrained = spare.has_exploded ? search.best_fit(fit.order(), start)
                                             : PoleFit<S>(signal, start, spare.bounds);
  restrained.descend(progress, Stage::to_the_end().auxiliary());
  const double allowance = double(spare.positions.size()) * negligible;
  if (restrained.cost() < fit.cost() + allowance) fit = std::move(restrained);
}

template <class S>
PoleFit<S> maximum_likelihood_fit(Signal<S>& signal, std::optional<Index> order,
                                  const ExponentialOptions& options, Progress& progress,
                                  ExponentialSummary& summary) {
  const Poles init = initial_poles<S>(options);
  if (!init.empty()) order = order_of<S>(init);
  PoleFit<S> fit = fit_poles(signal, order, init, bounds_of(options), progress, summary);
  if (summary.ok() && init.empty()) restrain_spare_modes(signal, options.stable, progress, fit);
  fit.loop().summarise(progress, summary);
  return fit;
}

// An order that is not given is chosen as for the maximum-likelihood fit.
template <class S>
PoleFit<S> classical_fit(const Signal<S>& signal, std::optional<Index> order,
                         const ExponentialOptions& options, Progress& progress,
                         ExponentialSummary& summary) {
  if (!order) {
    const PoleSearch<S> search(signal, progress, Annulus(), CostKind::auxiliary);
    order = order_of<S>(search.poles_of_best_order());
  }
  require(signal.exact <= *order,
          "only the method \"ml\" can meet more exact samples than the order");
  summary.history.resize(1);  // for the final cost
  return PoleFit<S>(signal, classical_poles(signal, *order, options.method), bounds_of(options));
}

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

// `cost` is that of the fit, without what its exact samples add.
template <class S>
ErrorModel error_model(const Signal<S>& signal, const PoleFit<S>& fit, double cost,
                       const ExponentialOptions& options) {
  const double freedom = signal.freedom(fit.order());
  ErrorModel model;
  model.is_minimum = options.method == ExponentialMethod::ml;
  model.is_undamped = options.method == ExponentialMethod::frequency;
  if (freedom <= 0 || !may_be_near_minimum(signal, fit, options.method)) {
    model.variance = kNan;
    return model;
  }
  model.variance = cost / freedom;
  model.rounding = rounding_cost(fit);
  model.noise_gain = noise_gain(signal, fit);
  // The variance is itself an estimate, so the likelihood falls only as cost^(-freedom / 2).
  const double margin = cost * std::expm1(kUnlikely / freedom) + model.rounding;
  model.ambiguous = ambiguous_poles(signal, fit, bounds_of(options), margin);
  return model;
}

// Writes the fitted signal to `approx`, and its cost and modes to the summary, in the caller's
// units.
template <class S>
void write_results(const Observations<S>& data, const Signal<S>& signal, const PoleFit<S>& fit,
                   const ExponentialOptions& options, const Progress& progress, S* approx,
                   ExponentialSummary& summary) {
  const Projection<S>& projection = fit.projection();
  const Index length = signal.length;
  Basis<S>(projection.clusters, length).synthesise(projection.parts[0].amplitudes, approx);
  const double cost = data.misfit(approx);
  summary.cost = progress.callers_cost(cost);
  summary.history.back() = summary.cost;
  data.restore(approx);
  const bool overflows = data.missing > 0 && !Eigen::Map<Vector<S>>(approx, length).allFinite();
  if (overflows || !is_finite(cost)) {
    set_no_solution(summary, "the fit overflows in a gap; lower the order");
    return;
  }
  const ErrorModel errors = error_model(signal, fit, cost, options);
  describe(projection, length, data.unit, errors, options, summary);
}

// Each row of w is one problem.
template <class S>
class SignalStackSolver final : public StackSolver {
 public:
  SignalStackSolver(MatrixView<const S> w, MatrixView<const double> weights,
                    std::optional<Index> order, const ExponentialOptions& options, S* approx,
                    ExponentialSummary* summaries)
      : w_(w),
        weights_(weights),
        order_(order),
        options_(options),
        approx_(approx),
        summaries_(summaries),
        statuses_(w.rows) {}

  StackPlan plan() {
    // The length of a search cannot be foreseen. This figure makes each fit a task of its own.
    constexpr double kOperationsPerFit = 1e7;
    StackPlan plan;
    plan.count = w_.rows;
    plan.operations = kOperationsPerFit;
    plan.statuses = statuses_.data();
    return plan;
  }

  Outcome solve(Index problem) const override {
    ExponentialOptions options = options_;
    if (weights_) options.weights = weights_.row(problem);
    summaries_[problem] =
        compiled::fit_exponentials(w_.row(problem), order_, options, approx_of(problem));
    return summaries_[problem];
  }

  void blank(Index problem) const override {
    ExponentialSummary& summary = summaries_[problem];
    summary = {};
    summary.status = statuses_[problem];
    summary.cost = kNan;
    std::fill_n(approx_of(problem), w_.cols, S(kNan));
  }

 private:
  S* approx_of(Index problem) const { return approx_ + problem * w_.cols; }

  const MatrixView<const S> w_;
  const MatrixView<const double> weights_;
  const std::optional<Index> order_;
  const ExponentialOptions& options_;
  S* const approx_;
  ExponentialSummary* const summaries_;
  std::vector<Status> statuses_;
};

}  // namespace

template <class S>
ExponentialSummary compiled::fit_exponentials(VectorView<const S> w, std::optional<Index> order,
                                              const ExponentialOptions& options, S* approx) {
  check_arguments<S>(w.size, order, options);
  const Observations<S> data("w", w, options.weights);
  Signal<S> signal(data);
  const Index n = least_order(order, options);
  require(signal.observed >= 2 * n, "order is ", n, ", too high for the ", signal.observed,
          " samples of w that are not missing: it needs at least ", 2 * n);
  ExponentialSummary summary;
  if (signal.energy == 0) {
    set_no_solution(summary, "w is zero throughout, so it has no modes");
    return summary;
  }
  require_memory("fit_exponentials", fit_exponentials_bytes<S>(w.size, n, options));

  Progress progress(options, data.cost_unit());
  const PoleFit<S> fit = options.method == ExponentialMethod::ml
                             ? maximum_likelihood_fit(signal, order, options, progress, summary)
                             : classical_fit(signal, order, options, progress, summary);
  if (summary.ok()) write_results(data, signal, fit, options, progress, approx, summary);
  return summary;
}

template <class S>
Outcome compiled::fit_exponentials(MatrixView<const S> w, MatrixView<const double> weights,
                                   std::optional<Index> order, const ExponentialOptions& options,
                                   const StackOptions& stack, S* approx,
                                   ExponentialSummary* summaries) {
  check_arguments<S>(w.cols, order, options);
  require(!options.callback, "a stack takes no callback");
  if (weights) require_shape("weights", weights, w.rows, w.cols);
  SignalStackSolver<S> solver(w, weights, order, options, approx, summaries);
  return solve_stack(solver, solver.plan(), stack);
}

#define ORTHOFIT_INSTANTIATE(S)                                                                \
  template ExponentialSummary compiled::fit_exponentials(                                      \
      VectorView<const S>, std::optional<Index>, const ExponentialOptions&, S*);               \
  template Outcome compiled::fit_exponentials(MatrixView<const S>, MatrixView<const double>,   \
                                              std::optional<Index>, const ExponentialOptions&, \
                                              const StackOptions&, S*, ExponentialSummary*);
ORTHOFIT_INSTANTIATE(double)
ORTHOFIT_INSTANTIATE(Complex)

}  // namespace orthofit
