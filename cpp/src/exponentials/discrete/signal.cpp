#include "exponentials/discrete/signal.hpp"

#include "linalg/fft.hpp"

namespace orthofit {
namespace {

// The weights of a long record are summed in at most this many blocks, which bounds the size of
// their transform.
constexpr Index kMostBlocks = 4096;
// Blocks could hide short bursts of samples. So there are none if kSparseRatio * observed < length.
constexpr Index kSparseRatio = 4;
// The transform has this many frequencies in each resolution cell, so that one of them is near the
// top of every lobe.
constexpr Index kWindowOversampling = 4;

Eigen::ArrayXd block_sums(const double* weights, Index length, Index block) {
  Eigen::ArrayXd sums(length / block);
  for (Index i = 0; i < sums.size(); ++i) {
    const Eigen::Map<const Eigen::ArrayXd> members(weights + i * block, block);
    sums[i] = members.min(kHeaviestNoisySample).sum();
  }
  return sums;
}

// The largest modulus of the transform outside its main lobe, relative to that at frequency 0.
double highest_side_lobe(const Eigen::ArrayXd& window) {
  Fft fft(kWindowOversampling * window.size());
  fft.transform(window);
  const Eigen::ArrayXd power = (fft.re().square() + fft.im().square()).head(fft.size() / 2 + 1);
  // The main lobe ends where the power stops falling.
  const auto trough = std::is_sorted_until(power.begin(), power.end(), std::greater<>());
  if (trough == power.end() || power[0] == 0) return 0;
  return std::sqrt(*std::max_element(trough, power.end()) / power[0]);
}

template <class S>
double side_lobe_of(const Signal<S>& signal) {
  if (!signal.has_weights()) return 0;
  const Record<S>& record = signal.records[0];
  const bool is_sparse = kSparseRatio * signal.observed < record.length;
  const Index block = is_sparse ? 1 : 1 + (record.length - 1) / kMostBlocks;
  return highest_side_lobe(block_sums(record.weights, record.length, block));
}

template <class S>
Record<S> record_of(const Observations<S>& data) {
  Record<S> record = unweighted_record(data.values.data(), data.size());
  if (data.weights.size() > 0) record.weights = data.weights.data();
  return record;
}

}  // namespace

template <class S>
Signal<S>::Signal(std::vector<Record<S>> parts) : records(std::move(parts)) {
  for (const Record<S>& record : records) {
    length = std::max(length, record.length);
    count_samples(record);
  }
}

template <class S>
Signal<S>::Signal(const Observations<S>& data) : Signal(std::vector<Record<S>>{record_of(data)}) {}

template <class S>
void Signal<S>::count_samples(const Record<S>& record) {
  if (!record.weights) {
    observed += record.length;
    energy += record.data().squaredNorm();
    return;
  }
  const Eigen::Map<const Eigen::ArrayXd> weights(record.weights, record.length);
  observed += (weights > 0).count();
  exact += (weights == kInfinity).count();
  energy += (weights.min(kHeaviestNoisySample) * record.data().array().abs2()).sum();
}

template <class S>
Signal<S> Signal<S>::head(Index count) const {
  std::vector<Record<S>> parts = records;
  for (Record<S>& record : parts) record.length = std::min(record.length, count);
  Signal result(std::move(parts));
  result.stiffness = stiffness;
  return result;
}

template <class S>
double Signal<S>::freedom(Index order) const {
  const Index amplitudes = order * Index(records.size());
  return double((observed - order - amplitudes) * kRealsPerScalar<S>);
}

template <class S>
double Signal<S>::side_lobe() const {
  if (!side_lobe_) side_lobe_ = side_lobe_of(*this);
  return *side_lobe_;
}

template struct Signal<double>;
template struct Signal<Complex>;

}  // namespace orthofit
