#include "optim/sample_search.hpp"

#include "base/orders.hpp"
#include "base/random.hpp"
#include "base/threads.hpp"
#include "base/weights.hpp"
#include "kernels/samples_table.hpp"
#include "linalg/product.hpp"
#include "linalg/triangle.hpp"

namespace orthofit {
namespace {

// The search looks at up to kSearchedData + kSearchedPerUnknown p random data, and scores a sample
// on kScoredData + kScoredPerUnknown p of those. These are empirical choices.
constexpr Index kSearchedData = 1000;
constexpr Index kSearchedPerUnknown = 10;
constexpr Index kScoredData = 200;
constexpr Index kScoredPerUnknown = 4;

// So many samples are drawn that this many are expected to be free of outliers. One would do for
// exact data, but most samples of noisy data are poor even so.
constexpr double kCleanSamples = 20;
// They are limited in number, and in their operations.
constexpr double kMostSamples = 20'000;
constexpr double kMostSampleOperations = 5e8;

// The samples come in rounds of growing size, so that most are scored at a good estimate of the
// noise. The best few of each round take kFirstSteps, and the finalists kLastSteps more. All are
// empirical choices.
constexpr Index kFirstRound = 64;
constexpr Index kRoundGrowth = 4;
constexpr Index kLargestRound = 4096;
constexpr Index kBestOfRound = 4;
constexpr size_t kFinalists = 3;
constexpr int kFirstSteps = 2;
constexpr int kLastSteps = 6;
constexpr int kAbsoluteSteps = 6;

// Without a sigma, the cutoff is this times the median residual. That is the 1.547 sigma at which
// Tukey's loss has the highest breakdown point.
constexpr double kCutoffPerMedian = 1.547 / kNormalMedian;

// A step is damped by this share of the size of its equations, so that it leaves alone an unknown
// which they do not determine.
constexpr double kStepDamping = 1e-7;

Index searched_count(Index size, Index unknowns) {
  return std::min(size, kSearchedData + kSearchedPerUnknown * unknowns);
}

// The equations of some of the data.
class SampledData {
 public:
  SampledData(const RobustProblem& problem, const std::vector<Index>& data)
      : size_(Index(data.size())),
        p_(problem.unknowns),
        terms_(problem.terms),
        E_(size_ * terms_, p_ + 1),
        values_(terms_, size_) {
    for (Index i = 0; i < size_; ++i) problem.write_equation(data[i], &E_(i * terms_, 0));
  }

  Index size() const { return size_; }
  const double* entries() const { return E_.data(); }
  // The rows e_0.
  MatrixView<const double> equations() const { return every_nth_row(view(E_), terms_, size_); }

  const Vector<double>& residuals_at(const Vector<double>& x) {
    Vector<double> z(p_ + 1);
    z << x, -1;
    multiply<double>(view(E_), view(z), as_column<double>({values_.data(), values_.size()}));
    gradient_squares_.setOnes(size_);
    if (terms_ > 1) gradient_squares_ = values_.bottomRows(terms_ - 1).colwise().squaredNorm();
    residuals_ = values_.row(0).transpose().array() / gradient_squares_.array().sqrt();
    for (Index i = 0; i < size_; ++i) {
      if (std::abs(residuals_[i]) <= kFarthestOutlier) continue;
      residuals_[i] = kFarthestOutlier;
      gradient_squares_[i] = kInfinity;
    }
    return residuals_;
  }

  // The least-squares step from the x of the latest residuals, with their gradients held.
  Vector<double> step(const Vector<double>& factors) const {
    const Vector<double> weights = factors.cwiseQuotient(gradient_squares_);
    const MatrixView<const double> A = middle_columns(equations(), 0, p_);
    double squares = 0;
    for (Index i = 0; i < size_; ++i) squares += weights[i] * map_array(&A(i, 0), p_).squaredNorm();
    Triangle<double> triangle(p_, 1);
    triangle.start_from_diagonal(kStepDamping * std::sqrt(squares));
    triangle.add(A, view(values_.row(0).transpose()), vector_view(weights));
    Vector<double> change(p_);
    triangle.solve(out(change));
    if (!change.allFinite()) change.setZero();
    return -change;
  }

 private:
  const Index size_, p_, terms_;
  RowMatrix<double> E_;
  Matrix<double> values_;  // E z, with a column for each datum
  Vector<double> gradient_squares_, residuals_;
};

struct Contender {
  Vector<double> x;
  bool is_admitted = false;
  double cost = kInfinity;
  double cutoff = 0;
  double inlier_share = 0;

  bool operator<(const Contender& other) const {
    return is_admitted != other.is_admitted ? is_admitted : cost < other.cost;
  }
};

class SampleSearch {
 public:
  SampleSearch(const RobustProblem& problem, std::optional<double> sigma, std::uint64_t seed)
      : problem_(problem),
        sigma_(sigma),
        p_(problem.unknowns),
        random_(seed),
        data_(problem, random_.choice(problem.size, searched_count(problem.size, p_))),
        scored_(std::min(data_.size(), kScoredData + kScoredPerUnknown * p_)) {}

  Vector<double> run() {
    enter(absolute_fit());
    enter(central_fit());
    Index drawn = 0;
    for (Index round = kFirstRound; drawn < wanted_samples(); round *= kRoundGrowth) {
      round = std::min(round, kLargestRound);
      const Index count = kernels::padded(std::min(round, wanted_samples() - drawn));
      try_samples(count);
      drawn += count;
    }
    for (Contender& finalist : best_) finalist = improved(finalist.x, kLastSteps);
    return residuals_of_winner();
  }

 private:
  Index wanted_samples() const {
    const double share = sigma_ ? best_[0].inlier_share : kMedian;
    const double p = double(p_);
    const double operations = 2 * p * p * p + double(scored_ * problem_.terms) * p;
    return Index(std::min(
        {kCleanSamples / std::pow(share, p), kMostSamples, kMostSampleOperations / operations}));
  }

  // The position, from 0, of the largest residual in the better half.
  Index half_of(Index size) const { return (size + p_ - 1) / 2; }

  double least_cutoff() const { return std::max(problem_.resolution, 1 / kFarthestOutlier); }

  Contender judged(const Vector<double>& x, const Vector<double>& residuals) const {
    Contender found{x, problem_.admits(x)};
    if (sigma_) {
      found.cutoff = std::max(kTukeyCutoff * *sigma_, least_cutoff());
      // Most clean samples miss the loss's cutoff, so only the nearer data counts toward them.
      const Eigen::ArrayXd inside = tukey_roots(residuals, found.cutoff);
      found.inlier_share = inside.cube().mean();
      found.cost = 1 - found.inlier_share;
    } else {
      const double median = ranked_size(residuals, half_of(residuals.size()));
      found.cutoff = std::max(kCutoffPerMedian * median, least_cutoff());
      const double beyond = double(residuals.size() - 1 - half_of(residuals.size()));
      found.cost = residuals.array().abs().min(median).square().sum() - beyond * abs2(median);
    }
    return found;
  }

  // The best of x and some reweighted steps from it.
  Contender improved(Vector<double> x, int steps) {
    Contender best;
    for (int step = 0;; ++step) {
      check_interrupt_unless_brief(data_.size() * p_ * p_);
      const Vector<double>& residuals = data_.residuals_at(x);
      const Contender latest = judged(x, residuals);
      if (step == 0 || latest < best) best = latest;
      if (step == steps) return best;
      x += data_.step(tukey_roots(residuals, latest.cutoff).square());
    }
  }

  void enter(const Vector<double>& x) {
    best_.push_back(improved(x, kFirstSteps));
    std::stable_sort(best_.begin(), best_.end());
    if (best_.size() > kFinalists) best_.pop_back();
  }

  // From x = 0, which the centring of the equations makes a fit of medians.
  Vector<double> absolute_fit() {
    Vector<double> x = Vector<double>::Zero(p_);
    for (int step = 0; step < kAbsoluteSteps; ++step) {
      const Vector<double>& residuals = data_.residuals_at(x);
      const double corner = ranked_size(residuals, half_of(data_.size()) / 2);
      x += data_.step(huber_factors(residuals, std::max(corner, least_cutoff())));
    }
    return x;
  }

  // A datum is as far out as its farthest entry, in units of the usual entry of that column.
  Vector<double> central_fit() {
    Vector<double> distances = Vector<double>::Zero(data_.size());
    for (Index j = 0; j <= p_; ++j) {
      const Vector<double> column = map(data_.equations().col(j));
      const double usual = median_size(column);
      if (usual > 0) distances = distances.cwiseMax(column.cwiseAbs() / usual);
    }
    const double limit = ranked_size(distances, half_of(data_.size()));
    data_.residuals_at(Vector<double>::Zero(p_));
    return data_.step((distances.array() <= limit).cast<double>());
  }

  std::vector<Index> draw_samples(Index count) {
    std::vector<Index> order = natural_order(data_.size());
    std::vector<Index> samples(count * p_);
    for (Index s = 0; s < count; ++s) {
      for (Index i = 0; i < p_; ++i) {
        std::swap(order[i], order[i + random_.below(data_.size() - i)]);
        samples[s * p_ + i] = order[i];
      }
    }
    return samples;
  }

  void try_samples(Index count) {
    check_interrupt_unless_brief(count * scored_);
    const std::vector<Index> samples = draw_samples(count);
    Matrix<double> solutions(p_, count);
    std::vector<double> costs(count);
    Buffer<double> work(kernels::sample_work(p_));
    kernels::SampleFits task;
    task.equations = data_.entries();
    task.unknowns = p_;
    task.terms = problem_.terms;
    task.samples = samples.data();
    task.count = count;
    task.scored = scored_;
    task.cutoff = best_[0].cutoff;
    task.solutions = solutions.data();
    task.costs = costs.data();
    task.work = work.data();
    kernel_table<kernels::SampleTable>().fit_samples(task);

    // A heap, since only the first few in order are wanted.
    const auto is_worse = [&](Index a, Index b) {
      return std::pair(costs[a], a) > std::pair(costs[b], b);
    };
    std::vector<Index> waiting = natural_order(count);
    std::make_heap(waiting.begin(), waiting.end(), is_worse);
    for (Index entered = 0; entered < kBestOfRound && !waiting.empty(); waiting.pop_back()) {
      std::pop_heap(waiting.begin(), waiting.end(), is_worse);
      const Vector<double> x = solutions.col(waiting.back());
      if (!x.allFinite() || !problem_.admits(x)) continue;
      enter(x);
      ++entered;
    }
  }

  // The finalists are judged on all the data, a block at a time.
  Vector<double> residuals_of_winner() const {
    std::vector<Vector<double>> residuals(best_.size(), Vector<double>(problem_.size));
    std::vector<Index> data;
    for (Index first = 0; first < problem_.size; first += kSearchedData) {
      if (first > 0) check_interrupt();
      data.resize(std::min(kSearchedData, problem_.size - first));
      std::iota(data.begin(), data.end(), first);
      SampledData block(problem_, data);
      for (size_t f = 0; f < best_.size(); ++f) {
        residuals[f].segment(first, block.size()) = block.residuals_at(best_[f].x);
      }
    }
    std::vector<Contender> finalists;
    for (size_t f = 0; f < best_.size(); ++f) finalists.push_back(judged(best_[f].x, residuals[f]));
    return residuals[std::min_element(finalists.begin(), finalists.end()) - finalists.begin()];
  }

  const RobustProblem& problem_;
  const std::optional<double> sigma_;
  const Index p_;
  Random random_;
  SampledData data_;
  const Index scored_;
  std::vector<Contender> best_;  // in order
};

}  // namespace

Vector<double> search_samples(const RobustProblem& problem, std::optional<double> sigma,
                              std::uint64_t seed) {
  return SampleSearch(problem, sigma, seed).run();
}

double sample_search_bytes(Index size, Index unknowns, Index terms) {
  // The searched equations, and a block of the others.
  const double equations =
      2 * double(searched_count(size, unknowns) * terms) * double(unknowns + 1);
  return sizeof(double) * (equations + double(kernels::sample_work(unknowns)));
}

}  // namespace orthofit
