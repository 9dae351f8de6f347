// Anderson acceleration of the fixed-point iteration z <- z + g(z), where g is the residual. With
// the differences between the last few images z + g as the columns of dF, and those between their
// residuals as the columns of dG, the next point is
//
//   z + g - dF c,   c = argmin |g - dG c|.
#pragma once

#include "linalg/cholesky.hpp"
#include "linalg/product.hpp"
#include "linalg/triangular_solve.hpp"

namespace orthofit {

class AndersonAcceleration {
 public:
  explicit AndersonAcceleration(Index size)
      : dF_(size, kMemory), dG_(size, kMemory), gram_(kMemory, kMemory) {}

  void reset() { points_ = 0; }

  // Z <- the next point, given its residual. A combination that did harm is taken back.
  void advance(RowMatrix<double>& Z, const RowMatrix<double>& residual) {
    Eigen::Map<Vector<double>> z(Z.data(), Z.size());
    const Residual g(residual.data(), residual.size());
    const double norm = g.norm();
    const bool was_combined = points_ > 1;
    if (was_combined && norm > kHarmfulGrowth * least_norm_) {
      z = last_image_;
      reset();
      return;
    }
    least_norm_ = points_ == 0 ? norm : std::min(least_norm_, norm);
    z += g;
    const Index used = std::min(points_, kMemory);
    remember(z, g);
    if (used > 0) combine(used, g, z);
  }

 private:
  using Image = Eigen::Map<Vector<double>>;
  using Residual = Eigen::Map<const Vector<double>>;

  // These are empirical choices. Each remembered step takes two copies of the matrix.
  static constexpr Index kMemory = 12;
  // A combination did harm if its residual is above this times the least since the last reset.
  static constexpr double kHarmfulGrowth = 2;
  // The problem for c has the Tikhonov parameter kRidgeShare |dG|^2 + kResidualShare least_norm^2.
  // The first term is for dependent columns, and the second for a residual that hardly changes.
  static constexpr double kRidgeShare = 1e-10;
  static constexpr double kResidualShare = 1e-8;

  // The new differences replace the oldest.
  void remember(const Image& image, const Residual& g) {
    if (points_ > 0) {
      const Index slot = (points_ - 1) % kMemory;
      const Index used = std::min(points_, kMemory);
      dF_.col(slot) = image - last_image_;
      dG_.col(slot) = g - last_residual_;
      gram_.col(slot).head(used) = adjoint_product(dG_.leftCols(used), dG_.col(slot));
      gram_.row(slot).head(used) = gram_.col(slot).head(used).transpose();
    }
    last_image_ = image;
    last_residual_ = g;
    ++points_;
  }

  // image <- image - dF c
  void combine(Index used, const Residual& g, Image& image) {
    RowMatrix<double> R = gram_.topLeftCorner(used, used);
    R.diagonal().array() += kRidgeShare * R.trace() + kResidualShare * abs2(least_norm_);
    const bool is_definite = cholesky(out(R));
    if (!is_definite) {
      reset();
      return;
    }
    Vector<double> c = adjoint_product(dG_.leftCols(used), g);
    solve_normal_equations(view(R), c.data());
    multiply<double>(view(dF_.leftCols(used)), view(c), out(image), subtract_product());
  }

  Matrix<double> dF_, dG_;
  Matrix<double> gram_;  // dG^T dG
  Vector<double> last_image_, last_residual_;
  Index points_ = 0;       // since the last reset
  double least_norm_ = 0;  // of their residuals
};

}  // namespace orthofit
