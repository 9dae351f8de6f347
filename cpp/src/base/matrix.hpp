// Eigen's types as the algorithms use them, and conversions between those and strided views. The
// scalar type S is double or Complex throughout the library.
#pragma once

#include <Eigen/Core>
#include <algorithm>
#include <cmath>
#include <type_traits>

#include "base/scalars.hpp"
#include "orthofit/compiled/view.hpp"

namespace orthofit {

template <class S>
using Matrix = Eigen::Matrix<S, Eigen::Dynamic, Eigen::Dynamic>;
template <class S>
using RowMatrix = Eigen::Matrix<S, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
template <class S>
using Vector = Eigen::Matrix<S, Eigen::Dynamic, 1>;

template <class S>
constexpr bool is_complex = std::is_same_v<S, Complex>;

// The real numbers in one scalar.
template <class S>
constexpr Index kRealsPerScalar = is_complex<S> ? 2 : 1;

using Eigen::numext::abs2;
using Eigen::numext::conj;

// A matrix, block or map as a view to read.
template <class M>
MatrixView<const typename M::Scalar> view(const M& m) {
  return {m.data(), m.rows(), m.cols(), m.rowStride(), m.colStride()};
}

// The same as a view to write.
template <class M>
MatrixView<typename std::decay_t<M>::Scalar> out(M&& m) {
  return {m.data(), m.rows(), m.cols(), m.rowStride(), m.colStride()};
}

// A vector, row or column as a view to read.
template <class M>
VectorView<const typename M::Scalar> vector_view(const M& v) {
  return {v.data(), v.size(), v.innerStride()};
}

// A view as an Eigen expression.
template <class T>
auto map(MatrixView<T> v) {
  using Plain = Matrix<std::remove_const_t<T>>;
  using Strides = Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>;
  using Mapped = std::conditional_t<std::is_const_v<T>, const Plain, Plain>;
  return Eigen::Map<Mapped, 0, Strides>(v.data, v.rows, v.cols,
                                        Strides(v.col_stride, v.row_stride));
}

template <class T>
auto map(VectorView<T> v) {
  using Plain = Vector<std::remove_const_t<T>>;
  using Mapped = std::conditional_t<std::is_const_v<T>, const Plain, Plain>;
  return Eigen::Map<Mapped, 0, Eigen::InnerStride<>>(v.data, v.size,
                                                     Eigen::InnerStride<>(v.stride));
}

// The largest larger_part() of any entry; NaN if one is not finite.
template <class S>
double largest_part(MatrixView<const S> M);

}  // namespace orthofit
