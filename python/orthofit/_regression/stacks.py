"""The axes of a regression on groups.

The extension has one last axis for all the columns of y of all the groups. Users see the groups
first and the columns last.
"""

import numpy as np

from .._types import Array, Shape


def groups_first(values: Array, count: int, columns: Shape) -> Array:
    """`columns` is the shape of y after its rows."""
    own_axes = values.ndim - 1
    return np.moveaxis(values.reshape(*values.shape[:-1], count, *columns), own_axes, 0)


def groups_last(coefficients: Array) -> Array:
    """The inverse, for an array with the shape of `coef`."""
    return np.moveaxis(coefficients, 1, 0).reshape(coefficients.shape[1], -1)
