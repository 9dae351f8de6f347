#include "structured/gcd_starts.hpp"

#include "base/threads.hpp"
#include "exponentials/discrete/modes.hpp"
#include "linalg/eigenvalues.hpp"
#include "linalg/product.hpp"
#include "structured/roots.hpp"
#include "structured/search/starts.hpp"

namespace orthofit {
namespace {

// The numbers of the starts from roots are empirical choices.
// The roots of this many polynomials are tried. A common root is near one of each.
constexpr size_t kMostRootSources = 4;
// A polynomial with size <= kSmallSize also gives the starts that leave out one of its
// kMostOmittedRoots best roots. For a larger one their descents would take too long.
constexpr Index kSmallSize = 60;
constexpr Index kMostOmittedRoots = 8;
// The real line is scanned at this many points for each coefficient. They are shifted by a part of
// their spacing, so that none is at 0 or at infinity.
constexpr Index kPointsPerCoefficient = 16;
constexpr double kGridShift = 0.3;

// The windows of the null vectors are folded by QR up to this degree of the divisor. That takes
// O(degree^3 width) operations, so beyond it their inner products serve. It is empirical.
constexpr Index kLargestFoldedDegree = 32;

// The next two find the g that most nearly annihilates every window of every row of `null`.

Polynomial annihilator_by_qr(const RowMatrix<double>& null) {
  const Index degree = null.rows();
  Triangle<double> windows(degree + 1, 0);
  for (Index i = 0; i < degree; ++i) {
    // With both strides 1, the view is the Hankel matrix of the vector.
    const MatrixView<const double> hankel{&null(i, 0), null.cols() - degree, degree + 1, 1, 1};
    windows.add(hankel);
  }
  return least_singular_rows<double>(map(windows.R()), 1).transpose();
}

// Each inner product is a moving sum along a diagonal of null^T null.
Polynomial annihilator_by_products(const RowMatrix<double>& null) {
  const Index size = null.rows() + 1;
  const Index windows = null.cols() - null.rows();
  const Matrix<double> P = adjoint_product(null, null);
  Matrix<double> lower = Matrix<double>::Zero(size, size);
  for (Index t = 0; t < windows; ++t) lower.col(0) += P.col(t).segment(t, size);
  for (Index j = 0; j + 1 < size; ++j) {
    for (Index i = j; i + 1 < size; ++i) {
      lower(i + 1, j + 1) = lower(i, j) - P(i, j) + P(i + windows, j + windows);
    }
  }
  return hermitian_eigen(lower).vectors.col(0);
}

// The cost of making each point a root of every polynomial.
std::vector<double> root_costs(const std::vector<Polynomial>& polynomials,
                               const std::vector<Complex>& points) {
  std::vector<double> costs(points.size());
  InterruptPacer pacer;
  for (const Polynomial& p : polynomials) {
    pacer.count(p.size() * Index(points.size()));
    add_root_costs(p, points, costs);
  }
  return costs;
}

// A complex root stands for its conjugate too.
struct Root {
  Complex z;
  double cost;
};

// The local minima of the cost on the real line. The grid is uniform in atan(x), so it covers the
// whole line.
struct RealMinima {
  RealMinima(const std::vector<Polynomial>& polynomials, Index count)
      : spacing(kPi / double(count)) {
    std::vector<Complex> grid;
    for (Index i = 0; i < count; ++i) grid.push_back(std::tan(spacing * (double(i) + kGridShift)));
    const std::vector<double> costs = root_costs(polynomials, grid);
    for (Index i = 0; i < count; ++i) {
      const double previous = costs[(i + count - 1) % count];
      const double next = costs[(i + 1) % count];
      if (costs[i] < previous && costs[i] <= next) points.push_back({grid[i], costs[i]});
    }
  }

  // Adds those that are not at one of the roots already.
  void add_to(std::vector<Root>& roots) const {
    for (const Root& point : points) {
      const auto is_near = [&](const Root& root) {
        if (root.z.imag() != 0) return false;
        return std::abs(std::atan(root.z.real()) - std::atan(point.z.real())) < 2 * spacing;
      };
      if (std::none_of(roots.begin(), roots.end(), is_near)) roots.push_back(point);
    }
  }

  double spacing;
  std::vector<Root> points;
};

// The roots of `source` and the real minima, the most nearly common first.
std::vector<Root> ranked_roots(const std::vector<Polynomial>& polynomials, const Polynomial& source,
                               const RealMinima& real_minima) {
  const std::vector<Complex> points = upper_roots(source);
  const std::vector<double> costs = root_costs(polynomials, points);
  std::vector<Root> roots;
  for (size_t k = 0; k < points.size(); ++k) roots.push_back({points[k], costs[k]});
  real_minima.add_to(roots);
  const auto is_cheaper = [](const Root& a, const Root& b) { return a.cost < b.cost; };
  std::stable_sort(roots.begin(), roots.end(), is_cheaper);
  return roots;
}

// Adds the divisor with the first roots that fit in its degree, apart from the omitted one.
void add_divisor(const std::vector<Root>& roots, std::optional<Index> omitted, Index degree,
                 std::vector<Polynomial>& starts) {
  Poles chosen;
  for (Index i = 0; i < Index(roots.size()); ++i) {
    if (i == omitted) continue;
    const bool fits = order_of<double>(chosen) + order_of<double>(roots[i].z) <= degree;
    if (fits) chosen.push_back(roots[i].z);
  }
  while (order_of<double>(chosen) < degree) chosen.push_back(roots[0].z.real());
  const Polynomial g = monic_polynomial<double>(chosen);
  if (g.allFinite()) starts.push_back(g / g.cwiseAbs().maxCoeff());
}

// Divisors from the ranked roots of `source`: the best, and the best without each of them in turn.
void add_root_starts(const std::vector<Root>& roots, const Polynomial& source, Index degree,
                     std::vector<Polynomial>& starts) {
  if (roots.empty()) return;
  add_divisor(roots, std::nullopt, degree, starts);
  if (source.size() > kSmallSize) return;
  const Index omissions = std::min(kMostOmittedRoots, Index(roots.size()));
  for (Index omitted = 0; omitted < omissions; ++omitted) {
    add_divisor(roots, omitted, degree, starts);
  }
}

}  // namespace

Polynomial balanced(const Polynomial& p, double radius) {
  Polynomial scaled = p * unit_scale(p.lpNorm<Eigen::Infinity>());
  for (Index j = 1; j < p.size(); ++j) scaled[j] *= std::pow(radius, double(j));
  return scaled / scaled.stableNorm();
}

std::vector<Polynomial> balanced(const std::vector<Polynomial>& polynomials, double radius) {
  std::vector<Polynomial> all;
  for (const Polynomial& p : polynomials) {
    Polynomial scaled = balanced(p, radius);
    if (scaled.allFinite()) all.push_back(std::move(scaled));
  }
  return all;
}

NonzeroSpan nonzero_span(const Polynomial& p) {
  NonzeroSpan span{0, p.size() - 1};
  while (span.first < span.last && p[span.first] == 0) ++span.first;
  while (span.first < span.last && p[span.last] == 0) --span.last;
  return span;
}

// The product of a polynomial's roots is the ratio of its outermost coefficients.
double typical_root(const std::vector<Polynomial>& polynomials) {
  double log_product = 0;
  Index count = 0;
  for (const Polynomial& p : polynomials) {
    const auto [first, last] = nonzero_span(p);
    if (first == last) continue;
    log_product += std::log(std::abs(p[first])) - std::log(std::abs(p[last]));
    count += last - first;
  }
  return count > 0 ? std::exp(log_product / double(count)) : 1;
}

// Its null vectors are sums of powers of the common roots, so g annihilates each of their windows.
Polynomial sylvester_start(const std::vector<Polynomial>& polynomials, Index degree) {
  Index width = 0;
  for (const Polynomial& p : polynomials) width = std::max(width, 2 * p.size() - 2);
  Triangle<double> sylvester(width, 0);
  for (const Polynomial& p : polynomials) {
    check_interrupt();
    sylvester.add(view(convolution(p, width - p.size() + 1)).transposed());
  }
  const RowMatrix<double> null = least_singular_rows<double>(map(sylvester.R()), degree);
  return degree <= kLargestFoldedDegree ? annihilator_by_qr(null) : annihilator_by_products(null);
}

std::vector<Polynomial> root_starts(const std::vector<Polynomial>& polynomials, Index degree) {
  Index longest = 0;
  for (const Polynomial& p : polynomials) longest = std::max(longest, p.size());
  std::vector<Polynomial> starts;
  const RealMinima real_minima(polynomials, kPointsPerCoefficient * longest);
  for (size_t i = 0; i < std::min(polynomials.size(), kMostRootSources); ++i) {
    const Polynomial& source = polynomials[i];
    add_root_starts(ranked_roots(polynomials, source, real_minima), source, degree, starts);
  }
  return starts;
}

}  // namespace orthofit
