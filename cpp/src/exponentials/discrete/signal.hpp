// The data of an exponential fit: one or more records w_i(t), with weights v_i(t), that share their
// poles and have amplitudes of their own. The cost of a fit f is
//
//   sum_i sum_t v_i(t) |w_i(t) - f_i(t)|^2.
//
// A sample of weight 0 is missing, and one of infinite weight is exact.
#pragma once

#include <optional>
#include <vector>

#include "base/observations.hpp"
#include "exponentials/discrete/poles.hpp"
#include "optim/autoregression.hpp"

namespace orthofit {

// Observations scales the finite weights to at most this. The estimates and scans that cannot
// impose an exact sample give it this weight.
constexpr double kHeaviestNoisySample = 2;

// Points into Observations, so its values are of unit size and zero where missing.
template <class S>
struct Record {
  const S* values;
  const double* weights;  // null if all are 1
  Index length;
  // If the values are innovations (see noise.hpp), the filter that a fit must go through too. It
  // may also be the root of a weight matrix, which need not treat all times alike.
  const CausalFilter<S>* whitening = nullptr;

  auto data() const { return Eigen::Map<const Vector<S>>(values, length); }
  VectorView<const double> weight_view() const { return {weights, length}; }
  double weight(Index t) const { return weights ? weights[t] : 1; }
};

template <class S>
Record<S> unweighted_record(const S* values, Index length) {
  return {values, nullptr, length};
}

template <class S>
struct Signal {
  explicit Signal(std::vector<Record<S>> parts);
  explicit Signal(const Observations<S>& data);

  // Whether there are gaps or unequal weights. All the records have weights, or none has.
  bool has_weights() const { return records[0].weights != nullptr; }
  // The first `count` samples of each record.
  Signal head(Index count) const;
  // The real parameters of a model of this order.
  double parameters(Index order) const { return freedom(0) - freedom(order); }
  // The degrees of freedom of the residual: the real numbers observed, less those.
  double freedom(Index order) const;
  // How much long or regular gaps make a tone look like one at another frequency: the highest side
  // lobe of the spectral window (the Fourier transform of the weights), from 0 to 1. It is 0
  // without weights. The first call computes it, and must not overlap another.
  double side_lobe() const;

  std::vector<Record<S>> records;
  Index length = 0;    // of the longest record
  Index observed = 0;  // the number of samples that are not missing
  Index exact = 0;     // the number of exact samples
  double energy = 0;   // the cost of the fit f = 0
  // A cost below this counts as this in the choice of an order. See quantisation_cost().
  double least_cost = 0;
  // An exact sample counts as one of weight stiffness^2, which continuation may lower for a time.
  double stiffness = std::sqrt(kExactWeight);

 private:
  void count_samples(const Record<S>& record);

  mutable std::optional<double> side_lobe_;
};

}  // namespace orthofit
