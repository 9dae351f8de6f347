// The models that fit the data as well as a given one, and the choice among them.
//
// A step in the kernel is open if it does not move the nearest trajectory where that was observed,
// so the open steps are the null space of the Jacobian. With the kernel solved for the latest
// outputs, the initial state in observer form is linear in it. The model that starts nearest to
// rest is therefore a problem of linear least squares.
#pragma once

#include "systems/records.hpp"

namespace orthofit {

// Whether the data determines the model of the kernel R, whose nearest parameters are `approx`.
bool is_unique(const SystemData& data, const Matrix<double>& R, const Vector<double>& approx);

// Kernels that fit as well as R, in order of preference. The first has the smallest initial states,
// then the smallest D, then the smallest coefficients. Its poles may be of no use, so the others
// keep the poles of the smallest coefficients, and those of R. `scratch` is overwritten.
std::vector<Matrix<double>> kernels_nearest_to_rest(
    const SystemData& data, const Matrix<double>& R,
    const std::vector<compiled::Trajectory>& scratch);

}  // namespace orthofit
