// The routes that descend on the kernel itself, with R S = 0 as a constraint or as a penalty.
#include "structured/search.hpp"
#include "structured/solution.hpp"
#include "structured/starts.hpp"

namespace orthofit {
namespace {

// |R S(approx)| beside |S(p)|, for orthonormal R.
template <class S>
double violation(const StructuredData<S>& data, const Matrix<S>& R, const Vector<S>& approx) {
  const double size = column_triangle(data.layout, data.values.data()).norm();
  return product(column_triangle(data.layout, approx.data()), R.transpose()).norm() /
         (size > 0 ? size : 1);
}

constexpr double kLargestViolation = 1e-10;

// Local minima with their summaries, best first. Unless `search` is set, only the starts are tried.
template <class S>
std::vector<Solution<S>> minima(const SlraTask<S>& task, const KernelForm<S>& form,
                                const std::vector<Matrix<S>>& starts, bool search, bool counts) {
  std::vector<Solution<S>> found;
  if (task.alternating) {
    const StructuredData<S>& data = form.data;
    const Matrix<S> start =
        search
            ? singular_starts(data, column_triangle(data.layout, data.values.data()), form.d())[0]
            : starts[0];
    Solution<S>& solution = found.emplace_back();
    solution.kernel = alternate(form, start, task.progress, solution.summary);
    return found;
  }
  for (const KernelFit<S>& fit :
       search ? search_kernels(form, starts, task.seed, task.progress, counts).minima
              : race(form, starts, task.progress, {}, counts)) {
    found.emplace_back().kernel = fit.kernel();
    fit.loop().summarise(task.progress, found.back().summary);
  }
  return found;
}

// Gives the solution its parameters, and returns their violation.
template <class S>
double project(const SlraTask<S>& task, const KernelForm<S>& form, Solution<S>& solution,
               bool refined) {
  Projector<S> projector(form);
  if (!is_finite(projector.evaluate(solution.kernel))) return kInfinity;
  solution.approx = refined ? projector.refined_approx() : projector.approx();
  solution.summary.cost = task.cost(solution.approx);
  return form.data.meets_pins(solution.approx)
             ? violation(form.data, solution.kernel, solution.approx)
             : kInfinity;
}

}  // namespace

template <class S>
Solution<S> solve_by_kernel(const SlraTask<S>& task, std::vector<Matrix<S>> starts) {
  StructuredData<S> data = task.data;
  if (!task.alternating) pin_scattered(data);
  const Vector<double> factors = equilibrate(data);
  const KernelForm<S> form(std::move(data), task.d());
  if (task.init.size()) starts = {task.init};
  for (Matrix<S>& start : starts) start *= factors.cwiseInverse().asDiagonal();
  for (Solution<S>& solution : minima(task, form, starts, !task.init.size(), true)) {
    if (!(project(task, form, solution, true) <= kLargestViolation)) continue;
    solution.kernel = completed_rows<S>(solution.kernel * factors.asDiagonal()).topRows(task.d());
    return solution;
  }
  return {};
}

template <class S>
Solution<S> solve_by_penalty(const SlraTask<S>& task, std::vector<Matrix<S>> starts) {
  // The violation falls with the square of the slack, and the minimum moves little from step to
  // step.
  constexpr double kSlacks[] = {2, 0.7, 0.2, 0.05, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8};
  constexpr size_t kFollowed = 3;
  const double noisiest = row_deviations(task.data).maxCoeff(), usual = noisiest > 0 ? noisiest : 1;
  const std::vector<Matrix<S>> feasible =
      task.init.size() ? std::vector{task.init} : std::move(starts);
  starts = feasible;
  Solution<S> best;
  std::vector<double> history;
  for (const double slack : kSlacks) {
    const KernelForm<S> form(task.data, task.d(), slack * usual);
    const bool search = slack == kSlacks[0] && !task.init.size();
    std::vector<Solution<S>> found = minima(task, form, starts, search, slack < 1e-3);
    if (found.empty()) break;
    starts.clear();
    for (size_t i = 0; i < std::min(found.size(), kFollowed); ++i)
      starts.push_back(found[i].kernel);
    if (!task.alternating) starts.insert(starts.end(), feasible.begin(), feasible.end());
    history.insert(history.end(), found[0].summary.history.begin() + !history.empty(),
                   found[0].summary.history.end());
    const double left = project(task, form, found[0], false);
    if (left <= kLargestViolation) best = std::move(found[0]), best.summary.history = history;
    if (left <= 1e-13) break;
  }
  if (history.empty() || best.found()) return best;
  best.summary.message = "the rank stays higher however much the free parameters change";
  return best;
}

#define ORTHOFIT_INSTANTIATE(S)                                                     \
  template Solution<S> solve_by_kernel(const SlraTask<S>&, std::vector<Matrix<S>>); \
  template Solution<S> solve_by_penalty(const SlraTask<S>&, std::vector<Matrix<S>>);
ORTHOFIT_INSTANTIATE(double)
ORTHOFIT_INSTANTIATE(Complex)

}  // namespace orthofit
