// The standard errors of total least squares (Gleser, 1981). Let the noise have the variance s^2,
// let D select the noisy columns of A, and let X be the rows of x that belong to those. The
// covariance of column j of x is
//
//   s^2 (1 + |X_j|^2) (H^-1 + v s^2 H^-1 D^T (I + X X^H)^-1 D H^-1),   H = A^H A - v s^2 D^T D,
//
// with v = m - n degrees of freedom and v s^2 = cost / k. The second term matters where the noise
// in A is large.
#include "linalg/cholesky.hpp"
#include "linalg/norms.hpp"
#include "linalg/product.hpp"
#include "linalg/rank.hpp"
#include "total_least_squares/columns.hpp"

namespace orthofit {

// With A^H A = R^H R and G = D R^-1, H is R^H (I - v s^2 G^H G) R, which squares no condition
// number.
template <class S>
void compiled::tls_errors(const TlsErrorData<S>& fit, const TlsOptions& options,
                          MatrixView<double> std_errors) {
  const Index n = fit.x.rows, k = fit.x.cols;
  require_shape("R", fit.R, n, n);
  require_shape("std_errors", std_errors, n, k);
  const ColumnPartition columns(options, n, k);
  constexpr double kSquareMatrices = 7;
  require_memory("the standard errors", kSquareMatrices * sizeof(S) * abs2(double(n)));
  map(std_errors).setConstant(kNan);
  // Beyond this range of the data, the cost has overflowed or may have underflowed.
  const double rounding = kEpsilon * map(fit.R).cwiseAbs().maxCoeff();
  const bool has_cost = std::isnormal(fit.cost + abs2(rounding));
  if (fit.rows <= n || !has_cost || !map(fit.x).allFinite()) return;

  const Index noisy = Index(columns.noisy.size()) - k;
  const RowMatrix<S> inverse = invert_upper(view(RowMatrix<S>(map(fit.R))));
  const double root_noise = std::sqrt(fit.cost / double(k));
  Matrix<S> G(noisy, n);
  Matrix<S> X(noisy, k);
  for (Index i = 0; i < noisy; ++i) {
    G.row(i) = root_noise * inverse.row(columns.noisy[i]);
    X.row(i) = map(fit.x.row(columns.noisy[i]));
  }
  RowMatrix<S> middle = Matrix<S>::Identity(n, n) - adjoint_product(G, G);
  if (!cholesky(out(middle))) return;

  // Column i of each has the share of one term in the error of x_i.
  RowMatrix<S> first = inverse.adjoint();
  solve_upper_adjoint<S>(view(middle), out(first));
  RowMatrix<S> solved = first;
  solve_upper<S>(view(middle), out(solved));
  RowMatrix<S> second = product(G, solved);
  if (noisy > 0) {
    Triangle<S> root(noisy, 0);  // of I + X X^H
    root.start_from_diagonal(1);
    root.add(view(Matrix<S>(X.adjoint())));
    solve_upper_adjoint<S>(root.R(), out(second));
  }

  const double deviation = root_noise / std::sqrt(double(fit.rows - n));
  for (Index i = 0; i < n; ++i) {
    const double size = std::hypot(safe_norm(first.col(i)), safe_norm(second.col(i)));
    for (Index j = 0; j < k; ++j)
      std_errors(i, j) = deviation * std::hypot(1.0, X.col(j).norm()) * size;
  }
}

template void compiled::tls_errors(const TlsErrorData<double>&, const TlsOptions&,
                                   MatrixView<double>);
template void compiled::tls_errors(const TlsErrorData<Complex>&, const TlsOptions&,
                                   MatrixView<double>);

}  // namespace orthofit
