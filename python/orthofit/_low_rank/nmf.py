"""Nonnegative matrix factorisation."""

from dataclasses import dataclass, field
from typing import ClassVar

from numpy.typing import ArrayLike

from .. import _core
from .._arguments import (
    Names,
    as_integer,
    as_penalty,
    as_real_array,
    as_unmasked,
    column_names,
    continues_on_failure,
    paired,
)
from .._iteration import IterativeResult, iteration_options, warn_if_unfinished
from .._progress import counting_iterations
from .._results import make
from .._storage import AddedFields
from .._types import Array, Callback, OnFailure, Penalty
from .weights import NO_SCORE_MODEL, aligned_rows, entry_weights, shared_weights


@dataclass(frozen=True, repr=False, eq=False)
class NmfResult(IterativeResult):
    """What `nmf` returns: the approximation ``P @ L``."""

    P: Array
    """``(m, rank)``, nonnegative, with columns of falling norm."""
    L: Array
    """``(rank, n)``, nonnegative. Each row has unit norm, or is zero if it is not used."""
    penalty: float = 0.0
    """As it was given or estimated. It is 0 if nothing was shrunk."""
    column_weights: Array | None = field(default=None, repr=False)
    """The weights of the fit, if they were given as one row for all."""
    _columns: Names = field(default=(), repr=False)
    _score_model: Array = field(default_factory=NO_SCORE_MODEL.copy, repr=False)

    _added: ClassVar[AddedFields] = {
        4: {"penalty": 0.0, "column_weights": None, "_columns": (), "_score_model": NO_SCORE_MODEL}
    }

    @property
    def approx(self) -> Array:
        """``P @ L``, as a new array."""
        return self.P @ self.L

    def transform(
        self,
        new_rows: ArrayLike,
        *,
        weights: ArrayLike | None = None,
        on_failure: OnFailure = "raise",
    ) -> Array:
        """The nonnegative scores of one row or a matrix of them, which ``scores @ L`` estimates.

        NaN is missing. Unless the fit had ``penalty=0``, the scores are shrunk as far as the gaps
        leave them in doubt. The weights are those of the fit if all its rows shared them;
        otherwise give them here. A frame's columns are matched by name.
        """
        new_rows, weights, _ = aligned_rows(self._columns, new_rows, weights)
        rows = as_real_array(new_rows, "new_rows")
        is_one_row = rows.ndim == 1
        matrix = rows[None] if is_one_row else as_real_array(rows, "new_rows", 2)
        if weights is None and matrix.shape[1] == self.L.shape[1]:
            weights = self.column_weights
        scores = _core.nmf_scores(
            matrix,
            self.P,
            self.L,
            self._score_model,
            noise={"weights": entry_weights(weights, matrix)},
            continue_on_failure=continues_on_failure(on_failure),
        )
        return scores[0] if is_one_row else scores


def nmf(
    D: ArrayLike,
    rank: int,
    *,
    penalty: Penalty = "auto",
    weights: ArrayLike | None = None,
    init: NmfResult | tuple[ArrayLike, ArrayLike] | None = None,
    max_iterations: int | None = None,
    tolerance: float | None = None,
    callback: Callback | None = None,
    on_failure: OnFailure = "raise",
    progress: bool = False,
) -> NmfResult:
    """A local minimum of ``sum(weights * (D - P @ L) ** 2)`` over ``P >= 0`` and ``L >= 0``.

    Where entries are missing, the factors are shrunk as far as the noise leaves them in doubt.

    Parameters
    ----------
    D : (m, n)
        NaN or a masked entry is missing. Entries may be negative, as noise can make them.
    penalty
        The variance of the noise, for an entry of weight 1, which decides how far the factors are
        shrunk where entries are missing. ``"auto"`` estimates it. With 0 the fit minimises the
        cost alone, and each row and column needs `rank` observations.
    weights : broadcast to (m, n)
        1 / variance of each entry; 0 is missing.
    init
        An earlier result, or a pair ``(P, L)``. The default comes from the SVD and is not random.
    max_iterations, tolerance, callback
        It ends when ten iterations gain less than ``tolerance * cost`` (1e-9) each, or after
        `max_iterations` (10,000). A shrunk fit ends when two gain less than ``sqrt(tolerance)`` for
        each observation. ``callback(iteration, cost)`` may return True to stop.
    on_failure
        With ``"nan"``, an empty row or column gets NaN instead of raising. With ``penalty=0``, so
        does one with too few observations.
    progress
        Show the iterations and the cost with tqdm.
    """
    if isinstance(init, NmfResult):
        init = init.P, init.L
    is_pair = isinstance(init, tuple | list) and len(init) == 2
    if init is not None and not is_pair:
        raise TypeError("init must be a result of nmf, or a pair (P, L)")
    P, L = init or (None, None)
    factors = {"init[0]": P, "init[1]": L}
    D, weights, P, L = paired("mn,...mn,mr,rn", D=D, weights=weights, **factors)
    columns = column_names(D)
    D = as_real_array(D, "D", 2)
    weights = entry_weights(weights, D)
    fit = counting_iterations("nmf", _core.nmf) if progress else _core.nmf
    answer = fit(
        D,
        as_integer(rank, "rank"),
        penalty=as_penalty(penalty),
        weights=weights,
        init_P=_factor(P, "init[0]"),
        init_L=_factor(L, "init[1]"),
        continue_on_failure=continues_on_failure(on_failure),
        iteration=iteration_options(max_iterations, tolerance, callback),
    )
    result = make(
        NmfResult, {**answer, "column_weights": shared_weights(weights), "_columns": columns}
    )
    warn_if_unfinished(result, "nmf")
    return result


def _factor(value: ArrayLike | None, name: str) -> Array | None:
    return None if value is None else as_real_array(as_unmasked(value, name), name, 2)
