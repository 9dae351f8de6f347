// Student's t distribution.
#pragma once

namespace orthofit {

// The probability of a value beyond t or -t. The degrees of freedom may be infinite.
double two_sided_tail(double t, double freedom);

}  // namespace orthofit
