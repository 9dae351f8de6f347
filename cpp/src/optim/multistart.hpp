// The multistart method: the lowest of the local minima that descents from several starts reach.
//
// The search goes in rounds. In each, new starts join the fits that are still running, and all of
// them descend for one stage. Those that arrive are ranked and merged with the minima found so far.
// The others race on, unless they fall behind. At the end the best minima are finished to the
// caller's tolerance.
//
// Multistart has these mechanics, and a MultistartPolicy has the starts, numbers and decisions of
// one problem. A round is ranked only when all its fits have ended, and in the order of their
// starts, so the result does not depend on the number of threads.
//
// A Fit is a movable point with the state of its descent. It has the members of Descent below.
#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <vector>

#include "base/threads.hpp"
#include "optim/levenberg_marquardt.hpp"

namespace orthofit {

// Makes a Fit of any NonlinearProblem.
template <class Problem>
class Descent {
 public:
  explicit Descent(std::unique_ptr<Problem> problem,
                   double first_damping = LevenbergMarquardt::kTrustingDamping)
      : problem_(std::move(problem)), loop_(first_damping) {}

  double cost() const { return problem_->cost(); }
  void descend(Progress& progress, const Stage& stage) { loop_.run(*problem_, progress, stage); }
  const LevenbergMarquardt& loop() const { return loop_; }
  Problem& problem() const { return *problem_; }

  Index support = 1;  // how many starts have arrived here

 private:
  std::unique_ptr<Problem> problem_;
  LevenbergMarquardt loop_;
};

// The numbers that hold for a whole search.
struct MultistartRules {
  enum class Keep {
    best_minimum,  // the others are freed at once
    all_minima,
  };
  Keep keep = Keep::best_minimum;
  // By default, two fits are at one minimum if their costs agree to this share.
  double same_cost = 0;
  // With Keep::best_minimum, a later fit takes the lead if cost < (1 - least_gain) * lowest.
  double least_gain = 0;

  // A fit may have paused on a plateau, so the close rivals of the best can be finished too.
  struct Finalists {
    Index most = 1;
    double cost_ratio = 1;   // a rival is finished if cost <= cost_ratio * lowest
    Index side_by_side = 1;  // the next so many are compared with the finished costs of these
    double operations = 0;   // a rough total, which decides whether threads are worth waking
    Stage stage = Stage::to_the_end();
  } finalists;
};

// The plan of one round. The search ends at a round with no new starts and no fit still running.
struct Round {
  Index new_starts = 0;
  Stage stage = Stage::to_the_end();
  double operations = kInfinity;  // a rough total, which decides whether threads are worth waking
  // If set, the round is part of a race: a fit that uses all the iterations of the stage has not
  // arrived, and at most this many such fits go on. Otherwise each is ranked where it stands.
  std::optional<Index> survivors;
};

// The state of a search, as of the last complete round.
template <class Fit>
struct Standings {
  Index rounds = 0;
  Index starts = 0;
  std::vector<Fit> minima;  // distinct, by rising cost

  const Fit& best() const { return minima.front(); }
  double lowest_cost() const { return minima.empty() ? kInfinity : best().cost(); }
};

inline bool costs_agree(double cost, double reference, double share) {
  return cost >= (1 - share) * reference && cost <= (1 + share) * reference;
}

// The fits of one round may call start() and descend() on several threads at once.
template <class Fit>
class MultistartPolicy {
 public:
  virtual ~MultistartPolicy() = default;

  virtual MultistartRules rules() const = 0;
  virtual Round next_round(const Standings<Fit>& standings) = 0;
  // Starts are numbered from 0. Empty if this one turns out to be of no use.
  virtual std::optional<Fit> start(Index number, const Standings<Fit>& standings) = 0;
  // Whether the best minimum leaves nothing to search for, as an exact fit does.
  virtual bool is_settled(const Fit& best) const = 0;

  // Takes a fit through one stage. A policy may end it sooner.
  virtual void descend(Fit& fit, const Stage& stage, const Standings<Fit>&, Progress& progress) {
    fit.descend(progress, stage);
  }
  // Sees each fit that arrives, in the order of the starts.
  virtual void observe(const Fit&) {}
  // Whether a fit that has arrived may be a result. It is asked only of those that would be kept.
  virtual bool accepts(const Fit&) { return true; }
  // Whether a fit is at the minimum of another, or in a race on its way there.
  virtual bool is_same_minimum(const Fit& fit, const Fit& other) const {
    return costs_agree(fit.cost(), other.cost(), rules().same_cost);
  }
  // Whether a fit of a race, after this stage, has no chance against the lowest cost of any.
  virtual bool is_hopeless(const Fit&, const Stage&, double /*lowest*/) const { return false; }
};

// Calls task(0) ... task(count - 1) in parallel. With a callback they run in turn on this thread.
template <class Task>
void for_each_start(Index count, double operations, const Progress& progress, const Task& task) {
  parallel_for(count, progress.is_watched() ? 0 : operations, task);
}

template <class Fit>
bool is_cheaper(const Fit& a, const Fit& b) {
  return a.cost() < b.cost();
}

// Fits of equal cost keep their order.
template <class Fit>
void sort_by_cost(std::vector<Fit>& fits) {
  if (fits.size() < 2) return;  // the sort would allocate
  std::stable_sort(fits.begin(), fits.end(), is_cheaper<Fit>);
}

// The first of the lowest cost. There must be one.
template <class Fit>
Fit cheapest(std::vector<Fit> fits) {
  return std::move(*std::min_element(fits.begin(), fits.end(), is_cheaper<Fit>));
}

// Adds the support of a fit to the first of `others` at the same minimum. False if there is none.
template <class Fit, class IsSame>
bool merge_into(std::vector<Fit>& others, const Fit& fit, const IsSame& is_same) {
  for (Fit& other : others) {
    if (!is_same(fit, other)) continue;
    other.support += fit.support;
    return true;
  }
  return false;
}

// Leaves the best fit at each minimum, by rising cost.
template <class Fit, class IsSame>
void sort_distinct(std::vector<Fit>& fits, const IsSame& is_same) {
  if (fits.size() < 2) return;
  sort_by_cost(fits);
  std::vector<Fit> distinct;
  for (Fit& fit : fits) {
    const bool is_merged = merge_into(distinct, fit, is_same);
    if (!is_merged) distinct.push_back(std::move(fit));
  }
  fits = std::move(distinct);
}

template <class Fit>
class Multistart {
 public:
  // The policy and the progress must outlive it. `known` are the minima of an earlier search of the
  // same problem, which take part.
  Multistart(MultistartPolicy<Fit>& policy, Progress& progress, std::vector<Fit> known = {})
      : policy_(policy), progress_(progress), rules_(policy.rules()) {
    standings_.minima = std::move(known);
  }

  // The whole search. Returns the minima that the rules keep, best first; there are none if the
  // policy accepted none.
  std::vector<Fit> run() {
    explore();
    return finish();
  }

  // The rounds alone.
  void explore() {
    while (true) {
      const Round round = plan_round();
      if (round.new_starts == 0 && running_.empty()) return;
      descend_all(round);
      std::vector<Fit> paused = rank_arrivals();
      ++standings_.rounds;
      standings_.starts += round.new_starts;
      if (is_settled()) return;
      drop_laggards(round, std::move(paused));
    }
  }

  // Ranks a fit that was found in another way.
  void add(Fit fit) {
    rank(std::move(fit));
    merge_minima();
  }

  // Finishes the best minima, and gives up all of them.
  std::vector<Fit> finish() {
    std::vector<Fit>& minima = standings_.minima;
    const MultistartRules::Finalists& finalists = rules_.finalists;
    double lowest = standings_.lowest_cost();
    Index first = 0;
    while (true) {
      const Index count = count_finalists(first, lowest);
      if (count == 0) break;
      for_each_start(count, finalists.operations, progress_,
                     [&](Index i) { minima[first + i].descend(progress_, finalists.stage); });
      for (Index i = 0; i < count; ++i) lowest = std::min(lowest, minima[first + i].cost());
      first += count;
    }
    sort_by_cost(minima);
    return std::move(minima);
  }

  const Fit& best() const { return standings_.best(); }

 private:
  struct Runner {
    std::optional<Fit> fit;
    bool has_arrived = false;
  };

  // Once the callback has stopped the fit, every descent arrives at once and no start is added. The
  // first round still takes place, so that there is a result.
  Round plan_round() {
    Round round = policy_.next_round(standings_);
    if (progress_.stopped() && standings_.rounds > 0) round.new_starts = 0;
    return round;
  }

  void descend_all(const Round& round) {
    const Index resumed = Index(running_.size());
    running_.resize(resumed + round.new_starts);
    for_each_start(Index(running_.size()), round.operations, progress_, [&](Index i) {
      Runner& runner = running_[i];
      if (i >= resumed) runner.fit = policy_.start(standings_.starts + i - resumed, standings_);
      if (!runner.fit) return;
      const Iterations& iterations = runner.fit->loop().iterations();
      const Index before = iterations.count();
      policy_.descend(*runner.fit, round.stage, standings_, progress_);
      runner.has_arrived = !round.survivors || iterations.count() - before < round.stage.iterations;
    });
  }

  // Empties running_, and returns the fits that have not arrived.
  std::vector<Fit> rank_arrivals() {
    std::vector<Fit> paused;
    for (Runner& runner : running_) {
      if (!runner.fit) continue;
      if (runner.has_arrived) {
        rank(std::move(*runner.fit));
      } else {
        paused.push_back(std::move(*runner.fit));
      }
    }
    running_.clear();
    merge_minima();
    return paused;
  }

  void rank(Fit fit) {
    policy_.observe(fit);
    std::vector<Fit>& minima = standings_.minima;
    if (rules_.keep == MultistartRules::Keep::best_minimum && !minima.empty()) {
      challenge(minima.front(), std::move(fit));
    } else if (policy_.accepts(fit)) {
      minima.push_back(std::move(fit));
    }
  }

  void challenge(Fit& best, Fit fit) {
    if (policy_.is_same_minimum(fit, best)) {
      best.support += fit.support;
      fit.support = best.support;
    }
    const bool is_lower = fit.cost() < (1 - rules_.least_gain) * best.cost();
    if (is_lower && policy_.accepts(fit)) best = std::move(fit);
  }

  void merge_minima() { sort_distinct(standings_.minima, same_minimum()); }

  bool is_settled() const { return !standings_.minima.empty() && policy_.is_settled(best()); }

  // The best of the paused fits go on, unless they follow another or are hopeless.
  void drop_laggards(const Round& round, std::vector<Fit> paused) {
    if (paused.empty()) return;
    sort_by_cost(paused);
    const double lowest = std::min(paused.front().cost(), standings_.lowest_cost());
    std::vector<Fit> survivors;
    for (Fit& fit : paused) {
      bool is_merged = merge_into(standings_.minima, fit, same_minimum());
      if (!is_merged) is_merged = merge_into(survivors, fit, same_minimum());
      if (is_merged || Index(survivors.size()) == *round.survivors) continue;
      if (!policy_.is_hopeless(fit, round.stage, lowest)) survivors.push_back(std::move(fit));
    }
    for (Fit& fit : survivors) running_.emplace_back().fit = std::move(fit);
  }

  // How many minima, from `first` on, are finished side by side next.
  Index count_finalists(Index first, double lowest) const {
    const std::vector<Fit>& minima = standings_.minima;
    const MultistartRules::Finalists& finalists = rules_.finalists;
    const Index end =
        std::min({Index(minima.size()), finalists.most, first + finalists.side_by_side});
    for (Index i = first; i < end; ++i) {
      const bool is_finalist = i == 0 || minima[i].cost() <= finalists.cost_ratio * lowest;
      if (!is_finalist) return i - first;
    }
    return end - first;
  }

  auto same_minimum() const {
    return [this](const Fit& fit, const Fit& other) { return policy_.is_same_minimum(fit, other); };
  }

  MultistartPolicy<Fit>& policy_;
  Progress& progress_;
  const MultistartRules rules_;
  Standings<Fit> standings_;
  std::vector<Runner> running_;  // the fits of the present round
};

}  // namespace orthofit
