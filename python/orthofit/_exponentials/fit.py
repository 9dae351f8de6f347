"""The fit of a sum of damped exponentials."""

from typing import Any, Literal, cast

import numpy as np
from numpy.typing import ArrayLike

from .. import _core, _plots
from .._arguments import (
    COMPLEX,
    as_array,
    as_member,
    as_number,
    as_real_array,
    by_word,
    continues_on_failure,
    optional_integer,
    optional_real,
)
from .._errors import Status
from .._iteration import iteration_options, warn_if_unfinished
from .._noise import NoiseChoice, noise_options
from .._progress import counting_iterations, counting_problems
from .._stacks import flattened, optional_flattened, unflattened_fields
from .._types import Array, Callback, OnFailure
from .modes import ExponentialFit, exponential_fit, single_model_fields
from .signals import Signals, signals_of

Method = Literal[
    "ml", "prony", "pisarenko", "kumaresan-tufts", "esprit", "matrix-pencil", "frequency"
]
_METHODS = by_word(_core.ExponentialMethod)
_POLES = {
    "auto": _core.ExponentialPoles.automatic,
    "any": _core.ExponentialPoles.any,
    "stable": _core.ExponentialPoles.stable,
    "real": _core.ExponentialPoles.real,
    "undamped": _core.ExponentialPoles.undamped,
}
_COUNTS: "_core.NoiseOptions" = {"kind": _core.NoiseKind.poisson}


def fit_exponentials(
    w: ArrayLike,
    order: int | None = None,
    *,
    t: ArrayLike | None = None,
    dt: float = 1.0,
    t0: float = 0.0,
    axis: int | str = -1,
    shared: bool = False,
    offset: bool = False,
    weights: ArrayLike | None = None,
    poles: Literal["auto", "any", "stable", "real", "undamped"] = "auto",
    frequencies: ArrayLike | None = None,
    nonnegative: bool = False,
    response: ArrayLike | None = None,
    noise: NoiseChoice | Literal["poisson"] = "auto",
    method: Method = "ml",
    init: ArrayLike | ExponentialFit | None = None,
    max_iterations: int | None = None,
    tolerance: float | None = None,
    callback: Callback | None = None,
    on_failure: OnFailure = "raise",
    progress: bool = False,
) -> ExponentialFit:
    """Fit a sum of damped exponentials: decays, tones or both. No starting guess is needed.

    Parameters
    ----------
    w : (..., T), real or complex
        NaN or a masked entry is a gap. Further axes make a stack, which runs in parallel. An index
        of uneven numbers along the time axis is taken for `t`. Any other must rise evenly, and its
        step is not taken for `dt`.
    order
        The number of poles, at most 500 and half the samples. A decay has one, and a tone of a real
        signal two. None chooses it from the data.
    t : (T,)
        The times of the samples, which must rise. They take the place of `dt` and `t0`.
    dt, t0
        Sample k is at time ``t0 + k * dt``.
    axis
        The time axis of `w`, or the name of that dimension.
    shared
        Whether all the signals have the same poles. Each keeps its own amplitudes and phases.
    offset
        Whether there is a constant baseline. It does not count in `order`.
    weights : (T,), or shaped like `w`
        1 / variance. 0 is a gap and ``inf`` an exact sample.
    poles
        ``"auto"`` lets a mode grow only where the data demands it. ``"any"`` leaves the poles free,
        and ``"stable"`` lets none grow. ``"real"`` allows only decays, and ``"undamped"`` only
        steady tones.
    frequencies
        Those that are known. They are held, and their modes count in `order`.
    nonnegative
        With ``poles="real"``, no amplitude is negative. The fit may then have fewer modes.
    response : (T,)
        The instrument's response at the same even samples. The model is
        ``np.convolve(response, modes)[:T]``, plus the offset.
    noise
        ``"auto"`` is autoregressive noise of an order that the data chooses, with a level for each
        signal. It decides the order of the fit, its growth and its standard errors. It may also be
        ``"white"``, or that order. ``"poisson"`` fits counts by maximum likelihood. With
        ``poles="any", noise="white"`` the fit is the one of the lowest cost.
    method
        ``"ml"`` minimises the cost. The others estimate the poles directly and fit the amplitudes.
    init
        Poles, or an earlier fit, from which to descend instead of searching. With `t`, give each
        pole as its exponent, ``damping + 2πj * frequency``.
    max_iterations, tolerance
        A descent ends after this many steps (500), or when the next promises less than
        `tolerance` (1e-10) times the cost.
    callback
        Called with a running count and the lowest cost so far. Returning True ends the fit.
    on_failure
        With ``"nan"``, a bad signal in a stack gets NaN and a `status` instead of raising.
    progress
        Show the iterations and the cost with tqdm, or the progress through a stack.
    """
    if np.iterable(order) and not isinstance(order, str) and np.size(order) > 1:
        raise TypeError(
            f"order is an array of {np.size(order)} numbers. The signal comes first, and its times "
            "by name: write fit_exponentials(y, order, t=t), and not fit_exponentials(t, y)"
        )
    order = optional_integer(order, "order")
    dt = as_number(dt, "dt")
    t0 = as_number(t0, "t0")
    signals = signals_of(w, weights, t, axis, has_step=dt != 1 or t0 != 0)
    are_counts = isinstance(noise, str) and noise == "poisson"
    options: _core.ExponentialOptions = {
        "dt": dt,
        "t0": t0,
        "t": signals.t,
        "offset": _as_switch(offset, "offset"),
        "nonnegative": _as_switch(nonnegative, "nonnegative"),
        "frequencies": None if frequencies is None else _known(frequencies),
        "response": None if response is None else _response(response),
        "method": as_member(method, "method", _METHODS),
        "poles": as_member(poles, "poles", _POLES),
        "noise": _COUNTS if are_counts else noise_options(cast("Any", noise), ", 'poisson'"),
        "init": None if init is None else _start(init, signals.t is not None, dt),
        "iteration": iteration_options(max_iterations, tolerance, callback),
    }
    is_one_signal = signals.w.ndim == 1
    is_shared = _as_switch(shared, "shared") and not is_one_signal
    if is_shared:
        fields = _fit_shared(signals, order, options, on_failure, progress)
    elif is_one_signal and on_failure == "raise":
        fields = _fit_single(signals, order, options, progress)
    else:
        fields = _fit_stack(signals, order, options, on_failure, progress)
    fields.update(dt=dt, t0=t0, _length=signals.w.shape[-1], _are_counts=are_counts)
    _keep_record(signals, options["response"], is_one_signal or is_shared, fields)
    result = exponential_fit(fields)
    # This is quicker than comparing a stack of words.
    if is_one_signal or is_shared or np.any((fields["status"] == Status.OK) & ~fields["converged"]):
        warn_if_unfinished(result, "fit_exponentials")
    return result


def _as_switch(value: Any, name: str) -> bool:
    """A number for `offset` would be taken for a known baseline, and silently mean True."""
    if type(value) is bool:
        return value
    if not isinstance(value, np.bool_):
        raise TypeError(f"{name} is {value!r}; it must be True or False")
    return bool(value)


def _known(frequencies: ArrayLike) -> Array:
    return as_real_array(np.atleast_1d(as_real_array(frequencies, "frequencies")), "frequencies", 1)


def _response(response: ArrayLike) -> Array:
    samples = as_real_array(response, "response", 1)
    if samples.size == 0:
        raise ValueError("response is empty")
    return samples


def _start(init: ArrayLike | ExponentialFit, as_exponents: bool, dt: float) -> Array:
    if isinstance(init, ExponentialFit):
        if as_exponents:
            init = init._exponents()
        else:
            init = init.poles if init._times is None else np.exp(dt * init._exponents())
    poles = as_array(init, "init", 1)
    if poles.size == 0:
        raise ValueError("init is empty")
    return poles.astype(COMPLEX)


def _keep_record(
    signals: Signals, response: Array | None, keeps_data: bool, fields: dict[str, Any]
) -> None:
    """Adds what predictions, forecasts and pictures need. A stack keeps nothing of its own size."""
    w, weights, t = signals.w, signals.weights, signals.t
    if keeps_data:
        fields["_data"] = _plots.observed(w, weights)
    if weights is not None:
        if keeps_data or weights.ndim == 1:
            fields["_weights"] = weights.copy()
        else:
            fields["_has_own_weights"] = True
    if t is not None:
        fields.update(_times=t.copy(), t0=float(t[0]), dt=float(t[-1] - t[0]) / (len(t) - 1))
    if response is not None:
        fields["_response"] = np.pad(response, (0, w.shape[-1] - len(response)))
    if signals.axis != -1:
        fields.update(_axis=signals.axis, approx=np.moveaxis(fields["approx"], -1, signals.axis))


def _fit_single(
    signals: Signals, order: int | None, options: "_core.ExponentialOptions", progress: bool
) -> dict[str, Any]:
    fit = _core.fit_exponentials
    if progress:
        fit = counting_iterations("fit_exponentials", fit)
    weights = optional_real(signals.weights, "weights", 1)
    return single_model_fields(fit(signals.w, order, weights, **options))


def _rows(signals: Signals) -> tuple[Array, Array | None]:
    """The data and the weights with a row for each signal. One weight may serve a whole signal."""
    leading = signals.w.shape[:-1]
    weights = signals.weights
    if weights is not None and weights.ndim > 1 and weights.shape[-1] == 1:
        weights = np.broadcast_to(weights, (*weights.shape[:-1], signals.w.shape[-1]))
    return flattened(signals.w, "w", leading, 1), optional_flattened(weights, "weights", leading, 1)


def _stack_fields(answers: Any, leading: tuple[int, ...]) -> dict[str, Any]:
    arrays: dict[str, Any] = {**answers, "status": answers["status"].astype(np.int64)}
    if arrays["offset"] is None:
        arrays["offset"] = np.zeros(len(arrays["status"]), arrays["approx"].dtype)
        arrays["offset_error"] = np.zeros(len(arrays["status"]))
    nested = {name: unflattened_fields(arrays.pop(name), leading) for name in ("stderr", "noise")}
    return unflattened_fields(arrays, leading) | nested | {"history": None}


def _fit_stack(
    signals: Signals,
    order: int | None,
    options: "_core.ExponentialOptions",
    on_failure: str,
    progress: bool,
) -> dict[str, Any]:
    leading = signals.w.shape[:-1]
    w, weights = _rows(signals)
    fit = _core.fit_exponentials_stack
    if progress:
        fit = counting_problems("fit_exponentials", fit, len(w))
    answers = fit(
        w,
        order,
        weights,
        w if signals.is_own else None,
        **options,
        continue_on_failure=continues_on_failure(on_failure),
        shape=leading,
    )
    return _stack_fields(answers, leading)


def _fit_shared(
    signals: Signals,
    order: int | None,
    options: "_core.ExponentialOptions",
    on_failure: str,
    progress: bool,
) -> dict[str, Any]:
    w, weights = _rows(signals)
    fit = _core.fit_shared_exponentials
    if progress:
        fit = counting_iterations("fit_exponentials", fit)
    answer = fit(w, order, weights, **options, continue_on_failure=continues_on_failure(on_failure))
    each: Any = answer["signals"]
    fields = _stack_fields(each, signals.w.shape[:-1])
    fields.update(answer["whole"], shared=True)
    fitted = np.argmax(each["status"] == Status.OK)
    count, poles = int(each["mode_count"][fitted]), int(each["order"][fitted])
    fields.update(order=poles, mode_count=count)
    for name in ("poles", "predictor"):
        fields[name] = each[name][fitted, :poles].copy()
    for own, of_each in ((fields, each), (fields["stderr"], each["stderr"])):
        own.update(
            {name: of_each[name][fitted, :count].copy() for name in ("frequencies", "dampings")}
        )
        own.update({name: own[name][..., :count] for name in ("amplitudes", "phases")})
    return fields
