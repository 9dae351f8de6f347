"""lstsq with bounds and equalities."""

import numpy as np
import orthofit as of
import pytest
from helpers import generators, normal
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from orthofit import reference
from scipy import optimize


def feasible_constraints(rng, n, equalities):
    """Of small whole numbers, so that many of them meet in one point."""
    point, C = rng.integers(-2, 3, n), rng.integers(-1, 2, (equalities, n))
    lower, upper = (point + sign * rng.choice([0, 1, 2, np.inf], n) for sign in (-1, 1))
    return lower, upper, C, C @ point


@given(generators, st.integers(1, 4), st.integers(1, 9), st.integers(0, 4))
def test_small_problems_agree_with_a_search_of_all_faces(rng, n, m, equalities):
    A, y = normal(rng, m, n), 3 * normal(rng, m)
    lower, upper, C, d = feasible_constraints(rng, n, equalities)
    fit = of.lstsq(A, y, bounds=(lower, upper), equal=(C, d))
    assert_allclose(fit.rss, reference.constrained_lstsq(A, y, lower, upper, C, d).rss, atol=1e-9)
    assert_allclose(fit.rss, ((A @ fit.x - y) ** 2).sum(), atol=1e-12)
    assert_array_equal(fit.x, fit.x.clip(lower, upper))
    assert_allclose(C @ fit.x, d, atol=1e-13 * max(1, abs(fit.x).max()))


@given(generators, st.sampled_from([13, 40]), st.sampled_from([10, 90]), st.integers(0, 7))
def test_no_feasible_direction_descends(rng, n, m, equalities):
    A, y, units = normal(rng, m, n), 9 * normal(rng, m), 10.0 ** rng.integers(-5, 6, n)
    A[:, 1] = A[:, 0] * rng.integers(2)
    lower, upper, C, d = feasible_constraints(rng, n, equalities)
    x = (
        units
        * of.lstsq(A * units, y, bounds=(lower / units, upper / units), equal=(C * units, d)).x
    )
    assert_allclose(C @ x, d, atol=1e-12 * abs(x).max())
    room = np.c_[np.where(x < lower + 1e-9, 0, -1), np.where(x > upper - 1e-9, 0, 1)]
    assert optimize.linprog(A.T @ (A @ x - y), A_eq=C, b_eq=0 * d, bounds=room).fun > -1e-7


def test_bounds_are_met_to_the_bit(rng):
    A, y = normal(rng, 200, 30) * rng.uniform(0.1, 10, 30), normal(rng, 200)
    x = of.lstsq(A, y, bounds=(-0.003, 0.007)).x
    assert_allclose(x, optimize.lsq_linear(A, y, (-0.003, 0.007), "bvls", 1e-15).x, atol=1e-14)
    assert (x.min(), x.max()) == (-0.003, 0.007)
    assert_allclose(of.lstsq(A, y, bounds=(0, None)).x, of.nnls(A, y).x, atol=1e-14)
    assert_allclose(of.lstsq(A, y, bounds=(-1e300, 1e300)).x, of.lstsq(A, y).x)


def test_without_an_active_bound_the_norm_is_least(rng):
    A, y, C = normal(rng, 3, 8), normal(rng, 3), normal(rng, 2, 8)
    fit = of.lstsq(A, y, bounds=(-50, 50), equal=(C, [1, 2]))
    assert_allclose(fit.x, np.linalg.pinv(np.r_[A, C]) @ np.r_[y, 1, 2])
    assert fit.rank == 3


def test_weights_columns_and_stacks(rng):
    A, Y, weights = normal(rng, 20, 4), normal(rng, 20, 70), 10 ** rng.uniform(-6, 6, 20)
    shares = {"bounds": (0, 1), "equal": (np.ones(4), 1)}
    roots = np.sqrt(weights)[:, None]
    limits = np.zeros(4), np.ones(4), np.ones((1, 4)), np.ones(1)
    expected = reference.constrained_lstsq(roots * A, (roots * Y)[:, -1], *limits)
    for noise in {"weights": weights}, {"cov": np.diag(1 / weights)}:
        fit = of.lstsq(A, Y, **noise, **shares)
        assert_allclose(fit.x[:, -1], expected.x, atol=1e-9)
        assert_allclose(fit.rss[-1], expected.rss)
        assert_allclose(of.lstsq(A[None], Y.T, **noise, **shares).x, fit.x.T, atol=1e-10)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bounds": ([0, 2, 0], 1)}, r"x\[1\] be from 2 to 1"),
        ({"equal": ([[1, 0, 0], [0, 1, 1], [0, 2, 2]], [5, 1, 1])}, "meets rows 1 and 2 of equal$"),
        (
            {"equal": ([[0, 0, 1], [1, -1, 0]], [0, 3]), "bounds": (0, 1)},
            r"row 1 of equal within the bounds x\[0\] <= 1 and x\[1\] >= 0$",
        ),
    ],
)
def test_a_conflict_is_listed(rng, options, message):
    A, y = normal(rng, 2, 9, 3), normal(rng, 2, 9)
    with pytest.raises(of.NoSolutionError, match=message):
        of.lstsq(A[0], y[0], **options)
    assert (of.lstsq(A, y, on_failure="nan", **options).status == of.Status.NO_SOLUTION).all()


def test_bounds_that_only_just_allow_an_equality(rng):
    x = of.lstsq(normal(rng, 30, 10), normal(rng, 30), bounds=(0, 0.1), equal=(np.ones(10), 1)).x
    assert_allclose(x, 0.1, rtol=1e-14)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bounds": (np.nan, 1)}, "NaN"),
        ({"bounds": ([0, 0], 1)}, "lower bounds have 2 entries"),
        ({"bounds": [(0, 1)] * 3}, "bounds must be a pair"),
        ({"equal": (np.ones(2), 1)}, "C of equal has 2 columns"),
        ({"equal": (np.eye(3), [1, 2])}, "d of equal has 2 entries"),
        ({"bounds": (0, 1), "rcond": 0.1}, "must keep their defaults"),
        ({"bounds": (0, 1), "weights": [1e30, 1, 1]}, "give the rows that must hold exactly"),
    ],
)
def test_bad_constraints_are_named(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        of.lstsq(np.eye(3), np.ones(3), **options)


def test_basic_variables_that_block_in_turn_do_not_cycle():
    A, y = [[1, 2, 2, -1], [-2, 2, 2, 2], [-1, 1, 2, -2]], [2, -8, -1]
    C = [
        [-2e-3, -2e-3, 0.1, -20],
        [1e-3, 20, 1e3, 1e-3],
        [1, 0, 0.1, -100],
        [-0.01, 2e-3, 1e-3, 10],
    ]
    equal = C, [-39.9, 1040, -201.9, 20.025000000000002]
    fit = of.lstsq(A, y, bounds=([-2, 2, -99, 1], [-1, 3, 2, 2]), equal=equal)
    assert_allclose(fit.x, [-2, 2, 1, 2])


def test_an_equality_that_is_lost_to_rounding_is_reported():
    bounds, equal = ([-100, 0, -3], [1, 2, -3]), ([-1, -2, -2], 4)
    with pytest.raises(of.NoSolutionError, match="very different units"):
        of.lstsq([[0, -2e8, 2e-7]], [-1], bounds=bounds, equal=equal)
