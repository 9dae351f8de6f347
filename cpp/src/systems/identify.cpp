// The entry point of identify: which of the minima becomes the model.
#include "structured/search.hpp"
#include "systems/poles.hpp"
#include "systems/records.hpp"
#include "systems/simulation.hpp"
#include "systems/stability.hpp"

namespace orthofit {
namespace {

// A simulation must reproduce each output to this share of its size. The promise is 1e-6.
constexpr double kReproduced = 3e-7;

class Chooser {
 public:
  Chooser(const std::vector<SystemRecord>& records, const SystemData& data,
          const std::vector<compiled::Trajectory>& nearest, Progress& progress)
      : records_(records),
        data_(data),
        equations_(data.equations()),
        nearest_(nearest),
        progress_(progress) {}

  // Writes the fit out, and returns whether a simulation reproduces it.
  bool adopt(const KernelFit<double>& fit) {
    const Matrix<double> R = fit.kernel();
    summary = {};
    fit.loop().summarise(progress_, summary);

    summary.cost = summary.history.back() = data_.write_nearest(R, nearest_);
    summary.model = data_.model(R);
    const RowMatrix<double> kernel = data_.callers_kernel(R);
    summary.kernel.assign(kernel.data(), kernel.data() + kernel.size());
    bool reproduced = true;
    for (size_t r = 0; r < records_.size(); ++r) {
      const Index length = records_[r].y.rows, m = summary.model.inputs, p = summary.model.outputs;
      const MatrixView<const double> u{nearest_[r].u, length, m, m, 1},
          y{nearest_[r].y, length, p, p, 1};
      const Vector<double> x0 = best_initial_state(summary.model, u, y, 1e8);
      summary.x0.emplace_back(x0.begin(), x0.end());
      const Eigen::ArrayXXd errors = (response(summary.model, u, x0) - map(y)).array().abs();
      for (Index a = 0; a < p; ++a)
        reproduced &= (errors.col(a) <= kReproduced * map(y.col(a)).cwiseAbs().maxCoeff()).all();
    }
    return reproduced;
  }

  // False if there is no model of the kind asked for.
  bool choose(KernelSearch<double> search, PolePolicy policy) {
    std::vector<KernelFit<double>>& minima = search.minima;
    const auto qualifies = [&](KernelFit<double>& fit) { return adopt_if_allowed(fit, policy); };
    const auto first = std::find_if(minima.begin(), minima.end(), qualifies);
    if (first != minima.end() && (first == minima.begin() || policy == PolePolicy::any))
      return true;

    for (const KernelFit<double>& fit : minima) search.starts.push_back(fit.kernel());
    const std::optional<KernelFit<double>> stable =
        stable_fit(equations_, search.starts, progress_);
    if (!stable) return first != minima.end();
    const double rival =
        std::min(stable->cost(), first == minima.end() ? kInfinity : first->cost());
    // A stable fit may press on the circle beside a minimum that grows little enough.
    KernelFit<double> released(equations_.form(), stable->kernel());
    if (policy == PolePolicy::simulable && qualifies(released) && released.cost() < rival)
      return true;
    adopt(stable->cost() <= rival ? *stable : *first);
    return true;
  }

  IdentifySummary summary;

 private:
  // Finishes the descent, unless the fit is hopeless as it stands.
  bool adopt_if_allowed(KernelFit<double>& fit, PolePolicy policy) {
    const auto shorter = [](auto& a, auto& b) { return a.y.rows < b.y.rows; };
    const double length =
        double(std::max_element(records_.begin(), records_.end(), shorter)->y.rows);
    const double largest = policy == PolePolicy::any      ? 1e300
                           : policy == PolePolicy::stable ? 1
                                                          : std::exp(60 / length);
    const auto is_inside = [&] {
      return spectral_radius(equations_.dynamics(fit.kernel()).A) <= largest;
    };
    if (!is_inside()) return false;
    if (!fit.loop().finished()) {
      Projector<double> projector(equations_.form());
      fit.descend(projector, progress_);
    }
    return is_inside() && is_finite(fit.cost()) && (adopt(fit) || policy != PolePolicy::simulable);
  }

  const std::vector<SystemRecord>& records_;
  const SystemData& data_;
  const Equations& equations_;
  const std::vector<compiled::Trajectory>& nearest_;
  Progress& progress_;
};

}  // namespace

IdentifySummary compiled::identify(const std::vector<SystemRecord>& records, Index lag,
                                   const IdentifyOptions& options,
                                   const std::vector<Trajectory>& nearest) {
  require(!records.empty() && nearest.size() == records.size(),
          "there must be at least one record, and a place for each trajectory");
  const SystemData data(records, lag, options);
  Progress progress(options, data.cost_unit());
  Chooser chooser(records, data, nearest, progress);
  if (!data.has_room()) {
    set_no_solution(chooser.summary,
                    "too many entries are exact: those that may change are fewer than the "
                    "equations of the model");
    return chooser.summary;
  }
  const KernelForm<double>& form = data.equations().form();
  KernelSearch<double> search;
  if (options.init) {
    search.starts = {data.own_kernel(options.init)};
    search.minima = race(form, search.starts, progress);
  } else {
    search = search_kernels(form, {}, options.seed, progress);
  }
  if (!chooser.choose(std::move(search), options.poles)) {
    set_no_solution(chooser.summary,
                    "the data determine no causal model of this lag; check that the outputs vary "
                    "and depend on the inputs");
  }
  return chooser.summary;
}

}  // namespace orthofit
