// The noise in the residual of a fit to a time series, as an autoregression, and the comparison of
// fits under such noise.
//
// The coefficients are Burg's estimate, pooled over the stretches between gaps and over records (de
// Waele and Broersen, 2000). The order is the one with the least Bayesian information criterion.
//
// Two fits of the same data are compared by their deviance, -2 log(likelihood), each under the
// noise that suits it best. A slow drift that one fit follows and the other leaves in its residual
// then counts as little as it does among other drifts of the noise.
#pragma once

#include <optional>

#include "optim/autoregression.hpp"
#include "orthofit/compiled/noise.hpp"

namespace orthofit {

// What a fit leaves of one record of one channel.
template <class S>
struct Residual {
  Vector<S> values;  // data - fit; anything where the weight is 0 or infinite
  // Optional. A sample whose weight is 0 or infinite shows nothing of the noise.
  VectorView<const double> weights;
  // Optional. A fit absorbs some of the noise, most of all at its own frequencies. These columns,
  // laid out like the values, give that part back: the sum of their outer products is the
  // covariance of the fitted values. They shape the coefficients, and are not in the deviance.
  Matrix<S> absorbed;
};

template <class S>
struct NoiseFit {
  Index order() const { return process.order(); }
  // The deviance with the penalty of the criterion, for a fit with this many real parameters beside
  // those of the noise.
  double criterion(double parameters) const;
  // For the caller, whose data at weight 1 is `unit` times that here. The levels allow for the
  // `parameters` of the fit; they are NaN if those leave no degree of freedom.
  FittedNoise model(double parameters, double unit) const;

  Autoregression<S> process;
  double samples = 0;          // the real numbers observed
  double squares = 0;          // the sum of the squared innovations
  double log_determinant = 0;  // the part of the deviance that is not from those squares
  double deviance = 0;  // up to a constant that depends on the samples and their weights alone
};

void check_noise_options(const NoiseOptions& options);

// The order that the options fix, if any.
std::optional<Index> given_noise_order(const NoiseOptions& options);

// The noise of one channel, from the residuals of its records. Without an order it chooses one,
// which takes little time if that is 0. A sum of squares below `rounding` is rounding error: it
// counts as `rounding` in the deviance, and as white. The real `parameters` of the fit leave less
// freedom for a chosen order.
template <class S>
NoiseFit<S> fit_noise(const std::vector<Residual<S>>& records, std::optional<Index> order,
                      double rounding, double parameters = 0);

// The same for white noise, from the weighted sum of squares of this many real numbers.
template <class S>
NoiseFit<S> white_noise(double squares, double samples, double rounding);

// The penalty of the Bayesian information criterion for k real parameters and N real numbers,
//
//   k log(N) N / (N - k).
//
// The last factor corrects it where the parameters use up much of a short record.
double criterion_penalty(double parameters, double samples);

// The data demands something that is not believed lightly, such as growth, if it lowers the
// deviance by more than this. It is the criterion's price for the four parameters of an
// oscillation: growth must be as evident as a mode must be to enter a fit at all.
inline double decisive_deviance(double samples) { return 4 * std::log(samples); }

// Evidence is plain, and needs no closer look, if it is this many times the decisive deviance.
// Chance does not reach that, even where a linearisation or a variance is out by a factor of two.
constexpr double kPlainEvidence = 4;

}  // namespace orthofit
