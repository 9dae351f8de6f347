#include "exponentials/discrete/scan.hpp"

namespace orthofit {
namespace {

// The rates of the envelopes are 0, and +-kSlowestDecay / length times the powers of kRateRatio,
// below kFastestRate. Every rate in that range is then within a factor of sqrt(5) of one that is
// tried, which shows 85 % of its gain. A mode that is faster still is nearly a single sample.
constexpr double kSlowestDecay = 4;
constexpr double kRateRatio = 5;
constexpr double kFastestRate = 2;

// The frequencies of a transform in each resolution cell. The peaks of damped modes are wide, and
// need no padding. Those of steady modes are narrow, and are found on a finer grid still where no
// other rate is tried.
constexpr Index kDampedOversampling = 1;
constexpr Index kSteadyOversampling = 2;
constexpr Index kUndampedOversampling = 4;

// A peak reaches |rate| / 2 + kSteadyPeakWidth / length to each side, in radians a sample. For a
// steady mode that is about half a resolution cell.
constexpr double kSteadyPeakWidth = 3;

// A residual with no peak still needs a candidate. Its modulus and angle are arbitrary.
constexpr double kFallbackModulus = 0.9;
constexpr double kFallbackAngle = 1;

// exp(rate t) / its largest value, for t < count. Each step doubles the samples that are done.
Eigen::ArrayXd envelope(Index count, double rate) {
  Eigen::ArrayXd values(count);
  values[0] = 1;
  for (Index done = 1; done < count; done *= 2) {
    const Index more = std::min(done, count - done);
    values.segment(done, more) = values.head(more) * std::exp(-std::abs(rate) * double(done));
  }
  if (rate > 0) values.reverseInPlace();
  return values;
}

// The gain at any bin of a periodic spectrum.
double& gain_at(Eigen::ArrayXd& gains, Index bin) {
  const Index n = gains.size();
  return gains[(bin % n + n) % n];
}

// The vertex of the parabola through the peak at bin k and its two neighbours.
double interpolated_bin(Eigen::ArrayXd& gains, Index k) {
  const double left = gain_at(gains, k - 1);
  const double right = gain_at(gains, k + 1);
  const double curvature = 2 * gains[k] - left - right;
  const double shift = curvature > 0 ? (right - left) / (2 * curvature) : 0;
  return double(k) + shift;
}

// Sets the peak at bin k to zero, with its slopes down to the trough on each side.
void clear_peak(Eigen::ArrayXd& gains, Index k) {
  for (const Index side : {-1, 1}) {
    double previous = gains[k];
    for (Index bin = k + side;; bin += side) {
      double& gain = gain_at(gains, bin);
      const bool is_falling = gain > 0 && gain < previous;
      if (!is_falling) break;
      previous = gain;
      gain = 0;
    }
  }
  gains[k] = 0;
}

}  // namespace

// The best candidates so far, by falling gain, and the best real pole of each sign.
template <class S>
class ResidualScan<S>::Shortlist {
 public:
  Shortlist(Index capacity, Index length) : capacity_(capacity), length_(length) {}

  Index capacity() const { return capacity_; }

  bool has_room_for(double gain) const {
    return gain > 0 && (Index(best_.size()) < capacity_ || gain > best_.back().gain);
  }

  // Of two candidates on one peak, only the better stays.
  void offer(const Candidate& offered) {
    auto other = best_.begin();
    while (other != best_.end()) {
      if (are_apart(offered.pole, other->pole)) {
        ++other;
        continue;
      }
      if (other->gain >= offered.gain) return;
      other = best_.erase(other);
    }
    const auto is_worse = [&](const Candidate& candidate) { return candidate.gain < offered.gain; };
    best_.insert(std::find_if(best_.begin(), best_.end(), is_worse), offered);
    if (Index(best_.size()) > capacity_) best_.pop_back();
  }

  void offer_real_poles(double modulus, double positive_gain, double negative_gain) {
    if (positive_gain > positive_.gain) positive_ = {modulus, positive_gain};
    if (negative_gain > negative_.gain) negative_ = {-modulus, negative_gain};
  }

  // Gives up the list, which is never empty.
  std::vector<Candidate> take(double fallback_modulus) {
    if (best_.empty()) best_.push_back({std::polar(fallback_modulus, kFallbackAngle), 0});
    if (!is_complex<S>) best_.insert(best_.end(), {positive_, negative_});
    return std::move(best_);
  }

 private:
  static constexpr double kBelowAnyGain = -1;

  double peak_width(Complex pole) const {
    const double rate = std::log(abs2(pole)) / 2;
    return std::abs(rate) / 2 + kSteadyPeakWidth / double(length_);
  }

  bool are_apart(Complex a, Complex b) const {
    const double angle = std::abs(std::arg(a * std::conj(b)));
    return angle > std::min(peak_width(a), peak_width(b));
  }

  Index capacity_;
  Index length_;  // of the record
  std::vector<Candidate> best_;
  Candidate positive_{kPlaceholderPole, kBelowAnyGain};
  Candidate negative_{-kPlaceholderPole, kBelowAnyGain};
};

template <class S>
ResidualScan<S>::ResidualScan(const Signal<S>& signal, const Projection<S>& fit)
    : length_(signal.length),
      weighted_residuals_(signal.records.size()),
      weights_(signal.records.size()) {
  for (size_t i = 0; i < signal.records.size(); ++i) {
    const Record<S>& record = signal.records[i];
    Vector<S>& r = weighted_residuals_[i];
    if (fit.order > 0) {
      r = fit.fitted(signal, i);
      r = record.data() - r;
    } else {
      r = record.data();
    }
    if (!record.weights) continue;
    Vector<double>& v = weights_[i];
    v = Eigen::Map<const Vector<double>>(record.weights, record.length)
            .cwiseMin(kHeaviestNoisySample);
    // The fit may overflow in a gap, where a product with the weight would be NaN.
    r = (v.array() > 0).select(v.asDiagonal() * r, S(0));
  }
}

template <class S>
void ResidualScan<S>::add_gains(const Window& window, Fft& fft, Eigen::ArrayXd& gains) const {
  const Index bins = gains.size();
  for (size_t i = 0; i < weighted_residuals_.size(); ++i) {
    const Vector<S>& r = weighted_residuals_[i];
    const Vector<double>& v = weights_[i];
    const Index available = r.size() - window.offset;
    const Index count = std::min(window.length, available);
    if (count <= 0) continue;
    const Index first = window.rate > 0 ? available - count : window.offset;
    const Eigen::ArrayXd shape = envelope(count, window.rate);
    const double energy = v.size() > 0 ? (shape.square() * v.segment(first, count).array()).sum()
                                       : shape.square().sum();
    if (!(energy > 0)) continue;
    fft.transform(r.segment(first, count).array() * shape);
    gains += (fft.re().head(bins).square() + fft.im().head(bins).square()) * (1 / energy);
  }
}

template <class S>
void ResidualScan<S>::scan(double rate, Index oversampling, Shortlist& shortlist) const {
  Window window;
  window.rate = rate;
  window.length = length_;
  if (rate != 0) window.length = std::min(length_, Index(kTimeConstants / std::abs(rate)) + 2);
  Fft fft(oversampling * window.length);
  Eigen::ArrayXd gains = Eigen::ArrayXd::Zero(distinct_bins<S>(fft));
  add_gains(window, fft, gains);

  const double modulus = std::exp(rate);
  if constexpr (!is_complex<S>) {
    // The two ends of the spectrum are real poles. Between them, a pair gains twice what each of
    // its members does.
    const Index nyquist = gains.size() - 1;
    shortlist.offer_real_poles(modulus, gains[0], gains[nyquist]);
    gains[0] = 0;
    gains[nyquist] = 0;
    gains *= 2;
  }
  for (Index found = 0; found < shortlist.capacity(); ++found) {
    const double peak = gains.maxCoeff();
    if (!shortlist.has_room_for(peak)) return;
    const Index k = std::find(gains.begin(), gains.end(), peak) - gains.begin();
    shortlist.offer({pole_at_bin(modulus, interpolated_bin(gains, k), fft), peak});
    clear_peak(gains, k);
  }
}

template <class S>
std::vector<Candidate> ResidualScan<S>::candidates(Index count, double largest_modulus) const {
  Shortlist shortlist(count, length_);
  scan(0, kSteadyOversampling, shortlist);
  for (double rate = kSlowestDecay / double(length_); rate < kFastestRate; rate *= kRateRatio) {
    scan(-rate, kDampedOversampling, shortlist);
    if (std::exp(rate) <= largest_modulus) scan(rate, kDampedOversampling, shortlist);
  }
  return shortlist.take(kFallbackModulus);
}

template <class S>
std::vector<Candidate> ResidualScan<S>::undamped_candidates(Index count) const {
  constexpr double kUnitModulus = 1;
  Shortlist shortlist(count, length_);
  scan(0, kUndampedOversampling, shortlist);
  return shortlist.take(kUnitModulus);
}

template <class S>
double ResidualScan<S>::undamped_bytes(Index length) {
  return Fft::bytes(kUndampedOversampling * length);
}

template <class S>
double ResidualScan<S>::gain_bound(Index segment) const {
  Fft fft(segment);
  Eigen::ArrayXd gains = Eigen::ArrayXd::Zero(fft.size());
  Window window;
  window.length = segment;
  for (; window.offset < length_; window.offset += segment) add_gains(window, fft, gains);
  return double(kOrderOfOscillation<S>) * gains.maxCoeff();
}

template class ResidualScan<double>;
template class ResidualScan<Complex>;

}  // namespace orthofit
