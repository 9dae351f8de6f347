// The shapes of a RegressionModel, and their checks. A model may come from a stored state, so
// nothing about it is taken on trust.
#pragma once

#include "base/checks.hpp"
#include "regression/design.hpp"

namespace orthofit {

inline Index columns_of_X(const RegressionModel& model) {
  return model.polynomial ? 1 : model.n - intercept_columns(model.intercept);
}

// The column of y that is the model's output j.
inline Index column_of(const RegressionModel& model, Index j) {
  return model.columns.empty() ? j : model.columns[j];
}

constexpr const char* kDamagedModel = "the stored model is damaged";

// Requires that the sizes of the model's arrays agree.
inline void check_model(const RegressionModel& model) {
  require(model.n > 0 && (model.intercept || !model.polynomial), kDamagedModel);
  const size_t n = model.n;
  const size_t k = model.outputs();
  const size_t columns = columns_of_X(model);
  const bool has_basis = model.scales.size() == columns && model.centres.size() == columns;
  const bool has_constants = model.constants.empty() || model.constants.size() == columns;
  const bool has_solution = k > 0 && model.x.size() == 2 * n * k && model.sizes.size() == n;
  const bool has_noise = model.deviation.size() == k && model.noise.size() == k;
  const bool has_test = model.f_statistic.empty() || model.f_statistic.size() == k;
  require(has_basis && has_constants && has_solution && has_noise && has_test, kDamagedModel);
  require(model.tested >= 0 && model.tested <= double(n), kDamagedModel);
  const bool has_n_rows =
      model.factor.size() % (2 * n) == 0 && model.factor.size() + model.kernel.size() == 2 * n * n;
  require(has_n_rows && (model.kernel.empty() || !model.is_well_conditioned), kDamagedModel);
}

// The number of columns of y, which the models must share out among them.
inline Index checked_output_count(const std::vector<RegressionModel>& models) {
  require(!models.empty(), kDamagedModel);
  Index count = 0;
  for (const RegressionModel& model : models) {
    check_model(model);
    const size_t listed = models.size() > 1 ? model.outputs() : 0;
    require(model.n == models[0].n && model.columns.size() == listed, kDamagedModel);
    count += model.outputs();
  }
  for (const RegressionModel& model : models) {
    for (const Index column : model.columns) require(column >= 0 && column < count, kDamagedModel);
  }
  return count;
}

}  // namespace orthofit
