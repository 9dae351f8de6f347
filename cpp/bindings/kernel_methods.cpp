// Kernel regression and kernel PCA. Pickles store a model as a dict, so the names of its fields are
// part of the stored format.
#include "common/linear.hpp"
#include "orthofit/compiled/kernel_pca.hpp"
#include "orthofit/compiled/kernel_regression.hpp"
#include "topics.hpp"

namespace orthofit::bindings {

void describe(Fields& fields, KernelOptions& options) {
  fields.option("kind", options.kind);
  fields.option("width", options.width);
  fields.option("degree", options.degree);
}

void describe(Fields& fields, KernelRegressionOptions& options) {
  fields.include<KernelOptions>(options);
  fields.option("smoothing", options.smoothing);
  fields.option("weights", options.weights);
}

void describe(Fields& fields, KernelModel& model) {
  fields.add("degree", model.degree);
  fields.add("width", model.width);
  fields.add("origin", model.origin);
  fields.add("sites", model.sites);
  fields.add("coefficients", model.coefficients);
  fields.add("offsets", model.offsets);
}

void describe(Fields& fields, KernelPcaSummary& summary) {
  fields.add("P", summary.P);
  fields.add("singular_values", summary.singular_values);
  fields.add("width", summary.model.width);
  fields.add("unique", summary.unique);
  fields.add("_model", summary.model);
}

namespace {

struct KernelRegressionFit {
  KernelRegressionSummary summary;
  Array<double> residuals;
  PerSide rss;

  void describe(Fields& fields) {
    fields.add("width", summary.model.width);
    fields.add("smoothing", summary.smoothing);
    fields.add("rss", rss);
    fields.add("residuals", residuals);
    fields.add("_model", summary.model);
  }
};

KernelRegressionFit kernel_regression(MatrixView<const double> X, const RightSides<double>& y,
                                      const KernelRegressionOptions& options) {
  KernelRegressionFit fit;
  fit.residuals = y.sides.array<double>(y.rows);
  fit.rss.allocate(y.sides);
  fit.summary = compute([&] {
    return compiled::kernel_regression(X, y, options, fit.residuals.data(), fit.rss.data());
  });
  raise_unless_ok(fit.summary);
  return fit;
}

KernelPcaSummary kernel_pca(MatrixView<const double> X, Index rank, const KernelOptions& options) {
  return compute([&] { return compiled::kernel_pca(X, rank, options); });
}

Array<double> evaluate_kernel(const KernelModel& model, MatrixView<const double> X) {
  Array<double> values = Array<double>::empty({X.rows, model.outputs()});
  const double operations = double(X.rows) * double(model.sites.size() + model.coefficients.size());
  compute(operations, [&] { compiled::evaluate(model, X, values.data()); });
  return values;
}

}  // namespace

void bind_kernel_methods(Scope& module) {
  module.define_enum<KernelKind>(
      "KernelKind", {{"gaussian", KernelKind::gaussian}, {"polynomial", KernelKind::polynomial}});
  module.declare_keywords<KernelOptions>();
  module.define("kernel_regression", {"X", "y"}, kernel_regression);
  module.define("kernel_pca", {"X", "rank"}, kernel_pca);
  module.define("evaluate_kernel", {"model", "X"}, evaluate_kernel);
}

}  // namespace orthofit::bindings
