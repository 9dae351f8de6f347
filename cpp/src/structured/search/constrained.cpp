// A kernel that is confined to a subspace, by `kernel_basis` or by a phi with fewer rows.
//
// The search is far stronger without the constraint, where it can work on the poles or use the
// starts of a system. Its solution is near the constrained one if the data obeys the constraint,
// and its cost is a lower bound in any case.
#include "linalg/pivoted_qr.hpp"
#include "orthofit/compiled/exponentials.hpp"
#include "structured/layout/extended_layout.hpp"
#include "structured/search/kernel_fit.hpp"
#include "structured/search/routes.hpp"
#include "structured/search/row_spaces.hpp"
#include "structured/search/starts.hpp"

namespace orthofit {
namespace {

// A true constraint on k numbers raises the cost by the variance of the noise times a chi-square of
// k degrees of freedom. That is below 2 k + kUnlikely in about 99 cases of 100.
constexpr double kUnlikely = 5;
// A mode that is fitted to noise lowers the cost by up to about 2 log(n) + 16 variances. One that
// is worth this many is in the data.
constexpr double kClearMode = 60;
// Fits of exact data differ by rounding error of up to this part of it.
constexpr double kRounding = 1e3 * kEpsilon;
// A basis that has been orthonormalised keeps its symmetry to within this part of its size.
constexpr double kAsymmetry = 1e-10;

// Whether each row of phi reads the same backward in time, or each changes its sign.
enum class Symmetry { none, palindromic, antipalindromic };

template <class S>
Symmetry symmetry_of(const Layout<S>& layout, const Mosaic& mosaic) {
  const Matrix<S>& forward = layout.phi;
  Matrix<S> backward = forward;
  for (const std::vector<Index>& rows : mosaic.rows) {
    const std::vector<Index> reversed(rows.rbegin(), rows.rend());
    backward(Eigen::all, rows) = forward(Eigen::all, reversed);
  }
  if (forward.isApprox(backward, kAsymmetry)) return Symmetry::palindromic;
  if (forward.isApprox(-backward, kAsymmetry)) return Symmetry::antipalindromic;
  return Symmetry::none;
}

// The roots that all polynomials of this symmetry and degree share. The others pair as z and 1 / z.
Poles imposed_roots(Symmetry symmetry, Index degree) {
  const bool is_odd = degree % 2 == 1;
  if (symmetry == Symmetry::palindromic) return is_odd ? Poles{Complex(-1)} : Poles();
  return is_odd ? Poles{Complex(1)} : Poles{Complex(1), Complex(-1)};
}

// Undamped sinusoids obey a symmetric constraint, and their best set may be far from the free
// poles. `relaxed` is the task without its constraint.
template <class S>
Solution<S> solve_near_steady_tones(const SlraTask<S>& task, const SlraTask<S>& relaxed,
                                    const Mosaic& mosaic, const Poles& free_poles) {
  if constexpr (!is_complex<S>) {
    const Symmetry symmetry = symmetry_of(task.data.layout, mosaic);
    if (symmetry == Symmetry::none) return {};
    const Poles held = imposed_roots(symmetry, relaxed.rank);
    const Solution<S> tones = solve_by_steady_tones(relaxed, mosaic, held, free_poles);
    if (tones.found()) return solve_near(task, tones);
  }
  return {};
}

// Whether no other minimum can be lower: the constraint costs no more than it would if it were
// true, and the data leaves no doubt about any pole. `pruned` lacks the weakest of them.
template <class S>
bool is_settled(const SlraTask<S>& task, const Solution<S>& best, const Solution<S>& unconstrained,
                const Solution<S>& pruned) {
  const StructuredData<S>& data = task.data;
  const double bound = unconstrained.summary.cost;
  const double variance = bound / double(data.observed());
  const double rounding = task.cost(data.values * (1 + kRounding));
  const double removed = double(data.layout.inner_rows - data.layout.rows());
  const double highest_if_true = bound + variance * (2 * removed + kUnlikely) + rounding;
  const bool obeys_constraint = best.found() && best.summary.cost <= highest_if_true;
  if (!obeys_constraint) return false;
  const double without_weakest =
      pruned.found() ? pruned.summary.cost : task.cost(Vector<S>::Zero(data.values.size()));
  return without_weakest >= bound + kClearMode * variance;
}

// Sinusoids that all the channels share give each channel an equation of its own.
template <class S>
Solution<S> solve_near_shared_tones(const SlraTask<S>& task, SlraTask<S> relaxed,
                                    const Mosaic& mosaic) {
  if (task.d() != mosaic.channels()) return {};
  relaxed.rank = mosaic.least_height() - 1;
  if (relaxed.rank <= 0 || relaxed.rank > most_poles(mosaic)) return {};
  return solve_near_steady_tones(task, relaxed, mosaic, {});
}

// Where the constraint imposes poles that the data lacks, the guide has spent its own on noise.
// Without them it is a better one, as long as it still fits better than the best so far.
template <class S>
void descend_from_fewer_poles(const SlraTask<S>& task, const SlraTask<S>& relaxed,
                              const Mosaic& mosaic, Solution<S> guide, Solution<S>& best) {
  while (guide.found()) {
    if (best.cost_or_infinity() < guide.summary.cost) return;
    keep_better(best, solve_near(task, guide));
    if (order_of<S>(guide.poles) <= task.rank) return;
    guide = solve_with_fewer_poles(relaxed, mosaic, guide.poles);
  }
}

// For a task that has room.
template <class S>
ConstrainedSolution<S> descend_from_unconstrained(const SlraTask<S>& task, const Mosaic& mosaic) {
  const Layout<S>& layout = task.data.layout;
  Progress silent = Progress::unwatched(std::sqrt(task.progress.callers_cost(1)));
  SlraTask<S> relaxed(task.data, layout.inner_rows - task.d(), task.seed, silent);
  relaxed.data.layout = layout.without_phi();
  if (task.rank == 0 || relaxed.rank >= layout.cols || !relaxed.has_room()) return {};
  const bool has_poles = mosaic.channels() == 1 && relaxed.rank <= ExponentialOptions::kMaxOrder;
  const Solution<S> unconstrained =
      has_poles ? solve_by_poles(relaxed, mosaic) : solve_structured(relaxed);
  if (!unconstrained.found()) return {};

  ConstrainedSolution<S> result;
  Solution<S>& best = result.solution;
  best = solve_near(task, unconstrained);
  if (!has_poles) {
    keep_better(best, solve_near_shared_tones(task, std::move(relaxed), mosaic));
    return result;
  }
  // Any other minimum that a search could find would be far above one that is out of reach.
  result.is_final = best.is_beyond_precision;
  if (result.is_final) return result;
  Solution<S> pruned = solve_with_fewer_poles(relaxed, mosaic, unconstrained.poles);
  result.is_final = is_settled(task, best, unconstrained, pruned);
  if (result.is_final) return result;

  descend_from_fewer_poles(task, relaxed, mosaic, std::move(pruned), best);
  keep_better(best, solve_near_steady_tones(task, relaxed, mosaic, unconstrained.poles));
  return result;
}

// A kernel of one channel with d rows is one polynomial times d others. Those are the powers z^a,
// or z^a + z^(degree - a) if the kernel is symmetric.
struct Multipliers {
  Index count;
  bool are_symmetric;

  Index degree() const { return are_symmetric ? 2 * (count - 1) : count - 1; }
  // The exponents of the terms of multiplier a.
  std::vector<Index> powers(Index a) const {
    return are_symmetric ? std::vector<Index>{a, degree() - a} : std::vector<Index>{a};
  }
};

// The polynomials whose every multiple is a combination of the rows of phi, as orthonormal rows.
// `rows` are those of the one channel, in the order of time.
template <class S>
ExtendedMatrix<S> polynomials_within(const Layout<S>& layout, const std::vector<Index>& rows,
                                     const Multipliers& multipliers) {
  const ExtendedMatrix<S> forbidden = orthogonal_complement(extended_phi(layout))(Eigen::all, rows);
  const Index size = layout.inner_rows - multipliers.degree();
  const Index height = forbidden.rows();
  ExtendedMatrix<S> windows = ExtendedMatrix<S>::Zero(multipliers.count * height, size);
  for (Index a = 0; a < multipliers.count; ++a) {
    auto window = windows.middleRows(a * height, height);
    for (const Index power : multipliers.powers(a)) {
      window = window + forbidden.middleCols(power, size);
    }
  }
  return orthogonal_complement(windows);
}

// The orthonormal kernel of phi S whose rows span the multiples of a polynomial.
template <class S>
Matrix<S> kernel_of_multiples(const Layout<S>& layout, const std::vector<Index>& rows,
                              const Multipliers& multipliers, const Matrix<S>& polynomial) {
  const Index d = multipliers.count;
  // Solves phi^T X = multiples, in which each column is one multiple of the polynomial.
  Matrix<S> equations(layout.inner_rows, layout.rows() + d);
  equations << layout.phi.transpose(), Matrix<S>::Zero(layout.inner_rows, d);
  for (Index a = 0; a < d; ++a) {
    for (const Index power : multipliers.powers(a)) {
      for (Index k = 0; k < polynomial.cols(); ++k) {
        equations(rows[power + k], layout.rows() + a) += polynomial(0, k);
      }
    }
  }
  const PivotedQr<S> qr(equations, layout.rows(), layout.rows());
  return completed_rows<S>(qr.basic_solution().transpose()).topRows(d);
}

// The kernel of one channel is the multiples of one polynomial, which is the kernel of fewer rows.
template <class S>
ConstrainedSolution<S> descend_with_fewer_rows(const SlraTask<S>& task, const Mosaic& mosaic) {
  const Layout<S>& layout = task.data.layout;
  Multipliers multipliers;
  multipliers.count = task.d();
  multipliers.are_symmetric = symmetry_of(layout, mosaic) != Symmetry::none;
  if (multipliers.degree() + 1 >= layout.inner_rows) return {};
  const ExtendedMatrix<S> polynomials = polynomials_within(layout, mosaic.rows[0], multipliers);
  if (polynomials.rows() == 0) return {};
  SlraTask<S> shorter = task;
  shorter.data.layout = shortened(layout, mosaic, multipliers.degree());
  shorter.rank = polynomials.rows() - 1;
  set_phi(shorter.data.layout, polynomials);

  ConstrainedSolution<S> result;
  Solution<S>& best = result.solution;
  best = solve_structured(shorter);
  if (!best.found()) {
    result.is_final = best.is_beyond_precision;
    return result;
  }
  if (best.kernel.size() == 0) {
    best.kernel = least_singular_rows(shorter.data.layout, best.approx, 1);
  }
  const Matrix<S> polynomial = shorter.data.layout.through_phi(best.kernel);
  best.forget_subspace();
  best.kernel = kernel_of_multiples(layout, mosaic.rows[0], multipliers, polynomial);
  // Only the penalty route finds rows that are not multiples of one polynomial.
  result.is_final = task.penalty_operations() > kAffordablePenalty;
  return result;
}

}  // namespace

template <class S>
ConstrainedSolution<S> solve_constrained(const SlraTask<S>& task, const Mosaic& mosaic) {
  const Matrix<S>& phi = task.data.layout.phi;
  // Dependent rows of phi already give S a kernel, whatever the series are.
  if (independent_rows(phi).rows() < phi.rows()) return {};
  if (mosaic.channels() == 1 && task.d() > 1) return descend_with_fewer_rows(task, mosaic);
  if (!task.has_room()) return {};
  return descend_from_unconstrained(task, mosaic);
}

template ConstrainedSolution<double> solve_constrained(const SlraTask<double>&, const Mosaic&);
template ConstrainedSolution<Complex> solve_constrained(const SlraTask<Complex>&, const Mosaic&);

}  // namespace orthofit
