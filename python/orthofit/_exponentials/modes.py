"""A sum of damped exponentials: its modes, predictions and pictures."""

import math
import warnings
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Literal, cast, get_args, overload

import numpy as np
from numpy.typing import ArrayLike

from .. import _core, _plots
from .._arguments import as_array, as_choice, as_real_array
from .._errors import STATUS_OK
from .._iteration import StackableResult
from .._noise import UNKNOWN_NOISE, Noise
from .._results import Result, make
from .._storage import AddedFields
from .._types import Array, FloatOrArray, IntOrArray
from . import presentation
from .forecast import Forecast, forecast_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_NO_OFFSET = cast(FloatOrArray, 0.0)
PictureKind = Literal["fit", "residual", "spectrum", "modes", "poles", "convergence"]
# What format 6 added: the options that a fit of one record of even samples did not have.
_PLAIN_RECORD = {
    "offset": 0.0,
    "shared": False,
    "_axis": -1,
    "_times": None,
    "_response": None,
    "_weights": None,
    "_has_own_weights": False,
    "_are_counts": False,
}


@dataclass(frozen=True, repr=False, eq=False)
class ModeErrors(Result):
    """The standard errors of each mode of an `ExponentialFit`; NaN where none would be true."""

    frequencies: Array
    """In cycles per unit of time."""
    dampings: Array
    """Per unit of time."""
    amplitudes: Array
    """In the units of the signal."""
    phases: Array
    """In radians."""
    offset: FloatOrArray = field(default=_NO_OFFSET, repr=False)
    """Of the baseline; 0 if there is none."""
    # The values themselves, on which the errors of derived quantities depend.
    _frequencies: Array | None = field(default=None, repr=False)
    _dampings: Array | None = field(default=None, repr=False)
    _added: ClassVar[AddedFields] = {6: {"offset": 0.0, "_frequencies": None, "_dampings": None}}

    @property
    def lifetimes(self) -> Array:
        """In units of time. NaN for a steady mode."""
        with np.errstate(divide="ignore", invalid="ignore"):
            errors: Array = self.dampings / self._values()[1] ** 2
        return np.where(np.isinf(errors), np.nan, errors)

    @property
    def damping_ratios(self) -> Array:
        """With the errors of frequency and damping taken as independent, as they nearly are."""
        frequencies, dampings = self._values()
        turning = 2 * np.pi * frequencies
        spread = np.hypot(turning * self.dampings, 2 * np.pi * dampings * self.frequencies)
        with np.errstate(divide="ignore", invalid="ignore"):
            errors: Array = spread * abs(turning) / np.hypot(turning, dampings) ** 3
        return errors

    def _values(self) -> tuple[Array, Array]:
        """NaN in errors that were stored in format 5 or earlier, apart from their fit."""
        if self._frequencies is None or self._dampings is None:
            return np.nan * self.frequencies, np.nan * self.dampings
        return self._frequencies, self._dampings


@dataclass(frozen=True, repr=False, eq=False)
class ExponentialFit(StackableResult):
    """What `fit_exponentials` returns.

    A mode of a real signal is ``amplitude * exp(damping * t) * cos(2π * frequency * t + phase)``,
    and of a complex one the same with ``exp(1j * ...)``. Modes are in order of rising frequency.
    In a stack, every field has the axes of the signals first, and modes and poles are padded with
    NaN. With `shared` poles, what describes them and the descent has no such axes.
    """

    approx: Array = field(repr=False)
    """The fit at every sample, gaps included. It is shaped like the data."""
    order: IntOrArray
    """The number of poles. A conjugate pair of a real signal is one mode and two poles."""
    mode_count: IntOrArray = field(repr=False)
    """The number of modes, without the padding of a stack."""
    frequencies: Array
    """In cycles per unit of time."""
    dampings: Array
    """Per unit of time; negative for a decay."""
    amplitudes: Array
    """At t = 0. NaN, like the phase, where poles coincide. NaN with a `RuntimeWarning` where t = 0
    is so far from the record that the amplitude there overflows or underflows."""
    phases: Array
    """In radians, at t = 0."""
    stderr: ModeErrors = field(repr=False)
    """From the Jacobian at the fit, and from `noise`."""
    poles: Array = field(repr=False)
    """``exp((damping ± 2πj * frequency) * dt)``, `order` of them."""
    predictor: Array = field(repr=False)
    """The recurrence of the modes, `dt` apart: ``f[k] = predictor[0] * f[k - 1] + ...``"""
    dt: float = field(repr=False)
    """The time between samples, or its mean if that is uneven."""
    t0: float = field(repr=False)
    """The time of the first sample."""
    _terms: Array = field(repr=False)  # the model, as a table that only the extension reads
    _length: int = field(repr=False)  # of the record
    status: IntOrArray = field(default=STATUS_OK, repr=False)
    """A `Status` for each problem of a stack."""
    noise: Noise = field(default=UNKNOWN_NOISE, repr=False)
    """The noise that the residual shows."""
    offset: FloatOrArray = field(default=_NO_OFFSET, repr=False)
    """The baseline; 0 unless it was fitted."""
    shared: bool = field(default=False, repr=False)
    """Whether several signals have these poles."""
    _data: Array | None = field(default=None, repr=False)  # with time last, as are the weights
    _weights: Array | None = field(default=None, repr=False)
    _has_own_weights: bool = field(default=False, repr=False)  # for each signal, and not kept
    _axis: int = field(default=-1, repr=False)  # of time in `approx`, from the end
    _times: Array | None = field(default=None, repr=False)  # if they were given
    _response: Array | None = field(default=None, repr=False)
    _are_counts: bool = field(default=False, repr=False)
    _added: ClassVar[AddedFields] = {4: {"noise": UNKNOWN_NOISE}, 6: _PLAIN_RECORD}

    def __setstate__(self, state: Any) -> None:
        super().__setstate__(state)
        if isinstance(self.stderr, ModeErrors):
            vars(self.stderr).update(_frequencies=self.frequencies, _dampings=self.dampings)

    @property
    def t(self) -> Array:
        """The times of the samples."""
        return self.t0 + self.dt * np.arange(self._length) if self._times is None else self._times

    @property
    def lifetimes(self) -> Array:
        """``-1 / dampings``: infinite for a steady mode, and negative for one that grows."""
        with np.errstate(divide="ignore"):
            return 1 / (0 - self.dampings)

    @property
    def damping_ratios(self) -> Array:
        """``-damping / |damping + 2πj * frequency|``: the share of critical damping."""
        with np.errstate(invalid="ignore"):
            return (0 - self.dampings) / np.hypot(self.dampings, 2 * np.pi * self.frequencies)

    @property
    def shapes(self) -> Array:
        """``amplitudes * exp(1j * phases)``. For decays, its real part has their signs."""
        shapes: Array = self.amplitudes * np.exp(1j * self.phases)
        return shapes

    @overload
    def predict(self, t: float) -> FloatOrArray: ...
    @overload
    def predict(self, t: ArrayLike) -> Array: ...
    def predict(self, t: ArrayLike) -> Array:
        """The model at any times, in the record or beyond it, with its response and its offset.

        A vector of times takes the place of the time axis of the data. Otherwise the axes of the
        signals come first. A value that overflows comes with a `RuntimeWarning`.
        """
        times = as_real_array(t, "t")
        leading = self._terms.shape[:-2]
        terms = as_array(self._terms, "terms").reshape(math.prod(leading), *self._terms.shape[-2:])
        values = self._values(terms, times.ravel())
        is_finite = np.isfinite(values)
        # A problem of a stack that failed is NaN without any overflow.
        if not is_finite.all() and not is_finite[np.ravel(self.status) == STATUS_OK].all():
            message = f"the model overflows at some t; its record starts at t0 = {self.t0}"
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        values = values.reshape(leading + times.shape)
        has_time_elsewhere = times.ndim == 1 and self._axis != -1
        return np.moveaxis(values, -1, self._axis) if has_time_elsewhere else values[()]

    def forecast(self, steps: int, level: float = 0.95) -> Forecast:
        """The next samples, `dt` apart, with bounds that hold each with the probability `level`.

        Unlike `predict`, it carries the last residuals on by the model of the noise. The bounds
        allow for that noise and for the error of the fit. A stack keeps no residuals, so its
        forecast is of the modes alone.
        """
        return forecast_of(self, steps, level)

    def summary(self, index: _plots.Position = None) -> str:
        """A table of the modes with their standard errors.

        Of several signals, `index` chooses one. By default it is the first, or with shared poles
        all of them together.
        """
        return presentation.summary(self, self._chosen(index), self.shared and index is None)

    def plot(
        self, ax: "Axes | None" = None, *, kind: PictureKind = "fit", index: _plots.Position = None
    ) -> "Axes":
        """Draw on `ax`, or on a new figure, and return the axes.

        ``"fit"`` is the model over the samples, ``"residual"`` their difference, and ``"spectrum"``
        the spectra of all three. ``"modes"`` is frequency against damping, and ``"poles"`` has the
        unit circle too. Of several signals, `index` chooses one. By default it is the first, but
        the spectrum of signals with shared poles is their mean.
        """
        as_choice(kind, "kind", get_args(PictureKind))
        at = self._chosen(index)
        is_whole = self.shared and index is None and kind not in ("fit", "residual")
        if kind == "fit":
            ax = presentation.fit_picture(self, ax, at)
        elif kind == "residual":
            ax = presentation.residual_picture(self, ax, at)
        elif kind == "spectrum":
            ax = presentation.spectrum_picture(self, ax, at, is_whole)
        elif kind == "modes":
            ax = presentation.modes_picture(self, ax, at)
        elif kind == "poles":
            ax = _plots.poles(ax, self.poles if self.shared else self.poles[at])
        else:
            ax = super().plot(ax)
        noun = "signal" if self.shared else "problem"
        return ax if is_whole else _plots.title_problem(ax, at, self.status, noun)

    def _chosen(self, index: _plots.Position) -> tuple[int, ...]:
        return _plots.chosen_problem(index, self._terms.shape[:-2])

    def _time_last(self) -> Array:
        return np.moveaxis(self.approx, self._axis, -1)

    def _record(self) -> "_core.StoredRecord":
        return {"length": self._length, "dt": self.dt, "t0": self.t0, "response": self._response}

    def _values(self, terms: Array, times: Array) -> Array:
        """A row for each table of terms."""
        is_complex = self.approx.dtype.kind == "c"
        predict = _core.predict_complex_signals if is_complex else _core.predict_real_signals
        return predict(terms, times, **self._record())

    def _exponents(self) -> Array:
        """``damping + 2πj * frequency`` of each pole."""
        exponents: Array = self.dampings + 2j * np.pi * self.frequencies
        if exponents.ndim > 1 or self.approx.dtype.kind == "c":
            return exponents
        return np.r_[exponents, exponents[self.frequencies != 0].conj()]


def single_model_fields(answer: "_core.SignalFit") -> dict[str, Any]:
    return {**answer, "order": len(answer["poles"]), "mode_count": len(answer["frequencies"])}


def exponential_fit(fields: dict[str, Any]) -> ExponentialFit:
    """The result, from fields with dicts for `stderr` and `noise`, and a complex predictor."""
    errors = fields["stderr"]
    errors["offset"] = fields.pop("offset_error")
    errors["_frequencies"], errors["_dampings"] = fields["frequencies"], fields["dampings"]
    fields["stderr"] = make(ModeErrors, errors)
    fields["noise"] = make(Noise, fields["noise"])
    if fields["approx"].dtype.kind != "c":
        fields["predictor"] = fields["predictor"].real.copy()
    # Coinciding poles have no amplitude either, but they also have no phase.
    if fields["t0"] != 0 and np.any(np.isnan(fields["amplitudes"]) & np.isfinite(fields["phases"])):
        message = (
            f"amplitudes are those at t = 0, and with t0 = {fields['t0']} some are beyond the "
            "range of a float, so they are NaN; pass t0=0, or t - t[0], for those at the first "
            "sample. approx and predict are not affected"
        )
        warnings.warn(message, RuntimeWarning, stacklevel=3)
    return make(ExponentialFit, fields)
