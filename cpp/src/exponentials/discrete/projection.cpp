#include "exponentials/discrete/projection.hpp"

#include "exponentials/discrete/gram_route.hpp"
#include "exponentials/discrete/record_fold.hpp"
#include "linalg/pivoted_qr.hpp"

namespace orthofit {
namespace {

// A column of B, scaled to unit norm, is left out if its distance from the span of the others is at
// most this. Its amplitude could otherwise be so large that B c loses more than nine digits.
constexpr double kDependent = 1e-9;
// A column of B counts as zero if norm <= kVanishingColumn, as when a mode dies out within a gap.
// The square of the reciprocal is still far from overflow.
constexpr double kVanishingColumn = 1e-100;

// The rows of [B B' w] that have been folded in. Those of exact samples are kept apart, without
// their weight, which is applied afterwards. It is a Factor for fold_record().
template <class S>
struct RecordFactor {
  RecordFactor(Index n, Index k) : noisy(n, k) {}

  Index n() const { return noisy.n(); }
  Index k() const { return noisy.k(); }

  void merge(const RecordFactor& other) {
    noisy.merge(other.noisy);
    add_exact(other.exact);
  }

  void add(MatrixView<const S> chunk, MatrixView<const S> w, VectorView<const double> weights) {
    const bool has_exact = weights && map_array(weights.data, weights.size).maxCoeff() == kInfinity;
    if (has_exact) {
      add_mixed(chunk, w, weights);
    } else {
      noisy.add(chunk, w, weights);
    }
  }

  // For a chunk in which some weights are infinite.
  void add_mixed(MatrixView<const S> chunk, MatrixView<const S> w,
                 VectorView<const double> weights) {
    Vector<double> noisy_weights = map(weights);
    std::vector<Index> exact_samples;
    for (Index t = 0; t < chunk.rows; ++t) {
      if (weights[t] < kInfinity) continue;
      exact_samples.push_back(t);
      noisy_weights[t] = 0;
    }
    noisy.add(chunk, w, vector_view(noisy_weights));
    Matrix<S> rows(exact_samples.size(), chunk.cols + 1);
    for (Index i = 0; i < rows.rows(); ++i) {
      const Index t = exact_samples[i];
      for (Index j = 0; j < chunk.cols; ++j) rows(i, j) = chunk(t, j);
      rows(i, chunk.cols) = w(t, 0);
    }
    add_exact(rows);
  }

  // A few exact rows are kept as they are: a triangle would add rows of rounding error to them.
  void add_exact(const Matrix<S>& rows) {
    if (rows.rows() == 0) return;
    Matrix<S> all(exact.rows() + rows.rows(), rows.cols());
    if (exact.rows() > 0) all.topRows(exact.rows()) = exact;
    all.bottomRows(rows.rows()) = rows;
    exact = all.rows() > all.cols() ? triangular_factor(view(all)) : all;
  }

  Triangle<S> noisy;
  Matrix<S> exact;
};

// The square triangle of the noisy samples, above the rows of the exact ones.
template <class S>
RowMatrix<S> stacked_rows(const RecordFactor<S>& factor) {
  const Index n = factor.n();
  const Index exact_rows = factor.exact.rows();
  RowMatrix<S> rows = RowMatrix<S>::Zero(n + 1 + exact_rows, n + 1);
  rows.topLeftCorner(n, n) = map(factor.noisy.R());
  rows.topRightCorner(n, 1) = map(factor.noisy.Z());
  rows(n, n) = std::sqrt(factor.noisy.rss()[0]);
  if (exact_rows > 0) rows.bottomRows(exact_rows) = factor.exact;
  return rows;
}

template <class S>
void solve_by_substitution(Index order, typename Projection<S>::Part& part) {
  const Index n = part.rows.cols() - 1;
  const Index others = n + 1 - order;  // the columns of [B' w]
  part.amplitudes = part.rows.col(n).head(order);
  back_substitute(view(part.rows.topLeftCorner(order, order)), part.amplitudes.data());
  part.complement = part.rows.bottomRightCorner(others, others);
}

// Column pivoting leaves out the dependent columns of B, and row pivoting keeps the light rows
// accurate beside the exact ones. `norms` are those of B's columns.
template <class S>
void solve_by_pivoted_qr(const Vector<double>& norms, typename Projection<S>::Part& part) {
  const Index order = norms.size();
  const Vector<double> scales = (norms.array() > kVanishingColumn).select(norms.cwiseInverse(), 0);
  Matrix<S> M = part.rows;
  M.leftCols(order) *= scales.asDiagonal();
  const Matrix<S> solution = PivotedQr<S>(M, order, order, kDependent).basic_solution();
  part.amplitudes = scales.asDiagonal() * solution.rightCols(1);
  part.complement = M.rightCols(M.cols() - order) - product(M.leftCols(order), solution);
}

template <class S>
typename Projection<S>::Part solve_part(const Basis<S>& basis, const Record<S>& record,
                                        bool tries_gram, double stiffness) {
  const Index order = basis.order();
  typename Projection<S>::Part part;
  if (tries_gram) part.rows = triangle_by_gram(basis, record);
  if (part.rows.size() > 0) {
    part.is_regular = true;
    solve_by_substitution<S>(order, part);
    return part;
  }
  RecordFactor<S> factor(basis.columns(), 1);
  fold_record(basis, record, factor);
  part.rows = stacked_rows(factor);
  const Index exact_rows = factor.exact.rows();
  const Vector<double> norms = part.rows.leftCols(order).colwise().norm();
  const auto R = view(part.rows.topLeftCorner(order, order));
  part.is_regular = exact_rows == 0 && (norms.array() > kVanishingColumn).all() &&
                    is_clearly_nonsingular(R, norms.data(), kDependent);
  if (part.is_regular) {
    solve_by_substitution<S>(order, part);
  } else {
    part.rows.bottomRows(exact_rows) *= stiffness;
    solve_by_pivoted_qr<S>(norms, part);
  }
  return part;
}

// Forcing the amplitudes c of the columns k, k + 1, ... to zero raises the cost by
//
//   c^H (V^H V)^-1 c,   V = R^-H [e_k e_(k+1) ...].
//
// This adds that to `rise` for one or two columns. The second column of V is orthogonalised against
// the first, which makes V^H V diagonal. V is workspace with two columns.
template <class S>
void add_rise_without(const typename Projection<S>::Part& part, Index k, Index columns,
                      Matrix<S>& V, double& rise) {
  const Index order = V.rows();
  const auto R = view(part.rows.topLeftCorner(order, order));
  for (Index j = 0; j < columns; ++j) {
    V.col(j) = Vector<S>::Unit(order, k + j);
    forward_substitute_adjoint(R, V.col(j).data());
  }
  const S first = part.amplitudes[k];
  rise += abs2(first) / V.col(0).squaredNorm();
  if (columns == 1) return;
  const S overlap = V.col(0).dot(V.col(1)) / V.col(0).squaredNorm();
  V.col(1) -= overlap * V.col(0);
  const S second = part.amplitudes[k + 1] - conj(overlap) * first;
  rise += abs2(second) / V.col(1).squaredNorm();
}

}  // namespace

template <class S>
Projection<S>::Projection(const Signal<S>& signal, const Poles& given, PoleDerivatives derivatives)
    : clusters(make_clusters<S>(given, signal.length)), order(order_of<S>(given)), cost(0) {
  const bool tries_gram = signal.exact == 0 && suits_gram_route(clusters);
  for (const Record<S>& record : signal.records) {
    const Basis<S> basis(clusters, record.length, derivatives);
    const Part& part = parts.emplace_back(solve_part(basis, record, tries_gram, signal.stiffness));
    cost += part.complement.rightCols(1).squaredNorm();
    if (!part.rows.allFinite() || !is_finite(cost)) cost = kInfinity;
  }
}

template <class S>
Poles Projection<S>::poles() const {
  Poles all;
  for (const Cluster<S>& cluster : clusters) {
    all.insert(all.end(), cluster.poles.begin(), cluster.poles.end());
  }
  return all;
}

template <class S>
Vector<S> Projection<S>::fitted(const Signal<S>& signal, size_t record) const {
  Vector<S> values(signal.records[record].length);
  Basis<S>(clusters, values.size()).synthesise(parts[record].amplitudes, values.data());
  if (signal.records[record].whitening) signal.records[record].whitening->apply(values);
  return values;
}

template <class S>
Matrix<S> Projection<S>::linearisation() const {
  Index rows = 0;
  for (const Part& part : parts) rows += part.complement.rows();
  Matrix<S> J(rows, order + 1);
  Index row = 0;
  for (const Part& part : parts) {
    auto block = J.middleRows(row, part.complement.rows());
    Index k = 0;
    for (const Cluster<S>& cluster : clusters) {
      const Index m = cluster.size();
      const Matrix<S> tangent = cluster.tangent(&part.amplitudes[k]);
      for (Index j = 0; j < m; ++j) {
        block.col(k + j) = tangent(0, j) * part.complement.col(k);
        for (Index i = 1; i < m; ++i)
          block.col(k + j) += tangent(i, j) * part.complement.col(k + i);
      }
      k += m;
    }
    block.col(order) = part.complement.col(order);
    row += block.rows();
  }
  return J;
}

template <class S>
std::vector<std::optional<double>> Projection<S>::contributions() const {
  const auto is_regular = [](const Part& part) { return part.is_regular; };
  const bool are_known = std::all_of(parts.begin(), parts.end(), is_regular);
  std::vector<std::optional<double>> rises;
  rises.reserve(clusters.size());
  Matrix<S> workspace(order, 2);
  Index k = 0;
  for (const Cluster<S>& cluster : clusters) {
    std::optional<double>& rise = rises.emplace_back();
    if (are_known && cluster.poles.size() == 1) {
      rise = 0;
      for (const Part& part : parts) add_rise_without<S>(part, k, cluster.size(), workspace, *rise);
    }
    k += cluster.size();
  }
  return rises;
}

template <class S>
double Projection<S>::weakest_contribution() const {
  double weakest = kInfinity;
  for (const std::optional<double>& rise : contributions()) {
    weakest = std::min(weakest, rise.value_or(0));
  }
  return weakest;
}

template struct Projection<double>;
template struct Projection<Complex>;

}  // namespace orthofit
