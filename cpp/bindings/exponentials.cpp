// Sums of damped exponentials: fits, stacks of them, predictions and linear predictors.
#include "orthofit/compiled/exponentials.hpp"

#include "exponential_arrays.hpp"
#include "topics.hpp"

namespace orthofit::bindings {

void describe(Fields& fields, Sampling& sampling) {
  fields.option("dt", sampling.dt);
  fields.option("t0", sampling.t0);
}

// The weights are a parameter, because one signal has them in its options and a stack does not.
void describe(Fields& fields, ExponentialOptions& options) {
  fields.include<Sampling>(options);
  fields.option("method", options.method);
  fields.option("poles", options.poles);
  add_noise_options(fields, options);
  fields.option("init", options.init);
  fields.option("t", options.t);
  fields.option("offset", options.offset);
  fields.option("frequencies", options.frequencies);
  fields.option("nonnegative", options.nonnegative);
  fields.option("response", options.response);
  add_iteration_options(fields, options);
}

void describe(Fields& fields, LinearPrediction& prediction) {
  fields.add("predictor", prediction.predictor);
  fields.add("initial", prediction.initial);
}

namespace {

// ---- Fits.

template <class S>
struct SignalFit {
  Array<S> approx;
  ModelArrays model;
  NoiseFields<S> noise;
  ExponentialSummary summary;
  S offset;

  void store_summary() {
    set_scalar(offset, summary.offset);
    model.store_single(summary);
    noise.store(summary.noise);
  }

  void describe(Fields& fields) {
    fields.include<IterationSummary>(summary);
    fields.include(model);
    fields.add("noise", noise);
    fields.add("approx", approx);
    fields.add("offset", offset);
    fields.add("offset_error", summary.offset_error);
    fields.add("_length", summary.model.length);
  }
};

template <class S>
SignalFit<S> fit_exponentials(VectorView<const S> w, std::optional<Index> order,
                              OptionalVector weights, ExponentialOptions options) {
  options.weights = or_null(weights);
  SignalFit<S> fit;
  fit.approx = Array<S>::empty({w.size});
  fit.summary =
      compute([&] { return compiled::fit_exponentials(w, order, options, fit.approx.data()); });
  raise_unless_ok(fit.summary);
  fit.store_summary();
  return fit;
}

// Each row of w is a signal. `in_place` is None, or the contiguous array of w, which the fits then
// overwrite.
template <class S>
SignalStackFit<S> fit_exponentials_stack(MatrixView<const S> w, std::optional<Index> order,
                                         OptionalMatrix weights, py::object in_place,
                                         const ExponentialOptions& options,
                                         const StackOptions& stack_options) {
  SignalStackFit<S> fit;
  fit.approx = in_place.is_none() ? Array<S>::empty({w.rows, w.cols}) : Array<S>::adopted(in_place);
  StackWriter<S> writer(w, order, options, fit);
  raise_unless_ok(compute([&] {
    return compiled::fit_exponentials(w, or_null(weights), order, options, stack_options,
                                      fit.approx.data(), writer.receiver());
  }));
  writer.finish();
  return fit;
}

template <class S>
struct SharedSignalFit {
  SignalStackFit<S> signals;
  IterationSummary whole;

  void describe(Fields& fields) {
    fields.add("signals", signals);
    fields.add("whole", whole);
  }
};

template <class S>
SharedSignalFit<S> fit_shared_exponentials(MatrixView<const S> w, std::optional<Index> order,
                                           OptionalMatrix weights,
                                           const ExponentialOptions& options,
                                           const StackOptions& stack_options) {
  SharedSignalFit<S> fit;
  fit.signals.approx = Array<S>::empty({w.rows, w.cols});
  StackWriter<S> writer(w, order, options, fit.signals);
  fit.whole = compute([&] {
    return compiled::fit_shared_exponentials(w, or_null(weights), order, options, stack_options,
                                             fit.signals.approx.data(), writer.receiver());
  });
  raise_unless_ok(fit.whole);
  writer.finish();
  return fit;
}

// ---- Predictions and forecasts, from the arrays that a result keeps.

// What the models of all the signals have in common.
struct StoredRecord : Sampling {
  Index length = 0;
  std::vector<double> response;

  void describe(Fields& fields) {
    fields.option("dt", dt);
    fields.option("t0", t0);
    fields.add("length", length);
    fields.option("response", response);
  }

  // It has no terms yet.
  ExponentialModel model(const StackView<const double>& terms) const {
    if (terms.first.cols != kTermColumns) throw std::invalid_argument("the model is damaged");
    ExponentialModel result{*this, length, {}, {}};
    if (!response.empty()) result.response = std::make_shared<const std::vector<double>>(response);
    return result;
  }
};

// Returns a row of values for each table of terms. It is NaN for a problem that has none.
template <class S>
Array<S> predict_signals(StackView<const double> terms, VectorView<const double> times,
                         const StoredRecord& record) {
  ExponentialModel model = record.model(terms);
  Array<S> values = Array<S>::empty({terms.count, times.size});
  compute([&] {
    for (Index i = 0; i < terms.count; ++i) {
      model.terms = stored_terms(terms[i]);
      S* const row = values.data() + i * times.size;
      compiled::predict(model, times, row);
      if (model.terms.empty()) std::fill_n(row, times.size, kAbsent);
    }
  });
  return values;
}

// Each array has a row for each signal.
template <class S>
struct StoredSignals {
  StackView<const double> terms;
  MatrixView<const Complex> poles;  // padded with NaN
  MatrixView<const S> coefficients;
  VectorView<const double> innovation_sigma;
  MatrixView<const S> w;
  MatrixView<const double> weights;
  bool shared = false;

  void describe(Fields& fields) {
    fields.add("terms", terms);
    fields.add("poles", poles);
    fields.add("coefficients", coefficients);
    fields.add("innovation_sigma", innovation_sigma);
    fields.option("w", w);
    fields.option("weights", weights);
    fields.add("shared", shared);
  }

  FittedSignal signal(Index i, const ExponentialModel& common) const {
    FittedSignal fit{common, {}, {}};
    fit.model.terms = stored_terms(terms[i]);
    fit.noise.innovation_sigma = innovation_sigma[i];
    for (Index k = 0; k < coefficients.cols; ++k)
      fit.noise.coefficients.push_back(coefficients(i, k));
    while (fit.noise.order() > 0 && fit.noise.coefficients.back() == 0.0)
      fit.noise.coefficients.pop_back();
    for (Index k = 0; k < poles.cols && !std::isnan(poles(i, k).real()); ++k)
      fit.poles.push_back(poles(i, k));
    return fit;
  }
};

template <class S>
struct ForecastRequest : ForecastTask<S> {
  void describe(Fields& fields) {
    fields.option("t", this->t);
    fields.add("are_counts", this->are_counts);
    fields.add("steps", this->steps);
    fields.add("level", this->level);
  }
};

// Returns the mean, the lower and the upper bounds, along the first axis. Every signal has terms.
template <class S>
Array<S> forecast_signals(const StoredSignals<S>& signals, const StoredRecord& record,
                          ForecastRequest<S> task) {
  const Index count = signals.terms.count;
  const Index size = signals.shared ? count : 1;
  const ExponentialModel common = record.model(signals.terms);
  Array<S> values = Array<S>::empty({3, count, task.steps});
  compute([&] {
    for (Index first = 0; first < count; first += size) {
      task.fits.clear();
      for (Index i = first; i < first + size; ++i) task.fits.push_back(signals.signal(i, common));
      task.w = signals.w.middle_rows(first, size);
      task.weights = signals.weights.middle_rows(first, size);
      S* const mean = values.data() + first * task.steps;
      compiled::forecast<S>(task, {mean, mean + count * task.steps, mean + 2 * count * task.steps});
    }
  });
  return values;
}

// ---- Linear prediction.

template <class S>
SignalFit<S> from_linear_prediction(VectorView<const S> predictor, VectorView<const S> initial,
                                    const Sampling& sampling) {
  SignalFit<S> fit;
  fit.summary =
      compute([&] { return compiled::from_linear_prediction(predictor, initial, sampling); });
  fit.approx = Array<S>::empty({initial.size});
  for (Index i = 0; i < initial.size; ++i) fit.approx.data()[i] = initial[i];
  fit.store_summary();
  return fit;
}

LinearPrediction to_linear_prediction(VectorView<const double> frequencies,
                                      VectorView<const double> dampings,
                                      VectorView<const double> amplitudes,
                                      VectorView<const double> phases, bool real,
                                      const Sampling& sampling) {
  std::vector<Mode> modes;  // the Python layer has broadcast the four vectors to one length
  for (Index i = 0; i < frequencies.size; ++i) {
    modes.push_back({frequencies[i], dampings[i], amplitudes[i], phases[i]});
  }
  return compiled::to_linear_prediction(modes, real, sampling);
}

}  // namespace

void bind_exponentials(Scope& module) {
  using Method = ExponentialMethod;
  module.define_enum<Method>("ExponentialMethod", {{"ml", Method::ml},
                                                   {"prony", Method::prony},
                                                   {"pisarenko", Method::pisarenko},
                                                   {"kumaresan_tufts", Method::kumaresan_tufts},
                                                   {"esprit", Method::esprit},
                                                   {"matrix_pencil", Method::matrix_pencil},
                                                   {"frequency", Method::frequency}});
  module.define_enum<ExponentialPoles>("ExponentialPoles",
                                       {{"automatic", ExponentialPoles::automatic},
                                        {"any", ExponentialPoles::any},
                                        {"stable", ExponentialPoles::stable},
                                        {"real", ExponentialPoles::real},
                                        {"undamped", ExponentialPoles::undamped}});
  module.declare_keywords<ExponentialOptions>();
  module.declare_keywords<StoredRecord>();
  module.define("fit_exponentials", {"w", "order", "weights"}, fit_exponentials<double>,
                fit_exponentials<Complex>);
  module.define("fit_exponentials_stack", {"w", "order", "weights", "in_place"},
                fit_exponentials_stack<double>, fit_exponentials_stack<Complex>);
  module.define("fit_shared_exponentials", {"w", "order", "weights"},
                fit_shared_exponentials<double>, fit_shared_exponentials<Complex>);
  module.define("forecast_signals", {"signals"}, forecast_signals<double>,
                forecast_signals<Complex>);
  module.define("predict_real_signals", {"terms", "times"}, predict_signals<double>);
  module.define("predict_complex_signals", {"terms", "times"}, predict_signals<Complex>);
  module.define("from_linear_prediction", {"predictor", "initial"}, from_linear_prediction<double>,
                from_linear_prediction<Complex>);
  module.define("to_linear_prediction", {"frequencies", "dampings", "amplitudes", "phases", "real"},
                to_linear_prediction);
}

}  // namespace orthofit::bindings
