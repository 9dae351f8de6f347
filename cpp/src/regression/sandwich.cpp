#include "regression/sandwich.hpp"

#include "base/weights.hpp"
#include "least_squares/problem.hpp"
#include "linalg/product.hpp"
#include "linalg/row_panel.hpp"

namespace orthofit {
namespace {

// The rows are read, and the v folded, this many at a time. It is an empirical choice.
constexpr Index kSandwichRows = 256;

// A row whose leverage is within this of 1 is fitted exactly, and says nothing of its noise.
constexpr double kExactLeverage = 1e-10;

// The test of the model needs M^-1, and is NaN if S has a smaller singular value than this share of
// its norm.
constexpr double kLeastTestedValue = 1e-9;

// Turns the u_i, in the order of their rows, into the triangle of the v.
class ScoreFold {
 public:
  ScoreFold(const SandwichData& data, const RegressionOptions& options, Index rank)
      : triangle_(rank, 0), panel_(triangle_, kSandwichRows), rank_(rank) {
    if (data.clusters) {
      number_clusters(data);
    } else if (options.errors == StandardErrors::hac) {
      // A longer window would only add sums of all the u_i, which are 0.
      const Index window = std::min(*options.lags, data.response.count - 1) + 1;
      allocate_sums(window);
      moving_sum_.setZero(rank);
    }
  }

  void add(Index row, const Vector<double>& u) {
    if (!cluster_of_.empty()) {
      sums_.row(cluster_of_[row]) += u;
    } else if (moving_sum_.size() > 0) {
      slide(u);
    } else {
      fold(u);
    }
  }

  RowMatrix<double> finish() {
    if (!cluster_of_.empty()) triangle_.add_in_parallel(view(sums_));
    const Vector<double> nothing = Vector<double>::Zero(rank_);
    for (Index i = 1; moving_sum_.size() > 0 && i < sums_.rows(); ++i) slide(nothing);
    panel_.fold();
    return map(triangle_.R());
  }

  Index cluster_count() const { return sums_.rows(); }

 private:
  void allocate_sums(Index count) {
    require_memory("the standard errors", sizeof(double) * double(count) * double(rank_));
    sums_.setZero(count, rank_);
  }

  // Only clusters with a row that is used count.
  void number_clusters(const SandwichData& data) {
    const Index m = data.clusters.size;
    cluster_of_.resize(m);
    for (Index i = 0; i < m; ++i) {
      const bool is_used = has_weight(data.response.weights, i);
      cluster_of_[i] = is_used ? data.clusters[i] : Groups::kNoGroup;
    }
    const Groups clusters({cluster_of_.data(), m});
    for (Index c = 0; c < clusters.count(); ++c) {
      write_by_row<Index>(&clusters, c, {cluster_of_.data(), m}, [c](Index) { return c; });
    }
    allocate_sums(clusters.count());
  }

  void slide(const Vector<double>& u) {
    auto oldest = sums_.row(next_slot_);
    moving_sum_ += u - oldest.transpose();
    oldest = u;
    next_slot_ = next_slot_ + 1 < sums_.rows() ? next_slot_ + 1 : 0;
    fold(moving_sum_);
  }

  void fold(const Vector<double>& v) {
    if (panel_.room() == 0) panel_.fold();
    map_array(panel_.next_row(), rank_) = v;
    panel_.keep_row();
  }

  Triangle<double> triangle_;
  RowPanel panel_;
  const Index rank_;
  std::vector<Index> cluster_of_;  // for each row
  RowMatrix<double> sums_;         // of each cluster, or the u_i in the window as a ring
  Vector<double> moving_sum_;
  Index next_slot_ = 0;
};

double leverage_factor(StandardErrors kind, VectorView<const double> q) {
  if (kind != StandardErrors::hc2 && kind != StandardErrors::hc3) return 1;
  const double gap = 1 - map_array(q.data, q.size).squaredNorm();
  if (gap < kExactLeverage) return 0;
  return 1 / (kind == StandardErrors::hc2 ? std::sqrt(gap) : gap);
}

// What the pass finds beside the v.
struct OrthonormalSums {
  explicit OrthonormalSums(Index rank)
      : sides(RowMatrix<double>::Zero(rank, 2)), curvature(RowMatrix<double>::Zero(rank, rank)) {}

  RowMatrix<double> sides;      // Q^T W^1/2 [y - centre, 1]
  RowMatrix<double> curvature;  // Q^T diag(slopes) Q, if there are slopes
};

OrthonormalSums fold_scores(const SandwichData& data, StandardErrors kind,
                            const RegressionModel& model, ScoreFold& scores) {
  const Response& response = data.response;
  const PairsView F = as_matrix(model.factor, model.n);
  const Index m = data.design.X.rows, rank = F.high.rows;
  const RowMatrix<double> F_transposed = map(F.high.transposed());
  const double y_scale = model.y_scale[0];
  const Index pitch = kSandwichRows + kernels::kMaxWidth;
  Buffer<double> room(model.n * pitch);
  OrthonormalSums sums(rank);
  RowMatrix<double> Q, sides;
  Vector<double> u(rank);
  for (Index first = 0; first < m; first += kSandwichRows) {
    check_interrupt_unless_brief(m * rank * rank);
    const Index rows = std::min(kSandwichRows, m - first);
    const Block block{0, first, {room.data(), rows, model.n, 1, pitch}};
    Q.resize(rows, rank);
    if (model.is_well_conditioned) {
      multiply<double>(block.write(data.design, 0, &response), view(F_transposed), out(Q));
    } else {
      Q = map(block.write(data.design, 0, &response, &model.factor));
    }
    sides.setZero(rows, 2);
    for (Index i = 0; i < rows; ++i) {
      const Index row = first + i;
      if (!has_weight(response.weights, row)) continue;
      const double root = std::sqrt(response.weight_scale * weight_of(response.weights, row));
      sides(i, 0) = root * (y_scale * response.y(row, 0) - data.y_centre.value_or(0));
      sides(i, 1) = root;
      const double residual = root * (y_scale * data.residuals[row]);
      u = (residual * leverage_factor(kind, view(Q).row(i))) * Q.row(i);
      scores.add(row, u);
    }
    multiply<double>(view(Q).transposed(), view(sides), out(sums.sides), add_product());
    if (!data.slopes) continue;
    const RowMatrix<double> curved = map(data.slopes.segment(first, rows)).asDiagonal() * Q;
    multiply<double>(view(Q).transposed(), view(curved), out(sums.curvature), add_product());
  }
  return sums;
}

// The factor by which M is multiplied. It is NaN if no row is to spare, or if all the rows are
// one cluster or within one window, since the sum of their u_i is 0.
double small_sample_factor(const RegressionOptions& options, double rows, double rank,
                           std::optional<double> clusters) {
  const bool is_one_window = options.lags && double(*options.lags) >= rows;
  if (rows <= rank || clusters == 1.0 || is_one_window) return kNan;
  if (clusters) return *clusters / (*clusters - 1) * (rows - 1) / (rows - rank);
  if (options.errors == StandardErrors::hc1) return rows / (rows - rank);
  if (options.errors == StandardErrors::hac) return 1 / (double(*options.lags) + 1);
  return 1;
}

// The upper triangular U with U U^T = S^T S, from a QR factorisation with the columns reversed.
RowMatrix<double> upper_root(const RowMatrix<double>& S) {
  const RowMatrix<double> reversed = S.rowwise().reverse();
  return triangular_factor(view(reversed)).reverse().transpose();
}

// z^T M^-1 z for M = U U^T and the first column z of `sides`, less the multiple of the second that
// makes it least if the test leaves out a constant.
double wald_statistic(const RowMatrix<double>& U, RowMatrix<double> sides, bool is_centred) {
  const Vector<double> norms = Vector<double>::Constant(U.cols(), U.norm());
  if (!is_clearly_nonsingular(view(U), norms.data(), kLeastTestedValue)) return kNan;
  solve_upper(view(U), out(sides));
  const auto z = sides.col(0);
  const auto ones = sides.col(1);
  const double multiple = is_centred ? z.dot(ones) / ones.squaredNorm() : 0;
  return (z - multiple * ones).squaredNorm();
}

}  // namespace

void use_sandwich(const SandwichData& data, const RegressionOptions& options,
                  RegressionModel& model) {
  const Index rank = as_matrix(model.factor, model.n).high.rows;
  model.freedom = kInfinity;
  if (rank == 0) return;
  ScoreFold scores(data, options, rank);
  const OrthonormalSums sums = fold_scores(data, options.errors, model, scores);
  RowMatrix<double> S = scores.finish();
  if (data.slopes) S = lstsq_solution(view(sums.curvature), view(S).transposed()).transpose();
  // With a lower triangular root, a lower triangular F stays so.
  const RowMatrix<double> U = upper_root(S);

  std::optional<double> clusters;
  if (data.clusters) clusters = double(scores.cluster_count());
  const double factor =
      small_sample_factor(options, double(data.response.count), double(rank), clusters);
  const PairMatrix root = PairMatrix::of(view(U).transposed());
  model.factor = pairs_of(pair_product(root.view(), as_matrix(model.factor, model.n)).view());
  model.deviation[0] = std::sqrt(factor) / model.y_scale[0];
  const double wald = wald_statistic(U, sums.sides, data.y_centre.has_value()) / factor;
  const bool has_test = model.tested > 0 && clusters.value_or(kInfinity) > double(rank);
  model.f_statistic[0] = has_test ? wald / model.tested : kNan;
  if (clusters) model.test_freedom = *clusters - 1;
}

}  // namespace orthofit
