#include "systems/estimate.hpp"

#include "linalg/product.hpp"
#include "systems/allowance.hpp"
#include "systems/levels.hpp"
#include "systems/modal_start.hpp"
#include "systems/restraint.hpp"
#include "systems/stability.hpp"

namespace orthofit {
namespace {

// The levels are revised at most this many times. With exact inputs, one or two rounds usually do.
constexpr int kMostRevisions = 30;
// The fit takes at most this many steps in a round. Slower progress is that of spare states, which
// hardly changes the levels.
constexpr Index kStepsPerRevision = 20;
// If a ratio of levels has changed by more than this factor, the search was for another cost. It is
// repeated unless the residuals are white, which shows that it has missed nothing.
constexpr double kOtherCost = 2;

// So many steps nearly always meet an output without noise. It is an empirical choice.
constexpr Index kSharpeningSteps = 8;

// A model of outputs that are zero. Poles at zero would leave gaps in the first samples open.
Matrix<double> silent_kernel(const DifferenceEquations& equations) {
  const Matrix<double> rows =
      Matrix<double>::Identity(equations.form().rows(), equations.form().rows());
  return rows(equations.output_rows(equations.lag()), Eigen::all) -
         rows(equations.output_rows(0), Eigen::all) / 2;
}

std::optional<Assumptions> levels_shown_by(const SystemData& data, const Matrix<double>& R) {
  RoutedProjector<double> projector(data.form());
  const double cost = projector.evaluate(R);
  return revised_levels(data, R, Residuals(data, shared(projector.approx()), cost));
}

}  // namespace

SharedCallback::SharedCallback(const IterationOptions& given) : options_(given) {
  if (!given.callback) return;
  options_.callback = [this, &given](Index, double cost) {
    if (stopped_) return true;
    ++count_;
    stopped_ = given.callback(count_, cost);
    return stopped_;
  };
}

Estimate::Estimate(const SystemTask& task, const Assumptions& assumptions,
                   const SharedCallback& callback)
    : callback_(&callback),
      data_(std::make_unique<SystemData>(task, assumptions)),
      progress_(std::make_unique<Progress>(callback.options(), data_->cost_unit())) {}

Estimate Estimate::with_other_offset() const {
  Assumptions assumptions = data_->assumptions();
  assumptions.has_offset = !assumptions.has_offset;
  return {data_->task(), assumptions, *callback_};
}

const Residuals& Estimate::residuals() const {
  if (!residuals_) residuals_.emplace(*data_, fit());
  return *residuals_;
}

const Vector<Complex>& Estimate::poles() const {
  if (!poles_) poles_ = data_->equations().poles(fit().kernel());
  return *poles_;
}

void Estimate::forget_fit() {
  residuals_.reset();
  poles_.reset();
}

Matrix<double> Estimate::kernel_for(const SystemData& other) const {
  return other.converted_kernel(product(fit().kernel(), data_->to_callers_basis()));
}

void Estimate::set_search(KernelSearch<double> search) {
  search_ = std::move(search);
  restrained_.reset();
  forget_fit();
}

void Estimate::search_from(std::vector<Matrix<double>> starts) {
  if (data_->are_outputs_silent()) {
    return descend_from({silent_kernel(data_->equations())});
  }
  if (std::optional<Matrix<double>> modal = modal_start(*data_))
    starts.push_back(std::move(*modal));
  if (has_free_levels(*data_) && is_searched_on_excerpt(data_->form())) {
    search_long(std::move(starts));
  } else {
    set_search(search_kernels(data_->form(), std::move(starts), data_->options().seed, *progress_));
  }
}

// The levels come from the fit of the excerpt, so that the whole is usually fitted only once.
void Estimate::search_long(std::vector<Matrix<double>> starts) {
  const std::vector<Matrix<double>> found =
      minima_of_excerpt(data_->form(), starts, data_->options().seed, *progress_);
  starts.insert(starts.end(), found.begin(), found.end());
  if (!found.empty()) {
    const std::optional<Assumptions> revised = levels_shown_by(*data_, found[0]);
    if (revised) assume(*revised, starts);
  }
  set_search(race_on_whole(data_->form(), std::move(starts), *progress_));
}

void Estimate::descend_from(std::vector<Matrix<double>> starts) {
  KernelSearch<double> search;
  search.minima = race(data_->form(), starts, *progress_);
  search.starts = std::move(starts);
  set_search(std::move(search));
}

void Estimate::finish(KernelFit<double> fit) {
  fit.descend(*progress_);
  KernelSearch<double> search;
  if (is_finite(fit.cost())) search.minima.push_back(std::move(fit));
  set_search(std::move(search));
}

// Moves to other data, and takes the kernels along. The old data is freed first.
void Estimate::assume(const Assumptions& assumptions, std::vector<Matrix<double>>& kernels) {
  const SystemTask task = data_->task();
  const Matrix<double> to_callers = data_->to_callers_basis();
  set_search({});
  data_.reset();
  *this = Estimate(task, assumptions, *callback_);
  for (Matrix<double>& R : kernels) R = data_->converted_kernel(product(R, to_callers));
}

// One round, which ends with a rough descent from the leader. The other minima become starts. False
// if the levels will do as they are.
bool Estimate::revise_levels() {
  const std::optional<Assumptions> revised = revised_levels(*data_, fit().kernel(), residuals());
  if (!revised) return false;
  std::vector<Matrix<double>> kernels = search_.starts;
  for (size_t i = 1; i < search_.minima.size(); ++i) kernels.push_back(search_.minima[i].kernel());
  kernels.push_back(fit().kernel());
  assume(*revised, kernels);

  KernelFit<double> leader(data_->form(), kernels.back());
  leader.descend(*progress_, Stage::steps(kStepsPerRevision).until(kRoughKernelTolerance));
  if (!is_finite(leader.cost())) {
    descend_from(std::move(kernels));
    return false;
  }
  kernels.pop_back();
  search_.minima.push_back(std::move(leader));
  search_.starts = std::move(kernels);
  return true;
}

void Estimate::revise_levels_until_settled() {
  for (int round = 0; round < kMostRevisions && can_go_on(); ++round) {
    const bool has_changed = revise_levels();
    if (!has_changed) break;
  }
  if (search_.minima.empty()) return;
  const double cost = fit().cost();
  search_.minima[0].descend(*progress_);
  if (fit().cost() != cost) forget_fit();
}

void Estimate::settle_levels() {
  if (!has_free_levels(*data_) || !can_go_on()) return;
  const Assumptions searched = data_->assumptions();
  revise_levels_until_settled();
  if (!can_go_on() || data_->options().init) return;
  if (largest_change(*data_, searched) <= kOtherCost || residuals().is_white()) return;
  search_from({fit().kernel()});
  revise_levels_until_settled();
}

void Estimate::restrain_poles() {
  if (data_->options().poles != PolePolicy::automatic || !can_go_on()) return;
  if (pole_radius() <= slow_radius(*data_)) return;
  restrained_ = restrained_fit(*data_, search_, residuals(), *progress_);
  if (restrained_) forget_fit();
}

void Estimate::sharpen_exact_outputs() {
  if (!restrained_ || !has_free_levels(*data_) || data_->has_noisy_inputs() || !can_go_on()) return;
  const std::optional<Assumptions> levels = sharpened_levels(*data_, fit().kernel(), residuals());
  if (!levels) return;
  const Estimate sharper(data_->task(), *levels, *callback_);
  const SystemData& data = sharper.data();
  const Matrix<double> start = kernel_for(data);
  // The poles stay as fast as they are.
  PoleAllowance allowance = allowance_used_by(data, start);
  allowance.lasting = poles().size();
  const double stiffness = first_stiffness(data.equations(), fit().cost());
  KernelFit<double> steps(data.form(), start, allowance_penalty(data, start, allowance, stiffness));
  steps.descend(sharper.progress(), Stage::steps(kSharpeningSteps).auxiliary());

  const Matrix<double> R =
      data_->converted_kernel(product(steps.kernel(), data.to_callers_basis()));
  if (!obeys(*data_, R, allowance) || !data_->meets_exact_entries(R)) return;
  KernelFit<double> sharpened(data_->form(), R);
  sharpened.descend(*progress_, Stage::evaluation());
  if (residuals().rejects(*data_, sharpened, decisive_deviance(residuals().samples()))) return;
  restrained_ = std::move(sharpened);
  forget_fit();
}

}  // namespace orthofit
