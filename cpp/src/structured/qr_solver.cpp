// G G^H = U^H diag(d)^2 U comes from the QR factorisation of G^H, so the condition number is not
// squared. Where the weights repeat, the factor settles as a Kalman filter does, and from then on
// one chunk of it serves for all.
#include "core/checks.hpp"
#include "core/threads.hpp"
#include "structured/inner_solver.hpp"

namespace orthofit {
namespace {

template <class S>
class QrSolver final : public InnerSolver<S> {
  using typename InnerSolver<S>::Block;

 public:
  explicit QrSolver(const Constraints& constraints)
      : G_(constraints),
        kernel_(kernels_for<S>()),
        bandwidth_(G_.bandwidth),
        slots_(kernels::padded(bandwidth_)),
        step_(std::max(32 * G_.d, bandwidth_)) {
    const auto& columns = G_.columns;
    for (Index begin = 0, c = 0; begin < G_.count; begin += step_) {
      Chunk chunk{begin, std::min(step_, G_.count - begin), c, 0, false, nullptr};
      while (c < Index(columns.size()) && columns[c].first < begin + step_)
        ++c, ++chunk.column_count;
      const auto* own = columns.data() + chunk.first_column;
      chunk.repeats =
          begin > 0 && chunk.count == step_ && chunk.column_count == chunks_.back().column_count &&
          std::equal(
              own, own + chunk.column_count, own - chunk.column_count, [&](auto& a, auto& b) {
                return a.first == b.first + step_ && a.pattern == b.pattern && a.scale == b.scale;
              });
      chunks_.push_back(chunk);
    }
    require_memory(
        "the banded factor",
        sizeof(S) * double(slots_) * double(G_.count + 4 * slots_ + 2 * Index(G_.patterns.size())));
    storage_.resize(G_.count * bandwidth_);
    front_.resize((3 * slots_ + 12) * slots_);
  }

  void factor(const S* patterns) override {
    patterns_ = patterns;
    kernels::BandFront<S> front{bandwidth_, slots_, 2 * slots_ + 8, 0, 0, front_.data()};
    S* next = storage_.data();
    bool settled = false;
    double work = 0;
    for (size_t i = 0; i < chunks_.size(); ++i) {
      Chunk& chunk = chunks_[i];
      if (settled && chunk.repeats) {
        chunk.rows = chunks_[i - 1].rows;
        continue;
      }
      if ((work += double(step_ * slots_ * slots_)) > 1e7) work = 0, check_interrupt();
      const FlushSubnormals flush;
      kernel_.band_qr({&front, G_.columns.data() + chunk.first_column, chunk.column_count, patterns,
                       chunk.begin, chunk.begin + chunk.count, next});
      chunk.rows = next, next += chunk.count * bandwidth_;
      settled = chunk.repeats && agree(chunk.rows, chunks_[i - 1].rows);
    }
  }

  void solve(Block x, Block y, bool with_f) override {
    const FlushSubnormals flush;
    // Each stretch of rows goes through all the steps of a sweep while it is in cache.
    const auto columns_of = [&](const Chunk& chunk) {
      return kernels::BandMatrix<S>{G_.columns.data() + chunk.first_column, chunk.column_count,
                                    patterns_, bandwidth_};
    };
    const auto rows_of = [&](const Chunk& chunk) {
      return Block{x.data + chunk.first_column * x.width, x.width};
    };
    Index negated = 0;
    for (const Chunk& chunk : chunks_) {
      const Index reached = std::min(G_.count, chunk.begin + chunk.count + bandwidth_) * y.width;
      Eigen::Map<Vector<S>>(y.data + negated, reached - negated) *= -1;
      negated = reached;
      if (with_f) kernel_.band_multiply(columns_of(chunk), rows_of(chunk), y);
      forward(chunk, {y.data + chunk.begin * y.width, y.width}, true);
    }
    for (auto chunk = chunks_.rbegin(); chunk != chunks_.rend(); ++chunk) {
      kernel_.band_backward({chunk->rows, chunk->count, bandwidth_},
                            {y.data + chunk->begin * y.width, y.width});
      if (!with_f) std::fill_n(rows_of(*chunk).data, chunk->column_count * x.width, S(0));
      kernel_.band_multiply_adjoint(columns_of(*chunk), rows_of(*chunk), y);
    }
  }

  double cost(S* g) override {
    const FlushSubnormals flush;
    double total = 0;
    for (const Chunk& chunk : chunks_) {
      forward(chunk, {g + chunk.begin, 1}, false);
      total += Eigen::Map<Vector<S>>(g + chunk.begin, chunk.count).squaredNorm();
    }
    return total;
  }

  void fold(const typename InnerSolver<S>::Source& source, Triangle<S>& triangle) override {
    const Index n = triangle.n(), width = kernels::padded(n + 1), d = G_.d;
    const size_t together = std::max<Index>(1, (n < 18 ? 1024 : 256) / step_);
    panel_.resize((together * step_ + 2 * bandwidth_) * width);
    S *rows = panel_.data(), *carry = rows + (together * step_ + bandwidth_) * width;
    std::fill_n(carry, bandwidth_ * width, S(0));
    for (size_t i = 0; i < chunks_.size(); i += together) {
      if (i > 0) check_interrupt();
      const size_t end = std::min(i + together, chunks_.size());
      const Index begin = chunks_[i].begin,
                  count = std::min<Index>(together * step_, G_.count - begin);
      std::fill_n(rows, (count + bandwidth_) * width, S(0));
      source(begin / d, count / d, {rows, width});
      for (Index k = 0; k < bandwidth_ * width; ++k) rows[k] += carry[k];
      const FlushSubnormals flush;
      for (size_t c = i; c < end; ++c)
        forward(chunks_[c], {rows + (chunks_[c].begin - begin) * width, width}, false);
      std::copy_n(rows + count * width, bandwidth_ * width, carry);
      triangle.add({rows, count, n, width, 1}, {rows + n, count, 1, width, 1});
    }
  }

 private:
  struct Chunk {
    Index begin, count;  // of its constraints
    Index first_column, column_count;
    bool repeats;  // the columns of the chunk before
    const S* rows;
  };

  // To rounding error, which makes reusing a chunk as stable as computing the next.
  bool agree(const S* a, const S* b) const {
    for (const S* end = a + step_ * bandwidth_; a < end; a += bandwidth_, b += bandwidth_) {
      double size = 1, change = std::abs(std::real(a[0]) / std::real(b[0]) - 1);
      for (Index k = 1; k < bandwidth_; ++k) {
        size += Eigen::numext::norm1(a[k]), change += Eigen::numext::norm1(a[k] - b[k]);
      }
      if (!(change <= 8 * kEpsilon * size)) return false;
    }
    return true;
  }

  // b <- diag(d)^-1 U^-H b, or with diag(d)^-2.
  void forward(const Chunk& chunk, Block b, bool twice) const {
    kernel_.band_forward({chunk.rows, chunk.count, bandwidth_}, b, twice);
  }

  const Constraints& G_;
  const kernels::Typed<S>& kernel_;
  const Index bandwidth_, slots_, step_;
  const S* patterns_ = nullptr;
  std::vector<Chunk> chunks_;
  Buffer<S> storage_, front_, panel_;
};

}  // namespace

template <class S>
std::unique_ptr<InnerSolver<S>> make_qr_solver(const Constraints& constraints) {
  return std::make_unique<QrSolver<S>>(constraints);
}

template std::unique_ptr<InnerSolver<double>> make_qr_solver(const Constraints&);
template std::unique_ptr<InnerSolver<Complex>> make_qr_solver(const Constraints&);

}  // namespace orthofit
