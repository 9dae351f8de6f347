"""Kernel regression, on synthetic data."""

import numpy as np
import orthofit as of
import pandas as pd
import pytest
from helpers import generators, normal
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from orthofit import reference


def rms(values):
    return np.sqrt(np.mean(values**2))


@given(
    generators,
    st.sampled_from([1, 5, 32, 33, 130, 530]),
    st.sampled_from([1, 3, 17]),
    st.sampled_from([None, 1, 3]),
    st.sampled_from([(), (2,)]),
)
def test_it_solves_the_equations(rng, m, d, degree, columns):
    X, y, new = normal(rng, m, d), 5 + normal(rng, m, *columns), normal(rng, 37, d)
    options = {"width": 1.0 + d, "smoothing": 0.1, "degree": degree, "weights": rng.random(m) + 0.1}
    fit = of.kernel_regression(X, y, kernel="polynomial" if degree else "gaussian", **options)
    expected = reference.kernel_regression(X, y, **options)
    assert_allclose(fit.predict(new), expected(new), atol=1e-9)
    assert_allclose(fit.residuals, y - expected(X), atol=1e-9)
    assert_allclose(fit.rss, options["weights"] @ fit.residuals**2)


@pytest.mark.parametrize("width", [0.15, 0.6])
def test_the_smoothing_has_the_least_error_on_rows_left_out(rng, width):
    X, weights = rng.random((40, 2)), rng.uniform(0.5, 2, 40)
    y = np.sin(5 * X[:, 0]) + 0.2 * normal(rng, 40)

    def error(smoothing):
        def fit(rows):
            options = {"width": width, "smoothing": smoothing, "weights": weights[rows]}
            return reference.kernel_regression(X[rows], y[rows], **options)(X)

        left_out = y - [fit(rest)[i] for i, rest in enumerate(~np.eye(40, dtype=bool))]
        gaps, squares = (y - fit(slice(None))) / left_out, weights * left_out**2
        votes = np.minimum(1, np.quantile(weights, 0.9, method="lower") / weights)
        return votes @ (squares + np.mean(squares * gaps) / gaps / 4)

    best = of.kernel_regression(X, y, width=width, weights=weights).smoothing
    assert error(best) < min(error(0.9 * best), error(1.1 * best))


@pytest.mark.parametrize(
    ("m", "d", "frequency", "noise", "largest_error"),
    [
        (200, 1, 3, 0, 1e-5),
        (200, 1, 60, 0.3, 0.15),
        (300, 4, 2, 0.1, 0.06),
        (200, 2, 0, 1, 0.2),
        (1200, 1, 40, 0.2, 0.04),
    ],
)
def test_the_defaults_predict_unseen_data(rng, m, d, frequency, noise, largest_error):
    X = rng.random((m + 500, d))
    truth = np.sin(frequency * X).sum(axis=1)
    fit = of.kernel_regression(X[:m], truth[:m] + noise * normal(rng, m))
    assert rms(fit.predict(X[m:]) - truth[m:]) < largest_error


def test_the_result_says_what_was_chosen_in_the_callers_units(rng):
    x = rng.random(60)
    y = abs(np.sin(9 * x)) + 0.1 * normal(rng, 60)
    fit = of.kernel_regression(x, y)
    again = of.kernel_regression(x, y, width=fit.width, smoothing=fit.smoothing)
    assert_allclose(again.residuals, fit.residuals, atol=1e-9)
    moved = of.kernel_regression(1e9 + 1e5 * x, 1e-90 * y, weights=np.full(60, 1e40))
    assert_allclose([moved.width, moved.smoothing], [1e5 * fit.width, 1e40 * fit.smoothing], 1e-4)
    assert_allclose(1e90 * moved.residuals, fit.residuals, atol=1e-6)


def test_no_smoothing_interpolates_or_takes_the_limit(rng):
    x, y = np.arange(10.0), normal(rng, 10)
    assert_allclose(of.kernel_regression(x, y, width=1, smoothing=0).predict(x), y)
    repeated = of.kernel_regression(np.r_[x, x], np.r_[y + 1, y - 1], width=1, smoothing=0)
    assert_allclose(repeated.predict(x), y)
    cubic = of.kernel_regression(2000 + x, y, kernel="polynomial", smoothing=0)
    assert_allclose(cubic.predict(2000 + 2 * x), of.polyfit(x, y, 3).predict(2 * x))


def test_rows_of_weight_zero_only_get_residuals(rng):
    x, y = normal(rng, 30), normal(rng, 30)
    fit = of.kernel_regression(x, y, weights=np.arange(30) >= 5, width=1, smoothing=1)
    assert_allclose(
        fit.residuals, y - of.kernel_regression(x[5:], y[5:], width=1, smoothing=1).predict(x)
    )
    with pytest.raises(of.NoSolutionError, match="no row has a positive weight"):
        of.kernel_regression(x, y, weights=0 * x)


def test_data_without_a_shape_gives_its_mean():
    for x, y in ([1], [2]), ([1, 1, 1], [1, 2, 3]), ([1, 2, 3], [2, 2, 2]):
        assert_allclose(of.kernel_regression(x, y).predict([0, 1.5]), 2)


def test_new_rows_go_by_name_and_may_have_gaps(rng):
    table = pd.DataFrame(normal(rng, 30, 3), columns=[*"aby"])
    fit = of.kernel_regression(table[["a", "b"]], table["y"])
    table.loc[0, "a"] = np.nan
    assert_allclose(
        fit.predict(table.iloc[:, ::-1]), np.r_[np.nan, (table["y"] - fit.residuals)[1:]], atol=1e-7
    )
    assert np.isfinite(fit.predict([1e300, 0]))
    with pytest.raises(ValueError, match=r"X\[0, 1\]"):
        fit.predict([0, np.inf])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"width": 0}, "width is 0"),
        ({"width": "gcv"}, "width is 'gcv'"),
        ({"smoothing": -1}, "smoothing is -1"),
        ({"kernel": "rbf"}, "kernel is 'rbf'"),
        ({"degree": 2}, "only for the polynomial"),
        ({"kernel": "polynomial", "degree": 0}, "degree is 0"),
        ({"kernel": "polynomial", "width": 1e-90}, "too large for float64"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        of.kernel_regression([0, 1, 2], [1, 0, 2], **options)


def test_the_fit_does_not_swing_between_isolated_rows():
    for rng in map(np.random.default_rng, range(12)):
        x = rng.lognormal(0, 1, 150)
        fit = of.kernel_regression(x, np.log(x) + 0.1 * rng.standard_normal(150))
        between = np.linspace(x.min(), x.max(), 100)
        assert abs(fit.predict(between) - np.log(between)).max() < 2.5


def test_one_heavy_row_does_not_choose_the_settings():
    weights, between = np.r_[1e6, np.ones(79)], np.linspace(0.1, 2.9, 50)
    for rng in map(np.random.default_rng, range(20)):
        x = rng.uniform(0, 3, 80)
        y = np.sin(2 * x) + 0.1 * normal(rng, 80) / np.sqrt(weights)
        fit = of.kernel_regression(x, y, weights=weights)
        assert np.std(fit.predict(between) - np.sin(2 * between)) < 0.07


def test_a_lone_site_gives_its_gaussian_to_rounding_error_at_any_distance():
    fit = of.kernel_regression([-1e3, 0, 1e3], [-1, 2, -1], width=1, smoothing=1)
    near = np.linspace(0, 80, 40_001)
    assert_allclose(fit.predict(near), np.exp(-(near**2) / 2), rtol=0, atol=1e-15)
    assert_allclose(fit.predict(np.geomspace(1e4, 1e300, 3000)), 0, atol=1e-15)
    nan_with_payload = np.array([0x7FF80000000007A2], dtype=np.uint64).view(float)
    assert np.isnan(fit.predict(nan_with_payload)).all()
