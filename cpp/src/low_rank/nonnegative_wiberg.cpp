// Both kinds of bounded problem are solved by principal pivoting: solve with some entries held at
// zero, then hold the free ones that came out negative and free the held ones whose rise would
// lower the cost.
#include "low_rank/nonnegative_wiberg.hpp"

#include <optional>

#include "linalg/product.hpp"
#include "linalg/triangular_solve.hpp"

namespace orthofit {
namespace {

using Factor = Elimination::Factor;

// Elimination with V >= 0. The entries of V that are held at zero drop out of the derivatives.
class NonnegativeElimination final : public Elimination {
 public:
  NonnegativeElimination(const SparseLines& data, Index rank)
      : Elimination(data, Unknowns::without_mean(rank)) {
    held_.setConstant(rank, data.lines(), false);
  }

 private:
  double solve_lines(kernels::Lines lines) override;
  std::optional<Index> misplaced_entry(Index line, bool may_free) const;

  Eigen::Array<bool, Eigen::Dynamic, Eigen::Dynamic> held_;  // a column for each line
};

// One exchange at a time, always of the first misplaced entry, cannot cycle (Murty's rule). Each
// line starts from the entries that it held last, so it seldom needs any.
double NonnegativeElimination::solve_lines(kernels::Lines lines) {
  // Rounding error can still make a cycle. So after an empirical number of exchanges only holding
  // more is allowed, which must end.
  constexpr Index kSpareExchanges = 10;
  constexpr Index kExchangesPerEntry = 4;
  const Index most_exchanges = kSpareExchanges + kExchangesPerEntry * unknowns_.inner;
  const Index end = lines.end;
  lines.held = held_.data();
  double total = 0;
  for (Index j = lines.begin; j < end; ++j) {
    lines.begin = j;
    lines.end = j + 1;
    double cost = Elimination::solve_lines(lines);
    for (Index count = 0;; ++count) {
      const bool may_free = count < most_exchanges;
      const std::optional<Index> entry = misplaced_entry(j, may_free);
      if (!entry) break;
      held_(*entry, j) = !held_(*entry, j);
      cost = Elimination::solve_lines(lines);
    }
    total += cost;
  }
  return total;
}

// The first entry of the line's v that is negative, or is held although the cost falls as it rises.
std::optional<Index> NonnegativeElimination::misplaced_entry(Index line, bool may_free) const {
  for (Index a = 0; a < unknowns_.inner; ++a) {
    if (V_(line, a) < 0) return a;
    if (!held_(a, line) || !may_free) continue;
    double downhill = 0;
    for (Index k = data_.start[line]; k < data_.start[line + 1]; ++k) {
      downhill += residual_[k] * U_(data_.index[k], a);
    }
    if (downhill > 0) return a;
  }
  return {};
}

// With columns of unit norm, and padded.
Factor with_unit_columns(const Matrix<double>& U) {
  Factor result = Factor::Zero(U.rows(), kernels::padded(U.cols()));
  for (Index a = 0; a < U.cols(); ++a) result.col(a) = U.col(a).stableNormalized();
  return result;
}

}  // namespace

NonnegativeWiberg::NonnegativeWiberg(const SparseLines& data, const Matrix<double>& start)
    : WibergBase(data, std::make_unique<NonnegativeElimination>(data, start.cols()),
                 with_unit_columns(start)),
      rank_(start.cols()) {}

void NonnegativeWiberg::linearise() {
  const Elimination::Derivatives derivatives = elimination().derivatives();
  downhill_ = derivatives.downhill.leftCols(rank_).reshaped<Eigen::RowMajor>();
  point_ = U().leftCols(rank_).reshaped<Eigen::RowMajor>();
  curvature_ = column_curvatures(derivatives.blocks, rank_, rank_).replicate(U().rows(), 1);
  H_ = elimination().gauss_newton_matrix();
  // Products with H need its lower triangle too.
  for (Index i = 0; i < H_.rows(); ++i) H_.row(i).head(i) = H_.col(i).head(i);
}

// The step that takes the held entries to zero, and minimises the damped model over the others.
void NonnegativeWiberg::solve_with(const Flags& held, double damping) {
  std::vector<Index> free;
  for (Index e = 0; e < held.size(); ++e) {
    if (!held[e]) free.push_back(e);
  }
  step_ = held.select(-point_, 0);
  const Vector<double> downhill = downhill_ - product(H_, step_);
  Vector<double> solution = downhill(free);
  RowMatrix<double> factor(solution.size(), solution.size());
  factor_with_margin(out(factor), [&] {
    factor = H_(free, free);
    factor.diagonal() += damping * curvature_(free);
  });
  solve_normal_equations(view(factor), solution.data());
  step_(free) = solution;
}

// Exchanges all the misplaced entries at once. Returns whether that has settled.
bool NonnegativeWiberg::solve_within_bounds(double damping) {
  constexpr int kMostRounds = 12;  // it takes one to four, unless it cycles
  Flags held = point_.array() == 0 && downhill_.array() <= 0;
  for (int round = 0; round < kMostRounds; ++round) {
    solve_with(held, damping);
    const Vector<double> downhill =
        downhill_ - product(H_, step_) - damping * curvature_.cwiseProduct(step_);
    const Flags misplaced = held.select(downhill.array() > 0, (point_ + step_).array() < 0);
    if (!misplaced.any()) return true;
    held = held != misplaced;
  }
  return false;
}

Proposal NonnegativeWiberg::propose(double damping) {
  // H is singular, since V can undo any mixing of the columns of U.
  damping = std::max(damping, kLeastCurvature);
  // More damping makes the model more nearly diagonal, where the exchanges cannot cycle.
  constexpr double kMoreDamping = 10;
  while (true) {
    const bool has_settled = solve_within_bounds(damping);
    if (has_settled || !is_finite(damping)) break;
    damping *= kMoreDamping;
  }
  const Vector<double> image = product(H_, step_);
  Proposal proposal;
  proposal.decrease = step_.dot(2 * downhill_ - image);
  proposal.squared_length = step_.dot(curvature_.cwiseProduct(step_));
  return proposal;
}

double NonnegativeWiberg::try_proposal() {
  const Vector<double> moved = point_ + step_;
  return try_point(with_unit_columns(moved.reshaped<Eigen::RowMajor>(U().rows(), rank_)));
}

}  // namespace orthofit
