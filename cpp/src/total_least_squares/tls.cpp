// Total least squares (Golub and Van Loan, 1980; Markovsky and Van Huffel, 2007):
//
//   min |[dA dy]|_F subject to (A + dA) x = y + dy,   A is m x n, y is m x k, x is n x k.
//
// It needs only the triangle of the QR factorisation of [A y]. Columns that are exact, and so may
// not change, are projected out first (mixed LS-TLS). If the columns of K = [K1; K2] span the k
// last right singular vectors of what is left, with K2 k x k, the noisy columns have x = -K1 K2^-1.
// If K2 is singular, the problem is nongeneric and has no solution.
#include "base/stack.hpp"
#include "least_squares/arguments.hpp"
#include "least_squares/compression.hpp"
#include "least_squares/problem.hpp"
#include "linalg/graded_svd.hpp"
#include "linalg/norms.hpp"
#include "linalg/pivoted_qr.hpp"
#include "linalg/product.hpp"
#include "linalg/qr.hpp"
#include "linalg/rank.hpp"
#include "orthofit/compiled/total_least_squares.hpp"

namespace orthofit {
namespace {

// The rounding error of a row of K2 counts as at least this, so that the row can be divided by it.
constexpr double kLeastError = 1e-300;

// The bound on how much one singular vector mixes with the others is of first order, and means
// nothing once it is large. So their shares are capped at this in all. It is an empirical choice.
constexpr double kLargestMixing = 0.1;

// The triangle, its copies and its SVD. That is more than joint_triangle takes.
template <class S>
double tls_bytes(Index n, Index k) {
  constexpr double kSquareCopies = 12;
  return kSquareCopies * sizeof(S) * abs2(double(n + k));
}

// The residuals, and [x; -I] with its factors and pseudo-inverse.
template <class S>
double correction_bytes(Index m, Index n, Index k) {
  constexpr Index kCopiesOfX = 5;
  return sizeof(S) * double(k) * double(m + kCopiesOfX * (n + k));
}

// Which columns of [A y] are exact, and which noisy, in ascending order. Those of y are noisy.
struct ColumnPartition {
  ColumnPartition(const TlsOptions& options, Index n, Index k) {
    std::vector<bool> is_exact(n + k);
    for (const Index given : options.exact) {
      require(given >= -n && given < n, "exact has ", given, ", but A has ", n, " columns");
      const Index j = given < 0 ? given + n : given;
      require(!is_exact[j], "exact has column ", j, " twice");
      is_exact[j] = true;
    }
    noisy.reserve(n + k);
    for (Index j = 0; j < n + k; ++j) {
      if (is_exact[j]) {
        exact.push_back(j);
      } else {
        noisy.push_back(j);
      }
    }
  }

  std::vector<Index> exact;
  std::vector<Index> noisy;
};

template <class S>
Matrix<S> columns_of(const Matrix<S>& M, const std::vector<Index>& columns) {
  Matrix<S> chosen(M.rows(), columns.size());
  for (Index j = 0; j < chosen.cols(); ++j) chosen.col(j) = M.col(columns[j]);
  return chosen;
}

template <class S>
struct ProjectedColumns {
  Matrix<S> triangle;  // of the part of the noisy columns that is orthogonal to the exact ones
  Index exact_rank = 0;
};

template <class S>
ProjectedColumns<S> remove_exact_part(Matrix<S> exact, Matrix<S> noisy, double rcond) {
  normalise_columns(out(exact));
  const TruncatedQr<S> pivoted = truncated_qr(exact, exact.cols(), rcond);
  const Index rank = pivoted.rank();
  if (rank > 0) {
    const std::vector<Index> basic(pivoted.order.begin(), pivoted.order.begin() + rank);
    HouseholderQr<S>(columns_of(exact, basic)).apply_adjoint(noisy);
  }
  const HouseholderQr<S> orthogonal_part(noisy.bottomRows(noisy.rows() - rank));
  return {orthogonal_part.R(), rank};
}

// The singular values and right singular vectors of a square M, with their rounding errors.
template <class S>
struct PerturbedSvd {
  Vector<double> sigma;
  Matrix<S> V;
  Vector<double> errors;  // a bound on the error of M v for each vector v, in the units of sigma
};

// Column i of M has an error of up to rcond sizes[i]. The result is in units of the largest size.
template <class S>
PerturbedSvd<S> with_errors(Svd<S> svd, const Vector<double>& sizes, double rcond) {
  const Index columns = sizes.size();
  const double unit = unit_scale(sizes.maxCoeff());
  PerturbedSvd<S> result;
  result.sigma = std::move(svd.values);
  result.sigma *= unit;
  result.V = std::move(svd.V);
  result.errors.setZero(columns);
  for (Index j = 0; j < columns; ++j) {
    for (Index i = 0; i < columns; ++i) {
      result.errors[j] += rcond * unit * sizes[i] * Eigen::numext::norm1(result.V(i, j));
    }
  }
  return result;
}

// The singular values [first, end).
struct Cluster {
  Index first;
  Index end;
};

// Those that equal sigma[n] to within their errors.
template <class S>
Cluster cluster_around(const PerturbedSvd<S>& svd, Index n) {
  const auto is_equal = [&](Index j) {
    return std::abs(svd.sigma[j] - svd.sigma[n]) <= svd.errors[j] + svd.errors[n];
  };
  Cluster cluster{n, n + 1};
  while (cluster.first > 0 && is_equal(cluster.first - 1)) --cluster.first;
  while (cluster.end < svd.sigma.size() && is_equal(cluster.end)) ++cluster.end;
  return cluster;
}

// K, where the k smallest singular values start within a cluster, so that any of its vectors would
// do. The combinations with the most in the rows of y give the x of least norm.
template <class S>
Matrix<S> least_norm_subspace(const Matrix<S>& V, Cluster cluster, Index k) {
  const Index size = cluster.end - cluster.first;
  const Index smaller = V.cols() - cluster.end;  // the vectors after the cluster are all needed
  Matrix<S> bottom = V.block(V.rows() - k, cluster.first, k, size);
  if (smaller > 0) {
    bottom = adjoint_product(complement_basis<S>(V.bottomRightCorner(k, smaller)), bottom);
  }
  const Matrix<S> combinations = HouseholderQr<S>(bottom.adjoint()).thin_Q();
  Matrix<S> K(V.rows(), k);
  K.leftCols(k - smaller) = product(V.middleCols(cluster.first, size), combinations);
  K.rightCols(smaller) = V.rightCols(smaller);
  return K;
}

// A bound on the share of v_i that rounding error adds to any v_j with j >= first. To first order
// it is (sigma_i error_j + sigma_j error_i) / (sigma_i^2 - sigma_j^2).
template <class S>
double mixing_bound(const PerturbedSvd<S>& svd, Index i, Index first) {
  const Vector<double>& sigma = svd.sigma;
  double share = 0;
  for (Index j = first; j < sigma.size(); ++j) {
    const double error = svd.errors[j] + sigma[j] / sigma[i] * svd.errors[i];
    share = std::max(share, error / (sigma[i] - sigma[j]));
  }
  return std::min(share, kLargestMixing / double(sigma.size()));
}

// Whether K2 is further from singular than rounding error can move it. The columns of K are
// combinations of the singular vectors from `first` on.
template <class S>
bool is_generic(const PerturbedSvd<S>& svd, Index first, const Matrix<S>& K) {
  const Index k = K.cols();
  const Index n = K.rows() - k;
  Buffer<double, 1> row_errors(k);
  std::fill_n(row_errors.data(), k, kLeastError);
  for (Index i = 0; i < first; ++i) {
    const double share = mixing_bound(svd, i, first);
    for (Index row = 0; row < k; ++row) row_errors[row] += share * std::abs(svd.V(n + row, i));
  }
  Matrix<S> K2 = K.bottomRows(k);
  for (Index row = 0; row < k; ++row) K2.row(row) /= row_errors[row];
  if (k == 1) return std::abs(K2(0, 0)) > 1;

  return graded_svd(std::move(K2), Vectors::none, Grading::rows).values[k - 1] > 1;
}

// -K1 K2^-1
template <class S>
Matrix<S> solution_of_subspace(const Matrix<S>& K) {
  const Index k = K.cols();
  const Index n = K.rows() - k;
  if (k == 1) return K.topRows(n) * (-1.0 / K(n, 0));
  const MatrixView<const S> K1 = view(K.topRows(n));
  const MatrixView<const S> K2 = view(K.bottomRows(k));
  return -lstsq_solution(K2.transposed(), K1.transposed(), full_rank_rule()).transpose();
}

// The problem in which every column of the square M is noisy. Column i has a rounding error of up
// to rcond sizes[i]. x is set only if there is a solution.
template <class S>
TlsSummary solve_noisy(Matrix<S> M, const Vector<double>& sizes, Index k, double rcond,
                       Matrix<S>& x, double* singular_values) {
  const Index n = M.cols() - k;
  Svd<S> plain_svd = graded_svd(std::move(M), Vectors::none, Grading::columns);
  std::copy(plain_svd.values.begin(), plain_svd.values.end(), singular_values);
  TlsSummary summary;
  summary.cost = plain_svd.values.tail(k).squaredNorm();

  const PerturbedSvd<S> svd = with_errors(std::move(plain_svd), sizes, rcond);
  const Cluster cluster = cluster_around(svd, n);
  summary.unique = cluster.first == n;
  const Matrix<S> K = summary.unique ? svd.V.rightCols(k) : least_norm_subspace(svd.V, cluster, k);
  if (!is_generic(svd, cluster.first, K)) {
    set_no_solution(summary,
                    "no x attains the smallest correction: the columns of A are closer to being "
                    "dependent than y is to their span; remove a column, or list it in exact");
    return summary;
  }
  x = solution_of_subspace(K);
  return summary;
}

// Mixed LS-TLS, on the triangle R of [A y]. The exact columns fit, by least squares, what the noisy
// ones leave of y. x is set only if there is a solution.
template <class S>
TlsSummary solve_mixed(const Matrix<S>& R, const ColumnPartition& columns, Index k, double rcond,
                       Matrix<S>& x, double* singular_values) {
  const Matrix<S> exact = columns_of(R, columns.exact);
  const Matrix<S> noisy = columns_of(R, columns.noisy);
  ProjectedColumns<S> projected = remove_exact_part(exact, noisy, rcond);
  Matrix<S> noisy_x;
  TlsSummary summary = solve_noisy(std::move(projected.triangle), column_norms(view(noisy)), k,
                                   rcond, noisy_x, singular_values);
  if (!summary.ok()) return summary;
  if (projected.exact_rank < exact.cols()) summary.unique = false;

  const Index noisy_in_A = noisy.cols() - k;
  Matrix<S> remainder = noisy.rightCols(k);
  if (noisy_in_A > 0) remainder -= product(noisy.leftCols(noisy_in_A), noisy_x);
  const Matrix<S> exact_x = lstsq_solution(view(exact), view(remainder), rank_rule(rcond));
  x.resize(R.cols() - k, k);
  for (Index j = 0; j < noisy_in_A; ++j) x.row(columns.noisy[j]) = noisy_x.row(j);
  for (Index j = 0; j < exact.cols(); ++j) x.row(columns.exact[j]) = exact_x.row(j);
  return summary;
}

// The caller has checked the shapes and the memory. `count` is as in TlsOptions.
template <class S>
TlsSummary solve_one(MatrixView<const S> A, MatrixView<const S> y, const ColumnPartition& columns,
                     Index count, MatrixView<S> x, double* singular_values,
                     AmbiguousColumns* ambiguous) {
  const Index n = A.cols, k = y.cols;
  const double rcond = default_rcond(std::max(A.rows, count), n + k);
  Matrix<S> R = joint_triangle(A, y);
  if (ambiguous) {
    const EquivalentProblem<S> folded =
        unweighted_problem(view(R.leftCols(n)), view(R.rightCols(k)), rcond);
    *ambiguous = ambiguous_columns(WeightedRows<S>{A}, folded);
  }

  Matrix<S> solution;
  TlsSummary summary;
  if (columns.exact.empty()) {
    const Vector<double> sizes = column_norms(view(R));
    summary = solve_noisy(std::move(R), sizes, k, rcond, solution, singular_values);
  } else {
    summary = solve_mixed(R, columns, k, rcond, solution, singular_values);
  }
  if (summary.ok()) set_outcome(summary, copy_to_output("x", view(solution), x));
  return summary;
}

// The k x (n + k) pseudo-inverse of B = [x; -I] on the noisy columns, with zeros for the exact
// ones.
template <class S>
RowMatrix<S> noisy_pseudo_inverse(MatrixView<const S> x, const ColumnPartition& columns) {
  const Index n = x.rows, k = x.cols;
  const Index noisy = Index(columns.noisy.size());
  Matrix<S> B(noisy, k);
  for (Index i = 0; i < noisy - k; ++i) B.row(i) = map(x.row(columns.noisy[i]));
  B.bottomRows(k) = -Matrix<S>::Identity(k, k);
  const HouseholderQr<S> qr(std::move(B));
  RowMatrix<S> inverse = qr.thin_Q().adjoint();
  solve_upper(view(qr.R()), out(inverse));
  RowMatrix<S> padded = RowMatrix<S>::Zero(k, n + k);
  for (Index j = 0; j < noisy; ++j) padded.col(columns.noisy[j]) = inverse.col(j);
  return padded;
}

template <class S>
class TlsStackSolver final : public StackSolver {
 public:
  TlsStackSolver(const compiled::TlsStack<S>& stack, const TlsOptions& options)
      : stack_(stack),
        options_(options),
        n_(stack.A.first.cols),
        k_(stack.y.first.cols),
        columns_(options, n_, k_),
        value_count_(Index(columns_.noisy.size())) {}

  StackPlan plan() const {
    // The SVD of the triangle costs about as much as folding this many rows for each column. It is
    // an empirical figure.
    constexpr Index kSvdRowsPerColumn = 100;
    const Index width = n_ + k_;
    StackPlan plan;
    plan.count = stack_.A.count;
    plan.operations = double(stack_.A.first.rows + kSvdRowsPerColumn * width) * abs2(double(width));
    plan.statuses = stack_.status;
    return plan;
  }

  Outcome solve(Index problem) const override {
    const MatrixView<S> x{x_of(problem), n_, k_, k_, 1};
    AmbiguousColumns ambiguous;
    const TlsSummary summary =
        solve_one(stack_.A[problem], stack_.y[problem], columns_, options_.count, x,
                  singular_values_of(problem), stack_.ambiguous ? &ambiguous : nullptr);
    if (!summary.ok()) return summary;
    stack_.cost[problem] = summary.cost;
    stack_.unique[problem] = summary.unique;
    for (const Index column : ambiguous) stack_.ambiguous[problem * n_ + column] = true;
    return {};
  }

  void blank(Index problem) const override {
    std::fill_n(x_of(problem), n_ * k_, S(kNan));
    std::fill_n(singular_values_of(problem), value_count_, kNan);
    stack_.cost[problem] = kNan;
    stack_.unique[problem] = false;
  }

 private:
  S* x_of(Index problem) const { return stack_.x + problem * n_ * k_; }
  double* singular_values_of(Index problem) const {
    return stack_.singular_values + problem * value_count_;
  }

  const compiled::TlsStack<S>& stack_;
  const TlsOptions& options_;
  const Index n_, k_;
  const ColumnPartition columns_;
  const Index value_count_;  // the singular values of one problem
};

}  // namespace

template <class S>
TlsSummary compiled::tls(MatrixView<const S> A, MatrixView<const S> y, const TlsOptions& options,
                         MatrixView<S> x, double* singular_values, AmbiguousColumns* ambiguous) {
  check_lstsq_shapes(A.rows, A.cols, y.rows, y.cols);
  const ColumnPartition columns(options, A.cols, y.cols);
  require_memory("tls", tls_bytes<S>(A.cols, y.cols));
  return solve_one(A, y, columns, options.count, x, singular_values, ambiguous);
}

template <class S>
Outcome compiled::tls(const TlsStack<S>& stack, const TlsOptions& options,
                      const StackOptions& stack_options) {
  const MatrixView<const S>& A = stack.A.first;
  const MatrixView<const S>& y = stack.y.first;
  check_lstsq_shapes(A.rows, A.cols, y.rows, y.cols);
  require(stack.y.count == stack.A.count, "y has ", stack.y.count, " problems, but A has ",
          stack.A.count);
  const TlsStackSolver<S> solver(stack, options);
  if (stack.A.count > 0) require_memory("tls", tls_bytes<S>(A.cols, y.cols));
  return solve_stack(solver, solver.plan(), stack_options);
}

// The least-norm solution D of ([A y] + D) B = 0, with B = [x; -I], is (y - A x) B^+.
template <class S>
void compiled::tls_correction(MatrixView<const S> A, MatrixView<const S> y, MatrixView<const S> x,
                              const TlsOptions& options, S* correction) {
  const Index m = A.rows, n = A.cols, k = y.cols;
  check_lstsq_shapes(m, n, y.rows, k);
  require(x.rows == n && x.cols == k, "A has ", n, " columns and y has ", k, ", but the fit had ",
          x.rows, " and ", x.cols);
  const ColumnPartition columns(options, n, k);
  if (!map(x).allFinite()) {
    std::fill_n(correction, m * (n + k), S(kNan));
    return;
  }
  require_memory("the correction", correction_bytes<S>(m, n, k));
  require_finite("A", A);
  require_finite_vectors("y", y);

  Matrix<S> residuals = map(y);
  multiply<S>(A, x, out(residuals), subtract_product());
  const RowMatrix<S> inverse = noisy_pseudo_inverse(x, columns);
  const MatrixView<S> D{correction, m, n + k, n + k, 1};
  multiply<S>(view(residuals), view(inverse), D);
}

#define ORTHOFIT_INSTANTIATE(S)                                                                  \
  template TlsSummary compiled::tls(MatrixView<const S>, MatrixView<const S>, const TlsOptions&, \
                                    MatrixView<S>, double*, AmbiguousColumns*);                  \
  template Outcome compiled::tls(const TlsStack<S>&, const TlsOptions&, const StackOptions&);    \
  template void compiled::tls_correction(MatrixView<const S>, MatrixView<const S>,               \
                                         MatrixView<const S>, const TlsOptions&, S*);
ORTHOFIT_INSTANTIATE(double)
ORTHOFIT_INSTANTIATE(Complex)

}  // namespace orthofit
