// lstsq and its stacks, projections, the reusable QR, and regularised and nonnegative least
// squares.
#include "common/linear.hpp"
#include "common/shortcut.hpp"
#include "topics.hpp"

namespace orthofit::bindings {

// ---- Options.

template <>
struct Convert<HermitianView> : AnnotatedAsArray {
  static bool read(py::handle source, HermitianView& matrix) {
    if (is_array_of<Complex>(source)) {
      return Convert<MatrixView<const Complex>>::read(source, matrix.complex);
    }
    return Convert<MatrixView<const double>>::read(source, matrix.real);
  }
};

void describe(Fields& fields, LinearConstraints& constraints) {
  fields.option("lower", constraints.lower);
  fields.option("upper", constraints.upper);
  fields.option("C", constraints.C);
  fields.option("d", constraints.d);
}

// One problem and a stack have options of the same names, though not all of the same types.
template <class Options>
void add_lstsq_options(Fields& fields, Options& options) {
  fields.option("weights", options.weights);
  fields.option("weight_matrix", options.weight_matrix);
  fields.option("cov", options.cov);
  fields.option("rcond", options.rcond);
  fields.option("scale_columns", options.scale_columns);
  fields.option("constraints", options.constraints);
}

void describe(Fields& fields, LstsqOptions& options) { add_lstsq_options(fields, options); }

template <class S>
void describe(Fields& fields, compiled::LstsqStack<S>& stack) {
  add_lstsq_options(fields, stack);
  fields.option("groups", stack.groups);
}

void describe(Fields& fields, PinvOptions& options) {
  fields.include<LstsqOptions>(options);
  fields.option("mu", options.mu);
}

template <class S>
void describe(Fields& fields, compiled::QrFactors<const S>& factors) {
  fields.add("Q", factors.Q);
  fields.add("R", factors.R);
  fields.option("R_pinv", factors.R_pinv);
  fields.add("rank", factors.rank);
  fields.include(factors.options);
}

template <class S>
void describe(Fields& fields, Objective<S>& objective) {
  fields.add("A", objective.A);
  fields.add("y", objective.y);
  fields.add("mu", objective.mu);
}

namespace {

// ---- lstsq.

template <class S>
WithAmbiguous<LstsqFit<S>> lstsq(MatrixView<const S> A, const RightSides<S>& y,
                                 const LstsqOptions& options) {
  WithAmbiguous<LstsqFit<S>> found;
  LstsqFit<S>& fit = found.answer;
  fit.allocate(y.sides, A.cols);
  const auto solve = [&] {
    return compiled::lstsq(A, y, options, fit.x.matrix(), fit.rss.data(), &found.ambiguous);
  };
  const bool may_be_long = options.weight_matrix || options.cov || options.constraints;
  fit.summary = may_be_long ? compute(solve) : compute(qr_operations(A, y.cols), solve);
  raise_unless_ok(fit.summary);
  return found;
}

// The first two arguments of a shortcut.
struct BriefProblem {
  MatrixView<const double> A;
  RightSides<double> y;
};

// Nothing unless A is a plain matrix and y a plain vector. Nor if the work is long enough to be
// interrupted, because a shortcut would drop the exception.
std::optional<BriefProblem> brief_problem(PyObject* const* arguments) {
  if (!is_plain_array(arguments[0], 2) || !is_plain_array(arguments[1], 1)) return {};
  const MatrixView<const double> A = matrix_of<const double>(arguments[0]);
  if (qr_operations(A, 1) >= kBriefWork) return {};
  return BriefProblem{A, {matrix_of<const double>(arguments[1]), Sides()}};
}

// Takes (A, y, weights or None, the class of the result). It declines a problem that needs a
// warning.
py::object lstsq_shortcut(PyObject*, PyObject* const* arguments) {
  const std::optional<BriefProblem> problem = brief_problem(arguments);
  const bool has_weights = arguments[2] != Py_None;
  if (!problem || (has_weights && !is_plain_array(arguments[2], 1))) return {};
  LstsqOptions options;
  if (has_weights) options.weights = vector_of<const double>(arguments[2]);
  WithAmbiguous<LstsqFit<double>> found = lstsq(problem->A, problem->y, options);
  if (!found.ambiguous.empty()) return {};
  return instance_with(py::reinterpret_borrow<py::object>(arguments[3]),
                       Convert<LstsqFit<double>>::write(found.answer));
}

// Where A or y is in single precision. `several` says whether y is a matrix.
WithAmbiguous<LstsqFit<double>> lstsq_single(const RealView& A, const RealView& y, bool several,
                                             const LstsqOptions& options) {
  WithAmbiguous<LstsqFit<double>> found;
  LstsqFit<double>& fit = found.answer;
  fit.allocate({several, y.cols()}, A.cols());
  fit.summary = compute([&] {
    return compiled::lstsq(A, y, options, fit.x.matrix(), fit.rss.data(), &found.ambiguous);
  });
  raise_unless_ok(fit.summary);
  return found;
}

template <class S>
struct LstsqStackFit {
  Array<S> x;
  Array<double> rss;
  Array<Index> rank;
  Array<Status> status;

  void describe(Fields& fields) {
    fields.add("x", x);
    fields.add("rss", rss);
    fields.add("rank", rank);
    fields.add("status", status);
  }
};

// `stack` arrives with only its options set.
template <class S>
WithAmbiguousMask<LstsqStackFit<S>> lstsq_stack(const DataStack<S>& A, const DataStack<S>& y,
                                                compiled::LstsqStack<S> stack,
                                                const StackOptions& options) {
  const Index count = A.count();
  const Index n = A.cols(), k = y.cols();
  WithAmbiguousMask<LstsqStackFit<S>> found;
  LstsqStackFit<S>& fit = found.answer;
  fit.x = Array<S>::empty({count, n, k});
  fit.rss = Array<double>::empty({count, k});
  fit.rank = Array<Index>::empty({count});
  fit.status = Array<Status>::empty({count});
  found.ambiguous = Array<bool>::full({count, n}, false);

  stack.A = A.full;
  stack.y = y.full;
  stack.single_A = A.single;
  stack.single_y = y.single;
  stack.x = fit.x.data();
  stack.rss = fit.rss.data();
  stack.rank = fit.rank.data();
  stack.status = fit.status.data();
  stack.ambiguous = found.ambiguous.data();
  raise_unless_ok(compute([&] { return compiled::lstsq(stack, options); }));
  return found;
}

// ---- Projections.

template <class S>
struct LeastNormFit {
  Array<S> x, multipliers;
  LstsqSummary summary;

  void describe(Fields& fields) {
    fields.add("x", x);
    fields.add("multipliers", multipliers);
    fields.add("rank", summary.rank);
  }
};

template <class S>
WithAmbiguous<LeastNormFit<S>> least_norm(MatrixView<const S> A, const RightSides<S>& y,
                                          const RankOptions& options) {
  // The Python layer keeps a copy of A, for the kernel.
  require_memory("least_norm", sizeof(S) * double(A.rows) * double(A.cols));
  WithAmbiguous<LeastNormFit<S>> found;
  LeastNormFit<S>& fit = found.answer;
  fit.x = y.sides.template array<S>(A.cols);
  fit.multipliers = y.sides.template array<S>(A.rows);
  fit.summary = compute(qr_operations(A, y.cols), [&] {
    return compiled::least_norm(A, y, fit.x.matrix(), fit.multipliers.matrix(), options,
                                &found.ambiguous);
  });
  raise_unless_ok(fit.summary);
  return found;
}

template <class S>
Array<S> kernel_basis(MatrixView<const S> A, Index rank, const RankOptions& options) {
  Array<S> basis = Array<S>::empty({A.cols, A.cols - rank});
  compute(qr_operations(A), [&] { compiled::kernel(A, basis.matrix(), options); });
  return basis;
}

template <class S>
WithAmbiguous<Array<S>> pinv(MatrixView<const S> A, const PinvOptions& options) {
  WithAmbiguous<Array<S>> found;
  found.answer = Array<S>::empty({A.cols, A.rows});
  raise_unless_ok(compute(qr_operations(A.transposed(), A.cols), [&] {
    return compiled::pinv(A, options, found.answer.matrix(), &found.ambiguous);
  }));
  return found;
}

template <class S>
WithAmbiguousMask<Array<S>> pinv_stack(StackView<const S> A, const PinvOptions& options,
                                       const StackOptions& stack_options) {
  WithAmbiguousMask<Array<S>> found;
  found.answer = Array<S>::empty({A.count, A.first.cols, A.first.rows});
  found.ambiguous = Array<bool>::full({A.count, A.first.cols}, false);
  const auto status = Array<Status>::empty({A.count});
  const compiled::PinvStack<S> stack{A, found.answer.data(), status.data(), found.ambiguous.data()};
  raise_unless_ok(compute([&] { return compiled::pinv(stack, options, stack_options); }));
  return found;
}

template <class S>
WithAmbiguous<Array<S>> project(MatrixView<const S> A, const RightSides<S>& y,
                                const LstsqOptions& options) {
  WithAmbiguous<Array<S>> found;
  found.answer = y.sides.template array<S>(A.rows);
  const double operations = qr_operations(A.transposed(), A.cols) + qr_operations(A, y.cols);
  raise_unless_ok(compute(operations, [&] {
    return compiled::project(A, y, options, found.answer.matrix(), &found.ambiguous);
  }));
  return found;
}

// ---- The reusable QR factorisation.

template <class S>
struct QrFactorisation {
  Array<S> Q_transposed;  // so that the columns of Q are contiguous
  Array<S> R;
  std::optional<Array<S>> R_pinv;  // only if rank < n
  Index rank = 0;

  void describe(Fields& fields) {
    fields.add("Q_transposed", Q_transposed);
    fields.add("R", R);
    fields.add("R_pinv", R_pinv);
    fields.add("rank", rank);
  }
};

template <class S>
WithAmbiguous<QrFactorisation<S>> qr(MatrixView<const S> A, const RankOptions& options) {
  const Index p = std::min(A.rows, A.cols);
  WithAmbiguous<QrFactorisation<S>> found;
  QrFactorisation<S>& arrays = found.answer;
  arrays.Q_transposed = Array<S>::empty({p, A.rows});
  arrays.R = Array<S>::empty({p, A.cols});
  arrays.R_pinv = Array<S>::empty({A.cols, p});

  compiled::QrFactors<S> factors;
  factors.Q = arrays.Q_transposed.matrix().transposed();
  factors.R = arrays.R.matrix();
  factors.R_pinv = arrays.R_pinv->matrix();
  factors.options = options;
  raise_unless_ok(
      compute(qr_operations(A), [&] { return compiled::qr(A, factors, &found.ambiguous); }));
  arrays.rank = factors.rank;
  if (factors.rank == A.cols) arrays.R_pinv.reset();
  return found;
}

// Of a product with Q and a solve with R.
template <class S>
double solve_operations(const compiled::QrFactors<const S>& factors, const RightSides<S>& y) {
  const Index n = factors.R.cols;
  return double(y.rows + n) * double(n * y.cols);
}

template <class S>
Array<S> qr_solve(const compiled::QrFactors<const S>& factors, const RightSides<S>& y) {
  Array<S> x = y.sides.template array<S>(factors.R.cols);
  raise_unless_ok(compute(solve_operations(factors, y),
                          [&] { return compiled::qr_solve(factors, y, x.matrix()); }));
  return x;
}

template <class S>
Array<S> qr_project(const compiled::QrFactors<const S>& factors, const RightSides<S>& y) {
  Array<S> projection = y.sides.template array<S>(factors.Q.rows);
  raise_unless_ok(compute(solve_operations(factors, y),
                          [&] { return compiled::qr_project(factors, y, projection.matrix()); }));
  return projection;
}

template <class S>
struct NestedFits {
  Array<S> x;
  Array<double> rss;

  void describe(Fields& fields) {
    fields.add("x", x);
    fields.add("rss", rss);
  }
};

template <class S>
NestedFits<S> qr_nested(const compiled::QrFactors<const S>& factors, const RightSides<S>& y) {
  const Index n = factors.R.cols;
  NestedFits<S> fits;
  fits.x = y.sides.template array<S>(n, n);
  fits.rss = y.sides.template array<double>(n);
  raise_unless_ok(
      compute([&] { return compiled::qr_nested(factors, y, fits.x.data(), fits.rss.data()); }));
  return fits;
}

// ---- More objectives, and signs.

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

void bind_least_squares(Scope& module) {
  module.define("lstsq", {"A", "y"}, lstsq<double>, lstsq<Complex>);
  module.define_object(
      "lstsq_shortcut", new_shortcut<lstsq_shortcut, 4>(),
      "def lstsq_shortcut(A: object, y: object, weights: object, kind: type, /) -> Any: ...");
  module.define("lstsq_single", {"A", "y", "several"}, lstsq_single);
  module.define("lstsq_stack", {"A", "y"}, lstsq_stack<double>, lstsq_stack<Complex>);

  module.define("least_norm", {"A", "y"}, least_norm<double>, least_norm<Complex>);
  module.define("kernel_basis", {"A", "rank"}, kernel_basis<double>, kernel_basis<Complex>);
  module.define("pinv", {"A"}, pinv<double>, pinv<Complex>);
  module.define("pinv_stack", {"A"}, pinv_stack<double>, pinv_stack<Complex>);
  module.define("project", {"A", "y"}, project<double>, project<Complex>);

  module.define("qr", {"A"}, qr<double>, qr<Complex>);
  module.define("qr_solve", {"factors", "y"}, qr_solve<double>, qr_solve<Complex>);
  module.define("qr_project", {"factors", "y"}, qr_project<double>, qr_project<Complex>);
  module.define("qr_nested", {"factors", "y"}, qr_nested<double>, qr_nested<Complex>);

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
