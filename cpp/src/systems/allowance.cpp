#include "systems/allowance.hpp"

#include "systems/stability.hpp"

namespace orthofit {
namespace {

// The penalty on slow poles begins at this decay, which leaves a soft one room to reach kSeenDecay.
constexpr double kPenalisedDecay = 5;
// For a pole whose decay is between those two, it begins at that decay, but at no less than this.
constexpr double kBorderlineDecay = 4.55;
// A mode lasts if its pole is beyond kBriefShare of the slow radius. The penalty on that begins at
// kPenalisedShare, which is just outside where without_slow_mode() puts a pole.
constexpr double kPenalisedShare = 0.55;
constexpr double kBriefShare = 0.6;

// Poles that are only just fast keep their room, since pushing them would count against a trial.
void spare_borderline_poles(const SystemData& data, const Matrix<double>& R,
                            Eigen::Ref<Vector<double>> radii) {
  const double most = radius_of_decay(data, kBorderlineDecay);
  Index place = 0;
  for (const Complex z : data.equations().poles(R)) {
    if (place == radii.size() || !(std::abs(z) <= slow_radius(data))) continue;
    radii[place] = std::clamp(std::abs(z), radii[place], most);
    ++place;
  }
}

}  // namespace

// A pole that is NaN counts as beyond every radius.
PoleAllowance allowance_used_by(const SystemData& data, const Matrix<double>& R) {
  const Eigen::ArrayXd moduli = data.equations().poles(R).cwiseAbs();
  PoleAllowance used;
  used.growing = moduli.size() - (moduli <= 1).count();
  used.slow = moduli.size() - (moduli <= slow_radius(data)).count();
  used.lasting = moduli.size() - (moduli <= kBriefShare * slow_radius(data)).count();
  return used;
}

bool obeys(const SystemData& data, const Matrix<double>& R, PoleAllowance allowance) {
  const PoleAllowance used = allowance_used_by(data, R);
  return used.growing <= allowance.growing && used.slow <= allowance.slow &&
         used.lasting <= allowance.lasting;
}

double penalised_slow_radius(const SystemData& data) {
  return radius_of_decay(data, kPenalisedDecay);
}

Penalty<double> allowance_penalty(const SystemData& data, const Matrix<double>& R,
                                  PoleAllowance allowance, double stiffness) {
  const DifferenceEquations& equations = data.equations();
  Vector<double> radii(equations.p() * equations.lag());
  radii.fill(kPenalisedShare * slow_radius(data));
  radii.head(allowance.lasting).fill(penalised_slow_radius(data));
  const Index fast = allowance.lasting - allowance.slow;
  if (fast > 0) spare_borderline_poles(data, R, radii.segment(allowance.slow, fast));
  radii.head(allowance.slow).fill(penalty_radius(equations, 1));
  radii.head(allowance.growing).fill(kInfinity);
  return instability_penalty(equations, stiffness, std::move(radii));
}

}  // namespace orthofit
