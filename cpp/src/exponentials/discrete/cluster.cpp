#include "exponentials/discrete/cluster.hpp"

#include "linalg/eigenvalues.hpp"

namespace orthofit {
namespace {

// Poles and nodes are limited to about this modulus, so that their squares do not overflow.
constexpr double kLargestPole = 1e100;
// Poles join one cluster if separation < kClusterSeparation. An empirical choice: with a smaller
// value the basis is worse conditioned, and with a larger one the clusters cost more.
constexpr double kClusterSeparation = 0.35;
// A cluster runs backward if its modes grow over the record by more than this many e-folds on
// average. It is above 0 so that steady tones do not change direction with every step.
constexpr double kBackwardGrowth = 2;

// Quicker than std::abs, which guards against overflow.
double modulus(Complex z) { return std::sqrt(abs2(z)); }

// Roughly the sine of the angle between the columns z^t and w^t. For an endless record and poles
// inside the unit circle it is exactly |z - w| / |1 - z conj(w)|.
double separation(Complex z, Complex w, Index length) {
  return modulus(z - w) / (modulus(1.0 - z * std::conj(w)) + 2 / double(length));
}

Complex limited(Complex pole) {
  const double size = std::abs(pole.real()) + std::abs(pole.imag());
  return size > kLargestPole ? pole * (kLargestPole / size) : pole;
}

// The mean of the eigenvalues is taken out first, so that their small differences keep their
// digits.
template <class S>
Vector<Complex> clustered_eigenvalues(Matrix<S> A) {
  const S centre = A.trace() / double(A.rows());
  if (A.rows() == 1) return Vector<Complex>::Constant(1, centre);
  A.diagonal().array() -= centre;
  if (A.rows() > 2) return eigenvalues(A).array() + centre;
  const Complex root = std::sqrt(Complex(A(0, 0) * A(0, 0) + A(0, 1) * A(1, 0)));
  return Eigen::Vector2cd(centre + root, centre - root);
}

// Sets entry j + 1 of the row x from column j of x (z I - M) = -right_side, for a tridiagonal M.
template <class S>
void extend_chain(const Matrix<S>& M, Complex z, Index j, Complex right_side, Complex* x) {
  Complex entry = (z - M(j, j)) * x[j] + right_side;
  if (j > 0) entry -= M(j - 1, j) * x[j - 1];
  x[j + 1] = entry / std::real(M(j + 1, j));
}

bool grows(const Poles& poles, Index length) {
  double total_rate = 0;
  for (const Complex pole : poles) total_rate += std::log(abs2(pole)) / 2;
  return total_rate * double(length) > kBackwardGrowth * double(poles.size());
}

}  // namespace

template <class S>
Cluster<S>::Cluster(Poles given, Index length)
    : poles(std::move(given)), backward(grows(poles, length)) {
  // The fastest to decay come first, or the slower would hide them in the later states.
  const auto decays_faster = [&](Complex a, Complex b) { return abs2(node(a)) < abs2(node(b)); };
  std::sort(poles.begin(), poles.end(), decays_faster);
  const double slowest_decay = 1 - modulus(node(poles.back()));
  link = std::max(1 / double(length), slowest_decay);

  const Index m = order_of<S>(poles);
  Z.setZero(m, m);
  Index k = 0;
  for (const Complex pole : poles) {
    if (k > 0) Z(k, k - 1) = link;
    set_block(k, pole);
    k += order_of<S>(pole);
  }
}

// The pair a +- i b has the block [a, -b^2 / d; d, a]. With d = b this is a scaled rotation, but d
// stays at least `link`, so that the second state survives as b goes to 0.
template <class S>
void Cluster<S>::set_block(Index k, Complex pole) {
  const Complex z = node(pole);
  Z(k, k) = as_scalar<S>(z);
  if (!is_pole_pair<S>(pole)) return;
  const double d = std::max(z.imag(), link);
  Z(k + 1, k + 1) = z.real();
  Z(k + 1, k) = d;
  Z(k, k + 1) = -z.imag() * (z.imag() / d);
}

template <class S>
Complex Cluster<S>::node(Complex pole) const {
  if (!backward) return pole;
  if (modulus(pole) < 1 / kLargestPole) return kLargestPole;
  return inverse_pole<S>(pole);
}

template <class S>
Matrix<S> Cluster<S>::doubled() const {
  Matrix<S> M = Matrix<S>::Zero(2 * size(), 2 * size());
  write_system(out(M));
  return M;
}

template <class S>
void Cluster<S>::write_system(MatrixView<S> M) const {
  const Index m = size();
  for (Index corner = 0; corner < M.rows; corner += m) {
    for (Index j = 0; j < m; ++j) {
      for (Index i = 0; i < m; ++i) M(corner + i, corner + j) = Z(i, j);
    }
  }
  if (M.rows > m) M(m, m - 1) = link;
}

// Column k is proportional to N_k(Z^T) c, by the three-term recurrence of the polynomials N.
template <class S>
Matrix<S> Cluster<S>::tangent(const S* c) const {
  const Index m = size();
  Matrix<S> C(m, m);
  for (Index i = 0; i < m; ++i) C(i, m - 1) = c[i] / link;
  for (Index k = m - 1; k > 0; --k) {
    for (Index i = 0; i < m; ++i) {
      S entry = (Z(i, i) - Z(k, k)) * C(i, k);
      if (i > 0) entry += Z(i - 1, i) * C(i - 1, k);
      if (i + 1 < m) entry += Z(i + 1, i) * C(i + 1, k);
      if (k + 1 < m) entry -= Z(k, k + 1) * C(i, k + 1);
      C(i, k - 1) = entry / std::real(Z(k, k - 1));
    }
  }
  return C;
}

template <class S>
void Cluster<S>::step(const S* s, Poles& result) const {
  Matrix<S> moved = Z;
  for (Index j = 0; j < size(); ++j) moved(0, j) += s[j];
  const Poles nodes = poles_from<S>(clustered_eigenvalues(std::move(moved)));
  for (const Complex z : nodes) result.push_back(node(z));
}

// The columns u and v are a left Jordan chain of the doubled system M: u^T M = z u^T and
// v^T M = z v^T + u^T. M is tridiagonal, so column j of these equations gives entry j + 1. Since z
// is an eigenvalue of Z, u ends after m entries.
template <class S>
Vector<Complex> Cluster<S>::modal_combination(Complex z) const {
  Vector<Complex> chain = Vector<Complex>::Unit(size(), 0);
  for (Index j = 0; j + 1 < size(); ++j) extend_chain(Z, z, j, Complex(0), chain.data());
  return chain;
}

template <class S>
Matrix<Complex> Cluster<S>::modal_combinations(Complex z) const {
  const Matrix<S> M = doubled();
  Matrix<Complex> chains = Matrix<Complex>::Zero(M.rows(), 2);
  chains.col(0).head(size()) = modal_combination(z);
  for (Index j = 0; j + 1 < M.rows(); ++j) {
    extend_chain(M, z, j, chains(j, 0), chains.col(1).data());
  }
  return chains;
}

template <class S>
std::vector<Cluster<S>> make_clusters(const Poles& poles, Index length) {
  const Index count = Index(poles.size());
  const auto is_near = [&](Index i, Index j) {
    return separation(poles[i], poles[j], length) < kClusterSeparation;
  };
  const std::vector<Index> group = linked_groups(count, is_near);
  std::vector<Cluster<S>> clusters;
  clusters.reserve(count);
  for (Index g = 0; g < count; ++g) {
    Poles members;
    for (Index i = 0; i < count; ++i) {
      if (group[i] == g) members.push_back(limited(poles[i]));
    }
    if (!members.empty()) clusters.emplace_back(std::move(members), length);
  }
  return clusters;
}

template struct Cluster<double>;
template struct Cluster<Complex>;
template std::vector<Cluster<double>> make_clusters(const Poles&, Index);
template std::vector<Cluster<Complex>> make_clusters(const Poles&, Index);

}  // namespace orthofit
