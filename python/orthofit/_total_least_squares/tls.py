"""Total least squares."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _core, _plots
from .._arguments import (
    Names,
    as_array,
    as_integers,
    by_name,
    column_names,
    continues_on_failure,
    one_type,
    paired,
    same_type,
)
from .._errors import STATUS_OK
from .._least_squares.ambiguous import warn_of_columns, warn_of_stack
from .._least_squares.arguments import stacked_problems
from .._progress import counting_problems
from .._results import Result, make
from .._stacks import flattened, unflattened, unflattened_fields
from .._types import Array, BoolOrArray, FloatOrArray, IntOrArray, OnFailure

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False)
class TlsResult(Result):
    """What `tls` returns. In a stack, every field but `exact` has the leading axes."""

    x: Array
    """``(n,)``, or ``(n, k)`` for k right-hand sides. Of several, the one of least norm."""
    cost: FloatOrArray
    """The sum of the squared corrections."""
    unique: BoolOrArray
    """Whether no other `x` has the same cost."""
    singular_values: Array
    """Of the noisy columns of ``[A y]``, once the exact ones are projected out."""
    exact: tuple[int, ...] = field(repr=False)
    """The columns of `A` that were taken as free of noise."""
    status: IntOrArray = field(default=STATUS_OK, repr=False)
    """A `Status` for each problem of a stack."""
    _columns: Names = field(default=(), repr=False)
    _y_columns: Names = field(default=(), repr=False)

    def correction(self, A: ArrayLike, y: ArrayLike) -> Array:
        """The smallest ``[Ã ỹ]`` with ``(A + Ã) @ x = y + ỹ``, for the fit's rows or any others."""
        A, y = paired("mn,m", A=A, y=y)
        A = by_name(A, "A", self._columns)
        y = by_name(y, "y", self._y_columns)
        leading = np.shape(self.cost)
        x = self.x if self.x.ndim == len(leading) + 2 else self.x[..., None]
        matrix, right, x = one_type(as_array(A, "A"), as_array(y, "y"), x)
        if matrix.ndim != x.ndim:
            raise ValueError(
                f"A has shape {matrix.shape}; it must have {x.ndim} axes, as in the fit"
            )
        stack = stacked_problems(matrix, right, leading)
        x = flattened(x, "x", leading, 2)
        return unflattened(_core.tls_correction(stack.A, stack.y, x, exact=self.exact), leading)

    def plot(self, ax: "Axes | None" = None, *, index: _plots.Position = None) -> "Axes":
        """Draw the singular values on `ax`, or on a new figure, and return the axes.

        In a stack, `index` chooses the problem; by default it is the first.
        """
        at = _plots.chosen_problem(index, np.shape(self.cost))
        kept = len(self.x[at]) - len(self.exact)
        ax = _plots.singular_values(ax, self.singular_values[at], kept)
        return _plots.title_problem(ax, at, self.status)


def exact_columns(exact: Iterable[int] | int) -> tuple[int, ...]:
    return tuple(as_integers(exact, "an entry of exact"))


def tls(
    A: ArrayLike,
    y: ArrayLike,
    *,
    exact: Iterable[int] | int = (),
    on_failure: OnFailure = "raise",
    progress: bool = False,
) -> TlsResult:
    """The `x` for which the smallest correction of both `A` and `y` gives ``A @ x = y``.

    The noise is taken to be equal in all the noisy columns, so their units matter. If no `x`
    attains the smallest correction, this raises `NoSolutionError`.

    Parameters
    ----------
    A : (..., m, n), real or complex
        Leading axes make a stack of independent problems.
    y : (..., m) or (..., m, k)
        Several right-hand sides share one correction of `A`.
    exact
        The columns of `A` that have no noise, such as one of ones.
    on_failure
        With ``"nan"``, a bad problem in a stack gets NaN and a `status` instead of raising.
    progress
        Show the progress through a stack with tqdm.
    """
    if type(y) is not np.ndarray:
        A, y = paired("mn,m", A=A, y=y)
    matrix, right = same_type(as_array(A, "A"), as_array(y, "y"))
    has_no_exact_columns = type(exact) is tuple and not exact
    columns = () if has_no_exact_columns else exact_columns(exact)

    is_one_problem = matrix.ndim == 2 and right.ndim in (1, 2)
    if is_one_problem and on_failure == "raise":
        found = _core.tls(matrix, right, exact=columns)
        if found["ambiguous"]:
            warn_of_columns("tls", "A", A, found["ambiguous"])
        fields: dict[str, Any] = {**found["answer"]}
    else:
        fields, mask = _solve_stack(matrix, right, columns, on_failure, progress)
        if mask.any():
            warn_of_stack("tls", mask)

    fields["exact"] = columns
    may_have_labels = matrix is not A or right is not y
    if may_have_labels and matrix.ndim == 2:
        fields["_columns"] = column_names(A)
        fields["_y_columns"] = column_names(y)
    return make(TlsResult, fields)


def _solve_stack(
    A: Array, y: Array, exact: tuple[int, ...], on_failure: str, progress: bool
) -> tuple[dict[str, Any], Array]:
    """The fields of the result, and a mask ``(..., n)`` of the ambiguous columns."""
    stack = stacked_problems(A, y)
    solve = _core.tls_stack
    if progress:
        solve = counting_problems("tls", solve, len(stack.A))
    found = solve(
        stack.A,
        stack.y,
        exact=exact,
        continue_on_failure=continues_on_failure(on_failure),
        shape=stack.leading,
    )
    answer = found["answer"]
    if stack.has_vectors:
        answer["x"] = answer["x"][..., 0]
    return unflattened_fields(answer, stack.leading), unflattened(found["ambiguous"], stack.leading)
