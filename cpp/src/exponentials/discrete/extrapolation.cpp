#include "exponentials/discrete/extrapolation.hpp"

#include "exponentials/discrete/modes.hpp"
#include "exponentials/discrete/search.hpp"

namespace orthofit {
namespace {

// The forecast is watched at this many times.
constexpr Index kProbes = 16;

// The first pull adds this share of the cost if every unseen sample is off by the data's radius.
// Each of the next is kPullRatio times as strong. The last then outweighs the data's whole
// residual.
constexpr double kFirstPull = 0.01;
constexpr double kPullRatio = 10;
constexpr Index kPulls = 4;

// The disc about the mean of the observed samples that holds them all.
template <class S>
class DataRange {
 public:
  explicit DataRange(const Signal<S>& signal) {
    const Record<S>& record = signal.records[0];
    centre_ = record.data().sum() / double(signal.observed);  // gaps hold 0
    double farthest = 0;
    for (Index t = 0; t < record.length; ++t) {
      if (record.weight(t) > 0) farthest = std::max(farthest, abs2(record.values[t] - centre_));
    }
    radius_ = std::sqrt(farthest);
  }

  double radius() const { return radius_; }
  bool is_wild(const Vector<S>& values) const {
    return !((values.array() - centre_).abs2() <= abs2(kWildReach * radius_)).all();
  }
  S nearest(S value) const {
    const double distance = std::abs(value - centre_);
    if (!is_finite(distance)) return centre_;
    return distance <= radius_ ? value : centre_ + (value - centre_) * (radius_ / distance);
  }

 private:
  S centre_;
  double radius_;
};

// At `count` even times from the last sample to the horizon, without the former.
template <class S>
Vector<S> forecast(const Projection<S>& fit, Index length, Index count) {
  const double last = double(length - 1);
  const Vector<double> times =
      Vector<double>::LinSpaced(count + 1, last, last + double(horizon_of(length)));
  Vector<S> values(count);
  compiled::predict(model_of(fit, length, /*unit=*/1, Sampling()), vector_view(times.tail(count)),
                    values.data());
  return values;
}

template <class S>
bool is_wild(const Signal<S>& signal, const Projection<S>& fit, const DataRange<S>& range) {
  if (signal.observed < signal.length && range.is_wild(fit.fitted(signal, 0))) return true;
  return range.is_wild(forecast(fit, signal.length, kProbes));
}

// A record and its horizon, in which the unseen samples are light observations.
template <class S>
class PulledRecord {
 public:
  PulledRecord(const Signal<S>& signal, const Projection<S>& fit, const DataRange<S>& range)
      : record_(signal.records[0]), values_(record_.length + horizon_of(record_.length)) {
    const Index horizon = values_.size() - record_.length;
    values_ << fit.fitted(signal, 0), forecast(fit, record_.length, horizon);
    for (Index t = 0; t < values_.size(); ++t) {
      values_[t] = is_seen(t) ? record_.values[t] : range.nearest(values_[t]);
    }
  }

  // The unseen samples share this weight. The signal is valid until the next call.
  Signal<S> with_pull(double total_weight, Index observed) {
    weights_.setConstant(values_.size(),
                         std::min(1.0, total_weight / double(values_.size() - observed)));
    for (Index t = 0; t < record_.length; ++t) {
      if (is_seen(t)) weights_[t] = record_.weight(t);
    }
    return Signal<S>({Record<S>{values_.data(), weights_.data(), values_.size()}});
  }

 private:
  bool is_seen(Index t) const { return t < record_.length && record_.weight(t) > 0; }

  const Record<S>& record_;
  Vector<S> values_;
  Vector<double> weights_;
};

// A start of another order is of no use to a search.
template <class S>
Poles best_poles(const Signal<S>& signal, const Poles& start, Index order, const Annulus& bounds,
                 Reach reach, Progress& progress) {
  const PoleSearch<S> search(signal, progress, bounds, CostKind::auxiliary);
  if (reach == Reach::descent) return search.rough_fit(start).poles();
  return search.best_fit(order, order_of<S>(start) == order ? start : Poles()).poles();
}

}  // namespace

template <class S>
std::optional<PoleFit<S>> tamed_fit(const NoiseEstimator<S>& estimator, const BoundedFit<S>& given,
                                    Index order, Reach reach, Progress& progress) {
  const Signal<S>& signal = estimator.plain();
  const PoleFit<S>& fit = given.fit;
  if (signal.exact > 0 || given.has_plain_growth || is_exact_fit(fit)) return {};
  // Strong modes that are well apart cannot cancel, so they stray only by growing.
  if (given.bounds.exceptions.empty() && outweighs_residual(fit)) return {};
  const DataRange<S> range(signal);
  if (range.radius() == 0 || !is_wild(signal, fit.projection(), range)) return {};

  // A wild fit must be decisively better once for each way in which it grows, and once more for
  // resting its forecast on growth whose rate is in doubt.
  const double growths = std::max(1.0, double(given.bounds.exceptions.size()));
  const double tolerable =
      estimator.assess(fit).criterion + (growths + 1) * decisive_deviance(signal.freedom(0));
  PulledRecord<S> pulled(signal, fit.projection(), range);
  Poles poles = fit.poles();
  double pull = kFirstPull * estimator.plain_cost(fit) / abs2(range.radius());
  for (Index i = 0; i < kPulls && !progress.stopped(); ++i) {
    poles = best_poles(pulled.with_pull(pull, signal.observed), poles, order, given.bounds, reach,
                       progress);
    PoleFit<S> tamed(signal, poles, given.bounds);
    if (is_wild(signal, tamed.projection(), range)) {
      pull *= kPullRatio;
      continue;
    }
    if (estimator.assess(tamed).criterion > tolerable) break;
    return tamed;
  }
  return {};
}

template std::optional<PoleFit<double>> tamed_fit(const NoiseEstimator<double>&,
                                                  const BoundedFit<double>&, Index, Reach,
                                                  Progress&);
template std::optional<PoleFit<Complex>> tamed_fit(const NoiseEstimator<Complex>&,
                                                   const BoundedFit<Complex>&, Index, Reach,
                                                   Progress&);

}  // namespace orthofit
