// The multistart policy, and the choice between the minimiser and the modest surface.
#include "geometry/search.hpp"

#include "geometry/modesty.hpp"
#include "geometry/starts.hpp"
#include "optim/multistart.hpp"
#include "optim/robust.hpp"

namespace orthofit {
namespace {

// A later start must lower the cost by this share to win. It is well above the difference between
// two descents to one minimum.
constexpr double kSameCost = 1e-9;
// Distances below this share of the cloud's thinnest spread leave no room for a better fit
// elsewhere.
constexpr double kCloseFit = 0.1;

using SurfaceDescent = Descent<GeometricFit>;

double misfit_of(const SurfaceDescent& fit) { return fit.problem().misfit(); }

bool is_lower(double misfit, double other) { return misfit < (1 - kSameCost) * other; }

// What one search looks for.
struct Goal {
  double size_exponent = 0;
  // If not empty, these coefficients are tried before the usual starts.
  Vector<double> first_start;
  bool has_usual_starts = true;
  // Whether a close fit ends the search even if it has left the ellipsoids.
  bool ends_at_open_fit = false;
};

// One start at a time, each descended to its end, until a fit is plainly the best.
class SurfacePolicy final : public MultistartPolicy<SurfaceDescent> {
 public:
  SurfacePolicy(const Cloud& cloud, SurfaceStarts& starts, const Goal& goal)
      : cloud_(cloud), starts_(starts), goal_(goal) {}

  MultistartRules rules() const override {
    MultistartRules rules;
    rules.same_cost = kSameCost;
    rules.least_gain = kSameCost;
    return rules;
  }

  Round next_round(const Standings<SurfaceDescent>& standings) override {
    const Index usual_starts = goal_.has_usual_starts ? starts_.count() : 0;
    const bool has_start = standings.starts < own_starts() + usual_starts;
    const bool has_ended = goal_.ends_at_open_fit && is_close(lowest_misfit_);
    Round round;
    round.new_starts = has_start && !has_ended ? 1 : 0;
    return round;
  }

  std::optional<SurfaceDescent> start(Index number, const Standings<SurfaceDescent>&) override {
    const Vector<double> coefficients =
        number < own_starts() ? goal_.first_start : starts_.coefficients(number - own_starts());
    return SurfaceDescent(std::make_unique<GeometricFit>(cloud_, starts_.surface(), coefficients,
                                                         goal_.size_exponent));
  }

  bool is_settled(const SurfaceDescent& best) const override {
    const bool is_confirmed = !has_few_points(cloud_) && best.support > 1;
    return is_close(misfit_of(best)) || is_confirmed;
  }

  // The best fit is kept while the later ones descend, and should not hold their memory.
  void descend(SurfaceDescent& fit, const Stage&, const Standings<SurfaceDescent>&,
               Progress& progress) override {
    const CostKind kind = goal_.size_exponent > 0 ? CostKind::auxiliary : CostKind::callers;
    fit.descend(progress, Stage::to_the_end().with(kind));
    fit.problem().release_workspace();
  }

  void observe(const SurfaceDescent& fit) override {
    lowest_misfit_ = std::min(lowest_misfit_, misfit_of(fit));
  }

  // Without a penalty, a descent is free to leave the ellipsoids.
  bool accepts(const SurfaceDescent& fit) override {
    if (!is_finite(fit.cost())) return false;
    if (starts_.surface() == Surface::sphere) return true;
    const Quadric quadric = Quadric::from(fit.problem().coefficients(), cloud_.dimension());
    latest_kind_ = kind_of(quadric, DirectFits::kFlattest);
    return latest_kind_ == QuadricKind::ellipsoid;
  }

  double lowest_misfit() const { return lowest_misfit_; }
  QuadricKind latest_kind() const { return latest_kind_; }

 private:
  Index own_starts() const { return goal_.first_start.size() > 0 ? 1 : 0; }
  bool is_close(double misfit) const {
    return misfit < abs2(kCloseFit * cloud_.spreads.minCoeff());
  }

  const Cloud& cloud_;
  SurfaceStarts& starts_;
  const Goal& goal_;
  double lowest_misfit_ = kInfinity;
  QuadricKind latest_kind_ = QuadricKind::paraboloid;
};

// The outcome of one search.
struct Found {
  std::optional<SurfaceDescent> best;
  double lowest_misfit;     // of any descent, also one that was not accepted
  QuadricKind latest_kind;  // without a best, this shows what the descents became

  double misfit() const { return best ? misfit_of(*best) : kInfinity; }
  const Vector<double>& coefficients() const { return best->problem().coefficients(); }
};

class SurfaceSearch {
 public:
  SurfaceSearch(const Cloud& cloud, SurfaceStarts& starts, const SurfaceOptions& options)
      : cloud_(cloud),
        starts_(starts),
        penalty_(options.penalty),
        progress_(options, cloud.cost_unit) {}

  Found run(SurfaceSummary& summary) {
    Found found = choose(summary.unique);
    if (found.best) {
      found.best->loop().summarise(progress_, summary);
      summary.history = found.best->problem().misfits();
      for (double& cost : summary.history) cost = progress_.callers_cost(cost);
      summary.cost = summary.history.back();
    } else if (progress_.stopped()) {
      summary.stop_reason = StopReason::callback;
    }
    return found;
  }

 private:
  Found choose(bool& unique) {
    Goal exact;
    exact.ends_at_open_fit = penalty_ > 0;
    Found minimum = search(exact);
    unique = is_unique(minimum);
    const bool has_open_rival = is_lower(minimum.lowest_misfit, minimum.misfit());
    if (penalty_ == 0 || (unique && !has_open_rival)) return minimum;

    // The way to an open rival may lead past ellipsoids that fit better than the minimum.
    Found modest = search_modest(minimum);
    const bool minimum_stands = unique && !is_lower(modest.lowest_misfit, minimum.misfit());
    if (minimum_stands || !modest.best) return minimum;
    unique = false;
    if (progress_.stopped()) return modest;

    // The penalty may also have led to a minimum that the free descents missed.
    const double lowest = std::min(minimum.misfit(), modest.lowest_misfit);
    Found nearby = descend_from(modest, 0);
    unique = is_unique(nearby) && !is_lower(lowest, nearby.misfit());
    if (unique) return nearby;
    return allow_for_correlation(std::move(modest));
  }

  Found search(const Goal& goal) {
    SurfacePolicy policy(cloud_, starts_, goal);
    std::vector<SurfaceDescent> minima = Multistart<SurfaceDescent>(policy, progress_).run();
    Found found{std::nullopt, policy.lowest_misfit(), policy.latest_kind()};
    if (!minima.empty()) found.best = std::move(minima.front());
    return found;
  }

  Found search_modest(const Found& minimum) {
    Goal goal;
    goal.size_exponent = size_exponent(penalty_, nominal_freedom(cloud_, starts_.surface()));
    if (minimum.best) goal.first_start = minimum.coefficients();
    return search(goal);
  }

  Found descend_from(const Found& start, double exponent) {
    Goal goal;
    goal.size_exponent = exponent;
    goal.first_start = start.coefficients();
    goal.has_usual_starts = false;
    return search(goal);
  }

  Found allow_for_correlation(Found modest) {
    const double freedom = effective_freedom(cloud_, starts_.surface(), modest.best->problem());
    if (freedom == nominal_freedom(cloud_, starts_.surface())) return modest;
    Found smaller = descend_from(modest, size_exponent(penalty_, freedom));
    return smaller.best ? std::move(smaller) : std::move(modest);
  }

  bool is_unique(const Found& minimum) const {
    return minimum.best && is_determined(cloud_, starts_.surface(), minimum.best->problem());
  }

  const Cloud& cloud_;
  SurfaceStarts& starts_;
  const double penalty_;
  Progress progress_;
};

}  // namespace

void check_surface_options(const SurfaceOptions& options) {
  check_robust_options(options.robust);
  check_options(options);
  check_penalty(options.penalty);
}

Quadric geometric_ellipsoid(const Cloud& cloud, const DirectFits& fits,
                            const EllipsoidOptions& options, SurfaceSummary& summary) {
  const Index d = cloud.dimension();
  EllipsoidStarts starts(cloud, fits, options.init);
  const Found found = SurfaceSearch(cloud, starts, options).run(summary);
  if (found.best) return Quadric::from(found.coefficients(), d);
  throw NoSurface{
      concat("no ", d == 2 ? "ellipse" : "ellipsoid",
             " is nearest to the points: the fit grows without bound and becomes ",
             name_of(found.latest_kind, d),
             "; they cover too little of it for their noise, so give a larger penalty")};
}

Sphere geometric_sphere(const Cloud& cloud, const SphereOptions& options, SurfaceSummary& summary) {
  SphereStarts starts(cloud, options.init);
  const Found found = SurfaceSearch(cloud, starts, options).run(summary);
  std::optional<Sphere> sphere;
  if (found.best) sphere = Sphere::from(cloud, found.coefficients());
  if (sphere) return std::move(*sphere);
  throw NoSurface{
      "no sphere is nearest to the points: a line or plane fits them better, so give a larger "
      "penalty"};
}

}  // namespace orthofit
