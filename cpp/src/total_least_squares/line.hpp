// The parts of fit_line: the fit under the squared loss, and the robust one that repeats it.
#pragma once

#include "base/matrix.hpp"
#include "kernels/line_table.hpp"
#include "orthofit/compiled/total_least_squares.hpp"

namespace orthofit {

// How the standard errors are found.
struct LineErrorRule {
  bool is_noise_known;  // otherwise its size comes from the scatter
  bool first_order;     // as in LineOptions
};

// The options with an entry for each point.
kernels::LinePoints checked_line_shapes(VectorView<const double> x, VectorView<const double> y,
                                        const LineOptions& options);
void check_line_values(const kernels::LinePoints& points);

// It checks the values.
LineFit least_squares_line(const kernels::LinePoints& points, LineErrorRule rule);

LineFit robust_line(const kernels::LinePoints& points, const LineOptions& options);

// The points of which `weights` has a positive entry.
class ChosenPoints {
 public:
  ChosenPoints(const kernels::LinePoints& all, VectorView<const double> weights);

  kernels::LinePoints points() const;

  // The columns are those of LinePoints, in its order.
  enum Column : Index { kX, kY, kXWeights, kYWeights, kCorrelation, kColumns };
  Matrix<double> table;
};

}  // namespace orthofit
