// The gaps of a table whose columns are in different units.
//
// The cost is then that of the few largest columns, and the low-rank fit passes through them. A
// model with the same noise in every column predicts those columns badly, since it takes the small
// ones either for noise or for exact. So the gaps are predicted from the standardised columns, by a
// centred model of the rank that they support. The predictions are then anchors: see anchors.hpp.
#pragma once

#include "low_rank/score_model.hpp"
#include "low_rank/variational_fit.hpp"
#include "low_rank/weighted_fit.hpp"

namespace orthofit {

// An entry is wild if it is above this times the largest observation. An empirical choice.
constexpr double kWildEntry = 5;

// Whether some columns are far larger than most, and this fit to them is not to be trusted.
bool has_mixed_units(const VariationalFit& fit);

struct GapPrediction {
  FactorSummary summary;
  ScoreModel model;
  RowMatrix<double> table;  // on the rows and columns that are kept
};

GapPrediction predict_in_own_units(ObservedEntries data, Progress& progress);

// Whether a fit has a wild entry. One noise level and one prior can do
// that where the columns differ by many decades and the observations leave the fit open. The
// factors are on the rows and columns that the pattern keeps.
bool has_wild_entry(const Pattern& pattern, const WeightedFit& fit);

}  // namespace orthofit
