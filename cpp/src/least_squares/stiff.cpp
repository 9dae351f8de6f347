#include "least_squares/stiff.hpp"

#include "base/threads.hpp"
#include "least_squares/scaling.hpp"

namespace orthofit {
namespace {

// The rows of a class are gathered this many at a time, so that A is never copied whole.
constexpr size_t kRowsPerChunk = 256;

// The rows of a class agree with those before them if they leave a residual of at most this, times
// the norm of their right-hand side. It allows for the rounding error of a few reflections.
constexpr double kAgreement = 8 * kEpsilon;

template <class S>
Matrix<S> stacked(const Matrix<S>& top, const Matrix<S>& bottom) {
  Matrix<S> both(top.rows() + bottom.rows(), top.cols());
  both << top, bottom;
  return both;
}

// Rows [A Y] that arrive a few at a time. They are kept as they are until there are more than n,
// and from then on as the triangle of their QR factorisation.
template <class S>
class RowCollector {
 public:
  RowCollector(Index n, Index k) : n_(n), k_(k), rows_(0, n + k) {}

  void add(const Matrix<S>& more) {
    if (!triangle_ && rows_.rows() + more.rows() <= n_) {
      rows_ = stacked(rows_, more);
      return;
    }
    if (!triangle_) {
      triangle_ = std::make_unique<Triangle<S>>(n_, k_);
      fold(rows_);
    }
    fold(more);
  }

  Matrix<S> rows() const { return triangle_ ? rows_of(*triangle_) : rows_; }
  // The squared norm of the part of column j of Y that the compression has left out.
  double rss(Index j) const { return triangle_ ? triangle_->rss()[j] : 0; }

 private:
  void fold(const Matrix<S>& M) { triangle_->add(view(M.leftCols(n_)), view(M.rightCols(k_))); }

  Index n_, k_;
  Matrix<S> rows_;
  std::unique_ptr<Triangle<S>> triangle_;
};

// The weights in (floor, heaviest].
struct ClassBounds {
  double floor;
  double heaviest;
};

// The powers of two that take the columns of [A Y] to unit size, in the rows of positive weight but
// without their weights. `largest` has the largest entries of A.
template <class S>
Vector<double> column_scales(const LinearProblem<S>& p, const Vector<double>& largest) {
  const Index n = p.A.cols, k = p.Y.cols;
  Vector<double> scales(n + k);
  scales.head(n) = largest.unaryExpr(&unit_scale);
  scales.tail(k) = largest_entries<S>({p.Y, p.weights}).unaryExpr(&unit_scale);
  if (!p.scale_columns) scales.head(n).fill(unit_scale(largest.maxCoeff()));
  return scales;
}

// Adds the rows of a class, times `scales`, to `unweighted`, and times sqrt(weight / heaviest) too
// to `weighted`. Returns the largest weight below the class, or 0.
template <class S>
double add_class(const LinearProblem<S>& p, const Vector<double>& scales, ClassBounds bounds,
                 RowCollector<S>& unweighted, RowCollector<S>& weighted) {
  std::vector<Index> members;
  const auto add_members = [&] {
    check_interrupt();
    Matrix<S> rows(members.size(), scales.size());
    rows << map(p.A)(members, Eigen::all), map(p.Y)(members, Eigen::all);
    rows *= scales.asDiagonal();
    unweighted.add(rows.leftCols(p.A.cols));
    const Vector<double> roots = map(p.weights)(members).cwiseSqrt() / std::sqrt(bounds.heaviest);
    weighted.add(roots.asDiagonal() * rows);
    members.clear();
  };

  double next_heaviest = 0;
  for (Index i = 0; i < p.A.rows; ++i) {
    const double weight = p.weights[i];
    if (weight <= bounds.floor) {
      next_heaviest = std::max(next_heaviest, weight);
    } else if (weight <= bounds.heaviest) {
      members.push_back(i);
      if (members.size() == kRowsPerChunk) add_members();
    }
  }
  if (!members.empty()) add_members();
  return next_heaviest;
}

// Joins the rows of a class to the equations so far, and cuts them to `rank`. `root` is the square
// root of the heaviest weight in the class.
template <class S>
void join_class(const RowCollector<S>& weighted, double root, Index rank, bool is_last_class,
                StiffReduction<S>& reduction) {
  const Index n = reduction.largest.size(), k = reduction.residuals.size();
  const double unit = reduction.unit;
  TruncatedQr<S>& kept = reduction.kept;
  const Matrix<S> rows = (root / unit) * weighted.rows();
  kept = truncated_qr_of_rank(stacked<S>(kept.unpermuted(), rows), n, rank);

  // Heavy rows that agree leave only rounding error, which would exceed the lighter residuals.
  for (Index j = 0; j < k; ++j) {
    const double residual =
        std::hypot(std::sqrt(weighted.rss(j)) * root, std::sqrt(kept.rss[j]) * unit);
    const double rounding = kAgreement * unit * rows.col(n + j).stableNorm();
    if (is_last_class || residual > rounding) {
      double& total = reduction.residuals[j];
      total = std::hypot(total, residual / reduction.scales[n + j]);
    }
  }
}

}  // namespace

template <class S>
StiffReduction<S> reduce_stiff(const LinearProblem<S>& p, WeightRange range) {
  const Index n = p.A.cols, k = p.Y.cols;
  require_finite("A", p.A);
  require_finite_vectors("y", p.Y);
  StiffReduction<S> reduction;
  reduction.kept.rows.resize(0, n + k);
  reduction.largest = largest_entries<S>({p.A, p.weights});
  reduction.scales = column_scales(p, reduction.largest);
  // The kept rows are in units of the root of the geometric middle of the weights, so that neither
  // the heaviest nor the lightest leaves the range of float64.
  reduction.unit = std::sqrt(std::sqrt(range.heaviest)) * std::sqrt(std::sqrt(range.lightest));
  reduction.residuals.setZero(k);

  RowCollector<S> unweighted(n, 0);
  Vector<double> norms;
  double heaviest = range.heaviest;
  while (heaviest > 0) {
    // Once the rank is full, lighter rows cannot add to it, so they all form one class.
    const Index rank_so_far = reduction.kept.rank();
    const double floor = rank_so_far == n ? 0 : class_floor(heaviest);
    RowCollector<S> weighted(n, k);
    const double next_heaviest =
        add_class(p, reduction.scales, {floor, heaviest}, unweighted, weighted);
    const bool is_last_class = next_heaviest == 0;

    const Index unweighted_rank =
        scaled_truncated_qr(unweighted.rows(), n, p.rcond, norms, p.scale_columns).rank();
    const Index rank = std::max(rank_so_far, unweighted_rank);
    join_class(weighted, std::sqrt(heaviest), rank, is_last_class, reduction);
    heaviest = next_heaviest;
  }
  return reduction;
}

template <class S>
Index solve_stiff(const LinearProblem<S>& p, WeightRange range) {
  StiffReduction<S> reduction = reduce_stiff(p, range);
  if (p.reports_ambiguous()) {
    *p.ambiguous = ambiguous_columns(faint_groups(reduction.largest, p.given), p.equivalent());
  }

  TruncatedQr<S>& kept = reduction.kept;
  kept.scale_to_unit_pivots();
  kept.noise = std::max(kept.noise, data_noise(p.rcond));
  const Vector<double> unit_norms = Vector<double>::Ones(p.A.cols);
  write_unscaled_solution(kept, reduction.scales.data(), unit_norms, p.x, p.rss);
  for (Index j = 0; j < p.Y.cols; ++j) p.rss[j] = abs2(reduction.residuals[j]);
  return kept.rank();
}

template StiffReduction<double> reduce_stiff(const LinearProblem<double>&, WeightRange);
template StiffReduction<Complex> reduce_stiff(const LinearProblem<Complex>&, WeightRange);
template Index solve_stiff(const LinearProblem<double>&, WeightRange);
template Index solve_stiff(const LinearProblem<Complex>&, WeightRange);

}  // namespace orthofit
