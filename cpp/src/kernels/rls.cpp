// The update of orthofit/detail/rls_update.hpp for ordinary rows, kWidth pivots at a time.
//
// The remaining weight after pivot j is 1 / t_j with t_j = t_(j-1) + |share_j|^2 / d_j, so once the
// shares are known, a prefix sum gives all the rotations together.
#include "kernels/simd.hpp"

namespace orthofit::kernels::ORTHOFIT_KERNEL_ISA {
namespace {

// Below this part of the squared entry, and below `dependent` of the level, a squared share is
// within both bounds of rls_is_rounding_error, whatever the other columns are.
constexpr double kPlainRounding = 1e-24;

ORTHOFIT_INLINE Mask nonzero(Vec a) { return a != 0; }
ORTHOFIT_INLINE Mask nonzero(Cx<Vec> a) { return (a.re != 0) | (a.im != 0); }

template <int By = 1>
ORTHOFIT_INLINE Vec prefix_sums(Vec v) {
  if constexpr (By < kWidth) return prefix_sums<2 * By>(v + shuffle<Raise<By>>(Vec{}, v));
  return v;
}

template <class S>
class Update {
  using P = Packed<S>;
  using N = Number<S>;
  using State = detail::RlsState<S>;

 public:
  explicit Update(State& state)
      : s_(state),
        n_(state.n),
        stride_(state.stride),
        blocks_(vectors(n_ + 1)),
        U_(numbers(state.U)),
        row_(reinterpret_cast<P*>(state.work)),
        shares_(reinterpret_cast<P*>(state.work + stride_)),
        entries_(reinterpret_cast<P*>(state.work + 2 * stride_)),
        keeps_(reinterpret_cast<Vec*>(state.real_work)) {}

  // Finds the row's shares, changing nothing. False if a column or the weight needs rescaling, or
  // the plain update must tell whether a share is rounding error.
  ORTHOFIT_INLINE bool examine(const N* a, Index step, N y, double weight) {
    const double weight_level = s_.forgetting * s_.weight_level + weight;
    if (!(weight * State::kLargest > weight_level && weight_level <= State::kLargest &&
          weight_level >= 1 / State::kLargest && weight >= s_.lightest)) {
      return false;
    }
    Mask unusual{};
    for (Index v = 0; v < blocks_; ++v) {
      const Index j = v * kWidth;
      const Vec columns = lane_numbers() + double(j);
      const P given = select(columns == double(n_), splat(y), gather(a + j * step, step, n_ - j));
      P share = entries_[v] = row_[v] = load(s_.scale + j) * given;
      const Vec level = s_.forgetting * load(s_.level + j) + abs2(share);
      unusual |= nonzero(given) & ~((level <= State::kLargest) & (level >= 1 / State::kLargest));

      P parts[kWidth / 2] = {share};
      for (Index u = 0; u < v; ++u) {
        unrolled<kWidth>([&](auto l) ORTHOFIT_LAMBDA {
          parts[l / 2] = sub_product(parts[l / 2], get(shares_ + u, l),
                                     load(U_ + (u * kWidth + l) * stride_ + j));
        });
      }
      share = parts[0];
      unrolled<kWidth / 2, 1>([&](auto l) ORTHOFIT_LAMBDA { share = share + parts[l]; });
      unrolled<kWidth>([&](auto l) ORTHOFIT_LAMBDA {
        if (l + 1 < kWidth && j + l < n_) {
          share = sub_product(share, spread<l.value>(share), load(U_ + (j + l) * stride_ + j));
        }
      });
      shares_[v] = share;
      const Vec d = load(s_.d + j), bound = d > 0 ? State::kLargest * d : s_.dependent * level;
      unusual |= (columns < double(n_)) & ~(abs2(share) <= bound);
      if (s_.tested_below > 0) {
        const Vec size = larger(abs2(entries_[v]), load(s_.previous + j));
        const Mask tested = needs_rounding_test(abs2(share), size, d, weight_level);
        const Mask is_plain_rounding =
            (abs2(share) <= s_.dependent * level) & (abs2(share) <= kPlainRounding * size);
        unusual |= (d > 0) & tested & ~is_plain_rounding;
      }
    }
    if (bits(unusual)) return false;
    s_.weight_level = weight_level;
    return true;
  }

  ORTHOFIT_INLINE N error() const { return (1 / s_.scale[n_]) * entry(shares_, n_); }

  ORTHOFIT_INLINE void apply(double weight) {
    Vec t_before = splat(1 / weight), w_before = splat(weight);
    for (Index v = 0; v < blocks_; ++v) {
      const Index j = v * kWidth;
      const P share = shares_[v];
      const Vec squares = abs2(share);
      Vec d;
      admit(j);
      if (j == n_) break;  // y alone
      const Mask moves = age(j, squares, d);
      const Vec inverse = moves ? 1.0 / d : Vec{};
      const Vec t = t_before + prefix_sums(squares * inverse), w = 1.0 / t;
      store(s_.d + j, moves ? d + squares * shuffle<Raise<1>>(w_before, w) : d);
      keeps_[v] = moves ? shuffle<Raise<1>>(t_before, t) * w : splat(1.0);
      entries_[v] = (inverse * w) * conj(share);
      t_before = spread<kWidth - 1>(t), w_before = spread<kWidth - 1>(w);
    }
    for (Index v = 0; v * kWidth < n_; ++v) rotate(v);
    ++s_.count;
  }

  // x = U^-1 z. With -1 in place of x_n, every row of [U z] is orthogonal to x.
  ORTHOFIT_INLINE void estimate(N* out) {
    P* x = shares_;
    const double inverse_scale = 1 / s_.scale[n_];
    for (Index v = blocks_ - 1; v >= 0; --v) {
      const Index j = v * kWidth;
      const N* rows = U_ + j * stride_;
      P tile[kWidth] = {}, solved{};
      if (v == blocks_ - 1) {
        set_real(solved, lane_numbers() == double(n_ - j) ? splat(-1.0) : Vec{});
      } else {
        for (Index u = blocks_ - 1; u > v; --u) {
          unrolled<kWidth>([&](auto l) ORTHOFIT_LAMBDA {
            tile[l] = sub_product(tile[l], load(rows + l * stride_ + u * kWidth), x[u]);
          });
        }
        solved = sums(tile);
      }
      if (j < n_) {
        unrolled<kWidth>([&](auto l) ORTHOFIT_LAMBDA { tile[l] = load(rows + l * stride_ + j); });
        transpose(tile);
        unrolled<kWidth - 1>([&](auto k) ORTHOFIT_LAMBDA {
          constexpr int l = kWidth - 1 - k.value;
          if (j + l <= n_) solved = sub_product(solved, tile[l], spread<l>(solved));
        });
        store_some(out + j, (inverse_scale * load(s_.scale + j)) * solved, n_ - j);
      }
      x[v] = solved;
    }
  }

 private:
  static ORTHOFIT_INLINE N entry(const P* v, Index i) {
    return get(v + size_t(i) / kWidth, size_t(i) % kWidth);
  }

  // rls_needs_rounding_test for kWidth columns.
  ORTHOFIT_INLINE Mask needs_rounding_test(Vec share, Vec size, Vec d, double weight_level) const {
    return (share < s_.tested_below * size) & (d < State::kWeakPivot * weight_level * size);
  }

  // rls_admit_entry and rls_age_pivot for the columns from j on.
  ORTHOFIT_INLINE void admit(Index j) {
    const P given = entries_[j / kWidth];
    const Vec level = load(s_.level + j);
    store(s_.level + j, nonzero(given) ? s_.forgetting * level + abs2(given) : level);
  }
  ORTHOFIT_INLINE Mask age(Index j, Vec share, Vec& d) {
    const P given = entries_[j / kWidth];
    const Vec squares = abs2(given), previous = load(s_.previous + j);
    store(s_.previous + j, nonzero(given) ? squares : previous);

    const Vec size = larger(squares, previous), before = load(s_.d + j);
    Vec peak = load(s_.peak + j), excited = load(s_.excited + j);
    const Mask open = before > 0, higher = open & (share > peak * size) & (peak < 1);
    if (bits(higher)) {
      store(s_.peak + j, peak = higher ? (share < size ? share / size : splat(1.0)) : peak);
    }
    const Mask idle = share <= larger(State::kIdle * peak, splat(s_.stalled)) * size;
    const Mask frozen = idle & (before < State::kFrozen * excited);
    if (bits(frozen)) note_faint_shares(j, frozen, size);
    store(s_.excited + j, excited = idle ? excited : before);
    const Vec least = larger(State::kFloor * excited, splat(State::kSmallestPivot));
    d = open ? larger(s_.forgetting * before, least) : before;
    if (s_.tested_below == 0) return open & ~frozen;
    // examine() has turned the row away unless each such share is rounding error.
    return open & ~frozen & ~needs_rounding_test(share, size, before, s_.weight_level);
  }

  // Copies the shares that are RlsShare::faint to the state.
  ORTHOFIT_INLINE void note_faint_shares(Index j, Mask frozen, Vec size) {
    const P share = shares_[j / kWidth];
    const Vec fall = load(s_.d + j) / (frozen ? load(s_.excited + j) : splat(1.0));
    const Vec echo = State::kEcho * load(s_.peak + j) * (fall * fall);
    const Mask faint = frozen & (abs2(share) > larger(echo, splat(s_.stalled)) * size);
    store(numbers(s_.faint) + j, select(faint, share, P{}));
    if (bits(faint)) s_.has_faint_share = true;
  }

  // Rotates the row into the rows of U that belong to block v.
  ORTHOFIT_INLINE void rotate(Index v) {
    const Index j = v * kWidth, stride = stride_, pivots = n_ - j;
    Vec keep[kWidth];
    P gain[kWidth], share[kWidth];
    unrolled<kWidth>([&](auto l) ORTHOFIT_LAMBDA {
      keep[l] = splat(get(keeps_ + v, l)), gain[l] = splat(get(entries_ + v, l)),
      share[l] = splat(get(shares_ + v, l));
    });
    N* rows = U_ + j * stride;
    const auto sweep = [&](Index u, auto diagonal) ORTHOFIT_LAMBDA {
      P rest = row_[u];
      unrolled<kWidth>([&](auto l) ORTHOFIT_LAMBDA {
        if (diagonal && l >= pivots) return;
        N* at = rows + l * stride + u * kWidth;
        const P old = load(at);
        const P updated = add_product(keep[l] * old, gain[l], rest);
        store(at, diagonal ? select(lane_numbers() > double(l), updated, P{}) : updated);
        rest = sub_product(rest, share[l], old);
      });
      row_[u] = rest;
    };
    sweep(v, Constant<1>{});
    for (Index u = v + 1; u < blocks_; ++u) sweep(u, Constant<0>{});
  }

  State& s_;
  const Index n_, stride_, blocks_;
  N* const U_;
  P* const row_;  // what is still to be eliminated
  P* const shares_;
  P* const entries_;  // as given, scaled; then the rotations' gains
  Vec* const keeps_;
};

// It also stops after a row that has a faint share, for the caller to weigh the evidence.
template <class S>
Index rls_run(const RlsRun<S>& given) {
  const RlsRun<S> task = given;
  detail::RlsState<S> state = *task.state;  // copies, which the stores into U cannot alias
  Update<S> update(state);
  const VectorView<const double>& weights = task.weights;
  Index i = 0;
  for (; i < task.A.rows && !state.has_faint_share; ++i) {
    const double weight =
        state.weight_scale * (weights.data ? weights.data[i * weights.stride] : 1);
    if (!update.examine(numbers(task.A.data) + i * task.A.row_stride, task.A.col_stride,
                        numbers(task.y.data)[i * task.y.stride], weight)) {
      break;
    }
    numbers(task.errors)[i] = update.error();
    update.apply(weight);
    if (task.path) update.estimate(numbers(task.path) + i * state.n);
  }
  task.state->weight_level = state.weight_level;
  task.state->count = state.count;
  task.state->has_faint_share = state.has_faint_share;
  return i;
}

}  // namespace

void fill_rls(Table& table) {
  table.real.rls_run = rls_run<double>;
  table.complex.rls_run = rls_run<Complex>;
}

}  // namespace orthofit::kernels::ORTHOFIT_KERNEL_ISA
