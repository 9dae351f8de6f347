"""Errors in all variables: total least squares, and the straight line of York et al. (2004)."""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

_YORK_ITERATIONS = 200
# York's standard errors stand unless they are too small by more than this factor.
_NEGLIGIBLE_WIDENING = 1.05


def tls(A: ArrayLike, y: ArrayLike, *, exact: Sequence[int] = ()) -> SimpleNamespace:
    """``x = −V₁₂V₂₂⁻¹`` from the SVD of ``[A y]``, once the exact columns are projected out."""
    C = np.c_[A, y]
    n = np.shape(A)[1]
    noisy = [j for j in range(n) if j not in exact]
    p = len(noisy)
    E = C[:, list(exact)]
    M = np.c_[C[:, noisy], y]
    explained = np.linalg.pinv(E) @ M
    _, values, Vh = np.linalg.svd(M - E @ explained, full_matrices=False)
    kernel = -Vh[p:].conj().T @ np.linalg.inv(Vh[p:, p:].conj().T)
    x = np.zeros((n, kernel.shape[1]), kernel.dtype)
    x[noisy] = kernel[:p]
    x[list(exact)] = -explained @ kernel
    cost = (values[p:] ** 2).sum()
    shape = (n, *np.shape(y)[1:])
    stderr = _tls_errors(C[:, :n], x, cost, noisy).reshape(shape)
    return SimpleNamespace(x=x.reshape(shape), cost=cost, singular_values=values, stderr=stderr)


def _tls_errors(A: Any, x: Any, cost: float, noisy: list[int]) -> Any:
    """Gleser's (1981) covariance, with the noise variance from the cost."""
    (m, n), k = A.shape, x.shape[1]
    if m <= n:
        return np.full(x.shape, np.nan)
    D = np.eye(n)[noisy]
    X = D @ x
    inverse = np.linalg.pinv(A.conj().T @ A - cost / k * D.T @ D)
    of_noise = D.T @ np.linalg.inv(np.eye(len(D)) + X @ X.conj().T) @ D
    shares = abs((inverse + cost / k * inverse @ of_noise @ inverse).diagonal())
    return np.sqrt(cost / k / (m - n) * np.outer(shares, 1 + (abs(X) ** 2).sum(axis=0)))


def fit_line(
    x: Any,
    y: Any,
    *,
    x_weights: Any = None,
    y_weights: Any = None,
    correlation: Any = 0.0,
    first_order: bool = False,
) -> SimpleNamespace:
    """York's iteration, from the slope of least squares."""
    ones = np.ones(len(x))
    var_x = ones if x_weights is None else ones / x_weights
    var_y = ones if y_weights is None else ones / y_weights
    cov_xy = correlation * np.sqrt(var_x * var_y)
    slope = np.polyfit(x, y, 1)[0]
    for _ in range(_YORK_ITERATIONS):
        w = 1 / (var_y - 2 * slope * cov_xy + slope**2 * var_x)
        u = x - np.average(x, weights=w)
        v = y - np.average(y, weights=w)
        adjusted_u = w * (u * var_y + slope * v * var_x - (slope * u + v) * cov_xy)
        slope = (w * adjusted_u) @ v / ((w * adjusted_u) @ u)
    design = np.c_[ones, x - u + adjusted_u]
    cost = w @ (v - slope * u) ** 2
    is_variance_known = x_weights is not None and y_weights is not None
    variance = 1 if is_variance_known else cost / (len(x) - 2)
    covariance = variance * np.linalg.inv(design.T * w @ design)

    # The noise in the adjusted abscissas is no information on the slope.
    noise = (w**2 * (var_x * var_y - cov_xy**2)) @ (1 - w / w.sum())
    widening = 1 / (1 - noise * cost / max(len(x) - 2, 1) * covariance[1, 1] / variance)
    if widening > _NEGLIGIBLE_WIDENING and not first_order:
        covariance += (widening**2 - 1) * np.outer(covariance[1], covariance[1]) / covariance[1, 1]
    return SimpleNamespace(
        intercept=np.average(y - slope * x, weights=w),
        slope=slope,
        stderr=np.sqrt(covariance.diagonal()),
        cost=cost,
    )
