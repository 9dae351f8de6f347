// The kernel that fits random samples of the data, one in each lane, and scores those fits.
#pragma once

#include "kernels/table.hpp"

namespace orthofit::kernels {

// Each datum has `terms` rows of unknowns + 1 entries, as in optim/robust.hpp. A sample is as many
// data as there are unknowns, and its solution meets their equations. An unknown that they leave
// open is 0.
struct SampleFits {
  const double* equations;  // by rows
  Index unknowns;
  Index terms;
  const Index* samples;  // count x unknowns numbers of data
  Index count;           // padded
  Index scored;          // the number of data, from the first, on which a solution is scored
  double cutoff;
  double* solutions;  // out: count x unknowns
  double* costs;      // out: the sum of Tukey's loss, which is 1 for a residual beyond the cutoff
  void* work;         // of sample_work(unknowns) doubles, aligned
};

static constexpr Index sample_work(Index unknowns) {
  return 2 * kMaxWidth * unknowns * (unknowns + 1);
}

struct SampleTable {
  void (*fit_samples)(const SampleFits&);
};
ORTHOFIT_KERNEL_TABLE(SampleTable)

}  // namespace orthofit::kernels
