#include "separable/amplitudes.hpp"

#include "base/threads.hpp"
#include "least_squares/active_set.hpp"
#include "linalg/pivoted_qr.hpp"
#include "linalg/product.hpp"
#include "linalg/views.hpp"

namespace orthofit {
namespace {

// A column of unit norm is dependent if it is within this of the span of the others. Its amplitude
// would leave the fit four digits.
constexpr double kDependentBasis = 1e-12;
// Up to this many channels share a factorisation. More would outgrow the cache.
constexpr Index kLargestGroup = 128;

Vector<double> norms_or_ones(const Matrix<double>& M) {
  const Vector<double> norms = M.colwise().norm();
  return (norms.array() > 0).select(norms, 1.0);
}

// A minimiser of |R A - Z| that is 0 for the dependent columns.
Matrix<double> basic_amplitudes(const Matrix<double>& R, const Matrix<double>& Z) {
  const Index n = R.cols();
  const Vector<double> scales = norms_or_ones(R).cwiseInverse();
  Matrix<double> M(R.rows(), n + Z.cols());
  M.leftCols(n) = R * scales.asDiagonal();
  M.rightCols(Z.cols()) = Z;
  const PivotedQr<double> qr(std::move(M), n, n, kDependentBasis);
  return scales.asDiagonal() * qr.basic_solution();
}

// The first `free` amplitudes of the triangle R can meet its first rows whatever the others are. So
// those others are a problem of nonnegative least squares on the rest.
void make_nonnegative(const Matrix<double>& R, MatrixView<const double> Z, Index free,
                      MatrixView<double> amplitudes) {
  const Index bound = R.cols() - free;
  Matrix<double> A = R.bottomRightCorner(bound, bound);
  const Vector<double> norms = norms_or_ones(A);
  A *= norms.cwiseInverse().asDiagonal();
  ActiveSet solver(A, kDependentBasis);
  Vector<double> x(bound);
  for (Index j = 0; j < Z.cols; ++j) {
    auto a = map(amplitudes.col(j));
    if (!(a.tail(bound).minCoeff() < 0)) continue;
    const Vector<double> z = map(Z.col(j));
    const double size = z.tail(bound).norm();
    const Vector<double> direction = z.tail(bound) / size;
    if (!solver.solve(vector_view(direction), {x.data(), bound})) x.setZero();
    a.tail(bound) = size * x.cwiseQuotient(norms);
    for (Index i = free - 1; i >= 0; --i) {
      a[i] = 0;
      a[i] = (z[i] - R.row(i).dot(a)) / R(i, i);
    }
  }
}

}  // namespace

AmplitudeFit::AmplitudeFit(const BasisColumns& columns, const Channels& channels,
                           Index first_nonnegative)
    : slopes(columns.slopes),
      amplitudes(columns.n, channels.count()),
      cost(0),
      group_size_(channels.share_weights() ? kLargestGroup : 1) {
  groups.resize(block_count(channels.count(), group_size_));
  const double work =
      double(columns.X.size()) * double(std::min(group_size_, channels.count()) + columns.X.cols());
  parallel_for(Index(groups.size()), work * double(groups.size()), [&](Index i) {
    check_interrupt_unless_brief(Index(work));
    groups[i].first = i * group_size_;
    fit_group(columns, channels, first_nonnegative, groups[i]);
  });
  for (const Group& group : groups) {
    cost += group.cost;
    energy += group.energy;
    term_squares += group.term_squares;
  }
  if (!is_finite(cost)) cost = kInfinity;
}

void AmplitudeFit::fit_group(const BasisColumns& columns, const Channels& channels,
                             Index first_nonnegative, Group& group) {
  const Index width = columns.X.cols();
  const Index first = group.first;
  const Index count = std::min(group_size_, channels.count() - first);
  Triangle<double> triangle(width, count);
  triangle.add(view(columns.X), view(channels.values.middleCols(first, count)),
               channels.weights_of(first));
  group.R = map(triangle.R());
  group.Z = map(triangle.Z());
  const double unreachable = map_array(triangle.rss(), count).sum();
  group.energy = unreachable + group.Z.squaredNorm();
  group.cost = unreachable + group.Z.bottomRows(width - n()).squaredNorm();
  if (!is_finite(group.R.sum())) group.cost = kInfinity;
  if (!is_finite(group.cost) || n() == 0) return;

  const auto R11 = group.R.topLeftCorner(n(), n());
  const auto Z1 = group.Z.topRows(n());
  auto a = amplitudes.middleCols(first, count);
  const Vector<double> norms = R11.colwise().norm();
  group.is_regular =
      norms.minCoeff() > 0 && is_clearly_nonsingular(view(R11), norms.data(), kDependentBasis);
  if (group.is_regular) {
    a = Z1;
    solve_upper(view(R11), out(a));
  } else {
    a = basic_amplitudes(R11, Z1);
  }
  const bool breaks_bounds =
      first_nonnegative < n() && a.bottomRows(n() - first_nonnegative).minCoeff() < 0;
  if (breaks_bounds) make_nonnegative(R11, view(Z1), first_nonnegative, out(a));
  if (breaks_bounds || !group.is_regular) group.cost += (Z1 - product(R11, a)).squaredNorm();
  group.term_squares = (norms.asDiagonal() * a).squaredNorm();
}

void AmplitudeFit::times_tangent(MatrixView<const double> M, Index channel,
                                 MatrixView<double> result) const {
  map(result).setZero();
  for (const BasisSlope& slope : slopes) {
    const double factor = slope.factor * amplitudes(slope.column, channel);
    for (Index i = 0; i < M.rows; ++i)
      result(i, slope.parameter) += factor * M(i, slope.derivative);
  }
}

// A column of B whose amplitude is held at 0 cannot follow the parameters, so it is not projected
// out of the Jacobian.
void AmplitudeFit::add_reduced_rows(Index channel, Triangle<double>& total) const {
  const Group& group = group_of(channel);
  const Index p = total.n();
  Matrix<double> M(group.R.rows(), n() + p);
  Index used = 0;
  for (Index i = 0; i < n(); ++i) {
    if (amplitudes(i, channel) != 0) M.col(used++) = group.R.col(i);
  }
  times_tangent(view(group.R.rightCols(group.R.cols() - n())), channel, out(M.middleCols(used, p)));
  Triangle<double> own(used + p, 1);
  own.add(view(M.leftCols(used + p)), view(group.Z.col(channel - group.first)));
  total.add(submatrix(own.R(), used, used, p, p), own.Z().middle_rows(used, p));
}

Triangle<double> AmplitudeFit::linearisation(Index parameters) const {
  const Index q = groups[0].R.cols() - n();
  Triangle<double> total(parameters, 1);
  if (q == 0) return total;
  RowMatrix<double> rows(q * amplitudes.cols(), parameters + 1);
  Index filled = 0;
  for (Index j = 0; j < amplitudes.cols(); ++j) {
    if ((amplitudes.col(j).array() == 0).any()) {
      add_reduced_rows(j, total);
      continue;
    }
    const Group& group = group_of(j);
    times_tangent(view(group.R.bottomRightCorner(q, q)), j,
                  out(rows.block(filled, 0, q, parameters)));
    rows.col(parameters).segment(filled, q) = group.Z.col(j - group.first).tail(q);
    filled += q;
  }
  total.add(view(rows.topLeftCorner(filled, parameters)), view(rows.topRightCorner(filled, 1)));
  return total;
}

// What those columns add to the fit, with the others projected out.
double AmplitudeFit::rise_without(Index first, Index count) const {
  const Index others = n() - count;
  double rise = 0;
  for (const Group& group : groups) {
    Matrix<double> M(n(), n());
    M.leftCols(first) = group.R.topLeftCorner(n(), first);
    M.middleCols(first, others - first) = group.R.block(0, first + count, n(), others - first);
    M.rightCols(count) = group.R.block(0, first, n(), count);
    Triangle<double> triangle(n(), 0);
    triangle.add(view(M));
    const Matrix<double> own = map(submatrix(triangle.R(), others, others, count, count));
    rise += product(own, amplitudes.block(first, group.first, count, group.Z.cols())).squaredNorm();
  }
  return rise;
}

}  // namespace orthofit
