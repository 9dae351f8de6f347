// RLS, rolling_lstsq and Accumulator. A state crosses as a dict, which pickles store, so the names
// of its fields are part of the stored format.
#include "orthofit/compiled/recursive.hpp"

#include "common/linear.hpp"
#include "common/locked.hpp"
#include "common/shortcut.hpp"
#include "orthofit/compiled/streams.hpp"
#include "topics.hpp"

namespace orthofit::bindings {

template <class S>
void describe(Fields& fields, RlsOptions<S>& options) {
  fields.option("forgetting", options.forgetting);
  fields.option("ridge", options.ridge);
  fields.option("x0", options.x0);
  fields.option("window", options.window);
  fields.option("shape", options.shape);
  fields.option("outputs", options.outputs);
}

template <class S>
void describe(Fields& fields, RlsSnapshot<S>& state) {
  fields.add("n", state.n);
  fields.add("forgetting", state.options.forgetting);
  fields.add("ridge", state.options.ridge);
  fields.add("x0", state.options.x0);
  fields.add("count", state.count);
  fields.add("factor", state.factor);
  fields.add("basis", state.basis);
  fields.add("columns", state.columns);
  fields.add("weights", state.weights);
  fields.add("window", state.options.window);
  fields.add("rows", state.rows);
  fields.add("evidence", state.evidence);
  fields.add("shape", state.options.shape);
  fields.add("outputs", state.options.outputs);
}

void describe(Fields& fields, RollingOptions& options) {
  fields.option("min_rows", options.min_rows);
  fields.option("drop_missing", options.drop_missing);
  fields.option("weights", options.weights);
}

void describe(Fields& fields, AccumulatorState& state) {
  fields.add("n", state.n);
  fields.add("k", state.k);
  fields.add("count", state.count);
  fields.add("classes", state.classes);
  fields.add("triangles", state.triangles);
  fields.add("constants", state.constants);
}

namespace {

// ---- RLS.

// An update takes about n (n + k) + kUpdateOverhead operations. The count decides only whether the
// GIL is released.
constexpr Index kUpdateOverhead = 200;

double update_operations(Index rows, Index n, Index k) {
  return double(rows) * double(n * (n + k) + kUpdateOverhead);
}

template <class S>
struct RlsRun {
  Array<S> errors;
  std::optional<Array<S>> path;

  void describe(Fields& fields) {
    fields.add("errors", errors);
    fields.add("path", path);
  }
};

// The arrays of several filters or targets come back with those axes joined to their neighbours.
template <class S>
struct RlsMethods {
  using Rls = compiled::RLS<S>;
  using Shared = Locked<Rls>;

  static std::unique_ptr<Shared> create(Index n, const RlsOptions<S>& options) {
    return std::make_unique<Shared>(n, options);
  }

  static std::unique_ptr<Shared> restore(const RlsSnapshot<S>& state) {
    return std::make_unique<Shared>(state);
  }

  static S update(Shared* self, VectorView<const S> a, S y, double weight) {
    return self->use([&](Rls& rls) { return rls.update(a, y, weight); });
  }

  static RlsRun<S> run(Shared* self, MatrixView<const S> A, VectorView<const S> y,
                       OptionalVector weights, bool with_path) {
    RlsRun<S> result;
    result.errors = Array<S>::empty({A.rows});
    if (with_path) result.path = Array<S>::empty({A.rows, A.cols});
    S* const path = with_path ? result.path->data() : nullptr;
    const double operations = update_operations(A.rows, A.cols, 1);
    self->use([&](Rls& rls) {
      compute(operations, [&] { rls.run(A, y, or_null(weights), result.errors.data(), path); });
    });
    return result;
  }

  static Array<S> update_frame(Shared* self, MatrixView<const S> A, MatrixView<const S> Y,
                               OptionalVector weights) {
    Array<S> errors = Array<S>::empty({Y.rows * Y.cols});
    self->use([&](Rls& rls) {
      compute(update_operations(A.rows, A.cols, Y.cols),
              [&] { rls.update_frame(A, Y, or_null(weights), errors.data()); });
    });
    return errors;
  }

  static RlsRun<S> run_frames(Shared* self, StackView<const S> A, StackView<const S> Y,
                              OptionalMatrix weights, bool with_path) {
    const Index filters = A.first.rows, n = A.first.cols, k = Y.first.cols;
    RlsRun<S> result;
    result.errors = Array<S>::empty({A.count, filters, k});
    if (with_path) result.path = Array<S>::empty({A.count, filters * n, k});
    S* const path = with_path ? result.path->data() : nullptr;
    self->use([&](Rls& rls) {
      compute(update_operations(A.count * filters, n, k),
              [&] { rls.run_frames(A, Y, or_null(weights), result.errors.data(), path); });
    });
    return result;
  }

  static void absorb(Shared* self, MatrixView<const S> A, MatrixView<const S> Y,
                     OptionalVector weights) {
    self->use([&](Rls& rls) {
      compute(update_operations(A.rows, A.cols, Y.cols),
              [&] { rls.absorb(A, Y, or_null(weights)); });
    });
  }

  static Array<Index> ranks(Shared* self) {
    return self->use([](Rls& rls) {
      Array<Index> all = Array<Index>::empty({rls.filters()});
      for (Index filter = 0; filter < rls.filters(); ++filter)
        all.data()[filter] = rls.rank(filter);
      return all;
    });
  }

  static Array<S> x(Shared* self) {
    return self->use([](Rls& rls) {
      Array<S> estimate = Array<S>::empty({rls.filters() * rls.size() * rls.targets()});
      rls.x(estimate.data());
      return estimate;
    });
  }

  static Array<S> covariance(Shared* self) {
    return self->use([](Rls& rls) {
      const Index n = rls.size();
      Array<S> result = Array<S>::empty({rls.filters() * n, n});
      const double operations = double(rls.filters()) * double(n * n * n);
      raise_unless_ok(compute(operations, [&] { return rls.covariance(result.data()); }));
      return result;
    });
  }

  // Calls a member function that takes no arguments and keeps the GIL.
  template <auto Method>
  static std::decay_t<std::invoke_result_t<decltype(Method), Rls&>> call(Shared* self) {
    return self->use([](Rls& rls) { return (rls.*Method)(); });
  }

  static double forgetting(Shared* self) {
    return self->use([](Rls& rls) { return rls.options().forgetting; });
  }

  static std::optional<Index> window(Shared* self) {
    return self->use([](Rls& rls) { return rls.options().window; });
  }

  static void bind(Scope& module, const char* name) {
    Scope type = module.define_class<Shared>(name);
    type.define("create", {"n"}, create);
    type.define("restore", {"state"}, restore);
    type.define("update", {"self", "a", "y", "weight"}, update);
    type.define("run", {"self", "A", "y", "weights", "with_path"}, run);
    type.define("update_frame", {"self", "A", "Y", "weights"}, update_frame);
    type.define("run_frames", {"self", "A", "Y", "weights", "with_path"}, run_frames);
    type.define("absorb", {"self", "A", "Y", "weights"}, absorb);
    type.define("x", {"self"}, x);
    type.define("covariance", {"self"}, covariance);
    type.define("reset", {"self"}, call<&Rls::reset>);
    type.define("ranks", {"self"}, ranks);
    type.define("count", {"self"}, call<&Rls::count>);
    type.define("state", {"self"}, call<&Rls::snapshot>);
    type.define("forgetting", {"self"}, forgetting);
    type.define("window", {"self"}, window);
  }
};

using SharedRealRls = RlsMethods<double>::Shared;

// Takes (a, y, weight). It declines to wait for another thread, because it would drop the exception
// of a signal handler.
py::object update_shortcut(PyObject* context, PyObject* const* arguments) {
  PyObject* const a = arguments[0];
  PyObject* const y = arguments[1];
  PyObject* const weight = arguments[2];
  if (!is_plain_array(a, 1) || !PyFloat_Check(y) || !PyFloat_Check(weight)) return {};
  PyObject* const capsule = PyTuple_GET_ITEM(context, 0);
  auto* shared = static_cast<SharedRealRls*>(PyCapsule_GetPointer(capsule, nullptr));
  const std::optional<double> error = shared->use_if_free([&](compiled::RLS<double>& rls) {
    return rls.update(vector_of<const double>(a), PyFloat_AS_DOUBLE(y), PyFloat_AS_DOUBLE(weight));
  });
  if (!error) return {};
  return py::float_(*error);
}

// The context is a capsule with the address of the RLS, and the object that keeps it alive.
py::object new_update_shortcut(const py::object& rls) {
  const py::capsule address(&rls.cast<SharedRealRls&>());
  return new_shortcut<update_shortcut, 3>(py::make_tuple(address, rls));
}

template <class S>
Array<S> rank1_update(MatrixView<const S> P_inv, VectorView<const S> a) {
  Array<S> updated = Array<S>::empty({P_inv.rows, P_inv.cols});
  raise_unless_ok(compiled::rank1_update(P_inv, a, updated.matrix()));
  return updated;
}

// ---- rolling_lstsq.

struct RollingFits {
  Array<double> x, rss;
  Array<Index> count, rank;
  std::optional<Array<double>> std_errors;

  void describe(Fields& fields) {
    fields.add("x", x);
    fields.add("rss", rss);
    fields.add("count", count);
    fields.add("rank", rank);
    fields.add("stderr", std_errors);
  }
};

RollingFits rolling_lstsq(MatrixView<const double> A, const RightSides<double>& y, Index window,
                          bool with_stderr, const RollingOptions& options) {
  RollingFits fits;
  fits.x = y.sides.array<double>(A.rows, A.cols);
  fits.rss = y.sides.array<double>(A.rows);
  fits.count = y.sides.array<Index>(A.rows);
  fits.rank = y.sides.array<Index>(A.rows);
  if (with_stderr) fits.std_errors = y.sides.array<double>(A.rows, A.cols);

  compiled::RollingOutput output;
  output.x = fits.x.data();
  output.rss = fits.rss.data();
  output.count = fits.count.data();
  output.rank = fits.rank.data();
  output.std_errors = with_stderr ? fits.std_errors->data() : nullptr;
  compute(update_operations(A.rows, A.cols, y.cols),
          [&] { compiled::rolling_lstsq(A, y, window, options, output); });
  return fits;
}

// ---- Accumulator. In its solves, `several` says whether y was a matrix.

struct AccumulatorMethods {
  using Accumulator = compiled::Accumulator;
  using Shared = Locked<Accumulator>;

  static std::unique_ptr<Shared> create(Index n) { return std::make_unique<Shared>(n); }

  static std::unique_ptr<Shared> restore(AccumulatorState state) {
    return std::make_unique<Shared>(std::move(state));
  }

  // A solve works on a copy, so that other threads can go on adding rows.
  static Accumulator copy(Shared* self) {
    return self->use([](Accumulator& rows) {
      const double columns = double(rows.n() + rows.k());
      compute(double(rows.count()) * columns * columns, [&] { rows.flush(); });
      return rows;
    });
  }

  static AccumulatorState state(Shared* self) { return copy(self).state(); }

  static Index n(Shared* self) {
    return self->use([](const Accumulator& rows) { return rows.n(); });
  }

  static Index count(Shared* self) {
    return self->use([](const Accumulator& rows) { return rows.count(); });
  }

  static void add(Shared* self, MatrixView<const double> A, MatrixView<const double> y,
                  OptionalVector weights, Index first_row) {
    const double operations = augmented_qr_operations(A, y);
    self->use([&](Accumulator& rows) {
      compute(operations, [&] { rows.add(A, y, or_null(weights), first_row); });
    });
  }

  static void merge(Shared* self, Shared* other) {
    const Accumulator other_rows = copy(other);
    self->use([&](Accumulator& rows) { compute([&] { rows.merge(other_rows); }); });
  }

  static Array<double> triangle(Shared* self) {
    const Accumulator rows = copy(self);
    const Index size = rows.n() + rows.k();
    Array<double> R = Array<double>::empty({size, size});
    compute([&] { rows.triangle(R.matrix()); });
    return R;
  }

  static WithAmbiguous<LstsqFit<double>> lstsq(Shared* self, bool several,
                                               std::optional<double> rcond,
                                               const RankOptions& options) {
    const Accumulator rows = copy(self);
    WithAmbiguous<LstsqFit<double>> found;
    LstsqFit<double>& fit = found.answer;
    fit.allocate({several, rows.k()}, rows.n());
    fit.summary = compute([&] {
      if (options.scale_columns) found.ambiguous = rows.ambiguous_columns(rcond);
      return rows.lstsq(rcond, fit.x.matrix(), fit.rss.data(), options);
    });
    raise_unless_ok(fit.summary);
    return found;
  }

  // The rows were weighted as they were added, so of RidgeOptions only the penalty is left.
  struct Penalty {
    RidgeOptions<double> options;

    void describe(Fields& fields) {
      fields.option("B", options.B);
      fields.option("z", options.z);
    }
  };

  static RidgeFit<double> ridge(Shared* self, Mu mu, bool several, const Penalty& penalty) {
    const Accumulator rows = copy(self);
    RidgeFit<double> fit;
    fit.allocate({several, rows.k()}, rows.n());
    fit.summary = compute([&] {
      return rows.ridge(mu, penalty.options, fit.x.matrix(), fit.j1.data(), fit.j2.data());
    });
    raise_unless_ok(fit.summary);
    return fit;
  }

  static WithAmbiguous<TlsFit<double>> tls(Shared* self, bool several, const TlsOptions& options) {
    const Accumulator rows = copy(self);
    WithAmbiguous<TlsFit<double>> found;
    TlsFit<double>& fit = found.answer;
    fit.allocate({several, rows.k()}, rows.count(), rows.n(), options);
    fit.summary = compute([&] {
      found.ambiguous = rows.ambiguous_columns();
      return rows.tls(options, fit.x.matrix(), fit.singular_values.data(), fit.triangle());
    });
    raise_unless_ok(fit.summary);
    return found;
  }

  static void bind(Scope& module) {
    Scope type = module.define_class<Shared>("Accumulator");
    type.define("create", {"n"}, create);
    type.define("restore", {"state"}, restore);
    type.define("state", {"self"}, state);
    type.define("n", {"self"}, n);
    type.define("count", {"self"}, count);
    type.define("add", {"self", "A", "y", "weights", "first_row"}, add);
    type.define("merge", {"self", "other"}, merge);
    type.define("triangle", {"self"}, triangle);
    type.define("lstsq", {"self", "several", "rcond"}, lstsq);
    type.define("ridge", {"self", "mu", "several"}, ridge);
    type.define("tls", {"self", "several"}, tls);
  }
};

}  // namespace

void bind_recursive(Scope& module) {
  RlsMethods<double>::bind(module, "RealRLS");
  RlsMethods<Complex>::bind(module, "ComplexRLS");
  module.define("new_update_shortcut", {"rls"}, new_update_shortcut);
  module.define("rank1_update", {"P_inv", "a"}, rank1_update<double>, rank1_update<Complex>);
  module.define("rolling_lstsq", {"A", "y", "window", "with_stderr"}, rolling_lstsq);
  AccumulatorMethods::bind(module);
}

}  // namespace orthofit::bindings
