"""Robust standard errors, the tests of the whole model, and predictions for rows with gaps."""

import numpy as np
import orthofit as of
import pandas as pd
import pytest
import statsmodels.api as sm
from helpers import generators, normal
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from orthofit import reference
from scipy import stats

KINDS = ["hc0", "hc1", "hc2", "hc3", "hac", "clusters"]


def options_of(kind, labels, lags=3):
    if kind == "clusters":
        return {"clusters": labels}
    return {"stderr": kind, "lags": lags if kind == "hac" else None}


@given(generators, st.sampled_from(KINDS), st.integers(1, 9), st.sampled_from([25, 300, 600]))
def test_the_covariance_is_the_sandwich(rng, kind, n, m):
    X, y, weights = normal(rng, m, n), normal(rng, m), rng.random(m) + 0.1
    labels, lags = rng.integers(-9, 9, m) * 10**9, int(rng.choice([0, 3, m - 1]))
    fit = of.regress(X, y, weights=weights, **options_of(kind, labels, lags))
    roots = np.sqrt(weights)
    expected = reference.sandwich(
        roots[:, None] * np.c_[np.ones(m), X],
        roots * fit.residuals,
        kind,
        lags=lags * (kind == "hac"),
        clusters=labels if kind == "clusters" else None,
    )
    assert_allclose(fit.covariance, expected, atol=1e-10 * expected.max())
    assert_array_equal(fit.coef, of.regress(X, y, weights=weights).coef)


@pytest.mark.parametrize("kind", ["classical", *KINDS])
@pytest.mark.parametrize("intercept", [True, False])
def test_all_agrees_with_statsmodels(rng, kind, intercept):
    X, labels, weights = normal(rng, 80, 3) + 1, np.arange(80) % 11, rng.random(80) + 0.1
    y = X @ [0.3, 0, -0.2] + X[:, 0] * normal(rng, 80)
    y[[3, 40]] = np.nan
    A, kept = sm.add_constant(X) if intercept else X, ~np.isnan(y)
    settings = {"hac": {"maxlags": 3}, "clusters": {"groups": labels[kept]}}.get(kind)
    name = {"classical": "nonrobust", "clusters": "cluster"}.get(kind, kind.upper())
    theirs = sm.WLS(y[kept], A[kept], weights[kept]).fit(cov_type=name, cov_kwds=settings)
    options = options_of(kind, labels) | {"weights": weights, "missing": "drop"}
    for fit in (
        of.regress(X, y, intercept=intercept, **options),
        of.regress(A, y, intercept=False, **options),
    ):
        assert_allclose([fit.stderr, fit.p_values], [theirs.bse, theirs.pvalues])
        found = fit.adjusted_r2, fit.f_statistic, fit.f_p_value
        assert_allclose(found, [theirs.rsquared_adj, theirs.fvalue, theirs.f_pvalue])
    assert_allclose(fit.interval(A, kind="confidence"), theirs.get_prediction(A).conf_int().T)


@pytest.mark.parametrize("kind", KINDS)
def test_the_basis_and_the_units_do_not_matter(rng, kind):
    t, y, options = np.arange(90.0), normal(rng, 90), options_of(kind, np.arange(90) // 3)
    near, far = of.polyfit(t, y, 4, **options), of.polyfit(t + 1.7e9, 1e100 * y, 4, **options)
    assert_allclose(far.stderr[-1], 1e100 * near.stderr[-1])
    assert_allclose(far.f_statistic, near.f_statistic)
    powers = of.regress((t[:, None] + 300) ** [1, 2, 3, 4], y, **options)
    assert_allclose(powers.stderr[-1], near.stderr[-1], rtol=1e-9)


def test_dummies_give_one_test_however_they_are_coded(rng):
    dummies, y = np.eye(4)[np.arange(60) % 4], normal(rng, 60) + 50
    for stderr in "classical", "hc3":
        expected = of.regress(dummies[:, 1:], y, stderr=stderr)
        for intercept in True, False:
            fit = of.regress(dummies, y, intercept=intercept, stderr=stderr)
            assert_allclose(fit.f_p_value, expected.f_p_value)


@given(generators, st.integers(1, 40), st.sampled_from([1, 2, 50, 5000]), st.floats(0, 1))
def test_the_p_value_of_f_is_its_tail(rng, n, spare, slope):
    X = normal(rng, n + 1 + spare, n)
    fit = of.regress(X, slope**3 * X[:, 0] + normal(rng, len(X)))
    assert_allclose(fit.f_p_value, stats.f.sf(fit.f_statistic, n, spare), rtol=1e-9, atol=1e-290)


def test_each_column_of_y_has_its_own_errors(rng):
    X, Y = normal(rng, 50, 2), normal(rng, 50, 3)
    Y[4, 1] = np.nan
    fits = of.regress(X, Y, stderr="hac", lags=2, missing="drop")
    for j, y in enumerate(Y.T):
        alone = of.regress(X, y, stderr="hac", lags=2, missing="drop")
        assert_allclose(fits.covariance[..., j], alone.covariance)
        assert_allclose(fits.f_statistic[j], alone.f_statistic)


def test_too_little_data_gives_nan(rng):
    X, y = normal(rng, 30, 3), normal(rng, 30)
    assert np.isnan(of.regress(X, y, clusters=np.zeros(30)).stderr).all()
    assert np.isnan(of.regress(X[:4], y[:4], stderr="hc0").stderr).all()
    few = of.regress(X, y, clusters=np.arange(30) % 3)
    assert np.isfinite(few.stderr).all()
    assert np.isnan(few.f_statistic)
    assert np.isnan(of.polyfit(y, y, 0).f_p_value)


def test_a_row_without_a_cluster_is_missing(rng):
    X, y, labels = normal(rng, 30, 2), normal(rng, 30), [None, *"abcde" * 6][:30]
    with pytest.raises(ValueError, match=r"clusters\[0\] is missing"):
        of.regress(X, y, clusters=labels)
    fit = of.regress(X, y, clusters=labels, missing="drop")
    assert_allclose(fit.stderr, of.regress(X[1:], y[1:], clusters=labels[1:]).stderr)


def test_the_summary_names_y_and_the_errors(rng):
    y = pd.Series(normal(rng, 30), name="yield")
    fit = of.regress(normal(rng, 30), y, stderr="hac", lags=4)
    title, header, *_, tests, method = fit.summary().splitlines()
    assert (title, header.split()[2], method) == ("yield", "z", "hac (4 lags) standard errors")
    assert tests.startswith(f"adjusted r2 {fit.adjusted_r2:.6g}, F {fit.f_statistic:.6g}")


@pytest.mark.parametrize("columns", [(), (2,)])
def test_a_row_with_a_gap_is_predicted_as_nan(rng, columns):
    X, y = normal(rng, 30, 2), normal(rng, 30, *columns)
    for fit, rows in [
        (of.regress(X, y), X),
        (of.regress(X[:, [0, 0]], y), X[:, [0, 0]]),
        (of.polyfit(X[:, 0], y, 0), X[:, 0]),
    ]:
        gappy = rows.copy()
        gappy.flat[-1] = np.nan
        for use in fit.predict, lambda at, fit=fit: fit.interval(at)[0]:
            assert np.isnan(use(gappy)[-1]).all()
            assert_allclose(use(gappy)[:-1], use(rows)[:-1], rtol=1e-14)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"stderr": "HC3"}, "stderr is 'HC3'"),
        ({"stderr": "hac"}, "needs lags"),
        ({"lags": 2}, "lags is only for"),
        ({"stderr": "hac", "lags": -1}, "lags is -1"),
        ({"stderr": "hc1", "clusters": [1, 1, 2, 2]}, "clusters chooses"),
        ({"stderr": "hc1", "known_variance": True}, "noise is described"),
        ({"clusters": [1, 1, 2, 2], "cov": np.eye(4)}, "noise is described"),
        ({"clusters": [1, 2]}, "clusters has 2 entries"),
        ({"clusters": np.eye(4)}, "clusters has shape"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        of.regress([0, 1, 2, 3], [1, 0, 2, 5], **options)


def test_what_the_residuals_cannot_show_is_nan(rng):
    x, y = normal(rng, 2, 200)
    assert np.isnan(of.regress(x, y, stderr="hac", lags=200).stderr).all()
    clusters = np.arange(200) // 4
    assert np.isnan(of.regress(np.eye(50)[clusters][:, 1:], y, clusters=clusters).f_statistic)
