"""The fit with a caller's own basis, by variable projection."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from .. import _core, _plots
from .._arguments import COMPLEX, as_array, as_choice, as_real_array, optional_real, paired
from .._iteration import IterativeResult, iteration_options, warn_if_unfinished
from .._progress import counting_iterations
from .._results import Result, make
from .._types import Array, Callback

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Basis = Callable[[Array], ArrayLike]

_SINGLE_PRECISION = (np.float32, np.complex64)


@dataclass(frozen=True, repr=False, eq=False)
class SeparableErrors(Result):
    """The standard errors of a `SeparableFit`; NaN for what the data does not determine."""

    parameters: Array
    """NaN for one that ends on a bound, and 0 for one that its bounds fix."""
    amplitudes: Array
    """For a complex amplitude, the root mean square of its error."""


@dataclass(frozen=True, repr=False, eq=False)
class SeparableFit(IterativeResult):
    """What `fit_separable` returns."""

    parameters: Array
    """Those of the basis, in the order of `init`."""
    amplitudes: Array
    """One for each column of the basis, and for each column of `y` if that has two axes."""
    stderr: SeparableErrors = field(repr=False)
    """For independent noise, whose level is estimated from the residual."""
    approx: Array = field(repr=False)
    """``basis(parameters) @ amplitudes``, gaps included."""
    _data: Array = field(repr=False)

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        kind: Literal["fit", "residual", "convergence"] = "fit",
        index: _plots.Position = None,
    ) -> "Axes":
        """Draw on `ax`, or on a new figure, and return the axes.

        ``"fit"`` is `approx` over the data, and ``"residual"`` their difference. Of several columns
        of `y`, `index` chooses one; by default the first.
        """
        as_choice(kind, "kind", ("fit", "residual", "convergence"))
        at: Any = (..., *_plots.chosen_problem(index, self.approx.shape[1:]))
        rows = np.arange(len(self.approx))
        if kind == "fit":
            return _plots.series(ax, rows, self.approx[at], self._data[at], ("row", "y"))
        if kind == "residual":
            return _plots.residuals(ax, rows, self._data[at] - self.approx[at], "row")
        return super().plot(ax)


def fit_separable(
    basis: Basis,
    y: ArrayLike,
    init: ArrayLike | SeparableFit,
    *,
    jacobian: Basis | None = None,
    bounds: tuple[ArrayLike | None, ArrayLike | None] | None = None,
    weights: ArrayLike | None = None,
    max_iterations: int | None = None,
    tolerance: float | None = None,
    callback: Callback | None = None,
    progress: bool = False,
) -> SeparableFit:
    """Fit ``y ≈ basis(parameters) @ amplitudes``, with a start for the parameters alone.

    Parameters
    ----------
    basis
        Takes a vector of p parameters and returns an (m, n) matrix, or one column as a vector.
    y : (m,) or (m, k), real or complex
        Its columns share the parameters. NaN or a masked entry is a gap.
    init : (p,)
        The parameters, or an earlier fit, from which to descend to the nearest minimum.
    jacobian
        Takes the parameters and returns the (m, n, p) derivatives of the basis by them; (p, m, n)
        is taken too, where that is another shape. Without it they are found by differences.
    bounds
        ``(lower, upper)``: each a number, one for each parameter, or None. The basis is called only
        within them. Equal bounds fix a parameter.
    weights : (m,), or shaped like `y`
        1 / variance. 0 is a gap and ``inf`` an exact sample.
    max_iterations, tolerance, callback, progress
        As in `fit_exponentials`.
    """
    if type(y) is not np.ndarray:
        y, weights = paired("mk,mk", y=y, weights=weights)
    y = as_array(y, "y")
    if y.ndim not in (1, 2):
        raise ValueError(f"y has shape {y.shape}; it must be a vector or a matrix")
    weights = _by_column(optional_real(weights, "weights"), y)
    given = init.parameters if isinstance(init, SeparableFit) else init
    start = as_real_array(np.atleast_1d(as_real_array(given, "init")), "init", 1)
    options: Any = _limits(bounds, len(start))
    options["iteration"] = iteration_options(max_iterations, tolerance, callback)
    functions = _Functions(basis, jacobian, y)
    fit = _core.fit_separable
    if progress:
        fit = counting_iterations("fit_separable", fit)
    derivatives = None if jacobian is None else functions.derivatives
    answer = fit(functions.values, derivatives, y, start, weights=weights, **options)

    fields: dict[str, Any] = dict(answer)
    shape = (-1, *y.shape[1:])
    errors = {
        "parameters": fields.pop("parameter_errors"),
        "amplitudes": fields.pop("amplitude_errors").reshape(shape),
    }
    fields["stderr"] = make(SeparableErrors, errors)
    fields["amplitudes"] = fields["amplitudes"].reshape(shape)
    fields["approx"] = fields["approx"].reshape(y.shape)
    fields["_data"] = _plots.observed(y, weights)
    result = make(SeparableFit, fields)
    warn_if_unfinished(result, "fit_separable")
    is_blind = np.isnan(errors["parameters"]).all() and np.isnan(errors["amplitudes"]).all()
    if is_blind and result.iterations == 0 and result.converged:
        message = "fit_separable found no slope at init; start nearer, and check jacobian"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    return result


def _by_column(weights: Array | None, y: Array) -> Array | None:
    """The weights with as many axes as `y`."""
    if weights is None:
        return None
    if weights.shape not in (y.shape, y.shape[:1], (len(y), *(1,) * (y.ndim - 1))):
        raise ValueError(f"weights has shape {weights.shape}, but y has {y.shape}")
    return weights[:, None] if weights.ndim < y.ndim else weights


def _limits(bounds: Any, count: int) -> dict[str, Array]:
    if bounds is None:
        return {}
    try:
        lower, upper = bounds
    except (TypeError, ValueError):
        raise ValueError("bounds must be a pair, (lower, upper)") from None
    limits = {}
    for name, given in (("lower", lower), ("upper", upper)):
        if given is not None:
            limit = as_real_array(given, "bounds")
            limits[name] = np.full(count, limit) if limit.ndim == 0 else limit.ravel()
    return limits


class _Functions:
    """The caller's functions, with results that are matrices of the type of `y`."""

    def __init__(self, basis: Basis, jacobian: Basis | None, y: Array) -> None:
        for name, function in (("basis", basis), ("jacobian", jacobian or basis)):
            if not callable(function):
                raise TypeError(f"{name} is {type(function).__name__}; it must be callable")
        self._basis = basis
        self._jacobian = jacobian or basis
        self._needs_differences = jacobian is None
        self._is_complex = y.dtype.kind == "c"
        self._shape: tuple[int, ...] = ()  # of the latest basis

    def values(self, parameters: Array) -> Array:
        matrix = self._call(self._basis, "basis", parameters)
        if matrix.ndim not in (1, 2):
            raise ValueError(f"basis returned shape {matrix.shape}; it must be a matrix")
        self._shape = matrix.shape
        return matrix

    def derivatives(self, parameters: Array) -> Array:
        array = self._call(self._jacobian, "jacobian", parameters)
        wanted = (*self._shape, len(parameters))
        if array.shape != wanted and array.shape == (len(parameters), *self._shape):
            array = np.moveaxis(array, 0, -1)
        if array.shape != wanted and (array.shape, len(parameters)) != (self._shape, 1):
            raise ValueError(f"jacobian returned shape {array.shape}; it must be {wanted}")
        return array.reshape(len(array), -1)

    def _call(self, function: Basis, name: str, parameters: Array) -> Array:
        try:
            result = function(parameters)
        except Exception as error:
            # What add_note does from Python 3.11 on.
            note = f"fit_separable called {name} at the parameters {parameters.tolist()}"
            vars(error).setdefault("__notes__", []).append(note)
            raise
        if self._needs_differences and getattr(result, "dtype", None) in _SINGLE_PRECISION:
            raise TypeError("basis returned single precision, too coarse without a jacobian")
        array = as_array(result, f"the result of {name}")
        if self._is_complex:
            return array.astype(COMPLEX, copy=False)
        if array.dtype.kind == "c":
            raise TypeError(f"{name} is complex, but y is real; pass y.astype(complex)")
        return array
