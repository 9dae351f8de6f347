"""Linear least squares."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._arguments import (
    SINGLE,
    as_array,
    as_number,
    as_real_array,
    computed,
    continues_on_failure,
    one_type,
    optional_array,
    optional_real,
    paired,
    same_type,
)
from .._errors import STATUS_OK
from .._groups import Grouping
from .._progress import counting_problems
from .._results import Result, make
from .._stacks import optional_flattened, unflattened, unflattened_fields
from .._storage import AddedFields
from .._types import Array, FloatOrArray, IntOrArray, Labels, OnFailure, RowLabels
from .ambiguous import warn_of_columns, warn_of_stack
from .arguments import grouped_problems, noise_matrices, stacked_problems
from .constraints import Bounds, Equalities, constraints


@dataclass(frozen=True, repr=False, eq=False)
class LstsqResult(Result):
    """What `lstsq` returns. In a stack, every field has the leading axes."""

    x: Array
    """The least-norm minimiser: ``(n,)``, or ``(n, k)`` for k right-hand sides."""
    rss: FloatOrArray
    """The weighted residual sum of squares: a number, or one per right-hand side."""
    rank: IntOrArray
    """The rank of `A`; -1 for a problem of a stack that failed."""
    status: IntOrArray = field(default=STATUS_OK, repr=False)
    """A `Status` for each problem of a stack."""
    groups: Labels | None = field(default=None, repr=False)
    """The sorted labels, if the problems are groups."""

    _added: ClassVar[AddedFields] = {7: {"groups": None}}


def lstsq(
    A: ArrayLike,
    y: ArrayLike,
    *,
    weights: ArrayLike | None = None,
    weight_matrix: ArrayLike | None = None,
    cov: ArrayLike | None = None,
    rcond: float | None = None,
    scale_columns: bool = True,
    bounds: Bounds | None = None,
    equal: Equalities | None = None,
    groups: RowLabels | None = None,
    on_failure: OnFailure = "raise",
    progress: bool = False,
) -> LstsqResult:
    """Minimise ``sum(weights * abs(y - A @ x) ** 2)`` by Householder QR, at any shape and rank.

    Parameters
    ----------
    A : (..., m, n), real or complex
        Leading axes make a stack of independent problems.
    y : (..., m) or (..., m, k)
        With one axis fewer than `A` it holds vectors; with as many, k right-hand sides.
    weights : (..., m)
        One per row, 1 / variance. If none is positive, the problem has no answer.
    weight_matrix : (..., m, m)
        In place of `weights`: the positive semidefinite W of the cost ``rᴴ W r``.
    cov : (..., m, m)
        In place of either: the covariance of the noise, which is the inverse of W.
    rcond
        Singular values up to `rcond` times the largest count as zero. The default is
        ``(8 + min(m, n) + 2 * sqrt(max(m, n))) * eps``, and without `scale_columns` at least
        NumPy's ``max(m, n) * eps``.
    scale_columns
        Decide the rank with the columns scaled to unit norm, so that their units do not matter.
        A column that may be only rounding error then draws an `AmbiguousColumnWarning`. With
        ``False`` the rank is decided on the columns as given, as NumPy does.
    bounds
        ``(lower, upper)``, for real data. Each is None, a number or ``(n,)``, and may be infinite.
    equal
        ``(C, d)`` asks that ``C @ x = d``. Constraints that conflict raise `NoSolutionError`.
    groups : (m,)
        A label for each row. The result is a stack with one fit for each label.
    on_failure
        With ``"nan"``, a bad problem in a stack gets NaN and a `status` instead of raising.
    progress
        Show the progress through a stack with tqdm.
    """
    has_noise_matrix = weight_matrix is not None or cov is not None
    has_constraints = bounds is not None or equal is not None
    is_plain_problem = not has_noise_matrix and not has_constraints and groups is None
    has_defaults = is_plain_problem and rcond is None and scale_columns and on_failure == "raise"
    if has_defaults:
        quick: LstsqResult | None = _core.lstsq_shortcut(A, y, weights, LstsqResult)
        if quick is not None:
            return quick

    if has_constraints:
        noise = {"weights": weights, "weight_matrix": weight_matrix, "cov": cov}
        A, y, groups, bounds, equal, weights, weight_matrix, cov = computed(
            A=A, y=y, groups=groups, bounds=bounds, equal=equal, **noise
        )
    if type(A) is not np.ndarray or type(y) is not np.ndarray:
        noise = {"weights": weights, "weight_matrix": weight_matrix, "cov": cov}
        A, y, groups, weights, weight_matrix, cov = paired(
            "mn,mk,m,m,mm,mm", A=A, y=y, groups=groups, **noise
        )
    matrix = as_array(A, "A", keeps_single=True)
    right = as_array(y, "y", keeps_single=True)
    if has_defaults and matrix is not A:
        quick = _core.lstsq_shortcut(matrix, right, weights, LstsqResult)
        if quick is not None:
            return quick
    if has_constraints:
        matrix, right = as_real_array(matrix, "A"), as_real_array(right, "y")
    matrix, right = same_type(matrix, right)
    if rcond is not None:
        rcond = as_number(rcond, "rcond")

    is_one_problem = matrix.ndim == 2 and right.ndim in (1, 2)
    if not is_plain_problem:
        matrix, right = as_array(matrix, "A"), as_array(right, "y")
    limits = constraints(A, bounds, equal) if has_constraints else None
    if not is_one_problem or on_failure != "raise" or groups is not None:
        result, mask = _solve_stack(
            matrix,
            right,
            weights=weights,
            weight_matrix=weight_matrix,
            cov=cov,
            rcond=rcond,
            scale_columns=bool(scale_columns),
            limits=limits,
            grouping=None if groups is None else Grouping.of(groups),
            on_failure=on_failure,
            progress=progress,
        )
        if np.count_nonzero(mask):
            warn_of_stack("lstsq", mask)
        return result

    W, C = None, None
    if has_noise_matrix:
        matrix, right, W, C = one_type(matrix, right, *noise_matrices(weight_matrix, cov))
    solve: Any = _core.lstsq
    if SINGLE in (matrix.dtype, right.dtype):
        solve = partial(_core.lstsq_single, several=right.ndim == 2)
    found = solve(
        matrix,
        right,
        weights=optional_real(weights, "weights", 1),
        weight_matrix=W,
        cov=C,
        rcond=rcond,
        scale_columns=bool(scale_columns),
        constraints=limits,
    )
    if found["ambiguous"]:
        warn_of_columns("lstsq", "A", A, found["ambiguous"])
    return make(LstsqResult, found["answer"])


def _solve_stack(
    A: Array,
    y: Array,
    *,
    weights: ArrayLike | None,
    weight_matrix: ArrayLike | None,
    cov: ArrayLike | None,
    rcond: float | None,
    scale_columns: bool,
    limits: "_core.LinearConstraints | None",
    grouping: Grouping | None,
    on_failure: str,
    progress: bool,
) -> tuple[LstsqResult, Array]:
    """The result, and a mask ``(..., n)`` of the ambiguous columns."""
    A, y, W, C = one_type(
        A, y, optional_array(weight_matrix, "weight_matrix"), optional_array(cov, "cov")
    )
    weights = optional_real(weights, "weights")
    stack = stacked_problems(A, y) if grouping is None else grouped_problems(A, y, grouping)
    solve = _core.lstsq_stack
    if progress:
        solve = counting_problems("lstsq", solve, len(stack.A))
    found = solve(
        stack.A,
        stack.y,
        weights=optional_flattened(weights, "weights", stack.leading, 1),
        weight_matrix=optional_flattened(W, "weight_matrix", stack.leading, 2),
        cov=optional_flattened(C, "cov", stack.leading, 2),
        rcond=rcond,
        scale_columns=scale_columns,
        continue_on_failure=continues_on_failure(on_failure),
        shape=stack.leading,
        constraints=limits,
        **(grouping.keywords() if grouping else {}),
    )
    answer = found["answer"]
    if stack.has_vectors:
        answer["x"] = answer["x"][..., 0]
        answer["rss"] = answer["rss"][..., 0]
    fields = unflattened_fields(answer, stack.leading)
    if grouping:
        fields["groups"] = grouping.labels
    return make(LstsqResult, fields), unflattened(found["ambiguous"], stack.leading)
