#include "signals/signal.hpp"

namespace orthofit {

template <class S>
Signal<S>::Signal(std::vector<Record<S>> parts) : records(std::move(parts)) {
  for (const Record<S>& record : records) {
    length = std::max(length, record.length);
    if (!record.weights) observed += record.length, energy += record.data().squaredNorm();
    for (Index t = 0; record.weights && t < record.length; ++t) {
      const double weight = record.weights[t];
      observed += weight > 0, exact += weight == kInfinity;
      energy += std::min(weight, 2.0) * abs2(record.values[t]);
    }
  }
}

template <class S>
Signal<S> Signal<S>::head(Index count) const {
  std::vector<Record<S>> parts = records;
  for (Record<S>& record : parts) record.length = std::min(record.length, count);
  Signal result(std::move(parts));
  result.stiffness = stiffness;
  return result;
}

template <class S>
double Signal<S>::freedom(Index order) const {
  return double(observed - order * Index(1 + records.size())) * (is_complex<S> ? 2 : 1);
}

template struct Signal<double>;
template struct Signal<Complex>;

}  // namespace orthofit
