"""Pictures of a fit beside its data, and of what is left between them."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .._types import Array
from .canvas import DATA_GREY, FIT_ZORDER, GUIDE_GREY, axes, plain
from .kept import MOST_POINTS
from .points import Points, dot_style, mark, scatter

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CURVE_POINTS = 400  # enough for a curve to look smooth
# A legend with more entries than this would hide the data, and is left out.
_MOST_LEGEND_ENTRIES = 12
# Matplotlib's search for the best place for a legend is slow among more points than this.
_MOST_POINTS_SEARCHED = 5 * MOST_POINTS


def series(
    ax: "Axes | None",
    t: Array,
    fit: Array,
    data: Array | None,
    labels: tuple[str, str],
    names: Sequence[str] = (),
    data_at: Array | None = None,
) -> "Axes":
    """A line for each channel of `fit`, over dots for any `data`, which may have other times."""
    ax = axes(ax, *labels)
    channels = channels_of(fit, names)
    for j, (name, values) in enumerate(channels):
        (line,) = ax.plot(t, values, linewidth=1.2, label=f"fit{name}", zorder=FIT_ZORDER)
        if data is not None:
            colour = DATA_GREY if len(channels) == 1 else line.get_color()
            dots = channels_of(data, names)[j][1]
            times = t if data_at is None else data_at
            ax.plot(times, dots, color=colour, label=f"data{name}", **dot_style(len(times)))
    _legend(ax)
    return ax


def residuals(
    ax: "Axes | None", x: Array, values: Array, x_label: str, names: Sequence[str] = ()
) -> "Axes":
    """Dots for each channel of `values`, around a line at zero."""
    ax = axes(ax, x_label, "residual")
    ax.axhline(0, color=GUIDE_GREY, linewidth=1)
    channels = channels_of(values, names)
    for name, channel in channels:
        ax.plot(x, channel, label=f"residual{name}", **dot_style(len(x)))
    if len(channels) > 1:
        _legend(ax)
    return ax


def point_residuals(ax: "Axes | None", points: Points, x_label: str) -> "Axes":
    """`residuals` for one channel, with its error bars and outliers."""
    ax = residuals(ax, points.x, points.y, x_label)
    has_outliers = mark(ax, points)
    if has_outliers:
        _legend(ax)
    return ax


def entries(ax: "Axes | None", matrix: Array) -> "Axes":
    """The matrix as an image."""
    ax = axes(ax, "column", "row")
    ax.imshow(matrix, aspect="auto")
    return ax


def curve(
    ax: "Axes | None",
    points: Points | None,
    model: Callable[[Array], Array],
    labels: tuple[str, str],
    bounds: Callable[[Array], tuple[Array, Array]] | None = None,
) -> "Axes":
    """`model` across the `points`, or without any, across the axes' present limits.

    `bounds` gives the lower and upper ends of a confidence band.
    """
    ax = axes(ax, *labels)
    shown_x = np.empty(0)
    if points is not None:
        scatter(ax, points)
        shown_x = points.x[np.isfinite(points.x + points.y)]
    left, right = (shown_x.min(), shown_x.max()) if shown_x.size else ax.get_xlim()
    grid = np.linspace(left, right, _CURVE_POINTS)
    (line,) = ax.plot(grid, model(grid), label="fit", zorder=FIT_ZORDER)
    if bounds is not None:
        band = bounds(grid)
        if np.isfinite(band).any():
            style: dict[str, Any] = {"color": line.get_color(), "alpha": 0.2, "linewidth": 0}
            ax.fill_between(grid, *band, label="95% confidence", **style)
    _legend(ax)
    return ax


def channels_of(values: Array, names: Sequence[str]) -> list[tuple[str, Array]]:
    """The real vectors to draw, each after the suffix for its label.

    A name comes last in a label, because Matplotlib hides labels that start with an underscore.
    """
    if values.dtype.kind == "c":
        imaginary = np.where(np.isnan(values), np.nan, values.imag)
        return [(", real part", values.real), (", imaginary part", imaginary)]
    if values.ndim == 1:
        return [("", values)]
    return [(f", {plain(name)}", column) for name, column in zip(names, values.T, strict=True)]


def _legend(ax: "Axes") -> None:
    lines = ax.get_lines()
    if len(lines) > _MOST_LEGEND_ENTRIES:
        return
    is_crowded = sum(np.size(line.get_xdata()) for line in lines) > _MOST_POINTS_SEARCHED
    ax.legend(loc="upper right" if is_crowded else "best", fontsize="small")
