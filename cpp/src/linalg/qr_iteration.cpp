#include "linalg/qr_iteration.hpp"

#include <optional>

#include "base/checks.hpp"
#include "base/matrix.hpp"
#include "base/threads.hpp"

namespace orthofit {
namespace {

// An entry beside the diagonal is dropped at this fraction of what it is compared with. It leaves
// room for the rounding error of a shift between two equal values.
constexpr double kTolerance = 2 * kEpsilon;

// An unreduced block, read from its larger end to its smaller, where the iteration converges.
// Reading a bidiagonal block upwards transposes it.
class Block {
 public:
  Block(TwoDiagonals M, Index low, Index high, bool downwards)
      : first_(downwards ? low : high),
        step_(downwards ? 1 : -1),
        last_(high - low),
        d_(M.diagonal + first_),
        e_(M.off_diagonal + (downwards ? low : high - 1)) {}

  Index last() const { return last_; }
  bool runs_downwards() const { return step_ > 0; }
  double& d(Index i) const { return d_[i * step_]; }
  double& e(Index i) const { return e_[i * step_]; }  // between d(i) and d(i + 1)
  void begin_sweep(RotationLog& log) const { log.begin_sweep(first_, step_, last_); }

 private:
  Index first_, step_, last_;
  double* d_;  // the diagonal
  double* e_;  // the entries beside it
};

// Calls step(block) on the last unreduced block until there is none. An entry beside the diagonal
// ends a block if is_negligible(its index).
template <class Negligible, class Step>
void until_diagonal(TwoDiagonals M, const Negligible& is_negligible, const Step& step) {
  // The mean is two or three steps a value, and one of them may only drop an entry.
  constexpr Index kMostStepsPerValue = 60;

  InterruptPacer pacer;
  Index steps = 0;
  Index known_low = M.size;  // where the block of the last step began
  bool downwards = true;
  for (Index high = M.size - 1; high > 0;) {
    Index low = high;
    while (low > 0 && !is_negligible(low - 1)) --low;
    if (low > 0) M.off_diagonal[low - 1] = 0;
    if (low == high) {
      --high;
      continue;
    }
    if (high < known_low) downwards = std::abs(M.diagonal[low]) >= std::abs(M.diagonal[high]);
    known_low = low;
    ++steps;
    if (steps > kMostStepsPerValue * M.size) {
      throw std::runtime_error("the QR iteration of a matrix decomposition did not converge");
    }
    pacer.count(high - low);
    step(Block(M, low, high, downwards));
  }
}

// Drops an entry beside the diagonal if that changes no singular value by more than kTolerance of
// itself. Otherwise it returns an estimate of the block's condition number.
std::optional<double> drop_or_estimate_condition(const Block& B) {
  const Index last = B.last();
  if (std::abs(B.e(last - 1)) <= kTolerance * std::abs(B.d(last))) {
    B.e(last - 1) = 0;
    return {};
  }
  double column_sum = 1 / std::abs(B.d(0));  // of the moduli in column i of the inverse
  double inverse_norm = column_sum;
  double norm = std::abs(B.d(0));
  for (Index i = 0; i < last; ++i) {
    const double relative_size = std::abs(B.e(i)) * column_sum;
    if (relative_size <= kTolerance) {
      B.e(i) = 0;
      return {};
    }
    column_sum = (1 + relative_size) * (1 / std::abs(B.d(i + 1)));
    inverse_norm = std::max(inverse_norm, column_sum);
    norm = std::max({norm, std::abs(B.e(i)), std::abs(B.d(i + 1))});
  }
  return norm * inverse_norm;
}

// Of [a b; 0 c], where b is not zero. The two square roots below are the sum and the difference of
// its singular values, whose product is the determinant.
double smaller_singular_value(double a, double b, double c) {
  const double sum = std::sqrt(abs2(std::abs(a) + std::abs(c)) + b * b);
  const double difference = std::sqrt(abs2(std::abs(a) - std::abs(c)) + b * b);
  return 2 * std::abs(a) / (sum + difference) * std::abs(c);
}

// Chases the bulge that the first rotation of B^T B - shift^2 I makes.
void shifted_sweep(const Block& B, double shift, RotationLog& left, RotationLog& right) {
  const double corner = B.d(0);
  double kept = (std::abs(corner) - shift) * (std::abs(corner) + shift) / corner;
  double bulge = B.e(0);
  for (Index i = 0; i < B.last(); ++i) {
    const Givens columns(kept, bulge);
    right.add(columns);
    if (i > 0) B.e(i - 1) = columns.norm;
    columns.apply(B.d(i), B.e(i));
    bulge = columns.sine * B.d(i + 1);
    B.d(i + 1) *= columns.cosine;

    const Givens rows(B.d(i), bulge);
    left.add(rows);
    B.d(i) = rows.norm;
    rows.apply(B.e(i), B.d(i + 1));
    if (i + 1 == B.last()) break;
    kept = B.e(i);
    bulge = rows.sine * B.e(i + 1);
    B.e(i + 1) *= rows.cosine;
  }
}

// The same for a shift of zero, arranged so that nothing is subtracted.
void zero_shift_sweep(const Block& B, RotationLog& left, RotationLog& right) {
  Givens columns(1, 0);
  Givens rows(1, 0);
  for (Index i = 0; i < B.last(); ++i) {
    columns = Givens(columns.cosine * B.d(i), B.e(i));
    right.add(columns);
    if (i > 0) B.e(i - 1) = rows.sine * columns.norm;
    rows = Givens(rows.cosine * columns.norm, columns.sine * B.d(i + 1));
    left.add(rows);
    B.d(i) = rows.norm;
  }
  const double corner = columns.cosine * B.d(B.last());
  B.e(B.last() - 1) = rows.sine * corner;
  B.d(B.last()) = rows.cosine * corner;
}

void bidiagonal_step(const Block& B, RotationLog& left, RotationLog& right) {
  const std::optional<double> condition = drop_or_estimate_condition(B);
  if (!condition) return;
  B.begin_sweep(left);
  B.begin_sweep(right);
  // A shift costs the smallest value as many digits as the condition number has. Beyond this much
  // for each row, the values are far enough apart to converge without one.
  constexpr double kConditionPerRow = 100;
  const Index last = B.last();
  if (*condition > kConditionPerRow * double(last + 1)) {
    zero_shift_sweep(B, left, right);
  } else {
    shifted_sweep(B, smaller_singular_value(B.d(last - 1), B.e(last - 1), B.d(last)), left, right);
  }
}

// The eigenvalue of [a b; b c] that is nearer to c, where b is not zero.
double wilkinson_shift(double a, double b, double c) {
  const double half_gap = (a - c) / 2;
  const double root = std::sqrt(half_gap * half_gap + b * b);
  return c - b * b / (half_gap + std::copysign(root, half_gap));
}

// Chases the bulge that the first rotation of T - shift I makes.
void tridiagonal_step(const Block& T, RotationLog& vectors) {
  const Index last = T.last();
  T.begin_sweep(vectors);
  double kept = T.d(0) - wilkinson_shift(T.d(last - 1), T.e(last - 1), T.d(last));
  double bulge = T.e(0);
  for (Index i = 0; i < last; ++i) {
    const Givens rotation(kept, bulge);
    vectors.add(rotation);
    if (i > 0) T.e(i - 1) = rotation.norm;
    // The rotation of the 2 x 2 block from both sides, in a form that keeps its trace.
    const double mixed = rotation.sine * (T.d(i + 1) - T.d(i)) + 2 * rotation.cosine * T.e(i);
    T.d(i) += rotation.sine * mixed;
    T.d(i + 1) -= rotation.sine * mixed;
    T.e(i) = rotation.cosine * mixed - T.e(i);
    if (i + 1 == last) break;
    kept = T.e(i);
    bulge = rotation.sine * T.e(i + 1);
    T.e(i + 1) *= rotation.cosine;
  }
}

}  // namespace

void diagonalise_bidiagonal(TwoDiagonals B, RotationLog& left, RotationLog& right) {
  // Smaller entries are dropped, so that no square underflows.
  const auto is_negligible = [&](Index i) { return std::abs(B.off_diagonal[i]) < kLeastSafeNorm; };
  until_diagonal(B, is_negligible, [&](const Block& block) {
    if (block.runs_downwards()) {
      bidiagonal_step(block, left, right);
    } else {
      bidiagonal_step(block, right, left);
    }
  });
}

void diagonalise_tridiagonal(TwoDiagonals T, RotationLog& vectors) {
  // Far below the rounding error of the norm, and far above where a bulge would underflow.
  constexpr double kLeast = kEpsilon * kEpsilon;
  const auto is_negligible = [&](Index i) {
    const double neighbours = std::abs(T.diagonal[i] * T.diagonal[i + 1]);
    return abs2(T.off_diagonal[i]) <= abs2(kEpsilon) * neighbours + abs2(kLeast);
  };
  until_diagonal(T, is_negligible, [&](const Block& block) { tridiagonal_step(block, vectors); });
}

}  // namespace orthofit
