#include "separable/limited_steps.hpp"

#include "least_squares/active_set.hpp"

namespace orthofit {
namespace {

// A step that meets a limit has at least this damping. It is the difference of two steps that are
// up to 1 / sqrt(damping) times as long, and so keeps nine digits.
constexpr double kLeastLimitedDamping = 1e-14;
// A step that ends within this share of its length from a bound ends on it.
constexpr double kOnBound = 1e-7;
// Until a step is within its reach, its damping is multiplied by this.
constexpr double kReachDamping = 4;

}  // namespace

Vector<double> within(const ParameterLimits& limits, Vector<double> parameters) {
  parameters = parameters.cwiseMax(limits.lower);
  for (const ParameterLimits::Gap& gap : limits.gaps) {
    parameters[gap.high] = std::max(parameters[gap.high], parameters[gap.low] + gap.least);
  }
  parameters = parameters.cwiseMin(limits.upper);
  for (auto gap = limits.gaps.rbegin(); gap != limits.gaps.rend(); ++gap) {
    parameters[gap->low] = std::min(parameters[gap->low], parameters[gap->high] - gap->least);
  }
  return parameters;
}

void LimitedSteps::reset(Triangle<double> triangle, const Vector<double>& point,
                         const ParameterLimits& limits, Vector<double> reach) {
  const Index p = point.size();
  limits_ = &limits;
  point_ = point;
  units_ = std::move(reach);
  for (Index j = 0; j < p; ++j) map(triangle.rows().col(j)) *= units_[j];
  R_ = map(triangle.R());
  z_ = map(triangle.Z().col(0));
  free_.reset(triangle, DampingScale::uniform);

  rows_.clear();
  const auto add = [&](Index low, Index high, double slack) {
    if (slack < kInfinity) rows_.push_back({low, high, std::max(slack, 0.0)});
  };
  for (Index j = 0; j < p; ++j) {
    add(kNone, j, point[j] - limits.lower[j]);
    add(j, kNone, limits.upper[j] - point[j]);
  }
  for (const ParameterLimits::Gap& gap : limits.gaps) {
    add(gap.low, gap.high, point[gap.high] - point[gap.low] - gap.least);
  }
}

double LimitedSteps::change(const Limit& limit, const Vector<double>& step) const {
  const auto move = [&](Index j) { return j == kNone ? 0 : units_[j] * step[j]; };
  return move(limit.high) - move(limit.low);
}

bool LimitedSteps::add_broken(std::vector<Index>& binding) const {
  const size_t known = binding.size();
  for (Index i = 0; i < Index(rows_.size()); ++i) {
    const bool is_known = std::find(binding.begin(), binding.end(), i) != binding.end();
    if (!is_known && rows_[i].slack + change(rows_[i], step_) < 0) binding.push_back(i);
  }
  return binding.size() > known;
}

// With V = U^-T G^T and the shortfalls v = h - G (free step), the residual r of the nonnegative fit
// of the last unit vector by [V; v^T] gives u = -r(0 : p) / r(p). Its units are those of z.
void LimitedSteps::confine(const std::vector<Index>& binding) {
  const Index p = point_.size();
  const auto U = view(free_.damped_triangle());
  const double size = z_.norm();
  Matrix<double> E = Matrix<double>::Zero(p + 1, Index(binding.size()));
  for (Index i = 0; i < E.cols(); ++i) {
    const Limit& limit = rows_[binding[i]];
    if (limit.high != kNone) E(limit.high, i) = units_[limit.high] / free_.scales()[limit.high];
    if (limit.low != kNone) E(limit.low, i) = -units_[limit.low] / free_.scales()[limit.low];
    forward_substitute_adjoint(U, &E(0, i));
    E(p, i) = -(limit.slack + change(limit, free_.step())) / size;
    E.col(i).normalize();
  }
  const Vector<double> target = Vector<double>::Unit(p + 1, p);
  Vector<double> multipliers = Vector<double>::Zero(E.cols());
  ActiveSet(E, kEpsilon).solve(vector_view(target), {multipliers.data(), E.cols()});
  const Vector<double> residual = product(E, multipliers) - target;
  Vector<double> correction = residual.head(p) * (-size / residual[p]);
  back_substitute(U, correction.data());
  step_ = free_.step() + correction.cwiseQuotient(free_.scales());
}

Proposal LimitedSteps::limited_proposal(double damping) {
  Proposal proposal = free_.propose(damping);
  step_ = free_.step();
  std::vector<Index> binding;
  if (!add_broken(binding)) return proposal;
  if (damping < kLeastLimitedDamping) return limited_proposal(kLeastLimitedDamping);
  do {
    confine(binding);
  } while (add_broken(binding));
  const Vector<double> fitted = product(R_, step_);
  proposal.decrease = std::max(0.0, fitted.dot(2 * z_ - fitted));
  proposal.squared_length = step_.cwiseProduct(free_.scales()).squaredNorm();
  return proposal;
}

Proposal LimitedSteps::propose(double damping) {
  if (point_.size() == 0) return {0, 0};
  Proposal proposal = limited_proposal(damping);
  while (step_.cwiseAbs().maxCoeff() > 1 && is_finite(damping)) {
    const double curvature = proposal.decrease / proposal.squared_length;
    damping = std::max(kReachDamping * damping, curvature / kReachDamping);
    proposal = limited_proposal(damping);
  }
  return proposal;
}

Vector<double> LimitedSteps::destination() const {
  const Vector<double> step = units_.cwiseProduct(step_);
  Vector<double> point = point_ + step;
  for (Index j = 0; j < point.size(); ++j) {
    for (const double bound : {limits_->lower[j], limits_->upper[j]}) {
      const bool was_on_it = point_[j] == bound;
      const double length = was_on_it ? z_.norm() * units_[j] / free_.scales()[j] : step[j];
      if (std::abs(point[j] - bound) <= kOnBound * std::abs(length)) point[j] = bound;
    }
  }
  return within(*limits_, std::move(point));
}

}  // namespace orthofit
