"""The data of a fit of exponentials, with time last, and the times of its samples."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._arguments import as_array, as_integer, as_real_array, optional_real, paired
from .._containers import axes_of
from .._sampling import times_of_signals
from .._types import Array


class Signals(NamedTuple):
    w: Array
    weights: Array | None
    t: Array | None
    axis: int
    """Where the caller has time, counted from the end."""
    is_own: bool
    """Whether `w` is a contiguous copy, which the fit may overwrite."""


def signals_of(
    w: ArrayLike, weights: ArrayLike | None, t: ArrayLike | None, axis: Any, has_step: bool
) -> Signals:
    """With `has_step` the caller has given `dt` or `t0`, so an index must be even."""
    if t is not None and has_step:
        raise ValueError("t is given with dt or t0; pass either the times or their step")
    if type(w) is not np.ndarray or (t is not None and weights is not None):
        w, weights, t, axis = _unlabelled(w, weights, t, axis, has_step)
    weights = optional_real(weights, "weights")
    times = None if t is None else as_real_array(t, "t", 1)
    if times is not None and len(times) == 0:
        raise ValueError("t is empty")
    # Counts come as integers. One copy then serves for the data and for the fit.
    is_own = type(w) is np.ndarray and w.ndim > 1 and w.dtype.kind in "iuf" and w.dtype != float
    array: Any = w if is_own else as_array(w, "w")
    if array.ndim == 0:
        raise ValueError("w is a number; it must have at least one axis")
    axis = _from_the_end(axis, array.ndim)
    if axis != -1:
        if weights is not None and weights.ndim > 1:
            sizes = zip(weights.shape[::-1], array.shape[::-1], strict=False)
            if any(own not in (1, size) for own, size in sizes):
                raise ValueError(f"weights has shape {weights.shape}, but w has {array.shape}")
            padded = weights.reshape((1,) * (array.ndim - weights.ndim) + weights.shape)
            weights = np.moveaxis(padded, axis, -1)
        array = np.moveaxis(array, axis, -1)
    if is_own:
        array = array.astype(float, order="C")
    return Signals(array, weights, times, axis, is_own)


def _unlabelled(w: Any, weights: Any, t: Any, axis: Any, has_step: bool) -> tuple[Any, ...]:
    """Checks the labels of containers, and takes the times from an uneven index."""
    if isinstance(axis, str):
        dimensions = [one.dimension for one in axes_of(w)]
        if axis not in dimensions:
            raise ValueError(f"axis is {axis!r}, which is no dimension of w")
        axis = dimensions.index(axis)
    axis = as_integer(axis, "axis")
    w, weights, t = paired("...st,...st,...t" if axis else "ts,ts,t", w=w, weights=weights, t=t)
    if t is None:
        t = times_of_signals(w, "w", axis, must_be_even=has_step)
    return w, weights, t, axis


def _from_the_end(axis: Any, count: int) -> int:
    position = as_integer(axis, "axis")
    if not -count <= position < count:
        raise ValueError(f"axis is {position}, but w has {count} axes")
    return position % count - count
