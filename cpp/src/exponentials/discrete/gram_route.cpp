#include "exponentials/discrete/gram_route.hpp"

#include "exponentials/discrete/record_fold.hpp"
#include "kernels/exponential_table.hpp"

namespace orthofit {
namespace {

// With more poles than this, the blocked kernels of the QR factorisation are as quick. It is
// empirical.
constexpr size_t kMostPoles = 64;
// The least singular value of B, with its columns scaled to unit norm, must exceed this. The
// amplitudes then have at most 50 times the error that QR leaves, and usually 2 or 3 times.
constexpr double kLeastSingularValue = 0.02;
// Each column must keep this share of its squared norm beside those before it. B' gives only the
// steps and the standard errors, which then have ten digits.
constexpr double kLeastPivotShare = 1e-6;
// A column with a smaller squared norm has all but vanished, as when a mode dies out within a gap.
constexpr double kLeastSquaredNorm = 1e-100;
// The cost is refined if cost < kLeastCostShare * |w|^2. Otherwise it has lost at most three
// digits, which is about what the powers of the poles lose in any case: see relative_rounding().
constexpr double kLeastCostShare = 1e-3;

// The upper triangle of the Gram matrix of the rows so far.
template <class S>
struct GramFactor {
  GramFactor(Index n, Index k) : gram(RowMatrix<S>::Zero(n + k, n + k)) {}

  Index n() const { return gram.rows() - 1; }
  Index k() const { return 1; }
  void merge(const GramFactor& other) { gram += other.gram; }
  void add(MatrixView<const S> chunk, MatrixView<const S> w, VectorView<const double> weights) {
    kernel_table<kernels::ExponentialTable<S>>().column_gram(
        {chunk, w.data, weights.data, gram.data()});
  }

  RowMatrix<S> gram;
};

// Cholesky's method, in place. The last pivot may be 0. `norms` gets those of the columns. False if
// another pivot is too small.
template <class S>
bool factorise(RowMatrix<S>& M, double* norms) {
  const Index size = M.rows();
  for (Index j = 0; j < size; ++j) norms[j] = std::real(M(j, j));
  for (Index k = 0; k < size; ++k) {
    S* const row = &M(k, 0);
    const double pivot = std::real(row[k]);
    const bool is_sound = pivot > kLeastPivotShare * norms[k] && norms[k] > kLeastSquaredNorm;
    if (!is_finite(pivot) || (k + 1 < size && !is_sound)) return false;
    // The update does not wait for the square root.
    const double inverse = 1 / pivot;
    for (Index i = k + 1; i < size; ++i) {
      const S factor = conj(row[i]) * inverse;
      S* const later = &M(i, 0);
      for (Index j = i; j < size; ++j) later[j] -= factor * row[j];
    }
    const double root = std::sqrt(std::max(pivot, 0.0));
    for (Index j = k + 1; j < size; ++j) row[j] *= root * inverse;
    row[k] = root;
    norms[k] = std::sqrt(norms[k]);
  }
  return true;
}

}  // namespace

template <class S>
bool suits_gram_route(const std::vector<Cluster<S>>& clusters) {
  const auto is_single = [](const Cluster<S>& cluster) { return cluster.poles.size() == 1; };
  return clusters.size() <= kMostPoles && std::all_of(clusters.begin(), clusters.end(), is_single);
}

template <class S>
RowMatrix<S> triangle_by_gram(const Basis<S>& basis, const Record<S>& record) {
  const Index order = basis.order();
  const Index n = basis.columns();
  ShortBuffer<double> norms(n + 1);
  GramFactor<S> first(n, 1);
  fold_record(basis, record, first);
  RowMatrix<S>& rows = first.gram;
  const auto R = view(rows.topLeftCorner(order, order));
  const bool is_sound =
      factorise(rows, norms.data()) && is_clearly_nonsingular(R, norms.data(), kLeastSingularValue);
  if (!is_sound) return {};
  const double cost = rows.col(n).tail(n + 1 - order).squaredNorm();
  if (cost >= kLeastCostShare * abs2(norms[n])) return std::move(rows);

  Vector<S> amplitudes = rows.col(n).head(order);
  back_substitute(R, amplitudes.data());
  GramFactor<S> second(n, 1);
  fold_record(basis, record, second, &amplitudes);
  if (!factorise(second.gram, norms.data())) return {};
  second.gram.col(n).head(order) += rows.col(n).head(order);
  return std::move(second.gram);
}

#define ORTHOFIT_INSTANTIATE(S)                                   \
  template bool suits_gram_route(const std::vector<Cluster<S>>&); \
  template RowMatrix<S> triangle_by_gram(const Basis<S>&, const Record<S>&);
ORTHOFIT_INSTANTIATE(double)
ORTHOFIT_INSTANTIATE(Complex)

}  // namespace orthofit
