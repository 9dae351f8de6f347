"""The continuation of a sum of exponentials beyond its record, with intervals."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _core, _plots
from .._arguments import as_integer, as_number
from .._results import Result, make
from .._types import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from .modes import ExponentialFit

# A picture shows this many times as much of the record as it forecasts, within these limits.
_PAST_RATIO = 3
_LEAST_PAST = 50


@dataclass(frozen=True, repr=False, eq=False)
class Forecast(Result):
    """What `ExponentialFit.forecast` returns. The steps lie along the time axis of the data."""

    t: Array
    """The times of the steps."""
    mean: Array
    """The modes, and what the last residuals foretell of the noise."""
    lower: Array
    """A future sample lies between the bounds with the probability `level`. For a complex signal,
    that holds for each of its two parts."""
    upper: Array
    """The other bound."""
    level: float
    """That probability."""
    _axis: int = field(repr=False)
    _past_times: Array = field(repr=False)
    _past: Array | None = field(repr=False)  # the end of the data, with time last

    def plot(self, ax: "Axes | None" = None, *, index: _plots.Position = None) -> "Axes":
        """Draw the forecast and its interval after the last data, and return the axes.

        Of several signals, `index` chooses one; by default the first.
        """
        parts = [np.moveaxis(part, self._axis, -1) for part in (self.mean, self.lower, self.upper)]
        at = _plots.chosen_problem(index, parts[0].shape[:-1])
        past = None if self._past is None else (self._past_times, self._past[at])
        mean, lower, upper = (part[at] for part in parts)
        return _plots.forecast(ax, self.t, mean, (lower, upper), self.level, past)


def forecast_of(fit: "ExponentialFit", steps: int, level: float) -> Forecast:
    steps = as_integer(steps, "steps")
    level = as_number(level, "level")
    if steps < 1:
        raise ValueError(f"steps is {steps}; it must be at least 1")
    if fit._has_own_weights:
        raise ValueError(
            "a forecast needs the weights of each signal, which a stack does not keep; fit the one "
            "signal to forecast it"
        )
    leading = fit._terms.shape[:-2]
    has_modes = np.ravel(np.asarray(fit.status) == 0) & np.ones(np.prod(leading, dtype=int), bool)

    def rows(array: Any, own_axes: int) -> Any:
        """One for each signal that has modes."""
        own = np.shape(array)[np.ndim(array) - own_axes :]
        return np.broadcast_to(array, leading + own).reshape(len(has_modes), *own)[has_modes]

    signals: Any = {
        "terms": rows(fit._terms, 2),
        "poles": rows(fit.poles, 1),
        "coefficients": rows(fit.noise.coefficients.astype(fit.approx.dtype), 1),
        "innovation_sigma": rows(fit.noise.innovation_sigma, 0),
        "w": None if fit._data is None else rows(fit._data, 1),
        "weights": None if fit._weights is None else rows(fit._weights, 1),
        "shared": fit.shared,
    }
    found = _core.forecast_signals(
        signals, **fit._record(), t=fit._times, are_counts=fit._are_counts, steps=steps, level=level
    )
    values = np.full((3, len(has_modes), steps), np.nan, found.dtype)
    values[:, has_modes] = found
    mean, lower, upper = (np.moveaxis(v.reshape(*leading, steps), -1, fit._axis) for v in values)
    shown = slice(-max(_PAST_RATIO * steps, _LEAST_PAST), None)
    fields = {
        "t": fit.t0 + fit.dt * (fit._length + np.arange(steps)),
        "mean": mean,
        "lower": lower,
        "upper": upper,
        "level": level,
        "_axis": fit._axis,
        "_past_times": fit.t[shown],
        "_past": None if fit._data is None else fit._data[..., shown].copy(),
    }
    return make(Forecast, fields)
