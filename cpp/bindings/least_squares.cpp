#include "orthofit/compiled/least_squares.hpp"

#include "bindings.hpp"

namespace orthofit::bindings {
namespace {

// Returns (x, rss, rank).
py::tuple lstsq_one(py::handle A, py::handle y, py::handle weights, std::optional<double> rcond) {
  return by_scalar(A, [&](auto scalar) -> py::tuple {
    using S = decltype(scalar);
    const MatrixView<const S> a = matrix_of<S>(A), b = matrix_of<S>(y);
    const bool several = fields_of(y).nd == 2;
    Array<S> x = several ? new_array<S>({a.cols, b.cols}) : new_array<S>({a.cols});
    double single = 0, *rss = &single;
    py::object all;
    if (several) {
      Array<double> array = new_array<double>({b.cols});
      rss = array.mutable_data(), all = std::move(array);
    }
    const LstsqOptions options{vector_of<double>(weights), rcond};
    const MatrixView<S> solution = output(x);
    const LstsqSummary summary =
        compute([&] { return compiled::lstsq(a, b, options, solution, rss); },
                double(a.rows) * double(a.cols) * double(a.cols + b.cols));
    raise_unless_ok(summary);
    return py::make_tuple(x, several ? all : py::float_(single), summary.rank);
  });
}

// A is (count, m, n) and y (count, m, k). Returns (x, rss, rank, status).
py::tuple lstsq_stack(py::handle A, py::handle y, py::handle weights, std::optional<double> rcond,
                      bool continue_on_failure, std::vector<Index> shape) {
  return by_scalar(A, [&](auto scalar) -> py::tuple {
    using S = decltype(scalar);
    const StackView<const S> a = stack_of<S>(A), b = stack_of<S>(y);
    Array<S> x = new_array<S>({a.count, a.first.cols, b.first.cols});
    Array<double> rss = new_array<double>({a.count, b.first.cols});
    Array<Index> rank = new_array<Index>({a.count});
    Array<int> status = new_array<int>({a.count});
    const compiled::LstsqStack<S> stack{a,
                                        b,
                                        matrix_of<double>(weights),
                                        rcond,
                                        x.mutable_data(),
                                        rss.mutable_data(),
                                        rank.mutable_data(),
                                        reinterpret_cast<Status*>(status.mutable_data())};
    raise_unless_ok(compute([&] { return compiled::lstsq(stack, {continue_on_failure, shape}); }));
    return py::make_tuple(x, rss, rank, status);
  });
}

const Topic topic([](py::module_& module) {
  module.def("lstsq", lstsq_one);
  module.def("lstsq_stack", lstsq_stack);
});

}  // namespace
}  // namespace orthofit::bindings
