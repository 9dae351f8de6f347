// tls, its stacks and corrections, and fit_line.
#include "common/groups.hpp"
#include "common/linear.hpp"
#include "topics.hpp"

namespace orthofit::bindings {

void describe(Fields& fields, LineOptions& options) {
  fields.option("x_weights", options.x_weights);
  fields.option("y_weights", options.y_weights);
  fields.option("correlation", options.correlation);
  fields.option("first_order", options.first_order);
  fields.option("drop_missing", options.drop_missing);
  fields.option("robust", options.robust);
}

namespace {

// Rough counts of operations, which decide only whether the GIL is released: those of an SVD of
// order c, over c^3, and those of a whole line fit for each point.
constexpr double kSvdOperations = 50;
constexpr double kLineOperations = 300;

template <class S>
WithAmbiguous<TlsFit<S>> tls(MatrixView<const S> A, const RightSides<S>& y,
                             const TlsOptions& options) {
  WithAmbiguous<TlsFit<S>> found;
  TlsFit<S>& fit = found.answer;
  fit.allocate(y.sides, A.rows, A.cols, options);
  const double columns = double(A.cols + y.cols);
  const double operations =
      augmented_qr_operations(A, y) + kSvdOperations * columns * columns * columns;
  fit.summary = compute(operations, [&] {
    return compiled::tls(A, y, options, fit.x.matrix(), fit.singular_values.data(),
                         &found.ambiguous, fit.triangle());
  });
  raise_unless_ok(fit.summary);
  return found;
}

template <class S>
struct TlsStackFit {
  Array<S> x;
  Array<double> cost, singular_values;
  Array<bool> unique;
  Array<Status> status;
  std::optional<Array<S>> R;

  void describe(Fields& fields) {
    fields.add("x", x);
    fields.add("cost", cost);
    fields.add("unique", unique);
    fields.add("singular_values", singular_values);
    fields.add("status", status);
    fields.add("_R", R);
  }
};

template <class S>
WithAmbiguousMask<TlsStackFit<S>> tls_stack(StackView<const S> A, StackView<const S> y,
                                            const TlsOptions& options,
                                            const StackOptions& stack_options, GroupsOption by) {
  const Index n = A.first.cols, k = y.first.cols;
  WithAmbiguousMask<TlsStackFit<S>> found;
  TlsStackFit<S>& fit = found.answer;
  fit.x = Array<S>::empty({A.count, n, k});
  fit.cost = Array<double>::empty({A.count});
  fit.singular_values = Array<double>::empty({A.count, noisy_column_count(n, k, options)});
  fit.unique = Array<bool>::empty({A.count});
  fit.status = Array<Status>::empty({A.count});
  found.ambiguous = Array<bool>::full({A.count, n}, false);

  compiled::TlsStack<S> stack;
  stack.A = A;
  stack.y = y;
  stack.x = fit.x.data();
  stack.cost = fit.cost.data();
  stack.singular_values = fit.singular_values.data();
  stack.unique = fit.unique.data();
  stack.status = fit.status.data();
  stack.ambiguous = found.ambiguous.data();
  stack.groups = by.groups;
  if (A.first.rows > n) {
    // A group may have too few rows to write its own.
    fit.R = by.groups ? Array<S>::full({A.count, n, n}, 0) : Array<S>::empty({A.count, n, n});
    stack.R = fit.R->data();
  }
  raise_unless_ok(compute([&] { return compiled::tls(stack, options, stack_options); }));
  return found;
}

// The three stacks have the same length.
template <class S>
Array<S> tls_correction(StackView<const S> A, StackView<const S> y, StackView<const S> x,
                        const TlsOptions& options) {
  const Index m = A.first.rows;
  const Index columns = A.first.cols + y.first.cols;
  Array<S> corrections = Array<S>::empty({A.count, m, columns});
  compute([&] {
    for (Index i = 0; i < A.count; ++i) {
      compiled::tls_correction(A[i], y[i], x[i], options, corrections.data() + i * m * columns);
    }
  });
  return corrections;
}

// Each argument has a part for each problem.
template <class S>
Array<double> tls_errors(StackView<const S> R, StackView<const S> x, VectorView<const double> cost,
                         VectorView<const Index> rows, const TlsOptions& options) {
  const Index n = x.first.rows, k = x.first.cols;
  Array<double> errors = Array<double>::empty({x.count, n, k});
  compute([&] {
    for (Index i = 0; i < x.count; ++i) {
      compiled::tls_errors<S>({R[i], x[i], cost[i], rows[i]}, options,
                              {errors.data() + i * n * k, n, k, k, 1});
    }
  });
  return errors;
}

struct FittedLine {
  LineFit summary;
  Array<double> std_errors, covariance, residuals;

  void describe(Fields& fields) {
    fields.add("intercept", summary.intercept);
    fields.add("slope", summary.slope);
    fields.add("stderr", std_errors);
    fields.add("covariance", covariance);
    fields.add("cost", summary.cost);
    fields.add("residuals", residuals);
    fields.include(summary.robust);
  }
};

FittedLine fit_line(VectorView<const double> x, VectorView<const double> y,
                    const LineOptions& options) {
  FittedLine line;
  line.residuals = Array<double>::empty({x.size});
  const auto solve = [&] { return compiled::fit_line(x, y, options, line.residuals.data()); };
  line.summary = options.robust.is_robust() ? compute(solve)
                                            : compute(kLineOperations * double(y.size), solve);
  raise_unless_ok(line.summary);
  line.std_errors = Array<double>::copied({2}, line.summary.std_errors.data());
  line.covariance = Array<double>::copied({2, 2}, line.summary.covariance.data());
  return line;
}

// The fields that have an entry for each line.
struct LineArrays {
  Array<double> intercept, slope, std_errors, covariance, cost;
  std::optional<Array<double>> sigma;
  Array<Status> status;

  void fill(const std::vector<LineFit>& lines, bool is_robust) {
    const Index count = Index(lines.size());
    for (Array<double>* numbers : {&intercept, &slope, &cost})
      *numbers = Array<double>::empty({count});
    std_errors = Array<double>::empty({count, 2});
    covariance = Array<double>::empty({count, 2, 2});
    if (is_robust) sigma = Array<double>::empty({count});
    for (Index i = 0; i < count; ++i) {
      const LineFit& line = lines[i];
      intercept.data()[i] = line.intercept;
      slope.data()[i] = line.slope;
      cost.data()[i] = line.cost;
      std::copy(line.std_errors.begin(), line.std_errors.end(), std_errors.data() + 2 * i);
      std::copy(line.covariance.begin(), line.covariance.end(), covariance.data() + 4 * i);
      if (sigma) sigma->data()[i] = line.robust.sigma.value_or(NAN);
    }
  }

  void describe(Fields& fields) {
    fields.add("intercept", intercept);
    fields.add("slope", slope);
    fields.add("stderr", std_errors);
    fields.add("covariance", covariance);
    fields.add("cost", cost);
    fields.add("sigma", sigma);
    fields.add("status", status);
  }
};

struct FittedLines {
  LineArrays lines;
  Array<double> residuals;
  std::optional<Array<bool>> inliers;

  void describe(Fields& fields) {
    fields.add("lines", lines);
    fields.add("residuals", residuals);
    fields.add("inliers", inliers);
  }
};

FittedLines fit_line_stack(VectorView<const double> x, VectorView<const double> y,
                           const LineOptions& options, const StackOptions& stack_options,
                           GroupsOption by) {
  std::vector<LineFit> lines(by.groups ? by.groups->count() : 1);
  FittedLines found;
  found.lines.status = Array<Status>::empty({Index(lines.size())});
  found.residuals = Array<double>::empty({x.size});
  compiled::LineStack stack{
      x, y, by.groups, lines.data(), found.lines.status.data(), found.residuals.vector(), {}};
  if (options.robust.is_robust()) {
    found.inliers = Array<bool>::empty({x.size});
    stack.inliers = found.inliers->vector();
  }
  raise_unless_ok(compute([&] { return compiled::fit_line(stack, options, stack_options); }));
  found.lines.fill(lines, options.robust.is_robust());
  return found;
}

}  // namespace

void bind_total_least_squares(Scope& module) {
  module.define("tls", {"A", "y"}, tls<double>, tls<Complex>);
  module.define("tls_stack", {"A", "y"}, tls_stack<double>, tls_stack<Complex>);
  module.define("tls_correction", {"A", "y", "x"}, tls_correction<double>, tls_correction<Complex>);
  module.define("tls_errors", {"R", "x", "cost", "rows"}, tls_errors<double>, tls_errors<Complex>);
  module.declare_keywords<LineOptions>();
  module.define("fit_line", {"x", "y"}, fit_line);
  module.define("fit_line_stack", {"x", "y"}, fit_line_stack);
}

}  // namespace orthofit::bindings
