"""A matrix y: each column must get what it would get alone."""

import pickle

import numpy as np
import orthofit as of
import pandas as pd
import pytest
from helpers import normal
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from orthofit import reference

FIELDS = [
    "coef",
    "stderr",
    "p_values",
    "covariance",
    "residuals",
    "sigma",
    "r2",
    "rss",
    "rank",
    "count",
]


def assert_columns_as_alone(fit_of, Y, new):
    fit = pickle.loads(pickle.dumps(fit_of(Y)))
    for j in sorted({0, Y.shape[1] // 2, Y.shape[1] - 1}):
        alone = fit_of(Y[:, j])
        pairs = [(getattr(fit, name), getattr(alone, name)) for name in FIELDS]
        pairs += [(fit.predict(new), alone.predict(new)), (fit.interval(new), alone.interval(new))]
        for of_all, expected in pairs:
            assert np.shape(of_all) == (*np.shape(expected), Y.shape[1])
            size = np.nanmax(np.abs(np.append(expected, 0)))
            assert_allclose(np.asarray(of_all)[..., j], expected, rtol=1e-9, atol=1e-12 * size)
        assert fit.names == alone.names


@pytest.mark.parametrize("k", [1, 2, 3, 4, 5, 8, 9, 33, 131])
@pytest.mark.parametrize("m", [7, 16, 403])
def test_every_shape_and_layout(rng, m, k):
    X, Y = normal(rng, m, 3), (normal(rng, m, k) + 5) * 10.0 ** rng.integers(-90, 90, k)
    for columns in Y, np.asfortranarray(Y):
        assert_columns_as_alone(lambda y: of.regress(X, y), columns, X[:5] + 1)
        assert_columns_as_alone(lambda y: of.polyfit(X[:, 0], y, 2), columns, X)


@pytest.mark.parametrize("gaps", ["none", "shared", "own"])
@pytest.mark.parametrize("noise", ["equal", "weights", "stiff", "cov", "known"])
@pytest.mark.parametrize("design", ["plain", "alike", "dependent", "constant", "no intercept"])
def test_every_route(rng, design, noise, gaps):
    X, Y, F = normal(rng, 30, 3), normal(rng, 30, 7), normal(rng, 30, 60)
    X[:, 2] = {"alike": X[:, 0] + 1e-3 * X[:, 2], "dependent": X[:, 0], "constant": 3}.get(
        design, X[:, 2]
    )
    new = X[:4].copy()
    options = {
        "equal": {},
        "weights": {"weights": np.r_[0, rng.random(29)]},
        "stiff": {"weights": np.r_[1e20, np.ones(29)]},
        "cov": {"cov": F @ F.T},
        "known": {"known_variance": True},
    }[noise] | {"intercept": design != "no intercept", "missing": "drop"}
    if gaps != "none":
        X[3, 1] = Y[5] = Y[3, 0] = np.nan
    if gaps == "own":
        Y[8, [0, 1, 2, 4, 5]] = Y[9, 6] = np.nan
    assert_columns_as_alone(lambda y: of.regress(X, y, **options), Y, new)


def test_against_the_reference(rng):
    t, Y, weights = normal(rng, 20), normal(rng, 20, 6), rng.random(20)
    fit = of.polyfit(t, Y, 3, weights=weights)
    for name, expected in vars(reference.polyfit(t, Y, 3, weights=weights)).items():
        assert_allclose(getattr(fit, name), expected, atol=1e-11, err_msg=name)
    assert fit.predict(0.5).shape == (6,)


def test_a_constant_y_has_no_r2(rng):
    fit = of.regress(normal(rng, 20, 2), np.c_[np.full(20, 0.1), np.zeros(20), normal(rng, 20, 3)])
    assert_array_equal(fit.coef[:, :2], [[0.1, 0], [0, 0], [0, 0]])
    assert_array_equal(np.isnan(fit.r2), [True, True, False, False, False])


def test_the_columns_of_a_frame_name_the_tables_and_plots(rng):
    t, Y = pd.Series(normal(rng, 20)), pd.DataFrame(normal(rng, 20, 2), columns=["up", "down"])
    Y.loc[3, "down"] = np.nan
    fit, alone = (of.polyfit(t, y, 1, missing="drop") for y in (Y, Y["down"]))
    assert fit.summary().startswith("up\n")
    assert fit.summary().endswith(f"\n\n{alone.summary()}")
    for kind in "fit", "residual":
        ax = fit.plot(Figure().subplots(), kind=kind, index="down")
        expected = alone.plot(Figure().subplots(), kind=kind)
        assert ax.get_ylabel().endswith("down")
        assert_allclose(ax.get_lines()[1].get_xydata(), expected.get_lines()[1].get_xydata())
    for index in 2, "left":
        with pytest.raises(ValueError, match="index is"):
            fit.plot(Figure().subplots(), index=index)
    with pytest.raises(ValueError, match="labels|index"):
        of.polyfit(t, Y[::-1], 1)


def test_the_thread_count_changes_no_bit(rng, at_each_thread_count):
    X, Y = normal(rng, 9000, 30), normal(rng, 9000, 130)
    first, *others = at_each_thread_count(lambda: of.regress(X, Y))
    assert_allclose(first.coef, of.lstsq(np.c_[np.ones(9000), X], Y).x, atol=1e-12)
    assert all(pickle.dumps(first) == pickle.dumps(other) for other in others)


@pytest.mark.parametrize(
    ("Y", "missing", "message"),
    [
        (np.ones((3, 0)), "raise", "y is empty"),
        (np.ones((3, 2, 2)), "raise", "y has shape"),
        (np.ones((2, 2)), "raise", "y has 2 rows"),
        ([[1, 1], [1, np.nan], [1, 1]], "raise", r"y\[1, 1\] is NaN"),
        ([[np.nan, 1], [1, np.inf], [1, 1]], "drop", r"y\[1, 1\] is infinite"),
        ([[1, np.nan]] * 3, "drop", "no row is left in column 1"),
    ],
)
def test_bad_input_is_named(Y, missing, message):
    with pytest.raises(ValueError, match=message):
        of.regress([1, 2, 4], Y, missing=missing)


@pytest.mark.parametrize("k", [2, 4, 9])
def test_a_prediction_that_overflows_spares_the_other_columns(k):
    t, Y = np.linspace(0, 1, 30), np.ones((30, k))
    Y[:, 0] = t**3
    assert_allclose(of.polyfit(t, Y, 3).predict([1e110])[0, 1:], 1)


@pytest.mark.parametrize("shape", [(3, 5), (3, 7), (6, 20)])
def test_every_column_has_the_least_norm_beside_large_offsets(rng, shape):
    X = 1e9 + rng.standard_normal(shape)
    y = X @ rng.standard_normal(shape[1])
    coef = of.regress(X, np.c_[y, y, y, y]).coef
    # The least-norm intercept is about 1e-9 of the slopes, which are of size 1.
    assert abs(coef[0]).max() < 1e-6
    assert_allclose(coef, coef[:, [0] * 4], atol=1e-5)


def test_columns_whose_gaps_differ_in_one_row(rng):
    X, Y = rng.standard_normal((200, 2)), rng.standard_normal((200, 9))
    Y[5] = np.nan
    rows = [0, 63, 64, 64, 127, 128, 199]
    Y[rows, range(7)] = np.nan
    Y[64, 7] = np.inf

    fit = of.regress(X, Y, missing="drop", on_failure="nan")

    assert list(np.flatnonzero(fit.status != of.Status.OK)) == [7]
    for column in [*range(7), 8]:
        seen = ~np.isnan(Y[:, column])
        expected = np.linalg.lstsq(np.c_[np.ones(200), X][seen], Y[seen, column])[0]
        np.testing.assert_allclose(fit.coef[:, column], expected, atol=1e-13)
