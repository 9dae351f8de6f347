"""`Varpro` on Hankel matrices, and `approximate_gcd`, on synthetic data.

The error of an evaluation is its relative distance from a sparse LU solve of the inner problem.
That of a fit is how far its cost exceeds that of the true polynomials, relatively; 0 means that it
is at least as close to the data.
"""

import itertools
from collections.abc import Iterator

import numpy as np
import orthofit as of
from harness import Case, excess_over
from problems import tones
from scipy import sparse
from scipy_peer import CholeskyVarpro, svd_start


def evaluations(length: int, order: int) -> Iterator[Case]:
    p = tones(length, order)[0]
    R, problem = svd_start(p, order), of.Varpro(p, of.Hankel(order + 1))
    G = sparse.diags(R, range(order + 1), (length - order, length), format="csc")
    system = sparse.bmat([[sparse.eye(length), G.T], [G, None]], format="csc")
    cost = np.sum(sparse.linalg.spsolve(system, np.r_[0 * p, G @ p])[:length] ** 2)

    def error(found: float) -> float:
        return float(abs(found / cost - 1))

    def peer(*, jacobian: bool) -> float:
        inner = CholeskyVarpro(p, R)
        if jacobian:
            inner.jacobian()
        return inner.residual @ inner.residual

    kernels = itertools.cycle([R, -R])  # the same kernel again would reuse its factor
    size = f"{length:,} samples, order {order}"
    yield Case(
        f"Varpro.cost, {size}",
        lambda: problem.cost(next(kernels)),
        error,
        {"SciPy": lambda: peer(jacobian=False)},
    )
    yield Case(
        f"Varpro.jacobian, {size}",
        lambda: np.sum(problem.jacobian(next(kernels))[0] ** 2),
        error,
        {"SciPy": lambda: peer(jacobian=True)},
    )


def gcd() -> Case:
    rng = np.random.default_rng(0)
    g = rng.standard_normal(6)
    clean = np.array([np.convolve(g, rng.standard_normal(16)) for _ in range(3)])
    given = clean + 0.01 * rng.standard_normal(clean.shape)
    name = "approximate_gcd, degree 5 of three of degree 20"
    return Case(name, lambda: of.approximate_gcd(given, 5).approx, excess_over(given, clean))


def cases() -> Iterator[Case]:
    for size in (10_000, 4), (10_000, 32), (100_000, 10):
        yield from evaluations(*size)
    yield gcd()
