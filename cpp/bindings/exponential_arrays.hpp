// Models of exponentials as NumPy arrays, for one signal and for a stack.
#pragma once

#include <limits>
#include <mutex>

#include "common/noise.hpp"
#include "common/solving.hpp"
#include "orthofit/compiled/exponentials.hpp"

namespace orthofit::bindings {
namespace {

constexpr double kAbsent = std::numeric_limits<double>::quiet_NaN();

void set_scalar(double& entry, Complex value) { entry = value.real(); }
void set_scalar(Complex& entry, Complex value) { entry = value; }

// ---- The terms of a model are the rows of a table, which pickles store.

enum TermColumn {
  kPoleReal,
  kPoleImag,
  kCoefficientReal,
  kCoefficientImag,
  kPower,
  kFlags,
  kTermColumns,
};

// Bit i of the column kFlags is entry i of these.
constexpr bool ExponentialTerm::* kTermFlags[] = {
    &ExponentialTerm::backward, &ExponentialTerm::is_logarithm, &ExponentialTerm::has_known_damping,
    &ExponentialTerm::has_known_frequency, &ExponentialTerm::is_offset};

// This fills the rows after a model's last term. No term has a negative power.
constexpr double kNoTerm = -1;

void store_term(const ExponentialTerm& term, double* row) {
  row[kPoleReal] = term.pole.real();
  row[kPoleImag] = term.pole.imag();
  row[kCoefficientReal] = term.coefficient.real();
  row[kCoefficientImag] = term.coefficient.imag();
  row[kPower] = double(term.power);
  unsigned flags = 0;
  for (size_t i = 0; i < std::size(kTermFlags); ++i) flags |= unsigned(term.*kTermFlags[i]) << i;
  row[kFlags] = flags;
}

std::vector<ExponentialTerm> stored_terms(MatrixView<const double> table) {
  std::vector<ExponentialTerm> terms;
  for (Index i = 0; i < table.rows && table(i, kPower) >= 0; ++i) {
    ExponentialTerm term;
    term.pole = Complex(table(i, kPoleReal), table(i, kPoleImag));
    term.coefficient = Complex(table(i, kCoefficientReal), table(i, kCoefficientImag));
    term.power = Index(table(i, kPower));
    const unsigned flags = unsigned(table(i, kFlags));
    for (size_t k = 0; k < std::size(kTermFlags); ++k) term.*kTermFlags[k] = flags >> k & 1;
    terms.push_back(term);
  }
  return terms;
}

// ---- Models as arrays. Those of a stack have a leading axis, and are padded to the largest model.

struct ModelSizes {
  std::optional<Index> stack_count;  // none for a single model
  Index poles = 0;
  Index modes = 0;
  Index terms = 0;

  void make_room_for(const ExponentialSummary& summary) {
    poles = std::max(poles, Index(summary.poles.size()));
    modes = std::max(modes, Index(summary.modes.size()));
    terms = std::max(terms, Index(summary.model.terms.size()));
  }

  bool has_room_for(const ExponentialSummary& summary) const {
    return Index(summary.poles.size()) <= poles && Index(summary.modes.size()) <= modes &&
           Index(summary.model.terms.size()) <= terms;
  }

  // A new array that has these axes for each model.
  template <class S, class... Sizes>
  Array<S> padded(S padding, Sizes... sizes) const {
    if (stack_count) return Array<S>::full({*stack_count, sizes...}, padding);
    return Array<S>::full({sizes...}, padding);
  }
};

// Gives each problem of a stack room for `size` entries instead of `old_size`, each with these
// further axes. It keeps the entries that it has room for.
template <class S, class... Sizes>
void resize_rows(Array<S>& array, Index count, Index old_size, Index size, S padding,
                 Sizes... axes) {
  if (size == old_size) return;
  const Index width = (Index(1) * ... * axes);
  const Array<S> resized = Array<S>::full({count, size, axes...}, padding);
  for (Index i = 0; i < count; ++i) {
    std::copy_n(array.data() + i * old_size * width, std::min(size, old_size) * width,
                resized.data() + i * size * width);
  }
  array = resized;
}

struct ModeArrays {
  Array<double> frequencies, dampings, amplitudes, phases;

  void allocate(const ModelSizes& sizes) {
    frequencies = sizes.padded(kAbsent, sizes.modes);
    dampings = sizes.padded(kAbsent, sizes.modes);
    amplitudes = sizes.padded(kAbsent, sizes.modes);
    phases = sizes.padded(kAbsent, sizes.modes);
  }

  void resize(const ModelSizes& from, const ModelSizes& to) {
    for (Array<double>* array : {&frequencies, &dampings, &amplitudes, &phases}) {
      resize_rows(*array, *to.stack_count, from.modes, to.modes, kAbsent);
    }
  }

  void store(const std::vector<Mode>& modes, Index first_entry) {
    for (std::size_t j = 0; j < modes.size(); ++j) {
      const Index entry = first_entry + Index(j);
      frequencies.data()[entry] = modes[j].frequency;
      dampings.data()[entry] = modes[j].damping;
      amplitudes.data()[entry] = modes[j].amplitude;
      phases.data()[entry] = modes[j].phase;
    }
  }

  void describe(Fields& fields) {
    fields.add("frequencies", frequencies);
    fields.add("dampings", dampings);
    fields.add("amplitudes", amplitudes);
    fields.add("phases", phases);
  }
};

struct ModelArrays {
  Array<Complex> poles, predictor;
  ModeArrays modes, std_errors;
  Array<double> terms;

  void allocate(const ModelSizes& sizes) {
    poles = sizes.padded(Complex(kAbsent), sizes.poles);
    predictor = sizes.padded(Complex(kAbsent), sizes.poles);
    modes.allocate(sizes);
    std_errors.allocate(sizes);
    terms = sizes.padded(kNoTerm, sizes.terms, Index(kTermColumns));
  }

  void resize(const ModelSizes& from, const ModelSizes& to) {
    const Index count = *to.stack_count;
    resize_rows(poles, count, from.poles, to.poles, Complex(kAbsent));
    resize_rows(predictor, count, from.poles, to.poles, Complex(kAbsent));
    modes.resize(from, to);
    std_errors.resize(from, to);
    resize_rows(terms, count, from.terms, to.terms, kNoTerm, Index(kTermColumns));
  }

  void store(const ExponentialSummary& summary, const ModelSizes& sizes, Index problem) {
    for (std::size_t j = 0; j < summary.poles.size(); ++j) {
      const Index entry = problem * sizes.poles + Index(j);
      poles.data()[entry] = summary.poles[j];
      predictor.data()[entry] = summary.predictor[j];
    }
    modes.store(summary.modes, problem * sizes.modes);
    std_errors.store(summary.standard_errors, problem * sizes.modes);
    double* row = terms.data() + problem * sizes.terms * kTermColumns;
    for (const ExponentialTerm& term : summary.model.terms) {
      store_term(term, row);
      row += kTermColumns;
    }
  }

  void store_single(const ExponentialSummary& summary) {
    ModelSizes sizes;
    sizes.make_room_for(summary);
    allocate(sizes);
    store(summary, sizes, /*problem=*/0);
  }

  void describe(Fields& fields) {
    fields.include(modes);
    fields.add("stderr", std_errors);
    fields.add("poles", poles);
    fields.add("predictor", predictor);
    fields.add("_terms", terms);
  }
};

// ---- Stacks.

template <class S>
struct SignalStackFit {
  Array<S> approx;
  ModelArrays models;
  Array<Index> order, mode_count;
  NoiseArrays<S> noise;
  IterationStack summary;
  // Only if there is a baseline.
  std::optional<Array<S>> offset;
  std::optional<Array<double>> offset_error;

  void describe(Fields& fields) {
    fields.include(summary);
    fields.include(models);
    fields.add("order", order);
    fields.add("mode_count", mode_count);
    fields.add("noise", noise);
    fields.add("approx", approx);
    fields.add("offset", offset);
    fields.add("offset_error", offset_error);
  }
};

// Writes each summary of a stack to the arrays as it arrives, on any thread and without the GIL.
// The arrays start with room for the usual model. What does not fit waits until their sizes are
// known.
template <class S>
class StackWriter {
 public:
  // The usual model has white noise, and the given order if that is valid.
  StackWriter(MatrixView<const S> w, std::optional<Index> order, const ExponentialOptions& options,
              SignalStackFit<S>& fit)
      : count_(w.rows),
        sizes_(usual_sizes(w, order, options)),
        has_one_pole_a_mode_(std::is_same_v<S, Complex> || options.poles == ExponentialPoles::real),
        fit_(fit) {
    const Index count = w.rows;
    if (options.offset) {
      fit.offset = Array<S>::empty({count});
      fit.offset_error = Array<double>::empty({count});
    }
    fit.models.allocate(sizes_);
    fit.summary.allocate(count);
    fit.order = Array<Index>::empty({count});
    fit.mode_count = Array<Index>::empty({count});
    fit.noise.order = Array<Index>::empty({count});
    fit.noise.sigma = Array<double>::empty({count});
    fit.noise.innovation_sigma = Array<double>::empty({count});
  }

  void write(Index problem, const ExponentialSummary& summary) {
    fit_.summary.cost.data()[problem] = summary.cost;
    fit_.summary.iterations.data()[problem] = summary.iterations();
    fit_.summary.stop_reason.data()[problem] = summary.stop_reason;
    fit_.summary.status.data()[problem] = summary.status;
    fit_.summary.converged.data()[problem] = summary.converged();
    fit_.order.data()[problem] = Index(summary.poles.size());
    fit_.mode_count.data()[problem] = Index(summary.modes.size());
    fit_.noise.order.data()[problem] = summary.noise.order();
    fit_.noise.sigma.data()[problem] = summary.noise.sigma;
    fit_.noise.innovation_sigma.data()[problem] = summary.noise.innovation_sigma;
    if (fit_.offset) {
      set_scalar(fit_.offset->data()[problem], summary.offset);
      fit_.offset_error->data()[problem] = summary.offset_error;
    }
    const bool has_room = sizes_.has_room_for(summary);
    if (has_room) fit_.models.store(summary, sizes_, problem);
    if (has_room && summary.noise.order() == 0) return;

    const std::lock_guard<std::mutex> lock(mutex_);
    if (!has_room) large_models_.push_back({problem, summary});
    for (Index lag = 0; lag < summary.noise.order(); ++lag) {
      coefficients_.push_back({problem, lag, summary.noise.coefficients[lag]});
    }
  }

  ExponentialReceiver receiver() {
    return [this](Index problem, const ExponentialSummary& summary) { write(problem, summary); };
  }

  // Cuts or widens the arrays to the largest model, and stores what has waited. There stays room
  // for the fewest modes that the given order can have, even if no signal has any.
  void finish() {
    ModelSizes sizes = sizes_;
    const Index fewest_modes = has_one_pole_a_mode_ ? sizes.poles : (sizes.poles + 1) / 2;
    sizes.modes = std::max(fewest_modes, largest(fit_.mode_count));
    for (const LargeModel& model : large_models_) sizes.make_room_for(model.summary);
    fit_.models.resize(sizes_, sizes);
    for (const LargeModel& model : large_models_) {
      fit_.models.store(model.summary, sizes, model.problem);
    }
    const Index lags = largest(fit_.noise.order);
    fit_.noise.coefficients = Array<S>::full({count_, lags}, 0);
    for (const NoiseCoefficient& coefficient : coefficients_) {
      set_scalar(fit_.noise.coefficients.data()[coefficient.problem * lags + coefficient.lag],
                 coefficient.value);
    }
  }

 private:
  struct LargeModel {
    Index problem;
    ExponentialSummary summary;
  };
  struct NoiseCoefficient {
    Index problem, lag;
    Complex value;
  };

  static ModelSizes usual_sizes(MatrixView<const S> w, std::optional<Index> order,
                                const ExponentialOptions& options) {
    const bool is_valid = order && *order > 0 && *order <= std::min(w.cols, options.kMaxOrder);
    const Index poles = is_valid ? *order : 0;
    return {w.rows, poles, poles, poles + (options.offset ? 1 : 0)};
  }

  Index largest(const Array<Index>& sizes) const {
    return count_ == 0 ? 0 : *std::max_element(sizes.data(), sizes.data() + count_);
  }

  const Index count_;
  const ModelSizes sizes_;
  const bool has_one_pole_a_mode_;
  SignalStackFit<S>& fit_;
  std::mutex mutex_;  // guards the next two
  std::vector<LargeModel> large_models_;
  std::vector<NoiseCoefficient> coefficients_;
};

}  // namespace
}  // namespace orthofit::bindings
