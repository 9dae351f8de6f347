// Least squares on rows that come in chunks, by tall-skinny QR (Demmel, Grigori, Hoemmen and
// Langou, 2008). For A with n columns and y with k, only the square triangle R of size n + k is
// kept:
//
//   R^T R = [A y]^T diag(weights) [A y].
//
// Each class of weights (base/weight_classes.hpp) has a triangle of its own, so that light rows are
// not lost beside heavy ones. A solver takes those triangles as the weighted rows of a small
// problem.
#include "base/threads.hpp"
#include "base/weight_classes.hpp"
#include "base/weights.hpp"
#include "least_squares/ambiguous.hpp"
#include "least_squares/arguments.hpp"
#include "least_squares/compression.hpp"
#include "least_squares/problem.hpp"
#include "linalg/triangle.hpp"
#include "linalg/views.hpp"
#include "orthofit/compiled/streams.hpp"

namespace orthofit::compiled {
namespace {

// A chunk is factored first only if it has more than this many rows for each column. A shorter one
// is folded in as it is, which keeps the cost of each row at O(n^2).
constexpr Index kFactoredRowsPerColumn = 2;
// Sorting rows into classes copies their weights, so it goes by blocks. A block has at least
// kBlockRows rows, and kBlockRowsPerColumn for each column, which hides the O(n^3) of its merge.
constexpr Index kBlockRows = 1 << 16;
constexpr Index kBlockRowsPerColumn = 32;
// A column counts as constant in a chunk if it is so in this many rows. Rounding error varies
// within so many, and looking at all the rows would cost a pass.
constexpr Index kRowsTestedForConstants = 32;
// Short chunks wait in a buffer of about kWaitingEntries numbers, which stays in the cache, or of
// kFewestWaitingRows if those are more. One fold of so many rows hides the copying of the triangle.
// Both are empirical choices.
constexpr Index kWaitingEntries = 1 << 16;
constexpr Index kFewestWaitingRows = 256;
// A chunk is short up to this many entries, or rows for each column. A longer one is folded in at
// once, since copying it would cost more than the merge of its triangle. Both are empirical.
constexpr Index kShortChunkEntries = 1 << 13;
constexpr Index kShortChunkRowsPerColumn = 8;
// A row waits only if its entries and weight are below this, so that its fold cannot overflow and
// fail a later call.
constexpr double kLargestWaiting = 1e100;
// The class of rows without weights.
constexpr int kClassOfUnitWeight = 0;

// The state, the copy that becomes the next state, the triangle of a chunk, and the one in which
// the two are merged, for one class; and the rows that wait, with a copy.
double accumulator_bytes(Index n, Index k) {
  constexpr double kTriangles = 4;
  const double columns = double(n) + double(k);
  return sizeof(double) * columns * (kTriangles * columns + 2 * kFewestWaitingRows);
}

bool is_intact(const AccumulatorState& state) {
  const auto& [n, k, count, classes, triangles, constants] = state;
  if (k < 0 || count < 0) return false;
  if (count > 0 && (k == 0 || classes.empty())) return false;
  const double entries = double(classes.size()) * abs2(double(n) + double(k));
  if (double(triangles.size()) != entries) return false;
  if (!constants.empty() && Index(constants.size()) != n) return false;
  const auto is_class = [](int index) {
    return index >= kLightestClass && index <= kHeaviestClass;
  };
  return std::is_sorted(classes.begin(), classes.end()) &&
         std::all_of(classes.begin(), classes.end(), is_class) &&
         std::all_of(triangles.begin(), triangles.end(), [](double a) { return is_finite(a); });
}

// The triangle of state.classes[place].
MatrixView<const double> stored_triangle(const AccumulatorState& state, Index place) {
  const Index size = state.n + state.k;
  return {&state.triangles[place * size * size], size, size, 1, size};
}

// The triangle of a class. One of zeros is inserted if the class is new.
MatrixView<double> triangle_of_class(AccumulatorState& state, int index) {
  const Index size = state.n + state.k;
  const auto place = std::lower_bound(state.classes.begin(), state.classes.end(), index);
  const Index offset = (place - state.classes.begin()) * size * size;
  if (place == state.classes.end() || *place != index) {
    state.classes.insert(place, index);
    state.triangles.insert(state.triangles.begin() + offset, size * size, 0.0);
  }
  return {&state.triangles[offset], size, size, 1, size};
}

// Whether `folded`, the triangle of [R; rows], was made without overflow or harmful underflow.
bool is_safely_folded(const Triangle<double>& folded, MatrixView<const double> R,
                      MatrixView<const double> rows) {
  std::vector<double> norms(R.cols);
  folded.column_norms(norms.data());
  for (Index j = 0; j < R.cols; ++j) {
    if (has_safe_size(norms[j])) continue;
    const bool is_zero = map(R.col(j)).isZero(0) && map(rows.col(j)).isZero(0);
    if (!is_zero) return false;
  }
  return true;
}

void fold_into_class(AccumulatorState& state, int index, MatrixView<const double> rows) {
  const MatrixView<double> R = triangle_of_class(state, index);
  Triangle<double> folded(R.cols, 0);
  folded.start_from(R);
  folded.add(rows);
  if (is_safely_folded(folded, R, rows)) {
    map(R) = map(folded.R());
    return;
  }
  // This way is slower, but scales the columns.
  Matrix<double> both(R.rows + rows.rows, R.cols);
  both << map(R), map(rows);
  map(R) = joint_triangle<double>(view(both), {});
}

// Rows that stand for sqrt(weights) [A y]. It checks the entries of A and y.
Matrix<double> equivalent_rows(MatrixView<const double> A, MatrixView<const double> y,
                               VectorView<const double> weights = {}) {
  const Index columns = A.cols + y.cols;
  if (A.rows > kFactoredRowsPerColumn * columns) return joint_triangle(A, y, weights);
  require_finite("A", A);
  require_finite_vectors("y", y);
  Matrix<double> rows(A.rows, columns);
  rows << map(A), map(y);
  apply_weights(weights, rows);
  return rows;
}

// Folds the rows of positive weight into the triangles of their classes.
void add_weighted_block(AccumulatorState& state, MatrixView<const double> A,
                        MatrixView<const double> y, VectorView<const double> weights) {
  for (const auto& [index, members] : group_by_class(weights, A.rows)) {
    const double unit = class_weight(index);
    std::vector<double> relative(A.rows);  // 0 outside the class
    for (const Index i : members) relative[i] = weights[i] / unit;
    const Matrix<double> rows = equivalent_rows(A, y, {relative.data(), A.rows});
    fold_into_class(state, index, view(rows));
  }
}

void add_weighted_rows(AccumulatorState& state, MatrixView<const double> A,
                       MatrixView<const double> y, VectorView<const double> weights) {
  require_finite("A", A);
  require_finite_vectors("y", y);
  const Index step = std::max(kBlockRows, kBlockRowsPerColumn * A.cols);
  for (Index first = 0; first < A.rows; first += step) {
    if (first > 0) check_interrupt();
    const Index count = std::min(step, A.rows - first);
    add_weighted_block(state, A.middle_rows(first, count), y.middle_rows(first, count),
                       weights.segment(first, count));
  }
}

// It does not count the rows.
void fold_rows(AccumulatorState& state, MatrixView<const double> A, MatrixView<const double> y,
               VectorView<const double> weights) {
  if (weights) {
    add_weighted_rows(state, A, y, weights);
  } else {
    fold_into_class(state, kClassOfUnitWeight, view(equivalent_rows(A, y)));
  }
}

// Reserves with geometric growth, as an insertion would.
void make_room(std::vector<double>& values, size_t size) {
  if (size > values.capacity()) values.reserve(std::max(size, 2 * values.capacity()));
}

// Appends the rows of M. Returns whether none of their entries is NaN or above kLargestWaiting.
bool append_rows(MatrixView<const double> M, std::vector<double>& rows) {
  const Index size = M.rows * M.cols;
  const bool is_contiguous = M.row_stride == M.cols && (M.col_stride == 1 || M.cols == 1);
  if (is_contiguous) {
    rows.insert(rows.end(), M.data, M.data + size);
  } else {
    rows.resize(rows.size() + size);
    map(MatrixView<double>{&rows.back() + 1 - size, M.rows, M.cols, M.cols, 1}) = map(M);
  }
  return map_array(&rows.back() + 1 - size, size).squaredNorm() < abs2(kLargestWaiting);
}

// Keeps the constants that `other` agrees with. It is a row, or the constants of other rows.
void keep_common(std::vector<double>& constants, VectorView<const double> other) {
  if (constants.empty()) {
    for (Index j = 0; j < other.size; ++j) constants.push_back(other[j]);
  }
  for (Index j = 0; j < other.size; ++j) {
    if (constants[j] != other[j]) constants[j] = 0;
  }
}

void update_constants(std::vector<double>& constants, MatrixView<const double> A,
                      VectorView<const double> weights) {
  Index tested = 0;
  for (Index i = 0; i < A.rows && tested < kRowsTestedForConstants; ++i) {
    const bool has_none_left = !constants.empty() && map_array(constants.data(), A.cols).isZero(0);
    if (has_none_left) return;
    if (!has_weight(weights, i)) continue;
    keep_common(constants, A.row(i));
    ++tested;
  }
}

// Refuses the first bad entry of a chunk, if there is one, and counts its row from `first_row`.
void refuse_bad_entry(MatrixView<const double> A, MatrixView<const double> y,
                      VectorView<const double> weights, Index first_row) {
  if (weights) {
    for (Index i = 0; i < weights.size; ++i) {
      check_weight(weights[i], InfiniteWeight::refused, "weights", first_row + i);
    }
  }
  require_finite("A", A, first_row);
  require_finite_vectors("y", y, first_row);
}

// The triangles of all the classes, one below another, as the weighted rows of one problem.
class StackedTriangles {
 public:
  explicit StackedTriangles(const AccumulatorState& state) : n_(state.n), k_(state.k) {
    require(state.count > 0, "the accumulator is empty: it has no rows of positive weight");
    const Index size = n_ + k_;
    const Index classes = Index(state.classes.size());
    rows_.resize(classes * size, size);
    for (Index place = 0; place < classes; ++place) {
      rows_.middleRows(place * size, size) = map(stored_triangle(state, place));
      weights_.insert(weights_.end(), size, class_weight(state.classes[place]));
    }
  }

  MatrixView<const double> rows() const { return view(rows_); }
  MatrixView<const double> A() const { return view(rows_.leftCols(n_)); }
  MatrixView<const double> y() const { return view(rows_.rightCols(k_)); }
  VectorView<const double> weights() const { return {weights_.data(), rows_.rows()}; }

 private:
  Index n_, k_;
  Matrix<double> rows_;
  std::vector<double> weights_;
};

}  // namespace

Accumulator::Accumulator(AccumulatorState state) : state_(std::move(state)) {
  require(state_.n >= 1, "n is ", state_.n, "; it must be at least 1");
  require_memory("an Accumulator", accumulator_bytes(state_.n, state_.k));
  require(is_intact(state_), "the stored Accumulator is damaged");
}

void Accumulator::add(MatrixView<const double> A, MatrixView<const double> y,
                      VectorView<const double> weights, Index first_row) {
  require(first_row >= 0, "first_row is ", first_row, "; it must not be negative");
  require(A.cols == state_.n, "A has ", A.cols, " columns; it needs ", state_.n);
  check_same_rows(A.rows, y.rows);
  require(y.cols > 0, "y is empty: it has no columns");
  require(state_.k == 0 || y.cols == state_.k, "y has ", y.cols,
          " columns, but earlier chunks had ", state_.k);
  if (weights) require_size("weights", weights.size, A.rows);
  require_memory("an Accumulator", accumulator_bytes(A.cols, y.cols));
  try {
    add_chunk(A, y, weights);
  } catch (const std::invalid_argument&) {
    // The fold finds bad entries without a pass of its own, but counts the rows from 0.
    if (first_row > 0) refuse_bad_entry(A, y, weights, first_row);
    throw;
  }
}

// It works on a copy of the state, so that an error or an interrupt changes nothing.
void Accumulator::add_chunk(MatrixView<const double> A, MatrixView<const double> y,
                            VectorView<const double> weights) {
  check_weights("weights", weights, A.rows);
  if (A.rows == 0) return;
  if (!try_to_hold(A, y, weights)) {
    AccumulatorState next = state_;
    next.k = y.cols;
    fold_rows(next, A, y, weights);
    state_ = std::move(next);
  }
  state_.k = y.cols;
  state_.count += weights ? (map(weights).array() > 0).count() : A.rows;
  update_constants(state_.constants, A, weights);
}

// Lets the rows wait, unless they are many or have an entry that needs a closer look.
bool Accumulator::try_to_hold(MatrixView<const double> A, MatrixView<const double> y,
                              VectorView<const double> weights) {
  const Index columns = A.cols + y.cols;
  const Index capacity = std::max(kWaitingEntries / columns, kFewestWaitingRows);
  const Index longest = std::max(kShortChunkEntries / columns, kShortChunkRowsPerColumn * columns);
  if (A.rows > std::min(longest, capacity / 2)) return false;
  if (weights && map(weights).maxCoeff() > kLargestWaiting) return false;
  if (Index(waiting_A_.size()) + A.rows * A.cols > capacity * A.cols) flush();

  const Index held = Index(waiting_A_.size()) / A.cols;
  const bool has_weights = weights || !waiting_weights_.empty();
  // With the room made first, a lack of memory cannot leave half of a chunk behind.
  make_room(waiting_A_, (held + A.rows) * A.cols);
  make_room(waiting_y_, (held + A.rows) * y.cols);
  if (has_weights) make_room(waiting_weights_, held + A.rows);
  const bool is_A_moderate = append_rows(A, waiting_A_);
  const bool is_y_moderate = append_rows(y, waiting_y_);
  if (!is_A_moderate || !is_y_moderate) {
    waiting_A_.resize(held * A.cols);
    waiting_y_.resize(held * y.cols);
    return false;
  }
  if (has_weights) {
    waiting_weights_.resize(held, 1.0);
    for (Index i = 0; i < A.rows; ++i) waiting_weights_.push_back(weight_of(weights, i));
  }
  return true;
}

AccumulatorState Accumulator::state() const {
  AccumulatorState whole = state_;
  if (waiting_A_.empty()) return whole;
  const Index rows = Index(waiting_A_.size()) / whole.n;
  const MatrixView<const double> A{waiting_A_.data(), rows, whole.n, whole.n, 1};
  const MatrixView<const double> y{waiting_y_.data(), rows, whole.k, whole.k, 1};
  fold_rows(whole, A, y, {waiting_weights_.empty() ? nullptr : waiting_weights_.data(), rows});
  return whole;
}

void Accumulator::flush() {
  if (waiting_A_.empty()) return;
  state_ = state();
  waiting_A_.clear();
  waiting_y_.clear();
  waiting_weights_.clear();
}

void Accumulator::merge(const Accumulator& other) {
  const AccumulatorState given = other.state();
  require(given.n == state_.n, "other has n = ", given.n, ", but this one has ", state_.n);
  const bool is_k_open = given.k == 0 || state_.k == 0;
  require(is_k_open || given.k == state_.k, "other has ", given.k,
          " columns of y, but this one has ", state_.k);
  AccumulatorState next = state_;
  next.k = std::max(next.k, given.k);
  next.count += given.count;
  for (Index place = 0; place < Index(given.classes.size()); ++place) {
    fold_into_class(next, given.classes[place], stored_triangle(given, place));
  }
  keep_common(next.constants, {given.constants.data(), Index(given.constants.size())});
  state_ = std::move(next);
}

LstsqSummary Accumulator::lstsq(std::optional<double> rcond, MatrixView<double> x, double* rss,
                                const RankOptions& options) const {
  const StackedTriangles stacked(state());
  LstsqOptions lstsq_options;
  lstsq_options.weights = stacked.weights();
  lstsq_options.rcond = checked_rcond(rcond, state_.count, state_.n, options.scale_columns);
  lstsq_options.scale_columns = options.scale_columns;
  return compiled::lstsq(stacked.A(), stacked.y(), lstsq_options, x, rss);
}

AmbiguousColumns Accumulator::ambiguous_columns(std::optional<double> rcond) const {
  const StackedTriangles stacked(state());
  const std::vector<double>& constants = state_.constants;
  const auto may_be_constant = [&](Index j) { return constants.empty() || constants[j] != 0; };
  const Vector<double> sizes = largest_entries<double>({stacked.A()});
  const FaintGroups groups = faint_groups(sizes, state_.count, {}, may_be_constant);

  EquivalentProblem<double> problem;
  problem.A = stacked.A();
  problem.Y = stacked.y();
  problem.weights = stacked.weights();
  problem.rcond = checked_rcond(rcond, state_.count, state_.n);
  return orthofit::ambiguous_columns(groups, problem);
}

RidgeSummary Accumulator::ridge(Mu mu, RidgeOptions<double> options, MatrixView<double> x,
                                double* j1, double* j2) const {
  require(!options.weights, "weights go with each chunk");
  const StackedTriangles stacked(state());
  options.weights = stacked.weights();
  options.count = state_.count;
  return compiled::ridge(stacked.A(), stacked.y(), mu, options, x, j1, j2);
}

TlsSummary Accumulator::tls(TlsOptions options, MatrixView<double> x, double* singular_values,
                            double* R_of_A) const {
  const Index n = state_.n, k = state_.k;
  Matrix<double> R(n + k, n + k);
  triangle(out(R));
  options.count = state_.count;
  return compiled::tls(view(R.leftCols(n)), view(R.rightCols(k)), options, x, singular_values,
                       nullptr, state_.count > n ? R_of_A : nullptr);
}

void Accumulator::triangle(MatrixView<double> R) const {
  require_memory("the triangular factor", joint_triangle_bytes<double>(state_.n + state_.k));
  const StackedTriangles stacked(state());
  const Matrix<double> joined = joint_triangle<double>(stacked.rows(), {}, stacked.weights());
  copy_to_output("R", view(joined), R);
}

}  // namespace orthofit::compiled
