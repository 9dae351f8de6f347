// Total least squares (errors in all variables), on Eigen matrices. See
// compiled/total_least_squares.hpp.
#pragma once

#include <limits>

#include "orthofit/compiled/total_least_squares.hpp"
#include "orthofit/lstsq.hpp"

namespace orthofit {

template <class Scalar, int Columns>
struct TlsResult : TlsSummary {
  TlsResult(Index m, Index n, Index k, TlsOptions given)
      : x(n, k), options(std::move(given)), rows(m) {
    if (m > n) R.resize(n, n);
    const Index noisy = n + k - Index(options.exact.size());
    singular_values.resize(noisy > 0 ? noisy : 0);
  }

  // The smallest change of [A y] that makes A x = y.
  template <class DA, class DY>
  RowMajorOf<Scalar> correction(const Eigen::MatrixBase<DA>& A,
                                const Eigen::MatrixBase<DY>& y) const {
    RowMajorOf<Scalar> change(A.rows(), A.cols() + y.cols());
    compiled::tls_correction(matrix_view(detail::stored(A)), matrix_view(detail::stored(y)),
                             matrix_view(x), options, change.data());
    return change;
  }

  // Of x. They are NaN if it is not unique.
  detail::Solution<double, Columns> std_errors() const {
    detail::Solution<double, Columns> errors(x.rows(), x.cols());
    errors.fill(std::numeric_limits<double>::quiet_NaN());
    if (!ok() || !unique || R.size() == 0) return errors;
    compiled::tls_errors<Scalar>({matrix_view(R), matrix_view(x), cost, rows}, options,
                                 detail::output(errors));
    return errors;
  }

  detail::Solution<Scalar, Columns> x;
  Eigen::VectorXd singular_values;
  TlsOptions options;
  AmbiguousColumns ambiguous_columns;
  Index rows;
  RowMajorOf<Scalar> R;  // the triangle of A, if rows are to spare
};

template <class DA, class DY>
auto tls(const Eigen::MatrixBase<DA>& A, const Eigen::MatrixBase<DY>& y,
         const TlsOptions& options = {}) {
  TlsResult<typename DA::Scalar, detail::kSides<DY>> result(A.rows(), A.cols(), y.cols(), options);
  static_cast<TlsSummary&>(result) =
      compiled::tls(matrix_view(detail::stored(A)), matrix_view(detail::stored(y)), options,
                    detail::output(result.x), result.singular_values.data(),
                    &result.ambiguous_columns, result.R.data());
  return result;
}

struct LineResult : LineFit {
  Eigen::VectorXd residuals;  // the height of each point above the line

  template <class DX>
  Eigen::VectorXd predict(const Eigen::MatrixBase<DX>& x) const {
    return intercept + slope * x.array();
  }
};

template <class DX, class DY>
LineResult fit_line(const Eigen::MatrixBase<DX>& x, const Eigen::MatrixBase<DY>& y,
                    const LineOptions& options = {}) {
  LineResult line;
  line.residuals.resize(x.size());
  static_cast<LineFit&>(line) = compiled::fit_line(
      view_of(detail::stored(x)), view_of(detail::stored(y)), options, line.residuals.data());
  return line;
}

}  // namespace orthofit
