// Low-rank approximation of Eigen matrices: D (m x n) is approximated by mean + P L, where P is
// m x rank, L is rank x n, and the mean is added to each row. The options are in
// compiled/low_rank.hpp.
#pragma once

#include "orthofit/compiled/low_rank.hpp"
#include "orthofit/detail/eigen.hpp"
#include "orthofit/kernel_pca.hpp"  // the rest of this topic

namespace orthofit {
namespace detail {

template <class Result>
auto fitted_model(const Result& fit) {
  compiled::FittedModel<typename decltype(fit.L)::Scalar> model;
  model.P = matrix_view(fit.P);
  model.L = matrix_view(fit.L);
  model.score_model.data = fit.score_model.data();
  model.score_model.size = Index(fit.score_model.size());
  return model;
}

}  // namespace detail

template <class Scalar>
struct LraResult : LraSummary {
  RowMajorOf<Scalar> P, L;
  VectorOf<Scalar> mean;
  Eigen::VectorXd singular_values;

  RowMajorOf<Scalar> approx() const { return (P * L).rowwise() + mean.transpose(); }

  // An orthonormal basis, n x (n - rank), of the vectors that L takes to zero.
  MatrixOf<Scalar> kernel() const {
    MatrixOf<Scalar> basis(L.cols(), L.cols() - L.rows());
    compiled::lra_kernel(matrix_view(L), detail::output(basis));
    return basis;
  }

  // The scores of new rows; NaN for an empty row, or with a penalty of 0 for any row that does not
  // determine them.
  template <class Derived>
  RowMajorOf<Scalar> transform(const Eigen::MatrixBase<Derived>& rows,
                               const NoiseModel& noise = {}) const {
    RowMajorOf<Scalar> scores(rows.rows(), rank);
    auto model = detail::fitted_model(*this);
    model.mean = view_of(mean);
    compiled::lra_scores(matrix_view(detail::stored(rows)), model, noise,
                         /*continue_on_failure=*/true, detail::output(scores));
    return scores;
  }
};

// The mean + P L that D supports, of the rank or within the cost that the options may give.
template <class Derived>
auto lra(const Eigen::MatrixBase<Derived>& D, const LraOptions& options = {}) {
  using Scalar = typename Derived::Scalar;
  LraResult<Scalar> fit;
  const auto output = [&](Index rank) {
    fit.P.resize(D.rows(), rank);
    fit.L.resize(rank, D.cols());
    fit.mean.resize(D.cols());
    fit.singular_values.resize(rank);
    compiled::LraOutput<Scalar> answer;
    answer.P = detail::output(fit.P);
    answer.L = detail::output(fit.L);
    answer.mean = detail::output(fit.mean).col(0);
    answer.singular_values = detail::output(fit.singular_values).col(0);
    return answer;
  };
  static_cast<LraSummary&>(fit) =
      compiled::lra<Scalar>(matrix_view(detail::stored(D)), options, output);
  return fit;
}

template <class Derived>
auto lra(const Eigen::MatrixBase<Derived>& D, Index rank, LraOptions options = {}) {
  options.rank = rank;
  return lra(D, options);
}

// The log-likelihood of each row in probabilistic PCA: a row is z^T loadings + noise, where z is
// standard normal. `precisions` are 1 / variance of the noise of each entry. NaN is missing.
template <class Rows, class Loadings, class Precisions>
Eigen::VectorXd pca_log_likelihoods(const Eigen::MatrixBase<Rows>& rows,
                                    const Eigen::MatrixBase<Loadings>& loadings,
                                    const Eigen::MatrixBase<Precisions>& precisions) {
  Eigen::VectorXd values(rows.rows());
  compiled::pca_log_likelihoods(
      matrix_view(detail::stored(rows)), matrix_view(detail::stored(loadings)),
      matrix_view(detail::stored(precisions)), detail::output(values).col(0));
  return values;
}

struct NmfResult : FactorSummary {
  RowMajorOf<double> P, L;

  RowMajorOf<double> approx() const { return P * L; }

  // The scores of new rows; NaN for an empty row. The weights are optional.
  template <class Derived>
  RowMajorOf<double> transform(const Eigen::MatrixBase<Derived>& rows,
                               MatrixView<const double> weights = {}) const {
    RowMajorOf<double> scores(rows.rows(), L.rows());
    compiled::nmf_scores(matrix_view(detail::stored(rows)), detail::fitted_model(*this), weights,
                         /*continue_on_failure=*/true, detail::output(scores));
    return scores;
  }
};

// Nonnegative P and L whose product is locally nearest to D.
template <class Derived>
NmfResult nmf(const Eigen::MatrixBase<Derived>& D, Index rank, const NmfOptions& options = {}) {
  compiled::check_nmf_rank(D.rows(), D.cols(), rank);
  NmfResult fit;
  fit.P.resize(D.rows(), rank);
  fit.L.resize(rank, D.cols());
  static_cast<FactorSummary&>(fit) = compiled::nmf(matrix_view(detail::stored(D)), options,
                                                   detail::output(fit.P), detail::output(fit.L));
  return fit;
}

}  // namespace orthofit
