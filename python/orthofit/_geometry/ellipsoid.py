"""Ellipsoids and spheres through points."""

from collections.abc import Callable, Mapping
from typing import Any, Literal, TypeGuard

import numpy as np
from numpy.typing import ArrayLike

from .. import _core, _plots
from .._arguments import (
    Names,
    as_member,
    as_penalty,
    as_real_array,
    by_word,
    column_names,
    continues_on_failure,
    is_plain,
    optional_real,
    paired,
)
from .._arrays import REAL
from .._groups import Grouping
from .._iteration import iteration_options, warn_if_unfinished
from .._plots.kept import MOST_POINTS
from .._progress import counting_iterations, counting_problems
from .._results import make
from .._robust import robust_options, used_rows
from .._stacks import flattened, optional_flattened, unflattened_fields
from .._types import Array, Callback, FloatOrArray, Loss, OnFailure, Penalty, RowLabels, Seed
from .surfaces import EllipsoidResult, SphereResult, is_contour

_METHODS = by_word(_core.QuadricMethod)
_PLAIN_TYPES = "dfil"  # the codes of float64, float32 and the usual integers

_Fit = Callable[..., Mapping[str, Any]]  # a function of the extension


def fit_ellipsoid(
    points: ArrayLike,
    *,
    weights: ArrayLike | None = None,
    method: Literal["geometric", "adjusted", "algebraic"] = "geometric",
    penalty: Penalty = "auto",
    loss: Loss = "squared",
    sigma: float | None = None,
    seed: Seed = 0,
    groups: RowLabels | None = None,
    init: EllipsoidResult | None = None,
    max_iterations: int | None = None,
    tolerance: float | None = None,
    callback: Callback | None = None,
    on_failure: OnFailure = "raise",
    progress: bool = False,
) -> EllipsoidResult:
    """The ellipse or ellipsoid that fits the points.

    A short noisy arc does not bound the size of its ellipse. It gets the most modest one whose cost
    is within the noise of the lowest, with ``unique=False``.

    Parameters
    ----------
    points : (..., n, d)
        Leading axes make a stack of independent problems. An OpenCV contour, ``(n, 1, d)``, is one
        set of n points.
    weights : (..., n)
        One per point, 1 / variance.
    method
        ``"geometric"`` minimises the weighted squared distances. ``"adjusted"`` is direct, and
        tends to the true surface as noisy points are added. ``"algebraic"`` is the fastest, and
        gives an ellipsoid even for a short noisy arc, though too small a one.
    penalty
        How many variances of the noise that modest surface may add to the cost; ``"auto"`` is 1.
        With 0 the fit is the exact minimiser, however large, or `NoSolutionError` if there is none.
    loss, sigma, seed
        As in `regress`, for the points' distances. Use ``"tukey"`` among clutter, with `sigma` if
        that may be half of the points or more. An iteration is then one reweighting.
    groups : (n,)
        A label for each point. The result is a stack with one fit for each label.
    init, max_iterations, tolerance, callback
        For the geometric fit. `init` is an earlier result. A start ends when a step promises less
        than ``tolerance * cost`` (1e-14), or after `max_iterations` (500).
    on_failure
        With ``"nan"``, a bad problem in a stack gets NaN and a `status` instead of raising.
    progress
        Show the iterations and the cost with tqdm, or the progress through a stack.
    """
    has_limits = max_iterations is not None or tolerance is not None
    has_defaults = weights is None and init is None and callback is None and not has_limits
    is_one_plain_fit = groups is None and sigma is None and loss == "squared"
    if has_defaults and is_one_plain_fit and _is_small_call(points, penalty, on_failure, progress):
        copy = points.astype(REAL)
        found: Any = _core.fit_ellipsoid(copy, None, method=as_member(method, "method", _METHODS))
        found["_columns"] = ()
        found["_sample"] = (copy, None)
        result = make(EllipsoidResult, found)
        if method == "geometric":
            warn_if_unfinished(result, "fit_ellipsoid")
        return result

    sets = _PointSets("fit_ellipsoid", points, weights, groups, progress)
    continue_on_failure = continues_on_failure(on_failure)
    if init is not None:
        sets.check_start(init, EllipsoidResult)
    options: _core.EllipsoidOptions = {
        "method": as_member(method, "method", _METHODS),
        "penalty": as_penalty(penalty),
        "robust": robust_options(loss, sigma, seed),
        "init": None if init is None else init._view(sets.leading),
        "iteration": iteration_options(max_iterations, tolerance, callback),
    }
    if sets.leading or continue_on_failure:
        fields = sets.fit_stack(_core.fit_ellipsoid_stack, options, continue_on_failure)
    else:
        fields = sets.fit_single(_core.fit_ellipsoid, options)
    result = make(EllipsoidResult, fields)
    if method == "geometric" or loss != "squared":
        warn_if_unfinished(result, "fit_ellipsoid")
    return result


def fit_sphere(
    points: ArrayLike,
    *,
    weights: ArrayLike | None = None,
    penalty: Penalty = "auto",
    loss: Loss = "squared",
    sigma: float | None = None,
    seed: Seed = 0,
    groups: RowLabels | None = None,
    init: SphereResult | None = None,
    max_iterations: int | None = None,
    tolerance: float | None = None,
    callback: Callback | None = None,
    on_failure: OnFailure = "raise",
    progress: bool = False,
) -> SphereResult:
    """The circle or sphere with the least weighted sum of squared distances from the points.

    The arguments are those of `fit_ellipsoid`. Points too straight for their noise get the smallest
    circle whose cost is within the noise of the lowest, with ``unique=False``.
    """
    has_limits = max_iterations is not None or tolerance is not None
    has_defaults = weights is None and init is None and callback is None and not has_limits
    is_one_plain_fit = groups is None and sigma is None and loss == "squared"
    if has_defaults and is_one_plain_fit and _is_small_call(points, penalty, on_failure, progress):
        copy = points.astype(REAL)
        kept = {"_columns": (), "_sample": (copy, None)}
        result = make(SphereResult, {**_core.fit_sphere(copy, None), **kept})
        warn_if_unfinished(result, "fit_sphere")
        return result

    sets = _PointSets("fit_sphere", points, weights, groups, progress)
    continue_on_failure = continues_on_failure(on_failure)
    if init is not None:
        sets.check_start(init, SphereResult)
    options: _core.SphereOptions = {
        "penalty": as_penalty(penalty),
        "robust": robust_options(loss, sigma, seed),
        "init": None if init is None else init._view(sets.leading),
        "iteration": iteration_options(max_iterations, tolerance, callback),
    }
    if sets.leading or continue_on_failure:
        fields = sets.fit_stack(_core.fit_sphere_stack, options, continue_on_failure)
    else:
        fields = sets.fit_single(_core.fit_sphere, options)
    result = make(SphereResult, fields)
    warn_if_unfinished(result, "fit_sphere")
    return result


def _is_small_call(
    points: object, penalty: object, on_failure: object, progress: bool
) -> TypeGuard[Array]:
    """Whether the options are the defaults, and the points one array that the result keeps whole.

    Such a fit takes less time than the general handling of its arguments would.
    """
    return (
        type(points) is np.ndarray
        and points.ndim == 2
        and points.dtype.char in _PLAIN_TYPES
        and len(points) < MOST_POINTS
        and type(penalty) is type(on_failure) is str
        and penalty == "auto"
        and on_failure == "raise"
        and not progress
    )


class _PointSets:
    """The points, ``(count, n, d)``, and their weights. A single problem has a count of 1."""

    def __init__(
        self, call: str, points: ArrayLike, weights: ArrayLike | None, groups: Any, progress: bool
    ) -> None:
        self.call = call  # the title of a progress bar
        self.progress = progress
        self.columns: Names = ()
        if not is_plain(points):
            points, weights, groups = paired(
                "nd,n,n", points=points, weights=weights, groups=groups
            )
            self.columns = column_names(points)
        points = as_real_array(points, "points")
        weights = optional_real(weights, "weights")
        if is_contour(points):
            if weights is not None and weights.shape[-2:] == points.shape[-3:-1]:
                weights = weights[..., 0]
            points = points[..., 0, :]
        if points.ndim < 2:
            raise ValueError(f"points has shape {points.shape}; it must be (n, d) or (..., n, d)")
        self.leading = points.shape[:-2]
        self.shape_of_inliers = points.shape[:-1]
        self.grouping = None if groups is None else Grouping.of(groups)
        if self.grouping:
            if self.leading:
                raise ValueError(f"points has shape {points.shape}; with groups it must be (n, d)")
            # Each problem has all the points, of which the extension takes those of its group.
            self.leading = self.grouping.labels.shape
        self.points = flattened(points, "points", self.leading, 2)
        self.weights = optional_flattened(weights, "weights", self.leading, 1)

    def check_start(self, init: object, kind: type[EllipsoidResult | SphereResult]) -> None:
        if not isinstance(init, kind):
            raise TypeError(f"init is {type(init).__name__}; it must be {kind.__name__}")
        if init.center.shape[-1] != self.points.shape[-1]:
            raise ValueError(f"init has {init.center.shape[-1]} dimensions, unlike the points")

    def fit_single(self, fit: _Fit, options: Mapping[str, Any]) -> dict[str, Any]:
        """The fields of the result for the only problem."""
        if self.progress:
            fit = counting_iterations(self.call, fit)
        found = fit(*self._first(), **options)
        return {**found, **self._fields_by_point(found["_inliers"], found["cost"])}

    def fit_stack(
        self, fit: _Fit, options: Mapping[str, Any], continue_on_failure: bool
    ) -> dict[str, Any]:
        """The fields of the result for all the problems."""
        if self.progress:
            fit = counting_problems(self.call, fit, len(self.points))
        answers = dict(
            fit(
                self.points,
                self.weights,
                **options,
                continue_on_failure=continue_on_failure,
                shape=self.leading,
                **(self.grouping.keywords() if self.grouping else {}),
            )
        )
        by_point = self._fields_by_point(answers.pop("_inliers"), answers["cost"])
        return {**unflattened_fields(answers, self.leading), "history": None, **by_point}

    def _first(self) -> tuple[Array, Array | None]:
        """The points and the weights of the first problem."""
        return self.points[0], None if self.weights is None else self.weights[0]

    def _fields_by_point(self, inliers: Array | None, costs: FloatOrArray) -> dict[str, Any]:
        """What the result keeps of the data. A stack along leading axes keeps no points to draw."""
        fields: dict[str, Any] = {"_columns": self.columns}
        if self.grouping:
            fields |= self.grouping.kept_fields()
            fields["_sample"] = _plots.whole(*self._first())
        elif not self.leading:
            fields["_sample"] = _plots.sample(*self._first())
        # The sample of a short, successful fit shows by itself which points were used.
        is_short_fit = not self.leading and self.points.shape[1] < MOST_POINTS
        if inliers is None and not (is_short_fit and np.isfinite(costs).all()):
            inliers = self._used_points(np.ravel(costs))
        fields["_inliers"] = None if inliers is None else inliers.reshape(self.shape_of_inliers)
        return fields

    def _used_points(self, costs: Array) -> Array:
        """The cost of a point's problem stands for its residual: it is NaN without an answer."""
        if self.grouping:
            return used_rows(costs[self.grouping.rows.numbers()], self._first()[1])
        return used_rows(np.broadcast_to(costs[:, None], self.points.shape[:2]), self.weights)
