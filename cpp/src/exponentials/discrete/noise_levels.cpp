#include "exponentials/discrete/noise_levels.hpp"

#include "base/dispatch.hpp"
#include "exponentials/discrete/quantisation.hpp"
#include "exponentials/discrete/size_levels.hpp"
#include "kernels/elementary_table.hpp"
#include "optim/noise_model.hpp"

namespace orthofit {
namespace {

// Beyond the outer middles the line goes on for half a block, which reaches the end of a record
// that has no gap there.
constexpr double kOverhang = 0.5;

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
    logarithms += block.count * std::log(std::max(block.variance(),
                                                  NoiseLevels::kLeastShare * loudest->variance()));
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
    logarithms.push_back(std::log(std::max(block.variance() / loudest, NoiseLevels::kLeastShare)));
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
template class LevelledSignal<double>;
template class LevelledSignal<Complex>;

}  // namespace orthofit
