#include "systems/late_glitch.hpp"

#include "linalg/product.hpp"
#include "optim/chi_squared.hpp"
#include "systems/allowance.hpp"

namespace orthofit {
namespace {

// The long cut takes at least kLongCut time constants of the mode, which hold 98 % of a free one's
// energy, and the short cut 86 %.
constexpr double kLongCut = 2;
constexpr double kShortCut = 1;
// A mode may fit only the end of a longer glitch. So the long cut also takes this share of the
// longest record, to get past that. An empirical choice.
constexpr double kGlitchShare = 0.2;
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

// Whether each channel has a sample that is not missing, and not delayed past the end.
bool has_every_channel(const SystemTask& task) {
  const Index m = task.records[0].u.cols, p = task.records[0].y.cols;
  for (Index c = 0; c < m + p; ++c) {
    const auto has_sample = [&](const SystemRecord& record) {
      const Index length = c < m ? record.u.rows - delay_of(task.options, c) : record.y.rows;
      for (Index t = 0; t < length; ++t) {
        const bool is_missing = c < m ? is_gap(record.u, record.u_weights, t, c)
                                      : is_gap(record.y, record.y_weights, t, c - m);
        if (!is_missing) return true;
      }
      return false;
    };
    if (std::none_of(task.records.begin(), task.records.end(), has_sample)) return false;
  }
  return true;
}

// The records without `cut` samples at their ends. One that this leaves too short is dropped. There
// are none if more than half of all the samples would go.
std::vector<SystemRecord> shortened(const SystemData& data, Index cut) {
  std::vector<SystemRecord> records;
  Index whole = 0;
  Index kept = 0;
  for (SystemRecord record : data.records()) {
    const Index length = observed_length(record) - cut;
    whole += length + cut;
    if (length <= data.equations().lag()) continue;
    kept += length;
    record.u.rows = length;
    record.y.rows = length;
    if (record.u_weights) record.u_weights.rows = length;
    if (record.y_weights) record.y_weights.rows = length;
    records.push_back(record);
  }
  if (2 * kept < whole) records.clear();
  return records;
}

// What the records show without their ends.
struct EarlierPart {
  bool demands_mode = true;
  bool shows_response = false;  // there are inputs, and the model plainly explains the outputs
  double variance = 0;          // of the noise, in the units of the whole data's form
  double freedom = 0;
};

bool explains_outputs(const SystemData& data, const KernelFit<double>& fit,
                      const Residuals& residuals) {
  double energy = 0;
  for (Index a = 0; a < data.equations().p(); ++a) {
    energy += data.squares_of(data.inputs() + a, data.form().data.values);
  }
  const double deviance = (energy - fit.cost()) / residuals.variance();
  return deviance > kPlainEvidence * decisive_deviance(residuals.samples());
}

// The poles stay as they are. Those of the plant are sound, since the mode has taken up the glitch.
EarlierPart earlier_part(const SystemData& data, const Matrix<double>& R, Complex z, double cut,
                         Progress& progress) {
  if (!(cut < data.longest_record())) return {};
  const std::vector<SystemRecord> records = shortened(data, Index(std::ceil(cut)));
  const SystemTask task{records, data.equations().lag(), data.options()};
  if (records.empty() || !has_every_channel(task)) return {};
  const SystemData earlier(task, data.assumptions());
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
  part.shows_response = earlier.inputs() > 0 && explains_outputs(earlier, with, residuals);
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
  const double long_cut = std::max(kLongCut * time_constant, kGlitchShare * data.longest_record());
  const EarlierPart part = earlier_part(data, R, z, long_cut, progress);
  if (part.demands_mode) return false;
  if (part.shows_response || is_end_fitted_badly(residuals, part)) return true;

  const double growing = double(allowance_used_by(data, R).growing);
  const double cut = std::max(kShortCut * time_constant, kSamplesPerPole * growing);
  return !earlier_part(data, R, z, cut, progress).demands_mode;
}

}  // namespace orthofit
