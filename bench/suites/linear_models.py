"""Ridge, regression, splines and errors in all variables, on synthetic data.

The error is the relative distance from the first peer's answer, unless a case says otherwise.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import orthofit as of
import scipy.optimize
import statsmodels.api as sm
from harness import Call, Case, distance_from
from scipy.interpolate import RBFInterpolator
from sklearn.linear_model import Ridge, RidgeCV

from suites.least_squares import problem


def against(name: str, ours: Call, peers: dict[str, Call], largest_error: float = 1e-9) -> Case:
    return Case(name, ours, distance_from(next(iter(peers.values()))()), peers, largest_error)


def inverses() -> Iterator[Case]:
    A, _ = problem(20_000, 50)
    yield against("pinv 20,000 × 50", lambda: of.pinv(A), {"NumPy": lambda: np.linalg.pinv(A)})
    yield against(
        "QR 20,000 × 50", lambda: abs(of.QR(A).Q), {"NumPy": lambda: abs(np.linalg.qr(A)[0])}
    )
    X, y = problem(1000, 10)
    cov = 0.8 ** abs(np.subtract.outer(range(1000), range(1000)))
    peers: dict[str, Call] = {"statsmodels": lambda: sm.GLS(y, X, cov).fit().params}
    yield against("lstsq 1,000 × 10 with cov", lambda: of.lstsq(X, y, cov=cov).x, peers)


def ridge(m: int, n: int) -> Case:
    A, y = problem(m, n)
    peers: dict[str, Call] = {"scikit-learn": lambda: Ridge(3, fit_intercept=False).fit(A, y).coef_}
    return against(f"ridge {m:,} × {n:,}", lambda: of.ridge(A, y, 3).x, peers)


def ridge_paths() -> Iterator[Case]:
    A, y = problem(100_000, 50)
    y += 0.02 * A.sum(axis=1)
    mu = np.logspace(-3, 6, 100)

    def by_svd() -> Any:
        U, s, Vt = np.linalg.svd(A, full_matrices=False)
        return s / (s**2 + mu[:, None]) * (y @ U) @ Vt

    yield against(
        "tradeoff 100,000 × 50, 100 values", lambda: of.tradeoff(A, y, mu).x, {"NumPy SVD": by_svd}
    )
    # The peer chooses from a grid, so its mu differs a little.
    peers: dict[str, Call] = {
        "scikit-learn": lambda: RidgeCV(mu, fit_intercept=False).fit(A, y).coef_
    }
    yield against("ridge 100,000 × 50, leave one out", lambda: of.ridge(A, y, "loo").x, peers, 1e-2)


def nnls(m: int, n: int, k: int) -> Case:
    rng = np.random.default_rng(0)
    A = rng.random((m, n))
    Y = A @ (rng.random((n, k)) - 0.3)
    peers: dict[str, Call] = {
        "SciPy": lambda: np.transpose([scipy.optimize.nnls(A, y)[0] for y in Y.T])
    }
    return against(f"nnls {m:,} × {n}, {k:,} right-hand sides", lambda: of.nnls(A, Y).x, peers)


def regress(m: int, n: int) -> Case:
    X, y = problem(m, n)
    peers: dict[str, Call] = {"statsmodels": lambda: sm.OLS(y, np.c_[np.ones(m), X]).fit().bse}
    return against(f"regress {m:,} × {n}, standard errors", lambda: of.regress(X, y).stderr, peers)


def polyfit() -> Case:
    t, y = np.random.default_rng(0).uniform(-1, 1, (2, 100_000))
    peers: dict[str, Call] = {"NumPy": lambda: np.polyfit(t, y, 8)[::-1]}
    return against("polyfit 100,000 points, degree 8", lambda: of.polyfit(t, y, 8).coef, peers)


def spline() -> Case:
    points, new = np.split(np.random.default_rng(0).random((66_536, 2)), [1000])
    return against(
        "thin_plate_spline, 1,000 sites, 65,536 points",
        lambda: of.thin_plate_spline(points, points**2)(new),
        {"SciPy": lambda: RBFInterpolator(points, points**2)(new)},
    )


def tls(*shape: int) -> Case:
    A, y = problem(*shape)
    y += A.sum(axis=-1)

    def by_svd() -> Any:
        v = np.linalg.svd(np.concatenate([A, y[..., None]], -1), full_matrices=False)[2][..., -1, :]
        return -v[..., :-1] / v[..., -1:]

    name = "tls " + " × ".join(f"{size:,}" for size in shape)
    return against(name, lambda: of.tls(A, y).x, {"NumPy SVD": by_svd})


def cases() -> Iterator[Case]:
    yield from inverses()
    yield from (ridge(100_000, 50), ridge(200, 5000))
    yield from ridge_paths()
    yield from (nnls(2000, 200, 1), nnls(100, 8, 5000))
    yield from (regress(50, 3), regress(100_000, 20), polyfit(), spline())
    yield from (tls(100_000, 10), tls(20_000, 10, 3))
