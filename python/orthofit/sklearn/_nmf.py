"""Nonnegative factors with weights and gaps, as a transformer."""

import numpy as np

from .. import _core, nmf
from .._low_rank.weights import NO_SCORE_MODEL
from .._types import Array, Penalty
from ._factorisation import Factorisation


class WeightedNMF(Factorisation):
    """Nonnegative factors of data with gaps and weights; see `nmf`. The data may be negative.

    Parameters
    ----------
    n_components
        The rank. A component that the fit has no use for is zero.
    penalty, max_iter, tol
        The `penalty`, `max_iterations` and `tolerance` of `nmf`.
    """

    def __init__(
        self,
        n_components: int = 2,
        *,
        penalty: Penalty = "auto",
        max_iter: int = 10_000,
        tol: float = 1e-9,
    ) -> None:
        self.n_components = n_components
        self.penalty = penalty
        self.max_iter = max_iter
        self.tol = tol

    def _fit(self, D: Array, W: Array, by_row: Array) -> None:
        fit = self._factorise(nmf, D, W, self.n_components)
        self.components_ = fit.L
        self._usual_scores = np.average(fit.P, axis=0, weights=by_row)

    def _scores(self, D: Array, W: Array | None) -> Array:
        if not self._shrinks:
            return self._least_squares_scores(D, W)
        scores = self._model.transform(D, weights=W, on_failure="nan")
        return np.where(np.isnan(scores), self._usual_scores, scores)

    def _least_squares_scores(self, D: Array, W: Array | None) -> Array:
        """An empty row gets scores of zero."""
        no_scores = np.empty((0, self.n_components_))
        scores = _core.nmf_scores(
            D, no_scores, self.components_, NO_SCORE_MODEL, {"weights": W}, continue_on_failure=True
        )
        return np.nan_to_num(scores)
