// The geometric fit of a quadric or a sphere f = 0 (orthogonal distance regression):
//
//   minimise sum_i weight_i distance(z_i, surface)^2,
//
// as a problem for Levenberg-Marquardt. The unknowns are the coefficients of f, so a surface can
// flatten out without its parameters running to infinity. A change df moves the signed distance of
// a point by df(foot) / |grad f(foot)|, where the foot is its nearest point on the surface.
//
// With a size exponent q > 0, that sum, the misfit, is multiplied by size^q (size.hpp). Only closed
// surfaces then have a finite cost.
#pragma once

#include "geometry/size.hpp"
#include "optim/levenberg_marquardt.hpp"

namespace orthofit {

class GeometricFit : public NonlinearProblem {
 public:
  // The cloud must outlive it.
  GeometricFit(const Cloud& cloud, Surface surface, const Vector<double>& start,
               double size_exponent = 0);

  double cost() const override { return current_.cost; }
  double noise() const override;
  void linearise() override;
  Proposal propose(double damping) override { return steps_.propose(damping); }
  double try_proposal() override;
  void accept() override;

  // They have unit norm.
  const Vector<double>& coefficients() const { return current_.coefficients; }
  double misfit() const { return current_.misfit; }
  // At the start, and after each step.
  const std::vector<double>& misfits() const { return misfits_; }
  // R with R^T R = J^T J for the distances, at the last point that was linearised, and with the
  // scale of the coefficients fixed. It is empty if there was none.
  const RowMatrix<double>& information() const { return information_; }

  // Signed, in the cloud's z.
  const Vector<double>& distances() const { return current_.distances; }
  RowMatrix<double> feet_in_z() const;

  // Frees the feet, the distances and all else that grows with the points. No step may follow.
  void release_workspace();

 private:
  // A surface, with the projections of the points on it.
  struct Iterate {
    Vector<double> coefficients;
    RowMatrix<double> feet;  // in z for a sphere, and otherwise in y
    Vector<double> distances;
    Vector<double> gradient_norms;  // at the feet, by z
    double misfit;
    double cost;
  };

  bool is_too_flat(const Vector<double>& coefficients) const;
  void evaluate(Iterate& iterate) const;
  void project_on_sphere(Iterate& iterate) const;
  void project_on_quadric(Iterate& iterate) const;
  // Minus the derivatives of the distance of a point by the coefficients.
  void write_jacobian_row(Index point, double* row) const;
  void add_size_penalty(Triangle<double>& triangle) const;

  const Cloud& cloud_;
  const Surface surface_;
  const double size_exponent_;
  Iterate current_, trial_;
  DampedSteps<double> steps_;
  std::vector<double> misfits_;
  RowMatrix<double> information_;
};

}  // namespace orthofit
