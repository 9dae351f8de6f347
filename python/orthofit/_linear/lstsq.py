"""Linear least squares."""

from dataclasses import dataclass, field
from typing import Any, Literal

from numpy.typing import ArrayLike

from .. import _core
from .._arguments import Array, as_array, as_number, optional_real, same_type
from .._errors import Status
from .._results import Result, make
from .._stacks import continues_on_failure, flattened, unflattened
from .arguments import one_type, optional, row_weights, stacked_problems


@dataclass(frozen=True, repr=False, eq=False)
class LstsqResult(Result):
    """What `lstsq` returns. In a stack, every field has the leading axes."""

    x: Array
    """The least-norm minimiser: ``(n,)``, or ``(n, k)`` for k right-hand sides."""
    rss: Any
    """The weighted residual sum of squares: a number, or one per right-hand side."""
    rank: Any
    """The rank of `A`; -1 for a problem of a stack that failed."""
    status: Any = field(default=Status.OK, repr=False)
    """A `Status` for each problem of a stack."""


def lstsq(
    A: ArrayLike,
    y: ArrayLike,
    *,
    weights: ArrayLike | None = None,
    weight_matrix: ArrayLike | None = None,
    cov: ArrayLike | None = None,
    rcond: float | None = None,
    on_failure: Literal["raise", "nan"] = "raise",
) -> LstsqResult:
    """Minimise ``sum(weights * abs(y - A @ x) ** 2)`` by Householder QR, at any shape and rank.

    Parameters
    ----------
    A : (..., m, n), real or complex
        Leading axes make a stack of independent problems.
    y : (..., m) or (..., m, k)
        With one axis fewer than `A` it holds vectors; with as many, k right-hand sides.
    weights : (..., m)
        One per row, 1 / variance.
    weight_matrix : (..., m, m)
        In place of `weights`: the positive semidefinite W of the cost ``rᴴ W r``.
    cov : (..., m, m)
        In place of either: the covariance of the noise, which is the inverse of W.
    rcond
        With the columns scaled to unit norm, singular values up to `rcond` times the largest
        count as zero. The default is ``(8 + min(m, n) + 2 * sqrt(max(m, n))) * eps``.
    on_failure
        With ``"nan"``, a bad problem in a stack gets NaN and a `status` instead of raising.
    """
    plain = weight_matrix is None and cov is None and on_failure == "raise"
    found = _core.lstsq_plain(A, y) if plain and weights is None and rcond is None else None
    if found is None:
        A, y = same_type(as_array(A, "A"), as_array(y, "y"))
        rcond = None if rcond is None else as_number(rcond, "rcond")
        if not (plain and A.ndim == 2 and 0 < y.ndim < 3):
            arrays = one_type(A, y, optional(weight_matrix, "weight_matrix"), optional(cov, "cov"))
            return _lstsq_general(arrays, optional_real(weights, "weights"), rcond, on_failure)
        found = _core.lstsq(A, y, optional_real(weights, "weights", 1), rcond)
    x, rss, rank = found
    return make(LstsqResult, {"x": x, "rss": rss, "rank": rank})


def _lstsq_general(
    arrays: list[Any], weights: Array | None, rcond: float | None, on_failure: str
) -> LstsqResult:
    A, y, weight_matrix, cov = arrays
    if A.ndim == 2 and 0 < y.ndim < 3 and on_failure == "raise":
        matrices = optional(weight_matrix, "weight_matrix", 2), optional(cov, "cov", 2)
        return LstsqResult(*_core.lstsq_whitened(A, y, (row_weights(weights), *matrices, rcond)))
    A, y, leading, vectors = stacked_problems(A, y)
    x, rss, rank, status = _core.lstsq_stack(
        A,
        y,
        None if weights is None else flattened(weights, "weights", leading, 1),
        rcond,
        None if weight_matrix is None else flattened(weight_matrix, "weight_matrix", leading, 2),
        None if cov is None else flattened(cov, "cov", leading, 2),
        continues_on_failure(on_failure),
        leading,
    )
    if vectors:
        x, rss = x[..., 0], rss[..., 0]
    return LstsqResult(*(unflattened(part, leading)[()] for part in (x, rss, rank, status)))
