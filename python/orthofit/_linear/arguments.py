"""The arguments that the linear models share."""

from typing import Any

from numpy.typing import ArrayLike

from .._arguments import COMPLEX, Array, as_array, as_choice, as_number, optional_real
from .._stacks import Shape, flattened


def right_hand_sides(y: Array, name: str = "y") -> Array:
    if not 0 < y.ndim < 3:
        raise ValueError(f"{name} has shape {y.shape}; it must be (m,) or (m, k)")
    return y


def one_type(*arrays: Array | None) -> list[Any]:
    """All complex if any is."""
    for array in arrays:
        if array is not None and array.itemsize != 8:
            return [None if a is None else a.astype(COMPLEX, copy=False) for a in arrays]
    return list(arrays)


def optional(value: ArrayLike | None, name: str, axes: int | None = None) -> Array | None:
    return None if value is None else as_array(value, name, axes)


def problem(A: ArrayLike, y: ArrayLike, *others: Array | None) -> list[Any]:
    """A matrix, its right-hand sides and any other arrays, all of one type."""
    return one_type(as_array(A, "A", 2), right_hand_sides(as_array(y, "y")), *others)


def stacked_problems(
    A: Array, y: Array, leading: Shape | None = None
) -> tuple[Array, Array, Shape, bool]:
    """`A` and `y` with three axes each, the caller's leading axes, and whether `y` held vectors."""
    if A.ndim < 2:
        raise ValueError(f"A has shape {A.shape}; it must be (m, n), or (..., m, n) for a stack")
    if y.ndim not in (A.ndim - 1, A.ndim):
        raise ValueError(
            f"y has shape {y.shape} and A {A.shape}; y must have one axis fewer than A "
            "(vectors) or as many (several right-hand sides)"
        )
    vectors = y.ndim < A.ndim
    Y = y[..., None] if vectors else y
    if leading is None:
        leading = tuple(b if a == 1 else a for a, b in zip(A.shape[:-2], Y.shape, strict=False))
    return flattened(A, "A", leading, 2), flattened(Y, "y", leading, 2), leading, vectors


def optional_number(value: float | None, name: str) -> float | None:
    return None if value is None else as_number(value, name)


def row_weights(weights: ArrayLike | None) -> Array | None:
    return optional_real(weights, "weights", 1)


def drops_missing(missing: str) -> bool:
    return bool(as_choice(missing, "missing", ("raise", "drop")))
