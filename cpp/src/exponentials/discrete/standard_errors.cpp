#include "exponentials/discrete/standard_errors.hpp"

#include "exponentials/discrete/pole_fit.hpp"
#include "linalg/product.hpp"
#include "linalg/triangle.hpp"

namespace orthofit {
namespace {

// An error in the damping enters the amplitude at t = 0 through an exponential. Up to this error in
// its exponent, a 95 % interval that is symmetric about the amplitude still covers in 93 %.
constexpr double kWidestLogError = 0.3;
// Two such errors on each side of a phase go round the whole circle.
constexpr double kWidestPhaseError = kPi / 2;

// The columns of one mode in the Jacobian, by the real parts of its parameters. If it has an angle,
// each is followed by the column for the imaginary part.
struct ModeColumns {
  Index log_weight;
  Index log_z;
  bool has_angle;
};

// The Jacobian by the modes' parameters, with each mode's columns divided by |weight|. It is
// [B B'] times a matrix of combinations. A cluster with coinciding poles has no such parameters,
// and keeps its states as columns.
template <class S>
class ModalJacobian {
 public:
  ModalJacobian(const Projection<S>& fit, const std::vector<Exponential>& modes)
      : fit_(fit),
        combinations_(Matrix<S>::Zero(2 * fit.order, 2 * fit.order * kRealsPerScalar<S>)) {
    const auto is_simple = [](const Exponential& mode) {
      return is_finite(mode.weight) && abs2(mode.z) > 0;
    };
    auto first = modes.begin();
    for (const Cluster<S>& cluster : fit.clusters) {
      const auto last = first + cluster.poles.size();
      if (std::all_of(first, last, is_simple)) {
        for (auto mode = first; mode != last; ++mode) add_mode(cluster, *mode);
      } else {
        add_states(cluster);
      }
      first = last;
      first_state_ += cluster.size();
    }
  }

  // It is real, and compressed as the rows of the projection are.
  Matrix<double> matrix() const {
    return stacked_parts(product(fit_.parts[0].rows.leftCols(2 * fit_.order), combinations_));
  }
  // Q^T Gamma Q for Q = J R^-1, from the same for [B B']. It is empty if that is. J^T Gamma J would
  // square the conditioning of J, which is poor beside close poles.
  Matrix<double> coloured_gram(const Matrix<S>& of_basis, MatrixView<const double> R) const {
    if (of_basis.size() == 0) return {};
    Matrix<double> parts = stacked_parts(combinations_).transpose();
    solve_upper_adjoint(R, out(parts));
    const Index n = combinations_.rows();
    Matrix<S> to_q = parts.leftCols(n).transpose();
    if constexpr (is_complex<S>) to_q.imag() = parts.rightCols(n).transpose();
    return adjoint_product(to_q, product(of_basis, to_q)).real();
  }
  // For each mode; empty for those in a cluster with coinciding poles.
  const std::vector<std::optional<ModeColumns>>& columns() const { return columns_; }

 private:
  void add_mode(const Cluster<S>& cluster, const Exponential& mode) {
    const Complex phase = std::polar(1.0, std::arg(mode.weight));
    const Matrix<Complex> u = cluster.modal_combinations(mode.z) * phase;
    ModeColumns columns;
    columns.has_angle = has_angle<S>(mode.pole);
    columns.log_weight = filled_;
    add_parameter(u.col(0), columns.has_angle);
    columns.log_z = filled_;
    add_parameter(u.col(1) * mode.z, columns.has_angle);
    columns_.push_back(columns);
  }

  void add_states(const Cluster<S>& cluster) {
    const Index states = 2 * cluster.size();
    for (Index i = 0; i < states; ++i) {
      add_parameter(Vector<Complex>::Unit(states, i), is_complex<S>);
    }
    columns_.resize(columns_.size() + cluster.poles.size());
  }

  // `derivative` is a combination of the present cluster's doubled states.
  void add_parameter(const Vector<Complex>& derivative, bool has_imaginary_part) {
    add_column(derivative, Complex(1));
    if (has_imaginary_part) add_column(derivative, Complex(0, 1));
  }

  void add_column(const Vector<Complex>& derivative, Complex factor) {
    const Index m = derivative.size() / 2;
    for (Index i = 0; i < m; ++i) {
      const Index state = first_state_ + i;
      combinations_(state, filled_) = as_scalar<S>(factor * derivative[i]);
      combinations_(fit_.order + state, filled_) = as_scalar<S>(factor * derivative[m + i]);
    }
    ++filled_;
  }

  const Projection<S>& fit_;
  Matrix<S> combinations_;
  std::vector<std::optional<ModeColumns>> columns_;
  Index first_state_ = 0;  // the present cluster's first column in B
  Index filled_ = 0;       // the columns of combinations_ that are set
};

// The errors of the parameters, from the triangular factor R of the modal Jacobian.
//
// An estimate that is not the free minimum is also off by the Gauss-Newton step to the minimum,
// which is known, and independent of the minimum's own error. Its error is the root of the sum of
// those two squares.
class ParameterErrors {
 public:
  template <class S>
  ParameterErrors(const ModalJacobian<S>& jacobian, const Matrix<double>& residual,
                  const ErrorModel<S>& model)
      : variance_(model.variance), triangle_(0, 0) {
    const Matrix<double> J = jacobian.matrix();
    step_.setZero(J.cols());
    triangle_.reset(J.cols(), 1);
    triangle_.add(view(J), view(residual));
    colour_ = jacobian.coloured_gram(model.colour, triangle_.R());
    if (!model.is_minimum && !is_near_minimum(model.rounding)) variance_ = kNan;
    if (model.is_undamped) {
      hold_dampings(J, jacobian.columns());
      colour_ = jacobian.coloured_gram(model.colour, triangle_.R());
    } else if (!model.is_minimum || model.is_held) {
      triangle_.solve(out(step_));
    }
    if (!are_known()) return;
    directions_.setIdentity(J.cols(), J.cols());
    solve_upper_adjoint(triangle_.R(), out(directions_));
    if (colour_.size() > 0) coloured_directions_ = product(colour_, directions_);
  }

  bool are_known() const { return !std::isnan(variance_); }

  // The error of a times parameter i plus b times parameter j.
  double of_sum(Index i, double a, Index j, double b) const {
    const double offset = a * step_[i] + b * step_[j];
    return std::sqrt(variance_ * spread(i, a, j, b) + abs2(offset));
  }

  // What a unit change of parameter i adds to the cost, if j is held and all the others follow. In
  // coloured noise it is scaled to the innovations.
  double curvature(Index i, Index j) const {
    const auto held = directions_.col(j);
    return 1 / spread(i, 1, j, -directions_.col(i).dot(held) / held.squaredNorm());
  }

 private:
  // The variance of a times parameter i plus b times parameter j, for unit innovations.
  double spread(Index i, double a, Index j, double b) const {
    const Matrix<double>& others = colour_.size() > 0 ? coloured_directions_ : directions_;
    double total = 0;
    for (Index k = 0; k < directions_.rows(); ++k) {
      total +=
          (a * directions_(k, i) + b * directions_(k, j)) * (a * others(k, i) + b * others(k, j));
    }
    return total;
  }

  // On average the truth costs more than the minimum by the variance of each entry of Q^T e. An
  // estimate that costs more than that is too far off for a linearisation to tell its error.
  bool is_near_minimum(double rounding) const {
    const double spreads = colour_.size() > 0 ? colour_.trace() : double(step_.size());
    return map(triangle_.Z()).squaredNorm() <= spreads * variance_ + rounding;
  }

  // A damping that was held adds nothing to the errors of the other parameters. So its column is
  // replaced by one that is orthogonal to all the others, and so long that its own error vanishes.
  void hold_dampings(Matrix<double> J, const std::vector<std::optional<ModeColumns>>& modes) {
    const Index n = J.cols();
    Matrix<double> constraints = Matrix<double>::Zero(n, n);
    for (const std::optional<ModeColumns>& columns : modes) {
      if (!columns) continue;
      const Index damping = columns->log_z;
      J.col(damping).setZero();
      constraints(damping, damping) = 1 / kEpsilon;
    }
    triangle_.reset(n, 0);
    triangle_.add(view(constraints));
    triangle_.add(view(J));
  }

  double variance_;
  Triangle<double> triangle_;
  Matrix<double> colour_;  // Q^T Gamma Q, or empty in white noise
  Vector<double> step_;    // to the minimum
  // With J = Q R and the noise e, the error of a parameter is its column of R^-T times Q^T e.
  Matrix<double> directions_;
  Matrix<double> coloured_directions_;  // colour_ times those
};

// Of a log(weight) + b log(z).
PartErrors combination_errors(const ParameterErrors& parameters, const ModeColumns& columns,
                              Complex weight, double a, double b) {
  const auto error = [&](Index part) {
    const Index i = columns.log_weight + part;
    const Index j = columns.log_z + part;
    return parameters.of_sum(i, a, j, b) / std::abs(weight);
  };
  PartErrors errors;
  errors.real = error(0);
  if (columns.has_angle) errors.imaginary = error(1);
  return errors;
}

// Whether the data tells that this mode exists, and on which lobe.
template <class S>
bool is_determined(const Exponential& mode, const ModeColumns& columns,
                   const ParameterErrors& parameters, const ErrorModel<S>& model) {
  const Poles& ambiguous = model.ambiguous;
  if (std::find(ambiguous.begin(), ambiguous.end(), mode.pole) != ambiguous.end()) return false;
  // A mode that is worth no more than a peak of the noise could be anywhere, or not exist.
  const double worth = abs2(mode.weight) * parameters.curvature(columns.log_weight, columns.log_z);
  return !(worth < model.noise_gain);
}

// Real and compressed, as the modal Jacobian is.
template <class S>
Matrix<double> residual_of(const Projection<S>& fit) {
  const RowMatrix<S>& rows = fit.parts[0].rows;
  const Matrix<S> fitted = product(rows.leftCols(fit.order), fit.parts[0].amplitudes);
  return stacked_parts<S>(rows.rightCols(1) - fitted);
}

}  // namespace

void set_mode_errors(const PartErrors& log_z, const PartErrors& log_value, double amplitude,
                     double k, double dt, Mode& errors) {
  errors.frequency = log_z.imaginary / (2 * kPi * dt);
  errors.damping = log_z.real / dt;
  errors.amplitude = amplitude * log_value.real;
  errors.phase = log_value.imaginary;
  if (std::abs(k) * log_z.real > kWidestLogError) errors.amplitude = kNan;
  if (errors.phase > kWidestPhaseError) errors.phase = kNan;
}

template <class S>
std::vector<Mode> standard_errors(const Projection<S>& fit,
                                  const std::vector<Exponential>& exponentials,
                                  const std::vector<Mode>& modes, const ErrorModel<S>& model,
                                  Index length, const Sampling& sampling) {
  constexpr Mode kUnknown{kNan, kNan, kNan, kNan};
  std::vector<Mode> errors(modes.size(), kUnknown);
  const ModalJacobian<S> jacobian(fit, exponentials);
  const ParameterErrors parameters(jacobian, residual_of(fit), model);
  if (!parameters.are_known()) return errors;
  for (size_t i = 0; i < modes.size(); ++i) {
    const Exponential& mode = exponentials[i];
    const std::optional<ModeColumns>& columns = jacobian.columns()[i];
    if (!columns || !is_determined(mode, *columns, parameters, model)) continue;
    const double k = mode.exponent_at_time_zero(length, sampling);
    const PartErrors log_z = combination_errors(parameters, *columns, mode.weight, 0, 1);
    const PartErrors log_value = combination_errors(parameters, *columns, mode.weight, 1, k);
    set_mode_errors(log_z, log_value, modes[i].amplitude, k, sampling.dt, errors[i]);
    if (model.is_undamped) errors[i].damping = kNan;
  }
  return errors;
}

#define ORTHOFIT_INSTANTIATE(S)                                                        \
  template std::vector<Mode> standard_errors(                                          \
      const Projection<S>&, const std::vector<Exponential>&, const std::vector<Mode>&, \
      const ErrorModel<S>&, Index, const Sampling&);
ORTHOFIT_INSTANTIATE(double)
ORTHOFIT_INSTANTIATE(Complex)

}  // namespace orthofit
