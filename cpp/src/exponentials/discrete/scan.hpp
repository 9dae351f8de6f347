// Looks in the residual r of a fit for the modes that it lacks, by damped periodograms.
//
// With weights v, adding the mode a(t) = exp((rate + i omega) t) lowers the cost by the gain
//
//   |sum_t v(t) r(t) conj(a(t))|^2 / sum_t v(t) |a(t)|^2
//
// if nothing else moves. For each of a few rates, one FFT gives this at every frequency.
#pragma once

#include "exponentials/discrete/projection.hpp"
#include "linalg/fft.hpp"

namespace orthofit {

// A mode that could join a fit.
struct Candidate {
  Complex pole;
  double gain;  // the fall in cost
};

// Compares real poles fairly with pairs.
template <class S>
double gain_per_order(const Candidate& candidate) {
  return candidate.gain / double(order_of<S>(candidate.pole));
}

// The bins of a transform that hold distinct frequencies: for a real signal, those from 0 up to the
// Nyquist frequency.
template <class S>
Index distinct_bins(const Fft& fft) {
  return is_complex<S> ? fft.size() : fft.size() / 2 + 1;
}

// The pole at a bin of the transform, which need not be whole.
inline Complex pole_at_bin(double modulus, double bin, const Fft& fft) {
  return std::polar(modulus, 2 * kPi * bin / double(fft.size()));
}

template <class S>
class ResidualScan {
 public:
  // The fit may be empty.
  ResidualScan(const Signal<S>& signal, const Projection<S>& fit);

  // The `count` best poles at distinct frequencies, by falling gain. For a real signal, the best
  // positive and negative real pole follow. Growing modes are tried up to `largest_modulus`.
  std::vector<Candidate> candidates(Index count, double largest_modulus = kInfinity) const;
  // The same for poles on the unit circle, from a finer grid of frequencies.
  std::vector<Candidate> undamped_candidates(Index count) const;
  // About as large as the gain of any candidate. It sums the periodograms of segments of this
  // length, and so takes linear time.
  double gain_bound(Index segment) const;

  // The memory of the transform of undamped_candidates().
  static double undamped_bytes(Index length);

 private:
  // The samples of a record that one periodogram covers, under the envelope exp(rate t).
  struct Window {
    Index length = 0;  // at most
    Index offset = 0;  // from the start of the record, or from its end if rate > 0
    double rate = 0;
  };
  class Shortlist;

  // Adds the periodograms of all the records to `gains`.
  void add_gains(const Window& window, Fft& fft, Eigen::ArrayXd& gains) const;
  // Offers the peaks of one periodogram.
  void scan(double rate, Index oversampling, Shortlist& shortlist) const;

  Index length_;
  std::vector<Vector<S>> weighted_residuals_;  // v r, by record
  std::vector<Vector<double>> weights_;        // v, or empty where all are 1
};

}  // namespace orthofit
