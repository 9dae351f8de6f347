// The weights that the noise calls for, beyond those that the caller gave.
//
// - Counts have the variance of their mean. Their likelihood is at its maximum where the fit is the
//   least-squares one for the weights 1 / fit, so the two are revised in turn (Fisher's scoring).
// - Channels that share their poles may each have a level of noise. That is revised in turn too.
// - For the choice of an order, the level may also change along the record.
#pragma once

#include "exponentials/continuous/modal_model.hpp"

namespace orthofit {

// A count has at least this variance. Below it the likelihood goes on as a parabola, so it is
// defined where a fit is 0 or negative.
constexpr double kLeastCountVariance = 1e-4;
// One revision lowers a variance by at most this factor, so that a fit which is too low by chance
// does not hold itself there.
constexpr double kFastestVarianceFall = 4;
// Counts scatter more or less than Poisson's law says if they differ from it by this many standard
// errors. They have then been scaled, or the model lacks something.
constexpr double kPlainDispersion = 4;
// Counts that were divided by their peak seem too few for that test, but no true counts scatter
// less than this.
constexpr double kLeastPlausibleDispersion = 0.1;

// A faint background may show no count at all, and the fit would then take it for certain. So its
// error is that at a background one error higher, as in a score interval. That is found by this
// many steps from this first guess, in counts.
constexpr int kBackgroundSteps = 3;
constexpr double kFirstBackground = 0.1;

class NoiseWeighting {
 public:
  // The given channels must outlive it.
  NoiseWeighting(const Channels& given, const NoiseOptions& options);
  NoiseWeighting(const NoiseWeighting&) = delete;

  // Those to fit. They change in place, and are the given ones unless the noise calls for others.
  const Channels& channels() const { return own_ ? *own_ : given_; }
  const Channels& given() const { return given_; }
  Channels* own_channels() { return own_ ? &*own_ : nullptr; }
  bool is_plain() const { return !own_; }
  bool are_counts() const { return are_counts_; }
  bool has_levels() const { return levels_.size() > 0; }
  // A channel here is the given one divided by this.
  double level(Index channel) const { return has_levels() ? levels_[channel] : 1; }

  // Divides the caller's weights by variances that are shaped like the values. That voids any fit.
  void level_by(const Matrix<double>& variances);
  bool is_levelled() const { return is_levelled_; }
  // Whether a fit to the channels has the least cost that the caller's weights allow.
  bool keeps_callers_cost() const { return !are_counts_ && !has_levels() && !is_levelled_; }

  // Revises the weights and descends in turn, until they agree.
  ModalFit settled(ModalFit fit, Progress& progress, double tolerance);
  // False if that ran out of iterations.
  bool has_settled() const { return has_settled_; }

  // For counts: the variance over the mean, which is 1 unless it plainly is not.
  double dispersion(const Matrix<double>& fitted) const;
  // For counts: the factor by which that raises the error of a channel's baseline. `scatter` is the
  // dispersion.
  double background_allowance(Index channel, const Matrix<double>& residual, double scatter) const;
  // For counts: twice the logarithm of the likelihood of the data itself, over that of the fit.
  double deviance(const Matrix<double>& fitted) const;

 private:
  void weigh_by_variances();
  void revise_variances(const Matrix<double>& fitted, double pace);
  void set_levels(const Vector<double>& squares, double parameters);
  ModalFit settled_counts(ModalFit fit, Progress& progress, double tolerance);
  ModalFit settled_levels(ModalFit fit, Progress& progress, double tolerance);
  // The caller's weight, by which a sample counts as so many.
  double multiplicity(Index row, Index channel) const;

  const Channels& given_;
  const bool are_counts_, may_have_levels_;
  std::optional<Channels> own_;
  Matrix<double> variances_;  // of the counts, or along the record
  Vector<double> levels_;
  bool has_settled_ = true;
  bool is_levelled_ = false;
};

}  // namespace orthofit
