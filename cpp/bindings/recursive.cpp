#include "orthofit/compiled/recursive.hpp"

#include "linear.hpp"
#include "locked.hpp"
#include "orthofit/compiled/streams.hpp"
#include "shortcut.hpp"

namespace orthofit::bindings {
namespace {

template <class S>
py::dict state_of(const RlsSnapshot<S>& s) {
  return py::dict("n"_a = s.n, "forgetting"_a = s.options.forgetting, "ridge"_a = s.options.ridge,
                  "x0"_a = array_from(s.options.x0), "count"_a = s.count,
                  "factor"_a = array_from(s.factor), "basis"_a = array_from(s.basis),
                  "columns"_a = array_from(s.columns), "weights"_a = array_from(s.weights),
                  "window"_a = s.options.window, "rows"_a = array_from(s.rows),
                  "evidence"_a = array_from(s.evidence));
}

template <class S>
RlsSnapshot<S> snapshot_of(const py::dict& state) {
  const auto scalars = [&](const char* key) { return state[key].cast<std::vector<S>>(); };
  const auto reals = [&](const char* key) { return state[key].cast<std::vector<double>>(); };
  return {state["n"].cast<Index>(),
          {state["forgetting"].cast<double>(), state["ridge"].cast<double>(), scalars("x0"),
           state["window"].cast<std::optional<Index>>()},
          state["count"].cast<std::int64_t>(),
          scalars("factor"),
          scalars("basis"),
          reals("columns"),
          reals("weights"),
          scalars("rows"),
          scalars("evidence")};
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

using SharedRls = Locked<compiled::RLS<double>>;

// Takes (a, y, weight). The context is (a capsule of the RLS, its owner). It leaves a wait to the
// general way: a shortcut drops exceptions, and would drop that of a signal handler.
py::object update_plain(PyObject* context, PyObject* const* given) {
  if (!is_plain_array(given[0], 1) || !PyFloat_Check(given[1]) || !PyFloat_Check(given[2]))
    return {};
  auto* shared =
      static_cast<SharedRls*>(PyCapsule_GetPointer(PyTuple_GET_ITEM(context, 0), nullptr));
  const std::optional<double> error = shared->use_if_free([&](compiled::RLS<double>& rls) {
    return rls.update(vector_of<double>(given[0]), PyFloat_AS_DOUBLE(given[1]),
                      PyFloat_AS_DOUBLE(given[2]));
  });
  if (!error) return {};
  return py::float_(*error);
}

template <class S>
void bind_rls(py::module_& module, const char* name) {
  using Rls = compiled::RLS<S>;
  using Shared = Locked<Rls>;
  const auto method = [](auto f) { return [f](Shared& self) { return self.use(f); }; };
  py::class_<Shared>(module, name)
      .def(py::init(
          [](Index n, double forgetting, double ridge, py::handle x0, std::optional<Index> window) {
            return std::make_unique<Shared>(
                n, RlsOptions<S>{forgetting, ridge, copy_of<S>(x0), window});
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
             raise_unless_ok(
                 compute([&, to = covariance.mutable_data()] { return rls.covariance(to); },
                         std::pow(rls.size(), 3)));
             return covariance;
           }))
      .def("reset", method([](Rls& rls) { rls.reset(); }))
      .def("n", method([](Rls& rls) { return rls.size(); }))
      .def("rank", method([](Rls& rls) { return rls.rank(); }))
      .def("count", method([](Rls& rls) { return rls.count(); }))
      .def("forgetting", method([](Rls& rls) { return rls.options().forgetting; }))
      .def("window", method([](Rls& rls) { return rls.options().window; }))
      .def("state", method([](Rls& rls) { return state_of(rls.snapshot()); }));
}

// Returns (x, rss, count, rank, stderr or None).
py::tuple rolling_lstsq(py::handle A, py::handle y, Index window, std::optional<Index> min_rows,
                        bool drop_missing, bool with_errors) {
  const MatrixView<const double> a = matrix_of<double>(A), b = matrix_of<double>(y);
  const Sides sides(y);
  Array<double> x = sides.array<double>(a.rows, a.cols), rss = sides.array<double>(a.rows),
                errors = sides.array<double>(with_errors ? a.rows : 0, a.cols);
  Array<Index> count = sides.array<Index>(a.rows), rank = sides.array<Index>(a.rows);
  const compiled::RollingOutput to{x.mutable_data(), rss.mutable_data(), count.mutable_data(),
                                   rank.mutable_data(),
                                   with_errors ? errors.mutable_data() : nullptr};
  compute([&] { compiled::rolling_lstsq(a, b, window, {min_rows, drop_missing}, to); });
  return py::make_tuple(x, rss, count, rank, with_errors ? py::object(errors) : py::none());
}

using compiled::Accumulator;
using SharedAccumulator = Locked<Accumulator>;

// Solves work on a copy, and so need no lock.
Accumulator copy(SharedAccumulator& shared) {
  return shared.use([](const Accumulator& accumulator) { return accumulator; });
}

void bind_accumulator(py::module_& module) {
  py::class_<SharedAccumulator>(module, "Accumulator")
      .def(py::init([](Index n, Index k, Index count, std::vector<int> classes,
                       py::handle triangles, py::handle constants) {
        return std::make_unique<SharedAccumulator>(AccumulatorState{n, k, count, std::move(classes),
                                                                    copy_of<double>(triangles),
                                                                    copy_of<double>(constants)});
      }))
      .def("state",
           [](SharedAccumulator& self) {
             const AccumulatorState s = copy(self).state();
             return py::make_tuple(s.n, s.k, s.count, s.classes, array_from(s.triangles),
                                   array_from(s.constants));
           })
      .def("sizes",
           [](SharedAccumulator& self) {
             return self.use([](const Accumulator& a) {
               return py::make_tuple(a.state().n, a.state().k, a.state().count);
             });
           })
      .def("add",
           [](SharedAccumulator& self, py::handle A, py::handle y, py::handle weights) {
             const MatrixView<const double> a = matrix_of<double>(A), b = matrix_of<double>(y);
             const VectorView<const double> w = vector_of<double>(weights);
             self.use([&](Accumulator& accumulator) {
               compute([&] { accumulator.add(a, b, w); }, work(a, b) + work(b, b));
             });
           })
      .def(
          "merge",
          [](SharedAccumulator& self, SharedAccumulator& other) {
            const Accumulator given = copy(other);
            self.use([&](Accumulator& accumulator) { compute([&] { accumulator.merge(given); }); });
          })
      .def("triangle",
           [](SharedAccumulator& self) {
             const Accumulator accumulator = copy(self);
             const Index size = accumulator.state().n + accumulator.state().k;
             Array<double> R = new_array<double>({size, size});
             compute([&, to = output(R)] { accumulator.triangle(to); });
             return R;
           })
      .def("lstsq",
           [](SharedAccumulator& self, bool several, std::optional<double> rcond,
              bool scale_columns) {
             const Accumulator accumulator = copy(self);
             const Sides sides(several, accumulator.state().k);
             Array<double> x = sides.array<double>(accumulator.state().n);
             PerSide rss(sides);
             AmbiguousColumns ambiguous;
             const LstsqSummary summary = compute([&, to = output(x)] {
               if (scale_columns) ambiguous = accumulator.ambiguous_columns(rcond);
               return accumulator.lstsq(rcond, to, rss.data(), {scale_columns});
             });
             raise_unless_ok(summary);
             return py::make_tuple(x, rss.object(), summary.rank, ambiguous);
           })
      .def("ridge",
           [](SharedAccumulator& self, bool several, py::handle given, py::handle B, py::handle z) {
             const Accumulator accumulator = copy(self);
             const RidgeOptions<double> options{matrix_of<double>(B), matrix_of<double>(z)};
             const Mu mu = mu_of(given);
             return ridge_fields<double>({several, accumulator.state().k}, accumulator.state().n,
                                         1e9, [&](MatrixView<double> x, double* j1, double* j2) {
                                           return accumulator.ridge(mu, options, x, j1, j2);
                                         });
           })
      .def("tls", [](SharedAccumulator& self, bool several, std::vector<Index> exact) {
        const Accumulator accumulator = copy(self);
        return tls_fields<double>(
            {several, accumulator.state().k}, accumulator.state().n, Index(exact.size()), 1e9,
            [&](MatrixView<double> x, double* values, AmbiguousColumns& ambiguous) {
              ambiguous = accumulator.ambiguous_columns();
              return accumulator.tls({exact}, x, values);
            });
      });
}

const Topic topic([](py::module_& module) {
  bind_accumulator(module);
  module.def("rolling_lstsq", rolling_lstsq);
  bind_rls<double>(module, "RealRLS");
  bind_rls<Complex>(module, "ComplexRLS");
  module.def("plain_updater", [](py::handle rls) {
    return shortcut<update_plain, 3>(py::make_tuple(py::capsule(&rls.cast<SharedRls&>()), rls));
  });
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
