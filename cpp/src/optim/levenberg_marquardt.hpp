// The Levenberg-Marquardt method for min |r(x)|^2. With J the m x n Jacobian of the model and D a
// diagonal scaling, each iteration takes the step
//
//   s = argmin |r - J s|^2 + damping |D s|^2.
//
// The damping follows the gain ratio, which is the actual decrease of the cost over the decrease
// that the linearisation promised (Nielsen, 1999).
//
// A problem supplies its cost, linearisation and steps. The loop owns the damping and the decision
// to stop. It can be paused, so that multistart.hpp can compare several starts on their way.
#pragma once

#include <limits>

#include "base/matrix.hpp"
#include "optim/iterations.hpp"

namespace orthofit {

template <class S>
class Triangle;

// What the linearisation promises for a step s.
struct Proposal {
  double decrease;        // |r|^2 - |r - J s|^2
  double squared_length;  // |D s|^2
};

class NonlinearProblem {
 public:
  virtual ~NonlinearProblem() = default;

  // At the current point. Not finite if there is none.
  virtual double cost() const = 0;
  // The squared norm of the rounding error in the residual.
  virtual double noise() const = 0;
  // Computes J and r at the current point.
  virtual void linearise() = 0;
  // Computes the step for this damping.
  virtual Proposal propose(double damping) = 0;
  // The cost after the proposed step; not finite where the problem is not defined.
  virtual double try_proposal() = 0;
  // Moves to the point just tried.
  virtual void accept() = 0;
};

// A residual is taken for zero if its norm is at most this many times its rounding error. noise()
// is only an estimate, which leaves out the conditioning of the problem.
constexpr double kRoundingErrors = 100;

// Costs that differ by less than this are equal to within rounding error.
inline double rounding_cost(const NonlinearProblem& fit) {
  return kRoundingErrors * kRoundingErrors * fit.noise();
}

inline bool is_exact_fit(const NonlinearProblem& fit) { return fit.cost() <= rounding_cost(fit); }

// The diagonal of D. It comes from the present J alone, not from the largest norms so far as in
// MINPACK, since the kernels and the poles get new coordinates at every step.
enum class DampingScale {
  column_norms,  // those of J, which makes the steps independent of the units of the unknowns
  uniform,       // the largest of them throughout
};

// Proposals from the triangle [R z] of the QR factorisation of [J r].
template <class S>
class DampedSteps {
 public:
  void reset(const Triangle<S>& triangle, DampingScale scale = DampingScale::column_norms);
  Proposal propose(double damping);
  const Vector<S>& step() const { return step_; }
  // The diagonal of D, and the triangle of [R D^-1; sqrt(damping) I] in the latest proposal.
  auto scales() const { return scale_.head(step_.size()); }
  const RowMatrix<S>& damped_triangle() const { return damped_; }
  // The step that also cancels the curvature of the residual, which is geodesic acceleration
  // (Transtrum and Sethna, 2012). `overlap` is J^H times the residual at the end of step(). The
  // result is empty if the correction would be longer than the step itself.
  Vector<S> bent_step(Vector<S> overlap) const;

 private:
  RowMatrix<S> rows_;     // [R D^-1, z]
  RowMatrix<S> damped_;   // the triangle of the latest proposal
  double damping_ = 0;    // of the latest proposal
  Vector<double> scale_;  // the diagonal of D
  Vector<S> step_;
};

// Whose costs a descent has. The callback sees only the caller's, not those of a related problem
// that serves to find a start.
enum class CostKind { callers, auxiliary };

// How far a descent goes before it pauses, as in Stage::steps(10).until(1e-5). The default goes on
// to the end. The max_iterations and the tolerance of the options always apply too.
struct Stage {
  Index iterations = std::numeric_limits<Index>::max();
  double tolerance = 0;
  CostKind cost_kind = CostKind::callers;

  static constexpr Stage to_the_end() { return {}; }
  // Only finds the cost of the start.
  static constexpr Stage evaluation() { return steps(0); }
  // Pauses after `count` more iterations.
  static constexpr Stage steps(Index count) {
    Stage stage;
    stage.iterations = count;
    return stage;
  }
  // Also pauses when a step promises at most `share` of the cost.
  constexpr Stage until(double share) const {
    Stage stage = *this;
    stage.tolerance = share;
    return stage;
  }
  constexpr Stage with(CostKind kind) const {
    Stage stage = *this;
    stage.cost_kind = kind;
    return stage;
  }
  constexpr Stage auxiliary() const { return with(CostKind::auxiliary); }
};

class LevenbergMarquardt {
 public:
  // The first damping, relative to D^2, for a start that is trusted. The first step is then that of
  // Gauss-Newton, except along singular values of J D^-1 below 1e-6.
  static constexpr double kTrustingDamping = 1e-12;

  explicit LevenbergMarquardt(double first_damping = kTrustingDamping) : damping_(first_damping) {}

  // Goes on from where the last call paused.
  void run(NonlinearProblem& problem, Progress& progress, const Stage& stage = Stage::to_the_end());

  bool finished() const { return iterations_.finished(); }
  const Iterations& iterations() const { return iterations_; }
  // The cost, history and reason, in the caller's units. A callback that has stopped any start is
  // the reason for all of them, since it cut the search short.
  void summarise(const Progress& progress, IterationSummary& summary) const;

 private:
  bool take_step(NonlinearProblem& problem, double tolerance, double pause_tolerance);
  bool is_held_back(const Proposal& proposal) const;

  double damping_;
  bool is_linearised_ = false;  // at the problem's current point
  Iterations iterations_;
};

}  // namespace orthofit
