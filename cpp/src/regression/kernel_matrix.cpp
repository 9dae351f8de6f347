#include "regression/kernel_matrix.hpp"

#include "base/dispatch.hpp"
#include "base/threads.hpp"
#include "kernels/kernel_matrix_table.hpp"
#include "linalg/norms.hpp"
#include "linalg/product.hpp"
#include "optim/losses.hpp"

namespace orthofit {
namespace {

using kernels::kSitesPerPanel;

constexpr Index kDefaultDegree = 3;
// A higher power of any useful base is out of range.
constexpr Index kMostKernelDegree = 100;

// A task has this many points, and takes kPanelsAtOnce panels of sites at a time, so that its
// entries stay in the cache until they are used. Both are empirical choices.
constexpr Index kPointsPerKernelTask = 32;
constexpr Index kPanelsAtOnce = 16;
// An entry costs about this many operations beside those of its coordinates.
constexpr Index kOperationsPerKernelEntry = 4;

// From this many coordinates on, an entry is copied more quickly than it is computed. It is an
// empirical choice.
constexpr Index kLeastMirrored = 16;

// The sites of a model over its width, in panels.
class SitePanels {
 public:
  explicit SitePanels(const KernelModel& model)
      : model_(model), d_(model.dimension()), count_(kernel_sites(model).rows) {
    const MatrixView<const double> sites = kernel_sites(model);
    entries_.assign_zeros(panels() * kSitesPerPanel * d_);
    for (Index i = 0; i < count_; ++i) {
      double* const first =
          &entries_[i / kSitesPerPanel * kSitesPerPanel * d_ + i % kSitesPerPanel];
      for (Index j = 0; j < d_; ++j) first[j * kSitesPerPanel] = sites(i, j) / model.width;
    }
  }

  Index count() const { return count_; }
  Index panels() const { return block_count(count_, kSitesPerPanel); }
  double operations(Index points) const {
    return double(points) * double(count_) * double(d_ + kOperationsPerKernelEntry);
  }

  // The entries for the panels from `first` to `end`, and points that are over the width too.
  void write(const RowMatrix<double>& points, Index first, Index end, double* out,
             Index pitch) const {
    const double* const sites = entries_.data() + first * kSitesPerPanel * d_;
    kernel_table<kernels::KernelMatrixTable>().kernel_rows(
        {d_, model_.degree, points.data(), points.rows(), sites, end - first, out, pitch});
  }

 private:
  const KernelModel& model_;
  const Index d_, count_;
  Buffer<double> entries_;
};

// A model may come from a stored state.
void check_kernel_model(const KernelModel& model) {
  const size_t d = model.dimension();
  const bool has_sites = d > 0 && !model.sites.empty() && model.sites.size() % d == 0;
  const bool has_kernel = model.degree >= 0 && model.degree <= kMostKernelDegree && model.width > 0;
  require(has_sites && has_kernel &&
              model.coefficients.size() == model.sites.size() / d * model.outputs(),
          "the stored model is damaged");
}

// Two points are about sqrt(2) times as far from each other as from their centre. Medians keep
// outliers from counting, unless most points are at the centre.
double usual_distance(MatrixView<const double> X) {
  Vector<double> centre(X.cols);
  for (Index j = 0; j < X.cols; ++j) centre[j] = median_of(X.col(j));
  Vector<double> distances(X.rows);
  for (Index i = 0; i < X.rows; ++i) distances[i] = safe_norm((map(X.row(i)) - centre).eval());
  double distance = median_size(distances);
  if (distance == 0) distance = distances.maxCoeff();
  return distance > 0 ? std::sqrt(2.0) * distance : 1;
}

}  // namespace

void check_kernel_arguments(const char* call, MatrixView<const double> X,
                            const KernelOptions& options, double matrices) {
  require(X.rows > 0 && X.cols > 0, "X is empty: it is ", X.rows, " x ", X.cols);
  const double width = options.width.value_or(1);
  require(width > 0 && width < kInfinity, "width is ", width, "; it must be positive and finite");
  require(!options.degree || options.kind == KernelKind::polynomial,
          "degree is only for the polynomial kernel");
  const Index degree = options.degree.value_or(kDefaultDegree);
  require(degree >= 1 && degree <= kMostKernelDegree, "degree is ", degree,
          "; it must be from 1 to ", kMostKernelDegree);
  constexpr double kCopiesOfSites = 4;
  const double m = double(X.rows);
  require_memory(call, sizeof(double) * m * (matrices * m + kCopiesOfSites * double(X.cols)));
}

KernelModel kernel_on_sites(MatrixView<const double> X, const KernelOptions& options) {
  const bool is_polynomial = options.kind == KernelKind::polynomial;
  KernelModel model;
  model.degree = is_polynomial ? options.degree.value_or(kDefaultDegree) : 0;
  model.width = options.width ? *options.width : usual_distance(X);
  model.origin.resize(X.cols);
  model.sites.resize(X.rows * X.cols);
  for (Index j = 0; j < X.cols; ++j) {
    // A Gaussian is the same from any origin, and most accurate from one among the points.
    if (!is_polynomial) model.origin[j] = median_of(X.col(j));
    if (is_polynomial && !options.width) model.origin[j] = (map(X.col(j)) / double(X.rows)).sum();
    for (Index i = 0; i < X.rows; ++i) model.sites[i * X.cols + j] = X(i, j) - model.origin[j];
  }
  return model;
}

KernelMatrix::KernelMatrix(const KernelModel& model, KernelPart part) {
  const SitePanels sites(model);
  const Index m = sites.count();
  // The extra vector keeps the rows from competing for the sets of the cache.
  const Index pitch = sites.panels() * kSitesPerPanel + kernels::kMaxWidth;
  entries_.resize(m * pitch);
  K = {entries_.data(), m, m, pitch, 1};
  const bool is_mirrored = part == KernelPart::whole && model.dimension() >= kLeastMirrored;
  parallel_for(sites.panels(), sites.operations(m), [&](Index panel) {
    check_interrupt_unless_brief(m * kSitesPerPanel);
    const Index row = panel * kSitesPerPanel;
    const Index rows = std::min(kSitesPerPanel, m - row);
    const RowMatrix<double> points = map(kernel_sites(model).middle_rows(row, rows)) / model.width;
    const Index first = part == KernelPart::upper || is_mirrored ? panel : 0;
    sites.write(points, first, sites.panels(), &K(row, first * kSitesPerPanel), pitch);
    const Index later = m - row - rows;
    if (!is_mirrored || later == 0) return;
    copy_matrix<double>(submatrix(K, row, row + rows, rows, later).transposed(),
                        submatrix(K, row + rows, row, later, rows));
  });
  // No entry is larger than the largest on the diagonal.
  for (Index i = 0; i < m; ++i) {
    require(K(i, i) < std::sqrt(kLargestSafeSquares),
            "the kernel is too large for float64; raise width or lower degree");
  }
}

void compiled::evaluate(const KernelModel& model, MatrixView<const double> X, double* values) {
  check_kernel_model(model);
  const Index d = model.dimension(), k = model.outputs();
  require(X.cols == d, "X has ", X.cols, " columns, but the fit had ", d);
  const SitePanels sites(model);
  const MatrixView<const double> coefficients{model.coefficients.data(), sites.count(), k, k, 1};
  const auto origin = map_array(model.origin.data(), d).transpose();
  const Index tasks = block_count(X.rows, kPointsPerKernelTask);
  parallel_for(tasks, sites.operations(X.rows), [&](Index task) {
    if (task > 0) check_interrupt();
    const Index row = task * kPointsPerKernelTask;
    const MatrixView<const double> rows =
        X.middle_rows(row, std::min(kPointsPerKernelTask, X.rows - row));
    for (Index i = 0; i < rows.rows; ++i) {
      if (!map(rows.row(i)).hasNaN()) require_finite("X", rows.middle_rows(i, 1), row + i);
    }
    const RowMatrix<double> points = (map(rows).rowwise() - origin) / model.width;
    const MatrixView<double> sums{values + row * k, rows.rows, k, k, 1};
    map(sums).rowwise() = map_array(model.offsets.data(), k).transpose();

    const Index pitch =
        std::min(kPanelsAtOnce, sites.panels()) * kSitesPerPanel + kernels::kMaxWidth;
    Buffer<double> entries(rows.rows * pitch);
    for (Index first = 0; first < sites.panels(); first += kPanelsAtOnce) {
      const Index end = std::min(sites.panels(), first + kPanelsAtOnce);
      sites.write(points, first, end, entries.data(), pitch);
      const Index site = first * kSitesPerPanel;
      const Index count = std::min(sites.count(), end * kSitesPerPanel) - site;
      multiply<double>({entries.data(), rows.rows, count, pitch, 1},
                       coefficients.middle_rows(site, count), sums, add_product());
    }
  });
}

}  // namespace orthofit
