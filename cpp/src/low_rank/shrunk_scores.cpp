// The scores of new rows for a fit that has a score model: see score_model.hpp.
//
// A fit that was shrunk gives each row its posterior mean, as it did its own rows. Any other fit
// fills the gaps with their posterior means, and then takes the best scores for the complete row.
#include "linalg/product.hpp"
#include "low_rank/anchors.hpp"
#include "low_rank/lra.hpp"
#include "low_rank/score_model.hpp"
#include "orthofit/compiled/regularised.hpp"

namespace orthofit {
namespace {

// With `continue_on_failure`, the scores of a row with no observation become NaN.
Outcome refuse_empty_rows(const Pattern& pattern, bool continue_on_failure, MatrixView<double> P) {
  Outcome outcome;
  for (Index i = 0; i < P.rows; ++i) {
    if (pattern.count_in_row(i) > 0) continue;
    map(P.row(i)).fill(kNan);
    if (continue_on_failure) continue;
    set_no_solution(outcome, "row ", i,
                    " has too few observations: none; pass on_failure=\"nan\" to give it NaN");
    break;
  }
  return outcome;
}

Matrix<double> kept_columns(MatrixView<const double> M, const Pattern& pattern) {
  Matrix<double> kept(M.rows, Index(pattern.cols.size()));
  for (Index j = 0; j < kept.cols(); ++j) kept.col(j) = map(M.col(pattern.cols[j]));
  return kept;
}

// P = (rows - 1 mean^T) L^T, for rows on the columns that are kept.
void project(RowMatrix<double> rows, const Pattern& pattern,
             const compiled::FittedModel<double>& fit, MatrixView<double> P) {
  rows.rowwise() -= kept_columns(as_column(fit.mean).transposed(), pattern).row(0);
  multiply_tall<double>(view(rows), view(kept_columns(fit.L, pattern)).transposed(), P);
}

// Nonnegative least squares for each row, on its observed entries.
Outcome nonnegative_scores(const Pattern& pattern, MatrixView<const double> L,
                           MatrixView<double> P) {
  std::vector<double> costs(P.rows);
  if (!has_weights(pattern.noise) && pattern.is_complete()) {
    return compiled::nnls(L.transposed(), pattern.D.transposed(), P.transposed(), costs.data());
  }
  RowMatrix<double> A(pattern.D.cols, L.rows), y(pattern.D.cols, 1);
  for (Index i = 0; i < P.rows; ++i) {
    check_interrupt();
    Index count = 0;
    for (const Index j : pattern.cols) {
      const double root = std::sqrt(pattern.weight(i, j));
      if (root == 0) continue;
      A.row(count) = root * map(L.col(j));
      y(count, 0) = root * pattern.D(i, j);
      ++count;
    }
    if (count == 0) continue;
    const Outcome outcome = compiled::nnls(view(A.topRows(count)), view(y.topRows(count)),
                                           as_column(P.row(i)), costs.data());
    if (!outcome.ok()) return outcome;
  }
  return {};
}

}  // namespace

Outcome shrunk_scores(MatrixView<const double> rows, const compiled::FittedModel<double>& fit,
                      const NoiseModel& noise, bool continue_on_failure, MatrixView<double> P) {
  Pattern pattern("new_rows", rows, noise);
  pattern.drop_columns(columns_without_model(fit.L, fit.mean));
  if (P.rows == 0 || P.cols == 0) return {};
  if (!is_shrunk(fit.score_model) && !pattern.has_gaps()) {
    return weighted_scores(rows, fit.L, fit.mean, noise, continue_on_failure, P);
  }

  const ScoreModel model(fit, pattern.cols);
  RowMatrix<double> fitted = model.fitted(model.scores(pattern, ModelForm::uncentred));
  if (model.layout == ScoreModel::Layout::variational && !is_correlated(noise)) {
    project(std::move(fitted), pattern, fit, P);
  } else {
    const AnchoredData data(pattern, fitted, model.units.roots);
    if (has_weights(noise)) {
      const Outcome outcome =
          weighted_scores(data.D(), fit.L, fit.mean, data.noise(), continue_on_failure, P);
      if (!outcome.ok()) return outcome;
    } else {
      project(kept_columns(data.D(), pattern), pattern, fit, P);
    }
  }
  return refuse_empty_rows(pattern, continue_on_failure, P);
}

Outcome compiled::nmf_scores(MatrixView<const double> rows, const FittedModel<double>& fit,
                             MatrixView<const double> weights, bool continue_on_failure,
                             MatrixView<double> P) {
  check_new_rows(rows.cols, fit);
  Pattern pattern("new_rows", rows, independent_noise(weights));
  pattern.drop_columns(columns_without_model(fit.L, fit.mean));
  if (P.rows == 0) return {};
  const bool needs_model = is_shrunk(fit.score_model) || pattern.has_gaps();
  Outcome outcome;
  if (fit.score_model.size == 0 || !needs_model) {
    outcome = nonnegative_scores(pattern, fit.L, P);
  } else {
    const ScoreModel model(fit, pattern.cols);
    const Posterior scores = model.scores(pattern, ModelForm::nonnegative);
    if (model.layout == ScoreModel::Layout::variational) {
      // The model has the components in the order of L, whose rows have unit norm.
      require(scores.rank() == P.cols, kUnsuitableModel);
      for (Index a = 0; a < P.cols; ++a) {
        const double norm = model.columns.means.col(a)
                                .cwiseProduct(model.units.spreads)
                                .cwiseQuotient(model.units.roots)
                                .stableNorm();
        map(P.col(a)) = scores.means.col(a) * norm * model.units.unit;
      }
    } else {
      const AnchoredData data(pattern, model.fitted(scores), model.units.roots);
      Pattern completed("new_rows", data.D(), data.noise());
      completed.drop_columns(columns_without_model(fit.L, fit.mean));
      outcome = nonnegative_scores(completed, fit.L, P);
    }
  }
  if (!outcome.ok()) return outcome;
  return refuse_empty_rows(pattern, continue_on_failure, P);
}

}  // namespace orthofit
