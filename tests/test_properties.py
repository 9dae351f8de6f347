"""Every solver over shapes, ranks and scales, on synthetic data."""

import itertools
import warnings

import numpy as np
import orthofit as of
import pytest
from helpers import normal
from numpy.testing import assert_allclose

SHAPES = [(1, 1), (1, 4), (6, 1), (2, 2), (3, 7), (5, 5), (40, 2), (40, 3), (70, 12)]
SCALES = [1e-150, 1e-77, 3e-9, 7e20, 1e80, 1e150]


def problem(seed, m, n, rank):
    """A of that rank, and a y near its image."""
    rng = np.random.default_rng([seed, m, n, rank])
    A = normal(rng, m, rank) @ normal(rng, rank, n)
    return A, A @ normal(rng, n) + 0.1 * normal(rng, m)


def weights(like):
    return 1.5 + np.sin(1.0 + np.arange(like.size) ** 2).reshape(like.shape)


def covariance(size):
    return 0.5 ** abs(np.subtract.outer(range(size), range(size)))


def gaps(data):
    return np.where(weights(data) > 2.45, np.nan, data)


def tone(y):
    """Two tones of y's size, with y as their noise."""
    t = np.arange(len(y))
    return y / 20 + abs(y).max(initial=0) * (np.cos(0.5 * t) + 0.98**t * np.cos(1.7 * t))


def response(A, y):
    return np.cumsum(A.sum(axis=1) * 0.8 ** -np.arange(len(y))) * 0.8 ** np.arange(len(y)) + y / 50


def ring(A):
    """Points near an ellipsoid in as many dimensions as A has rank."""
    size = abs(A).max(initial=0) or 1
    lengths = np.linalg.norm(A / size, axis=1, keepdims=True)
    return A / np.where(lengths > 0, lengths, 1) * (1 + np.arange(A.shape[1]) / 4) + A / 100


def streamed(A, y, **options):
    rls = of.RLS(A.shape[1], **options)
    errors = rls.run(A, y).errors
    return rls, errors


def accumulated(A, y):
    accumulator = of.Accumulator(A.shape[1])
    accumulator.add(A[::2], y[::2])
    accumulator.add(A[1::2], y[1::2], weights=weights(y[1::2]))
    return accumulator


def varpro(y):
    inner, R = of.Varpro(y, of.Hankel(3)), [[1, -1.2, 0.7]]
    return inner.project(R), inner.cost(R), inner.gradient(R), inner.jacobian(R)[1]


def fields(result, **degrees):
    return [(getattr(result, name), degree) for name, degree in degrees.items()]


def linear(result, **more):
    return fields(result, x=0, rank=0, rss=2, **more)


def fitted(result, **more):
    return fields(result, approx=1, cost=2, **more)


def exponentials(method):
    return lambda A, y, s: fitted(of.fit_exponentials(tone(y), 4, method=method), frequencies=0)


def ellipsoid(method):
    return lambda A, y, s: fields(of.fit_ellipsoid(ring(A), method=method), center=1, semi_axes=1)


# Each takes data that has been multiplied by s, and gives (value, the power of s in it).
SOLVERS = {
    "lstsq": lambda A, y, s: linear(of.lstsq(A, y)),
    "lstsq complex": lambda A, y, s: linear(of.lstsq(A + 1j * A[::-1], y)),
    "lstsq weights": lambda A, y, s: linear(of.lstsq(A, y, weights=weights(y))),
    "lstsq stiff": lambda A, y, s: fields(of.lstsq(A, y, weights=weights(y) ** -15), x=0, rank=0),
    "lstsq cov": lambda A, y, s: fields(of.lstsq(A, y, cov=s * s * covariance(len(y))), x=0, rss=0),
    "lstsq stack": lambda A, y, s: linear(of.lstsq(np.stack([A] * 9), np.stack([y] * 9))),
    "least_norm": lambda A, y, s: fields(of.least_norm(A, A.sum(axis=1)), x=0, multipliers=-1),
    "pinv": lambda A, y, s: [(of.pinv(A), -1), (of.pinv(A, mu=s * s), -1)],
    "project": lambda A, y, s: [(of.project(A, y), 1)],
    "QR": lambda A, y, s: [(of.QR(A).solve(y), 0), *fields(of.QR(A).nested(y), x=0, rss=2)],
    "ridge": lambda A, y, s: fields(of.ridge(A, y, s * s), x=0, j1=2, j2=0),
    "ridge B": lambda A, y, s: fields(of.ridge(A, y, 2, B=A[:1] + s, z=[s]), x=0, j1=2, j2=2),
    "ridge gcv": lambda A, y, s: fields(of.ridge(A, y, "gcv"), x=0),
    "ridge loo": lambda A, y, s: fields(of.ridge(A, y, "loo"), x=0),
    "ridge lcurve": lambda A, y, s: fields(of.ridge(A, y, "lcurve"), x=0),
    "tradeoff": lambda A, y, s: fields(of.tradeoff(A, y), x=0, j1=2, j2=0),
    "multiobjective": lambda A, y, s: fields(
        of.multiobjective([(A, y, 1), (A[::-1], y, 3)]), x=0, costs=2
    ),
    "nnls": lambda A, y, s: fields(of.nnls(A, y), rss=2),
    "regress": lambda A, y, s: fields(of.regress(A, y), residuals=1, rank=0, rss=2, r2=0),
    "regress errors": lambda A, y, s: fields(of.regress(A, y, intercept=False), coef=0, stderr=0),
    "polyfit": lambda A, y, s: fields(of.polyfit(A.sum(axis=1), y, 2), residuals=1, rank=0),
    "spline": lambda A, y, s: [(of.thin_plate_spline(A, y)(A / 2), 1)],
    "spline gcv": lambda A, y, s: [(of.thin_plate_spline(A, y, smoothing="gcv")(A / 2), 1)],
    "RLS": lambda A, y, s: fields(streamed(A, y, forgetting=0.98)[0], x=0, rank=0),
    "RLS ridge": lambda A, y, s: fields(streamed(A, y, ridge=s * s)[0], x=0, covariance=-2),
    "RLS window": lambda A, y, s: [(streamed(A, y, window=20)[1], 1)],
    "rank1_update": lambda A, y, s: [(of.rank1_update(covariance(len(y)) / s / s, y), -2)],
    "rolling_lstsq": lambda A, y, s: linear(of.rolling_lstsq(A, y, 20, min_rows=1)),
    "Accumulator": lambda A, y, s: linear(accumulated(A, y).lstsq()),
    "Accumulator tls": lambda A, y, s: fields(accumulated(A, y).tls(), x=0, cost=2),
    "tls": lambda A, y, s: fields(of.tls(A, y), x=0, cost=2, singular_values=1, unique=0),
    "tls exact": lambda A, y, s: fields(of.tls(A, y, exact=[0]), x=0, cost=2),
    "fit_line": lambda A, y, s: fields(of.fit_line(A.sum(axis=1), y), slope=0, intercept=1, cost=2),
    "York": lambda A, y, s: fields(
        of.fit_line(A.sum(axis=1), y, x_weights=weights(y) / s / s, y_weights=1 / s / s),
        slope=0,
        cost=0,
    ),
    "lra": lambda A, y, s: fitted(of.lra(A, 1), singular_values=1, unique=0),
    "lra max_cost": lambda A, y, s: fitted(of.lra(A, max_cost=s * s, center=True), rank=0),
    "lra weights": lambda A, y, s: fitted(of.lra(gaps(A), 1, weights=weights(A))),
    "lra row_cov": lambda A, y, s: fitted(of.lra(A, 1, row_cov=covariance(A.shape[1]))),
    "nmf": lambda A, y, s: fitted(of.nmf(abs(A), 1, weights=weights(A))),
    "fit_quadric": lambda A, y, s: fields(of.fit_quadric(ring(A)), A=0, b=1, c=2),
    **{f"fit_ellipsoid {m}": ellipsoid(m) for m in ("geometric", "adjusted", "algebraic")},
    "fit_sphere": lambda A, y, s: fields(of.fit_sphere(ring(A)), center=1, radius=1, cost=2),
    "min_l1": lambda A, y, s: fields(of.min_l1(A, A.sum(axis=1), max_cost=s * s / 9), x=0, cost=2),
    "min_rank": lambda A, y, s: fields(of.min_rank(gaps(A)), approx=1, norm=1),
    "min_rank Hankel": lambda A, y, s: fields(
        of.min_rank(gaps(tone(y)), structure=of.Hankel(5), max_cost=s * s / 9), norm=1
    ),
    "slra": lambda A, y, s: fitted(of.slra(gaps(tone(y)), of.Hankel(5), 4)),
    "slra cadzow": lambda A, y, s: fitted(of.slra(tone(y), of.Hankel(12), 4, method="cadzow")),
    "slra weight_matrix": lambda A, y, s: fields(
        of.slra(gaps(tone(y[:24])), of.Hankel(5), 4, weight_matrix=covariance(len(y[:24])) / s / s),
        approx=1,
        cost=0,
    ),
    "slra mosaic": lambda A, y, s: fitted(
        of.slra(np.r_[A.sum(axis=1), response(A, y)], of.MosaicHankel([2, 2]), 3)
    ),
    "Varpro": lambda A, y, s: list(zip(varpro(y), [1, 2, 2, 1], strict=True)),
    **{
        f"fit_exponentials {m}": exponentials(m)
        for m in ("ml", "prony", "pisarenko", "kumaresan-tufts", "esprit", "matrix-pencil")
    },
    "fit_exponentials frequency": exponentials("frequency"),
    "fit_exponentials order": lambda A, y, s: fields(of.fit_exponentials(tone(y)), order=0, cost=2),
    "identify": lambda A, y, s: fields(of.identify(A.sum(axis=1), response(A, y), 1), y=1, cost=2),
    "identify all": lambda A, y, s: fields(
        of.identify(A.sum(axis=1), response(A, y), 1, errors="all", offset=True, tolerance=1e-12),
        y=1,
        cost=2,
    ),
    "approximate_gcd": lambda A, y, s: fields(
        of.approximate_gcd([y[:8], A.sum(axis=1)[:8]], 1), cost=2
    ),
}
each_solver = pytest.mark.parametrize("solver", SOLVERS.values(), ids=SOLVERS)


def unscaled_answer(solver, A, y, scale):
    """The values in the units of A and y, or the kind of refusal."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", of.ConvergenceWarning)
            warnings.simplefilter("ignore", of.AmbiguousColumnWarning)
            answer = solver(scale * A, scale * y, scale)
    except ValueError as error:
        return type(error)
    return [np.asarray(value) * scale**-degree for value, degree in answer]


@each_solver
def test_scaling_the_data_only_scales_the_answer(solver):
    scales, solved = itertools.cycle(SCALES), 0
    for m, n in SHAPES:
        for rank in sorted({0, 1, min(m, n)}):
            A, y = problem(0, m, n, rank)
            expected = unscaled_answer(solver, A, y, 1.0)
            solved += isinstance(expected, list)
            for scale in itertools.islice(scales, 5):
                answer = unscaled_answer(solver, A, y, scale)
                case = f"{m} x {n} of rank {rank} at {scale}"
                if isinstance(expected, type) or isinstance(answer, type):
                    assert answer is expected, case
                    continue
                for value, wanted in zip(answer, expected, strict=True):
                    size = np.max(abs(wanted), initial=0, where=np.isfinite(wanted))
                    assert_allclose(value, wanted, atol=1e-4 * size + 1e-9, err_msg=case)
    assert solved >= 2


@each_solver
def test_no_rows_is_refused_or_answered_with_nothing(solver):
    answer = unscaled_answer(solver, np.zeros((0, 3)), np.zeros(0), 1.0)
    assert answer in (ValueError, of.NoSolutionError) or not np.any(answer[0])


@pytest.mark.parametrize(("m", "n"), SHAPES)
@pytest.mark.parametrize("seed", range(3))
def test_the_linear_solvers_agree_at_any_rank_and_scale(m, n, seed):
    for rank, scale in itertools.product(range(min(m, n) + 1), [1e-150, 1, 1e150]):
        A, y = problem(seed, m, n, rank)
        x = np.linalg.pinv(A, rcond=1e-10) @ y
        A, y = scale * A, scale * y
        accumulator = of.Accumulator(n)
        accumulator.add(A, y)
        fits = of.lstsq(A, y), streamed(A, y)[0], streamed(A, y, window=m)[0], accumulator.lstsq()
        assert [fit.rank for fit in fits] == [rank] * 4
        others = of.pinv(A) @ y, of.QR(A).solve(y), of.ridge(A, y, 0).x
        others += (of.regress(A, y, intercept=False).coef, of.multiobjective([(A, y, 1)]).x)
        for answer in [fit.x for fit in fits] + list(others):
            assert_allclose(answer, x, atol=1e-8 * abs(x).max())
        assert of.lra(A, max_cost=0).rank == rank
