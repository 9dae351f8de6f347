"""The picture of an ellipsoid or a sphere among its points."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from .._types import Array
from .canvas import FIT_ZORDER, axes
from .points import Points, scatter

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_OUTLINE_POINTS = 721  # one for each half degree


def ellipsoid(
    ax: "Axes | None", center: Array, radii: Array, points: Points | None, names: Sequence[str]
) -> "Axes":
    """The surface ``center + radii @ v`` over unit vectors v.

    In more than two dimensions, it is the outline of the projection on the first two coordinates.
    """
    d = len(center)
    if d < 2:
        raise ValueError('a fit in one dimension has no outline; use kind="residual"')
    ax = axes(ax, *(names or ("x", "y"))[:2])
    if points is not None:
        scatter(ax, points)
    if np.isfinite(radii).all():
        # With M = radii[:2] and Mᵀ = QR, M maps the unit ball to where Rᵀ maps the unit disc.
        shadow = np.linalg.qr(radii[:2].T)[1].T
        turn = np.linspace(0, 2 * np.pi, _OUTLINE_POINTS)
        outline = center[:2, None] + shadow @ [np.cos(turn), np.sin(turn)]
        label = "fit" if d == 2 else f"outline of the fit in {d} dimensions"
        (line,) = ax.plot(*outline, label=label, zorder=FIT_ZORDER)
        ax.plot(*center[:2], "+", color=line.get_color(), markersize=10)
        ax.legend(loc="best", fontsize="small")
    ax.set_aspect("equal", adjustable="box")
    return ax
