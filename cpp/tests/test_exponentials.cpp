#include "support.hpp"

TEST(exponentials_fill_gaps_and_forecast) {
  const VectorXd t = VectorXd::LinSpaced(300, 0, 299);
  VectorXd w = tone(201);
  w.segment(50, 20).fill(kNan);
  const auto fit = of::fit_exponentials(w);
  CHECK(fit.converged() && fit.order() == 2 && std::abs(fit.modes[0].phase - 0.3) < 1e-9);
  CHECK(near(fit.predict(t), tone(300)));

  const auto rule = of::to_linear_prediction(fit.modes, true, {});
  const Eigen::Vector2cd predictor(rule.predictor.data()), initial(rule.initial.data());
  CHECK(near(of::from_linear_prediction(predictor, initial).predict(t).real(), tone(300)));
  CHECK(!of::fit_exponentials(VectorXd(VectorXd::Zero(9)), 2).ok());
}

TEST(every_method_finds_a_steady_tone) {
  using Method = of::ExponentialMethod;
  for (Index length : {15, 33, 131}) {
    VectorOf<Complex> w(length);
    for (Index t = 0; t < length; ++t) w[t] = std::polar(2.0, 0.9 * t + 0.3);
    for (auto method : {Method::ml, Method::prony, Method::pisarenko, Method::kumaresan_tufts,
                        Method::esprit, Method::matrix_pencil, Method::frequency}) {
      of::ExponentialOptions options;
      options.method = method;
      CHECK(near(of::fit_exponentials(w, 1, options).approx, w, 1e-7));
      CHECK(near(of::fit_exponentials(w.real(), 2, options).approx, w.real(), 1e-7));
    }
  }
}

TEST(exponentials_hold_trends_and_exact_samples) {
  const VectorXd trend = tone(67) + VectorXd::LinSpaced(67, 1, 4);
  CHECK(near(of::fit_exponentials(trend, 4).approx, trend, 1e-7));
  const VectorXd w = noisy_tone(67);
  VectorXd weights = random_weights(67);
  weights[9] = kInf;
  of::ExponentialOptions options;
  options.weights = view_of(weights);
  options.poles = of::ExponentialPoles::stable;
  CHECK(near(of::fit_exponentials(w, 2, options).approx[9], w[9]));
}

TEST(coloured_noise_is_modelled_and_adds_no_modes) {
  VectorXd e = random(600, 1);
  for (Index t = 1; t < e.size(); ++t) e[t] += 0.8 * e[t - 1];
  VectorXd w = 0.05 * e;
  for (Index t = 0; t < w.size(); ++t) w[t] += std::cos(0.7 * double(t));
  const auto fit = of::fit_exponentials(w);
  CHECK(fit.order() == 2 && fit.modes[0].damping <= 0);
  CHECK(fit.noise.order() == 1 && std::abs(fit.noise.coefficients[0] - 0.8) < 0.1);
}

TEST(a_tone_seen_in_bursts_is_found) {
  VectorXd w(400);
  for (Index t = 0; t < w.size(); ++t) {
    w[t] = t % 100 < 6 ? std::cos(0.7 * double(t)) + std::sin(2.1 * double(t)) : kNan;
  }
  const auto fit = of::fit_exponentials(w, 4);
  CHECK(fit.ok() && fit.cost < 1e-20 && std::abs(std::arg(fit.poles[0]) - 0.7) < 1e-9);
}

TEST(a_stack_of_decays_hands_each_summary_to_a_receiver) {
  const Index count = 21, length = 40;
  RowMajorOf<double> w = 0.01 * random(count, length);
  for (Index i = 0; i < count; ++i) {
    for (Index t = 0; t < length; ++t) w(i, t) += std::pow(0.8 + 0.005 * double(i), double(t));
  }
  RowMajorOf<double> approx(count, length);
  std::vector<of::ExponentialSummary> kept(count);
  const auto keep = [&](Index i, const of::ExponentialSummary& summary) { kept[i] = summary; };
  CHECK(of::compiled::fit_exponentials<double>(matrix_view(w), {}, 1, {}, {}, approx.data(), keep)
            .ok());
  for (Index i = 0; i < count; ++i) {
    const auto alone = of::fit_exponentials(VectorXd(w.row(i).transpose()), 1);
    CHECK(kept[i].converged() && kept[i].history.back() == kept[i].cost);
    CHECK(std::abs(kept[i].poles.at(0) - alone.poles[0]) < 1e-6);
  }
}

TEST(decays_at_uneven_times_share_their_rates_and_go_on) {
  const auto decays = [](Index row, double t) {
    return double(row) + std::exp(-0.2 * t) + double(2 - row) * std::exp(-1.5 * t);
  };
  of::ExponentialOptions options;
  options.offset = true;
  options.poles = of::ExponentialPoles::real;
  for (Index k = 0; k <= 20; ++k) options.t.push_back(double(k * k) / 40);
  MatrixXd W(2, 21);
  for (Index e = 0; e < W.size(); ++e) W(e % 2, e / 2) = decays(e % 2, options.t[e / 2]);

  const auto shared = of::fit_shared_exponentials(W, 2, options);
  const of::ExponentialSummary& second = shared.signals.at(1);
  CHECK(shared.converged() && near(shared.approx, W, 1e-9));
  CHECK(std::abs(second.modes.at(1).damping + 1.5) < 1e-7 && std::abs(second.offset - 1.0) < 1e-7);
  CHECK(std::abs(shared.forecast(W, 2, 0.95, options).mean(1, 1) - decays(1, 11)) < 1e-7);

  const VectorXd w = W.row(0).transpose();
  const auto ahead = of::fit_exponentials(w, 2, options).forecast(w, 1, 0.95, options);
  CHECK(std::abs(ahead.mean(0, 0) - decays(0, 10.5)) < 1e-7);
}

TEST(counts_behind_a_response_keep_their_total) {
  of::ExponentialOptions options;
  options.poles = of::ExponentialPoles::real;
  options.noise = of::NoiseKind::poisson;
  options.response = {0.25, 0.75};
  VectorXd w(40);
  for (Index k = 0; k < w.size(); ++k) w[k] = std::round(k ? 100 * std::pow(0.9, k - 0.76) : 25);
  const auto fit = of::fit_exponentials(w, 1, options);
  CHECK(std::abs(fit.poles.at(0) - 0.9) < 1e-3 && std::abs(fit.approx.sum() - w.sum()) < 1e-4);
}
