// The entry points for one signal, and for several that share their poles.
//
// Poles on even samples, with no further option, are fitted by discrete/. Everything else is fitted
// by continuous/.
#include "base/buffer.hpp"
#include "base/weights.hpp"
#include "exponentials/arguments.hpp"
#include "exponentials/continuous/fit.hpp"
#include "exponentials/continuous/lane_decays.hpp"
#include "exponentials/discrete/fit.hpp"
#include "exponentials/single.hpp"

namespace orthofit {
namespace {

// Up to this length the kernel is quicker than a search, even with its other lanes idle.
constexpr Index kLongestAloneInLanes = 2048;

std::optional<ExponentialSummary> plain_decays(const ModalSetting& setting,
                                               VectorView<const double> w,
                                               std::optional<Index> order,
                                               const ExponentialOptions& options, double* approx) {
  if (w.size > kLongestAloneInLanes || !DecayFitter::applies(setting, order, options)) return {};
  const DecayFitter fitter(setting, *order, options, DecayFitter::Answers::plain);
  Buffer<double> work(fitter.work_size());
  std::optional<ExponentialSummary> result;
  const ExponentialReceiver keep = [&](Index, const ExponentialSummary& summary) {
    result = summary;
  };
  fitter.fit(0, as_column(w).transposed(), as_column(options.weights).transposed(), lane_bit(0),
             approx, keep, work.data());
  return result;
}

// The rows of w with at least `needed` samples. The others are refused unless the fit is to go on.
template <class S>
std::vector<Index> usable_rows(MatrixView<const S> w, MatrixView<const double> weights,
                               Index needed, const StackOptions& stack) {
  const bool is_complete = !weights && is_finite(largest_part(w));
  std::vector<Index> rows;
  for (Index j = 0; j < w.rows; ++j) {
    Index observed = w.cols;
    for (Index t = 0; !is_complete && t < w.cols; ++t) {
      const bool is_nan = std::isnan(std::real(w(j, t))) || std::isnan(std::imag(w(j, t)));
      if (is_nan || (weights && weights(j, t) == 0)) --observed;
    }
    if (observed >= needed) rows.push_back(j);
    require(observed >= needed || stack.continue_on_failure, "signal ", j, " of w has ", observed,
            " samples that are not missing, too few for its ", needed,
            " amplitudes; on_failure=\"nan\" leaves it out");
  }
  require(!rows.empty(), "no signal of w has the ", needed, " samples that its amplitudes need");
  return rows;
}

template <class T>
RowMatrix<T> chosen_rows(MatrixView<const T> M, const std::vector<Index>& rows) {
  RowMatrix<T> chosen(Index(rows.size()), M.cols);
  for (Index j = 0; M && j < chosen.rows(); ++j) chosen.row(j) = map(M.row(rows[j]));
  return chosen;
}

}  // namespace

ExponentialSummary failed_summary(Status status) {
  ExponentialSummary summary;
  summary.status = status;
  summary.cost = kNan;
  summary.noise.sigma = kNan;
  summary.noise.innovation_sigma = kNan;
  summary.offset = kNan;
  summary.offset_error = kNan;
  return summary;
}

template <class S>
ExponentialSummary fit_in_continuous_time(const ModalSetting& setting, VectorView<const S> w,
                                          VectorView<const double> weights,
                                          std::optional<Index> order,
                                          const ExponentialOptions& options, S* approx) {
  ExponentialSummary result;
  const ExponentialReceiver keep = [&](Index, const ExponentialSummary& summary) {
    result = summary;
  };
  const IterationSummary whole =
      fit_modes<S>(setting, as_column(w), as_column(weights), order, options,
                   {"w", EntryNames::Layout::vector}, as_column<S>({approx, w.size}), keep);
  set_outcome(result, whole);
  return result;
}

template <class S>
ExponentialSummary compiled::fit_exponentials(VectorView<const S> w, std::optional<Index> order,
                                              const ExponentialOptions& options, S* approx) {
  check_exponential_arguments(w.size, is_complex<S>, order, options);
  if (!needs_continuous_time(options))
    return fit_by_poles(w, order, on_even_samples(options), approx);
  check_weights("weights", options.weights, w.size, InfiniteWeight::exact);
  const ModalSetting setting(w.size, is_complex<S>, options);
  if constexpr (!is_complex<S>) {
    if (auto plain = plain_decays(setting, w, order, options, approx)) return std::move(*plain);
  }
  return fit_in_continuous_time(setting, w, options.weights, order, options, approx);
}

template <class S>
IterationSummary compiled::fit_shared_exponentials(MatrixView<const S> w,
                                                   MatrixView<const double> weights,
                                                   std::optional<Index> order,
                                                   const ExponentialOptions& options,
                                                   const StackOptions& stack, S* approx,
                                                   const ExponentialReceiver& receive) {
  require(w.rows > 0, "w is empty");
  check_exponential_arguments(w.cols, is_complex<S>, order, options, std::max<Index>(w.rows, 2));
  if (!weights && options.weights) {
    weights = {options.weights.data, w.rows, options.weights.size, 0, options.weights.stride};
  }
  if (weights) require_shape("weights", weights, w.rows, w.cols);
  const ModalSetting setting(w.cols, is_complex<S>, options);
  const Index amplitudes = least_modal_order(setting, order, options) + (options.offset ? 1 : 0);
  const std::vector<Index> rows = usable_rows(w, weights, amplitudes, stack);
  const MatrixView<S> fitted{approx, w.rows, w.cols, w.cols, 1};
  const EntryNames names{"w", EntryNames::Layout::channels_in_rows};
  if (Index(rows.size()) == w.rows) {
    return fit_modes(setting, w.transposed(), weights.transposed(), order, options, names,
                     fitted.transposed(), receive);
  }

  RowMatrix<S> usable = chosen_rows(w, rows);
  const RowMatrix<double> their_weights = chosen_rows(weights, rows);
  if (weights) weights = view(their_weights);
  const ExponentialReceiver renumber = [&](Index j, const ExponentialSummary& summary) {
    receive(rows[j], summary);
  };
  const IterationSummary whole =
      fit_modes(setting, view(usable).transposed(), weights.transposed(), order, options, names,
                out(usable).transposed(), renumber);
  for (Index j = 0, k = 0; whole.ok() && j < w.rows; ++j) {
    if (k < usable.rows() && rows[k] == j) {
      map(fitted.row(j)) = usable.row(k++);
      continue;
    }
    map(fitted.row(j)).setConstant(kNan);
    receive(j, failed_summary(Status::invalid_input));
  }
  return whole;
}

#define ORTHOFIT_INSTANTIATE(S)                                                                 \
  template ExponentialSummary fit_in_continuous_time(                                           \
      const ModalSetting&, VectorView<const S>, VectorView<const double>, std::optional<Index>, \
      const ExponentialOptions&, S*);                                                           \
  template ExponentialSummary compiled::fit_exponentials(                                       \
      VectorView<const S>, std::optional<Index>, const ExponentialOptions&, S*);                \
  template IterationSummary compiled::fit_shared_exponentials(                                  \
      MatrixView<const S>, MatrixView<const double>, std::optional<Index>,                      \
      const ExponentialOptions&, const StackOptions&, S*, const ExponentialReceiver&);
ORTHOFIT_INSTANTIATE(double)
ORTHOFIT_INSTANTIATE(Complex)

}  // namespace orthofit
