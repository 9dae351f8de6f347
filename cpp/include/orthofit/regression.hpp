// Linear and polynomial regression on Eigen matrices of double. See compiled/regression.hpp.
#pragma once

#include "orthofit/compiled/regression.hpp"
#include "orthofit/detail/eigen.hpp"
#include "orthofit/kernel_regression.hpp"  // with the spline, the rest of this topic
#include "orthofit/spline.hpp"

namespace orthofit {

struct Interval {
  Eigen::VectorXd lower, upper;
};

// For a polynomial, the X of a prediction is a column of abscissas.
struct RegressionResult : RegressionSummary {
  Eigen::VectorXd residuals;

  template <class DX>
  Eigen::VectorXd predict(const Eigen::MatrixBase<DX>& X) const {
    Eigen::VectorXd values(X.rows());
    compiled::predict(model, matrix_view(detail::stored(X)), values.data());
    return values;
  }

  template <class DX>
  Interval interval(const Eigen::MatrixBase<DX>& X, const IntervalOptions& options = {}) const {
    Eigen::VectorXd values(X.rows());
    Eigen::VectorXd half_widths(X.rows());
    compiled::predict(model, matrix_view(detail::stored(X)), values.data(), half_widths.data(),
                      options);
    return {values - half_widths, values + half_widths};
  }
};

// The result for a matrix y. Each prediction has an entry for each of its columns, or with
// groups, for each column of each group.
struct RegressionColumnsResult : RegressionColumns {
  struct Intervals {
    RowMajorOf<double> lower, upper;
  };

  RowMajorOf<double> residuals;

  // n x k
  RowMajorOf<double> p_values() const {
    RowMajorOf<double> values(coefficient_count(), width());
    compiled::p_values(models, by_columns_of_y(coef), by_columns_of_y(std_errors), values.data());
    return values;
  }

  struct Tests {
    Eigen::VectorXd adjusted_r2, f_statistic, f_p_value;
  };
  Tests tests() const {
    Tests found{Eigen::VectorXd(width()), Eigen::VectorXd(width()), Eigen::VectorXd(width())};
    compiled::model_tests(models, r2.data(), found.adjusted_r2.data(), found.f_statistic.data(),
                          found.f_p_value.data());
    return found;
  }

  // Column j has the n x n entries for column j of y.
  RowMajorOf<double> covariances() const {
    RowMajorOf<double> values(coefficient_count() * coefficient_count(), width());
    compiled::covariances(models, by_columns_of_y(std_errors), values.data());
    return values;
  }

  template <class DX>
  RowMajorOf<double> predict(const Eigen::MatrixBase<DX>& X) const {
    RowMajorOf<double> values(X.rows(), width());
    compiled::predict(models, matrix_view(detail::stored(X)), values.data());
    return values;
  }

  template <class DX>
  Intervals interval(const Eigen::MatrixBase<DX>& X, const IntervalOptions& options = {}) const {
    RowMajorOf<double> values(X.rows(), width());
    RowMajorOf<double> half_widths(X.rows(), width());
    compiled::predict(models, matrix_view(detail::stored(X)), values.data(), half_widths.data(),
                      options);
    return {values - half_widths, values + half_widths};
  }

 private:
  Index width() const { return Index(sigma.size()); }
  Index coefficient_count() const { return Index(coef.size()) / width(); }
  MatrixView<const double> by_columns_of_y(const std::vector<double>& entries) const {
    return {entries.data(), coefficient_count(), width(), width(), 1};
  }
};

namespace detail {

// The result of fit(y, residuals) for a vector, or of fit(y, residuals, stack) for a matrix.
template <class DY, class Fit>
auto regression_result(const Eigen::MatrixBase<DY>& y, [[maybe_unused]] const StackOptions& stack,
                       const Fit& fit) {
  if constexpr (DY::IsVectorAtCompileTime) {
    RegressionResult result;
    result.residuals.resize(y.size());
    static_cast<RegressionSummary&>(result) = fit(view_of(stored(y)), result.residuals.data());
    return result;
  } else {
    RegressionColumnsResult result;
    result.residuals.resize(y.rows(), y.cols());
    static_cast<RegressionColumns&>(result) =
        fit(matrix_view(stored(y)), output(result.residuals), stack);
    return result;
  }
}

}  // namespace detail

// These return a RegressionResult if y is a vector, and otherwise a RegressionColumnsResult. Only
// a matrix can be a stack.
template <class DX, class DY>
auto regress(const Eigen::MatrixBase<DX>& X, const Eigen::MatrixBase<DY>& y,
             const RegressionOptions& options = {}, const StackOptions& stack = {}) {
  return detail::regression_result(y, stack, [&](auto values, const auto&... others) {
    return compiled::regress(matrix_view(detail::stored(X)), values, options, others...);
  });
}

template <class DT, class DY>
auto polyfit(const Eigen::MatrixBase<DT>& t, const Eigen::MatrixBase<DY>& y, Index degree,
             const RegressionOptions& options = {}, const StackOptions& stack = {}) {
  return detail::regression_result(y, stack, [&](auto values, const auto&... others) {
    return compiled::polyfit(view_of(detail::stored(t)), values, degree, options, others...);
  });
}

}  // namespace orthofit
