#include "exponentials/discrete/edge_modes.hpp"

#include "exponentials/discrete/search.hpp"
#include "optim/noise_model.hpp"

namespace orthofit {
namespace {

// The samples of this many time constants are held out. That leaves the fit a third of the energy
// of a mode, and the test the rest. They are at least kLeastHeldOut, since one alone is predicted
// well by chance too often.
constexpr double kHeldOutTime = 0.5;
constexpr Index kLeastHeldOut = 2;
// The descent starts from poles that have seen the edge, and stays there if the inner samples say
// nothing. So the modes must gain this share of the decisive deviance on those too. It is about
// the ratio of the energies.
constexpr double kInnerShare = 0.5;

// Modes whose rates are within this factor are seen in much the same samples, and are tried
// together. An empirical choice.
constexpr double kSameSpeed = 3;

enum class Edge { start, end };

// The weights of a record, with 0 for the `count` noisy samples that are nearest to the edge.
template <class S>
Vector<double> weights_without_edge(const Record<S>& record, Edge edge, Index count) {
  Vector<double> weights = Vector<double>::Ones(record.length);
  if (record.weights) weights = map(record.weight_view());
  for (Index depth = 0; depth < record.length && count > 0; ++depth) {
    double& weight = weights[edge == Edge::start ? depth : record.length - 1 - depth];
    if (weight == 0 || weight == kInfinity) continue;
    weight = 0;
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

double speed_of(Complex pole) { return std::abs(std::log(std::abs(pole))); }

template <class S>
bool predict_the_edge(const Signal<S>& signal, const Poles& fast, const Poles& others,
                      Progress& progress) {
  double slowest = kInfinity;
  for (const Complex pole : fast) slowest = std::min(slowest, speed_of(pole));
  const Index count = std::max(kLeastHeldOut, Index(std::ceil(kHeldOutTime / slowest)));
  const Edge edge = std::abs(fast[0]) > 1 ? Edge::end : Edge::start;
  Record<S> record = signal.records[0];
  const Vector<double> weights = weights_without_edge(record, edge, count);
  record.weights = weights.data();
  const Signal<S> inner({record});

  Poles all = others;
  all.insert(all.end(), fast.begin(), fast.end());
  const double freedom = inner.freedom(order_of<S>(all));
  if (freedom <= 0) return false;
  const PoleFit<S> with =
      PoleSearch<S>(inner, progress, Annulus(), CostKind::auxiliary).rough_fit(all);
  // Without any other mode, the rival is a constant.
  const PoleFit<S> without(inner, others.empty() ? Poles{Complex(1)} : others);

  const double decisive = decisive_deviance(signal.freedom(0)) * with.cost() / freedom;
  const bool is_seen_within = without.cost() - cost_of_poles(inner, all) > kInnerShare * decisive;
  const double gain = held_out_error(signal, without) - held_out_error(signal, with);
  return is_seen_within && gain > decisive;
}

}  // namespace

template <class S>
Poles glitch_poles(const PoleFit<S>& fit, const Annulus& unsuspected, Progress& progress) {
  if (is_exact_fit(fit)) return {};
  Poles failed;
  Poles remaining = fit.poles();
  while (true) {
    double fastest = 0;
    for (const Complex pole : remaining) {
      if (!unsuspected.contains(pole)) fastest = std::max(fastest, speed_of(pole));
    }
    const auto is_on_trial = [&](Complex pole) {
      return !unsuspected.contains(pole) && kSameSpeed * speed_of(pole) >= fastest;
    };
    Poles fast, others;
    std::partition_copy(remaining.begin(), remaining.end(), std::back_inserter(fast),
                        std::back_inserter(others), is_on_trial);
    if (fast.empty() || predict_the_edge(fit.signal(), fast, others, progress)) return failed;
    failed.insert(failed.end(), fast.begin(), fast.end());
    remaining = std::move(others);
  }
}

template Poles glitch_poles(const PoleFit<double>&, const Annulus&, Progress&);
template Poles glitch_poles(const PoleFit<Complex>&, const Annulus&, Progress&);

}  // namespace orthofit
