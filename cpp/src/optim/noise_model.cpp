#include "optim/noise_model.hpp"

#include <numeric>

#include "base/checks.hpp"
#include "base/dispatch.hpp"
#include "base/threads.hpp"
#include "kernels/autoregression_table.hpp"
#include "optim/noise_orders.hpp"

namespace orthofit {
namespace {

// The variance of the process is held to this many times that of its innovations. The filters lose
// about as many digits as this has, and a residual that is more predictable is not noise.
constexpr double kMostPredictable = 1e10;

// a^H b
template <class S>
S inner_product(const S* a, const S* b, Index count) {
  S sum = 0;
  kernel_table<kernels::AutoregressionTable<S>>().add_inner_product(a, b, count, &sum);
  return sum;
}

template <class S>
double sum_of_squares(const S* a, Index count) {
  return std::real(inner_product(a, a, count));
}

// The residuals of all the records end to end, with a gap after each, as samples of one variance.
template <class S>
struct JoinedResiduals {
  explicit JoinedResiduals(const std::vector<Residual<S>>& records);

  bool has_gaps() const { return count < columns.rows(); }
  // If only every step-th sample is ever observed, keeps those alone. Returns the step.
  Index thin_out();

  Matrix<S> columns;        // the values, and then what the fit has absorbed; 0 in the gaps
  Vector<double> observed;  // 1, or 0 in a gap; it may be empty if there is none
  Index count = 0;          // of the observed samples
};

// Multiplies the rows by the roots of their weights. Those that show no noise become 0, and are no
// longer observed.
template <class S>
void weigh(VectorView<const double> weights, MatrixView<S> rows, double* observed) {
  Eigen::ArrayXd roots(rows.rows);
  for (Index t = 0; t < rows.rows; ++t) {
    roots[t] = weights[t] < kInfinity ? weights[t] : 0;
    observed[t] = roots[t] > 0 ? 1 : 0;
  }
  roots = roots.sqrt();
  for (Index j = 0; j < rows.cols; ++j) {
    S* const column = &rows(0, j);
    for (Index t = 0; t < rows.rows; ++t) column[t] = roots[t] > 0 ? roots[t] * column[t] : S(0);
  }
}

template <class S>
JoinedResiduals<S>::JoinedResiduals(const std::vector<Residual<S>>& records) {
  if (records.size() == 1 && !records[0].weights) {
    const Residual<S>& record = records[0];
    count = record.values.size();
    columns.resize(count, 1 + record.absorbed.cols());
    columns.col(0) = record.values;
    if (record.absorbed.cols() > 0) columns.rightCols(record.absorbed.cols()) = record.absorbed;
    return;
  }
  Index length = -1;  // the last record needs no gap
  Index absorbed = 0;
  for (const Residual<S>& record : records) {
    length += record.values.size() + 1;
    absorbed = std::max(absorbed, record.absorbed.cols());
  }
  columns.setZero(length, 1 + absorbed);
  observed.setZero(length);
  Index first = 0;
  for (const Residual<S>& record : records) {
    const Index size = record.values.size();
    auto block = columns.block(first, 0, size, 1 + record.absorbed.cols());
    block.col(0) = record.values;
    if (record.absorbed.cols() > 0) block.rightCols(record.absorbed.cols()) = record.absorbed;
    observed.segment(first, size).setOnes();
    if (record.weights) weigh(record.weights, out(block), &observed[first]);
    first += size + 1;
  }
  count = Index(observed.sum());
}

template <class S>
Index JoinedResiduals<S>::thin_out() {
  if (!has_gaps() || count < 2) return 1;
  const Index first = std::find(observed.begin(), observed.end(), 1.0) - observed.begin();
  Index step = 0;
  for (Index t = first + 1; t < observed.size() && step != 1; ++t) {
    if (observed[t] > 0) step = std::gcd(step, t - first);
  }
  if (step == 1) return 1;
  const Index rows = block_count(observed.size() - first, step);
  for (Index i = 0; i < rows; ++i) {
    columns.row(i) = columns.row(first + i * step);
    observed[i] = observed[first + i * step];
  }
  columns.conservativeResize(rows, Eigen::NoChange);
  observed.conservativeResize(rows);
  return step;
}

// Those of a process of this order that has the given ones at every step-th lag, and 0 between.
template <class S>
std::vector<S> spread_out(const std::vector<S>& reflections, Index step, Index order) {
  std::vector<S> all(order);
  const Index count = std::min(Index(reflections.size()), order / step);
  for (Index i = 0; i < count; ++i) all[(i + 1) * step - 1] = reflections[i];
  return all;
}

// Near white noise, the reflection coefficients are the autocorrelations. So those tell whether any
// order would lower the criterion, at a fraction of the work of Burg's method.
template <class S>
bool looks_white(const JoinedResiduals<S>& residuals, Index highest) {
  const Matrix<S>& X = residuals.columns;
  const double count = double(residuals.count);
  const double variance = sum_of_squares(X.data(), X.size()) / count;
  const double price = std::log(count * kRealsPerScalar<S>);

  const Index lags = std::min(kTestedLags, highest);
  double net_gain = 0;
  for (Index lag = 1; lag <= lags; ++lag) {
    const Index overlap = X.rows() - lag;
    double pairs = double(overlap);
    if (residuals.has_gaps()) {
      pairs = inner_product(&residuals.observed[0], &residuals.observed[lag], overlap);
    }
    S sum = 0;
    for (Index j = 0; j < X.cols(); ++j) sum += inner_product(&X(0, j), &X(lag, j), overlap);
    if (pairs > 0) net_gain += abs2(sum / variance) / pairs;
    net_gain -= price;
    if (net_gain > kMarginOfColour) return false;
  }
  return true;
}

// Burg's method. Each stage picks the reflection coefficient that minimises the sum of the squared
// forward and backward prediction errors, over the windows of its length that have no gap.
template <class S>
class BurgLattice {
 public:
  explicit BurgLattice(const JoinedResiduals<S>& residuals)
      : observed_(residuals.observed),
        has_gaps_(residuals.has_gaps()),
        forward_(residuals.columns),
        backward_(residuals.columns),
        whole_(residuals.observed) {}

  const std::vector<S>& reflections() const { return reflections_; }
  // The number of windows from which the last of them came.
  double windows() const { return windows_; }

  // Returns false, and adds none, if the windows are too few or there is nothing left to predict.
  bool add_stage() {
    const Index order = Index(reflections_.size()) + 1;
    const Index count = forward_.rows() - order;
    if (count <= 0 || predictability_ >= kMostPredictable) return false;
    windows_ = double(count);
    if (has_gaps_) drop_broken_windows(count);
    if (windows_ <= double(order)) return false;

    S cross = 0;
    double squares = 0;
    for (Index j = 0; j < forward_.cols(); ++j) {
      kernel_.add_lattice_sums(errors(j, count), &cross, &squares);
    }
    if (!(squares > 0)) return false;
    reflections_.push_back(within_limit(2.0 * cross / squares));
    for (Index j = 0; j < forward_.cols(); ++j)
      kernel_.reflect(errors(j, count), &reflections_.back());
    return true;
  }

 private:
  void drop_broken_windows(Index count) {
    auto whole = whole_.head(count).array();
    whole *= observed_.tail(count).array();
    for (Index j = 0; j < forward_.cols(); ++j) {
      forward_.col(j).tail(count).array() *= whole;
      backward_.col(j).head(count).array() *= whole;
    }
    windows_ = whole.sum();
  }

  S within_limit(S k) {
    const double least_left = predictability_ / kMostPredictable;
    if (1 - abs2(k) > least_left) {
      predictability_ /= 1 - abs2(k);
      return k;
    }
    predictability_ = kMostPredictable;
    return k * (std::sqrt(1 - least_left) / std::abs(k));
  }

  // Those of column j in the windows of the present stage.
  kernels::LatticeErrors<S> errors(Index j, Index count) {
    return {&forward_(forward_.rows() - count, j), &backward_(0, j), count};
  }

  const kernels::AutoregressionTable<S>& kernel_ = kernel_table<kernels::AutoregressionTable<S>>();
  const Vector<double>& observed_;
  const bool has_gaps_;
  Matrix<S> forward_;     // the errors, each in the row of its window's last sample
  Matrix<S> backward_;    // each in the row of its window's first sample
  Vector<double> whole_;  // 1 in the first row of each window that has no gap
  std::vector<S> reflections_;
  double windows_ = 0;
  double predictability_ = 1;  // the variance of the process over that of the errors
};

// It may lack those that the data cannot give.
template <class S>
std::vector<S> reflections_of_order(const JoinedResiduals<S>& residuals, Index order) {
  if (order == 0) return {};
  BurgLattice<S> lattice(residuals);
  while (Index(lattice.reflections().size()) < order && lattice.add_stage()) check_interrupt();
  return lattice.reflections();
}

template <class S>
std::vector<S> reflections_of_best_order(const JoinedResiduals<S>& residuals, double parameters) {
  constexpr double kReals = kRealsPerScalar<S>;
  const Index highest = highest_chosen_order(residuals.count, Index(parameters / kReals));
  if (looks_white(residuals, highest)) return {};
  const double samples = double(residuals.count) * kReals;
  BurgLattice<S> lattice(residuals);
  double deviance = 0;
  double least = -kMarginOfColour;
  Index best = 0;
  for (Index order = 1; order <= std::min(highest, best + kTestedLags) && lattice.add_stage();
       ++order) {
    check_interrupt_unless_brief(residuals.columns.size());
    deviance += kReals * lattice.windows() * std::log1p(-abs2(lattice.reflections().back()));
    const double criterion = deviance + criterion_penalty(kReals * double(order), samples);
    if (criterion >= least) continue;
    least = criterion;
    best = order;
  }
  std::vector<S> reflections = lattice.reflections();
  reflections.resize(best);
  return reflections;
}

// Of the given process, only the level is fitted.
template <class S>
NoiseFit<S> fit_noise_level(const std::vector<Residual<S>>& records, Autoregression<S> process,
                            double rounding) {
  std::vector<Residual<S>> innovations;
  double log_determinant = 0;
  for (const Residual<S>& record : records) {
    const InnovationFilter<S> whitening(process, record.values.size(), record.weights);
    innovations.push_back({record.values, record.weights, {}});
    whitening.apply(innovations.back().values);
    log_determinant += whitening.log_determinant();
  }
  const JoinedResiduals<S> joined(innovations);
  const double samples = double(joined.count * kRealsPerScalar<S>);
  NoiseFit<S> noise = white_noise<S>(sum_of_squares(joined.columns.data(), joined.columns.size()),
                                     samples, rounding);
  noise.log_determinant = log_determinant * kRealsPerScalar<S>;
  noise.deviance += noise.log_determinant;
  noise.process = std::move(process);
  return noise;
}

}  // namespace

void check_noise_options(const NoiseOptions& options) {
  const Index order = options.noise_order;
  require(order >= 0 && order <= options.kMaxNoiseOrder, "noise is ", order,
          "; as an order it must be from 0 to ", options.kMaxNoiseOrder);
}

std::optional<Index> given_noise_order(const NoiseOptions& options) {
  if (options.noise == NoiseKind::automatic) return {};
  return options.noise == NoiseKind::autoregressive ? options.noise_order : 0;
}

double criterion_penalty(double parameters, double samples) {
  if (parameters >= samples) return kInfinity;
  return parameters * std::log(samples) * samples / (samples - parameters);
}

template <class S>
double NoiseFit<S>::criterion(double parameters) const {
  return deviance + criterion_penalty(parameters + double(order() * kRealsPerScalar<S>), samples);
}

template <class S>
FittedNoise NoiseFit<S>::model(double parameters, double unit) const {
  const Vector<S> a = process.coefficients();
  const double freedom = samples - parameters - double(order() * kRealsPerScalar<S>);
  FittedNoise result;
  result.coefficients.assign(a.begin(), a.end());
  result.innovation_sigma = kNan;
  if (freedom > 0) {
    result.innovation_sigma = unit * std::sqrt(squares * kRealsPerScalar<S> / freedom);
  }
  result.sigma = result.innovation_sigma * std::sqrt(process.prediction_variance(0));
  return result;
}

template <class S>
NoiseFit<S> white_noise(double squares, double samples, double rounding) {
  NoiseFit<S> noise;
  noise.samples = samples;
  noise.squares = squares;
  noise.deviance = is_finite(squares) ? samples * std::log(std::max(squares, rounding)) : kInfinity;
  return noise;
}

template <class S>
NoiseFit<S> fit_noise(const std::vector<Residual<S>>& records, std::optional<Index> order,
                      double rounding, double parameters) {
  JoinedResiduals<S> joined(records);
  const double squares = sum_of_squares(joined.columns.data(), joined.columns.rows());
  const bool shows_noise = squares > rounding && is_finite(squares);
  std::vector<S> reflections(order.value_or(0));
  if (shows_noise) {
    const Index step = joined.thin_out();
    const std::vector<S> found = order ? reflections_of_order(joined, *order / step)
                                       : reflections_of_best_order(joined, parameters);
    const Index most = std::min(Index(found.size()), NoiseOptions::kMaxNoiseOrder / step);
    reflections = spread_out(found, step, order.value_or(most * step));
  }
  const double samples = double(joined.count * kRealsPerScalar<S>);
  if (reflections.empty()) return white_noise<S>(squares, samples, rounding);
  return fit_noise_level(records, Autoregression<S>(reflections), rounding);
}

#define ORTHOFIT_INSTANTIATE(S)                                                                 \
  template struct NoiseFit<S>;                                                                  \
  template NoiseFit<S> white_noise<S>(double, double, double);                                  \
  template NoiseFit<S> fit_noise(const std::vector<Residual<S>>&, std::optional<Index>, double, \
                                 double);
ORTHOFIT_INSTANTIATE(double)
ORTHOFIT_INSTANTIATE(Complex)

}  // namespace orthofit
