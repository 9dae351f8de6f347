"""Low-rank approximation with weights and gaps, as transformers."""

import warnings
from collections.abc import Callable
from numbers import Integral
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn import exceptions
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_array, check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from .. import ConvergenceWarning, lra, lstsq, nmf, nnls
from .._arguments import computed
from .._low_rank.weights import entry_weights
from .._types import Array, Seed
from ._validation import checked_weights, row_weights, unmasked

Fitted = TypeVar("Fitted", bound="_Factorisation")


class _Factorisation(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """What the transformers share. Each supplies `_fit` and `_scores`."""

    n_components: int
    max_iter: int
    tol: float

    components_: Array
    """``(n_components, n_features)``, with rows of unit norm."""
    n_components_: int
    reconstruction_err_: float
    """The root of the weighted sum of squared errors on the observed entries."""
    n_iter_: int

    def fit(
        self: Fitted,
        X: ArrayLike,
        y: Any = None,
        sample_weight: ArrayLike | None = None,
        weights: ArrayLike | None = None,
    ) -> Fitted:
        """Find the components. NaN is missing, and `y` is ignored.

        `weights` are 1 / variance of each entry and broadcast to `X`. `sample_weight` multiplies
        them row by row.
        """
        X, sample_weight, weights = computed(X=X, sample_weight=sample_weight, weights=weights)
        D = self._validate(X, reset=True)
        check_scalar(self.n_components, "n_components", Integral, min_val=1)
        check_scalar(self.max_iter, "max_iter", Integral, min_val=1)
        by_entry = _weights(weights, D)
        by_row = row_weights(sample_weight, len(D))
        rows_share_weights = by_entry.strides[0] == 0  # as broadcasting leaves them
        self._feature_weights = by_entry[0].copy() if rows_share_weights else None
        W = np.where(np.isnan(D), 0.0, by_entry * by_row[:, None])

        # Any components fit a row with fewer entries, so it says nothing about them.
        used = np.count_nonzero(W, axis=1) >= self.n_components
        if used.sum() < self.n_components:
            raise ValueError(
                f"n_components={self.n_components} needs as many rows with as many observed "
                f"entries; X has {used.sum()}, with n_samples={len(D)} and n_features={D.shape[1]}"
            )
        self._fit(D[used], W[used], by_row[used])
        self.n_components_ = len(self.components_)
        self._n_features_out = self.n_components_  # for get_feature_names_out
        return self

    def transform(self, X: ArrayLike, weights: ArrayLike | None = None) -> Array:
        """The scores that best fit the observed entries of each row.

        `weights` default to those of the fit if they were one for each feature, and else to 1.
        """
        check_is_fitted(self, "components_")
        X, weights = computed(X=X, weights=weights)
        D = self._validate(X, reset=False)
        gaps = np.isnan(D)
        W = _weights(self._feature_weights if weights is None else weights, D)
        return self._scores(np.where(gaps, 0.0, D), np.where(gaps, 0.0, W))

    def fit_transform(
        self,
        X: ArrayLike,
        y: Any = None,
        sample_weight: ArrayLike | None = None,
        weights: ArrayLike | None = None,
    ) -> Array:
        """`fit`, then `transform` with the same `weights`."""
        return self.fit(X, y, sample_weight, weights).transform(X, weights)

    def inverse_transform(self, X: ArrayLike) -> Array:
        """The complete rows that the scores `X` stand for."""
        check_is_fitted(self, "components_")
        scores = check_array(unmasked(X), dtype=np.float64)
        if scores.shape[1] != self.n_components_:
            raise ValueError(f"X has {scores.shape[1]} columns; it must have {self.n_components_}")
        return scores @ self.components_ + getattr(self, "mean_", 0.0)

    def _validate(self, X: ArrayLike, *, reset: bool) -> Array:
        return validate_data(
            self, unmasked(X), dtype=np.float64, ensure_all_finite="allow-nan", reset=reset
        )

    def _factorise(self, method: Callable[..., Any], D: Array, W: Array, **options: Any) -> Any:
        """Calls `lra` or `nmf`, with scikit-learn's warning in place of theirs."""
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            fit = method(
                D,
                self.n_components,
                weights=None if (W == 1).all() else W,
                max_iterations=self.max_iter,
                tolerance=self.tol,
                **options,
            )
        if not fit.converged:
            message = f"{type(self).__name__} did not converge in max_iter={self.max_iter} steps"
            warnings.warn(message, exceptions.ConvergenceWarning, stacklevel=4)
        self.reconstruction_err_ = fit.cost**0.5
        self.n_iter_ = max(fit.iterations, 1)  # scikit-learn expects at least 1
        return fit

    def _fit(self, D: Array, W: Array, by_row: Array) -> None:
        """Sets the components. `W` weighs each entry, and includes the weights `by_row`."""
        raise NotImplementedError

    def _scores(self, D: Array, W: Array) -> Array:
        """The best scores for each row. Both `D` and its weights `W` are 0 in the gaps."""
        raise NotImplementedError

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _weights(weights: ArrayLike | None, D: Array) -> Any:
    """One weight for each entry of `D`, by broadcasting."""
    return entry_weights(checked_weights(1.0 if weights is None else weights, "weights"), D)


class WeightedPCA(_Factorisation):
    """Principal components of data with gaps and weights; see `lra`.

    A row with too few entries to determine its scores gets those of least norm.

    Parameters
    ----------
    n_components
        The rank. The mean is fitted together with the components.
    max_iter, tol
        The `max_iterations` and `tolerance` of `lra`.
    random_state
        Draws the starts, which only data with gaps or weights needs. It may be any `seed` of `lra`.
    """

    mean_: Array
    singular_values_: Array
    explained_variance_: Array
    explained_variance_ratio_: Array
    """Of the variance of the fit plus that of its errors on the observed entries."""

    def __init__(
        self,
        n_components: int = 2,
        *,
        max_iter: int = 500,
        tol: float = 1e-10,
        random_state: Seed = 0,
    ) -> None:
        self.n_components = n_components
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state

    def _fit(self, D: Array, W: Array, by_row: Array) -> None:
        # As everywhere in scikit-learn, None stands for NumPy's global state.
        seed = check_random_state(None) if self.random_state is None else self.random_state
        fit = self._factorise(lra, D, W, center=True, seed=seed)
        approx = fit.approx
        roots = np.sqrt(by_row)[:, None]
        self.mean_ = np.average(approx, axis=0, weights=by_row)
        if (by_row != 1).any():  # lra orders its axes as if all rows counted alike
            fit = lra(roots * (approx - self.mean_), self.n_components)
        self.components_ = fit.L
        self.singular_values_ = fit.singular_values

        squares = fit.singular_values**2
        total = squares.sum() + np.sum((roots * (D - approx)) ** 2, where=W > 0)
        freedom = by_row.sum() - np.average(by_row, weights=by_row)  # rows - 1, without weights
        # Where a divisor is 0, so are the squares.
        self.explained_variance_ = squares / (freedom or 1.0)
        self.explained_variance_ratio_ = squares / (total or 1.0)

    def _scores(self, D: Array, W: Array) -> Array:
        if (W == 1).all():
            return (D - self.mean_) @ self.components_.T
        axes = np.broadcast_to(self.components_.T, (*D.shape, self.n_components_))
        # An empty row has no answer in lstsq. Taken to be the mean, it gets scores of zero.
        is_empty = ~W.any(axis=1, keepdims=True)
        centred = np.where(is_empty, 0.0, D - self.mean_)
        return lstsq(axes, centred, weights=np.where(is_empty, 1.0, W), scale_columns=False).x


class WeightedNMF(_Factorisation):
    """Nonnegative factors of data with gaps and weights; see `nmf`. The data may be negative.

    Parameters
    ----------
    n_components
        The rank. A component that the fit has no use for is zero.
    max_iter, tol
        The `max_iterations` and `tolerance` of `nmf`.
    """

    def __init__(self, n_components: int = 2, *, max_iter: int = 10_000, tol: float = 1e-9) -> None:
        self.n_components = n_components
        self.max_iter = max_iter
        self.tol = tol

    def _fit(self, D: Array, W: Array, by_row: Array) -> None:
        self.components_ = self._factorise(nmf, D, W).L

    def _scores(self, D: Array, W: Array) -> Array:
        parts = self.components_.T
        if (W == 1).all():
            return nnls(parts, D.T).x.T
        pairs = zip(D, np.sqrt(W), strict=True)
        return np.array([nnls(roots[:, None] * parts, roots * row).x for row, roots in pairs])
