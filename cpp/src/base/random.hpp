// Seeded pseudo-random numbers by SplitMix64 (Steele, Lea and Flood, 2014). Unlike those of the
// standard distributions, they are the same with every compiler.
#pragma once

#include <cstdint>

#include "base/matrix.hpp"
#include "base/orders.hpp"

namespace orthofit {

class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  // Uniform in [-1, 1).
  double uniform() {
    // The top 53 bits, with their sign, are an integer in [-2^52, 2^52) that a double holds
    // exactly.
    constexpr int kSurplusBits = 64 - 53;
    constexpr double kSpacing = 0x1p-52;
    const std::int64_t integer = std::int64_t(next_bits()) >> kSurplusBits;
    return double(integer) * kSpacing;
  }

  // One of 0, ..., count - 1. Its bias, of count / 2^64, is far too small to matter.
  Index below(Index count) { return Index(next_bits() % std::uint64_t(count)); }

  // `count` different ones of 0, ..., size - 1, in a random order.
  std::vector<Index> choice(Index size, Index count) {
    std::vector<Index> order = natural_order(size);
    for (Index i = 0; i < count; ++i) std::swap(order[i], order[i + below(size - i)]);
    order.resize(count);
    return order;
  }

  // A matrix whose real and imaginary parts are each uniform in [-1, 1).
  template <class S>
  Matrix<S> uniform(Index rows, Index cols = 1) {
    Matrix<S> M(rows, cols);
    auto* parts = reinterpret_cast<double*>(M.data());
    const Index part_count = M.size() * kRealsPerScalar<S>;
    for (Index i = 0; i < part_count; ++i) parts[i] = uniform();
    return M;
  }

 private:
  // The increment, shifts and multipliers define the generator.
  std::uint64_t next_bits() {
    constexpr std::uint64_t kIncrement = 0x9e3779b97f4a7c15;
    constexpr std::uint64_t kFirstMultiplier = 0xbf58476d1ce4e5b9;
    constexpr std::uint64_t kSecondMultiplier = 0x94d049bb133111eb;
    state_ += kIncrement;
    std::uint64_t z = state_;
    z = (z ^ (z >> 30)) * kFirstMultiplier;
    z = (z ^ (z >> 27)) * kSecondMultiplier;
    return z ^ (z >> 31);
  }

  std::uint64_t state_;
};

}  // namespace orthofit
