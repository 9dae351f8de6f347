// nmf with a penalty: the model of variational_model.hpp, with posterior means that may not be
// negative. The priors have means of their own, so each row of P is pulled towards the usual row,
// and each column of L towards the usual column, as far as the noise leaves it in doubt.
//
// Coordinate descent is slow to find that data has no noise, and may never do so. So lra is asked
// wherever that is possible, and its exact completion is then factorised.
#include "linalg/product.hpp"
#include "low_rank/anchors.hpp"
#include "low_rank/estimator.hpp"
#include "low_rank/mixed_units.hpp"
#include "low_rank/nmf.hpp"
#include "low_rank/validation.hpp"

namespace orthofit {
namespace {

// The start takes this many iterations without a penalty. The residuals of NNDSVD alone are so
// large that weak components would be taken for noise, and many iterations would begin to fit the
// noise. An empirical choice.
constexpr Index kStartIterations = 12;

// A fit without a penalty is exact if its cost is below this share of the cost of zero. That is
// about where its tolerance lets it stop.
constexpr double kExactCost = 1e-14;

// Where no complete block can tell, the data may have no noise if a first descent has brought the
// variance below this share of its mean square. An empirical choice.
constexpr double kSuspectVariance = 1e-3;

// Only a descent whose variance is below this share of the mean square is suspected of having
// stalled. Above it, a block with less noise is commonplace in real tables. An empirical choice.
constexpr double kStalledVariance = 1e-5;

struct NmfEstimate {
  NmfFit fit;
  std::optional<ScoreModel> model;  // none if the data has no noise
  // Predictions of all the entries, if they take the place of the factors.
  std::optional<RowMatrix<double>> table;
  bool is_open = false;  // the data has no noise, but does not determine all of the table
};

// Ample observations may demand a large entry. Zeros among scarce ones can leave a fit open
// although their counts would determine it.
bool is_wild(const Pattern& pattern, const NmfFit& fit) {
  const Index rank = fit.P.cols();
  const bool is_ample = !has_scarce_observations(pattern, rank, LraOptions());
  if (is_ample && is_determined_by_counts(pattern, rank, LraOptions())) return false;
  WeightedFit factors;
  factors.P = fit.P;
  factors.Lt = fit.Lt;
  factors.mean.setZero(fit.Lt.rows());
  return has_wild_entry(pattern, factors);
}

class NmfEstimator {
 public:
  NmfEstimator(const Pattern& pattern, Index rank, const NmfOptions& options)
      : pattern_(pattern),
        rank_(rank),
        options_(options),
        data_(pattern, /*center=*/false),
        block_(data_, rank, /*center=*/false),
        progress_(options, data_.units.unit) {
    data_.equalise_sizes();
  }

  const ColumnUnits& units() const { return data_.units; }

  NmfEstimate estimate() {
    const bool learns_noise = !options_.penalty;
    if (learns_noise && block_.rank_to_try() == rank_) {
      NmfFit fit = minimise();
      if (is_answer(fit)) return {std::move(fit), std::nullopt, std::nullopt};
    }
    if (learns_noise && block_.exact_at(rank_)) {
      std::optional<NmfEstimate> exact = exact_completion();
      if (exact) return std::move(*exact);
    }

    const NmfFit first = start();
    const auto make_start = [&](const ObservedEntries& data) { return model_at(data, first); };
    VariationalFit fit = descend(make_start(data_), progress_, Effort::wary);
    const bool is_suspect = fit.model.variance < kSuspectVariance || block_.is_worth_checking();
    if (learns_noise && !block_.can_test(rank_) && is_suspect) {
      std::optional<NmfEstimate> exact = exact_completion();
      if (exact) return std::move(*exact);
    }

    if (learns_noise && has_stalled(fit)) {
      take_if_better(fit, descend(model_at(data_, minimise()), progress_, Effort::wary));
    }

    if (has_mixed_units(fit)) return in_own_units();
    if (needs_validation(fit)) refit_by_validation(fit, make_start, rank_, progress_);
    complete(fit, rank_, progress_);
    const std::unique_ptr<ObservedEntries> reweighted = fit_column_variances(fit, progress_);
    const bool strays = learns_noise && fit.model.strays_in_gaps();
    NmfEstimate estimate = finished(std::move(fit));
    const bool may_start_again = learns_noise && !progress_.stopped();
    if (may_start_again && (strays || is_wild(pattern_, estimate.fit))) return in_own_units();
    return estimate;
  }

 private:
  // It passes the iterations of another fit on to the caller's callback.
  std::function<bool(Index, double)> relay() {
    return [this](Index, double cost) {
      progress_.report(units().scaled_cost(cost));
      return progress_.stopped();
    };
  }

  NmfFit start() const {
    NmfOptions options = options_;
    options.max_iterations = options.init_P || options.init_L ? 0 : kStartIterations;
    options.callback = {};
    return exact_nmf(pattern_, rank_, options);
  }

  NmfFit minimise() {
    NmfOptions options = options_;
    options.callback = relay();
    return exact_nmf(pattern_, rank_, options);
  }

  // With little noise the descent crawls, and may meet its tolerance far above that noise. The
  // exact minimiser is then the better start, and has little noise to fit.
  bool has_stalled(const VariationalFit& fit) const {
    const double variance = fit.model.variance;
    const bool may_go_on = !fit.was_stopped() && !progress_.stopped();
    return may_go_on && variance < kStalledVariance && block_.refutes(rank_, variance);
  }

  std::optional<NmfEstimate> exact_completion() {
    if (progress_.stopped()) return {};
    LraOptions options;
    options.max_iterations = std::min(options.max_iterations, options_.max_iterations);
    options.callback = relay();
    const LraEstimate found = LraEstimator(pattern_, options).estimate(rank_, /*penalty=*/{});
    // One huge column must not hide the noise of the others.
    const double vanishing = std::max(kVanishingVariance * data_.usual_variance(), data_.rounding);
    const bool has_noise = found.model && found.model->variance > vanishing;
    if (has_noise || found.table || !found.fit.summary.converged()) return {};
    NmfEstimate estimate;
    estimate.table = fitted_table(found.fit);
    estimate.is_open = found.model.has_value();
    return estimate;
  }

  bool is_answer(const NmfFit& fit) const {
    Pattern pattern = pattern_;
    if (!pattern.check_counts(rank_, rank_, /*continue_on_failure=*/false).ok()) return false;
    const double cost = model_at(data_, fit).latest_cost();
    return fit.summary.converged() && cost <= kExactCost * double(data_.count());
  }

  VariationalModel model_at(const ObservedEntries& data, const NmfFit& fit) const {
    Matrix<double> scores = fit.P;
    Matrix<double> loadings = units().roots.cwiseQuotient(units().spreads).asDiagonal() * fit.Lt;
    for (Index a = 0; a < rank_; ++a) {
      const double size = scores.col(a).stableNorm() / std::sqrt(double(scores.rows()));
      if (size == 0) continue;
      scores.col(a) /= size;
      loadings.col(a) *= size / units().unit;
    }
    VariationalModel model(data, ModelForm::nonnegative, options_.penalty);
    model.start_from_factors(scores, loadings);
    return model;
  }

  NmfEstimate in_own_units() {
    GapPrediction prediction =
        predict_in_own_units(ObservedEntries(pattern_, /*center=*/false), progress_);
    NmfEstimate estimate{NmfFit(), std::move(prediction.model), std::move(prediction.table)};
    estimate.fit.summary = std::move(prediction.summary);
    return estimate;
  }

  NmfFit factors_of(const VariationalModel& model) const {
    NmfFit fit;
    fit.P = units().unit * model.rows.means.leftCols(rank_);
    fit.Lt = units().spreads.cwiseQuotient(units().roots).asDiagonal() *
             model.columns.means.leftCols(rank_);
    return fit;
  }

  // The rows come last, so that they get the scores that the model would give new ones.
  NmfEstimate finished(VariationalFit fit) const {
    VariationalModel& model = fit.model;
    model.settle_rows();
    NmfFit result = factors_of(model);
    summarise(fit, progress_, result.summary);

    const std::vector<Index> order = component_order(result);
    ScoreModel sorted(model);
    sorted.columns = model.columns.reordered(order);
    sorted.prior_mean = model.rows.prior_mean(order);
    sorted.prior_covariance = model.rows.prior_covariance(order, order);
    return {std::move(result), std::move(sorted), std::nullopt};
  }

  const Pattern& pattern_;
  const Index rank_;
  const NmfOptions& options_;
  ObservedEntries data_;
  const CompleteBlock block_;
  Progress progress_;
};

// The minimum without anchors, from a fit with them.
NmfFit released(const Pattern& pattern, const NmfFit& fit, NmfOptions options) {
  const Index rank = fit.P.cols();
  Matrix<double> P = Matrix<double>::Zero(pattern.D.rows, rank);
  Matrix<double> Lt = Matrix<double>::Zero(pattern.D.cols, rank);
  for (Index i = 0; i < fit.P.rows(); ++i) P.row(pattern.rows[i]) = fit.P.row(i);
  for (Index j = 0; j < fit.Lt.rows(); ++j) Lt.row(pattern.cols[j]) = fit.Lt.row(j);
  options.init_P = view(P);
  options.init_L = view(Lt).transposed();
  return exact_nmf(pattern, rank, options);
}

NmfFit anchored_fit(const Pattern& pattern, Index rank, const NmfOptions& options,
                    const NmfEstimate& estimate, const Vector<double>& roots) {
  const NmfFit& first = estimate.fit;
  RowMatrix<double> table;
  if (!estimate.table) table = product(first.P, first.Lt.transpose());
  const AnchoredData data(pattern, estimate.table ? *estimate.table : table, roots);
  // Columns in mixed units make the descent crawl, for gains far below the error of the anchors. So
  // its tolerance is then relative to all of the data.
  const bool has_mixed_units = estimate.table && estimate.model;
  const double floor = has_mixed_units ? 1 : kExactShare;
  NmfFit fit = exact_nmf(data.pattern(), rank, options_after(first.summary, options), floor);
  if (estimate.is_open && fit.summary.converged()) {
    // Where an exact table is not unique, the completion of lra may have no nonnegative factors.
    NmfFit free = released(pattern, fit, options);
    if (!is_wild(pattern, free)) return free;
  }
  data.summarise(first.summary, product(fit.P, fit.Lt.transpose()), fit.summary);
  return fit;
}

}  // namespace

NmfFit shrunk_nmf(const Pattern& pattern, Index rank, const NmfOptions& options) {
  require_memory("a shrunk nmf", kEntryCopies * ObservedEntries::bytes(pattern) +
                                     VariationalModel::bytes(pattern.D.rows, pattern.D.cols, rank));
  const MildPattern mild(pattern, [&] { return Vector<double>::Zero(pattern.D.cols); });
  NmfEstimator estimator(mild.pattern(), rank, options);
  NmfEstimate estimate = estimator.estimate();
  if (estimate.table || mild.differs()) {
    estimate.fit = anchored_fit(pattern, rank, options, estimate, estimator.units().roots);
    if (estimate.model) estimate.model->layout = ScoreModel::Layout::anchored;
  }
  if (estimate.model) estimate.fit.summary.score_model = estimate.model->packed();
  return std::move(estimate.fit);
}

}  // namespace orthofit
