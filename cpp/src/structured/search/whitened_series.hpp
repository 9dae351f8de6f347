// The series of a mosaic under a weight matrix, as a signal whose plain cost is the weighted one.
//
// Each series, and each fit to it, goes through the root of its own block of the weight matrix. The
// entries that join different series are ignored.
#pragma once

#include "exponentials/discrete/signal.hpp"
#include "structured/search/mosaic.hpp"

namespace orthofit {

// Whether the data has a weight matrix that joins a series to a parameter outside it.
template <class S>
bool are_series_correlated(const StructuredData<S>& data, const Mosaic& mosaic);

template <class S>
class WhitenedSeries {
 public:
  // `plain` has a record for each of the series. The weight matrix must outlive it.
  WhitenedSeries(const WeightMatrix<S>& weight_matrix, const std::vector<Mosaic::Series>& series,
                 const Signal<S>& plain);
  ~WhitenedSeries();

  Signal<S>& signal() { return signal_; }

 private:
  class Whitening;

  std::vector<Record<S>> whiten(const WeightMatrix<S>& weight_matrix,
                                const std::vector<Mosaic::Series>& series, const Signal<S>& plain);

  std::vector<std::unique_ptr<Whitening>> whitenings_;
  Signal<S> signal_;  // points into those
};

}  // namespace orthofit
