#include "exponentials/late_growth.hpp"

#include "exponentials/search.hpp"
#include "optim/noise_model.hpp"

namespace orthofit {
namespace {

// The samples of this many time constants are held out. That leaves the fit a third of the energy
// of a mode, and the test the rest. They are at least kLeastHeldOut, since one alone is predicted
// well by chance too often.
constexpr double kHeldOutTime = 0.5;
constexpr Index kLeastHeldOut = 2;
// The descent starts from poles that have seen the end, and stays there if the earlier samples say
// nothing. So the growth must gain this share of the decisive deviance on those too. It is about
// the ratio of the energies.
constexpr double kEarlierShare = 0.5;

// The weights of a record, with 0 for its last `count` noisy samples.
template <class S>
Vector<double> weights_without_end(const Record<S>& record, Index count) {
  Vector<double> weights = Vector<double>::Ones(record.length);
  if (record.weights) weights = map(record.weight_view());
  for (Index t = record.length - 1; t >= 0 && count > 0; --t) {
    if (weights[t] == 0 || weights[t] == kInfinity) continue;
    weights[t] = 0;
    --count;
  }
  return weights;
}

// The weighted sum of its squared errors on the samples of `whole` that its own signal lacks.
template <class S>
double held_out_error(const Signal<S>& whole, const PoleFit<S>& fit) {
  const Record<S>& record = whole.records[0];
  const Vector<S> errors = record.data() - fit.projection().fitted(whole, 0);
  double sum = 0;
  for (Index t = 0; t < record.length; ++t) {
    const bool is_held_out = record.weight(t) > 0 && fit.signal().records[0].weight(t) == 0;
    if (is_held_out) sum += record.weight(t) * abs2(errors[t]);
  }
  return sum;
}

}  // namespace

template <class S>
bool growth_predicts_the_end(const Signal<S>& signal, const Poles& fast, const Poles& others,
                             Progress& progress) {
  double slowest_rate = kInfinity;
  for (const Complex pole : fast) slowest_rate = std::min(slowest_rate, std::log(std::abs(pole)));
  const Index count = std::max(kLeastHeldOut, Index(std::ceil(kHeldOutTime / slowest_rate)));
  Record<S> record = signal.records[0];
  const Vector<double> weights = weights_without_end(record, count);
  record.weights = weights.data();
  const Signal<S> earlier({record});

  Poles all = others;
  all.insert(all.end(), fast.begin(), fast.end());
  const double freedom = earlier.freedom(order_of<S>(all));
  if (freedom <= 0) return false;
  const PoleSearch<S> search(earlier, progress, Annulus(), CostKind::auxiliary);
  const PoleFit<S> with_growth = search.rough_fit(all);
  // Without any other mode, the rival is a constant.
  const PoleFit<S> without(earlier, others.empty() ? Poles{Complex(1)} : others);

  const double decisive = decisive_deviance(signal.freedom(0)) * with_growth.cost() / freedom;
  const bool is_seen_earlier = without.cost() - with_growth.cost() > kEarlierShare * decisive;
  const double gain = held_out_error(signal, without) - held_out_error(signal, with_growth);
  return is_seen_earlier && gain > decisive;
}

template bool growth_predicts_the_end(const Signal<double>&, const Poles&, const Poles&, Progress&);
template bool growth_predicts_the_end(const Signal<Complex>&, const Poles&, const Poles&,
                                      Progress&);

}  // namespace orthofit
