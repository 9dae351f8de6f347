// The exact gain of adding one mode to a fit, at every frequency, for a record with gaps.
//
// Let Q be an orthonormal basis of the fit's modes and their derivatives, r the residual that they
// leave, and a = exp((rate + i omega) t), all weighted. Adding a lowers the cost by
//
//   |a^H r|^2 / (a^H a - |Q^H a|^2),
//
// and each inner product is a Fourier transform. The periodograms of ResidualScan leave out Q^H a.
// That hides a mode on a side lobe of one that the fit has, since Q nearly spans it.
#pragma once

#include "exponentials/discrete/scan.hpp"

namespace orthofit {

template <class S>
class LobeScan {
 public:
  // `held` are the poles of the fit, and may be none.
  LobeScan(const Signal<S>& signal, const Poles& held);

  // What the held modes leave, after a linearised step in their poles.
  double cost() const { return cost_; }
  // The `count` highest peaks among the poles of modulus exp(rate). For a real signal, the two real
  // poles of that modulus follow.
  std::vector<Candidate> candidates(double rate, Index count) const;

 private:
  // The observed samples of one record.
  struct Part {
    std::vector<Index> times;
    Eigen::ArrayXd root_weights;
    Matrix<S> Q;
    Vector<S> residual;
  };

  static Part observed_part(const Record<S>& record);
  // Sets Q, and takes its span out of the residual. `length` is that of the record.
  static void remove_held_modes(const std::vector<Cluster<S>>& clusters, Index length, Part& part);
  // At each of the distinct bins of the transform.
  Eigen::ArrayXd gains_of(const Part& part, double rate, Fft& fft) const;

  Index length_;
  std::vector<Part> parts_;
  double cost_ = 0;
};

}  // namespace orthofit
