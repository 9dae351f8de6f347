"""Points that do not determine their surface."""

import pickle
from pathlib import Path

import numpy as np
import orthofit as of
import pytest
from helpers import normal
from numpy.testing import assert_allclose, assert_array_equal
from orthofit import reference

T = np.linspace(-1, 1, 40)


def true_costs(semi_axes, points):
    u = normal(np.random.default_rng(0), 60, len(semi_axes))
    truth = of.fit_ellipsoid(semi_axes * u / np.linalg.norm(u, axis=1, keepdims=True))
    return (truth.distances(points) ** 2).sum(axis=-1)


def arcs(rng, count, n, span, noise):
    angle = rng.uniform(0, 2 * np.pi, (count, 1)) + span * rng.random((count, n))
    return rng.normal(np.stack([2.5 * np.cos(angle), np.sin(angle)], axis=-1), noise)


@pytest.fixture
def open_arc(rng):
    """Its nearest conic is a hyperbola."""
    return rng.normal(np.c_[T, 0.3 * T**2 - 0.03 * T**4], 0.005)


@pytest.mark.parametrize(
    ("n", "span", "noise"), [(6, 1, 0.003), (12, 1.5, 0.02), (40, 0.5, 0.001), (40, 2, 0.1)]
)
def test_short_arcs_get_a_close_ellipse_of_modest_size(rng, n, span, noise):
    points = arcs(rng, 30, n, span, noise)
    fit = of.fit_ellipsoid(points)
    assert fit.converged.all()
    assert not fit.unique.all()
    assert (fit.cost < 1.2 * true_costs([2.5, 1], points)).all()
    assert fit.semi_axes.max() < 25
    assert_allclose(fit.cost, (fit.distances(points) ** 2).sum(axis=1), rtol=1e-6)


@pytest.mark.parametrize("d", [3, 4])
def test_caps(rng, d):
    u = normal(rng, 8, 50, d) + 6 * np.eye(d)[0]
    semi_axes = np.linspace(1, 2, d)
    points = rng.normal(semi_axes * u / np.linalg.norm(u, axis=-1, keepdims=True), 0.01)
    fit = of.fit_ellipsoid(points)
    assert not fit.unique.all()
    assert (fit.cost < 1.1 * true_costs(semi_axes, points)).all()
    assert fit.semi_axes.max() < 20


@pytest.mark.parametrize("penalty", [1, 3])
def test_the_modest_ellipse_is_within_the_noise_of_the_best_parabola(open_arc, penalty):
    with pytest.raises(of.NoSolutionError, match=r"grows without bound.*penalty"):
        of.fit_ellipsoid(open_arc, penalty=0, init=of.fit_ellipsoid(open_arc))
    lowest = of.fit_ellipsoid(open_arc, penalty=1e-3).cost
    fit = of.fit_ellipsoid(open_arc, penalty=penalty)
    assert not fit.unique
    assert lowest < fit.cost < lowest * (1 + penalty / 35)
    assert fit.history[-1] == fit.cost
    expected = reference.fit_ellipsoid(open_arc, penalty=penalty)
    assert fit.cost == pytest.approx(expected.cost, rel=1e-3)
    assert_allclose(fit.semi_axes, expected.semi_axes, rtol=0.02)


def test_straight_points_get_a_modest_circle(rng):
    points = rng.normal(np.c_[T, 0 * T], 0.01, (200, 40, 2))
    fit, exact = of.fit_sphere(points), of.fit_sphere(points, penalty=0)
    assert 0.02 < fit.unique.mean() < 0.1  # the level of the test
    assert_array_equal(fit.unique, exact.unique)
    assert_array_equal(fit.radius[fit.unique], exact.radius[fit.unique])
    assert fit.radius.max() < 300 < 3000 < exact.radius.max()
    assert (fit.cost < exact.cost * (1 + 1 / 37)).all()
    i = np.flatnonzero(~fit.unique)[0]
    assert fit.cost[i] == pytest.approx(reference.fit_sphere(points[i], penalty=1).cost, rel=1e-3)


@pytest.mark.parametrize("call", [of.fit_ellipsoid, of.fit_sphere])
@pytest.mark.parametrize(("span", "noise"), [(6, 0.05), (1, 1e-5), (0.05, 0)])
def test_determined_points_keep_the_minimiser(rng, call, span, noise):
    points = arcs(rng, 10, 30, span, noise)
    fit = call(points)
    assert fit.unique.all()
    assert_array_equal(fit.center, call(points, penalty=0).center)


@pytest.mark.parametrize("scale", [1e-140, 1e140])
def test_position_units_and_padding_do_not_matter(rng, open_arc, scale):
    Q = np.linalg.qr(normal(rng, 2, 2))[0]
    moved = scale * (np.r_[open_arc, normal(rng, 9, 2)] @ Q + 1000)
    fit = of.fit_ellipsoid(moved, weights=np.r_[np.full(40, 7), np.zeros(9)])
    assert_allclose(fit.semi_axes / scale, of.fit_ellipsoid(open_arc).semi_axes, rtol=1e-5)


def test_the_ellipse_of_a_bent_outline_does_not_grow_with_its_points():
    for n in 50, 2000:
        angle = np.linspace(0, 2 * np.pi, n, endpoint=False)
        fit = of.fit_ellipsoid(np.c_[3 * np.cos(angle), 0.4 * np.sin(angle) + np.cos(2 * angle)])
        assert not fit.unique
        assert fit.semi_axes[0] < 10


def test_a_bent_outline_stays_modest_in_any_order(rng):
    angle = np.linspace(0, 2 * np.pi, 400, endpoint=False)
    outline = np.c_[3 * np.cos(angle), 0.4 * np.sin(angle) + np.cos(2 * angle)]
    wedge = np.c_[np.cos(angle / 2), abs(np.cos(angle / 2))]
    for points in outline, wedge:
        assert of.fit_ellipsoid(rng.permutation(points)).semi_axes[0] < 10


def test_exact_points_on_other_conics():
    assert not of.fit_ellipsoid(np.c_[np.sinh(T), np.cosh(T)]).unique
    with pytest.raises(of.NoSolutionError, match="lie on a parabola"):
        of.fit_ellipsoid(np.c_[T, T**2])


def test_the_geometric_fit_stands_in_for_an_adjusted_hyperbola(rng, open_arc):
    points = arcs(rng, 19, 40, 6, 0.01)
    points[[2, 18]] = open_arc
    fit = of.fit_ellipsoid(points, method="adjusted")
    assert np.flatnonzero(~fit.unique).tolist() == [2, 18]
    assert_allclose(fit.semi_axes[2], of.fit_ellipsoid(open_arc).semi_axes)
    exact = of.fit_ellipsoid(points, method="adjusted", penalty=0, on_failure="nan")
    assert np.flatnonzero(exact.status).tolist() == [2, 18]
    assert_array_equal(exact.unique, fit.unique)


def test_a_modest_fit_can_be_stopped_and_resumed(open_arc):
    part = of.fit_ellipsoid(open_arc, callback=lambda *_: True)
    assert part.stop_reason == "callback"
    assert not part.unique
    assert of.fit_ellipsoid(open_arc, init=part).cost == pytest.approx(
        of.fit_ellipsoid(open_arc).cost
    )


@pytest.mark.parametrize("penalty", [-1, np.nan, np.inf, "none"])
def test_a_bad_penalty_is_named(open_arc, penalty):
    for points in open_arc, [open_arc, open_arc]:
        with pytest.raises(ValueError, match="penalty is"):
            of.fit_sphere(points, penalty=penalty)


def test_older_stored_results_count_as_unique():
    stored = pickle.loads((Path(__file__).parents[2] / "stored" / "format3.pickle").read_bytes())
    for name in "ellipse", "sphere":
        assert pickle.loads(stored[name][0]).unique is True
