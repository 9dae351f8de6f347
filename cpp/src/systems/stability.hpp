// Keeping the poles of a system in the unit disc.
#pragma once

#include "systems/equations.hpp"

namespace orthofit {

// The best stable fit from these starts; none if no start has a cost.
std::optional<KernelFit<double>> stable_fit(const Equations& equations,
                                            const std::vector<Matrix<double>>& starts,
                                            Progress& progress);

}  // namespace orthofit
