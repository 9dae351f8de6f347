#include "structured/gcd_starts.hpp"

#include "base/random.hpp"
#include "base/threads.hpp"
#include "exponentials/classical.hpp"
#include "exponentials/modes.hpp"
#include "linalg/norms.hpp"
#include "linalg/product.hpp"
#include "linalg/triangle.hpp"
#include "structured/search/starts.hpp"

namespace orthofit {
namespace {

// Where a divisor is close, each step of inverse iteration gains many digits.
constexpr int kInverseIterations = 3;
// The first weights come from an answer whose small entries may have no right digit.
constexpr int kReweightings = 2;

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

// The unit vector v that makes M v least once M has unit columns, by inverse iteration on the
// triangle of M.
Vector<double> null_vector(Matrix<double> M) {
  const Vector<double> norms = normalise_columns(out(M));
  Triangle<double> triangle(M.cols(), 0);
  triangle.start_from_diagonal(abs2(kEpsilon));  // far below rounding error, but not singular
  triangle.add_in_parallel(view(M));
  Vector<double> v = Random(0).uniform<double>(M.cols());
  for (int step = 0; step < kInverseIterations; ++step) {
    solve_normal_equations(triangle.R(), v.data());
    v.normalize();
  }
  return v.cwiseQuotient(norms).stableNormalized();
}

// The factors that bring the terms of each entry of M v to about unit size.
Vector<double> row_scales(const Matrix<double>& M, const Vector<double>& v) {
  const Matrix<double> sizes = M.cwiseAbs();
  const Vector<double> terms = product(sizes, v.cwiseAbs().eval());
  return terms.unaryExpr(&unit_scale);
}

// A random combination of the polynomials after the first. What it shares with the first, all do.
Polynomial combination_of_the_rest(const std::vector<Polynomial>& polynomials) {
  Index size = 0;
  for (size_t i = 1; i < polynomials.size(); ++i) size = std::max(size, polynomials[i].size());
  Random random(0);
  Polynomial sum = Polynomial::Zero(size);
  for (size_t i = 1; i < polynomials.size(); ++i) {
    const double factor = 1 + random.uniform() / 2;
    sum.head(polynomials[i].size()) += factor * polynomials[i];
  }
  return sum;
}

// The null vectors of the Sylvester matrix are sums of powers of the common roots, so g annihilates
// each of their windows.
Polynomial sylvester_start(const std::vector<Polynomial>& polynomials, Index degree) {
  Index width = 0;
  for (const Polynomial& p : polynomials) width = std::max(width, 2 * p.size() - 2);
  Triangle<double> sylvester(width, 0);
  for (const Polynomial& p : polynomials) {
    check_interrupt();
    sylvester.add(view(convolution(p, width - p.size() + 1)).transposed());
  }
  const RowMatrix<double> null = least_singular_rows<double>(map(sylvester.R()), degree);
  Triangle<double> windows(degree + 1, 0);
  for (Index i = 0; i < degree; ++i) {
    // With both strides 1, the view is the Hankel matrix of the vector.
    const MatrixView<const double> hankel{&null(i, 0), width - degree, degree + 1, 1, 1};
    windows.add(hankel);
  }
  return least_singular_rows<double>(map(windows.R()), 1).transpose();
}

// The cost of making z a root of every polynomial, with complex coefficients allowed. For each it
// is |p(z)|^2 / sum_j |z|^(2 j). Outside the unit circle, Horner's rule runs on the reversed
// polynomial at 1 / z, which has the same cost and cannot overflow.
double root_cost(const std::vector<Polynomial>& polynomials, Complex z) {
  const bool is_outside = abs2(z) > 1;
  const Complex x = is_outside ? 1.0 / z : z;
  double cost = 0;
  for (const Polynomial& p : polynomials) {
    Complex value = 0;
    double squares = 0;
    for (Index j = 0; j < p.size(); ++j) {
      const Index power = is_outside ? j : p.size() - 1 - j;
      value = value * x + p[power];
      squares = squares * abs2(x) + 1;
    }
    cost += abs2(value) / squares;
  }
  return cost;
}

// A complex root stands for its conjugate too.
struct Root {
  Complex z;
  double cost;
};

// Adds the local minima of root_cost on the real line that are not at one of the roots already. The
// grid is uniform in atan(x), so it covers the whole line.
void add_real_minima(const std::vector<Polynomial>& polynomials, Index points,
                     std::vector<Root>& roots) {
  const auto grid = [&](Index i) {
    return std::tan(kPi * (double(i) + kGridShift) / double(points));
  };
  const double two_spacings = 2 * kPi / double(points);
  double previous = root_cost(polynomials, grid(-1));
  double cost = root_cost(polynomials, grid(0));
  InterruptPacer pacer;
  for (Index i = 0; i < points; ++i) {
    pacer.count(Index(polynomials.size()) * polynomials[0].size());
    const double next = root_cost(polynomials, grid(i + 1));
    if (cost < previous && cost <= next) {
      const double x = grid(i);
      const auto is_near = [&](const Root& root) {
        if (root.z.imag() != 0) return false;
        return std::abs(std::atan(root.z.real()) - std::atan(x)) < two_spacings;
      };
      if (std::none_of(roots.begin(), roots.end(), is_near)) roots.push_back({x, cost});
    }
    previous = cost;
    cost = next;
  }
}

// The roots of `source` and further real points, the most nearly common first.
std::vector<Root> ranked_roots(const std::vector<Polynomial>& polynomials,
                               const Polynomial& source) {
  std::vector<Root> roots;
  for (const Complex z : polynomial_roots(source)) roots.push_back({z, root_cost(polynomials, z)});
  add_real_minima(polynomials, kPointsPerCoefficient * source.size(), roots);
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

// Divisors from the roots of `source` that are most nearly common: the best, and the best without
// each of them in turn.
void add_root_starts(const std::vector<Polynomial>& polynomials, const Polynomial& source,
                     Index degree, std::vector<Polynomial>& starts) {
  const std::vector<Root> roots = ranked_roots(polynomials, source);
  if (roots.empty()) return;
  add_divisor(roots, std::nullopt, degree, starts);
  if (source.size() > kSmallSize) return;
  const Index omissions = std::min(kMostOmittedRoots, Index(roots.size()));
  for (Index omitted = 0; omitted < omissions; ++omitted) {
    add_divisor(roots, omitted, degree, starts);
  }
}

}  // namespace

Vector<double> full_rank_least_squares(const Matrix<double>& M, const Vector<double>& y) {
  Triangle<double> triangle(M.cols(), 1);
  triangle.add(view(M), view(y));
  Vector<double> x(M.cols());
  triangle.solve(out(x));
  return x;
}

Matrix<double> convolution(const Polynomial& g, Index size) {
  Matrix<double> M = Matrix<double>::Zero(g.size() + size - 1, size);
  for (Index j = 0; j < size; ++j) M.col(j).segment(j, g.size()) = g;
  return M;
}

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

// The product of a polynomial's roots is the ratio of its outermost coefficients.
double typical_root(const std::vector<Polynomial>& polynomials) {
  double log_product = 0;
  Index count = 0;
  for (const Polynomial& p : polynomials) {
    Index first = 0;
    Index last = p.size() - 1;
    while (first < last && p[first] == 0) ++first;
    while (first < last && p[last] == 0) --last;
    if (first == last) continue;
    log_product += std::log(std::abs(p[first])) - std::log(std::abs(p[last]));
    count += last - first;
  }
  return count > 0 ? std::exp(log_product / double(count)) : 1;
}

// If p = g u and q = g v, then p v - q u = 0. That is linear in u and v, and then so is g.
Polynomial subresultant_start(const std::vector<Polynomial>& polynomials, Index degree,
                              CoefficientErrors errors) {
  const int reweightings = errors == CoefficientErrors::relative ? kReweightings : 0;
  const Polynomial& p = polynomials[0];
  const Polynomial q = combination_of_the_rest(polynomials);
  const Index u_size = p.size() - degree;
  const Index v_size = q.size() - degree;
  Matrix<double> subresultant(p.size() + v_size - 1, v_size + u_size);
  subresultant << convolution(p, v_size), -convolution(q, u_size);
  Vector<double> cofactors = null_vector(subresultant);
  for (int pass = 0; pass < reweightings; ++pass) {
    const Vector<double> scales = row_scales(subresultant, cofactors);
    cofactors = null_vector(scales.asDiagonal() * subresultant);
  }

  Matrix<double> products(p.size() + q.size(), degree + 1);
  products << convolution(cofactors.tail(u_size), degree + 1),
      convolution(cofactors.head(v_size), degree + 1);
  Vector<double> both(products.rows());
  both << p, q;
  Polynomial g = full_rank_least_squares(products, both);
  for (int pass = 0; pass < reweightings; ++pass) {
    const Vector<double> scales = row_scales(products, g);
    g = full_rank_least_squares(scales.asDiagonal() * products, scales.cwiseProduct(both));
  }
  return g;
}

std::vector<Polynomial> root_starts(const std::vector<Polynomial>& polynomials, Index degree) {
  std::vector<Polynomial> starts = {sylvester_start(polynomials, degree)};
  for (size_t i = 0; i < std::min(polynomials.size(), kMostRootSources); ++i) {
    check_interrupt();
    add_root_starts(polynomials, polynomials[i], degree, starts);
  }
  return starts;
}

}  // namespace orthofit
