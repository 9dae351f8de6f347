#include "systems/repair.hpp"

#include "structured/search/starts.hpp"
#include "systems/slow_modes.hpp"
#include "systems/stability.hpp"

namespace orthofit {
namespace {

// A stable fit is tried with poles that decay at least by exp(-decay) over the longest record, for
// each of kDecays in turn, and last from each start alone with kLastDecay. They are empirical.
constexpr double kDecays[] = {0, 1e-3, 0.03, 0.3, 1, 5};
constexpr double kLastDecay = 0.1;
// With an offset, a pole at 1 to within rounding error is first given these decays in turn. The fit
// loses about the decay, and the simulation about epsilon over it.
constexpr double kSlightDecays[] = {1e-7, 1e-6, 1e-5};
// A mode that grows by more than this factor over the longest record is reason enough for a
// simulation to fail.
constexpr double kAmplifyingGrowth = 1e3;
// The ridge of well_conditioned_fit() as a share of the data, and its steps. Both are empirical.
constexpr double kRidge = 1e-4;
constexpr Index kCautiousSteps = 20;

std::optional<KernelFit<double>> decaying_fit(const std::vector<Matrix<double>>& starts,
                                              double decay, const AdoptedModel& model) {
  const SystemData& data = model.data();
  return stable_fit(data.equations(), starts, radius_of_decay(data, decay), model.progress());
}

// Redundant outputs leave some poles free, and those can make the matrices ill-conditioned. The
// winner of a race may be such a model while other starts lead to a good one.
std::optional<KernelFit<double>> best_of_single_starts(const std::vector<Matrix<double>>& starts,
                                                       AdoptedModel& model) {
  std::optional<KernelFit<double>> best;
  for (const Matrix<double>& start : starts) {
    std::optional<KernelFit<double>> fit = decaying_fit({start}, kLastDecay, model);
    if (!fit) continue;
    const bool is_lower = !best || fit->cost() < best->cost();
    if (!is_lower) continue;
    model.adopt(*fit);
    if (model.is_reproduced()) best = std::move(fit);
  }
  return best;
}

// The fit with all its poles a little nearer to the origin, if a simulation then reproduces it.
std::optional<KernelFit<double>> slightly_contracted(const KernelFit<double>& fit,
                                                     AdoptedModel& model) {
  const SystemData& data = model.data();
  for (const double decay : kSlightDecays) {
    Dynamics dynamics = data.equations().dynamics(fit.kernel());
    dynamics.A *= 1 - decay / data.longest_record();
    KernelFit<double> contracted(data.form(), data.kernel_with(dynamics));
    contracted.descend(model.progress(), Stage::evaluation());
    if (!is_finite(contracted.cost())) break;
    model.adopt(contracted);
    if (model.is_reproduced()) return contracted;
  }
  return {};
}

// Where outputs nearly repeat each other, spare states can fit the noise through huge coefficients.
// A descent from a ridge regression fits all else first. This is the last of its steps that is
// reproduced and has no slow pole.
std::optional<KernelFit<double>> well_conditioned_fit(AdoptedModel& model) {
  const SystemData& data = model.data();
  const DifferenceEquations& equations = data.equations();
  const Matrix<double> T = column_triangle(data.form().data);
  Matrix<double> ridged(2 * T.rows(), T.cols());
  ridged << T, kRidge * T.norm() * Matrix<double>::Identity(T.rows(), T.cols());
  const Matrix<double> start = regression_rows(ridged, equations.output_rows(equations.lag()));
  KernelFit<double> fit(data.form(), start);
  std::optional<KernelFit<double>> last;
  for (Index step = 0; step < kCautiousSteps && !fit.loop().finished(); ++step) {
    fit.descend(model.progress(), Stage::steps(1).auxiliary());
    const bool is_fast = equations.pole_radius(fit.kernel()) <= slow_radius(data);
    if (!is_fast || !is_finite(fit.cost())) continue;
    model.adopt(fit);
    if (model.is_reproduced()) last = fit;
  }
  return last;
}

}  // namespace

// Even a stable model may not simulate. With an offset, a pole at 1 puts the operating point out of
// reach, so the poles are kept further and further from the circle.
std::optional<KernelFit<double>> reproducible_stable_fit(const std::vector<Matrix<double>>& starts,
                                                         AdoptedModel& model) {
  std::vector<Matrix<double>> leaders = starts;
  for (const double decay : kDecays) {
    std::optional<KernelFit<double>> fit = decaying_fit(leaders, decay, model);
    if (!fit) break;
    model.adopt(*fit);
    if (model.is_reproduced()) return fit;
    leaders = {fit->kernel()};
  }
  return best_of_single_starts(starts, model);
}

std::optional<KernelFit<double>> repaired_fit(const Estimate& estimate, AdoptedModel& model) {
  if (model.is_reproduced()) return {};
  const SystemData& data = estimate.data();
  const KernelFit<double>& fit = estimate.fit();
  const double radius = data.equations().pole_radius(fit.kernel());
  const double growth = model.is_finite() ? std::pow(radius, data.longest_record()) : 1;
  if (growth > 1 / kEpsilon) return {};

  // What the failure adds to the cost of a simulation, unless growth explains it.
  double excess = abs2(model.simulation_error()) * data.form().energy;
  if (growth > kAmplifyingGrowth) excess = 0;
  const Residuals& residuals = estimate.residuals();
  const auto will_do = [&](const std::optional<KernelFit<double>>& other) {
    if (!other) return false;
    if (other->cost() < fit.cost() + excess) return true;
    return !residuals.rejects(data, *other, decisive_deviance(residuals.samples()));
  };

  if (data.has_offset() && radius > slow_radius(data)) {
    const std::optional<KernelFit<double>> contracted = slightly_contracted(fit, model);
    if (will_do(contracted)) return contracted;
  }
  const std::optional<KernelFit<double>> well_conditioned = well_conditioned_fit(model);
  if (will_do(well_conditioned)) return well_conditioned;
  if (excess <= residuals.variance()) return fit;
  std::vector<Matrix<double>> starts = estimate.search().starts;
  starts.push_back(fit.kernel());
  const std::optional<KernelFit<double>> stable = reproducible_stable_fit(starts, model);
  return will_do(stable) ? stable : fit;
}

}  // namespace orthofit
