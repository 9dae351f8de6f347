// The search for the lowest minimum of a weighted low-rank problem.
#pragma once

#include "low_rank/elimination.hpp"

namespace orthofit {

struct Minimum {
  Matrix<double> U, V;  // with unknowns.columns() columns
  double cost;          // in the units of the observations
  LraSummary summary;
};

// `init` is a U to start from, or empty. By default it is the only start if `options` has an init.
Minimum search(const SparseLines& data, Unknowns unknowns, const Matrix<double>& init,
               const LraOptions& options);

}  // namespace orthofit
