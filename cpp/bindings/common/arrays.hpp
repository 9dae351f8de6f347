// NumPy arrays as the library's views, and new arrays for its results.
//
// The Python layer has made each argument an aligned array whose strides are whole entries. These
// functions use NumPy's structs directly, because py::array_t allocates on the way to them.
#pragma once

#include <pybind11/complex.h>
#include <pybind11/numpy.h>

#include <algorithm>
#include <optional>

#include "fields.hpp"
#include "orthofit/compiled/memory.hpp"
#include "orthofit/compiled/view.hpp"

namespace orthofit::bindings {

using Shape = std::initializer_list<Index>;

// NumPy's number for the type of entry. An enum is stored as its integer.
template <class S>
constexpr int type_number() {
  if constexpr (std::is_enum_v<S>) {
    return type_number<std::underlying_type_t<S>>();
  } else {
    return py::detail::npy_format_descriptor<S>::value;
  }
}

inline const py::detail::PyArray_Proxy& array_struct(py::handle array) {
  return *py::detail::array_proxy(array.ptr());
}

inline int axis_count(py::handle array) { return array_struct(array).nd; }

template <class S>
bool is_array_of(py::handle object) {
  if (!py::detail::npy_api::get().PyArray_Check_(object.ptr())) return false;
  PyObject* const dtype = array_struct(object).descr;
  return py::detail::array_descriptor_proxy(dtype)->type_num == type_number<S>();
}

// The axes `first` and `first + 1`. If the array lacks the second, the matrix has one column.
template <class T>
MatrixView<T> matrix_of(py::handle array, int first = 0) {
  const auto& fields = array_struct(array);
  MatrixView<T> matrix;
  matrix.data = reinterpret_cast<T*>(fields.data);
  matrix.rows = fields.dimensions[first];
  matrix.row_stride = fields.strides[first] / Index(sizeof(T));
  matrix.cols = 1;
  if (fields.nd > first + 1) {
    matrix.cols = fields.dimensions[first + 1];
    matrix.col_stride = fields.strides[first + 1] / Index(sizeof(T));
  }
  return matrix;
}

template <class T>
VectorView<T> vector_of(py::handle array) {
  return matrix_of<T>(array).col(0);
}

template <class T>
StackView<T> stack_of(py::handle array) {
  StackView<T> stack;
  stack.first = matrix_of<T>(array, 1);
  stack.count = array_struct(array).dimensions[0];
  stack.stride = array_struct(array).strides[0] / Index(sizeof(T));
  return stack;
}

template <class S>
std::vector<S> copy_of(VectorView<const S> view) {
  std::vector<S> copy(view.size);
  for (Index i = 0; i < view.size; ++i) copy[i] = view[i];
  return copy;
}

// Real arguments that may be None, such as weights.
using OptionalVector = std::optional<VectorView<const double>>;
using OptionalMatrix = std::optional<MatrixView<const double>>;

// The library takes a null view for an argument that was not given.
template <class View>
View or_null(const std::optional<View>& view) {
  return view.value_or(View());
}

// An uninitialised array in C order. Throws TooLarge if it cannot fit in memory.
py::object new_numpy_array(Shape shape, int type, std::size_t entry_bytes);

// A new array in C order, for a result. Its entries may be reached without the GIL.
template <class S>
class Array {
 public:
  Array() = default;  // no array yet

  static Array empty(Shape shape) {
    Array array;
    array.object_ = new_numpy_array(shape, type_number<S>(), sizeof(S));
    return array;
  }

  static Array full(Shape shape, S value) {
    Array array = empty(shape);
    std::fill_n(array.data(), array.size(), value);
    return array;
  }

  static Array copied(Shape shape, const S* values) {
    Array array = empty(shape);
    std::copy_n(values, array.size(), array.data());
    return array;
  }

  // An array that the Python layer has made for the result.
  static Array adopted(py::object object) {
    Array array;
    array.object_ = std::move(object);
    return array;
  }

  S* data() const { return reinterpret_cast<S*>(array_struct(object_).data); }
  MatrixView<S> matrix() const { return matrix_of<S>(object_); }
  VectorView<S> vector() const { return vector_of<S>(object_); }
  const py::object& object() const { return object_; }

  Index size() const {
    const auto& fields = array_struct(object_);
    Index product = 1;
    for (int axis = 0; axis < fields.nd; ++axis) product *= fields.dimensions[axis];
    return product;
  }

 private:
  py::object object_;
};

}  // namespace orthofit::bindings
