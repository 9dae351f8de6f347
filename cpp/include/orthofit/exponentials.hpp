// Sums of damped exponentials, on Eigen vectors of double or std::complex<double>. The model, the
// options and the summary are described in compiled/exponentials.hpp.
#pragma once

#include "orthofit/compiled/exponentials.hpp"
#include "orthofit/detail/eigen.hpp"

namespace orthofit {

// Each has a row for each signal, and a column for each step.
template <class Scalar>
struct Forecast {
  RowMajorOf<Scalar> mean, lower, upper;
};

namespace detail {

template <class Scalar>
Forecast<Scalar> forecast_of(const std::vector<FittedSignal>& fits, MatrixView<const Scalar> w,
                             Index steps, double level, const ExponentialOptions& options) {
  ForecastTask<Scalar> task{fits,  w,    {}, options.t, options.noise == NoiseKind::poisson,
                            steps, level};
  task.weights = {options.weights.data, w.rows, options.weights.size, 0, options.weights.stride};
  Forecast<Scalar> result;
  for (auto* part : {&result.mean, &result.lower, &result.upper})
    part->resize(w.rows, steps < 0 ? 0 : steps);
  compiled::forecast(task, {result.mean.data(), result.lower.data(), result.upper.data()});
  return result;
}

}  // namespace detail

template <class Scalar>
struct ExponentialFit : ExponentialSummary {
  VectorOf<Scalar> approx;  // at every sample, gaps included

  Index order() const { return Index(poles.size()); }

  // The fit at any times, in the record or beyond it.
  template <class Derived>
  VectorOf<Scalar> predict(const Eigen::MatrixBase<Derived>& times) const {
    VectorOf<Scalar> values(times.size());
    compiled::predict(model, view_of(detail::stored(times)), values.data());
    return values;
  }

  // The next samples, with bounds that hold each with the probability `level`. `w` and the options
  // are those that were fitted.
  template <class Derived>
  Forecast<Scalar> forecast(const Eigen::MatrixBase<Derived>& w, Index steps, double level = 0.95,
                            const ExponentialOptions& options = {}) const {
    return detail::forecast_of<Scalar>({{model, noise, poles}},
                                       as_column(view_of(detail::stored(w))).transposed(), steps,
                                       level, options);
  }
};

// The cost and the descent are those of all the signals together.
template <class Scalar>
struct SharedExponentialFit : IterationSummary {
  // Their modes differ only in amplitude and phase.
  std::vector<ExponentialSummary> signals;
  RowMajorOf<Scalar> approx;

  // As ExponentialFit::forecast.
  template <class Derived>
  Forecast<Scalar> forecast(const Eigen::MatrixBase<Derived>& W, Index steps, double level = 0.95,
                            const ExponentialOptions& options = {}) const {
    std::vector<FittedSignal> fits;
    for (const ExponentialSummary& one : signals) fits.push_back({one.model, one.noise, one.poles});
    return detail::forecast_of<Scalar>(fits, matrix_view(detail::stored(W)), steps, level, options);
  }
};

// Fits `order` exponentials to w, in which NaN is a gap. Without an order it chooses one.
template <class Derived>
auto fit_exponentials(const Eigen::MatrixBase<Derived>& w, std::optional<Index> order = {},
                      const ExponentialOptions& options = {}) {
  ExponentialFit<typename Derived::Scalar> fit;
  fit.approx.resize(w.size());
  static_cast<ExponentialSummary&>(fit) =
      compiled::fit_exponentials(view_of(detail::stored(w)), order, options, fit.approx.data());
  return fit;
}

// Fits all the rows of W with the same poles. The weights of the options serve for every row.
template <class Derived>
auto fit_shared_exponentials(const Eigen::MatrixBase<Derived>& W, std::optional<Index> order = {},
                             const ExponentialOptions& options = {}) {
  SharedExponentialFit<typename Derived::Scalar> fit;
  fit.signals.resize(W.rows());
  fit.approx.resize(W.rows(), W.cols());
  const auto keep = [&](Index row, const ExponentialSummary& summary) {
    fit.signals[row] = summary;
  };
  static_cast<IterationSummary&>(fit) = compiled::fit_shared_exponentials(
      matrix_view(detail::stored(W)), {}, order, options, {}, fit.approx.data(), keep);
  return fit;
}

// The modes of the signal that starts with `initial` and goes on by `predictor`.
template <class DP, class DI>
auto from_linear_prediction(const Eigen::MatrixBase<DP>& predictor,
                            const Eigen::MatrixBase<DI>& initial, const Sampling& sampling = {}) {
  ExponentialFit<typename DP::Scalar> fit;
  static_cast<ExponentialSummary&>(fit) = compiled::from_linear_prediction(
      view_of(detail::stored(predictor)), view_of(detail::stored(initial)), sampling);
  fit.approx = initial;
  return fit;
}

using compiled::to_linear_prediction;

}  // namespace orthofit
