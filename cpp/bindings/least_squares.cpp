#include "orthofit/compiled/least_squares.hpp"

#include "linear.hpp"
#include "orthofit/compiled/projections.hpp"
#include "shortcut.hpp"

namespace orthofit::bindings {
namespace {

// From (weights, weight_matrix, cov, rcond, scale_columns), whose matrices are of the data's type.
template <class S>
LstsqOptions options_of(const py::tuple& given) {
  return {vector_of<double>(given[0]), given[3].cast<std::optional<double>>(),
          matrix_of<S>(given[1]), matrix_of<S>(given[2]), given[4].cast<bool>()};
}

// Returns (x, rss, rank).
template <class S>
py::tuple solve(py::handle A, py::handle y, const LstsqOptions& options,
                AmbiguousColumns& ambiguous) {
  const MatrixView<const S> a = matrix_of<S>(A), b = matrix_of<S>(y);
  const Sides sides(y);
  Array<S> x = sides.array<S>(a.cols);
  PerSide rss(sides);
  const MatrixView<S> solution = output(x);
  const LstsqSummary summary =
      compute([&] { return compiled::lstsq(a, b, options, solution, rss.data(), &ambiguous); },
              options.weight_matrix || options.cov ? 1e9 : work(a, b));
  raise_unless_ok(summary);
  return py::make_tuple(x, rss.object(), summary.rank);
}

// Returns (what answer(scalar, ambiguous) returns, the ambiguous columns).
template <class Answer>
py::tuple with_ambiguous(py::handle A, const Answer& answer) {
  AmbiguousColumns ambiguous;
  const py::object found =
      by_scalar(A, [&](auto scalar) -> py::object { return answer(scalar, ambiguous); });
  return py::make_tuple(found, ambiguous);
}

py::tuple lstsq_one(py::handle A, py::handle y, py::handle weights, std::optional<double> rcond,
                    bool scale_columns) {
  const LstsqOptions options{vector_of<double>(weights), rcond, {}, {}, scale_columns};
  return with_ambiguous(A, [&](auto scalar, AmbiguousColumns& ambiguous) {
    return solve<decltype(scalar)>(A, y, options, ambiguous);
  });
}

// Takes (A, y), if the work is too short to release the GIL for. The general way does the warning.
py::object lstsq_plain(PyObject*, PyObject* const* given) {
  if (!is_plain_array(given[0], 2) || !is_plain_array(given[1], 1)) return {};
  if (work(matrix_of<double>(given[0]), matrix_of<double>(given[1])) >= kBriefWork) return {};
  AmbiguousColumns ambiguous;
  py::object found = solve<double>(given[0], given[1], {}, ambiguous);
  if (!ambiguous.empty()) return {};
  return found;
}

py::tuple lstsq_whitened(py::handle A, py::handle y, const py::tuple& given) {
  return with_ambiguous(A, [&](auto scalar, AmbiguousColumns& ambiguous) {
    using S = decltype(scalar);
    return solve<S>(A, y, options_of<S>(given), ambiguous);
  });
}

template <class S>
StackView<const S> optional_stack(py::handle array) {
  return array.is_none() ? StackView<const S>{} : stack_of<S>(array);
}

// A is (count, m, n) and y (count, m, k). Returns (x, rss, rank, status, a mask of the ambiguous
// columns).
py::tuple lstsq_stack(py::handle A, py::handle y, py::handle weights, std::optional<double> rcond,
                      py::handle weight_matrix, py::handle cov, bool scale_columns,
                      bool continue_on_failure, std::vector<Index> shape) {
  return by_scalar(A, [&](auto scalar) -> py::tuple {
    using S = decltype(scalar);
    const StackView<const S> a = stack_of<S>(A), b = stack_of<S>(y);
    Array<S> x = new_array<S>({a.count, a.first.cols, b.first.cols});
    Array<double> rss = new_array<double>({a.count, b.first.cols});
    Array<Index> rank = new_array<Index>({a.count});
    Array<int> status = new_array<int>({a.count});
    Array<bool> ambiguous = new_array<bool>({a.count, a.first.cols});
    std::fill_n(ambiguous.mutable_data(), ambiguous.size(), false);
    const compiled::LstsqStack<S> stack{a,
                                        b,
                                        matrix_of<double>(weights),
                                        rcond,
                                        x.mutable_data(),
                                        rss.mutable_data(),
                                        rank.mutable_data(),
                                        reinterpret_cast<Status*>(status.mutable_data()),
                                        optional_stack<S>(weight_matrix),
                                        optional_stack<S>(cov),
                                        scale_columns,
                                        ambiguous.mutable_data()};
    raise_unless_ok(compute([&] { return compiled::lstsq(stack, {continue_on_failure, shape}); }));
    return py::make_tuple(x, rss, rank, status, ambiguous);
  });
}

// The array, once fill(its view) has given a good outcome.
template <class S, class Fill>
py::object filled(Array<S> array, double operations, const Fill& fill) {
  const MatrixView<S> to = output(array);
  raise_unless_ok(compute([&] { return fill(to); }, operations));
  return std::move(array);
}

// Finds (x, multipliers, rank).
py::tuple least_norm(py::handle A, py::handle y, bool scale_columns) {
  return with_ambiguous(A, [&](auto scalar, AmbiguousColumns& ambiguous) {
    using S = decltype(scalar);
    const MatrixView<const S> a = matrix_of<S>(A), b = matrix_of<S>(y);
    Array<S> x = Sides(y).array<S>(a.cols), multipliers = Sides(y).array<S>(a.rows);
    const LstsqSummary summary = compute(
        [&, to = output(x), lagrange = output(multipliers)] {
          return compiled::least_norm(a, b, to, lagrange, {scale_columns}, &ambiguous);
        },
        work(a, b));
    raise_unless_ok(summary);
    return py::make_tuple(x, multipliers, summary.rank);
  });
}

py::object kernel(py::handle A, Index rank, bool scale_columns) {
  return by_scalar(A, [&](auto scalar) {
    using S = decltype(scalar);
    const MatrixView<const S> a = matrix_of<S>(A);
    return filled(new_array<S>({a.cols, a.cols - rank}), work(a, {}), [&](MatrixView<S> to) {
      return compiled::kernel(a, to, {scale_columns}), Outcome();
    });
  });
}

py::tuple pinv(py::handle A, const py::tuple& given, double mu) {
  return with_ambiguous(A, [&](auto scalar, AmbiguousColumns& ambiguous) {
    using S = decltype(scalar);
    const MatrixView<const S> a = matrix_of<S>(A);
    const PinvOptions options{options_of<S>(given), mu};
    return filled(new_array<S>({a.cols, a.rows}), work(a.transposed(), a),
                  [&](MatrixView<S> to) { return compiled::pinv(a, options, to, &ambiguous); });
  });
}

py::tuple project(py::handle A, py::handle y, const py::tuple& given) {
  return with_ambiguous(A, [&](auto scalar, AmbiguousColumns& ambiguous) {
    using S = decltype(scalar);
    const MatrixView<const S> a = matrix_of<S>(A), b = matrix_of<S>(y);
    const LstsqOptions options = options_of<S>(given);
    return filled(
        Sides(y).array<S>(a.rows), work(a.transposed(), a) + work(a, b),
        [&](MatrixView<S> to) { return compiled::project(a, b, options, to, &ambiguous); });
  });
}

// Finds (Q, R, the pseudo-inverse of R or None, rank).
py::tuple qr(py::handle A, bool scale_columns) {
  return with_ambiguous(A, [&](auto scalar, AmbiguousColumns& ambiguous) {
    using S = decltype(scalar);
    const MatrixView<const S> a = matrix_of<S>(A);
    const Index p = std::min(a.rows, a.cols);
    Array<S> by_columns = new_array<S>({p, a.rows}), R = new_array<S>({p, a.cols}),
             inverse = new_array<S>({a.cols, p});
    compiled::QrFactors<S> factors{
        output(by_columns).transposed(), output(R), output(inverse), 0, {scale_columns}};
    raise_unless_ok(compute([&] { return compiled::qr(a, factors, &ambiguous); }, work(a, {})));
    return py::make_tuple(by_columns.attr("T"), R,
                          factors.rank < a.cols ? py::object(inverse) : py::none(), factors.rank);
  });
}

// From what qr finds, and its scale_columns. The task is 0 to solve, 1 to project, and 2 for the
// nested (x, rss).
py::object use_qr(const py::tuple& given, py::handle y, int task) {
  return by_scalar(y, [&](auto scalar) -> py::object {
    using S = decltype(scalar);
    const compiled::QrFactors<const S> f{matrix_of<S>(given[0]),
                                         matrix_of<S>(given[1]),
                                         matrix_of<S>(given[2]),
                                         given[3].cast<Index>(),
                                         {given[4].cast<bool>()}};
    const MatrixView<const S> b = matrix_of<S>(y);
    const Sides sides(y);
    const Index n = f.R.cols;
    if (task < 2) {
      return filled(sides.array<S>(task ? f.Q.rows : n), double(b.rows + n) * double(n * b.cols),
                    [&](MatrixView<S> to) {
                      return task ? compiled::qr_project(f, b, to) : compiled::qr_solve(f, b, to);
                    });
    }
    Array<S> x = sides.array<S>(n, n);
    Array<double> rss = sides.array<double>(n);
    raise_unless_ok(compute([&, to = x.mutable_data(), costs = rss.mutable_data()] {
      return compiled::qr_nested(f, b, to, costs);
    }));
    return py::make_tuple(x, rss);
  });
}

py::tuple ridge(py::handle A, py::handle y, py::handle B, py::handle z, py::handle weights,
                py::handle given) {
  return by_scalar(A, [&](auto scalar) {
    using S = decltype(scalar);
    const MatrixView<const S> a = matrix_of<S>(A), b = matrix_of<S>(y);
    const RidgeOptions<S> options{matrix_of<S>(B), matrix_of<S>(z), vector_of<double>(weights)};
    const Mu mu = mu_of(given);
    return ridge_fields<S>(Sides(y), a.cols, work(a, b) + work(options.B, b),
                           [&](MatrixView<S> x, double* j1, double* j2) {
                             return compiled::ridge(a, b, mu, options, x, j1, j2);
                           });
  });
}

// Returns (mu, x, j1, j2).
py::tuple tradeoff(py::handle A, py::handle y, py::handle B, py::handle z, py::handle weights,
                   py::handle mu, Index size) {
  return by_scalar(A, [&](auto scalar) -> py::tuple {
    using S = decltype(scalar);
    const MatrixView<const S> a = matrix_of<S>(A), b = matrix_of<S>(y);
    const RidgeOptions<S> options{matrix_of<S>(B), matrix_of<S>(z), vector_of<double>(weights)};
    const VectorView<const double> given = vector_of<double>(mu);
    const Sides sides(y);
    Array<S> x = sides.array<S>(size, a.cols);
    Array<double> all = new_array<double>({size}), j1 = sides.array<double>(size),
                  j2 = sides.array<double>(size);
    const compiled::Curve<S> curve{size, all.mutable_data(), x.mutable_data(), j1.mutable_data(),
                                   j2.mutable_data()};
    raise_unless_ok(compute([&] { return compiled::tradeoff(a, b, given, options, curve); }));
    return py::make_tuple(all, x, j1, j2);
  });
}

// From a list of (A, y, mu), which is not empty. Returns (x, costs).
py::tuple multiobjective(const py::list& given) {
  const py::tuple first = given[0];
  return by_scalar(first[0], [&](auto scalar) -> py::tuple {
    using S = decltype(scalar);
    std::vector<Objective<S>> objectives;
    for (const py::handle item : given) {
      const auto parts = item.cast<py::tuple>();
      objectives.push_back(
          {matrix_of<S>(parts[0]), matrix_of<S>(parts[1]), parts[2].cast<double>()});
    }
    const Sides sides(first[1]);
    Array<double> costs = sides.array<double>(Index(objectives.size()));
    const py::object x = filled(sides.array<S>(objectives[0].A.cols), 1e9,
                                [&, to = costs.mutable_data()](MatrixView<S> solution) {
                                  return compiled::multiobjective(objectives, solution, to);
                                });
    return py::make_tuple(x, costs);
  });
}

// Returns (x, rss, the ambiguous columns).
py::tuple nnls(py::handle A, py::handle y) {
  const MatrixView<const double> a = matrix_of<double>(A), b = matrix_of<double>(y);
  const Sides sides(y);
  PerSide rss(sides);
  AmbiguousColumns ambiguous;
  const py::object x = filled(
      sides.array<double>(a.cols), work(a, {}) * double(b.cols),
      [&](MatrixView<double> to) { return compiled::nnls(a, b, to, rss.data(), &ambiguous); });
  return py::make_tuple(x, rss.object(), ambiguous);
}

const Topic topic([](py::module_& module) {
  module.def("lstsq", lstsq_one);
  module.attr("lstsq_plain") = shortcut<lstsq_plain, 2>();
  module.def("lstsq_whitened", lstsq_whitened);
  module.def("lstsq_stack", lstsq_stack);
  module.def("least_norm", least_norm);
  module.def("pinv", pinv);
  module.def("project", project);
  module.def("qr", qr);
  module.def("use_qr", use_qr);
  module.def("ridge", ridge);
  module.def("tradeoff", tradeoff);
  module.def("multiobjective", multiobjective);
  module.def("nnls", nnls);
  module.def("kernel_basis", kernel);
});

}  // namespace
}  // namespace orthofit::bindings
