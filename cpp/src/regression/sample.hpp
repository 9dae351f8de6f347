// The observations that count in a regression: the caller's rows, without those that are missing or
// have weight 0.
#pragma once

#include <vector>

#include "base/weights.hpp"
#include "regression/design.hpp"

namespace orthofit {

// What messages call the regressors.
inline const char* regressor_name(const RegressionModel& model) {
  return model.polynomial ? "t" : "X";
}

inline void require_finite_regressors(const RegressionModel& model, MatrixView<const double> X) {
  if (model.polynomial) {
    require_finite_vectors(regressor_name(model), X);
  } else {
    require_finite(regressor_name(model), X);
  }
}

// It refers to the caller's arrays unless it has to drop rows, or to look for missing ones.
class Sample {
 public:
  // The shapes have been checked. This checks the entries, except those of cov.
  Sample(const RegressionModel& model, MatrixView<const double> all_X,
         VectorView<const double> all_y, const RegressionOptions& options)
      : X(all_X), y(all_y), weights(options.weights), cov(options.cov) {
    const Index m = X.rows;
    std::vector<bool> missing(m, false);
    if (options.drop_missing) zero_missing_rows(missing);
    require_finite_regressors(model, X);
    require_finite("y", y);
    check_weights("weights", weights, m);
    if (!weights && !options.drop_missing) return;

    std::vector<Index> kept;
    kept.reserve(m);
    for (Index i = 0; i < m; ++i) {
      if (!missing[i] && has_weight(weights, i)) kept.push_back(i);
    }
    require(!kept.empty(), "no row is left: each is missing or has weight 0");
    if (Index(kept.size()) < m) keep_only(kept);
  }

  MatrixView<const double> X;
  VectorView<const double> y;
  VectorView<const double> weights;  // optional
  MatrixView<const double> cov;      // optional

 private:
  // Copies the data, with zeros for each row that has a NaN. The checks then pass over those rows,
  // and still name a bad entry by the caller's index.
  void zero_missing_rows(std::vector<bool>& missing) {
    X_ = map(X);
    y_ = map(y);
    if (weights) weights_ = map(weights);
    for (Index i = 0; i < X.rows; ++i) {
      const bool lacks_weight = weights && std::isnan(weights[i]);
      missing[i] = X_.row(i).hasNaN() || std::isnan(y[i]) || lacks_weight;
      if (!missing[i]) continue;
      X_.row(i).setZero();
      y_[i] = 0;
      if (weights) weights_[i] = 0;
    }
    X = view(X_);
    y = vector_view(y_);
    weights = vector_view(weights_);
  }

  // The rows are ascending, so each moves up, and this can work in place on a copy.
  void keep_only(const std::vector<Index>& rows) {
    const Index count = Index(rows.size());
    const bool has_copy = y_.size() > 0;
    if (!has_copy) {
      // Only weights of 0 lead here, so regression_bytes does not count this copy.
      require_memory("dropping rows", stored_problem_bytes(count, X.cols));
      X_.resize(count, X.cols);
      y_.resize(count);
      weights_.resize(count);
    }
    for (Index i = 0; i < count; ++i) {
      for (Index j = 0; j < X.cols; ++j) X_(i, j) = X(rows[i], j);
      y_[i] = y[rows[i]];
      if (weights) weights_[i] = weights[rows[i]];
    }
    X = view(X_).middle_rows(0, count);
    y = {y_.data(), count};
    if (weights) weights = {weights_.data(), count};
    if (cov) keep_covariance_of(rows);
  }

  void keep_covariance_of(const std::vector<Index>& rows) {
    const Index count = Index(rows.size());
    cov_.resize(count, count);
    for (Index i = 0; i < count; ++i) {
      for (Index j = 0; j < count; ++j) cov_(i, j) = cov(rows[i], rows[j]);
    }
    cov = view(cov_);
  }

  RowMatrix<double> X_, cov_;
  Vector<double> y_, weights_;
};

}  // namespace orthofit
