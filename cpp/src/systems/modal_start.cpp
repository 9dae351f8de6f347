#include "systems/modal_start.hpp"

#include "exponentials/discrete/search.hpp"
#include "linalg/pivoted_qr.hpp"

namespace orthofit {
namespace {

// Beyond this many states the search for poles would take most of the time. It is empirical.
constexpr Index kMostModalStates = 40;

// The outputs of every record, those of the first record first.
class OutputSeries {
 public:
  explicit OutputSeries(const SystemData& data) {
    for (Index record = 0; record < Index(data.records().size()); ++record) {
      for (Index output = 0; output < data.equations().p(); ++output) {
        Vector<double> values = map(data.series(record, output).in(data.form().data.values.data()));
        Vector<double> weights;
        if (const auto given = data.weights_of(record, output)) {
          weights = map(given).cwiseMin(kHeaviestNoisySample);
          values = (weights.array() > 0).select(values, 0.0);
        }
        values_.push_back(std::move(values));
        weights_.push_back(std::move(weights));
      }
    }
  }

  Signal<double> signal() const {
    std::vector<Record<double>> records;
    for (size_t i = 0; i < values_.size(); ++i) {
      const double* const weights = weights_[i].size() > 0 ? weights_[i].data() : nullptr;
      records.push_back({values_[i].data(), weights, values_[i].size()});
    }
    return Signal<double>(std::move(records));
  }

 private:
  std::vector<Vector<double>> values_, weights_;
};

// The states are those of the clusters, and the amplitudes of the first record make the outputs of
// them. One output sees all the states alike, whatever its first record shows.
Dynamics dynamics_of(const Projection<double>& fit, const DifferenceEquations& equations) {
  Dynamics dynamics;
  dynamics.A.setZero(fit.order, fit.order);
  Index first = 0;
  for (const Cluster<double>& cluster : fit.clusters) {
    const Index size = cluster.size();
    const Matrix<double> identity = Matrix<double>::Identity(size, size);
    dynamics.A.block(first, first, size, size) =
        cluster.backward ? least_norm_solution(cluster.Z, identity) : cluster.Z;
    first += size;
  }
  dynamics.C.setOnes(equations.p(), fit.order);
  for (Index output = 0; equations.p() > 1 && output < equations.p(); ++output) {
    dynamics.C.row(output) =
        equations.scale(equations.outputs()[output]) * fit.parts[output].amplitudes;
  }
  return dynamics;
}

}  // namespace

std::optional<Matrix<double>> modal_start(const SystemData& data) {
  const DifferenceEquations& equations = data.equations();
  const Index states = equations.p() * equations.lag();
  if (data.inputs() > 0 || states > kMostModalStates) return {};
  const OutputSeries series(data);
  const Signal<double> signal = series.signal();
  const auto is_short = [&](const Record<double>& record) { return record.length < 2 * states; };
  if (std::any_of(signal.records.begin(), signal.records.end(), is_short)) return {};
  if (signal.freedom(states) <= 0 || signal.energy == 0) return {};

  Progress progress = Progress::unwatched();
  PoleSearch<double> search(signal, progress, Annulus(), CostKind::auxiliary);
  if (data.options().poles == PolePolicy::automatic) search.seek_an_estimate();
  const PoleFit<double> fit = search.best_fit(states);
  if (!is_finite(fit.cost())) return {};
  return data.kernel_with(dynamics_of(fit.projection(), equations));
}

}  // namespace orthofit
