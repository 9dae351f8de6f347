// Separable nonlinear least squares, on Eigen matrices of double or std::complex<double>. The
// problem and the options are described in compiled/separable.hpp.
#pragma once

#include "orthofit/compiled/separable.hpp"
#include "orthofit/detail/eigen.hpp"

namespace orthofit {

template <class Scalar>
struct SeparableFit : IterationSummary {
  Eigen::VectorXd parameters;
  MatrixOf<Scalar> amplitudes;  // a column for each of Y
  Eigen::VectorXd parameter_errors;
  Eigen::MatrixXd amplitude_errors;
  MatrixOf<Scalar> approx;
};

namespace detail {

// `kept` holds the latest result of f, and both must outlive the function.
template <class Scalar, class F>
MatrixFunction<Scalar> matrix_function(const F& f, MatrixOf<Scalar>& kept) {
  return [&f, &kept](const std::vector<double>& given) {
    const Eigen::VectorXd parameters = Eigen::VectorXd::Map(given.data(), Index(given.size()));
    kept = f(parameters).template cast<Scalar>();
    return matrix_view(kept);
  };
}

template <class Scalar, class DY, class DI>
SeparableFit<Scalar> separable_fit(const SeparableBasis<Scalar>& basis,
                                   const Eigen::MatrixBase<DY>& Y,
                                   const Eigen::MatrixBase<DI>& init,
                                   const SeparableOptions& options) {
  SeparableFit<Scalar> fit;
  fit.approx.resize(Y.rows(), Y.cols());
  const SeparableSummary<Scalar> summary = compiled::fit_separable(
      basis, matrix_view(stored(Y)), view_of(stored(init)), options, output(fit.approx));
  static_cast<IterationSummary&>(fit) = summary;
  if (!summary.ok()) return fit;
  const Index n = Index(summary.amplitudes.size()) / Y.cols();
  fit.parameters = Eigen::VectorXd::Map(summary.parameters.data(), init.size());
  fit.parameter_errors = Eigen::VectorXd::Map(summary.parameter_errors.data(), init.size());
  fit.amplitudes = RowMajorOf<Scalar>::Map(summary.amplitudes.data(), n, Y.cols());
  fit.amplitude_errors = RowMajorOf<double>::Map(summary.amplitude_errors.data(), n, Y.cols());
  return fit;
}

}  // namespace detail

// Fits Y by basis(parameters) * amplitudes, from the parameters `init`. `basis` takes an
// Eigen::VectorXd and returns a matrix with a row for each of Y.
template <class Basis, class DY, class DI>
auto fit_separable(const Basis& basis, const Eigen::MatrixBase<DY>& Y,
                   const Eigen::MatrixBase<DI>& init, const SeparableOptions& options = {}) {
  using Scalar = typename DY::Scalar;
  MatrixOf<Scalar> values;
  SeparableBasis<Scalar> functions;
  functions.values = detail::matrix_function(basis, values);
  return detail::separable_fit(functions, Y, init, options);
}

// The same with the derivatives, laid out as SeparableBasis::jacobian says.
template <class Basis, class DY, class DI, class Jacobian>
auto fit_separable(const Basis& basis, const Eigen::MatrixBase<DY>& Y,
                   const Eigen::MatrixBase<DI>& init, const SeparableOptions& options,
                   const Jacobian& jacobian) {
  using Scalar = typename DY::Scalar;
  MatrixOf<Scalar> values, derivatives;
  SeparableBasis<Scalar> functions;
  functions.values = detail::matrix_function(basis, values);
  functions.jacobian = detail::matrix_function(jacobian, derivatives);
  return detail::separable_fit(functions, Y, init, options);
}

}  // namespace orthofit
