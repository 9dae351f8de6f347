"""Leading axes: the extension sees one, and the caller gets them all back."""

import math

import numpy as np

from ._arguments import Array, as_choice

Shape = tuple[int, ...]


def continues_on_failure(on_failure: str) -> bool:
    return bool(as_choice(on_failure, "on_failure", ("raise", "nan")))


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


def unflattened(array: Array, leading: Shape) -> Array:
    return array.reshape(leading + array.shape[1:])
