"""What all pictures share: the axes, text, scales, and the choice of one problem of a stack."""

from typing import TYPE_CHECKING, Any

import numpy as np

from .._arguments import as_integer
from .._errors import Status
from .._types import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Position = int | tuple[int, ...] | None
"""Which problem of a stack to show."""

DATA_GREY = "0.45"
GUIDE_GREY = "0.6"
FIT_ZORDER = 3
"""Above the data, since Matplotlib puts lines and markers at 2."""

# A scale is logarithmic if the largest value is more than this many times the smallest.
_LOG_SCALE_RATIO = 100


def axes(ax: "Axes | None", x_label: str, y_label: str) -> "Axes":
    """The given axes, or those of a new figure, with these labels."""
    if ax is None:
        try:
            import matplotlib.pyplot as plt
        except ImportError as error:
            raise ImportError("plot() needs Matplotlib: pip install matplotlib") from error
        ax = plt.subplots(layout="constrained")[1]
    elif not hasattr(ax, "set_xlabel"):
        raise TypeError(f"ax is {type(ax).__name__}; it must be one Matplotlib Axes")
    ax.set_xlabel(plain(x_label))
    ax.set_ylabel(plain(y_label))
    return ax


def plain(text: str) -> str:
    """`text` as Matplotlib shows it literally, and not as mathematics."""
    return text.replace("$", r"\$")


def scale(values: Array) -> str:
    """Logarithmic for values that span decades, unless that would hide one that is not positive."""
    finite = values[np.isfinite(values)]
    spans_decades = finite.size > 0 and 0 < finite.min() < finite.max() / _LOG_SCALE_RATIO
    return "log" if spans_decades else "linear"


def count_along_x(ax: "Axes") -> None:
    """Puts the ticks of the horizontal axis at whole numbers."""
    ax.locator_params("x", integer=True, min_n_ticks=1)


def chosen_problem(index: Position, leading: tuple[int, ...]) -> tuple[int, ...]:
    """`index` as one integer for each leading axis. By default it is the first problem."""
    if index is None:
        given: Any = (0,) * len(leading)
    else:
        given = index if np.iterable(index) else (index,)
    entries = [as_integer(entry, "index") for entry in given]
    if entries and not leading:
        raise ValueError(f"index is {index}, but this result is of one problem")
    is_in_stack = len(entries) == len(leading) and all(
        -size <= i < size for i, size in zip(entries, leading, strict=True)
    )
    if not is_in_stack:
        raise ValueError(f"index is {index}, which is no problem of a stack of shape {leading}")
    return tuple(i % size for i, size in zip(entries, leading, strict=True))


def title_problem(
    ax: "Axes", position: tuple[int, ...], status: Array | int, noun: str = "problem"
) -> "Axes":
    """Says which problem of a stack is shown."""
    if position:
        title = f"{noun} {list(position)}"
        if np.asarray(status)[position] == Status.NOTHING_FOUND:
            title += ", in which nothing was found"
        elif np.asarray(status)[position] != Status.OK:
            title += ", which has no answer"
        ax.set_title(title)
    return ax
