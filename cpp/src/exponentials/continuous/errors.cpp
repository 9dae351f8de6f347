#include "exponentials/continuous/errors.hpp"

#include "base/orders.hpp"
#include "linalg/product.hpp"

namespace orthofit {
namespace {

// Channels share noise if its variance along a mode's shape exceeds that of independent channels by
// this many standard errors.
constexpr double kPlainSharing = 3;

// The combinations whose variances a mode needs, in their order. With its coefficient c, a mode at
// tau has the logarithm log(c) + (-rate + 2 pi i turns) tau.
enum Combination {
  kRate,
  kAngle,      // 2 pi turns
  kLogSize,    // at tau = 0
  kLaterSize,  // the same a time constant later, which gives its covariance with the rate
  kPhase,      // at t = 0
  kCombinations,
};

double time_constant(const Exponent& mode) { return 1 / std::sqrt(1 + abs2(mode.rate)); }

// By how much noise that the channels share raises the variances of the poles. It compares the
// noise along the shape of each mode with what independent channels would give there.
double sharing_of_noise(const ModalFit& fit, const Matrix<double>& residual) {
  const Channels& channels = fit.channels();
  Matrix<double> weighted = residual;
  for (Index j = 0; channels.weights.size() > 0 && j < channels.count(); ++j) {
    weighted.col(j).array() *= channels.noise_weights(j).array();
  }
  const Vector<double> squares = weighted.colwise().squaredNorm();
  const Exponents modes = fit.modes();
  double largest = 1;
  for (size_t i = 0; i < modes.size(); ++i) {
    const Matrix<double> shape =
        fit.descent()
            .amplitudes()
            .amplitudes.middleRows(fit.model().places()[i].column, modes[i].columns())
            .transpose();
    const double independent = squares.dot(shape.rowwise().squaredNorm());
    largest = std::max(largest, product(weighted, shape).squaredNorm() / independent);
  }
  const double chance = kPlainSharing * std::sqrt(2 / double(channels.rows()));
  return largest > 1 + chance ? largest : 1;
}

class ModalErrors {
 public:
  ModalErrors(const ModalFit& fit, std::vector<ChannelSpread> spreads, double sharing)
      : fit_(fit),
        setting_(fit.setting()),
        amplitudes_(fit.descent().amplitudes().amplitudes),
        modes_(fit.modes()),
        covariance_(fit.descent().amplitudes(), fit.descent().parameters().size(),
                    std::move(spreads), sharing),
        sharing_(sharing),
        worths_(modes_.size()) {}

  // The caller's data is `unit` times the channel. The modes are in the order of the fit.
  ChannelModes of_channel(Index channel, double unit) {
    const Vector<double> variances = covariance_.variances(channel, combinations(channel));
    ChannelModes result;
    result.modes.reserve(modes_.size());
    for (size_t i = 0; i < modes_.size(); ++i) {
      const double* const own = &variances[Index(i) * kCombinations];
      const double lag = time_constant(modes_[i]);
      // Of the logarithm of the size with the rate.
      const double covariance =
          (own[kLogSize] + abs2(lag) * own[kRate] - own[kLaterSize]) / (2 * lag);
      const double origin = setting_.origin();
      const double at_origin = own[kLogSize] - origin * (2 * covariance - origin * own[kRate]);
      ReportedMode& mode = result.modes.emplace_back();
      mode.exponent = modes_[i];
      mode.coefficient = unit * coefficient(i, channel);
      mode.exponent_errors = {std::sqrt(own[kRate]), std::sqrt(own[kAngle])};
      mode.log_value_errors = {std::sqrt(at_origin), std::sqrt(own[kPhase])};
      if (mode.coefficient == 0.0) {
        mode.log_value_errors = kUnknownErrors;
        continue;
      }
      const double explained = own[kRate] > 0 ? abs2(covariance) / own[kRate] : 0;
      const double worth = 1 / std::max(own[kLogSize] - explained, 0.0);
      if (!std::isnan(own[kLogSize])) worths_[i] += worth;
    }
    const Index parts = setting_.offset_columns();
    if (parts > 0) result.offset.real(unit * amplitudes_(0, channel));
    if (parts > 1) result.offset.imag(unit * amplitudes_(1, channel));
    result.offset_error = unit * std::sqrt(variances.tail(parts).sum());
    return result;
  }

  // Once all the channels have been seen. Decays overlap so much that none is determined unless all
  // are: the others may each be a blend of two.
  bool is_determined(size_t i) const {
    const auto is_decay = [&](size_t k) {
      return modes_[k].turns == 0 && modes_[k].has_free_rate();
    };
    for (size_t k = 0; is_decay(i) && k < modes_.size(); ++k) {
      if (is_decay(k) && !stands_out(k)) return false;
    }
    return stands_out(i);
  }

 private:
  bool stands_out(size_t i) const {
    const bool is_linear = !modes_[i].has_free_rate() && !modes_[i].has_free_turns;
    if (is_linear) return true;
    // Shared noise adds to what chance gives along one shape, and not in every channel.
    const double shared_peak = (sharing_ - 1) * setting_.noise_peak(modes_[i], /*channels=*/1);
    const double peak = setting_.noise_peak(modes_[i], amplitudes_.cols()) + shared_peak;
    return !is_at_an_edge(i) && worths_[i] > peak;
  }

  Complex coefficient(size_t i, Index channel) const {
    const Index column = fit_.model().places()[i].column;
    return {amplitudes_(column, channel),
            modes_[i].has_sine ? amplitudes_(column + 1, channel) : 0};
  }

  // Those of each mode, and then the parts of the baseline.
  Matrix<double> combinations(Index channel) const {
    const Index n = amplitudes_.rows();
    const Index parts = setting_.offset_columns();
    Matrix<double> G = Matrix<double>::Zero(n + fit_.descent().parameters().size(),
                                            Index(modes_.size()) * kCombinations + parts);
    G.topRightCorner(parts, parts).setIdentity();
    for (size_t i = 0; i < modes_.size(); ++i) {
      const Exponent& mode = modes_[i];
      const ModalModel::Place& place = fit_.model().places()[i];
      auto own = G.middleCols(Index(i) * kCombinations, kCombinations);
      const Complex c = coefficient(i, channel);
      const Complex inverse = c == 0.0 ? c : std::conj(c) / abs2(c);
      own(place.column, kLogSize) = inverse.real();
      if (mode.has_sine) {
        own(place.column + 1, kLogSize) = -inverse.imag();
        own(place.column, kPhase) = inverse.imag();
        own(place.column + 1, kPhase) = inverse.real();
      }
      if (mode.has_free_rate()) own(n + place.rate, kRate) = 1 / time_constant(mode);
      if (mode.has_free_turns) own(n + place.turns, kAngle) = 2 * kPi;
      own.col(kLaterSize) = own.col(kLogSize) - time_constant(mode) * own.col(kRate);
      own.col(kPhase) += setting_.origin() * own.col(kAngle);
    }
    return G;
  }

  // A mode that is merely held from growing is not.
  bool is_at_an_edge(size_t i) const {
    const ParameterLimits& limits = fit_.model().limits;
    const Vector<double>& x = fit_.descent().parameters();
    const ModalModel::Place& place = fit_.model().places()[i];
    const auto is_near = [&](Index k, double limit) {
      return std::abs(x[k] - limit) < kLeastSeparation;
    };
    for (const ParameterLimits::Gap& gap : limits.gaps) {
      const bool is_own = gap.low == place.rate || gap.high == place.rate;
      if (is_own && is_near(gap.high, x[gap.low] + gap.least)) return true;
    }
    for (const Index k : {place.rate, place.turns}) {
      if (k == ModalModel::Place::kHeld) continue;
      if (is_near(k, limits.upper[k])) return true;
      if (is_near(k, limits.lower[k]) && limits.lower[k] != 0) return true;
    }
    return false;
  }

  const ModalFit& fit_;
  const ModalSetting& setting_;
  const Matrix<double>& amplitudes_;
  const Exponents modes_;
  const SeparableCovariance covariance_;
  const double sharing_;
  // For each mode, the rise in the cost without it, in variances, if all the others follow.
  std::vector<double> worths_;
};

}  // namespace

std::vector<ChannelModes> modes_with_errors(const ModalFit& fit, const Matrix<double>& residual,
                                            const NoiseWeighting& weighting,
                                            std::vector<ChannelSpread> spreads,
                                            bool may_share_noise) {
  const ModalSetting& setting = fit.setting();
  const Channels& channels = fit.channels();
  const bool may_share = may_share_noise && channels.count() > 1;
  ModalErrors errors(fit, std::move(spreads), may_share ? sharing_of_noise(fit, residual) : 1);
  std::vector<ChannelModes> all;
  all.reserve(channels.count());
  for (Index j = 0; j < channels.count(); ++j) {
    all.push_back(errors.of_channel(j, channels.unit * weighting.level(j)));
  }
  if (weighting.are_counts() && setting.has_offset) {
    const double scatter = weighting.dispersion(channels.values - residual);
    for (Index j = 0; scatter > 0 && j < channels.count(); ++j) {
      all[j].offset_error *= weighting.background_allowance(j, residual, scatter);
    }
  }

  Exponents modes = fit.modes();
  for (size_t i = 0; i < modes.size(); ++i) {
    const bool is_determined = errors.is_determined(i);
    const bool may_be_aliased = setting.is_even && setting.is_complex && !modes[i].is_given;
    if (may_be_aliased) modes[i].turns = std::remainder(modes[i].turns, setting.steps);
    for (ChannelModes& channel : all) {
      ReportedMode& mode = channel.modes[i];
      mode.exponent = modes[i];
      if (is_determined) continue;
      mode.exponent_errors = kUnknownErrors;
      mode.log_value_errors = kUnknownErrors;
    }
  }

  const std::vector<Index> order = order_by(
      Index(modes.size()), [&](Index i) { return std::pair(modes[i].turns, modes[i].rate); });
  if (std::is_sorted(order.begin(), order.end())) return all;
  for (ChannelModes& channel : all) {
    const std::vector<ReportedMode> unsorted = channel.modes;
    for (size_t i = 0; i < order.size(); ++i) channel.modes[i] = unsorted[order[i]];
  }
  return all;
}

}  // namespace orthofit
