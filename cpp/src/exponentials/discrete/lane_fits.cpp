#include "exponentials/discrete/lane_fits.hpp"

#include "base/dispatch.hpp"
#include "exponentials/discrete/modes.hpp"

namespace orthofit {
namespace {

// One mode of one lane.
class LaneExponential {
 public:
  LaneExponential() = default;
  // `entry` is its first.
  LaneExponential(const kernels::LaneMode* entry, Index lane) : entry_(entry), lane_(lane) {}

  bool is_pair() const { return has_lane(entry_->starts_a_pair, lane_); }
  Complex exponent() const { return parts(&kernels::LaneMode::exponent); }
  Complex pole() const { return parts(&kernels::LaneMode::pole); }
  Complex weight() const { return parts(&kernels::LaneMode::weight); }
  PartErrors exponent_errors() const { return errors(&kernels::LaneMode::exponent_error); }
  PartErrors log_value_errors() const { return errors(&kernels::LaneMode::log_value_error); }

 private:
  using Field = kernels::LaneValues kernels::LaneMode::*;

  Complex parts(Field field) const {
    return {(entry_[0].*field)[lane_], is_pair() ? (entry_[1].*field)[lane_] : 0};
  }
  PartErrors errors(Field field) const { return {parts(field).real(), parts(field).imag()}; }

  const kernels::LaneMode* entry_;
  Index lane_;
};

// By rising frequency, and at one frequency by falling modulus.
bool comes_first(Complex exponent, Complex other) {
  if (exponent.imag() != other.imag()) return exponent.imag() < other.imag();
  return exponent.real() > other.real();
}

// Writes the modes of a lane in that order, and returns how many there are.
Index sorted_modes(const kernels::LaneFits& fits, Index order, Index lane, LaneExponential* modes) {
  Index count = 0;
  for (Index k = 0; k < order; ++count) {
    const LaneExponential mode(&fits.modes[k], lane);
    Index place = count;
    for (; place > 0 && comes_first(mode.exponent(), modes[place - 1].exponent()); --place) {
      modes[place] = modes[place - 1];
    }
    modes[place] = mode;
    k += mode.is_pair() ? 2 : 1;
  }
  return count;
}

// `origin` is the sample at t = 0.
void set_mode(const LaneExponential& exponential, double origin, double dt, Mode& mode) {
  const Complex exponent = exponential.exponent();
  const Complex weight = exponential.weight();
  mode.frequency = 0;
  mode.damping = exponent.real() / dt;
  mode.amplitude = std::abs(weight.real());
  mode.phase = weight.real() < 0 ? kPi : 0;
  if (exponential.is_pair()) {
    mode.frequency = exponent.imag() / (2 * kPi * dt);
    mode.amplitude = std::sqrt(abs2(weight));
    mode.phase = principal_phase(std::arg(weight) + origin * exponent.imag());
  }
  if (origin != 0) mode.amplitude *= std::exp(origin * exponent.real());
}

// Sets pole k and its term, and multiplies the polynomial of the predictor by its factor.
inline void set_pole(Index k, Complex pole, Complex coefficient, ExponentialSummary& summary) {
  summary.poles[k] = pole;
  summary.model.terms[k] = {pole, coefficient, /*power=*/0, /*backward=*/false};
  summary.predictor[k] = 0;
  multiply_by_factor(pole, k, summary.predictor.data());
}

// The summary has its sampling, and room for its poles. False if an amplitude is out of range.
bool copy_modes(const kernels::LaneFits& fits, Index lane, double origin,
                ExponentialSummary& summary) {
  const double dt = summary.model.dt;
  LaneExponential exponentials[kernels::kMostLanePoles];
  const Index count = sorted_modes(fits, Index(summary.poles.size()), lane, exponentials);
  summary.modes.resize(count);
  summary.standard_errors.resize(count);
  Index k = 0;
  for (Index i = 0; i < count; ++i) {
    const LaneExponential& exponential = exponentials[i];
    Mode& mode = summary.modes[i];
    set_mode(exponential, origin, dt, mode);
    if (!std::isnormal(mode.amplitude)) return false;
    set_mode_errors(exponential.exponent_errors(), exponential.log_value_errors(), mode.amplitude,
                    origin, dt, summary.standard_errors[i]);
    if (!exponential.is_pair()) {
      set_pole(k, exponential.pole(), exponential.weight(), summary);
      k += 1;
      continue;
    }
    set_pole(k, exponential.pole(), exponential.weight() / 2.0, summary);
    set_pole(k + 1, std::conj(exponential.pole()), std::conj(exponential.weight()) / 2.0, summary);
    k += 2;
    for (Index j = 0; j < k; ++j) summary.predictor[j].imag(0);
  }
  return true;
}

// Decays underflow, and subnormal arithmetic is slow. The receiver is the caller's code, and runs
// in the usual mode.
void run_kernel(const kernels::ModeLanes& task) {
  const auto& kernel = kernel_table<kernels::ModeLanesTable>();
  const FlushSubnormals flush;
  kernel.fit(task);
}

}  // namespace

bool LaneFitter::applies(Index length, std::optional<Index> order,
                         const ExponentialOptions& options) {
  return suits_lanes(length, options) && order && *order <= kernels::kMostLanePoles;
}

LaneFitter::LaneFitter(Index length, Index order, const ExponentialOptions& options)
    : length_(length), order_(order), sampling_(options), rules_(length, 2 * order, options) {}

Index LaneFitter::work_size() const {
  return kernel_table<kernels::ModeLanesTable>().work_size(length_, order_);
}

LaneMask LaneFitter::fit(Index first, MatrixView<const double> w, MatrixView<const double> weights,
                         double* approx, const ExponentialReceiver& receive, double* work) const {
  kernels::LaneFits fits;
  kernels::ModeLanes task;
  task.w = w;
  task.weights = weights;
  task.order = order_;
  task.origin = -sampling_.t0 / sampling_.dt;
  task.rules = &rules_.rules;
  task.approx = approx;
  task.fits = &fits;
  task.work = work;
  run_kernel(task);

  ReusedSummary summary;
  static_cast<Sampling&>(summary->model) = sampling_;
  summary->model.length = length_;
  summary->model.response.reset();
  summary->offset = 0;
  summary->offset_error = 0;
  summary->model.terms.resize(order_);
  summary->poles.resize(order_);
  summary->predictor.resize(order_);

  LaneMask unsolved = 0;
  for (Index lane = 0; lane < w.rows; ++lane) {
    if (has_lane(fits.solved, lane) && copy_modes(fits, lane, task.origin, *summary)) {
      copy_descent(fits, lane, *summary);
      copy_noise(fits, lane, summary->noise);
      receive(first + lane, *summary);
    } else {
      unsolved |= lane_bit(lane);
    }
  }
  return unsolved;
}

}  // namespace orthofit
