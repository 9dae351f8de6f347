#include "least_squares/active_set.hpp"

#include "base/checks.hpp"
#include "linalg/givens.hpp"
#include "linalg/product.hpp"
#include "linalg/qr.hpp"
#include "linalg/triangular_solve.hpp"

namespace orthofit {
namespace {

// The method is taken to cycle after kSpareSteps + kStepsPerColumn n steps. A usual problem frees
// each column about once, so this is a generous limit.
constexpr Index kSpareSteps = 100;
constexpr Index kStepsPerColumn = 30;

// A column a is freed only if |a . r| > kSlopeNoise (|a| size + |r|), for the residual r. Each
// vector has an error of a few epsilon times its size at the start, and a smaller slope may be only
// that.
constexpr double kSlopeNoise = 4 * kEpsilon;

// A basic variable that the equalities put on a bound can miss it by rounding. It blocks a step
// only if it passes the bound by more than this times the size of the terms.
constexpr double kBasicSlack = 16 * kEpsilon;

// A basic variable on a bound may soon have to leave. So one within its bounds is preferred, unless
// its pivot is smaller by more than this factor. It is an empirical choice.
constexpr double kInnerPreference = 100;

// From this many variables within their bounds, one factorisation frees them more quickly than a
// step for each. Their least singular value must be above the second number, which leaves the
// columns that may be dependent to those steps. Both are empirical choices.
constexpr Index kLeastFreedAtOnce = 12;
constexpr double kLeastValueFreedAtOnce = 1e-10;

}  // namespace

ActiveSet::ActiveSet(const Matrix<double>& rows, double rcond, Index equalities)
    : rows_(rows),
      m_(rows.rows()),
      n_(rows.cols()),
      equalities_(equalities),
      rcond_(rcond),
      M_(m_, n_ + 1),
      variables_(n_),
      trial_(n_),
      reflector_(m_),
      products_(n_ + 1) {}

std::optional<double> ActiveSet::solve(VectorView<const double> y, VectorView<double> x) {
  M_.leftCols(n_) = rows_;
  M_.col(n_) = map(y);
  for (Index j = 0; j < n_; ++j) variables_[j] = {j, 0, 0, kInfinity};
  free_ = 0;
  size_ = 1;
  return descend(x);
}

std::optional<double> ActiveSet::solve(const Vector<double>& sides, const Vector<double>& lower,
                                       const Vector<double>& upper, Vector<double>& x) {
  M_.leftCols(n_) = rows_;
  M_.col(n_) = sides;
  for (Index j = 0; j < n_; ++j) variables_[j] = {j, x[j], lower[j], upper[j]};
  size_ = 1;
  choose_basic_variables();
  free_inner_variables();
  for (Index j = free_; j < n_; ++j) add_to_sides(j, -variables_[j].value);
  minimise_over_free_columns();
  return descend({x.data(), n_});
}

// From the minimiser over the free columns.
std::optional<double> ActiveSet::descend(VectorView<double> x) {
  Index steps = 0;
  while (const std::optional<Candidate> candidate = steepest_column()) {
    if (steps > kSpareSteps + kStepsPerColumn * n_) return std::nullopt;
    pacer_.count(m_ * n_);
    free_column(*candidate);
    minimise_over_free_columns();
    ++steps;
  }
  for (const Variable& variable : variables_) x[variable.column] = variable.value;
  return M_.col(n_).tail(m_ - free_).norm();
}

// ---- The start.

// Gaussian elimination of the equalities, with complete pivoting.
void ActiveSet::choose_basic_variables() {
  for (free_ = 0; free_ < equalities_; ++free_) {
    pacer_.count(m_ * n_);
    Index row = free_;
    Index column = free_;
    double largest = 0;
    for (Index i = free_; i < equalities_; ++i) {
      for (Index j = free_; j < n_; ++j) {
        const double merit =
            std::abs(M_(i, j)) * (variables_[j].is_inside() ? kInnerPreference : 1);
        if (merit <= largest) continue;
        largest = merit;
        row = i;
        column = j;
      }
    }
    M_.row(free_).swap(M_.row(row));
    exchange(free_, column);
    eliminate_below(free_);
  }
}

// Frees all the variables that lie within their bounds, if their columns are plainly independent.
void ActiveSet::free_inner_variables() {
  Index count = 0;
  for (Index j = free_; j < n_; ++j) {
    if (!variables_[j].is_inside()) continue;
    exchange(free_ + count, j);
    ++count;
  }
  const Index rows = m_ - free_;
  if (count < kLeastFreedAtOnce || count > rows) return;
  auto inner = M_.block(free_, free_, rows, count);
  const HouseholderQr<double> qr(inner);
  const Vector<double> ones = Vector<double>::Ones(count);
  if (!is_clearly_nonsingular(view(qr.R()), ones.data(), kLeastValueFreedAtOnce)) return;

  Matrix<double> others = M_.bottomRightCorner(rows, n_ + 1 - free_ - count);
  qr.apply_adjoint(others);
  M_.bottomRightCorner(rows, others.cols()) = others;
  inner.setZero();
  inner.topRows(count) = qr.R();
  free_ += count;
}

// ---- Freeing a variable.

// products_[j] = v . (column j of M below the triangle), for the held columns and the last.
void ActiveSet::multiply_held_columns(VectorView<const double> v) {
  const Index rows = m_ - free_;
  const Index cols = n_ + 1 - free_;
  multiply<double>(as_column(v).transposed(), view(M_.bottomRightCorner(rows, cols)),
                   products_from(free_));
}

// The entries of products_ from `first` on, as a row.
MatrixView<double> ActiveSet::products_from(Index first) {
  const Index count = n_ + 1 - first;
  return {products_.data() + first, 1, count, count, 1};
}

// The held column of steepest descent, among those that cut the residual by more than rounding
// error. If there is none, the Karush-Kuhn-Tucker conditions hold.
std::optional<ActiveSet::Candidate> ActiveSet::steepest_column() {
  const Index rows = m_ - free_;
  if (rows == 0 || free_ == n_) return std::nullopt;
  multiply_held_columns(vector_view(M_.col(n_).tail(rows)));
  const double residual = std::sqrt(products_[n_]);
  for (Index j = free_; j < n_; ++j) {
    const Variable& variable = variables_[j];
    const double rising = variable.value < variable.upper ? products_[j] : 0;
    const double falling = variable.value > variable.lower ? -products_[j] : 0;
    products_[j] = std::max(rising, falling);
  }
  while (true) {
    Index offset;
    const double slope = products_.segment(free_, n_ - free_).maxCoeff(&offset);
    if (!(slope > 0)) return std::nullopt;
    const Index column = free_ + offset;
    const double norm = M_.col(column).tail(rows).norm();
    const bool is_independent = norm > rcond_;
    const bool is_descent = slope > kSlopeNoise * (norm * size_ + residual);
    if (is_independent && is_descent) return Candidate{column, norm};
    products_[column] = 0;
  }
}

// Moves the column into the triangle, by the reflection I + u u^T / (beta u_0). Unlike
// make_reflector(), this form spares the two divisions of each entry of u.
void ActiveSet::free_column(Candidate candidate) {
  const Index rows = m_ - free_;
  exchange(free_, candidate.column);
  auto u = reflector_.head(rows);
  u = M_.col(free_).tail(rows);
  const double beta = -std::copysign(candidate.norm, u[0]);
  u[0] -= beta;
  multiply_held_columns(vector_view(u));
  multiply<double>(view(u), products_from(free_ + 1), out(M_.bottomRightCorner(rows, n_ - free_)),
                   add_product(1 / (beta * u[0])));
  M_.col(free_).tail(rows).setZero();
  M_(free_, free_) = beta;
  add_to_sides(free_, variables_[free_].value);
  ++free_;
}

// ---- Holding a variable.

// Moves x toward the minimiser over the free columns, and holds each variable that reaches a bound
// on the way, until that minimiser is feasible. Each step holds or pins one, so it ends.
void ActiveSet::minimise_over_free_columns() {
  for (Index j = 0; j < equalities_; ++j) variables_[j].is_pinned = false;
  while (true) {
    for (Index i = 0; i < free_; ++i) trial_[i] = M_(i, n_);
    if (free_ > 0) back_substitute(view(M_.topLeftCorner(free_, free_)), trial_.data());
    const std::optional<Blocking> blocking = first_blocking();
    for (Index j = 0; j < free_; ++j) {
      Variable& variable = variables_[j];
      const double moved =
          blocking ? variable.value + blocking->share * (trial_[j] - variable.value) : trial_[j];
      variable.value = std::clamp(moved, variable.lower, variable.upper);
    }
    if (!blocking) return;
    pacer_.count(m_ * n_);
    variables_[blocking->column].value = blocking->bound;
    hold_column(blocking->column);
  }
}

std::optional<ActiveSet::Blocking> ActiveSet::first_blocking() const {
  std::optional<Blocking> first;
  for (Index j = 0; j < free_; ++j) {
    const Variable& variable = variables_[j];
    if (variable.is_pinned) continue;
    const double slack = j < equalities_ ? kBasicSlack * size_ : 0;
    if (variable.lower - slack < trial_[j] && trial_[j] < variable.upper + slack) continue;
    const double bound = trial_[j] <= variable.lower ? variable.lower : variable.upper;
    const double room = variable.value - bound;
    const double share = room != 0 ? room / (variable.value - trial_[j]) : 0;
    if (!first || share < first->share) first = Blocking{j, share, bound};
  }
  return first;
}

// Moves the column out of the triangle. A basic one that no other can replace is pinned instead.
void ActiveSet::hold_column(Index column) {
  for (; column + 1 < equalities_; ++column) swap_with_next(column);
  if (column < equalities_ && !bring_pivot_forward()) return pin_last_basic_variable();
  for (; column + 1 < free_; ++column) swap_with_next(column);
  --free_;
  variables_[free_].is_pinned = false;
  add_to_sides(free_, -variables_[free_].value);
}

// Puts after the last basic column the free one that can best replace it. False if none can.
bool ActiveSet::bring_pivot_forward() {
  const Index last = equalities_ - 1;
  if (free_ == equalities_) return false;
  Index offset;
  const double pivot =
      M_.row(last).segment(equalities_, free_ - equalities_).cwiseAbs().maxCoeff(&offset);
  if (pivot <= rcond_ * std::abs(M_(last, last))) return false;
  for (Index j = equalities_ + offset; j > equalities_; --j) swap_with_next(j - 1);
  return true;
}

// What the free variables seem to do to it cannot be told from rounding error.
void ActiveSet::pin_last_basic_variable() {
  const Index last = equalities_ - 1;
  variables_[last].is_pinned = true;
  M_(last, n_) = M_(last, last) * variables_[last].value;
  M_.row(last).segment(equalities_, free_ - equalities_).setZero();
}

// ---- Operations on M.

void ActiveSet::add_to_sides(Index column, double multiple) {
  if (multiple == 0) return;
  M_.col(n_) += multiple * M_.col(column);
  size_ = std::max(size_, std::abs(multiple));
}

// Subtracts multiples of an equality from the rows below it.
void ActiveSet::eliminate_below(Index pivot) {
  const Index later = n_ - pivot;
  for (Index i = pivot + 1; i < m_; ++i) {
    if (M_(i, pivot) == 0) continue;
    M_.row(i).tail(later) -= (M_(i, pivot) / M_(pivot, pivot)) * M_.row(pivot).tail(later);
    M_(i, pivot) = 0;
  }
}

// Exchanges two free columns, and restores the triangle.
void ActiveSet::swap_with_next(Index column) {
  exchange(column, column + 1);
  if (column + 1 == equalities_) {
    eliminate_below(column);
  } else {
    eliminate_subdiagonal(&M_(column, column), &M_(column + 1, column), n_ + 1 - column);
  }
}

void ActiveSet::exchange(Index a, Index b) {
  if (a == b) return;
  M_.col(a).swap(M_.col(b));
  std::swap(variables_[a], variables_[b]);
}

}  // namespace orthofit
