// Thin plate splines on Eigen matrices of double, with a row for each point.
#pragma once

#include "orthofit/compiled/spline.hpp"
#include "orthofit/detail/eigen.hpp"

namespace orthofit {

struct ThinPlateSpline : SplineSummary {
  template <class DP>
  RowMajorOf<double> operator()(const Eigen::MatrixBase<DP>& points) const {
    RowMajorOf<double> values(points.rows(), model.outputs);
    compiled::evaluate(model, matrix_view(detail::stored(points)), values.data());
    return values;
  }
};

template <class DP, class DV>
ThinPlateSpline thin_plate_spline(const Eigen::MatrixBase<DP>& points,
                                  const Eigen::MatrixBase<DV>& values,
                                  const SplineOptions& options = {}) {
  return {compiled::thin_plate_spline(matrix_view(detail::stored(points)),
                                      matrix_view(detail::stored(values)), options)};
}

}  // namespace orthofit
