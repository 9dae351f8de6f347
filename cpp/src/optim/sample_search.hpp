// A start for a redescending loss that outliers cannot mislead.
//
// Each random sample has as many data as the model has unknowns, and is fitted exactly (Fischler
// and Bolles, 1981). The fits that score best take a few reweighted steps, and the best of those
// wins (Salibian-Barrera and Yohai, 2006). With a known sigma, best is the lowest loss of Tukey's.
// Otherwise it is the least sum of squares of the better half of the data (Rousseeuw, 1984).
//
// With many unknowns hardly a sample is free of outliers, so two starts that need no luck join
// them: a fit of the absolute residuals, and a fit of the central half of the data.
#pragma once

#include "optim/robust.hpp"

namespace orthofit {

// Returns the residuals of the winner. There must be more data than unknowns.
Vector<double> search_samples(const RobustProblem& problem, std::optional<double> sigma,
                              std::uint64_t seed);

double sample_search_bytes(Index size, Index unknowns, Index terms);

}  // namespace orthofit
