"""The pictures of results. They take plain arrays, and only a new figure imports Matplotlib."""

from .canvas import Position, chosen_problem, title_problem
from .diagnostics import convergence, poles, singular_values, tradeoff
from .fits import curve, entries, point_residuals, residuals, series
from .kept import MOST_POINTS, Sample, needed, observed, sample, shown, used, whole
from .modes import count_scale, forecast, modes, spectrum, time_scale
from .points import Points, deviations
from .shapes import ellipsoid

__all__ = [
    "MOST_POINTS",
    "Points",
    "Position",
    "Sample",
    "chosen_problem",
    "convergence",
    "count_scale",
    "curve",
    "deviations",
    "ellipsoid",
    "entries",
    "forecast",
    "modes",
    "needed",
    "observed",
    "point_residuals",
    "poles",
    "residuals",
    "sample",
    "series",
    "shown",
    "singular_values",
    "spectrum",
    "time_scale",
    "title_problem",
    "tradeoff",
    "used",
    "whole",
]
