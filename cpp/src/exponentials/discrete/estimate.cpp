#include "exponentials/discrete/estimate.hpp"

#include "exponentials/discrete/classical.hpp"
#include "exponentials/discrete/extrapolation.hpp"
#include "exponentials/discrete/order.hpp"
#include "exponentials/discrete/quantisation.hpp"
#include "exponentials/discrete/search.hpp"
#include "exponentials/discrete/spare_modes.hpp"

namespace orthofit {
namespace {

// The steps from a first fit to the estimate.
template <class S>
class Estimation {
 public:
  enum class Order { given, chosen };

  Estimation(const Signal<S>& signal, const ExponentialOptions& options, Order order, Reach reach,
             Progress& progress)
      : plain_(signal),
        estimator_(signal, options),
        limits_growth_(options.poles == ExponentialPoles::automatic),
        bounds_(bounds_of(options)),
        order_(order),
        reach_(reach),
        progress_(progress) {}

  // From the fit of the lowest plain cost.
  ModeEstimate<S> from_least_squares(PoleFit<S> fit) const {
    BoundedFit<S> best{std::move(fit), bounds_};
    if (reach_ == Reach::search) {
      best = with_spare_modes_restrained(plain_, std::move(best), progress_);
    }
    const double first_cost = best.fit.cost();
    Vector<S> fitted = best.fit.projection().fitted(plain_, 0);
    NoiseFit<S> noise = estimator_.unbiased_noise_of(best.fit, fitted.data());
    ModeEstimate<S> estimate = noise.order() == 0
                                   ? finished(with_growth_judged(std::move(best), nullptr))
                                   : in_coloured_noise(std::move(best), noise);
    const bool is_first_fit = estimate.fit.cost() == first_cost && !estimate.whitened;
    if (is_first_fit && first_cost > 0) {
      estimate.fitted = std::move(fitted);
      estimate.noise = std::move(noise);
    }
    return estimate;
  }

  // From a rough fit that was chosen under its noise.
  ModeEstimate<S> from_generalised(const ModelFit<S>& model,
                                   CostKind plain_cost = CostKind::callers) const {
    const SharedWhitened<S> whitened = estimator_.whitened_for(model.noise);
    const Signal<S>& signal = whitened->signal();
    const PoleFit<S> free_fit = descended(signal, model.poles(), Annulus());
    BoundedFit<S> general{best_fit_within(signal, free_fit, bounds_, reach_, progress_), bounds_};
    general = with_spare_modes_restrained(signal, std::move(general), progress_);
    general = with_growth_judged(std::move(general), whitened);
    close_bounds(general);

    PoleFit<S> ordinary(plain_, general.fit.poles(), general.bounds);
    descend_far_enough(plain_, ordinary, plain_cost, progress_);
    const double excess =
        estimator_.assess(ordinary).criterion - estimator_.assess(general.fit).criterion;
    if (excess > decisive()) return finished(std::move(general), whitened);
    general.fit = std::move(ordinary);
    return finished(std::move(general));
  }

  // The poles stay where they are, but for those that are moved to the unit circle. The progress
  // must allow no iterations.
  ModeEstimate<S> from_classical(const Poles& poles) const {
    if (!limits_growth_ || Annulus::unit_disc().contains(poles)) {
      return finished_classical(PoleFit<S>(plain_, poles, bounds_));
    }
    if (std::optional<PoleFit<S>> steady =
            steady_fit(plain_, poles, Stage::evaluation(), progress_)) {
      ModeEstimate<S> estimate = finished_classical(std::move(*steady));
      if (estimate.noise->order() == 0) return estimate;
    }
    const PoleFit<S> free_fit(plain_, poles);
    WhitenedSignal<S> whitened(plain_, estimator_.noise_of(free_fit).process);
    const BoundedFit<S> general{PoleFit<S>(whitened.signal(), poles), bounds_};
    const Annulus bounds =
        with_demanded_growth(whitened.signal(), general, reach_, progress_).bounds;
    return finished_classical(PoleFit<S>(plain_, poles, bounds));
  }

 private:
  // The allowance for absorbed noise would take far longer than a classical method does.
  ModeEstimate<S> finished_classical(PoleFit<S> fit) const {
    if (limits_growth_) {
      fit = without_early_glitch<S>({std::move(fit), bounds_}, reach_, progress_).fit;
    }
    ModeEstimate<S> estimate(std::move(fit));
    estimate.fitted = estimate.fit.projection().fitted(plain_, 0);
    estimate.noise = estimator_.noise_of(estimate.fit, estimate.fitted.data());
    return estimate;
  }

  double decisive() const { return decisive_deviance(plain_.freedom(0)); }

  bool has_growth_to_judge(const PoleFit<S>& fit) const {
    return limits_growth_ && !progress_.stopped() && !Annulus::unit_disc().contains(fit.poles());
  }

  PoleFit<S> descended(const Signal<S>& signal, const Poles& start, const Annulus& bounds) const {
    PoleFit<S> fit(signal, start, bounds);
    descend_far_enough(signal, fit, CostKind::auxiliary, progress_);
    return fit;
  }

  ModeEstimate<S> in_coloured_noise(BoundedFit<S> best, const NoiseFit<S>& noise) const {
    const bool may_exchange = reach_ == Reach::search && plain_.exact == 0 && !progress_.stopped();
    const bool has_doubtful_modes = may_exchange && !outweighs_residual(best.fit);
    const bool reaches_the_circle =
        limits_growth_ && Annulus::unit_disc().is_reached_by(best.fit.poles());
    if (!has_doubtful_modes && !reaches_the_circle) return finished(std::move(best));

    const SharedWhitened<S> whitened = estimator_.whitened_for(noise);
    PoleFit<S> general(whitened->signal(), best.fit.poles(), best.bounds);
    // A steady fit was judged as if the noise were white, and may have more to gain in this noise.
    const bool may_grow = has_growth_to_judge(best.fit) ||
                          (reaches_the_circle && has_much_to_gain(whitened->signal(), general));
    if (has_doubtful_modes || may_grow) {
      descend_far_enough(whitened->signal(), general, CostKind::auxiliary, progress_);
    }
    if (has_doubtful_modes && !stands_out_from_noise(whitened->signal(), general)) {
      const std::optional<ModelFit<S>> other =
          with_other_modes(best.fit, estimator_.assess(general, whitened));
      if (other) return from_generalised(*other);
    }
    if (may_grow) hold_as(whitened->signal(), std::move(general), best);
    return finished(std::move(best));
  }

  // A decisively better model of the same order. `same_modes` has those of the least-squares fit.
  std::optional<ModelFit<S>> with_other_modes(const PoleFit<S>& least_squares,
                                              const ModelFit<S>& same_modes) const {
    WhitenedSignal<S> whitened(plain_, estimator_.smooth_noise_of(least_squares).process);
    const PoleSearch<S> search(whitened.signal(), progress_, bounds_, CostKind::auxiliary);
    const PoleFit<S> found = search.improved(search.rough_fit(least_squares.poles()));
    ModelFit<S> other =
        estimator_.joint_fit({found.poles()}, estimator_.noise_of(found), bounds_, progress_);
    const bool is_better = other.criterion < same_modes.criterion - decisive();
    const bool is_close =
        estimator_.plain_cost(other.fit) < kCostOfOtherModes * least_squares.cost();
    if (is_better && is_close) return other;
    return {};
  }

  // Gives a plain fit the bounds that `general`, its counterpart on a whitened signal, calls for.
  void hold_as(const Signal<S>& whitened, PoleFit<S> general, BoundedFit<S>& plain) const {
    const BoundedFit<S> judged =
        with_demanded_growth<S>(whitened, {std::move(general), plain.bounds}, reach_, progress_);
    // The plain fit may be a steady one, whose growth the whitened signal now demands.
    if (!judged.bounds.exceptions.empty()) {
      plain.fit = descended(plain_, plain.fit.poles(), plain.bounds);
    }
    plain.fit = best_fit_within(plain_, plain.fit, judged.bounds, reach_, progress_);
    plain.bounds = judged.bounds;
    plain.has_plain_growth = judged.has_plain_growth;
  }

  BoundedFit<S> with_growth_judged(BoundedFit<S> given, const SharedWhitened<S>& whitened) const {
    if (!has_growth_to_judge(given.fit)) return given;
    const Signal<S>& signal = whitened ? whitened->signal() : plain_;
    const Poles free_poles = given.fit.poles();
    BoundedFit<S> judged = with_demanded_growth(signal, std::move(given), reach_, progress_);
    const bool is_held = !judged.bounds.contains(free_poles);
    // A mode that was chosen for its growth may be worth nothing without it.
    if (!is_held || order_ == Order::given || plain_.exact > 0) return judged;
    const ModelFit<S> smaller = without_needless_modes(
        estimator_, estimator_.assess(judged.fit, whitened), judged.bounds, progress_);
    if (smaller.order() < judged.fit.order()) {
      judged.fit = descended(signal, smaller.poles(), judged.bounds);
    }
    return judged;
  }

  // If no mode grows, none may start to in a later descent.
  void close_bounds(BoundedFit<S>& best) const {
    if (limits_growth_ && Annulus::unit_disc().contains(best.fit.poles())) {
      best.bounds = Annulus::between(best.bounds.inner, 1);
    }
  }

  // If the order is to be chosen, one more mode may do the work of wild growth.
  std::optional<PoleFit<S>> tamed_of_any_order(const BoundedFit<S>& best) const {
    const Index order = best.fit.order();
    std::optional<PoleFit<S>> tamed = tamed_fit(estimator_, best, order, reach_, progress_);
    const Index higher = order + kOrderOfOscillation<S>;
    const bool may_raise = order_ == Order::chosen && !best.bounds.exceptions.empty() &&
                           plain_.freedom(higher) > 0 && higher <= ExponentialOptions::kMaxOrder;
    if (tamed || !may_raise) return tamed;
    return tamed_fit(estimator_, best, higher, reach_, progress_);
  }

  ModeEstimate<S> finished(BoundedFit<S> best, SharedWhitened<S> whitened = {}) const {
    close_bounds(best);
    if (limits_growth_ && !progress_.stopped()) {
      best = without_early_glitch(std::move(best), reach_, progress_);
      if (std::optional<PoleFit<S>> tamed = tamed_of_any_order(best)) {
        tamed->descend(progress_, Stage::evaluation());
        ModeEstimate<S> estimate(std::move(*tamed));
        estimate.is_held = true;
        return estimate;
      }
    }
    ModeEstimate<S> estimate(std::move(best.fit));
    estimate.whitened = std::move(whitened);
    estimate.is_held = limits_growth_ && best.bounds.is_reached_by(estimate.fit.poles());
    return estimate;
  }

  const Signal<S>& plain_;
  const NoiseEstimator<S> estimator_;
  const bool limits_growth_;
  const Annulus bounds_;
  const Order order_;
  const Reach reach_;
  Progress& progress_;
};

template <class S>
ModeEstimate<S> estimate_of_order(Signal<S>& signal, Index order, PoleStart start,
                                  const ExponentialOptions& options, Progress& progress,
                                  Outcome& outcome) {
  using Order = typename Estimation<S>::Order;
  start.seeks_an_estimate = options.poles == ExponentialPoles::automatic && signal.exact == 0;
  PoleFit<S> fit = fit_poles(signal, order, start, bounds_of(options), progress, outcome);
  if (!outcome.ok() || options.max_iterations == 0) return ModeEstimate<S>(std::move(fit));
  const Reach reach = start.leads_to_a_search() ? Reach::search : Reach::descent;
  Estimation<S> estimation(signal, options, start.is_hint ? Order::chosen : Order::given, reach,
                           progress);
  return estimation.from_least_squares(std::move(fit));
}

template <class S>
ModeEstimate<S> levelled_estimate(const Signal<S>& signal, const NoiseLevels& levels, Index rounds,
                                  Index last_order, const ExponentialOptions& options,
                                  Progress& progress) {
  const auto levelled = std::make_shared<const LevelledSignal<S>>(signal, levels.variances);
  const ModelFit<S> model = fit_of_best_order(levelled->signal(), options, progress);
  const bool has_settled = !model.levels.change() && model.order() == last_order;
  if (!has_settled && rounds > 1 && !progress.stopped()) {
    const Vector<S> fitted = model.fit.projection().fitted(levelled->signal(), 0);
    const NoiseLevels revised = finest_noise_levels(signal, fitted.data(), model.noise.process);
    if (revised.change()) {
      return levelled_estimate(signal, revised, rounds - 1, model.order(), options, progress);
    }
  }
  const Estimation<S> estimation(levelled->signal(), options, Estimation<S>::Order::chosen,
                                 Reach::search, progress);
  ModeEstimate<S> estimate = estimation.from_generalised(model, CostKind::auxiliary);
  estimate.levelled = levelled;
  return estimate;
}

// Exact samples are met by a continuation, which only the plain fit has.
template <class S>
ModeEstimate<S> estimate_of_best_order(Signal<S>& signal, const ExponentialOptions& options,
                                       Progress& progress, Outcome& outcome) {
  Signal<S> soft = with_soft_exact_samples(signal);
  soft.least_cost = quantisation_cost(soft.records[0]);
  const ModelFit<S> model = fit_of_best_order(soft, options, progress);
  if (model.levels.change() && !progress.stopped()) {
    return levelled_estimate(signal, model.levels, NoiseLevels::kMostRevisions, model.order(),
                             options, progress);
  }
  if (model.is_coloured() && signal.exact == 0) {
    const Estimation<S> estimation(signal, options, Estimation<S>::Order::chosen, Reach::search,
                                   progress);
    return estimation.from_generalised(model);
  }
  PoleStart start{model.poles()};
  start.is_hint = true;
  return estimate_of_order(signal, model.order(), start, options, progress, outcome);
}

}  // namespace

Annulus bounds_of(const ExponentialOptions& options) {
  return options.poles == ExponentialPoles::stable ? Annulus::unit_disc() : Annulus();
}

template <class S>
ModeEstimate<S> likeliest_estimate(Signal<S>& signal, std::optional<Index> order, const Poles& init,
                                   const ExponentialOptions& options, Progress& progress,
                                   IterationSummary& summary) {
  if (!init.empty()) order = order_of<S>(init);
  ModeEstimate<S> estimate =
      order ? estimate_of_order(signal, *order, PoleStart{init}, options, progress, summary)
            : estimate_of_best_order(signal, options, progress, summary);
  estimate.fit.loop().summarise(progress, summary);
  return estimate;
}

template <class S>
ModeEstimate<S> classical_estimate(const Signal<S>& signal, std::optional<Index> order,
                                   const ExponentialOptions& options, Progress& progress) {
  if (!order) order = fit_of_best_order(signal, options, progress).order();
  require(signal.exact <= *order,
          "only the method \"ml\" can meet more exact samples than the order");
  IterationOptions no_iterations;
  no_iterations.max_iterations = 0;
  Progress still(no_iterations);
  Estimation<S> estimation(signal, options, Estimation<S>::Order::given, Reach::descent, still);
  return estimation.from_classical(classical_poles(signal, *order, options.method));
}

#define ORTHOFIT_INSTANTIATE(S)                                                               \
  template ModeEstimate<S> likeliest_estimate(Signal<S>&, std::optional<Index>, const Poles&, \
                                              const ExponentialOptions&, Progress&,           \
                                              IterationSummary&);                             \
  template ModeEstimate<S> classical_estimate(const Signal<S>&, std::optional<Index>,         \
                                              const ExponentialOptions&, Progress&);
ORTHOFIT_INSTANTIATE(double)
ORTHOFIT_INSTANTIATE(Complex)

}  // namespace orthofit
