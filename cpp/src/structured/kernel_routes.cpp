// The routes that descend on the kernel itself, with R S = 0 as a constraint or as a penalty.
#include "structured/extended_fit.hpp"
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

// The test that every result of these routes passes: its parameters are the projection of the data
// for its kernel. `error` is as Projector::error gives it.
template <class S>
bool satisfies_its_kernel(const KernelForm<S>& form, const Solution<S>& solution, double error) {
  const StructuredData<S>& data = form.data;
  return form.is_accurate(data.misfit(data.values - solution.approx), error) &&
         data.meets_pins(solution.approx) &&
         violation(data, solution.kernel, solution.approx) <= kLargestViolation;
}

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

// Gives the solution the parameters for its kernel, and returns their error.
template <class S>
double project(const SlraTask<S>& task, const KernelForm<S>& form, Solution<S>& solution) {
  Projector<S> projector(form);
  projector.evaluate(solution.kernel);
  solution.approx = form.slack > 0 ? projector.approx() : projector.refined_approx();
  solution.summary.cost = task.cost(solution.approx);
  return projector.error(solution.approx);
}

// The kernel of a guide, as rows that act on offset + p[index].
template <class S>
ExtendedMatrix<S> inner_kernel(const Layout<S>& layout, const Solution<S>& guide, Index d) {
  const std::optional<Mosaic> mosaic = recognise_mosaic(layout);
  const Index order = Index(guide.poles.size());
  if (!mosaic || mosaic->channels() > 1 || d > 1 || order == 0 || order >= layout.inner_rows)
    return widened(least_singular_rows(layout.without_phi(), guide.approx, d));
  const ExtendedVector<S> polynomial = polynomial_with_roots<S>(guide.poles);
  ExtendedMatrix<S> K = ExtendedMatrix<S>::Zero(1, layout.inner_rows);
  for (Index k = 0; k <= order; ++k) K(0, mosaic->rows[0][k]) = polynomial[k];
  return K;
}

// Variable projection on the kernel: in doubles where they are accurate, and else in extended
// precision. Its kernels are those of the equilibrated form, until `result` converts them.
template <class S>
class KernelRoute {
 public:
  explicit KernelRoute(const SlraTask<S>& task) : task_(task), form_(prepared(), task.d()) {}

  // From a kernel of the task.
  void descend_from(const Matrix<S>& kernel) {
    const Matrix<S> start = kernel * factors_.cwiseInverse().asDiagonal();
    if (task_.alternating || doubles_suffice(start)) {
      adopt(minima(task_, form_, {start}, false, true));
    } else {
      finish_extended({{}, {}, start, {}, {}});
    }
  }

  void descend_near(const Solution<S>& guide) {
    const Matrix<S> start = least_singular_rows(form_.data.layout, guide.approx, form_.d());
    if (doubles_suffice(start)) adopt(minima(task_, form_, {start}, false, true));
    if (!best_.found() || getenv("IQML")) descend_extended_near(guide);
  }

  void search(const Solution<S>& guide) {
    std::vector<Matrix<S>> starts;
    if (guide.found()) {
      starts.push_back(least_singular_rows(form_.data.layout, guide.approx, form_.d()));
      const bool is_new = !guide.poles.empty() && !task_.alternating;
      if (is_new && !doubles_suffice(starts[0])) descend_extended_near(guide);
    }
    adopt(minima(task_, form_, starts, true, true));
  }

  Solution<S> result() && {
    if (best_.found())
      best_.kernel = completed_rows<S>(best_.kernel * factors_.asDiagonal()).topRows(form_.d());
    return std::move(best_);
  }

 private:
  StructuredData<S> prepared() {
    StructuredData<S> data = task_.data;
    if (!task_.alternating) pin_scattered(data);
    factors_ = equilibrate(data);
    return data;
  }

  bool doubles_suffice(const Matrix<S>& kernel) const {
    Projector<S> projector(form_);
    const double cost = projector.evaluate(completed_rows(kernel).topRows(form_.d()));
    return form_.is_accurate(cost, projector.error_bound()) ||
           form_.is_accurate(cost, projector.error(projector.refined_approx()));
  }

  // Keeps the best of these minima that is true. Those that rounding error has misled go on in
  // extended precision.
  void adopt(std::vector<Solution<S>> found) {
    constexpr int kMostExtended = 2;  // each takes longer than the whole search in doubles
    int extended = 0;
    for (Solution<S>& solution : found) {
      const double error = project(task_, form_, solution);
      if (satisfies_its_kernel(form_, solution, error))
        return keep_better(best_, std::move(solution));
      if (!doubles_suffice(solution.kernel) && extended++ < kMostExtended)
        finish_extended(solution);
    }
  }

  void finish_extended(const Solution<S>& so_far) {
    ExtendedFit<S> fit(form_);
    fit.start_at(so_far.kernel);
    descend_extended(fit);
  }

  void descend_extended_near(const Solution<S>& guide) {
    ExtendedFit<S> fit(form_);
    if (fit.start_near(inner_kernel(form_.data.layout, guide, form_.d()))) descend_extended(fit);
  }

  void descend_extended(ExtendedFit<S>& fit) {
    fit.descend(task_.progress);
    Solution<S> solution;
    solution.kernel = fit.kernel();
    solution.approx = fit.projector().approx();
    fit.loop().summarise(task_.progress, solution.summary);
    solution.summary.cost = task_.cost(solution.approx);
    if (satisfies_its_kernel(form_, solution, fit.projector().error()))
      keep_better(best_, std::move(solution));
  }

  const SlraTask<S>& task_;
  Vector<double> factors_;  // of the equilibration
  const KernelForm<S> form_;
  Solution<S> best_;
};

}  // namespace

template <class S>
Solution<S> solve_by_kernel(const SlraTask<S>& task, const Solution<S>& guide) {
  KernelRoute<S> route(task);
  if (task.init.size()) {
    route.descend_from(task.init);
  } else {
    route.search(guide);
  }
  return std::move(route).result();
}

template <class S>
Solution<S> solve_near(const SlraTask<S>& task, const Solution<S>& guide) {
  KernelRoute<S> route(task);
  route.descend_near(guide);
  return std::move(route).result();
}

template <class S>
Solution<S> solve_by_penalty(const SlraTask<S>& task, const Solution<S>& guide) {
  // The violation falls with the square of the slack, and the minimum moves little from step to
  // step.
  constexpr double kSlacks[] = {2, 0.7, 0.2, 0.05, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8};
  constexpr size_t kFollowed = 3;
  const double noisiest = row_deviations(task.data).maxCoeff(), usual = noisiest > 0 ? noisiest : 1;
  std::vector<Matrix<S>> feasible;
  if (task.init.size()) {
    feasible.push_back(task.init);
  } else if (guide.found()) {
    feasible.push_back(least_singular_rows(task.data.layout, guide.approx, task.d()));
  }
  std::vector<Matrix<S>> starts = feasible;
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
    const double error = project(task, form, found[0]);
    if (!satisfies_its_kernel(form, found[0], error)) continue;
    best = std::move(found[0]);
    best.summary.history = history;
    if (violation(form.data, best.kernel, best.approx) <= 1e-13) break;
  }
  if (history.empty() || best.found()) return best;
  best.summary.message = "the rank stays higher however much the free parameters change";
  return best;
}

#define ORTHOFIT_INSTANTIATE(S)                                                     \
  template Solution<S> solve_by_kernel(const SlraTask<S>&, const Solution<S>&); \
  template Solution<S> solve_near(const SlraTask<S>&, const Solution<S>&); \
  template Solution<S> solve_by_penalty(const SlraTask<S>&, const Solution<S>&);
ORTHOFIT_INSTANTIATE(double)
ORTHOFIT_INSTANTIATE(Complex)

}  // namespace orthofit
