#include "exponentials/discrete/size_levels.hpp"

#include "optim/noise_model.hpp"

namespace orthofit {
namespace {

// Samples are sorted into octaves of the square of the fit, which reach down to kLeastShare.
constexpr int kOctaves = 41;
// The samples above or below some size show a variance only if there are this many.
constexpr double kLeastSized = 4;
// A long record is first judged by about this many of its samples.
constexpr Index kScreenedSamples = 512;

// The squared innovations, by the size of the fit at their samples.
class SizeClasses {
 public:
  // `sizes` are the squares of the fit over the largest of them.
  template <class S>
  SizeClasses(const Record<S>& record, const Eigen::ArrayXd& sizes, const Vector<S>& innovations,
              Index stride) {
    for (Index t = 0; t < record.length; t += stride) {
      if (record.weight(t) == 0) continue;
      const int octave =
          std::clamp(-std::ilogb(std::max(NoiseLevels::kLeastShare, sizes[t])), 0, kOctaves - 1);
      counts_[octave] += 1;
      sizes_[octave] += sizes[t];
      squares_[octave] += record.weight(t) * abs2(innovations[t]);
    }
    sizes_ /= counts_.max(1.0);
  }

  // Whether the samples above some size are more than harmlessly noisier than the rest.
  bool differ() const {
    for (int split = 1; split < kOctaves; ++split) {
      const double above = counts_.head(split).sum();
      const double below = counts_.tail(kOctaves - split).sum();
      if (counts_[split] == 0 || std::min(above, below) < kLeastSized) continue;
      const double loud = squares_.head(split).sum() / above;
      const double quiet = squares_.tail(kOctaves - split).sum() / below;
      if (loud > NoiseLevels::kHarmlessRatio * quiet) return true;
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

}  // namespace

template <class S>
NoiseLevels levels_by_size(const Signal<S>& signal, const S* fitted, const Vector<S>& innovations) {
  constexpr double kAsCounts = 0.5, kAsShare = 1;  // powers of the square of the fit
  constexpr double kFloorStep = 8;                 // between the floors that are tried
  constexpr double kParameters = 2;                // the floor and the power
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
    for (double floor = 1 / kFloorStep; floor > NoiseLevels::kLeastShare; floor /= kFloorStep) {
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

template NoiseLevels levels_by_size(const Signal<double>&, const double*, const Vector<double>&);
template NoiseLevels levels_by_size(const Signal<Complex>&, const Complex*, const Vector<Complex>&);

}  // namespace orthofit
