"""The leading axes of a stack, which become one for the extension and are restored afterwards."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ._types import Array, Shape


def flattened(array: Array, name: str, leading: Shape, own_axes: int) -> Array:
    """`array` broadcast over the stack, with one leading axis before its last `own_axes`."""
    own = array.shape[max(0, array.ndim - own_axes) :]
    if array.shape != leading + own:
        try:
            array = np.broadcast_to(array, leading + own)
        except ValueError:
            message = f"{name} has shape {array.shape}, which does not fit a stack of {leading}"
            raise ValueError(message) from None
    if len(own) < own_axes:
        raise ValueError(f"{name} needs at least {own_axes} axes")
    return array.reshape(math.prod(leading), *own)


def optional_flattened(
    array: Array | None, name: str, leading: Shape, own_axes: int
) -> Array | None:
    return None if array is None else flattened(array, name, leading, own_axes)


def unflattened(array: Array, leading: Shape) -> Any:
    """With no leading axes, a problem's one value comes back as a number."""
    return array.reshape(leading + array.shape[1:])[()]


def unflattened_fields(fields: Mapping[str, Any], leading: Shape) -> dict[str, Any]:
    """`unflattened` for each array of a result. A field that is None is left to its default."""
    return {
        name: unflattened(array, leading) for name, array in fields.items() if array is not None
    }
