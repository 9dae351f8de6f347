#include "noise.hpp"

namespace orthofit::bindings {
namespace {

void copy_coefficients(const FittedNoise& model, Complex* row) {
  std::copy(model.coefficients.begin(), model.coefficients.end(), row);
}

void copy_coefficients(const FittedNoise& model, double* row) {
  for (Index i = 0; i < model.order(); ++i) row[i] = model.coefficients[i].real();
}

template <class Noise>
void describe_noise(Fields& fields, Noise& noise) {
  fields.add("order", noise.order);
  fields.add("coefficients", noise.coefficients);
  fields.add("sigma", noise.sigma);
  fields.add("innovation_sigma", noise.innovation_sigma);
}

}  // namespace

void describe(Fields& fields, NoiseOptions& options) {
  fields.option("kind", options.noise);
  fields.option("order", options.noise_order);
}

template <class S>
void NoiseFields<S>::store(const FittedNoise& model) {
  order = model.order();
  coefficients = Array<S>::empty({order});
  copy_coefficients(model, coefficients.data());
  sigma = model.sigma;
  innovation_sigma = model.innovation_sigma;
}

template <class S>
void NoiseFields<S>::describe(Fields& fields) {
  describe_noise(fields, *this);
}

template <class S>
void NoiseArrays<S>::store(const std::vector<FittedNoise>& models) {
  const Index count = Index(models.size());
  Index highest = 0;
  for (const FittedNoise& model : models) highest = std::max(highest, model.order());
  order = Array<Index>::empty({count});
  coefficients = Array<S>::full({count, highest}, 0);
  sigma = Array<double>::empty({count});
  innovation_sigma = Array<double>::empty({count});
  for (Index i = 0; i < count; ++i) {
    order.data()[i] = models[i].order();
    copy_coefficients(models[i], coefficients.data() + i * highest);
    sigma.data()[i] = models[i].sigma;
    innovation_sigma.data()[i] = models[i].innovation_sigma;
  }
}

template <class S>
void NoiseArrays<S>::describe(Fields& fields) {
  describe_noise(fields, *this);
}

void bind_noise(Scope& module) {
  module.define_enum<NoiseKind>("NoiseKind", {{"automatic", NoiseKind::automatic},
                                              {"white", NoiseKind::white},
                                              {"autoregressive", NoiseKind::autoregressive},
                                              {"poisson", NoiseKind::poisson}});
}

template struct NoiseFields<double>;
template struct NoiseFields<Complex>;
template struct NoiseArrays<double>;
template struct NoiseArrays<Complex>;

}  // namespace orthofit::bindings
