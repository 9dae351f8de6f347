#include "regression/kernel_width.hpp"

#include "base/orders.hpp"
#include "base/random.hpp"
#include "optim/losses.hpp"

namespace orthofit {
namespace {

// The scan starts at this times the usual distance, where the fit is nearly a low polynomial. A
// Gaussian's ends at kNarrowest times the distance between neighbours, where it is nearly the
// nearest one's value. A polynomial's ends at kNarrowestPolynomial times the usual distance, where
// its highest power has taken over.
constexpr double kWidest = 8;
constexpr double kNarrowest = 1.0 / 3;
constexpr double kNarrowestPolynomial = 1.0 / 4;
// It also ends once the error is this many times the lowest, or after so many halvings.
constexpr double kHopelessError = 2;
constexpr int kMostHalvings = 24;

// A narrower width must lower the error by the share kNeededGain / m, as Akaike's criterion asks of
// a further parameter.
constexpr double kNeededGain = 2;

// The scan costs O(m^3) for each width, so it takes at most this many rows.
constexpr Index kMostScannedRows = 1000;
// Neighbouring rows show finer detail than scattered ones can. Their width is tried on all the rows
// only if it is narrower by more than this factor.
constexpr double kDistinctWidths = 2;

// The distance between neighbours is the median over this many rows.
constexpr Index kProbedRows = 63;

Vector<double> distances_from(MatrixView<const double> sites, Index row) {
  return (map(sites).rowwise() - map(sites.row(row)).transpose()).rowwise().stableNorm();
}

// Infinite if all the sites coincide.
double neighbour_distance(MatrixView<const double> sites) {
  Vector<double> nearest(std::min(kProbedRows, sites.rows));
  for (Index i = 0; i < nearest.size(); ++i) {
    const Vector<double> distances = distances_from(sites, i * sites.rows / nearest.size());
    nearest[i] = (distances.array() > 0).select(distances, kInfinity).minCoeff();
  }
  return median_of(vector_view(nearest));
}

class WidthScan {
 public:
  WidthScan(KernelData data, std::optional<double> smoothing)
      : data_(std::move(data)), smoothing_(smoothing), usual_distance_(data_.model.width) {}

  KernelTuning at(double width) {
    data_.model.width = width;
    const KernelSpectrum spectrum(data_, width <= widest_of_high_rank_);
    if (spectrum.has_high_rank()) widest_of_high_rank_ = std::max(widest_of_high_rank_, width);
    const double smoothing = smoothing_ ? *smoothing_ : spectrum.best_smoothing();
    return {width, smoothing, spectrum.validation_error(smoothing)};
  }

  KernelTuning run() {
    const double narrowest = data_.model.degree > 0
                                 ? kNarrowestPolynomial * usual_distance_
                                 : kNarrowest * neighbour_distance(kernel_sites(data_.model));
    const double needed_gain = 1 + kNeededGain / double(data_.y.rows());
    std::vector<KernelTuning> scan{at(kWidest * usual_distance_)};
    size_t best = 0;
    while (scan.back().width / 2 >= narrowest && scan.size() <= kMostHalvings) {
      scan.push_back(at(scan.back().width / 2));
      if (scan.back().error * needed_gain < scan[best].error) best = scan.size() - 1;
      if (scan.back().error >= kHopelessError * scan[best].error) break;
    }
    if (best == 0 || best + 1 == scan.size()) return scan[best];
    return refined(scan[best - 1], scan[best], scan[best + 1]);
  }

 private:
  // By the parabola through three points of log(error) against log(width).
  KernelTuning refined(const KernelTuning& wider, const KernelTuning& middle,
                       const KernelTuning& narrower) {
    const double rise = std::log(wider.error / middle.error);
    const double fall = std::log(narrower.error / middle.error);
    if (!(rise > 0 && fall > 0 && is_finite(rise + fall))) return middle;
    const KernelTuning vertex = at(middle.width * std::exp2((fall - rise) / (2 * (fall + rise))));
    return vertex.error < middle.error ? vertex : middle;
  }

  KernelData data_;
  const std::optional<double> smoothing_;
  const double usual_distance_;
  double widest_of_high_rank_ = 0;
};

std::vector<Index> rows_near_origin(MatrixView<const double> sites) {
  const Vector<double> distances = map(sites).rowwise().stableNorm();
  std::vector<Index> rows = order_by(sites.rows, [&](Index i) { return distances[i]; });
  rows.resize(kMostScannedRows);
  return rows;
}

}  // namespace

KernelTuning tune_smoothing(const KernelData& data, std::optional<double> smoothing) {
  return WidthScan(data, smoothing).at(data.model.width);
}

KernelTuning tune_width(const KernelData& data, std::optional<double> smoothing) {
  const MatrixView<const double> sites = kernel_sites(data.model);
  WidthScan all(data, smoothing);
  if (sites.rows <= kMostScannedRows) return all.run();
  const auto width_for = [&](const std::vector<Index>& rows) {
    return WidthScan(data.subset(rows), smoothing).run().width;
  };
  const KernelTuning coarse = all.at(width_for(Random(0).choice(sites.rows, kMostScannedRows)));
  if (data.model.degree > 0) return coarse;
  const double fine_width = width_for(rows_near_origin(sites));
  if (fine_width * kDistinctWidths > coarse.width) return coarse;
  const KernelTuning fine = all.at(fine_width);
  return fine.error < coarse.error ? fine : coarse;
}

}  // namespace orthofit
