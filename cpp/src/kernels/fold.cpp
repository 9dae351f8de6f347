// The least-squares kernels: which layout a fold takes, and the solve of a stack by lanes.
#include "kernels/fold_lanes.hpp"
#include "kernels/fold_rows.hpp"

namespace orthofit::kernels::ORTHOFIT_KERNEL_ISA {
namespace {

// Lanes waste no width on a narrow matrix, but their panel must stay near the first-level cache,
// and they leave kWidth triangles to merge.
template <class S>
bool suits_lanes(Index rows, Index columns) {
  constexpr Index kWidest = (kIsComplex<S> ? 2 : kWidth == 8 ? 4 : 3) * kWidth + 2;
  return columns <= kWidest && rows >= kWidth * kLaneRows * (4 + columns / 12 * 4);
}

template <class S>
Index rows_work(Index rows, Index columns) {
  return padded(columns) * (panel_rows<S>(rows, columns) + 1);
}

template <class S>
Index fold_work(Index rows, Index columns) {
  if (!suits_lanes<S>(rows, columns)) return rows_work<S>(rows, columns);
  return LaneFold<S>::work(columns) + rows_work<S>(1024, columns);
}

// Folds whole panels by lanes and returns the number of rows that they held.
template <class S>
Index fold_panels(const Fold<S>& task) {
  constexpr Index kPanel = kWidth * kLaneRows;
  const Index n = task.A.cols, k = task.Y.cols, columns = n + k, panels = task.A.rows / kPanel;
  // By columns, a lane takes every kWidth-th row. By rows, it takes a stretch of each panel.
  const bool by_columns = task.A.row_stride == 1;
  const Index lane_step = by_columns ? 1 : kLaneRows, row_step = by_columns ? kWidth : 1;
  const auto source = [&](auto* data, Index cols, Index row_stride, Index col_stride) {
    return LaneSource<decltype(conj(*data))>{data, cols, lane_step * row_stride,
                                             row_step * row_stride, col_stride};
  };
  LaneFold<S> lanes(source(numbers(task.A.data), n, task.A.row_stride, task.A.col_stride),
                    source(numbers(task.Y.data), k, task.Y.row_stride, task.Y.col_stride),
                    source(task.weights.data, 1, task.weights.stride, 1), task.work);
  for (Index p = 0; p < panels; ++p) {
    const auto upcoming = [&](const MatrixView<const S>& M) {
      const Index first = smaller(p + 1, panels - 1) * kPanel * M.row_stride;
      return Upcoming{reinterpret_cast<size_t>(M.data) + first * sizeof(S),
                      (M.row_stride == 1 ? M.col_stride : kPanel) * sizeof(S)};
    };
    lanes.add(p * kPanel / row_step, kLaneRows, upcoming(task.A), upcoming(task.Y), task.scales);
  }

  // The lanes' triangles are kWidth * n rows of the same problem.
  S* rows = reinterpret_cast<S*>(lanes.scratch());
  for (Index i = 0; i < n; ++i) {
    for (Index j = 0; j < columns; ++j) store(numbers(rows) + (j * n + i) * kWidth, lanes.R(i, j));
  }
  for (Index j = 0; j < k; ++j) task.rss[j] += sum(lanes.rss(j));
  const Index height = kWidth * n;
  fold_rows<S>({{rows, height, n, 1, height},
                {rows + n * height, height, k, 1, height},
                {nullptr, 0, 1},
                nullptr,
                task.triangle,
                task.rss,
                static_cast<S*>(task.work) + LaneFold<S>::work(columns)});
  return panels * kPanel;
}

template <class S>
void fold(const Fold<S>& task) {
  Fold<S> rest = task;
  if (suits_lanes<S>(task.A.rows, task.A.cols + task.Y.cols)) {
    const Index done = fold_panels(task);
    rest.A.rows = rest.Y.rows = task.A.rows - done;
    rest.A.data += done * task.A.row_stride;
    if (rest.Y.data) rest.Y.data += done * task.Y.row_stride;
    if (rest.weights.data) rest.weights.data += done * task.weights.stride;
  }
  fold_rows(rest);
}

ORTHOFIT_INLINE Mask is_safe(Vec squares) {
  return (squares > 1 / (kSafeNorm * kSafeNorm)) & (squares < kSafeNorm * kSafeNorm);
}

// Finds the lanes whose columns are of safe size and certainly independent. With the columns
// scaled, the inverse of R is bounded entry by entry by that of the matrix with |r_jj| and -|r_ij|.
template <class S>
LaneReport judge_lanes(const LaneFold<S>& lanes, const SolveLanes<S>& task) {
  const Index n = task.A.first.cols, k = task.Y.first.cols;
  Vec* bound = reinterpret_cast<Vec*>(lanes.scratch());
  Mask good = Vec{} == Vec{};
  Vec longest{};
  Vec shortest = splat(kSafeNorm);
  for (Index j = 0; j < n + k; ++j) {
    Vec squares = j < n ? Vec{} : lanes.rss(j - n), carried{};
    for (Index i = 0; i < smaller(j + 1, n); ++i) squares += abs2(lanes.R(i, j));
    good &= is_safe(squares);
    if (j >= n) continue;
    const Vec norm = sqrt(squares);
    longest = larger(longest, norm);
    shortest = select(norm < shortest, norm, shortest);
    for (Index i = 0; i < j; ++i) carried += abs1(lanes.R(i, j)) * bound[i];
    bound[j] = (norm + carried) / abs1(real(lanes.R(j, j)));
    good &= bound[j] < task.largest_inverse;
  }
  return {bits(~good), bits(longest > task.largest_spread * shortest)};
}

template <class S>
LaneReport solve_lanes(const SolveLanes<S>& task) {
  const MatrixView<const S>&A = task.A.first, &Y = task.Y.first;
  const Index m = A.rows, n = A.cols, k = Y.cols;
  LaneFold<S> lanes({numbers(A.data), n, task.A.stride, A.row_stride, A.col_stride},
                    {numbers(Y.data), k, task.Y.stride, Y.row_stride, Y.col_stride},
                    {task.weights.data, 1, task.weights.row_stride, task.weights.col_stride, 1},
                    task.work);
  const Index panels = (m + kLaneRows - 1) / kLaneRows, height = (m + panels - 1) / panels;
  for (Index first = 0; first < m; first += height) {
    const Index rows = smaller(height, m - first);
    // As if the next problems lay end to end, as they mostly do.
    const auto upcoming = [&](const StackView<const S>& M) {
      const size_t next = kWidth * (M.stride + first * M.first.cols) * sizeof(S);
      return Upcoming{reinterpret_cast<size_t>(M.first.data) + next, rows * sizeof(Packed<S>)};
    };
    lanes.add(first, rows, upcoming(task.A), upcoming(task.Y));
  }
  const LaneReport report = judge_lanes(lanes, task);

  for (Index i = n - 1; i >= 0; --i) {
    const Vec inverse = 1.0 / real(lanes.R(i, i));
    for (Index c = 0; c < k; ++c) {
      Packed<S> x = lanes.R(i, n + c);
      for (Index j = n - 1; j > i; --j) x = sub_product(x, lanes.R(i, j), lanes.R(j, n + c));
      lanes.R(i, n + c) = inverse * x;
      for (Index l = 0; l < kWidth; ++l) {
        numbers(task.x)[(l * n + i) * k + c] = get(&lanes.R(i, n + c), l);
      }
    }
  }
  for (Index c = 0; c < k; ++c) {
    const Vec rss = lanes.rss(c);
    for (Index l = 0; l < kWidth; ++l) task.rss[l * k + c] = get(&rss, l);
  }
  return report;
}

template <class S>
void enter(Typed<S>& table) {
  table.fold_work = fold_work<S>;
  table.panel_rows = panel_rows<S>;
  table.fold = fold<S>;
  table.lanes_work = LaneFold<S>::work;
  table.solve_lanes = solve_lanes<S>;
}

}  // namespace

void fill_fold(Table& table) {
  enter(table.real);
  enter(table.complex);
}

}  // namespace orthofit::kernels::ORTHOFIT_KERNEL_ISA
