// Least squares on the sliding windows of a block of positions in each lane: see window_table.hpp.
#include "kernels/window_blocks.hpp"

namespace orthofit::kernels::ORTHOFIT_KERNEL_ISA {
namespace {

// Up to this many columns, real data with one target has loops of fixed length. With more, the
// arithmetic outweighs the loops. It is an empirical choice.
constexpr int kMostFixedColumns = 4;

// The bits of the 64-bit integers that equal these small whole numbers. Adding 2^52 moves such a
// number to the low bits of the mantissa.
ORTHOFIT_INLINE Vec integer_bits(Vec v) {
  constexpr double kShift = 0x1p52;
  return Vec(Mask(v + kShift) - Mask(splat(kShift)));
}

ORTHOFIT_INLINE Mask is_number(Vec v) { return v == v; }
ORTHOFIT_INLINE Mask is_number(Cx<Vec> v) { return is_number(v.re) & is_number(v.im); }

// Sets the scales, and makes `first` the triangle of the ridge and the prefix an empty one.
template <class S>
void start_block(const WindowLanes<S>& task, const WindowWork<S>& work, Vec* first) {
  const Index n = task.plan.n;
  const Index k = task.plan.k;
  for (Index j = 0; j < n + k; ++j) {
    for (Index l = 0; l < kWidth; ++l) {
      const Index target = task.column + smaller(l, task.lanes - 1) * task.lane_columns;
      set_lane(work.scales + j, l, task.scales[j < n ? j : j + target]);
    }
    work.units[j] = 1.0 / work.scales[j];
  }
  const WindowAlgebra<S, Index, Index> algebra(n, k, work.rows);
  algebra.clear(work.prefix);
  algebra.clear(first);
  if (!task.ridges) return;

  const auto triangle = algebra.at(first);
  const Vec root = sqrt(load_first(task.ridges, task.lanes));
  for (Index j = 0; j < n; ++j) {
    triangle.largest[j] = root * work.scales[j];
    triangle.d[j] += abs2(triangle.largest[j]);
    for (Index c = 0; task.x0 && c < k; ++c) {
      const Number<S>* x0 = numbers(task.x0) + j * task.Y.cols + task.column + c;
      const Packed<S> z =
          (work.scales[n + c] * work.units[j]) * gather(x0, task.lane_columns, task.lanes);
      algebra.row_of(triangle, j)[n + c] = z;
      triangle.largest[n + c] = larger(triangle.largest[n + c], triangle.largest[j] * abs1(z));
    }
  }
}

template <class S, class Size, class Targets>
class WindowSolver {
  using P = Packed<S>;
  using Algebra = WindowAlgebra<S, Size, Targets>;

 public:
  WindowSolver(const WindowLanes<S>& task, Size n, Targets k)
      : task_(task),
        plan_(task.plan),
        n_(n),
        k_(k),
        work_(task.plan, task.work),
        algebra_(n, k, work_.rows) {}

  void fold_suffixes(Index first, Index end) {
    const Index first_shared = plan_.length - plan_.width;
    Vec* shortest = suffix(plan_.length / plan_.run - 1);
    if (end == 1) start_block(task_, work_, shortest);
    read_rows(first, end, work_.old_rows);
    if (first >= first_shared) {
      algebra_.fold(shortest, shortest, work_.old_rows, 0, end - first);
      return;
    }
    // The suffix for the run from position p has the rows from p + run - width on.
    Vec* from = suffix((end + plan_.width) / plan_.run - 1);
    for (Index row = end - plan_.run; row >= first; row -= plan_.run) {
      Vec* to = from - algebra_.size();
      algebra_.fold(from, to, work_.old_rows, row - first, plan_.run);
      from = to;
    }
  }

  bool solve(Index first, Index end, unsigned char* doubts) {
    // Row i of these is the one that leaves the window, or enters it, after position first + i.
    if (plan_.run > 1) read_rows(first + 1 - plan_.width, end + 1 - plan_.width, work_.old_rows);
    read_rows(first + 1, smaller(end + 1, plan_.length), work_.new_rows);
    positions_ = double(task_.start + first) + double(task_.lane_rows) * lane_numbers();
    doubts_ = doubts;
    Vec* shared = suffix(first / plan_.run);
    for (Index i = 0; i < end - first; i += plan_.run) {
      if (first + i > 0) algebra_.merge(shared, work_.prefix);
      const bool is_last = first + i + plan_.run == plan_.length;
      if (!is_last) algebra_.fold(work_.prefix, work_.prefix, work_.new_rows, i, plan_.run);
      solve_run(shared, i, plan_.run, work_.levels);
      shared += algebra_.size();
    }
    store_window_answers(task_, first, end, work_);
    return all_doubts_ != 0;
  }

 private:
  ORTHOFIT_INLINE Vec* suffix(Index run) const { return work_.suffixes + run * algebra_.size(); }

  // Reads rows into a buffer, weighted and scaled.
  ORTHOFIT_NOINLINE void read_rows(Index first, Index end, const WindowRowBuffer<P> rows) const {
    load_window_rows(task_, first, end, rows);
    const Vec* scales = work_.scales;
    for (Index i = 0; i < end - first; ++i) {
      P* a = rows.A + i * n_;
      P* y = rows.Y + i * k_;
      const auto for_each_entry = [&](const auto& visit) ORTHOFIT_LAMBDA {
        for_range(kZero, n_, [&](auto j) ORTHOFIT_LAMBDA {
          visit(a[j], scales[j]);
        });
        for_range(kZero, k_, [&](auto c) ORTHOFIT_LAMBDA {
          visit(y[c], scales[n_ + c]);
        });
      };
      Vec root = rows.valid[i];
      Mask is_valid = root > 0;
      if (task_.weights.data) root = sqrt(task_.weight_scale * root);
      if (task_.fades) root *= task_.fades[first + i];
      if (task_.skips_nan) {
        for_each_entry([&](P& entry, Vec) ORTHOFIT_LAMBDA {
          is_valid &= is_number(entry);
        });
      }
      for_each_entry([&](P& entry, Vec scale) ORTHOFIT_LAMBDA {
        entry = select(is_valid, (root * scale) * entry, P{});
      });
      rows.valid[i] = select(is_valid, splat(1.0), Vec{});
    }
  }

  // Solves `count` positions of the chunk from i on, given the triangle of the rows that they
  // share, which it overwrites. `spare` has a triangle for each halving of the count.
  void solve_run(Vec* shared, Index i, Index count, Vec* spare) {
    for (Index half = count / 2; half > 0; half /= 2) {
      algebra_.fold(shared, spare, work_.old_rows, i + half - 1, half);
      solve_run(spare, i, half, spare + algebra_.size());
      algebra_.fold(shared, shared, work_.new_rows, i, half);
      i += half;
    }
    solve_window(algebra_.at(shared), i);
  }

  ORTHOFIT_INLINE void solve_window(const WindowTriangle<P>& triangle, Index i) {
    const Vec count = *triangle.count;
    const Vec rank = algebra_.certain_rank(triangle, task_.largest_inverse);
    const Vec position = positions_ + double(i);
    const Mask exists = (position < double(task_.A.rows)) & (lane_numbers() < double(task_.lanes));
    const unsigned doubts = mask_bits(exists & ~is_certain(triangle, rank));
    doubts_[i] = doubts;
    all_doubts_ |= doubts;

    const Mask is_answered = (rank == double(n_)) & (count >= double(task_.min_rows)) &
                             (position >= double(task_.first_answer));
    const Vec nan = splat(__builtin_nan(""));
    for_range(kZero, k_, [&](auto c) ORTHOFIT_LAMBDA {
      const Vec y_unit = select(is_answered, work_.units[n_ + c], nan);
      typename Algebra::Scratch scratch(algebra_);
      P* x = scratch.rows();
      solve_unit_triangle(triangle.U, n_, n_ + k_, n_ + c, x);
      for_range(kZero, n_, [&](auto j) ORTHOFIT_LAMBDA {
        work_.x[(i * n_ + j) * k_ + c] = (y_unit * work_.scales[j]) * x[j];
      });
      // A sum at the level of the empty pivots has come from them, and not from the rows.
      const Vec rss = select(triangle.rss[c] < kLeastRss, Vec{}, triangle.rss[c]);
      triangle.rss[c] = rss;
      work_.rss[i * k_ + c] = (rss * y_unit) * (y_unit * weight_unit_);
      work_.count[i * k_ + c] = integer_bits(count);
      work_.rank[i * k_ + c] = integer_bits(rank);
    });
    if (task_.output.std_errors) {
      const Mask has_sigma = is_answered & (count > double(n_));
      find_std_errors(triangle, select(has_sigma, count - double(n_), nan), i);
    }
  }

  ORTHOFIT_INLINE Mask is_certain(const WindowTriangle<P>& triangle, Vec rank) const {
    Mask is_in_range = kEveryLane;
    Vec nonzero_columns{};
    for_range(kZero, n_ + k_, [&](auto j) ORTHOFIT_LAMBDA {
      const Vec largest = triangle.largest[j];
      const Mask is_moderate =
          (largest < kLargestWindowEntry) & (largest > 1 / kLargestWindowEntry);
      // A column that was scaled down may be zero only by underflow.
      is_in_range &= is_moderate | ((largest == 0) & (work_.scales[j] >= 1));
      if (j < n_) nonzero_columns = select(is_moderate, nonzero_columns + 1, nonzero_columns);
    });
    const Vec needed =
        task_.knows_low_rank ? smaller(nonzero_columns, *triangle.count) : splat(double(n_));
    return is_in_range & (rank == needed);
  }

  // `freedom` is NaN in the lanes that have no standard errors.
  ORTHOFIT_INLINE void find_std_errors(const WindowTriangle<P>& triangle, Vec freedom, Index i) {
    for_range(kZero, n_, [&](auto j) ORTHOFIT_LAMBDA {
      work_.inverses[j] = 1.0 / (triangle.d[j] * freedom);
    });
    for_range(kZero, n_, [&](auto j) ORTHOFIT_LAMBDA {
      const Vec variance = algebra_.variance(triangle, work_.inverses, j);
      for_range(kZero, k_, [&](auto c) ORTHOFIT_LAMBDA {
        const Vec unit = work_.units[n_ + c] * work_.scales[j];
        work_.std_errors[(i * n_ + j) * k_ + c] = unit * sqrt(variance * triangle.rss[c]);
      });
    });
  }

  // The rounding error in the rss of the smallest column that is in range is far above this.
  static constexpr double kLeastRss = 1e-100;

  const WindowLanes<S>& task_;
  const WindowPlan plan_;
  const Size n_;
  const Targets k_;
  const WindowWork<S> work_;
  const Algebra algebra_;
  const double weight_unit_ = 1 / task_.weight_scale;
  Vec positions_{};  // of the start of the chunk, in the whole record
  unsigned char* doubts_ = nullptr;
  unsigned all_doubts_ = 0;
};

// Returns action(solver), for the solver that suits the sizes.
template <class S, int N = kMostFixedColumns, class Action>
ORTHOFIT_INLINE auto with_solver(const WindowLanes<S>& task, const Action& action) {
  const WindowPlan& plan = task.plan;
  if constexpr (kIsComplex<S> || N == 0) {
    return action(WindowSolver<S, Index, Index>(task, plan.n, plan.k));
  } else {
    if (plan.n != N || plan.k != 1) return with_solver<S, N - 1>(task, action);
    return action(WindowSolver<S, Constant<N>, Constant<1>>(task, {}, {}));
  }
}

template <class S>
void enter(WindowTable<S>& table) {
  table.work_size = [](const WindowPlan& plan) {
    return WindowWork<S>(plan, nullptr).size * kWidth;
  };
  table.fold_suffixes = [](const WindowLanes<S>& task, Index first, Index end) {
    with_solver(task, [&](auto solver) {
      solver.fold_suffixes(first, end);
    });
  };
  table.solve = [](const WindowLanes<S>& task, Index first, Index end, unsigned char* doubts) {
    return with_solver(task, [&](auto solver) {
      return solver.solve(first, end, doubts);
    });
  };
}

}  // namespace

void fill(Variant, WindowTable<double>& table) { enter(table); }
void fill(Variant, WindowTable<Complex>& table) { enter(table); }

}  // namespace orthofit::kernels::ORTHOFIT_KERNEL_ISA
