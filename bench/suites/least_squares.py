"""`lstsq` and `least_norm` on synthetic data.

The error is the relative distance from the first peer's answer.
"""

import ctypes
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import orthofit as of
import pandas as pd
import projections
import regularised
import stacks
from harness import Call, Case, against, distance_from
from lapack_peer import by_gels, normal_equations
from limits import least_time
from mkl_peer import mkl_peers
from problems import gaussian, problem
from scipy import linalg
from scipy.linalg import lapack
from scipy.optimize import lsq_linear

from suites import group_labels, group_moments

EIGEN = Path(__file__).resolve().parents[2] / "build" / "main" / "bench" / "eigen_peer.so"


def eigen_solver(A: Any, y: Any) -> Any:
    """A call with its arguments ready, so that ctypes adds as little as it can."""
    m, n = A.shape[-2:]
    x = np.empty((*A.shape[:-2], n))
    function = ctypes.CDLL(str(EIGEN)).eigen_lstsq
    pointers = [ctypes.c_void_p(array.ctypes.data) for array in (A, y, x)]
    sizes = [ctypes.c_long(size) for size in (x.size // n, m, n)]

    def solve() -> Any:
        function(*pointers, *sizes)
        return x

    return solve


def stacked_qr(A: Any, y: Any) -> Any:
    Q, R = np.linalg.qr(A)
    return np.linalg.solve(R, Q.swapaxes(-1, -2) @ y[..., None])[..., 0]


def limit(A: Any, y: Any) -> float:
    """Householder QR of [A y] takes 2mn(n + 2) - 2n³/3 flops."""
    n = A.shape[-1]
    return least_time(A.nbytes + y.nbytes, 2 * A.size * (n + 2 - n * n / 3 / A.shape[-2]))


def single(m: int, n: int, order: Any = "C") -> Case:
    A, y = problem(m, n)
    A = np.asarray(A, order=order)
    peers: dict[str, Call] = {
        "NumPy lstsq": lambda: np.linalg.lstsq(A, y, rcond=None)[0],
        "SciPy dgels": by_gels(A, y),
        "Eigen": eigen_solver(A, y),
        "normal equations": lambda: normal_equations(A, y),
    }
    if m == n:
        peers["SciPy dgesv"] = lambda: lapack.dgesv(A, y)[2]
    name = f"lstsq {m:,} × {n:,}" + (", Fortran order" if order == "F" else "")
    error = distance_from(peers["NumPy lstsq"]())
    least = limit(A, y) if m > max(n, 1000) else None
    return Case(name, lambda: of.lstsq(A, y).x, error, peers | mkl_peers(A, y), limit=least)


def stack(count: int, m: int, n: int) -> Case:
    A, y = problem(count, m, n)
    peers = {"NumPy stacked QR": lambda: stacked_qr(A, y), "Eigen": eigen_solver(A, y)}
    name, error = f"lstsq, {count:,} of {m} × {n}", distance_from(stacked_qr(A, y))
    return Case(name, lambda: of.lstsq(A, y).x, error, peers | mkl_peers(A, y), limit=limit(A, y))


def many_columns(m: int, n: int, k: int) -> Iterator[Case]:
    A, Y = problem(m, n)[0], gaussian(m, k)
    peers: dict[str, Call] = {"NumPy pinv": lambda: np.linalg.pinv(A) @ Y}
    yield against(f"lstsq {m:,} × {n}, {k:,} columns of y", lambda: of.lstsq(A, Y).x, peers)
    rows = np.ascontiguousarray(Y.T)
    peers = {"NumPy pinv": lambda: rows @ np.linalg.pinv(A).T}
    name = f"lstsq, one A of {m:,} × {n} for a stack of {k:,}"
    yield against(name, lambda: of.lstsq(A[None], rows).x, peers)


def frame(m: int, n: int) -> Case:
    A, y = problem(m, n)
    table, series = pd.DataFrame(A), pd.Series(y)
    peers: dict[str, Call] = {
        "SciPy dgels": lambda: lapack.dgels(table.to_numpy(), series.to_numpy())[1][:n]
    }
    return against(f"lstsq {m:,} × {n}, pandas", lambda: of.lstsq(table, series).x, peers)


def correlated(m: int, n: int) -> Case:
    A, y = problem(m, n)
    cov = linalg.toeplitz(1 / (1 + np.arange(m) / 3))

    def whitened() -> Any:
        root = lapack.dpotrf(cov.T, clean=False)[0]
        both = lapack.dtrtrs(root, np.c_[A, y], trans=1)[0]
        return lapack.dgels(both[:, :n], both[:, n])[1][:n]

    name = f"lstsq {m:,} × {n}, with cov"
    return against(name, lambda: of.lstsq(A, y, cov=cov).x, {"SciPy dpotrf, dgels": whitened})


def least_norm(m: int, n: int) -> Case:
    A, y = problem(m, n)
    peers: dict[str, Call] = {
        "NumPy lstsq": lambda: np.linalg.lstsq(A, y, rcond=None)[0],
        "normal equations": lambda: lapack.dposv(A @ A.T, y)[1] @ A,
    }
    return against(f"least_norm {m:,} × {n:,}", lambda: of.least_norm(A, y).x, peers)


def grouped(m: int, n: int, count: int) -> Case:
    (A, y), groups = problem(m, n), group_labels(m, count)

    def peer() -> Any:
        sums = group_moments([*A.T.copy(), y], groups)
        return np.linalg.solve(sums[:, :n, :n], sums[:, :n, n:])[..., 0]

    name, peers = f"lstsq {m:,} × {n}, {count:,} groups", {"normal equations by bincount": peer}
    return against(name, lambda: of.lstsq(A, y, groups=groups).x, peers)


def constrained(m: int, n: int, equalities: int) -> Iterator[Case]:
    """About a third of the unknowns end on a bound."""
    A, y = problem(m, n)
    y += A @ np.linspace(-1.5, 1.5, n)
    C, d = gaussian(equalities, n), np.ones(equalities)

    def by_triangle() -> Any:
        R = lapack.dpotrf(A.T @ A)[0]
        return lsq_linear(R, lapack.dtrtrs(R, y @ A, trans=1)[0], (-1, 1), "bvls").x

    def by_multipliers() -> Any:
        solved = lapack.dposv(A.T @ A, np.vstack([y @ A, C]).T)[1]
        x, directions = solved[:, 0], solved[:, 1:]
        return x + directions @ lapack.dposv(C @ directions, d - C @ x)[1]

    peers: dict[str, Call] = {"Gram matrix, SciPy BVLS": by_triangle}
    if m < 100:
        peers["SciPy BVLS"] = lambda: lsq_linear(A, y, (-1, 1), "bvls").x
    name = f"lstsq {m:,} × {n}"
    yield against(f"{name}, with bounds", lambda: of.lstsq(A, y, bounds=(-1, 1)).x, peers)
    peers = {
        "SciPy dgglse": lambda: lapack.dgglse(A, C, y, d)[3],
        "normal equations": by_multipliers,
    }
    yield against(f"{name}, with equalities", lambda: of.lstsq(A, y, equal=(C, d)).x, peers)


def cases() -> Iterator[Case]:
    for m, n in (10, 3), (100, 10), (1000, 20), (1_000_000, 10), (100_000, 50), (4000, 1000):
        yield single(m, n)
    yield from (single(1_000_000, 10, "F"), single(250, 250), single(1200, 1200))
    for shape in (100_000, 10, 3), (20_000, 32, 6), (5000, 100, 10):
        yield stack(*shape)
    yield from stacks.least_squares_cases()
    yield from many_columns(20, 3, 400_000)
    yield from many_columns(400, 30, 10_000)
    yield from (frame(40, 4), correlated(20, 3), correlated(1000, 10))
    yield from (least_norm(3, 8), least_norm(200, 5000))
    yield from projections.cases()
    yield from regularised.cases()
    yield from (grouped(70, 3, 4), grouped(430_000, 3, 17_000))
    yield from constrained(23, 5, 1)
    yield from constrained(7300, 130, 11)
