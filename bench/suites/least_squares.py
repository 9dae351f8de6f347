"""`lstsq` on synthetic Gaussian data. The error is the relative distance from NumPy's answer."""

import ctypes
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import orthofit as of
from harness import Case, distance_from
from scipy.linalg import lapack, lstsq

EIGEN = Path(__file__).resolve().parents[2] / "build" / "main" / "bench" / "eigen_peer.so"


def problem(*shape: int) -> tuple[Any, Any]:
    rng = np.random.default_rng(0)
    return rng.standard_normal(shape), rng.standard_normal(shape[:-1])


def eigen_solver(A: Any, y: Any) -> Any:
    """A call with its arguments ready, so that ctypes adds as little as it can."""
    m, n = A.shape[-2:]
    x = np.empty((*A.shape[:-2], n))
    function = ctypes.CDLL(str(EIGEN)).eigen_lstsq
    pointers = [ctypes.c_void_p(array.ctypes.data) for array in (A, y, x)]
    sizes = [ctypes.c_long(size) for size in (x.size // n, m, n)]
    return lambda: (function(*pointers, *sizes), x)[1]


def stacked_qr(A: Any, y: Any) -> Any:
    Q, R = np.linalg.qr(A)
    return np.linalg.solve(R, Q.swapaxes(-1, -2) @ y[..., None])[..., 0]


def single(m: int, n: int, order: Any = "C") -> Case:
    A, y = problem(m, n)
    A = np.asarray(A, order=order)
    work = int(lapack.dgels_lwork(m, n, 1)[0])
    peers = {
        "NumPy": lambda: np.linalg.lstsq(A, y, rcond=None)[0],
        "SciPy gels": lambda: lapack.dgels(A, y, lwork=work)[1][:n],
        "SciPy gelsy": lambda: lstsq(A, y, lapack_driver="gelsy", check_finite=False)[0],
    }
    if order == "C":
        peers["Eigen"] = eigen_solver(A, y)
    name = f"lstsq {m:,} × {n:,}" + ", Fortran order" * (order == "F")
    return Case(name, lambda: of.lstsq(A, y).x, distance_from(peers["NumPy"]()), peers)


def stack(count: int, m: int, n: int) -> Case:
    A, y = problem(count, m, n)
    peers = {"NumPy stacked QR": lambda: stacked_qr(A, y), "Eigen": eigen_solver(A, y)}
    name = f"lstsq, {count:,} of {m} × {n}"
    return Case(name, lambda: of.lstsq(A, y).x, distance_from(stacked_qr(A, y)), peers)


def cases() -> Iterator[Case]:
    for m, n in (10, 3), (100, 10), (1000, 20), (1_000_000, 10):
        yield single(m, n)
    yield single(1_000_000, 10, "F")
    for m, n in (100_000, 50), (20_000, 200), (4000, 1000):
        yield single(m, n)
    for shape in (100_000, 10, 3), (20_000, 32, 6), (5000, 100, 10):
        yield stack(*shape)
