// Variable projection on the lines of a sparse matrix, and the sweeps of nmf.
#include "kernels/ellipse_lanes.hpp"
#include "kernels/simd.hpp"

namespace orthofit::kernels::ORTHOFIT_KERNEL_ISA {
namespace {

// Rows index[0 ... count) of a matrix, or with no index its first rows, as far as `length`.
struct Rows {
  const int* index;
  Index count, stride, length;

  ORTHOFIT_INLINE Index at(Index i) const { return (index ? index[i] : i) * stride; }

  // t_i = M_i . v. It writes whole vectors.
  ORTHOFIT_INLINE void dots(const double* M, const double* v, double* t) const {
    for (Index i = 0; i < count; i += kWidth) {
      Vec total[kWidth] = {};
      const double* row[kWidth];
      unrolled<kWidth>([&](auto l) ORTHOFIT_LAMBDA { row[l] = M + at(smaller(i + l, count - 1)); });
      for (Index a = 0; a < length; a += kWidth) {
        const Vec right = load(v + a);
        unrolled<kWidth>([&](auto l) ORTHOFIT_LAMBDA { total[l] += load(row[l] + a) * right; });
      }
      store(t + i, sums(total));
    }
  }

  // c = the sum of t_i M_i.
  ORTHOFIT_INLINE void combine(const double* M, const double* t, double* c) const {
    for (Index a = 0; a < length; a += kWidth) {
      Vec total[4] = {};
      in_pieces<4>(0, count, [&](Index i, auto size) ORTHOFIT_LAMBDA {
        unrolled<size.value>(
            [&](auto u) ORTHOFIT_LAMBDA { total[u] += t[i + u] * load(M + at(i + u) + a); });
      });
      store(c + a, (total[0] + total[1]) + (total[2] + total[3]));
    }
  }

  // M_i += t_i v.
  ORTHOFIT_INLINE void scatter(double* M, const double* t, const double* v) const {
    in_pieces<3>(0, vectors(length), [&](Index a, auto size) ORTHOFIT_LAMBDA {
      Vec right[size.value];
      unrolled<size.value>([&](auto u) ORTHOFIT_LAMBDA { right[u] = load(v + (a + u) * kWidth); });
      for (Index i = 0; i < count; ++i) {
        double* row = M + at(i) + a * kWidth;
        const Vec factor = splat(t[i]);
        unrolled<size.value>([&](auto u) ORTHOFIT_LAMBDA {
          store(row + u * kWidth, load(row + u * kWidth) + factor * right[u]);
        });
      }
    });
  }
};

ORTHOFIT_INLINE double dot(const double* a, const double* b, Index length) {
  Vec total[2] = {};
  in_pieces<2>(0, vectors(length), [&](Index v, auto size) ORTHOFIT_LAMBDA {
    unrolled<size.value>([&](auto u) ORTHOFIT_LAMBDA {
      total[u] += load(a + (v + u) * kWidth) * load(b + (v + u) * kWidth);
    });
  });
  return sum(total[0] + total[1]);
}

ORTHOFIT_INLINE void subtract(double* to, double factor, const double* a, Index length) {
  for (Index i = 0; i < length; i += kWidth) store(to + i, load(to + i) - factor * load(a + i));
}

ORTHOFIT_INLINE void clear(double* to, Index length) {
  for (Index i = 0; i < length; i += kWidth) store(to + i, Vec{});
}

// The lower triangle of v v^T by rows, padded. Returns its length before the padding.
ORTHOFIT_INLINE Index outer_product(const double* v, Index size, double* to) {
  Index at = 0;
  for (Index a = 0; a < size; ++a) {
    for (Index b = 0; b <= a; ++b) to[at++] = v[a] * v[b];
  }
  for (Index i = at; i < padded(at); ++i) to[i] = 0;
  return at;
}

// Modified Gram-Schmidt on W^1/2 [U value], which is backward stable for least squares.
double solve_lines(const Lines& task) {
  const Index r = task.inner, stride = task.stride;
  double cost = 0;
  for (Index j = task.begin; j < task.end; ++j) {
    const Index first = task.start[j], count = task.start[j + 1] - first, n = padded(count);
    double *Q = task.work, *e = Q + r * n, *roots = e + n, *floors = roots + n,
           *z = floors + stride;
    for (Index a = 0; a < r + 2 && n > 0; ++a) clear(Q + (a + 1) * n - kMaxWidth, kMaxWidth);
    for (Index i = 0; i < count; i += kWidth) {
      const Vec root = sqrt(gather(task.weight + first + i, 1, count - i));
      Vec value = gather(task.value + first + i, 1, count - i);
      for (Index a = 0; a < r + task.has_offset; a += kWidth) {
        Vec tile[kWidth];
        unrolled<kWidth>([&](auto l) ORTHOFIT_LAMBDA {
          tile[l] = load(task.U + task.index[first + smaller(i + l, count - 1)] * stride + a);
        });
        transpose(tile);
        unrolled<kWidth>([&](auto l) ORTHOFIT_LAMBDA {
          if (a + l < r) store(Q + (a + l) * n + i, root * tile[l]);
          if (a + l == r && task.has_offset) value -= tile[l];
        });
      }
      store(roots + i, root), store(e + i, root * value);
    }

    double *T = task.inverse + j * r * stride, *v = task.V + j * stride;
    for (Index a = 0; a < r; ++a) floors[a] = 1e-28 * dot(Q + a * n, Q + a * n, count);
    for (Index a = 0; a < r; ++a) {  // row a of T gets that of R, with 1 / r_aa on the diagonal
      double *q = Q + a * n, *row = T + a * stride;
      const double squares = dot(q, q, count);
      const bool is_free = squares > floors[a] && !(task.held && task.held[j * r + a]);
      const double scale = is_free ? 1 / sqrt(squares) : 0;
      for (Index i = 0; i < count; i += kWidth) store(q + i, scale * load(q + i));
      clear(row, stride);
      row[a] = scale;
      for (Index b = a + 1; b < r; ++b) row[b] = dot(q, Q + b * n, count);
      z[a] = dot(q, e, count);
      for (Index b = a + 1; b < r; ++b) subtract(Q + b * n, row[b], q, count);
      subtract(e, z[a], q, count);
    }
    clear(v, stride);
    for (Index a = r - 1; a >= 0; --a) {
      double *row = T + a * stride, total = z[a];
      const double scale = row[a];
      for (Index b = r - 1; b > a; --b) total -= row[b] * v[b];
      v[a] = scale * total;
      Rows{nullptr, r - a - 1, stride, r}.combine(row + stride, row + a + 1, floors);
      for (Index b = 0; b < r; b += kWidth) store(row + b, -scale * load(floors + b));
      row[a] = scale;
    }
    if (task.has_offset) v[r] = 1;

    cost += dot(e, e, count);
    for (Index i = 0; i < count; i += kWidth) {
      const Vec root = load(roots + i);
      Vec rest = splat(1);
      for (Index a = 0; a < r; ++a) rest -= abs2(load(Q + a * n + i));
      store_some(task.residual + first + i, root * load(e + i), count - i);
      store_some(task.slack + first + i, select(rest > 0, root * root * rest, Vec{}), count - i);
    }
  }
  return cost;
}

void line_gradient(const Lines& task, double* Y, double* blocks) {
  for (Index j = task.begin; j < task.end; ++j) {
    const Index first = task.start[j], count = task.start[j + 1] - first;
    const double* v = task.V + j * task.stride;
    const Index size = outer_product(v, task.outer, task.work);
    Rows{task.index + first, count, task.stride, task.outer}.scatter(Y, task.residual + first, v);
    Rows{task.index + first, count, padded(size), size}.scatter(blocks, task.slack + first,
                                                                task.work);
  }
}

// A change X in U changes v by -c, where  U^T W U c = U^T W X v - X^T residual.
void line_hessian(const Lines& task, const double* X, double* Y, bool newton) {
  const Index r = task.inner, stride = task.stride;
  for (Index j = task.begin; j < task.end; ++j) {
    const Index first = task.start[j], count = task.start[j + 1] - first;
    const double *v = task.V + j * stride, *T = task.inverse + j * r * stride;
    const double *weight = task.weight + first, *residual = task.residual + first;
    double *t = task.work, *s = t + padded(count), *c = s + padded(count), *z = c + stride;
    const Rows outer{task.index + first, count, stride, task.outer};
    const Rows inner{task.index + first, count, stride, r}, triangle{nullptr, r, stride, r};

    outer.dots(X, v, t);
    for (Index i = 0; i < count; i += kWidth) {
      store(t + i, gather(weight + i, 1, count - i) * load(t + i));
    }
    inner.combine(task.U, t, c);
    if (newton) inner.combine(X, residual, z), subtract(c, 1, z, r);
    triangle.combine(T, c, z);
    triangle.dots(T, z, c);
    for (Index a = r; a < stride; ++a) c[a] = 0;
    inner.dots(task.U, c, s);
    for (Index i = 0; i < count; i += kWidth) {
      store(t + i, load(t + i) - gather(weight + i, 1, count - i) * load(s + i));
    }
    outer.scatter(Y, t, v);
    if (newton) inner.scatter(Y, residual, c);
  }
}

// The sum over the lines of  (W - Z Z^T) (x) v v^T,  with Z = W U R^-1.
void line_pairs(const Lines& task, double* pairs) {
  const Index r = task.inner, stride = task.stride;
  for (Index j = task.begin; j < task.end; ++j) {
    const Index first = task.start[j], count = task.start[j + 1] - first, n = padded(count);
    const int* index = task.index + first;
    double *Z = task.work, *p = Z + r * n, *z = p + n, *products = z + stride;
    const Index size = outer_product(task.V + j * stride, task.outer, products);
    for (Index a = 0; a < r && n > 0; ++a) clear(Z + (a + 1) * n - kMaxWidth, kMaxWidth);
    for (Index i = 0; i < count; ++i) {
      Rows{nullptr, r, stride, r}.combine(task.inverse + j * r * stride, task.U + index[i] * stride,
                                          z);
      for (Index a = 0; a < r; ++a) Z[a * n + i] = task.weight[first + i] * z[a];
    }
    for (Index i = 0; i < count; ++i) {
      for (Index k = 0; k < i; k += kWidth) {
        Vec total{};
        for (Index a = 0; a < r; ++a) total -= Z[a * n + i] * load(Z + a * n + k);
        store(p + k, total);
      }
      p[i] = task.slack[first + i];
      double* row = pairs + Index(index[i]) * (index[i] + 1) / 2 * padded(size);
      Rows{index, i + 1, padded(size), size}.scatter(row, p, products);
    }
  }
}

template <bool Shared>
void sweep(const NonnegativeSweep& task) {
  const Index r = task.rank, stride = task.stride;
  in_pieces<6>(0, task.count / kWidth, [&](Index v, auto size) ORTHOFIT_LAMBDA {
    double* X = task.X + v * kWidth;
    const auto G = [&](Index a, Index b, int u) ORTHOFIT_LAMBDA {
      if constexpr (Shared) return splat(task.G[a * r + b]);
      const Index pair = a > b ? a * (a + 1) / 2 + b : b * (b + 1) / 2 + a;
      return load(task.G + pair * task.count + (v + u) * kWidth);
    };
    for (Index a = 0; a < r; ++a) {
      Vec rest[size.value];
      unrolled<size.value>(
          [&](auto u) ORTHOFIT_LAMBDA { rest[u] = load(task.B + a * stride + (v + u) * kWidth); });
      for (Index k = 1; k < r; ++k) {  // the newest entries come last
        const Index b = a + k < r ? a + k : a + k - r;
        unrolled<size.value>([&](auto u) ORTHOFIT_LAMBDA {
          rest[u] -= G(a, b, u) * load(X + b * stride + u * kWidth);
        });
      }
      unrolled<size.value>([&](auto u) ORTHOFIT_LAMBDA {
        const Vec diagonal = G(a, a, u);
        const Vec x = select(diagonal > 1e-200, rest[u] * (1 / diagonal), Vec{});
        store(X + a * stride + u * kWidth, select(x > 0, x, Vec{}));
      });
    }
  });
}

void nonnegative_sweep(const NonnegativeSweep& task) {
  task.shared ? sweep<true>(task) : sweep<false>(task);
}

}  // namespace

void fill_low_rank(Table& table) {
  table.low_rank = {solve_lines, line_gradient,     line_hessian,
                    line_pairs,  nonnegative_sweep, ellipse_lanes};
}

}  // namespace orthofit::kernels::ORTHOFIT_KERNEL_ISA
