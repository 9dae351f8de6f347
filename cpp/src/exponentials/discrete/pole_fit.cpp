#include "exponentials/discrete/pole_fit.hpp"

#include "linalg/triangle.hpp"

namespace orthofit {
namespace {

// A modulus within this share of a bound is on it. This is 45 epsilon, well above the few that
// Annulus::nearest() and a change of coordinates can leave.
constexpr double kOnBound = 1e-14;
// A pair keeps an angle of at least this / length from the real axis. With none it would become one
// real pole. It then differs from a double pole by less than epsilon.
constexpr double kLeastTurn = 1e-8;
// Nor may it shrink to 0. A mode of this modulus is a single sample, to rounding error.
constexpr double kLeastModulus = kEpsilon;

// The factors of relative_rounding(). They are empirical.
constexpr double kSampleRoundings = 4;
constexpr double kRoundingsPerPower = 0.1;

// [J r] with real parameters: for complex data, all the real parts and then the imaginary ones.
template <class S>
Matrix<double> with_real_parameters(const Matrix<S>& J) {
  if constexpr (is_complex<S>) {
    const Index n = J.cols() - 1;
    Matrix<S> wide(J.rows(), 2 * n + 1);
    wide.leftCols(n) = J.leftCols(n);
    wide.middleCols(n, n) = Complex(0, 1) * J.leftCols(n);
    wide.rightCols(1) = J.rightCols(1);
    return stacked_parts(wide);
  } else {
    return J;
  }
}

// The derivative of the node z by the modulus of its pole.
template <class S>
Complex node_by_modulus(const Cluster<S>& cluster, Complex z) {
  const Complex outward = std::polar(1.0, std::arg(z));
  return cluster.backward ? -outward * abs2(z) : outward;
}

// The derivative of the node z by the angle of its pole. Inverting a pole reverses its angle, but a
// pair is then given by its other member.
template <class S>
Complex node_by_angle(const Cluster<S>& cluster, Complex z) {
  const bool is_reversed = cluster.backward && is_complex<S>;
  return z * Complex(0, is_reversed ? -1 : 1);
}

// Whether a modulus is held for a step. The cost falls outward if outward_slope > 0.
bool is_held(const Annulus& bounds, Complex pole, double outward_slope) {
  if (bounds.inner == bounds.outer) return true;
  const double modulus = std::abs(pole);
  if (outward_slope > 0) return modulus >= bounds.outer_at(pole) * (1 - kOnBound);
  return modulus <= bounds.inner * (1 + kOnBound);
}

// The angle of a pair from the nearer half of the real axis, with the sign of the way away from it.
double angle_from_axis(Complex pole) {
  return std::copysign(std::atan2(pole.imag(), std::abs(pole.real())), pole.real());
}

// Whether a pair has met on the real axis and is pressed against it. The cost falls with a rising
// angle if slope > 0.
bool is_held_on_axis(Complex pole, double slope, Index length) {
  const double angle = angle_from_axis(pole);
  return std::abs(angle) * double(length) < 2 * kLeastTurn && angle * slope <= 0;
}

// The direction of a pair after a step in its angle. The signal depends smoothly on the square of
// the angle from the axis, so the step is taken in that. It would overshoot near the axis
// otherwise.
Complex direction_of_pair(Complex pole, double step, Index length) {
  const double angle = angle_from_axis(pole);
  const double square = std::max(angle * (angle + 2 * step), abs2(kLeastTurn / double(length)));
  const double turned = std::sqrt(square);
  return {std::copysign(1.0, pole.real()) * std::cos(turned), std::abs(std::sin(turned))};
}

}  // namespace

double relative_rounding(Index length) {
  return kEpsilon * (kSampleRoundings + kRoundingsPerPower * double(length));
}

double Annulus::outer_at(Complex pole) const {
  double bound = outer;
  for (const Sector& sector : exceptions) {
    const double distance = std::remainder(std::arg(pole) - sector.angle, 2 * kPi);
    if (std::abs(distance) <= sector.half_width) bound = std::max(bound, sector.outer);
  }
  return bound;
}

bool Annulus::contains(Complex pole) const {
  const double modulus = std::abs(pole);
  return modulus >= inner && modulus <= outer_at(pole);
}

bool Annulus::contains(const Poles& poles) const {
  return std::all_of(poles.begin(), poles.end(), [&](Complex pole) { return contains(pole); });
}

bool Annulus::is_reached_by(const Poles& poles) const {
  const auto reaches = [&](Complex pole) {
    return std::abs(pole) >= outer_at(pole) * (1 - kOnBound);
  };
  return std::any_of(poles.begin(), poles.end(), reaches);
}

Complex Annulus::nearest(Complex pole) const {
  if (!is_bounded()) return pole;
  const double modulus = std::abs(pole);
  const double bound = outer_at(pole);
  const Complex direction = modulus > 0 ? pole / modulus : Complex(1);
  const double allowed = std::clamp(modulus, inner, bound);
  Complex moved = allowed == modulus ? pole : direction * allowed;
  // Ways of computing a modulus differ in the last place, and none may find it outside.
  while (moved.imag() != 0 && std::abs(moved) > bound * (1 - kEpsilon)) moved *= 1 - kEpsilon;
  return moved;
}

template <class S>
PoleFit<S>::PoleFit(const Signal<S>& signal, Poles start, Annulus bounds)
    : signal_(&signal), bounds_(bounds) {
  for (Complex& pole : start) pole = bounds.nearest(pole);
  current_ = Projection<S>(signal, start, PoleDerivatives::included);
}

template <class S>
double PoleFit<S>::noise() const {
  const double relative_error = relative_rounding(signal_->length);
  const double exact_sample_error = kSampleRoundings * kEpsilon * signal_->stiffness;
  return abs2(relative_error) * signal_->energy + abs2(exact_sample_error) * double(signal_->exact);
}

template <class S>
void PoleFit<S>::linearise() {
  Matrix<double> J = with_real_parameters(current_.linearisation());
  if (bounds_.is_bounded()) J = in_polar_coordinates(J, bounds_);
  const Index n = J.cols() - 1;
  Triangle<double> triangle(n, 1);
  triangle.add(view(J.leftCols(n)), view(J.col(n)));
  steps_.reset(triangle);
}

template <class S>
double PoleFit<S>::gain_without_bounds() const {
  const Matrix<S> J = current_.linearisation();
  Triangle<S> triangle(order(), 1);
  triangle.add(view(J.leftCols(order())), view(J.col(order())));
  return map(triangle.Z()).squaredNorm();
}

template <class S>
std::vector<double> PoleFit<S>::rises_if_undamped() const {
  const Matrix<double> J = in_polar_coordinates(with_real_parameters(current_.linearisation()), {});
  const Index n = J.cols() - 1;
  Triangle<double> triangle(n, 0);
  triangle.add(view(J.leftCols(n)));
  std::vector<double> rises;
  Index column = 0;
  for (const Complex pole : poles()) {
    Vector<double> spread = Vector<double>::Unit(n, column);
    forward_substitute_adjoint(triangle.R(), spread.data());
    const double modulus = std::abs(pole);
    const double rise = abs2(modulus * std::log(modulus)) / spread.squaredNorm();
    rises.push_back(std::isnan(rise) ? 0 : rise);  // J is singular where poles coincide
    column += has_angle<S>(pole) ? 2 : 1;
  }
  return rises;
}

// Takes [J r] to new parameters by the chain rule. Each pole has a column for its modulus and, if
// it has one, for its angle. The column of a modulus that is held is zero.
template <class S>
Matrix<double> PoleFit<S>::in_polar_coordinates(const Matrix<double>& J,
                                                const Annulus& bounds) const {
  const auto residual = J.col(J.cols() - 1);
  Matrix<double> polar = J;
  Index k = 0;  // the cluster's first column in J
  Index column = 0;
  for (const Cluster<S>& cluster : current_.clusters) {
    const Index m = cluster.size();
    for (const Complex pole : cluster.poles) {
      const Complex z = cluster.node(pole);
      // The step of the cluster that moves z by 1. The two members of a pair move together.
      const Vector<Complex> unit_step = cluster.modal_combination(z);
      const auto set_column = [&](Complex node_derivative) {
        polar.col(column).setZero();
        for (Index j = 0; j < m; ++j) {
          const Complex step = node_derivative * unit_step[j] * double(order_of<S>(pole));
          polar.col(column) += step.real() * J.col(k + j);
          if constexpr (is_complex<S>) polar.col(column) += step.imag() * J.col(order() + k + j);
        }
      };
      set_column(node_by_modulus(cluster, z));
      const double outward_slope = polar.col(column).dot(residual);
      if (is_held(bounds, pole, outward_slope)) polar.col(column).setZero();
      ++column;
      if (!has_angle<S>(pole)) continue;
      set_column(node_by_angle(cluster, z));
      const bool is_on_axis =
          is_pole_pair<S>(pole) &&
          is_held_on_axis(pole, polar.col(column).dot(residual), signal_->length);
      if (is_on_axis && bounds.is_bounded()) polar.col(column).setZero();
      ++column;
    }
    k += m;
  }
  return polar;
}

template <class S>
Poles PoleFit<S>::after_free_step() const {
  Vector<S> step = steps_.step().head(order());
  if constexpr (is_complex<S>) step.imag() = steps_.step().tail(order());
  Poles poles;
  Index k = 0;
  for (const Cluster<S>& cluster : current_.clusters) {
    cluster.step(&step[k], poles);
    k += cluster.size();
  }
  return poles;
}

template <class S>
Poles PoleFit<S>::after_polar_step() const {
  const Vector<double>& step = steps_.step();
  Poles poles = current_.poles();
  Index k = 0;
  for (Complex& pole : poles) {
    const double modulus = std::abs(pole) + step[k];
    if (is_pole_pair<S>(pole)) {
      pole =
          std::max(modulus, kLeastModulus) * direction_of_pair(pole, step[k + 1], signal_->length);
      k += 2;
    } else if (is_complex<S>) {
      pole = modulus * std::polar(1.0, std::arg(pole) + step[k + 1]);
      k += 2;
    } else {
      pole = std::signbit(pole.real()) ? -modulus : modulus;
      k += 1;
    }
    pole = bounds_.nearest(pole);
  }
  return poles;
}

template <class S>
double PoleFit<S>::try_proposal() {
  const Poles poles = bounds_.is_bounded() ? after_polar_step() : after_free_step();
  trial_ = Projection<S>(*signal_, poles, PoleDerivatives::included);
  // A pair whose imaginary part underflows counts as one pole, which would change the problem.
  return trial_.order == current_.order ? trial_.cost : kInfinity;
}

template class PoleFit<double>;
template class PoleFit<Complex>;

}  // namespace orthofit
