// A kernel that is confined to a subspace, by `kernel_basis` or by a phi with fewer rows.
//
// The search is far stronger without the constraint, where it can work on the poles or use the
// starts of a system. Its solution is near the constrained one if the data obeys the constraint,
// and its cost is a lower bound in any case.
#include "orthofit/compiled/exponentials.hpp"
#include "structured/solution.hpp"

namespace orthofit {
namespace {

// A true constraint on k numbers raises the cost by the variance of the noise times a chi-square of
// k degrees of freedom. That is below 2 k + kUnlikely in all but one case in a hundred.
constexpr double kUnlikely = 5;

// Whether the constraint costs no more than it would if it were true.
template <class S>
bool is_near_bound(const SlraTask<S>& task, const Solution<S>& constrained,
                   const Solution<S>& unconstrained) {
  if (!constrained.found()) return false;
  const StructuredData<S>& data = task.data;
  const Index observed = data.layout.length - (data.weights.array() == 0).count();
  const Index removed = task.d() * (data.layout.inner_rows - data.layout.rows());
  const double variance = unconstrained.summary.cost / double(observed);
  const double rounding = task.cost(data.values * (1 + 1e3 * kEpsilon));
  return constrained.summary.cost - unconstrained.summary.cost <=
         variance * (2 * double(removed) + kUnlikely) + rounding;
}

}  // namespace

template <class S>
bool solve_from_unconstrained(const SlraTask<S>& task, const Mosaic& mosaic, Solution<S>& best) {
  const Layout<S>& layout = task.data.layout;
  const IterationOptions defaults;
  Progress silent(defaults, std::sqrt(task.progress.callers_cost(1)));
  SlraTask<S> relaxed{task.data, layout.inner_rows - task.d(), {}, false, task.seed, silent};
  relaxed.data.layout = layout.without_phi();
  const bool has_poles = mosaic.channels() == 1 && relaxed.rank <= ExponentialOptions::kMaxOrder;
  if (relaxed.rank >= layout.cols || !(has_poles || task.has_room())) return false;

  const Solution<S> unconstrained = solve_structured(relaxed);
  if (!unconstrained.found()) return false;
  const auto settles = [&](const Solution<S>& guide) {
    if (guide.found())
      keep_better(best, task.has_room() ? solve_near(task, guide) : Solution<S>());
    return is_near_bound(task, best, unconstrained) || (best.found() && task.progress.stopped());
  };
  if (settles(unconstrained)) return true;
  // Where the constraint imposes poles that the data lacks, the guide spent its own on noise.
  while (has_poles && --relaxed.rank >= std::max<Index>(1, task.rank)) {
    if (settles(solve_by_poles(relaxed, mosaic))) return true;
  }
  return false;
}

template bool solve_from_unconstrained(const SlraTask<double>&, const Mosaic&, Solution<double>&);
template bool solve_from_unconstrained(const SlraTask<Complex>&, const Mosaic&, Solution<Complex>&);

}  // namespace orthofit
