// Choosing the weight mu of a penalty. Everything is in terms of its root, which has the units of
// a singular value and so stays in range.
#pragma once

#include <functional>
#include <vector>

#include "orthofit/compiled/view.hpp"

namespace orthofit {

// The shares of a component that the fit keeps, s^2 / (s^2 + mu), and leaves in the residual.
struct Filter {
  double kept, left;

  Filter(double value, double root) {
    const double ratio = root > 0 ? root / value : 0, square = ratio * ratio;
    kept = 1 / (1 + square), left = 1 / (1 + 1 / square);
  }
};

// A ridge problem in diagonal form.
struct Spectrum {
  std::vector<double> values;  // positive and descending; not empty
  std::vector<double> sizes;   // the norm of the data's component along each
  double floor = 0;            // the norm of the residual at mu = 0
  Index spare = 0;             // its degrees of freedom
};

// The root at which a criterion is lowest. `scores` evaluates it at many roots in one call, and is
// called twice: for a scan in steps of at most `step` in log(root), and around the best of those.
using Scores = std::function<std::vector<double>(const std::vector<double>& roots)>;
double best_root(const Spectrum& spectrum, double step, bool beyond, const Scores& scores);

double gcv_root(const Spectrum& spectrum);
double corner_root(const Spectrum& spectrum);

}  // namespace orthofit
