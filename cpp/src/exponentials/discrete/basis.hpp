// The length x order matrix B whose row t holds the states of all the clusters at sample t. It
// takes the place of the Vandermonde matrix, and is generated a chunk of rows at a time.
//
// The states of a system M at t0 + t are M^t0 times those at t. So the powers M, M^2, M^4, ... give
// the first row of any chunk, and then double the rows that are done.
#pragma once

#include <functional>

#include "base/buffer.hpp"
#include "exponentials/discrete/cluster.hpp"

namespace orthofit {

// Whether B is followed by B', the `order` further states of the clusters' doubled systems.
enum class PoleDerivatives { omitted, included };

template <class S>
class Basis {
 public:
  using ChunkVisitor = std::function<void(Index first_row, MatrixView<S> chunk)>;

  Basis(const std::vector<Cluster<S>>& clusters, Index length,
        PoleDerivatives derivatives = PoleDerivatives::omitted);

  Index order() const { return order_; }
  Index columns() const { return has_derivatives_ ? 2 * order_ : order_; }
  Index chunk_rows() const { return chunk_rows_; }
  // Visits the rows [begin, end) of B, or of [B B'], in order. The columns of a chunk are
  // contiguous, and the visitor may overwrite them.
  void each_chunk(Index begin, Index end, const ChunkVisitor& visit) const;
  // Writes B c, the signal with the amplitudes c, for the whole record.
  void synthesise(const Vector<S>& c, S* signal) const;

 private:
  // The powers of a few small clusters, and a chunk of a low order, need no allocation.
  static constexpr Index kInlineSquares = 2048 / kRealsPerScalar<S>;
  static constexpr Index kInlineChunk = 4352 / kRealsPerScalar<S>;

  // The states of one cluster. Its system is Z, or the doubled one.
  struct Generator {
    Index size;  // of the cluster
    bool backward;
    Index first_square;  // where the powers of its system start in squares_
  };

  Index states_of(Index size) const { return has_derivatives_ ? 2 * size : size; }
  // Writes one cluster's columns of the chunk that starts at row `first`, from `column` on in both
  // B and B'.
  void generate(const Generator& generator, Index first, Index column, MatrixView<S> chunk) const;

  Index length_;
  Index order_ = 0;
  Index chunk_rows_;
  bool has_derivatives_;
  ShortBuffer<Generator> generators_;
  Buffer<S, kInlineSquares> squares_;
};

}  // namespace orthofit
