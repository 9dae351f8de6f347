"""Total least squares."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, cast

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
from .._groups import Grouping, by_row, fitted_numbers
from .._least_squares.ambiguous import warn_of_columns, warn_of_stack
from .._least_squares.arguments import grouped_problems, right_hand_sides, stacked_problems
from .._progress import counting_problems
from .._results import Result, make
from .._stacks import flattened, unflattened, unflattened_fields
from .._storage import AddedFields
from .._types import Array, BoolOrArray, FloatOrArray, IntOrArray, Labels, OnFailure, RowLabels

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
    groups: Labels | None = field(default=None, repr=False)
    """The sorted labels, if the problems are groups."""
    _columns: Names = field(default=(), repr=False)
    _y_columns: Names = field(default=(), repr=False)
    # The triangle of A if rows are to spare, and the number of its rows.
    _R: Array | None = field(default=None, repr=False)
    _rows: IntOrArray = field(default=cast(IntOrArray, 0), repr=False)

    _added: ClassVar[AddedFields] = {7: {"groups": None, "_R": None, "_rows": 0}}

    @cached_property
    def stderr(self) -> Array:
        """Of `x`, with the noise level from `cost`. NaN unless unique, with a row to spare."""
        if self._R is None:
            return np.full(self.x.shape, np.nan)
        leading = np.shape(self.cost)
        errors = _core.tls_errors(
            flattened(self._R, "R", leading, 2),
            flattened(self._x_with_columns(), "x", leading, 2),
            np.ravel(self.cost),
            np.ravel(np.where(self.unique, self._rows, 0)),
            exact=self.exact,
        )
        return errors.reshape(self.x.shape)

    def correction(
        self, A: ArrayLike, y: ArrayLike, *, groups: RowLabels | Hashable = None
    ) -> Array:
        """The smallest ``[Ã ỹ]`` with ``(A + Ã) @ x = y + ỹ``, for the fit's rows or any others.

        A fit to groups needs the `groups` of those rows.
        """
        A, y, groups = paired("mn,m,m", A=A, y=y, groups=groups)
        A = by_name(A, "A", self._columns)
        y = by_name(y, "y", self._y_columns)
        if groups is None:
            return self._correction(as_array(A, "A"), as_array(y, "y"), self._x_with_columns())
        matrix = as_array(A, "A", 2)
        right = right_hand_sides(as_array(y, "y"))
        numbers = fitted_numbers(self.groups, groups, len(matrix))
        x = by_row(self._x_with_columns(), numbers)
        # Each row is a problem of its own, with the x of its group.
        corrections = self._correction(matrix[:, None], right[:, None], x)
        return corrections[:, 0]

    def _x_with_columns(self) -> Array:
        return self.x if self.x.ndim == np.ndim(self.cost) + 2 else self.x[..., None]

    def _correction(self, A: Array, y: Array, x: Array) -> Array:
        leading = x.shape[:-2]
        matrix, right, x = one_type(A, y, x)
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
    groups: RowLabels | None = None,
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
    groups : (m,)
        A label for each row. The result is a stack with one fit for each label.
    on_failure
        With ``"nan"``, a bad problem in a stack gets NaN and a `status` instead of raising.
    progress
        Show the progress through a stack with tqdm.
    """
    if type(y) is not np.ndarray or groups is not None:
        A, y, groups = paired("mn,m,m", A=A, y=y, groups=groups)
    matrix, right = same_type(as_array(A, "A"), as_array(y, "y"))
    has_no_exact_columns = type(exact) is tuple and not exact
    columns = () if has_no_exact_columns else exact_columns(exact)

    is_one_problem = matrix.ndim == 2 and right.ndim in (1, 2)
    if is_one_problem and on_failure == "raise" and groups is None:
        found = _core.tls(matrix, right, exact=columns)
        if found["ambiguous"]:
            warn_of_columns("tls", "A", A, found["ambiguous"])
        fields: dict[str, Any] = {**found["answer"]}
    else:
        grouping = None if groups is None else Grouping.of(groups)
        fields, mask = _solve_stack(matrix, right, columns, grouping, on_failure, progress)
        if mask.any():
            warn_of_stack("tls", mask)

    fields["exact"] = columns
    may_have_labels = matrix is not A or right is not y
    if may_have_labels and matrix.ndim == 2:
        fields["_columns"] = column_names(A)
        fields["_y_columns"] = column_names(y)
    return make(TlsResult, fields)


def _solve_stack(
    A: Array,
    y: Array,
    exact: tuple[int, ...],
    grouping: Grouping | None,
    on_failure: str,
    progress: bool,
) -> tuple[dict[str, Any], Array]:
    """The fields of the result, and a mask ``(..., n)`` of the ambiguous columns."""
    stack = stacked_problems(A, y) if grouping is None else grouped_problems(A, y, grouping)
    solve = _core.tls_stack
    if progress:
        solve = counting_problems("tls", solve, len(stack.A))
    found = solve(
        stack.A,
        stack.y,
        exact=exact,
        continue_on_failure=continues_on_failure(on_failure),
        shape=stack.leading,
        **(grouping.keywords() if grouping else {}),
    )
    answer = found["answer"]
    if stack.has_vectors:
        answer["x"] = answer["x"][..., 0]
    fields = unflattened_fields(answer, stack.leading) | {"_rows": A.shape[-2]}
    if grouping:
        fields |= {"groups": grouping.labels, "_rows": grouping.rows.sizes()}
    return fields, unflattened(found["ambiguous"], stack.leading)
