// Whether a growing mode serves only to meet the last samples of the records.
//
// From its initial state alone, a spare mode that grows fast can fit an outlier, a step or a burst
// of noise there. The mode of an unstable plant shows all along a record, since the inputs drive
// it, and strong free growth shows well before the end. So the mode is judged on records cut short.
//
// Weak free growth does not survive a long cut. It is still believed if the noise hides any
// response to the inputs, and if it fits the end as closely as the rest. An imitation does that
// only on as few samples as it has parameters, so a short cut then decides.
#pragma once

#include "systems/residuals.hpp"

namespace orthofit {

// For the pole z of the kernel R, which leaves these residuals. It is false if too little of the
// records would be left to tell.
bool fits_only_the_end(const SystemData& data, const Matrix<double>& R, const Residuals& residuals,
                       Complex z, Progress& progress);

}  // namespace orthofit
