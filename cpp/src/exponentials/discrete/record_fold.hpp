// One pass over the rows of [B B' w] for a record, which a factor takes in chunk by chunk.
#pragma once

#include "base/threads.hpp"
#include "exponentials/discrete/basis.hpp"
#include "linalg/product.hpp"
#include "linalg/triangle.hpp"
#include "linalg/views.hpp"

namespace orthofit {

// The number of parallel blocks: an even one, which depends on the shape alone. It is 0 for a
// record that is folded whole.
inline Index parallel_blocks(Index length, Index columns, Index chunks) {
  // Each block has at least kBlockOperations and kChunksPerBlock, so that it repays its own factor.
  // There are at most kMostBlocks. All are empirical.
  constexpr double kBlockOperations = 2e6;
  constexpr Index kChunksPerBlock = 4;
  constexpr Index kMostBlocks = 16;
  // Generating a row costs about as much as folding this many more columns would.
  constexpr Index kGenerationColumns = 4;

  const double operations = double(length) * abs2(double(columns + kGenerationColumns));
  const Index worthwhile = Index(operations / kBlockOperations);
  const Index blocks = std::min({worthwhile, chunks / kChunksPerBlock, kMostBlocks});
  return blocks - blocks % 2;
}

// The Factor is one for PartialFolds that also has add(chunk, w, weights). With the optional
// amplitudes c, it takes w - B c in place of w.
template <class S, class Factor>
void fold_record(const Basis<S>& basis, const Record<S>& record, Factor& total,
                 const Vector<S>* c = nullptr) {
  const auto fold_rows = [&](Index begin, Index end, Factor& factor) {
    Matrix<S> filter_memory;
    Vector<S> residual;
    const auto fold_chunk = [&](Index first, MatrixView<S> chunk) {
      if (record.whitening) record.whitening->apply(first, chunk, filter_memory);
      MatrixView<const S> w{record.values + first, chunk.rows, 1, 1, 1};
      if (c) {
        residual = map(w);
        multiply<S>(middle_columns(chunk, 0, c->size()), view(*c), out(residual),
                    subtract_product());
        w.data = residual.data();
      }
      factor.add(chunk, w, record.weight_view().segment(first, chunk.rows));
    };
    basis.each_chunk(begin, end, std::cref(fold_chunk));
  };
  const Index chunks = block_count(record.length, basis.chunk_rows());
  const Index blocks = parallel_blocks(record.length, basis.columns(), chunks);
  if (blocks == 0 || record.whitening) {
    fold_rows(0, record.length, total);
    return;
  }
  const auto first_row = [&](Index block) {
    const Index first_chunk = chunks * block / blocks;
    return std::min(record.length, first_chunk * basis.chunk_rows());
  };
  PartialFolds<Factor> folds(total, blocks);
  parallel_for(blocks, [&](Index block) {
    fold_rows(first_row(block), first_row(block + 1), folds.part(block));
  });
  folds.merge_into_total();
}

}  // namespace orthofit
