#include "exponentials/discrete/order.hpp"

#include "exponentials/discrete/classical.hpp"
#include "exponentials/discrete/growth.hpp"
#include "exponentials/discrete/lobes.hpp"
#include "exponentials/discrete/predictability.hpp"
#include "exponentials/discrete/scan.hpp"
#include "exponentials/discrete/subspace.hpp"

namespace orthofit {
namespace {

// A climb goes at most kPatience orders beyond the best so far, which is two oscillations of a real
// signal. Its work grows with the cube of the order, so it pauses for the jumps after kFirstClimb
// steps, and ends after kLongestClimb. These numbers are empirical.
constexpr Index kPatience = 4;
constexpr Index kFirstClimb = 24;
constexpr Index kLongestClimb = 100;
// On a record of more than this many times kLongRecord samples, a subspace estimate for every order
// would take too long. The orders above kLowOrder then only grow from those below them.
constexpr Index kVeryLongRecords = 8;
constexpr Index kLowOrder = 2;
// The first jump is to at least this order, and each further one doubles it.
constexpr Index kFirstJump = 12;
// A jump is tried only if its parameters cost less than this many times what the recurrence gains.
// The modes themselves can gain more than it does, since its predictions pass on the noise.
constexpr double kJumpOptimism = 2;
// A mode that is worth more than this many times the noise gain stays without a trial.
constexpr double kPlainlyNeeded = 100;
// An evident order is looked for in at most this many samples, which keeps the time linear.
constexpr Index kEvidentSamples = 8192;
// A mode of the residual may gain this many times what the scan shows, once its rate is free and
// the others move too. It is empirical.
constexpr double kScanShortfall = 1.25;
// The interpolant is tried on at most this many samples. Its poles lose their digits on more.
constexpr Index kLongestInterpolated = 24;
// Rounding splits a triple pole by the cube root of epsilon, which is well below this.
constexpr double kSplitPole = 1e-3;
// An oscillation in the residual is a mode, whatever the criterion says, if it holds kLineShare of
// the residual's energy and is worth kLinePeaks times the highest peak that the rest of the noise
// would show. Both are empirical, and far beyond what a broad resonance gives.
constexpr double kLineShare = 0.25;
constexpr double kLinePeaks = 10;

Poles without_nearest(const Poles& poles, Complex pole) {
  const auto is_nearer = [&](Complex a, Complex b) { return abs2(a - pole) < abs2(b - pole); };
  return without_pole(poles,
                      std::min_element(poles.begin(), poles.end(), is_nearer) - poles.begin());
}

template <class S>
class OrderSearch {
 public:
  using Model = ModelFit<S>;

  OrderSearch(const NoiseEstimator<S>& estimator, const Annulus& bounds, Progress& progress)
      : estimator_(estimator), plain_(estimator.plain()), bounds_(bounds), progress_(progress) {}

  void charge_for_growth() { charges_growth_ = true; }

  Model best_model() const {
    if (std::optional<Model> evident = evident_model()) return std::move(*evident);
    std::vector<Model> path = climb({}, kFirstClimb);
    Model best = pruned(best_of(path));
    if (std::optional<Model> higher = after_jumps(best)) {
      best = std::move(*higher);
    } else if (may_climb_on(path, kLongestClimb)) {
      path = climb(std::move(path), kLongestClimb);
      best = pruned(best_of(path));
    }
    if (is_exact_fit(best.fit)) return best;
    if (std::optional<Model> steady = steady_interpolant()) return std::move(*steady);
    if (!best.is_coloured()) return best;
    return with_lines(in_coloured_noise(path, best));
  }

  Model without_needless_modes(Model model) const {
    const Index order = model.order();
    Model smaller = pruned(std::move(model));
    return smaller.order() < order ? with_lines(std::move(smaller)) : smaller;
  }

 private:
  // ESPRIT of one order after another. On a complete record they share one Lanczos iteration.
  Poles subspace_start(Index order, const PoleFit<S>* model) const {
    const Index rows = (plain_.length + 1) / 2;
    if (plain_.has_weights() || rows <= order)
      return search_of(plain_).subspace_start(order, model);
    if (!subspace_) subspace_.emplace(vector_view(plain_.records[0].data()), rows);
    return subspace_->esprit(order);
  }

  // The rough fit of the order that the beginning of the record makes evident.
  std::optional<PoleFit<S>> fit_of_evident_order() const {
    if (plain_.length <= kLongestInterpolated || plain_.exact > 0) return {};
    const Vector<S> series = completed_series(plain_.head(kEvidentSamples), GapFilling::mean);
    HankelSubspace<S> subspace(vector_view(series), (series.size() + 1) / 2);
    const std::optional<Index> order = subspace.evident_order();
    if (!order || plain_.freedom(*order) < plain_.parameters(*order)) return {};
    const PoleSearch<S> search = search_of(plain_);
    if (series.size() < plain_.length) return search.first_fit_of_order(*order);
    return search.rough_fit(subspace.esprit(*order), PoleSearch<S>::kScreeningSteps);
  }

  // Whether one more pole or pair could lower the criterion.
  bool may_lack_a_mode(const Model& model) const {
    const double samples = plain_.freedom(0);
    const double deviance = plain_.parameters(1) * std::log(samples);  // the least price of a pole
    const double price = -model.fit.cost() * std::expm1(-deviance / samples);
    for (const Candidate& candidate :
         ResidualScan<S>(plain_, model.fit.projection()).candidates(1)) {
      if (kScanShortfall * gain_per_order<S>(candidate) > price) return true;
    }
    return may_hide_close_modes(plain_, model.fit, price / kScanShortfall);
  }

  std::optional<Model> evident_model() const {
    std::optional<PoleFit<S>> fit = fit_of_evident_order();
    if (!fit || !is_finite(fit->cost()) || search_of(plain_).has_doubtful_lobes(*fit)) return {};
    Model model = assessed(std::move(*fit));
    if (model.is_coloured() || model.levels.change()) return {};
    const Index order = model.order();
    model = pruned(std::move(model));
    if (model.order() < order) return {};
    if (is_exact_fit(model.fit)) return model;
    if (may_lack_a_mode(model) || is_worth_passing(order, model, predictability_beyond(model)))
      return {};
    return model;
  }

  Model pruned(Model model) const {
    Index by = 1;
    while (by <= kOrderOfOscillation<S> && by < model.order() && !needs_every_mode(model)) {
      const PoleSearch<S> search = search_of(model);
      Model smaller = assessed(search.pruned(model.poles(), model.order() - by), model.whitened);
      if (is_better(smaller, model)) {
        model = std::move(smaller);
        by = 1;
      } else {
        ++by;
      }
    }
    return model;
  }

  Model charged(Model model) const {
    if (charges_growth_) model.criterion += price_of_growth(model.fit);
    return model;
  }

  Model assessed(PoleFit<S> fit, SharedWhitened<S> whitened = {}) const {
    return charged(estimator_.assess(std::move(fit), std::move(whitened)));
  }

  // It leaves one degree of freedom, without which any record would be fitted exactly.
  Index highest_order() const {
    return std::clamp<Index>((plain_.observed - 1) / 2, 1, ExponentialOptions::kMaxOrder);
  }

  // Half as many poles as samples fit any record. But they do not all lie on the unit circle by
  // chance, as they do for steady tones and polynomials.
  std::optional<Model> steady_interpolant() const {
    const Index length = plain_.length;
    const bool applies =
        length % 2 == 0 && length <= kLongestInterpolated && plain_.observed == length;
    if (!applies) return {};
    const Poles poles = classical_poles(plain_, length / 2, ExponentialMethod::prony);
    if (!Annulus::between(1 - kSplitPole, 1 + kSplitPole).contains(poles)) return {};
    PoleFit<S> steady(plain_, poles, Annulus::unit_circle());
    steady.descend(progress_, Stage::steps(PoleSearch<S>::kScreeningSteps).auxiliary());
    if (!is_exact_fit(steady)) return {};
    return assessed(std::move(steady));
  }

  // Noise cannot be fitted exactly by chance, however few degrees of freedom are left.
  static bool is_better(const Model& model, const Model& other) {
    const bool is_exact = is_exact_fit(model.fit);
    if (is_exact != is_exact_fit(other.fit)) return is_exact;
    return is_exact ? model.order() < other.order() : model.criterion < other.criterion;
  }

  static const Model& best_of(const std::vector<Model>& models) {
    return *std::min_element(models.begin(), models.end(), is_better);
  }

  const Signal<S>& signal_of(const Model& model) const {
    return model.whitened ? model.whitened->signal() : plain_;
  }

  PoleSearch<S> search_of(const Signal<S>& signal) const {
    return PoleSearch<S>(signal, progress_, bounds_, CostKind::auxiliary);
  }

  PoleSearch<S> search_of(const Model& model) const { return search_of(signal_of(model)); }

  // The criterion asks far more of a mode than the noise gain if the record is short for its order,
  // and the noise gain says nothing in coloured noise that has not been whitened.
  bool needs_every_mode(const Model& model) const {
    const bool is_short = plain_.freedom(model.order()) < plain_.parameters(model.order());
    if (is_short || (model.is_coloured() && !model.whitened)) return false;
    const double negligible = noise_gain(signal_of(model), model.fit) + rounding_cost(model.fit);
    return model.fit.projection().weakest_contribution() > kPlainlyNeeded * negligible;
  }

  // The starts of this order that add a mode from the residual of one of the last fits of a path.
  std::vector<Poles> extensions(const std::vector<Model>& path, Index order) const {
    std::vector<Poles> starts;
    const auto first = path.end() - std::min<Index>(kOrderOfOscillation<S>, Index(path.size()));
    for (auto smaller = first; smaller != path.end(); ++smaller) {
      if (!is_finite(smaller->fit.cost())) continue;
      const ResidualScan<S> scan(signal_of(*smaller), smaller->fit.projection());
      for (const Candidate& candidate : scan.candidates(1)) {
        if (smaller->order() + order_of<S>(candidate.pole) != order) continue;
        starts.push_back(with_pole(smaller->poles(), candidate.pole));
      }
    }
    return starts;
  }

  bool may_climb_on(const std::vector<Model>& path, Index most_steps) const {
    if (path.empty()) return true;
    if (progress_.stopped() || is_exact_fit(path.back().fit)) return false;
    const Index reach = std::min(highest_order(), best_of(path).order() + kPatience);
    return path.back().order() < reach && Index(path.size()) < most_steps;
  }

  // Extends a path of fits of rising order to the plain signal.
  std::vector<Model> climb(std::vector<Model> path, Index most_steps) const {
    const PoleSearch<S> search = search_of(plain_);
    const bool is_very_long = plain_.length > kVeryLongRecords * PoleSearch<S>::kLongRecord;
    while (may_climb_on(path, most_steps)) {
      const Index order = path.empty() ? 1 : path.back().order() + 1;
      std::vector<Poles> starts = extensions(path, order);
      if (!is_very_long || order <= kLowOrder) {
        const PoleFit<S>* model = path.empty() ? nullptr : &path.back().fit;
        starts.insert(starts.begin(), subspace_start(order, model));
      }
      if (starts.empty()) break;
      PoleFit<S> rough = cheapest(search.rough_fits(starts, PoleSearch<S>::kScreeningSteps));
      path.push_back(assessed(LobeSearch<S>(search).after_single_moves(std::move(rough))));
    }
    return path;
  }

  // The fit of a high order, without the modes that are worth no more than noise.
  Model jump(Index order, const Model& best) const {
    const PoleSearch<S> search = search_of(plain_);
    PoleFit<S> fit =
        search.rough_fit(subspace_start(order, &best.fit), PoleSearch<S>::kScreeningSteps);
    return assessed(search.without_weak_modes(std::move(fit)));
  }

  // Whether the recurrence promises enough to pay for the poles of a fit above this order.
  bool is_worth_passing(Index order, const Model& best, const Predictability& left) const {
    if (order >= std::min(left.lags, highest_order()) || progress_.stopped()) return false;
    const double parameters = plain_.parameters(order - best.order());
    return parameters * std::log(plain_.freedom(0)) < kJumpOptimism * left.gain;
  }

  // Noise of a high order may stand for as many poles, which a jump should then try.
  Predictability predictability_beyond(const Model& model) const {
    if (is_exact_fit(model.fit) || !is_finite(model.fit.cost())) return {};
    const Autoregression<S>& noise = model.noise.process;
    Predictability left = predictability(plain_, model.fit, noise);
    if (noise.order() <= kSmoothNoiseOrder) return left;
    left.lags = std::max(left.lags, model.order() + noise.order());
    left.gain += plain_.freedom(0) * std::log(noise.prediction_variance(kSmoothNoiseOrder));
    return left;
  }

  // A better model of a higher order, if there is one.
  std::optional<Model> after_jumps(const Model& low) const {
    std::optional<Model> best;
    Predictability left = predictability_beyond(low);
    Index order = low.order();
    while (is_worth_passing(order, best ? *best : low, left)) {
      order = std::min({std::max(2 * order, kFirstJump), left.lags, highest_order()});
      Model high = jump(order, best ? *best : low);
      if (!is_better(high, best ? *best : low)) continue;
      best = pruned(std::move(high));
      left = predictability_beyond(*best);
    }
    if (!best || has_white_residual(plain_, best->fit)) return best;
    return pruned(best_of(climb({*best}, kLongestClimb)));
  }

  Model joint_fit(const std::vector<Poles>& starts, const NoiseFit<S>& noise) const {
    return charged(estimator_.joint_fit(starts, noise, bounds_, progress_));
  }

  // A climb from this model by generalised fits. The plain fits, from order 1, are more starts.
  Model whitened_climb(const Model& first, const std::vector<Model>& plain_path) const {
    std::vector<Model> path{first};
    while (may_climb_on(path, kLongestClimb)) {
      const Index order = path.back().order() + 1;
      std::vector<Poles> starts = extensions(path, order);
      // The noise of the last fit may have taken up a mode that the plain fit has.
      const Model* likeliest = &path.back();
      if (order <= Index(plain_path.size())) {
        const Model& plain = plain_path[order - 1];
        starts.push_back(plain.poles());
        if (is_better(plain, *likeliest)) likeliest = &plain;
      }
      if (starts.empty()) break;
      path.push_back(joint_fit(starts, likeliest->noise));
    }
    return pruned(best_of(path));
  }

  // The model with the strongest oscillation of its residual, if that holds much of the residual
  // and stands far above the noise around it.
  std::optional<Model> with_a_line(const Model& model) const {
    const Candidate line = ResidualScan<S>(plain_, model.fit.projection())
                               .candidates(/*count=*/1, /*largest_modulus=*/1)
                               .front();
    const bool has_room = model.order() + order_of<S>(line.pole) <= highest_order();
    const bool holds_much = line.gain > kLineShare * estimator_.plain_cost(model.fit);
    if (!has_room || !holds_much || is_trend(line.pole, plain_.length)) return {};
    const PoleFit<S> plain = search_of(plain_).rough_fit(with_pole(model.poles(), line.pole));
    Model larger = joint_fit({plain.poles()}, estimator_.noise_of(plain));
    const Signal<S>& whitened = larger.whitened->signal();
    const double worth =
        cost_of_poles(whitened, without_nearest(larger.poles(), line.pole)) - larger.fit.cost();
    if (worth > kLinePeaks * noise_gain(whitened, larger.fit)) return larger;
    return {};
  }

  // Noise of a high order can imitate a steady tone at about the price of a mode, so the criterion
  // cannot be trusted to choose between them.
  Model with_lines(Model model) const {
    while (model.noise.order() > kSmoothNoiseOrder && !progress_.stopped()) {
      std::optional<Model> larger = with_a_line(model);
      if (!larger) break;
      model = std::move(*larger);
    }
    return model;
  }

  // The best plain fit may lie beyond a plateau on which the climb from order 1 ends.
  Model in_coloured_noise(const std::vector<Model>& plain_path, const Model& plain_best) const {
    const Model& lowest = plain_path.front();
    Model low = whitened_climb(joint_fit({lowest.poles()}, lowest.noise), plain_path);
    Model high = pruned(joint_fit({plain_best.poles()}, plain_best.noise));
    if (!is_better(high, low)) return low;
    return whitened_climb(high, plain_path);
  }

  const NoiseEstimator<S>& estimator_;
  const Signal<S>& plain_;
  const Annulus bounds_;
  Progress& progress_;
  bool charges_growth_ = false;
  mutable std::optional<HankelSubspace<S>> subspace_;
};

}  // namespace

template <class S>
ModelFit<S> fit_of_best_order(const Signal<S>& signal, const ExponentialOptions& options,
                              Progress& progress) {
  const NoiseEstimator<S> estimator(signal, options);
  OrderSearch<S> search(estimator, Annulus(), progress);
  if (options.poles != ExponentialPoles::any) search.charge_for_growth();
  return search.best_model();
}

template <class S>
ModelFit<S> without_needless_modes(const NoiseEstimator<S>& estimator, ModelFit<S> model,
                                   const Annulus& bounds, Progress& progress) {
  return OrderSearch<S>(estimator, bounds, progress).without_needless_modes(std::move(model));
}

#define ORTHOFIT_INSTANTIATE(S)                                                                   \
  template ModelFit<S> fit_of_best_order(const Signal<S>&, const ExponentialOptions&, Progress&); \
  template ModelFit<S> without_needless_modes(const NoiseEstimator<S>&, ModelFit<S>,              \
                                              const Annulus&, Progress&);
ORTHOFIT_INSTANTIATE(double)
ORTHOFIT_INSTANTIATE(Complex)

}  // namespace orthofit
