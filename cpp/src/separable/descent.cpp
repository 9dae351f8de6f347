#include "separable/descent.hpp"

#include "base/observations.hpp"
#include "linalg/product.hpp"

namespace orthofit {
namespace {

// An entry of the basis is taken to be off by this many times epsilon, from the function that gives
// it and from the factorisation.
constexpr double kBasisRounding = 8;

}  // namespace

SeparableDescent::SeparableDescent(std::shared_ptr<const SeparableModel> model,
                                   const Channels& channels, const Vector<double>& start,
                                   double first_damping)
    : model_(std::move(model)),
      channels_(&channels),
      parameters_(within(model_->limits, start)),
      current_(fit_at(parameters_, slopes_of_trials())),
      loop_(first_damping) {}

Slopes SeparableDescent::slopes_of_trials() const {
  return model_->has_cheap_slopes ? Slopes::included : Slopes::omitted;
}

AmplitudeFit SeparableDescent::fit_at(const Vector<double>& parameters, Slopes slopes) const {
  return AmplitudeFit(model_->columns(parameters, slopes), *channels_, model_->first_nonnegative);
}

Matrix<double> SeparableDescent::fitted() const {
  if (current_.n() == 0) return Matrix<double>::Zero(channels_->rows(), channels_->count());
  return product(columns(Slopes::omitted).basis(), current_.amplitudes);
}

double SeparableDescent::freedom() const {
  return double(channels_->observed() - current_.amplitudes.size() - parameters_.size());
}

double SeparableDescent::noise() const {
  return abs2(kBasisRounding * kEpsilon) * std::max(current_.energy, current_.term_squares);
}

void SeparableDescent::linearise() {
  const Index p = parameters_.size();
  if (p == 0) return;
  const bool lacks_slopes = !model_->has_cheap_slopes && current_.slopes.empty();
  if (lacks_slopes) current_ = fit_at(parameters_, Slopes::included);
  steps_.reset(current_.linearisation(p), parameters_, model_->limits, model_->reach(parameters_));
}

double SeparableDescent::try_proposal() {
  trial_parameters_ = steps_.destination();
  trial_ = fit_at(trial_parameters_, slopes_of_trials());
  return trial_.cost;
}

void SeparableDescent::accept() {
  parameters_.swap(trial_parameters_);
  current_ = std::move(trial_);
}

bool meet_exact_samples(Channels& channels, const std::function<const SeparableDescent&()>& refit) {
  // More exact samples than amplitudes constrain the parameters, which must have time to follow.
  constexpr double kStages[] = {1e5, 1e8, 1e11, kExactWeight};
  if (channels.exact.empty()) return true;
  Matrix<double> misses;
  for (const double weight : kStages) {
    channels.set_exact_weight(weight);
    misses = refit().fitted() - channels.values;
  }
  const Matrix<double> weights =
      channels.weights.replicate(1, channels.count() / channels.weights.cols());
  return (weights.array() < kExactWeight || misses.array().abs() <= kExactTolerance).all();
}

}  // namespace orthofit
