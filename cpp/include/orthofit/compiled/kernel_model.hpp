// Sums of kernel functions, which kernel regression and kernel PCA both fit. For points x and z,
//
//   gaussian     k(x, z) = exp(-|x - z|^2 / (2 width^2)),
//   polynomial   k(x, z) = (1 + x . z / width^2)^degree.
#pragma once

#include <optional>
#include <vector>

#include "orthofit/compiled/status.hpp"

namespace orthofit {

enum class KernelKind { gaussian, polynomial };

struct KernelOptions {
  KernelKind kind = KernelKind::gaussian;
  // By default it is chosen from the data, and a polynomial then measures x and z from their mean.
  std::optional<double> width = {};
  std::optional<Index> degree = {};  // of a polynomial; by default 3
};

// Output j at x is offsets_j + sum_i coefficients_ij k(x - origin, site_i). Arrays are by rows.
struct KernelModel {
  Index degree = 0;  // 0 for the Gaussian
  double width = 1;
  std::vector<double> origin;
  std::vector<double> sites;
  std::vector<double> coefficients;
  std::vector<double> offsets;

  Index dimension() const { return Index(origin.size()); }
  Index outputs() const { return Index(offsets.size()); }
};

namespace compiled {

// `values` is contiguous, with model.outputs() entries for each row of X. They are NaN for a row
// with a NaN.
void evaluate(const KernelModel& model, MatrixView<const double> X, double* values);

}  // namespace compiled
}  // namespace orthofit
