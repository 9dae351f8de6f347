// Nonnegative least squares, min |A x - y| subject to x >= 0, by the active-set method (Lawson and
// Hanson, 1974). A is m x n, and each of the k columns of y is a problem of its own.
//
// The rows are compressed first, and all the columns are scaled to unit norm. A variable is either
// free or bound at 0. The method keeps M = Q^T [A y] with the free columns first, where they are
// upper triangular. Freeing a column takes one Householder reflection, and binding one takes Givens
// rotations.
#include <atomic>
#include <numeric>

#include "base/threads.hpp"
#include "least_squares/ambiguous.hpp"
#include "least_squares/arguments.hpp"
#include "least_squares/compression.hpp"
#include "linalg/givens.hpp"
#include "linalg/norms.hpp"
#include "linalg/product.hpp"
#include "linalg/rank.hpp"
#include "orthofit/compiled/regularised.hpp"

namespace orthofit {
namespace {

// The method is taken to cycle after kSpareSteps + kStepsPerColumn n steps. Exact arithmetic cannot
// cycle, and a usual problem frees each column about once, so this is a generous limit.
constexpr Index kSpareSteps = 100;
constexpr Index kStepsPerColumn = 30;

// A column a is freed only if a . r > kSlopeNoise (|a| + |r|), for the residual r. Both are parts
// of unit vectors, so each has an error of a few epsilon, and a smaller slope may be only that.
constexpr double kSlopeNoise = 4 * kEpsilon;

// A task takes as many columns of y as make about kTaskOperations. Starting one problem counts as
// kOperationsPerProblem. Both are empirical choices.
constexpr double kTaskOperations = 1e6;
constexpr double kOperationsPerProblem = 500;

class ActiveSet {
 public:
  // A column is dependent if it is within `rcond` of the span of the free ones.
  ActiveSet(const Matrix<double>& A, double rcond)
      : A_(A),
        m_(A.rows()),
        n_(A.cols()),
        rcond_(rcond),
        M_(m_, n_ + 1),
        order_(n_),
        x_(n_),
        trial_(n_),
        reflector_(m_),
        products_(n_ + 1) {}

  // For y of unit norm. Returns the norm of the residual, or nothing if the method cycles.
  std::optional<double> solve(VectorView<const double> y, VectorView<double> x) {
    M_.leftCols(n_) = A_;
    M_.col(n_) = map(y);
    std::iota(order_.begin(), order_.end(), 0);
    free_ = 0;
    Index steps = 0;
    while (const std::optional<Candidate> candidate = steepest_column()) {
      if (steps > kSpareSteps + kStepsPerColumn * n_) return std::nullopt;
      check_interrupt_unless_brief(m_ * n_);
      free_column(*candidate);
      minimise_over_free_columns();
      ++steps;
    }
    for (Index j = 0; j < n_; ++j) x[order_[j]] = j < free_ ? x_[j] : 0;
    return M_.col(n_).tail(m_ - free_).norm();
  }

 private:
  // A bound column, with the norm of its part below the triangle.
  struct Candidate {
    Index column;
    double norm;
  };

  // The first variable that reaches 0 on the way from x_ to trial_, at this share of the way.
  struct Blocking {
    Index column;
    double share;
  };

  // products_[j] = v . (column j of M below the triangle), for the bound columns and y.
  void multiply_bound_columns(VectorView<const double> v) {
    const Index rows = m_ - free_;
    const Index cols = n_ + 1 - free_;
    multiply<double>(as_column(v).transposed(), view(M_.bottomRightCorner(rows, cols)),
                     products_from(free_));
  }

  // The entries of products_ from `first` on, as a row.
  MatrixView<double> products_from(Index first) {
    const Index count = n_ + 1 - first;
    return {products_.data() + first, 1, count, count, 1};
  }

  // The bound column of steepest descent, among those that cut the residual by more than rounding
  // error. If there is none, the Karush-Kuhn-Tucker conditions hold.
  std::optional<Candidate> steepest_column() {
    const Index rows = m_ - free_;
    if (rows == 0 || free_ == n_) return std::nullopt;
    multiply_bound_columns(vector_view(M_.col(n_).tail(rows)));
    const double residual = std::sqrt(products_[n_]);
    while (true) {
      Index offset;
      const double slope = products_.segment(free_, n_ - free_).maxCoeff(&offset);
      if (!(slope > 0)) return std::nullopt;
      const Index column = free_ + offset;
      const double norm = M_.col(column).tail(rows).norm();
      const bool is_independent = norm > rcond_;
      const bool is_descent = slope > kSlopeNoise * (norm + residual);
      if (is_independent && is_descent) return Candidate{column, norm};
      products_[column] = 0;
    }
  }

  // Moves the column into the triangle, by the reflection I + u u^T / (beta u_0). Unlike
  // make_reflector(), this form spares the two divisions of each entry of u.
  void free_column(Candidate candidate) {
    const Index rows = m_ - free_;
    exchange(free_, candidate.column);
    auto u = reflector_.head(rows);
    u = M_.col(free_).tail(rows);
    const double beta = -std::copysign(candidate.norm, u[0]);
    u[0] -= beta;
    multiply_bound_columns(vector_view(u));
    multiply<double>(view(u), products_from(free_ + 1), out(M_.bottomRightCorner(rows, n_ - free_)),
                     add_product(1 / (beta * u[0])));
    M_.col(free_).tail(rows).setZero();
    M_(free_, free_) = beta;
    x_[free_] = 0;
    ++free_;
  }

  // Moves x toward the minimiser over the free columns, and binds each variable that reaches 0 on
  // the way, until that minimiser is positive.
  void minimise_over_free_columns() {
    while (true) {
      for (Index i = 0; i < free_; ++i) trial_[i] = M_(i, n_);
      if (free_ > 0) back_substitute(view(M_.topLeftCorner(free_, free_)), trial_.data());
      const std::optional<Blocking> blocking = first_blocking();
      if (!blocking) break;
      for (Index j = 0; j < free_; ++j) {
        x_[j] = std::max(0.0, x_[j] + blocking->share * (trial_[j] - x_[j]));
      }
      bind_column(blocking->column);
    }
    std::copy_n(trial_.data(), free_, x_.data());
  }

  std::optional<Blocking> first_blocking() const {
    std::optional<Blocking> first;
    double least_share = kInfinity;
    for (Index j = 0; j < free_; ++j) {
      if (trial_[j] > 0) continue;
      const double share = x_[j] > 0 ? x_[j] / (x_[j] - trial_[j]) : 0;
      if (share < least_share) {
        least_share = share;
        first = Blocking{j, share};
      }
    }
    return first;
  }

  // Moves the column out of the triangle, which rotations then restore.
  void bind_column(Index column) {
    --free_;
    for (Index j = column; j < free_; ++j) {
      exchange(j, j + 1);
      x_[j] = x_[j + 1];
      eliminate_subdiagonal(&M_(j, j), &M_(j + 1, j), n_ + 1 - j);
    }
  }

  void exchange(Index a, Index b) {
    M_.col(a).swap(M_.col(b));
    std::swap(order_[a], order_[b]);
  }

  const Matrix<double>& A_;
  const Index m_, n_;
  const double rcond_;
  RowMatrix<double> M_;
  std::vector<Index> order_;  // the column of A at each position of M
  Index free_ = 0;            // the number of free columns
  Vector<double> x_;          // the free variables, in the order of M
  Vector<double> trial_;      // the minimiser over the free columns, of any sign
  Vector<double> reflector_;
  Vector<double> products_;
};

// The active set works on a copy of the compressed rows, which the compression's estimate covers.
double nnls_bytes(Index m, Index n, Index k) { return compression_bytes<double>(m, n, k); }

// Solves for each column of Y, in parallel. Returns false if the method cycles on any.
bool solve_columns(CompressedProblem<double> data, double rcond, MatrixView<double> x,
                   double* rss) {
  const Index n = x.rows, k = x.cols;
  const Vector<double> A_norms = normalise_columns(out(data.A));
  const Vector<double> Y_norms = normalise_columns(out(data.Y));
  const double operations = double(data.A.size()) * double(data.A.rows()) + kOperationsPerProblem;
  const Index per_task = Index(kTaskOperations / operations) + 1;
  std::atomic<bool> has_cycled = false;
  parallel_for(block_count(k, per_task), operations * double(k), [&](Index task) {
    check_interrupt();
    ActiveSet solver(data.A, rcond);
    for (Index j = task * per_task; j < std::min(k, (task + 1) * per_task); ++j) {
      const std::optional<double> residual = solver.solve(view(data.Y).col(j), x.col(j));
      if (!residual) has_cycled = true;
      for (Index i = 0; i < n; ++i) x(i, j) = x(i, j) * Y_norms[j] / A_norms[i];
      rss[j] = abs2(residual.value_or(kNan) * Y_norms[j]) + abs2(data.residuals[j]);
    }
  });
  return !has_cycled;
}

// A column whose coefficients are all 0 has done no harm, whatever it is.
void remove_unused(AmbiguousColumns& columns, MatrixView<double> x) {
  const auto is_unused = [&](Index i) { return map(x.row(i)).isZero(0); };
  columns.erase(std::remove_if(columns.begin(), columns.end(), is_unused), columns.end());
}

}  // namespace

Outcome compiled::nnls(MatrixView<const double> A, MatrixView<const double> y, MatrixView<double> x,
                       double* rss, AmbiguousColumns* ambiguous) {
  const Index m = A.rows, n = A.cols, k = y.cols;
  check_same_rows(m, y.rows);
  require_shape("x", x, n, k);
  require_memory("nnls", nnls_bytes(m, n, k));

  CompressedProblem<double> data = compress_rows(A, y);
  const Vector<double> sizes = largest_entries(WeightedRows<double>{view(data.A)});
  const double rcond = default_rcond(m, n);
  const bool has_settled = solve_columns(std::move(data), rcond, x, rss);
  if (ambiguous) {
    const FaintGroups faint = faint_groups(sizes, WeightedRows<double>{A});
    *ambiguous = ambiguous_columns(faint, unweighted_problem(A, y, rcond));
    remove_unused(*ambiguous, x);
  }
  if (!has_settled) {
    return {Status::no_solution, "the active set does not settle: A is too ill-conditioned"};
  }
  return range_outcome<double>("x", x);
}

}  // namespace orthofit
