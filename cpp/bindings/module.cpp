// The extension orthofit._core. common/functions.hpp explains how a function is bound.
#include <pthread.h>

#include "common/groups.hpp"
#include "common/locked.hpp"
#include "common/noise.hpp"
#include "common/solving.hpp"
#include "topics.hpp"

namespace orthofit::bindings {

void describe(Fields& fields, BuildInfo& info) {
  fields.add("version", info.version);
  fields.add("isa", info.isa);
  fields.add("available_isas", info.available);
  fields.add("compiler", info.compiler);
  fields.add("eigen", info.eigen);
}

PYBIND11_MODULE(_core, python_module) {
  // pybind11 releases the GIL when it first looks up NumPy. Within the initialiser of a static
  // variable, that would deadlock two threads that make their first calls at once.
  py::dtype::of<double>();
  prepare_stop_reasons();
  pthread_atfork(/*prepare=*/nullptr, /*parent=*/nullptr, /*child=*/[] { ++fork_count; });
  const py::tuple bases =
      py::make_tuple(py::handle(PyExc_ValueError), py::handle(PyExc_MemoryError));
  const py::handle too_large =
      py::register_local_exception<TooLarge>(python_module, "TooLargeError", bases);

  Scope module(python_module);
  module.define_object("TooLargeError", too_large,
                       "class TooLargeError(ValueError, MemoryError): ...");
  module.define("generate_stub", generate_stub);
  module.define("instance_with", {"kind", "fields"}, instance_with);
  module.define("build_info", build_info);
  module.define("get_threads", get_threads);
  module.define("set_threads", {"count"}, set_threads);

  bind_noise(module);
  bind_groups(module);
  bind_least_squares(module);
  bind_qr(module);
  bind_regularised(module);
  bind_regression(module);
  bind_total_least_squares(module);
  bind_recursive(module);
  bind_low_rank(module);
  bind_kernel_methods(module);
  bind_geometry(module);
  bind_separable(module);
  bind_exponentials(module);
  bind_structured(module);
  bind_sparse(module);
  bind_systems(module);
}

}  // namespace orthofit::bindings
