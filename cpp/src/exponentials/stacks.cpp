// Stacks of signals, with one in each row of w. Lanes tell which are only noise and fit those whose
// answer is plain, where they apply. The others are fitted one at a time.
#include "base/buffer.hpp"
#include "base/dispatch.hpp"
#include "exponentials/arguments.hpp"
#include "exponentials/discrete/fit.hpp"
#include "exponentials/discrete/lane_fits.hpp"
#include "exponentials/empty_signals.hpp"
#include "exponentials/single.hpp"

namespace orthofit {
namespace {

// The length of a search cannot be foreseen. This figure makes each fit a task of its own.
constexpr double kOperationsPerSearch = 1e7;
// For each sample and pole of a signal in lanes. It allows for a few searches among them.
constexpr double kOperationsInLanes = 100;

template <class S>
class SignalStackSolver final : public StackSolver {
 public:
  SignalStackSolver(MatrixView<const S> w, MatrixView<const double> weights,
                    std::optional<Index> order, const ExponentialOptions& options, S* approx,
                    const ExponentialReceiver& receive)
      : w_(w),
        weights_(weights),
        order_(order),
        is_continuous_(needs_continuous_time(options)),
        options_(is_continuous_ ? options : on_even_samples(options)),
        setting_(w.cols, is_complex<S>, options_),
        empty_(setting_, order, options_),
        approx_(approx),
        receive_(receive),
        statuses_(w.rows) {
    const VectorView<const double> shared = options.weights;
    if (!weights && shared) {
      require_size("weights", shared.size, w.cols);
      weights_ = {shared.data, w.rows, w.cols, 0, shared.stride};
    }
    if (is_complex<S>) return;
    if (!is_continuous_ && LaneFitter::applies(w.cols, order, options_)) {
      poles_.emplace(w.cols, *order, options_);
    }
    if (is_continuous_ && DecayFitter::applies(setting_, order, options_)) {
      decays_.emplace(setting_, *order, options_, DecayFitter::Answers::all);
    }
  }

  StackPlan plan() {
    StackPlan plan;
    plan.count = w_.rows;
    plan.operations = kOperationsPerSearch;
    plan.statuses = statuses_.data();
    if (poles_ || decays_) plan.operations = kOperationsInLanes * double(w_.cols * *order_);
    plan.lanes.enabled = has_lanes();
    plan.lanes.work_size = work_size();
    return plan;
  }

  LaneMask solve_lanes(Index first, double* work) const override {
    return fit_in_lanes(first, std::min(lane_count(), w_.rows - first), work);
  }

  Outcome solve(Index problem) const override {
    // Even with its other lanes idle, the kernel is quicker than a search.
    const bool is_left_over = problem >= w_.rows - w_.rows % lane_count();
    if (has_lanes() && is_left_over) {
      Buffer<double> work(work_size());
      if (fit_in_lanes(problem, 1, work.data()) == 0) return {};
    }
    const VectorView<const double> weights = weights_.middle_rows(problem, 1).row(0);
    const EmptySignals::Baseline baseline = empty_.baseline_of(w_.row(problem), weights);
    const ExponentialSummary summary = fit_alone(problem, weights);
    if (empty_.is_empty(baseline, summary)) {
      empty_.report(problem, baseline, approx_of(problem), receive_);
      return {};
    }
    if (summary.ok()) receive_(problem, summary);
    return summary;
  }

  // Images often have such pixels around their subject.
  bool has_bad_data(Index problem) const override {
    const VectorView<const S> signal = w_.row(problem);
    for (Index t = 0; t < signal.size; ++t) {
      if (is_finite(signal[t])) return false;
    }
    return true;
  }

  void blank(Index problem) const override {
    std::fill_n(approx_of(problem), w_.cols, S(kNan));
    receive_(problem, failed_summary(statuses_[problem]));
  }

 private:
  S* approx_of(Index problem) const { return approx_ + problem * w_.cols; }
  bool has_lanes() const { return poles_ || decays_ || empty_.can_screen(); }

  // That of a copy of the signals, and then that of a kernel.
  Index copy_size() const { return kernels::kMaxWidth * w_.cols; }
  Index work_size() const {
    if (poles_) return copy_size() + poles_->work_size();
    return copy_size() + (decays_ ? decays_->work_size() : empty_.work_size());
  }

  ExponentialSummary fit_alone(Index problem, VectorView<const double> weights) const {
    if (is_continuous_) {
      return fit_in_continuous_time(setting_, w_.row(problem), weights, order_, options_,
                                    approx_of(problem));
    }
    ExponentialOptions options = options_;
    options.weights = weights;
    return fit_by_poles(w_.row(problem), order_, options, approx_of(problem));
  }

  // If the fits take the place of the signals, those that the lanes leave must stay as they were.
  LaneMask fit_in_lanes(Index first, Index count, double* work) const {
    if constexpr (is_complex<S>) {
      return kAllLanes;
    } else {
      double* const approx = approx_of(first);
      const bool is_in_place = approx_ == w_.data;
      MatrixView<const double> w = w_.middle_rows(first, count);
      if (is_in_place) {
        std::copy_n(approx, count * w.cols, work);
        w.data = work;
      }
      const LaneMask left = run_kernels(first, w, work + copy_size());
      for (Index l = 0; is_in_place && l < count; ++l) {
        if (has_lane(left, l)) std::copy_n(&w(l, 0), w.cols, approx + l * w.cols);
      }
      return left;
    }
  }

  // The lanes of poles give up on noise by themselves, and those of decays would fit it.
  LaneMask run_kernels(Index first, MatrixView<const double> w, double* work) const {
    const MatrixView<const double> weights = weights_.middle_rows(first, w.rows);
    double* const approx = reinterpret_cast<double*>(approx_of(first));
    LaneMask left = lane_bit(w.rows) - 1;
    if (poles_) left = poles_->fit(first, w, weights, approx, receive_, work);
    left = empty_.screen(first, w, weights, left, approx, receive_, work);
    if (decays_ && left != 0) left = decays_->fit(first, w, weights, left, approx, receive_, work);
    return left;
  }

  const MatrixView<const S> w_;
  MatrixView<const double> weights_;
  const std::optional<Index> order_;
  const bool is_continuous_;
  const ExponentialOptions options_;
  const ModalSetting setting_;
  const EmptySignals empty_;
  S* const approx_;
  const ExponentialReceiver& receive_;
  std::vector<Status> statuses_;
  std::optional<LaneFitter> poles_;
  std::optional<DecayFitter> decays_;
};

}  // namespace

template <class S>
Outcome compiled::fit_exponentials(MatrixView<const S> w, MatrixView<const double> weights,
                                   std::optional<Index> order, const ExponentialOptions& options,
                                   const StackOptions& stack, S* approx,
                                   const ExponentialReceiver& receive) {
  check_exponential_arguments(w.cols, is_complex<S>, order, options);
  require(!options.callback, "a stack takes no callback");
  if (weights) require_shape("weights", weights, w.rows, w.cols);
  SignalStackSolver<S> solver(w, weights, order, options, approx, receive);
  return solve_stack(solver, solver.plan(), stack);
}

#define ORTHOFIT_INSTANTIATE(S)                                            \
  template Outcome compiled::fit_exponentials(                             \
      MatrixView<const S>, MatrixView<const double>, std::optional<Index>, \
      const ExponentialOptions&, const StackOptions&, S*, const ExponentialReceiver&);
ORTHOFIT_INSTANTIATE(double)
ORTHOFIT_INSTANTIATE(Complex)

}  // namespace orthofit
