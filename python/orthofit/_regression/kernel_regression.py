"""Kernel regression."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from .. import _core, _plots
from .._arguments import (
    Names,
    as_choice,
    as_real_array,
    column_names,
    optional_real,
    paired,
    series_name,
)
from .._least_squares.arguments import right_hand_sides
from .._results import Result, make
from .._types import Array, FloatOrArray
from .kernel_model import Kernel, NumberOrAuto, as_sites, kernel_options, kernel_values, unless_auto
from .pictures import Picture, chosen_column, draw, only_regressor

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False)
class KernelRegressionResult(Result):
    """What `kernel_regression` returns. If `y` has k columns, so have the residuals."""

    width: float
    """As given or chosen."""
    smoothing: float
    """As given or chosen."""
    rss: FloatOrArray
    """The weighted residual sum of squares, without the penalty."""
    residuals: Array = field(repr=False)
    """``y - predict(X)``."""
    _model: "_core.KernelModel" = field(repr=False)
    _columns: Names = field(repr=False)
    _y_columns: Names = field(repr=False)
    _sample: _plots.Sample = field(repr=False)  # y, the regressor if there is one, the weights

    def predict(self, X: ArrayLike) -> Array:
        """The fitted value at each row of `X`; NaN for a row with a missing entry."""
        values = kernel_values(self._model, X, self._columns)
        return values if self.residuals.ndim == 2 else values[..., 0][()]

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        kind: Literal["fit", "residual"] = "fit",
        index: int | str | None = None,
    ) -> "Axes":
        """Draw the fit or its residuals, as `RegressionResult.plot` does."""
        as_choice(kind, "kind", ("fit", "residual"))
        column, y_name = chosen_column(index, self._y_columns, self.residuals.shape[1:])
        at: Any = (..., *column)
        noise = np.sqrt(np.asarray(self.rss)[column] / len(self.residuals))
        names = (self._columns[0] if self._columns else "x", y_name)
        picture = Picture(self._sample, column, self.residuals, noise, names)
        return draw(ax, kind, picture, lambda grid: self.predict(grid)[at])


def kernel_regression(
    X: ArrayLike,
    y: ArrayLike,
    *,
    kernel: Kernel = "gaussian",
    width: NumberOrAuto = "auto",
    smoothing: NumberOrAuto = "auto",
    degree: int | None = None,
    weights: ArrayLike | None = None,
) -> KernelRegressionResult:
    """Fit a smooth function ``f = c + sum(a[i] * k(·, X[i]))`` of any number of columns.

    It minimises ``sum(weights * (y - f(X)) ** 2) + smoothing * a @ K @ a``, in O(m³) time and O(m²)
    memory. The kernel has one width for all the columns, so give them comparable units.

    Parameters
    ----------
    X : (m, d) or (m,)
    y : (m,) or (m, k)
        Several columns share the width and the smoothing.
    kernel
        ``"gaussian"`` is ``exp(-r ** 2 / (2 * width ** 2))`` at the distance r. ``"polynomial"`` is
        ``(1 + x @ z / width ** 2) ** degree``, and with ``width="auto"`` the columns are centred.
    width, smoothing
        ``"auto"`` chooses them by the errors on rows that are left out one at a time.
    degree
        Of the polynomial kernel; by default 3.
    weights : (m,)
        One per row, 1 / variance.
    """
    X, y, weights = paired("mn,m,m", X=X, y=y, weights=weights)
    rows = as_sites(X)
    values = right_hand_sides(as_real_array(y, "y"))
    weights = optional_real(weights, "weights", 1)
    found = _core.kernel_regression(
        rows,
        values,
        **kernel_options(kernel, width, degree),
        smoothing=unless_auto(smoothing, "smoothing"),
        weights=weights,
    )
    kept = {
        "_columns": column_names(X) or series_name(X),
        "_y_columns": column_names(y) or series_name(y),
        "_sample": _plots.sample(values, only_regressor(rows), weights),
    }
    return make(KernelRegressionResult, {**found, **kept})
