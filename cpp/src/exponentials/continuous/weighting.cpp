#include "exponentials/continuous/weighting.hpp"

#include "base/weights.hpp"

namespace orthofit {
namespace {

// The levels are revised this many times. Each revision changes the fit far less than the last.
constexpr int kLevelRevisions = 3;
// A channel needs this many degrees of freedom, beyond the parameters that all share, to have a
// level of its own. With fewer, the poles could fit one channel exactly.
constexpr double kLeastLevelFreedom = 8;
// No level is below this share of the channel's own size, which leaves the others their digits.
constexpr double kLeastLevel = 1e-7;
// Bartlett's statistic shows that levels differ if it is this many deviations above its mean.
constexpr double kPlainLevels = 4;

// The mean of each count and its two neighbours, but at least 1. A count alone would give too much
// weight to those that are low by chance.
Matrix<double> first_variances(const Channels& counts) {
  Matrix<double> variances(counts.rows(), counts.count());
  for (Index j = 0; j < counts.count(); ++j) {
    for (Index t = 0; t < counts.rows(); ++t) {
      const double before = counts.values(std::max<Index>(t - 1, 0), j);
      const double after = counts.values(std::min(t + 1, counts.rows() - 1), j);
      variances(t, j) = std::max(1.0, counts.unit * (before + counts.values(t, j) + after) / 3);
    }
  }
  return variances;
}

// The differences of neighbours, which stand for the noise until there is a fit.
Matrix<double> sample_differences(const Channels& channels) {
  const Index rows = channels.rows() - 1;
  Matrix<double> differences = Matrix<double>::Zero(channels.rows(), channels.count());
  differences.bottomRows(rows) = channels.values.bottomRows(rows) - channels.values.topRows(rows);
  return differences;
}

}  // namespace

NoiseWeighting::NoiseWeighting(const Channels& given, const NoiseOptions& options)
    : given_(given),
      are_counts_(options.noise == NoiseKind::poisson),
      may_have_levels_(!are_counts_ && options.noise != NoiseKind::white && given.count() > 1) {
  if (are_counts_ || may_have_levels_) own_ = given;
  if (may_have_levels_) set_levels(given.squares(sample_differences(given)), /*parameters=*/0);
  if (!are_counts_) return;
  variances_ = first_variances(given);
  weigh_by_variances();
}

void NoiseWeighting::weigh_by_variances() {
  own_->weights = variances_.cwiseInverse();
  for (Index j = 0; given_.weights.size() > 0 && j < given_.count(); ++j) {
    own_->weights.col(j).array() *= map(given_.weights_of(j)).array();
  }
}

void NoiseWeighting::revise_variances(const Matrix<double>& fitted, double pace) {
  auto variances = variances_.array();
  const auto least = (variances / kFastestVarianceFall).max(kLeastCountVariance);
  variances += pace * ((given_.unit * fitted.array()).max(least) - variances);
  weigh_by_variances();
}

// A revision gains what the new weights let the amplitudes and a step gain. Scoring can swing to
// and fro at low counts, so the pace is halved whenever a revision gains more than the last.
ModalFit NoiseWeighting::settled_counts(ModalFit fit, Progress& progress, double tolerance) {
  double pace = 1;
  double last_gain = kInfinity;
  has_settled_ = false;
  for (Index round = 0; round < progress.options().max_iterations && !has_settled_; ++round) {
    const Matrix<double> fitted = fit.descent().fitted();
    revise_variances(fitted, pace);
    const double before = own_->squares(own_->values - fitted).sum();
    fit = ModalFit(fit.setting(), *own_, fit.modes());
    fit.descend(progress, Stage::steps(1).until(tolerance).auxiliary());
    const double gain = before - fit.cost();
    const double negligible =
        tolerance * fit.cost() + std::sqrt(fit.cost() * fit.descent().noise());
    has_settled_ = !(gain > negligible) || is_exact_fit(fit.descent()) || progress.stopped();
    pace = gain > last_gain ? pace / 2 : std::min(1.0, 1.25 * pace);
    last_gain = gain;
  }
  return fit;
}

// `squares` are those of the noise in each given channel, of which a fit has taken `parameters`.
void NoiseWeighting::set_levels(const Vector<double>& squares, double parameters) {
  const Index count = given_.count();
  const Vector<double> energies = given_.squares(given_.values);
  Eigen::ArrayXd freedoms(count);
  for (Index j = 0; j < count; ++j) freedoms[j] = double(given_.observed(j)) - parameters;
  const Eigen::ArrayXd floored = squares.cwiseMax(abs2(kLeastLevel) * energies);
  const double pooled = floored.sum() / freedoms.sum();
  const Eigen::ArrayXd variances =
      (floored > 0 && freedoms >= kLeastLevelFreedom).select(floored / freedoms, pooled);
  const double bartlett = (freedoms * (variances / pooled - 1 - (variances / pooled).log())).sum();
  levels_.resize(0);
  own_->values = given_.values;
  if (!(bartlett > double(count) + kPlainLevels * std::sqrt(2.0 * double(count)))) return;
  levels_ = (variances / pooled).sqrt();
  own_->values *= levels_.cwiseInverse().asDiagonal();
}

ModalFit NoiseWeighting::settled_levels(ModalFit fit, Progress& progress, double tolerance) {
  for (int revision = 0; revision < kLevelRevisions; ++revision) {
    const bool had_levels = has_levels();
    Vector<double> squares = own_->squares(fit.residual());
    if (had_levels) squares.array() *= levels_.array().square();
    set_levels(squares, double(fit.descent().amplitudes().n() + fit.descent().parameters().size()));
    if (!had_levels && !has_levels()) break;
    fit = ModalFit(fit.setting(), *own_, fit.modes());
    fit.descend(progress, Stage::to_the_end().until(tolerance).auxiliary());
  }
  return fit;
}

void NoiseWeighting::level_by(const Matrix<double>& variances) {
  if (!own_) own_ = given_;
  variances_ = variances;
  weigh_by_variances();
  is_levelled_ = true;
}

ModalFit NoiseWeighting::settled(ModalFit fit, Progress& progress, double tolerance) {
  if (!(are_counts_ || may_have_levels_) || !is_finite(fit.cost())) return fit;
  tolerance = std::max(tolerance, progress.options().tolerance);
  if (are_counts_) return settled_counts(std::move(fit), progress, tolerance);
  return settled_levels(std::move(fit), progress, tolerance);
}

double NoiseWeighting::multiplicity(Index row, Index channel) const {
  return abs2(given_.cost_unit / given_.unit) * weight_of(given_.weights_of(channel), row);
}

// Pearson's statistic would be ruled by the single counts in bins whose mean is near 0. So each
// squared residual is divided by its variance plus 1.
double NoiseWeighting::dispersion(const Matrix<double>& fitted) const {
  double squares = 0;
  double expected = 0;
  for (Index j = 0; j < given_.count(); ++j) {
    for (Index t = 0; t < given_.rows(); ++t) {
      const double weight = multiplicity(t, j);
      const double mean = weight * std::max(given_.unit * fitted(t, j), 0.0);
      squares += abs2(weight * given_.unit * (given_.values(t, j) - fitted(t, j))) / (mean + 1);
      expected += mean / (mean + 1);
    }
  }
  const double ratio = squares / expected;
  const bool differs = std::abs(ratio - 1) > kPlainDispersion * std::sqrt(2 / expected);
  return differs || ratio < kLeastPlausibleDispersion ? ratio : 1;
}

double NoiseWeighting::background_allowance(Index channel, const Matrix<double>& residual,
                                            double scatter) const {
  const auto information = [&](double added) {
    double total = 0;
    for (Index t = 0; t < given_.rows(); ++t) {
      const double mean = given_.unit * (given_.values(t, channel) - residual(t, channel));
      total += multiplicity(t, channel) / (std::max(mean, kLeastCountVariance) + added);
    }
    return total;
  };
  double error = kFirstBackground;
  for (int step = 0; step < kBackgroundSteps; ++step)
    error = std::sqrt(scatter / information(error));
  return error * std::sqrt(information(0) / scatter);
}

double NoiseWeighting::deviance(const Matrix<double>& fitted) const {
  double total = 0;
  for (Index j = 0; j < given_.count(); ++j) {
    for (Index t = 0; t < given_.rows(); ++t) {
      const double count = given_.unit * given_.values(t, j);
      const double mean = std::max(given_.unit * fitted(t, j), kLeastCountVariance);
      const double surprise = count > 0 ? count * std::log(count / mean) : 0;
      total += 2 * multiplicity(t, j) * (surprise - count + mean);
    }
  }
  return total;
}

}  // namespace orthofit
