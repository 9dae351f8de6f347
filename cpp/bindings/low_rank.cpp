#include "orthofit/compiled/low_rank.hpp"

#include "bindings.hpp"

namespace orthofit::bindings {
namespace {

// From the tuple (weights, row_cov, weight_matrix).
NoiseModel noise_model(const py::tuple& given) {
  return {matrix_of<double>(given[0]),
          given[1].is_none() ? StackView<const double>() : stack_of<double>(given[1]),
          matrix_of<double>(given[2])};
}

py::dict lra(py::handle D, std::optional<Index> rank, std::optional<double> max_cost, bool center,
             const py::tuple& noise, py::handle init, py::handle init_mean,
             std::optional<Index> starts, Index seed, bool continue_on_failure,
             const py::tuple& iteration) {
  const LraOptions options{iteration_options(iteration),
                           noise_model(noise),
                           rank,
                           max_cost,
                           center,
                           matrix_of<double>(init),
                           vector_of<double>(init_mean),
                           starts,
                           std::uint64_t(seed),
                           continue_on_failure};
  return by_scalar(D, [&](auto scalar) {
    using S = decltype(scalar);
    const MatrixView<const S> data = matrix_of<S>(D);
    py::dict fields;
    const auto allocate = [&](Index r) -> compiled::LraOutput<S> {
      const py::gil_scoped_acquire acquire;
      Array<S> P = new_array<S>({data.rows, r}), L = new_array<S>({r, data.cols});
      Array<S> mean = new_array<S>({data.cols});
      Array<double> values = new_array<double>({r});
      fields["P"] = P, fields["L"] = L, fields["mean"] = mean, fields["singular_values"] = values;
      return {output(P), output(L), output(mean).col(0), output(values).col(0)};
    };
    const LraSummary summary = compute([&] { return compiled::lra<S>(data, options, allocate); });
    raise_unless_ok(summary);
    fields["rank"] = summary.rank, fields["unique"] = summary.unique;
    return py::dict(**fields, **iteration_fields(summary));
  });
}

py::object lra_scores(py::handle rows, py::handle L, py::handle mean, const py::tuple& noise,
                      bool continue_on_failure) {
  return by_scalar(rows, [&](auto scalar) -> py::object {
    using S = decltype(scalar);
    const MatrixView<const S> data = matrix_of<S>(rows), basis = matrix_of<S>(L);
    const VectorView<const S> offset = vector_of<S>(mean);
    const NoiseModel model = noise_model(noise);
    Array<S> P = new_array<S>({data.rows, basis.rows});
    const MatrixView<S> scores = output(P);
    raise_unless_ok(compute([&] {
      return compiled::lra_scores(data, basis, offset, model, continue_on_failure, scores);
    }));
    return P;
  });
}

py::object lra_kernel(py::handle L) {
  return by_scalar(L, [&](auto scalar) -> py::object {
    using S = decltype(scalar);
    const MatrixView<const S> basis = matrix_of<S>(L);
    Array<S> kernel = new_array<S>({basis.cols, basis.cols - basis.rows});
    const MatrixView<S> columns = output(kernel);
    compute([&] { compiled::lra_kernel(basis, columns); });
    return kernel;
  });
}

const Topic topic([](py::module_& module) {
  module.def("lra", lra);
  module.def("lra_scores", lra_scores);
  module.def("lra_kernel", lra_kernel);
});

}  // namespace
}  // namespace orthofit::bindings
