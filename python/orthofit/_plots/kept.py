"""What a result keeps of its data, so that `plot` needs no argument."""

from functools import lru_cache
from typing import TypeVar

import numpy as np

from .._types import Array

MOST_POINTS = 10_000
"""The most rows in a sample, which keeps a result small and quick to make however long its data."""

Data = TypeVar("Data", Array, list[Array])
Sample = tuple[Array | None, ...]
"""Some rows of the data, and then of its weights, which are None if there were none."""


def sample(data: Array, *others: Array | None) -> Sample:
    """Copies of the arrays, thinned evenly to at most `MOST_POINTS` rows."""
    if len(data) <= MOST_POINTS:
        return data.copy(), *[a if a is None else a.copy() for a in others]
    rows = _even_rows(len(data))
    return tuple(_thinned(array, rows) for array in (data, *others))


def whole(*arrays: Array | None) -> Sample:
    """In place of `sample` for a fit to groups, which is thinned only when a group is chosen."""
    return tuple(None if array is None else array.copy() for array in arrays)


def shown(is_own: Array | None, *arrays: Array | None) -> Sample:
    """The rows of the arrays that a picture draws: a sample of those in the mask `is_own`, if any.

    An array that is a sample already, or whose one entry stands for all rows, stays as it is.
    """
    return tuple(None if array is None else _shown(is_own, array) for array in arrays)


def _shown(is_own: Array | None, array: Array) -> Array | None:
    is_by_row = is_own is not None and len(array) == len(is_own)
    return sample(array[is_own] if is_by_row else array)[0]


@lru_cache(maxsize=4)
def _even_rows(count: int) -> Array:
    return np.linspace(0, count - 1, MOST_POINTS).astype(np.intp)


def _thinned(array: Array | None, rows: Array) -> Array | None:
    if array is None:
        return None
    stands_for_all_rows = len(array) <= 1
    return array[[0]] if stands_for_all_rows else array[rows]


def used(kept: Sample, count: int) -> list[Array]:
    """The first `count` arrays of a sample, with NaN where one of the others, its weights, is 0."""
    arrays = [array.copy() for array in kept[:count] if array is not None]
    for weights in kept[count:]:
        if weights is None:
            continue
        for array in arrays:
            array[np.broadcast_to(weights == 0, len(array))] = np.nan
    return arrays


def needed(data: Data | None) -> Data:
    """The kept data, or an error that says why there is none."""
    if data is None or len(data) == 0:
        raise ValueError(
            "this picture needs the data, which a stack does not keep, nor a result that was "
            "stored in format 1; fit the one problem to see it"
        )
    return data


def observed(data: Array, weights: Array | None) -> Array:
    """A copy of a whole series, with NaN in every gap."""
    return data.copy("K") if weights is None else np.where(weights == 0, np.nan, data)
