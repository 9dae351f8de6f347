// The entry point of identify. It finds the trajectories of one linear system that are nearest to
// the records, which is structured low-rank approximation of their mosaic Hankel matrix
// (Markovsky, 2008). This file checks the arguments, and decides which minimum becomes the model.
#include "structured/search/search.hpp"
#include "systems/ambiguity.hpp"
#include "systems/simulation.hpp"
#include "systems/stability.hpp"
#include "systems/system_data.hpp"

namespace orthofit {
namespace {

// The work of one step grows faster than the cube of the number of states.
constexpr Index kMaxStates = 200;

// A simulation reproduces an output if error <= kReproduced * size. The manual promises 1e-6, which
// leaves room for the rounding error of the caller's own simulation.
constexpr double kReproduced = 3e-7;
// The initial state is fitted to the samples before the free response has grown by this factor,
// about 1 / sqrt(epsilon). Later ones would swamp what the first say about the decaying modes.
constexpr double kLargestGrowth = 1e8;
// Two radii of poles agree to this share, since rounding moves a double pole by about as much.
constexpr double kSameRadius = 1e-7;
// No simulation reproduces a mode that grows by exp(kHopelessGrowth) over the longest record, since
// that is far more than 1 / epsilon.
constexpr double kHopelessGrowth = 60;
// Any finite pole is within this radius.
constexpr double kAnyRadius = 1e300;
// A stable fit is tried with poles that decay at least by exp(-decay) over the longest record, for
// each of kDecays in turn, and last from each start alone with kLastDecay. They are empirical.
constexpr double kDecays[] = {0, 1e-3, 0.03, 0.3, 1, 5};
constexpr double kLastDecay = 0.1;

// The sizes of a problem whose records have consistent shapes.
struct ProblemShape {
  Index channels = 0;  // the inputs, the outputs and the ones of an offset
  Index outputs = 0;
  Index unknowns = 0;  // the coefficients in the equation of one output
  double samples = 0;  // of all the records, which may be too many for an Index
};

ProblemShape shape_of(const std::vector<SystemRecord>& records, Index lag,
                      const IdentifyOptions& options) {
  const Index m = records[0].u.cols, p = records[0].y.cols;
  const Index offsets = options.offset ? 1 : 0;
  ProblemShape shape;
  shape.channels = m + p + offsets;
  shape.outputs = p;
  shape.unknowns = lag * p + m * input_height(lag, options) + offsets;
  for (const SystemRecord& record : records) shape.samples += double(record.y.rows);
  return shape;
}

// The vectors with an entry for each parameter, and the triangles of the Jacobian. The banded
// factor depends on where the gaps and the exact entries are, so its solver checks that.
double identify_bytes(const ProblemShape& shape) {
  constexpr double kBytesPerParameter = 150;  // about twenty vectors of values, weights and indices
  constexpr double kTriangles = 8;            // each fit in a race has its own, and a damped one
  const double parameters = shape.samples * double(shape.channels);
  const double coefficients = double(shape.unknowns) * double(shape.outputs);
  return kBytesPerParameter * parameters + kTriangles * sizeof(double) * abs2(coefficients);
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
      const double weight = weights ? weights(t, j) : 1;
      check_weight(weight, InfiniteWeight::exact, weight_name.c_str(), t, j);
      if (weight > 0 && std::isinf(values(t, j))) fail_infinite_datum(entry_name(name, t, j));
    }
  }
}

// The entries come last, so that records that are too large are refused without being read.
void check_arguments(const std::vector<SystemRecord>& records, Index lag,
                     const IdentifyOptions& options) {
  check_options(options);
  check_model_options(records[0].u.cols, records[0].y.cols, lag, options);
  check_record_shapes(records, lag);
  const ProblemShape shape = shape_of(records, lag, options);
  const double equations = shape.samples - double(lag) * double(records.size());
  if (equations < double(shape.unknowns)) {
    fail("lag is ", lag, ", too high for the data: each output has ", shape.unknowns,
         " coefficients and only ", Index(equations), " equations");
  }
  require_memory("the identification", identify_bytes(shape));
  for (size_t r = 0; r < records.size(); ++r) {
    const std::string label = label_of(records, r);
    check_entries("u" + label, records[r].u, records[r].u_weights);
    check_entries("y" + label, records[r].y, records[r].y_weights);
  }
}

// Chooses the model under a PolePolicy. To adopt a model is to write it to the summary and its
// trajectories to `nearest`, where a simulation can be compared with them.
class ModelSelection {
 public:
  ModelSelection(const SystemData& data, PolePolicy policy,
                 const std::vector<compiled::Trajectory>& nearest, Progress& progress)
      : data_(data),
        equations_(data.equations()),
        policy_(policy),
        nearest_(nearest),
        progress_(progress) {
    for (const SystemRecord& record : data.records()) {
      longest_record_ = std::max(longest_record_, double(record.y.rows));
    }
  }

  // Of the adopted model. The kernel is in the form's units.
  const Matrix<double>& kernel() const { return kernel_; }
  IdentifySummary& summary() { return summary_; }

  // Adopts the best model that the policy allows. False if there is none.
  bool choose(KernelSearch<double> search) {
    const KernelFit<double>* allowed = adopt_first_allowed(search.minima);
    if (allowed) {
      const bool is_lowest = allowed == &search.minima.front();
      if (is_lowest || policy_ == PolePolicy::any) return true;
    }

    // A lower minimum was refused, so a stable fit beside it may be better than the allowed one.
    for (const KernelFit<double>& fit : search.minima) search.starts.push_back(fit.kernel());
    const std::optional<KernelFit<double>> stable = reproducible_stable_fit(search.starts);
    if (!stable) {
      if (allowed) adopt(*allowed);
      return allowed != nullptr;
    }
    const bool prefers_allowed = allowed && allowed->cost() < stable->cost();
    const KernelFit<double>& best = prefers_allowed ? *allowed : *stable;

    // The stable fit may have poles on the unit circle, near a minimum that grows little enough.
    if (policy_ != PolePolicy::stable) {
      KernelFit<double> unconstrained(data_.form(), stable->kernel());
      const bool is_adopted = finish_and_adopt(unconstrained);
      if (is_adopted && unconstrained.cost() < best.cost()) return true;
    }
    adopt(best);
    return true;
  }

  // If the data does not determine the adopted model, moves to the one that starts nearest to rest.
  void resolve_ambiguity() {
    summary_.unique = is_unique(data_, kernel_, approx_);
    if (summary_.unique) return;
    const Matrix<double> found = kernel_;
    // Poles that the data leaves open must not make the model less stable.
    double largest = std::max(1.0, equations_.pole_radius(found));
    if (policy_ != PolePolicy::stable) largest *= 1 + kSameRadius;
    for (const Matrix<double>& R : kernels_nearest_to_rest(data_, found, nearest_)) {
      if (equations_.pole_radius(R) > largest || !data_.meets_exact_entries(R)) continue;
      adopt_kernel(R);
      if (is_acceptable()) return;
    }
    adopt_kernel(found);
  }

 private:
  void adopt(const KernelFit<double>& fit) {
    summary_ = {};
    fit.loop().summarise(progress_, summary_);
    adopt_kernel(fit.kernel());
  }

  // This keeps the history of the adopted fit.
  void adopt_kernel(const Matrix<double>& R) {
    kernel_ = R;
    approx_ = data_.nearest_parameters(R);
    summary_.cost = data_.write_nearest(approx_, nearest_);
    summary_.history.back() = summary_.cost;
    summary_.model = data_.model(R);
    const RowMatrix<double> rows = data_.callers_kernel(R);
    summary_.kernel.assign(rows.data(), rows.data() + rows.size());
    simulate_records();
  }

  // Fits the initial states, and finds whether the simulations reproduce the trajectories.
  void simulate_records() {
    const StateSpace& model = summary_.model;
    summary_.x0.clear();
    is_reproduced_ = true;
    for (size_t r = 0; r < nearest_.size(); ++r) {
      const auto [u, y] = first_samples(model, nearest_[r], data_.records()[r].y.rows);
      const Vector<double> x0 = best_initial_state(model, u, y, kLargestGrowth);
      summary_.x0.emplace_back(x0.begin(), x0.end());
      const Eigen::ArrayXXd errors = (response(model, u, x0) - map(y)).array().abs();
      for (Index a = 0; a < model.outputs; ++a) {
        const double tolerance = kReproduced * map(y.col(a)).cwiseAbs().maxCoeff();
        if (!(errors.col(a) <= tolerance).all()) is_reproduced_ = false;
      }
    }
  }

  // Of the adopted model. With an offset, a pole at exactly 1 leaves no operating point.
  bool is_acceptable() const {
    if (is_reproduced_) return true;
    return policy_ == PolePolicy::any && is_finite(summary_.model.y_offset[0]);
  }

  bool has_allowed_poles(const KernelFit<double>& fit) const {
    const double radius = equations_.pole_radius(fit.kernel());
    if (policy_ == PolePolicy::any) return radius <= kAnyRadius;
    if (policy_ == PolePolicy::stable) return radius <= 1;
    return radius <= std::exp(kHopelessGrowth / longest_record_);
  }

  // Finishes the descent, unless the poles are not allowed as they stand. Returns whether the
  // result is allowed and has been adopted.
  bool finish_and_adopt(KernelFit<double>& fit) {
    if (!has_allowed_poles(fit)) return false;
    fit.descend(progress_);
    if (!has_allowed_poles(fit) || !is_finite(fit.cost())) return false;
    adopt(fit);
    return is_acceptable();
  }

  // Null if none is allowed.
  const KernelFit<double>* adopt_first_allowed(std::vector<KernelFit<double>>& minima) {
    for (KernelFit<double>& fit : minima) {
      const bool is_adopted = finish_and_adopt(fit);
      if (is_adopted) return &fit;
    }
    return nullptr;
  }

  std::optional<KernelFit<double>> decaying_fit(const std::vector<Matrix<double>>& starts,
                                                double decay) {
    return stable_fit(equations_, starts, std::exp(-decay / longest_record_), progress_);
  }

  // Even a stable model may not simulate. With an offset, a pole at 1 puts the operating point out
  // of reach, so the poles are kept further and further from the circle.
  std::optional<KernelFit<double>> reproducible_stable_fit(
      const std::vector<Matrix<double>>& starts) {
    std::vector<Matrix<double>> leaders = starts;
    for (const double decay : kDecays) {
      std::optional<KernelFit<double>> fit = decaying_fit(leaders, decay);
      if (!fit) break;
      adopt(*fit);
      if (is_reproduced_) return fit;
      leaders = {fit->kernel()};
    }
    return best_of_single_starts(starts);
  }

  // Redundant outputs leave some poles free, and those can make the matrices ill-conditioned. The
  // winner of a race may be such a model while other starts lead to a good one.
  std::optional<KernelFit<double>> best_of_single_starts(
      const std::vector<Matrix<double>>& starts) {
    std::optional<KernelFit<double>> best;
    for (const Matrix<double>& start : starts) {
      std::optional<KernelFit<double>> fit = decaying_fit({start}, kLastDecay);
      if (!fit) continue;
      const bool is_lower = !best || fit->cost() < best->cost();
      if (!is_lower) continue;
      adopt(*fit);
      if (is_reproduced_) best = std::move(fit);
    }
    return best;
  }

  const SystemData& data_;
  const DifferenceEquations& equations_;
  const PolePolicy policy_;
  const std::vector<compiled::Trajectory>& nearest_;
  Progress& progress_;
  double longest_record_ = 0;

  // The adopted model.
  IdentifySummary summary_;
  Matrix<double> kernel_;
  Vector<double> approx_;  // the form's parameters
  bool is_reproduced_ = false;
};

KernelSearch<double> find_minima(const SystemData& data, const IdentifyOptions& options,
                                 Progress& progress) {
  if (!options.init) return search_kernels(data.form(), {}, options.seed, progress);
  KernelSearch<double> search;
  search.starts = {data.own_kernel(options.init)};
  search.minima = race(data.form(), search.starts, progress);
  return search;
}

}  // namespace

IdentifySummary compiled::identify(const std::vector<SystemRecord>& records, Index lag,
                                   const IdentifyOptions& options,
                                   const std::vector<Trajectory>& nearest) {
  constexpr char kMissesExactEntries[] =
      "no model of this lag was found that meets all the exact entries";
  constexpr char kNotReproduced[] =
      "no model of this lag was found that a simulation reproduces; remove any output that repeats "
      "others, or lower the lag";
  require(!records.empty() && nearest.size() == records.size(),
          "there must be at least one record, and a place for each trajectory");
  check_arguments(records, lag, options);
  const SystemData data(records, lag, options);
  Progress progress(options, data.cost_unit());
  KernelSearch<double> search = find_minima(data, options, progress);

  ModelSelection selection(data, options.poles, nearest, progress);
  IdentifySummary& summary = selection.summary();
  if (!search.minima.empty() && !data.meets_exact_entries(search.minima[0].kernel())) {
    set_no_solution(summary, kMissesExactEntries);
    return summary;
  }
  const bool has_model = selection.choose(std::move(search));
  if (!has_model) {
    set_no_solution(summary, kNotReproduced);
  } else if (!data.meets_exact_entries(selection.kernel())) {
    set_no_solution(summary, kMissesExactEntries);
  } else {
    selection.resolve_ambiguity();
  }
  return summary;
}

}  // namespace orthofit
