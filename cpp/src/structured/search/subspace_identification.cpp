#include "structured/search/subspace_identification.hpp"

#include "least_squares/problem.hpp"
#include "linalg/eigenvalues.hpp"
#include "linalg/krylov.hpp"
#include "linalg/product.hpp"
#include "linalg/row_panel.hpp"
#include "structured/search/starts.hpp"

namespace orthofit {
namespace {

// Windows are skipped so that about max(kEnoughWindows, kWindowsPerColumn * width) are left. More
// would add little to a start. Both are empirical choices.
constexpr Index kEnoughWindows = 1500;
constexpr Index kWindowsPerColumn = 6;
// Windows are folded this many at a time, which spreads the overhead of a fold.
constexpr Index kPanelRows = 256;
// On exact data the covariance of CVA is singular. Its root gets a ridge of this share of its norm,
// about sqrt(epsilon).
constexpr double kCovarianceRidge = 1e-8;

// These channels of one record as columns, so that a window is one contiguous stretch.
RowMatrix<double> samples_of(const DifferenceEquations& equations, const Mosaic::Record& record,
                             const std::vector<Index>& channels) {
  const double* values = equations.form().data.values.data();
  Index length = record[equations.outputs()[0]].length;
  for (const Index c : channels) length = std::min(length, record[c].length);
  RowMatrix<double> samples(length, channels.size());
  for (size_t j = 0; j < channels.size(); ++j) {
    const Index c = channels[j];
    samples.col(j) = equations.scale(c) * map(record[c].in(values)).head(length);
  }
  return samples;
}

bool varies(const Mosaic& mosaic, Index channel, const Vector<double>& values) {
  for (const Mosaic::Record& record : mosaic.series) {
    const auto samples = map(record[channel].in(values.data()));
    if (samples.minCoeff() < samples.maxCoeff()) return true;
  }
  return false;
}

// The channels that are neither outputs nor constant.
std::vector<Index> varying_inputs(const DifferenceEquations& equations) {
  const Mosaic& mosaic = equations.mosaic();
  const std::vector<Index>& outputs = equations.outputs();
  std::vector<Index> inputs;
  for (Index c = 0; c < mosaic.channels(); ++c) {
    const bool is_output = std::find(outputs.begin(), outputs.end(), c) != outputs.end();
    if (!is_output && varies(mosaic, c, equations.form().data.values)) inputs.push_back(c);
  }
  return inputs;
}

// Writes [future inputs, past inputs, past outputs, future outputs] for the window that begins at
// sample t.
void write_window(const RowMatrix<double>& u, const RowMatrix<double>& y, Index t, Index h,
                  double* row) {
  const Index m = u.cols(), p = y.cols();
  std::copy_n(u.data() + (t + h) * m, h * m, row);
  std::copy_n(u.data() + t * m, h * m, row + h * m);
  std::copy_n(y.data() + t * p, 2 * h * p, row + 2 * h * m);
}

// Folds in one window in every `stride`, of each record.
void fold_windows(const DifferenceEquations& equations, const std::vector<Index>& inputs, Index h,
                  Index stride, Triangle<double>& triangle) {
  RowPanel panel(triangle, kPanelRows);
  for (const Mosaic::Record& record : equations.mosaic().series) {
    const RowMatrix<double> u = samples_of(equations, record, inputs);
    const RowMatrix<double> y = samples_of(equations, record, equations.outputs());
    const Index last = std::min(u.rows(), y.rows()) - 2 * h;
    for (Index t = 0; t <= last; t += stride) {
      write_window(u, y, t, h, panel.next_row());
      panel.keep_row();
      const bool is_last = t + stride > last;
      if (panel.room() == 0 || is_last) panel.fold();
    }
  }
}

// The n dominant right singular vectors of M. A start can afford the accuracy that M^T M loses.
Matrix<double> dominant_directions(const Matrix<double>& M, Index n) {
  // Subspace iteration on more vectors than are wanted converges faster. Both are empirical.
  constexpr Index kSpareVectors = 8;
  constexpr int kSteps = 6;
  const Matrix<double> gram = adjoint_product(M, M);
  const Index size = n + kSpareVectors;
  if (gram.cols() <= 2 * size) return hermitian_eigen(gram).vectors.rightCols(n);
  const auto times_gram = [&](const Matrix<double>& X) { return product(gram, X); };
  const Matrix<double> basis = subspace_iteration(times_gram, gram.cols(), size, kSteps);
  const Matrix<double> projected = adjoint_product(basis, times_gram(basis));
  return product(basis, hermitian_eigen(projected).vectors.rightCols(n));
}

// The estimate of O by canonical variate analysis.
Matrix<double> canonical_directions(const Matrix<double>& cleared, const Matrix<double>& explained,
                                    Index n) {
  Triangle<double> root(cleared.cols(), 0);  // of the covariance
  root.start_from_diagonal(kCovarianceRidge * cleared.norm() + kTinySize);
  root.add(view(cleared));
  Matrix<double> whitened = explained.transpose();
  solve_upper_adjoint(root.R(), out(whitened));
  return adjoint_product(map(root.R()), dominant_directions(whitened.transpose(), n));
}

// A is NaN unless O is finite.
Dynamics dynamics_from_observability(const Matrix<double>& O, Index p) {
  const Index n = O.cols();
  Dynamics dynamics;
  dynamics.A = Matrix<double>::Constant(n, n, kNan);
  dynamics.C = O.topRows(p);
  if (!O.allFinite()) return dynamics;
  const Index rows = O.rows() - p;
  dynamics.A = lstsq_solution(view(O.topRows(rows)), view(O.bottomRows(rows)));
  return dynamics;
}

}  // namespace

std::vector<Dynamics> subspace_dynamics(const DifferenceEquations& equations, Index horizon) {
  const std::vector<Index> inputs = varying_inputs(equations);
  const Index m = Index(inputs.size()), p = equations.p();
  const Index n = p * equations.lag();
  const Index past = horizon * (m + p);  // the columns of the past inputs and outputs
  const Index future = horizon * p;      // those of the future outputs
  const Index width = 2 * past;
  const Index columns = equations.form().data.layout.cols;
  const Index windows = columns - 2 * horizon * equations.mosaic().records();
  if (n == 0 || horizon <= equations.lag()) return {};
  if (windows < past + horizon) return {};

  // An odd stride does not fall into step with an input whose period is a power of two.
  Index stride = 1 + windows / std::max(kEnoughWindows, kWindowsPerColumn * width);
  if (stride % 2 == 0) ++stride;
  Triangle<double> triangle(width, 0);
  fold_windows(equations, inputs, horizon, stride, triangle);

  const Matrix<double> cleared = map(triangle.R()).bottomRightCorner(past + future, future);
  const Matrix<double> explained = cleared.topRows(past);
  return {dynamics_from_observability(dominant_directions(explained, n), p),
          dynamics_from_observability(dominant_directions(cleared, n), p),
          dynamics_from_observability(canonical_directions(cleared, explained, n), p)};
}

}  // namespace orthofit
