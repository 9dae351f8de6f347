// nmf under stiff weights, where coordinate descent crawls and most starts end in a local minimum.
#pragma once

#include "low_rank/nmf_descent.hpp"
#include "low_rank/tempered.hpp"

namespace orthofit {

// The best of a start by continuation and of starts from the minimum without bounds.
NmfFactors stiff_start(const Pattern& pattern, const NmfProblem& problem, Tempered& tempered,
                       Index rank, IterationOptions options);

// Moves the factors to a minimum for this pattern. `problem` gives their layout and units.
IterationSummary minimise_stiff(const Pattern& pattern, const NmfProblem& problem,
                                const IterationOptions& options, NmfFactors& factors);

}  // namespace orthofit
