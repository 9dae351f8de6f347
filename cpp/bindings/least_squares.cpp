// lstsq and its stacks, and projections.
#include "common/brief_problem.hpp"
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
}

}  // namespace orthofit::bindings
