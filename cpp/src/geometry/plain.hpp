// Fits whose answer is plain, by the kernels of kernels/surface_table.hpp. They read the caller's
// points in place and check nothing: where they give no answer, the general route must be taken.
#pragma once

#include <optional>

#include "base/stack.hpp"
#include "geometry/errors.hpp"
#include "kernels/surface_table.hpp"
#include "orthofit/compiled/geometry.hpp"

namespace orthofit {

inline bool has_surface_kernels(Index d) { return d == 2 || d == 3; }

// A kind of fit, and where its results go.
class PlainFit {
 public:
  // Nothing if the kernels cannot serve points in d dimensions with these options.
  static std::optional<PlainFit> of(Index d, const EllipsoidOptions& options,
                                    EllipsoidView<double> result);
  static std::optional<PlainFit> of(Index d, const SphereOptions& options,
                                    SphereView<double> result);

  bool is_iterative() const;

  // One problem, with the weights and the callback of the options.
  std::optional<SurfaceSummary> solve(MatrixView<const double> points,
                                      const SurfaceOptions& options) const;
  // The lane group of a stack that starts at problem `first`. Returns the lanes that are left.
  LaneMask solve_lanes(const compiled::PointStack& stack, Index first) const;

 private:
  PlainFit(Index d, kernels::SurfaceFit fit, const SurfaceOptions& options);
  kernels::SurfaceReport run(const kernels::SurfaceTask& task) const;
  std::optional<SurfaceSummary> solve_one(kernels::SurfaceTask task,
                                          MatrixView<const double> points,
                                          VectorView<const double> weights) const;

  Index d_;
  kernels::SurfaceTask task_{};  // with the outputs of the first problem
};

// One problem, or nothing if it is not plain. Its errors are NaN unless it has some.
template <class Options, class Result>
std::optional<SurfaceSummary> plain_fit(MatrixView<const double> points, const Options& options,
                                        Result result) {
  clear_errors(result, points.cols);
  const std::optional<PlainFit> plain = PlainFit::of(points.cols, options, result);
  if (!plain) return std::nullopt;
  std::optional<SurfaceSummary> summary = plain->solve(points, options);
  if (!summary) clear_errors(result, points.cols);
  return summary;
}

// The coordinates of a cloud, and the triangle of its monomials in y.
struct CloudMonomials {
  CloudFrame frame;
  Matrix<double> triangle;
};
std::optional<CloudMonomials> plain_monomials(MatrixView<const double> points);

// The signed distances, contiguous, with NaN for those that are not plain. Returns whether all are.
bool plain_distances(EllipsoidView<const double> ellipsoid, MatrixView<const double> points,
                     double* distances);

}  // namespace orthofit
