// The Householder reflection H = I - gamma u u^H, u = (head, p), that maps (alpha, p) to (beta, 0).
// alpha is real, so beta is. p is not normalised, which saves a pass over it.
#pragma once

#include "kernels/simd.hpp"

namespace orthofit::kernels::ORTHOFIT_KERNEL_ISA {
namespace {

// A sum of squares below this may have lost digits to underflow. Beside a column of safe size it is
// nothing, and H is the identity.
constexpr double kNegligibleSquares = 1e-280;

ORTHOFIT_INLINE double with_sign_of(double sign, double size) {
  return __builtin_copysign(size, sign);
}
ORTHOFIT_INLINE Vec with_sign_of(Vec sign, Vec size) { return sign < 0 ? -size : size; }

template <class T>  // double, or Vec for one reflection per lane
struct Reflector {
  T beta, head, gamma;

  Reflector() = default;
  ORTHOFIT_INLINE Reflector(T alpha, T squares_of_p) {
    const T norm = sqrt(alpha * alpha + squares_of_p);
    const T signed_norm = with_sign_of(alpha, norm);
    const auto identity = squares_of_p < kNegligibleSquares;
    head = alpha + signed_norm;
    beta = identity ? alpha : -signed_norm;
    gamma = identity ? T{} : 1.0 / (signed_norm * head);
  }
};

}  // namespace
}  // namespace orthofit::kernels::ORTHOFIT_KERNEL_ISA
