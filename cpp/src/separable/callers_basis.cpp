#include "separable/callers_basis.hpp"

#include "base/threads.hpp"

namespace orthofit {
namespace {

// A forward difference is most accurate where it changes the basis by about this share, the root of
// epsilon. Its step is tried again, up to kStepTrials times in all, while the change is further
// than the factor kStepSlack from that.
constexpr double kBestChange = 0x1p-26;
constexpr double kStepSlack = 100;
constexpr int kStepTrials = 3;
// A NaN is recent until the descent has been linearised this many times after it.
constexpr Index kRecentSteps = 2;
// One step turns no column by more than about this angle. A rate or a width then keeps its
// sign, and a peak moves by a fraction of its width.
constexpr double kLongestTurn = 0.3;
// A change of a column's size counts as a turn by this share of it, which bounds every step.
constexpr double kTurnOfScaling = 1e-3;

// The radians by which a column turns for each unit of a parameter.
template <class S>
double turning_rate(const Vector<S>& column, const Vector<S>& slope) {
  const double square = column.squaredNorm();
  if (square == 0) return 0;
  const Vector<S> across = slope - column * (column.dot(slope) / square);
  return std::max(across.norm(), kTurnOfScaling * slope.norm()) / std::sqrt(square);
}

// Writes a column of S as one or two real ones.
template <class S, class Column>
void embed(const Column& column, Index position, Matrix<double>& X) {
  if constexpr (is_complex<S>) {
    X.col(2 * position) << column.real(), column.imag();
    X.col(2 * position + 1) << -column.imag(), column.real();
  } else {
    X.col(position) = column;
  }
}

template <class S>
Vector<double> column_sizes(const Matrix<S>& M) {
  Vector<double> sizes(M.cols());
  for (Index j = 0; j < M.cols(); ++j) sizes[j] = largest_part<S>(view(M.col(j)));
  return sizes;
}

}  // namespace

template <class S>
CallersBasis<S>::CallersBasis(const SeparableBasis<S>& functions, Index rows,
                              const Vector<double>& init, const Vector<double>& lower,
                              const Vector<double>& upper)
    : functions_(functions), rows_(rows), init_(init) {
  for (Index i = 0; i < init.size(); ++i) {
    if (lower[i] < upper[i]) free_.push_back(i);
  }
  limits.lower = free_parameters(lower);
  limits.upper = free_parameters(upper);
  has_cheap_slopes = false;
  point_ = free_parameters(init);
  steps_ = kBestChange * (point_.array() != 0).select(point_.cwiseAbs(), 1.0);
  values_ = evaluate(point_);
  if (!values_.allFinite()) fail(fault("basis", values_, point_));
}

template <class S>
Vector<double> CallersBasis<S>::free_parameters(const Vector<double>& all) const {
  Vector<double> parameters(free_.size());
  for (Index i = 0; i < parameters.size(); ++i) parameters[i] = all[free_[i]];
  return parameters;
}

template <class S>
std::vector<double> CallersBasis<S>::all_parameters(const Vector<double>& parameters) const {
  std::vector<double> all(init_.begin(), init_.end());
  for (Index i = 0; i < parameters.size(); ++i) all[free_[i]] = parameters[i];
  return all;
}

template <class S>
std::string CallersBasis<S>::fault(const char* name, const Matrix<S>& M,
                                   const Vector<double>& parameters) const {
  const auto is_bad = [](S value) { return !is_finite(value); };
  const Index at = std::find_if(M.data(), M.data() + M.size(), is_bad) - M.data();
  std::string point;
  for (const double value : all_parameters(parameters)) {
    point += concat(point.empty() ? "" : ", ", value);
  }
  return concat(name, " returned ", M.hasNaN() ? "NaN" : "an infinity", " in row ", at % M.rows(),
                ", column ", at / M.rows(), ", at the parameters [", point,
                "]; start elsewhere, or give bounds within which it is finite");
}

template <class S>
Matrix<S> CallersBasis<S>::evaluate(const Vector<double>& parameters) const {
  check_interrupt();
  const MatrixView<const S> B = functions_.values(all_parameters(parameters));
  require(B.rows == rows_ && B.cols > 0, "basis returned ", B.rows, " x ", B.cols,
          "; it must have a row for each of the ", rows_, " of y, and a column for each amplitude");
  require(values_.size() == 0 || B.cols == values_.cols(), "basis returned ", B.cols,
          " columns, but at first ", values_.cols());
  return map(B);
}

template <class S>
const Matrix<S>& CallersBasis<S>::values_at(const Vector<double>& parameters) const {
  if (parameters == point_) return values_;
  values_ = evaluate(parameters);
  point_ = parameters;
  if (values_.hasNaN()) {
    nan_message_ = fault("basis", values_, point_);
    steps_since_nan_ = 0;
  }
  return values_;
}

template <class S>
void CallersBasis<S>::require_no_recent_nan() const {
  require(nan_message_.empty() || steps_since_nan_ >= kRecentSteps, nan_message_);
}

// The step stays within the bounds, outside which the basis may not be defined.
template <class S>
Matrix<S> CallersBasis<S>::difference_quotient(Index parameter) const {
  const double value = point_[parameter];
  const double room_above = limits.upper[parameter] - value;
  const double room_below = value - limits.lower[parameter];
  const Vector<double> sizes = column_sizes(values_);
  double& length = steps_[parameter];
  for (int trial = 1;; ++trial) {
    const double tried = std::max(length, 2 * kEpsilon * std::abs(value));
    Vector<double> moved = point_;
    const bool goes_up = room_above >= std::min(tried, room_below);
    moved[parameter] = goes_up ? std::min(value + tried, limits.upper[parameter])
                               : std::max(value - tried, limits.lower[parameter]);
    Matrix<S> difference = evaluate(moved);
    if (!difference.allFinite()) fail(fault("basis", difference, moved));
    difference -= values_;
    const double change =
        (sizes.array() > 0).select(column_sizes(difference).cwiseQuotient(sizes), 0.0).maxCoeff();
    // A parameter with little effect here may have much a long step away.
    const double longest = std::sqrt(kBestChange) * std::max(std::abs(value), 1.0);
    const bool is_too_short = change * kStepSlack < kBestChange && tried < longest;
    const bool is_too_long = change > kStepSlack * kBestChange;
    if (trial == kStepTrials || !(is_too_short || is_too_long)) {
      return difference / (moved[parameter] - value);
    }
    length = std::min(tried * kBestChange / std::max(change, kEpsilon), longest);
  }
}

template <class S>
std::vector<Matrix<S>> CallersBasis<S>::derivatives() const {
  std::vector<Matrix<S>> all;
  if (!functions_.jacobian) {
    for (Index i = 0; i < point_.size(); ++i) all.push_back(difference_quotient(i));
    return all;
  }
  const Index n = values_.cols();
  const MatrixView<const S> J = functions_.jacobian(all_parameters(point_));
  require(J.rows == rows_ && J.cols == n * init_.size(), "jacobian returned ", J.rows, " x ",
          J.cols, " derivatives; it must have ", rows_, " x (", n, " columns x ", init_.size(),
          " parameters)");
  for (const Index i : free_) {
    const MatrixView<const S> own{&J(0, i), rows_, n, J.row_stride, init_.size() * J.col_stride};
    all.push_back(map(own));
    if (!all.back().allFinite()) fail(fault("jacobian", all.back(), point_));
  }
  return all;
}

template <class S>
Vector<double> CallersBasis<S>::scales(const Vector<double>& parameters) const {
  return column_sizes(values_at(parameters)).unaryExpr(&unit_scale);
}

// Most columns depend on few of the parameters, and only those derivatives become columns of D.
template <class S>
BasisColumns CallersBasis<S>::columns(const Vector<double>& parameters, Slopes slopes) const {
  constexpr Index kReals = kRealsPerScalar<S>;
  const Matrix<S>& B = values_at(parameters);
  const Vector<double> column_scales = scales(parameters);
  const Index n = B.cols();
  BasisColumns result;
  std::vector<Vector<S>> D;
  if (slopes == Slopes::included) {
    ++steps_since_nan_;
    const std::vector<Matrix<S>> all = derivatives();
    reach_.setOnes(parameters.size());
    for (Index i = 0; i < Index(all.size()); ++i) {
      double fastest = 0;
      for (Index j = 0; j < n; ++j) {
        const double size = largest_part<S>(view(all[i].col(j)));
        if (size == 0) continue;
        const double factor = column_scales[j] / unit_scale(size);
        for (Index part = 0; part < kReals; ++part) {
          result.slopes.push_back({i, kReals * j + part, kReals * Index(D.size()) + part, factor});
        }
        D.push_back(all[i].col(j) * unit_scale(size));
        fastest =
            std::max(fastest, factor * turning_rate<S>(B.col(j) * column_scales[j], D.back()));
      }
      if (std::isnormal(fastest)) reach_[i] = kLongestTurn / fastest;
    }
  }
  result.n = kReals * n;
  result.X.resize(kReals * rows_, kReals * (n + Index(D.size())));
  for (Index j = 0; j < n; ++j) embed<S>(Vector<S>(B.col(j) * column_scales[j]), j, result.X);
  for (Index j = 0; j < Index(D.size()); ++j) embed<S>(D[j], n + j, result.X);
  return result;
}

template class CallersBasis<double>;
template class CallersBasis<Complex>;

}  // namespace orthofit
