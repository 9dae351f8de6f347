// The caller's records as the parameters of a mosaic Hankel matrix, and the way back.
//
// The records have m inputs and p outputs. They are trajectories of one system of this lag if the
// mosaic has a kernel of p rows, which are the difference equations of the system.
//
// Each record is a block column: its delayed inputs, a row of ones if there is an offset, and its
// outputs. Each block has lag + 1 rows. Without feedthrough the inputs have one row fewer, and
// their last sample is left out. system_data.cpp builds the mosaic, and model.cpp has the way back.
#pragma once

#include "base/weights.hpp"
#include "orthofit/compiled/systems.hpp"
#include "structured/search/difference_equations.hpp"

namespace orthofit {

class SystemData {
 public:
  // The arguments must be valid, and must outlive it.
  SystemData(const std::vector<SystemRecord>& records, Index lag, const IdentifyOptions& options);

  const std::vector<SystemRecord>& records() const { return records_; }
  const DifferenceEquations& equations() const { return *equations_; }
  const KernelForm<double>& form() const { return *form_; }
  Index inputs() const { return m_; }
  bool has_offset() const { return options_.offset; }
  // Whether the inputs have gaps, and repeat themselves or each other apart from those.
  bool has_redundant_gaps() const { return has_redundant_gaps_; }
  // The size of each input and then each output, in the caller's units.
  Vector<double> channel_sizes() const;
  // The weights of the form's parameters: 0 in a gap, and empty for ones.
  const Vector<double>& given_weights() const { return observations_->weights; }
  double cost_unit() const { return observations_->cost_unit(); }
  // Missing inputs have a tiny weight, which keeps them near their guesses where nothing else
  // determines them. This is what it would cost if they moved by their own size.
  double anchor_cost() const { return anchor_cost_; }
  bool meets_exact_entries(const Matrix<double>& R) const;

  // A kernel of the form times this matrix is a kernel as IdentifySummary has it.
  Matrix<double> to_callers_basis() const;
  // That product, with orthonormal rows.
  Matrix<double> callers_kernel(const Matrix<double>& R) const;
  // The reverse, for the option `init`, which it checks.
  Matrix<double> own_kernel(MatrixView<const double> given) const;
  // Its entries are not finite if the kernel is not that of a causal system.
  StateSpace model(const Matrix<double>& R) const;
  // The form's parameters that are nearest to the data and obey R.
  Vector<double> nearest_parameters(const Matrix<double>& R) const;
  // Their cost, in the form's units.
  double misfit(const Vector<double>& approx) const { return observations_->misfit(approx.data()); }
  // Writes them as trajectories and returns their cost, in the caller's units.
  double write_nearest(const Vector<double>& approx,
                       const std::vector<compiled::Trajectory>& nearest) const;

 private:
  // A column of the caller's u or y. Its parameters are gain * (sample - centre).
  struct Channel {
    bool is_input = false;
    Index column = 0;     // of u or y
    Index in_mosaic = 0;  // its block row
    Index delay = 0;
    double centre = 0;         // the mean if there is an offset, which makes up for it
    double gain = 1;           // it brings an exact input to the size of the outputs
    double least = kInfinity;  // of its samples
    double most = -kInfinity;
    bool is_exact = false;
  };

  // One channel of one record, as the caller gave it.
  struct Samples {
    Samples(const SystemRecord& record, const Channel& channel);

    // It is 0 in a gap.
    double weight(Index t) const {
      if (std::isnan(values[t])) return 0;
      return weight_of(weights, t);
    }

    VectorView<const double> values, weights;
  };

  // The block row of the ones, if there is an offset.
  Index ones_channel() const { return m_; }
  Index first_output_channel() const { return options_.offset ? m_ + 1 : m_; }

  // The steps of the construction, in their order. `values` are the parameters of the mosaic.
  void list_channels();
  void measure(Channel& channel) const;
  Structure structure() const;
  void gather(Vector<double>& values, Vector<double>& weights) const;
  bool complete_recurrent_inputs(Vector<double>& values, Vector<double>& weights) const;
  void choose_exact_inputs(Vector<double>& values, Vector<double>& weights);
  void balance(Vector<double>& values);
  void anchor_missing_inputs(StructuredData<double>& data);
  void weight_exact_outputs(StructuredData<double>& data) const;

  // The factor from a centred sample at this shift to its row of the form.
  double row_scale(const Channel& channel, Index shift) const;
  // The entries of the row of ones, in the same units.
  double size_of_ones() const;
  Index callers_width() const;
  Matrix<double> from_callers_basis() const;
  void write_channel(const Vector<double>& approx, Index record, const Channel& channel,
                     VectorView<double> target) const;

  const std::vector<SystemRecord>& records_;
  const IdentifyOptions& options_;
  const Index lag_, m_, p_;
  std::vector<Channel> channels_;  // the inputs, and then the outputs
  Mosaic mosaic_;
  bool has_redundant_gaps_ = false;
  double anchor_cost_ = 0;
  // These are optional only because they are built last.
  std::optional<Observations<double>> observations_;
  std::optional<KernelForm<double>> form_;
  std::optional<DifferenceEquations> equations_;
};

// The rows of each input's block.
inline Index input_height(Index lag, const IdentifyOptions& options) {
  return options.feedthrough ? lag + 1 : lag;
}

}  // namespace orthofit
