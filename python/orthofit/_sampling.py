"""The check that an index is evenly spaced, for the calls that take samples to be so."""

import re
import sys
from typing import Any

import numpy as np

from ._containers import Axis, axes_of, holds_containers
from ._types import Array

# How far a time may lie from an even grid, in steps. That shifts the phase of the fastest tone by
# 0.03 radians, and lets through times that were rounded to three digits of the step.
_JITTER = 0.01
# Labels count as rounded only if a step has at least this many of their units. A lost sample
# changes a step by much more than one unit then.
_UNITS_IN_STEP = 4
# Without an offset from UTC, which would not say in which time zone the days are even.
_ISO_DATE = re.compile(r"\d{4}-\d\d(-\d\d([T ][\d:.]+Z?)?)?")
# The last day of a month, its last business day and its third Friday each move within a week.
_DAYS_IN_WEEK = 7


def require_even_record(record: Any, name: str) -> None:
    """For a record with time first."""
    for axis in axes_of(record)[:1]:
        require_even_axis(axis, name)


def times_of_signals(signals: Any, name: str, axis: int, *, must_be_even: bool) -> Array | None:
    """The labels along the time `axis` if they are uneven numbers. Any others must be even.

    `signals` is one signal, or a stack or a list of them.
    """
    if isinstance(signals, list | tuple):
        if holds_containers(signals) and axis == -1:
            for i, signal in enumerate(signals):
                times_of_signals(signal, f"{name}[{i}]", axis, must_be_even=True)
        return None
    axes = axes_of(signals)
    if not -len(axes) <= axis < len(axes):
        return None
    if axis == -1 and any(map(_is_time, axes[:-1])) and not _is_time(axes[-1]):
        raise ValueError(
            f"{name} has a time for each row, but a stack has time last; pass {name}.T or axis=0, "
            "or a NumPy array if each row is a signal"
        )
    index = _ordered_times(axes[axis], name)
    if index is None or _is_even(index):
        return None
    if must_be_even or index.dtype.kind not in "iuf" or not index.is_unique:
        raise _uneven(index, axes[axis], name, " Uneven times may also be given as t, in numbers.")
    return index.to_numpy(np.float64)


def _is_time(axis: Axis) -> bool:
    """Dates, durations and periods are the indexes that have a frequency, even if it is None."""
    return hasattr(axis.index, "freq") or axis.dimension == "time"


def require_even_axis(axis: Axis, name: str, *, may_fall: bool = False) -> None:
    """With `may_fall`, time may also run backwards."""
    index = _ordered_times(axis, name, may_fall=may_fall)
    if index is not None and not _is_even(index):
        raise _uneven(index, axis, name)


def _ordered_times(axis: Axis, name: str, *, may_fall: bool = False) -> Any:
    """The index if it has several times, which must then be in order, and otherwise None."""
    index = None if axis.index is None else _as_times(axis.index)
    if index is None or len(index) < 2:
        return None
    subject = f"the {axis.title} of {name}"
    by_position = "or pass a NumPy array to take the samples as evenly spaced, in the order given"
    has_infinity = index.dtype.kind == "f" and np.isinf(index).any()
    if index.hasnans or has_infinity:
        raise ValueError(
            f"{subject} has a missing or infinite label. Drop that sample, {by_position}"
        )
    is_in_order = index.is_monotonic_increasing or (may_fall and index.is_monotonic_decreasing)
    if not is_in_order:
        i = np.argmax(index[1:] < index[:-1])
        raise ValueError(
            f"{subject} is not in order of time: {index[i + 1]} follows {index[i]}. "
            f"Sort the samples by it, {by_position}"
        )
    return index


def _is_even(index: Any) -> bool:
    times = _elapsed(index)
    error = _rounding(index)
    return _is_on_grid(times, error) or _is_rounded_grid(times, error) or _follows_calendar(index)


def _uneven(index: Any, axis: Axis, name: str, more_advice: str = "") -> ValueError:
    steps = np.diff(_elapsed(index))
    i = np.argmax(abs(steps - np.median(steps)))
    return ValueError(
        f"the {axis.title} of {name} is not evenly spaced: it goes from {index[i]} to "
        f"{index[i + 1]}. If samples were lost, put the others on an even grid with reindex, with "
        "NaN in the gaps. If only the labels jitter, pass a NumPy array to take the samples as "
        f"evenly spaced.{more_advice}"
    )


def _as_times(index: Any) -> Any:
    """An index of numbers, dates, durations or periods, or None if the labels are none of them."""
    if hasattr(index, "freq"):
        return index
    pandas = sys.modules["pandas"]
    if index.dtype == object and index.nlevels == 1:
        index = index.infer_objects()
    if index.dtype.kind == "M" or index.inferred_type == "date":
        return pandas.DatetimeIndex(index)
    if index.dtype.kind == "m":
        return pandas.TimedeltaIndex(index)
    if index.inferred_type == "string" and all(_ISO_DATE.fullmatch(str(text)) for text in index):
        dates = pandas.to_datetime(index, format="ISO8601", utc=True, errors="coerce")
        return None if dates.hasnans else dates.tz_localize(None)
    return index if index.dtype.kind in "iuf" else None


def _elapsed(index: Any) -> Array:
    """Since the first label. Integers are subtracted as such, since float64 would round them."""
    if index.dtype.kind == "f":
        numbers = index.to_numpy(np.float64)
    elif index.dtype.kind in "iu":
        numbers = index.to_numpy().astype(np.int64)
    else:
        numbers = index.asi8
    return (numbers - numbers[0]).astype(np.float64)


def _rounding(index: Any) -> float:
    """The error that the labels have from their own floating-point type."""
    if index.dtype.kind != "f":
        return 0.0
    return float(np.spacing(abs(np.asarray(index)).max()))


def _is_on_grid(times: Array, rounding: float = 0.0) -> bool:
    grid, step = np.linspace(times[0], times[-1], len(times), retstep=True)
    return bool(step != 0 and abs(times - grid).max() <= _JITTER * abs(step) + rounding)


def _is_rounded_grid(times: Array, rounding: float) -> bool:
    """Rounding an even grid to some unit leaves steps of q and q + 1 units, as 16 and 17 ms."""
    steps = abs(np.diff(times))
    spread = np.ptp(steps)
    if not 0 < _UNITS_IN_STEP * spread <= steps.mean():
        return False
    counts = np.round(steps / spread)
    unit = steps.sum() / counts.sum()  # more exact than the spread
    are_whole = abs(steps - counts * unit).max() <= _JITTER * unit + rounding
    # Each label moves by up to half a unit, and so do the ends of the grid.
    return bool(are_whole) and _is_on_grid(times, unit + rounding)


def _follows_calendar(index: Any) -> bool:
    """Months, business days and the days of a time zone are even, though not in seconds."""
    is_cftime = hasattr(index, "calendar")  # xarray's index for the calendars of climate models
    if is_cftime:
        return _is_monthly(index)
    if index.dtype.kind != "M":
        return False
    if index.freq is not None:
        return True
    local = index.tz_localize(None)
    return _is_monthly(local) or _is_daily(local)


def _is_monthly(index: Any) -> bool:
    """Every month, or every so many of them."""
    steps = np.diff(12 * index.year + index.month)
    same_week = np.ptp(np.asarray(index.day)) < _DAYS_IN_WEEK
    return bool(same_week and steps[0] != 0 and (steps == steps[0]).all())


def _is_daily(index: Any) -> bool:
    """Every day, or every day from Monday to Friday, or every so many of them."""
    times = index.to_numpy()
    days = times.astype("datetime64[D]")
    one_day = np.timedelta64(1, "D")
    if not np.diff(days).all():
        return False
    if _is_on_grid((times - times[0]) / one_day):
        return True
    business_days = np.busday_count(days[0], days) + (times - days) / one_day
    return bool(np.is_busday(days).all() and _is_on_grid(business_days))
