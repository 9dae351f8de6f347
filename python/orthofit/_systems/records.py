"""Records of a system's inputs and outputs, and their weights, as users give them."""

from collections.abc import Sequence
from typing import Any, TypeGuard

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._arguments import (
    Names,
    as_real_array,
    as_unmasked,
    column_names,
    computed,
    row_names,
    same_labels,
    same_order,
    series_name,
)
from .._containers import Container, container_of
from .._sampling import require_even_record
from .._types import Array

Records = ArrayLike | Sequence[ArrayLike]
Weights = ArrayLike | tuple[ArrayLike | None, ArrayLike | None] | None


def is_several(value: object) -> TypeGuard[Sequence[Any]]:
    """A list of arrays is several records. A list of numbers, or of lists of them, is one."""
    return isinstance(value, list | tuple) and any(map(_is_array, value))


def _is_array(item: Any) -> bool:
    has_axes = bool(getattr(item, "shape", ()))
    return has_axes or container_of(item) in (Container.ARROW_ARRAY, Container.DATASET)


def per_record(value: Any, count: int, name: str) -> list[Any]:
    if value is None:
        return [None] * count
    if not isinstance(value, list | tuple) or len(value) != count:
        raise ValueError(f"there are {count} records, so {name} must be a list of {count}")
    return list(value)


def as_channels(value: ArrayLike, name: str) -> Array:
    if type(value) is not np.ndarray:
        (value,) = computed(**{name: value})
        require_even_record(value, name)
    array = as_real_array(value, name)
    return array[:, None] if array.ndim == 1 else as_real_array(array, name, 2)


def shared_names(records: list[Any], name: str) -> Names:
    """The labels of the channels, which no record may have in another order."""
    known: Names = ()
    for i, given in enumerate(map(column_names, records)):
        known = known or given
        same_order(given, f"{name}[{i}]", known, "an earlier record")
    return known


def as_record(u: Any, y: Any) -> tuple[Array, Array]:
    """The inputs and the outputs, each with a column for each channel."""
    same_labels("t,t", u=u, y=y)
    outputs = as_channels(y, "y")
    inputs = np.empty((len(outputs), 0)) if u is None else as_channels(u, "u")
    return inputs, outputs


def weighted_record(u: Any, y: Any, weights: Any) -> "_core.SystemRecord":
    inputs, outputs = as_record(u, y)
    if weights is None:
        return {"u": inputs, "y": outputs}
    length = len(outputs)
    if isinstance(weights, tuple) and len(weights) == 2:
        of_u, of_y = weights
        _check_labels(of_u, u, y, column_names(u), length)
        _check_labels(of_y, u, y, column_names(y), length)
        of_u = None if of_u is None else as_unmasked(of_u, "weights")
        of_y = None if of_y is None else as_unmasked(of_y, "weights")
    else:
        array = as_unmasked(weights, "weights")
        m, p = inputs.shape[1], outputs.shape[1]
        is_side_by_side = array.shape[-1:] == (m + p,) and array.shape != (length,)
        if is_side_by_side:
            _check_labels(weights, u, y, _channel_names(u) + _channel_names(y), length)
            of_u, of_y = array[..., :m], array[..., m:]
        else:
            _check_labels(weights, u, y, column_names(y), length)
            of_u, of_y = None, array
    return {
        "u": inputs,
        "y": outputs,
        "u_weights": _broadcast(of_u, inputs, "u"),
        "y_weights": _broadcast(of_y, outputs, "y"),
    }


def _channel_names(value: Any) -> Names:
    """The labels of a table's columns, or the name of a series."""
    return column_names(value) or series_name(value)


def _check_labels(weights: Any, u: Any, y: Any, channels: Names, length: int) -> None:
    same_labels("t,t,t", u=u, y=y, weights=weights)
    by_sample = getattr(weights, "shape", None) == (length,)
    same_order(() if by_sample else row_names(weights), "weights", channels, "the channels")


def _broadcast(weights: Array | None, data: Array, name: str) -> Array | None:
    """`weights` in the shape of `data`. A vector as long as the record has one for each sample."""
    if weights is None:
        return None
    try:
        by_sample = weights.shape == data.shape[:1]
        return np.broadcast_to(weights[:, None] if by_sample else weights, data.shape)
    except ValueError:
        raise ValueError(
            f"weights has shape {weights.shape}, but {name} has {data.shape}"
        ) from None
