"""The points of a sample, with their error bars and their outliers."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._types import Array
from .canvas import DATA_GREY, FIT_ZORDER, GUIDE_GREY
from .kept import MOST_POINTS

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The more dots there are, the smaller they are drawn. The limits are chosen by eye.
_MOST_LARGE_DOTS = 100
_MOST_MEDIUM_DOTS = 1000
# More error bars than this would merge into a smear, and are left out.
_MOST_ERROR_BARS = 500
_OUTLIER_COLOUR = "C3"


class Points(NamedTuple):
    """A point with a NaN is not drawn."""

    x: Array
    y: Array
    x_errors: Array | None = None
    y_errors: Array | None = None
    inliers: Array | None = None


def deviations(weights: Array | None, noise: float = 1) -> Array | None:
    """The error bars for these weights, where one of 1 has this much noise."""
    if weights is None or not np.isfinite(noise):
        return None
    return noise / np.sqrt(np.where(weights > 0, weights, np.nan))


def scatter(ax: "Axes", points: Points) -> None:
    """The label says so if the points may have been thinned."""
    count = len(points.x)
    label = f"data ({MOST_POINTS:,} rows)" if count == MOST_POINTS else "data"
    ax.plot(points.x, points.y, color=DATA_GREY, label=label, **dot_style(count))
    mark(ax, points)


def mark(ax: "Axes", points: Points) -> bool:
    """Adds the bars and crosses to dots that are there. Returns whether any is an outlier."""
    is_drawn = np.isfinite(points.x + points.y)
    x, y = points.x[is_drawn], points.y[is_drawn]
    x_errors, y_errors = (
        None if errors is None else np.broadcast_to(errors, is_drawn.shape)[is_drawn]
        for errors in (points.x_errors, points.y_errors)
    )
    has_errors = x_errors is not None or y_errors is not None
    if has_errors and 0 < len(x) <= _MOST_ERROR_BARS:
        ax.errorbar(
            x, y, y_errors, x_errors, fmt="none", ecolor=GUIDE_GREY, elinewidth=0.8, zorder=1
        )
    if points.inliers is None or points.inliers[is_drawn].all():
        return False
    is_outlier = ~points.inliers[is_drawn]
    style = dot_style(len(x))
    style.update(marker="x", color=_OUTLIER_COLOUR, zorder=FIT_ZORDER)
    ax.plot(x[is_outlier], y[is_outlier], label="outliers", **style)
    return True


def dot_style(count: int) -> dict[str, Any]:
    if count <= _MOST_LARGE_DOTS:
        size = 6.0
    elif count <= _MOST_MEDIUM_DOTS:
        size = 3.5
    else:
        size = 2.0
    return {"linestyle": "none", "marker": ".", "markersize": size, "alpha": 0.8}
