// The inverse of an n x n matrix P after a rank-1 update by a vector a, in O(n^2), by the
// Sherman-Morrison formula ("Lecture 3: Applications"). P need not be Hermitian.
//
//   (P + a a^H)^-1 = P^-1 - (P^-1 a)(a^H P^-1) / (1 + a^H P^-1 a)
#include "base/checks.hpp"
#include "base/matrix.hpp"
#include "linalg/product.hpp"
#include "orthofit/compiled/recursive.hpp"

namespace orthofit::compiled {
namespace {

// The denominator is rounding error if it is at most this part of the sum of its terms' sizes.
constexpr double kCancelled = 4 * kEpsilon;

}  // namespace

template <class S>
Outcome rank1_update(MatrixView<const S> P_inv, VectorView<const S> a, MatrixView<S> result) {
  const Index n = P_inv.rows;
  require(n > 0 && P_inv.cols == n, "P_inv is ", n, " x ", P_inv.cols,
          "; it must be square and not empty");
  require_size("a", a.size, n);
  require_shape("out", result, n, n);
  require_finite("P_inv", P_inv);
  require_finite("a", a);

  const Matrix<S> column = product(map(P_inv), map(a));
  const Matrix<S> row = adjoint_product(map(a), map(P_inv));
  const S denominator = 1.0 + map(a).dot(column.col(0));
  const double size_of_terms = 1 + map(a).cwiseAbs().dot(column.col(0).cwiseAbs());
  Outcome outcome;
  if (std::abs(denominator) <= kCancelled * size_of_terms) {
    set_no_solution(outcome, "P + a a^H is singular, or too large for float64");
    return outcome;
  }
  const Matrix<S> gain = column / denominator;
  map(result) = map(P_inv);
  multiply<S>(view(gain), view(row), result, subtract_product());
  if (!map(result).allFinite()) set_no_solution(outcome, "the update is too large for float64");
  return outcome;
}

template Outcome rank1_update(MatrixView<const double>, VectorView<const double>,
                              MatrixView<double>);
template Outcome rank1_update(MatrixView<const Complex>, VectorView<const Complex>,
                              MatrixView<Complex>);

}  // namespace orthofit::compiled
