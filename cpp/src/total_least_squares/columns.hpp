// The exact and the noisy columns of a problem of total least squares.
#pragma once

#include "base/checks.hpp"
#include "orthofit/compiled/total_least_squares.hpp"

namespace orthofit {

// Which columns of [A y] are exact, and which noisy, in ascending order. Those of y are noisy.
struct ColumnPartition {
  ColumnPartition(const TlsOptions& options, Index n, Index k) {
    std::vector<bool> is_exact(n + k);
    for (const Index given : options.exact) {
      require(given >= -n && given < n, "exact has ", given, ", but A has ", n, " columns");
      const Index j = given < 0 ? given + n : given;
      require(!is_exact[j], "exact has column ", j, " twice");
      is_exact[j] = true;
    }
    noisy.reserve(n + k);
    for (Index j = 0; j < n + k; ++j) {
      if (is_exact[j]) {
        exact.push_back(j);
      } else {
        noisy.push_back(j);
      }
    }
  }

  // The exact columns, and then the noisy ones.
  std::vector<Index> order() const {
    std::vector<Index> all = exact;
    all.insert(all.end(), noisy.begin(), noisy.end());
    return all;
  }

  std::vector<Index> exact;
  std::vector<Index> noisy;
};

}  // namespace orthofit
