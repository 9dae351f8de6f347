// Rolling least squares: for each position t of A (T x n) and y (T x k), the solution on the rows
// from t - window + 1 to t. Segments of positions are solved in parallel, each with its own Window.
//
// With few columns, the windows of a run of positions (see window_triangles.hpp) are solved
// together as a stack, one in each lane of a vector. Write down the old rows that only some of them
// have, then the triangle that they all share, and then the new rows that only some have. Each
// window is a block of consecutive rows of that matrix, one row below the window before.
#include "base/threads.hpp"
#include "least_squares/arguments.hpp"
#include "linalg/norms.hpp"
#include "linalg/rank.hpp"
#include "linalg/triangle.hpp"
#include "orthofit/compiled/streams.hpp"
#include "recursive/window.hpp"

namespace orthofit {
namespace {

// A stack is a run of this level.
constexpr int kStackLevel = WindowTriangles<double>::kLeastTopLevel;
constexpr Index kStackSize = Index(1) << kStackLevel;
// With more columns in [A y], the O(n^3) of each window in a stack costs more than the lanes save.
// It is an empirical choice.
constexpr Index kMostStackedColumns = 20;

// A segment first fills its window, which gives no answers. So its length is at least
// kSegmentPerWindow * max(width, n). It is a power of two, and so a multiple of every run.
constexpr Index kShortestSegment = 4096;
constexpr Index kSegmentPerWindow = 4;
// A position costs roughly kOperationsPerEntry * n^2 + kFixedOperations.
constexpr Index kOperationsPerEntry = 20;
constexpr Index kFixedOperations = 200;

Index operations_per_position(Index n) { return kOperationsPerEntry * n * n + kFixedOperations; }

// What all the work of one call shares.
struct RollingProblem {
  MatrixView<const double> A, y;
  Index width = 0;         // of the window, and at most T
  Index first_answer = 0;  // earlier positions get NaN
  Index min_rows = 0;      // and so do windows with fewer valid rows
  compiled::RollingOutput output = {};
};

// Columns of y that have their gaps in the same rows, and so can share a factorisation.
struct ColumnGroup {
  MatrixView<const double> Y;
  std::vector<Index> columns;  // their places in y
  std::vector<char> valid;     // for each row, whether it counts
};

class SegmentSolver {
 public:
  SegmentSolver(const RollingProblem& problem, const ColumnGroup& group)
      : problem_(problem),
        output_(problem.output),
        group_(group),
        n_(problem.A.cols),
        k_(group.Y.cols),
        window_(n_, k_, problem.width),
        x_(kStackSize * n_ * k_),
        rss_(kStackSize * k_),
        inverse_factor_(output_.std_errors ? n_ * n_ : 0) {}

  // Solves the positions in [begin, end). `begin` is a multiple of the longest run.
  void solve(Index begin, Index end) {
    window_.restart(std::max<Index>(0, begin - problem_.width + 1));
    while (next_position() < begin) push_row();

    const bool uses_stacks = !output_.std_errors && n_ + k_ <= kMostStackedColumns &&
                             window_.triangles().top_level() >= kStackLevel;
    InterruptPacer pacer;
    while (next_position() < end) {
      const Index t = next_position();
      pacer.count(operations_per_position(n_));
      push_row();
      const bool starts_a_stack = uses_stacks && t % kStackSize == 0 && t + kStackSize <= end;
      const Triangle<double>* shared =
          starts_a_stack ? window_.triangles().unscaled_level(kStackLevel) : nullptr;
      if (shared) {
        solve_stack(t, *shared);
      } else {
        solve_alone(t);
      }
    }
  }

 private:
  Index next_position() const { return window_.rows().next(); }

  void push_row() {
    const Index t = next_position();
    const double weight = group_.valid[t] ? 1 : 0;
    window_.push(problem_.A.row(t), group_.Y.row(t), weight);
  }

  void solve_alone(Index t) {
    const Index rank = window_.solve(x_.data());
    for (Index j = 0; j < k_; ++j) rss_[j] = abs2(window_.residual(j));
    write_answer(t, x_.data(), rss_.data(), rank);
    if (output_.std_errors) write_std_errors(t, rank);
  }

  // The window has had row `start`, and gets the other rows of the run.
  void solve_stack(Index start, const Triangle<double>& shared) {
    lay_out_stack(start, shared);
    const Index columns = n_ + k_;
    const Index height = kStackSize - 1 + n_;
    const MatrixView<const double> first_A{stack_rows_.data(), height, n_, columns, 1};
    const MatrixView<const double> first_Y{first_A.data + n_, height, k_, columns, 1};
    Index ranks[kStackSize];
    Status statuses[kStackSize];

    compiled::LstsqStack<double> stack;
    stack.A = {first_A, kStackSize, columns};
    stack.y = {first_Y, kStackSize, columns};
    stack.rcond = default_rcond(std::min(problem_.width, start + kStackSize), n_);
    stack.x = x_.data();
    stack.rss = rss_.data();
    stack.rank = ranks;
    stack.status = statuses;
    StackOptions options;
    options.continue_on_failure = true;
    compiled::lstsq(stack, options);

    for (Index i = 0; i < kStackSize; ++i) {
      if (i > 0) push_row();
      for (Index j = 0; j < k_; ++j) rss_[i * k_ + j] += shared.rss()[j];
      write_answer(start + i, &x_[i * n_ * k_], &rss_[i * k_], ranks[i]);
    }
  }

  void lay_out_stack(Index start, const Triangle<double>& shared) {
    const Index columns = n_ + k_;
    const Index unshared = kStackSize - 1;  // rows on each side of the triangle
    stack_rows_.resize((2 * unshared + n_) * columns);
    const auto row = [&](Index i) { return &stack_rows_[i * columns]; };
    for (Index i = 0; i < unshared; ++i) {
      copy_row(start - problem_.width + 1 + i, row(i));
      copy_row(start + 1 + i, row(unshared + n_ + i));
    }
    for (Index i = 0; i < n_; ++i) std::copy_n(&shared.R()(i, 0), columns, row(unshared + i));
  }

  // Row t of [A Y], or zeros if it does not exist or count.
  void copy_row(Index t, double* to) const {
    if (t < 0 || !group_.valid[t]) {
      std::fill_n(to, n_ + k_, 0.0);
      return;
    }
    for (Index j = 0; j < n_; ++j) to[j] = problem_.A(t, j);
    for (Index j = 0; j < k_; ++j) to[n_ + j] = group_.Y(t, j);
  }

  bool has_answer(Index t, Index rank) const {
    return rank == n_ && window_.rows().valid() >= problem_.min_rows && t >= problem_.first_answer;
  }

  // In an output of T x n x (columns of y), the n entries for position t and the group's column j.
  VectorView<double> coefficients_in(double* array, Index t, Index j) const {
    const Index outputs = problem_.y.cols;
    return {array + t * n_ * outputs + group_.columns[j], n_, outputs};
  }

  void write_answer(Index t, const double* x, const double* rss, Index rank) {
    const Index count = window_.rows().valid();
    const bool is_answered = has_answer(t, rank);
    for (Index j = 0; j < k_; ++j) {
      const Index place = t * problem_.y.cols + group_.columns[j];
      const VectorView<double> coefficients = coefficients_in(output_.x, t, j);
      output_.count[place] = count;
      output_.rank[place] = std::min(rank, count);
      output_.rss[place] = is_answered ? rss[j] : kNan;
      for (Index i = 0; i < n_; ++i) coefficients[i] = is_answered ? x[i * k_ + j] : kNan;
    }
  }

  // The standard error of x_i is sigma |row i of G|, where G G^T = (A^T A)^-1.
  void write_std_errors(Index t, Index rank) {
    const Index freedom = window_.rows().valid() - n_;
    const bool is_answered = has_answer(t, rank);
    if (is_answered) window_.inverse_factor(inverse_factor_.data());
    const bool has_sigma = is_answered && freedom > 0;
    for (Index j = 0; j < k_; ++j) {
      const double sigma = has_sigma ? window_.residual(j) / std::sqrt(double(freedom)) : kNan;
      const VectorView<double> errors = coefficients_in(output_.std_errors, t, j);
      for (Index i = 0; i < n_; ++i) {
        errors[i] = sigma * safe_norm<double>({&inverse_factor_[i * n_], n_});
      }
    }
  }

  const RollingProblem& problem_;
  const compiled::RollingOutput output_;
  const ColumnGroup& group_;
  const Index n_, k_;
  Window<double> window_;
  std::vector<double> x_, rss_;  // with room for a stack
  std::vector<double> inverse_factor_, stack_rows_;
};

// The memory of one segment in progress. It depends on the group, which only the gaps decide.
double rolling_bytes(const RollingProblem& problem, const ColumnGroup& group) {
  return Window<double>::bytes(problem.A.cols, group.Y.cols, problem.width);
}

void solve_group(const RollingProblem& problem, const ColumnGroup& group) {
  require_memory("the window", rolling_bytes(problem, group));
  const Index T = problem.A.rows, n = problem.A.cols;
  Index length = kShortestSegment;
  while (length < kSegmentPerWindow * std::max(problem.width, n)) length *= 2;
  const double operations = double(T) * double(operations_per_position(n));
  parallel_for(block_count(T, length), operations, [&](Index segment) {
    const Index begin = segment * length;
    SegmentSolver(problem, group).solve(begin, std::min(T, begin + length));
  });
}

// Clears `valid` for each row of M that has a NaN. An infinite entry is an error, whose message
// names it by name_of_entry(i, j).
template <class EntryName>
void mark_gaps(MatrixView<const double> M, std::vector<char>& valid,
               const EntryName& name_of_entry) {
  InterruptPacer pacer;
  for (Index i = 0; i < M.rows; ++i) {
    pacer.count(M.cols);
    for (Index j = 0; j < M.cols; ++j) {
      if (std::isnan(M(i, j))) valid[i] = false;
      if (std::isinf(M(i, j))) fail(name_of_entry(i, j), " is infinite; only NaN is missing");
    }
  }
}

void solve_without_gaps(const RollingProblem& problem) {
  require_finite("A", problem.A);
  require_finite_vectors("y", problem.y);
  ColumnGroup all;
  all.Y = problem.y;
  for (Index j = 0; j < problem.y.cols; ++j) all.columns.push_back(j);
  all.valid.assign(problem.A.rows, true);
  solve_group(problem, all);
}

// The columns of y that have no gaps beyond those of A are solved together, and each other alone.
void solve_with_gaps(const RollingProblem& problem) {
  const MatrixView<const double> y = problem.y;
  ColumnGroup together;
  together.valid.assign(y.rows, true);
  mark_gaps(problem.A, together.valid, [](Index i, Index j) { return entry_name("A", i, j); });

  for (Index j = 0; j < y.cols; ++j) {
    ColumnGroup alone;
    alone.Y = as_column(y.col(j));
    alone.columns = {j};
    alone.valid = together.valid;
    mark_gaps(alone.Y, alone.valid,
              [&](Index i, Index) { return entry_name_in_vectors("y", i, j, y.cols); });
    if (alone.valid == together.valid) {
      together.columns.push_back(j);
    } else {
      solve_group(problem, alone);
    }
  }

  const Index count = Index(together.columns.size());
  if (count == 0) return;
  together.Y = y;
  Matrix<double> chosen;
  if (count < y.cols) {
    chosen.resize(y.rows, count);
    for (Index j = 0; j < count; ++j) chosen.col(j) = map(y.col(together.columns[j]));
    together.Y = view(chosen);
  }
  solve_group(problem, together);
}

}  // namespace

void compiled::rolling_lstsq(MatrixView<const double> A, MatrixView<const double> y, Index window,
                             const RollingOptions& options, const RollingOutput& output) {
  check_lstsq_shapes(A.rows, A.cols, y.rows, y.cols);
  require(window >= 1, "window is ", window, "; it must be at least 1");
  const Index min_rows = options.min_rows.value_or(1);
  require(min_rows >= 0 && min_rows <= window, "min_rows is ", min_rows,
          "; it must be from 0 to the window, ", window);

  RollingProblem problem;
  problem.A = A;
  problem.y = y;
  problem.width = std::min(window, A.rows);
  problem.first_answer = options.min_rows ? 0 : window - 1;
  problem.min_rows = min_rows;
  problem.output = output;
  if (options.drop_missing) {
    solve_with_gaps(problem);
  } else {
    solve_without_gaps(problem);
  }
}

}  // namespace orthofit
