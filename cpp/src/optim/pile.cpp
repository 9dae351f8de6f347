#include "optim/pile.hpp"

#include "base/orders.hpp"
#include "base/random.hpp"

namespace orthofit {
namespace {

// A pile is looked for among this many random data. It has at least kLeastPile of them, and at
// least kLeastPileShare: a smaller one lowers the estimate of the noise by under a tenth.
constexpr Index kProbedData = 200;
constexpr Index kLeastPile = 5;
constexpr double kLeastPileShare = 0.05;
// It is this many times as large as any other set of copies. In rounded data all have copies.
constexpr Index kPileProminence = 4;

Index entries_of_datum(const RobustProblem& problem) {
  return problem.terms * (problem.unknowns + 1);
}

// The equations of the datum that forms a pile among the probed ones, if one does.
std::optional<Vector<double>> piled_equations(const RobustProblem& problem) {
  const Index count = std::min(problem.size, kProbedData);
  const std::vector<Index> probed = Random(0).choice(problem.size, count);
  Matrix<double> equations(entries_of_datum(problem), count);
  for (Index i = 0; i < count; ++i) problem.write_equation(probed[i], &equations(0, i));
  const auto precedes = [&](Index a, Index b) {
    const auto first = equations.col(a), second = equations.col(b);
    return std::lexicographical_compare(first.begin(), first.end(), second.begin(), second.end());
  };
  if (!equations.allFinite()) return std::nullopt;
  std::vector<Index> order = natural_order(count);
  std::sort(order.begin(), order.end(), precedes);

  Index piled = 0, largest = 0, next_largest = 0;
  for (auto first = order.begin(), end = first; first != order.end(); first = end) {
    end = std::find_if(first, order.end(), [&](Index i) { return precedes(*first, i); });
    const Index copies = end - first;
    next_largest = std::max(next_largest, std::min(copies, largest));
    if (copies > largest) piled = *first;
    largest = std::max(largest, copies);
  }
  const bool is_large = largest >= kLeastPile && double(largest) >= kLeastPileShare * double(count);
  if (!is_large || largest < kPileProminence * next_largest) return std::nullopt;
  return equations.col(piled);
}

}  // namespace

std::vector<Index> data_beside_pile(const RobustProblem& problem) {
  const std::optional<Vector<double>> piled = piled_equations(problem);
  if (!piled) return {};
  std::vector<Index> data;
  Vector<double> equations(entries_of_datum(problem));
  Index copies = 0;
  for (Index i = 0; i < problem.size; ++i) {
    problem.write_equation(i, equations.data());
    const bool is_copy = equations == *piled;
    copies += is_copy;
    if (!is_copy || copies == 1) data.push_back(i);
  }
  // A majority is no outlier, and a minority needs enough others to overrule it.
  const bool is_majority = 2 * copies > problem.size;
  if (is_majority || Index(data.size()) <= 2 * problem.unknowns) return {};
  return data;
}

PartOfProblem::PartOfProblem(RobustProblem& whole, std::vector<Index> data)
    : RobustProblem(whole),
      whole_(whole),
      data_(std::move(data)),
      factors_(Vector<double>::Zero(whole.size)),
      residuals_(whole.size) {
  size = Index(data_.size());
}

Outcome PartOfProblem::refit(const Vector<double>& factors, Vector<double>& residuals) {
  factors_(data_) = factors;
  const Outcome outcome = whole_.refit(factors_, residuals_);
  if (outcome.ok()) residuals = part_of(residuals_);
  return outcome;
}

void PartOfProblem::improve_start(Vector<double>& residuals, double cutoff) const {
  Vector<double> all = Vector<double>::Constant(whole_.size, kFarthestOutlier);
  all(data_) = residuals;
  whole_.improve_start(all, cutoff);
  residuals = part_of(all);
}

Vector<double> PartOfProblem::part_of(const Vector<double>& values) const {
  return values.size() > 0 ? values(data_) : values;
}

void PartOfProblem::extend(RobustFit& fit) const {
  fit.factors = factors_;
  fit.residuals = residuals_;
  fit.cost = residuals_.squaredNorm() * unit * unit;
  if (!fit.history.empty()) fit.history.back() = fit.cost;
}

}  // namespace orthofit
