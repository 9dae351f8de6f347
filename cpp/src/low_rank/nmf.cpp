// Nonnegative factors by alternating coordinate descent with extrapolation. Its fixed points are
// those of alternating nonnegative least squares.
#include <numeric>

#include "core/dispatch.hpp"
#include "core/levenberg_marquardt.hpp"
#include "core/threads.hpp"
#include "low_rank/basis.hpp"
#include "low_rank/tempered.hpp"
#include "low_rank/truncated_svd.hpp"

namespace orthofit {
namespace {

using kernels::padded;
// A row for each component, padded with zeros: P^T or L.
using Factor = RowMatrix<double>;

// The data as one factor sees it: column j is modelled as other^T X(:, j).
struct Side {
  RowMatrix<double> weighted;  // weights * D
  RowMatrix<double> weights;   // empty for ones

  enum class Cost { none, by_expansion, by_residuals };

  // Improves X and returns the cost. By expansion, it lacks the constant sum of weights * D^2.
  double update(const Factor& other, Factor& X, Cost wanted) const {
    constexpr Index kChunk = 192;
    const Index r = X.rows(), length = weighted.rows(), n = weighted.cols();
    const bool shared = weights.size() == 0;
    const auto F = other.leftCols(length);
    Factor products(shared ? r : r * (r + 1) / 2, shared ? r : length);
    if (shared) multiply<double>(view(F), view(F).transposed(), out(products));
    for (Index a = 0, at = 0; a < r && !shared; ++a) {
      for (Index b = 0; b <= a; ++b) products.row(at++) = F.row(a).cwiseProduct(F.row(b));
    }
    // The sweeps take about half as long as the products that they share.
    const Index sweeps = std::clamp<Index>(shared ? length / (2 * r) : length / 8, 2, 8);

    std::vector<double> costs((n + kChunk - 1) / kChunk);
    const double work = double(weighted.size()) * double(products.rows()) / 16;
    parallel_for(Index(costs.size()), work, [&](Index chunk) {
      if (work > 1e6) check_interrupt();
      const FlushSubnormals flush;
      const Index first = chunk * kChunk, count = std::min(kChunk, n - first),
                  width = padded(count);
      Factor B(r, width), G(shared ? 0 : products.rows(), width), x = X.middleCols(first, width);
      B.rightCols(width - count).setZero(), G.rightCols(width - count).setZero();
      multiply<double>(view(F), view(weighted.middleCols(first, count)), out(B.leftCols(count)));
      if (!shared) {
        multiply<double>(view(products), view(weights.middleCols(first, count)),
                         out(G.leftCols(count)));
      }
      for (Index s = 0; s < sweeps; ++s) {
        kernel_table().low_rank.nonnegative_sweep(
            {r, width, width, x.data(), B.data(), shared ? products.data() : G.data(), shared});
      }
      X.middleCols(first, width) = x;
      if (wanted == Cost::by_residuals) costs[chunk] = residuals(other, x, first, count);
      if (wanted != Cost::by_expansion) return;
      B *= -2;
      if (shared) multiply<double>(view(products), view(x), out(B), {1, true});
      for (Index a = 0, at = 0; a < r && !shared; ++a) {
        for (Index b = 0; b <= a; ++b)
          B.row(a) += (b < a ? 2 : 1) * G.row(at++).cwiseProduct(x.row(b));
      }
      costs[chunk] = B.cwiseProduct(x).sum();
    });
    return std::accumulate(costs.begin(), costs.end(), 0.0);
  }

  // The cost of `count` columns from `first` on, whose factor is x.
  double residuals(const Factor& other, const Factor& x, Index first, Index count) const {
    double cost = 0;
    for (Index i = 0; i < weighted.rows(); i += 64) {
      const Index rows = std::min<Index>(64, weighted.rows() - i);
      RowMatrix<double> fitted(rows, count);
      multiply<double>(view(other.middleCols(i, rows)).transposed(), view(x.leftCols(count)),
                       out(fitted));
      const auto data = weighted.block(i, first, rows, count).array();
      if (weights.size() == 0) {
        cost += (data - fitted.array()).square().sum();
      } else {
        const auto w = weights.block(i, first, rows, count).array();
        cost += ((data - w * fitted.array()).square() / w.max(1e-300)).sum();
      }
    }
    return cost;
  }
};

// Scaled, and turned so that `right` is the factor with fewer columns.
struct Problem {
  Side for_left, for_right;
  bool transposed;
  double total = 0;           // the cost of zero
  double scale, weight_root;  // the factors by which D and the roots of the weights are multiplied

  explicit Problem(const Pattern& pattern) : transposed(pattern.rows.size() < pattern.cols.size()) {
    const Index m = Index(pattern.rows.size()), n = Index(pattern.cols.size());
    const bool plain = pattern.count == m * n && !pattern.noise.weights;
    RowMatrix<double>&D = for_right.weighted, &W = for_right.weights;
    D.resize(m, n), W.resize(plain ? 0 : m, plain ? 0 : n);
    for (Index i = 0; i < m; ++i) {
      for (Index j = 0; j < n; ++j) {
        const double w = pattern.weight(pattern.rows[i], pattern.cols[j]);
        D(i, j) = w > 0 ? pattern.D(pattern.rows[i], pattern.cols[j]) : 0;
        if (!plain) W(i, j) = w;
      }
    }
    scale = unit_scale(D.lpNorm<Eigen::Infinity>());
    weight_root = plain ? 1 : unit_scale(std::sqrt(W.maxCoeff()));
    D *= scale, W *= weight_root, W *= weight_root;
    total = plain ? D.squaredNorm() : (W.array() * D.array().square()).sum();
    if (!plain) D.array() *= W.array();
    for_left = {D.transpose(), W.transpose()};
    if (transposed) std::swap(for_left, for_right);
  }

  // D, where an entry of little or no weight has moved to the mean of its column.
  RowMatrix<double> filled() const {
    const auto &WD = for_right.weighted, &W = for_right.weights;
    RowMatrix<double> D = WD;
    if (W.size() == 0) return D;
    const Eigen::RowVectorXd sums = W.colwise().sum(),
                             means = WD.colwise().sum().cwiseQuotient(sums);
    for (Index i = 0; i < D.rows(); ++i) {
      for (Index j = 0; j < D.cols(); ++j) {
        const double pull = 1e-3 * sums[j] / double(D.rows());
        D(i, j) = sums[j] > 1e-290 ? (WD(i, j) + pull * means[j]) / (W(i, j) + pull) : 0;
      }
    }
    return D;
  }
};

struct Pair {
  Factor left, right;
};

// NNDSVD: of each singular pair, the larger of its positive and negative parts.
void start_from_svd(const Problem& problem, Pair& pair) {
  const RowMatrix<double> D = problem.filled().cwiseMax(0);
  const Matrix<double> V = truncated_svd(view(D), D.squaredNorm(), {pair.left.rows()}).V;
  const Matrix<double> U = product(D, V);
  for (Index a = 0; a < V.cols(); ++a) {
    const auto size = [&](double sign) {
      return (sign * U.col(a)).cwiseMax(0).norm() * (sign * V.col(a)).cwiseMax(0).norm();
    };
    const double sign = size(1) >= size(-1) ? 1 : -1;
    pair.left.row(a).head(D.rows()) = (sign * U.col(a)).cwiseMax(0);
    pair.right.row(a).head(D.cols()) = (sign * V.col(a)).cwiseMax(0);
  }
}

// A component that has vanished stays so. This gives the first one the row that lacks the most.
bool revive(const Problem& problem, Pair& pair) {
  Index dead = 0;
  while (dead < pair.left.rows() &&
         pair.left.row(dead).maxCoeff() * pair.right.row(dead).maxCoeff() > 0) {
    ++dead;
  }
  if (dead == pair.left.rows()) return false;
  const Side& side = problem.for_right;
  const Index m = side.weighted.rows(), n = side.weighted.cols();
  RowMatrix<double> lack(m, n);
  multiply<double>(view(pair.left.leftCols(m)).transposed(), view(pair.right.leftCols(n)),
                   out(lack));
  if (side.weights.size()) lack.array() *= side.weights.array();
  lack = (side.weighted - lack).cwiseMax(0);
  Index row;
  const double squares = lack.rowwise().squaredNorm().maxCoeff(&row);
  if (!(squares > abs2(100 * kEpsilon) * problem.total)) return false;
  pair.left.row(dead).setZero();
  pair.right.row(dead).head(n) = lack.row(row) / std::sqrt(squares);
  return true;
}

// Each factor is pushed past its update by `beta` times its last change (Ang and Gillis, 2019). A
// step that raises the cost is taken back, so `best` only improves.
// Below a cost of `floor`, the tolerance is relative to that.
void descend(const Problem& problem, double floor, Pair& best, Progress& progress,
             IterationSummary& summary) {
  const IterationOptions& options = progress.options();
  std::vector<double>& costs = summary.history;
  costs = {
      problem.for_right.residuals(best.left, best.right, 0, problem.for_right.weighted.cols())};
  Pair ahead = best, last = best;
  double beta = 0.5, ceiling = 1;
  bool plain = true;  // the next step is from `best`, with no push
  const auto push = [&](Factor& X, Factor& before) {
    const double amount = plain ? 0 : beta;
    before = (X + amount * (X - before)).cwiseMax(0);
    X.swap(before);
  };
  for (summary.stop_reason = StopReason::max_iterations;
       Index(costs.size()) <= options.max_iterations;) {
    problem.for_left.update(ahead.right, ahead.left, Side::Cost::none);
    push(ahead.left, last.left);
    const bool small = costs.back() < 1e-4 * problem.total;  // the expansion would cancel
    const double cost =
        small ? problem.for_right.update(ahead.left, ahead.right, Side::Cost::by_residuals)
              : problem.for_right.update(ahead.left, ahead.right, Side::Cost::by_expansion) +
                    problem.total;
    const bool better = cost < costs.back(), stuck = plain && !better;
    if (better) {
      best = ahead;
      costs.push_back(small || cost > 1e-4 * problem.total
                          ? cost
                          : problem.for_right.residuals(best.left, best.right, 0,
                                                        problem.for_right.weighted.cols()));
      push(ahead.right, last.right);
      beta = std::min(ceiling, 1.05 * beta), ceiling = std::min(1.0, 1.01 * ceiling);
      progress.report(costs.back());
    } else {
      ahead = last = best;
      ceiling = beta, beta /= 1.5;
    }
    plain = !better;
    if (progress.stopped()) {
      summary.stop_reason = StopReason::callback;
      return;
    }
    const double level = std::max(costs.back(), floor);
    const bool slow =
        costs.size() > 10 && costs.end()[-11] - costs.back() <= 10 * options.tolerance * level;
    if (!slow && !stuck) continue;
    if (stuck || !revive(problem, best)) {
      summary.stop_reason = stuck ? StopReason::precision : StopReason::tolerance;
      return;
    }
    ahead = last = best, plain = true;
  }
}

// Starts from the SVD, and follows the minimum as the cap on stiff weights rises. Returns the cost
// of zero under the lowest cap, in the units of `problem`.
double start(const Pattern& pattern, const Problem& problem, IterationOptions options, Pair& pair) {
  Tempered tempered(pattern);
  if (tempered.stiffness() < 5e3) return start_from_svd(problem, pair), problem.total;
  options.callback = {}, options.max_iterations = std::min<Index>(options.max_iterations, 1000);
  double total = 0;
  for (double ratio = 10; ratio < std::min(tempered.stiffness(), kStiffest); ratio *= 10) {
    const Problem stage(tempered.capped(ratio));
    const double unit = abs2(problem.weight_root / stage.weight_root);
    if (ratio == 10) start_from_svd(stage, pair), total = stage.total * unit;
    revive(stage, pair);
    Progress progress(options);
    IterationSummary summary;
    descend(stage, total > 0 ? 1e-9 * total / unit : 0, pair, progress, summary);
  }
  // Where most weights are negligible instead, the heavy entries are the problem itself.
  Pair direct = pair;
  start_from_svd(problem, direct), revive(problem, direct);
  Progress progress(options);
  IterationSummary summary;
  descend(problem, 1e-9 * problem.total, direct, progress, summary);
  const Side& side = problem.for_right;
  if (summary.history.back() > side.residuals(pair.left, pair.right, 0, side.weighted.cols()))
    return total;
  return pair = std::move(direct), problem.total;
}

void load_init(const char* name, MatrixView<const double> given, Index rank, Index count,
               const std::vector<Index>& kept, double scale, Factor& X) {
  require(given && given.rows == rank && given.cols == count, "the ", name,
          " of init does not have the shape of this fit's");
  for (Index a = 0; a < rank; ++a) {
    for (size_t j = 0; j < kept.size(); ++j) {
      const double x = given(a, kept[j]);
      require(x >= 0 && x < kInfinity, "the ", name, " of init holds ", x,
              "; it must be finite and not negative");
      X(a, j) = scale * x;
    }
  }
}

}  // namespace

void compiled::check_nmf_rank(Index m, Index n, Index rank) {
  require(m > 0 && n > 0, "D is empty: it is ", m, " x ", n);
  require(rank > 0 && rank <= std::min(m, n), "rank is ", rank, "; for a ", m, " x ", n,
          " matrix it must be from 1 to ", std::min(m, n));
  require_memory("nmf", 32.0 * double(m) * double(n));
}

IterationSummary compiled::nmf(MatrixView<const double> D, const NmfOptions& options,
                               MatrixView<double> P, MatrixView<double> L) {
  const Index r = L.rows;
  check_nmf_rank(D.rows, D.cols, r);
  check_options(options);
  Pattern pattern("D", D, {options.weights, {}, {}});
  IterationSummary summary;
  static_cast<Outcome&>(summary) = pattern.demand(r, r, options.continue_on_failure);
  if (!summary.ok()) return summary;
  if (options.weights || !pattern.is_complete()) {
    require_memory("nmf with weights", 48.0 * double(D.rows) * double(D.cols) +
                                           4.0 * double(r * r) * double(D.rows + D.cols));
  }
  const Problem problem(pattern);
  const Index m = Index(pattern.rows.size()), n = Index(pattern.cols.size());
  Pair pair{Factor::Zero(r, padded(std::max(m, n))), Factor::Zero(r, padded(std::min(m, n)))};
  Factor &Pt = problem.transposed ? pair.right : pair.left,
         &parts = problem.transposed ? pair.left : pair.right;
  double total = problem.total;
  if (options.init_P || options.init_L) {
    load_init("L", options.init_L, r, D.cols, pattern.cols, 1, parts);
    const double size = unit_scale(parts.maxCoeff());
    parts *= size;
    load_init("P", options.init_P.transposed(), r, D.rows, pattern.rows, problem.scale / size, Pt);
    require(Pt.maxCoeff() < 1e60, "init is far larger than D");
  } else {
    total = start(pattern, problem, options, pair);
  }
  revive(problem, pair);
  Progress progress(options, 1 / problem.scale / problem.weight_root);
  descend(problem, 1e-9 * total, pair, progress, summary);
  for (double& cost : summary.history) cost = progress.callers_cost(cost);
  summary.cost = summary.history.back();

  Vector<double> sizes(r);
  for (Index a = 0; a < r; ++a) {
    const double norm = parts.row(a).norm();
    Pt.row(a) *= norm, sizes[a] = Pt.row(a).norm();
    parts.row(a) *= sizes[a] > 0 ? 1 / norm : 0;
  }
  map(P).fill(kNan), map(L).fill(kNan);
  for (Index place = 0, a; place < r; ++place, sizes[a] = -1) {
    sizes.maxCoeff(&a);
    for (Index i = 0; i < m; ++i) P(pattern.rows[i], place) = Pt(a, i) / problem.scale;
    for (Index j = 0; j < n; ++j) L(place, pattern.cols[j]) = parts(a, j);
  }
  return summary;
}

}  // namespace orthofit
