"""Straight lines through points with errors in both coordinates."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike

from .. import _core, _plots
from .._arguments import (
    Names,
    as_choice,
    as_real_array,
    continues_on_failure,
    drops_missing,
    paired,
    series_name,
)
from .._errors import STATUS_OK
from .._groups import (
    Grouping,
    by_row,
    chosen_group,
    fitted_numbers,
    label_at,
    rows_in_group,
    title_group,
)
from .._progress import counting_problems
from .._results import Result, make
from .._robust import inliers_not_stored, robust_options, used_rows
from .._stacks import unflattened_fields
from .._storage import AddedFields
from .._types import Array, FloatOrArray, IntOrArray, Labels, Loss, OnFailure, RowLabels, Seed

if TYPE_CHECKING:
    from matplotlib.axes import Axes


# Arguments of these types have no labels to compare.
_UNLABELLED = frozenset((np.ndarray, float, int, type(None)))


@dataclass(frozen=True, repr=False, eq=False)
class LineResult(Result):
    """What `fit_line` returns. With groups, the fields of a line have a first axis for them."""

    intercept: FloatOrArray
    """The height at ``x = 0``."""
    slope: FloatOrArray
    """The rise of `y` per unit of `x`."""
    stderr: Array
    """Of the intercept and the slope: York's, widened where the noise in `x` is large, and NaN if
    it explains all the spread. Unless both coordinates have weights and the loss is squared, it is
    scaled by the scatter."""
    covariance: Array = field(repr=False)
    """Of the intercept and the slope, in the same way."""
    cost: FloatOrArray
    """The weighted sum of squared corrections: with true weights, chi-squared at m - 2."""
    residuals: Array | None = field(default=None, repr=False)
    """The height of each point above its line. A result from before format 7 has None."""
    sigma: FloatOrArray | None = field(default=None, repr=False)
    """With a robust loss, the noise of an inlier of weight 1, as given or estimated."""
    status: IntOrArray = field(default=STATUS_OK, repr=False)
    """A `Status` for each group."""
    groups: Labels | None = field(default=None, repr=False)
    """The sorted labels, if there are groups."""
    _inliers: Array | None = field(default=None, repr=False)  # None if they are all the points
    _sample: _plots.Sample = field(default=(), repr=False)  # x, y and their weights
    _group_numbers: Array | None = field(default=None, repr=False)
    _names: Names = field(default=("x", "y"), repr=False)

    _added: ClassVar[AddedFields] = {
        7: dict.fromkeys(("residuals", "sigma", "groups", "_inliers", "_group_numbers"))
        | {"status": STATUS_OK, "_names": ("x", "y")}
    }

    @property
    def inliers(self) -> Array:
        """For each point, whether it was used and, under a robust loss, lies near its line."""
        if self._inliers is not None:
            return self._inliers
        if self.residuals is None:
            raise inliers_not_stored()
        return used_rows(self.residuals)

    def predict(self, x: ArrayLike, *, groups: RowLabels | Hashable = None) -> Array:
        """The height of the line at each `x`.

        A fit to groups gives a first axis for them, or with `groups`, each point its own line.
        """
        x, groups = paired("m,m", x=x, groups=groups)
        at = as_real_array(x, "x")
        if groups is None:
            return (np.multiply.outer(self.slope, at).T + self.intercept).T
        numbers = fitted_numbers(self.groups, groups, at.size)
        heights = by_row(self.intercept, numbers) + by_row(self.slope, numbers) * at.ravel()
        return heights.reshape(at.shape)[()]

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        kind: Literal["fit", "residual"] = "fit",
        group: Hashable = None,
    ) -> "Axes":
        """Draw on `ax`, or on a new figure, and return the axes.

        ``"fit"`` is the line among the points, and ``"residual"`` their heights above it. Of
        groups it shows the first, or the one with the label `group`.
        """
        as_choice(kind, "kind", ("fit", "residual"))
        at = chosen_group(self.groups, group)

        def height(x: Array) -> Array:
            return self.predict(x, groups=label_at(self.groups, at))

        x_name, y_name = self._names
        if kind == "fit":
            points = self._points(at) if self._sample else None
            ax = _plots.curve(ax, points, height, (x_name, y_name))
        else:
            points = self._points(at)
            heights = points.y - height(points.x)
            ax = _plots.point_residuals(ax, points._replace(y=heights), x_name)
        return title_group(ax, self.groups, at)

    def _points(self, at: tuple[int, ...]) -> _plots.Points:
        is_own = rows_in_group(self._group_numbers, at)
        kept = _plots.shown(is_own, *self._sample)
        x, y = _plots.needed(_plots.used(kept, 2))
        x_weights, y_weights = kept[2:]
        noise = 1 if self.sigma is None else np.asarray(self.sigma)[at]
        errors = _plots.deviations(x_weights, noise), _plots.deviations(y_weights, noise)
        (inliers,) = _plots.shown(is_own, None if self.sigma is None else self._inliers)
        return _plots.Points(x, y, *errors, inliers)


def fit_line(
    x: ArrayLike,
    y: ArrayLike,
    *,
    x_weights: ArrayLike | None = None,
    y_weights: ArrayLike | None = None,
    correlation: ArrayLike | None = None,
    first_order: bool = False,
    missing: Literal["raise", "drop"] = "raise",
    loss: Loss = "squared",
    sigma: float | None = None,
    seed: Seed = 0,
    groups: RowLabels | None = None,
    on_failure: OnFailure = "raise",
    progress: bool = False,
) -> LineResult:
    """The line ``y = intercept + slope * x`` through points with errors in both coordinates.

    With no weights it is the orthogonal fit, with two numbers Deming's, and with a weight for each
    point York's. A vertical line raises `NoSolutionError`.

    Parameters
    ----------
    x, y : (m,)
    x_weights, y_weights : a number or (m,)
        1 / variance; by default 1. A point with either weight 0 is left out. If both are given,
        `stderr` takes them as the true variances; otherwise only their ratios count.
    correlation : a number or (m,)
        Of a point's two errors, strictly between -1 and 1; by default 0.
    first_order
        Keep York's `stderr` even where the noise in `x` makes it too small.
    missing, loss, sigma, seed, groups, on_failure, progress
        As in `regress`. The loss is of the points' weighted distances from the line.
    """
    fields: dict[str, Any] = {}
    if not _UNLABELLED.issuperset(map(type, (x, y, x_weights, y_weights, groups))):
        noise = {"x_weights": x_weights, "y_weights": y_weights, "correlation": correlation}
        x, y, groups, x_weights, y_weights, correlation = paired(
            "m,m,m,m,m,m", x=x, y=y, groups=groups, **noise
        )
        fields["_names"] = (*(series_name(x) or ("x",)), *(series_name(y) or ("y",)))
    x = as_real_array(x, "x", 1)
    y = as_real_array(y, "y", 1)
    x_weights = _per_point(x_weights, "x_weights")
    y_weights = _per_point(y_weights, "y_weights")
    options: _core.LineOptions = {
        "x_weights": x_weights,
        "y_weights": y_weights,
        "correlation": _per_point(correlation, "correlation"),
        "first_order": bool(first_order),
    }
    if missing != "raise":
        options["drop_missing"] = drops_missing(missing)
    if loss != "squared" or sigma is not None:
        options["robust"] = robust_options(loss, sigma, seed)
    if groups is None and on_failure == "raise":
        fields |= _core.fit_line(x, y, **options)
    else:
        fields |= _fit_stack(x, y, options, groups, on_failure, progress)
    has_weights = x_weights is not None or y_weights is not None
    if has_weights and fields["_inliers"] is None:
        fields["_inliers"] = used_rows(fields["residuals"], x_weights, y_weights)
    keep = _plots.sample if groups is None else _plots.whole
    fields["_sample"] = keep(x, y, x_weights, y_weights)
    return make(LineResult, fields)


def _fit_stack(
    x: Array,
    y: Array,
    options: "_core.LineOptions",
    groups: Any,
    on_failure: OnFailure,
    progress: bool,
) -> dict[str, Any]:
    """The fields for each group, or for one line that may fail."""
    keywords: dict[str, Any] = {"name_of": lambda _: ""}
    fields: dict[str, Any] = {}
    leading: tuple[int, ...] = ()
    if groups is not None:
        grouping = Grouping.of(groups, drops_missing=bool(options.get("drop_missing")))
        keywords = grouping.keywords()
        fields = grouping.kept_fields()
        leading = grouping.labels.shape
    fit = _core.fit_line_stack
    if progress:
        fit = counting_problems("fit_line", fit, int(np.prod(leading)))
    found = fit(x, y, **options, **keywords, continue_on_failure=continues_on_failure(on_failure))
    by_point = {"residuals": found["residuals"], "_inliers": found["inliers"]}
    return fields | unflattened_fields(found["lines"], leading) | by_point


def _per_point(value: ArrayLike | None, name: str) -> Array | None:
    """A vector, of one entry if the value stands for all the points."""
    if value is None:
        return None
    array = as_real_array(value, name)
    return as_real_array(array[None] if array.ndim == 0 else array, name, 1)
