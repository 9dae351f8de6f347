#include "exponentials/continuous/components.hpp"

#include "base/observations.hpp"
#include "linalg/gram_schmidt.hpp"
#include "linalg/product.hpp"

namespace orthofit {
namespace {

// These many components beyond the columns of the basis make up for the few steps.
constexpr Index kSpareComponents = 3;
constexpr int kSubspaceSteps = 2;
// Straight lines stand in for the samples that a channel lacks and others have, if those are at
// most this share of all. It is empirical.
constexpr double kMostFilledShare = 0.25;

// The channels with one profile of weights, which is their mean, and scaled by their own mean.
std::optional<Channels> with_common_weights(const Channels& channels) {
  Channels common;
  common.is_complex = channels.is_complex;
  const Vector<double> sizes = channels.weights.colwise().mean();
  common.weights = (channels.weights * sizes.cwiseInverse().asDiagonal()).rowwise().mean();
  const Index places = (common.weights.array() > 0).count() * channels.count();
  if (double(channels.observed()) < (1 - kMostFilledShare) * double(places)) return {};
  common.values = channels.values * sizes.cwiseSqrt().asDiagonal();
  for (Index j = 0; j < channels.count(); ++j) {
    for (Index first = 0; first < channels.rows(); first += channels.length()) {
      interpolate_gaps<double>({&common.values(first, j), channels.length()},
                               channels.weights_of(j).segment(first, channels.length()));
    }
  }
  return common;
}

}  // namespace

std::optional<Channels> leading_components(const Channels& channels, Index columns) {
  const Index count = columns + kSpareComponents;
  if (channels.count() <= 2 * count) return {};
  if (!channels.share_weights()) {
    const std::optional<Channels> common = with_common_weights(channels);
    return common ? leading_components(*common, columns) : std::nullopt;
  }
  Channels components;
  components.is_complex = channels.is_complex;
  components.weights = channels.weights;
  Matrix<double>& scores = components.values;
  scores = product(channels.values, Random(/*seed=*/0).uniform<double>(channels.count(), count));
  for (int step = 0; step < kSubspaceSteps; ++step) {
    if (channels.weights.size() > 0) scores.array().colwise() *= channels.weights.col(0).array();
    if (count <= scores.rows()) scores = orthonormalised(std::move(scores));
    scores = product(channels.values, orthonormalised(adjoint_product(channels.values, scores)));
  }
  return components;
}

}  // namespace orthofit
