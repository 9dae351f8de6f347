#include "low_rank/wiberg.hpp"

#include "base/random.hpp"
#include "linalg/eigenvalues.hpp"
#include "linalg/gram_schmidt.hpp"
#include "linalg/product.hpp"
#include "linalg/triangular_solve.hpp"
#include "low_rank/packed_triangle.hpp"

namespace orthofit {
namespace {

using Factor = Elimination::Factor;

// The tolerance of conjugate gradients for a step. It applies to a square, so the residual falls by
// a factor of 100. More accuracy would be lost in the error of the linearisation.
constexpr double kStepTolerance = 1e-4;
// The most products with H for one system, and the most where the Gauss-Newton matrix is the
// preconditioner, which should need few. Empirical choices.
constexpr double kMostProducts = 400;
constexpr double kMostDenseProducts = 40;
// If the curvature is found not to be positive after this many products or more, the iterate is
// kept as the step. An earlier one has made too little progress. An empirical choice.
constexpr int kLeastUsefulProducts = 3;

// Gauss-Newton has the wider basin, but with large residuals it ends slowly. So Newton's method
// takes over after kSlowSteps steps in a row with decrease < kSlowDecrease * cost. Empirical
// choices.
constexpr double kSlowDecrease = 1e-3;
constexpr int kSlowSteps = 2;

// Added to each diagonal block, as a share of the curvature. A row of U with too few observations
// has a singular block, whose inverse would magnify rounding error without bound.
constexpr double kLeastBlockCurvature = 1e-12;

// The numbers of is_isolated(), which are empirical. A column of U carries nothing but rounding
// error if its size in the fit is at most kLeastColumnShare of the largest.
constexpr double kLeastColumnShare = 1e-13;
// Directions with less curvature than this share of the mean count as null vectors of H.
constexpr double kNullCurvature = 1e-13;
// The system is solved to kProbeTolerance, and has given Z back if |X - Z| < kProbeError |Z|. One
// null vector among N unknowns holds about 1 / sqrt(N) of a random Z.
constexpr double kProbeTolerance = 1e-14;
constexpr double kProbeError = 1e-3;

// The cycles of a Cholesky factorisation, at an empirical rate. See Elimination::Cycles.
double cholesky_cycles(Index size) {
  constexpr double kCubePerCycle = 40;
  return std::pow(double(size), 3) / kCubePerCycle;
}

double dot(const Factor& A, const Factor& B) { return A.cwiseProduct(B).sum(); }

// The same model as a padded Factor, with the first `inner` columns orthonormal. If U holds the
// mean, that is orthogonal to them.
Factor normalised(Matrix<double> U, Unknowns unknowns) {
  const Index inner = unknowns.inner;
  const Index outer = unknowns.outer;
  if (unknowns.has_mean_in_V()) {
    // The fixed column must keep its direction, so it moves from the last place to the first.
    for (Index a = outer; a > 0; --a) U.col(a).swap(U.col(a - 1));
  }
  extend_basis(U, 0, inner);
  if (unknowns.has_mean_in_U()) project_out<double>(view(U.leftCols(inner)), out(U.col(inner)));

  Factor result = Factor::Zero(U.rows(), unknowns.stride());
  result.leftCols(outer) = U.rightCols(outer);
  if (unknowns.has_mean_in_V()) result.col(outer) = U.col(0);
  return result;
}

}  // namespace

Vector<double> column_curvatures(const Factor& blocks, Index unknown, Index columns) {
  constexpr double kLeastShare = 1e-28;  // about the squared rounding error of the largest
  constexpr double kLeast = 1e-200;      // for data that is all zero
  Vector<double> curvatures = Vector<double>::Zero(columns);
  for (Index a = 0; a < unknown; ++a) {
    curvatures[a] = blocks.col(packed_triangle_index(a, a)).mean();
  }
  curvatures.array() += kLeastShare * curvatures.maxCoeff() + kLeast;
  return curvatures;
}

WibergBase::WibergBase(const SparseLines& data, std::unique_ptr<Elimination> elimination, Factor U)
    : data_(data),
      elimination_(std::move(elimination)),
      U_(std::move(U)),
      cost_(elimination_->solve(U_)) {}

Elimination& WibergBase::elimination() {
  if (is_at_trial_) {
    is_at_trial_ = false;
    elimination_->solve(U_);
    count_cycles(prices().solve);
  }
  return *elimination_;
}

double WibergBase::try_point(Factor U) {
  trial_ = std::move(U);
  is_at_trial_ = true;
  trial_cost_ = elimination_->solve(trial_);
  count_cycles(prices().solve);
  return trial_cost_;
}

void WibergBase::accept() {
  U_.swap(trial_);
  cost_ = trial_cost_;
  is_at_trial_ = false;
}

Wiberg::Wiberg(const SparseLines& data, Unknowns unknowns, const Matrix<double>& start)
    : WibergBase(data, Elimination::make(data, unknowns), normalised(start, unknowns)),
      unknowns_(unknowns) {}

// Projects X on the allowed steps: zero in the columns that are fixed, and with U^T X = 0.
void Wiberg::constrain(Factor& X) const {
  X.rightCols(X.cols() - unknowns_.outer).setZero();
  project_out<double>(view(U().leftCols(unknowns_.inner)), out(X));
}

void Wiberg::linearise() {
  derivatives_ = elimination().derivatives();
  constrain(derivatives_.downhill);
  curvature_ = column_curvatures(derivatives_.blocks, unknowns_.outer, U().cols());
  H_.resize(0, 0);
}

void Wiberg::factor_diagonal_blocks() {
  const Index r = unknowns_.outer;
  factor_.setZero(unknown_count(), r);
  for (Index i = 0; i < U().rows(); ++i) {
    const double* block = derivatives_.blocks.row(i).data();
    const MatrixView<double> R = out(factor_.middleRows(i * r, r));
    factor_with_margin(R, [&] {
      for (Index a = 0; a < r; ++a) {
        for (Index b = 0; b <= a; ++b) R(b, a) = block[packed_triangle_index(a, b)];
        R(a, a) += damping_[a] + kLeastBlockCurvature * curvature_[a];
      }
    });
  }
}

// H is zero along the span of U. Curvature added there makes it definite and keeps the step.
void Wiberg::form_gauss_newton() {
  H_ = elimination().gauss_newton_matrix();
  count_cycles(prices().matrix);
  const auto span = U().leftCols(unknowns_.inner);
  const Matrix<double> projector = product(span, span.transpose());
  const Index length = U().rows();
  const Index r = unknowns_.outer;
  for (Index i = 0; i < length; ++i) {
    for (Index a = 0; a < r; ++a) {
      const double curvature = curvature_[a];
      for (Index j = i; j < length; ++j) H_(i * r + a, j * r + a) += curvature * projector(j, i);
    }
  }
}

void Wiberg::factor_gauss_newton() {
  if (H_.size() == 0) form_gauss_newton();
  const Index size = unknown_count();
  factor_.resize(size, size);
  factor_with_margin(out(factor_), [&] {
    factor_ = H_;
    for (Index e = 0; e < size; ++e) {
      const Index a = e % unknowns_.outer;
      factor_(e, e) += damping_[a] + kLeastCurvature * curvature_[a];
    }
    count_cycles(cholesky_cycles(size));
  });
}

void Wiberg::factor_preconditioner() {
  if (preconditioner_ == Preconditioner::gauss_newton) {
    factor_gauss_newton();
  } else {
    factor_diagonal_blocks();
  }
}

Factor Wiberg::preconditioned(Factor X) {
  const Index r = unknowns_.outer;
  if (preconditioner_ == Preconditioner::gauss_newton) {
    Factor unpadded = X.leftCols(r);
    solve_normal_equations(view(factor_), unpadded.data());
    X.leftCols(r) = unpadded;
  } else {
    for (Index i = 0; i < X.rows(); ++i) {
      solve_normal_equations(view(factor_.middleRows(i * r, r)), &X(i, 0));
    }
  }
  constexpr Index kCyclesPerEntry = 20;  // empirical
  count_cycles(double(factor_.size() + kCyclesPerEntry * X.size()));
  constrain(X);
  return X;
}

// Where forming and factoring H is the alternative, conjugate gradients may spend as much as that.
double Wiberg::most_products() const {
  if (unknown_count() > kLargestDense) return kMostProducts;
  if (preconditioner_ == Preconditioner::gauss_newton) return kMostDenseProducts;
  const double dense_cycles = prices().matrix + cholesky_cycles(unknown_count());
  return std::min(dense_cycles / prices().product, kMostProducts);
}

// With M the preconditioner, `tolerance` bounds residual^T M^-1 residual relative to the first.
Wiberg::Ending Wiberg::conjugate_gradients(const Factor& G, HessianKind kind, double tolerance,
                                           Factor& X) {
  const double limit = most_products();
  X.setZero(G.rows(), G.cols());
  Factor residual = G;
  Factor direction = preconditioned(G);
  double squares = dot(residual, direction);
  const double enough = tolerance * squares;
  for (int products = 0; squares > enough; ++products) {
    if (products >= limit) return Ending::out_of_products;
    Factor image = elimination().hessian_times(direction, kind);
    count_cycles(prices().product);
    constrain(image);
    image += direction * damping_.asDiagonal();

    const double curvature = dot(direction, image);
    if (!(curvature > 0)) {
      return products < kLeastUsefulProducts ? Ending::indefinite : Ending::solved;
    }
    const double step_length = squares / curvature;
    X += step_length * direction;
    residual -= step_length * image;

    const Factor steepest = preconditioned(residual);
    const double next_squares = dot(residual, steepest);
    direction = steepest + next_squares / squares * direction;
    squares = next_squares;
  }
  return Ending::solved;
}

// Solves (H + damping_) X = G. If that fails, it falls back from Newton to Gauss-Newton, and from
// the diagonal blocks to the whole matrix. Returns false if X is only a step to the solution.
bool Wiberg::solve(const Factor& G, HessianKind kind, double tolerance, Factor& X) {
  factor_preconditioner();
  while (true) {
    const bool is_dense = preconditioner_ == Preconditioner::gauss_newton;
    if (is_dense && kind == HessianKind::gauss_newton) {
      X = preconditioned(G);
      return true;
    }
    const Ending ending = conjugate_gradients(G, kind, tolerance, X);
    if (ending == Ending::solved) return true;

    if (ending == Ending::indefinite && kind == HessianKind::newton) {
      kind = HessianKind::gauss_newton;
      slow_steps_ = 0;
    } else if (!is_dense && unknown_count() <= kLargestDense) {
      preconditioner_ = Preconditioner::gauss_newton;
      // Eigen frees a matrix twice if it runs out of memory in resizing one that is not empty.
      factor_.resize(0, 0);
      factor_preconditioner();
    } else {
      return false;
    }
  }
}

Proposal Wiberg::propose(double damping) {
  damping_ = damping * curvature_;
  const HessianKind kind =
      slow_steps_ >= kSlowSteps ? HessianKind::newton : HessianKind::gauss_newton;
  solve(derivatives_.downhill, kind, kStepTolerance, step_);
  Proposal proposal;
  proposal.squared_length = dot(step_, step_ * curvature_.asDiagonal());
  proposal.decrease = dot(step_, derivatives_.downhill) + damping * proposal.squared_length;
  return proposal;
}

// In the principal axes of V, components of different size stay apart, so that one curvature for
// each column scales them well. The sum of the diagonal blocks of H is a weighted V^T V.
void Wiberg::rotate_to_principal_axes(Matrix<double>& point) const {
  const Index r = unknowns_.rank();
  if (r <= 1) return;
  Matrix<double> negated_gram(r, r);  // negated, so that the largest axis comes first
  for (Index a = 0; a < r; ++a) {
    for (Index b = 0; b <= a; ++b) {
      negated_gram(a, b) = -derivatives_.blocks.col(packed_triangle_index(a, b)).sum();
      negated_gram(b, a) = negated_gram(a, b);
    }
  }
  point.leftCols(r) = product(point.leftCols(r), hermitian_eigen(negated_gram).vectors);
}

double Wiberg::try_proposal() {
  Matrix<double> point = (U() + step_).leftCols(unknowns_.columns());
  rotate_to_principal_axes(point);
  if (!point.allFinite()) return kInfinity;
  return try_point(normalised(std::move(point), unknowns_));
}

void Wiberg::accept() {
  const bool is_slow = cost() - trial_cost() < kSlowDecrease * cost();
  slow_steps_ = is_slow ? slow_steps_ + 1 : 0;
  WibergBase::accept();
}

// Solving H X = H Z gives a random Z back unless H has null vectors besides the span of U.
bool Wiberg::is_isolated() {
  for (Index j = 0; j < data().lines(); ++j) {
    if (!elimination().is_determined(j)) return false;
  }
  const bool has_no_steps = unknowns_.outer == 0 || unknowns_.inner == U().rows();
  if (has_no_steps) return true;

  linearise();
  const Vector<double> sizes = curvature_.cwiseSqrt();
  const double smallest = sizes.head(unknowns_.outer).minCoeff();
  if (!(smallest > kLeastColumnShare * sizes.maxCoeff())) return false;

  Factor Z = Random(0).uniform<double>(U().rows(), U().cols()) * sizes.cwiseInverse().asDiagonal();
  constrain(Z);
  Factor image = elimination().hessian_times(Z, HessianKind::gauss_newton);
  constrain(image);
  damping_ = kNullCurvature * curvature_;
  Factor X;
  const bool is_solved = solve(image, HessianKind::gauss_newton, kProbeTolerance, X);
  if (!is_solved) return true;  // the system is too large and ill-conditioned to tell
  const double error = ((X - Z) * sizes.asDiagonal()).norm();
  return error < kProbeError * (Z * sizes.asDiagonal()).norm();
}

}  // namespace orthofit
