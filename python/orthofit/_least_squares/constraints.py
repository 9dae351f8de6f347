"""The bounds and equalities of `lstsq`."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._arguments import as_real_array, same_labels
from .._types import Array

Bounds: TypeAlias = tuple[ArrayLike | None, ArrayLike | None]
Equalities: TypeAlias = tuple[ArrayLike, ArrayLike]


def constraints(
    A: Any, bounds: Bounds | None, equal: Equalities | None
) -> "_core.LinearConstraints":
    """`A` is the caller's own object, whose labels those of the constraints must match."""
    lower, upper = _pair(bounds, "bounds", "(lower, upper)")
    C, d = _pair(equal, "equal", "(C, d)")
    same_labels("mn,...n,...n,...en,e", A=A, lower=lower, upper=upper, C=C, d=d)
    found: _core.LinearConstraints = {}
    if lower is not None:
        found["lower"] = _vector(lower, "the lower end of bounds")
    if upper is not None:
        found["upper"] = _vector(upper, "the upper end of bounds")
    if equal is not None:
        rows = as_real_array(C, "the C of equal")
        found["C"] = as_real_array(rows[None] if rows.ndim == 1 else rows, "the C of equal", 2)
        found["d"] = _vector(d, "the d of equal")
    return found


def _pair(value: Any, name: str, form: str) -> tuple[Any, Any]:
    if value is None:
        return None, None
    is_sequence = isinstance(value, tuple | list) or np.ndim(value) > 0
    if not is_sequence or len(value) != 2:
        raise TypeError(f"{name} must be a pair, {form}")
    first, second = value
    return first, second


def _vector(value: ArrayLike, name: str) -> Array:
    return as_real_array(np.atleast_1d(as_real_array(value, name)), name, 1)
