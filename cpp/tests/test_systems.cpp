#include "orthofit/exponentials.hpp"
#include "orthofit/systems.hpp"
#include "support.hpp"

TEST(a_step_from_the_first_sample_gives_the_model_that_starts_from_rest) {
  const VectorXd u = VectorXd::Ones(40);
  VectorXd y = VectorXd::Zero(40);
  for (Index t = 1; t < y.size(); ++t) y[t] = 0.8 * y[t - 1] + 0.5;
  for (const Index lag : {1, 3}) {
    of::IdentifyOptions options;
    options.offset = lag > 1;
    const auto fit = of::identify(u, y, lag, options);
    CHECK(fit.ok() && !fit.unique && std::abs(fit.D()(0, 0)) < 1e-9);
    CHECK(near(fit.simulate(u).y, y, 1e-9));
  }
}

TEST(a_tone_seen_in_bursts_is_found) {
  VectorXd w(400);
  for (Index t = 0; t < w.size(); ++t)
    w[t] = t % 100 < 6 ? std::cos(0.7 * double(t)) + std::sin(2.1 * double(t)) : kNan;
  const auto fit = of::fit_exponentials(w, 4);
  CHECK(fit.ok() && fit.cost < 1e-20 && std::abs(std::arg(fit.poles[0]) - 0.7) < 1e-9);
}
