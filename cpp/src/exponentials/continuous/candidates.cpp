#include "exponentials/continuous/candidates.hpp"

#include "base/orders.hpp"
#include "base/threads.hpp"
#include "base/weights.hpp"
#include "exponentials/discrete/poles.hpp"
#include "linalg/fft.hpp"
#include "linalg/product.hpp"

namespace orthofit {
namespace {

// Neighbours on the grid of rates differ by a factor of 1.6, and share 95 % of their gain. They are
// projected this many at a time, which bounds the memory on a long record.
constexpr double kRateSpacing = 0.5;
constexpr Index kRatesAtOnce = 24;
// A column with less than this share of its square outside the basis is taken to be in it.
constexpr double kLeastNewShare = 1e-12;

// The envelopes of the periodograms have the rates 0, and kSlowestEnvelope times the powers of
// kEnvelopeRatio, as in discrete/scan.cpp. Each needs kLeastWindow samples.
constexpr double kSlowestEnvelope = 4;
constexpr double kEnvelopeRatio = 5;
constexpr Index kLeastWindow = 4;
// Uneven samples resolve frequencies beyond their mean Nyquist frequency, up to that of their
// closer pairs. The lower quartile of the steps is taken for those, which is the step of an even
// grid with gaps. But the scan goes at most kMostNyquists times as far as the mean, which bounds
// its work.
constexpr double kMostNyquists = 32;
// The transform has this many frequencies in each resolution cell.
constexpr Index kScanOversampling = 2;

ScanWindow window_for(const ModalSetting& setting, double rate, Index first) {
  const double* const tau = setting.tau.data();
  const double* begin = tau + first;
  const double* end = tau + setting.length();
  if (rate > 0) end = std::upper_bound(begin, end, *begin + kTimeConstants / rate);
  if (rate < 0) begin = std::lower_bound(begin, end, 1 + kTimeConstants / rate);
  ScanWindow window{rate, begin - tau, end - begin, end[-1] - *begin, setting.nyquist()};
  if (setting.is_even || window.count < 2) return window;
  std::vector<double> steps(window.count - 1);
  for (size_t k = 0; k < steps.size(); ++k) steps[k] = begin[k + 1] - begin[k];
  const auto quartile = steps.begin() + steps.size() / 4;
  std::nth_element(steps.begin(), quartile, steps.end());
  const double mean_step = window.duration / double(steps.size());
  window.highest_turns = 0.5 / std::max(*quartile, mean_step / kMostNyquists);
  return window;
}

// The positions of the entries above both their neighbours, by falling height.
std::vector<Index> highest_peaks(const Vector<double>& heights, Index count) {
  std::vector<Index> peaks;
  for (Index k = 0; k < heights.size(); ++k) {
    const double left = k > 0 ? heights[k - 1] : 0;
    const double right = k + 1 < heights.size() ? heights[k + 1] : 0;
    if (!(heights[k] > left && heights[k] >= right)) continue;
    const auto is_lower = [&](Index other) { return heights[other] < heights[k]; };
    peaks.insert(std::find_if(peaks.begin(), peaks.end(), is_lower), k);
    if (Index(peaks.size()) > count) peaks.pop_back();
  }
  return peaks;
}

// The shift from k to the vertex of the parabola through a peak and its neighbours.
double vertex_shift(const Vector<double>& heights, Index k) {
  if (k == 0 || k + 1 == heights.size()) return 0;
  return (heights[k + 1] - heights[k - 1]) /
         (2 * (2 * heights[k] - heights[k - 1] - heights[k + 1]));
}

// The power of the residuals under the envelope of a window, at evenly spaced frequencies.
class DampedPeriodogram {
 public:
  DampedPeriodogram(const ModalSetting& setting, const ScanWindow& window)
      : setting_(setting),
        window_(window),
        step_(setting.is_even ? setting.tau[1] : 0.25 / window.highest_turns),
        fft_(kScanOversampling * (Index(window.duration / step_) + 2)),
        highest_(std::min(fft_.size() / 2, Index(window.highest_turns / spacing() + 0.5))),
        lowest_(setting.is_complex ? -highest_ : 0),
        power_(Vector<double>::Zero(highest_ - lowest_ + 1)) {
    const auto tau = setting.tau.segment(window.first, window.count).array();
    const double peak = window.rate < 0 ? 1 : tau[0];
    envelope_ = (-window.rate * (tau - peak)).exp();
    positions_ = (tau - tau[0]) / step_;
  }

  double turns_at(double position) const { return (position + double(lowest_)) * spacing(); }

  // `weighted` is the residual of a channel times its weights.
  void add(const double* weighted, VectorView<const double> weights) {
    double energy = 0;
    for (Index k = 0; k < window_.count; ++k) {
      energy += weight_of(weights, window_.first + k) * abs2(envelope_[k]);
    }
    if (!(energy > 0)) return;
    fft_.re().setZero();
    fft_.im().setZero();
    spread(weighted, fft_.re().data());
    if (setting_.is_complex) spread(weighted + setting_.length(), fft_.im().data());
    fft_.transform();
    const auto squares = (fft_.re().square() + fft_.im().square()) * (1 / energy);
    power_.head(-lowest_).array() += squares.tail(-lowest_);
    power_.tail(highest_ + 1).array() += squares.head(highest_ + 1);
  }

  // Spreading in straight lines has damped the power by sinc^4, which is undone to second order.
  Vector<double> power() const {
    if (setting_.is_even) return power_;
    const double radians = kPi / double(fft_.size());
    const auto angles = Eigen::ArrayXd::LinSpaced(power_.size(), double(lowest_) * radians,
                                                  double(highest_) * radians);
    return power_.array() / (1 - angles.square() / 6).square().square();
  }

 private:
  double spacing() const { return 1 / (step_ * double(fft_.size())); }

  void spread(const double* samples, double* grid) const {
    for (Index k = 0; k < window_.count; ++k) {
      const Index cell = Index(positions_[k]);
      const double value = envelope_[k] * samples[window_.first + k];
      const double share = positions_[k] - double(cell);
      grid[cell] += (1 - share) * value;
      grid[cell + 1] += share * value;
    }
  }

  const ModalSetting& setting_;
  const ScanWindow window_;
  const double step_;  // of the grid
  Fft fft_;
  const Index highest_, lowest_;  // the bins that are kept
  Vector<double> power_;
  Eigen::ArrayXd envelope_, positions_;
};

// Whether two candidates are on one peak of the spectrum.
bool share_a_peak(const Exponent& a, const Exponent& b) {
  const double narrower = std::min(std::abs(a.rate), std::abs(b.rate));
  return a.has_sine == b.has_sine && std::abs(a.turns - b.turns) < 0.5 + narrower / (4 * kPi);
}

}  // namespace

std::vector<ScanWindow> scan_windows(const ModalSetting& setting, Index first) {
  std::vector<ScanWindow> windows = {window_for(setting, 0, first)};
  const auto add_envelopes = [&](double sign, double fastest) {
    for (double rate = kSlowestEnvelope; rate < fastest; rate *= kEnvelopeRatio) {
      const ScanWindow window = window_for(setting, sign * rate, first);
      if (window.count < kLeastWindow) return;
      windows.push_back(window);
    }
  };
  if (setting.may_decay()) add_envelopes(1, setting.fastest_decay);
  if (setting.may_grow()) add_envelopes(-1, setting.fastest_growth);
  return windows;
}

Exponents rate_grid(const Exponent& mode, double spacing, Index multiple) {
  const double low = std::asinh(mode.least_rate);
  const double width = std::asinh(mode.most_rate) - low;
  const Index count = multiple * block_count(Index(width / spacing) + 1, multiple);
  Exponents grid(count, mode);
  for (Index k = 0; k < count; ++k) {
    grid[k].rate = std::sinh(low + width * (double(k) + 0.5) / double(count));
  }
  return grid;
}

Index first_observed(const Channels& channels) {
  Index first = 0;
  while (channels.weights.size() > 0 && channels.weights.row(first).maxCoeff() == 0) ++first;
  return first;
}

CandidateScan::CandidateScan(const ModalFit& fit)
    : fit_(fit), setting_(fit.setting()), weighted_(fit.residual()) {
  const Channels& channels = fit.channels();
  for (Index j = 0; channels.weights.size() > 0 && j < channels.count(); ++j) {
    weighted_.col(j).array() *= map(channels.weights_of(j)).array();
  }
}

Vector<double> CandidateScan::gains_of(const Exponents& modes, const Matrix<double>& basis) const {
  const Matrix<double> X = mode_columns(setting_, modes);
  Matrix<double> overlaps = adjoint_product(weighted_, X);
  if (setting_.is_nonnegative) overlaps = overlaps.cwiseMax(0.0);
  const Index n = basis.cols();
  Vector<double> gains = Vector<double>::Zero(Index(modes.size()));
  Vector<double> norms(n + X.cols());
  for (const AmplitudeFit::Group& group : fit_.descent().amplitudes().groups) {
    Triangle<double> triangle(n, X.cols());
    triangle.add(view(basis), view(X), fit_.channels().weights_of(group.first));
    triangle.column_norms(norms.data());
    for (Index i = 0; i < X.cols(); ++i) {
      const double outside = triangle.rss()[i];
      if (!(outside > kLeastNewShare * abs2(norms[n + i]))) continue;
      const double squares = overlaps.col(i).segment(group.first, group.Z.cols()).squaredNorm();
      gains[i / modes[0].columns()] += squares / outside;
    }
  }
  return gains;
}

std::vector<ModeCandidate> CandidateScan::along_rates(const Exponent& mode) const {
  const Exponents grid = rate_grid(mode, kRateSpacing);
  const Matrix<double> basis = fit_.descent().columns(Slopes::omitted).X;
  Vector<double> gains(Index(grid.size()));
  for (Index first = 0; first < gains.size(); first += kRatesAtOnce) {
    const Index count = std::min(kRatesAtOnce, gains.size() - first);
    const auto begin = grid.begin() + first;
    gains.segment(first, count) = gains_of({begin, begin + count}, basis);
  }
  std::vector<ModeCandidate> found;
  for (const Index k : highest_peaks(gains, gains.size())) found.push_back({grid[k], gains[k]});
  return found;
}

// In a real signal a pair gains twice what each of its members does. The two ends of its spectrum
// are real poles, of which the decays have a scan of their own.
void CandidateScan::add_oscillations(const ScanWindow& window, Index count,
                                     std::vector<ModeCandidate>& found) const {
  DampedPeriodogram periodogram(setting_, window);
  InterruptPacer pacer;
  for (Index j = 0; j < weighted_.cols(); ++j) {
    pacer.count(window.count);
    periodogram.add(&weighted_(0, j), fit_.channels().weights_of(j));
  }
  Vector<double> gains = periodogram.power();
  if (!setting_.is_complex) {
    if (setting_.is_even && setting_.may_decay()) {
      found.push_back({setting_.held_mode(window.rate, setting_.nyquist()), gains.tail(1)[0]});
    }
    gains *= 2;
    gains[0] = 0;
  }
  for (const Index k : highest_peaks(gains, count)) {
    const double turns = periodogram.turns_at(double(k) + vertex_shift(gains, k));
    found.push_back({setting_.oscillation(window.rate, turns), gains[k]});
  }
}

std::vector<ModeCandidate> CandidateScan::best(Index count) const {
  std::vector<ModeCandidate> all;
  if (setting_.may_oscillate()) {
    for (const ScanWindow& window : scan_windows(setting_, first_observed(fit_.channels()))) {
      add_oscillations(window, count, all);
    }
  }
  const Index oscillations = Index(all.size());
  if (setting_.may_decay()) {
    const std::vector<ModeCandidate> decays = along_rates(setting_.decay(0));
    all.insert(all.end(), decays.begin(), decays.begin() + std::min(count, Index(decays.size())));
  }

  std::vector<ModeCandidate> kept;
  Exponents peaks;
  const auto loss = [&](Index i) { return -all[i].gain / double(setting_.order_of(all[i].mode)); };
  for (const Index i : order_by(Index(all.size()), loss)) {
    const auto is_rival = [&](const Exponent& peak) { return share_a_peak(peak, all[i].mode); };
    if (i < oscillations) {
      if (Index(peaks.size()) == count || std::any_of(peaks.begin(), peaks.end(), is_rival))
        continue;
      peaks.push_back(all[i].mode);
    }
    kept.push_back(all[i]);
  }
  return kept;
}

}  // namespace orthofit
