"""Recursive least squares by the normal equations, and windows and chunks by keeping every row."""

from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._shared import Array
from .least_squares import lstsq, ridge
from .total_least_squares import tls

# Eigenvalues of P up to this share of the largest count as zero. It is some 450 eps, which is above
# the rounding error of the sums.
_RANK_TOLERANCE = 1e-13


class RLS:
    """``P ← λP + w āaᵀ`` and ``q ← λq + w āy``, with ``x = P⁻¹q``. A window subtracts.

    Inside, `q` and `x0` always have a last axis for the outputs, and a bank's axes come first.
    """

    forgetting: float
    window: int | None
    x0: Array

    def __init__(
        self,
        n: int,
        *,
        shape: tuple[int, ...] = (),
        outputs: int | None = None,
        forgetting: float = 1,
        ridge: float = 0,
        x0: ArrayLike | None = None,
        window: int | None = None,
    ) -> None:
        self.forgetting = forgetting
        self.window = window
        self._has_outputs = outputs is not None
        self.rows: list[Any] = []
        start = np.zeros(n) if x0 is None else np.asarray(x0)
        if start.ndim == 1 or outputs is None:
            start = start[..., None]
        self.x0 = np.broadcast_to(start, (*shape, n, outputs or 1))
        self.P: Array = ridge * np.broadcast_to(np.eye(n), (*shape, n, n))
        self.q: Array = ridge * self.x0

    def update(self, a: ArrayLike, y: ArrayLike, weight: ArrayLike = 1) -> Any:
        row = np.asarray(a)[..., None, :]
        values = np.reshape(y, (*row.shape[:-1], -1))
        error = values - row @ self._estimates()
        column = np.asarray(weight)[..., None, None] * row.conj().swapaxes(-1, -2)
        self.P = self.forgetting * self.P + column * row
        self.q = self.forgetting * self.q + column * values
        self.rows.append((column, row, values))
        if self.window is not None and len(self.rows) > self.window:
            old_column, old_row, old_values = self.rows.pop(0)
            faded = old_column * self.forgetting**self.window
            self.P = self.P - faded * old_row
            self.q = self.q - faded * old_values
        return error.reshape(np.shape(y))[()]

    def _estimates(self) -> Array:
        return self.x0 + np.linalg.pinv(self.P, _RANK_TOLERANCE) @ (self.q - self.P @ self.x0)

    @property
    def x(self) -> Array:
        return self._estimates() if self._has_outputs else self._estimates()[..., 0]

    @property
    def covariance(self) -> Array:
        return np.linalg.inv(self.P)


def rank1_update(P_inv: ArrayLike, a: ArrayLike) -> Array:
    """``(P + aaᴴ)⁻¹ = P⁻¹ − (P⁻¹a)(aᴴP⁻¹) / (1 + aᴴP⁻¹a)``."""
    P_inv, a = np.asarray(P_inv), np.asarray(a)
    return P_inv - np.outer(P_inv @ a, a.conj() @ P_inv) / (1 + a.conj() @ P_inv @ a)


def rolling_lstsq(
    A: Array, y: Array, window: int, *, min_rows: int | None = None, weights: Array | None = None
) -> SimpleNamespace:
    """`lstsq` on each window, without the rows that have a NaN, for a vector `y`."""
    x = np.full(A.shape, np.nan)
    rss = np.full(len(A), np.nan)
    count = np.zeros(len(A), int)
    weights = np.ones(len(A)) if weights is None else weights
    valid = np.flatnonzero(~np.isnan(A.sum(axis=1) + y) & (weights > 0))
    for t in range(len(A)):
        rows = valid[(t - window < valid) & (valid <= t)]
        count[t] = len(rows)
        is_long_enough = t >= window - 1 if min_rows is None else len(rows) >= min_rows
        if len(rows) == 0 or not is_long_enough:
            continue
        fit = lstsq(A[rows], y[rows], weights=weights[rows])
        if fit.rank == A.shape[1]:
            x[t] = fit.x
            rss[t] = fit.rss
    return SimpleNamespace(x=x, rss=rss, count=count)


class Accumulator:
    """All the rows so far, for a vector `y`."""

    A: Array
    y: Array

    def __init__(self, n: int) -> None:
        self.A = np.empty((0, n))
        self.y = np.empty(0)

    def add(self, A: Array, y: Array) -> None:
        self.A = np.r_[self.A, A]
        self.y = np.r_[self.y, y]

    def merge(self, other: "Accumulator") -> None:
        self.add(other.A, other.y)

    def lstsq(self, **options: Any) -> SimpleNamespace:
        return lstsq(self.A, self.y, **options)

    def ridge(self, mu: float, **options: Any) -> SimpleNamespace:
        return ridge(self.A, self.y, mu, **options)

    def tls(self, **options: Any) -> SimpleNamespace:
        return tls(self.A, self.y, **options)
