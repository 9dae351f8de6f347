"""Regression with its statistics, kernel regression, and thin plate splines."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._shared import Array, kernel_matrix
from .least_squares import lstsq, pinv

# A constant column of at most this size is rounding error, and does not stand for the intercept.
_LEAST_CONSTANT = 1e-12


def regress(
    X: ArrayLike,
    y: ArrayLike,
    *,
    intercept: bool = True,
    weights: Any = None,
    cov: Any = None,
    known_variance: bool = False,
    scale_columns: bool = True,
) -> SimpleNamespace:
    """``coef = (AᵀWA)⁺AᵀWy`` and ``covariance = sigma² (AᵀWA)⁺``, for each column of `y`."""
    X, y = np.c_[X], np.asarray(y)
    if y.ndim == 2:
        options = {
            "intercept": intercept,
            "weights": weights,
            "cov": cov,
            "known_variance": known_variance,
        }
        fits = [vars(regress(X, column, scale_columns=scale_columns, **options)) for column in y.T]
        return SimpleNamespace(
            **{name: np.stack([fit[name] for fit in fits], -1) for name in fits[0]}
        )
    ones = np.ones((len(y), 1))
    has_constant = ((np.ptp(X, axis=0) == 0) & (abs(X[0]) > _LEAST_CONSTANT)).any()
    A = np.c_[ones, X] if intercept and not has_constant else X
    spans_constant = lstsq(np.c_[ones, A], y).rank == lstsq(A, y).rank
    if cov is None:
        W = np.diag(np.ones(len(y)) if weights is None else weights)
    else:
        W = np.linalg.inv(cov)
    fit = lstsq(A, y, weight_matrix=W, scale_columns=scale_columns)
    inverse = pinv(A, weight_matrix=W, scale_columns=scale_columns)
    sigma = np.sqrt(fit.rss / (len(y) - fit.rank))
    variance = 1 if known_variance else sigma**2
    covariance = inverse @ np.linalg.pinv(W) @ inverse.T * variance
    total = lstsq(ones, y, weight_matrix=W).rss if spans_constant else y @ W @ y
    return SimpleNamespace(
        coef=fit.x,
        stderr=np.sqrt(covariance.diagonal()),
        covariance=covariance,
        sigma=sigma,
        r2=1 - fit.rss / total,
        rss=fit.rss,
        residuals=y - A @ fit.x,
    )


def polyfit(t: ArrayLike, y: ArrayLike, degree: int, **options: Any) -> SimpleNamespace:
    """`regress` on the Vandermonde matrix."""
    return regress(np.asarray(t, float)[:, None] ** np.arange(1, degree + 1), y, **options)


def sandwich(
    A: Array, residuals: Array, kind: str, *, lags: int = 0, clusters: Array | None = None
) -> Array:
    """The covariance ``A⁺ Ω A⁺ᵀ``, where Ω has some of the products of the residuals.

    `A` has the intercept's column, and both have the roots of any weights applied.
    """
    m, n = A.shape
    inverse = np.linalg.pinv(A)
    gaps = 1 - (A @ inverse).diagonal()
    distances = abs(np.subtract.outer(range(m), range(m)))
    shares = np.maximum(0, 1 - distances / (lags + 1))
    shares *= {"hc1": m / (m - n), "hc2": 1 / gaps, "hc3": 1 / gaps**2}.get(kind, 1)
    if clusters is not None:
        count = len(set(clusters))
        shares = np.equal.outer(clusters, clusters) * count / (count - 1) * (m - 1) / (m - n)
    return inverse @ (shares * np.outer(residuals, residuals)) @ inverse.T


def kernel_regression(
    X: Array,
    y: Array,
    *,
    width: float,
    smoothing: float,
    degree: int | None = None,
    weights: ArrayLike = 1,
) -> Callable[[Array], Array]:
    """From ``(K + smoothing / weights) a + c = y`` and ``sum(a) = 0``, for ``(m, d)`` rows."""
    m = len(X)
    K = kernel_matrix(X, X, width, degree) + np.eye(m) * smoothing / np.asarray(weights, float)
    system = np.block([[K, np.ones((m, 1))], [np.ones(m), 0]])
    solution = np.linalg.solve(system, np.r_[y, np.zeros((1, *y.shape[1:]))])
    return lambda at: kernel_matrix(at, X, width, degree) @ solution[:m] + solution[m]


def thin_plate_spline(
    points: ArrayLike, values: ArrayLike, *, smoothing: float = 0
) -> Callable[[Array], Array]:
    """From ``(K + smoothing I) c + P a = values`` and ``Pᵀc = 0``, for ``(m, d)`` points."""
    sites, values = np.asarray(points), np.asarray(values)
    m, d = sites.shape

    def basis(at: Array) -> Array:
        r = np.linalg.norm(at[:, None] - sites, axis=-1)
        return np.c_[_radial(r, d), np.ones(len(at)), at]

    top = basis(sites) + smoothing * np.eye(m, m + d + 1)
    system = np.r_[top, np.c_[top[:, m:].T, np.zeros((d + 1, d + 1))]]
    coefficients = np.linalg.solve(system, np.r_[values, np.zeros((d + 1, *values.shape[1:]))])
    return lambda at: basis(at) @ coefficients


def _radial(r: Array, dimensions: int) -> Array:
    """The spline's radial function of the distances `r`, in 1, 2 or 3 dimensions."""
    if dimensions == 1:
        return r**3
    if dimensions == 2:
        return r**2 * np.log(np.where(r == 0, 1, r))
    return -r
