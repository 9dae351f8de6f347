import numpy as np
import orthofit as of
import pytest
from helpers import generators, normal
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.polynomial import legendre, polynomial
from numpy.testing import assert_allclose
from orthofit import reference
from scipy.linalg import null_space

SCATTERED = np.random.default_rng(0).permutation(60).reshape(3, 20) % 45 - 1
# structure, its arguments, len(p), rows of R
FORMS = {
    "hankel": ("Hankel", [4], {}, 90, 1),
    "tall hankel": ("Hankel", [12], {}, 80, 1),
    "toeplitz": ("Toeplitz", [3], {}, 7, 1),
    "mosaic": ("MosaicHankel", [[2, 3, 3], [9, 40]], {}, 157, 2),
    "phi": ("MosaicHankel", [[3, 2]], {"phi": np.cos(np.arange(20.0) ** 2).reshape(4, 5)}, 83, 1),
    "affine": ("Affine", [SCATTERED], {"offset": np.sin(SCATTERED)}, 46, 1),
}


@settings(max_examples=8)
@given(rng=generators)
@pytest.mark.parametrize("weighting", ["none", "uneven", "gaps and exact"])
@pytest.mark.parametrize("form", FORMS)
def test_against_the_reference(rng, form, weighting):
    name, arguments, options, length, d = FORMS[form]
    p, weights = normal(rng, length), np.ones(length)
    if weighting != "none":
        weights = 10 ** rng.uniform(-1, 1, length)
    if weighting == "gaps and exact":
        p[3], weights[5], weights[length // 2 :: 17] = np.nan, np.inf, 0
    structure = getattr(of, name)(*arguments, **options)
    R = 3 * normal(rng, d, structure.shape(length)[0])
    if name == "Hankel" and weighting == "gaps and exact":
        # Were every mode to grow, meeting an early exact sample would be beyond the reference.
        R = np.convolve(R[0, 2:], [1, -1.2, 1])[None]
    ours = of.Varpro(p, structure, weights=weights)
    expected = reference.Varpro(p, getattr(reference, name)(*arguments, **options), weights=weights)
    assert ours.cost(R) == pytest.approx(expected.cost(R), rel=1e-8)
    assert_allclose(ours.project(R), expected.project(R), rtol=1e-7, atol=1e-8)
    (r, J), (expected_r, expected_J) = ours.jacobian(R), expected.jacobian(R)
    assert_allclose(r, expected_r, atol=1e-8)
    assert_allclose(J, expected_J, atol=1e-5 * abs(J).max())
    assert_allclose(ours.gradient(R).ravel(), 2 * r @ J, atol=1e-9 * abs(J).max())


@pytest.mark.parametrize("gaps", [0, 0.2])
@pytest.mark.parametrize("radius", [0.9, 0.9995, 1.002])
def test_close_poles_keep_their_digits(rng, radius, gaps):
    poles = radius * np.exp(1j * np.array([0.08, 0.16, 0.23, -0.08, -0.16, -0.23]))
    basis, p, there = poles ** np.arange(3000)[:, None], normal(rng, 3000), rng.random(3000) >= gaps
    exact = (basis @ np.linalg.lstsq(basis[there], p[there], rcond=None)[0]).real
    found = of.Varpro(p, of.Hankel(7), weights=there).project(np.poly(poles)[::-1])
    assert np.linalg.norm(found - exact) < 1e-6 * np.linalg.norm(p)


@given(generators, st.integers(-150, 150), st.integers(-100, 100))
def test_scales_only_scale_the_answer(rng, p_exponent, R_exponent):
    p, R = normal(rng, 30), normal(rng, 1, 3)
    plain, scaled = (of.Varpro(data, of.Hankel(3)) for data in (p, p * 10.0**p_exponent))
    assert scaled.cost(R * 10.0**R_exponent) / 100.0**p_exponent == pytest.approx(plain.cost(R))


def test_parameters_that_nothing_determines_stay_finite(rng):
    p, structure, R = normal(rng, 80), of.MosaicHankel([2, 2]), normal(rng, 1, 4)
    p[10:30] = p[50:70] = np.nan
    approx = of.Varpro(p, structure).project(R)
    assert abs(R @ structure.matrix(approx)).max() < 1e-12
    assert abs(approx).max() < 10


@pytest.mark.parametrize(("length", "order", "shifts"), [(30, 2, 2), (200, 4, 3), (100, 3, 6)])
def test_jacobian_for_shifts_of_an_equation_is_that_of_the_equation(rng, length, order, shifts):
    p, weights = normal(rng, length), rng.uniform(0.5, 2, length)
    equation, change = normal(rng, 2, order + 1)
    mixing = normal(rng, shifts, shifts)

    def kernel(row):
        return mixing @ [np.pad(row, (i, shifts - 1 - i)) for i in range(shifts)]

    _, J = of.Varpro(p, of.Hankel(order + shifts), weights=weights).jacobian(kernel(equation))
    _, expected = of.Varpro(p, of.Hankel(order + 1), weights=weights).jacobian(equation)
    assert_allclose(J @ kernel(change).ravel(), expected @ change, atol=1e-7)


def test_dependent_constraints(rng):
    p = normal(rng, 40)
    fit, problem = of.slra(p, of.Hankel(6), 3), of.Varpro(p, of.Hankel(6))
    assert problem.cost(fit.kernel) == pytest.approx(fit.cost)
    assert_allclose(problem.project(fit.kernel), fit.approx, atol=1e-6)
    r, J = problem.jacobian(fit.kernel)
    assert (r @ r, J.shape) == (pytest.approx(fit.cost), (40, 18))
    assert problem.cost(normal(rng, 2, 6)) == pytest.approx(p @ p)
    expected = of.Varpro(p[:-1], of.Hankel(2)).cost([1, -0.9])
    p[-1] = np.nan
    assert of.Varpro(p, of.Hankel(3)).cost([1, -0.9, 0]) == pytest.approx(expected)
    with pytest.raises(of.NoSolutionError, match="exact"):
        of.Varpro([1, 2, 7, 1], of.Hankel(2), weights=[np.inf, np.inf, 1, 1]).cost([1, 1])


@pytest.mark.parametrize(
    ("R", "error", "message"),
    [
        (np.ones((1, 3)), ValueError, "needs 4 columns"),
        (np.zeros(4), ValueError, "independent"),
        (np.ones((2, 4)), ValueError, "independent"),
        ([1, 2, 3, np.nan], ValueError, r"R\[0, 3\]"),
        (np.ones(4) * 1j, TypeError, "complex"),
    ],
)
def test_bad_kernels_are_named(R, error, message):
    problem = of.Varpro(np.arange(20), of.Hankel(4))
    for method in problem.cost, problem.gradient, problem.project, problem.jacobian:
        with pytest.raises(error, match=message):
            method(R)
    assert problem.cost([0, 1, -2, 1]) < 1e-25


def barely_uneven(rng, length):
    """Weights that do not repeat, so that the factor is found from end to end."""
    return 1 + 1e-14 * rng.random(length)


# structure, len(p), rows of R
LONG_FORMS = {
    "order 1": (of.Hankel(2), 500, 1),
    "order 4": (of.Hankel(5), 5003, 1),
    "order 20": (of.Toeplitz(21), 3000, 1),
    "two outputs": (of.MosaicHankel([3, 3, 3]), 3 * 1500, 2),
    "many inputs": (of.MosaicHankel([2, 4, 4, 4, 3], [1200]), 5 * 1199 + 17, 1),
    "records": (of.MosaicHankel([3, 3], [2000, 30, 1100]), 2 * (3130 + 6), 1),
}


@pytest.mark.parametrize("weighting", ["none", "a few odd"])
@pytest.mark.parametrize("form", LONG_FORMS)
def test_a_long_repeating_problem_by_segments(rng, form, weighting):
    structure, length, d = LONG_FORMS[form]
    p, weights = normal(rng, length), np.full(length, 3.0)
    if weighting == "a few odd":
        weights[[0, 7, length // 2, -1]] = 1, np.inf, 9, 0.5
    R = normal(rng, d, structure.shape(length)[0])
    if isinstance(structure, of.Hankel | of.Toeplitz):  # a root near the circle never settles
        R = np.convolve(R[0, 1:], [1, -0.9999])[None]
        weights[7] = 3
    ours = of.Varpro(p, structure, weights=weights)
    expected = of.Varpro(p, structure, weights=weights * barely_uneven(rng, length))
    assert ours.cost(R) == pytest.approx(expected.cost(R), rel=1e-10)
    assert_allclose(ours.project(R), expected.project(R), atol=1e-9)
    J, expected_J = ours.jacobian(R)[1], expected.jacobian(R)[1]
    assert_allclose(J, expected_J, atol=1e-8 * abs(J).max())


@pytest.mark.parametrize("is_complex", [False, True])
def test_a_fit_by_segments_takes_the_same_steps(rng, is_complex):
    u = normal(rng, 2000, is_complex=is_complex)
    y = np.convolve(u, (0.99j if is_complex else 0.99) ** np.arange(2000))[:2000]
    p, structure = np.r_[u, y] + 0.1 * normal(rng, 4000), of.MosaicHankel([3, 3])
    init = normal(rng, 1, 6, is_complex=is_complex)
    with pytest.warns(of.ConvergenceWarning):
        ours, expected = (
            of.slra(p, structure, 5, weights=weights, init=init, max_iterations=3)
            for weights in (None, barely_uneven(rng, 4000))
        )
    assert_allclose(ours.history, expected.history, rtol=1e-8)
    assert_allclose(ours.approx, expected.approx, atol=1e-7)


@pytest.mark.parametrize("columns", [10, 200])
@pytest.mark.parametrize("kind", ["a channel is unused", "one equation is the other, delayed"])
def test_dependent_constraints_that_do_not_outnumber_the_parameters(rng, kind, columns):
    heights, R = [3, 1], np.array([[1, 0.5, 0.3, 0], [0.2, 1, -0.7, 0]])
    if kind != "a channel is unused":
        heights, R = [3, 3], np.array([[1, 0.5, 0, 0.3, 2, 0], [0, 1, 0.5, 0, 0.3, 2]])
    structure = of.MosaicHankel(heights, [columns])
    p = normal(rng, 2 * (columns - 1) + sum(heights))
    G = np.array([(R @ structure.matrix(unit)).ravel() for unit in np.eye(len(p))]).T
    correction = np.linalg.pinv(G, 1e-10) @ G @ p
    problem = of.Varpro(p, structure)
    assert problem.cost(R) == pytest.approx(correction @ correction, rel=1e-6)
    assert_allclose(problem.project(R), p - correction, atol=1e-5)


def repeated_root(root, times, length):
    """A kernel with exact entries, and a well-conditioned basis of the series that it allows."""
    t = np.arange(length)
    envelopes = legendre.legvander(np.linspace(-1, 1, length), times - 1)
    factor, carriers = {
        "1": ([-1, 1], [np.ones(length)]),
        "-1": ([1, 1], [(-1.0) ** t]),
        "pair": ([1, -1, 1], [f(np.pi / 3 * (t % 6)) for f in (np.cos, np.sin)]),
    }[root]
    return polynomial.polypow(factor, times), np.hstack([envelopes * c[:, None] for c in carriers])


def nearest_in_span(basis, p, weights):
    exact = np.isinf(weights)
    through = basis @ np.linalg.pinv(basis[exact]) @ p[exact]
    free = basis @ null_space(basis[exact]) if exact.any() else basis
    root = np.sqrt(np.where(exact, 0, weights))
    return through + free @ np.linalg.lstsq(root[:, None] * free, root * (p - through))[0]


@pytest.mark.parametrize("weighting", ["none", "exact", "too many exact", "gaps", "heavy"])
@pytest.mark.parametrize(
    ("root", "times", "length"),
    [("1", 2, 20_000), ("1", 4, 4000), ("-1", 6, 1500), ("pair", 4, 2000)],
)
def test_repeated_roots_on_the_unit_circle(rng, root, times, length, weighting):
    R, basis = repeated_root(root, times, length)
    clean = basis @ normal(rng, basis.shape[1])
    p, weights = clean + normal(rng, length), np.ones(length)
    if weighting in ("exact", "gaps"):
        weights[length // 3] = np.inf
    if weighting == "too many exact":
        chosen = np.linspace(0, length - 1, 3 * len(R)).astype(int)
        p[chosen], weights[chosen] = clean[chosen], np.inf
    if weighting == "gaps":
        weights[length // 2 : 3 * length // 4] = 0
    if weighting == "heavy":
        weights[[5, length // 2]] = 1e12, 1e8
    right = nearest_in_span(basis, p, weights)
    problem = of.Varpro(p, of.Hankel(len(R)), weights=weights)
    assert_allclose(problem.project(R), right, atol=1e-6)
    cost = np.nan_to_num(weights, posinf=0) @ (p - right) ** 2
    assert problem.cost(R) == pytest.approx(cost, rel=1e-6)


def test_shifts_of_a_repeated_root(rng):
    R, basis = repeated_root("1", 4, 2000)
    p = normal(rng, 2000)
    found = of.Varpro(p, of.Hankel(6)).project([np.r_[R, 0], np.r_[0, R]])
    assert_allclose(found, nearest_in_span(basis, p, np.ones(2000)), atol=1e-7)


def test_derivatives_at_a_repeated_root(rng):
    weights = np.ones(3000)
    weights[100:200], weights[2000] = 0, np.inf
    problem = of.Varpro(normal(rng, 3000), of.Hankel(5), weights=weights)
    R, step = polynomial.polypow([-1, 1], 4), 2.0**-50 * np.eye(5)[0]  # R + step is exact
    r, J = problem.jacobian(R)
    change = (problem.jacobian(R + step)[0] - problem.jacobian(R - step)[0]) / 2
    assert r @ r == pytest.approx(problem.cost(R))
    assert_allclose(J @ step, change, atol=1e-6 * abs(change).max())
    assert problem.gradient(R) @ step == pytest.approx(2 * r @ change, rel=1e-6)


def test_a_growing_mode_through_an_early_exact_sample(rng):
    p, weights = normal(rng, 200), np.r_[np.inf, np.ones(199)]
    found = of.Varpro(p, of.Hankel(2), weights=weights).project([-2, 1])
    assert_allclose(found, p[0] * 2.0 ** np.arange(200))


def test_what_cannot_be_projected_is_refused(rng):
    p, weights = normal(rng, 3000), np.where(np.arange(3000) % 300, 1, np.inf)
    with pytest.raises(of.NoSolutionError, match="exact entries"):
        of.Varpro(p, of.Hankel(5), weights=weights).cost(polynomial.polypow([-1, 1], 4))
    problem = of.Varpro(p, of.Hankel(15))
    with pytest.raises(of.NoSolutionError, match="ill-conditioned"):
        problem.project(polynomial.polypow([-1, 1], 14))
    assert problem.cost(np.eye(15)[0]) == pytest.approx(p[:-14] @ p[:-14])
