// A pile is many copies of one datum among others that mostly differ, as when a sensor logs its
// dropouts as zeros. Any model through that datum fits them all exactly, so they would win the
// search and make the noise look tiny. They count once.
#pragma once

#include "optim/robust.hpp"

namespace orthofit {

// All the data but the later copies in a pile, in order. It is empty if there is no pile.
std::vector<Index> data_beside_pile(const RobustProblem& problem);

// Some of the data of a problem. The others have the factor 0.
class PartOfProblem final : public RobustProblem {
 public:
  PartOfProblem(RobustProblem& whole, std::vector<Index> data);

  Outcome refit(const Vector<double>& factors, Vector<double>& residuals) override;
  void write_equation(Index datum, double* rows) const override {
    whole_.write_equation(data_[datum], rows);
  }
  bool admits(const Vector<double>& x) const override { return whole_.admits(x); }
  void improve_start(Vector<double>& residuals, double cutoff) const override;

  // Of a vector with an entry for all the data. An empty one stays so.
  Vector<double> part_of(const Vector<double>& values) const;
  // Extends the latest fit to all the data.
  void extend(RobustFit& fit) const;

 private:
  RobustProblem& whole_;
  const std::vector<Index> data_;
  Vector<double> factors_, residuals_;  // of all the data
};

}  // namespace orthofit
