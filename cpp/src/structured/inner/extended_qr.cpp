// The rotations, and the substitutions with U.
#include "structured/inner/extended_qr.hpp"

#include "base/checks.hpp"
#include "base/threads.hpp"

namespace orthofit {
namespace {

// An entry with a smaller square is dropped, since its low part would underflow.
constexpr double kLeastSquare = 1e-270;

// For each entry of the band, U has a number and a rotation has two.
template <class S>
double factorisation_bytes(const Constraints& G) {
  constexpr Index kWorkVectors = 3;  // an allowance for the vectors of a solve
  const double rows = double(G.count) + 2 * double(G.column_count());
  return sizeof(Extended<S>) * rows * double(G.bandwidth + kWorkVectors);
}

// The basis, and the copies that its user makes to weight it.
template <class S>
double null_space_bytes(Index rows, Index dimension) {
  constexpr double kCopies = 3;
  return kCopies * sizeof(Extended<S>) * double(rows) * double(dimension);
}

}  // namespace

template <class S>
void ExtendedQr<S>::Rotation::apply(Extended<S>& u, Extended<S>& v) const {
  const Extended<S> new_u = Extended<S>::plus_times(c * u, s.conjugate(), v);
  v = Extended<S>::plus_times(c * v, -s, u);
  u = new_u;
}

template <class S>
ExtendedQr<S>::ExtendedQr(const Constraints& G, Vector<double> deviations)
    : G_(G), deviations_(std::move(deviations)) {
  // Extended precision is a fall-back that most inputs never need, so no entry point counts it.
  require_memory("the banded factor in extended precision", factorisation_bytes<S>(G));
}

template <class S>
ExtendedMatrix<S> ExtendedQr<S>::patterns_for(const ExtendedMatrix<S>& K) const {
  const Index first_slack = Index(G_.patterns.size());
  ExtendedMatrix<S> table = ExtendedMatrix<S>::Zero(G_.bandwidth, G_.pattern_count());
  for (Index a = 0; a < G_.d; ++a) {
    for (Index pattern = 0; pattern < first_slack; ++pattern) {
      for (const auto [row, shift] : G_.patterns[pattern]) {
        Extended<S>& entry = table(shift * G_.d + a, pattern);
        entry = entry + K(a, row).conjugate();
      }
    }
    table(a, first_slack + a) = 1;
  }
  return table;
}

template <class S>
void ExtendedQr<S>::factor(const ExtendedMatrix<S>& K) {
  const Index columns = G_.column_count();
  const ExtendedMatrix<S> patterns = patterns_for(K);
  U_.setZero(G_.bandwidth, G_.count);
  inverse_pivots_.setConstant(G_.count, kInfinity);
  rotations_.assign(columns * G_.bandwidth, {});
  became_row_of_U_.assign(columns, false);
  ExtendedVector<S> row(G_.bandwidth);
  InterruptPacer pacer;
  for (Index c = 0; c < columns; ++c) {
    pacer.count(G_.bandwidth * G_.bandwidth);
    for (Index k = 0; k < G_.bandwidth; ++k) {
      row[k] = deviations_[c] * patterns(k, G_.columns[c].pattern);
    }
    rotate_in(c, row.data());
  }
}

// The columns come in the order of their first constraints, so no row of U reaches further than
// this row does, and the rotations cause no fill-in.
template <class S>
void ExtendedQr<S>::rotate_in(Index c, Extended<S>* row) {
  for (Index k = 0; k < reach(c); ++k) {
    const Index i = G_.columns[c].first + k;
    const Extended<double> entry_squared = row[k].squared_modulus();
    if (entry_squared.hi < kLeastSquare) continue;
    Extended<S>* const u = U_.col(i).data();
    const Extended<double> pivot = u[0].real();
    if (pivot.hi == 0) became_row_of_U_[c] = true;

    const Extended<double> norm_squared = pivot * pivot + entry_squared;
    const Extended<double> inverse_norm = norm_squared.inverse_root();
    const Rotation rotation{pivot * inverse_norm, row[k] * inverse_norm};
    u[0] = norm_squared * inverse_norm;
    for (Index j = k + 1; j < reach(c); ++j) rotation.apply(u[j - k], row[j]);
    inverse_pivots_[i] = inverse_norm;
    rotations_[c * G_.bandwidth + k] = rotation;
  }
}

template <class S>
ExtendedVector<S> ExtendedQr<S>::forward(ExtendedVector<S> g) const {
  InterruptPacer pacer;
  for (Index i = 0; i < G_.count; ++i) {
    pacer.count(G_.bandwidth);
    g[i] = g[i] * inverse_pivots_[i];
    for (Index k = 1; k < row_length(i); ++k) {
      g[i + k] = Extended<S>::plus_times(g[i + k], U_(k, i).conjugate(), -g[i]);
    }
  }
  return g;
}

template <class S>
ExtendedVector<S> ExtendedQr<S>::backward(ExtendedVector<S> z) const {
  InterruptPacer pacer;
  for (Index i = G_.count - 1; i >= 0; --i) {
    pacer.count(G_.bandwidth);
    for (Index k = 1; k < row_length(i); ++k) {
      z[i] = Extended<S>::plus_times(z[i], U_(k, i), -z[i + k]);
    }
    z[i] = z[i] * inverse_pivots_[i];
  }
  return z;
}

template <class S>
void ExtendedQr<S>::apply_Q(ExtendedVector<S>& z, ExtendedVector<S>& x) const {
  InterruptPacer pacer;
  for (Index c = x.size() - 1; c >= 0; --c) {
    pacer.count(G_.bandwidth);
    for (Index k = reach(c) - 1; k >= 0; --k) {
      const Rotation& rotation = rotations_[c * G_.bandwidth + k];
      rotation.inverse().apply(z[G_.columns[c].first + k], x[c]);
    }
  }
}

// The last rows of Q^H [0; f] are the part of f in the null space of G. Putting z above them and
// multiplying by Q adds the least solution of G x = U^H z.
template <class S>
ExtendedVector<S> ExtendedQr<S>::nearest(ExtendedVector<S> z, ExtendedVector<S> f) const {
  ExtendedVector<S> top = ExtendedVector<S>::Zero(G_.count);
  InterruptPacer pacer;
  for (Index c = 0; c < f.size(); ++c) {
    pacer.count(G_.bandwidth);
    for (Index k = 0; k < reach(c); ++k) {
      const Rotation& rotation = rotations_[c * G_.bandwidth + k];
      rotation.apply(top[G_.columns[c].first + k], f[c]);
    }
  }
  if (!f.size()) f.setZero(deviations_.size());
  apply_Q(z, f);
  return f;
}

template <class S>
ExtendedMatrix<S> ExtendedQr<S>::null_space() const {
  const Index columns = deviations_.size();
  const Index dimension = std::count(became_row_of_U_.begin(), became_row_of_U_.end(), false);
  // The dimension is known only after the factorisation.
  require_memory("the null space in extended precision", null_space_bytes<S>(columns, dimension));
  ExtendedMatrix<S> basis(columns, dimension);
  Index found = 0;
  for (Index c = 0; c < columns; ++c) {
    if (became_row_of_U_[c]) continue;
    check_interrupt();
    ExtendedVector<S> top = ExtendedVector<S>::Zero(G_.count);
    ExtendedVector<S> x = ExtendedVector<S>::Zero(columns);
    x[c] = 1;
    apply_Q(top, x);
    basis.col(found) = x;
    ++found;
  }
  return basis;
}

template <class S>
ExtendedVector<S> ExtendedQr<S>::adjoint_times(const ExtendedMatrix<S>& K,
                                               const ExtendedVector<S>& y) const {
  const ExtendedMatrix<S> patterns = patterns_for(K);
  ExtendedVector<S> x = ExtendedVector<S>::Zero(deviations_.size());
  InterruptPacer pacer;
  for (Index c = 0; c < x.size(); ++c) {
    pacer.count(G_.bandwidth);
    if (G_.is_slack(c)) continue;
    const kernels::BandColumn& column = G_.columns[c];
    for (Index k = 0; k < reach(c); ++k) {
      x[c] = Extended<S>::plus_times(x[c], patterns(k, column.pattern), y[column.first + k]);
    }
    x[c] = deviations_[c] * x[c];
  }
  return x;
}

template class ExtendedQr<double>;
template class ExtendedQr<Complex>;

}  // namespace orthofit
