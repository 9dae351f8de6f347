#include "orthofit/compiled/recursive.hpp"

#include "locked.hpp"

namespace orthofit::bindings {
namespace {

template <class S>
py::dict state_of(const RlsSnapshot<S>& s) {
  return py::dict("n"_a = s.n, "forgetting"_a = s.options.forgetting, "ridge"_a = s.options.ridge,
                  "x0"_a = array_from(s.options.x0), "count"_a = s.count,
                  "factor"_a = array_from(s.factor), "basis"_a = array_from(s.basis),
                  "columns"_a = array_from(s.columns), "weights"_a = array_from(s.weights));
}

template <class S>
RlsSnapshot<S> snapshot_of(const py::dict& state) {
  const auto scalars = [&](const char* key) { return state[key].cast<std::vector<S>>(); };
  const auto reals = [&](const char* key) { return state[key].cast<std::vector<double>>(); };
  return {state["n"].cast<Index>(),
          {state["forgetting"].cast<double>(), state["ridge"].cast<double>(), scalars("x0")},
          state["count"].cast<std::int64_t>(),
          scalars("factor"),
          scalars("basis"),
          reals("columns"),
          reals("weights")};
}

// Returns (errors, path or None).
template <class S>
py::tuple run(compiled::RLS<S>& rls, py::handle A, py::handle y, py::handle weights,
              bool with_path) {
  const MatrixView<const S> rows = matrix_of<S>(A);
  const VectorView<const S> values = vector_of<S>(y);
  const VectorView<const double> w = vector_of<double>(weights);
  Array<S> errors = new_array<S>({rows.rows}),
           path = new_array<S>({with_path ? rows.rows : 0, rows.cols});
  S *error_data = errors.mutable_data(), *path_data = with_path ? path.mutable_data() : nullptr;
  compute([&] { rls.run(rows, values, w, error_data, path_data); },
          double(rows.rows) * double(rows.cols * rows.cols + 200));
  return py::make_tuple(errors, with_path ? py::object(path) : py::none());
}

template <class S>
void bind_rls(py::module_& module, const char* name) {
  using Rls = compiled::RLS<S>;
  using Shared = Locked<Rls>;
  const auto method = [](auto f) { return [f](Shared& self) { return self.use(f); }; };
  py::class_<Shared>(module, name)
      .def(py::init([](Index n, double forgetting, double ridge, py::handle x0) {
        return std::make_unique<Shared>(n, RlsOptions<S>{forgetting, ridge, copy_of<S>(x0)});
      }))
      .def(py::init(
          [](const py::dict& state) { return std::make_unique<Shared>(snapshot_of<S>(state)); }))
      .def("update",
           [](Shared& self, py::handle a, S y, double weight) {
             return self.use([&](Rls& rls) { return rls.update(vector_of<S>(a), y, weight); });
           })
      .def("run",
           [](Shared& self, py::handle A, py::handle y, py::handle weights, bool path) {
             return self.use([&](Rls& rls) { return run(rls, A, y, weights, path); });
           })
      .def("x", method([](Rls& rls) {
             Array<S> x = new_array<S>({rls.size()});
             rls.x(x.mutable_data());
             return x;
           }))
      .def("covariance", method([](Rls& rls) {
             Array<S> covariance = new_array<S>({rls.size(), rls.size()});
             raise_unless_ok(rls.covariance(covariance.mutable_data()));
             return covariance;
           }))
      .def("reset", method([](Rls& rls) { rls.reset(); }))
      .def("n", method([](Rls& rls) { return rls.size(); }))
      .def("rank", method([](Rls& rls) { return rls.rank(); }))
      .def("count", method([](Rls& rls) { return rls.count(); }))
      .def("forgetting", method([](Rls& rls) { return rls.options().forgetting; }))
      .def("state", method([](Rls& rls) { return state_of(rls.snapshot()); }));
}

const Topic topic([](py::module_& module) {
  bind_rls<double>(module, "RealRLS");
  bind_rls<Complex>(module, "ComplexRLS");
  module.def("rank1_update", [](py::handle P_inv, py::handle a) {
    return by_scalar(P_inv, [&](auto scalar) -> py::object {
      using S = decltype(scalar);
      const MatrixView<const S> P = matrix_of<S>(P_inv);
      Array<S> result = new_array<S>({P.rows, P.cols});
      raise_unless_ok(compiled::rank1_update(P, vector_of<S>(a), output(result)));
      return result;
    });
  });
});

}  // namespace
}  // namespace orthofit::bindings
