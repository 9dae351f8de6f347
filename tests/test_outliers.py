"""The robust losses of regressions, lines and shapes, on synthetic data."""

import pickle

import numpy as np
import orthofit as of
import pytest
import statsmodels.api as sm
from helpers import generators, normal
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from orthofit import reference

losses = st.sampled_from(["huber", "tukey"])
each_loss = pytest.mark.parametrize("loss", ["huber", "tukey"])


def plane(rng, m, n):
    X = normal(rng, m, n)
    return X, X.sum(axis=1) + 0.1 * normal(rng, m)


def shell(rng, count, semi_axes, noise=0.02):
    directions = normal(rng, count, len(semi_axes))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    return directions * semi_axes + noise * normal(rng, *directions.shape)


@settings(max_examples=20)
@given(generators, losses, st.integers(1, 4), st.sampled_from([60, 2501]))
def test_a_regression_is_the_m_estimate(rng, loss, n, m):
    (X, y), weights = plane(rng, m, n), rng.uniform(0.5, 2, m)
    is_clean = np.arange(m) % 8 > 0
    y[~is_clean] += 5
    fit = of.regress(X, y, weights=weights, loss=loss)
    A = np.c_[np.ones(m), X]

    def weighted(factors):
        x = reference.lstsq(A, y, weights=weights * factors).x
        return x, np.sqrt(weights) * (y - A @ x)

    sigma = fit.sigma if loss == "tukey" else None
    expected = reference.reweighted(weighted, 1.0 * is_clean, loss, sigma)
    assert_allclose(fit.coef, expected.fit, atol=1e-8)
    assert_allclose(fit.sigma, expected.sigma, rtol=1e-6)
    assert_array_equal(fit.inliers, expected.inliers)
    assert_allclose(fit.residuals, y - fit.predict(X), atol=1e-13)
    assert_allclose([fit.rss, fit.count], [weights @ fit.residuals**2, m])


@each_loss
def test_a_line_and_a_circle_are_m_estimates(rng, loss):
    is_clean, weights = np.arange(50) % 10 > 0, rng.uniform(0.5, 2, 50)
    x = np.linspace(0, 5, 50) + 0.1 * normal(rng, 50)
    y = np.linspace(1, 8, 50) + 0.1 * normal(rng, 50) + 2 * ~is_clean

    def line(factors):
        factors = np.maximum(factors, 1e-30)
        fit = reference.fit_line(
            x, y, x_weights=factors, y_weights=weights * factors, correlation=0.3
        )
        variances = 1 / weights - 0.6 * fit.slope / np.sqrt(weights) + fit.slope**2
        return fit, (y - fit.intercept - fit.slope * x) / np.sqrt(variances)

    fit = of.fit_line(x, y, y_weights=weights, correlation=0.3, loss=loss, sigma=0.12)
    expected = reference.reweighted(line, 1.0 * is_clean, loss, 0.12)
    assert_allclose(
        [fit.slope, fit.cost], [expected.fit.slope, (expected.residuals**2).sum()], rtol=1e-6
    )
    assert_array_equal(fit.inliers, is_clean)

    points = shell(rng, 50, [1, 1]) * np.where(is_clean, 1, 1.4)[:, None]

    def circle(factors):
        fit = of.fit_sphere(points, weights=weights * factors)
        return fit, np.sqrt(weights) * (np.hypot(*(points - fit.center).T) - fit.radius)

    fit = of.fit_sphere(points, weights=weights, loss=loss, sigma=0.02)
    assert_allclose(fit.radius, reference.reweighted(circle, 1.0 * is_clean, loss, 0.02).fit.radius)
    assert_allclose(fit.cost, weights @ fit.distances(points) ** 2)
    assert_array_equal(fit.inliers, is_clean)


def test_huber_agrees_with_statsmodels(rng):
    X = normal(rng, 200, 3)
    y = X.sum(axis=1) + rng.standard_t(2, 200)
    theirs, fit = sm.RLM(y, sm.add_constant(X)).fit(conv="coefs"), of.regress(X, y, loss="huber")
    assert_allclose([fit.coef, fit.stderr], [theirs.params, theirs.bse], rtol=1e-6)


@pytest.mark.parametrize("m", [300, 3000])
@pytest.mark.parametrize("kind", ["shifted y", "leverage", "fill value in y", "fill value in X"])
def test_tukey_resists_nearly_half(rng, m, kind):
    (X, y), count = plane(rng, m, 4), int(0.45 * m)
    if kind == "shifted y":
        y[:count] += 1.5
    elif kind == "leverage":
        X[:count] += 8
    elif kind == "fill value in y":
        y[:count] = 9.97e36
    else:
        X[np.arange(count), np.arange(count) % 4] = -1.7e308
    fit, clean = of.regress(X, y, loss="tukey"), of.regress(X[count:], y[count:])
    assert_array_equal(fit.inliers, np.arange(m) >= count)
    assert (abs(fit.coef - clean.coef) < clean.stderr).all()
    assert_allclose(fit.stderr, clean.stderr, rtol=0.1)
    assert_allclose(fit.sigma, 0.1, rtol=0.2)


def test_a_known_sigma_finds_a_minority(rng):
    x, y = rng.uniform(0, 10, (2, 300))
    y[:75] = 1 + x[:75] / 2 + 0.02 * normal(rng, 75)
    assert of.regress(x, y, loss="tukey", sigma=0.02).coef[1] == pytest.approx(0.5, abs=0.005)
    assert of.fit_line(x, y, loss="tukey", sigma=0.02).slope == pytest.approx(0.5, abs=0.005)


@pytest.mark.parametrize("semi_axes", [[2, 1], [2, 1.5, 1], [1, 1], [1, 1, 1, 1]], ids=str)
def test_shapes_are_found_among_clutter(rng, semi_axes):
    is_sphere = len(set(semi_axes)) == 1
    for clutter, sigma in (160, None), (400, 0.02):
        points = np.r_[shell(rng, 280, semi_axes), rng.uniform(-3, 3, (clutter, len(semi_axes)))]
        points[-1] = 1e200
        fit = (of.fit_sphere if is_sphere else of.fit_ellipsoid)(points, loss="tukey", sigma=sigma)
        assert_allclose(fit.radius if is_sphere else fit.semi_axes, semi_axes, atol=0.02)
        assert fit.inliers[:280].all()
        assert fit.converged


def test_the_size_of_a_wild_value_does_not_matter_to_huber(rng):
    X, y = plane(rng, 100, 2)
    fits = [of.regress(X, np.r_[size, y[1:]], loss="huber") for size in (10, 1e10, 1e300)]
    for fit in fits[1:]:
        assert_allclose([fit.coef, fit.stderr], [fits[0].coef, fits[0].stderr], atol=1e-8)


@each_loss
def test_exact_data_is_fitted_exactly(loss):
    t = np.arange(40.0)
    y = 3 + t**2 / 8 + 100 * (t % 13 == 5)
    fit = of.polyfit(t, y, 2, loss=loss)
    assert_allclose(fit.coef, [3, 0, 1 / 8], atol=1e-8)
    assert_array_equal(fit.inliers, t % 13 != 5)
    assert of.regress(t, 0 * t, loss=loss).inliers.all()
    assert of.fit_line(t, 2 * t, loss=loss).inliers.all()
    assert of.fit_ellipsoid(np.c_[3 * np.cos(t), np.sin(t)], loss=loss).inliers.all()


@each_loss
def test_origins_and_units_do_not_matter(rng, loss):
    t = np.arange(200.0)
    y = np.sin(t / 50) + 0.01 * normal(rng, 200) + (t % 9 == 0)
    fit = of.polyfit(t, y, 5, loss=loss)
    moved = of.polyfit(t + 1.7e9, 1e-120 * y, 5, loss=loss, weights=np.full(200, 1e50))
    assert_allclose(1e120 * moved.residuals, fit.residuals, atol=1e-7)
    assert_allclose(moved.sigma, 1e-95 * fit.sigma, rtol=1e-5)
    own = of.regress(np.c_[t + 1.7e9, np.ones(200)], y, loss=loss)
    assert_allclose(own.residuals, of.regress(t, y, loss=loss).residuals, atol=1e-6)


def test_a_far_site_does_not_spoil_a_polynomial(rng):
    t = np.r_[1e12, np.linspace(0, 1, 100)]
    fit = of.polyfit(t, np.r_[0, t[1:] ** 4 + 1e-4 * normal(rng, 100)], 4, loss="tukey")
    assert_allclose(fit.coef, [0, 0, 0, 0, 1], atol=0.01)


def test_rare_levels_keep_their_coefficients(rng):
    levels = np.r_[np.arange(1, 21).repeat(5), np.zeros(20_000, int)]
    effects, (X, y) = np.r_[0, rng.uniform(3, 9, 20)], plane(rng, len(levels), 1)
    y += effects[levels] + 30 * (np.arange(len(y)) % 10 == 3)
    fit = of.regress(np.c_[np.eye(21)[levels][:, 1:], X], y, loss="tukey")
    assert_allclose(fit.coef[1:21], effects[1:], atol=0.25)


@each_loss
@pytest.mark.parametrize(("m", "least_efficiency"), [(20, 0.83), (100, 0.92)])
def test_clean_data_loses_little_and_is_covered(rng, loss, m, least_efficiency):
    groups = np.arange(800).repeat(m)
    X, y = normal(rng, len(groups), 3), normal(rng, len(groups))
    fits = of.regress(X, y, groups=groups, loss=loss)
    assert of.regress(X, y, groups=groups).coef.var() / fits.coef.var() > least_efficiency
    assert 0.92 < np.mean(fits.p_values > 0.05) < 0.97
    assert fits.inliers.mean() > 0.99


@each_loss
def test_sandwich_errors_cover_uneven_noise(rng, loss):
    groups = np.arange(600).repeat(200)
    x = normal(rng, len(groups))
    fits = of.regress(
        x,
        x**2 * normal(rng, len(x)) / 2 + normal(rng, len(x)),
        groups=groups,
        loss=loss,
        stderr="hc3",
    )
    assert 0.91 < np.mean(fits.p_values[:, 1] > 0.05) < 0.98


def test_unused_rows_are_no_inliers_and_change_nothing(rng):
    (x, y), weights = plane(rng, 60, 1), np.r_[0, np.ones(59)]
    x, y[1] = x[:, 0], np.nan
    for loss in "squared", "huber":
        fit = of.regress(x, y, weights=weights, loss=loss, missing="drop")
        assert_allclose(fit.stderr, of.regress(x[2:], y[2:], loss=loss).stderr)
        line = of.fit_line(x, y, y_weights=weights, loss=loss, missing="drop")
        assert_allclose(line.stderr, of.fit_line(x[2:], y[2:], loss=loss).stderr)
        circle = of.fit_sphere(shell(rng, 60, [1, 1]), weights=weights * np.isfinite(y), loss=loss)
        for result in fit, line, circle:
            assert_array_equal(result.inliers, np.arange(60) > 1)


def test_a_call_repeats_at_any_thread_count(rng, at_each_thread_count):
    X, Y = normal(rng, 3000, 3), rng.standard_t(1, (3000, 5))
    first, *others = at_each_thread_count(lambda: pickle.dumps(of.regress(X, Y, loss="tukey")))
    assert others == [first, first]
    reseeded = of.regress(X, Y[:, 2], loss="tukey", seed=1)
    assert_allclose(reseeded.coef, pickle.loads(first).coef[:, 2], atol=1e-3)


def test_a_robust_shape_is_an_iterative_fit(rng):
    points = np.r_[shell(rng, 80, [2, 1]), shell(rng, 70, [4, 3])]
    outer = of.fit_ellipsoid(points, loss="tukey", sigma=0.02, init=of.fit_ellipsoid(points[80:]))
    assert_array_equal(outer.inliers, np.arange(150) >= 80)
    assert (
        of.fit_ellipsoid(points, loss="huber", callback=lambda *_: True).stop_reason == "callback"
    )
    with pytest.warns(of.ConvergenceWarning):
        of.fit_ellipsoid(points, loss="huber", max_iterations=2)

    stack = np.stack([points, 0 * points, points + np.nan])
    fits = of.fit_ellipsoid(stack, loss="tukey", sigma=0.02, on_failure="nan")
    assert_array_equal(fits.status, [0, 2, 1])
    assert_array_equal(fits.inliers.sum(axis=1), [80, 0, 0])
    assert_array_equal(fits.sigma, [0.02, np.nan, np.nan])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"loss": "cauchy"}, "loss is 'cauchy'"),
        ({"sigma": 1}, "sigma is for a robust loss"),
        ({"loss": "huber", "sigma": 0}, "sigma is 0"),
        ({"loss": "tukey", "sigma": np.nan}, "sigma is nan"),
        ({"loss": "tukey", "seed": -1}, "seed is -1"),
    ],
)
def test_bad_options_are_named(rng, options, message):
    points = shell(rng, 20, [2, 1])
    for call, data in (of.regress, points.T), (of.fit_line, points.T), (of.fit_sphere, [points]):
        with pytest.raises(ValueError, match=message):
            call(*data, **options)


@pytest.mark.parametrize("reference_level", [0, 1])
def test_each_rare_level_resists_its_own_outlier(rng, reference_level):
    levels = np.r_[np.arange(1, 31).repeat(5), np.zeros(3000, int)]
    truth, X = 20.0 * (levels > 0), np.delete(np.eye(31)[levels], reference_level, axis=1)
    y = truth + normal(rng, len(levels))
    y[:150:5] += 200
    assert_allclose(of.regress(X, y, loss="tukey").predict(X), truth, atol=2.5)


@pytest.mark.parametrize("sigma", [None, 0.1])
def test_dropouts_that_are_logged_as_zeros_count_once(rng, sigma):
    angles, zeros = rng.uniform(0, 2 * np.pi, 100), np.zeros((85, 2))
    circle = 50 + 10 * np.c_[np.cos(angles), np.sin(angles)] + 0.1 * normal(rng, 100, 2)
    options = {"loss": "tukey", "sigma": sigma}
    fit = of.fit_ellipsoid(np.r_[zeros, circle], **options)
    assert_allclose(fit.semi_axes, 10, atol=0.1)
    assert_array_equal(fit.inliers, np.arange(185) >= 85)
    x, y = np.r_[zeros, np.c_[angles, 30 - angles + 0.1 * normal(rng, 100)]].T
    slopes = of.regress(x, y, **options).coef[1], of.fit_line(x, y, **options).slope
    assert_allclose(slopes, -1, atol=0.03)


@each_loss
@pytest.mark.parametrize("step", [1, 0.1])
def test_a_coarsely_rounded_y_is_no_exact_fit(rng, loss, step):
    x = normal(rng, 2000)
    y = step * np.round(3 + 0.3 * x + 0.6 * normal(rng, 2000))
    y[::50] = 999
    assert_allclose(of.regress(x, y, loss=loss).coef[1], 0.3 * step, rtol=0.2)


@each_loss
def test_dependent_columns_change_nothing(rng, loss):
    X, y = plane(rng, 30, 2)
    y[3] += 100
    fit, wide = (of.regress(M, y, loss=loss) for M in (X, np.c_[X, np.zeros((30, 30)), X]))
    assert_allclose(wide.residuals, fit.residuals, atol=1e-7)
    assert_allclose(wide.sigma, fit.sigma, 1e-6)
    assert "outliers: 1" in wide.summary()


@each_loss
@pytest.mark.parametrize("fit", [of.regress, of.fit_line])
def test_a_sigma_far_too_small_is_refused(rng, fit, loss):
    x, noise = normal(rng, 2, 200)
    with pytest.raises(of.NoSolutionError, match="sigma is too small"):
        fit(x, x + noise, loss=loss, sigma=1e-7)


def test_a_column_that_fails_has_no_inliers(rng):
    x, y = normal(rng, 2, 60)
    fit = of.regress(1e-10 * x, np.c_[1e300 * y, y], loss="huber", on_failure="nan")
    assert list(fit.inliers.sum(axis=0)) == list(fit.count) == [0, 60]
