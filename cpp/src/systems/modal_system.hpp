// A system without inputs in modal form, for data that its difference equations cannot hold.
//
// Their coefficients lose the digits of many close poles, and have no solution at all if outputs
// repeat each other. A fit of exponentials with shared poles has neither trouble. It is the same
// problem if there is one record, or one output and no offset.
#pragma once

#include "systems/estimate.hpp"

namespace orthofit {

// Whether the trajectory of the estimate fails to have the cost that its descent found.
bool has_lost_its_digits(const Estimate& estimate);

// Takes the place of `summary` and of the trajectories, if it applies and fits better.
void prefer_modal_system(const SystemData& data, const std::vector<compiled::Trajectory>& nearest,
                         IdentifySummary& summary);

}  // namespace orthofit
