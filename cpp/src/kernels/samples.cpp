// The fits of random samples and their scores: see SampleFits. Each lane has a sample of its own.
#include "kernels/lane_algebra.hpp"
#include "kernels/samples_table.hpp"

namespace orthofit::kernels::ORTHOFIT_KERNEL_ISA {
namespace {

// With rows of unit norm, a column that has no more squares than this left is dependent. It is far
// above rounding error, and far below what a useful sample has.
constexpr double kDependentSquares = 1e-20;

// M gets the equations of kWidth samples, with rows of unit norm.
void load_samples(const SampleFits& task, const Index* samples, const LaneMatrix<Vec>& M) {
  const Index p = task.unknowns;
  for (Index i = 0; i < p; ++i) {
    for (Index l = 0; l < kWidth; ++l) {
      const double* row = task.equations + samples[l * p + i] * task.terms * (p + 1);
      for (Index j = 0; j <= p; ++j) set_lane(&M(i, j), l, row[j]);
    }
    Vec squares{};
    for (Index j = 0; j < p; ++j) squares += abs2(M(i, j));
    const Vec scale = select(squares > 0, 1.0 / sqrt(squares), Vec{});
    for (Index j = 0; j <= p; ++j) M(i, j) *= scale;
  }
}

// row . [x; -1]
ORTHOFIT_INLINE Vec value_of(const double* row, const Vec* x, Index p) {
  Vec value = splat(-row[p]);
  for (Index j = 0; j < p; ++j) value += row[j] * x[j];
  return value;
}

Vec score(const SampleFits& task, const Vec* x) {
  const Index p = task.unknowns;
  const double inverse_cutoff = 1 / task.cutoff;
  const double* row = task.equations;
  Vec kept{};
  for (Index i = 0; i < task.scored; ++i) {
    Vec ratio = abs2(inverse_cutoff * value_of(row, x, p));
    if (task.terms > 1) {
      Vec gradient{};
      for (Index t = 1; t < task.terms; ++t) gradient += abs2(value_of(row + t * (p + 1), x, p));
      ratio /= gradient;
    }
    const Vec inside = larger(1 - ratio, Vec{});  // also 0 for NaN
    kept += inside * inside * inside;
    row += task.terms * (p + 1);
  }
  return double(task.scored) - kept;
}

void fit_samples(const SampleFits& task) {
  const Index p = task.unknowns;
  LaneScratch scratch(task.work);
  const LaneMatrix<Vec> M = scratch.matrix<Vec>(p, p + 1);
  const LaneMatrix<Vec> R = scratch.matrix<Vec>(p, p + 1);
  const LaneMatrix<Vec> x = R.columns(p, 1);
  for (Index first = 0; first < task.count; first += kWidth) {
    load_samples(task, task.samples + first * p, M);
    orthogonalise(M, R, kDependentSquares);
    for (Index j = 0; j < p; ++j) R(j, j) = select(R(j, j) == 0, splat(1), R(j, j));
    back_substitute(R, x);
    store_lanes(x, task.solutions + first * p);
    store(task.costs + first, score(task, x.data));
  }
}

}  // namespace

void fill(Variant, SampleTable& table) { table.fit_samples = fit_samples; }

}  // namespace orthofit::kernels::ORTHOFIT_KERNEL_ISA
