#include "exponentials/continuous/lane_decays.hpp"

#include "base/dispatch.hpp"
#include "exponentials/continuous/candidates.hpp"
#include "exponentials/continuous/noise.hpp"
#include "exponentials/continuous/report.hpp"

namespace orthofit {
namespace {

// The starts are at most this far apart in asinh(rate). It is empirical.
constexpr double kStartSpacing = 0.6;

Exponent stable_decay(const ModalSetting& setting) {
  Exponent decay = setting.decay(0);
  decay.least_rate = 0;
  return decay;
}

}  // namespace

PackedDictionary::PackedDictionary(const Matrix<double>& columns)
    : sums_(Vector<double>::Zero(kernels::padded(columns.cols()))), squares_(sums_) {
  constexpr Index kWidth = kernels::kMaxWidth;
  const Index length = columns.rows();
  entries_.setZero(sums_.size() / kWidth * length, kWidth);
  for (Index j = 0; j < columns.cols(); ++j) {
    entries_.col(j % kWidth).segment(j / kWidth * length, length) = columns.col(j);
    sums_[j] = columns.col(j).sum();
    squares_[j] = columns.col(j).squaredNorm();
  }
}

kernels::LaneDictionary PackedDictionary::view() const {
  return {entries_.data(), sums_.data(), squares_.data(), sums_.size() / kernels::kMaxWidth};
}

bool DecayFitter::applies(const ModalSetting& setting, std::optional<Index> order,
                          const ExponentialOptions& options) {
  const bool are_decays = !setting.is_complex && setting.may_decay() && options.frequencies.empty();
  return are_decays && order && *order <= kernels::kMostLaneDecays &&
         suits_lanes(setting.length(), options) && !options.callback;
}

DecayFitter::DecayFitter(const ModalSetting& setting, Index order,
                         const ExponentialOptions& options, Answers answers)
    : setting_(setting),
      order_(order),
      answers_(answers),
      decay_(stable_decay(setting)),
      starts_(rate_grid(decay_, kStartSpacing, kernels::kMaxWidth)),
      dictionary_(mode_columns(setting, starts_)),
      shared_(setting.length(), 2 * order + setting.offset_columns(), options) {
  for (const Exponent& start : starts_) start_at_.push_back(std::asinh(start.rate));
  rules_.shared = shared_.rules;
  rules_.has_offset = setting.has_offset;
  rules_.tau = setting.tau.data();
  rules_.is_even = setting.is_even;
  rules_.response = setting.response ? setting.response->data() : nullptr;
  rules_.origin = setting.origin();
  rules_.is_nonnegative = setting.is_nonnegative;
  rules_.lowest = std::asinh(decay_.least_rate);
  rules_.highest = std::asinh(decay_.most_rate);
  rules_.starts = dictionary_.view();
  rules_.start_at = start_at_.data();
  rules_.noise_peak = setting.noise_peak(decay_, /*channels=*/1);
  rules_.level_neighbours = kLevelNeighbours;
  rules_.least_shown_share = kLeastShownShare;
  rules_.are_counts = options.noise == NoiseKind::poisson;
  rules_.least_variance = kLeastCountVariance;
  rules_.fastest_fall = kFastestVarianceFall;
  rules_.first_background = kFirstBackground;
  rules_.background_steps = kBackgroundSteps;
  rules_.plain_dispersion = kPlainDispersion;
  rules_.least_plausible_dispersion = kLeastPlausibleDispersion;
}

Index DecayFitter::work_size() const {
  return kernel_table<kernels::DecayLanesTable>().work_size(setting_.length(), order_);
}

// A tone that the fit lacks shows as colour, or is worth less than a decay that outweighs the whole
// residual. One pole cannot be a tone.
bool DecayFitter::is_kept(const kernels::DecayFits& fits, Index lane) const {
  if (!has_lane(fits.solved, lane)) return false;
  if (answers_ == Answers::all && !setting_.may_oscillate()) return true;
  const bool is_white = fits.noise_order[lane] == 0;
  const bool leaves_no_tone = order_ == 1 || !setting_.may_oscillate();
  const bool is_unrivalled = has_lane(fits.outweighs, lane) || (is_white && leaves_no_tone);
  return has_lane(fits.is_determined & ~fits.is_steady, lane) && is_unrivalled;
}

void DecayFitter::summarise(const kernels::DecayFits& fits, Index decays, Index lane,
                            ExponentialSummary& summary) const {
  ReportedMode modes[kernels::kMostLaneDecays];
  for (Index j = 0; j < decays; ++j) {
    const kernels::LaneMode& mode = fits.modes[j];
    modes[j].exponent = decay_;
    modes[j].exponent.rate = -mode.exponent[lane];
    modes[j].coefficient = mode.weight[lane];
    const bool is_determined = has_lane(fits.is_determined, lane);
    modes[j].exponent_errors =
        is_determined ? PartErrors{mode.exponent_error[lane], 0} : kUnknownErrors;
    modes[j].log_value_errors =
        is_determined ? PartErrors{mode.log_value_error[lane], 0} : kUnknownErrors;
  }
  summary.offset = fits.offset[lane];
  summary.offset_error = fits.offset_error[lane];
  report_modes(setting_, modes, decays, summary);
  copy_descent(fits, lane, summary);
  copy_noise(fits, lane, summary.noise);
}

LaneMask DecayFitter::fit(Index first, MatrixView<const double> w, MatrixView<const double> weights,
                          LaneMask lanes, double* approx, const ExponentialReceiver& receive,
                          double* work) const {
  kernels::DecayFits fits[kernels::kMostLaneDecays];
  {
    const FlushSubnormals flush;
    kernel_table<kernels::DecayLanesTable>().fit(
        {w, weights, lanes, order_, &rules_, fits, approx, work});
  }
  ReusedSummary summary;
  for (Index decays = 1; decays <= order_; ++decays) {
    for (Index lane = 0; lane < w.rows; ++lane) {
      if (!is_kept(fits[decays - 1], lane)) continue;
      summarise(fits[decays - 1], decays, lane, *summary);
      receive(first + lane, *summary);
      lanes &= ~lane_bit(lane);
    }
  }
  return lanes;
}

}  // namespace orthofit
