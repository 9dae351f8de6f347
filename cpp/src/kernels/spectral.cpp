// The cubic work of the SVD and of Hermitian eigenvalues: the reductions, and the vectors.
#include "kernels/simd.hpp"

namespace orthofit::kernels::ORTHOFIT_KERNEL_ISA {
namespace {

// Columns that share the loads of the vectors beside them, as many as the registers hold.
template <class S>
constexpr int kGroup = kIsComplex<S> ? 2 : 4;

template <class S, int Count>
ORTHOFIT_INLINE void bidiagonal_group(const BidiagonalStep<S>& task, Index first) {
  using P = Packed<S>;
  const Index length = task.A.length;
  const Index stride = task.A.stride;
  Number<S>* a = numbers(task.A.data) + first * stride;
  const Number<S>* z = numbers(task.z);
  const Number<S>* u = numbers(task.u);
  Number<S>* image = numbers(task.image);

  P v[Count];
  P overlap[Count] = {};
  unrolled<Count>([&](auto c) ORTHOFIT_LAMBDA { v[c] = splat(conj(numbers(task.v)[first + c])); });
  for (Index i = 0; i < length; i += kWidth) {
    const P z_part = load(z + i);
    const P u_part = conj(load(u + i));
    unrolled<Count>([&](auto c) ORTHOFIT_LAMBDA {
      const P entries = sub_product(load(a + c * stride + i), z_part, v[c]);
      store(a + c * stride + i, entries);
      overlap[c] = add_product(overlap[c], u_part, entries);
    });
  }

  P multiple[Count];
  P x[Count];
  unrolled<Count>([&](auto c) ORTHOFIT_LAMBDA {
    const Number<S> of_u = conj(*numbers(task.tau)) * sum(overlap[c]);
    const Number<S> in_row = conj(a[c * stride + task.pivot] - of_u);
    numbers(task.x)[first + c] = in_row;
    multiple[c] = splat(of_u);
    x[c] = splat(in_row);
  });
  for (Index i = 0; i < length; i += kWidth) {
    const P u_part = load(u + i);
    P total = first == 0 ? P{} : load(image + i);
    unrolled<Count>([&](auto c) ORTHOFIT_LAMBDA {
      const P entries = sub_product(load(a + c * stride + i), u_part, multiple[c]);
      store(a + c * stride + i, entries);
      total = add_product(total, entries, x[c]);
    });
    store(image + i, total);
  }
}

template <class S>
void bidiagonal_step(const BidiagonalStep<S>& task) {
  in_pieces<kGroup<S>>(0, task.A.count, [&](Index first, auto count) ORTHOFIT_LAMBDA {
    bidiagonal_group<S, count.value>(task, first);
  });
}

template <class S, int Count>
ORTHOFIT_INLINE void tridiagonal_group(const TridiagonalStep<S>& task, Index first) {
  using P = Packed<S>;
  const Index length = task.A.length;
  const Index stride = task.A.stride;
  const Index row = task.diagonal + first;
  Number<S>* a = numbers(task.A.data) + first * stride;
  const Number<S>* v = numbers(task.v);
  const Number<S>* w = numbers(task.w);
  const Number<S>* u = numbers(task.u);

  P of_v[Count];
  P of_w[Count];
  P overlap[Count] = {};
  unrolled<Count>([&](auto c) ORTHOFIT_LAMBDA {
    of_v[c] = splat(conj(w[row + c]));
    of_w[c] = splat(conj(v[row + c]));
  });
  for (Index i = 0; i < length; i += kWidth) {
    const P v_part = load(v + i);
    const P w_part = load(w + i);
    const P u_part = load(u + i);
    unrolled<Count>([&](auto c) ORTHOFIT_LAMBDA {
      P entries = sub_product(load(a + c * stride + i), v_part, of_v[c]);
      entries = sub_product(entries, w_part, of_w[c]);
      store(a + c * stride + i, entries);
      overlap[c] = add_product(overlap[c], conj(entries), u_part);
    });
  }
  unrolled<Count>([&](auto c) ORTHOFIT_LAMBDA { numbers(task.image)[row + c] = sum(overlap[c]); });
}

template <class S>
void tridiagonal_step(const TridiagonalStep<S>& task) {
  in_pieces<kGroup<S>>(0, task.A.count, [&](Index first, auto count) ORTHOFIT_LAMBDA {
    tridiagonal_group<S, count.value>(task, first);
  });
}

// A strip holds one wanted column in each lane, so a transformation acts on whole rows of it.
template <class S, int Vectors>
using StripRow = Packed<S>[Vectors];

ORTHOFIT_INLINE Vec& real_part(Vec& a) { return a; }
ORTHOFIT_INLINE Vec& real_part(Cx<Vec>& a) { return a.re; }

// The rotations of a sweep, last first. The strip is still real.
template <class S, int Vectors>
ORTHOFIT_INLINE void rotate(RotationSweep sweep, const Rotation* rotations,
                            StripRow<S, Vectors>* strip) {
  StripRow<S, Vectors>* row = strip + sweep.first + sweep.count * sweep.step;
  Vec carried[Vectors];
  unrolled<Vectors>([&](auto v) ORTHOFIT_LAMBDA { carried[v] = real_part((*row)[v]); });
  for (Index i = sweep.count - 1; i >= 0; --i) {
    const Vec cosine = splat(rotations[i].cosine);
    const Vec sine = splat(rotations[i].sine);
    StripRow<S, Vectors>* before = row - sweep.step;
    unrolled<Vectors>([&](auto v) ORTHOFIT_LAMBDA {
      const Vec entries = real_part((*before)[v]);
      real_part((*row)[v]) = cosine * carried[v] + sine * entries;
      carried[v] = -sine * carried[v] + cosine * entries;
    });
    row = before;
  }
  unrolled<Vectors>([&](auto v) ORTHOFIT_LAMBDA { real_part((*row)[v]) = carried[v]; });
}

// Starts from columns of the identity, and skips the sweeps that would only rotate zeros.
template <class S, int Vectors>
void apply_rotations(const VectorStrip<S>& task, StripRow<S, Vectors>* strip) {
  for (Index i = 0; i < task.out.rows; ++i) {
    unrolled<Vectors>([&](auto v) ORTHOFIT_LAMBDA { strip[i][v] = Packed<S>{}; });
  }
  Index lowest = task.out.rows;  // the rows that may be nonzero
  Index highest = 0;
  for (Index j = 0; j < task.out.cols; ++j) {
    const Index row = task.positions[j];
    put(&real_part(strip[row][j / kWidth]), j % kWidth, 1.0);
    lowest = smaller(lowest, row);
    highest = row > highest ? row : highest;
  }
  const Rotation* rotations = task.rotations_end;
  for (Index s = task.sweep_count - 1; s >= 0; --s) {
    const RotationSweep sweep = task.sweeps[s];
    rotations -= sweep.count;
    const Index low = smaller(sweep.first, sweep.first + sweep.count * sweep.step);
    const Index high = low + sweep.count;
    if (high < lowest || low > highest) continue;
    lowest = smaller(lowest, low);
    highest = high > highest ? high : highest;
    rotate<S, Vectors>(sweep, rotations, strip);
  }
}

// Last first. One pass applies a reflection and measures the overlap with the next one.
template <class S, int Vectors>
void apply_reflections(const ReflectionProduct<S>& product, StripRow<S, Vectors>* strip) {
  using P = Packed<S>;
  const Index rows = product.U.rows;
  const Index count = product.U.cols;
  if (count == 0) return;
  P multiple[Vectors] = {};  // zero, so the first pass only measures
  for (Index k = count; k >= 0; --k) {
    const Index next = k > 0 ? k - 1 : 0;
    const Number<S>* applied =
        numbers(product.U.data) + smaller(k, count - 1) * product.U.col_stride;
    const Number<S>* measured = numbers(product.U.data) + next * product.U.col_stride;
    P overlap[Vectors] = {};
    for (Index i = next + product.offset; i < rows; ++i) {
      const P applied_entry = splat(applied[i]);
      const P measured_entry = splat(conj(measured[i]));
      unrolled<Vectors>([&](auto v) ORTHOFIT_LAMBDA {
        const P entries = sub_product(strip[i][v], applied_entry, multiple[v]);
        strip[i][v] = entries;
        overlap[v] = add_product(overlap[v], measured_entry, entries);
      });
    }
    const P tau = splat(numbers(product.taus)[next]);
    unrolled<Vectors>([&](auto v) ORTHOFIT_LAMBDA { multiple[v] = tau * overlap[v]; });
  }
}

template <class S, int Vectors>
void strip_of(const VectorStrip<S>& task) {
  auto* strip = reinterpret_cast<StripRow<S, Vectors>*>(task.work);
  apply_rotations<S, Vectors>(task, strip);
  apply_reflections<S, Vectors>(task.reflections, strip);
  for (Index j = 0; j < task.out.cols; ++j) {
    Number<S>* column = numbers(task.out.data) + j * task.out.col_stride;
    for (Index i = 0; i < task.out.rows; ++i) column[i] = get(&strip[i][j / kWidth], j % kWidth);
  }
}

template <class S>
void vector_strip(const VectorStrip<S>& task) {
  in_pieces<kStripVectors>(0, vectors(task.out.cols), [&](Index, auto size) ORTHOFIT_LAMBDA {
    strip_of<S, size.value>(task);
  });
}

}  // namespace

void fill_spectral(Table& table) {
  table.real.spectral = {bidiagonal_step<double>, tridiagonal_step<double>, vector_strip<double>};
  table.complex.spectral = {bidiagonal_step<Complex>, tridiagonal_step<Complex>,
                            vector_strip<Complex>};
}

}  // namespace orthofit::kernels::ORTHOFIT_KERNEL_ISA
