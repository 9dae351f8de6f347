#include "systems/modal_system.hpp"

#include "linalg/pivoted_qr.hpp"
#include "linalg/product.hpp"
#include "orthofit/compiled/exponentials.hpp"

namespace orthofit {
namespace {

// Two evaluations of one cost agree to this share, unless the kernel is nearly singular.
constexpr double kSoundCost = 1e-5;

// The outputs of all the records as rows. Short ones end in gaps.
struct OutputRows {
  explicit OutputRows(const std::vector<SystemRecord>& records) {
    const Index p = records[0].y.cols;
    Index length = 0;
    for (const SystemRecord& record : records) length = std::max(length, record.y.rows);
    values.setConstant(p * Index(records.size()), length, kNan);
    weights.setOnes(values.rows(), length);
    for (Index r = 0; r < Index(records.size()); ++r) {
      const SystemRecord& record = records[r];
      values.block(r * p, 0, p, record.y.rows) = map(record.y.transposed());
      if (record.y_weights)
        weights.block(r * p, 0, p, record.y.rows) = map(record.y_weights.transposed());
    }
  }

  RowMatrix<double> values, weights;
};

ExponentialOptions modal_options(const SystemData& data) {
  const IdentifyOptions& given = data.options();
  ExponentialOptions options;
  static_cast<NoiseOptions&>(options) = given;
  options.offset = data.has_offset();
  if (given.poles == PolePolicy::any) options.poles = ExponentialPoles::any;
  if (given.poles == PolePolicy::stable) options.poles = ExponentialPoles::stable;
  return options;
}

// Signal j is shapes.row(j) A^t start. A pair has the two parts of its powers as states.
struct ModalForm {
  ModalForm(const std::vector<ExponentialSummary>& signals, Index states)
      : A(Matrix<double>::Zero(states, states)),
        start(Vector<double>::Zero(states)),
        shapes(Matrix<double>::Zero(Index(signals.size()), states)) {
    Index k = 0;
    for (size_t mode = 0; mode < signals[0].modes.size(); ++mode) {
      const Complex pole = signals[0].poles[k];
      const bool is_pair = pole.imag() != 0;
      start[k] = 1;
      A(k, k) = pole.real();
      if (is_pair) A.block(k, k, 2, 2) << pole.real(), -pole.imag(), pole.imag(), pole.real();
      for (Index j = 0; j < shapes.rows(); ++j) {
        const Complex coefficient = signals[j].model.terms[mode].coefficient;
        shapes(j, k) = coefficient.real();
        if (is_pair) shapes(j, k + 1) = -coefficient.imag();
      }
      k += is_pair ? 2 : 1;
    }
  }

  Matrix<double> A;
  Vector<double> start;
  Matrix<double> shapes;
};

// As IdentifySummary::kernel.
Matrix<double> kernel_of_model(const Dynamics& dynamics, const std::vector<double>& y_offset,
                               bool has_offset) {
  const Index p = dynamics.C.rows();
  const Index n = dynamics.A.rows();
  Matrix<double> image = Matrix<double>::Zero(n + p + has_offset, n + has_offset);
  Matrix<double> block = dynamics.C;
  for (Index row = 0; row <= n; row += p) {
    image.block(row, 0, p, n) = block;
    if (has_offset) image.col(n).segment(row, p) = Vector<double>::Map(y_offset.data(), p);
    block = product(block, dynamics.A);
  }
  if (has_offset) image(n + p, n) = 1;
  return completed_basis(image).rightCols(p).transpose();
}

// Several records of one output differ in their initial states, so theirs is the transposed form.
void write_modal_model(const SystemData& data, const std::vector<ExponentialSummary>& signals,
                       IdentifySummary& summary) {
  const Index p = data.equations().p();
  const Index n = p * data.equations().lag();
  const ModalForm form(signals, n);
  const bool is_transposed = data.records().size() > 1;
  Dynamics dynamics{form.A, form.shapes};
  Matrix<double> starts = form.start;
  if (is_transposed) {
    dynamics = {form.A.transpose(), form.start.transpose()};
    starts = form.shapes.transpose();
  }
  for (const auto& x0 : starts.colwise()) summary.x0.emplace_back(x0.begin(), x0.end());
  StateSpace& model = summary.model;
  model.states = n;
  model.outputs = p;
  model.A = entries_by_rows(dynamics.A);
  model.C = entries_by_rows(dynamics.C);
  for (Index a = 0; a < p; ++a) {
    model.y_offset.push_back(signals[a].offset.real());
    summary.noise.push_back(signals[a].noise);
  }
  summary.has_offset = data.has_offset();
  summary.kernel = entries_by_rows(kernel_of_model(dynamics, model.y_offset, summary.has_offset));
}

}  // namespace

bool has_lost_its_digits(const Estimate& estimate) {
  if (estimate.search().minima.empty()) return true;
  const SystemData& data = estimate.data();
  const double cost = estimate.fit().cost();
  const double misfit = data.misfit(data.nearest_parameters(estimate.fit().kernel()));
  const double energy = data.form().energy;
  return cost > energy || !(std::abs(misfit - cost) <= kSoundCost * (cost + kSoundCost * energy));
}

void prefer_modal_system(const SystemData& data, const std::vector<compiled::Trajectory>& nearest,
                         IdentifySummary& summary) {
  const std::vector<SystemRecord>& records = data.records();
  const Index p = data.equations().p();
  const Index states = p * data.equations().lag();
  if (records.size() > 1 && (p > 1 || data.has_offset())) return;
  OutputRows rows(records);
  const auto observed =
      (rows.weights.array() > 0 && rows.values.array().isFinite()).rowwise().count();
  if (observed.minCoeff() <= 2 * states) return;

  std::vector<ExponentialSummary> signals(rows.values.rows());
  const auto keep = [&](Index j, const ExponentialSummary& signal) { signals[j] = signal; };
  RowMatrix<double> fitted(rows.values.rows(), rows.values.cols());
  IdentifySummary modal;
  static_cast<IterationSummary&>(modal) = compiled::fit_shared_exponentials<double>(
      view(rows.values), view(rows.weights), states, modal_options(data), {}, fitted.data(), keep);
  if (!modal.ok() || (summary.ok() && summary.cost <= modal.cost)) return;

  write_modal_model(data, signals, modal);
  for (Index r = 0; r < Index(records.size()); ++r) {
    const Index length = records[r].y.rows;
    RowMatrix<double>::Map(nearest[r].y, length, p) = fitted.block(r * p, 0, p, length).transpose();
  }
  summary = std::move(modal);
}

}  // namespace orthofit
