// With several right-hand sides, R = [R11 R12; 0 R22] is halved recursively, so that most of the
// work is in matrix products with R12.
#include "linalg/triangular_solve.hpp"

#include "base/buffer.hpp"
#include "base/threads.hpp"
#include "linalg/product.hpp"
#include "linalg/views.hpp"

namespace orthofit {
namespace {

// While both sides of X are at most this, plain loops are quicker than calls of the product kernel.
// It is an empirical choice.
constexpr Index kLargestPlainSolve = 16;

template <class S>
struct Halves {
  Halves(MatrixView<const S> R, MatrixView<S> X) {
    const Index half = R.cols / 2;
    const Index rest = R.cols - half;
    R11 = submatrix(R, 0, 0, half, half);
    R12 = submatrix(R, 0, half, half, rest);
    R22 = submatrix(R, half, half, rest, rest);
    X1 = X.middle_rows(0, half);
    X2 = X.middle_rows(half, rest);
  }

  MatrixView<const S> R11, R12, R22;
  MatrixView<S> X1, X2;
};

// X <- R^-1 X, where the rows of X are contiguous.
template <class S>
void back_substitute_rows(MatrixView<const S> R, MatrixView<S> X) {
  for (Index i = R.cols - 1; i >= 0; --i) {
    S* const row = &X(i, 0);
    for (Index j = i + 1; j < R.cols; ++j) {
      map_array(row, X.cols) -= R(i, j) * map_array(&X(j, 0), X.cols);
    }
    const double diagonal = std::real(R(i, i));
    for (Index j = 0; j < X.cols; ++j) row[j] /= diagonal;
  }
}

template <class S>
void substitute_in_each_column(void (*substitute)(MatrixView<const S>, S*), MatrixView<const S> R,
                               MatrixView<S> X) {
  InterruptPacer pacer;
  for (Index j = 0; j < X.cols; ++j) {
    pacer.count(R.cols * R.cols);
    substitute(R, &X(0, j));
  }
}

enum class Conditioning { good, bad, unknown };

// The inverse of R is bounded, entry by entry, by that of its comparison matrix, which has |r_jj|
// on the diagonal and -|r_ij| above it. One substitution gives the largest column sum of that
// inverse.
template <class S>
Conditioning bound_conditioning(MatrixView<const S> R, const double* norms, double floor) {
  // Beyond this the bound proves nothing, and to go on could overflow.
  constexpr double kUselessBound = 1e100;
  const Index n = R.cols;
  ShortBuffer<double> sums(n);
  std::copy_n(norms, n, sums.data());
  double inverse_norm = 0;
  for (Index i = 0; i < n; ++i) {
    const S* row = &R(i, 0);
    const double diagonal = std::abs(std::real(row[i]));
    if (!(diagonal > floor * norms[i])) return Conditioning::bad;
    const double column_sum = sums[i] / diagonal;
    inverse_norm = std::max(inverse_norm, column_sum);
    if (!(inverse_norm < kUselessBound)) break;
    for (Index j = i + 1; j < n; ++j) sums[j] += column_sum * Eigen::numext::norm1(row[j]);
  }
  const bool is_proved = std::sqrt(double(n)) * inverse_norm * floor < 1;
  return is_proved ? Conditioning::good : Conditioning::unknown;
}

// Two steps of inverse iteration estimate the norm of the inverse, from below.
template <class S>
bool estimate_is_above(MatrixView<const S> R, const double* norms, double floor) {
  // The estimate must clear the floor by this factor, since two steps may fall short of the norm.
  constexpr double kSafetyFactor = 16;
  // The start is a chirp, which is unlikely to be orthogonal to the vector that is sought. Its rate
  // is arbitrary.
  constexpr double kChirpRate = 2.4;
  const auto chirp = [](Index i) { return S(std::sin(1 + kChirpRate * double(i * i))); };
  Vector<S> v = Vector<S>::NullaryExpr(R.cols, chirp);
  const auto scale = map_array(norms, R.cols).asDiagonal();
  for (int step = 0; step < 2; ++step) {
    v = scale * v.normalized();
    forward_substitute_adjoint(R, v.data());
    v.normalize();
    back_substitute(R, v.data());
    v = scale * v;
    const double inverse_norm = v.norm();
    const bool clears_floor = inverse_norm > 0 && kSafetyFactor * inverse_norm * floor < 1;
    if (!clears_floor) return false;
  }
  return true;
}

}  // namespace

template <class S>
void back_substitute(MatrixView<const S> R, S* v) {
  // A row that is longer than kLongRow is summed with vectors, except for its first kScalarHead
  // entries. They meet the entries of v that were just stored, which a vector load would wait for.
  constexpr Index kLongRow = 16;
  constexpr Index kScalarHead = 4;
  for (Index i = R.cols - 1; i >= 0; --i) {
    const S* row = &R(i, 0);
    const double inverse = 1 / std::real(row[i]);
    S total = v[i];
    Index end = R.cols;
    if (end - i > kLongRow) {
      end = i + kScalarHead;
      const Index count = R.cols - end;
      total -= map_array(row + end, count).cwiseProduct(map_array(v + end, count)).sum();
    }
    for (Index j = end - 1; j > i; --j) total -= row[j] * v[j];
    v[i] = total * inverse;
  }
}

template <class S>
void forward_substitute_adjoint(MatrixView<const S> R, S* v) {
  for (Index i = 0; i < R.cols; ++i) {
    const Index rest = R.cols - i - 1;
    v[i] /= std::real(R(i, i));
    map_array(v + i + 1, rest) -= v[i] * map_array(&R(i, i) + 1, rest).conjugate();
  }
}

template <class S>
void solve_upper(MatrixView<const S> R, MatrixView<S> X) {
  const Index n = R.cols;
  if (n == 0 || X.cols == 0) return;
  if (X.row_stride == 1) return substitute_in_each_column(back_substitute<S>, R, X);
  if (n == 1 || std::max(n, X.cols) <= kLargestPlainSolve) return back_substitute_rows(R, X);
  check_interrupt_unless_brief(n * n / 2);
  const Halves<S> halves(R, X);
  solve_upper(halves.R22, halves.X2);
  multiply<S>(halves.R12, halves.X2, halves.X1, subtract_product());
  solve_upper(halves.R11, halves.X1);
}

template <class S>
void solve_upper_adjoint(MatrixView<const S> R, MatrixView<S> X) {
  const Index n = R.cols;
  if (n == 0 || X.cols == 0) return;
  if (X.row_stride == 1) return substitute_in_each_column(forward_substitute_adjoint<S>, R, X);
  if (n == 1) return back_substitute_rows(R, X);  // R is its own adjoint
  check_interrupt_unless_brief(n * n / 2);
  const Halves<S> halves(R, X);
  solve_upper_adjoint(halves.R11, halves.X1);
  multiply<S>(halves.R12.transposed(), halves.X1, halves.X2, subtract_product().conjugated());
  solve_upper_adjoint(halves.R22, halves.X2);
}

template <class S>
bool is_clearly_nonsingular(MatrixView<const S> R, const double* norms, double floor) {
  // The bound is certain and cheap, but it can exceed the truth by a factor exponential in n.
  const Conditioning bound = bound_conditioning(R, norms, floor);
  if (bound == Conditioning::unknown) return estimate_is_above(R, norms, floor);
  return bound == Conditioning::good;
}

#define ORTHOFIT_INSTANTIATE(S)                                          \
  template void back_substitute(MatrixView<const S>, S*);                \
  template void forward_substitute_adjoint(MatrixView<const S>, S*);     \
  template void solve_upper(MatrixView<const S>, MatrixView<S>);         \
  template void solve_upper_adjoint(MatrixView<const S>, MatrixView<S>); \
  template bool is_clearly_nonsingular(MatrixView<const S>, const double*, double);
ORTHOFIT_INSTANTIATE(double)
ORTHOFIT_INSTANTIATE(Complex)

}  // namespace orthofit
