// Kernel regression for every smoothing at once. With D = diag(weights)^1/2, a = D g, and N the
// projection that removes the direction q of D 1, its equations are
//
//   (N D K D N + smoothing I) g = N D y.
//
// The eigenvectors U and eigenvalues s^2 of that matrix make them diagonal. The fit without row i
// misses it by r_i / (1 - h_i), for its residual r_i and leverage h_i in the whole fit, and both
// follow from U (Rifkin and Lippert, 2007).
#pragma once

#include "base/checks.hpp"
#include "least_squares/criteria.hpp"
#include "regression/kernel_matrix.hpp"

namespace orthofit {

// An eigenvalue below this share of the trace of D K D is rounding error.
constexpr double kLeastKernelEigenvalue = 100 * kEpsilon;

// The rows of positive weight, in units of about 1.
struct KernelData {
  KernelModel model;     // with its sites, and no coefficients
  RowMatrix<double> y;   // less its weighted mean
  Vector<double> roots;  // the diagonal of D

  KernelData subset(const std::vector<Index>& rows) const;
  // K <- D K D, on and above the diagonal.
  void weigh(MatrixView<double> K) const;
};

class KernelSpectrum {
 public:
  // If the matrix is expected to have a high rank, no time goes into looking for a low one.
  KernelSpectrum(const KernelData& data, bool expects_high_rank);
  // It holds about this many m x m matrices at once.
  static constexpr double kMatrices = 7;

  bool has_high_rank() const { return has_high_rank_; }
  double best_smoothing() const;
  // The weighted sum of the squared errors on the rows that are left out, with a share of what
  // their leverages lead one to expect.
  double validation_error(double smoothing) const;
  // g, without the components whose eigenvalues are rounding error.
  RowMatrix<double> solution(double smoothing) const;

 private:
  void decompose(const KernelData& data, bool expects_high_rank);
  void keep_eigenvectors(const Vector<double>& values, const Matrix<double>& vectors);
  std::vector<double> validation_errors(const std::vector<double>& roots) const;

  Vector<double> q_;
  double least_ = 0;  // of the eigenvalues that count
  bool has_high_rank_ = true;
  Spectrum spectrum_;
  Matrix<double> U_;
  Matrix<double> beta_;       // U^T D y
  Matrix<double> residuals_;  // without smoothing, and weighted
  Vector<double> gaps_;       // 1 - h, likewise
  Vector<double> votes_;      // what each row's weighted error is multiplied by
};

}  // namespace orthofit
