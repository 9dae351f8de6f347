// The entry point of identify. It finds the trajectories of one linear system that are nearest to
// the records, which is structured low-rank approximation of their mosaic Hankel matrix
// (Markovsky, 2008). This file checks the arguments and takes the steps in their order: the search
// and the levels of the noise (estimate.hpp), the offset (operating_point.hpp), the poles
// (restraint.hpp), and the model that is returned (selection.hpp).
#include "systems/constant_outputs.hpp"
#include "systems/modal_system.hpp"
#include "systems/operating_point.hpp"
#include "systems/rest.hpp"
#include "systems/selection.hpp"

namespace orthofit {
namespace {

// The work of one step grows faster than the cube of the number of states.
constexpr Index kMaxStates = 200;

// The sizes of a problem whose records have consistent shapes.
struct ProblemShape {
  Index channels = 0;  // the inputs, the outputs and the ones of an offset
  Index outputs = 0;
  Index unknowns = 0;    // the coefficients in the equation of one output
  double samples = 0;    // of all the records, which may be too many for an Index
  double equations = 0;  // for one output
};

ProblemShape shape_of(const SystemTask& task, bool has_offset) {
  const Index m = task.records[0].u.cols, p = task.records[0].y.cols;
  const Index offsets = has_offset ? 1 : 0;
  ProblemShape shape;
  shape.channels = m + p + offsets;
  shape.outputs = p;
  shape.unknowns = unknowns_per_output(task, has_offset);
  for (const SystemRecord& record : task.records) shape.samples += double(record.y.rows);
  shape.equations = shape.samples - double(task.lag) * double(task.records.size());
  return shape;
}

// With no equation to spare, an offset would fit any data, and nothing could show that it is there.
bool has_room_for_offset(const SystemTask& task) {
  const ProblemShape shape = shape_of(task, true);
  return shape.equations > double(shape.unknowns);
}

// The vectors with an entry for each parameter, and the triangles of the Jacobian. The banded
// factor depends on where the gaps and the exact entries are, so its solver checks that.
double estimate_bytes(const ProblemShape& shape) {
  constexpr double kBytesPerParameter = 80;  // about ten vectors of values, weights and indices
  constexpr double kTriangles = 8;           // each fit in a race has its own, and a damped one
  const double parameters = shape.samples * double(shape.channels);
  const double coefficients = double(shape.unknowns) * double(shape.outputs);
  return kBytesPerParameter * parameters + kTriangles * sizeof(double) * abs2(coefficients);
}

// Each choice between two estimates holds one more: that of the offset, and that of the past of
// delayed inputs.
double identify_bytes(const SystemTask& task) {
  const std::optional<bool> offset = task.options.offset;
  const std::vector<Index>& delays = task.options.delay;
  const bool has_delay = std::any_of(delays.begin(), delays.end(), [](Index d) { return d > 0; });
  double estimates = 1;
  if (!offset) ++estimates;
  if (offset.value_or(true) && has_delay) ++estimates;
  return estimates * estimate_bytes(shape_of(task, offset.value_or(true)));
}

// The index of a record in messages. A single record has none.
std::string label_of(const std::vector<SystemRecord>& records, size_t r) {
  return records.size() > 1 ? concat('[', r, ']') : "";
}

void check_model_options(Index m, Index p, Index lag, const IdentifyOptions& options) {
  require(p > 0, "y has no columns");
  const Index least_lag = m > 0 && options.feedthrough ? 0 : 1;
  require(lag >= least_lag, "lag is ", lag,
          "; it must be at least 1, or 0 for a model of feedthrough alone");
  require(lag <= kMaxStates / p, "lag is ", lag,
          "; lag times the number of outputs must be at most ", kMaxStates);
  const std::vector<Index>& delays = options.delay;
  require(delays.size() <= 1 || Index(delays.size()) == m, "delay has ", delays.size(),
          " entries, but u has ", m, " columns");
  for (const Index delay : delays) {
    require(delay >= 0, "delay is ", delay, "; it must not be negative");
  }
}

void check_record_shapes(const std::vector<SystemRecord>& records, Index lag) {
  const Index m = records[0].u.cols, p = records[0].y.cols;
  for (size_t r = 0; r < records.size(); ++r) {
    const SystemRecord& record = records[r];
    const std::string label = label_of(records, r);
    require(record.u.rows == record.y.rows, "u", label, " has ", record.u.rows, " samples, but y",
            label, " has ", record.y.rows);
    require(record.u.cols == m && record.y.cols == p, "record ", r, " has ", record.u.cols,
            " inputs and ", record.y.cols, " outputs, but the first has ", m, " and ", p);
    require(record.y.rows > lag, "y", label, " has ", record.y.rows, " samples, too few for lag ",
            lag);
  }
}

void check_entries(const std::string& name, MatrixView<const double> values,
                   MatrixView<const double> weights) {
  if (weights) require_shape(("the weights of " + name).c_str(), weights, values.rows, values.cols);
  const std::string weight_name = "the weight of " + name;
  for (Index t = 0; t < values.rows; ++t) {
    for (Index j = 0; j < values.cols; ++j) {
      if (weights) check_weight(weights(t, j), InfiniteWeight::exact, weight_name.c_str(), t, j);
      if (std::isinf(values(t, j)) && !is_gap(values, weights, t, j))
        fail_infinite_datum(entry_name(name, t, j));
    }
  }
}

// The entries come last, so that records that are too large are refused without being read.
void check_arguments(const SystemTask& task) {
  const auto& [records, lag, options] = task;
  check_options(options);
  check_noise_options(options);
  require(options.noise != NoiseKind::poisson,
          "noise is \"poisson\", which only fit_exponentials takes");
  check_model_options(records[0].u.cols, records[0].y.cols, lag, options);
  check_record_shapes(records, lag);
  const ProblemShape shape = shape_of(task, options.offset.value_or(false));
  if (shape.equations < double(shape.unknowns)) {
    fail("lag is ", lag, ", too high for the data: each output has ", shape.unknowns,
         " coefficients and only ", Index(shape.equations), " equations");
  }
  require_memory("the identification", identify_bytes(task));
  for (size_t r = 0; r < records.size(); ++r) {
    const std::string label = label_of(records, r);
    check_entries("u" + label, records[r].u, records[r].u_weights);
    check_entries("y" + label, records[r].y, records[r].y_weights);
  }
}

// A kernel to start from has a last column for the offset, or has not.
bool first_offset(const SystemTask& task) {
  const IdentifyOptions& options = task.options;
  if (options.offset) return *options.offset;
  if (!options.init) return has_room_for_offset(task) && is_far_from_zero(task.records);
  const Index channels = task.records[0].u.cols + task.records[0].y.cols;
  return options.init.cols == channels * (task.lag + 1) + 1;
}

// The offset and the levels of the assumptions are only the first guess.
Estimate estimate_from(const SystemTask& task, const Assumptions& assumptions,
                       const SharedCallback& callback) {
  const IdentifyOptions& options = task.options;
  Estimate estimate(task, assumptions, callback);
  if (options.init) {
    estimate.descend_from({estimate.data().own_kernel(options.init)});
  } else {
    estimate.search_from({});
  }
  estimate.settle_levels();
  const bool chooses_offset = !options.offset && !options.init && has_room_for_offset(task);
  if (chooses_offset) return with_offset_chosen(std::move(estimate));
  estimate.restrain_poles();
  return estimate;
}

// The initial state can make up for a short delay, so a tie goes to zero only if that is at rest.
bool prefers_running(const Estimate& running, const Estimate& from_zero) {
  const Residuals& residuals = from_zero.residuals();
  if (residuals.is_exact()) return running.residuals().is_exact() && !starts_at_rest(from_zero);
  const double gain = residuals.white_deviance() - running.residuals().white_deviance();
  const bool is_tie = std::abs(gain) <= decisive_deviance(residuals.samples());
  return is_tie ? !starts_at_rest(from_zero) : gain > 0;
}

// An input that never comes to zero was probably at its operating point before the record. With a
// delay that matters, and a wrong guess misleads the whole search, so both are tried.
Estimate best_estimate(const SystemTask& task, const SharedCallback& callback) {
  Assumptions assumptions;
  assumptions.has_offset = first_offset(task);
  Estimate from_zero = estimate_from(task, assumptions, callback);
  for (Index c = 0; c < from_zero.data().inputs(); ++c) {
    if (may_have_been_running(task, c)) assumptions.inputs_were_running = true;
  }
  const bool has_choice = assumptions.inputs_were_running && task.options.offset.value_or(true);
  if (!has_choice || !from_zero.can_go_on()) return from_zero;

  Estimate running = estimate_from(task, assumptions, callback);
  if (!running.can_go_on()) return from_zero;
  return prefers_running(running, from_zero) ? std::move(running) : std::move(from_zero);
}

IdentifySummary identified(const SystemTask& task,
                           const std::vector<compiled::Trajectory>& nearest) {
  const SharedCallback callback(task.options);
  Estimate estimate = best_estimate(task, callback);
  estimate.sharpen_exact_outputs();
  IdentifySummary summary = select_model(estimate, nearest);
  const bool may_be_modal =
      estimate.data().inputs() == 0 && !task.options.init && !callback.stopped();
  if (may_be_modal && has_lost_its_digits(estimate))
    prefer_modal_system(estimate.data(), nearest, summary);
  if (callback.stopped()) summary.stop_reason = StopReason::callback;
  return summary;
}

}  // namespace

IdentifySummary compiled::identify(const std::vector<SystemRecord>& records, Index lag,
                                   const IdentifyOptions& options,
                                   const std::vector<Trajectory>& nearest) {
  require(!records.empty() && nearest.size() == records.size(),
          "there must be at least one record, and a place for each trajectory");
  const SystemTask task{records, lag, options};
  check_arguments(task);
  // White noise is in every output, and a kernel to start from has them all.
  const bool keeps_all_outputs = options.noise == NoiseKind::white || options.init;
  std::optional<ConstantOutputs> constants =
      keeps_all_outputs ? std::nullopt : ConstantOutputs::of(task);
  if (!constants) return identified(task, nearest);

  const std::vector<SystemRecord> varying = constants->varying_records();
  IdentifySummary summary = identified({varying, lag, options}, constants->varying_places(nearest));
  if (summary.ok()) constants->restore(summary, nearest);
  return summary;
}

}  // namespace orthofit
