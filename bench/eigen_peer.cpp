#include <Eigen/QR>

// Solves `count` problems, each a C-ordered m x n matrix and a vector, with householderQr.
extern "C" void eigen_lstsq(const double* A, const double* y, double* x, long count, long m,
                            long n) {
  using Rows = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  Eigen::HouseholderQR<Eigen::MatrixXd> qr(m, n);
  for (long i = 0; i < count; ++i) {
    qr.compute(Eigen::Map<const Rows>(A + i * m * n, m, n));
    Eigen::Map<Eigen::VectorXd>(x + i * n, n) =
        qr.solve(Eigen::Map<const Eigen::VectorXd>(y + i * m, m));
  }
}
