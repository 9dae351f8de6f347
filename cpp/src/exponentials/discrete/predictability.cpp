#include "exponentials/discrete/predictability.hpp"

#include "exponentials/discrete/diagnostics.hpp"
#include "exponentials/discrete/subspace.hpp"
#include "kernels/elementary_table.hpp"
#include "linalg/triangle.hpp"
#include "optim/chi_squared.hpp"
#include "orthofit/compiled/exponentials.hpp"

namespace orthofit {
namespace {

// The work grows with the cube of the lags. Up to kQuickLags it is a small part of the search for
// the order. More are tried only if the fit has found nothing, or leaves a spectrum that is far
// from flat.
constexpr Index kQuickLags = 64;
// The recurrences are fitted to this many samples for each lag of the longest.
constexpr Index kRowsPerLag = 3;
// A statistic is significant if it exceeds this, on the scale of chi-squared with one degree of
// freedom. That is 3.5 standard deviations. A false alarm costs only time.
constexpr double kSignificant = 12;
// A fit has found nothing if it gains less than this many times the noise gain over a constant.
constexpr double kLeastFinding = 2;
// The flatness of the spectrum is judged on this many samples at most. They resolve the most modes
// that a fit may have.
constexpr Index kFlatnessSamples = 16 * ExponentialOptions::kMaxOrder;
// The periodogram of white noise is exponentially distributed. So the mean of its logarithm is
// below the logarithm of its mean by Euler's constant.
constexpr double kEulerConstant = 0.5772156649015329;
// The variance of that difference is about this over the number of frequencies: pi^2 / 6 - 1,
// doubled because the taper correlates neighbours.
constexpr double kFlatnessVariance = 1.3;

// By the ratio of the geometric to the arithmetic mean of the periodogram, under a Hann taper. Many
// tones leave deep troughs between them.
template <class S>
bool has_flat_spectrum(const Vector<S>& innovations) {
  const Index length = std::min(innovations.size(), kFlatnessSamples);
  const Eigen::ArrayXd phase = Eigen::ArrayXd::LinSpaced(length, 0, 1);
  Fft fft(length);
  fft.transform(innovations.head(length).array() * (phase * (1 - phase)).square());
  const Index bins = is_complex<S> ? fft.size() : fft.size() / 2;
  const Eigen::ArrayXd power = fft.re().head(bins).square() + fft.im().head(bins).square();
  Eigen::ArrayXd logarithms(bins);
  kernel_table<kernels::ElementaryTable>().log(power.data(), bins, logarithms.data());
  const double excess = std::log(power.mean()) - logarithms.mean() - kEulerConstant;
  const double frequencies = double(length * kRealsPerScalar<S>) / 2;
  return !(excess > std::sqrt(kSignificant * kFlatnessVariance / frequencies));
}

template <class S>
bool has_found_nothing(const Signal<S>& signal, const PoleFit<S>& fit) {
  const double gain = cost_of_poles(signal, Poles{Complex(1)}) - fit.cost();
  return gain < kLeastFinding * noise_gain(signal, fit);
}

// Compares the recurrences of up to `longest` lags with the innovations of a fit, and keeps the one
// of most surprise in `best`.
template <class S>
void try_recurrences(const Vector<S>& series, const Vector<S>& innovations, Index longest,
                     Predictability& best) {
  const Index rows = std::min(series.size() - longest, kRowsPerLag * longest);
  Triangle<S> hankel(longest + 1, 0);
  hankel.add_in_parallel({series.data(), rows, longest + 1, 1, 1});
  for (Index lags = 1; lags <= longest; ++lags) {
    const double variance = innovations.segment(lags, rows).squaredNorm() / double(rows);
    const double error = abs2(hankel.R()(lags, lags)) / double(rows - lags);
    const double share = std::max(error / variance, abs2(kEpsilon));
    if (!(share < 1)) continue;
    const double freedom = double((rows - lags) * kRealsPerScalar<S>);
    const double evidence = 2 * chi_squared_surprise(share, freedom);
    if (!(evidence > std::max(best.surprise, kSignificant))) continue;
    best.lags = lags;
    best.gain = -double(series.size() * kRealsPerScalar<S>) * std::log(share);
    best.surprise = evidence;
  }
}

}  // namespace

template <class S>
Predictability predictability(const Signal<S>& signal, const PoleFit<S>& fit,
                              const Autoregression<S>& noise) {
  const Vector<S> series = completed_series(signal, GapFilling::mean, &fit.projection());
  Vector<S> innovations = series - fit.projection().fitted(signal, 0);
  InnovationFilter<S>(noise, signal.length, {}).apply(innovations);

  Index longest = std::min((signal.length - 1) / 2, ExponentialOptions::kMaxOrder);
  const bool is_costly = longest > kQuickLags;
  if (is_costly && has_flat_spectrum(innovations) && !has_found_nothing(signal, fit)) {
    longest = kQuickLags;
  }
  Predictability best;
  try_recurrences(series, innovations, longest, best);
  // Shorter recurrences can be judged on more samples than the longest leaves them.
  const Index well_judged = signal.length / (kRowsPerLag + 1);
  if (well_judged > 0 && well_judged < longest) {
    try_recurrences(series, innovations, well_judged, best);
  }
  return best;
}

template Predictability predictability(const Signal<double>&, const PoleFit<double>&,
                                       const Autoregression<double>&);
template Predictability predictability(const Signal<Complex>&, const PoleFit<Complex>&,
                                       const Autoregression<Complex>&);

}  // namespace orthofit
