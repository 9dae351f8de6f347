// Fits a few decays and a baseline to one short signal in each lane: see DecayLanes.
//
//   decay_scan.hpp      the dictionary of starts, and the test for noise
//   decay_descent.hpp   the model and its steps
//   decay_errors.hpp    the noise and the standard errors
//
// It adds the best decay of the dictionary, descends, and so on up to the order. Counts are fitted
// with rough weights first, which are then revised. A lane in any doubt is left unsolved.
#include "kernels/decay_errors.hpp"

namespace orthofit::kernels::ORTHOFIT_KERNEL_ISA {
namespace {

// The numbers in this file are empirical choices.

// A descent that only leads to the next decay stops at this tolerance.
constexpr double kStageTolerance = 1e-2;
// One that has taken kPatientEvaluations is in a flat valley, where steps gain nothing that the
// noise would not undo. It ends when a step promises less than kValleyTolerance of the cost, and is
// given up after kMostEvaluations.
constexpr Index kPatientEvaluations = 10;
constexpr double kValleyTolerance = 2e-6;
constexpr Index kMostEvaluations = 60;
// A new decay starts at least this far in x from the others.
constexpr double kStartSeparation = 0.15;
// A nonnegative fit gets one more decay if that promises this share of its cost.
constexpr double kLeastStageGain = 1e-7;

// The columns of the workspace, each with a vector for every sample.
struct DecayWorkspace {
  static Index size(Index length, Index order) {
    constexpr Index kSingleColumns = 5;
    return kMaxWidth *
           (length * (kSingleColumns + 2 * order) + NoiseColumns::size(length, 2 * order + 1));
  }

  explicit DecayWorkspace(const DecayLanes& task)
      : values(reinterpret_cast<Vec*>(task.work)),
        given_roots(values + task.w.cols),
        roots(given_roots + task.w.cols),
        variances(roots + task.w.cols),
        fitted(variances + task.w.cols),
        columns(fitted + task.w.cols),
        noise(columns + 2 * task.order * task.w.cols, task.w.cols, 2 * task.order + 1) {}

  Vec* values;
  Vec* given_roots;
  Vec* roots;      // for counts, those of the given weights over the variances
  Vec* variances;  // of the counts
  Vec* fitted;
  Vec* columns;
  NoiseColumns noise;
};

class DecayFit {
 public:
  explicit DecayFit(const DecayLanes& task)
      : task_(task),
        rules_(*task.rules),
        work_(task),
        given_(load_records(task.w, task.weights, work_.values, work_.given_roots)),
        records_(given_),
        length_(given_.length),
        descent_(records_, rules_, work_.columns) {}

  void solve() {
    for (Index n = 0; n < task_.order; ++n) task_.fits[n].solved = 0;
    const double parameters = double(2 * task_.order + (rules_.has_offset ? 1 : 0));
    Mask is_open = given_.is_valid & is_of_safe_size(given_.energy) & (given_.count > parameters);
    for (int l = 0; l < kWidth; ++l) {
      if (!(task_.lanes >> l & 1)) is_open[l] = 0;
    }
    if (rules_.are_counts) is_open &= weigh_counts_roughly();
    descent_.project(point_);
    Start start = best_start();
    is_open &= start.gain > 0;
    while (any(is_open)) {
      add_decay(start.x);
      DecayFits& fits = task_.fits[descent_.n - 1];
      const bool is_last = descent_.n == task_.order;
      const bool may_be_last = is_last || rules_.is_nonnegative;
      is_open &= descend(is_open, may_be_last ? rules_.shared.tolerance : kStageTolerance, fits);
      if (is_last) return finish(is_open, fits);
      restore_columns();
      start = best_start();
      const Mask goes_on = start.gain > kLeastStageGain * point_.cost + noise();
      if (rules_.is_nonnegative && any(is_open & ~goes_on)) finish(is_open & ~goes_on, fits);
      is_open &= goes_on;
    }
  }

 private:
  struct Start {
    Vec x, gain;
  };

  // The squared norm of the rounding error in a residual.
  Vec noise() const { return abs2(rules_.shared.relative_rounding) * records_.energy; }

  // ---- The start.

  // The decay of the dictionary that gains most, with [1 B D] projected out.
  ORTHOFIT_NOINLINE Start best_start() const {
    const int n = descent_.n;
    int places[kResidualAt + 1];
    const int width = weigh_columns(places);
    const Vec* const weights = records_.roots ? work_.noise.residual : nullptr;
    DecayGram gram = point_.gram;
    gram.sweep(kSlopesAt, kSlopesAt + n);
    Start best{};
    each_block(rules_.starts, length_, weights,
               [&](Index block, const double* entries, const BlockValues& sums,
                   const BlockValues& squares) {
                 BlockValues overlaps[kResidualAt + 1];
                 for (int i = 0; i <= width; ++i) {
                   if (places[i] == kOffsetAt) {
                     overlaps[i] = sums;
                   } else {
                     block_products(entries, length_, work_.noise.basis + i * length_, overlaps[i]);
                   }
                 }
                 for (int k = 0; k < kMaxWidth; ++k) {
                   Vec outside = squares.of[k];
                   Vec overlap = overlaps[width].of[k];
                   for (int i = 0; i < width; ++i) {
                     Vec row{};
                     for (int j = 0; j < width; ++j)
                       row += gram(places[i], places[j]) * overlaps[j].of[k];
                     outside += row * overlaps[i].of[k];
                     overlap -= change_of_amplitude(gram, places[i]) * overlaps[i].of[k];
                   }
                   const double x = rules_.start_at[block * kMaxWidth + k];
                   const Vec gain = abs2(overlap) / outside;
                   Mask is_better = (gain > best.gain) & (outside > kLeastOutside * squares.of[k]);
                   if (rules_.is_nonnegative) is_better &= overlap > 0;
                   for (int j = 0; j < n; ++j)
                     is_better &= abs1(point_.x[j] - x) > kStartSeparation;
                   best.gain = select(is_better, gain, best.gain);
                   best.x = select(is_better, splat(x), best.x);
                 }
                 return true;
               });
    return best;
  }

  // What sweeping D too has added to the coefficient of a column.
  Vec change_of_amplitude(const DecayGram& swept, int place) const {
    return swept(place, kResidualAt) -
           (place < kSlopesAt ? point_.gram(place, kResidualAt) : Vec{});
  }

  // Writes the weights, and [1 B D r] times them, to the columns of the noise. Returns the number
  // of columns before r, and gives the place of each.
  int weigh_columns(int* places) const {
    const int width = column_places(descent_, places);
    Vec* const weighted = work_.noise.basis;
    synthesise(descent_, point_, length_, work_.fitted);
    for (Index t = 0; t < length_; ++t) {
      const Vec weight = records_.roots ? abs2(records_.roots[t]) : splat(1);
      work_.noise.residual[t] = weight;
      for (int i = 0; i < width; ++i) {
        weighted[i * length_ + t] = weight * column_entry(descent_, places[i], t);
      }
      weighted[width * length_ + t] = weight * (records_.values[t] - work_.fitted[t]);
    }
    return width;
  }

  void add_decay(Vec x) {
    point_.x[descent_.n] = x;
    ++descent_.n;
    descent_.confine(point_);
    for (Vec& amplitude : point_.amplitudes) amplitude = Vec{};
    descent_.generate(point_);
    descent_.project(point_);
  }

  // ---- The descent.

  Mask has_allowed_amplitudes(const DecayPoint& point) const {
    Mask are_allowed = kEveryLane;
    for (int j = 0; rules_.is_nonnegative && j < descent_.n; ++j) {
      are_allowed &= point.amplitudes[kBasisAt + j] > 0;
    }
    return are_allowed;
  }

  Vec rounding() const { return sqrt(abs1(point_.cost) * noise()) + noise(); }
  Vec cost_error() const { return kCancellation * (point_.cost_of_guess - point_.cost); }

  // Tries the latest step, and returns the lanes that take it.
  Mask try_step(Mask is_active, Vec& damping) {
    descent_.advance(point_, step_, is_active, trial_);
    descent_.generate(trial_);
    descent_.project(trial_);
    const Vec gain = point_.cost - trial_.cost + (cost_error() + rounding());
    const Mask stays_allowed = has_allowed_amplitudes(trial_) | ~has_allowed_amplitudes(point_);
    const Mask is_taken = is_active & (gain > 0) & stays_allowed;
    damping = select(is_active, next_damping(damping, step_.proposal, gain, is_taken), damping);
    assign_where(is_taken, trial_, point_);
    has_own_columns_ = !any(is_active & ~is_taken);
    return is_taken;
  }

  // After a step that some lane has refused, the columns are not those of the point.
  void restore_columns() {
    if (!has_own_columns_) descent_.generate(point_);
    has_own_columns_ = true;
  }

  // Returns the lanes that have converged, and writes their history.
  ORTHOFIT_NOINLINE Mask descend(Mask is_active, double tolerance, DecayFits& fits) {
    const Index most_evaluations = smaller(kMostEvaluations, rules_.shared.most_iterations);
    Mask has_converged{}, meets_tolerance{};
    Vec damping = splat(kFirstDamping);
    store(fits.history[0], point_.cost);
    fits.evaluations = 1;
    for (Index evaluation = 0;; ++evaluation) {
      step_ = descent_.propose(point_, is_active, damping);
      const LaneProposal& proposal = step_.proposal;
      const Vec promise = larger(cost_error(), proposal.decrease);
      const Mask is_free =
          damping * proposal.squared_length <= kPoorShare * abs1(proposal.decrease);
      Mask stops = is_free & (promise <= larger(tolerance * point_.cost, rounding()));
      meets_tolerance |= is_active & stops & (promise <= tolerance * point_.cost);
      if (evaluation >= kPatientEvaluations) stops |= promise <= kValleyTolerance * point_.cost;
      has_converged |= is_active & stops;
      is_active &= ~stops & (proposal.decrease < kInfinite);
      if (!any(is_active) || evaluation == most_evaluations) break;

      const Mask is_taken = try_step(is_active, damping);
      if (fits.evaluations == kMostLaneEvaluations) continue;
      store(fits.history[fits.evaluations], select(is_taken, point_.cost, splat(kNotANumber)));
      ++fits.evaluations;
    }
    fits.stopped_by_rounding = mask_bits(~meets_tolerance);
    return has_converged & has_allowed_amplitudes(point_);
  }

  // ---- Counts, as in exponentials/continuous/weighting.cpp.

  void weigh_counts() {
    for (Index t = 0; t < length_; ++t)
      work_.roots[t] = given_.weighted(t, 1 / sqrt(work_.variances[t]));
    records_.roots = work_.roots;
  }

  // Returns the lanes that have no negative count.
  Mask weigh_counts_roughly() {
    const Vec* const y = given_.values;
    Vec least{};
    for (Index t = 0; t < length_; ++t) {
      const Vec three = y[larger(t - 1, Index(0))] + y[t] + y[smaller(t + 1, length_ - 1)];
      work_.variances[t] = larger(three * (1.0 / 3), splat(1));
      least = smaller(y[t], least);
    }
    weigh_counts();
    return least == 0;
  }

  // Returns the lanes whose weights have settled. The columns must be those of the point.
  ORTHOFIT_NOINLINE Mask settle_counts(Mask is_active, DecayFits& fits) {
    Mask has_settled{}, meets_tolerance{};
    Vec pace = splat(1);
    Vec last_gain = splat(kInfinite);
    Vec damping = splat(kFirstDamping);
    for (Index round = 0; round < smaller(kMostEvaluations, rules_.shared.most_iterations);
         ++round) {
      synthesise(descent_, point_, length_, work_.fitted);
      const Vec share = select(is_active, pace, Vec{});
      for (Index t = 0; t < length_; ++t) {
        Vec& variance = work_.variances[t];
        const Vec least =
            larger(variance * (1 / rules_.fastest_fall), splat(rules_.least_variance));
        variance += share * (larger(work_.fitted[t], least) - variance);
      }
      weigh_counts();
      descent_.project(point_);
      step_ = descent_.propose(point_, is_active, damping);
      const Vec gain = point_.cost_of_guess - point_.cost + step_.proposal.decrease;
      Mask stops = gain <= larger(rules_.shared.tolerance * point_.cost, rounding());
      meets_tolerance |= is_active & stops;
      if (round >= kPatientEvaluations) stops |= gain <= kValleyTolerance * pace * point_.cost;
      has_settled |= is_active & stops;
      is_active &= ~stops & (gain < kInfinite);
      if (!any(is_active)) break;
      pace = select(gain > last_gain, 0.5 * pace, smaller(1.25 * pace, splat(1)));
      last_gain = gain;
      try_step(is_active, damping);
      restore_columns();
    }
    fits.evaluations = 1;
    fits.stopped_by_rounding = mask_bits(~meets_tolerance);
    return has_settled & has_allowed_amplitudes(point_);
  }

  // ---- The end of the lanes that keep this many decays. The others go on as they were.

  void finish(Mask is_final, DecayFits& fits) {
    if (!any(is_final)) return;
    const DecayPoint reached = point_;
    restore_columns();
    if (rules_.are_counts) is_final &= settle_counts(is_final, fits);
    Vec damping = splat(kFirstDamping);
    step_ = descent_.propose(point_, is_final, damping);
    synthesise(descent_, point_, length_, work_.fitted);
    DecayErrors errors(given_, records_, rules_, descent_, point_, work_.noise, work_.fitted);
    fits.solved = mask_bits(errors.write(is_final, step_, fits));
    lanes_to_rows(work_.fitted, length_, fits.solved, task_.approx);
    if (!rules_.are_counts || descent_.n == task_.order) return;
    point_ = reached;
    descent_.generate(point_);
    weigh_counts_roughly();
  }

  const DecayLanes& task_;
  const DecayRules& rules_;
  const DecayWorkspace work_;
  const Records given_;
  Records records_;  // with the weights that the fit has
  const Index length_;
  DecayDescent descent_;
  DecayPoint point_{}, trial_{};
  bool has_own_columns_ = true;
  DecayStep step_;
};

void fit(const DecayLanes& task) { DecayFit(task).solve(); }

}  // namespace

void fill(Variant, DecayLanesTable& table) {
  table.work_size = DecayWorkspace::size;
  table.fit = fit;
  table.screen = screen;
}

}  // namespace orthofit::kernels::ORTHOFIT_KERNEL_ISA
