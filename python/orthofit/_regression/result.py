"""A fitted regression: its predictions, intervals, table and picture."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Literal, overload

import numpy as np
from numpy.typing import ArrayLike

from .. import _core, _plots
from .._arguments import (
    Names,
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
from .._plots.canvas import plain
from .._results import Result
from .._storage import AddedFields, refusing_damage
from .._tables import Table, table_lines
from .._types import Array, FloatOrArray, IntOrArray

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False)
class RegressionResult(Result):
    """What `regress` and `polyfit` return.

    If `y` has k columns, every field but `names` has a last axis of length k, and so has every
    prediction.
    """

    coef: Array
    """An added intercept comes first. If the data leaves them open, those of least norm."""
    stderr: Array
    """NaN for a coefficient that the data does not determine."""
    sigma: FloatOrArray
    """``sqrt(rss / (count - rank))``: the deviation of an observation of weight 1."""
    r2: FloatOrArray
    """The share of the weighted variation that is explained. The variation is about the mean if
    the columns can fit a constant, and otherwise about zero."""
    rss: FloatOrArray
    """The weighted residual sum of squares."""
    rank: IntOrArray
    """Of the regressors, with the intercept."""
    count: IntOrArray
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
    # One for each group of the columns of y that have the same gaps.
    _model: "Sequence[_core.RegressionModel]" = field(repr=False)
    # y, the regressor if there is only one, and the weights
    _sample: _plots.Sample = field(default=(), repr=False)
    _y_columns: Names = field(default=(), repr=False)

    _added: ClassVar[AddedFields] = {5: {"_y_columns": ()}}

    def __setstate__(self, state: Any) -> None:
        super().__setstate__(state)
        with refusing_damage(RegressionResult):
            if isinstance(self._model, dict):
                self.__dict__["_model"] = [_model_before_format_5(self._model)]
                self.__dict__["_sample"] = self._sample[:1] + self._sample[2:]  # less its residuals

    # The extension's form of `_model`. A new result has only this, and a restored one only that.
    @cached_property
    def _fitted(self) -> "_core.FittedModels":
        with refusing_damage(RegressionResult):
            return _core.FittedModels.restored(self._model, self.coef.ndim == 2)

    # Hidden from type checkers, which would otherwise accept any attribute.
    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            """Fills some fields on first use, since each may cost more than the fit."""
            if name == "p_values":
                value = self._fitted.p_values(self.coef, self.stderr)
            elif name == "covariance":
                value = self._fitted.covariances(self.stderr)
            elif name == "_model" and "_fitted" in self.__dict__:
                return self._fitted.stored()
            else:
                raise AttributeError(f"'RegressionResult' object has no attribute {name!r}")
            self.__dict__[name] = value
            return value

        def __dir__(self) -> list[str]:
            return sorted({*super().__dir__(), "covariance", "p_values"})

    @overload
    def predict(self, X: float) -> float: ...
    @overload
    def predict(self, X: ArrayLike) -> Array: ...
    def predict(self, X: ArrayLike) -> float | Array:
        """The fitted value at each row of `X`, or for a polynomial at each entry of it."""
        if type(X) is np.ndarray and X.ndim == self._axes_of_rows:
            return self._fitted.predict(as_real_array(X, "X" if X.ndim == 2 else "t"))
        rows, shape = self._rows(X)
        return self._fitted.predict(rows).reshape(shape)[()]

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
        if type(X) is not np.ndarray:
            X, weights = paired("m,m", X=X, weights=weights)
        rows, shape = self._rows(X)
        as_choice(kind, "kind", ("prediction", "confidence"))
        weights = optional_real(weights, "weights")
        if weights is not None:
            weights = np.full(len(rows), weights) if weights.ndim == 0 else weights.reshape(-1)
        found = self._fitted.intervals(
            rows,
            level=as_number(level, "level"),
            mean=kind == "confidence",
            weights=weights,
        )
        return found["lower"].reshape(shape)[()], found["upper"].reshape(shape)[()]

    def summary(self, *, level: float = 0.95) -> str:
        """A table of the coefficients, with their errors, tests and confidence intervals.

        Several columns of `y` get a table each, under their names.
        """
        level = as_number(level, "level")
        if self.coef.ndim == 1:
            return Table(self._table((), level))
        tables = (f"{name}\n{self._table((j,), level)}" for j, name in enumerate(self._y_names()))
        return Table("\n\n".join(tables))

    def _table(self, column: tuple[int, ...], level: float) -> str:
        at: Any = (..., *column)
        coef, stderr, p_values = (values[at] for values in (self.coef, self.stderr, self.p_values))
        count, rank, sigma, r2 = (
            np.asarray(values)[column] for values in (self.count, self.rank, self.sigma, self.r2)
        )
        has_known_variance = self._fitted.has_known_variance()
        freedom = np.inf if has_known_variance else float(count - rank)
        half = stderr * _core.interval_factor(level, freedom)
        with np.errstate(divide="ignore", invalid="ignore"):
            ratios = coef / stderr
        statistic = "z" if has_known_variance else "t"
        columns = [
            ("coef", coef, 6),
            ("stderr", stderr, 4),
            (statistic, ratios, 4),
            ("p", p_values, 3),
            (f"{level:.4g} lower", coef - half, 6),
            (f"{level:.4g} upper", coef + half, 6),
        ]
        lines = table_lines(self.names, columns)
        lines.append(f"\n{count} rows, rank {rank}, sigma {sigma:.6g}, r2 {r2:.6g}")
        return "\n".join(lines)

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        kind: Literal["fit", "residual"] = "fit",
        index: int | str | None = None,
    ) -> "Axes":
        """Draw on `ax`, or on a new figure, and return the axes.

        ``"fit"`` is the curve among the points, with its 95% confidence band, and ``"residual"``
        their heights above it. With several regressors, the horizontal axis is the fitted value.
        Of several columns of `y` it shows the first, or the one at `index` or with that name.
        """
        as_choice(kind, "kind", ("fit", "residual"))
        column = self._chosen_column(index)
        if not self._sample:
            return _plots.residuals(ax, np.arange(len(self.residuals)), self.residuals, "row")
        at: Any = (..., *column)
        kept_y, *others = self._sample
        kept = (_plots.needed(kept_y)[at], *_plots.sample(self.residuals[at]), *others)
        y, residuals, *regressor = _plots.used(kept, 3)
        y_label = self._y_names()[column[0]] if column else "y"
        if regressor:
            x = regressor[0]
            names = self._regressor_names()
            label = names[0] if names else "t"  # a polynomial of degree 0 has no name for t
        else:
            x = y - residuals
            label = "fitted value"
        if kind == "residual":
            ax = _plots.residuals(ax, x, residuals, label)
            if column:
                ax.set_ylabel(plain(f"residual of {y_label}"))
            return ax
        if not regressor:
            return _plots.curve(ax, (x, y), np.positive, (label, y_label))

        def band(grid: Array) -> tuple[Array, Array]:
            lower, upper = self.interval(grid, kind="confidence")
            return lower[at], upper[at]

        return _plots.curve(ax, (x, y), lambda grid: self.predict(grid)[at], (label, y_label), band)

    def _chosen_column(self, index: int | str | None) -> tuple[int, ...]:
        """Its position along the last axis of the fields, or nothing if they have no such axis."""
        if isinstance(index, str):
            if index not in self._y_names():
                raise ValueError(f"index is {index!r}, which is no column of y")
            index = self._y_names().index(index)
        return _plots.chosen_problem(index, self.coef.shape[1:])

    def _y_names(self) -> Names:
        count = self.coef.shape[1] if self.coef.ndim == 2 else 0
        return self._y_columns or tuple(f"y{j}" for j in range(count))

    def _regressor_names(self) -> tuple[str, ...]:
        return self.names[1:] if self._fitted.adds_intercept() else self.names

    @cached_property
    def _axes_of_rows(self) -> int:
        """An array with this many has a row for each prediction as it is."""
        return 1 if self._fitted.is_polynomial() else 2

    def _rows(self, X: Any) -> tuple[Array, tuple[int, ...]]:
        """`X` with a row for each prediction, and the shape of the predictions."""
        if self._fitted.is_polynomial():
            t = as_real_array(X, "t")
            return t.reshape(-1), t.shape + self.coef.shape[1:]
        if type(X) is np.ndarray and X.ndim == 2:
            return as_real_array(X, "X"), X.shape[:1] + self.coef.shape[1:]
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
        return rows.reshape(math.prod(shape), rows.shape[-1]), shape + self.coef.shape[1:]


def _model_before_format_5(model: dict[str, Any]) -> dict[str, Any]:
    """It had one output, and before format 3 no constants."""
    added = {"constants": np.empty(0), "columns": [], "is_well_conditioned": False}
    per_output = {
        name: np.atleast_1d(model.get(name, ())) for name in ("y_scale", "deviation", "noise")
    }
    return added | model | per_output


def _named_columns(X: Any, names: tuple[str, ...]) -> Any:
    """The columns of `X` in the order of `names`, if it has labels."""
    labels = row_names(X)
    if labels:
        require_columns(labels, "X", names)
    return by_name(X, "X", names)
