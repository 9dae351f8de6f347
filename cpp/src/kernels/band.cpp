// Factorisations and solves of band matrices.
//
// Both factorisations work on a small dense front whose columns are used in rotation: column c
// lives in slot c mod slots. So nothing is ever shifted, and every vector operation is aligned.
#include "kernels/reflector.hpp"

namespace orthofit::kernels::ORTHOFIT_KERNEL_ISA {
namespace {

template <class P>
ORTHOFIT_INLINE auto at_slot(const P* row, Index slot) {
  return get(row + slot / kWidth, slot % kWidth);
}

ORTHOFIT_INLINE Mask other_slots(Index vector, Index slot) {
  return lane_numbers() != double(slot - vector * kWidth);
}

// Writes factor * row, from `slot` on and in natural order. `twice` has room for the row twice.
template <class N, class P, class F>
ORTHOFIT_INLINE void unrotate(const P* row, Index slots, Index slot, F factor, N* twice, N* out,
                              Index count) {
  for (Index v = 0; v < slots / kWidth; ++v) {
    const P scaled = factor * row[v];
    store(twice + v * kWidth, scaled);
    store(twice + slots + v * kWidth, scaled);
  }
  for (Index k = 0; k < count; ++k) out[k] = twice[slot + k];
}

// Reflects `rows` rows of `width` vectors so that only the last is nonzero in `slot`, and returns
// that entry. The last row goes to `out`; the caller drops it from the front.
template <class S>
ORTHOFIT_INLINE Number<S> reflect_front(Packed<S>* front, Index rows, Index width, Index slot,
                                        Packed<S>* out) {
  using P = Packed<S>;
  P* last = front + (rows - 1) * width;
  const Number<S> top = at_slot(last, slot);
  double squares[2] = {};
  in_pieces<2>(0, rows - 1, [&](Index i, auto size) ORTHOFIT_LAMBDA {
    unrolled<size.value>([&](auto u) ORTHOFIT_LAMBDA {
      squares[u] += abs2(at_slot(front + (i + u) * width, slot));
    });
  });
  // The reflector wants a real alpha, so a complex last row is turned first.
  double alpha = real(top);
  Number<S> turn;
  set_real(turn, 1.0);
  if constexpr (kIsComplex<S>) {
    alpha = sqrt(abs2(top));
    if (alpha > 1e-140) turn = (1 / alpha) * conj(top);
  }
  const Reflector<double> h(alpha, squares[0] + squares[1]);

  // The vector that holds the slot goes last, since the others read it.
  for (Index step = 1; step <= width; ++step) {
    const Index next = slot / kWidth + step, v = next < width ? next : next - width;
    P dots[2] = {};
    in_pieces<2>(0, rows - 1, [&](Index i, auto size) ORTHOFIT_LAMBDA {
      unrolled<size.value>([&](auto u) ORTHOFIT_LAMBDA {
        const P* row = front + (i + u) * width;
        dots[u] = add_product(dots[u], conj(at_slot(row, slot)), row[v]);
      });
    });
    const P pivot_row = turn * last[v];
    const P w = h.gamma * (h.head * pivot_row + (dots[0] + dots[1]));
    out[v] = pivot_row - h.head * w;
    const Mask keep = other_slots(v, slot);
    for (P* row = front; row < last; row += width) {
      row[v] = select(keep, sub_product(row[v], at_slot(row, slot), w), P{});
    }
  }
  Number<S> diagonal;
  set_real(diagonal, h.beta);
  return diagonal;
}

// Replaces a full front by its triangle, which has at most `bandwidth` rows.
template <class S>
void compress(BandFront<S>& f) {
  const Index width = f.slots / kWidth;
  auto* front = reinterpret_cast<Packed<S>*>(f.data);
  Packed<S>* triangle = front + f.capacity * width;
  for (Index c = 0; c < f.bandwidth; ++c) {
    reflect_front<S>(front, f.rows - c, width, (f.slot + c) % f.slots, triangle + c * width);
  }
  f.rows = f.bandwidth;
  for (Index i = 0; i < f.rows * width; ++i) front[i] = triangle[i];
}

template <class S>
void band_qr(const BandQr<S>& task) {
  BandFront<S>& f = *task.front;
  const Index slots = f.slots, width = slots / kWidth, bandwidth = f.bandwidth;
  auto* front = reinterpret_cast<Packed<S>*>(f.data);
  Packed<S>* finished = front + (f.capacity + slots) * width;
  auto* twice = reinterpret_cast<Number<S>*>(finished + width);
  const BandColumn *column = task.columns, *end = column + task.column_count;
  Number<S>* out = numbers(task.factor);

  for (Index c = task.begin; c < task.end; ++c, out += bandwidth) {
    for (; column < end && column->first == c; ++column) {
      if (f.rows == f.capacity) compress(f);
      const Number<S>* pattern =
          numbers(task.patterns) + (2 * column->pattern + 1) * slots - f.slot;
      Packed<S>* row = front + f.rows++ * width;
      for (Index v = 0; v < width; ++v) row[v] = column->scale * load(pattern + v * kWidth);
    }
    if (f.rows == 0) {  // nothing is free to meet this constraint
      for (Index k = 0; k < bandwidth; ++k) set_real(out[k], __builtin_inf());
    } else {
      const double inverse = 1 / real(reflect_front<S>(front, f.rows--, width, f.slot, finished));
      unrotate(finished, slots, f.slot, inverse, twice, out, bandwidth);
      set_real(out[0], abs1(inverse));
    }
    if (++f.slot == slots) f.slot = 0;
  }
}

// Calls f(read, write) for each vector of a block's rows, or once if they are single numbers.
template <class S, class F>
ORTHOFIT_INLINE void across(Index width, F&& f) {
  using N = Number<S>;
  if (width == 1) {
    return f([](const N* row) ORTHOFIT_LAMBDA { return *row; },
             [](N* row, N value) ORTHOFIT_LAMBDA { *row = value; });
  }
  for (Index j = 0; j < width; j += kWidth) {
    f([j](const N* row) ORTHOFIT_LAMBDA { return load(row + j); },
      [j](N* row, Packed<S> value) ORTHOFIT_LAMBDA { store(row + j, value); });
  }
}

// Rows go in stretches, so that a wide block passes through the cache once.
constexpr Index kStretch = 32;

template <class S>
void band_forward(BandRows<S> U, Block<S> b, bool twice) {
  for (Index first = 0; first < U.count; first += kStretch) {
    across<S>(b.width, [&](auto read, auto write) ORTHOFIT_LAMBDA {
      for (Index i = first; i < smaller(first + kStretch, U.count); ++i) {
        const Number<S>* u = numbers(U.data) + i * U.bandwidth;
        Number<S>* row = numbers(b.data) + i * b.width;
        const auto solved = read(row);
        write(row, (twice ? abs2(real(u[0])) : real(u[0])) * solved);
        for (Index k = 1; k < U.bandwidth; ++k) {
          write(row + k * b.width, sub_product(read(row + k * b.width), conj(u[k]), solved));
        }
      }
    });
  }
}

// start - sum over 0 < k < count of u[k] * (row k). The nearest row, known last, is added last.
template <class N, class T, class Read>
ORTHOFIT_INLINE T subtract_rows(T start, const N* u, const N* row, Index width, Index count,
                                Read read) {
  T other{};
  Index k = count - 1;
  for (; k > 2; k -= 2) {
    start = sub_product(start, u[k], read(row + k * width));
    other = sub_product(other, u[k - 1], read(row + (k - 1) * width));
  }
  start = start + other;
  for (; k > 0; --k) start = sub_product(start, u[k], read(row + k * width));
  return start;
}

template <class S>
void band_backward(BandRows<S> U, Block<S> b) {
  for (Index end = U.count; end > 0; end -= kStretch) {
    across<S>(b.width, [&](auto read, auto write) ORTHOFIT_LAMBDA {
      for (Index i = end - 1; i >= end - kStretch && i >= 0; --i) {
        Number<S>* row = numbers(b.data) + i * b.width;
        write(row, subtract_rows(read(row), numbers(U.data) + i * U.bandwidth, row, b.width,
                                 U.bandwidth, read));
      }
    });
  }
}

// Calls f(read, write, scale, pattern, row of x, first row of y) for each column of G.
template <class S, class F>
ORTHOFIT_INLINE void each_column(const BandMatrix<S>& G, Block<S> x, Block<S> y, F&& f) {
  const Index pitch = 2 * padded(G.bandwidth);
  for (Index first = 0; first < G.column_count; first += kStretch) {
    across<S>(x.width, [&](auto read, auto write) ORTHOFIT_LAMBDA {
      for (Index i = first; i < smaller(first + kStretch, G.column_count); ++i) {
        const BandColumn& column = G.columns[i];
        f(read, write, column.scale, numbers(G.patterns) + column.pattern * pitch,
          numbers(x.data) + i * x.width, numbers(y.data) + column.first * y.width);
      }
    });
  }
}

template <class S>
void band_multiply(const BandMatrix<S>& G, Block<S> x, Block<S> y) {
  const Index bandwidth = G.bandwidth;
  each_column(
      G, x, y,
      [&](auto read, auto write, double scale, auto* g, auto* from, auto* to) ORTHOFIT_LAMBDA {
        const auto value = scale * read(from);
        for (Index k = 0; k < bandwidth; ++k) {
          write(to + k * y.width, add_product(read(to + k * y.width), conj(g[k]), value));
        }
      });
}

template <class S>
void band_multiply_adjoint(const BandMatrix<S>& G, Block<S> x, Block<S> y) {
  const Index bandwidth = G.bandwidth;
  each_column(
      G, x, y,
      [&](auto read, auto write, double scale, auto* g, auto* to, auto* from) ORTHOFIT_LAMBDA {
        const auto total = subtract_rows(-(g[0] * read(from)), g, from, y.width, bandwidth, read);
        write(to, read(to) + scale * total);
      });
}

template <class S>
void band_lu(const BandLu<S>& task, Index begin, Index end) {
  using P = Packed<S>;
  const Index half = task.half, span = 2 * half + 1, pitch = span + half;
  const Index slots = padded(span), width = slots / kWidth;
  auto* front = static_cast<P*>(task.work);  // row i is at i mod (half + 1)
  auto* twice = reinterpret_cast<Number<S>*>(front + (half + 1) * width);
  Number<S>* rows = numbers(task.rows);

  const auto bring_in = [&](Index i, P* row) {
    for (Index v = 0; v < width; ++v) row[v] = P{};
    Index slot = (i - half + slots) % slots;
    for (Index k = 0; i < task.size && k < span; ++k, slot = slot + 1 < slots ? slot + 1 : 0) {
      put(row + slot / kWidth, slot % kWidth, rows[i * pitch + k]);
    }
  };
  for (Index i = 0; begin == 0 && i <= half; ++i) bring_in(i, front + i * width);

  for (Index i = begin, top = i % (half + 1), slot = i % slots; i < end; ++i) {
    const auto row = [&](Index k) ORTHOFIT_LAMBDA {
      return front + (top + k <= half ? top + k : top + k - half - 1) * width;
    };
    Index best = 0;
    double largest = abs1(at_slot(row(0), slot));
    for (Index k = 1; k <= half; ++k) {
      const double size = abs1(at_slot(row(k), slot));
      if (size > largest) largest = size, best = k;
    }
    task.swaps[i] = int(best);
    P *pivot_row = row(0), *chosen = row(best);
    for (Index v = 0; v < width; ++v) {
      const P moved = chosen[v];
      chosen[v] = pivot_row[v], pivot_row[v] = moved;
    }
    const Number<S> unit = (1 / largest) * at_slot(pivot_row, slot);
    const Number<S> inverse = (1 / (largest * abs2(unit))) * conj(unit);
    Number<S>* out = rows + i * pitch;
    for (Index k = 1; k <= half; ++k) {
      P* target = row(k);
      const Number<S> multiplier = inverse * at_slot(target, slot);
      out[span + k - 1] = multiplier;
      for (Index v = 0; v < width; ++v) {
        target[v] =
            select(other_slots(v, slot), sub_product(target[v], multiplier, pivot_row[v]), P{});
      }
    }
    unrotate(pivot_row, slots, slot, inverse, twice, out, span);
    out[0] = inverse;
    bring_in(i + half + 1, pivot_row);
    if (++top > half) top = 0;
    if (++slot == slots) slot = 0;
  }
}

template <class S>
void band_lu_solve(const BandLu<S>& lu, Block<S> b) {
  const Index half = lu.half, span = 2 * half + 1, pitch = span + half;
  across<S>(b.width, [&](auto read, auto write) ORTHOFIT_LAMBDA {
    for (Index i = 0; i < lu.size; ++i) {
      const Number<S>* multipliers = numbers(lu.rows) + i * pitch + span - 1;
      Number<S>*row = numbers(b.data) + i * b.width, *chosen = row + lu.swaps[i] * b.width;
      const auto value = read(chosen);
      write(chosen, read(row));
      write(row, value);
      for (Index k = 1; k <= half; ++k) {
        write(row + k * b.width, sub_product(read(row + k * b.width), multipliers[k], value));
      }
    }
    for (Index i = lu.size - 1; i >= 0; --i) {
      const Number<S>* u = numbers(lu.rows) + i * pitch;
      Number<S>* row = numbers(b.data) + i * b.width;
      write(row, subtract_rows(u[0] * read(row), u, row, b.width, span, read));
    }
  });
}

template <class S>
void enter(Typed<S>& table) {
  table.band_qr = band_qr<S>;
  table.band_forward = band_forward<S>;
  table.band_backward = band_backward<S>;
  table.band_multiply = band_multiply<S>;
  table.band_multiply_adjoint = band_multiply_adjoint<S>;
  table.band_lu = band_lu<S>;
  table.band_lu_solve = band_lu_solve<S>;
}

}  // namespace

void fill_band(Table& table) {
  enter(table.real);
  enter(table.complex);
}

}  // namespace orthofit::kernels::ORTHOFIT_KERNEL_ISA
