#include "exponentials/discrete/basis.hpp"

#include "base/dispatch.hpp"
#include "base/threads.hpp"
#include "kernels/exponential_table.hpp"
#include "linalg/product.hpp"
#include "linalg/views.hpp"

namespace orthofit {
namespace {

// A chunk has kNarrowChunkRows rows if order <= kNarrowOrder, and otherwise kWideChunkRows. These
// are empirical: a longer chunk has less overhead, but must still fit in the first-level cache.
constexpr Index kNarrowOrder = 4;
constexpr Index kNarrowChunkRows = 512;
constexpr Index kWideChunkRows = 256;
// Entries between the columns of a chunk, which the kernel uses. Columns a power of two apart would
// also share cache sets.
constexpr Index kColumnGap = kernels::kMaxWidth;

// The number of binary digits of n.
Index bit_length(Index n) {
  Index bits = 0;
  for (; n > 0; n /= 2) ++bits;
  return bits;
}

// The entries of one power of a system.
Index square_size(Index states) { return states * kernels::padded(states); }

}  // namespace

template <class S>
Basis<S>::Basis(const std::vector<Cluster<S>>& clusters, Index length, PoleDerivatives derivatives)
    : length_(length),
      has_derivatives_(derivatives == PoleDerivatives::included),
      generators_(Index(clusters.size())) {
  const Index levels = bit_length(length);
  Index entries = 0;
  for (size_t i = 0; i < clusters.size(); ++i) {
    const Index size = clusters[i].size();
    generators_[i] = {size, clusters[i].backward, entries};
    entries += levels * square_size(states_of(size));
    order_ += size;
  }
  chunk_rows_ = std::min(length, order_ <= kNarrowOrder ? kNarrowChunkRows : kWideChunkRows);
  squares_.resize(entries);

  const FlushSubnormals flush;  // decaying modes underflow, and subnormal arithmetic is slow
  for (size_t i = 0; i < clusters.size(); ++i) {
    const Index size = clusters[i].size();
    const Index states = states_of(size);
    S* const system = squares_.data() + generators_[i].first_square;
    std::fill_n(system, square_size(states), S(0));
    clusters[i].write_system({system, states, states, kernels::padded(states), 1});
    kernel_table<kernels::ExponentialTable<S>>().square({system, states, size}, levels);
  }
}

template <class S>
void Basis<S>::generate(const Generator& generator, Index first, Index column,
                        MatrixView<S> chunk) const {
  kernels::StateColumns<S> task;
  task.system.entries = const_cast<S*>(squares_.data()) + generator.first_square;  // only read
  task.system.states = states_of(generator.size);
  task.system.leading = generator.size;
  task.first = generator.backward ? length_ - first - chunk.rows : first;
  task.count = chunk.rows;
  task.leading_columns = &chunk(0, column);
  task.other_columns = has_derivatives_ ? &chunk(0, order_ + column) : task.leading_columns;
  task.pitch = chunk.col_stride;
  kernel_table<kernels::ExponentialTable<S>>().state_columns(task);
  if (!generator.backward) return;
  for (Index j = 0; j < generator.size; ++j) {
    for (Index own = column + j; own < chunk.cols; own += order_) {
      std::reverse(&chunk(0, own), &chunk(0, own) + chunk.rows);
    }
  }
}

template <class S>
void Basis<S>::each_chunk(Index begin, Index end, const ChunkVisitor& visit) const {
  const Index pitch = kernels::padded(chunk_rows_) + kColumnGap;
  Buffer<S, kInlineChunk> storage(pitch * columns());
  InterruptPacer pacer;
  for (Index first = begin; first < end; first += chunk_rows_) {
    pacer.count(chunk_rows_ * columns());
    const FlushSubnormals flush;
    const Index count = std::min(chunk_rows_, end - first);
    const MatrixView<S> chunk{storage.data(), count, columns(), 1, pitch};
    Index column = 0;
    for (Index i = 0; i < generators_.size(); ++i) {
      generate(generators_[i], first, column, chunk);
      column += generators_[i].size;
    }
    visit(first, chunk);
  }
}

template <class S>
void Basis<S>::synthesise(const Vector<S>& c, S* signal) const {
  each_chunk(0, length_, [&](Index first, MatrixView<const S> chunk) {
    const MatrixView<S> samples{signal + first, chunk.rows, 1, 1, chunk.rows};
    multiply<S>(middle_columns(chunk, 0, order_), view(c), samples);
  });
}

template class Basis<double>;
template class Basis<Complex>;

}  // namespace orthofit
