"""Nonnegative matrix factorisation."""

from dataclasses import dataclass
from typing import Literal

from numpy.typing import ArrayLike

from .. import _core
from .._arguments import Array, as_integer, as_real_array, optional_real
from .._results import Callback, IterativeResult, iteration_options, make, warn_if_unfinished
from .._stacks import continues_on_failure
from .weights import entry_weights


@dataclass(frozen=True, repr=False, eq=False)
class NmfResult(IterativeResult):
    """What `nmf` returns: the approximation ``P @ L``."""

    P: Array
    """``(m, rank)``, nonnegative, with columns of falling norm."""
    L: Array
    """``(rank, n)``, nonnegative. Each row has unit norm, or is zero if it is not used."""

    @property
    def approx(self) -> Array:
        """``P @ L``, as a new array."""
        return self.P @ self.L


def nmf(
    D: ArrayLike,
    rank: int,
    *,
    weights: ArrayLike | None = None,
    init: NmfResult | tuple[ArrayLike, ArrayLike] | None = None,
    max_iterations: int | None = None,
    tolerance: float | None = None,
    callback: Callback | None = None,
    on_failure: Literal["raise", "nan"] = "raise",
) -> NmfResult:
    """A local minimum of ``sum(weights * (D - P @ L) ** 2)`` over ``P >= 0`` and ``L >= 0``.

    Parameters
    ----------
    D : (m, n)
        NaN or a masked entry is missing. Entries may be negative, as noise can make them.
    weights : broadcast to (m, n)
        1 / variance of each entry; 0 is missing.
    init
        An earlier result, or a pair ``(P, L)``. The default comes from the SVD and is not random.
    max_iterations, tolerance, callback
        It ends when ten iterations gain less than ``tolerance * cost`` (1e-9) each, or after
        `max_iterations` (10,000). ``callback(iteration, cost)`` may return True to stop.
    on_failure
        With ``"nan"``, a row or column with fewer than `rank` observations gets NaN instead of
        raising.
    """
    D = as_real_array(D, "D", 2)
    if isinstance(init, NmfResult):
        init = init.P, init.L
    if init is not None and not (isinstance(init, tuple | list) and len(init) == 2):
        raise TypeError("init must be a result of nmf, or a pair (P, L)")
    fields = _core.nmf(
        D,
        as_integer(rank, "rank"),
        entry_weights(weights, D),
        *(optional_real(factor, "init", 2) for factor in init or (None, None)),
        continues_on_failure(on_failure),
        iteration_options(max_iterations, tolerance, callback),
    )
    result = make(NmfResult, fields)
    warn_if_unfinished(result, "nmf")
    return result
