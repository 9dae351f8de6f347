#include "exponentials/discrete/modes.hpp"

#include <numeric>

#include "base/orders.hpp"

namespace orthofit {
namespace {

// A pole coincides with others if its distances from them, in units of what the record resolves,
// multiply to less than this. Its amplitude would be about the reciprocal times the signal.
constexpr double kCoinciding = 1e-5;
// Nodes with distance < kShared * link share one series of terms, whose sum has no cancellation.
constexpr double kShared = 0.05;
// That series has this many more terms than nodes. Term k is of the order of (kShared link t)^k /
// k!, so the rest is negligible far beyond the 1 / link samples that the modes last.
constexpr Index kExtraTerms = 24;

// The entry below v[i], or 0 at the end.
Complex next_entry(const Vector<Complex>& v, Index i) {
  return i + 1 < v.size() ? v[i + 1] : Complex(0);
}

// In the next three functions, Y is the m x m matrix with the `chosen` nodes on its diagonal and
// ones below it. A polynomial p is held as the vector p(Y^T) e_m of its divided differences at
// those nodes.

// The numerator n = c^T N, by the three-term recurrence of the polynomials N. The recurrence starts
// from 1, so the result lacks a factor, which is the product of the subdiagonal of Z.
template <class S>
Vector<Complex> scaled_numerator(const Matrix<S>& Z, const S* c,
                                 const std::vector<Complex>& chosen) {
  const Index m = Index(chosen.size());
  const Index size = Z.rows();
  Vector<Complex> N = Vector<Complex>::Unit(m, m - 1);   // N_k
  Vector<Complex> neighbour = Vector<Complex>::Zero(m);  // N_(k + 1), which becomes N_(k - 1)
  Vector<Complex> numerator = Vector<Complex>::Zero(m);
  for (Index k = size - 1; k > 0; --k) {
    numerator += c[k] * N;
    const S superdiagonal_term = k + 1 < size ? -Z(k, k + 1) : S(0);
    for (Index i = 0; i < m; ++i) {
      neighbour[i] *= superdiagonal_term;
      neighbour[i] += (chosen[i] - Z(k, k)) * N[i] + next_entry(N, i);
      neighbour[i] /= std::real(Z(k, k - 1));
    }
    N.swap(neighbour);
  }
  numerator += c[0] * N;
  return numerator;
}

// Divides the polynomial `a` by z - root, by back substitution with Y^T - root I.
void divide_by_factor(Complex root, const std::vector<Complex>& chosen, Vector<Complex>& a) {
  for (Index i = a.size() - 1; i >= 0; --i) a[i] = (a[i] - next_entry(a, i)) / (chosen[i] - root);
}

// The part of the cluster's signal at the chosen nodes is a^T Y^t e_1, where a is the numerator
// divided by the factors of the other nodes.
template <class S>
Vector<Complex> partial_fraction(const Cluster<S>& cluster, const S* c,
                                 const std::vector<Complex>& chosen,
                                 const std::vector<Complex>& others) {
  Vector<Complex> a = scaled_numerator(cluster.Z, c, chosen);
  // The small factors and the small divisors alternate, so that nothing underflows.
  for (Index k = 1; k < cluster.size(); ++k) {
    a *= std::real(cluster.Z(k, k - 1));
    if (k <= Index(others.size())) divide_by_factor(others[k - 1], chosen, a);
  }
  return a;
}

// All the eigenvalues of the cluster's Z.
template <class S>
std::vector<Complex> nodes_of(const Cluster<S>& cluster) {
  Poles nodes;
  for (const Complex pole : cluster.poles) nodes.push_back(cluster.node(pole));
  return all_poles<S>(nodes);
}

// Appends the terms of unit * a^T Y^t e_1, by the series
//
//   Y^t = sum_k binomial(t, k) centre^(t - k) (Y - centre I)^k.
void append_series(Vector<Complex> a, const std::vector<Complex>& chosen, double unit,
                   bool backward, std::vector<ExponentialTerm>& terms) {
  const Index m = Index(chosen.size());
  const Complex centre = std::accumulate(chosen.begin(), chosen.end(), Complex()) / double(m);
  const Index count = m > 1 ? m + kExtraTerms : 1;
  for (Index k = 0; k < count; ++k) {
    ExponentialTerm& term = terms.emplace_back();
    term.pole = centre;
    term.coefficient = unit * a[0];
    term.power = k;
    term.backward = backward;
    for (Index i = 0; i < m; ++i) a[i] = (chosen[i] - centre) * a[i] + next_entry(a, i);
  }
}

// The residue at the node of a cluster that has one pole, or one pair whose members the record
// resolves. The states of such a pair are the real and the imaginary part of z^t.
template <class S>
std::optional<Complex> lone_residue(const Cluster<S>& cluster, const S* c) {
  if (cluster.size() == 1) return c[0];
  const bool is_resolved_pair =
      cluster.poles.size() == 1 && cluster.node(cluster.poles[0]).imag() >= cluster.link;
  if (!is_resolved_pair) return {};
  return Complex(std::real(c[0]), -std::real(c[1])) / 2.0;
}

// One series for each group of close nodes.
template <class S>
void append_terms(const Cluster<S>& cluster, const S* c, double unit,
                  std::vector<ExponentialTerm>& terms) {
  if (const std::optional<Complex> residue = lone_residue(cluster, c)) {
    const ExponentialTerm term{cluster.node(cluster.poles[0]), unit * *residue, /*power=*/0,
                               cluster.backward};
    terms.push_back(term);
    if (cluster.size() > 1)
      terms.push_back({conj(term.pole), conj(term.coefficient), term.power, term.backward});
    return;
  }
  const std::vector<Complex> nodes = nodes_of(cluster);
  const auto is_near = [&](Index i, Index j) {
    return abs2(nodes[i] - nodes[j]) < abs2(kShared * cluster.link);
  };
  const std::vector<Index> group = linked_groups(cluster.size(), is_near);
  const Index groups = 1 + *std::max_element(group.begin(), group.end());
  for (Index g = 0; g < groups; ++g) {
    std::vector<Complex> chosen, others;
    for (Index i = 0; i < cluster.size(); ++i) {
      std::vector<Complex>& destination = group[i] == g ? chosen : others;
      destination.push_back(nodes[i]);
    }
    append_series(partial_fraction(cluster, c, chosen, others), chosen, unit, cluster.backward,
                  terms);
  }
}

bool coincides(Complex node, const std::vector<Complex>& others, double link) {
  double distances = 1;
  for (const Complex other : others) distances *= std::min(1.0, std::abs(node - other) / link);
  return distances < kCoinciding;
}

// NaN if the node coincides with others.
template <class S>
Complex residue_at(const Cluster<S>& cluster, const S* c, Complex node) {
  if (const std::optional<Complex> residue = lone_residue(cluster, c)) return *residue;
  std::vector<Complex> others = nodes_of(cluster);
  others.erase(std::find(others.begin(), others.end(), node));
  if (coincides(node, others, cluster.link)) return kNan;
  return partial_fraction(cluster, c, {node}, others)[0];
}

template <class S>
Exponential exponential_of(const Cluster<S>& cluster, const S* c, Complex pole) {
  Exponential mode;
  mode.pole = pole;
  mode.z = cluster.node(pole);
  mode.backward = cluster.backward;
  // The two members of a pair add up to twice the real part of one.
  mode.weight = residue_at(cluster, c, mode.z) * double(order_of<S>(pole));
  return mode;
}

// The angle in (-pi, pi]. An imaginary part of -0 would give a negative real number the angle -pi.
double angle_of(Complex z) { return std::arg(z.imag() == 0 ? Complex(z.real()) : z); }

double log_modulus_of(Complex z) { return std::log(std::max(std::abs(z), kLeastPoleModulus)); }

// At the exponent k, in (-pi, pi].
template <class S>
double phase_of(const Exponential& mode, double k) {
  double phase = std::arg(mode.weight) + k * angle_of(mode.z);
  // With time reversed, the upper pole of a pair goes with the conjugate of the term.
  if (mode.backward && !is_complex<S>) phase = -phase;
  return principal_phase(phase);
}

// At the exponent k. It is NaN if k is so far from the record that it overflows or underflows.
double amplitude_of(const Exponential& mode, double k, Index length, double unit) {
  const double size = unit * std::abs(mode.weight);
  const auto amplitude_at = [&](double exponent) {
    if (exponent == 0) return size;
    return std::exp(std::log(size) + exponent * log_modulus_of(mode.z));
  };
  const double amplitude = amplitude_at(k);
  if (std::isnormal(amplitude)) return amplitude;
  if (amplitude > 1) return kNan;
  // A mode that is 0 at the first sample too has not underflowed through the choice of t0.
  const double at_first_sample = amplitude_at(mode.exponent_at(0, length));
  return std::isnormal(at_first_sample) ? kNan : amplitude;
}

template <class S>
Mode mode_of(const Exponential& exponential, Index length, double unit, const Sampling& sampling) {
  const double log_modulus = log_modulus_of(exponential.z);
  Mode mode;
  mode.frequency = angle_of(exponential.pole) / (2 * kPi * sampling.dt);
  mode.damping = (exponential.backward ? -log_modulus : log_modulus) / sampling.dt;
  mode.amplitude = kNan;
  mode.phase = kNan;
  if (!is_finite(exponential.weight)) return mode;
  const double k = exponential.exponent_at_time_zero(length, sampling);
  mode.amplitude = amplitude_of(exponential, k, length, unit);
  mode.phase = phase_of<S>(exponential, k);
  return mode;
}

// The positions of the modes by rising frequency, and at one frequency by falling modulus.
std::vector<Index> by_frequency(const std::vector<Exponential>& modes) {
  return order_by(Index(modes.size()), [&](Index i) {
    const Complex pole = modes[i].pole;
    return std::pair(angle_of(pole), -abs2(pole));
  });
}

}  // namespace

double principal_phase(double phase) {
  if (std::abs(phase) > kPi) phase = std::remainder(phase, 2 * kPi);
  return phase <= -kPi * (1 - kEpsilon) ? kPi : phase;
}

// The factors are multiplied in Leja order, which keeps the coefficients accurate: the next pole is
// always the one whose distances from those before it have the largest product.
std::vector<Complex> predictor_of(std::vector<Complex> poles) {
  const size_t n = poles.size();
  std::vector<Complex> p(n);
  std::vector<double> distances(n, 1);
  for (size_t i = 0; i < n; ++i) {
    const auto largest = std::max_element(distances.begin() + i, distances.end());
    const size_t farthest = largest - distances.begin();
    std::swap(poles[i], poles[farthest]);
    std::swap(distances[i], distances[farthest]);
    for (size_t j = i + 1; j < n; ++j) distances[j] *= abs2(poles[j] - poles[i]);
    multiply_by_factor(poles[i], i, p.data());
  }
  return p;
}

void check_sampling(const Sampling& sampling) {
  require(sampling.dt > 0 && is_finite(sampling.dt), "dt is ", sampling.dt,
          "; it must be positive and finite");
  require(is_finite(sampling.t0 / sampling.dt), "t0 is ", sampling.t0, "; t0 / dt must be finite");
}

template <class S>
ExponentialModel model_of(const Projection<S>& fit, Index length, double unit,
                          const Sampling& sampling) {
  ExponentialModel model;
  model.dt = sampling.dt;
  model.t0 = sampling.t0;
  model.length = length;
  model.terms.reserve(fit.order);
  const S* c = fit.parts[0].amplitudes.data();
  for (const Cluster<S>& cluster : fit.clusters) {
    append_terms(cluster, c, unit, model.terms);
    c += cluster.size();
  }
  return model;
}

template <class S>
void describe(const Projection<S>& fit, Index length, double unit, const ErrorModel<S>& errors,
              const Sampling& sampling, ExponentialSummary& summary) {
  summary.model = model_of(fit, length, unit, sampling);
  std::vector<Exponential> exponentials;
  exponentials.reserve(fit.order);
  const S* c = fit.parts[0].amplitudes.data();
  for (const Cluster<S>& cluster : fit.clusters) {
    for (const Complex pole : cluster.poles) {
      exponentials.push_back(exponential_of(cluster, c, pole));
    }
    c += cluster.size();
  }

  std::vector<Mode> modes;
  modes.reserve(exponentials.size());
  for (const Exponential& exponential : exponentials) {
    modes.push_back(mode_of<S>(exponential, length, unit, sampling));
  }
  const std::vector<Mode> deviations =
      standard_errors(fit, exponentials, modes, errors, length, sampling);

  Poles poles;
  poles.reserve(modes.size());
  summary.modes.reserve(modes.size());
  summary.standard_errors.reserve(modes.size());
  for (const Index i : by_frequency(exponentials)) {
    summary.modes.push_back(modes[i]);
    summary.standard_errors.push_back(deviations[i]);
    poles.push_back(exponentials[i].pole);
  }
  summary.poles = all_poles<S>(poles);
  summary.predictor = predictor_of(summary.poles);
  for (Complex& p : summary.predictor) p = as_scalar<S>(p);
}

#define ORTHOFIT_INSTANTIATE(S)                                                             \
  template ExponentialModel model_of(const Projection<S>&, Index, double, const Sampling&); \
  template void describe(const Projection<S>&, Index, double, const ErrorModel<S>&,         \
                         const Sampling&, ExponentialSummary&);
ORTHOFIT_INSTANTIATE(double)
ORTHOFIT_INSTANTIATE(Complex)

}  // namespace orthofit
