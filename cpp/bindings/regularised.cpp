// Least squares with more objectives than one, or with signs: ridge, its trade-off curve and nnls.
#include "common/brief_problem.hpp"
#include "topics.hpp"

namespace orthofit::bindings {

template <class S>
void describe(Fields& fields, Objective<S>& objective) {
  fields.add("A", objective.A);
  fields.add("y", objective.y);
  fields.add("mu", objective.mu);
}

namespace {

template <class S>
RidgeFit<S> ridge(MatrixView<const S> A, const RightSides<S>& y, Mu mu,
                  const RidgeOptions<S>& options) {
  RidgeFit<S> fit;
  fit.allocate(y.sides, A.cols);
  fit.summary = compute(qr_operations(A, y.cols) + qr_operations(options.B, y.cols), [&] {
    return compiled::ridge(A, y, mu, options, fit.x.matrix(), fit.j1.data(), fit.j2.data());
  });
  raise_unless_ok(fit.summary);
  return fit;
}

// Takes (A, y, mu, the class of the result).
py::object ridge_shortcut(PyObject*, PyObject* const* arguments) {
  const std::optional<BriefProblem> problem = brief_problem(arguments);
  const py::handle mu = arguments[2];
  const bool is_number = PyFloat_Check(mu.ptr()) || PyLong_CheckExact(mu.ptr());
  if (!problem || !is_number) return {};
  RidgeFit<double> fit = ridge(problem->A, problem->y, mu.cast<double>(), {});
  return instance_with(py::reinterpret_borrow<py::object>(arguments[3]),
                       Convert<RidgeFit<double>>::write(fit));
}

template <class S>
struct TradeoffCurve {
  Array<double> mu;
  Array<S> x;
  Array<double> j1, j2;

  void describe(Fields& fields) {
    fields.add("mu", mu);
    fields.add("x", x);
    fields.add("j1", j1);
    fields.add("j2", j2);
  }
};

template <class S>
TradeoffCurve<S> tradeoff(MatrixView<const S> A, const RightSides<S>& y, OptionalVector mu,
                          const RidgeOptions<S>& options) {
  const Index size = mu ? mu->size : compiled::kDefaultCurveSize;
  TradeoffCurve<S> arrays;
  arrays.x = y.sides.template array<S>(size, A.cols);
  arrays.mu = Array<double>::empty({size});
  arrays.j1 = y.sides.template array<double>(size);
  arrays.j2 = y.sides.template array<double>(size);

  compiled::Curve<S> curve;
  curve.size = size;
  curve.mu = arrays.mu.data();
  curve.x = arrays.x.data();
  curve.j1 = arrays.j1.data();
  curve.j2 = arrays.j2.data();
  raise_unless_ok(compute([&] { return compiled::tradeoff(A, y, or_null(mu), options, curve); }));
  return arrays;
}

template <class S>
struct MultiobjectiveFit {
  Array<S> x;
  Array<double> costs;

  void describe(Fields& fields) {
    fields.add("x", x);
    fields.add("costs", costs);
  }
};

// `several` says whether the first y is a matrix.
template <class S>
MultiobjectiveFit<S> multiobjective(const std::vector<Objective<S>>& objectives, bool several) {
  const Objective<S>& first = objectives.at(0);
  const Sides sides{several, first.y.cols};
  MultiobjectiveFit<S> fit;
  fit.costs = sides.array<double>(Index(objectives.size()));
  fit.x = sides.array<S>(first.A.cols);
  raise_unless_ok(compute(
      [&] { return compiled::multiobjective(objectives, fit.x.matrix(), fit.costs.data()); }));
  return fit;
}

struct NnlsFit {
  Array<double> x;
  PerSide rss;

  void describe(Fields& fields) {
    fields.add("x", x);
    fields.add("rss", rss);
  }
};

WithAmbiguous<NnlsFit> nnls(MatrixView<const double> A, const RightSides<double>& y) {
  WithAmbiguous<NnlsFit> found;
  NnlsFit& fit = found.answer;
  fit.x = y.sides.array<double>(A.cols);
  fit.rss.allocate(y.sides);
  raise_unless_ok(compute(qr_operations(A) * double(y.cols), [&] {
    return compiled::nnls(A, y, fit.x.matrix(), fit.rss.data(), &found.ambiguous);
  }));
  return found;
}

}  // namespace

void bind_regularised(Scope& module) {
  module.define_enum<MuRule>("MuRule", {{"gcv", MuRule::gcv},
                                        {"loo", MuRule::loo},
                                        {"lcurve", MuRule::lcurve},
                                        {"gcv_global", MuRule::gcv_global},
                                        {"loo_global", MuRule::loo_global},
                                        {"lcurve_global", MuRule::lcurve_global}});
  module.define("ridge", {"A", "y", "mu"}, ridge<double>, ridge<Complex>);
  module.define_object(
      "ridge_shortcut", new_shortcut<ridge_shortcut, 4>(),
      "def ridge_shortcut(A: object, y: object, mu: object, kind: type, /) -> Any: ...");
  module.define("tradeoff", {"A", "y", "mu"}, tradeoff<double>, tradeoff<Complex>);
  module.define("multiobjective", {"objectives", "several"}, multiobjective<double>,
                multiobjective<Complex>);
  module.define("nnls", {"A", "y"}, nnls);
}

}  // namespace orthofit::bindings
