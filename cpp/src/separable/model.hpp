// What variable projection needs to know of a model f = B(parameters) a, with n amplitudes a.
//
// The derivatives of B are sparse, and many are multiples of each other. So a model gives q more
// columns D, and lists which multiple of which of them is the derivative of which column of B. The
// Jacobian by the p parameters is then D T(a), where the q x p matrix T is linear in a.
#pragma once

#include <vector>

#include "base/checks.hpp"
#include "base/matrix.hpp"

namespace orthofit {

// The derivative of B(:, column) by a parameter has the term factor * D(:, derivative).
struct BasisSlope {
  Index parameter, column, derivative;
  double factor;
};

struct BasisColumns {
  auto basis() const { return X.leftCols(n); }

  Matrix<double> X;  // [B D]
  Index n = 0;
  std::vector<BasisSlope> slopes;
};

struct ParameterLimits {
  // parameter[high] - parameter[low] >= least
  struct Gap {
    Index low, high;
    double least;
  };

  Vector<double> lower, upper;  // they may be infinite
  std::vector<Gap> gaps;
};

enum class Slopes { omitted, included };

class SeparableModel {
 public:
  virtual ~SeparableModel() = default;

  // Entries that are not finite mean that the model is not defined there.
  virtual BasisColumns columns(const Vector<double>& parameters, Slopes slopes) const = 0;
  // For each parameter, the longest step over which B is still roughly linear.
  virtual Vector<double> reach(const Vector<double>& parameters) const = 0;

  ParameterLimits limits;
  // The amplitudes from this one on must not be negative.
  Index first_nonnegative = std::numeric_limits<Index>::max();
  // Whether D takes so little work that it should come with every trial of B.
  bool has_cheap_slopes = true;
};

}  // namespace orthofit
