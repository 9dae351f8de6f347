"""The rules for mu avoid the false optima of their criteria."""

import numpy as np
import orthofit as of
import pytest
from helpers import normal
from numpy.testing import assert_allclose


def errors(problems, rule):
    """Relative, of x."""
    fits = [(of.ridge(A, y, rule, weights=weights).x, x) for A, y, weights, x in problems]
    return np.array([np.linalg.norm(found - x) / np.linalg.norm(x) for found, x in fits])


def centred(rng, n, way):
    A = normal(rng, 24, n, is_complex=way == "complex")
    x = normal(rng, n) / np.sqrt(n)
    weights = rng.uniform(0.5, 2, 24) if "weight" in way else None
    y = A @ x + 3 * normal(rng, 24) / np.sqrt(1 if weights is None else weights)
    of_mean = weights if way == "weighted mean" else None
    A, y = A - np.average(A, 0, of_mean), y - np.average(y, 0, of_mean)
    if way == "float32":
        A, y = A.astype(np.float32), y.astype(np.float32)
    return A, y, weights, x


@pytest.mark.parametrize("rule", ["gcv", "loo"])
@pytest.mark.parametrize("n", [23, 24, 40])
@pytest.mark.parametrize("way", ["plain", "weights", "weighted mean", "float32", "complex"])
def test_centred_data_is_not_interpolated(rng, rule, n, way):
    problems = [centred(rng, n, way) for _ in range(21)]
    assert np.median(errors(problems, rule)) < 1.2 < np.median(errors(problems, rule + "-global"))


@pytest.mark.parametrize("rule", ["gcv", "loo"])
@pytest.mark.parametrize("n", [10, 22, 40])
def test_centring_is_like_an_unpenalised_intercept(rng, rule, n):
    A, y, weights, _ = centred(rng, n, "weighted mean")
    y += A @ normal(rng, n)
    with_ones = of.ridge(np.c_[A, np.ones(24)], y + 5, rule, B=np.eye(n, n + 1), weights=weights)
    assert_allclose(of.ridge(A, y, rule, weights=weights).x, with_ones.x[:n], atol=1e-5)


def test_wide_data_centred_in_groups_or_accumulated(rng):
    A, y = normal(rng, 3, 10, 50), normal(rng, 3, 10)
    A, y = (A - A.mean(axis=1)[:, None]).reshape(30, 50), (y - y.mean(axis=1)[:, None]).ravel()
    rows = of.Accumulator(50)
    rows.add(A, y)
    for fit in of.ridge(A, y, "gcv"), of.ridge(A, y, "loo"), rows.ridge("gcv"):
        assert fit.j1 > 0.1 * (y @ y)
    assert rows.ridge("gcv-global").j1 < 1e-12


@pytest.mark.parametrize("rule", ["gcv", "loo", "lcurve"])
@pytest.mark.parametrize("noise", [0, 1e-6])
def test_precise_data_gets_little_smoothing(rng, rule, noise):
    A, x = normal(rng, 24, 20) * np.repeat([1, 0.01], 10), normal(rng, 20) * np.repeat([1, 100], 10)
    y = rng.normal(A @ x, noise)
    problems = [(A, y, None, x), (A - A.mean(axis=0), y - y.mean(), None, x)]
    assert errors(problems, rule).max() < 1e-10 + 10 * noise


def test_a_chance_minimum_does_not_ruin_an_ill_posed_problem(rng):
    t = np.linspace(0, 1, 30)
    A, x = np.exp(-100 * (t[:, None] - t) ** 2), np.sin(np.pi * t)
    problems = [(A, rng.normal(A @ x, 0.01), None, x) for _ in range(60)]
    assert errors(problems, "gcv").max() < 1 < 100 < errors(problems, "gcv-global").max()
    assert errors(problems, "loo").max() < 1


@pytest.mark.parametrize(("shape", "noise"), [((50, 10), 1e-3), ((50, 10), 3), ((20, 40), 20)])
def test_an_l_curve_without_a_corner_does_no_harm(rng, shape, noise):
    A, x = normal(rng, *shape), normal(rng, shape[1])
    problems = [(A, rng.normal(A @ x, noise), None, x) for _ in range(21)]
    assert np.median(errors(problems, "lcurve")) < 1.1 * np.median(errors(problems, 0))
    assert np.median(errors(problems, "lcurve")) < np.median(errors(problems, "lcurve-global"))


def test_the_last_components_of_a_square_system_make_no_corner(rng):
    A, x = normal(rng, 21, 40, 40), 0.1 * normal(rng, 40)
    problems = [(one, rng.normal(one @ x, 2), None, x) for one in A]
    assert np.median(errors(problems, "lcurve")) < 1.2
    assert np.median(errors(problems, "lcurve-global")) > 2


@pytest.mark.parametrize("rows", [30, 90])
def test_strong_noise_makes_no_false_corner(rng, rows):
    t = np.linspace(0, 1, 30)
    A, x = np.exp(-50 * (np.linspace(0, 1, rows)[:, None] - t) ** 2), np.sin(np.pi * t)
    problems = [(A, rng.normal(A @ x, 3 * np.mean(A @ x)), None, x) for _ in range(60)]
    assert errors(problems, "lcurve").max() < 5 < 1e3 < errors(problems, "lcurve-global").max()


def test_an_l_curve_leaves_a_nearly_orthogonal_system_alone(rng):
    A = np.eye(20) + 0.02 * normal(rng, 20, 20)
    problems = [(A, A @ x, None, x) for x in normal(rng, 21, 20)]
    assert np.quantile(errors(problems, "lcurve"), 0.8) < 1e-12
