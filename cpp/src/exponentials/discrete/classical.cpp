#include "exponentials/discrete/classical.hpp"

#include "base/threads.hpp"
#include "exponentials/discrete/scan.hpp"
#include "exponentials/discrete/subspace.hpp"
#include "linalg/eigenvalues.hpp"
#include "linalg/product.hpp"
#include "linalg/svd.hpp"
#include "linalg/triangle.hpp"

namespace orthofit {
namespace {

// A leading coefficient is raised to at least kLeastLeadingShare |c| + kLeastLeading, so that the
// companion matrix is finite, even for c = 0.
constexpr double kLeastLeadingShare = kEpsilon * kEpsilon;
constexpr double kLeastLeading = 1e-300;
// A backward root z is inverted as if |z|^2 >= kLeastSquaredRoot, so that 0 does not give NaN.
constexpr double kLeastSquaredRoot = 1e-100;

// The long predictor of Kumaresan and Tufts spans a third of the record. Its cost grows as the
// square of its length, so it has at most max(kLongPredictor, kPredictorPerPole * order) terms.
// Both are empirical.
constexpr Index kLongPredictor = 100;
constexpr Index kPredictorPerPole = 3;

// Gaps are filled again from the latest fit while cost < (1 - kLeastRefillGain) * lowest, for at
// most kMostEstimates estimates in all. Both are empirical.
constexpr double kLeastRefillGain = 1e-4;
constexpr Index kMostEstimates = 100;

// A peak of the periodogram is near its minimum, so the limit on the steps is only a guard.
constexpr Stage kToneRefinement = Stage::steps(50).auxiliary();

// The weight of each window of `width` samples is that of its lightest. Empty without weights.
Vector<double> window_weights(VectorView<const double> weights, Index width) {
  if (!weights) return {};
  Vector<double> lightest(weights.size - width + 1);
  for (Index t = 0; t < lightest.size(); ++t) {
    lightest[t] = std::min(kHeaviestNoisySample, map(weights.segment(t, width)).minCoeff());
  }
  return lightest;
}

Index count_positive(const Vector<double>& weights) { return (weights.array() > 0).count(); }

// The triangular factor of the Hankel matrix whose rows are the windows without a gap.
template <class S>
Matrix<S> window_triangle(const Record<S>& record, Index width, Index least_windows) {
  const MatrixView<const S> hankel{record.values, record.length - width + 1, width, 1, 1};
  if (!record.weights) return triangular_factor(hankel);
  const Vector<double> weights = window_weights(record.weight_view(), width);
  const Index whole = count_positive(weights);
  require(whole >= least_windows, "this method needs ", least_windows, " stretches of ", width,
          " samples without a gap, and w has ", whole, "; the method \"ml\" needs none");
  return triangular_factor(hankel, vector_view(weights));
}

// The monic polynomial that predicts the last column of R from the others. It is the least-norm
// solution by an SVD that is truncated to `most_rank`.
template <class S>
Vector<S> prediction_polynomial(const Matrix<S>& R, Index most_rank) {
  const Index n = R.cols() - 1;
  const Svd<S> parts = svd<S>(R.leftCols(n), Vectors::thin, Vectors::thin);
  const Index numerical_rank = (parts.values.array() > kEpsilon * parts.values[0]).count();
  const Index rank = std::min(most_rank, numerical_rank);
  const Vector<S> coordinates =
      adjoint_product(parts.U.leftCols(rank), R.col(n)).array() / parts.values.head(rank).array();
  Vector<S> polynomial(n + 1);
  polynomial.head(n) = -product(parts.V.leftCols(rank), coordinates);
  polynomial[n] = 1;
  return polynomial;
}

template <class S>
Poles prony(const Record<S>& record, Index order) {
  const Matrix<S> R = window_triangle(record, order + 1, order);
  return polynomial_roots(prediction_polynomial(R, order));
}

template <class S>
Poles pisarenko(const Record<S>& record, Index order) {
  const Matrix<S> R = window_triangle(record, order + 1, order);
  const Svd<S> parts = svd(R, Vectors::none, Vectors::thin);
  return polynomial_roots<S>(parts.V.col(order));
}

// The largest roots of the predictor from R that make up this order.
template <class S>
Poles largest_roots(const Matrix<S>& R, Index order) {
  Poles roots = polynomial_roots(prediction_polynomial(R, order));
  const auto is_larger = [](Complex a, Complex b) { return abs2(a) > abs2(b); };
  std::stable_sort(roots.begin(), roots.end(), is_larger);
  Poles kept;
  for (const Complex root : roots) {
    if (order_of<S>(kept) + order_of<S>(root) <= order) kept.push_back(root);
  }
  // An odd order cannot be made of pairs alone.
  if (order_of<S>(kept) < order) kept.push_back(kPlaceholderPole);
  return kept;
}

// The samples in a window of the long predictor. Gaps shorten it until the Hankel matrix has at
// least as many rows as columns.
template <class S>
Index long_window(const Record<S>& record, Index order) {
  const Index most_terms = std::max(kLongPredictor, kPredictorPerPole * order);
  const Index shortest = order + 1;
  Index width = std::max(shortest, std::min(record.length / 3, most_terms) + 1);
  if (!record.weights) return width;
  while (width > shortest && count_positive(window_weights(record.weight_view(), width)) < width) {
    width = std::max(shortest, width * 2 / 3);
  }
  return width;
}

// A long predictor of least norm has its spare roots inside the unit circle. Run backward in time,
// it has the roots of decaying modes outside; run forward, those of growing ones. The direction
// with the better fit is taken.
template <class S>
Poles kumaresan_tufts(const Signal<S>& signal, Index order) {
  const Record<S>& record = signal.records[0];
  const Matrix<S> R = window_triangle(record, long_window(record, order), order);
  const Poles forward = largest_roots(R, order);
  Poles backward = largest_roots<S>(R.rowwise().reverse(), order);
  for (Complex& pole : backward) pole = inverse_pole<S>(pole, kLeastSquaredRoot);
  return cost_of_poles(signal, forward) < cost_of_poles(signal, backward) ? forward : backward;
}

// The pencil needs one more sample than the matrix, for its shift.
Index hankel_rows(Index length, ExponentialMethod method) {
  return method == ExponentialMethod::matrix_pencil ? length / 2 : (length + 1) / 2;
}

// Gaps are filled from the fit and the estimate is repeated, while that helps.
template <class S>
Poles iterated_subspace_poles(const Signal<S>& signal, Index order, ExponentialMethod method) {
  const auto estimate = [&](const Projection<S>* model) {
    check_interrupt();
    return subspace_poles(completed_series(signal, GapFilling::mean, model), order, method);
  };
  Poles best = estimate(nullptr);
  const bool has_subspace = hankel_rows(signal.length, method) > order;
  if (!signal.has_weights() || !has_subspace) return best;

  Projection<S> model(signal, best);
  for (Index round = 1; round < kMostEstimates; ++round) {
    const Poles poles = estimate(&model);
    Projection<S> fit(signal, poles);
    if (!(fit.cost < model.cost * (1 - kLeastRefillGain))) break;
    best = poles;
    model = std::move(fit);
  }
  return best;
}

// The pole on the unit circle that gains most for its order, among those that the order has room
// for. In a real signal a slow pair fits a constant too, but the pole 1 does so with half the
// order.
template <class S>
Complex best_tone(const Signal<S>& signal, const Projection<S>& fit, Index order) {
  Complex best = 1;
  double highest = -1;  // below any gain
  for (const Candidate& candidate : ResidualScan<S>(signal, fit).undamped_candidates(1)) {
    const bool has_room = fit.order + order_of<S>(candidate.pole) <= order;
    const double gain = gain_per_order<S>(candidate);
    if (has_room && gain > highest) {
      best = candidate.pole;
      highest = gain;
    }
  }
  return best;
}

// The highest peak of the residual's periodogram joins the fit, and all the frequencies are
// refined, until the order is reached.
template <class S>
Poles periodogram_poles(const Signal<S>& signal, Index order) {
  Progress progress = Progress::unwatched();
  Projection<S> so_far;
  while (so_far.order < order) {
    const Complex tone = best_tone(signal, so_far, order);
    PoleFit<S> fit(signal, with_pole(so_far.poles(), tone), Annulus::unit_circle());
    fit.descend(progress, kToneRefinement);
    so_far = std::move(fit).projection();
  }
  return so_far.poles();
}

}  // namespace

template <class S>
Poles polynomial_roots(const Vector<S>& c) {
  const Index n = c.size() - 1;
  const double least = kLeastLeadingShare * c.norm() + kLeastLeading;
  const S leading = std::abs(c[n]) > least ? c[n] : S(least);
  Matrix<S> companion = Matrix<S>::Zero(n, n);
  if (n > 1) companion.diagonal(-1).setOnes();
  companion.row(0) = -c.head(n).reverse() / leading;
  return poles_from<S>(eigenvalues(companion));
}

template <class S>
Poles subspace_poles(const Vector<S>& series, Index order, ExponentialMethod method) {
  const Index rows = hankel_rows(series.size(), method);
  if (rows <= order) return prony(unweighted_record(series.data(), series.size()), order);
  HankelSubspace<S> subspace(vector_view(series), rows);
  if (method == ExponentialMethod::matrix_pencil) return subspace.matrix_pencil(order);
  return subspace.esprit(order);
}

template <class S>
Poles classical_poles(const Signal<S>& signal, Index order, ExponentialMethod method) {
  switch (method) {
    case ExponentialMethod::prony:
      return prony(signal.records[0], order);
    case ExponentialMethod::pisarenko:
      return pisarenko(signal.records[0], order);
    case ExponentialMethod::kumaresan_tufts:
      return kumaresan_tufts(signal, order);
    case ExponentialMethod::frequency:
      return periodogram_poles(signal, order);
    default:
      return iterated_subspace_poles(signal, order, method);
  }
}

template <class S>
double classical_poles_bytes(Index length, Index order, ExponentialMethod method) {
  switch (method) {
    case ExponentialMethod::esprit:
    case ExponentialMethod::matrix_pencil:
      return HankelSubspace<S>::bytes(length, order);
    case ExponentialMethod::frequency:
      return ResidualScan<S>::undamped_bytes(length);
    default:
      // Linear prediction. A long predictor takes more, but the gaps may not allow one.
      return svd_bytes<S>(order + 1, order, Vectors::none, Vectors::thin);
  }
}

#define ORTHOFIT_INSTANTIATE(S)                                               \
  template Poles polynomial_roots(const Vector<S>&);                          \
  template Poles subspace_poles(const Vector<S>&, Index, ExponentialMethod);  \
  template Poles classical_poles(const Signal<S>&, Index, ExponentialMethod); \
  template double classical_poles_bytes<S>(Index, Index, ExponentialMethod);
ORTHOFIT_INSTANTIATE(double)
ORTHOFIT_INSTANTIATE(Complex)

}  // namespace orthofit
