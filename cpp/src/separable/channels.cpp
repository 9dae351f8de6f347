#include "separable/channels.hpp"

#include "base/observations.hpp"
#include "linalg/product.hpp"

namespace orthofit {
namespace {

// Exact samples weigh this much until a fit is near its minimum, beside others of at most 2. It is
// an empirical choice.
constexpr double kSoftExactWeight = 100;

void check_channel_weights(MatrixView<const double> weights, const EntryNames& names) {
  for (Index j = 0; j < weights.cols; ++j) {
    for (Index i = 0; i < weights.rows; ++i) {
      if (!(weights(i, j) >= 0)) fail_weight(names.of("weights", i, j), weights(i, j));
    }
  }
}

// Gives the missing entries the value and the weight 0. `weights` has a column for each channel.
void mark_gaps(const EntryNames& names, Index length, Matrix<double>& values,
               Matrix<double>& weights) {
  for (Index j = 0; j < values.cols(); ++j) {
    for (Index i = 0; i < length; ++i) {
      const Index imaginary = values.rows() > length ? length + i : i;  // or the real part again
      const Complex value(values(i, j), values(imaginary, j));
      if (is_finite(value) && weights(i, j) > 0) continue;
      const bool is_nan = std::isnan(value.real()) || std::isnan(value.imag());
      if (weights(i, j) > 0 && !is_nan) fail_infinite_datum(names.of(names.data, i, j));
      if (weights(i, j) == kInfinity) {
        fail(names.of(names.data, i, j), " is missing, but its weight says that it is exact");
      }
      for (const Index row : {i, imaginary}) {
        values(row, j) = 0;
        weights(row, j) = 0;
      }
    }
  }
}

// Keeps one column of weights that all agree, and none if its entries do too. Returns their unit.
double simplify_weights(Channels& channels) {
  Matrix<double>& weights = channels.weights;
  bool agree = true;
  for (Index j = 1; agree && j < weights.cols(); ++j) agree = weights.col(j) == weights.col(0);
  if (agree) weights = weights.leftCols(1).eval();
  double heaviest = 0;
  for (Index k = 0; k < weights.size(); ++k) {
    if (weights(k) == kInfinity) {
      channels.exact.push_back(k);
    } else {
      heaviest = std::max(heaviest, weights(k));
    }
  }
  if (heaviest > 0 && (weights.array() == heaviest).all()) {
    weights.resize(0, 0);
    return heaviest;
  }
  weights *= unit_scale(heaviest);
  channels.set_exact_weight(kSoftExactWeight);
  return 1 / unit_scale(heaviest);
}

// The real or the imaginary parts of a matrix. A real one has only part 0.
template <class Real, class S>
MatrixView<Real> part_of(MatrixView<S> M, Index part) {
  constexpr Index kReals = kRealsPerScalar<std::remove_const_t<S>>;
  return {reinterpret_cast<Real*>(M.data) + part, M.rows, M.cols, kReals * M.row_stride,
          kReals * M.col_stride};
}

}  // namespace

std::string EntryNames::of(const char* argument, Index sample, Index channel) const {
  if (layout == Layout::vector) return entry_name(argument, sample);
  if (layout == Layout::channels_in_rows) return entry_name(argument, channel, sample);
  return entry_name(argument, sample, channel);
}

template <class S>
Channels Channels::read(MatrixView<const S> data, MatrixView<const double> given,
                        const EntryNames& names) {
  constexpr double kBytesPerEntry = 48;  // for the values, their weights, a fit and its residual
  constexpr Index kReals = kRealsPerScalar<S>;
  const Index length = data.rows;
  require(length > 0 && data.cols > 0, names.data, " is empty");
  require_memory(names.data, kBytesPerEntry * kReals * double(length) * double(data.cols));
  check_channel_weights(given, names);

  Channels channels;
  channels.is_complex = orthofit::is_complex<S>;
  Matrix<double>& values = channels.values;
  values.resize(kReals * length, data.cols);
  for (Index part = 0; part < kReals; ++part) {
    copy_matrix<double>(part_of<const double>(data, part).transposed(),
                        out(values.middleRows(part * length, length)).transposed());
  }
  double largest = largest_part<double>(view(values));
  double weight_unit = 1;
  if (given || !is_finite(largest)) {
    channels.weights.setOnes(values.rows(), data.cols);
    if (given) channels.weights = map(given).replicate(kReals, data.cols / given.cols);
    mark_gaps(names, length, values, channels.weights);
    weight_unit = simplify_weights(channels);
    largest = largest_part<double>(view(values));
  }
  require(channels.observed() > 0, "every entry of ", names.data, " is missing");
  values *= unit_scale(largest);
  channels.unit = 1 / unit_scale(largest);
  channels.cost_unit = channels.unit * std::sqrt(weight_unit);
  return channels;
}

VectorView<const double> Channels::weights_of(Index channel) const {
  if (weights.size() == 0) return {nullptr, rows()};
  return vector_view(weights.col(share_weights() ? 0 : channel));
}

Vector<double> Channels::noise_weights(Index channel) const {
  if (weights.size() == 0) return Vector<double>::Ones(rows());
  const Index column = share_weights() ? 0 : channel;
  Vector<double> result = weights.col(column);
  const auto first = std::lower_bound(exact.begin(), exact.end(), column * rows());
  for (auto at = first; at != exact.end() && *at / rows() == column; ++at) result[*at % rows()] = 0;
  return result;
}

Index Channels::observed(Index channel) const {
  if (weights.size() == 0) return rows();
  return (weights.col(share_weights() ? 0 : channel).array() > 0).count();
}

Index Channels::observed() const {
  return share_weights() ? observed(0) * count() : (weights.array() > 0).count();
}

Vector<double> Channels::squares(const Matrix<double>& residual) const {
  Vector<double> sums(count());
  for (Index j = 0; j < count(); ++j) {
    sums[j] = weights.size() > 0 ? weighted_squares(residual.col(j), noise_weights(j))
                                 : residual.col(j).squaredNorm();
  }
  return sums;
}

void Channels::set_exact_weight(double weight) {
  for (const Index position : exact) weights(position) = weight;
}

template <class S>
void Channels::restore(const Matrix<double>& fitted, MatrixView<S> to) const {
  for (Index part = 0; part < kRealsPerScalar<S>; ++part) {
    map(part_of<double>(to, part)) = unit * fitted.middleRows(part * length(), length());
  }
}

#define ORTHOFIT_INSTANTIATE(S)                                                   \
  template Channels Channels::read(MatrixView<const S>, MatrixView<const double>, \
                                   const EntryNames&);                            \
  template void Channels::restore(const Matrix<double>&, MatrixView<S>) const;
ORTHOFIT_INSTANTIATE(double)
ORTHOFIT_INSTANTIATE(Complex)

}  // namespace orthofit
