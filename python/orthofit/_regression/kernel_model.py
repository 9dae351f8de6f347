"""What kernel regression and kernel PCA share: their options, and the values of their models."""

import math
from typing import Any, Literal, TypeAlias

from .. import _core
from .._arguments import (
    Names,
    as_member,
    as_number,
    as_real_array,
    by_name,
    by_word,
    column_names,
    optional_integer,
)
from .._types import Array

Kernel: TypeAlias = Literal["gaussian", "polynomial"]
NumberOrAuto: TypeAlias = float | Literal["auto"]

_KINDS = by_word(_core.KernelKind)


def kernel_options(
    kernel: Kernel, width: NumberOrAuto, degree: int | None
) -> "_core.KernelOptions":
    return {
        "kind": as_member(kernel, "kernel", _KINDS),
        "width": unless_auto(width, "width"),
        "degree": optional_integer(degree, "degree"),
    }


def unless_auto(value: NumberOrAuto, name: str) -> float | None:
    if not isinstance(value, str):
        return as_number(value, name)
    if value != "auto":
        raise ValueError(f"{name} is {value!r}; it must be 'auto' or a number")
    return None


def as_sites(X: Any) -> Array:
    """A vector is one column."""
    rows = as_real_array(X, "X")
    if rows.ndim not in (1, 2):
        raise ValueError(f"X has shape {rows.shape}; it must be (m, d) or (m,)")
    return rows


def kernel_values(model: "_core.KernelModel", X: Any, columns: Names) -> Array:
    """The outputs at each row of `X`, along a last axis. With one column, `X` may be its values."""
    has_one_column = len(model["origin"]) == 1
    if not has_one_column or column_names(X):
        X = by_name(X, "X", columns)
    rows = as_real_array(X, "X")
    if rows.ndim < 2 and has_one_column:
        rows = rows[..., None]
    if rows.ndim == 0:
        raise ValueError(f"X is a number; it needs {len(model['origin'])} columns")
    leading = rows.shape[:-1]
    values = _core.evaluate_kernel(model, rows.reshape(math.prod(leading), rows.shape[-1]))
    return values.reshape(*leading, values.shape[-1])
