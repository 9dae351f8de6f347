// The kernels of surface_table.hpp. The geometric fits are here: the Gauss-Newton method on the
// distances, from a direct fit. Its steps come from the normal equations, which only affects the
// way, since the point at which the gradient vanishes does not depend on them.
//
// A fit is kept if every step lowered the cost, and it passes the tests of geometry/search.cpp and
// geometry/modesty.cpp with room to spare. Those would then end at the same minimum.
#include "kernels/lane_feet.hpp"
#include "kernels/lane_quadrics.hpp"

namespace orthofit::kernels::ORTHOFIT_KERNEL_ISA {
namespace {

// The rounding error in a distance, for a surface of size 1. The multiple is an empirical choice.
constexpr double kDistanceRounding = 4 * kLaneEpsilon;
// A bound on the condition number of the Jacobian must be below this, so that a step has 6 digits.
constexpr double kLargestJacobianInverse = 1e5;

// Distances below this share of the cloud's thinnest spread leave no room for a better fit
// elsewhere.
constexpr double kCloseFit = 0.1;
// A larger share will do if there are kAmplePoints for each unknown, and they go so far round a
// sphere that its radius is below kEnclosedRadius in z. All three are empirical choices.
constexpr double kCloseEnclosingFit = 0.3;
constexpr double kAmplePoints = 4;
constexpr double kEnclosedRadius = 1.15;
// No cloud has a smaller diameter in z, so a surface with shorter semi-axes is no giant.
constexpr double kLeastDiameter = 2;
// The points bound the size of a giant if it exceeds this many standard errors. Student's test at
// the 5 % level needs no more, even with one degree of freedom.
constexpr double kBoundedSize = 13;

// The map from x - origin, in this unit, to the axes of an ellipsoid.
template <int D>
PointMap<D> to_own_axes(const LaneEllipsoid<D>& ellipsoid, const Vec* origin, Vec unit) {
  PointMap<D> map;
  for (int a = 0; a < D; ++a) {
    map.origin[a] = origin[a];
    const Vec inverse = 1.0 / ellipsoid.semi_axes[a];
    for (int j = 0; j < D; ++j) {
      const Vec direction = inverse * ellipsoid.radii(j, a);
      map.matrix(a, j) = direction / unit;
      map.shift[a] += direction * ellipsoid.center[j];
    }
  }
  return map;
}

// ---- The two models. write_rows() gives [J r] for each point, where r is its distance and -J its
// derivatives by a step. log_size_gradient() is that of log(size) by a step. find_variances()
// gives those of the centre and the sizes in z, as in geometry/errors.cpp, where column k of `root`
// has the errors of unknown k. find_bias() gives the step by which noise of this variance moves
// the fit on average.

template <int D>
struct SphereModel {
  static constexpr int kUnknowns = D + 1;
  static constexpr int kErrors = D + 1;

  const Frame<D>& frame;
  Vec center[D];  // in z
  Vec radius;

  // Starts from Taubin's sphere, which is the least singular vector of [z, (|z|^2 - 1) / 2], as in
  // geometry/starts.cpp. The first step of inverse iteration gives Kasa's.
  SphereModel(PointSets<D>& points, const Frame<D>& own_frame) : frame(own_frame) {
    constexpr int kInverseIterations = 2;
    constexpr double kLeastPivot = 1e-9;  // below the accuracy of the last pivot
    for (Vec& entry : center) entry = Vec{};
    SmallMatrix<D + 1, D + 1> R;
    points.gram(R, [&](const PointBlock& block, Vec(*rows)[D + 1]) ORTHOFIT_LAMBDA {
      for_each_offset(block, rows, [](Vec* row, Vec squares) {
        row[D] = 0.5 * squares - 0.5;
      });
    });
    semidefinite_cholesky(R);
    R(D, D) += kLeastPivot;
    Vec u[D + 1] = {};
    u[D] = splat(1);
    back_substitute(R.view(), by_columns(u, D + 1, 1));
    for (int step = 0; step < kInverseIterations; ++step) {
      forward_substitute(R.view(), by_columns(u, D + 1, 1));
      back_substitute(R.view(), by_columns(u, D + 1, 1));
    }
    for (int j = 0; j < D; ++j) center[j] = -u[j] / u[D];
    radius = sqrt(1 + squared_norm(center, D));
  }

  // Writes z - center to the start of each row, and calls finish(row, its squared norm).
  template <int Order, class Finish>
  ORTHOFIT_INLINE void for_each_offset(const PointBlock& block, Vec (*rows)[Order],
                                       Finish finish) const {
    const Vec scale = 1.0 / frame.unit;
    for (Index i = 0; i < block.size; ++i) {
      Vec squares{};
      unrolled<D>([&](auto j) ORTHOFIT_LAMBDA {
        rows[i][j] = scale * (block.coordinate(i, j) - frame.to_y.origin[j]) - center[j];
        squares += abs2(rows[i][j]);
      });
      finish(rows[i], squares);
    }
  }

  ORTHOFIT_INLINE void write_rows(const PointBlock& block, Vec (*rows)[kUnknowns + 1]) const {
    for_each_offset(block, rows, [&](Vec* row, Vec squares) ORTHOFIT_LAMBDA {
      const Vec length = sqrt(squares);
      const Vec inverse = 1.0 / length;
      unrolled<D>([&](auto j) ORTHOFIT_LAMBDA {
        row[j] *= inverse;
      });
      row[D] = splat(1);
      row[D + 1] = length - radius;
    });
  }

  Mask take_step(const Vec* step, Mask moving) {
    for (int j = 0; j < D; ++j) center[j] = select(moving, center[j] + step[j], center[j]);
    radius = select(moving, radius + step[D], radius);
    return radius > 0;
  }

  Vec longest() const { return radius; }
  Vec close_share(Vec count) const {
    const Mask encloses = (radius < kEnclosedRadius) & (count >= kAmplePoints * kUnknowns);
    return select(encloses, splat(kCloseEnclosingFit), splat(kCloseFit));
  }
  void log_size_gradient(Vec* gradient) const { gradient[D] = 1.0 / radius; }
  void find_variances(const LaneMatrix<Vec>& root, Vec* variances) const {
    for (int k = 0; k < kUnknowns; ++k) variances[k] = squared_norm(root.column(k), root.rows);
  }
  void find_bias(PointSets<D>&, const LaneMatrix<Vec>&, Vec variance, Vec* step) const {
    step[D] = (D - 1) * variance / (2 * radius);
  }
};

// A step adds multiples of the monomials of u to |u|^2 - 1. It needs no constant one, which is
// |u|^2 on the surface.
template <int D>
struct EllipsoidModel {
  static constexpr int kUnknowns = kMonomials<D> - 1;
  static constexpr int kErrors = 2 * D;

  const Frame<D>& frame;
  LaneEllipsoid<D>& ellipsoid;
  PointMap<D> map = to_own_axes(ellipsoid, frame.to_y.origin, frame.unit);

  ORTHOFIT_INLINE void write_rows(const PointBlock& block, Vec (*rows)[kUnknowns + 1]) const {
    Feet<D> feet(ellipsoid.semi_axes);
    for (Index i = 0; i < block.size; ++i) map.apply(block, i, feet.point(i));
    feet.find(block.size);
    for (Index i = 0; i < block.size; ++i) {
      const auto foot = feet.foot(i);
      write_monomials(foot.u, -0.5 / foot.gradient, rows[i]);
      rows[i][kUnknowns] = foot.distance;
    }
  }

  Mask take_step(const Vec* step, Mask moving) {
    Vec f[kMonomials<D>];
    f[0] = splat(-1);
    for (int k = 0; k < kUnknowns; ++k) f[1 + k] = step[k];
    for (int j = 0; j < D; ++j) f[product_index<D>(j, j)] += 1;
    LaneEllipsoid<D> next = ellipsoid;
    const Mask is_closed = next.move_to(f);
    const auto keep = [&](Vec* target, const Vec* source, int size) {
      for (int i = 0; i < size; ++i) target[i] = select(moving, source[i], target[i]);
    };
    keep(ellipsoid.center, next.center, D);
    keep(ellipsoid.semi_axes, next.semi_axes, D);
    keep(ellipsoid.radii.entries, next.radii.entries, D * D);
    map = to_own_axes(ellipsoid, frame.to_y.origin, frame.unit);
    return is_closed | ~moving;
  }

  Vec longest() const { return ellipsoid.semi_axes[0]; }
  Vec close_share(Vec) const { return splat(kCloseFit); }
  void log_size_gradient(Vec* gradient) const {
    const Vec factor = -0.5 / squared_norm(ellipsoid.semi_axes, D);
    for (int j = 0; j < D; ++j) {
      gradient[product_index<D>(j, j) - 1] = factor * abs2(ellipsoid.semi_axes[j]);
    }
  }
  void find_variances(const LaneMatrix<Vec>& root, Vec* variances) const {
    const Vec* const semi_axes = ellipsoid.semi_axes;
    const auto of_product = [&](int i, int j) {
      return squared_norm(root.column(product_index<D>(larger(i, j), smaller(i, j)) - 1),
                          root.rows);
    };
    for (int j = 0; j < D; ++j) {
      Vec shift[kUnknowns + 1] = {};
      Vec share = of_product(j, j) / 4;
      for (int i = 0; i < D; ++i) {
        subtract_multiple(shift, root.column(i), 0.5 * ellipsoid.radii(j, i), root.rows);
        if (i != j) share += repulsion_variance(of_product(i, j), semi_axes[i], semi_axes[j]);
      }
      variances[j] = squared_norm(shift, root.rows);
      variances[D + j] = abs2(semi_axes[j]) * share;
    }
  }
  // This takes a pass, which is spared where the largest curvature bounds the bias by a small share
  // of the least standard error.
  void find_bias(PointSets<D>& points, const LaneMatrix<Vec>& R, Vec variance, Vec* step) const {
    constexpr double kNegligibleShare = 0.2;
    const Vec sharpest = (D - 1) * ellipsoid.semi_axes[0] / abs2(ellipsoid.semi_axes[D - 1]);
    const Mask matters = variance * points.count() * abs2(sharpest / 2) > abs2(kNegligibleShare);
    if (!any(matters)) return;
    SmallMatrix<kUnknowns + 1, kUnknowns + 1> G;
    points.gram(G, [&](const PointBlock& block, Vec(*rows)[kUnknowns + 1]) ORTHOFIT_LAMBDA {
      write_rows(block, rows);
      for (Index i = 0; i < block.size; ++i) rows[i][kUnknowns] = curvature_at(rows[i]);
    });
    for (int k = 0; k < kUnknowns; ++k)
      step[k] = select(matters, variance / 2 * G(k, kUnknowns), Vec{});
    forward_substitute(R, by_columns(step, kUnknowns, 1));
    back_substitute(R, by_columns(step, kUnknowns, 1));
  }
  // The sum of the principal curvatures at a foot. Its row starts with -u / |grad f|.
  ORTHOFIT_INLINE Vec curvature_at(const Vec* row) const {
    Vec total{};
    for (int j = 0; j < D; ++j) {
      const Vec inverse_square = 1.0 / abs2(ellipsoid.semi_axes[j]);
      total += (1 - 4 * abs2(row[j]) * inverse_square) * inverse_square;
    }
    return 2 * sqrt(squared_norm(row, D)) * total;
  }
};

// ---- The descent.

// Writes each problem's matrix to its part of an output.
ORTHOFIT_INLINE void write_output(const SurfaceTask& task, const LaneMatrix<Vec>& values,
                                  double* output) {
  if (!task.group.is_one_problem) return store_lanes(values, output);
  for (Index i = 0; i < values.rows; ++i) {
    for (Index j = 0; j < values.cols; ++j) output[i * values.cols + j] = values(i, j)[0];
  }
}

// R is the triangle of the Jacobian at the minimum, here and below.
template <int D, class Model>
void write_errors(const SurfaceTask& task, PointSets<D>& points, const Model& model,
                  const LaneMatrix<Vec>& R, Vec misfit) {
  constexpr int kUnknowns = Model::kUnknowns;
  const Vec freedom = points.count() - kUnknowns;
  const Vec deviation = select(freedom > 0, sqrt(misfit / freedom), splat(__builtin_nan("")));
  SmallMatrix<kUnknowns + 1, kUnknowns> root{};
  for (int k = 0; k < kUnknowns; ++k) root(k, k) = deviation;
  forward_substitute(R, root.view().block(0, 0, kUnknowns, kUnknowns));
  Vec bias[kUnknowns] = {};
  model.find_bias(points, R, misfit, bias);
  for (int k = 0; k < kUnknowns; ++k) root(kUnknowns, k) = bias[k];
  Vec errors[Model::kErrors];
  model.find_variances(root.view(), errors);
  for (Vec& error : errors) error = model.frame.unit * sqrt(error);
  write_output(task, by_columns(errors, Model::kErrors, 1), task.errors);
}

template <int D, class Model>
Mask is_plain_minimum(const Model& model, const LaneMatrix<Vec>& R, Vec misfit, Vec count) {
  constexpr int kUnknowns = Model::kUnknowns;
  const Mask is_close = misfit < abs2(model.close_share(count) * model.frame.spreads[D - 1]);
  const Mask is_giant = model.longest() > kLeastDiameter;
  if (!any(is_giant)) return is_close;
  Vec gradient[kUnknowns] = {};
  model.log_size_gradient(gradient);
  forward_substitute(R, by_columns(gradient, kUnknowns, 1));
  // Correlated distances may leave as few as 10 degrees of freedom.
  constexpr double kLeastFreedom = 10;
  const Vec freedom = smaller(larger(count - kUnknowns, splat(1)), splat(kLeastFreedom));
  const Vec variance = misfit / freedom * squared_norm(gradient, kUnknowns);
  return is_close & (~is_giant | (abs2(kBoundedSize) * variance < 1));
}

template <int D, class Model>
SurfaceReport descend(const SurfaceTask& task, PointSets<D>& points, Model& model, Mask good) {
  constexpr int kUnknowns = Model::kUnknowns;
  const Vec cost_unit = abs2(model.frame.unit) * points.total_weight();
  SmallMatrix<kUnknowns + 1, kUnknowns + 1> G;
  const LaneMatrix<Vec> R = G.view().block(0, 0, kUnknowns, kUnknowns + 1);
  Vec* const step = R.column(kUnknowns);
  Vec misfit = splat(__builtin_inf());
  Vec steps{};
  Mask moving = good;
  Mask meets_tolerance{};
  // A lane that has stopped keeps its surface, so later passes give it the same G.
  for (Index pass = 0; any(moving); ++pass) {
    points.gram(G, [&](const PointBlock& block, Vec(*rows)[kUnknowns + 1]) ORTHOFIT_LAMBDA {
      model.write_rows(block, rows);
    });
    const Vec rounding = kDistanceRounding * (1 + model.longest());
    good &= sqrt(G(kUnknowns, kUnknowns)) <= sqrt(misfit) + rounding;
    misfit = smaller(misfit, G(kUnknowns, kUnknowns));
    if (task.history) task.history[pass] = (cost_unit * misfit)[0];
    Vec norms[kUnknowns];
    for (int k = 0; k < kUnknowns; ++k) norms[k] = sqrt(G(k, k));
    cholesky(R);
    good &= inverse_bound(R, norms) < kLargestJacobianInverse;

    const Vec decrease = squared_norm(step, kUnknowns);
    meets_tolerance = decrease <= task.tolerance * misfit;
    moving &= good & ~meets_tolerance & (decrease > abs2(rounding));
    if (pass == task.most_steps || !any(moving)) break;
    back_substitute(R, R.columns(kUnknowns, 1));
    good &= model.take_step(step, moving);
    steps += select(moving, splat(1), Vec{});
  }
  if (!any(good)) return {mask_bits(kEveryLane), 0};
  if (!task.keeps_unfinished)
    good &= ~moving & is_plain_minimum<D>(model, R, misfit, points.count());

  if (task.errors) write_errors(task, points, model, R, misfit);
  Vec cost = cost_unit * misfit;
  write_output(task, by_columns(&cost, 1, 1), task.cost);
  for (int l = 0; l < (task.group.is_one_problem ? 1 : kWidth); ++l)
    task.steps[l] = Index(steps[l]);
  return {mask_bits(~good), mask_bits(~meets_tolerance)};
}

// ---- The kernels.

template <int D>
void write_center(const SurfaceTask& task, const Frame<D>& frame, Vec* center) {
  for (int j = 0; j < D; ++j) center[j] = frame.to_y.origin[j] + frame.unit * center[j];
  write_output(task, by_columns(center, D, 1), task.centers);
}

template <int D>
SurfaceReport fit_sphere(const SurfaceTask& task, PointSets<D>& points, const Frame<D>& frame) {
  SphereModel<D> sphere(points, frame);
  const SurfaceReport report = descend(task, points, sphere, frame.is_good);
  write_center(task, frame, sphere.center);
  sphere.radius *= frame.unit;
  write_output(task, by_columns(&sphere.radius, 1, 1), task.sizes);
  return report;
}

template <int D>
SurfaceReport fit_ellipsoid(const SurfaceTask& task, PointSets<D>& points, const Frame<D>& frame) {
  const bool is_geometric = task.fit == SurfaceFit::geometric_ellipsoid;
  MonomialTriangle<D> triangle(points, frame);
  if (!is_geometric) triangle.refine(triangle.is_ill_conditioned());
  Vec f[kMonomials<D>];
  Mask good = algebraic_fit<D>(triangle.R, triangle.is_good, f);
  if (task.fit == SurfaceFit::adjusted_ellipsoid) good = adjusted_fit(triangle.R, frame, good, f);
  LaneEllipsoid<D> ellipsoid;
  ellipsoid.radii = frame.shape;
  good &= ellipsoid.move_to(f);
  SurfaceReport report{mask_bits(~good), 0};
  if (is_geometric) {
    EllipsoidModel<D> model{frame, ellipsoid};
    report = descend(task, points, model, good);
  }

  write_center(task, frame, ellipsoid.center);
  for (int j = 0; j < D; ++j) {
    scale_by(1.0 / ellipsoid.semi_axes[j], &ellipsoid.radii(0, j), D);
    standardise_phase(&ellipsoid.radii(0, j), D, task.equal_entries);
  }
  write_output(task, ellipsoid.radii.view(), task.axes);
  scale_by(frame.unit, ellipsoid.semi_axes, D);
  write_output(task, by_columns(ellipsoid.semi_axes, D, 1), task.sizes);
  return report;
}

template <int D>
SurfaceReport fit(const SurfaceTask& task) {
  PointSets<D> points(task.group);
  const Frame<D> frame(points, task.fit != SurfaceFit::algebraic_ellipsoid);
  if (!any(frame.is_good)) return {mask_bits(kEveryLane), 0};
  if (task.fit == SurfaceFit::sphere) return fit_sphere(task, points, frame);
  return fit_ellipsoid(task, points, frame);
}

template <int D>
bool monomials(const MonomialTask& task) {
  // A last pivot below this has lost six digits in one pass, and may belong to an exact fit.
  constexpr double kLeastPlainPivot = 1e-3;
  constexpr int kOrder = kMonomials<D>;
  PointSets<D> points(task.group);
  const Frame<D> frame(points, /*on_principal_axes=*/true);
  if (!any(frame.is_good)) return false;
  MonomialTriangle<D> triangle(points, frame);
  const Vec& last_pivot = triangle.R(kOrder - 1, kOrder - 1);
  triangle.refine(triangle.is_ill_conditioned() | (last_pivot < kLeastPlainPivot));

  *task.unit = frame.unit[0];
  for (int j = 0; j < D; ++j) {
    task.origin[j] = frame.to_y.origin[j][0];
    task.spreads[j] = frame.spreads[j][0];
    for (int i = 0; i < D; ++i) task.rotation[j * D + i] = frame.shape(i, j)[0] / task.spreads[j];
  }
  for (int k = 0; k < kOrder * kOrder; ++k) task.triangle[k] = triangle.R.entries[k][0];
  return any(triangle.is_good & (triangle.R(0, 0) > 0));
}

template <int D>
bool distances(const DistanceTask& task) {
  const MatrixView<const double> points = task.points;
  const double unit = task.semi_axes[0];
  PointMap<D> map;
  Vec semi_axes[D];
  for (int a = 0; a < D; ++a) {
    map.origin[a] = splat(task.center[a]);
    semi_axes[a] = splat(task.semi_axes[a] / unit);
    for (int j = 0; j < D; ++j) map.matrix(a, j) = splat(task.axes[j * D + a] / unit);
  }
  Feet<D> feet(semi_axes);
  Vec buffer[(1 + D) * kKeptPoints];
  Mask is_plain = kEveryLane;
  for (Index first = 0; first < points.rows; first += kBlockPoints * kWidth) {
    const Index count = smaller(kBlockPoints * kWidth, points.rows - first);
    const PointBlock block{buffer, vector_count(count)};
    for (Index i = 0; i < block.size; ++i) {
      const double* const row = points.data + (first + i * kWidth) * points.row_stride;
      unrolled<D>([&](auto j) ORTHOFIT_LAMBDA {
        buffer[(1 + j) * kKeptPoints + i] =
            gather(row + j * points.col_stride, points.row_stride, count - i * kWidth);
      });
      map.apply(block, i, feet.point(i));
    }
    feet.find(block.size);
    for (Index i = 0; i < block.size; ++i) {
      const Index left = count - i * kWidth;
      const Vec distance = unit * feet.foot(i).distance;
      is_plain &= (distance == distance) | (lane_numbers() >= double(left));
      store_first(task.distances + first + i * kWidth, distance, left);
    }
  }
  return !any(~is_plain);
}

template <int D>
void enter(SurfaceTable& table) {
  table.fit[D - 2] = fit<D>;
  table.monomials[D - 2] = monomials<D>;
  table.distances[D - 2] = distances<D>;
}

}  // namespace

void fill(Variant, SurfaceTable& table) {
  enter<2>(table);
  enter<3>(table);
}

}  // namespace orthofit::kernels::ORTHOFIT_KERNEL_ISA
