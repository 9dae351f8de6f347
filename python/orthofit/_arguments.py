"""The one conversion from what users hold to what the extension takes.

Only types and numbers of axes are checked here. Sizes and values are checked in C++.
"""

import numbers
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]

REAL = np.dtype(np.float64)
COMPLEX = np.dtype(np.complex128)


def as_array(value: ArrayLike, name: str, axes: int | None = None) -> Array:
    """`value` as float64 or complex128, copied only if need be. Masked entries become NaN."""
    if type(value) is np.ndarray and value.dtype is REAL and value.flags.aligned:
        array = value
    else:
        array = _converted(value, name)
    if axes is not None and array.ndim != axes:
        kind = ("a number", "a vector (1 axis)", "a matrix (2 axes)")[axes]
        raise ValueError(f"{name} has shape {array.shape}; it must be {kind}")
    return array


def as_real_array(value: ArrayLike, name: str, axes: int | None = None) -> Array:
    """`as_array` where complex data has no meaning."""
    array = as_array(value, name, axes)
    if array.dtype.kind == "c":
        raise TypeError(f"{name} is complex; it must be real")
    return array


def optional_real(value: ArrayLike | None, name: str, axes: int | None = None) -> Array | None:
    return None if value is None else as_real_array(value, name, axes)


def same_type(first: Array, second: Array) -> tuple[Array, Array]:
    """Both complex if either is."""
    if first.dtype == second.dtype:
        return first, second
    return first.astype(COMPLEX, copy=False), second.astype(COMPLEX, copy=False)


def as_integer(value: Any, name: str) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} is {value!r}; it must be an integer")
    number = operator.index(value)
    if abs(number) >= 2**62:
        raise ValueError(f"{name} is {number}, which is out of range")
    return number


def as_seed(value: Any) -> int:
    seed = as_integer(value, "seed")
    if seed < 0:
        raise ValueError(f"seed is {seed}; it must not be negative")
    return seed


def as_number(value: Any, name: str) -> float:
    return value if type(value) is float else float(as_real_array(value, name, 0))


def as_choice(value: Any, name: str, choices: Sequence[str]) -> int:
    """The position of `value` among `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} is {value!r}; it must be one of {', '.join(map(repr, choices))}")
    return choices.index(value)


def _converted(value: Any, name: str) -> Array:
    try:
        masked = np.ma.asanyarray(value) if _has_mask(value) else None
        array = np.asarray(value if masked is None else masked.data)
    except ValueError as error:
        raise ValueError(f"{name} is not a rectangular array: {error}") from None
    if array.dtype.kind == "O":
        array = _from_objects(value, array, name)
    if array.dtype.kind not in "biufc":
        raise TypeError(f"{name} has dtype {array.dtype}; it must hold numbers")
    dtype = COMPLEX if array.dtype.kind == "c" else REAL
    if masked is not None:
        array = np.where(np.ma.getmaskarray(masked), np.nan, array)
    whole_strides = all(stride % dtype.itemsize == 0 for stride in array.strides)
    return array.astype(dtype, copy=not (array.flags.aligned and whole_strides))


def _has_mask(value: Any) -> bool:
    """For a masked array, or a list of them, whose masks `numpy.asarray` would drop."""
    if isinstance(value, list | tuple):
        return np.ma.MaskedArray in set(map(type, value))
    return isinstance(value, np.ma.MaskedArray)


def _from_objects(value: Any, array: Array, name: str) -> Array:
    """Nullable and mixed pandas columns, and Python numbers that NumPy does not know."""
    if hasattr(value, "isna"):
        array = np.where(np.asarray(value.isna()), np.nan, array)
    kinds = set(map(type, array.flat))
    for kind in kinds:
        if not issubclass(kind, numbers.Number | np.bool_):
            raise TypeError(f"{name} holds {kind.__name__}; it must hold numbers")
    imaginary = any(issubclass(kind, complex | np.complexfloating) for kind in kinds)
    return array.astype(COMPLEX if imaginary else REAL)
