"""Least squares on a rolling window."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._arguments import (
    as_integer,
    as_real_array,
    drops_missing,
    optional_integer,
    optional_real,
    paired,
)
from .._least_squares.arguments import right_hand_sides
from .._results import Result, make
from .._types import Array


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
    """The rank of each window."""
    stderr: Array | None
    """The standard errors of `x`, if they were asked for."""


def rolling_lstsq(
    A: ArrayLike,
    y: ArrayLike,
    window: int,
    *,
    weights: ArrayLike | None = None,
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
    weights : (T,)
        One per row, 1 / variance. A row of weight 0 keeps its position, and is not valid.
    min_rows
        Answer wherever a window has this many valid rows, the first windows too.
    missing
        With ``"drop"``, a row with a NaN or a masked entry is skipped, for each column of `y`
        apart. It keeps its position, so its windows have fewer rows.
    stderr
        Whether to compute standard errors.
    """
    if type(y) is not np.ndarray or weights is not None:
        A, y, weights = paired("mn,m,m", A=A, y=y, weights=weights)
    fits = _core.rolling_lstsq(
        as_real_array(A, "A", 2),
        right_hand_sides(as_real_array(y, "y")),
        as_integer(window, "window"),
        weights=optional_real(weights, "weights", 1),
        min_rows=optional_integer(min_rows, "min_rows"),
        drop_missing=drops_missing(missing),
        with_stderr=bool(stderr),
    )
    return make(RollingResult, fits)
