#include "exponentials/continuous/pole_start.hpp"

#include "exponentials/discrete/modes.hpp"
#include "exponentials/discrete/search.hpp"

namespace orthofit {
namespace {

// That search wants values of unit size, and weights of at most 2.
template <class S>
Poles searched_poles(const Channels& channels, Index order, bool seeks_an_estimate) {
  const double scale = unit_scale(largest_part<double>(view(channels.values)));
  const Matrix<S> values = joined_parts<S>(scale * channels.values);
  Matrix<double> weights = channels.weights;
  if (weights.size() > 0) weights *= unit_scale(weights.maxCoeff());
  std::vector<Record<S>> records;
  for (Index j = 0; j < values.cols(); ++j) {
    Record<S>& record = records.emplace_back(unweighted_record(&values(0, j), values.rows()));
    if (weights.size() > 0) record.weights = &weights(0, channels.share_weights() ? 0 : j);
  }
  const Signal<S> signal(std::move(records));
  if (2 * order > signal.length || signal.freedom(order) < 0) return {};
  Progress progress = Progress::unwatched();
  PoleSearch<S> search(signal, progress, Annulus(), CostKind::auxiliary);
  if (seeks_an_estimate) search.seek_an_estimate();
  return search.best_fit(order).poles();
}

}  // namespace

bool has_pole_start(const ModalSetting& setting) {
  return setting.is_even && !setting.response && setting.may_oscillate() && setting.may_decay();
}

Complex exponent_of_pole(const ModalSetting& setting, Complex pole) {
  if (pole.imag() == 0) pole = pole.real();  // -0 would give a negative pole the angle -pi
  return setting.steps * std::log(pole == 0.0 ? Complex(kLeastPoleModulus) : pole);
}

Exponents pole_start(const ModalSetting& setting, const Channels& channels, Index order) {
  const auto search = setting.is_complex ? searched_poles<Complex> : searched_poles<double>;
  Poles poles = search(channels, setting.has_offset ? order + 1 : order,
                       setting.poles == ExponentialPoles::automatic);
  if (setting.has_offset && !poles.empty()) {
    const auto is_nearer = [](Complex a, Complex b) { return abs2(a - 1.0) < abs2(b - 1.0); };
    poles.erase(std::min_element(poles.begin(), poles.end(), is_nearer));
  }
  Exponents modes;
  for (const Complex pole : poles)
    modes.push_back(setting.mode_of(exponent_of_pole(setting, pole)));
  return modes;
}

}  // namespace orthofit
