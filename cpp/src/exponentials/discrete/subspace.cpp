#include "exponentials/discrete/subspace.hpp"

#include "base/dispatch.hpp"
#include "base/random.hpp"
#include "base/threads.hpp"
#include "least_squares/problem.hpp"
#include "linalg/eigenvalues.hpp"
#include "linalg/product.hpp"
#include "linalg/svd.hpp"

namespace orthofit {
namespace {

// The recurrence starts from the first column of H, plus kLastColumnShare of the last, which both
// lie near the subspace. The share is arbitrary, but not 1, so that the two do not cancel in a
// periodic signal. Noise, of kStartNoise times the size of a sample, reaches the modes that both
// lack, and kLeastStartNoise serves a series of zeros.
constexpr double kLastColumnShare = 0.7;
constexpr double kStartNoise = 1e-3;
constexpr double kLeastStartNoise = 1e-100;

// A new Lanczos vector has lost digits to cancellation, and is orthogonalised twice more, if
// norm < kNearBreakdown |H|.
constexpr double kNearBreakdown = 1e-6;
// It is only rounding error, and a random vector takes its place, if norm <= kBreakdown |H|. This
// is 45 epsilon.
constexpr double kBreakdown = 1e-14;
// A Ritz vector has converged if residual <= kRitzTolerance * value / sqrt(rows). An error e in it
// biases its pole by e^2, which is then a hundredth of 1 / rows.
constexpr double kRitzTolerance = 0.1;

// Convergence is first tested after order + order / 4 + kFirstExtraSteps steps, and again whenever
// their number has grown by a third and kExtraSteps. Vectors that belong to noise converge slowly
// and matter little, so there are at most kMostStepsPerPole * order + kMostExtraSteps. All are
// empirical.
constexpr Index kFirstExtraSteps = 2;
constexpr Index kExtraSteps = 4;
constexpr Index kMostStepsPerPole = 3;
constexpr Index kMostExtraSteps = 24;

Index first_steps(Index order) { return order + order / 4 + kFirstExtraSteps; }
Index next_steps(Index steps) { return steps + steps / 3 + kExtraSteps; }

// A singular value stands out if its square exceeds kStandingOut log(rows) times the mean square of
// those after it. The largest of white noise is near 1.4 log(rows) times that mean. A gap is clear
// if the next value is smaller by the factor kClearGap. Orders up to kHighestEvident are looked
// for, from kFirstEvident on. These are empirical, and affect only the time of a fit.
constexpr double kStandingOut = 3;
constexpr double kClearGap = 1.5;
constexpr Index kFirstEvident = 8;
constexpr Index kHighestEvident = 64;
// What is left of the squared norm of H is known only to this share of it.
constexpr double kLeastShareLeft = 1e-13;

// The shift of an orthonormal basis has a closed form, which is used if the squared norm of its
// last row is below this. Its condition number is then below 2.
constexpr double kLightLastRow = 0.5;

// Of the square Hankel matrix, in which w[t] appears min(t + 1, 2 rows - 1 - t) times.
template <class S>
double hankel_norm(VectorView<const S> w, Index rows) {
  double squares = double(rows) * abs2(w[rows - 1]);
  for (Index t = 0; t + 1 < rows; ++t) {
    squares += double(t + 1) * (abs2(w[t]) + abs2(w[2 * rows - 2 - t]));
  }
  return std::sqrt(squares);
}

// A model fills gaps only if max |value| < kLargestFilling. The data is of unit size, so a larger
// one has exploded in a gap.
constexpr double kLargestFilling = 1e3;
// Straight lines also replace the samples with weight <= kLeastTrust * median. Those have ten times
// the usual noise, or more.
constexpr double kLeastTrust = 0.01;

// Q is held twice while it grows.
template <class S>
double lanczos_bytes(Index rows, Index steps) {
  return 2.0 * sizeof(S) * double(rows) * double(steps);
}

// The leading singular values of the tridiagonal T, and their left vectors.
template <class S>
struct RitzPairs {
  Matrix<S> vectors;
  Vector<double> values;
};

RitzPairs<Complex> ritz_pairs(const Vector<Complex>& diagonal, const Vector<double>& off_diagonal,
                              Index count) {
  Matrix<Complex> T = diagonal.asDiagonal();
  T.diagonal(-1) = off_diagonal;
  T.diagonal(1) = off_diagonal;
  const Svd<Complex> parts = svd(T, Vectors::thin, Vectors::none);
  return {parts.U.leftCols(count), parts.values.head(count)};
}

// A real T is Hermitian, so these are the eigenvalues of largest modulus, from either end.
RitzPairs<double> ritz_pairs(const Vector<double>& diagonal, const Vector<double>& off_diagonal,
                             Index count) {
  const HermitianEigen<double> eigen = tridiagonal_eigen(diagonal, off_diagonal);
  RitzPairs<double> pairs{Matrix<double>(diagonal.size(), count), Vector<double>(count)};
  Index low = 0;
  Index high = diagonal.size() - 1;
  for (Index j = 0; j < count; ++j) {
    const bool is_low_larger = -eigen.values[low] > eigen.values[high];
    const Index largest = is_low_larger ? low : high;
    pairs.vectors.col(j) = eigen.vectors.col(largest);
    pairs.values[j] = std::abs(eigen.values[largest]);
    if (is_low_larger) {
      ++low;
    } else {
      --high;
    }
  }
  return pairs;
}

// The eigenvalues of I + X, where X minimises |A X - change|. The poles of an oversampled signal
// are all near 1, and keep their digits this way.
template <class S>
Poles shift_eigenvalues(MatrixView<const S> A, const Matrix<S>& change) {
  const Matrix<S> X = lstsq_solution(A, view(change));
  return poles_from<S>(eigenvalues(X).array() + 1.0);
}

// Of the samples that are neither missing nor exact. It is the upper of two middle ones, so that
// where half of the samples are light, those are trusted less.
template <class S>
double median_weight(const Record<S>& record) {
  const auto is_noisy = [](double weight) { return weight > 0 && weight < kInfinity; };
  std::vector<double> weights;
  std::copy_if(record.weights, record.weights + record.length, std::back_inserter(weights),
               is_noisy);
  if (weights.empty()) return 1;
  const auto middle = weights.begin() + weights.size() / 2;
  std::nth_element(weights.begin(), middle, weights.end());
  return *middle;
}

// The values for the gaps of a record, where there is no model.
template <class S>
Vector<S> plain_guess(const Record<S>& record, const Vector<double>& trust, GapFilling filling) {
  Vector<S> guess = record.data();
  if (filling == GapFilling::straight_lines) {
    const Vector<double> kept = (trust.array() > kLeastTrust).template cast<double>();
    interpolate_gaps(out(guess).col(0), vector_view(kept));
  } else if (trust.sum() > 0) {
    const S mean = guess.cwiseProduct(trust).sum() / trust.sum();
    guess.fill(mean);
  }
  return guess;
}

// Each sample is a blend of the data and a guess. The share of the data, its trust, is
// min(1, weight / median).
template <class S>
Vector<S> completed_record(const Signal<S>& signal, size_t number, GapFilling filling,
                           const Projection<S>* model) {
  const Record<S>& record = signal.records[number];
  if (!record.weights) return record.data();
  const Eigen::Map<const Eigen::ArrayXd> weights(record.weights, record.length);
  const Vector<double> trust = (weights / median_weight(record)).min(1.0);
  Vector<S> guess;
  if (model) guess = model->fitted(signal, number);
  const bool is_usable = model && guess.cwiseAbs().maxCoeff() < kLargestFilling;
  if (!is_usable) guess = plain_guess(record, trust, filling);
  return guess + trust.asDiagonal() * (record.data() - guess);
}

// The shortest of the records that are more than half as long as the longest.
template <class S>
Index common_length(const Signal<S>& signal) {
  Index length = signal.length;
  for (const Record<S>& record : signal.records) {
    if (2 * record.length > signal.length) length = std::min(length, record.length);
  }
  return length;
}

// Each way of filling the gaps has a seed of its own, so that the starts of a search differ.
template <class S>
std::uint64_t combination_seed(GapFilling filling, const Projection<S>* model) {
  if (model) return model->parts.size();
  return filling == GapFilling::straight_lines ? 1 : 0;
}

}  // namespace

template <class S>
HankelSubspace<S>::HankelSubspace(VectorView<const S> w, Index rows)
    : rows_(rows), products_(w.size), norm_(hankel_norm(w, rows)) {
  products_.set_series(w);
  const double noise_size = kStartNoise * norm_ / double(rows) + kLeastStartNoise;
  const Eigen::Map<const Vector<S>> series(w.data, w.size);
  Q_ = Random(1).uniform<S>(rows);
  Q_ = series.head(rows) + kLastColumnShare * series.tail(rows) + noise_size * Q_;
  Q_.col(0).normalize();
}

template <class S>
double HankelSubspace<S>::bytes(Index length, Index order) {
  const Index rows = length / 2;
  return HankelProducts<S>::bytes(length) +
         lanczos_bytes<S>(rows, std::min(rows, first_steps(order)));
}

template <class S>
kernels::LanczosStep<S> HankelSubspace<S>::orthonormalise(Index k, double last_off_diagonal) {
  kernels::LanczosStep<S> step;
  kernel_table<kernels::ExponentialTable<S>>().orthonormalise(
      {Q_.data(), rows_, k + 1, last_off_diagonal}, &step);
  return step;
}

// The three-term recurrence, with full reorthogonalisation.
template <class S>
void HankelSubspace<S>::lanczos_step(Index k) {
  auto next = Q_.col(k + 1);
  products_.times_conjugate(view(Q_.col(k)), out(next));
  const kernels::LanczosStep<S> step = orthonormalise(k, k > 0 ? off_diagonal_[k - 1] : 0);
  diagonal_[k] = step.diagonal;
  off_diagonal_[k] = step.norm;
  if (step.norm > kNearBreakdown * norm_) return;
  if (step.norm <= kBreakdown * norm_) {
    next = Random(k + 2).uniform<S>(rows_);  // the start has the seed 1
    off_diagonal_[k] = 0;
  }
  orthonormalise(k, 0);
  orthonormalise(k, 0);
}

template <class S>
void HankelSubspace<S>::extend(Index steps) {
  const Index done = diagonal_.size();
  if (steps <= done) return;
  // How many steps are needed, and whether a search needs a subspace of a whole long record at all,
  // is known only during the run.
  require_memory("the Lanczos basis", lanczos_bytes<S>(rows_, steps));
  Q_.conservativeResize(rows_, steps + 1);
  diagonal_.conservativeResize(steps);
  off_diagonal_.conservativeResize(steps);
  for (Index k = done; k < steps; ++k) lanczos_step(k);
}

template <class S>
Matrix<S> HankelSubspace<S>::dominant_vectors(Index order) {
  const double tolerance = kRitzTolerance / std::sqrt(double(rows_));
  const Index most_steps = std::min(rows_, kMostStepsPerPole * order + kMostExtraSteps);
  Index wanted_steps = first_steps(order);
  while (true) {
    extend(std::min(wanted_steps, most_steps));
    const Index k = diagonal_.size();
    const RitzPairs<S> ritz = ritz_pairs(diagonal_, off_diagonal_.head(k - 1), order);
    const auto residuals = off_diagonal_[k - 1] * ritz.vectors.row(k - 1).transpose().array().abs();
    const bool has_converged = (residuals <= tolerance * ritz.values.array()).all();
    if (has_converged || k >= most_steps) return product(Q_.leftCols(k), ritz.vectors);
    check_interrupt();
    wanted_steps = next_steps(k);
  }
}

template <class S>
Poles shift_poles(const Matrix<S>& U) {
  const Index rows = U.rows() - 1;
  return shift_eigenvalues<S>(view(U.topRows(rows)), U.bottomRows(rows) - U.topRows(rows));
}

template <class S>
std::optional<Index> HankelSubspace<S>::evident_order() {
  const double threshold = kStandingOut * std::log(double(rows_));
  const Index most_steps = std::min(rows_ / 2, first_steps(kHighestEvident));
  Index steps = std::min(first_steps(kFirstEvident), most_steps);
  while (steps > kExtraSteps) {
    extend(steps);
    const Index k = diagonal_.size();
    const Vector<double> values = ritz_pairs(diagonal_, off_diagonal_.head(k - 1), k).values;
    double left = abs2(norm_);
    Index order = 0;
    for (Index j = 0; j < k; ++j) {
      left = std::max(left - abs2(values[j]), kLeastShareLeft * abs2(norm_));
      if (abs2(values[j]) * double(rows_ - j - 1) > threshold * left) order = j + 1;
    }
    if (first_steps(order) < k) {
      const bool has_gap = order > 0 && values[order - 1] > kClearGap * values[order];
      return has_gap ? std::optional(order) : std::nullopt;
    }
    if (k >= most_steps) break;
    check_interrupt();
    steps = std::min(next_steps(k), most_steps);
  }
  return {};
}

// With the last row u of U, the rows above it have the Gram matrix I - u^H u, whose inverse is
// I + u^H u / (1 - |u|^2).
template <class S>
Poles HankelSubspace<S>::esprit(Index order) {
  const Matrix<S> U = dominant_vectors(order);
  const Index rows = rows_ - 1;
  const Vector<S> last = U.row(rows).adjoint();
  const double last_share = last.squaredNorm();
  if (!(last_share < kLightLastRow)) return shift_poles(U);
  const Matrix<S> change = U.bottomRows(rows) - U.topRows(rows);
  Matrix<S> X = adjoint_product(U.topRows(rows), change);
  for (auto column : X.colwise()) column += last * (last.dot(column) / (1 - last_share));
  return poles_from<S>(eigenvalues(X).array() + 1.0);
}

// The right singular vectors of H span V = conj(U). With one more row, H V holds the shifted matrix
// too.
template <class S>
Poles HankelSubspace<S>::matrix_pencil(Index order) {
  const Matrix<S> U = dominant_vectors(order);
  Matrix<S> HV(rows_ + 1, order);
  products_.times_conjugate(view(U), out(HV));
  const Matrix<S> change = HV.bottomRows(rows_) - HV.topRows(rows_);
  const Matrix<S> reduced = adjoint_product(U, HV.topRows(rows_));
  return shift_eigenvalues<S>(view(reduced), adjoint_product(U, change));
}

// A random combination of several records has every pole that any of them has.
template <class S>
Vector<S> completed_series(const Signal<S>& signal, GapFilling filling,
                           const Projection<S>* model) {
  if (signal.records.size() == 1) return completed_record(signal, 0, filling, model);
  const Index length = common_length(signal);
  Vector<S> total = Vector<S>::Zero(length);
  Random random(combination_seed(filling, model));
  for (size_t i = 0; i < signal.records.size(); ++i) {
    const double draw = random.uniform();
    const double factor = draw + std::copysign(1.0, draw);  // of modulus 1 to 2
    if (signal.records[i].length < length) continue;
    total += factor * completed_record(signal, i, filling, model).head(length);
  }
  return total;
}

#define ORTHOFIT_INSTANTIATE(S)                 \
  template class HankelSubspace<S>;             \
  template Poles shift_poles(const Matrix<S>&); \
  template Vector<S> completed_series(const Signal<S>&, GapFilling, const Projection<S>*);
ORTHOFIT_INSTANTIATE(double)
ORTHOFIT_INSTANTIATE(Complex)

}  // namespace orthofit
