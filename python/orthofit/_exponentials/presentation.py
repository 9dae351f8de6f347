"""The table and the pictures of one signal of an `ExponentialFit`."""

from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _plots
from .._errors import Status
from .._tables import Table, table_lines
from .._types import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from .modes import ExponentialFit

Position = tuple[int, ...]

_VALUE_DIGITS = 6
_ERROR_DIGITS = 2
# Between two uneven samples, the fit is drawn at this many times.
_POINTS_PER_STEP = 8


def _of_modes(fit: "ExponentialFit", name: str, at: Position) -> tuple[Array, Array]:
    """The values and the errors of one field, without the padding of a stack."""
    count = fit.mode_count if fit.shared else np.asarray(fit.mode_count)[at]
    values, errors = getattr(fit, name), getattr(fit.stderr, name)
    own: Any = at if values.ndim > 1 else ()
    return values[own][:count], errors[own][:count]


def summary(fit: "ExponentialFit", at: Position, is_whole: bool) -> Table:
    """With `is_whole`, it is of all the signals that share their poles, and not of one."""
    status = Status(np.asarray(fit.status)[at])
    if status != Status.OK and not is_whole:
        return Table(f"signal {list(at)} has no modes: its status is {status.name}")
    has_tones = bool(np.any(_of_modes(fit, "frequencies", at)[0] != 0))
    titles = {"lifetimes": "lifetime", "dampings": "damping"}
    if has_tones:
        titles = {"frequencies": "frequency", "dampings": "damping"}
    columns = []
    for name, title in titles.items():
        values, errors = _of_modes(fit, name, at)
        columns += [(title, values, _VALUE_DIGITS), ("±", errors, _ERROR_DIGITS)]
    if has_tones:
        columns.append(("damping ratio", _of_modes(fit, "damping_ratios", at)[0], 3))
    if is_whole:
        sizes = np.sqrt(np.nanmean(fit.amplitudes.reshape(-1, fit.amplitudes.shape[-1]) ** 2, 0))
        columns.append(("rms amplitude", sizes, _VALUE_DIGITS))
    else:
        columns += _amplitude_columns(fit, at, has_tones)

    lines = table_lines([f"mode {j}" for j in range(len(columns[0][1]))], columns)
    lines.append("")
    if not is_whole and np.asarray(fit.offset)[at] != 0:
        offset, error = np.asarray(fit.offset)[at], np.asarray(fit.stderr.offset)[at]
        lines.append(f"offset {offset:.{_VALUE_DIGITS}g} ± {error:.{_ERROR_DIGITS}g}")
    lines.append(_footer(fit, at, is_whole))
    if np.isnan(columns[1][1]).any():
        lines.append("An error of nan marks a mode that the data does not determine.")
    return Table("\n".join(lines))


def _amplitude_columns(fit: "ExponentialFit", at: Position, has_tones: bool) -> list[Any]:
    """Decays of a real signal have a sign in place of a phase."""
    amplitudes, errors = _of_modes(fit, "amplitudes", at)
    phases = _of_modes(fit, "phases", at)[0]
    if has_tones or fit.approx.dtype.kind == "c":
        last = [("phase", phases, 4)]
    else:
        amplitudes, last = amplitudes * np.cos(phases), []
    return [("amplitude", amplitudes, _VALUE_DIGITS), ("±", errors, _ERROR_DIGITS), *last]


def _footer(fit: "ExponentialFit", at: Position, is_whole: bool) -> str:
    own = () if fit.shared else at
    order, cost = np.asarray(fit.order)[own], np.asarray(fit.cost)[own]
    text = f"order {order}, {fit._length} samples"
    if fit.shared:
        text += f" in each of {np.size(fit.status)} signals"
    text += f", cost {cost:.{_VALUE_DIGITS}g}"
    if is_whole:
        return text
    if at:
        text = f"signal {list(at)}: {text}"
    sigma, lags = np.asarray(fit.noise.sigma)[at], np.asarray(fit.noise.order)[at]
    if fit._are_counts:
        scatter = "" if np.isclose(sigma, 1) else f" with {sigma**2:.3g} times their variance"
        return f"{text}, Poisson counts{scatter}"
    colour = "white" if lags == 0 else f"autoregressive of order {lags}"
    return f"{text}, noise {sigma:.4g} ({colour})"


def fit_picture(fit: "ExponentialFit", ax: "Axes | None", at: Position) -> "Axes":
    data = None if fit._data is None else fit._data[at]
    if fit._times is None:
        ax = _plots.series(ax, fit.t, fit._time_last()[at], data, ("t", "w"))
    else:
        steps = np.arange(fit._length)
        count = min(_POINTS_PER_STEP * steps[-1] + 1, max(fit._length, _plots.MOST_POINTS))
        times = np.interp(np.linspace(0, steps[-1], count), steps, fit.t)
        curve = fit._values(fit._terms[at][None], times)[0]
        ax = _plots.series(ax, times, curve, data, ("t", "w"), data_at=fit.t)
    if fit._are_counts:
        _plots.count_scale(ax, fit._time_last()[at])
    return _plots.time_scale(ax, fit.t)


def residual_picture(fit: "ExponentialFit", ax: "Axes | None", at: Position) -> "Axes":
    """Those of counts are in standard deviations, since the plain ones grow with the count."""
    approx = fit._time_last()[at]
    residual = _plots.needed(fit._data)[at] - approx
    if not fit._are_counts:
        return _plots.time_scale(_plots.residuals(ax, fit.t, residual, "t"), fit.t)
    ax = _plots.residuals(ax, fit.t, residual / np.sqrt(np.maximum(approx, 1)), "t")
    ax.set_ylabel("residual / √counts")
    return _plots.time_scale(ax, fit.t)


def spectrum_picture(
    fit: "ExponentialFit", ax: "Axes | None", at: Position, is_whole: bool
) -> "Axes":
    chosen: Any = np.asarray(fit.status) == Status.OK if is_whole else at
    baseline = np.asarray(fit.offset)[chosen][..., None]
    approx = np.atleast_2d(fit._time_last()[chosen] - baseline)
    data = None if fit._data is None else np.atleast_2d(fit._data[chosen] - baseline)
    return _plots.spectrum(ax, fit.t, approx, data, _of_modes(fit, "frequencies", at)[0])


def modes_picture(fit: "ExponentialFit", ax: "Axes | None", at: Position) -> "Axes":
    return _plots.modes(ax, _of_modes(fit, "frequencies", at), _of_modes(fit, "dampings", at))
