// Each of these adds the functions of one topic to the module, and is in the file of that name.
#pragma once

#include "common/functions.hpp"

namespace orthofit::bindings {

void bind_least_squares(Scope& module);
void bind_qr(Scope& module);
void bind_regularised(Scope& module);
void bind_regression(Scope& module);
void bind_total_least_squares(Scope& module);
void bind_recursive(Scope& module);
void bind_low_rank(Scope& module);
void bind_kernel_methods(Scope& module);  // which regression and low_rank share
void bind_geometry(Scope& module);
void bind_separable(Scope& module);
void bind_exponentials(Scope& module);
void bind_structured(Scope& module);
void bind_sparse(Scope& module);
void bind_systems(Scope& module);

}  // namespace orthofit::bindings
