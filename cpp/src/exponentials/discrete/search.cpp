#include "exponentials/discrete/search.hpp"

#include "exponentials/discrete/classical.hpp"
#include "exponentials/discrete/growth.hpp"
#include "exponentials/discrete/lobes.hpp"
#include "exponentials/discrete/subspace.hpp"
#include "optim/continuation.hpp"

namespace orthofit {
namespace {

// The beginning of a long record is 1 / kExtension of it, but at least half of kLongRecord. Its
// frequencies must be accurate enough to lie on the right lobe of the whole. An empirical choice.
constexpr Index kExtension = 6;
// It is used only if it has the samples for a model of this many times the order.
constexpr Index kSpareOrders = 4;

// Exact samples that constrain the poles start with this weight. It then grows by the stages of a
// continuation up to kExactWeight. An empirical choice.
constexpr double kFirstExactWeight = 100;

double stiffness_at(Index stage) {
  Continuation continuation;
  continuation.first = kFirstExactWeight;
  return std::sqrt(continuation.cap(stage));
}

template <class S>
void check_solution(const Signal<S>& signal, const PoleFit<S>& fit, Outcome& outcome) {
  if (!is_finite(fit.cost())) set_no_solution(outcome, "the powers of the poles overflow");
  if (!outcome.ok() || meets_exact_samples(signal, fit)) return;
  set_no_solution(outcome, "no sum of ", fit.order(),
                  " exponentials was found that passes through all ", signal.exact,
                  " exact samples; it can meet at most ", 2 * fit.order(), " in general");
}

// Searches without the bounds first, and within them only if that fit breaks them.
template <class S>
PoleFit<S> search_poles(const Signal<S>& signal, Index order, const PoleStart& start,
                        const Annulus& bounds, Progress& progress) {
  const Annulus unbounded;
  const bool is_callers_problem = !bounds.is_bounded() && signal.exact == 0;
  const CostKind cost_kind = is_callers_problem ? CostKind::callers : CostKind::auxiliary;
  PoleSearch<S> search(signal, progress, unbounded, cost_kind);
  if (start.seeks_an_estimate) search.seek_an_estimate();
  PoleFit<S> fit = search.best_fit(order, start.poles);
  if (bounds.contains(fit.poles())) return fit;
  return PoleSearch<S>(signal, progress, bounds).best_fit(fit.order(), fit.poles());
}

}  // namespace

template <class S>
PoleSearch<S>::PoleSearch(const Signal<S>& signal, Progress& progress, Annulus bounds,
                          CostKind cost_kind)
    : signal_(signal),
      progress_(progress),
      bounds_(bounds),
      cost_kind_(cost_kind),
      side_lobe_(signal.records[0].whitening ? 0 : signal.side_lobe()) {}

template <class S>
Poles PoleSearch<S>::subspace_start(Index order, const PoleFit<S>* model) const {
  const Projection<S>* projection = model ? &model->projection() : nullptr;
  const Vector<S> series = completed_series(signal_, GapFilling::mean, projection);
  return subspace_poles(series, order, ExponentialMethod::esprit);
}

template <class S>
Poles PoleSearch<S>::interpolated_start(Index order) const {
  const Vector<S> series = completed_series(signal_, GapFilling::straight_lines);
  return subspace_poles(series, order, ExponentialMethod::esprit);
}

template <class S>
std::optional<Poles> PoleSearch<S>::start_from_beginning(Index order) const {
  const Signal<S> beginning = signal_.head(std::max(kLongRecord / 2, signal_.length / kExtension));
  const bool is_informative = beginning.freedom(kSpareOrders * order) > 0 && beginning.energy > 0;
  if (!is_informative) return {};
  const PoleSearch search(beginning, progress_, bounds_, CostKind::auxiliary);
  return search.best_fit(order).poles();
}

template <class S>
PoleFit<S> PoleSearch<S>::first_fit(const Poles& start, Index steps) const {
  std::optional<PoleFit<S>> steady;
  if (seeks_an_estimate_) steady = steady_fit(signal_, start, rough_stage(steps), progress_);
  return steady ? std::move(*steady) : rough_fit(start, steps);
}

template <class S>
typename PoleSearch<S>::Fits PoleSearch<S>::first_fits(Index order, const Poles& hint) const {
  Fits fits;
  if (!hint.empty()) {
    fits.push_back(first_fit(hint));
    const bool is_plainly_right = !has_side_lobes() && outweighs_residual(fits.front());
    if (is_plainly_right) return fits;
  }
  if (is_long()) {
    const std::optional<Poles> start = start_from_beginning(order);
    if (start) fits.push_back(first_fit(*start, kReportedSteps));
  }
  if (fits.empty() || !is_long()) fits.push_back(first_fit(subspace_start(order)));
  sort_distinct(fits);
  return fits;
}

// The starts that follow a first fit that is not settled: one at a time, the cheap ones first. Most
// build on the best fit so far, and each comes with its rough descent done.
template <class S>
class PoleSearch<S>::Restarts final : public MultistartPolicy<PoleFit<S>> {
 public:
  using Fit = PoleFit<S>;

  Restarts(const PoleSearch& search, Index order) : search_(search), order_(order) {}

  MultistartRules rules() const override {
    MultistartRules rules;
    rules.keep = MultistartRules::Keep::all_minima;
    rules.same_cost = kSamePoleMinimum;
    rules.finalists.most = kFinalists;
    rules.finalists.cost_ratio = kFinalistRatio;
    rules.finalists.stage = Stage::to_the_end().with(search_.cost_kind_);
    return rules;
  }

  Round next_round(const Standings<Fit>& standings) override {
    if (standings.rounds == 0) kinds_ = kinds_that_apply();
    Round round;
    round.new_starts = standings.starts < Index(kinds_.size()) ? 1 : 0;
    round.stage = Stage::evaluation();
    return round;
  }

  std::optional<Fit> start(Index number, const Standings<Fit>& standings) override {
    const Fit& best = standings.best();
    switch (kinds_[number]) {
      case Kind::whole_record:
        return search_.rough_fit(search_.subspace_start(order_));
      case Kind::gaps_interpolated:
        return search_.rough_fit(search_.interpolated_start(order_));
      case Kind::gaps_from_best:
        return search_.rough_fit(search_.subspace_start(order_, &best));
      case Kind::exchanges:
        return search_.after_exchanges(best);
      case Kind::few_spare_poles:
        return pruned_from(order_ + kFewSparePoles, best);
      case Kind::many_spare_poles:
        return pruned_from(order_ + many_spare_poles(), best);
      case Kind::grown:
        return search_.after_exchanges(search_.grown(order_));
    }
    return {};
  }

  bool is_settled(const Fit& best) const override { return search_.is_settled(best); }

 private:
  enum class Kind {
    whole_record,       // ESPRIT on all of a long record
    gaps_interpolated,  // ESPRIT, with straight lines in the gaps
    gaps_from_best,     // ESPRIT, with the best fit in the gaps
    exchanges,          // the best fit, with modes exchanged
    few_spare_poles,    // ESPRIT of a higher order, pruned
    many_spare_poles,
    grown,  // mode by mode from the periodogram
  };

  // A rough fit can be far from its minimum in a flat valley, so up to kFinalists are finished, if
  // cost <= kFinalistRatio * lowest. These and the numbers below are empirical choices.
  static constexpr Index kFinalists = 3;
  static constexpr double kFinalistRatio = 1.02;
  // Spare poles absorb noise that would displace weak modes from a subspace estimate. There are
  // kFewSparePoles, and then twice that and half the order.
  static constexpr Index kFewSparePoles = 2;
  // They are tried only if a record has this many samples for each pole.
  static constexpr Index kSamplesPerPole = 4;

  Index many_spare_poles() const { return 2 * kFewSparePoles + order_ / 2; }

  bool has_room_for(Index spare_poles) const {
    const Signal<S>& signal = search_.signal_;
    const Index samples = signal.observed / Index(signal.records.size());
    return kSamplesPerPole * (order_ + spare_poles) <= samples;
  }

  // Whether the series for a subspace estimate depends on how it is completed.
  bool needs_completion() const {
    const Signal<S>& signal = search_.signal_;
    return signal.records.size() > 1 || signal.has_weights();
  }

  std::vector<Kind> kinds_that_apply() const {
    std::vector<Kind> kinds;
    if (search_.is_long()) kinds.push_back(Kind::whole_record);
    if (needs_completion()) {
      kinds.push_back(Kind::gaps_interpolated);
      kinds.push_back(Kind::gaps_from_best);
    }
    kinds.push_back(Kind::exchanges);
    if (search_.breadth(order_) == 1) return kinds;
    if (has_room_for(kFewSparePoles)) kinds.push_back(Kind::few_spare_poles);
    if (has_room_for(many_spare_poles())) kinds.push_back(Kind::many_spare_poles);
    kinds.push_back(Kind::grown);
    return kinds;
  }

  Fit pruned_from(Index larger_order, const Fit& best) const {
    const Poles larger = search_.subspace_start(larger_order, needs_completion() ? &best : nullptr);
    return search_.after_exchanges(search_.pruned(larger, order_));
  }

  const PoleSearch& search_;
  Index order_;
  std::vector<Kind> kinds_;  // by the number of the start
};

template <class S>
PoleFit<S> PoleSearch<S>::best_fit(Index order, const Poles& hint) const {
  return best_fit_from(first_fits(order, hint));
}

template <class S>
PoleFit<S> PoleSearch<S>::improved(PoleFit<S> fit) const {
  return best_fit_from({std::move(fit)});
}

template <class S>
PoleFit<S> PoleSearch<S>::best_fit_from(Fits first) const {
  const bool may_search = progress_.options().max_iterations > 0;
  bool needs_restarts = may_search && !is_settled(first.front());
  if (needs_restarts && seeks_an_estimate_ && leaves_only_noise(first.front())) {
    // With fewer, brief tones were lost in trials, since the scan understates their gain.
    constexpr Index kAdditions = 3;
    first = {after_an_exchange(std::move(first.front()), kAdditions)};
    needs_restarts = false;
  }
  // The restarts build on the best fit, and take the place of the others.
  if (needs_restarts) first.erase(first.begin() + 1, first.end());

  Restarts policy(*this, first.front().order());
  Multistart<PoleFit<S>> search(policy, progress_, std::move(first));
  if (needs_restarts) search.explore();
  if (may_search && has_doubtful_lobes(search.best())) {
    search.add(LobeSearch<S>(*this).after_all_moves(search.best()));
  }
  return std::move(search.finish().front());
}

template <class S>
bool meets_exact_samples(const Signal<S>& signal, const PoleFit<S>& fit) {
  if (signal.exact == 0) return true;
  for (size_t i = 0; i < signal.records.size(); ++i) {
    const Record<S>& record = signal.records[i];
    const Vector<S> fitted = fit.projection().fitted(signal, i);
    for (Index t = 0; t < record.length; ++t) {
      if (record.weight(t) < kInfinity) continue;
      if (!(std::abs(fitted[t] - record.values[t]) <= kExactTolerance)) return false;
    }
  }
  return true;
}

template <class S>
Signal<S> with_soft_exact_samples(Signal<S> signal) {
  signal.stiffness = stiffness_at(0);
  return signal;
}

template <class S>
PoleFit<S> fit_poles(Signal<S>& signal, Index order, const PoleStart& start, const Annulus& bounds,
                     Progress& progress, Outcome& outcome) {
  // More exact samples than amplitudes constrain the poles. They are then enforced gradually.
  const double final_stiffness = signal.stiffness;
  if (signal.exact > order) signal.stiffness = stiffness_at(0);

  PoleFit<S> fit = start.leads_to_a_search() ? search_poles(signal, order, start, bounds, progress)
                                             : PoleFit<S>(signal, start.poles, bounds);
  fit.descend(progress);
  for (Index stage = 1; signal.stiffness < final_stiffness; ++stage) {
    signal.stiffness = std::min(stiffness_at(stage), final_stiffness);
    fit = PoleFit<S>(signal, fit.poles(), bounds);
    fit.descend(progress, Stage::to_the_end().auxiliary());
  }
  check_solution(signal, fit, outcome);
  return fit;
}

template <class S>
double pole_search_bytes(Index length, Index order) {
  const Index shortest_beginning = PoleSearch<S>::kLongRecord / 2;
  const bool is_long = length > PoleSearch<S>::kLongRecord;
  return HankelSubspace<S>::bytes(is_long ? shortest_beginning : length, order);
}

#define ORTHOFIT_INSTANTIATE(S)                                                                 \
  template class PoleSearch<S>;                                                                 \
  template PoleFit<S> fit_poles(Signal<S>&, Index, const PoleStart&, const Annulus&, Progress&, \
                                Outcome&);                                                      \
  template Signal<S> with_soft_exact_samples(Signal<S>);                                        \
  template bool meets_exact_samples(const Signal<S>&, const PoleFit<S>&);                       \
  template double pole_search_bytes<S>(Index, Index);
ORTHOFIT_INSTANTIATE(double)
ORTHOFIT_INSTANTIATE(Complex)

}  // namespace orthofit
