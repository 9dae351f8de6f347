#include "geometry/modesty.hpp"

#include "base/orders.hpp"
#include "linalg/triangular_solve.hpp"
#include "regression/student.hpp"

namespace orthofit {
namespace {

// Among n independent distances, the correlation of neighbours has a deviation of 1 / sqrt(n). It
// is taken for real above this many of those, which chance gives about once in a thousand.
constexpr double kSignificantCorrelation = 3;
// Correlation leaves at least this many degrees of freedom, so that the default penalty adds at
// most a tenth to the misfit.
constexpr double kLeastEffectiveFreedom = 10;

// The points bound the size if Student's test rejects 1 / size = 0 at this level.
constexpr double kSignificance = 0.05;

// Both sides of a sliver run through one band of noise. Two lines fit Gaussian noise best at 1.3
// root mean square distances from its middle, and an ellipse that tapers is wider there. So a
// sliver has shortest semi-axis < kSliverWidth * that distance, and < kSliverAspect * the longest.
// Both are empirical choices.
constexpr double kSliverWidth = 3;
constexpr double kSliverAspect = 0.25;

// The diameter of the least ball about the cloud's origin that holds the points, in z.
double diameter_of(const Cloud& cloud) {
  double farthest = 0;
  for (Index i = 0; i < cloud.size(); ++i) {
    double squares = 0;
    for (Index j = 0; j < cloud.dimension(); ++j) squares += abs2(cloud.Y(i, j) * cloud.spreads[j]);
    farthest = std::max(farthest, squares);
  }
  return 2 * std::sqrt(farthest);
}

bool is_sliver(const Vector<double>& semi_axes, double misfit) {
  const double shortest = semi_axes.minCoeff();
  return shortest < kSliverWidth * std::sqrt(misfit) && shortest < kSliverAspect * semi_axes[0];
}

// Sorts the rows with these indices as the leaves of a k-d tree, so that most are near the next.
void sort_by_place(const RowMatrix<double>& places, Index* first, Index* last) {
  if (last - first < 2) return;
  check_interrupt_unless_brief(last - first);
  Index widest = 0;
  double width = 0;
  for (Index j = 0; j < places.cols(); ++j) {
    const auto is_before = [&](Index a, Index b) { return places(a, j) < places(b, j); };
    const auto [least, most] = std::minmax_element(first, last, is_before);
    if (places(*most, j) - places(*least, j) <= width) continue;
    width = places(*most, j) - places(*least, j);
    widest = j;
  }
  Index* const middle = first + (last - first) / 2;
  const auto is_before = [&](Index a, Index b) { return places(a, widest) < places(b, widest); };
  std::nth_element(first, middle, last, is_before);
  sort_by_place(places, first, middle);
  sort_by_place(places, middle, last);
}

// Of each entry with the next, about their mean. It is 0 for constant ones.
double serial_correlation(Eigen::ArrayXd x) {
  x -= x.mean();
  const double squares = x.square().sum();
  return squares > 0 ? (x.head(x.size() - 1) * x.tail(x.size() - 1)).sum() / squares : 0;
}

// Of each weighted distance with that of a neighbour, in the caller's order or on the surface.
// There the feet tell the neighbours, since their places are independent of noise in the distances.
// Where the surface runs between the two sides of a thin outline, only the magnitudes are alike.
double neighbour_correlation(const Cloud& cloud, const GeometricFit& fit) {
  const Eigen::ArrayXd as_given = fit.distances().cwiseProduct(cloud.weights.cwiseSqrt());
  std::vector<Index> order = natural_order(cloud.size());
  sort_by_place(fit.feet_in_z(), order.data(), order.data() + order.size());
  const Eigen::ArrayXd by_place = as_given(order);
  return std::max({serial_correlation(as_given), serial_correlation(by_place),
                   serial_correlation(by_place.abs())});
}

// The standard error of log(size) is the relative one of 1 / size, so its inverse is Student's t.
bool has_bounded_size(const Cloud& cloud, Surface surface, const GeometricFit& fit) {
  Vector<double> gradient = log_size_model(cloud, surface, fit.coefficients()).gradient;
  forward_substitute_adjoint(view(fit.information()), gradient.data());
  const auto is_significant = [&](double freedom) {
    const double standard_error = std::sqrt(fit.misfit() / freedom) * gradient.norm();
    return two_sided_tail(1 / standard_error, freedom) < kSignificance;
  };
  // The effective freedom takes a pass over the points, and matters only between its bounds.
  const double nominal = nominal_freedom(cloud, surface);
  if (is_significant(std::min(nominal, kLeastEffectiveFreedom))) return true;
  return is_significant(nominal) && is_significant(effective_freedom(cloud, surface, fit));
}

}  // namespace

double nominal_freedom(const Cloud& cloud, Surface surface) {
  const Index d = cloud.dimension();
  const Index parameters = surface == Surface::sphere ? d + 1 : Quadric::size(d) - 1;
  return double(std::max<Index>(cloud.size() - parameters, 1));
}

// A correlation rho between neighbours multiplies the variance of a mean by (1 + rho) / (1 - rho).
double effective_freedom(const Cloud& cloud, Surface surface, const GeometricFit& fit) {
  const double nominal = nominal_freedom(cloud, surface);
  if (nominal <= kLeastEffectiveFreedom) return nominal;
  const double rho = neighbour_correlation(cloud, GeometricFit(cloud, surface, fit.coefficients()));
  const bool is_real = rho * std::sqrt(double(cloud.size())) > kSignificantCorrelation;
  if (!is_real) return nominal;
  return std::max(nominal * (1 - rho) / (1 + rho), kLeastEffectiveFreedom);
}

bool is_determined(const Cloud& cloud, Surface surface, const GeometricFit& fit) {
  const Vector<double> semi_axes = semi_axes_of(cloud, surface, fit.coefficients());
  if (semi_axes.size() == 0) return false;
  const bool has_no_noise_estimate = is_exact_fit(fit) || fit.information().size() == 0;
  if (has_no_noise_estimate) return true;
  if (is_sliver(semi_axes, fit.misfit())) return false;
  const bool is_giant = semi_axes[0] > diameter_of(cloud);
  return !is_giant || has_bounded_size(cloud, surface, fit);
}

}  // namespace orthofit
