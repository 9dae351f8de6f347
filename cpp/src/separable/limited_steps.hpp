// Levenberg-Marquardt steps that keep within linear limits on the parameters.
//
// The damped problem min |U s - z| with G s >= h becomes one of least distance, min |u| with
// u = U (s - free step), whose dual is nonnegative least squares (Lawson and Hanson, 1974).
#pragma once

#include "linalg/triangle.hpp"
#include "optim/levenberg_marquardt.hpp"
#include "separable/model.hpp"

namespace orthofit {

// The nearest point within the bounds, with the gaps opened by raising the higher parameters.
Vector<double> within(const ParameterLimits& limits, Vector<double> parameters);

class LimitedSteps {
 public:
  // `triangle` is that of [J r] at the point. `reach` is as in SeparableModel.
  void reset(Triangle<double> triangle, const Vector<double>& point, const ParameterLimits& limits,
             Vector<double> reach);
  // The damping is raised if the step would go beyond its reach.
  Proposal propose(double damping);
  // Where the latest proposal leads.
  Vector<double> destination() const;

 private:
  // One limit, as the row of G that has 1 for `high` and -1 for `low`. Either may be kNone.
  struct Limit {
    Index low, high;
    double slack;  // -h
  };
  static constexpr Index kNone = -1;

  // How a step changes the slack of a limit.
  double change(const Limit& limit, const Vector<double>& step) const;
  // Adds those that the step breaks, and returns whether there were any.
  bool add_broken(std::vector<Index>& binding) const;
  void confine(const std::vector<Index>& binding);
  Proposal limited_proposal(double damping);

  const ParameterLimits* limits_ = nullptr;
  std::vector<Limit> rows_;
  RowMatrix<double> R_;  // with the parameters in units of their reach, as is the step
  Vector<double> z_, point_, units_, step_;
  DampedSteps<double> free_;
};

}  // namespace orthofit
