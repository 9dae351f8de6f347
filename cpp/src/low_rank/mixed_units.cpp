#include "low_rank/mixed_units.hpp"

#include "linalg/product.hpp"
#include "low_rank/validation.hpp"

namespace orthofit {
namespace {

// Units are mixed if the largest standard deviation of a column is above this times the median, so
// that it has some ten times the variance. An empirical choice.
constexpr double kMixedRatio = 3;

// The residuals may fail to show that the model is wrong if there are fewer than
// kTellingObservations, or if they are vanishing beside the largest column. If the ratio is above
// kPlainlyMixed, which chance hardly gives, the model is then trusted only if its noise is below
// kSmallNoise times the standard deviation of half of the columns, and of more columns than there
// are components. Empirical choices.
constexpr Index kTellingObservations = 1000;
constexpr double kPlainlyMixed = 5;
constexpr double kSmallNoise = 0.1;

}  // namespace

bool has_mixed_units(const VariationalFit& fit) {
  const ObservedEntries& data = fit.model.data();
  if (!fit.model.learns_variance() || fit.was_stopped()) return false;
  const Vector<double> deviations = data.deviations();
  if (deviations.size() == 0) return false;
  const double median = deviations[deviations.size() / 2];
  if (deviations[0] <= kMixedRatio * median) return false;
  if (needs_validation(fit)) return true;
  const bool is_untold =
      data.count() < kTellingObservations || fit.model.variance < kVanishingVariance;
  if (!is_untold || deviations[0] <= kPlainlyMixed * median) return false;

  // The largest columns may have a component each, and then have no residuals to show anything.
  const Index first_spare = std::min(fit.model.rank() + 1, deviations.size() - 1);
  return fit.model.variance > abs2(kSmallNoise * std::min(median, deviations[first_spare]));
}

bool has_wild_entry(const Pattern& pattern, const WeightedFit& fit) {
  double largest = 0;
  pattern.each_observed(
      [&](Index i, Index j) { largest = std::max(largest, std::abs(pattern.D(i, j))); });
  const double limit = kWildEntry * largest;

  // A bound on each column spares nearly all of the products.
  const Eigen::RowVectorXd largest_scores = fit.P.cwiseAbs().colwise().maxCoeff();
  for (Index j = 0; j < fit.Lt.rows(); ++j) {
    const double bound = std::abs(fit.mean[j]) + largest_scores.dot(fit.Lt.row(j).cwiseAbs());
    if (bound <= limit) continue;
    check_interrupt_unless_brief(fit.P.size());
    const Vector<double> column = product(fit.P, fit.Lt.row(j).transpose());
    if ((column.array() + fit.mean[j]).abs().maxCoeff() > limit) return true;
  }
  return false;
}

GapPrediction predict_in_own_units(ObservedEntries data, Progress& progress) {
  data.standardise();
  const Index most = std::min(data.rows(), data.cols());
  Index rank = std::min(kFirstRank, most);
  const auto make_start = [&](const ObservedEntries& part) {
    return start_from_svd(VariationalModel(part, ModelForm::centred, /*penalty=*/{}), rank);
  };
  VariationalFit fit = descend(make_start(data), progress, Effort::wary);
  raise_rank(fit, most, progress, Effort::wary);
  rank = fit.model.rank();
  if (needs_validation(fit)) refit_by_validation(fit, make_start, most, progress);
  complete(fit, most, progress);
  const std::unique_ptr<ObservedEntries> reweighted = fit_column_variances(fit, progress);
  fit.model.settle_rows();

  GapPrediction prediction{FactorSummary(), ScoreModel(fit.model), RowMatrix<double>()};
  summarise(fit, progress, prediction.summary);
  prediction.table = prediction.model.fitted(fit.model.rows);
  return prediction;
}

}  // namespace orthofit
