#include <Eigen/Eigenvalues>

#include "core/checks.hpp"
#include "core/decompositions.hpp"

namespace orthofit {

template <class S>
HermitianEigen<S> hermitian_eigen(const Matrix<S>& A) {
  const Eigen::SelfAdjointEigenSolver<Matrix<S>> solver(A);
  return {solver.eigenvalues(), solver.eigenvectors()};
}

HermitianEigen<double> tridiagonal_eigen(const Vector<double>& diagonal,
                                         const Vector<double>& off_diagonal) {
  // Eigen's test for deflation assumes entries of about 1.
  const double scale = unit_scale(diagonal.lpNorm<1>() + off_diagonal.lpNorm<1>());
  const Vector<double> a = scale * diagonal, b = scale * off_diagonal;
  Eigen::SelfAdjointEigenSolver<Matrix<double>> solver;
  solver.computeFromTridiagonal(a, b);
  return {solver.eigenvalues() / scale, solver.eigenvectors()};
}

template <class S>
Vector<Complex> eigenvalues(const Matrix<S>& A) {
  using Solver = std::conditional_t<is_complex<S>, Eigen::ComplexEigenSolver<Matrix<S>>,
                                    Eigen::EigenSolver<Matrix<S>>>;
  if (A.size() == 0) return {};
  if (A.allFinite()) {
    const Solver solver(A, false);
    if (solver.info() == Eigen::Success) return solver.eigenvalues();
  }
  return Vector<Complex>::Constant(A.rows(), kNan);
}

template HermitianEigen<double> hermitian_eigen(const Matrix<double>&);
template HermitianEigen<Complex> hermitian_eigen(const Matrix<Complex>&);
template Vector<Complex> eigenvalues(const Matrix<double>&);
template Vector<Complex> eigenvalues(const Matrix<Complex>&);

}  // namespace orthofit
