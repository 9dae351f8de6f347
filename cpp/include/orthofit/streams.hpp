// Rolling windows and rows in chunks, on Eigen matrices of double. See compiled/streams.hpp.
#pragma once

#include "orthofit/compiled/streams.hpp"
#include "orthofit/regularised.hpp"
#include "orthofit/total_least_squares.hpp"

namespace orthofit {

// A row for each position. With k columns of y, entry (i, j) of an x is in column i k + j.
struct RollingResult {
  RowMajorOf<double> x, rss, std_errors;
  RowMajorOf<Index> count, rank;
};

template <class DA, class DY>
RollingResult rolling_lstsq(const Eigen::MatrixBase<DA>& A, const Eigen::MatrixBase<DY>& y,
                            Index window, const RollingOptions& options = {},
                            bool std_errors = false) {
  const Index T = A.rows(), k = y.cols();
  RollingResult result;
  result.x.resize(T, A.cols() * k);
  result.rss.resize(T, k);
  result.count.resize(T, k);
  result.rank.resize(T, k);
  result.std_errors.resize(std_errors ? T : 0, A.cols() * k);

  compiled::RollingOutput output;
  output.x = result.x.data();
  output.rss = result.rss.data();
  output.count = result.count.data();
  output.rank = result.rank.data();
  output.std_errors = std_errors ? result.std_errors.data() : nullptr;
  compiled::rolling_lstsq(matrix_view(detail::stored(A)), matrix_view(detail::stored(y)), window,
                          options, output);
  return result;
}

// See compiled::Accumulator.
class Accumulator : public compiled::Accumulator {
  using Base = compiled::Accumulator;

 public:
  using Base::Base, Base::add, Base::lstsq, Base::ridge, Base::tls, Base::triangle;

  template <class DA, class DY>
  void add(const Eigen::MatrixBase<DA>& A, const Eigen::MatrixBase<DY>& y,
           VectorView<const double> weights = {}) {
    add(matrix_view(detail::stored(A)), matrix_view(detail::stored(y)), weights);
  }

  LstsqResult<double, Eigen::Dynamic> lstsq(std::optional<double> rcond = {},
                                            const RankOptions& options = {}) const {
    LstsqResult<double, Eigen::Dynamic> result;
    const MatrixView<double> x = detail::sized(result.x, n(), k());
    double* const rss = detail::costs(result.rss, k());
    static_cast<LstsqSummary&>(result) = lstsq(rcond, x, rss, options);
    if (options.scale_columns) result.ambiguous_columns = ambiguous_columns(rcond);
    return result;
  }

  RidgeResult<double, Eigen::Dynamic> ridge(Mu mu, const RidgeOptions<double>& options = {}) const {
    RidgeResult<double, Eigen::Dynamic> result;
    const MatrixView<double> x = detail::sized(result.x, n(), k());
    double* const j1 = detail::costs(result.j1, k());
    double* const j2 = detail::costs(result.j2, k());
    static_cast<RidgeSummary&>(result) = ridge(mu, options, x, j1, j2);
    return result;
  }

  TlsResult<double, Eigen::Dynamic> tls(const TlsOptions& options = {}) const {
    TlsResult<double, Eigen::Dynamic> result(count(), n(), k(), options);
    static_cast<TlsSummary&>(result) =
        tls(options, detail::output(result.x), result.singular_values.data(), result.R.data());
    result.ambiguous_columns = ambiguous_columns();
    return result;
  }

  Eigen::MatrixXd triangle() const {
    Eigen::MatrixXd R(n() + k(), n() + k());
    triangle(detail::output(R));
    return R;
  }
};

}  // namespace orthofit
