// Affine maps from a parameter vector p to a matrix S(p). The length of p fixes what is left open.
#pragma once

#include <utility>
#include <vector>

#include "orthofit/compiled/view.hpp"

namespace orthofit {

// Matrices are stored by rows. Make one with the functions below.
struct Structure {
  enum class Kind { mosaic_hankel, toeplitz, affine };

  Kind kind = Kind::mosaic_hankel;
  std::vector<Index> rows;      // the heights of the blocks
  std::vector<Index> cols;      // their widths; empty for one block column as wide as p allows
  std::vector<Complex> phi;     // optional, with sum(rows) columns
  std::vector<Index> index;     // affine only
  std::vector<Complex> offset;  // affine only, optional
};

// S(i, j) = p[i + j]
inline Structure Hankel(Index rows) {
  return {Structure::Kind::mosaic_hankel, {rows}, {}, {}, {}, {}};
}

// S(i, j) = p[rows - 1 - i + j]
inline Structure Toeplitz(Index rows) {
  return {Structure::Kind::toeplitz, {rows}, {}, {}, {}, {}};
}

// phi times a grid of Hankel blocks. The parameters run block by block, down each block column.
inline Structure MosaicHankel(std::vector<Index> rows, std::vector<Index> cols = {},
                              std::vector<Complex> phi = {}) {
  return {Structure::Kind::mosaic_hankel, std::move(rows), std::move(cols), std::move(phi), {}, {}};
}

// S = offset + p[index], where an index of -1 takes the offset alone.
inline Structure Affine(Index rows, Index cols, std::vector<Index> index,
                        std::vector<Complex> offset = {}) {
  return {Structure::Kind::affine, {rows}, {cols}, {}, std::move(index), std::move(offset)};
}

namespace compiled {

// Throws if the structure is not valid for any p.
void check_structure(const Structure& structure);

// The rows and columns of S(p) for a p of this length.
std::pair<Index, Index> shape(const Structure& structure, Index length);

// out = S(p). Scalar is double or Complex, and must be Complex if phi or the offset is.
template <class Scalar>
void matrix(const Structure& structure, VectorView<const Scalar> p, MatrixView<Scalar> out);

}  // namespace compiled
}  // namespace orthofit
