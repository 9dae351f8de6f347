// A caller's basis as a SeparableModel. It checks what the caller's functions return, takes the
// derivatives by differences if need be, and leaves the fixed parameters out.
//
// Each column is scaled to unit size, which changes only its amplitude. A complex column c becomes
// the two real ones of c and i c.
#pragma once

#include "orthofit/compiled/separable.hpp"
#include "separable/model.hpp"

namespace orthofit {

template <class S>
class CallersBasis final : public SeparableModel {
 public:
  // The functions must outlive it. The bounds have been checked, and are not empty.
  CallersBasis(const SeparableBasis<S>& functions, Index rows, const Vector<double>& init,
               const Vector<double>& lower, const Vector<double>& upper);

  BasisColumns columns(const Vector<double>& parameters, Slopes slopes) const override;
  // At the point of the latest slopes.
  Vector<double> reach(const Vector<double>& /*parameters*/) const override { return reach_; }

  // The positions of the parameters that are not fixed, which are those of the model.
  const std::vector<Index>& free() const { return free_; }
  Vector<double> free_parameters(const Vector<double>& all) const;
  std::vector<double> all_parameters(const Vector<double>& parameters) const;
  // What multiplies each of the caller's columns at these parameters.
  Vector<double> scales(const Vector<double>& parameters) const;
  // Throws if the basis had a NaN at a point that was tried within the last few steps. A descent
  // that has ended so has met the edge of where the basis is defined, and not a minimum.
  void require_no_recent_nan() const;

 private:
  // Of the right shape.
  Matrix<S> evaluate(const Vector<double>& parameters) const;
  // The same, from the latest call if that was at this point.
  const Matrix<S>& values_at(const Vector<double>& parameters) const;
  // Of the basis by one parameter, at the point of values_at().
  Matrix<S> difference_quotient(Index parameter) const;
  std::vector<Matrix<S>> derivatives() const;
  std::string fault(const char* name, const Matrix<S>& M, const Vector<double>& parameters) const;

  const SeparableBasis<S>& functions_;
  Index rows_;
  Vector<double> init_;
  std::vector<Index> free_;
  mutable Vector<double> point_;
  mutable Matrix<S> values_;
  mutable Vector<double> steps_;  // of the differences, as they were last
  mutable Vector<double> reach_;
  mutable std::string nan_message_;
  mutable Index steps_since_nan_ = 0;
};

}  // namespace orthofit
