// The one loop of the robust fits, which is iteratively reweighted least squares. It minimises
//
//   sum_i rho(r_i / sigma),   r_i = sqrt(weight_i) * (the residual or distance of datum i),
//
// for a loss rho of losses.hpp. Huber's starts from the plain fit. Tukey's has many minima, and
// starts from the search of sample_search.hpp, which makes it an MM-estimator (Yohai, 1987).
#pragma once

#include "optim/iterations.hpp"
#include "optim/losses.hpp"

namespace orthofit {

// Data of a larger size than this, in units of its spread, is clamped to it. It is as much an
// outlier as before, and its square is in range.
constexpr double kFarthestOutlier = 1e60;

// A model and its data, all of which has a positive weight.
class RobustProblem {
 public:
  // Fits the data with its weights times the factors, and writes the r_i of all of it.
  virtual Outcome refit(const Vector<double>& factors, Vector<double>& residuals) = 0;

  // For the samples, the model is an equation that is linear in its unknowns x. This writes `terms`
  // rows e_0, e_1, ... of unknowns + 1 entries. With z = [x; -1], the datum's r_i is e_0 z, and if
  // there are further rows, that over the norm of (e_1 z, e_2 z, ...). The entries should be about
  // 0 for a central datum, and about 1 in size.
  virtual void write_equation(Index datum, double* rows) const = 0;
  // Whether those unknowns give a model of the kind that is wanted.
  virtual bool admits(const Vector<double>& /*x*/) const { return true; }
  // May turn the residuals of the search's winner into those of a fit with a lower loss of Tukey's.
  virtual void improve_start(Vector<double>& /*residuals*/, double /*cutoff*/) const {}

  Index size = 0;  // of the data
  Index unknowns = 0;
  Index terms = 1;
  double unit = 1;         // takes an r_i to the caller's units
  double resolution = 0;   // an r_i below this may be rounding error
  double least_sigma = 0;  // of an estimated one

 protected:
  ~RobustProblem() = default;
};

// For data with this spread, at this distance from 0. The first share allows for data a thousand
// times farther out than most, and the second for the rounding of the data itself.
inline double robust_resolution(double spread, double distance) {
  constexpr double kShareOfSpread = 1e-12;
  constexpr double kShareOfDistance = 2 * kEpsilon;
  return kShareOfSpread * spread + kShareOfDistance * distance;
}

// The problem is left at its last fit, whose factors these are.
struct RobustFit : IterationSummary {
  Loss loss = Loss::squared;
  Vector<double> factors;
  Vector<double> residuals;
  double sigma = kNan;  // in the problem's units; NaN if no datum is to spare

  bool is_inlier(Index datum) const { return !(std::abs(residuals[datum]) > kTukeyCutoff * sigma); }
  // For the caller's rows, of which those of positive weight are the data.
  RobustSummary summary(double unit, VectorView<const double> weights, Index rows) const;
};

// The asymptotic errors of an M-estimate are those of least squares on the data of positive factor,
// with the residuals gain * factor * r (Huber, 1981, section 7.6).
struct RobustErrors {
  RobustErrors(const RobustFit& fit, Index unknowns);

  Index count = 0;        // of those data
  double mean_slope = 1;  // of psi, over them
  double gain = 1;
  // The noise level that gives the same errors to the fit with the factors as weights.
  double deviation = kNan;
};

void check_robust_options(const RobustOptions& options);

// The memory of the loop and its search, without the problem's own.
double robust_bytes(Index size, Index unknowns, Index terms);

// Of the iteration options it reads max_iterations and the callback, and its costs are the plain
// sums of squares. `start` is optional, and has the residuals of a fit to begin from.
RobustFit fit_robustly(RobustProblem& problem, const RobustOptions& options,
                       const IterationOptions& iteration = {}, Vector<double> start = {});

}  // namespace orthofit
