// The estimate of lra under independent noise and mild weights, in these steps:
//
//   1. If a complete block of the table has no noise, one descent of the exact minimiser.
//   2. The variational fit, with as many components as it supports.
//   3. The exact minimiser, where that fit may have taken signal for noise. See
//      estimator_searches.cpp.
//   4. Where the residuals do not follow the model, mixed_units.hpp or validation.hpp.
//   5. Fewer components, if the rank is to be chosen, and a noise level for each column.
//   6. If scarce observations have left the result with a wild entry, mixed_units.hpp after all.
#pragma once

#include "low_rank/complete_block.hpp"
#include "low_rank/score_model.hpp"
#include "low_rank/variational_fit.hpp"
#include "low_rank/weighted_fit.hpp"

namespace orthofit {

struct LraEstimate {
  WeightedFit fit;                  // it has only the components that the data supports
  std::optional<ScoreModel> model;  // none if the fit is the exact minimiser
  // The predictions of mixed_units.hpp, if they take the place of the factors.
  std::optional<RowMatrix<double>> table;
};

class LraEstimator {
 public:
  // The pattern has no empty row or column. Both arguments must outlive this.
  LraEstimator(const Pattern& pattern, const LraOptions& options);

  // Of at most this rank, or of any. Without a penalty, that is chosen too.
  LraEstimate estimate(std::optional<Index> rank, std::optional<double> penalty);

  const ColumnUnits& units() const { return data_.units; }

 private:
  // How the exact minimiser is searched for.
  struct Search {
    Index rank;
    double cycles;  // a rough limit on its work
    std::optional<Index> starts;
    LraGuess init;
  };
  struct Minimum {
    WeightedFit fit;
    Pattern core;      // the rows and columns that can determine it
    Index redundancy;  // their observations, less the unknowns
  };

  // ---- The steps, in estimator.cpp.

  VariationalModel first_start(const ObservedEntries& data, std::optional<Index> rank,
                               std::optional<double> penalty) const;
  LraEstimate with_given_penalty(std::optional<Index> rank, double penalty);
  LraEstimate with_learned_penalty(std::optional<Index> rank);
  std::optional<Minimum> validate(VariationalFit& fit, std::optional<Index> rank,
                                  bool was_restarted);
  LraEstimate refined(VariationalFit& fit, std::optional<Index> rank);
  LraEstimate in_own_units();
  LraEstimate finished(VariationalFit& fit) const;
  WeightedFit factors_of(const VariationalModel& model) const;

  // ---- The questions to the exact minimiser, in estimator_searches.cpp.

  std::optional<Minimum> quick_exact_fit(const CompleteBlock& block, Index most);
  std::optional<Minimum> polished(const VariationalFit& fit);
  std::optional<Minimum> second_opinion(const VariationalFit& fit, const CompleteBlock& block,
                                        std::optional<Index> rank);
  std::optional<Minimum> exact_fit_of_scaled_table(Index most);
  std::optional<Search> search_along_band(const VariationalFit& fit, const CompleteBlock& block,
                                          Search search) const;
  std::optional<Minimum> search_for_exact_block(const Search& search, const CompleteBlock& block);
  std::optional<Minimum> search_on_suspicion(const VariationalFit& fit, Index rank);
  std::optional<WeightedFit> fit_of_crowded_table(const VariationalFit& fit, Index rank);

  // ---- How they are asked.

  bool is_affordable(Index rank) const;
  Search short_search(Index rank, const LraGuess& init) const;
  std::optional<Minimum> minimise(const Search& search, const Pattern& pattern);
  std::optional<Minimum> minimise_if_exact(Search search);
  std::optional<Minimum> minimise_from(const WeightedFit& point);

  // ---- What is made of the answers.

  bool consider(const std::optional<Minimum>& minimum, VariationalFit& fit);
  bool is_answer(const Minimum& minimum) const;
  bool is_modest(const Minimum& minimum) const;
  void restart_from(Minimum minimum, VariationalFit& fit);
  bool is_determined(const WeightedFit& fit) const;

  Index most_components(std::optional<Index> rank) const {
    return rank.value_or(std::min(data_.rows(), data_.cols()));
  }
  ModelForm form() const { return options_.center ? ModelForm::centred : ModelForm::uncentred; }

  const Pattern& pattern_;
  const LraOptions& options_;
  const ObservedEntries data_;
  Progress progress_;
};

}  // namespace orthofit
