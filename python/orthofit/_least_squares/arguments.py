"""The arguments that the linear models share."""

from typing import Any, NamedTuple

from numpy.typing import ArrayLike

from .._arguments import as_array, one_type, optional_array
from .._groups import Grouping
from .._stacks import flattened
from .._types import Array, Shape


def right_hand_sides(y: Array, name: str = "y") -> Array:
    """`y`, which must be a vector or a matrix."""
    if y.ndim not in (1, 2):
        raise ValueError(f"{name} has shape {y.shape}; it must be (m,) or (m, k)")
    return y


def noise_matrices(W: ArrayLike | None, cov: ArrayLike | None) -> tuple[Array | None, Array | None]:
    return optional_array(W, "weight_matrix", 2), optional_array(cov, "cov", 2)


def problem(A: ArrayLike, y: ArrayLike, *others: Array | None) -> list[Any]:
    """A matrix, its right-hand sides and any other arrays, all of one type."""
    return one_type(as_array(A, "A", 2), right_hand_sides(as_array(y, "y")), *others)


class StackedProblems(NamedTuple):
    A: Array  # (count, m, n)
    y: Array  # (count, m, k)
    leading: Shape  # the caller's leading axes, whose product is count
    has_vectors: bool  # whether the caller's y lacked the axis of length k


def stacked_problems(A: Array, y: Array, leading: Shape | None = None) -> StackedProblems:
    """`A` and `y` broadcast over the `leading` axes, by default over those of each other."""
    if A.ndim < 2:
        raise ValueError(f"A has shape {A.shape}; it must be (m, n), or (..., m, n) for a stack")
    if y.ndim not in (A.ndim - 1, A.ndim):
        raise ValueError(
            f"y has shape {y.shape} and A {A.shape}; y must have one axis fewer than A "
            "(vectors) or as many (several right-hand sides)"
        )
    has_vectors = y.ndim < A.ndim
    if has_vectors:
        y = y[..., None]
    if leading is None:
        sizes = zip(A.shape[:-2], y.shape, strict=False)
        leading = tuple(of_y if of_A == 1 else of_A for of_A, of_y in sizes)
    A = flattened(A, "A", leading, 2)
    y = flattened(y, "y", leading, 2)
    return StackedProblems(A, y, leading, has_vectors)


def grouped_problems(A: Array, y: Array, grouping: Grouping) -> StackedProblems:
    """Each problem has all the rows, of which the extension takes those of its group."""
    if A.ndim != 2:
        raise ValueError(f"A has shape {A.shape}; with groups it must be (m, n)")
    return stacked_problems(A[None], right_hand_sides(y)[None], grouping.labels.shape)
