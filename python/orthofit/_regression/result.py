"""A fitted regression: its predictions, intervals, table and picture."""

import math
from collections.abc import Hashable, Sequence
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
from .._errors import STATUS_OK
from .._groups import chosen_group, fitted_numbers, label_at, rows_in_group, title_group
from .._results import Result
from .._robust import inliers_not_stored, used_rows
from .._row_labels import NO_GROUP
from .._storage import AddedFields, refusing_damage
from .._types import Array, FloatOrArray, IntOrArray, Labels, RowLabels
from .pictures import Picture, chosen_column, draw
from .stacks import groups_first, groups_last
from .summary import summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False)
class RegressionResult(Result):
    """What `regress` and `polyfit` return.

    If `y` has k columns, the numeric fields have a last axis of length k, and so has every
    prediction. With groups, all but `residuals` and `inliers` have a first axis for them.
    """

    coef: Array
    """An added intercept comes first. If the data leaves them open, those of least norm."""
    stderr: Array
    """NaN for a coefficient that the data does not determine."""
    sigma: FloatOrArray
    """``sqrt(rss / (count - rank))``: the deviation of an observation of weight 1. With a robust
    loss it is that of an inlier, as given or estimated."""
    r2: FloatOrArray
    """The share of the weighted variation that is explained. The variation is about the mean if
    the columns can fit a constant, and otherwise about zero. A robust loss discounts outliers."""
    rss: FloatOrArray
    """The weighted residual sum of squares, with any outliers."""
    rank: IntOrArray
    """Of the regressors, with the intercept; -1 for a problem that failed."""
    count: IntOrArray
    """The number of rows that were used."""
    covariance: Array = field(repr=False)
    """Of `coef`. The classical one is scaled by ``sigma ** 2`` unless the variance was known."""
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
    stderr_kind: str = field(default="classical", repr=False)
    """Which standard errors these are, such as ``"hc3"`` or ``"clustered"``."""
    loss: str = field(default="squared", repr=False)
    """As given."""
    status: IntOrArray = field(default=STATUS_OK, repr=False)
    """A `Status` for each group and each column of `y`."""
    groups: Labels | None = field(default=None, repr=False)
    """The sorted labels, if there are groups."""
    _inliers: Array | None = field(default=None, repr=False)  # of a robust loss
    # Whether each row has a positive weight and a cluster; None if neither was given.
    _is_usable: Array | None = field(default=None, repr=False)
    _group_numbers: Array | None = field(default=None, repr=False)

    _added: ClassVar[AddedFields] = {
        5: {"_y_columns": ()},
        7: {"stderr_kind": "classical", "loss": "squared", "status": STATUS_OK}
        | dict.fromkeys(("groups", "_inliers", "_is_usable", "_group_numbers")),
    }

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
            return _core.FittedModels.restored(self._model, self.coef.ndim > 1)

    # Hidden from type checkers, which would otherwise accept any attribute.
    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            """Fills some fields on first use, since each may cost more than the fit."""
            if name == "p_values":
                flat = self._fitted.p_values(self._flat(self.coef), self._flat(self.stderr))
                value = self._by_problem(flat)
            elif name == "covariance":
                value = self._by_problem(self._fitted.covariances(self._flat(self.stderr)))
            elif name == "_model" and "_fitted" in self.__dict__:
                return self._fitted.stored()
            else:
                raise AttributeError(f"'RegressionResult' object has no attribute {name!r}")
            self.__dict__[name] = value
            return value

        def __dir__(self) -> list[str]:
            return sorted({*super().__dir__(), "covariance", "p_values"})

    @property
    def inliers(self) -> Array:
        """For each entry of `y`, whether it was used and a robust loss finds it near the fit."""
        if self._inliers is not None:
            return self._inliers
        is_used = used_rows(self.residuals.T, self._is_usable).T
        if self._is_usable is None and is_used.sum() > np.sum(self.count):
            raise inliers_not_stored()  # it had weights of 0
        return is_used

    @property
    def adjusted_r2(self) -> FloatOrArray:
        """`r2` with each sum of squares divided by its degrees of freedom."""
        return self._by_problem(self._tests["adjusted_r2"])

    @property
    def f_statistic(self) -> FloatOrArray:
        """For the hypothesis that every coefficient but the intercept is zero."""
        return self._by_problem(self._tests["f_statistic"])

    @property
    def f_p_value(self) -> FloatOrArray:
        """Of `f_statistic`."""
        return self._by_problem(self._tests["f_p_value"])

    @overload
    def predict(self, X: float, *, groups: RowLabels | Hashable = None) -> float: ...
    @overload
    def predict(self, X: ArrayLike, *, groups: RowLabels | Hashable = None) -> Array: ...
    def predict(self, X: ArrayLike, *, groups: RowLabels | Hashable = None) -> float | Array:
        """The fitted value at each row of `X`, or for a polynomial at each entry of it.

        It is NaN for a row with a missing entry. A fit to groups gives a first axis for them, or
        with `groups`, each row the value of its own.
        """
        if type(X) is np.ndarray and X.ndim == self._axes_of_rows and groups is None:
            return self._fitted.predict(as_real_array(X, "X" if X.ndim == 2 else "t"))
        if groups is not None:
            X, groups = paired("m,m", X=X, groups=groups)
        rows, leading = self._rows(X)
        values = self._fitted.predict(rows, **self._own_groups(groups, len(rows)))
        return self._shaped(values, leading, groups)

    def interval(
        self,
        X: ArrayLike,
        *,
        level: float = 0.95,
        kind: Literal["prediction", "confidence"] = "prediction",
        weights: ArrayLike | None = None,
        groups: RowLabels | Hashable = None,
    ) -> tuple[Array, Array]:
        """The lower and upper bounds around `predict`; NaN where the data leaves the value open.

        A prediction interval is for a new observation with those `weights`, by default 1. A
        confidence interval is for the mean response.
        """
        if type(X) is not np.ndarray:
            X, weights, groups = paired("m,m,m", X=X, weights=weights, groups=groups)
        rows, leading = self._rows(X)
        as_choice(kind, "kind", ("prediction", "confidence"))
        weights = optional_real(weights, "weights")
        if weights is not None:
            weights = np.full(len(rows), weights) if weights.ndim == 0 else weights.reshape(-1)
        found = self._fitted.intervals(
            rows,
            level=as_number(level, "level"),
            mean=kind == "confidence",
            weights=weights,
            **self._own_groups(groups, len(rows)),
        )
        lower = self._shaped(found["lower"], leading, groups)
        return lower, self._shaped(found["upper"], leading, groups)

    def summary(self, *, level: float = 0.95) -> str:
        """A table of the coefficients, with their errors, tests and confidence intervals.

        Each group and each column of `y` gets a table, under its name.
        """
        return summary(self, as_number(level, "level"))

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        kind: Literal["fit", "residual"] = "fit",
        index: int | str | None = None,
        group: Hashable = None,
    ) -> "Axes":
        """Draw on `ax`, or on a new figure, and return the axes.

        ``"fit"`` is the curve among the points, with its 95% confidence band, and ``"residual"``
        their heights above it. With several regressors, the horizontal axis is the fitted value.
        Of several columns of `y` it shows the first, or the one at `index` or with that name. Of
        groups it shows the first, or the one with the label `group`.
        """
        as_choice(kind, "kind", ("fit", "residual"))
        column, y_name = chosen_column(index, self._y_columns, self.residuals.shape[1:])
        position = chosen_group(self.groups, group)
        if not self._sample:
            return _plots.residuals(ax, np.arange(len(self.residuals)), self.residuals, "row")
        label = label_at(self.groups, position)
        at: Any = (..., *column)

        def curve(grid: Array) -> Array:
            return self.predict(grid, groups=label)[at]

        def band(grid: Array) -> tuple[Array, Array]:
            lower, upper = self.interval(grid, kind="confidence", groups=label)
            return lower[at], upper[at]

        x_name, *_ = *self._regressor_names(), "t"  # a polynomial of degree 0 has no name for t
        noise_levels = np.asarray(self._by_problem(self._fitted.levels()["noise"]))
        noise = noise_levels[(*position, *column)]
        is_own = rows_in_group(self._group_numbers, position)
        picture = Picture(
            self._sample, column, self.residuals, noise, (x_name, y_name), self._inliers, is_own
        )
        ax = draw(ax, kind, picture, curve, band)
        return title_group(ax, self.groups, position)

    @cached_property
    def _tests(self) -> "_core.ModelTests":
        return self._fitted.tests(np.ravel(self.r2))

    def _flat(self, coefficients: Array) -> Array:
        """An array with the shape of `coef`, as the extension has it."""
        return coefficients if self.groups is None else groups_last(coefficients)

    def _by_problem(self, values: Array) -> Any:
        """An array of the extension's, as users see it."""
        if self.groups is not None:
            return groups_first(values, len(self.groups), self.residuals.shape[1:])
        return values[()]

    def _own_groups(self, groups: Any, count: int) -> dict[str, Any]:
        """The keywords that give each of `count` rows the fit of its group."""
        if groups is None:
            return {}
        numbers = fitted_numbers(self.groups, groups, count)
        rows = _core.Groups.of(np.where(numbers < 0, NO_GROUP, numbers))
        return {"groups": rows, "k": math.prod(self.residuals.shape[1:])}

    def _shaped(self, values: Array, leading: tuple[int, ...], groups: Any) -> Any:
        """Predictions for rows that had these leading axes."""
        if self.groups is not None and groups is None:
            values = self._by_problem(values)
            leading = (len(values), *leading)
        return values.reshape(leading + self.residuals.shape[1:])[()]

    def _regressor_names(self) -> tuple[str, ...]:
        return self.names[1:] if self._fitted.adds_intercept() else self.names

    @cached_property
    def _axes_of_rows(self) -> int | None:
        """An array with this many needs no change of shape, and neither do its predictions."""
        if self.groups is not None:
            return None
        return 1 if self._fitted.is_polynomial() else 2

    def _rows(self, X: Any) -> tuple[Array, tuple[int, ...]]:
        """`X` with a row for each prediction, and the axes that those had."""
        if self._fitted.is_polynomial():
            t = as_real_array(X, "t")
            return t.reshape(-1), t.shape
        if type(X) is np.ndarray and X.ndim == 2:
            return as_real_array(X, "X"), X.shape[:1]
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
