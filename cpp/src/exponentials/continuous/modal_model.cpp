#include "exponentials/continuous/modal_model.hpp"

#include "base/orders.hpp"
#include "kernels/elementary_table.hpp"

namespace orthofit {
namespace {

// One step changes asinh(rate) by at most kRateReach, and the turns of a steady tone by at most
// kTurnsReach, which is half its main lobe. The lobe of a damped one is wider by rate / (2 pi).
constexpr double kRateReach = 1.5;
constexpr double kTurnsReach = 0.5;

// The real and the imaginary part of a mode at every sample, and of tau times it. Those that are
// not wanted are null.
struct ModeParts {
  double* re;
  double* im = nullptr;
  double* timed_re = nullptr;
  double* timed_im = nullptr;
};

void evaluate_mode(const ModalSetting& setting, const Exponent& mode, const ModeParts& parts) {
  const auto& kernel = kernel_table<kernels::ElementaryTable>();
  const Index length = setting.length();
  const auto tau = setting.tau.array();
  auto re = map_array(parts.re, length).array();
  re = -mode.rate * tau;
  kernel.exp(parts.re, length, parts.re);
  if (mode.turns != 0) {
    Eigen::ArrayXd cosines = mode.turns * tau;
    Eigen::ArrayXd sines(length);
    kernel.cos_sin_of_turns(cosines.data(), length, cosines.data(), sines.data());
    if (parts.im) map_array(parts.im, length) = re * sines;
    re *= cosines;
  } else if (parts.im) {
    std::fill_n(parts.im, length, 0.0);
  }
  if (parts.timed_re) map_array(parts.timed_re, length) = tau * re;
  if (parts.timed_im) map_array(parts.timed_im, length) = tau * map_array(parts.im, length).array();
}

// The convolution with the response is a recursion in the pole. S is Complex if the mode has a
// sine.
template <class S>
void convolve_mode(const ModalSetting& setting, S pole, const ModeParts& parts) {
  const std::vector<double>& response = *setting.response;
  const double step = setting.tau[1];
  S value = 0;
  S timed = 0;
  for (Index k = 0; k < setting.length(); ++k) {
    timed = pole * (timed + step * value);
    value = pole * value + (k < Index(response.size()) ? response[k] : 0.0);
    parts.re[k] = std::real(value);
    if (parts.im) parts.im[k] = std::imag(value);
    if (parts.timed_re) parts.timed_re[k] = std::real(timed);
    if (parts.timed_im) parts.timed_im[k] = std::imag(timed);
  }
}

// The two columns hold the real and the imaginary part of z, and become those of z and i z.
void complete_pair(const ModalSetting& setting, Index column, Matrix<double>& X) {
  const Index length = setting.length();
  if (setting.is_complex) {
    X.col(column).tail(length) = X.col(column + 1).head(length);
    X.col(column + 1).tail(length) = X.col(column).head(length);
  }
  X.col(column + 1).head(length) *= -1;
}

// Writes the columns of a mode from `column` on, and its derivatives from `derivative` on, if any.
void write_mode(const ModalSetting& setting, const Exponent& mode, Index column,
                std::optional<Index> derivative, Matrix<double>& X) {
  const FlushSubnormals flush;
  ModeParts parts{&X(0, column)};
  if (mode.has_sine) parts.im = &X(0, column + 1);
  if (derivative) parts.timed_re = &X(0, *derivative);
  if (derivative && mode.has_sine) parts.timed_im = &X(0, *derivative + 1);
  if (!setting.response) {
    evaluate_mode(setting, mode, parts);
  } else if (const Complex pole = std::exp(mode.value() * setting.tau[1]); mode.has_sine) {
    convolve_mode(setting, pole, parts);
  } else {
    convolve_mode(setting, pole.real(), parts);
  }
  if (!mode.has_sine) return;
  complete_pair(setting, column, X);
  if (derivative) complete_pair(setting, *derivative, X);
}

Index rows_of(const ModalSetting& setting) {
  return setting.is_complex ? 2 * setting.length() : setting.length();
}

bool has_parameters(const Exponent& mode) { return mode.has_free_rate() || mode.has_free_turns; }

// Such modes would pass through each other, where the basis is singular.
bool must_keep_apart(const Exponent& slower, const Exponent& faster) {
  const bool are_on_one_line =
      !slower.has_free_turns && !faster.has_free_turns && slower.turns == faster.turns;
  return are_on_one_line && slower.has_free_rate() && faster.has_free_rate();
}

}  // namespace

ModalModel::ModalModel(const ModalSetting& setting, Exponents modes)
    : setting_(setting), basis_columns_(setting.offset_columns()) {
  const auto key = [&](Index i) { return std::pair(modes[i].turns, modes[i].rate); };
  Index p = 0;
  for (const Index i : order_by(Index(modes.size()), key)) {
    const Exponent& mode = modes_.emplace_back(modes[i]);
    Place& place = places_.emplace_back(Place{basis_columns_});
    basis_columns_ += mode.columns();
    if (has_parameters(mode)) derivative_columns_ += mode.columns();
    if (mode.has_free_rate()) place.rate = p++;
    if (mode.has_free_turns) place.turns = p++;
  }
  if (setting.is_nonnegative) first_nonnegative = setting.offset_columns();

  start_.resize(p);
  limits.lower.setConstant(p, -kInfinity);
  limits.upper.setConstant(p, kInfinity);
  for (size_t i = 0; i < modes_.size(); ++i) {
    const Exponent& mode = modes_[i];
    const Place& place = places_[i];
    if (mode.has_free_rate()) {
      start_[place.rate] = std::asinh(mode.rate);
      limits.lower[place.rate] = std::asinh(mode.least_rate);
      limits.upper[place.rate] = std::asinh(mode.most_rate);
    }
    if (i > 0 && must_keep_apart(modes_[i - 1], mode)) {
      limits.gaps.push_back({places_[i - 1].rate, place.rate, kLeastSeparation});
    }
    if (!mode.has_free_turns) continue;
    start_[place.turns] = mode.turns;
    if (setting.is_complex) continue;
    limits.lower[place.turns] = kLeastSeparation;
    if (setting.is_even) limits.upper[place.turns] = setting.nyquist() - kLeastSeparation;
  }
}

Exponents ModalModel::modes_at(const Vector<double>& parameters) const {
  Exponents modes = modes_;
  for (size_t i = 0; i < modes.size(); ++i) {
    if (modes[i].has_free_rate()) modes[i].rate = std::sinh(parameters[places_[i].rate]);
    if (modes[i].has_free_turns) modes[i].turns = parameters[places_[i].turns];
  }
  return modes;
}

// The derivative of z is -tau z by the rate, and 2 pi i tau z by the turns.
BasisColumns ModalModel::columns(const Vector<double>& parameters, Slopes slopes) const {
  const bool has_slopes = slopes == Slopes::included;
  BasisColumns result;
  result.n = basis_columns_;
  result.X.resize(rows_of(setting_), result.n + (has_slopes ? derivative_columns_ : 0));
  result.X.leftCols(setting_.offset_columns()).setZero();
  for (Index part = 0; part < setting_.offset_columns(); ++part) {
    result.X.col(part).segment(part * setting_.length(), setting_.length()).setOnes();
  }
  const Exponents modes = modes_at(parameters);
  Index d = 0;  // the mode's first column in D
  for (size_t i = 0; i < modes.size(); ++i) {
    const Exponent& mode = modes[i];
    const Place& place = places_[i];
    if (!has_slopes || !has_parameters(mode)) {
      write_mode(setting_, mode, place.column, {}, result.X);
      continue;
    }
    write_mode(setting_, mode, place.column, result.n + d, result.X);
    const double by_asinh = -std::sqrt(1 + abs2(mode.rate));
    for (Index part = 0; mode.has_free_rate() && part < mode.columns(); ++part) {
      result.slopes.push_back({place.rate, place.column + part, d + part, by_asinh});
    }
    if (mode.has_free_turns) {
      result.slopes.push_back({place.turns, place.column, d + 1, 2 * kPi});
      result.slopes.push_back({place.turns, place.column + 1, d, -2 * kPi});
    }
    d += mode.columns();
  }
  return result;
}

Vector<double> ModalModel::reach(const Vector<double>& parameters) const {
  Vector<double> lengths = Vector<double>::Constant(parameters.size(), kRateReach);
  for (const Place& place : places_) {
    if (place.turns == Place::kHeld) continue;
    const double rate = place.rate == Place::kHeld ? 0 : std::sinh(parameters[place.rate]);
    lengths[place.turns] = kTurnsReach + std::abs(rate) / (2 * kPi);
  }
  return lengths;
}

Matrix<double> mode_columns(const ModalSetting& setting, const Exponents& modes) {
  Index columns = 0;
  for (const Exponent& mode : modes) columns += mode.columns();
  Matrix<double> X(rows_of(setting), columns);
  Index column = 0;
  for (const Exponent& mode : modes) {
    write_mode(setting, mode, column, {}, X);
    column += mode.columns();
  }
  return X;
}

std::vector<double> ModalFit::contributions() const {
  const Exponents all = modes();
  std::vector<double> rises(all.size());
  for (size_t i = 0; i < all.size() && is_finite(cost()); ++i) {
    rises[i] = descent_->amplitudes().rise_without(model_->places()[i].column, all[i].columns());
  }
  return rises;
}

}  // namespace orthofit
