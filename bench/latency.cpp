// The latency of single calls from C++, beside plain fixed-size Eigen, on synthetic data.
// Prints a Markdown table. Each time includes one reading of the clock.
#include <Eigen/QR>
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <orthofit/fixed_rls.hpp>
#include <orthofit/least_squares.hpp>
#include <orthofit/recursive.hpp>
#include <vector>

namespace {

constexpr int kCalls = 20000, kRuns = 5;

// step(i) makes call i, and error() is that of the last answer. Each call's time is its best of a
// few runs, so the worst case is the algorithm's and not the scheduler's.
template <class Reset, class Step, class Error>
void report(const char* problem, int n, const char* solver, Reset reset, Step step, Error error) {
  using Clock = std::chrono::steady_clock;
  std::vector<double> times(kCalls, 1e30);
  for (int run = 0; run < kRuns; ++run) {
    reset();
    for (int i = 0; i < kCalls; ++i) {
      const auto start = Clock::now();
      step(i);
      asm volatile("" ::: "memory");
      times[i] = std::min(times[i],
                          std::chrono::duration<double, std::nano>(Clock::now() - start).count());
    }
  }
  if (!(error() < 1e-8)) {
    std::printf("%s, %s: the answer is wrong\n", problem, solver);
    std::exit(1);
  }
  std::sort(times.begin(), times.end());
  std::printf("| %s %d | %s | %.0f ns | %.0f ns | %.0e |\n", problem, n, solver, times[kCalls / 2],
              times.back(), error());
}

template <int N>
void recursive() {
  using Vector = Eigen::Matrix<double, N, 1>;
  using Square = Eigen::Matrix<double, N, N>;
  constexpr double kForgetting = 0.99;
  const char* problem = "RLS update, n =";
  const Eigen::MatrixXd A = Eigen::MatrixXd::Random(N, kCalls);
  const Vector planted = Vector::Random();
  const Eigen::VectorXd y = A.transpose() * planted;

  orthofit::FixedRLS<double, N> fixed({kForgetting, 0, {}});
  report(
      problem, N, "FixedRLS", [&] { fixed.reset(); }, [&](int i) { fixed.update(&A(0, i), y[i]); },
      [&] { return (Vector(fixed.x().data()) - planted).norm(); });
  orthofit::RLS<> rls(N, {kForgetting, 0, {}});
  report(
      problem, N, "RLS", [&] { rls.reset(); }, [&](int i) { rls.update(A.col(i), y[i]); },
      [&] { return (rls.x() - planted).norm(); });

  Square P;
  Vector x;
  const auto textbook = [&](int i) {
    const Vector a = A.col(i), Pa = P * a;
    const double inverse = 1 / (kForgetting + a.dot(Pa));
    x += Pa * (inverse * (y[i] - a.dot(x)));
    P = (P - inverse * Pa.lazyProduct(Pa.transpose())) * (1 / kForgetting);
  };
  const auto reset = [&] {
    P = 1e6 * Square::Identity();
    x.setZero();
  };
  report(problem, N, "Eigen, update of P⁻¹", reset, textbook, [&] { return (x - planted).norm(); });
}

template <int M, int N>
void solves(const char* problem) {
  using Vector = Eigen::Matrix<double, N, 1>;
  constexpr int kProblems = 16;
  const Eigen::MatrixXd A = Eigen::MatrixXd::Random(M, N * kProblems);
  const Vector planted = Vector::Random();
  const auto matrix = [&](int i) {
    return Eigen::Map<const Eigen::Matrix<double, M, N>>(&A(0, i % kProblems * N));
  };
  Eigen::Matrix<double, M, kProblems> y;
  for (int i = 0; i < kProblems; ++i) y.col(i) = matrix(i) * planted;
  Vector x;
  const auto reset = [&] { x.setZero(); };
  const auto error = [&] { return (x - planted).norm(); };
  report(
      problem, N, "lstsq", reset,
      [&](int i) { x = orthofit::lstsq(matrix(i), y.col(i % kProblems)).x; }, error);
  report(
      problem, N, "Eigen householderQr", reset,
      [&](int i) { x = matrix(i).householderQr().solve(y.col(i % kProblems)); }, error);
}

}  // namespace

int main() {
  std::printf("| Case | Solver | Median | Worst | Error |\n| --- | --- | --- | --- | --- |\n");
  recursive<4>();
  recursive<16>();
  solves<10, 3>("Solve, 10 ×");
  solves<50, 8>("Solve, 50 ×");
}
