// The outer problem of variable projection: a Levenberg-Marquardt descent on the parameters of a
// separable model, in which the amplitudes are always the best for them.
#pragma once

#include <memory>

#include "separable/amplitudes.hpp"
#include "separable/limited_steps.hpp"

namespace orthofit {

class SeparableDescent final : public NonlinearProblem {
 public:
  // The channels must outlive it. A start beyond the limits is moved to them.
  SeparableDescent(std::shared_ptr<const SeparableModel> model, const Channels& channels,
                   const Vector<double>& start,
                   double first_damping = LevenbergMarquardt::kTrustingDamping);

  void descend(Progress& progress, const Stage& stage = Stage::to_the_end()) {
    loop_.run(*this, progress, stage);
  }
  const LevenbergMarquardt& loop() const { return loop_; }
  const Channels& channels() const { return *channels_; }
  const Vector<double>& parameters() const { return parameters_; }
  // It has the slopes once linearise() has been called, and at once if those are cheap.
  const AmplitudeFit& amplitudes() const { return current_; }
  BasisColumns columns(Slopes slopes) const { return model_->columns(parameters_, slopes); }
  // B a, for every row and channel.
  Matrix<double> fitted() const;
  // The degrees of freedom of the residual.
  double freedom() const;

  double cost() const override { return current_.cost; }
  double noise() const override;
  void linearise() override;
  Proposal propose(double damping) override { return steps_.propose(damping); }
  double try_proposal() override;
  void accept() override;

 private:
  AmplitudeFit fit_at(const Vector<double>& parameters, Slopes slopes) const;
  Slopes slopes_of_trials() const;

  std::shared_ptr<const SeparableModel> model_;
  const Channels* channels_;
  Vector<double> parameters_, trial_parameters_;
  AmplitudeFit current_, trial_;
  LimitedSteps steps_;
  LevenbergMarquardt loop_;
};

// Raises the weight of the exact samples by stages, and calls refit() after each. That must descend
// again on the channels, and return the fit. False if the samples are not met in the end.
bool meet_exact_samples(Channels& channels, const std::function<const SeparableDescent&()>& refit);

}  // namespace orthofit
