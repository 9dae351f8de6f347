#include "solving.hpp"

namespace orthofit::bindings {
namespace {

// The words for the values of StopReason, as a list and as a NumPy array. They are never freed.
py::handle stop_words;
py::handle stop_word_array;

// Null for a number that is no StopReason.
const char* word_for(StopReason reason) {
  switch (reason) {
    case StopReason::tolerance:
      return "tolerance";
    case StopReason::precision:
      return "precision";
    case StopReason::direct:
      return "direct";
    case StopReason::max_iterations:
      return "max_iterations";
    case StopReason::callback:
      return "callback";
  }
  return nullptr;
}

}  // namespace

void raise_no_solution(const Outcome& outcome) {
  const py::object type = py::module_::import("orthofit._errors").attr("NoSolutionError");
  py::set_error(type, outcome.message.c_str());
  throw py::error_already_set();
}

void prepare_stop_reasons() {
  py::list words;
  for (int value = 0; word_for(StopReason(value)); ++value) {
    words.append(word_for(StopReason(value)));
  }
  stop_word_array = py::module_::import("numpy").attr("array")(words).release();
  stop_words = words.release();
}

py::object Convert<StopReason>::write(StopReason reason) {
  return owned(PySequence_GetItem(stop_words.ptr(), Index(reason)));
}

py::object Convert<Array<StopReason>>::write(const Array<StopReason>& reasons) {
  return stop_word_array[reasons.object()];
}

void describe(Fields& fields, IterationOptions& options) {
  fields.option("max_iterations", options.max_iterations);
  fields.option("tolerance", options.tolerance);
  fields.option("callback", options.callback);
}

void describe(Fields& fields, IterationSummary& summary) {
  fields.add("cost", summary.cost);
  fields.computed<&IterationSummary::converged>("converged", summary);
  fields.computed<&IterationSummary::iterations>("iterations", summary);
  fields.add("stop_reason", summary.stop_reason);
  fields.add("history", summary.history);
}

void describe(Fields& fields, StackOptions& options) {
  fields.option("continue_on_failure", options.continue_on_failure);
  fields.option("shape", options.shape);
  fields.option("progress", options.progress);
  fields.option("name_of", options.name_of);
}

void IterationStack::allocate(Index count) {
  cost = Array<double>::empty({count});
  converged = Array<bool>::empty({count});
  iterations = Array<Index>::empty({count});
  stop_reason = Array<StopReason>::empty({count});
  status = Array<Status>::empty({count});
}

void IterationStack::find_converged() {
  const Index count = status.size();
  IterationSummary problem;
  for (Index i = 0; i < count; ++i) {
    problem.status = status.data()[i];
    problem.stop_reason = stop_reason.data()[i];
    converged.data()[i] = problem.converged();
  }
}

void IterationStack::describe(Fields& fields) {
  fields.add("cost", cost);
  fields.add("converged", converged);
  fields.add("iterations", iterations);
  fields.add("stop_reason", stop_reason);
  fields.add("status", status);
}

py::object instance_with(py::object type, py::object fields) {
  if (!PyType_Check(type.ptr()) || !PyDict_Check(fields.ptr())) {
    throw py::type_error("a result is made from a class and a dict");
  }
  auto* kind = reinterpret_cast<PyTypeObject*>(type.ptr());
  py::object instance = owned(kind->tp_alloc(kind, 0));
  const int error = PyObject_GenericSetDict(instance.ptr(), fields.ptr(), /*context=*/nullptr);
  if (error) throw py::error_already_set();
  return instance;
}

}  // namespace orthofit::bindings
