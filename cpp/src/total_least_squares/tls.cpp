// Total least squares (Golub and Van Loan, 1980; Markovsky and Van Huffel, 2007):
//
//   min |[dA dy]|_F subject to (A + dA) x = y + dy,   A is m x n, y is m x k, x is n x k.
//
// It needs only the triangle of the QR factorisation of [A y]. Columns that are exact, and so may
// not change, are projected out first (mixed LS-TLS). What is left goes to noisy_problem.hpp.
// Small problems, alone or in a stack, are first tried in SIMD lanes.
#include "base/dispatch.hpp"
#include "base/stack.hpp"
#include "kernels/lane_stack_table.hpp"
#include "least_squares/arguments.hpp"
#include "least_squares/compression.hpp"
#include "least_squares/problem.hpp"
#include "linalg/norms.hpp"
#include "linalg/pivoted_qr.hpp"
#include "linalg/product.hpp"
#include "linalg/qr.hpp"
#include "linalg/rank.hpp"
#include "total_least_squares/columns.hpp"
#include "total_least_squares/noisy_problem.hpp"

namespace orthofit {
namespace {

// A stack goes to the lanes if its problems have at most this many columns and rows. A single
// problem has every lane to itself, which still beats the general route if [A y] has at most
// kMostSingleEntries entries. All three are empirical choices.
constexpr Index kMostStackColumns = 32;
constexpr Index kMostStackRows = 4096;
constexpr Index kMostSingleEntries = 600;

// Scratch memory of up to this many doubles (32 kB) needs no allocation.
constexpr Index kInlineWork = 4096;

// Such a problem is not reduced to a triangle, which would be larger than its data.
bool is_wide(Index m, Index n) { return m < n && n >= kFewTlsColumns; }

template <class S>
double problem_bytes(Index m, Index n, Index k) {
  return tls_bytes<S>(is_wide(m, n) ? m : n + k, n + k);
}

// The residuals, and [x; -I] with its factors and pseudo-inverse.
template <class S>
double correction_bytes(Index m, Index n, Index k) {
  constexpr Index kCopiesOfX = 5;
  return sizeof(S) * double(k) * double(m + kCopiesOfX * (n + k));
}

template <class S>
Matrix<S> columns_of(const Matrix<S>& M, const std::vector<Index>& columns) {
  Matrix<S> chosen(M.rows(), columns.size());
  for (Index j = 0; j < chosen.cols(); ++j) chosen.col(j) = M.col(columns[j]);
  return chosen;
}

template <class S>
struct ProjectedColumns {
  // The part of the noisy columns that is orthogonal to the exact ones, as a triangle unless it is
  // wide.
  Matrix<S> rows;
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
  if (noisy.rows() - rank < noisy.cols()) return {noisy.bottomRows(noisy.rows() - rank), rank};
  const HouseholderQr<S> orthogonal_part(noisy.bottomRows(noisy.rows() - rank));
  return {orthogonal_part.R(), rank};
}

// Mixed LS-TLS, on the equivalent_rows R of [A y]. The exact columns fit, by least squares, what
// the noisy ones leave of y. x is set only if there is a solution.
template <class S>
TlsSummary solve_mixed(const Matrix<S>& R, const ColumnPartition& columns, Index k, double rcond,
                       Matrix<S>& x, double* singular_values) {
  const Matrix<S> exact = columns_of(R, columns.exact);
  const Matrix<S> noisy = columns_of(R, columns.noisy);
  ProjectedColumns<S> projected = remove_exact_part(exact, noisy, rcond);
  Matrix<S> noisy_x;
  TlsSummary summary = solve_noisy(std::move(projected.rows), column_norms(view(noisy)), k, rcond,
                                   noisy_x, singular_values);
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

double rounding_of(Index m, Index columns, Index count) {
  return default_rcond(std::max(m, count), columns);
}

// The triangle of [A y], or if it is wide the matrix itself.
template <class S>
Matrix<S> equivalent_rows(MatrixView<const S> A, MatrixView<const S> y) {
  if (!is_wide(A.rows, A.cols)) return joint_triangle(A, y);
  require_finite("A", A);
  require_finite_vectors("y", y);
  Matrix<S> M(A.rows, A.cols + y.cols);
  M << map(A), map(y);
  require(column_norms(view(M)).allFinite(),
          "A or y has a norm that is too large for float64; rescale it");
  return M;
}

// The caller has checked the shapes and the memory. `count` is as in TlsOptions.
template <class S>
TlsSummary solve_one(MatrixView<const S> A, MatrixView<const S> y, const ColumnPartition& columns,
                     Index count, MatrixView<S> x, double* singular_values,
                     AmbiguousColumns* ambiguous, S* R_of_A) {
  const Index n = A.cols, k = y.cols;
  const double rcond = rounding_of(A.rows, n + k, count);
  Matrix<S> R = equivalent_rows(A, y);
  if (R_of_A && A.rows > n) copy_matrix<S>(view(R.topLeftCorner(n, n)), {R_of_A, n, n, n, 1});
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

template <class S>
const kernels::LaneStackTable<S>& lane_kernels() {
  return kernel_table<kernels::LaneStackTable<S>>();
}

// With fewer rows than unknowns, no answer is unique.
bool fits_lanes(Index m, Index n, Index k) {
  return m >= n && m <= kMostStackRows && n + k <= kMostStackColumns;
}

// A task for the lanes, without its outputs.
template <class S>
kernels::TlsLanes<S> lane_task(StackView<const S> A, StackView<const S> y,
                               const std::vector<Index>& order, const TlsOptions& options) {
  kernels::TlsLanes<S> task;
  task.A = A;
  task.Y = y;
  task.order = order.data();
  task.exact_count = Index(options.exact.size());
  task.rcond = rounding_of(A.first.rows, Index(order.size()), options.count);
  return task;
}

// Solves one problem in every lane. Returns its cost, or nothing if its answer is not plain.
template <class S>
std::optional<double> solve_small(MatrixView<const S> A, MatrixView<const S> y,
                                  const ColumnPartition& columns, const TlsOptions& options,
                                  MatrixView<S> x, double* singular_values, S* R) {
  const Index n = A.cols, k = y.cols, width = lane_count();
  const bool is_small = A.rows * (n + k) <= kMostSingleEntries && n + k <= kFewTlsColumns;
  if (!is_small || !fits_lanes(A.rows, n, k)) return std::nullopt;
  const std::vector<Index> order = columns.order();
  Buffer<double, kInlineWork> work(lane_kernels<S>().tls_work(n + k));
  ShortBuffer<S> solutions(width * n * k);
  constexpr Index kInlineTriangles = 512;
  Buffer<S, kInlineTriangles> triangles(width * n * n);
  double values[kernels::kMaxWidth * kFewTlsColumns];
  double costs[kernels::kMaxWidth];
  kernels::TlsLanes<S> task = lane_task<S>({A, width, 0}, {y, width, 0}, order, options);
  task.x = solutions.data();
  task.R = R ? triangles.data() : nullptr;
  task.cost = costs;
  task.singular_values = values;
  task.work = work.data();
  if (lane_kernels<S>().tls(task) != 0) return std::nullopt;
  map(x) = map(MatrixView<const S>{solutions.data(), n, k, k, 1});
  std::copy_n(values, columns.noisy.size(), singular_values);
  if (R && A.rows > n) std::copy_n(triangles.data(), n * n, R);
  return costs[0];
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
        order_(columns_.order()),
        value_count_(Index(columns_.noisy.size())) {}

  StackPlan plan() const {
    // The SVD of the triangle costs about as much as folding this many rows for each column. It is
    // an empirical figure.
    constexpr Index kSvdRowsPerColumn = 100;
    const Index width = n_ + k_;
    StackPlan plan;
    plan.count = stack_.A.count;
    plan.groups = stack_.groups;
    const Index rows = rows_per_problem(stack_.groups, stack_.A.first.rows);
    plan.operations = double(rows + kSvdRowsPerColumn * width) * abs2(double(width));
    plan.statuses = stack_.status;
    if (!stack_.groups && fits_lanes(rows, n_, k_)) {
      plan.operations /= double(kernels::kMaxWidth);
      plan.lanes.enabled = true;
      plan.lanes.work_size = lane_kernels<S>().tls_work(width);
      plan.lanes.flush_subnormals = true;
    }
    return plan;
  }

  Outcome solve(Index problem) const override {
    const MatrixView<S> x{x_of(problem), n_, k_, k_, 1};
    AmbiguousColumns ambiguous;
    const GroupRows<S> A(stack_.A[problem], stack_.groups, problem);
    const GroupRows<S> y(stack_.y[problem], stack_.groups, problem);
    const TlsSummary summary =
        compiled::tls(A.matrix(), y.matrix(), options_, x, singular_values_of(problem),
                      stack_.ambiguous ? &ambiguous : nullptr, R_of(problem));
    if (!summary.ok()) return summary;
    stack_.cost[problem] = summary.cost;
    stack_.unique[problem] = summary.unique;
    for (const Index column : ambiguous) stack_.ambiguous[problem * n_ + column] = true;
    return {};
  }

  LaneMask solve_lanes(Index first, double* work) const override {
    kernels::TlsLanes<S> task =
        lane_task(tail_of(stack_.A, first), tail_of(stack_.y, first), order_, options_);
    task.x = x_of(first);
    task.R = R_of(first);
    task.cost = stack_.cost + first;
    task.singular_values = singular_values_of(first);
    task.work = work;
    std::fill_n(stack_.unique + first, lane_count(), true);
    return lane_kernels<S>().tls(task);
  }

  bool has_bad_data(Index problem) const override {
    if (stack_.groups) return false;
    return has_nonfinite_entry(stack_.y[problem]) || has_nonfinite_entry(stack_.A[problem]);
  }

  void blank(Index problem) const override {
    std::fill_n(x_of(problem), n_ * k_, S(kNan));
    std::fill_n(singular_values_of(problem), value_count_, kNan);
    stack_.cost[problem] = kNan;
    stack_.unique[problem] = false;
    if (stack_.R) std::fill_n(R_of(problem), n_ * n_, S(kNan));
  }

 private:
  S* x_of(Index problem) const { return stack_.x + problem * n_ * k_; }
  S* R_of(Index problem) const { return stack_.R ? stack_.R + problem * n_ * n_ : nullptr; }
  double* singular_values_of(Index problem) const {
    return stack_.singular_values + problem * value_count_;
  }

  const compiled::TlsStack<S>& stack_;
  const TlsOptions& options_;
  const Index n_, k_;
  const ColumnPartition columns_;
  const std::vector<Index> order_;
  const Index value_count_;  // the singular values of one problem
};

}  // namespace

template <class S>
TlsSummary compiled::tls(MatrixView<const S> A, MatrixView<const S> y, const TlsOptions& options,
                         MatrixView<S> x, double* singular_values, AmbiguousColumns* ambiguous,
                         S* R) {
  check_lstsq_shapes(A.rows, A.cols, y.rows, y.cols);
  const ColumnPartition columns(options, A.cols, y.cols);
  require_memory("tls", problem_bytes<S>(A.rows, A.cols, y.cols));
  if (const std::optional<double> cost =
          solve_small(A, y, columns, options, x, singular_values, R)) {
    if (ambiguous) ambiguous->clear();
    TlsSummary summary;
    summary.cost = *cost;
    return summary;
  }
  return solve_one(A, y, columns, options.count, x, singular_values, ambiguous, R);
}

template <class S>
Outcome compiled::tls(const TlsStack<S>& stack, const TlsOptions& options,
                      const StackOptions& stack_options) {
  const MatrixView<const S>& A = stack.A.first;
  const MatrixView<const S>& y = stack.y.first;
  check_lstsq_shapes(A.rows, A.cols, y.rows, y.cols);
  require(stack.y.count == stack.A.count, "y has ", stack.y.count, " problems, but A has ",
          stack.A.count);
  check_groups(stack.groups, A.rows, stack.A.count);
  const TlsStackSolver<S> solver(stack, options);
  if (stack.A.count > 0) require_memory("tls", problem_bytes<S>(A.rows, A.cols, y.cols));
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
                                    MatrixView<S>, double*, AmbiguousColumns*, S*);              \
  template Outcome compiled::tls(const TlsStack<S>&, const TlsOptions&, const StackOptions&);    \
  template void compiled::tls_correction(MatrixView<const S>, MatrixView<const S>,               \
                                         MatrixView<const S>, const TlsOptions&, S*);
ORTHOFIT_INSTANTIATE(double)
ORTHOFIT_INSTANTIATE(Complex)

}  // namespace orthofit
