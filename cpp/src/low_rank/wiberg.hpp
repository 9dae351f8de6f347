// The outer problem of variable projection (the damped Wiberg method): steps X in U with
//
//   (H + damping) X = G,   U^T X = 0,
//
// since a change within the span of U is undone by V. Conjugate gradients solve this without H
// while they are the cheaper way; after that H is formed and factored, if it is small enough.
#pragma once

#include "core/levenberg_marquardt.hpp"
#include "low_rank/elimination.hpp"

namespace orthofit {

class Wiberg : public NonlinearProblem {
 public:
  using Factor = Elimination::Factor;

  // U has unknowns.columns() columns.
  Wiberg(const SparseLines& data, Unknowns unknowns, const Matrix<double>& U);

  double cost() const override { return cost_; }
  double noise() const override { return abs2(16 * kEpsilon) * data_.total; }
  void linearise() override;
  Proposal propose(double damping) override;
  double try_proposal() override;
  void accept() override;

  const Factor& U() const { return U_; }
  const Factor& V() { return current().V(); }
  // Whether every change of U outside its span, and every change of V, changes the fit.
  bool is_isolated();
  double cycles() const { return cycles_; }

 private:
  enum class Solved { yes, unfinished, indefinite };

  Elimination& current();
  Factor normalised(Matrix<double> U) const;
  void confine(Factor& X) const;
  void factor_preconditioner();
  Factor preconditioned(Factor X);
  Solved conjugate_gradients(const Factor& G, bool newton, double tolerance, Factor& X);
  bool solve(const Factor& G, bool newton, double tolerance, Factor& X);

  const SparseLines& data_;
  const Unknowns unknowns_;
  std::unique_ptr<Elimination> inner_;
  bool at_trial_ = false;  // inner_ was last solved for trial_
  Factor U_, trial_, step_, downhill_, blocks_;
  double cost_, trial_cost_ = 0, cycles_ = 0;
  Vector<double> curvature_, damping_;  // for each column of U
  bool dense_ = false;
  RowMatrix<double> H_, factor_;  // the factor is of H_, or of the blocks one above the other
  int slow_steps_ = 0;            // in a row, which call for Newton's method
};

}  // namespace orthofit
