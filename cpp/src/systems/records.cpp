#include "systems/records.hpp"

#include <numeric>
#include <utility>

#include "structured/starts.hpp"

namespace orthofit {
namespace {

constexpr Index kMaxStates = 200;

// One column of a record.
struct Samples {
  Samples(const SystemRecord& record, bool is_input, Index column)
      : values((is_input ? record.u : record.y).col(column)) {
    if (const auto given = is_input ? record.u_weights : record.y_weights)
      weights = given.col(column);
  }
  // 0 for a gap.
  double weight(Index t) const { return std::isnan(values[t]) ? 0 : weights ? weights[t] : 1; }

  VectorView<const double> values, weights;
};

void check_entries(const std::string& name, MatrixView<const double> values,
                   MatrixView<const double> weights) {
  require(!weights || (weights.rows == values.rows && weights.cols == values.cols),
          "the weights of ", name, " must be ", values.rows, " x ", values.cols);
  for (Index t = 0; t < values.rows; ++t) {
    for (Index j = 0; j < values.cols; ++j) {
      const double weight = weights ? weights(t, j) : 1;
      require(weight >= 0, "the weight of ", name, '[', t, ", ", j, "] is ", weight,
              "; weights must not be negative or NaN");
      require(weight == 0 || !std::isinf(values(t, j)), name, '[', t, ", ", j,
              "] is infinite; use NaN for a missing value");
    }
  }
}

}  // namespace

void SystemData::check() const {
  check_options(options_);
  require(p_ > 0, "y has no columns");
  require(lag_ >= (m_ == 0 || !options_.feedthrough), "lag is ", lag_,
          "; it must be at least 1, or 0 for a model of feedthrough alone");
  require(lag_ <= kMaxStates / p_, "lag is ", lag_,
          "; lag times the number of outputs must be at most ", kMaxStates);
  const std::vector<Index>& delay = options_.delay;
  require(delay.size() <= 1 || Index(delay.size()) == m_, "delay has ", delay.size(),
          " entries, but u has ", m_, " columns");
  for (const Index samples : delay)
    require(samples >= 0, "delay is ", samples, "; it must not be negative");
  Index equations = 0;
  for (size_t r = 0; r < records_.size(); ++r) {
    const SystemRecord& record = records_[r];
    const std::string which = records_.size() > 1 ? concat('[', r, ']') : "";
    require(record.u.rows == record.y.rows, "u", which, " has ", record.u.rows, " samples, but y",
            which, " has ", record.y.rows);
    require(record.u.cols == m_ && record.y.cols == p_, "record ", r, " has ", record.u.cols,
            " inputs and ", record.y.cols, " outputs, but the first has ", m_, " and ", p_);
    require(record.y.rows > lag_, "y", which, " has ", record.y.rows, " samples, too few for lag ",
            lag_);
    check_entries("u" + which, record.u, record.u_weights);
    check_entries("y" + which, record.y, record.y_weights);
    equations += record.y.rows - lag_;
  }
  const Index unknowns = lag_ * p_ + m_ * (lag_ + options_.feedthrough) + options_.offset;
  require(equations >= unknowns, "lag is ", lag_, ", too high for the data: each output has ",
          unknowns, " coefficients and only ", equations, " equations");
  require_memory("the Jacobian's triangle", 64 * abs2(double(unknowns) * double(p_)));
}

void SystemData::list_channels() {
  for (Index c = 0; c < m_ + p_; ++c) {
    const bool is_input = c < m_;
    const Index delay =
        is_input && !options_.delay.empty() ? options_.delay[c % options_.delay.size()] : 0;
    Channel channel{is_input, is_input ? c : c - m_, is_input ? c : c + options_.offset, delay, 0};
    Index count = 0;
    for (const SystemRecord& record : records_) {
      const Samples samples(record, is_input, channel.column);
      for (Index t = 0; t < record.y.rows - delay; ++t) {
        if (samples.weight(t) > 0)
          channel.centre += (samples.values[t] - channel.centre) / double(++count);
      }
    }
    require(count > 0, "column ", channel.column, " of ", is_input ? "u" : "y",
            " is missing throughout", delay ? ", or delayed past the end" : "");
    if (!options_.offset) channel.centre = 0;
    channels_.push_back(channel);
  }
}

Structure SystemData::structure() const {
  std::vector<Index> heights(m_, lag_ + options_.feedthrough), widths;
  if (options_.offset) heights.push_back(1);
  heights.insert(heights.end(), p_, lag_ + 1);
  for (const SystemRecord& record : records_) widths.push_back(record.y.rows - lag_);
  return MosaicHankel(heights, widths);
}

void SystemData::fill(Vector<double>& p, Vector<double>& weights) {
  weights.fill(kInfinity);
  p.setZero();
  for (size_t r = 0; r < records_.size(); ++r) {
    for (const Channel& channel : channels_) {
      const Samples samples(records_[r], channel.is_input, channel.column);
      const Mosaic::Series& series = mosaic_.series[r][channel.in_mosaic];
      const bool exact = channel.is_input && options_.errors == Errors::output;
      for (Index t = 0, k = series.first; t < series.length; ++t, ++k) {
        const double weight = t < channel.delay ? kInfinity : samples.weight(t - channel.delay);
        p[k] = (t < channel.delay || weight == 0 ? 0 : samples.values[t - channel.delay]) -
               channel.centre;
        weights[k] = exact && weight > 0 ? kInfinity : weight;
      }
    }
  }
  const auto unit_of = [&](const Channel& channel) {
    double largest = 0;
    for (const auto& record : mosaic_.series)
      largest =
          std::max(largest, map(record[channel.in_mosaic].in(p.data())).cwiseAbs().maxCoeff());
    return 1 / unit_scale(largest);
  };
  for (Index c = 0; c < m_ && options_.errors == Errors::output; ++c) {
    channels_[c].gain =
        std::clamp(unit_of(channels_.back()) / unit_of(channels_[c]), 0x1p-1000, 0x1p1000);
    for (const auto& record : mosaic_.series) map(record[c].in(p.data())) *= channels_[c].gain;
  }
  // The "ones" are as large as the data, whatever its units.
  const double size = 1 / unit_scale(p.cwiseAbs().maxCoeff());
  for (size_t r = 0; options_.offset && r < records_.size(); ++r)
    map(mosaic_.series[r][m_].in(p.data())).fill(size);
}

// Where the outputs are missing too, nothing else would determine such an input.
void SystemData::anchor_missing_inputs(StructuredData<double>& data) const {
  const Mosaic::Series& first = mosaic_.series[0][channels_.back().in_mosaic];
  for (Index c = 0; c < m_ && data.weights.size(); ++c) {
    for (const auto& record : mosaic_.series) {
      const auto values = data.values.segment(record[c].first, record[c].length);
      const double usual = weighted_squares(data.values.segment(first.first, first.length),
                                            data.weights.segment(first.first, first.length)) /
                           double(first.length);
      const double ratio = usual / (values.squaredNorm() / double(values.size()));
      data.anchor_missing(record[c].first, record[c].length,
                          ratio > 0 && is_finite(ratio) ? ratio : 1);
    }
  }
}

// Where too few entries are free to meet the equations, only the right model can.
void SystemData::pin_exact_outputs(StructuredData<double>& data) const {
  pin_scattered(data);
  if (count_free(data.layout, data.weights_or_null()) >= p_ * data.layout.cols) return;
  for (const auto& record : mosaic_.series) {
    for (Index k = record[channels_[m_].in_mosaic].first;
         k < record.back().first + record.back().length; ++k) {
      if (data.weights[k] == kInfinity) data.pin(k);
    }
  }
}

SystemData::SystemData(const std::vector<SystemRecord>& records, Index lag,
                       const IdentifyOptions& options)
    : records_(records),
      options_(options),
      lag_(lag),
      m_(records.at(0).u.cols),
      p_(records[0].y.cols) {
  check();
  list_channels();
  const Structure blocks = structure();
  Index length = 0, row = 0;
  for (const Index height : blocks.rows) {
    std::vector<Index>& rows = mosaic_.rows.emplace_back(height);
    std::iota(rows.begin(), rows.end(), std::exchange(row, row + height));
  }
  for (const Index width : blocks.cols) {
    mosaic_.series.emplace_back();
    for (const Index height : blocks.rows) {
      mosaic_.series.back().push_back({length, 1, width + height - 1});
      length += width + height - 1;
    }
  }
  require_memory("the records", 150.0 * double(length));
  Vector<double> p(length), weights(length);
  fill(p, weights);
  observations_.emplace("the data", vector_view(p), vector_view(weights));
  StructuredData<double> data(Layout<double>(blocks, length), *observations_);
  interpolate_series(mosaic_, data);
  anchor_missing_inputs(data);
  pin_exact_outputs(data);
  equilibrate(data);
  form_.emplace(std::move(data), p_);
  std::vector<Index> outputs(p_);
  std::iota(outputs.begin(), outputs.end(), m_ + options.offset);
  equations_.emplace(*form_, mosaic_, outputs);
}

bool SystemData::meets_exact_entries(const Matrix<double>& R) const {
  if (form_->data.pins.empty()) return true;
  Projector<double> projector(*form_);
  projector.evaluate(R);
  return form_->data.meets_pins(projector.approx());
}

// A row of the form is scale (sample - centre) / unit, and the common 1 / unit does not matter.
Matrix<double> SystemData::basis_change(bool inverse) const {
  const Index q = m_ + p_, width = q * (lag_ + 1) + options_.offset;
  Matrix<double> to_callers = Matrix<double>::Zero(form_->rows(), width),
                 to_own = to_callers.transpose();
  const Index ones = options_.offset ? mosaic_.rows[m_][0] : 0;
  const double one = options_.offset
                         ? equations_->scale(m_) * form_->data.values[mosaic_.series[0][m_].first] *
                               observations_->unit
                         : 0;
  if (options_.offset) to_callers(ones, width - 1) = one, to_own(width - 1, ones) = 1 / one;
  for (Index c = 0; c < q; ++c) {
    const Channel& channel = channels_[c];
    for (Index shift = 0; shift < mosaic_.height(channel.in_mosaic); ++shift) {
      const Index row = mosaic_.rows[channel.in_mosaic][shift], column = shift * q + c;
      const double scale = channel.gain * equations_->scale(channel.in_mosaic, shift);
      to_callers(row, column) = scale, to_own(column, row) = 1 / scale;
      if (options_.offset)
        to_callers(row, width - 1) = -scale * channel.centre,
                                to_own(column, ones) = channel.centre / one;
    }
  }
  return inverse ? to_own : to_callers;
}

Matrix<double> SystemData::callers_kernel(const Matrix<double>& R) const {
  return completed_rows(product(R, basis_change(false))).topRows(p_);
}

Matrix<double> SystemData::own_kernel(MatrixView<const double> given) const {
  const Matrix<double> change = basis_change(true);
  require(given.rows == p_ && given.cols == change.rows(), "init is ", given.rows, " x ",
          given.cols, "; a kernel of this model is ", p_, " x ", change.rows());
  require_finite("init", given);
  return product(map(given), change);
}

StateSpace SystemData::model(const Matrix<double>& R) const {
  const Index q = m_ + p_, n = lag_ * p_;
  const Matrix<double> K = product(R, basis_change(false));
  const Matrix<double> monic = solve_square(K.middleCols(lag_ * q + m_, p_), K);
  Matrix<double> M(p_, n), at_one = Matrix<double>::Identity(p_, p_), B(n, m_);
  const Matrix<double> D = Matrix<double>::Zero(p_, m_) - monic.middleCols(lag_ * q, m_);
  for (Index shift = 0; shift < lag_; ++shift) {
    at_one += M.middleCols(shift * p_, p_) = monic.middleCols(shift * q + m_, p_);
    B.middleRows(n - (shift + 1) * p_, p_) =
        -monic.middleCols(shift * q, m_) - product(M.middleCols(shift * p_, p_), D);
  }
  const auto by_rows = [](const RowMatrix<double>& matrix) {
    return std::vector<double>(matrix.data(), matrix.data() + matrix.size());
  };
  const Dynamics dynamics = observer_form(M);
  StateSpace model{n,          m_,
                   p_,         by_rows(dynamics.A),
                   by_rows(B), by_rows(dynamics.C),
                   by_rows(D), std::vector<double>(p_),
                   {}};
  if (options_.offset) model.y_offset = by_rows(solve_square(at_one, -monic.rightCols(1)));
  for (Index c = 0; c < m_; ++c) model.delay.push_back(channels_[c].delay);
  return model;
}

double SystemData::write_nearest(const Matrix<double>& R,
                                 const std::vector<compiled::Trajectory>& nearest) const {
  Projector<double> projector(*form_);
  projector.evaluate(R);
  const Vector<double> approx = projector.refined_approx();
  for (size_t r = 0; r < records_.size(); ++r) {
    for (const Channel& channel : channels_) {
      const Samples samples(records_[r], channel.is_input, channel.column);
      const Mosaic::Series& series = mosaic_.series[r][channel.in_mosaic];
      const VectorView<double> target{
          (channel.is_input ? nearest[r].u : nearest[r].y) + channel.column, samples.values.size,
          channel.is_input ? m_ : p_};
      for (Index t = 0; t < target.size; ++t) {
        // The last inputs may come too late to reach the outputs. They stay, or fill their gaps.
        const Index k = series.first + t + channel.delay;
        const bool is_fitted =
            channel.delay < series.length - t && observations_->weight(k) < kInfinity;
        target[t] = is_fitted ? approx[k] * observations_->unit / channel.gain + channel.centre
                    : samples.weight(t) > 0 ? samples.values[t]
                    : t > 0                 ? target[t - 1]
                                            : 0;
      }
    }
  }
  return observations_->misfit(approx.data()) * cost_unit() * cost_unit();
}

}  // namespace orthofit
