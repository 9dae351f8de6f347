// The Jacobians and Hessians in the library, but for those in test_structured_jacobians.cpp. See
// jacobian_harness.hpp.
#include "exponentials/continuous/modal_model.hpp"
#include "exponentials/discrete/pole_fit.hpp"
#include "geometry/geometric.hpp"
#include "geometry/quadric.hpp"
#include "jacobian_harness.hpp"
#include "low_rank/nonnegative_wiberg.hpp"
#include "low_rank/packed_triangle.hpp"
#include "low_rank/wiberg.hpp"
#include "orthofit/compiled/exponentials.hpp"
#include "total_least_squares/line_direction.hpp"

namespace orthofit::testing::jacobians_test {

// ---- Exponentials

template <class S>
Poles perturbed_poles(Sampler<S>& sample, Poles poles, double size) {
  for (Complex& pole : poles) {
    const bool stays_real = !is_complex<S> && pole.imag() == 0;
    const Plain parts = sample.positive(2) - ones(2);
    pole += size * (parts(0) + (stays_real ? 0.0 : Complex(0, 1) * parts(1)));
  }
  return poles;
}

template <class S>
void check_pole_fit(const Poles& poles, Annulus bounds) {
  constexpr Index kLength = 40;
  // The weight of an exact sample magnifies its rounding error to about 1e-9. That changes the gain
  // by (1e-9 / offset)^2, which must be far below the tolerance.
  constexpr double kLeastOffset = 1e-6;
  Sampler<S> sample;
  for (const Weights kind : kWeights) {
    const Case c("outer bound", bounds.outer, "weights", int(kind));
    for (const Probe probe : kProbes) {
      const Plain y = perturbed(sample, modal_signal<S>(poles, kLength), probe.noise);
      const Observations<S> data("y", vector_view(to_vector<S>(y)),
                                 vector_view(weights_of(kind, kLength)));
      const Signal<S> signal(data);
      const double offset = std::max(probe.offset, kLeastOffset);
      PoleFit<S> fit(signal, perturbed_poles(sample, poles, offset), bounds);
      check_jacobian(fit, probe);
    }
  }
}

// One mode grows, and two poles are close enough to share a cluster. The wide bounds change the
// coordinates, but hold no pole.
TEST_REAL_AND_COMPLEX(jacobian_of_pole_fit) {
  const Poles poles = {0.8, std::polar(0.95, 0.7), std::polar(0.95, 0.76), std::polar(1.08, 2.0)};
  check_pole_fit<S>(poles, Annulus());
  check_pole_fit<S>(poles, Annulus::between(0, 2));
}

TEST_REAL_AND_COMPLEX(jacobian_of_pole_fit_with_every_modulus_held) {
  check_pole_fit<S>({std::polar(1.0, 0.7), std::polar(1.0, 2.0)}, Annulus::unit_circle());
}

// A decay and a ringing mode on a baseline in two channels, at uneven times or behind a response.
TEST_REAL_AND_COMPLEX(jacobian_of_the_modal_model) {
  constexpr Index kLength = 40, kChannels = 2;
  Sampler<S> sample;
  Sampler<double> real_sample;
  for (const bool has_response : {false, true}) {
    ExponentialOptions options;
    options.offset = true;
    if (has_response) options.response = {0.2, 0.5, 0.3};
    for (Index k = 0; k < kLength && !has_response; ++k) options.t.push_back(k + 0.4 * std::sin(k));
    const ModalSetting setting(kLength, is_complex<S>, options);
    const auto model = std::make_shared<const ModalModel>(
        setting, Exponents{setting.decay(3), setting.oscillation(1, 4)});
    const Plain basis = Matrix<double>(model->columns(model->start(), Slopes::omitted).basis());
    for (const Weights kind : {Weights::none, Weights::uneven, Weights::with_gaps}) {
      const Case c("response", has_response, "weights", int(kind));
      for (const Probe probe : kProbes) {
        const Matrix<double> parts =
            to_matrix<double>(basis * real_sample.matrix(basis.cols(), kChannels));
        Plain clean = Matrix<double>(parts.topRows(kLength));
        if (is_complex<S>) {
          clean = clean + Complex(0, 1) * Plain(Matrix<double>(parts.bottomRows(kLength)));
        }
        const Matrix<S> Y = to_matrix<S>(perturbed(sample, clean, probe.noise));
        const Matrix<double> weights = weights_of(kind, kLength);
        const Channels channels = Channels::read<S>(view(Y), view(weights),
                                                    {"Y", EntryNames::Layout::channels_in_columns});
        const Plain start = perturbed(real_sample, model->start(), probe.offset);
        SeparableDescent descent(model, channels, to_vector<double>(start));
        check_jacobian(descent, probe);
      }
    }
  }
}

// The rows are the modes' frequencies, dampings, amplitudes and phases, one mode after another.
Plain parameters_of(const std::vector<Mode>& modes) {
  std::vector<double> entries;
  for (const Mode& mode : modes) {
    entries.insert(entries.end(), {mode.frequency, mode.damping, mode.amplitude, mode.phase});
  }
  return Plain::column(entries);
}

// The Jacobian by the modes' parameters is private. It is seen through the standard errors, whose
// squares are the diagonal of variance (J^H J)^-1.
TEST_REAL_AND_COMPLEX(jacobian_of_the_standard_errors_of_modes) {
  constexpr Index kLength = 60;
  const auto signal_of = [](const Plain& x) {
    Plain signal(kLength, 1);
    for (Index i = 0; i < x.rows(); i += 4) {
      const Complex rate(x(i + 1).real(), 2 * kPi * x(i).real());
      const Complex amplitude = std::polar(x(i + 2).real(), x(i + 3).real());
      for (Index t = 0; t < kLength; ++t) signal(t) += amplitude * std::exp(rate * double(t));
    }
    return Plain(to_vector<S>(signal));
  };
  Sampler<S> sample;
  const Plain truth = Plain::column({0.1, -0.03, 2, 0.5, 0.11, -0.02, 1, -1, 0.3, 0.02, 0.5, 2});
  const Vector<S> w = to_vector<S>(perturbed(sample, signal_of(truth), 1e-3));
  const Index order = is_complex<S> ? 3 : 6;
  Vector<S> approx(kLength);
  const ExponentialSummary fit =
      compiled::fit_exponentials<S>(vector_view(w), order, {}, approx.data());

  const Plain J = central_differences(signal_of, parameters_of(fit.modes));
  const Plain information = to_matrix<double>(gram(J));  // its real part
  const Plain inverse = solve(information, Plain::identity(J.cols()));
  const double variance = fit.cost / double(kLength * kRealsPerScalar<S> - J.cols());
  const Plain errors = parameters_of(fit.standard_errors);
  constexpr double kTolerance = 1e-5;  // the inverse magnifies the error of the differences
  for (Index i = 0; i < J.cols(); ++i) {
    const Case c("parameter", i);
    CHECK_AT_MOST(std::abs(errors(i) / std::sqrt(variance * inverse(i, i)) - 1.0), kTolerance);
  }
}

// ---- Total least squares

// For a direction of length 1, `derivative` is half that of the cost.
TEST(jacobian_of_the_cost_of_a_line) {
  Sampler<double> sample;
  std::vector<NoisyPoint> points(12);
  for (NoisyPoint& point : points) {
    const Plain position = sample.matrix(2);
    const Plain covariance = gram(sample.matrix(4, 2));
    point.x = position(0).real();
    point.y = position(1).real();
    point.var_x = covariance(0, 0).real();
    point.var_y = covariance(1, 1).real();
    point.cov = covariance(0, 1).real();
  }
  const auto line_at = [&](double angle) {
    return line_along(points, {std::cos(angle), std::sin(angle)});
  };
  const auto cost_at = [&](const Plain& x) { return Plain::column({line_at(x(0).real()).cost}); };
  for (const double angle : {-1.2, 0.0, 0.4, 1.5}) {
    const Case c("angle", angle);
    const Plain slope = Plain::column({2 * line_at(angle).derivative});
    check_derivative(cost_at, Plain::column({angle}), slope);
  }
}

// ---- Geometry

// The coefficients of the surface through the points of a cloud that is nearly on one, with the
// constant term 1.
Plain surface_through(const Cloud& cloud, Surface surface) {
  const Index d = cloud.dimension();
  const Index size = surface == Surface::sphere ? d + 2 : Quadric::size(d);
  Plain monomials(cloud.size(), size);
  for (Index i = 0; i < cloud.size(); ++i) {
    std::vector<double> row(size);
    if (surface == Surface::sphere) {
      row[0] = 1;
      for (Index j = 0; j < d; ++j) {
        row[1 + j] = cloud.Y(i, j) * cloud.spreads[j];
        row[d + 1] += abs2(row[1 + j]);
      }
    } else {
      Quadric::monomials(&cloud.Y(i, 0), d, row.data());
    }
    monomials.set_block(i, 0, Plain::column(row).adjoint());
  }
  const Plain rest = monomials.middle_cols(1, size - 1);
  Plain coefficients = ones(size);
  coefficients.set_block(1, 0, solve(gram(rest), -1 * (rest.adjoint() * monomials.col(0))));
  return coefficients;
}

TEST(jacobian_of_geometric_fit) {
  constexpr Index kPoints = 30;
  Sampler<double> sample;
  for (const Surface surface : {Surface::sphere, Surface::quadric}) {
    for (const Index d : {2, 3}) {
      const Case c("surface", int(surface), "dimension", d);
      const Plain semi_axes = geometric_sequence(d, surface == Surface::sphere ? 1 : 2);
      for (const Probe probe : kProbes) {
        Plain points(kPoints, d);
        for (Index i = 0; i < kPoints; ++i) {
          points.set_block(i, 0, sample.orthonormal(d, 1).scale_rows(semi_axes).adjoint());
        }
        const Cloud cloud(view(to_matrix<double>(perturbed(sample, points, probe.noise))),
                          vector_view(weights_of(Weights::uneven, kPoints)), "a surface", d);
        const Plain start = perturbed(sample, surface_through(cloud, surface), probe.offset);
        GeometricFit fit(cloud, surface, to_vector<double>(start));
        check_jacobian(fit, probe);
        if (probe.is_near_exact_fit()) continue;
        constexpr double kSizeExponent = 0.5;
        GeometricFit penalised(cloud, surface, to_vector<double>(start), kSizeExponent);
        check_jacobian(penalised, probe);
      }
    }
  }
}

// ---- Low rank

constexpr Index kLines = 16, kLineLength = 9;

enum class Noise { weights, row_cov, weight_matrix };

// The rows of D as lines, with a few entries missing unless the noise has a weight matrix.
SparseLines lines_of(Plain D, Noise kind) {
  Sampler<double> sample;
  const Index size = kind == Noise::weight_matrix ? kLines * kLineLength : kLineLength;
  const Matrix<double> definite = to_matrix<double>(gram(sample.triangle(size)));
  const Vector<double> weights = weights_of(Weights::uneven, kLines * kLineLength);
  NoiseModel noise;
  if (kind == Noise::weights) noise.weights = {weights.data(), kLines, kLineLength, kLineLength, 1};
  if (kind == Noise::row_cov) noise.row_cov = {view(definite), 1, 0};
  if (kind == Noise::weight_matrix) {
    noise.weight_matrix = view(definite);
  } else {
    for (Index i = 0; i < kLines; i += 2) D(i, i % kLineLength) = kNan;
  }
  const Matrix<double> data = to_matrix<double>(D);
  const Pattern pattern("D", view(data), noise);
  return SparseLines(pattern, to_vector<double>(Plain(kLineLength, 1)), LineKind::row);
}

struct FactorExample {
  Unknowns unknowns;
  SparseLines data;
  Plain U;  // in the units of the data
};

// U with random changes of this size in its unknown columns.
Plain perturbed_factor(Sampler<double>& sample, Plain U, Unknowns unknowns, double size) {
  U.set_block(0, 0, perturbed(sample, U.middle_cols(0, unknowns.outer), size));
  return U;
}

FactorExample factor_example(Sampler<double>& sample, Noise noise, Unknowns unknowns, Probe probe) {
  const Plain U = sample.matrix(kLineLength, unknowns.columns());
  Plain V = sample.matrix(kLines, unknowns.columns());
  if (unknowns.has_mean_in_U()) V.set_block(0, unknowns.inner, ones(kLines));
  const SparseLines data = lines_of(perturbed(sample, V * U.adjoint(), probe.noise), noise);
  const Plain start = perturbed_factor(sample, U, unknowns, probe.offset);
  return {unknowns, data, (1 / data.unit) * start.scale_rows(data.balance)};
}

// Calls check(example) for each kind of noise, without a mean and with one in either factor.
void on_factor_examples(Sampler<double>& sample, Probe probe,
                        const std::function<void(const FactorExample&)>& check) {
  constexpr Unknowns kUnknowns[] = {{1, 1}, {3, 3}, {2, 3}, {3, 2}};
  for (const Noise noise : {Noise::weights, Noise::row_cov, Noise::weight_matrix}) {
    for (const Unknowns unknowns : kUnknowns) {
      const Case c("noise", int(noise), "inner", unknowns.inner, "outer", unknowns.outer);
      check(factor_example(sample, noise, unknowns, probe));
    }
  }
}

TEST(jacobian_of_wiberg) {
  Sampler<double> sample;
  for (const Probe probe : kProbes) {
    on_factor_examples(sample, probe, [&](const FactorExample& example) {
      Wiberg fit(example.data, example.unknowns, to_matrix<double>(example.U));
      check_jacobian(fit, probe);
    });
  }
}

// Wiberg turns to Newton's method after two steps that gain little.
TEST(jacobian_of_wiberg_becomes_the_hessian_after_slow_steps) {
  constexpr double kOffset = 1e-6;
  constexpr double kSlowDamping = 100;
  Sampler<double> sample;
  on_factor_examples(sample, kGenericPoint, [&](const FactorExample& example) {
    const Unknowns unknowns = example.unknowns;
    Wiberg descent(example.data, unknowns, to_matrix<double>(example.U));
    IterationOptions options;
    options.tolerance = 0;
    Progress progress(options);
    LevenbergMarquardt().run(descent, progress);

    const Plain minimum = Plain(descent.U()).middle_cols(0, unknowns.columns());
    const Plain start = perturbed_factor(sample, minimum, unknowns, kOffset);
    Wiberg fit(example.data, unknowns, to_matrix<double>(start));
    for (int step = 0; step < 2; ++step) {
      fit.linearise();
      fit.propose(kSlowDamping);
      fit.try_proposal();
      fit.accept();
    }
    check_hessian(fit);
  });
}

// An Elimination as a function of x, which holds the unknown entries of U by rows.
class EliminatedCost {
 public:
  explicit EliminatedCost(const FactorExample& example)
      : example_(example), elimination_(Elimination::make(example.data, example.unknowns)) {}

  Plain start() const { return unknown_entries(example_.U); }
  Elimination& at(const Plain& x) {
    cost(x);
    return *elimination_;
  }
  Plain cost(const Plain& x) {
    return Plain::column({elimination_->solve(padded_factor(example_.U, x))});
  }
  Plain gradient(const Plain& x) { return -2 * unknown_entries(at(x).derivatives().downhill); }
  // H, from its products with unit vectors.
  Plain half_hessian(const Plain& x, HessianKind kind) {
    Elimination& elimination = at(x);
    const Plain zeros(example_.U.rows(), example_.U.cols());
    Plain H = Plain::identity(x.rows());
    for (Index j = 0; j < H.cols(); ++j) {
      const Plain image = elimination.hessian_times(padded_factor(zeros, H.col(j)), kind);
      H.set_block(0, j, unknown_entries(image));
    }
    return H;
  }

 private:
  Plain unknown_entries(const Plain& U) const {
    return flattened(U.middle_cols(0, example_.unknowns.outer));
  }
  // U, with x for its unknown entries.
  Elimination::Factor padded_factor(const Plain& U, const Plain& x) const {
    Plain factor(U.rows(), example_.unknowns.stride());
    factor.set_block(0, 0, U);
    factor.set_block(0, 0, reshaped(x, example_.unknowns.outer));
    return to_row_matrix<double>(factor);
  }

  const FactorExample& example_;
  std::unique_ptr<Elimination> elimination_;
};

TEST(jacobian_of_elimination_and_its_newton_hessian) {
  Sampler<double> sample;
  on_factor_examples(sample, kGenericPoint, [](const FactorExample& example) {
    EliminatedCost f(example);
    const Plain x = f.start();
    check_derivative([&](const Plain& at) { return f.cost(at); }, x, f.gradient(x).adjoint());
    check_derivative([&](const Plain& at) { return f.gradient(at); }, x,
                     2 * f.half_hessian(x, HessianKind::newton));
  });
}

// The matrix and its diagonal blocks mostly serve to precondition, so steps may not show an error.
TEST(jacobian_of_elimination_gives_one_gauss_newton_matrix_in_three_forms) {
  constexpr double kEpsilons = 256;
  Sampler<double> sample;
  on_factor_examples(sample, kGenericPoint, [](const FactorExample& example) {
    EliminatedCost f(example);
    const Plain H = f.half_hessian(f.start(), HessianKind::gauss_newton);
    Elimination& elimination = f.at(f.start());
    CHECK_CLOSE(Plain(elimination.gauss_newton_matrix()).upper(), H.upper(), kEpsilons);

    const bool has_exact_blocks = example.data.groups.empty();
    if (!has_exact_blocks) return;
    const Plain blocks = elimination.derivatives().blocks;
    const Index r = example.unknowns.outer;
    Plain from_blocks = H;
    for (Index i = 0; i < blocks.rows(); ++i) {
      for (Index a = 0; a < r; ++a) {
        for (Index b = 0; b <= a; ++b) {
          from_blocks(i * r + a, i * r + b) = blocks(i, packed_triangle_index(a, b));
        }
      }
    }
    CHECK_CLOSE(from_blocks, H, kEpsilons);
  });
}

// At the generic points, some entries of V are held at zero.
TEST(jacobian_of_nonnegative_wiberg) {
  Sampler<double> sample;
  for (const Index rank : {1, 3}) {
    const Case c("rank", rank);
    for (const Probe probe : kProbes) {
      Plain U(kLineLength, rank);
      Plain V(kLines, rank);
      for (Index a = 0; a < rank; ++a) {
        U.set_block(0, a, sample.positive(kLineLength) - 0.4 * ones(kLineLength));
        V.set_block(0, a, sample.positive(kLines));
        if (!probe.is_near_exact_fit()) V(a, a) = -0.5;
      }
      const Plain D = perturbed(sample, V * U.adjoint(), probe.noise);
      const SparseLines data = lines_of(D, Noise::weights);
      const Plain start = perturbed(sample, U, probe.offset).scale_rows(data.balance);
      NonnegativeWiberg fit(data, to_matrix<double>(start));
      check_jacobian(fit, probe);
    }
  }
}

}  // namespace orthofit::testing::jacobians_test
