#include "exponentials/discrete/lobe_scan.hpp"

#include <array>

#include "linalg/gram_schmidt.hpp"
#include "linalg/pivoted_qr.hpp"
#include "linalg/product.hpp"

namespace orthofit {
namespace {

// Frequencies in each resolution cell, enough to interpolate the height of a peak.
constexpr Index kOversampling = 4;
// A column of unit norm adds nothing to Q if its distance from the span of the others is at most
// this, which is about sqrt(epsilon).
constexpr double kDependentLobe = 1e-8;
// This share of a^H a is taken to lie outside Q, so that a mode within Q gains 0 and not 0 / 0.
constexpr double kLeastNovelty = 1e-9;
// The basis, its QR factorisation and Q are held together.
constexpr double kBasisCopies = 3;

struct Peak {
  double height;
  double bin;  // need not be whole
};

bool is_higher(const Peak& a, const Peak& b) {
  if (a.height != b.height) return a.height > b.height;
  return a.bin > b.bin;
}

// The peak near f[2], which is at `bin` and is the highest of five evenly spaced values. A parabola
// through three finds its place. Neighbouring lobes differ so little that its height needs
// Stirling's interpolation formula, in the central differences of all five.
Peak interpolated_peak(const std::array<double, 5>& f, Index bin) {
  const double first = (f[3] - f[1]) / 2;
  const double second = f[3] - 2 * f[2] + f[1];
  const double third = (f[4] - f[0]) / 2 - 2 * first;
  const double fourth = f[4] - 2 * f[2] + f[0] - 4 * second;
  const double shift = -first / second;
  const double higher_terms = (abs2(shift) - 1) * (third / 6 + shift * fourth / 24);
  Peak peak;
  peak.height = f[2] + shift * (first + shift * second / 2 + higher_terms);
  peak.bin = double(bin) + shift;
  return peak;
}

// The spectrum of a complex signal is periodic. That of a real one ends in the two real poles,
// which are not peaks.
template <class S>
std::vector<Peak> highest_peaks(const Eigen::ArrayXd& gains, Index count) {
  const Index bins = gains.size();
  const auto at = [&](Index k) {
    if (!is_complex<S>) return gains[std::clamp<Index>(k, 0, bins - 1)];
    if (k < 0) return gains[k + bins];
    return gains[k < bins ? k : k - bins];
  };
  const Index margin = is_complex<S> ? 0 : 1;
  std::vector<Peak> peaks;
  for (Index k = margin; k < bins - margin; ++k) {
    const bool is_peak = gains[k] > at(k - 1) && gains[k] >= at(k + 1);
    if (!is_peak) continue;
    peaks.push_back(interpolated_peak({at(k - 2), at(k - 1), gains[k], at(k + 1), at(k + 2)}, k));
  }
  const auto last = peaks.begin() + std::min(count, Index(peaks.size()));
  std::partial_sort(peaks.begin(), last, peaks.end(),
                    [](const Peak& a, const Peak& b) { return is_higher(a, b); });
  peaks.erase(last, peaks.end());
  return peaks;
}

}  // namespace

template <class S>
typename LobeScan<S>::Part LobeScan<S>::observed_part(const Record<S>& record) {
  Part part;
  for (Index t = 0; t < record.length; ++t) {
    if (record.weight(t) > 0) part.times.push_back(t);
  }
  const Index count = Index(part.times.size());
  part.root_weights.resize(count);
  part.residual.resize(count);
  for (Index i = 0; i < count; ++i) {
    const Index t = part.times[i];
    part.root_weights[i] = std::sqrt(std::min(kHeaviestNoisySample, record.weight(t)));
    part.residual[i] = part.root_weights[i] * record.values[t];
  }
  return part;
}

template <class S>
void LobeScan<S>::remove_held_modes(const std::vector<Cluster<S>>& clusters, Index length,
                                    Part& part) {
  const Index count = Index(part.times.size());
  if (clusters.empty() || count == 0) return;
  const Basis<S> basis(clusters, length, PoleDerivatives::included);
  // Only a fit that leaves a doubt about its lobes comes here, so no entry point counts this.
  require_memory("the search among side lobes",
                 kBasisCopies * sizeof(S) * double(count) * double(basis.columns()));
  Matrix<S> B(count, basis.columns());
  Index row = 0;
  basis.each_chunk(0, length, [&](Index first, MatrixView<const S> chunk) {
    for (; row < count && part.times[row] < first + chunk.rows; ++row) {
      B.row(row) = part.root_weights[row] * map(chunk.row(part.times[row] - first));
    }
  });
  for (auto column : B.colwise()) column.normalize();
  const PivotedQr<S> qr(B, B.cols(), std::min(count, B.cols()), kDependentLobe);
  part.Q = qr.apply_Q(Matrix<S>::Identity(count, qr.steps()));
  project_out<S>(view(part.Q), out(part.residual));
}

template <class S>
LobeScan<S>::LobeScan(const Signal<S>& signal, const Poles& held) : length_(signal.length) {
  const std::vector<Cluster<S>> clusters = make_clusters<S>(held, length_);
  for (const Record<S>& record : signal.records) {
    Part& part = parts_.emplace_back(observed_part(record));
    remove_held_modes(clusters, record.length, part);
    cost_ += part.residual.squaredNorm();
  }
}

// With P = I - Q Q^H, let G = a^H P a and b = a^H r, so that a alone gains |b|^2 / G. In a real
// signal, a and conj(a) join together. With H = a^H P conj(a), they gain
//
//   2 (G |b|^2 - Re(conj(H) b^2)) / (G^2 - |H|^2).
template <class S>
Eigen::ArrayXd LobeScan<S>::gains_of(const Part& part, double rate, Fft& fft) const {
  const Index bins = distinct_bins<S>(fft);
  const Index count = part.root_weights.size();
  const Index largest_at = rate > 0 ? length_ - 1 : 0;
  Eigen::ArrayXd envelope(count);  // |a|
  for (Index i = 0; i < count; ++i) {
    envelope[i] = part.root_weights[i] * std::exp(rate * double(part.times[i] - largest_at));
  }
  const double energy = envelope.square().sum();

  // Puts a^H v in `re` and `im`, with a at `harmonic` times the frequency of each bin.
  const auto correlate = [&](const auto& v, Index harmonic = 1) {
    fft.re().setZero();
    fft.im().setZero();
    for (Index i = 0; i < count; ++i) {
      fft.re()[harmonic * part.times[i]] = envelope[i] * std::real(v[i]);
      fft.im()[harmonic * part.times[i]] = envelope[i] * std::imag(v[i]);
    }
    fft.transform();
  };
  const auto re = fft.re().head(bins);
  const auto im = fft.im().head(bins);

  Eigen::ArrayXd G = Eigen::ArrayXd::Constant(bins, (1 + kLeastNovelty) * energy);
  Eigen::ArrayXd H_re, H_im;
  if constexpr (!is_complex<S>) {
    constexpr Index kSecondHarmonic = 2;
    correlate(envelope, kSecondHarmonic);
    H_re = re;
    H_im = im;
  }
  for (Index j = 0; j < part.Q.cols(); ++j) {
    correlate(part.Q.col(j));
    G -= re.square() + im.square();
    if constexpr (!is_complex<S>) {
      H_re -= re.square() - im.square();
      H_im -= 2 * re * im;
    }
  }

  correlate(part.residual);
  Eigen::ArrayXd gains = (re.square() + im.square()) / G;
  if constexpr (!is_complex<S>) {
    const Eigen::ArrayXd cross = H_re * (re.square() - im.square()) + 2 * H_im * re * im;
    const Eigen::ArrayXd pairs = 2 * (G * (re.square() + im.square()) - cross) /
                                 (G.square() - H_re.square() - H_im.square());
    gains.segment(1, bins - 2) = pairs.segment(1, bins - 2);  // the ends are real poles
  }
  return gains.isFinite().select(gains, 0.0);
}

template <class S>
std::vector<Candidate> LobeScan<S>::candidates(double rate, Index count) const {
  Fft fft(kOversampling * length_);
  Eigen::ArrayXd gains = gains_of(parts_[0], rate, fft);
  for (size_t i = 1; i < parts_.size(); ++i) gains += gains_of(parts_[i], rate, fft);

  const double modulus = std::exp(rate);
  std::vector<Candidate> best;
  for (const Peak& peak : highest_peaks<S>(gains, count)) {
    best.push_back({pole_at_bin(modulus, peak.bin, fft), peak.height});
  }
  if constexpr (!is_complex<S>) {
    best.push_back({modulus, gains[0]});
    best.push_back({-modulus, gains[gains.size() - 1]});
  }
  return best;
}

template class LobeScan<double>;
template class LobeScan<Complex>;

}  // namespace orthofit
