// The search of discrete/search.hpp as a start for modes in continuous time. On even samples it
// solves nearly the same problem, and it is the one that slra makes.
#pragma once

#include "exponentials/continuous/setting.hpp"
#include "separable/channels.hpp"

namespace orthofit {

// Whether the modes are free poles on even samples.
bool has_pole_start(const ModalSetting& setting);

// The baseline is searched for as one more pole, and then left out. The order may come out lower.
Exponents pole_start(const ModalSetting& setting, const Channels& channels, Index order);

// The logarithm of a pole, as an exponent per record.
Complex exponent_of_pole(const ModalSetting& setting, Complex pole);

// Each channel as a vector of S.
template <class S>
Matrix<S> joined_parts(const Matrix<double>& channels) {
  if constexpr (is_complex<S>) {
    Matrix<Complex> joined(channels.rows() / 2, channels.cols());
    joined.real() = channels.topRows(joined.rows());
    joined.imag() = channels.bottomRows(joined.rows());
    return joined;
  } else {
    return channels;
  }
}

}  // namespace orthofit
