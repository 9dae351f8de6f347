// Fits a few exponentials to one short signal in each lane: see ModeLanes.
//
//   mode_records.hpp   the signals, and regressions on them
//   mode_basis.hpp     the model and its derivatives
//   mode_start.hpp     the first poles
//   mode_descent.hpp   variable projection
//   mode_noise.hpp     the tests for colour and for a change of level
//   mode_colour.hpp    autoregressive noise
//   mode_spread.hpp    the errors that such noise gives
//   mode_errors.hpp    the modes and their standard errors
//   mode_doubts.hpp    the thresholds of a plain answer
//
// This file takes those steps in turn, and decides whether the answer is plain. It is plain if the
// search of exponentials/ would find no lower minimum, and none of its rules on growth, gaps or
// noise would move the fit away from the minimum. A lane in any doubt is left unsolved.
#include "kernels/mode_doubts.hpp"
#include "kernels/mode_spread.hpp"
#include "kernels/mode_start.hpp"

namespace orthofit::kernels::ORTHOFIT_KERNEL_ISA {
namespace {

// The columns of the workspace, each with a vector for every sample.
struct Workspace {
  static Index size(Index length, Index order) {
    constexpr Index kSingleColumns = 3;
    return kMaxWidth * (length * kSingleColumns + NoiseColumns::size(length, 2 * order));
  }

  explicit Workspace(const ModeLanes& task)
      : values(reinterpret_cast<Vec*>(task.work)),
        roots(values + task.w.cols),
        fitted(roots + task.w.cols),
        noise(fitted + task.w.cols, task.w.cols, 2 * task.order) {}

  Vec* values;
  Vec* roots;
  Vec* fitted;
  NoiseColumns noise;
};

template <int N>
class LaneFit {
 public:
  explicit LaneFit(const ModeLanes& task)
      : task_(task),
        rules_(*task.rules),
        fits_(*task.fits),
        work_(task),
        records_(load_records(task.w, task.weights, work_.values, work_.roots)),
        length_(records_.length) {}

  // Returns the lanes whose answer is plain.
  Mask solve() {
    point_.parameters = start_parameters<N>(records_);
    is_plain_ = descend(records_, rules_, point_, fits_) & (records_.count > 2 * N + 1);
    if (!any(is_plain_)) return is_plain_;
    find_modes(point_, modes_);
    is_plain_ &= has_safe_poles(records_, rules_, modes_);
    synthesise();
    judge_residual();
    point_.gram.sweep(N, kColumns);
    judge_conditioning();
    LaneNoise noise(records_, rules_, work_.noise, kColumns, N, cost_);
    if (any(is_plain_ & has_colour_))
      is_plain_ &= noise.find_process(is_plain_ & has_colour_, log_count_);
    if (noise.has_colour()) {
      finish_in_coloured_noise(noise);
    } else {
      finish(noise, point_.gram);
    }
    const Mask is_given = lane_numbers() < double(task_.w.rows);
    lanes_to_rows(work_.fitted, length_, mask_bits(is_plain_ & is_given), task_.approx);
    return is_plain_;
  }

 private:
  static constexpr int kColumns = 2 * N;  // of [B D]
  using Gram = LaneGram<kColumns + 1>;

  // The fit, its residual and its cost.
  void synthesise() {
    EvenRows<N> rows(point_.parameters);
    const LaneVector<N> amplitudes = point_.amplitudes;
    const Records records = records_;
    Vec* const fitted = work_.fitted;
    Vec* const residual = work_.noise.residual;
    Vec cost{};
    for (Index t = 0; t < records.length; ++t) {
      Vec row[kColumns];
      const Vec fit = rows.next(amplitudes, row);
      const Vec error = records.weighted(t, records.values[t] - fit);
      fitted[t] = fit;
      residual[t] = error;
      cost += error * error;
    }
    cost_ = cost;
    store(fits_.cost, cost);

    weakest_ = weakest_contribution(point_.gram, modes_);
    outweighs_ = weakest_ > rules_.outweighs * cost;
    // Strong modes that are well apart stray only by growing, forward or back into a gap.
    const Mask may_stray = N > 1 ? kEveryLane : ~outweighs_ | records.has_gaps();
    if (any(is_plain_ & may_stray)) is_plain_ &= ~may_stray | has_modest_forecast(rows);
  }

  // `rows` have reached the end of the record.
  ORTHOFIT_INLINE Mask has_modest_forecast(EvenRows<N>& rows) const {
    Vec lowest = splat(kInfinite);
    Vec highest = -lowest;
    for (Index t = 0; t < rules_.horizon; ++t) {
      Vec row[kColumns];
      const Vec fit = rows.next(point_.amplitudes, row);
      lowest = smaller(fit, lowest);
      highest = larger(fit, highest);
    }
    return stays_in_range(records_, rules_, work_.fitted, lowest, highest);
  }

  // Whether the residual could hide a better mode, and whether it may be coloured.
  void judge_residual() {
    const double rounding = abs2(rules_.rounding_errors * rules_.relative_rounding);
    shows_noise_ = cost_ > rounding * records_.energy;
    log_count_ = log(records_.count);
    const bool has_weak_modes = any(is_plain_ & ~outweighs_);
    Mask seems_coloured{};
    if (rules_.chooses_noise_order || has_weak_modes) {
      seems_coloured = shows_noise_ & looks_coloured(records_, rules_, work_.noise.residual, cost_,
                                                     log_count_, work_.noise.spare);
    }
    if (has_weak_modes) is_plain_ &= outweighs_ | (stands_out() & ~seems_coloured);

    has_colour_ = rules_.noise_order > 0 ? kEveryLane : Mask{};
    if (rules_.chooses_noise_order) has_colour_ = seems_coloured;
    is_plain_ &=
        ~has_colour_ | (outweighs_ & shows_noise_ & (records_.count >= rules_.least_samples));
  }

  Mask stands_out() const {
    const Vec noise_gain = rules_.noise_peak * cost_ / (records_.count - kColumns);
    Mask stands = (weakest_ > rules_.settled_over_noise * noise_gain) &
                  (weakest_ > kLeastShare * cost_) &
                  (weakest_ > kOverOutlier * largest_square(work_.noise.residual, length_));
    // Where weights are uneven, a weak oscillation may be on a side lobe.
    for (const ModeEntry<N>& mode : modes_)
      stands &= ~mode.starts_a_pair | (records_.evenness == 1);
    return stands;
  }

  void judge_conditioning() {
    for (int i = 0; i < kColumns; ++i) {
      const Vec inflation = -point_.gram(i, i) * point_.squared_norms[i];
      is_plain_ &= (inflation > 0) & (inflation < kLargestInflation);
    }
  }

  // Each mode must be worth more than a peak of the noise, and the noise must be of one level.
  void finish(const LaneNoise& noise, const Gram& spread) {
    noise.write(fits_);
    const Vec variance = noise.variance();
    for (int k = 0; k < N; ++k) {
      const Vec worth =
          write_mode(modes_[k], point_.gram, spread, variance, task_.origin, fits_.modes[k]);
      const Vec peaks = select(is_brief(modes_[k]), splat(kPeaksOfBriefMode), splat(1));
      is_plain_ &= modes_[k].ends_a_pair | (worth > peaks * rules_.noise_peak * variance);
    }
    if (!rules_.may_change_level) return;
    is_plain_ &= ~(shows_noise_ & changes_level(records_, rules_, noise.innovations(), log_count_));
  }

  ORTHOFIT_NOINLINE void finish_in_coloured_noise(LaneNoise& noise) {
    store_basis();
    is_plain_ &= noise.refine_process();
    WideGram wide{};
    for (int j = 0; j < kColumns; ++j) {
      for (int i = 0; i <= j; ++i) wide.set(i, j, point_.gram(i, j));
    }
    noise.spread(noise.is_coloured(), wide);
    Gram spread{};
    for (int j = 0; j < kColumns; ++j) {
      for (int i = 0; i <= j; ++i) spread.set(i, j, wide(i, j));
    }
    finish(noise, spread);
  }

  void store_basis() {
    EvenRows<N> rows(point_.parameters);
    for (Index t = 0; t < length_; ++t) {
      Vec row[kColumns];
      rows.next(point_.amplitudes, row);
      unrolled<kColumns>([&](auto j) ORTHOFIT_LAMBDA {
        work_.noise.basis[j * length_ + t] = records_.weighted(t, row[j]);
      });
    }
  }

  const ModeLanes& task_;
  const ModeRules& rules_;
  LaneFits& fits_;
  const Workspace work_;
  const Records records_;
  const Index length_;
  LanePoint<N> point_;
  ModeEntry<N> modes_[N];
  Vec cost_;
  Vec weakest_;    // the least contribution of a mode
  Vec log_count_;  // of the observed samples
  Mask is_plain_;  // as far as is known
  Mask outweighs_;
  Mask shows_noise_;  // the residual is more than rounding error
  Mask has_colour_;   // Burg's method has to be tried
};

template <int N>
ORTHOFIT_NOINLINE Mask fit_of_order(const ModeLanes& task) {
  return LaneFit<N>(task).solve();
}

void fit(const ModeLanes& task) {
  unrolled<kMostLanePoles + 1, 1>([&](auto order) ORTHOFIT_LAMBDA {
    if (order == task.order) task.fits->solved = mask_bits(fit_of_order<order.value>(task));
  });
}

}  // namespace

void fill(Variant, ModeLanesTable& table) {
  table.work_size = Workspace::size;
  table.fit = fit;
}

}  // namespace orthofit::kernels::ORTHOFIT_KERNEL_ISA
