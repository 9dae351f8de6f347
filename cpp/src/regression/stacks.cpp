// The two levels at which a regression is a stack: its groups of rows, and within each the sets of
// columns of y that have the same gaps.
#include "base/orders.hpp"
#include "base/stack.hpp"
#include "regression/problem.hpp"
#include "regression/statistics.hpp"

namespace orthofit {
namespace {

// A fit costs about kFitOperations, and kOperationsPerProduct for each product of two entries of a
// row. A robust one costs kRobustFits of those. All are empirical.
double fit_operations(const RegressionProblem& problem, Index rows) {
  constexpr double kFitOperations = 2e4;
  constexpr double kOperationsPerProduct = 2;
  constexpr double kRobustFits = 20;
  const double n = double(problem.kind.n + 1);
  const double plain = kFitOperations + kOperationsPerProduct * double(rows) * n * n;
  return problem.options.robust.is_robust() ? kRobustFits * plain : plain;
}

class ColumnSetSolver final : public StackSolver {
 public:
  ColumnSetSolver(const RegressionProblem& problem, const Sample& sample,
                  MatrixView<double> residuals, RegressionColumns& results)
      : problem_(problem),
        sample_(sample),
        sets_(sample.column_sets()),
        residuals_(residuals),
        results_(results),
        fits_(sets_.size()),
        statuses_(sets_.size()) {}

  void run(const StackOptions& given) {
    const Index k = residuals_.cols, count = Index(sets_.size());
    StackPlan plan;
    plan.count = count;
    plan.operations = fit_operations(problem_, residuals_.rows);
    plan.statuses = statuses_.data();
    StackOptions options;
    options.continue_on_failure = given.continue_on_failure;
    options.name_of = [](Index) { return std::string(); };  // each message names its column
    if (given.progress) options.progress = [&](Index done) { given.progress(done * k / count); };
    set_outcome(results_, solve_stack(*this, plan, options));

    results_.statuses.resize(k);
    for (Index set = 0; set < count; ++set) {
      for (const Index column : sets_[set]) results_.statuses[column] = statuses_[set];
      take_fit(std::move(fits_[set]), results_);
    }
    if (count == 1) results_.models[0].columns.clear();
  }

  Outcome solve(Index set) const override {
    const std::vector<Index>& columns = sets_[set];
    RowMatrix<double> own(residuals_.rows, columns.size());
    sample_.with_columns(columns, [&](const ColumnSample& part) {
      fits_[set] = fit_columns(problem_, part, out(own), results_);
    });
    for (Index j = 0; j < own.cols(); ++j) map(residuals_.col(columns[j])) = own.col(j);
    return fits_[set];
  }

  void blank(Index set) const override {
    fits_[set].model = report_failure(problem_.kind, sets_[set], results_);
    for (const Index column : sets_[set]) map(residuals_.col(column)).setConstant(kNan);
  }

  static void take_fit(ColumnsFit fit, RegressionColumns& results) {
    if (results.ambiguous_columns.empty()) results.ambiguous_columns = std::move(fit.ambiguous);
    results.models.push_back(std::move(fit.model));
  }

 private:
  const RegressionProblem& problem_;
  const Sample& sample_;
  const std::vector<std::vector<Index>> sets_;
  const MatrixView<double> residuals_;
  RegressionColumns& results_;
  mutable std::vector<ColumnsFit> fits_;
  std::vector<Status> statuses_;
};

// Among the first `few` rows, it goes by those that any group or column can use. Returns their
// number.
Index look_for_intercept(RegressionProblem& problem, MatrixView<const double> y, Index few) {
  const MatrixView<const double> X = problem.X.middle_rows(0, few);
  Vector<double> is_usable(few);
  for (Index i = 0; i < few; ++i) {
    const bool has_y = !map(y.row(i)).array().isNaN().all();
    const bool has_X = !has_nonfinite_entry(X.middle_rows(i, 1));
    is_usable[i] = has_y && has_X && has_weight(problem.weights, i);
  }
  const Index count = Index(is_usable.sum());
  if (count > 0)
    problem.look_for_own_intercept(ColumnRanges(X, vector_view(is_usable), count), count);
  return count;
}

// The intercept is the same for all the groups. Mostly the first rows show that X has none.
void look_for_intercept_of_stack(RegressionProblem& problem, MatrixView<const double> y) {
  constexpr Index kFirstRows = 100;
  if (problem.kind.polynomial) return;
  if (y.rows > kFirstRows) {
    RegressionProblem first = problem;
    if (look_for_intercept(first, y, kFirstRows) > 1 && !first.has_own_intercept) return;
  }
  look_for_intercept(problem, y, y.rows);
}

// Without groups, all the rows are one.
class GroupFitSolver final : public StackSolver {
 public:
  GroupFitSolver(const RegressionProblem& problem, MatrixView<const double> y,
                 const StackOptions& options, MatrixView<double> residuals)
      : problem_(problem),
        groups_(problem.options.groups),
        y_(y),
        options_(options),
        residuals_(residuals),
        parts_(groups_ ? groups_->count() : 1),
        statuses_(parts_.size()) {
    within_.continue_on_failure = options.continue_on_failure;
    if (!groups_) within_.progress = options.progress;
  }

  RegressionColumns run() {
    const Index count = Index(parts_.size());
    RegressionColumns all = empty_results(problem_.kind.n, count * y_.cols);
    if (problem_.options.robust.is_robust()) all.inliers.resize(y_.rows * y_.cols);
    inliers_ = {all.inliers.data(), y_.rows, y_.cols, y_.cols, 1};
    map(residuals_).setConstant(kNan);

    StackPlan plan;
    plan.count = count;
    plan.operations = fit_operations(problem_, rows_per_problem(groups_, y_.rows));
    plan.statuses = statuses_.data();
    plan.groups = groups_;
    StackOptions options = options_;
    if (!groups_) options.progress = {};
    set_outcome(all, solve_stack(*this, plan, options));
    for (Index group = 0; all.ok() && group < count; ++group) append(group, all);
    if (all.models.size() == 1) all.models[0].columns.clear();
    return all;
  }

  Outcome solve(Index group) const override {
    const GroupRows<double> X(problem_.X, groups_, group);
    const GroupRows<double> y(y_, groups_, group);
    const GroupRows<double> weights(problem_.weights, groups_, group);
    const GroupRows<Index> clusters(problem_.clusters, groups_, group);
    RegressionProblem own = problem_;
    own.X = X.matrix();
    own.weights = weights.vector();
    own.clusters = clusters.vector();
    const Sample sample(own, y.matrix(), options_.continue_on_failure);
    RowMatrix<double> residuals(own.X.rows, y_.cols);
    RegressionColumns& part = parts_[group];
    part = fit_rows(own, sample, within_, out(residuals));

    const Index k = y_.cols;
    for (Index j = 0; part.ok() && j < k; ++j) {
      write_by_row(groups_, group, residuals_.col(j), [&](Index i) { return residuals(i, j); });
      if (part.inliers.empty()) continue;
      write_by_row(groups_, group, inliers_.col(j),
                   [&](Index i) { return part.inliers[i * k + j]; });
    }
    return part;
  }

  void blank(Index group) const override {
    RegressionColumns& part = parts_[group];
    part = empty_results(problem_.kind.n, y_.cols);
    part.models = {report_failure(problem_.kind, natural_order(y_.cols), part)};
    part.statuses.assign(y_.cols, statuses_[group]);
  }

 private:
  // Column j of group g becomes column g k + j.
  void append(Index group, RegressionColumns& all) {
    RegressionColumns& part = parts_[group];
    const Index k = y_.cols, first = group * k, width = Index(all.sigma.size());
    const auto place = [&](const auto& own, auto& whole) {
      for (Index i = 0; i * k < Index(own.size()); ++i) {
        std::copy_n(&own[i * k], k, &whole[i * width + first]);
      }
    };
    place(part.coef, all.coef);
    place(part.std_errors, all.std_errors);
    place(part.sigma, all.sigma);
    place(part.r2, all.r2);
    place(part.rss, all.rss);
    place(part.rank, all.rank);
    place(part.count, all.count);
    all.statuses.resize(width);
    place(part.statuses, all.statuses);
    if (all.ambiguous_columns.empty()) all.ambiguous_columns = part.ambiguous_columns;
    for (RegressionModel& model : part.models) {
      if (model.columns.empty()) model.columns = natural_order(k);
      for (Index& column : model.columns) column += first;
      all.models.push_back(std::move(model));
    }
  }

  const RegressionProblem& problem_;
  const Groups* const groups_;
  const MatrixView<const double> y_;
  const StackOptions& options_;
  StackOptions within_;
  const MatrixView<double> residuals_;
  MatrixView<char> inliers_;
  mutable std::vector<RegressionColumns> parts_;
  std::vector<Status> statuses_;
};

}  // namespace

RegressionColumns fit_stack(RegressionProblem problem, MatrixView<const double> y,
                            const StackOptions& options, MatrixView<double> residuals) {
  look_for_intercept_of_stack(problem, y);
  return GroupFitSolver(problem, y, options, residuals).run();
}

RegressionColumns fit_rows(const RegressionProblem& problem, const Sample& sample,
                           const StackOptions& options, MatrixView<double> residuals) {
  const Index k = residuals.cols;
  RegressionColumns results = empty_results(problem.kind.n, k);
  if (problem.options.robust.is_robust()) results.inliers.resize(residuals.rows * k);
  if (sample.has_one_column_set()) {
    ColumnsFit fit = fit_columns(problem, sample.all_columns(), residuals, results);
    set_outcome(results, fit);
    ColumnSetSolver::take_fit(std::move(fit), results);
    if (options.progress) options.progress(k);
  } else {
    ColumnSetSolver(problem, sample, residuals, results).run(options);
  }
  sample.mark_incomplete_rows(residuals);
  return results;
}

}  // namespace orthofit
