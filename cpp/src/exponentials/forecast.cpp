// Forecasts with intervals. A future sample is the model, plus what the autoregression makes of the
// last residuals. Its error has two independent parts:
//
// - the innovations that are still to come;
// - the error of the fit, which is that of separable/covariance.hpp. It enters the model there, and
//   with the opposite sign the residuals from which the noise is forecast.
//
// The record is extended by the future samples as gaps, so one basis serves for both.
#include "base/threads.hpp"
#include "base/weights.hpp"
#include "exponentials/continuous/noise.hpp"
#include "exponentials/continuous/pole_start.hpp"
#include "exponentials/discrete/basis.hpp"
#include "exponentials/discrete/pole_fit.hpp"
#include "linalg/pivoted_qr.hpp"
#include "orthofit/compiled/regression.hpp"

namespace orthofit {
namespace {

// A column of unit norm within this of the span of the others adds no error of its own.
constexpr double kSpareColumn = 1e-9;

// The columns that are independent on the observed samples.
Matrix<double> independent_columns(const Matrix<double>& X, VectorView<const double> weights) {
  Matrix<double> R = triangular_factor<double>(view(X), weights);
  for (auto column : R.colwise()) column.normalize();
  const PivotedQr<double> qr(R, R.cols(), R.cols(), kSpareColumn);
  Matrix<double> kept(X.rows(), qr.steps());
  for (Index j = 0; j < kept.cols(); ++j) kept.col(j) = X.col(qr.order()[j]);
  return kept;
}

// Poles on even samples may coincide, so their [B B'] serves as a basis without parameters.
template <class S>
BasisColumns columns_of_poles(const FittedSignal& fit, const Channels& channels) {
  const Poles poles =
      poles_from<S>(Vector<Complex>::Map(fit.poles.data(), Index(fit.poles.size())));
  const Basis<S> basis(make_clusters<S>(poles, channels.length()), channels.length(),
                       PoleDerivatives::included);
  Matrix<S> X(channels.length(), kRealsPerScalar<S> * basis.columns());
  basis.each_chunk(0, X.rows(), [&](Index first, MatrixView<const S> chunk) {
    X.block(first, 0, chunk.rows, chunk.cols) = map(chunk);
  });
  if constexpr (is_complex<S>)
    X.rightCols(basis.columns()) = Complex(0, 1) * X.leftCols(basis.columns());
  BasisColumns columns;
  columns.X = independent_columns(stacked_parts(X), channels.weights_of(0));
  columns.n = columns.X.cols();
  return columns;
}

template <class S>
BasisColumns columns_of_modes(const ForecastTask<S>& task, Index& parameters) {
  const ExponentialModel& model = task.fits[0].model;
  ExponentialOptions options;
  static_cast<Sampling&>(options) = model;
  options.t = task.t;
  options.offset = model.terms.back().is_offset;
  if (model.response) options.response = *model.response;
  ModalSetting setting(model.length, is_complex<S>, options);
  setting.tau.conservativeResize(model.length + task.steps);
  for (Index h = 1; h <= task.steps; ++h)
    setting.tau[model.length + h - 1] = 1 + double(h) / setting.steps;

  Exponents modes;
  for (const ExponentialTerm& term : model.terms) {
    if (term.is_offset) continue;
    const Complex exponent = term.pole * setting.steps;
    Exponent& mode =
        modes.emplace_back(setting.held_mode(-exponent.real(), exponent.imag() / (2 * kPi)));
    if (!term.has_known_frequency) mode = setting.oscillation(mode.rate, mode.turns);
    if (term.has_known_damping) mode.least_rate = mode.most_rate;
  }
  const ModalModel modal(setting, modes);
  parameters = modal.start().size();
  return modal.columns(modal.start(), Slopes::included);
}

template <class S>
class Forecaster {
 public:
  explicit Forecaster(const ForecastTask<S>& task)
      : task_(task),
        length_(task.fits[0].model.length),
        total_(length_ + task.steps),
        count_(Index(task.fits.size())),
        fitted_(total_, count_),
        weights_(total_, count_) {
    const Vector<double> times = all_times();
    Matrix<S> data = Matrix<S>::Constant(total_, count_, kNan);
    for (Index j = 0; j < count_; ++j) {
      compiled::predict(task.fits[j].model, vector_view(times), &fitted_(0, j));
      data.col(j).head(length_) = fitted_.col(j).head(length_);
      if (task.w) data.col(j).head(length_) = map(task.w.row(j));
      find_weights(j);
    }
    Matrix<double> of_record = weights_;
    of_record.bottomRows(task.steps).setZero();
    channels_ =
        Channels::read<S>(view(data), view(of_record), {"w", EntryNames::Layout::channels_in_rows});
    channels_.set_exact_weight(kExactWeight);
    residual_ = stacked_parts<S>(fitted_) / channels_.unit;
    residual_ = residual_.array().isFinite().select(channels_.values - residual_, 0.0);
    const bool is_continuous = task.fits[0].model.terms[0].is_logarithm;
    columns_ = is_continuous ? columns_of_modes(task, parameters_)
                             : columns_of_poles<S>(task.fits[0], channels_);
  }

  void write(const ForecastArrays<S>& arrays) {
    // A mode may overflow far ahead, which must not spoil the steps before.
    BasisColumns known = columns_;
    for (Index part = 0; part < kReals; ++part)
      known.X.middleRows(part * total_ + length_, task_.steps).setZero();
    const AmplitudeFit fit(known, channels_, std::numeric_limits<Index>::max());
    require(is_finite(fit.cost), "the model overflows within its own record");
    std::vector<ChannelSpread> spreads;
    for (Index j = 0; j < count_; ++j) spreads.push_back(spread_of(j, known, fit));
    const SeparableCovariance covariance(fit, parameters_, std::move(spreads));
    for (Index j = 0; j < count_; ++j) {
      check_interrupt();
      write_signal(j, fit, covariance, arrays);
    }
  }

 private:
  static constexpr Index kReals = kRealsPerScalar<S>;

  Vector<double> all_times() const {
    const ExponentialModel& model = task_.fits[0].model;
    Vector<double> times(total_);
    for (Index k = 0; k < total_; ++k) {
      times[k] = k < Index(task_.t.size()) ? task_.t[k] : model.t0 + double(k) * model.dt;
    }
    return times;
  }

  // The variance of an innovation at weight 1, once the weights allow for the level of the signal.
  double unit_variance(Index j) const {
    const double sigma = task_.fits[j].noise.innovation_sigma;
    return (sigma > 0 ? 1 : sigma) / double(kReals);
  }

  // They are 1 / the variance of an innovation, in the record and after it.
  void find_weights(Index j) {
    auto weights = weights_.col(j).array();
    weights.setOnes();
    for (Index t = 0; task_.weights && t < length_; ++t) {
      weights[t] = task_.weights(j, t);
      if (weights[t] > 0 && weights[t] < kInfinity) weights[length_] = weights[t];
    }
    weights.tail(task_.steps).setConstant(double(weights[length_]));
    if (task_.are_counts) weights /= fitted_.col(j).array().real().max(kLeastCountVariance);
    const double sigma = task_.fits[j].noise.innovation_sigma;
    if (sigma > 0) weights = weights / sigma / sigma;
  }

  Autoregression<S> process_of(Index j) const {
    const std::vector<Complex>& a = task_.fits[j].noise.coefficients;
    return Autoregression<S>::with_coefficients(
        Vector<Complex>::Map(a.data(), Index(a.size())).unaryExpr(&as_scalar<S>));
  }

  // It also finds the level that the noise has at the end of the record.
  ChannelSpread spread_of(Index j, const BasisColumns& known, const AmplitudeFit& fit) {
    const WeightedNoise<S> noise(channels_, j, residual_.col(j));
    const Autoregression<S> process = process_of(j);
    const bool may_change = task_.w && !task_.are_counts && unit_variance(j) > 0;
    const Vector<double> variances =
        may_change ? noise.changing_variances(process) : Vector<double>();
    last_levels_.push_back(1);
    ChannelSpread spread{unit_variance(j) / abs2(channels_.cost_unit), {}};
    if (variances.size() > 0) {
      last_levels_.back() = variances[length_ - 1] / variances.head(length_).mean();
      spread.variance /= variances.head(length_).mean();
    }
    if (process.order() == 0 && variances.size() == 0) return spread;
    const Matrix<double> Q = orthonormal_columns(known, fit.group_of(j), channels_.weights_of(j));
    if (Q.size() > 0) spread.colour = noise.colour(Q, process, variances);
    return spread;
  }

  // Replaces each row that shows no noise by what the process predicts from those before it, and
  // returns the variances of those predictions in the future, in innovations. Gaps before the last
  // observed sample count as known.
  Vector<double> continue_noise(Index j, RowMatrix<S>& rows) const {
    const Autoregression<S> process = process_of(j);
    if (!task_.w) {
      rows.setZero();
      return Vector<double>::Constant(task_.steps, process.prediction_variance(0));
    }
    const Vector<S> a = process.coefficients();
    const Vector<double> weights = channels_.noise_weights(j);
    Vector<S> impulse = Vector<S>::Zero(total_);
    Vector<double> variances(total_);
    Index missed = 0;  // samples since the last that was observed
    for (Index t = 0; t < total_; ++t) {
      if (weights[t] > 0) {
        rows.row(t) *= std::sqrt(weights_(t, j));
        missed = 0;
        continue;
      }
      rows.row(t).setZero();
      for (Index i = 0; i < std::min(a.size(), t); ++i) rows.row(t) += a[i] * rows.row(t - 1 - i);
      impulse[missed] = missed == 0 ? 1 : 0;
      for (Index i = 0; i < std::min(a.size(), missed); ++i)
        impulse[missed] += a[i] * impulse[missed - 1 - i];
      variances[t] = (missed > 0 ? variances[t - 1] : 0) + abs2(impulse[missed]);
      ++missed;
    }
    return variances.tail(task_.steps);
  }

  void write_signal(Index j, const AmplitudeFit& fit, const SeparableCovariance& covariance,
                    const ForecastArrays<S>& arrays) const {
    const Index steps = task_.steps;
    const Index width = columns_.n + parameters_;
    Matrix<double> parts(channels_.rows(), width + 1);  // the Jacobian and the residual
    parts.leftCols(columns_.n) = columns_.basis();
    fit.times_tangent(view(columns_.X.rightCols(columns_.X.cols() - columns_.n)), j,
                      out(parts.middleCols(columns_.n, parameters_)));
    parts.col(width) = residual_.col(j);
    const Matrix<S> own = joined_parts<S>(parts);
    RowMatrix<S> continued = own;
    const Vector<double> innovations = continue_noise(j, continued);
    const Vector<double> deviations = weights_.col(j).tail(steps).cwiseInverse().cwiseSqrt();
    const Matrix<S> ahead = deviations.asDiagonal() * continued.bottomRows(steps);
    const Matrix<S> gradients = own.bottomLeftCorner(steps, width) - ahead.leftCols(width);
    const Vector<double> of_fit = covariance.variances(j, stacked_parts(gradients).transpose());

    const double freedom =
        double(channels_.observed(j) - columns_.n - kReals * task_.fits[j].noise.order()) -
        double(parameters_) / double(count_);
    const double factor = compiled::interval_factor(
        task_.level, task_.are_counts ? kInfinity : std::max(freedom, 1.0));
    for (Index h = 0; h < steps; ++h) {
      const double of_noise = innovations[h] * last_levels_[j] * unit_variance(j);
      const auto half_width = [&](Index part) {
        return factor * std::hypot(deviations[h] * std::sqrt(of_noise),
                                   channels_.unit * std::sqrt(of_fit[part * steps + h]));
      };
      const S half = as_scalar<S>({half_width(0), half_width(kReals - 1)});
      const Index at = j * steps + h;
      arrays.mean[at] = fitted_(length_ + h, j) + channels_.unit * ahead(h, width);
      arrays.lower[at] = arrays.mean[at] - half;
      arrays.upper[at] = arrays.mean[at] + half;
      if (task_.are_counts && std::real(arrays.lower[at]) < 0) arrays.lower[at] = 0;
    }
  }

  const ForecastTask<S>& task_;
  const Index length_, total_, count_;
  Matrix<S> fitted_;
  Matrix<double> weights_;
  Channels channels_;
  Matrix<double> residual_;  // in the units of the channels
  BasisColumns columns_;
  Index parameters_ = 0;
  std::vector<double> last_levels_;
};

}  // namespace

template <class S>
void compiled::forecast(const ForecastTask<S>& task, const ForecastArrays<S>& arrays) {
  constexpr double kBytesPerEntry =
      256;  // for the copies of the basis, each with two columns a term
  require(task.steps >= 1, "steps is ", task.steps, "; it must be at least 1");
  require(task.level > 0 && task.level < 1, "level is ", task.level,
          "; it must be between 0 and 1");
  require(!task.fits.empty() && !task.fits[0].model.terms.empty(), "there is no fit to continue");
  const ExponentialModel& model = task.fits[0].model;
  const Index count = Index(task.fits.size());
  if (task.w) require_shape("w", task.w, count, model.length);
  if (task.weights) require_shape("weights", task.weights, count, model.length);
  if (!task.t.empty()) require_size("t", Index(task.t.size()), model.length);
  const double columns = double(count) + double(task.fits[0].poles.size());
  require_memory("the forecast",
                 kBytesPerEntry * (double(model.length) + double(task.steps)) * columns);
  Forecaster<S>(task).write(arrays);
}

template void compiled::forecast(const ForecastTask<double>&, const ForecastArrays<double>&);
template void compiled::forecast(const ForecastTask<Complex>&, const ForecastArrays<Complex>&);

}  // namespace orthofit
