// Misuse throws std::invalid_argument, and degenerate data gets an answer or a status.
#include "support.hpp"

#define CHECK_REFUSED(...) CHECK(check::throws<std::invalid_argument>([&] { __VA_ARGS__; }))

namespace {

struct Call {
  const char* name;
  // Whether it reported a failure or gave a finite answer.
  bool (*run)(const MatrixXd& A, const VectorXd& y);
};

#define CALL(call, answer)                                                              \
  Call {                                                                                \
    #call, []([[maybe_unused]] const MatrixXd& A, [[maybe_unused]] const VectorXd& y) { \
      const auto fit = call;                                                            \
      return !fit.ok() || MatrixXd(answer).allFinite();                                 \
    }                                                                                   \
  }

const Call kOnBoth[] = {
    CALL(of::lstsq(A, y), fit.x),
    CALL(of::least_norm(A, y), fit.x),
    CALL(of::project(A, y), fit.value),
    CALL(of::QR(A).solve(y), fit.value),
    CALL(of::ridge(A, y, of::MuRule::gcv), fit.x),
    CALL(of::tradeoff(A, y), fit.x),
    CALL(of::multiobjective({{matrix_view(A), matrix_view(y), 1}}), fit.x),
    CALL(of::nnls(A, y), fit.x),
    CALL(of::tls(A, y), fit.x),
    CALL(of::regress(A, y), fit.residuals),
    CALL(of::thin_plate_spline(A, y), fit(A)),
    CALL(of::min_l1(A, y), fit.x),
    CALL(of::identify(A, y, 1), fit.y[0]),
};

const Call kOnOne[] = {
    CALL(of::pinv(A), fit.value),
    CALL(of::lra(A, 1), fit.P),
    CALL(of::nmf(A, 1), fit.P),
    CALL(of::min_rank(A), fit.approx),
    CALL(of::fit_quadric(A), fit.A),
    CALL(of::fit_ellipsoid(A), fit.center),
    CALL(of::fit_sphere(A), fit.center),
    CALL(of::polyfit(y, y, 2), fit.residuals),
    CALL(of::fit_line(y, y), VectorXd::Constant(1, fit.slope)),
    CALL(of::fit_exponentials(y), fit.approx),
    CALL(of::slra(y, of::Hankel(3), 2), fit.approx),
    CALL(of::approximate_gcd({y, y}, 1), VectorXd::Constant(1, fit.divisor[0])),
};

enum class Ending { refused, sound, unsound };

Ending ending(const Call& call, const MatrixXd& A, const VectorXd& y) {
  try {
    return call.run(A, y) ? Ending::sound : Ending::unsound;
  } catch (const std::invalid_argument&) {
    return Ending::refused;
  }
}

template <class Test>
void check_every_call(const Test& test, int line) {
  for (const Call& call : kOnBoth) check::record(test(call), call.name, __FILE__, line);
  for (const Call& call : kOnOne) check::record(test(call), call.name, __FILE__, line);
}

}  // namespace

TEST(an_infinite_entry_is_refused) {
  MatrixXd A = random(13, 2);
  VectorXd y = random(13, 1);
  A(12, 1) = kInf;
  y[12] = kInf;
  check_every_call([&](const Call& call) { return ending(call, A, y) == Ending::refused; },
                   __LINE__);
}

TEST(rows_that_do_not_match_are_refused) {
  for (const Call& call : kOnBoth) {
    for (Index rows : {0, 12, 14}) {
      check::record(ending(call, random(13, 2), random(rows, 1)) == Ending::refused, call.name,
                    __FILE__, __LINE__);
    }
  }
}

TEST(degenerate_data_never_passes_for_an_answer) {
  const auto check_sound = [](const MatrixXd& A, const VectorXd& y, int line) {
    check_every_call([&](const Call& call) { return ending(call, A, y) != Ending::unsound; }, line);
  };
  for (Index m : {0, 1, 2, 9}) {
    for (Index n : {0, 1, 2}) check_sound(random(m, n), random(m, 1), __LINE__);
  }
  for (double value : {0.0, 1.0, kNan}) {
    check_sound(MatrixXd::Constant(9, 2, value), VectorXd::Constant(9, value), __LINE__);
  }
  for (double scale : {1e-150, 1e150}) {
    check_sound(scale * random(9, 2), scale * random(9, 1), __LINE__);
  }
}

TEST(overflow_is_a_status) {
  const MatrixXd A = MatrixXd::Constant(3, 1, 1e-200), y = MatrixXd::Constant(3, 1, 1e200);
  const auto fit = of::lstsq(A, y);
  CHECK(fit.status == of::Status::no_solution && !fit.message.empty());
}

TEST(sizes_out_of_range_are_refused) {
  const MatrixXd A = random(13, 2);
  const VectorXd y = random(13, 1);
  for (Index bad : {Index(-1), std::numeric_limits<Index>::min(), Index(1) << 40,
                    std::numeric_limits<Index>::max()}) {
    CHECK_REFUSED(of::RLS<>{bad});
    CHECK_REFUSED(of::Accumulator{bad});
    CHECK_REFUSED(of::polyfit(y, y, bad));
    CHECK_REFUSED(of::lra(A, bad));
    CHECK_REFUSED(of::nmf(A, bad));
    CHECK_REFUSED(of::fit_exponentials(y, bad));
    CHECK_REFUSED(of::slra(y, of::Hankel(3), bad));
    CHECK_REFUSED(of::slra(y, of::Hankel(bad), 1));
    CHECK_REFUSED(of::matrix(of::MosaicHankel({bad, bad}), y));
    CHECK_REFUSED(of::matrix(of::Affine(bad, bad, {0}), y));
    CHECK_REFUSED(of::identify(A, y, bad));
    CHECK_REFUSED(of::approximate_gcd({y, y}, bad));
  }
  CHECK_REFUSED(of::rolling_lstsq(A, y, 0));
  CHECK_REFUSED(of::tls(A, y, {{2}}));
  CHECK_REFUSED(of::matrix(of::Affine(1, 2, {0, 13}), y));
  CHECK_REFUSED(of::set_threads(0));
}

TEST(bad_options_and_later_arguments_are_refused) {
  const MatrixXd A = random(13, 2), wide = random(2, 5);
  const VectorXd y = random(13, 1), negative = -random_weights(13), few = random_weights(5);
  for (const auto weights : {view_of(negative), view_of(few)}) {
    of::ExponentialOptions exponential;
    of::SphereOptions sphere;
    exponential.weights = weights;
    sphere.weights = weights;
    CHECK_REFUSED(of::lstsq(A, y, {weights, {}}));
    CHECK_REFUSED(of::regress(A, y, {weights}));
    CHECK_REFUSED(of::fit_line(y, y, {weights}));
    CHECK_REFUSED(of::fit_exponentials(y, 2, exponential));
    CHECK_REFUSED(of::fit_sphere(A, sphere));
    CHECK_REFUSED(of::Varpro(y, of::Hankel(3), weights));
  }
  CHECK_REFUSED(of::ridge(A, y, -1.0));
  CHECK_REFUSED(of::rank1_update(A, y));
  CHECK_REFUSED(of::lra(A, 1).transform(wide));
  CHECK_REFUSED(of::regress(A, y).predict(wide));
  CHECK_REFUSED(of::thin_plate_spline(A, y)(wide));
  CHECK_REFUSED(of::tls(A, y).correction(wide, y));
  CHECK_REFUSED(of::Varpro(y, of::Hankel(3)).cost(wide));
  CHECK_REFUSED(of::identify(y, first_order_response(y), 1).simulate(wide));
}

TEST(a_refused_call_leaves_the_state_and_a_damaged_state_is_refused) {
  MatrixXd A = random(13, 2);
  const VectorXd y = random(13, 1);
  of::RLS<> rls(2);
  of::Accumulator sum(2);
  rls.run(A, y);
  sum.add(A, y);
  const MatrixXd x = rls.x(), R = sum.triangle();
  A(12, 1) = kNan;
  CHECK_REFUSED(rls.run(A, y));
  CHECK_REFUSED(rls.update(y, 1.0));
  CHECK_REFUSED(sum.add(A, y));
  CHECK_REFUSED(sum.merge(of::Accumulator(3)));
  CHECK(MatrixXd(rls.x()) == x && sum.triangle() == R);

  auto snapshot = rls.snapshot();
  auto state = sum.state();
  snapshot.factor.pop_back();
  state.triangles.pop_back();
  CHECK_REFUSED(of::RLS<>{snapshot});
  CHECK_REFUSED(of::Accumulator{state});
}

TEST(an_accumulator_counts_a_bad_row_from_the_first_row_of_its_chunk) {
  MatrixXd A = random(13, 2), y = random(13, 1);
  VectorXd weights = random_weights(13);
  const auto message_starts_with = [&](const char* start) {
    try {
      of::compiled::Accumulator(2).add(matrix_view(A), matrix_view(y), view_of(weights), 1000);
    } catch (const std::invalid_argument& error) {
      return std::string(error.what()).rfind(start, 0) == 0;
    }
    return false;
  };
  y(12, 0) = kNan;
  CHECK(message_starts_with("y[1012] is NaN"));
  y = random(13, 2);
  y(4, 1) = kNan;
  CHECK(message_starts_with("y[1004, 1] is NaN"));
  A(7, 1) = kInf;
  CHECK(message_starts_with("A[1007, 1] is infinite"));
  weights[0] = -1;
  CHECK(message_starts_with("weights[1000] is -1"));
  weights.conservativeResize(12);
  CHECK(message_starts_with("weights has 12 entries; it needs 13"));
  y = random(12, 1);
  CHECK(message_starts_with("y has 12 rows, but A has 13"));
}
