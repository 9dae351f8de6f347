"""A fitted regression: its predictions, intervals, table and picture."""

import math
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike

from .. import _core, _plots
from .._arguments import (
    as_choice,
    as_number,
    as_real_array,
    by_name,
    column_names,
    optional_real,
    paired,
    require_columns,
    row_names,
)
from .._results import Result
from .._storage import refusing_damage
from .._types import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CELL_WIDTH = 14  # of a summary: the longest number, -1.23456e+100, and a space


class _Table(str):
    """Text that shows itself at a prompt as it prints."""

    def __repr__(self) -> str:
        return str(self)

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        """It is stored as plain text, so that a pickle names no private module."""
        return str, (str(self),)


@dataclass(frozen=True, repr=False, eq=False)
class RegressionResult(Result):
    """What `regress` and `polyfit` return."""

    coef: Array
    """An added intercept comes first. If the data leaves them open, those of least norm."""
    stderr: Array
    """NaN for a coefficient that the data does not determine."""
    sigma: float
    """``sqrt(rss / (count - rank))``: the deviation of an observation of weight 1."""
    r2: float
    """The share of the weighted variation that is explained. The variation is about the mean if
    the columns can fit a constant, and otherwise about zero."""
    rss: float
    """The weighted residual sum of squares."""
    rank: int
    """Of the regressors, with the intercept."""
    count: int
    """The number of rows that were used."""
    covariance: Array = field(repr=False)
    """Of `coef`. It is scaled by ``sigma ** 2`` unless the variance was known."""
    p_values: Array = field(repr=False)
    """Two-sided, for the hypothesis that a coefficient is zero."""
    residuals: Array = field(repr=False)
    """``y - fitted`` for every row that was given; NaN where either is missing."""
    names: tuple[str, ...] = field(repr=False)
    """Of the coefficients."""
    _labelled: bool = field(repr=False)
    _model: "_core.RegressionModel" = field(repr=False)
    # y, the residuals, the regressor if there is only one, and the weights
    _sample: _plots.Sample = field(default=(), repr=False)

    def __setstate__(self, state: Any) -> None:
        super().__setstate__(state)
        with refusing_damage(RegressionResult):  # a model before format 3 has no constants
            self.__dict__["_model"] = {"constants": np.empty(0)} | self._model

    @overload
    def predict(self, X: float) -> float: ...
    @overload
    def predict(self, X: ArrayLike) -> Array: ...
    def predict(self, X: ArrayLike) -> float | Array:
        """The fitted value at each row of `X`, or for a polynomial at each entry of it."""
        rows, shape = self._rows(X)
        return _core.regression_predict(self._model, rows).reshape(shape)[()]

    def interval(
        self,
        X: ArrayLike,
        *,
        level: float = 0.95,
        kind: Literal["prediction", "confidence"] = "prediction",
        weights: ArrayLike | None = None,
    ) -> tuple[Array, Array]:
        """The lower and upper bounds around `predict`; NaN where the data leaves the value open.

        A prediction interval is for a new observation with those `weights`, by default 1. A
        confidence interval is for the mean response.
        """
        X, weights = paired("m,m", X=X, weights=weights)
        rows, shape = self._rows(X)
        as_choice(kind, "kind", ("prediction", "confidence"))
        weights = optional_real(weights, "weights")
        if weights is not None:
            weights = np.full(len(rows), weights) if weights.ndim == 0 else weights.reshape(-1)
        found = _core.regression_intervals(
            self._model,
            rows,
            level=as_number(level, "level"),
            mean=kind == "confidence",
            weights=weights,
        )
        lower = found["centres"] - found["half_widths"]
        upper = found["centres"] + found["half_widths"]
        return lower.reshape(shape)[()], upper.reshape(shape)[()]

    def summary(self, *, level: float = 0.95) -> str:
        """A table of the coefficients, with their errors, tests and confidence intervals."""
        freedom = self._model["freedom"]
        half = self.stderr * _core.interval_factor(as_number(level, "level"), freedom)
        with np.errstate(divide="ignore", invalid="ignore"):
            ratios = self.coef / self.stderr
        statistic = "z" if freedom == np.inf else "t"
        # Under each title, the values and their significant digits.
        columns = {
            "coef": (self.coef, 6),
            "stderr": (self.stderr, 4),
            statistic: (ratios, 4),
            "p": (self.p_values, 3),
            f"{level:.4g} lower": (self.coef - half, 6),
            f"{level:.4g} upper": (self.coef + half, 6),
        }
        width = max(map(len, self.names))
        lines = [" " * width + "".join(f"{title:>{_CELL_WIDTH}}" for title in columns)]
        for j, name in enumerate(self.names):
            cells = (f"{values[j]:>{_CELL_WIDTH}.{digits}g}" for values, digits in columns.values())
            lines.append(name.ljust(width) + "".join(cells))
        lines.append(
            f"\n{self.count} rows, rank {self.rank}, sigma {self.sigma:.6g}, r2 {self.r2:.6g}"
        )
        return _Table("\n".join(lines))

    def plot(self, ax: "Axes | None" = None, *, kind: Literal["fit", "residual"] = "fit") -> "Axes":
        """Draw on `ax`, or on a new figure, and return the axes.

        ``"fit"`` is the curve among the points, with its 95% confidence band, and ``"residual"``
        their heights above it. With several regressors, the horizontal axis is the fitted value.
        """
        as_choice(kind, "kind", ("fit", "residual"))
        if not self._sample:
            return _plots.residuals(ax, np.arange(len(self.residuals)), self.residuals, "row")
        y, residuals, *regressor = _plots.used(self._sample, 3)
        if regressor:
            x = regressor[0]
            names = self._regressor_names()
            label = names[0] if names else "t"  # a polynomial of degree 0 has no name for t
        else:
            x = y - residuals
            label = "fitted value"
        if kind == "residual":
            return _plots.residuals(ax, x, residuals, label)
        if not regressor:
            return _plots.curve(ax, (x, y), np.positive, (label, "y"))
        band = partial(self.interval, kind="confidence")
        return _plots.curve(ax, (x, y), self.predict, (label, "y"), band)

    def _regressor_names(self) -> tuple[str, ...]:
        return self.names[1:] if self._model["intercept"] else self.names

    def _rows(self, X: Any) -> tuple[Array, tuple[int, ...]]:
        """`X` with a row for each prediction, and the shape of the predictions."""
        if self._model["polynomial"]:
            t = as_real_array(X, "t")
            return t.reshape(-1), t.shape
        names = self._regressor_names()
        # With one regressor, a Series is its values, and the labels are not those of columns.
        if self._labelled and (len(names) > 1 or column_names(X)):
            X = _named_columns(X, names)
        rows = as_real_array(X, "X")
        if rows.ndim < 2 and len(names) == 1:
            rows = rows[..., None]
        if rows.ndim == 0:
            raise ValueError(f"X is a number; it needs {len(names)} columns")
        shape = rows.shape[:-1]
        return rows.reshape(math.prod(shape), rows.shape[-1]), shape


def _named_columns(X: Any, names: tuple[str, ...]) -> Any:
    """The columns of `X` in the order of `names`, if it has labels."""
    labels = row_names(X)
    if labels:
        require_columns(labels, "X", names)
    return by_name(X, "X", names)
