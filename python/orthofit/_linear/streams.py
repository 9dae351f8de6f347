"""Least squares on a rolling window, and on rows that come in chunks."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._arguments import REAL, Array, as_integer, as_real_array, optional_real
from .._results import Result, restored, stored
from .arguments import drops_missing, optional_number, right_hand_sides, row_weights
from .lstsq import LstsqResult
from .regularised import RidgeResult, as_mu
from .total import TlsResult, exact_columns, tls_result

_PIECE = 2**18  # entries of A that are converted at a time


@dataclass(frozen=True, repr=False, eq=False)
class RollingResult(Result):
    """What `rolling_lstsq` returns: a row for each position, and a last axis if `y` has one."""

    x: Array
    """``(T, n)``; NaN where there is no answer."""
    rss: Array
    """NaN where `x` is."""
    count: Array
    """The valid rows in each window."""
    rank: Array
    stderr: Array | None
    """The standard errors of `x`, if they were asked for."""


def rolling_lstsq(
    A: ArrayLike,
    y: ArrayLike,
    window: int,
    *,
    min_rows: int | None = None,
    missing: Literal["raise", "drop"] = "raise",
    stderr: bool = False,
) -> RollingResult:
    """`lstsq` on the `window` positions up to and including each row.

    `x` is NaN before the first full window, and wherever the window does not determine it.

    Parameters
    ----------
    A : (T, n)
    y : (T,) or (T, k)
    min_rows
        Answer wherever a window has this many valid rows, the first windows too.
    missing
        With ``"drop"``, a row with a NaN or a masked entry is skipped, for each column of `y`
        apart. It keeps its position, so its windows have fewer rows.
    stderr
        Whether to compute standard errors.
    """
    fields = _core.rolling_lstsq(
        as_real_array(A, "A", 2),
        right_hand_sides(as_real_array(y, "y")),
        as_integer(window, "window"),
        None if min_rows is None else as_integer(min_rows, "min_rows"),
        drops_missing(missing),
        bool(stderr),
    )
    return RollingResult(*fields)


class Accumulator:
    """Takes the rows of ``[A y]`` in any number of chunks, in O(n²) memory, and solves at any time.

    `n` is the number of columns of `A`. The first chunk fixes whether `y` is a vector or has
    several columns. A call that raises leaves the object as it was. Threads may share it, and it
    pickles.
    """

    __slots__ = ("__weakref__", "_rows", "_several")

    def __init__(self, n: int) -> None:
        self._rows = _core.Accumulator(as_integer(n, "n"), 0, 0, (), None)
        self._several = False

    def add(self, A: ArrayLike, y: ArrayLike, *, weights: ArrayLike | None = None) -> None:
        """Take more rows. A memory-mapped array of any type is read in place."""
        if isinstance(A, np.ndarray) and isinstance(y, np.ndarray) and A.size > _PIECE:
            fits = A.ndim == 2 and y.shape[:1] == A.shape[:1]
            fits = fits and (weights is None or np.shape(weights) == A.shape[:1])
            if fits and not A.dtype == y.dtype == getattr(weights, "dtype", REAL) == REAL:
                return self._add_in_pieces(A, y, weights)
        self._add(A, y, weights)

    def merge(self, other: "Accumulator") -> None:
        """Take the rows that `other` has taken. It does not change."""
        if not isinstance(other, Accumulator):
            raise TypeError(f"other is {type(other).__name__}; it must be an Accumulator")
        self._rows.merge(other._rows)
        self._several |= other._several

    def lstsq(self, *, rcond: float | None = None) -> LstsqResult:
        """`lstsq` on all the rows."""
        return LstsqResult(*self._rows.lstsq(self._several, optional_number(rcond, "rcond")))

    def ridge(
        self,
        mu: float | Literal["gcv", "lcurve"],
        *,
        B: ArrayLike | None = None,
        z: ArrayLike | None = None,
    ) -> RidgeResult:
        """`ridge` on all the rows."""
        target = None if z is None else right_hand_sides(as_real_array(z, "z"), "z")
        fields = self._rows.ridge(self._several, as_mu(mu), optional_real(B, "B", 2), target)
        return RidgeResult(*fields)

    def tls(self, *, exact: Iterable[int] | int = ()) -> TlsResult:
        """`tls` on all the rows, each times the root of its weight."""
        columns = exact_columns(exact)
        return tls_result(self._rows.tls(self._several, columns), columns)

    @property
    def n(self) -> int:
        return self._rows.sizes()[0]

    @property
    def count(self) -> int:
        """The number of rows of positive weight."""
        return self._rows.sizes()[2]

    @property
    def triangle(self) -> Array:
        """The square upper triangular factor R of the weighted ``[A y] = Q R``."""
        return self._rows.triangle()

    def _add(self, A: ArrayLike, y: ArrayLike, weights: ArrayLike | None) -> None:
        right = right_hand_sides(as_real_array(y, "y"))
        self._rows.add(as_real_array(A, "A", 2), right, row_weights(weights))
        self._several |= right.ndim == 2 and len(right) > 0

    def _add_in_pieces(self, A: Array, y: Array, weights: Any) -> None:
        pieces, step = Accumulator(self.n), max(_PIECE // A.shape[1], 4 * A.shape[1])
        for first in range(0, len(A), step):
            rows = slice(first, first + step)
            try:
                pieces._add(A[rows], y[rows], None if weights is None else weights[rows])
            except ValueError as error:
                raise counted_from(first, error) from None
        self.merge(pieces)

    def __repr__(self) -> str:
        return f"Accumulator(n={self.n}, count={self.count})"

    def __getstate__(self) -> dict[str, Any]:
        fields = dict(zip(_STATE, self._rows.state(), strict=True))
        return stored({"several": self._several, **fields})

    def __setstate__(self, state: Any) -> None:
        fields = restored(state, Accumulator)
        triangles = as_real_array(fields["triangles"], "triangles", 1)
        self._rows = _core.Accumulator(*(fields[name] for name in _STATE[:-1]), triangles)
        self._several = fields["several"]


_STATE = "n", "k", "count", "classes", "triangles"


def counted_from(first: int, error: ValueError) -> ValueError:
    """An error about an entry of a piece, with the row's index in the whole array."""
    return ValueError(re.sub(r"^(\w+\[)(\d+)", lambda m: f"{m[1]}{int(m[2]) + first}", str(error)))
