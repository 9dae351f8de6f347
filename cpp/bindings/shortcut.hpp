// Entry points for the calls that users make millions of times, without pybind11's dispatch.
//
// A shortcut takes only arguments that need no conversion, and returns None for anything else,
// failures included. The Python layer then takes the general way, which converts and explains.
#pragma once

#include "bindings.hpp"

namespace orthofit::bindings {

// Exactly an ndarray of aligned float64 with this many axes.
inline bool is_plain_array(PyObject* object, int axes) {
  static PyObject* const real = py::dtype::of<double>().release().ptr();
  return Py_TYPE(object) == py::detail::npy_api::get().PyArray_Type_ &&
         fields_of(object).descr == real && fields_of(object).nd == axes &&
         (fields_of(object).flags & py::detail::npy_api::NPY_ARRAY_ALIGNED_);
}

// A Python callable for F(context, arguments), which returns a null object to decline.
template <py::object (*F)(PyObject*, PyObject* const*), Py_ssize_t Arguments>
py::object shortcut(py::handle context = py::none()) {
  const auto call = [](PyObject* self, PyObject* const* arguments, Py_ssize_t count) noexcept {
    py::object result;
    try {
      if (count == Arguments) result = F(self, arguments);
    } catch (const std::exception&) {
    }
    return result ? result.release().ptr() : py::none().release().ptr();
  };
  static PyMethodDef definition{"shortcut",
                                reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(+call)),
                                METH_FASTCALL, nullptr};
  PyObject* function = PyCFunction_New(&definition, context.ptr());
  if (!function) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(function);
}

}  // namespace orthofit::bindings
