#include "systems/late_glitch.hpp"

#include "linalg/product.hpp"
#include "optim/chi_squared.hpp"
#include "systems/slow_modes.hpp"

namespace orthofit {
namespace {

// The cuts take this many time constants of the mode, which hold 98 % and 86 % of a free one's
// energy.
constexpr double kLongCut = 2;
constexpr double kShortCut = 1;
// A very fast mode fits whichever sample is last. So the long cut also takes kBurstSamples, to get
// past a burst, unless that is more than kBurstShare of the longest record. Both are empirical
// choices.
constexpr double kBurstSamples = 12;
constexpr double kBurstShare = 0.2;
// A pole and its amplitude can meet this many samples exactly.
constexpr double kSamplesPerPole = 2;
// The end is fitted badly if chance would leave so much there less often than this.
constexpr double kFalseAlarms = 0.01;

// The samples of a record up to the last that has an output.
Index observed_length(const SystemRecord& record) {
  for (Index t = record.y.rows; t > 0; --t) {
    for (Index a = 0; a < record.y.cols; ++a) {
      if (!is_gap(record.y, record.y_weights, t - 1, a)) return t;
    }
  }
  return 0;
}

// Nothing if a record would lose more than half, or a channel might be left without a sample.
std::optional<std::vector<SystemRecord>> shortened(const SystemData& data, Index cut) {
  std::vector<SystemRecord> records = data.records();
  double lost = 0;
  for (SystemRecord& record : records) {
    const Index length = observed_length(record) - cut;
    if (length < cut + data.equations().lag()) return {};
    lost += double(record.y.rows - length);
    record.u.rows = length;
    record.y.rows = length;
    if (record.u_weights) record.u_weights.rows = length;
    if (record.y_weights) record.y_weights.rows = length;
  }
  for (Index c = 0; c < data.inputs() + data.equations().p(); ++c) {
    if (data.observed(c) <= lost) return {};
  }
  return records;
}

// What the records show without their ends.
struct EarlierPart {
  bool demands_mode = true;
  double variance = 0;  // of the noise, in the units of the whole data's form
  double freedom = 0;
};

// The poles stay as they are. Those of the plant are sound, since the mode has taken up the glitch.
EarlierPart earlier_part(const SystemData& data, const Matrix<double>& R, Complex z, double cut,
                         Progress& progress) {
  if (!(cut < data.longest_record())) return {};
  const std::optional<std::vector<SystemRecord>> records = shortened(data, Index(std::ceil(cut)));
  if (!records) return {};
  const SystemData earlier({*records, data.equations().lag(), data.options()}, data.assumptions());
  KernelFit<double> with(earlier.form(),
                         earlier.converted_kernel(product(R, data.to_callers_basis())));
  with.descend(progress, Stage::evaluation());
  if (!is_finite(with.cost())) return {};
  const Residuals residuals(earlier, with);
  if (residuals.freedom() < 1) return {};
  KernelFit<double> without(earlier.form(), without_slow_mode(earlier, with.kernel(), z));
  without.descend(progress, Stage::evaluation());

  EarlierPart part;
  part.demands_mode = residuals.rejects(earlier, without, decisive_for_mode(earlier, residuals));
  part.variance = residuals.variance() * abs2(earlier.shared_cost_unit() / data.shared_cost_unit());
  part.freedom = residuals.freedom();
  return part;
}

bool is_end_fitted_badly(const Residuals& whole, const EarlierPart& part) {
  const double count = whole.freedom() - part.freedom;
  const double squares = whole.variance() * whole.freedom() - part.variance * part.freedom;
  const double ratio = squares / count / part.variance;
  return count > 0 && ratio > 1 && chi_squared_surprise(ratio, count) > -std::log(kFalseAlarms);
}

}  // namespace

bool fits_only_the_end(const SystemData& data, const Matrix<double>& R, const Residuals& residuals,
                       Complex z, Progress& progress) {
  const double time_constant = 1 / std::log(std::abs(z));
  const double burst = std::min(kBurstSamples, kBurstShare * data.longest_record());
  const EarlierPart part =
      earlier_part(data, R, z, std::max(kLongCut * time_constant, burst), progress);
  if (part.demands_mode) return false;
  if (is_end_fitted_badly(residuals, part)) return true;

  const double growing = double((data.equations().poles(R).array().abs() > 1).count());
  const double cut = std::max(kShortCut * time_constant, kSamplesPerPole * growing);
  return !earlier_part(data, R, z, cut, progress).demands_mode;
}

}  // namespace orthofit
