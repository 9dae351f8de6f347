// What the shortcuts of lstsq and ridge share.
#pragma once

#include "linear.hpp"
#include "shortcut.hpp"

namespace orthofit::bindings {

// The first two arguments of a shortcut.
struct BriefProblem {
  MatrixView<const double> A;
  RightSides<double> y;
};

// Nothing unless A is a plain matrix and y a plain vector. Nor if the work is long enough to be
// interrupted, because a shortcut would drop the exception.
inline std::optional<BriefProblem> brief_problem(PyObject* const* arguments) {
  if (!is_plain_array(arguments[0], 2) || !is_plain_array(arguments[1], 1)) return {};
  const MatrixView<const double> A = matrix_of<const double>(arguments[0]);
  if (qr_operations(A, 1) >= kBriefWork) return {};
  return BriefProblem{A, {matrix_of<const double>(arguments[1]), Sides()}};
}

}  // namespace orthofit::bindings
