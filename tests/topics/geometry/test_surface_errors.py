"""The standard errors and the calibration of shapes, on synthetic points."""

import numpy as np
import orthofit as of
import pytest
from helpers import normal
from numpy.testing import assert_allclose
from orthofit import reference


def directions(rng, *shape):
    values = normal(rng, *shape)
    return values / np.linalg.norm(values, axis=-1, keepdims=True)


@pytest.mark.parametrize("d", [2, 3, 4])
def test_small_noise_gives_the_first_order_errors(rng, d):
    turn = np.linalg.qr(normal(rng, d, d))[0]
    points = directions(rng, 80, d) + 1e-5 * normal(rng, 80, d)
    sphere = of.fit_sphere(5 + 3 * points)
    frame = np.full(d, sphere.radius), np.eye(d)
    expected = reference.surface_errors(5 + 3 * points, sphere.center, *frame, is_sphere=True)
    assert_allclose(sphere.stderr.center, expected.center, rtol=1e-4)
    assert_allclose(sphere.stderr.radius, expected.sizes[0], rtol=1e-4)

    points = 5 + points * np.arange(2, 2 + d) @ turn
    fit = of.fit_ellipsoid(points)
    expected = reference.surface_errors(points, fit.center, fit.semi_axes, fit.axes)
    assert_allclose(
        [fit.stderr.center, fit.stderr.semi_axes], [expected.center, expected.sizes], 1e-4
    )


@pytest.mark.parametrize("semi_axes", [[1.5, 1], [1, 1], [1.1, 1, 1]], ids=str)
def test_every_route_gives_the_same_errors(rng, semi_axes):
    d, weights = len(semi_axes), rng.random((9, 300))
    stack = directions(rng, 9, 300, d) * semi_axes + 0.04 * normal(rng, 9, 300, d)
    for call in of.fit_ellipsoid, of.fit_sphere:
        lanes, alone = call(stack, weights=weights), call(stack[2], weights=7 * weights[2])
        general = call(stack[2], weights=weights[2], init=alone)
        for name, errors in vars(general.stderr).items():
            assert_allclose(getattr(alone.stderr, name), errors, rtol=1e-5)
            assert_allclose(getattr(lanes.stderr, name)[2], errors, rtol=1e-5)


@pytest.mark.parametrize(
    ("semi_axes", "count", "noise", "loss"),
    [
        ([3, 1], 60, 0.02, "squared"),
        ([3, 1], 60, 0.02, "huber"),
        ([1, 1], 60, 0.02, "squared"),
        ([2, 1], 2000, 0.05, "squared"),
    ],
)
def test_intervals_cover_the_truth(rng, semi_axes, count, noise, loss):
    points = directions(rng, count, 2) * semi_axes + noise * normal(rng, 500, count, 2)
    fits = of.fit_ellipsoid(points, loss=loss)
    assert 0.92 < np.mean(abs(fits.center) < 2 * fits.stderr.center) < 0.98
    assert (
        np.mean(abs(fits.semi_axes - semi_axes) < 2 * fits.stderr.semi_axes, axis=0) > 0.92
    ).all()


def test_the_error_of_a_radius_includes_its_bias(rng):
    fits = of.fit_sphere(directions(rng, 5000, 2) + 0.1 * normal(rng, 50, 5000, 2))
    assert_allclose(fits.stderr.radius.mean(), np.sqrt(np.mean((fits.radius - 1) ** 2)), rtol=0.1)


def test_errors_that_would_not_hold_are_nan(rng):
    points = directions(rng, 20, 30, 2) * [2, 1] + 0.01 * normal(rng, 20, 30, 2)
    zigzag = np.c_[np.arange(8), np.resize([0.1, -0.1], 8)]
    for fit in [
        of.fit_ellipsoid(points, method="algebraic"),
        of.fit_ellipsoid(points[0], method="adjusted"),
        of.fit_ellipsoid(points[:, :5], on_failure="nan"),
        of.fit_sphere(zigzag),
        of.fit_sphere([zigzag] * 9),
    ]:
        assert np.isnan(fit.stderr.center).all()
        assert fit.stderr.center.shape == fit.center.shape


def test_the_calibration_undoes_soft_iron(rng):
    field, soft_iron = directions(rng, 50, 3), np.array([[50, 5, 2], [5, 40, -3], [2, -3, 45]])
    readings = field @ soft_iron + [10, -20, 5]
    fit = of.fit_ellipsoid(readings)
    assert_allclose((readings - fit.center) @ fit.calibration, field, atol=1e-12)
    spheres = of.fit_sphere([2 * field, 4 * field])
    assert_allclose(spheres.calibration, [np.eye(3) / 2, np.eye(3) / 4])
    assert_allclose(spheres.distances(3 * field, signed=True), [[1] * 50, [-1] * 50])
    assert_allclose(spheres.distances([1e200, 0, 0]), 1e200)
