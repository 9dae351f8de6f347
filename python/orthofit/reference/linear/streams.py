"""Windows and chunks, by keeping every row."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from .least_squares import Array, lstsq
from .regularised import ridge
from .total import tls


def rolling_lstsq(
    A: Array, y: Array, window: int, *, min_rows: int | None = None
) -> SimpleNamespace:
    """`lstsq` on each window, without the rows that have a NaN, for a vector `y`."""
    x, rss, count = np.full(A.shape, np.nan), np.full(len(A), np.nan), np.zeros(len(A), int)
    valid = np.flatnonzero(~np.isnan(A.sum(axis=1) + y))
    for t in range(len(A)):
        rows = valid[(t - window < valid) & (valid <= t)]
        count[t] = len(rows)
        if len(rows) and (t >= window - 1 if min_rows is None else len(rows) >= min_rows):
            fit = lstsq(A[rows], y[rows])
            if fit.rank == A.shape[1]:
                x[t], rss[t] = fit.x, fit.rss
    return SimpleNamespace(x=x, rss=rss, count=count)


class Accumulator:
    """For a vector `y`."""

    A: Array
    y: Array

    def __init__(self, n: int) -> None:
        self.A, self.y = np.empty((0, n)), np.empty(0)

    def add(self, A: Array, y: Array) -> None:
        self.A, self.y = np.r_[self.A, A], np.r_[self.y, y]

    def merge(self, other: "Accumulator") -> None:
        self.add(other.A, other.y)

    def lstsq(self, **options: Any) -> SimpleNamespace:
        return lstsq(self.A, self.y, **options)

    def ridge(self, mu: float, **options: Any) -> SimpleNamespace:
        return ridge(self.A, self.y, mu, **options)

    def tls(self, **options: Any) -> SimpleNamespace:
        return tls(self.A, self.y, **options)
