"""Pictures of the modes of a signal, of its spectrum and of its forecast."""

from typing import TYPE_CHECKING, Any

import numpy as np

from .._types import Array
from .canvas import DATA_GREY, FIT_ZORDER, GUIDE_GREY, axes
from .fits import channels_of
from .points import dot_style

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# A spectrum has this many frequencies in each resolution cell. That of uneven samples is a plain
# sum, and has at most _MOST_FREQUENCIES.
_OVERSAMPLING = 4
_MOST_FREQUENCIES = 2000
# It is shown up to this many times the highest frequency of a mode, and down to a quarter of this
# quantile of the lowest curve, but over at most this many decades.
_FREQUENCY_MARGIN = 3
_LOW_QUANTILE = 0.05
_DECADES = 8
# Steps count as even up to this ratio, and call for a logarithmic axis from the second on.
_EVEN_RATIO = 1.01
_LOG_STEP_RATIO = 30
_BAR_ERRORS = 2  # the standard errors on each side of a mode


def modes(
    ax: "Axes | None", frequencies: tuple[Array, Array], dampings: tuple[Array, Array]
) -> "Axes":
    """Each argument has the values and their standard errors. A mode without errors is hollow."""
    ax = axes(ax, "frequency", "damping")
    ax.axhline(0, color=GUIDE_GREY, linewidth=1)
    (x, x_errors), (y, y_errors) = frequencies, dampings
    known = np.isfinite(x_errors)
    if known.any():
        yerr, xerr = (_BAR_ERRORS * np.nan_to_num(each[known]) for each in (y_errors, x_errors))
        label = f"modes, ± {_BAR_ERRORS} standard errors"
        ax.errorbar(x[known], y[known], yerr, xerr, fmt="o", color="C0", capsize=3, label=label)
    if not known.all():
        ax.plot(x[~known], y[~known], "o", color="C0", fillstyle="none", label="not determined")
    for j, point in enumerate(zip(x, y, strict=True)):
        ax.annotate(str(j), point, xytext=(6, 6), textcoords="offset points", size="small")
    ax.margins(0.1)
    if len(x):
        ax.legend(fontsize="small")
    return ax


def spectrum(ax: "Axes | None", t: Array, fit: Array, data: Array | None, marks: Array) -> "Axes":
    """The rows of `fit` and `data` are signals, whose power is averaged. Lines mark frequencies."""
    ax = axes(ax, "frequency", "amplitude")
    curves: dict[str, tuple[Array, dict[str, Any]]] = {}
    if data is not None:
        fit = np.where(np.isnan(data), np.nan, fit)  # so that both have the side lobes of the gaps
        curves["data"] = data, {"color": DATA_GREY, "linewidth": 1}
        curves["residual"] = data - fit, {"color": "C1", "linewidth": 0.7, "alpha": 0.8}
    curves["fit"] = fit, {"color": "C0", "linewidth": 1.2, "zorder": FIT_ZORDER}
    highest = abs(marks).max(initial=0)
    peak, floor = 0.0, np.inf
    for label, (signals, style) in curves.items():
        frequencies, amplitudes = _amplitude_spectrum(t, np.nan_to_num(signals), highest)
        shown = abs(frequencies) <= (_FREQUENCY_MARGIN * highest or np.inf)
        ax.plot(frequencies[shown], amplitudes[shown], label=label, **style)
        peak = max(peak, amplitudes.max())
        floor = min(floor, np.quantile(amplitudes[shown], _LOW_QUANTILE) / 4)
    for frequency in marks:
        ax.axvline(frequency, color=GUIDE_GREY, linewidth=0.6, linestyle=":", zorder=1)
    if peak > 0:
        ax.set_yscale("log")
        ax.set_ylim(max(floor, peak / 10**_DECADES), 4 * peak)
    ax.legend(loc="upper right", fontsize="small", ncols=len(curves))
    return ax


def _amplitude_spectrum(t: Array, signals: Array, highest: float) -> tuple[Array, Array]:
    """Scaled so that a steady tone shows its amplitude. It reaches beyond the `highest` mode."""
    is_complex = signals.dtype.kind == "c"
    steps = np.diff(t)
    count = _OVERSAMPLING * len(t)
    if steps.max() <= _EVEN_RATIO * steps.min():
        frequencies = np.fft.fftshift(np.fft.fftfreq(count, steps.mean()))
        values = np.fft.fftshift(np.fft.fft(signals, count), -1) / len(t)
    else:
        reach = max(0.5 / steps.mean(), 1.25 * highest)
        frequencies = np.linspace(-reach * is_complex, reach, min(count, _MOST_FREQUENCIES))
        # Crowded early samples would stand for the whole record.
        shares = np.gradient(t) / (t[-1] - t[0]) if _spreads_out(t) else 1 / len(t)
        waves = (shares * np.exp(-2j * np.pi * f * (t - t[0])) for f in frequencies)
        values = np.transpose([signals @ wave for wave in waves])
    amplitudes = np.sqrt(np.mean(abs(values) ** 2, axis=0))
    if is_complex:
        return frequencies, amplitudes
    return frequencies[frequencies >= 0], 2 * amplitudes[frequencies >= 0]


def forecast(
    ax: "Axes | None",
    t: Array,
    mean: Array,
    bounds: tuple[Array, Array],
    level: float,
    past: tuple[Array, Array] | None,
) -> "Axes":
    """A line in a band, after dots for the `past` times and samples if there are any."""
    ax = axes(ax, "t", "w")
    parts = channels_of(mean, ())
    for j, (name, values) in enumerate(parts):
        (line,) = ax.plot(t, values, label=f"forecast{name}", zorder=FIT_ZORDER)
        low, high = (channels_of(bound, ())[j][1] for bound in bounds)
        style: dict[str, Any] = {"color": line.get_color(), "alpha": 0.2, "linewidth": 0}
        hidden = "_" if j > 0 else ""  # the legend names the band and the dots only once
        ax.fill_between(t, low, high, label=f"{hidden}{100 * level:.4g}% interval", **style)
        if past is not None:
            colour = DATA_GREY if len(parts) == 1 else line.get_color()
            samples = channels_of(past[1], ())[j][1]
            ax.plot(
                past[0], samples, color=colour, label=f"{hidden}data", **dot_style(len(samples))
            )
    ax.legend(fontsize="small")
    return ax


def _spreads_out(t: Array) -> bool:
    """Whether the steps grow over decades, as those of a record of relaxation do."""
    steps = np.diff(t)
    quarter = max(len(steps) // 4, 1)
    return bool(steps[-quarter:].sum() > _LOG_STEP_RATIO * steps[:quarter].sum())


def time_scale(ax: "Axes", t: Array) -> "Axes":
    """Such times get a logarithmic axis."""
    if t[0] >= 0 and _spreads_out(t):
        if t[0] > 0:
            ax.set_xscale("log")
        else:
            ax.set_xscale("symlog", linthresh=10.0 ** np.ceil(np.log10(t[1])), linscale=0.5)
            ax.set_xlim(left=0)
    return ax


def count_scale(ax: "Axes", fit: Array) -> None:
    """Logarithmic from 1 on, where a decay is a straight line, and with room for 0."""
    ax.set_ylabel("counts")
    if np.isfinite(fit).all():
        ax.set_yscale("symlog", linthresh=1, linscale=0.3)
        ax.set_ylim(-0.3, 2 * max(fit.max(), 1) + 3)
