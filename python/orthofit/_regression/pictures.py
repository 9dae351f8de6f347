"""The pictures of a regression: its curve among the points, and its residuals."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .. import _plots
from .._arguments import Names
from .._plots.canvas import plain
from .._types import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Picture(NamedTuple):
    """What is drawn of one column of y."""

    sample: _plots.Sample
    """Of y, the regressor if there is only one, and the weights."""
    column: tuple[int, ...]
    """Its position along the last axis of y, or nothing if y has no such axis."""
    residuals: Array
    noise: float
    """The deviation of an observation of weight 1."""
    names: tuple[str, str]
    """Of the regressor and of y. The second is empty if y is a vector without a name."""
    inliers: Array | None = None
    is_own: Array | None = None
    """A mask of the rows of the group, if there are groups."""


def only_regressor(rows: Array) -> Array | None:
    """None if there are several."""
    if rows.ndim == 1:
        return rows
    return rows[:, 0] if rows.shape[1] == 1 else None


def y_names(given: Names, shape: tuple[int, ...]) -> Names:
    """Of the columns of a y that has this shape after its rows."""
    return given or (tuple(f"y{j}" for j in range(shape[0])) if shape else ("",))


def chosen_column(
    index: int | str | None, given: Names, shape: tuple[int, ...]
) -> tuple[tuple[int, ...], str]:
    """Its position and its name, as `Picture` has them."""
    names = y_names(given, shape)
    if isinstance(index, str):
        if index not in names:
            raise ValueError(f"index is {index!r}, which is no column of y")
        index = names.index(index) if shape else None
    column = _plots.chosen_problem(index, shape)
    return column, names[column[0] if column else 0]


def draw(
    ax: "Axes | None",
    kind: str,
    picture: Picture,
    curve: Callable[[Array], Array],
    band: Callable[[Array], tuple[Array, Array]] | None = None,
) -> "Axes":
    """With several regressors, the horizontal axis is the fitted value."""
    at: Any = (..., *picture.column)
    kept_y, regressor, weights = _plots.shown(picture.is_own, *picture.sample)
    inliers = None if picture.inliers is None else picture.inliers[at]
    residuals, is_inlier = _plots.shown(picture.is_own, picture.residuals[at], inliers)
    kept = (_plots.needed(kept_y)[at], residuals, regressor, weights)
    y, residuals, *only = _plots.used(kept, 3)
    x, x_name = (only[0], picture.names[0]) if only else (y - residuals, "fitted value")
    y_name = picture.names[1]
    points = _plots.Points(x, y, None, _plots.deviations(weights, picture.noise), is_inlier)
    if kind == "residual":
        ax = _plots.point_residuals(ax, points._replace(y=residuals), x_name)
        if y_name:
            ax.set_ylabel(plain(f"residual of {y_name}"))
        return ax
    if not only:
        return _plots.curve(ax, points, np.positive, (x_name, y_name or "y"))
    return _plots.curve(ax, points, curve, (x_name, y_name or "y"), band)
