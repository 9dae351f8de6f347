// The outer problem of variable projection: a Levenberg-Marquardt descent from one set of poles to
// the nearest minimum of the cost, in which the amplitudes are always the best for the poles.
//
// Free poles move in their clusters' coordinates (see cluster.hpp). Bounded ones move by modulus
// and angle, with an active set: a modulus that is at its bound, and that the gradient would take
// beyond it, is held for that step.
#pragma once

#include "exponentials/discrete/projection.hpp"
#include "optim/levenberg_marquardt.hpp"

namespace orthofit {

// The bounds inner <= |pole| <= outer. By default there are none.
struct Annulus {
  // The poles within `half_width` radians of an angle have an outer bound of their own.
  struct Sector {
    double angle, half_width, outer;
  };

  double inner = 0;
  double outer = kInfinity;
  std::vector<Sector> exceptions;

  static Annulus between(double least, double most) { return {least, most, {}}; }
  static Annulus unit_disc() { return between(0, 1); }
  static Annulus unit_circle() { return between(1, 1); }

  bool is_bounded() const { return inner > 0 || outer < kInfinity; }
  // The outer bound at the angle of this pole.
  double outer_at(Complex pole) const;
  bool contains(Complex pole) const;
  bool contains(const Poles& poles) const;
  // Whether one of the poles is on the outer bound, or beyond it.
  bool is_reached_by(const Poles& poles) const;
  // The pole of the same angle within the bounds that is nearest to this one.
  Complex nearest(Complex pole) const;
};

// The relative rounding error of a fitted sample in a record of this length. It grows with the
// length because a pole is known to epsilon, and so its power t to t epsilon.
double relative_rounding(Index length);

// It is a Fit for Multistart.
template <class S>
class PoleFit final : public NonlinearProblem {
 public:
  // The signal must outlive it. A start outside the bounds is moved to them.
  PoleFit(const Signal<S>& signal, Poles start, Annulus bounds = {});

  void descend(Progress& progress, const Stage& stage = Stage::to_the_end()) {
    loop_.run(*this, progress, stage);
  }
  const Signal<S>& signal() const { return *signal_; }
  const LevenbergMarquardt& loop() const { return loop_; }
  const Projection<S>& projection() const& { return current_; }
  Projection<S> projection() && { return std::move(current_); }
  Poles poles() const { return current_.poles(); }
  Index order() const { return current_.order; }
  // How much a free Gauss-Newton step promises to lower the cost.
  double gain_without_bounds() const;
  // For each pole, how much the cost would rise if it were held on the unit circle and all else
  // followed, by the linearisation in the logarithm of its modulus.
  std::vector<double> rises_if_undamped() const;

  double cost() const override { return current_.cost; }
  double noise() const override;
  void linearise() override;
  Proposal propose(double damping) override { return steps_.propose(damping); }
  double try_proposal() override;
  void accept() override { std::swap(current_, trial_); }

  Index support = 1;  // how many starts of a search have arrived here

 private:
  Matrix<double> in_polar_coordinates(const Matrix<double>& J, const Annulus& bounds) const;
  Poles after_free_step() const;
  Poles after_polar_step() const;

  const Signal<S>* signal_;
  Annulus bounds_;
  Projection<S> current_;
  Projection<S> trial_;
  DampedSteps<double> steps_;
  LevenbergMarquardt loop_;
};

// A complex matrix as a real one, with its real parts above its imaginary parts. A real matrix is
// unchanged.
template <class S>
Matrix<double> stacked_parts(const Matrix<S>& M) {
  Matrix<double> parts(M.rows() * kRealsPerScalar<S>, M.cols());
  parts.topRows(M.rows()) = M.real();
  if constexpr (is_complex<S>) parts.bottomRows(M.rows()) = M.imag();
  return parts;
}

}  // namespace orthofit
