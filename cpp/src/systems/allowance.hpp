// A limit on how many poles of a model may be large, and the penalty that holds a fit to it.
#pragma once

#include "systems/slow_modes.hpp"

namespace orthofit {

// How many poles may be beyond the unit circle, beyond the slow radius, and beyond the radius of a
// mode that is gone in a few samples.
struct PoleAllowance {
  Index growing = 0;
  Index slow = 0;
  Index lasting = 0;
};

// The least that the kernel R needs.
PoleAllowance allowance_used_by(const SystemData& data, const Matrix<double>& R);

bool obeys(const SystemData& data, const Matrix<double>& R, PoleAllowance allowance);

// Where the penalty on a slow pole begins. It is a little inside the slow radius.
double penalised_slow_radius(const SystemData& data);

// That of stability.hpp, for a descent that begins near the kernel R.
Penalty<double> allowance_penalty(const SystemData& data, const Matrix<double>& R,
                                  PoleAllowance allowance, double stiffness);

}  // namespace orthofit
