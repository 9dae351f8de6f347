// Student's t distribution with v degrees of freedom. Its two tails have the probability
//
//   P(|T| > t) = I_x(v / 2, 1 / 2),   x = 1 / (1 + t^2 / v),
//
// where I is the regularised incomplete beta function, which is computed from its continued
// fraction. The quantile, compiled::interval_factor, is found by Newton's method.
#pragma once

namespace orthofit {

// The probability of a value beyond t or -t. The degrees of freedom may be infinite.
double two_sided_tail(double t, double freedom);

// The probability that Fisher's F exceeds f, where the first of its degrees of freedom is a whole
// number. It is I_x(freedom / 2, tested / 2) at x = 1 / (1 + f tested / freedom).
double f_tail(double f, double tested, double freedom);

}  // namespace orthofit
