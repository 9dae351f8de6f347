// Deciding the rank: without pivoting where it is plain, else by pivoted QR, else by the SVD.
#include "linalg/rank.hpp"

#include "base/checks.hpp"
#include "base/orders.hpp"
#include "linalg/product.hpp"
#include "linalg/svd.hpp"
#include "linalg/views.hpp"

namespace orthofit {
namespace {

// Without pivoting, a unit column is taken for dependent if its diagonal entry is at most this. It
// is far above rounding error, and only a guess: the result is checked against rcond.
constexpr double kSuspectDiagonal = 1e-10;

template <class S>
TruncatedQr<S> truncate(const PivotedQr<S>& pivoted, Index k) {
  const Index n = Index(pivoted.order().size());
  return {pivoted.top(), pivoted.order(), pivoted.remainder().tail(k), default_rcond(n, n)};
}

// Whether the smallest singular value of R, with no scaling, is clearly above `floor`.
template <class S>
bool is_clearly_above(MatrixView<const S> R, double floor) {
  const Vector<double> ones = Vector<double>::Ones(R.cols);
  return is_clearly_nonsingular(R, ones.data(), floor);
}

// Pivoting has found the rank if what it drops is below the cutoff and what it keeps is clearly
// above. The largest singular value, to which rcond is relative, is between 1 and sqrt(n).
template <class S>
bool reveals_rank(const PivotedQr<S>& pivoted, const TruncatedQr<S>& qr, double rcond) {
  const Index n = Index(qr.order.size());
  if (qr.rank() == 0) return true;
  const double dropped_squares = pivoted.remainder().head(n - qr.rank()).sum();
  return dropped_squares <= abs2(rcond) && is_clearly_above(qr.R11(), rcond * std::sqrt(double(n)));
}

// Projects M = [A Y] on the left singular vectors of A whose values are above the cutoff.
template <class S>
TruncatedQr<S> truncate_by_svd(const Matrix<S>& M, Index n, double rcond) {
  const Index k = M.cols() - n;
  const Svd<S> parts = svd<S>(M.leftCols(n), Vectors::thin, Vectors::none);
  const Index rank = (parts.values.array() > rcond * parts.values[0]).count();
  const auto U = parts.U.leftCols(rank);
  const Matrix<S> projected = adjoint_product(U, M);
  TruncatedQr<S> qr = truncated_qr_of_rank(projected, n, rank);
  const Matrix<S> explained = product(U, projected.rightCols(k));
  qr.rss += (M.rightCols(k) - explained).colwise().squaredNorm().transpose();
  return qr;
}

// [R diag(1 / units), Z], with the columns of R in this order.
template <class S>
RowMatrix<S> reordered_rows(const Triangle<S>& triangle, const Vector<double>& units,
                            const std::vector<Index>& order) {
  const Index n = triangle.n();
  const MatrixView<const S> R = triangle.R();
  const Vector<double> inverse = units.cwiseInverse();
  RowMatrix<S> M(n, n + triangle.k());
  for (Index i = 0; i < n; ++i) {
    for (Index j = 0; j < n; ++j) {
      const Index column = order[j];
      M(i, j) = column < i ? S(0) : R(i, column) * inverse[column];
    }
  }
  M.rightCols(triangle.k()) = map(triangle.Z());
  return M;
}

// `fit` has the basic columns for A, and the first `dependent` columns of its Y are the others.
template <class S>
bool has_plain_rank(const Triangle<S>& fit, Index dependent, double rcond, double floor) {
  const double dropped_squares = map_array(fit.rss(), fit.k()).head(dependent).sum();
  if (!(dropped_squares <= abs2(rcond))) return false;
  if (!is_clearly_above(fit.R(), floor)) return false;
  Matrix<S> coefficients(fit.n(), fit.k());
  fit.solve(out(coefficients));
  return coefficients.leftCols(dependent).cwiseAbs2().maxCoeff() <= abs2(kLargestCoefficient);
}

}  // namespace

double default_rcond(Index m, Index n) {
  // The error of a QR factorisation grows with its steps, and like a random walk with the length of
  // its sums. The constant covers the smallest matrices.
  constexpr double kConstant = 8;
  return kEpsilon * (kConstant + double(std::min(m, n)) + 2 * std::sqrt(double(std::max(m, n))));
}

template <class S>
Matrix<S> TruncatedQr<S>::unpermuted() const {
  Matrix<S> M = rows;
  for (size_t j = 0; j < order.size(); ++j) M.col(order[j]) = rows.col(j);
  return M;
}

template <class S>
void TruncatedQr<S>::scale_to_unit_pivots() {
  for (Index i = 0; i < rank(); ++i) rows.row(i) /= std::abs(rows(i, i));
}

template <class S>
TruncatedQr<S> truncated_qr_of_rank(Matrix<S> M, Index n, Index rank) {
  const Index k = M.cols() - n;
  return truncate(PivotedQr<S>(std::move(M), n, rank), k);
}

template <class S>
TruncatedQr<S> truncated_qr(Matrix<S> M, Index n, double rcond) {
  const double noise = std::min(rcond, default_rcond(M.rows(), n) + data_noise(rcond));
  const PivotedQr<S> pivoted(M, n, n, noise);
  TruncatedQr<S> qr = truncate(pivoted, M.cols() - n);
  if (!reveals_rank(pivoted, qr, rcond)) qr = truncate_by_svd(M, n, rcond);
  qr.noise = std::max(qr.noise, noise);
  return qr;
}

template <class S>
std::optional<TruncatedQr<S>> unpivoted_truncated_qr(const Triangle<S>& triangle,
                                                     const Vector<double>& units, double rcond,
                                                     double floor) {
  const Index n = triangle.n(), k = triangle.k();
  const auto looks_basic = [&](Index j) {
    return std::abs(std::real(triangle.R()(j, j))) > kSuspectDiagonal * units[j];
  };
  TruncatedQr<S> qr;
  qr.order = natural_order(n);
  const auto end_of_basic = std::stable_partition(qr.order.begin(), qr.order.end(), looks_basic);
  const Index rank = end_of_basic - qr.order.begin();
  if (rank == 0 || rank == n) return std::nullopt;

  const RowMatrix<S> M = reordered_rows(triangle, units, qr.order);
  Triangle<S> fit(rank, n - rank + k);
  fit.add(view(M.leftCols(rank)), view(M.rightCols(fit.k())));
  if (!has_plain_rank(fit, n - rank, rcond, floor)) return std::nullopt;

  qr.rows.resize(rank, n + k);
  qr.rows << map(fit.R()), map(fit.Z());
  qr.rss = map_array(fit.rss(), fit.k()).tail(k);
  qr.noise = std::max(default_rcond(n, n), data_noise(rcond));
  return qr;
}

#define ORTHOFIT_INSTANTIATE(S)                                          \
  template struct TruncatedQr<S>;                                        \
  template TruncatedQr<S> truncated_qr(Matrix<S>, Index, double);        \
  template TruncatedQr<S> truncated_qr_of_rank(Matrix<S>, Index, Index); \
  template std::optional<TruncatedQr<S>> unpivoted_truncated_qr(         \
      const Triangle<S>&, const Vector<double>&, double, double);
ORTHOFIT_INSTANTIATE(double)
ORTHOFIT_INSTANTIATE(Complex)

}  // namespace orthofit
