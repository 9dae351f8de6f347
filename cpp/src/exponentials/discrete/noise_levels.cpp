#include "exponentials/discrete/noise_levels.hpp"

#include "base/dispatch.hpp"
#include "kernels/elementary_table.hpp"
#include "optim/noise_model.hpp"

namespace orthofit {
namespace {

// No variance is taken to be below this share of the largest. Weights over more decades would leave
// the loud part of the record too few digits.
constexpr double kLeastShare = 1e-12;
// Beyond the outer middles the line goes on for half a block, which reaches the end of a record
// that has no gap there.
constexpr double kOverhang = 0.5;

// Samples are sorted into octaves of the square of the fit, which reach down to kLeastShare.
constexpr int kOctaves = 41;
// The samples above or below some size show a variance only if there are this many.
constexpr double kLeastSized = 4;
// A long record is first judged by about this many of its samples.
constexpr Index kScreenedSamples = 512;

struct Block {
  double variance() const { return squares / count; }
  double middle() const { return times / count; }

  double count = 0;  // of its observed samples
  double times = 0;  // about their sum
  double squares = 0;
};

// The next `size` observed samples from t on. It moves t past them.
template <class S, class Innovations>
Block next_block(const Record<S>& record, const Innovations& innovations, Index size, Index& t) {
  Block block;
  block.count = double(size);
  if (!record.weights) {
    block.times = block.count * (double(t) + (block.count - 1) / 2);
    block.squares = innovations.segment(t, size).squaredNorm();
    t += size;
    return block;
  }
  // Each pass takes as many samples as the block lacks, of which some may be gaps.
  for (Index lacking = size; lacking > 0;) {
    const Eigen::Map<const Eigen::ArrayXd> weights(record.weights + t, lacking);
    const Index taken = (weights > 0).count();
    block.times += double(taken) * (double(t) + double(lacking - 1) / 2);
    block.squares += (weights * innovations.segment(t, lacking).array().abs2()).sum();
    t += lacking;
    lacking -= taken;
  }
  return block;
}

// Blocks of equal counts.
template <class S, class Innovations>
std::vector<Block> blocks_of(const Signal<S>& signal, Index count, const Innovations& innovations) {
  const Index samples = signal.observed;
  std::vector<Block> blocks(count);
  Index t = 0;
  for (Index i = 0; i < count; ++i) {
    const Index size = samples * (i + 1) / count - samples * i / count;
    blocks[i] = next_block(signal.records[0], innovations, size, t);
  }
  return blocks;
}

// The fall in the information criterion, less a decisive margin. It is 0 for a harmless change.
double gain_of_levels(const std::vector<Block>& blocks, double reals_per_sample) {
  const auto is_quieter = [](const Block& a, const Block& b) {
    return a.variance() < b.variance();
  };
  const auto [quietest, loudest] = std::minmax_element(blocks.begin(), blocks.end(), is_quieter);
  if (!(loudest->variance() > NoiseLevels::kHarmlessRatio * quietest->variance())) return 0;
  Block all;
  double logarithms = 0;
  for (const Block& block : blocks) {
    all.count += block.count;
    all.squares += block.squares;
    logarithms +=
        block.count * std::log(std::max(block.variance(), kLeastShare * loudest->variance()));
  }
  const double samples = all.count * reals_per_sample;
  const double gain = reals_per_sample * (all.count * std::log(all.variance()) - logarithms);
  return gain - criterion_penalty(double(blocks.size() - 1), samples) - decisive_deviance(samples);
}

// The level may go on rising beyond the outer middles, but it is not trusted to go on falling.
Vector<double> interpolated_variances(const std::vector<Block>& blocks, Index length) {
  double loudest = 0;
  for (const Block& block : blocks) loudest = std::max(loudest, block.variance());
  std::vector<double> logarithms;
  for (const Block& block : blocks) {
    logarithms.push_back(std::log(std::max(block.variance() / loudest, kLeastShare)));
  }
  Vector<double> variances(length);
  Index t = 0;
  for (size_t right = 1; right < blocks.size(); ++right) {
    const double start = blocks[right - 1].middle();
    const double end = blocks[right].middle();
    const double a = logarithms[right - 1];
    const double b = logarithms[right];
    const Index stop = right + 1 < blocks.size() ? std::min(length, Index(end) + 1) : length;
    const double pace = 1 / (end - start);
    for (; t < stop; ++t) {
      const double place = std::clamp((double(t) - start) * pace, -kOverhang, 1 + kOverhang);
      variances[t] = std::max(a + place * (b - a), std::min(a, b));
    }
  }
  kernel_table<kernels::ElementaryTable>().exp(variances.data(), length, variances.data());
  return variances / variances.mean();
}

template <class S, class Innovations>
NoiseLevels levels_by_blocks(const Signal<S>& signal, const Innovations& innovations) {
  const Index count =
      std::min(NoiseLevels::kMostBlocks, signal.observed / NoiseLevels::kLeastBlock);
  if (count < 2) return {};
  const std::vector<Block> blocks = blocks_of(signal, count, innovations);
  const double gain = gain_of_levels(blocks, kRealsPerScalar<S>);
  if (!(gain > 0)) return {};
  return {interpolated_variances(blocks, signal.length), gain};
}

// The squared innovations, by the size of the fit at their samples.
class SizeClasses {
 public:
  // `sizes` are the squares of the fit over the largest of them.
  template <class S>
  SizeClasses(const Record<S>& record, const Eigen::ArrayXd& sizes, const Vector<S>& innovations,
              Index stride) {
    for (Index t = 0; t < record.length; t += stride) {
      if (record.weight(t) == 0) continue;
      const int octave = std::min(-std::ilogb(std::max(sizes[t], kLeastShare)), kOctaves - 1);
      counts_[octave] += 1;
      sizes_[octave] += sizes[t];
      squares_[octave] += record.weight(t) * abs2(innovations[t]);
    }
    sizes_ /= counts_.max(1.0);
  }

  // Whether the samples above some size are more than harmlessly noisier than the rest.
  bool differ() const {
    Block above;
    Block below{counts_.sum(), 0, squares_.sum()};
    for (int octave = 0; octave < kOctaves; ++octave) {
      above.count += counts_[octave];
      above.squares += squares_[octave];
      below.count -= counts_[octave];
      below.squares -= squares_[octave];
      if (std::min(above.count, below.count) < kLeastSized) continue;
      if (above.variance() > NoiseLevels::kHarmlessRatio * below.variance()) return true;
    }
    return false;
  }

  // -2 log(likelihood) for one real number in each sample, with variances in proportion to
  // (size + floor)^power.
  double deviance(double floor, double power) const {
    const Octaves logarithms = power * (sizes_ + floor).log();
    const double scale = (squares_ * (-logarithms).exp()).sum() / counts_.sum();
    return counts_.sum() * std::log(scale) + (counts_ * logarithms).sum();
  }

 private:
  using Octaves = Eigen::Array<double, kOctaves, 1>;

  Octaves counts_ = Octaves::Zero();
  Octaves sizes_ = Octaves::Zero();  // their means
  Octaves squares_ = Octaves::Zero();
};

template <class S>
NoiseLevels levels_by_size(const Signal<S>& signal, const S* fitted, const Vector<S>& innovations) {
  constexpr double kAsCounts = 0.5, kAsShare = 1;  // powers of the square of the fit
  constexpr double kFloorStep = 8;
  constexpr double kParameters = 2;  // the floor and the power
  const Record<S>& record = signal.records[0];
  Eigen::ArrayXd sizes = Vector<S>::Map(fitted, record.length).array().abs2();
  if (signal.observed < NoiseLevels::kLeastBlock || !std::isnormal(sizes.maxCoeff())) return {};
  sizes *= 1 / sizes.maxCoeff();
  const Index odd_stride = record.length / kScreenedSamples | 1;
  if (!SizeClasses(record, sizes, innovations, odd_stride).differ()) return {};

  const SizeClasses classes(record, sizes, innovations, /*stride=*/1);
  const double of_one_level = classes.deviance(1, /*power=*/0);
  double least = of_one_level;
  double best_floor = 1;
  double best_power = 0;
  for (const double power : {kAsCounts, kAsShare}) {
    for (double floor = 1 / kFloorStep; floor > kLeastShare; floor /= kFloorStep) {
      const double deviance = classes.deviance(floor, power);
      if (!(deviance < least)) continue;
      least = deviance;
      best_floor = floor;
      best_power = power;
    }
  }
  const double samples = signal.freedom(0);
  const double gain = kRealsPerScalar<S> * (of_one_level - least) -
                      criterion_penalty(kParameters, samples) - decisive_deviance(samples);
  if (!(gain > 0)) return {};
  const Vector<double> variances = (sizes + best_floor).pow(best_power);
  return {variances / variances.mean(), gain};
}

// That of rounding to the smallest step between neighbours. It is 0 unless the data stands still
// for a whole block, and takes many steps elsewhere, as a square wave does not.
template <class S>
double rounding_variance(const Record<S>& record) {
  constexpr double kFewSteps = 8;
  const auto values = record.data().array();
  const auto steps = (values.tail(record.length - 1) - values.head(record.length - 1)).abs2();
  if (record.length <= NoiseLevels::kLeastBlock || steps.minCoeff() > 0) return 0;
  double least = kInfinity;
  Index run = 0;
  Index longest_run = 0;
  for (Index t = 0; t + 1 < record.length; ++t) {
    if (record.weight(t) == 0 || record.weight(t + 1) == 0) continue;
    run = steps(t) == 0 ? run + 1 : 0;
    longest_run = std::max(longest_run, run);
    if (steps(t) > 0) least = std::min(least, steps(t));
  }
  const bool is_rounded = (values - values(0)).abs2().maxCoeff() > abs2(kFewSteps) * least;
  return longest_run >= NoiseLevels::kLeastBlock && is_rounded ? least / 12 : 0;
}

template <class S>
Vector<S> innovations_of(const Record<S>& record, const S* fitted, const Autoregression<S>& noise) {
  Vector<S> innovations = record.data() - Vector<S>::Map(fitted, record.length);
  if (noise.order() > 0) {
    InnovationFilter<S>(noise, record.length, record.weight_view()).apply(innovations);
  }
  return innovations;
}

}  // namespace

template <class S>
NoiseLevels noise_levels(const Signal<S>& signal, const S* fitted, const Autoregression<S>& noise) {
  const Record<S>& record = signal.records[0];
  if (signal.exact > 0) return {};
  if (noise.order() > 0) return levels_by_blocks(signal, innovations_of(record, fitted, noise));
  return levels_by_blocks(signal, record.data() - Vector<S>::Map(fitted, record.length));
}

template <class S>
NoiseLevels finest_noise_levels(const Signal<S>& signal, const S* fitted,
                                const Autoregression<S>& noise) {
  const Record<S>& record = signal.records[0];
  if (signal.exact > 0) return {};
  Vector<S> innovations = innovations_of(record, fitted, noise);
  const double rounding = rounding_variance(record);
  if (rounding > 0) innovations = (innovations.array().abs2() + rounding).sqrt().template cast<S>();
  const NoiseLevels by_blocks = levels_by_blocks(signal, innovations);
  const NoiseLevels by_size = levels_by_size(signal, fitted, innovations);
  return by_size.gain > by_blocks.gain ? by_size : by_blocks;
}

template <class S>
double quantisation_cost(const Record<S>& record) {
  const double count = record.weights ? map(record.weight_view()).sum() : double(record.length);
  return count * rounding_variance(record);
}

template <class S>
LevelledSignal<S>::LevelledSignal(const Signal<S>& given, const Vector<double>& variances)
    : weights_(variances.cwiseInverse()), signal_({record_like(given.records[0])}) {
  signal_.least_cost = quantisation_cost(signal_.records[0]);
}

// The weights are scaled to at most 1, as the searches expect.
template <class S>
Record<S> LevelledSignal<S>::record_like(const Record<S>& given) {
  for (Index t = 0; t < given.length; ++t) weights_[t] *= given.weight(t);
  weights_ /= weights_.maxCoeff();
  return {given.values, weights_.data(), given.length};
}

template NoiseLevels noise_levels(const Signal<double>&, const double*,
                                  const Autoregression<double>&);
template NoiseLevels noise_levels(const Signal<Complex>&, const Complex*,
                                  const Autoregression<Complex>&);
template NoiseLevels finest_noise_levels(const Signal<double>&, const double*,
                                         const Autoregression<double>&);
template NoiseLevels finest_noise_levels(const Signal<Complex>&, const Complex*,
                                         const Autoregression<Complex>&);
template double quantisation_cost(const Record<double>&);
template double quantisation_cost(const Record<Complex>&);
template class LevelledSignal<double>;
template class LevelledSignal<Complex>;

}  // namespace orthofit
