import pickle
from fractions import Fraction

import numpy as np
import orthofit as of
import pandas as pd
import pytest
from helpers import generators, normal
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from orthofit import reference
from scipy import stats

rational = np.vectorize(Fraction, otypes=[object])


def exact_fit(A, y, weights):
    """The coefficients, standard errors and fitted values for a rational A."""
    (m, n), y, w = A.shape, rational(y), rational(weights)
    system = np.c_[(A.T * w) @ np.c_[A, y], rational(np.eye(n))]
    for i in range(n):
        system[i] /= system[i, i]
        for k in set(range(n)) - {i}:
            system[k] -= system[k, i] * system[i]
    fitted = A @ system[:, n]
    variances = w @ (y - fitted) ** 2 / (m - n) * system[:, n + 1 :].diagonal()
    return system[:, n].astype(float), np.sqrt(variances.astype(float)), fitted.astype(float)


@given(generators, st.integers(1, 12), st.booleans(), st.booleans(), st.integers(0, 2))
def test_against_the_reference(rng, p, intercept, known_variance, noise):
    m = p + rng.integers(3, 40)
    X, y, F = normal(rng, m, p) + 2, normal(rng, m), normal(rng, m, 2 * m)
    options = [{}, {"weights": 0.1 + 100 * rng.random(m)}, {"cov": F @ F.T}][noise]
    options |= {"intercept": intercept, "known_variance": known_variance}
    fit = of.regress(X, y, **options)
    for name, expected in vars(reference.regress(X, y, **options)).items():
        assert_allclose(getattr(fit, name), expected, rtol=1e-8, atol=1e-11, err_msg=name)
    assert_allclose(fit.predict(X), y - fit.residuals, atol=1e-13)


@pytest.mark.parametrize(
    ("low", "high", "degree", "noise"),
    [(-9, -3, 10, 1e-3), (0, 20, 5, 1e7), (1.7e9, 1.7e9 + 500, 4, 1), (0, 1e-30, 3, 1e-12)],
)
@pytest.mark.parametrize("weighted", [False, True])
def test_polynomials_have_every_digit(rng, low, high, degree, noise, weighted):
    t, weights = rng.uniform(low, high, 25), rng.integers(1, 9, 25) if weighted else np.ones(25)
    y = 1 + (t - low) / (high - low) + noise * normal(rng, 25)
    coef, stderr, fitted = exact_fit(
        rational(t)[:, None] ** np.arange(degree + 1), y, 1.0 * weights
    )
    fit = of.polyfit(t, y, degree, weights=weights if weighted else None)
    assert_allclose(fit.coef, coef, rtol=1e-14)
    assert_allclose(fit.stderr, stderr, rtol=1e-13)
    assert_allclose(fit.predict(t), fitted, rtol=1e-14)


def test_nearly_dependent_columns_have_every_digit(rng):
    X, y = rng.uniform(-9, -3, (30, 1)) ** np.arange(1, 11), normal(rng, 30)
    coef, stderr, _ = exact_fit(rational(np.c_[np.ones(30), X]), y, np.ones(30))
    fit = of.regress(X, y)
    assert_allclose(fit.coef, coef, rtol=1e-14)
    assert_allclose(fit.stderr, stderr, rtol=1e-13)


@pytest.mark.parametrize(
    ("noise", "offset"), [(1e-13, 0), (0.1, 0), (1e3, 0), (0.1, 1e9), (1e3, 1e9)]
)
@pytest.mark.parametrize("columns", [1, 5])
def test_well_conditioned_columns_have_every_digit(rng, noise, offset, columns):
    X, weights = offset + normal(rng, 45, 4) * [1, 3, 0.01, 100], 10 ** rng.uniform(-1, 1, 45)
    Y = (X @ [1, 0, 1e-7, -2])[:, None] + noise * normal(rng, 45, columns)
    coef, stderr, fitted = exact_fit(rational(np.c_[np.ones(45), X]), Y[:, -1], weights)
    fit = of.regress(X, Y, weights=weights)
    assert_allclose(fit.coef[:, -1], coef, rtol=1e-14)
    assert_allclose(fit.stderr[:, -1], stderr, rtol=2e-14)
    assert_allclose(fit.predict(X)[:, -1], fitted, atol=1e-15 * abs(fitted).max(), rtol=0)


@pytest.mark.parametrize("p", [0, 1, 2, 3, 7, 8, 9, 12, 21, 70])
def test_every_shape_and_layout(rng, p):
    for m in p + 3, 2 * p + 16, 777:
        X, y = normal(rng, m, p) + 1, normal(rng, m)
        expected = np.linalg.lstsq(np.c_[np.ones(m), X], y, rcond=None)[0]
        for rows in X, np.asfortranarray(X), np.repeat(X, 2, axis=1)[:, ::2]:
            fit = of.regress(rows, y)
            assert_allclose(fit.coef, expected, atol=1e-10)
            assert_allclose(fit.predict(rows), expected[0] + X @ expected[1:], atol=1e-10)
            assert_allclose(fit.residuals, y - fit.predict(X), atol=1e-12)
            A = np.c_[np.ones(m), X]
            spread = np.sqrt(((A @ fit.covariance) * A).sum(axis=1) + fit.sigma**2)
            lower, upper = fit.interval(rows)
            assert_allclose(upper - lower, 2 * stats.t.ppf(0.975, m - p - 1) * spread)


@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
def test_predictions_far_away_and_in_any_units(rng, scale):
    X, Y = normal(rng, 30, 2), normal(rng, 30, 2)
    new = np.array([[0, 0], [1, 2], [1e100, 0]])
    for y in Y[:, 0], Y:
        fit, plain = of.regress(X, scale * y), of.regress(X, y)
        assert_allclose(np.divide(fit.interval(new), scale), plain.interval(new))
        with pytest.raises(ValueError, match=r"X\[1, 0\] is infinite"):
            fit.predict([[0, 0], [np.inf, 0]])


@pytest.mark.parametrize("freedom", [1, 2, 7, 300, 10**5])
def test_the_quantile_at_any_level(freedom):
    fit = of.polyfit(np.zeros(freedom + 1), np.arange(freedom + 1.0) - freedom / 2, 0)
    for level in 1e-6, 0.3, 0.95, 1 - 1e-12:
        upper = fit.interval(0, level=level, kind="confidence")[1]
        assert upper / fit.stderr[0] == pytest.approx(
            stats.t.isf((1 - level) / 2, freedom), rel=1e-8
        )


def test_the_lectures_examples():
    storage = [(time, temperature) for time in (1, 2, 3) for temperature in (-10, -5, 0)]
    loss = np.array([15, 18, 20, 17, 19, 22, 20, 23, 25]) / 100
    assert list(of.regress(storage, loss).coef.round(3)) == [0.174, 0.025, 0.005]
    flight = of.polyfit(np.arange(5) / 4, np.array([0, 8, 15, 19, 20]) / 1000, 2)
    assert [f"{c:.4g}" for c in flight.coef] == ["-0.0002286", "0.03983", "-0.01943"]


@pytest.mark.filterwarnings("ignore::orthofit.AmbiguousColumnWarning")
@given(generators)
def test_units_only_scale_the_answer(rng):
    X, y, weights = normal(rng, 20, 3), normal(rng, 20), rng.random(20)
    units, unit = 10.0 ** rng.integers(-150, 150, 3), 10.0 ** rng.integers(-150, 150)
    fit = of.regress(X * units, y * unit, weights=weights * 10.0 ** rng.integers(-200, 200))
    plain = of.regress(X, y, weights=weights)
    assert_allclose(fit.coef * np.r_[1, units] / unit, plain.coef, atol=1e-12)
    assert_allclose(fit.stderr * np.r_[1, units] / unit, plain.stderr)
    assert fit.r2 == pytest.approx(plain.r2)


@pytest.mark.parametrize("heavy", [1, 1e20])
def test_only_what_the_data_determines_has_an_error(rng, heavy):
    dummies, t = np.eye(3)[np.arange(60) % 3], normal(rng, 60)
    X, y, weights = np.c_[dummies, t, np.zeros(60)], normal(rng, 60), np.r_[heavy, np.ones(59)]
    fit, reduced = of.regress(X, y, weights=weights), of.regress(X[:, 1:4], y, weights=weights)
    assert fit.rank == 4
    assert_allclose(fit.coef, of.lstsq(np.c_[np.ones(60), X], y, weights=weights).x, atol=1e-12)
    assert_allclose(fit.stderr, [np.nan] * 4 + [reduced.stderr[3], np.nan])
    assert_allclose(fit.interval(X[:5]), reduced.interval(X[:5, 1:4]))
    assert np.isnan(fit.interval([1, 1, 0, 0.5, 0])).all()


@pytest.mark.parametrize("noise", ["equal", "weights", "stiff", "cov"])
def test_a_column_that_varies_by_rounding_error_adds_no_rank(rng, noise):
    m = 300
    t = rng.standard_normal(m)
    y = 1 + 2 * t + 0.1 * rng.standard_normal(m)
    options = {
        "equal": {},
        "weights": {"weights": np.logspace(0, 7, m)},
        "stiff": {"weights": np.logspace(0, 20, m)},
        "cov": {"cov": np.eye(m) + (np.eye(m, k=1) + np.eye(m, k=-1)) / 4},
    }[noise]
    X = np.c_[t, (10 * t + 0.3) - 10 * t]
    fit = of.regress(X, y, **options)
    expected = of.lstsq(np.c_[np.ones(m), X], y, **options)
    assert fit.rank == expected.rank == 2
    assert_allclose(fit.coef, expected.x, rtol=1e-9)
    assert_array_equal(np.isnan(fit.stderr), [True, False, True])


def test_many_rows_add_no_rank_to_few_sites(rng):
    m = 100_000
    t = np.cos(np.pi * rng.integers(0, 5, m) / 4)
    weights = np.r_[1e-7, np.ones(m - 1)]
    assert of.polyfit(t, rng.standard_normal(m), 12, weights=weights).rank == 5


def test_repeated_timestamps(rng):
    t, y = 1.7e9 + np.arange(50.0), normal(rng, 50)
    line, twice, shifted = (of.regress(X, y) for X in (t, np.c_[t, t], np.c_[t, t + 100]))
    assert_allclose(twice.coef, np.r_[line.coef, line.coef[1]] / [1, 2, 2], rtol=1e-6)
    assert_allclose(twice.stderr, [line.stderr[0], np.nan, np.nan])
    assert shifted.rank == 2
    assert_allclose(shifted.residuals, line.residuals, atol=1e-9)


def test_too_few_sites_for_the_degree(rng):
    t, y = np.repeat([0.0, 1, 3], 4), normal(rng, 12)
    fit = of.polyfit(t, y, 4)
    assert fit.rank == 3
    assert_allclose(fit.coef, of.lstsq(t[:, None] ** np.arange(5), y).x)
    assert_allclose(fit.stderr, [fit.sigma / 2] + [np.nan] * 4)
    assert_allclose(of.polyfit(1.7e9 + t, y, 5).predict(1.7e9 + 2), of.polyfit(t, y, 2).predict(2))
    assert_allclose(of.polyfit(0 * t, y, 4).stderr, [y.std(ddof=1) / 12**0.5] + [np.nan] * 4)
    exact = of.polyfit([1, 2, 4], [1, 4, 16], 2)
    assert_allclose(exact.coef, [0, 0, 1], atol=1e-25)
    assert np.isnan([exact.sigma, *exact.stderr]).all()


@pytest.mark.parametrize("m", [3, 12, 1000])
@pytest.mark.parametrize("known_variance", [False, True])
def test_intervals_and_p_values(rng, m, known_variance):
    t, y = normal(rng, 2, m)
    fit = pickle.loads(pickle.dumps(of.polyfit(t, y + 0.3 * t, 1, known_variance=known_variance)))
    law = stats.norm() if known_variance else stats.t(m - 2)
    assert_allclose(fit.p_values, 2 * law.sf(abs(fit.coef / fit.stderr)), rtol=1e-10)
    variance, noise = [1, 2] @ fit.covariance @ [1, 2], 1 if known_variance else fit.sigma**2
    for options, more in ({"kind": "confidence"}, 0), ({}, noise), ({"weights": 4}, noise / 4):
        expected = fit.predict(2) + np.sqrt(variance + more) * np.array(law.interval(0.9))
        assert_allclose(fit.interval(2, level=0.9, **options), expected, rtol=1e-10)


def test_missing_rows_and_zero_weights(rng):
    X, y, weights = normal(rng, 20, 2), np.ma.array(normal(rng, 20)), rng.random(20)
    X[3, 1], y[5], weights[7], weights[9] = np.nan, np.ma.masked, np.nan, 0
    kept = np.setdiff1d(range(20), [3, 5, 7, 9])
    fit = of.regress(X, y, weights=weights, missing="drop")
    expected = of.regress(X[kept], y[kept], weights=weights[kept])
    assert fit.count == 16
    assert_allclose([fit.coef, fit.stderr], [expected.coef, expected.stderr], rtol=1e-14)
    assert list(np.flatnonzero(np.isnan(fit.residuals))) == [3, 5]
    by_cov = of.regress(X, y, cov=np.diag(1.0 + np.arange(20)), missing="drop")
    assert_allclose(
        by_cov.coef, of.regress(X, y, weights=1 / np.arange(1, 21), missing="drop").coef
    )


def test_data_frames_are_read_by_name(rng):
    frame = pd.DataFrame(normal(rng, 20, 3), columns=["age", "<b>dose</b>", "response"])
    fit = of.regress(frame.iloc[:, :2], frame["response"])
    title, _, *rows = fit.summary().splitlines()[:5]
    assert title == "response"
    assert [row.split()[0] for row in rows] == list(fit.names)
    assert fit.names == ("intercept", "age", "<b>dose</b>")
    fitted = frame["response"] - fit.residuals
    assert_allclose(fit.predict(frame.iloc[:, ::-1]), fitted)
    assert fit.predict(frame.iloc[0, ::-1]) == pytest.approx(fitted[0])
    with pytest.raises(ValueError, match="no column 'age'"):
        fit.predict(frame.iloc[:, 1:])
    assert of.polyfit(frame["age"], frame["response"], 2).names == ("intercept", "age", "age^2")


def test_the_thread_count_changes_no_bit(rng, at_each_thread_count):
    X, y = normal(rng, 60_001, 9), normal(rng, 60_001)
    X[:, 1] = X[:, 0] + 1e-4 * X[:, 1]
    first, *others = at_each_thread_count(lambda: of.regress(X, y))
    assert_allclose(first.coef, of.lstsq(np.c_[np.ones(len(X)), X], y).x, rtol=1e-7)
    assert all(pickle.dumps(first) == pickle.dumps(other) for other in others)


t = np.arange(4.0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: of.regress([[1], [np.nan]], [1, 2]), r"X\[1, 0\] is NaN"),
        (lambda: of.regress(t, [1, 2, np.inf, 3], missing="drop"), r"y\[2\] is infinite"),
        (lambda: of.regress(t, t * np.nan, missing="drop"), "no row is left"),
        (lambda: of.regress(t, t[:3]), "y has 3 entries"),
        (lambda: of.regress(t, t, missing="skip"), "missing is 'skip'"),
        (lambda: of.regress(np.ones((4, 0)), t, intercept=False), "X is empty"),
        (lambda: of.polyfit(t, t, -1), "degree is -1"),
        (lambda: of.polyfit(t, t, 10**9), "degree is 1000000000"),
        (lambda: of.polyfit([1, np.nan], [1, 2], 1), r"t\[1\] is NaN"),
        (lambda: of.regress(t, t).predict(np.ones((2, 2))), "X has 2 columns"),
        (lambda: of.regress(t, t).interval(t, level=95), "level is 95"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("heavy", [1e30, 1e60])
def test_a_repeated_heavy_row_adds_nothing_to_the_errors(rng, heavy):
    X, y, weights = normal(rng, 30, 4), normal(rng, 30), np.ones(30)
    X[18], y[18], weights[[5, 18]] = X[5], y[5], heavy
    coef, stderr, _ = exact_fit(rational(np.c_[np.ones(30), X]), y, weights)
    fit = of.regress(X, y, weights=weights)
    assert_allclose(np.r_[fit.coef, fit.stderr], np.r_[coef, stderr], rtol=1e-10)


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("noise", ["none", "weights", "stiff", "cov"])
def test_a_constant_column_is_the_intercept(rng, intercept, noise):
    x, y, F = normal(rng, 40, 2), 10 + normal(rng, 40), normal(rng, 40, 80)
    options = {
        "none": {},
        "weights": {"weights": rng.random(40)},
        "stiff": {"weights": np.r_[1e20, np.ones(39)]},
        "cov": {"cov": F @ F.T},
    }[noise]
    X = np.insert(x, 1, -4, axis=1)
    fit, added = of.regress(X, y, intercept=intercept, **options), of.regress(x, y, **options)
    assert fit.names == ("x0", "x1", "x2")
    assert_allclose(fit.coef * [1, -4, 1], added.coef[[1, 0, 2]])
    assert_allclose(fit.stderr * [1, 4, 1], added.stderr[[1, 0, 2]])
    assert_allclose(fit.p_values, added.p_values[[1, 0, 2]])
    assert_allclose([fit.r2, fit.sigma, fit.rank], [added.r2, added.sigma, added.rank])
    assert_allclose(fit.interval(X), added.interval(x))
    if noise != "stiff":
        expected = reference.regress(X, y, intercept=intercept, **options)
        assert_allclose([*fit.coef, fit.r2], [*expected.coef, expected.r2])


def test_a_column_is_constant_if_it_is_so_in_the_rows_that_are_used(rng):
    frame = pd.DataFrame({"x": normal(rng, 30), "one": 1.0})
    y, weights = 10 + normal(rng, 30), np.r_[0, np.ones(29)]
    frame.loc[:1, "one"] = [7, np.nan]
    fit = of.regress(frame, y, weights=weights, missing="drop")
    assert fit.names == ("x", "one")
    assert [line.split()[0] for line in fit.summary().splitlines()[1:3]] == ["x", "one"]
    assert_allclose(fit.coef, np.polyfit(frame["x"][2:], y[2:], 1))
    assert fit.r2 == pytest.approx(np.corrcoef(frame["x"][2:], y[2:])[0, 1] ** 2)
    assert_allclose(fit.predict(frame.iloc[2:, ::-1]), (y - fit.residuals)[2:])


@pytest.mark.parametrize("constants", [[2020], [1, 2020]])
def test_a_column_that_is_constant_by_accident_stays_the_intercept(rng, constants):
    x, y, weights = normal(rng, 50), 100 + normal(rng, 50), np.r_[0, np.ones(49)]
    X = np.c_[x, np.tile(constants, (50, 1))]
    X[0, -1] = 0
    fit = pickle.loads(pickle.dumps(of.regress(X, y, weights=weights)))
    without = of.regress(x, y, weights=weights)
    assert_allclose(fit.predict(X), without.predict(x))
    assert_allclose(fit.residuals, without.residuals)
    assert_allclose(fit.interval(X[1:]), without.interval(x[1:]))
    assert np.isnan(fit.interval(X[0])).all()
    plain = of.regress(X, y, weights=weights, intercept=False)
    assert_allclose(plain.predict(X), X @ plain.coef)


@pytest.mark.parametrize("kind", ["dummies", "sorted dummies", "shares", "two clocks"])
def test_r2_is_centred_if_the_columns_span_a_constant(rng, kind):
    y, weights, t = 10 + normal(rng, 60), rng.random(60), 1e6 + np.arange(60.0)
    X = {
        "dummies": np.eye(3)[np.arange(60) % 3],
        "sorted dummies": np.eye(3)[np.arange(60) // 20],
        "shares": rng.dirichlet([1, 1, 1], 60),
        "two clocks": np.c_[t, t + 100],
    }[kind]
    for options in {}, {"weights": weights}, {"cov": np.diag(weights) + 0.1}:
        fit = of.regress(X, y, intercept=False, **options)
        assert fit.r2 == pytest.approx(of.regress(X[:, 1:], y, **options).r2)


def test_r2_is_about_zero_if_they_only_come_near_one(rng):
    y = 10 + normal(rng, 60)
    for X in 1.7e9 + np.arange(60.0), np.c_[np.arange(60) < 59, np.zeros(60)]:
        fit = of.regress(X, y, intercept=False)
        assert fit.r2 == pytest.approx(1 - fit.rss / (y @ y))
