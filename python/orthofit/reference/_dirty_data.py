"""What any weighted fit needs for dirty data: a robust loss, and a loop over groups."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._shared import Array

_HUBER_CORNER = 1.345
_TUKEY_CUTOFF = 4.685
_NORMAL_MEDIAN = 0.6744897501960817
_REWEIGHTINGS = 60  # each gains most of a digit


def reweighted(
    fit: Callable[[Array], tuple[Any, Array]], start: Array, loss: str, sigma: float | None = None
) -> SimpleNamespace:
    """The M-estimate nearest to the fit whose weights have the factors `start`.

    ``fit(factors)`` returns a fit, and its residuals times the roots of the plain weights. Without
    `sigma`, the median of those gives it at each step.
    """
    factors = start
    for _ in range(_REWEIGHTINGS):
        found, residuals = fit(factors)
        scale = np.median(abs(residuals)) / _NORMAL_MEDIAN if sigma is None else sigma
        sizes = abs(residuals) / scale
        if loss == "huber":
            factors = _HUBER_CORNER / np.maximum(sizes, _HUBER_CORNER)
        else:
            factors = np.maximum(0, 1 - (sizes / _TUKEY_CUTOFF) ** 2) ** 2
    return SimpleNamespace(
        fit=found, residuals=residuals, sigma=scale, inliers=sizes <= _TUKEY_CUTOFF
    )


def by_group(fit: Callable[..., Any], groups: ArrayLike, *rows: Array, **options: Any) -> list[Any]:
    """``fit(*rows, **options)`` on the rows of each label in turn, in the order of the labels."""
    labels = np.asarray(groups)
    return [fit(*(part[labels == g] for part in rows), **options) for g in np.unique(labels)]
