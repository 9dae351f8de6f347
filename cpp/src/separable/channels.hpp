// The data of a separable fit: channels of equal length, each of which gets amplitudes of its own.
//
// They are checked, and scaled by powers of two to unit size. A complex channel is a real one of
// twice the length, with its real parts above its imaginary parts, so the engine is real.
#pragma once

#include <string>
#include <vector>

#include "base/checks.hpp"
#include "base/matrix.hpp"

namespace orthofit {

// What messages call an entry of the data or of its weights.
struct EntryNames {
  enum class Layout { vector, channels_in_columns, channels_in_rows };

  std::string of(const char* argument, Index sample, Index channel) const;

  const char* data;
  Layout layout;
};

struct Channels {
  // The channels are the columns of `data`. The weights are optional, with one column or one for
  // each channel.
  template <class S>
  static Channels read(MatrixView<const S> data, MatrixView<const double> weights,
                       const EntryNames& names);

  Index rows() const { return values.rows(); }
  Index count() const { return values.cols(); }
  Index reals_per_sample() const { return is_complex ? 2 : 1; }
  Index length() const { return rows() / reals_per_sample(); }
  bool share_weights() const { return weights.cols() <= 1; }
  // Null if all are 1.
  VectorView<const double> weights_of(Index channel) const;
  // The same with 0 for the exact samples, which show no noise. It is never empty.
  Vector<double> noise_weights(Index channel) const;
  // The real numbers that are not missing, in one channel or in all.
  Index observed(Index channel) const;
  Index observed() const;
  // For each channel, the weighted sum of the squares of a matrix that is shaped like the values.
  // Exact samples do not count.
  Vector<double> squares(const Matrix<double>& residual) const;
  // Exact samples are met by the method of weighting.
  void set_exact_weight(double weight);
  // Writes a matrix that is shaped like the values in the caller's units and type.
  template <class S>
  void restore(const Matrix<double>& fitted, MatrixView<S> to) const;

  Matrix<double> values;     // 0 where missing
  Matrix<double> weights;    // no column if all are 1, one if all channels agree, or one for each
  std::vector<Index> exact;  // the positions of the exact samples in `weights`
  double unit = 1;           // the caller's data is this times the values
  double cost_unit = 1;      // the caller's cost is this squared times the cost here
  bool is_complex = false;
};

}  // namespace orthofit
