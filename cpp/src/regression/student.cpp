#include "regression/student.hpp"

#include "base/checks.hpp"
#include "orthofit/compiled/regression.hpp"

namespace orthofit {
namespace {

// Lentz's method puts this in place of a smaller divisor. Its inverse is still finite.
constexpr double kLeastDivisor = 1e-300;
// The fraction needs of the order of sqrt(max(a, b)) steps, so this limit is only a safeguard.
constexpr double kMostSteps = 1e5;
// From here on, a ratio of gamma functions comes from its series, whose next term is then below
// epsilon. Gamma itself overflows soon after, at 171.
constexpr double kLeastAsymptotic = 150;
// Newton's method squares the error, so after a step below this in log t only rounding error is
// left. Where the tail is nearly 1, a step is at most about 1, which bounds their number.
constexpr double kLastStep = 1e-9;
constexpr int kMostNewtonSteps = 100;

double away_from_zero(double divisor) {
  return std::abs(divisor) > kLeastDivisor ? divisor : kLeastDivisor;
}

// The continued fraction 1 / (1 + d_1 / (1 + d_2 / (1 + ...))), by Lentz's method.
class ContinuedFraction {
 public:
  explicit ContinuedFraction(double first_term)
      : denominator_ratio_(1 / away_from_zero(1 + first_term)), value_(denominator_ratio_) {}

  // Returns the factor by which the value changes.
  double append(double term) {
    denominator_ratio_ = 1 / away_from_zero(1 + term * denominator_ratio_);
    numerator_ratio_ = away_from_zero(1 + term / numerator_ratio_);
    const double change = numerator_ratio_ * denominator_ratio_;
    value_ *= change;
    return change;
  }

  double value() const { return value_; }

 private:
  // Of successive convergents: the new numerator over the old, and the old denominator over the
  // new.
  double numerator_ratio_ = 1;
  double denominator_ratio_;
  double value_;
};

// I_x(a, b) a B(a, b) / (x^a (1 - x)^b). It converges quickly for x < (a + 1) / (a + b + 2).
double beta_fraction(double a, double b, double x) {
  ContinuedFraction fraction(-((a + b) * x / (a + 1)));
  for (double i = 1; i < kMostSteps; ++i) {
    const double even_term = i * (b - i) * x / ((a + 2 * i - 1) * (a + 2 * i));
    const double odd_term = -(a + i) * (a + b + i) * x / ((a + 2 * i) * (a + 2 * i + 1));
    fraction.append(even_term);
    const double change = fraction.append(odd_term);
    const bool still_moves = std::abs(change - 1) > kEpsilon;
    if (!still_moves) break;
  }
  return fraction.value();
}

// Gamma(a + 1/2) / Gamma(a)
double gamma_ratio(double a) {
  if (a < kLeastAsymptotic) return std::tgamma(a + 0.5) / std::tgamma(a);
  // By Stirling's series, log(ratio / sqrt(a)) = -1 / (8 a) + 1 / (192 a^3) - 1 / (640 a^5) + ...
  return std::sqrt(a) * std::exp((-1.0 / 8 + (1.0 / 192 - 1 / (640 * a * a)) / (a * a)) / a);
}

// I_x(a, b) at x = 1 / (1 + ratio), where `factor` is x^a (1 - x)^b / B(a, b).
double beta_tail(double a, double b, double ratio, double factor) {
  const double x = 1 / (1 + ratio);
  const double one_minus_x = 1 / (1 + 1 / ratio);
  const bool converges_quickly = one_minus_x > (b + 1) / (a + (b + 2));
  if (converges_quickly) return factor * beta_fraction(a, b, x) / a;
  // I_x(a, b) = 1 - I_(1-x)(b, a)
  return 1 - factor / b * beta_fraction(b, a, one_minus_x);
}

// -log B(a, b) for a b that is a multiple of 1/2, by B(a, b + 1) = B(a, b) b / (a + b).
double log_inverse_beta(double a, double b) {
  const bool is_whole = b == std::floor(b);
  double total = std::log(is_whole ? a : gamma_ratio(a) / std::sqrt(kPi));
  for (double lower = is_whole ? 1 : 0.5; lower < b; ++lower) total += std::log1p(a / lower);
  return total;
}

// t times the density of |T| at t.
double scaled_density(double t, double freedom) {
  if (freedom == kInfinity) return t * std::sqrt(2 / kPi) * std::exp(-t * t / 2);
  const double a = freedom / 2;
  const double ratio = t * t / freedom;
  return 2 * std::exp(-a * std::log1p(ratio)) / std::sqrt(kPi * (1 + 1 / ratio)) * gamma_ratio(a);
}

// The t with this tail. The logarithm of the tail is a concave function of log t, so Newton's
// method overshoots at most once. It starts from a bound on the quantile of the normal
// distribution.
double quantile_of_tail(double tail, double freedom) {
  double t = std::sqrt(2 * std::log(1 / tail));
  for (int i = 0; i < kMostNewtonSteps && t > 0; ++i) {
    const double found = two_sided_tail(t, freedom);
    const double step = std::log(found / tail) * found / scaled_density(t, freedom);
    t *= std::exp(step);
    if (std::abs(step) < kLastStep) break;
  }
  return t;
}

}  // namespace

double two_sided_tail(double t, double freedom) {
  if (std::isnan(t) || !(freedom > 0)) return kNan;
  if (freedom == kInfinity) return std::erfc(std::abs(t) / std::sqrt(2.0));
  return beta_tail(freedom / 2, 0.5, t * t / freedom, scaled_density(t, freedom) / 2);
}

double f_tail(double f, double tested, double freedom) {
  if (!(f >= 0 && tested > 0 && freedom > 0)) return kNan;
  const double a = freedom / 2;
  const double b = tested / 2;
  const double ratio = f * tested / freedom;
  const double log_factor =
      log_inverse_beta(a, b) - a * std::log1p(ratio) - b * std::log1p(1 / ratio);
  return beta_tail(a, b, ratio, std::exp(log_factor));
}

double compiled::interval_factor(double level, double freedom) {
  require(level > 0 && level < 1, "level is ", level, "; it must be between 0 and 1");
  if (!(freedom > 0)) return kNan;
  // The same quantile is often wanted for one prediction after another.
  struct Quantile {
    double level, freedom, t;
  };
  thread_local Quantile latest{};
  if (latest.level != level || latest.freedom != freedom) {
    latest = {level, freedom, quantile_of_tail(1 - level, freedom)};
  }
  return latest.t;
}

}  // namespace orthofit
