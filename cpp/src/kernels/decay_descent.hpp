// Variable projection on a few decays and a baseline, one signal in each lane. It is the descent of
// mode_descent.hpp on the model of exponentials/continuous/modal_model.hpp, whose parameters are
// x = asinh(rate).
//
// The limits on x, and the gaps between the decays, are met by an active set: a limit that a step
// would break becomes a heavy equation, and the step is solved again.
#pragma once

#include "kernels/decay_scan.hpp"
#include "kernels/mode_descent.hpp"
#include "kernels/mode_spread.hpp"

namespace orthofit::kernels::ORTHOFIT_KERNEL_ISA {
namespace {

// Decays stay this far apart in x, and as far from a baseline. A Gram matrix would have no digits
// left for closer ones.
constexpr double kLaneSeparation = 0.04;
// As kRateReach.
constexpr double kLaneReach = 1.5;
// A limit that binds weighs this many times the largest curvature.
constexpr double kLimitWeight = 1e7;

// The places in the Gram matrix of [1 B D r].
constexpr int kOffsetAt = 0;
constexpr int kBasisAt = 1;
constexpr int kSlopesAt = kBasisAt + kMostLaneDecays;
constexpr int kResidualAt = kSlopesAt + kMostLaneDecays;
using DecayGram = LaneGram<kResidualAt + 1>;

struct DecayPoint {
  Vec x[kMostLaneDecays];
  Vec rates[kMostLaneDecays];
  Vec slopes[kMostLaneDecays];     // of the rates by x
  Vec amplitudes[kSlopesAt];       // of [1 B]
  Vec squared_norms[kResidualAt];  // of [1 B D]
  DecayGram gram;                  // with [1 B] swept; 0 beyond the decays that there are
  Vec cost;
  Vec cost_of_guess;  // of the amplitudes before they were corrected
};

ORTHOFIT_INLINE void assign_where(Mask m, const DecayPoint& from, DecayPoint& to) {
  const Vec* const source = from.x;
  Vec* const target = to.x;
  for (size_t i = 0; i < sizeof(DecayPoint) / sizeof(Vec); ++i) {
    target[i] = select(m, source[i], target[i]);
  }
}

struct DecayStep {
  Vec change[kMostLaneDecays];
  Vec gradient[kMostLaneDecays];  // J^T r
  Vec scale;                      // the largest curvature, of which the damping is a share
  LaneProposal proposal;
  // Limit i is below decay i, and the last is above the fastest.
  Mask binds[kMostLaneDecays + 1];
};

class DecayDescent {
 public:
  // The records are read at every evaluation. `columns` is workspace for [B D].
  DecayDescent(const Records& records, const DecayRules& rules, Vec* columns)
      : records_(records),
        rules_(rules),
        columns_(columns),
        first_(rules.has_offset ? kOffsetAt : kBasisAt),
        lowest_(rules.has_offset ? kLaneSeparation : rules.lowest) {}

  // The first column of [1 B] that is in the model.
  int first() const { return first_; }
  // Those of B and D at the latest call of generate(), and not weighted.
  const Vec* basis(int j) const { return columns_ + 2 * j * records_.length; }
  const Vec* slope(int j) const { return basis(j) + records_.length; }

  ORTHOFIT_NOINLINE void generate(DecayPoint& point) const {
    for (int j = 0; j < n; ++j) {
      const Vec growth = exp(point.x[j]);
      point.slopes[j] = 0.5 * (growth + 1 / growth);
      point.rates[j] = 0.5 * (growth - 1 / growth);
      Vec* const b = columns_ + 2 * j * records_.length;
      if (rules_.is_even) {
        recur(point.rates[j], b, b + records_.length);
      } else {
        exponentiate(point.rates[j], b, b + records_.length);
      }
    }
  }

  // For the generated columns. It takes the point's amplitudes for a guess, and corrects them.
  ORTHOFIT_NOINLINE void project(DecayPoint& point) const {
    unrolled<kMostLaneDecays + 1>([&](auto decays) ORTHOFIT_LAMBDA {
      if (decays == n) form_decay_gram<decays.value>(point);
    });
    DecayGram& gram = point.gram;
    for (int i = 0; i < kResidualAt; ++i) point.squared_norms[i] = gram(i, i);
    point.cost_of_guess = gram(kResidualAt, kResidualAt);
    gram.sweep(first_, kBasisAt + n);
    for (int i = first_; i < kBasisAt + n; ++i) point.amplitudes[i] += gram(i, kResidualAt);
    point.cost = gram(kResidualAt, kResidualAt);
  }

  // Sorts x, and moves it within the limits.
  void confine(DecayPoint& point) const {
    Vec* const x = point.x;
    for (int j = n - 1; j > 0; --j) {
      const Vec slower = smaller(x[j - 1], x[j]);
      x[j] = larger(x[j - 1], x[j]);
      x[j - 1] = slower;
    }
    for (int j = 0; j < n; ++j) x[j] = larger(floor_of(x, j), x[j]);
    for (int j = n - 1; j >= 0; --j) {
      x[j] = smaller(j + 1 < n ? x[j + 1] - kLaneSeparation : splat(rules_.highest), x[j]);
    }
  }

  // The damping is raised where the step would go beyond its reach.
  ORTHOFIT_NOINLINE DecayStep propose(const DecayPoint& point, Mask is_active, Vec& damping) const {
    constexpr int kMostShortenings = 4;
    DecayStep step = limited_step(point, is_active, damping);
    for (int shortening = 0; shortening < kMostShortenings; ++shortening) {
      Vec longest{};
      for (int j = 0; j < n; ++j) longest = larger(abs1(step.change[j]), longest);
      const Mask is_too_long = is_active & (longest > kLaneReach);
      if (!any(is_too_long)) break;
      const Vec curvature = step.proposal.decrease / step.proposal.squared_length;
      damping = select(is_too_long, larger(4 * damping, curvature * longest / kLaneReach), damping);
      step = limited_step(point, is_active, damping);
    }
    return step;
  }

  // Sets x after a step, and the amplitudes that it predicts. Idle lanes keep their x.
  void advance(const DecayPoint& point, const DecayStep& step, Mask is_active,
               DecayPoint& trial) const {
    for (int i = 0; i < kSlopesAt; ++i) trial.amplitudes[i] = point.amplitudes[i];
    for (int j = 0; j < n; ++j) {
      trial.x[j] = point.x[j] + step.change[j];
      const Vec along_slope = tangent(point, j) * step.change[j];
      for (int i = first_; i < kBasisAt + n; ++i) {
        trial.amplitudes[i] -= point.gram(i, kSlopesAt + j) * along_slope;
      }
    }
    confine(trial);
    for (int j = 0; j < n; ++j) trial.x[j] = select(is_active, trial.x[j], point.x[j]);
  }

  // Column j of the Jacobian is this times that of D.
  static Vec tangent(const DecayPoint& point, int j) {
    return -point.slopes[j] * point.amplitudes[kBasisAt + j];
  }

  int n = 0;  // the number of decays

 private:
  Vec floor_of(const Vec* x, int j) const {
    return j > 0 ? x[j - 1] + kLaneSeparation : splat(lowest_);
  }

  void exponentiate(Vec rate, Vec* b, Vec* d) const {
    const double* const tau = rules_.tau;
    const Index length = records_.length;
    const Vec sixteenths = -kSixteenthsPerFold * rate;
    for (Index t = 0; t < length; ++t) {
      const double time = tau[t];
      const Vec value = exp_of_sixteenths(time * sixteenths);
      b[t] = value;
      d[t] = time * value;
    }
  }

  // Without a response, the pulse is at the first sample.
  void recur(Vec rate, Vec* b, Vec* d) const {
    const double* const response = rules_.response;
    const Vec pole = exp(-rules_.tau[1] * rate);
    const Vec lagged = rules_.tau[1] * pole;
    const Index length = records_.length;
    Vec value{}, timed{};
    for (Index t = 0; t < length; ++t) {
      timed = pole * timed + lagged * value;
      value = pole * value + (response ? response[t] : double(t == 0));
      b[t] = value;
      d[t] = timed;
    }
  }

  template <int N>
  ORTHOFIT_NOINLINE void form_decay_gram(DecayPoint& point) const {
    constexpr int kSize = 2 * N + 2;
    const Records records = records_;
    const Vec* const columns = columns_;
    Vec guess[N + 1];
    for (int i = 0; i <= N; ++i) guess[i] = point.amplitudes[i];
    const auto next_row = [&](Index t, Vec* row, const Vec*) ORTHOFIT_LAMBDA {
      row[0] = splat(1);
      row[kSize - 1] = records.values[t] - guess[0];
      unrolled<N>([&](auto j) ORTHOFIT_LAMBDA {
        row[1 + j] = columns[2 * j * records.length + t];
        row[1 + N + j] = columns[(2 * j + 1) * records.length + t];
        row[kSize - 1] -= guess[1 + j] * row[1 + j];
      });
    };
    LaneGram<kSize> gram;
    form_gram(records, next_row, gram);
    const auto place = [](int i) ORTHOFIT_LAMBDA {
      return i <= N ? i : i + 1 < kSize ? kSlopesAt + i - N - 1 : kResidualAt;
    };
    LaneGram<kSize>::each_entry([&](auto i, auto j) ORTHOFIT_LAMBDA {
      point.gram.set(place(i), place(j), gram(i, j));
    });
  }

  // How far x is from limit i, and how a step changes that.
  Vec slack(const Vec* x, int i) const {
    return i < n ? x[i] - floor_of(x, i) : rules_.highest - x[n - 1];
  }
  Vec slack_change(const Vec* change, int i) const {
    return (i < n ? change[i] : Vec{}) - (i > 0 ? change[i - 1] : Vec{});
  }

  using Normal = LaneGram<kMostLaneDecays + 1>;

  // Adds the equation that a step uses up the slack of limit i, with this weight.
  void bind(int i, Vec slack, Vec weight, Normal& normal) const {
    constexpr int kRight = kMostLaneDecays;
    if (i < n) {
      normal.set(i, i, normal(i, i) + weight);
      normal.set(i, kRight, normal(i, kRight) - weight * slack);
    }
    if (i > 0) {
      normal.set(i - 1, i - 1, normal(i - 1, i - 1) + weight);
      normal.set(i - 1, kRight, normal(i - 1, kRight) + weight * slack);
    }
    if (i > 0 && i < n) normal.set(i - 1, i, normal(i - 1, i) - weight);
  }

  DecayStep limited_step(const DecayPoint& point, Mask is_active, Vec damping) const {
    constexpr int kRight = kMostLaneDecays;
    DecayStep step{};
    Normal normal{};
    for (int j = 0; j < n; ++j) {
      for (int i = 0; i <= j; ++i) {
        normal.set(
            i, j, tangent(point, i) * tangent(point, j) * point.gram(kSlopesAt + i, kSlopesAt + j));
      }
      step.gradient[j] = tangent(point, j) * point.gram(kSlopesAt + j, kResidualAt);
      normal.set(j, kRight, step.gradient[j]);
      step.scale = larger(normal(j, j), step.scale);
    }
    Normal damped = normal;
    for (int j = 0; j < n; ++j) damped.set(j, j, normal(j, j) + damping * step.scale);
    // Each round binds, in each lane, the limit that the step meets first.
    for (int round = 0; round <= n; ++round) {
      Normal solved = damped;
      solved.sweep(0, n);
      for (int j = 0; j < n; ++j) step.change[j] = solved(j, kRight);
      Vec shares[kMostLaneDecays + 1];
      Vec least = splat(1);
      for (int i = 0; i <= n; ++i) {
        const Vec change = slack_change(step.change, i);
        const Mask may_break = is_active & ~step.binds[i] & (change < 0);
        shares[i] = select(may_break, slack(point.x, i) / -change, splat(1));
        least = smaller(shares[i], least);
      }
      if (round == n || !any(least < 1)) break;
      for (int i = 0; i <= n; ++i) {
        const Mask binds = (least < 1) & (shares[i] == least);
        step.binds[i] |= binds;
        bind(i, slack(point.x, i), select(binds, kLimitWeight * step.scale, Vec{}), damped);
      }
    }
    for (int j = 0; j < n; ++j) {
      const Vec curved = lane_dot(normal.entries[j], step.change, n);
      step.proposal.decrease += step.change[j] * (2 * step.gradient[j] - curved);
      step.proposal.squared_length += step.scale * abs2(step.change[j]);
    }
    return step;
  }

  const Records& records_;
  const DecayRules& rules_;
  Vec* const columns_;
  const int first_;
  const double lowest_;
};

}  // namespace
}  // namespace orthofit::kernels::ORTHOFIT_KERNEL_ISA
