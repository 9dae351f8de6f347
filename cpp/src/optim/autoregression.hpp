// A stationary autoregressive process of order p,
//
//   e(t) = a_1 e(t - 1) + ... + a_p e(t - p) + innovation(t),
//
// and the filters that go with it. All variances here are multiples of that of the innovations.
//
// The process is given by its reflection coefficients k_1, ..., k_p, of modulus below 1. From them
// Levinson's recursion gives the best predictor of each order, and so the autocovariances.
#pragma once

#include <vector>

#include "linalg/causal_filter.hpp"

namespace orthofit {

template <class S>
class Autoregression {
 public:
  Autoregression() = default;  // white noise
  explicit Autoregression(const std::vector<S>& reflections);
  // The process with the coefficients a_1, ..., a_p, which must be stationary.
  static Autoregression with_coefficients(Vector<S> a);

  Index order() const { return predictors_.cols(); }
  // The coefficients of the best prediction from the last `lags` samples, for lags <= order().
  Vector<S> predictor(Index lags) const;
  // The variance of the error of that prediction. With no lags it is that of the process.
  double prediction_variance(Index lags) const { return lags < order() ? variances_[lags] : 1; }
  // a_1, ..., a_p
  Vector<S> coefficients() const { return predictor(order()); }
  // The power at this angle per sample. It is 1 for white noise.
  double spectrum(double angle) const;
  // E e(t) conj(e(t - k)), for k = 0, ..., order().
  Vector<S> autocovariances() const;

 private:
  Matrix<S> predictors_;      // column j starts with the predictor of j + 1 lags
  Vector<double> variances_;  // by the number of lags
};

// The filter that takes a record of the process, which may have gaps, to its innovations: the
// errors of predicting each observed sample from all those before it, scaled to one variance. They
// are independent, so least squares on filtered data and a filtered model is generalised least
// squares. The filter is a convolution, except at the start and within p samples of a gap, where it
// is a Kalman filter.
template <class S>
class InnovationFilter final : public CausalFilter<S> {
 public:
  // The samples whose weight is 0 or infinite are not observations of the process. The filter
  // leaves them as they are. The others hold e(t) / sqrt(weight), and are taken to
  // innovation(t) / sqrt(weight). Weights are optional, and must outlive it.
  InnovationFilter(const Autoregression<S>& process, Index length,
                   VectorView<const double> weights);

  // The sum of the logarithms of the variances of the predictions' errors, before scaling.
  double log_determinant() const { return log_determinant_; }

  using CausalFilter<S>::apply;
  void apply(Index first, MatrixView<S> rows, Matrix<S>& memory) const override;

 private:
  // A sample at which the filter is not the convolution.
  struct KalmanStep {
    Index t;
    double scale;    // 1 / the standard deviation of the prediction's error
    Vector<S> gain;  // how that error corrects the p samples before; empty if they are all known
  };

  bool is_observed(Index t) const;
  KalmanStep advance(Index t, bool has_uncertain_past, Matrix<S>& covariance);
  // In these two, `series` starts p samples before the sample `first`, and `result` at it.
  void convolve(const Vector<S>& series, Index begin, Index end, Vector<S>& result) const;
  void take_step(const KalmanStep& step, Index first, Vector<S>& series, Vector<S>& result) const;

  Autoregression<S> process_;
  Vector<S> coefficients_;
  VectorView<const double> weights_;
  std::vector<KalmanStep> steps_;  // by rising time
  double log_determinant_ = 0;
};

// The covariance X^H Gamma X of the sums X^H e over one record, where Gamma is the Toeplitz
// covariance matrix of the process. It is the middle factor of the covariance of a least-squares
// estimate in coloured noise. The rows of X come in chunks, in order, and are 0 in gaps.
template <class S>
class ColouredGram {
 public:
  ColouredGram(const Autoregression<S>& process, Index columns);

  void add(MatrixView<const S> rows);
  Matrix<S> matrix() const { return half_ + half_.adjoint(); }

 private:
  // The lower triangle of Gamma, with half its diagonal, is the filter numerator / (1 - a).
  Vector<S> numerator_;
  Vector<S> coefficients_;
  RowMatrix<S> state_;  // of that filter, for each column
  Matrix<S> half_;      // X^H (that triangle) X
};

}  // namespace orthofit
