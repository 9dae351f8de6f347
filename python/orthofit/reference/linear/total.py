"""Errors in all variables."""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike


def tls(A: ArrayLike, y: ArrayLike, *, exact: Sequence[int] = ()) -> SimpleNamespace:
    """``x = −V₁₂V₂₂⁻¹`` from the SVD of ``[A y]``, once the exact columns are projected out."""
    C, n = np.c_[A, y], np.shape(A)[1]
    noisy = [j for j in range(n) if j not in exact]
    E, M, p = C[:, list(exact)], np.c_[C[:, noisy], y], len(noisy)
    explained = np.linalg.pinv(E) @ M
    _, values, Vh = np.linalg.svd(M - E @ explained, full_matrices=False)
    kernel = -Vh[p:].conj().T @ np.linalg.inv(Vh[p:, p:].conj().T)
    x = np.zeros((n, kernel.shape[1]), kernel.dtype)
    x[noisy], x[list(exact)] = kernel[:p], -explained @ kernel
    cost = (values[p:] ** 2).sum()
    return SimpleNamespace(x=x.reshape(n, *np.shape(y)[1:]), cost=cost, singular_values=values)


def fit_line(
    x: Any, y: Any, *, x_weights: Any = None, y_weights: Any = None, correlation: Any = 0.0
) -> SimpleNamespace:
    """York's iteration, from the slope of least squares."""
    xx, yy = (np.ones(len(x)) / (1 if w is None else w) for w in (x_weights, y_weights))
    xy, slope = correlation * np.sqrt(xx * yy), np.polyfit(x, y, 1)[0]
    for _ in range(200):
        w = 1 / (yy - 2 * slope * xy + slope**2 * xx)
        u, v = x - np.average(x, weights=w), y - np.average(y, weights=w)
        moved = w * (u * yy + slope * v * xx - (slope * u + v) * xy)
        slope = (w * moved) @ v / ((w * moved) @ u)
    adjusted = np.c_[np.ones(len(x)), x - u + moved]
    cost = w @ (v - slope * u) ** 2
    variance = cost / (len(x) - 2) if x_weights is None or y_weights is None else 1
    return SimpleNamespace(
        intercept=np.average(y - slope * x, weights=w),
        slope=slope,
        stderr=np.sqrt(variance * np.linalg.inv(adjusted.T * w @ adjusted).diagonal()),
        cost=cost,
    )
