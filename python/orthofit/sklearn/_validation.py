"""The conversions and checks of data and weights that scikit-learn's public ones do not make."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._arguments import as_real_array, column_names
from .._containers import Container, container_of, holds_containers
from .._types import Array


def unmasked(data: Any) -> Any:
    """Numbers, with NaN in the gaps. scikit-learn would drop masks and make numbers of dates.

    A table stays one, so that scikit-learn finds the names of its columns.
    """
    container = container_of(data)
    is_nested = isinstance(data, list | tuple) and holds_containers(data)
    sklearn_converts_it = container in (None, Container.PANDAS) and not is_nested
    if sklearn_converts_it:
        return data
    array = as_real_array(data, "data")
    match container:
        case Container.ARROW_TABLE:
            return type(data).from_arrays(list(array.T), list(column_names(data)))
        case Container.POLARS_FRAME:
            return type(data)(array, schema=data.columns, orient="row")
    return array


def checked_weights(weights: ArrayLike, name: str) -> Array:
    array = as_real_array(weights, name)
    if not (np.isfinite(array) & (array >= 0)).all():
        raise ValueError(f"{name} must be finite and not negative")
    return array


def row_weights(
    sample_weight: ArrayLike | None, rows: int, *, allow_all_zero: bool = False
) -> Array:
    """One weight for each row."""
    weights = checked_weights(1.0 if sample_weight is None else sample_weight, "sample_weight")
    if weights.shape not in ((), (rows,)):
        raise ValueError(f"sample_weight has shape {weights.shape}; it must be ({rows},)")
    if not allow_all_zero and not weights.any():
        raise ValueError("sample_weight is zero for every row")
    return np.broadcast_to(weights, rows)
