// A few decays in short real signals, fitted one to a SIMD lane by kernels/decay_lanes.cpp.
//
// If the poles must be real, a lane keeps any minimum that it reaches. Otherwise, and for a signal
// that is not in a stack, it keeps only one that no other modes could better.
#pragma once

#include "base/stack.hpp"
#include "exponentials/continuous/setting.hpp"
#include "exponentials/discrete/lane_rules.hpp"
#include "kernels/decay_lanes_table.hpp"

namespace orthofit {

// The columns of a matrix, laid out for the kernels. Zeros fill the last block.
class PackedDictionary {
 public:
  explicit PackedDictionary(const Matrix<double>& columns);

  kernels::LaneDictionary view() const;

 private:
  RowMatrix<double> entries_;
  Vector<double> sums_, squares_;
};

class DecayFitter {
 public:
  enum class Answers { plain, all };

  // The arguments have been checked.
  static bool applies(const ModalSetting& setting, std::optional<Index> order,
                      const ExponentialOptions& options);

  // The setting must outlive it.
  DecayFitter(const ModalSetting& setting, Index order, const ExponentialOptions& options,
              Answers answers);

  // The doubles of aligned memory that fit() needs.
  Index work_size() const;

  // As LaneFitter::fit, for the rows of w that are among the `lanes`.
  LaneMask fit(Index first, MatrixView<const double> w, MatrixView<const double> weights,
               LaneMask lanes, double* approx, const ExponentialReceiver& receive,
               double* work) const;

 private:
  bool is_kept(const kernels::DecayFits& fits, Index lane) const;
  void summarise(const kernels::DecayFits& fits, Index decays, Index lane,
                 ExponentialSummary& summary) const;

  const ModalSetting& setting_;
  const Index order_;
  const Answers answers_;
  const Exponent decay_;  // with the limits of the lanes, in which nothing grows
  const Exponents starts_;
  const PackedDictionary dictionary_;
  const LaneRules shared_;
  std::vector<double> start_at_;
  kernels::DecayRules rules_;
};

}  // namespace orthofit
