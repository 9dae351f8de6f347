#include "optim/autoregression.hpp"

#include "base/buffer.hpp"
#include "base/checks.hpp"
#include "base/dispatch.hpp"
#include "base/threads.hpp"
#include "kernels/autoregression_table.hpp"
#include "linalg/product.hpp"
#include "linalg/views.hpp"

namespace orthofit {

template <class S>
Autoregression<S>::Autoregression(const std::vector<S>& reflections) {
  const Index p = Index(reflections.size());
  predictors_.setZero(p, p);
  for (Index j = 0; j < p; ++j) {
    const S k = reflections[j];
    for (Index i = 0; i < j; ++i) {
      predictors_(i, j) = predictors_(i, j - 1) - k * conj(predictors_(j - 1 - i, j - 1));
    }
    predictors_(j, j) = k;
  }
  variances_.resize(p);
  for (Index j = p - 1; j >= 0; --j) {
    variances_[j] = prediction_variance(j + 1) / (1 - abs2(reflections[j]));
  }
}

// Levinson's recursion, backward.
template <class S>
Autoregression<S> Autoregression<S>::with_coefficients(Vector<S> a) {
  std::vector<S> reflections(a.size());
  for (Index j = a.size() - 1; j >= 0; --j) {
    reflections[j] = a[j];
    const Vector<S> longer = a;
    for (Index i = 0; i < j; ++i) {
      a[i] = (longer[i] + longer[j] * conj(longer[j - 1 - i])) / (1 - abs2(longer[j]));
    }
  }
  return Autoregression(reflections);
}

template <class S>
Vector<S> Autoregression<S>::predictor(Index lags) const {
  if (lags == 0) return {};
  return predictors_.col(lags - 1).head(lags);
}

template <class S>
double Autoregression<S>::spectrum(double angle) const {
  const Complex delay = std::polar(1.0, -angle);
  Complex prediction = 0;
  for (Index i = order() - 1; i >= 0; --i) {
    prediction = (prediction + predictors_(i, order() - 1)) * delay;
  }
  return 1 / abs2(1.0 - prediction);
}

// The last of the Yule-Walker equations of each order gives the next autocovariance.
template <class S>
Vector<S> Autoregression<S>::autocovariances() const {
  Vector<S> gamma = Vector<S>::Zero(order() + 1);
  gamma[0] = prediction_variance(0);
  for (Index k = 1; k <= order(); ++k) {
    for (Index i = 0; i < k; ++i) gamma[k] += predictors_(i, k - 1) * gamma[k - 1 - i];
  }
  return gamma;
}

template <class S>
InnovationFilter<S>::InnovationFilter(const Autoregression<S>& process, Index length,
                                      VectorView<const double> weights)
    : process_(process), coefficients_(process.coefficients()), weights_(weights) {
  const Index p = process.order();
  if (p == 0) return;
  // The covariance of the errors in the estimates of the last p samples, the latest first.
  Matrix<S> covariance = Matrix<S>::Zero(p, p);
  Index known = p;  // the samples since the last gap
  InterruptPacer pacer;
  const Index end = weights ? length : std::min(length, p);
  for (Index t = 0; t < end; ++t) {
    const bool has_uncertain_past = known < p;
    if (t < p || has_uncertain_past || !is_observed(t)) {
      steps_.push_back(advance(t, has_uncertain_past, covariance));
      pacer.count(p * p);
    }
    known = is_observed(t) ? known + 1 : 0;
  }
}

template <class S>
bool InnovationFilter<S>::is_observed(Index t) const {
  return !weights_ || (weights_[t] > 0 && weights_[t] < kInfinity);
}

// The first p samples are predicted from as many as there are, which makes the start stationary.
template <class S>
typename InnovationFilter<S>::KalmanStep InnovationFilter<S>::advance(Index t,
                                                                      bool has_uncertain_past,
                                                                      Matrix<S>& covariance) {
  const Index p = process_.order();
  const Index lags = std::min(t, p);
  const Vector<S> start = t < p ? process_.predictor(t) : Vector<S>();
  const Vector<S>& a = t < p ? start : coefficients_;
  ShortBuffer<S> cross;  // the covariance of those errors with the prediction's
  cross.assign_zeros(p);
  for (Index j = 0; j < lags; ++j) {
    for (Index i = 0; i < p; ++i) cross[i] += covariance(i, j) * conj(a[j]);
  }
  double from_the_past = 0;
  for (Index j = 0; j < lags; ++j) from_the_past += std::real(a[j] * cross[j]);
  const double variance = process_.prediction_variance(lags) + std::max(from_the_past, 0.0);

  KalmanStep step{t, 1 / std::sqrt(variance), {}};
  const bool is_seen = is_observed(t);
  if (is_seen) log_determinant_ += std::log(variance);
  if (is_seen && has_uncertain_past) step.gain = map_array(cross.data(), p) / variance;
  // The samples move back by one place. An observation corrects them, and has no error itself.
  for (Index j = p - 1; j > 0; --j) {
    const S correction = is_seen ? conj(cross[j - 1]) / variance : S(0);
    for (Index i = p - 1; i > 0; --i) {
      covariance(i, j) = covariance(i - 1, j - 1) - cross[i - 1] * correction;
    }
  }
  covariance(0, 0) = is_seen ? 0 : variance;
  for (Index i = 1; i < p; ++i) {
    covariance(i, 0) = is_seen ? S(0) : cross[i - 1];
    covariance(0, i) = conj(covariance(i, 0));
  }
  return step;
}

template <class S>
void InnovationFilter<S>::convolve(const Vector<S>& series, Index begin, Index end,
                                   Vector<S>& result) const {
  const Index p = process_.order();
  if (end == begin) return;
  kernel_table<kernels::AutoregressionTable<S>>().prediction_errors(
      &series[p + begin], end - begin, coefficients_.data(), p, &result[begin]);
}

// A gap in `series` takes its prediction, which the samples after it then correct.
template <class S>
void InnovationFilter<S>::take_step(const KalmanStep& step, Index first, Vector<S>& series,
                                    Vector<S>& result) const {
  const Index p = process_.order();
  const Index now = p + step.t - first;
  const Vector<S> start = step.t < p ? process_.predictor(step.t) : Vector<S>();
  const Vector<S>& a = step.t < p ? start : coefficients_;
  S prediction = 0;
  for (Index i = 0; i < a.size(); ++i) prediction += a[i] * series[now - 1 - i];
  if (!is_observed(step.t)) {
    series[now] = prediction;
    result[step.t - first] = 0;
    return;
  }
  const S error = series[now] - prediction;
  for (Index i = 0; i < step.gain.size(); ++i) series[now - 1 - i] += step.gain[i] * error;
  result[step.t - first] = error * step.scale;
}

template <class S>
void InnovationFilter<S>::apply(Index first, MatrixView<S> rows, Matrix<S>& memory) const {
  const Index p = process_.order();
  if (p == 0 || rows.rows == 0) return;
  if (first == 0) memory.setZero(p, rows.cols);
  const Index count = rows.rows;
  const auto is_before = [](const KalmanStep& step, Index t) { return step.t < t; };
  const auto first_step = std::lower_bound(steps_.begin(), steps_.end(), first, is_before);
  const auto last_step = std::lower_bound(first_step, steps_.end(), first + count, is_before);

  Vector<double> roots;
  if (weights_) roots = map(weights_.segment(first, count)).cwiseSqrt();
  Vector<S> series(p + count);
  Vector<S> result(count);
  for (Index j = 0; j < rows.cols; ++j) {
    series.head(p) = memory.col(j);
    const VectorView<S> column = rows.col(j);
    if (column.stride == 1) {
      std::copy_n(column.data, count, &series[p]);
    } else {
      for (Index t = 0; t < count; ++t) series[p + t] = column[t];
    }
    if (weights_) series.tail(count).array() *= roots.array();
    Index done = 0;
    for (auto step = first_step; step != last_step; ++step) {
      convolve(series, done, step->t - first, result);
      take_step(*step, first, series, result);
      done = step->t - first + 1;
    }
    convolve(series, done, count, result);
    memory.col(j) = series.tail(p);
    if (!weights_ && column.stride == 1) {
      std::copy_n(result.data(), count, column.data);
      continue;
    }
    if (weights_) result.array() /= roots.array();
    for (Index t = 0; t < count; ++t) column[t] = is_observed(first + t) ? result[t] : column[t];
  }
}

// Beyond lag p the autocovariances obey the recurrence of the process, so the product of their
// series with 1 - a ends there.
template <class S>
ColouredGram<S>::ColouredGram(const Autoregression<S>& process, Index columns)
    : coefficients_(process.coefficients()),
      state_(RowMatrix<S>::Zero(process.order() + 1, kernels::padded(columns))),
      half_(Matrix<S>::Zero(columns, columns)) {
  Vector<S> lower = process.autocovariances();
  lower[0] /= 2;
  numerator_ = lower;
  for (Index k = 1; k <= process.order(); ++k) {
    for (Index i = 0; i < k; ++i) numerator_[k] -= coefficients_[i] * lower[k - 1 - i];
  }
}

template <class S>
void ColouredGram<S>::add(MatrixView<const S> rows) {
  RowMatrix<S> X(rows.rows, state_.cols());
  if (X.cols() > rows.cols) X.setZero();
  for (Index t = 0; t < rows.rows; ++t) {
    for (Index j = 0; j < rows.cols; ++j) X(t, j) = rows(t, j);
  }
  RowMatrix<S> filtered(X.rows(), X.cols());
  kernels::RecursiveFilter<S> filter;
  filter.order = coefficients_.size();
  filter.numerator = numerator_.data();
  filter.a = coefficients_.data();
  filter.rows = X.rows();
  filter.stride = X.cols();
  filter.X = X.data();
  filter.state = state_.data();
  filter.result = filtered.data();
  kernel_table<kernels::AutoregressionTable<S>>().recursive_filter(filter);
  multiply<S>(view(X.leftCols(rows.cols)).transposed(), view(filtered.leftCols(rows.cols)),
              out(half_), add_product().conjugated());
}

template class Autoregression<double>;
template class Autoregression<Complex>;
template class InnovationFilter<double>;
template class InnovationFilter<Complex>;
template class ColouredGram<double>;
template class ColouredGram<Complex>;

}  // namespace orthofit
