// The two methods that alternate between projections, and so converge linearly.
//
// `alternate` is the method of alternating projections of "Lecture 3: Applications", on the kernel
// form: it improves the parameters for a fixed kernel, and then the kernel for fixed parameters.
//
// `cadzow` replaces S(p) by its truncated SVD, and that by the nearest matrix of the structure
// (Cadzow, 1988). It reaches the rank, but in general no minimum of the cost.
#include "linalg/product.hpp"
#include "linalg/svd.hpp"
#include "structured/search/kernel_fit.hpp"
#include "structured/search/routes.hpp"
#include "structured/search/starts.hpp"

namespace orthofit {
namespace {

// The line search of `alternate`. These are empirical choices.
// The first step promises this share of the cost.
constexpr double kFirstDecrease = 0.1;
// One trial changes the length of the step by at most this factor.
constexpr double kLargestChange = 10;
// Trials go on until the cost falls. Each failure at least halves the step.
constexpr int kMostTrials = 30;
// The step in R has a ridge of this share of the norm of its matrix, which is singular if the
// parameters have a lower rank than was asked for.
constexpr double kDirectionRidge = 1e-10;

// Before Cadzow's iteration, the gaps are filled in at most this many rounds. They have settled
// when their squared change is at most kSettledGaps times that of all the entries. They are only a
// start, so both are loose.
constexpr Index kMostFillingRounds = 200;
constexpr double kSettledGaps = 1e-6;
// A change of the parameters by at most this share of their norm is rounding error.
constexpr double kRoundingChange = 16 * kEpsilon;

// The steps R - length * direction lower the cost at first by length * slope.
template <class S>
struct SearchLine {
  Matrix<S> direction;
  double slope = 0;
};

// The direction X N for the X that minimises |X N S(approx) + Y|, where Y holds the multipliers.
// That is the least-squares problem in R for fixed parameters. They already meet R S = 0, so
// without the multipliers the step would be zero.
template <class S>
SearchLine<S> search_line(const KernelForm<S>& form, Projector<S>& projector, const Matrix<S>& N) {
  const Matrix<S> T = column_triangle(form.data.layout, projector.approx().data());
  const Matrix<S> rows = product(T, N.transpose());
  Triangle<S> triangle(N.rows(), 0);
  triangle.start_from_diagonal(kDirectionRidge * rows.norm() + kTinySize);
  triangle.add(view(rows));
  Matrix<S> X = product(N.conjugate().eval(), projector.gradient().transpose());
  SearchLine<S> line;
  for (Index a = 0; a < X.cols(); ++a) {
    forward_substitute_adjoint(triangle.R(), X.col(a).data());
    line.slope += X.col(a).squaredNorm();
    back_substitute(triangle.R(), X.col(a).data());
  }
  line.direction = product(X.transpose(), N);
  return line;
}

// The minimum of the parabola that falls from `cost` at the rate `slope` and has the value
// `reached` at `length`.
double interpolated_length(double cost, double slope, double length, double reached) {
  const double curvature = (reached - cost + slope * length) / (length * length);
  const double minimum = curvature > 0 ? slope / (2 * curvature) : kInfinity;
  return std::clamp(minimum, length / kLargestChange, length * kLargestChange);
}

template <class S>
struct LineStep {
  Matrix<S> frame;  // [R; N]
  double length = 0;
  double cost = kInfinity;
};

// Probes at the given length, and then interpolates until the cost falls below that of R.
template <class S>
LineStep<S> line_search(Projector<S>& projector, const Matrix<S>& R, double cost,
                        const SearchLine<S>& line, double length) {
  LineStep<S> step;
  step.length = length;
  if (!(line.slope > 0)) return step;
  for (int trial = 0; trial < kMostTrials; ++trial) {
    const bool is_probe = trial == 0;
    if (!is_probe) step.length = interpolated_length(cost, line.slope, step.length, step.cost);
    step.frame = completed_rows<S>(R - step.length * line.direction);
    step.cost = projector.evaluate(step.frame.topRows(R.rows()));
    if (!is_probe && step.cost < cost) break;
  }
  return step;
}

// The iterates of Cadzow's method, which start at the data.
template <class S>
class CadzowIteration {
 public:
  explicit CadzowIteration(const SlraTask<S>& task)
      : task_(task), layout_(task.data.layout), lengths_(step_lengths()), p_(task.data.values) {}

  const Vector<S>& parameters() const { return p_; }

  // Iterates on the missing values alone, until they have settled.
  void fill_gaps() {
    const StructuredData<S>& data = task_.data;
    const bool has_gaps = data.weights.size() > 0 && data.weights.minCoeff() == 0;
    if (!has_gaps) return;
    const Index rounds = std::min(kMostFillingRounds, task_.progress.options().max_iterations);
    for (Index round = 0; round < rounds; ++round) {
      const Vector<S> before = p_;
      const double change = step();
      p_ = (data.weights.array() > 0).select(data.values, p_);
      task_.progress.report();
      if ((p_ - before).squaredNorm() <= kSettledGaps * change) return;
    }
  }

  Iterations run() {
    const StructuredData<S>& data = task_.data;
    const double tolerance = task_.progress.options().tolerance;
    Iterations iterations;
    iterations.start(0);  // the cost of the data itself
    while (iterations.may_continue(task_.progress)) {
      const double change = step();
      const double cost = data.misfit(data.values - p_);
      iterations.record(cost, task_.progress);
      const bool is_rounding = change <= abs2(kRoundingChange) * p_.squaredNorm();
      // The change has no weights, so it is scaled as the whole correction is to the cost.
      const double weighted_change =
          is_rounding ? 0 : change * cost / (data.values - p_).squaredNorm();
      if (weighted_change <= tolerance * cost) iterations.finish(StopReason::tolerance);
    }
    return iterations;
  }

 private:
  // The nearest matrix of the structure averages the entries that hold each parameter. If phi mixes
  // the rows, a gradient step towards it takes its place. Exact parameters do not move.
  Vector<double> step_lengths() const {
    Vector<double> curvatures = Vector<double>::Zero(layout_.length);
    layout_.each_entry([&](Index, Index, Index k) { ++curvatures[k]; });
    if (layout_.phi.size() > 0) {
      curvatures *= abs2(svd(layout_.phi, Vectors::none, Vectors::none).values[0]);
    }
    const Vector<double>& weights = task_.data.weights;
    Vector<double> lengths = Vector<double>::Zero(layout_.length);
    for (Index k = 0; k < layout_.length; ++k) {
      const bool is_exact = weights.size() > 0 && weights[k] == kInfinity;
      if (!is_exact && curvatures[k] != 0) lengths[k] = 1 / curvatures[k];
    }
    return lengths;
  }

  // S(p) less its truncated SVD.
  Matrix<S> excess_over_rank() const {
    const bool is_wide = layout_.rows() <= layout_.cols;
    const Matrix<S> tall = is_wide ? Matrix<S>(layout_.matrix(p_.data()).transpose())
                                   : Matrix<S>(layout_.matrix(p_.data()));
    const Matrix<S> V = tall_svd(view(tall), Vectors::thin).V.leftCols(task_.rank);
    Matrix<S> excess = tall - product(product(tall, V), V.adjoint().eval());
    if (is_wide) excess.transposeInPlace();
    return excess;
  }

  // Makes both projections, and returns the squared change of the parameters.
  double step() {
    Matrix<S> excess = excess_over_rank();
    if (layout_.phi.size() > 0) excess = adjoint_product(layout_.phi, excess);
    const Vector<S> before = p_;
    layout_.each_entry([&](Index i, Index j, Index k) { p_[k] -= lengths_[k] * excess(i, j); });
    return (p_ - before).squaredNorm();
  }

  const SlraTask<S>& task_;
  const Layout<S>& layout_;
  const Vector<double> lengths_;
  Vector<S> p_;
};

// The parameters of the rank that are nearest to p, with no weights except for the exact entries.
template <class S>
Solution<S> nearest_of_rank(const SlraTask<S>& task, const Vector<S>& p) {
  StructuredData<S> data = task.data;
  data.values = p;
  data.dense = nullptr;
  data.needs_pivoting = false;
  for (double& weight : data.weights) {
    if (weight != kInfinity) weight = 1;
  }
  Progress silent = Progress::unwatched();
  return solve_structured(SlraTask<S>(std::move(data), task.rank, task.seed, silent));
}

}  // namespace

template <class S>
Solution<S> alternate(const KernelForm<S>& form, const Matrix<S>& start, Progress& progress) {
  const Index d = form.d();
  Projector<S> projector(form);
  LineStep<S> last;
  last.frame = completed_rows(start);
  last.cost = projector.evaluate(last.frame.topRows(d));
  Iterations iterations;
  iterations.start(last.cost);
  if (!is_finite(last.cost)) iterations.finish(StopReason::precision);
  while (iterations.may_continue(progress)) {
    const Matrix<S> R = last.frame.topRows(d);
    const Matrix<S> N = last.frame.bottomRows(last.frame.rows() - d);
    const SearchLine<S> line = search_line(form, projector, N);
    const bool is_first = iterations.count() == 0;
    const double length = is_first ? kFirstDecrease * last.cost / line.slope : last.length;
    LineStep<S> step = line_search(projector, R, last.cost, line, length);
    if (!(step.cost < last.cost)) {
      iterations.finish(StopReason::precision);
      break;
    }
    iterations.record(step.cost, progress);
    if (last.cost - step.cost <= progress.options().tolerance * step.cost) {
      iterations.finish(StopReason::tolerance);
    }
    last = std::move(step);
  }
  Solution<S> candidate;
  candidate.kernel = last.frame.topRows(d);
  iterations.summarise(progress, candidate.summary);
  return candidate;
}

template <class S>
Solution<S> cadzow(const SlraTask<S>& task) {
  CadzowIteration<S> iteration(task);
  iteration.fill_gaps();
  const Iterations iterations = iteration.run();
  // The iterates only tend to the rank, and the result must have it.
  Solution<S> solution = nearest_of_rank(task, iteration.parameters());
  if (!solution.found()) return solution;
  solution.summary = {};
  iterations.summarise(task.progress, solution.summary);
  solution.summary.cost = task.cost(solution.approx);
  return solution;
}

#define ORTHOFIT_INSTANTIATE(S)                                                      \
  template Solution<S> alternate(const KernelForm<S>&, const Matrix<S>&, Progress&); \
  template Solution<S> cadzow(const SlraTask<S>&);
ORTHOFIT_INSTANTIATE(double)
ORTHOFIT_INSTANTIATE(Complex)

}  // namespace orthofit
