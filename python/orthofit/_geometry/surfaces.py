"""A fitted ellipsoid or sphere: its errors, its distances and its picture."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Literal, cast, get_args

import numpy as np
from numpy.typing import ArrayLike

from .. import _core, _plots
from .._arguments import Names, as_choice, as_real_array, by_name, paired
from .._errors import STATUS_OK
from .._groups import by_row, chosen_group, fitted_numbers, label_at, rows_in_group, title_group
from .._iteration import StackableResult
from .._results import Result, make
from .._robust import inliers_not_stored, used_rows
from .._stacks import flattened, unflattened
from .._storage import AddedFields
from .._types import Array, BoolOrArray, FloatOrArray, IntOrArray, Labels, RowLabels, Shape

if TYPE_CHECKING:
    from matplotlib.axes import Axes


Picture = Literal["fit", "residual", "convergence"]


def is_contour(points: Array) -> bool:
    """Whether the shape is OpenCV's ``(..., n, 1, d)``. No surface is fitted to a set of one."""
    return points.ndim > 2 and points.shape[-2] == 1


@dataclass(frozen=True, repr=False, eq=False)
class EllipsoidErrors(Result):
    """Standard errors. They are NaN unless the fit is geometric and unique."""

    center: Array
    """Of each coordinate."""
    semi_axes: Array
    """Of each length."""


@dataclass(frozen=True, repr=False, eq=False)
class SphereErrors(Result):
    """Standard errors. They are NaN unless the fit is unique."""

    center: Array
    """Of each coordinate."""
    radius: FloatOrArray
    """In the units of the points."""


@dataclass(frozen=True, repr=False, eq=False)
class SurfaceResult(StackableResult):
    """What the two kinds of surface share."""

    center: Array
    """``(d,)``, after the leading axes of a stack, as in every field."""
    sigma: FloatOrArray | None = field(default=None, repr=False, kw_only=True)
    """With a robust loss, the noise of an inlier of weight 1, as given or estimated."""
    status: IntOrArray = field(default=STATUS_OK, repr=False, kw_only=True)
    """A `Status` for each problem of a stack."""
    groups: Labels | None = field(default=None, repr=False, kw_only=True)
    """The sorted labels, if the problems are groups."""
    # Of the centre, and then of the sizes.
    _errors: Array | None = field(default=None, repr=False, kw_only=True)
    # None for a few points under the squared loss, and before format 7.
    _inliers: Array | None = field(default=None, repr=False, kw_only=True)
    # The points and their weights.
    _sample: _plots.Sample = field(default=(), repr=False, kw_only=True)
    _group_numbers: Array | None = field(default=None, repr=False, kw_only=True)
    _columns: Names = field(default=(), repr=False, kw_only=True)

    _added: ClassVar[AddedFields] = {
        4: {"unique": True},
        7: dict.fromkeys(("sigma", "groups", "_errors", "_inliers", "_group_numbers")),
    }

    @property
    def inliers(self) -> Array:
        """For each point, whether it was used and, under a robust loss, lies near its surface."""
        if self._inliers is not None:
            return self._inliers
        points, weights = self._sample or (None, None)
        if points is None or len(points) >= _plots.MOST_POINTS:  # none are kept, or maybe not all
            raise inliers_not_stored()
        return used_rows(points[:, 0], weights)

    @property
    def calibration(self) -> Array:
        """The symmetric matrix that takes ``points - center`` to the unit sphere."""
        axes, semi_axes = self._frame()
        matrix = (axes / semi_axes[..., None, :]) @ axes.swapaxes(-1, -2)
        return (matrix + matrix.swapaxes(-1, -2)) / 2

    def distances(
        self, points: ArrayLike, *, signed: bool = False, groups: RowLabels | Hashable = None
    ) -> Array:
        """From each point to the surface; with `signed`, negative inside.

        `points` is ``(..., n, d)``, with leading axes that broadcast with a stack's, or one point.
        An OpenCV contour, ``(n, 1, d)``, is n points, and a stack takes one for each of its fits.
        With `groups`, each of n points is measured from the surface of its own.
        """
        if groups is not None:
            points, groups = paired("nd,n", points=points, groups=groups)
        given = as_real_array(by_name(points, "points", self._columns), "points")
        own_leading = self.center.shape[:-1] if groups is None else ()
        if is_contour(given) and given.shape[:-3] == own_leading:
            given = given[..., 0, :]
        d = self.center.shape[-1]
        if given.shape[-1:] != (d,):
            raise ValueError(f"points has shape {given.shape}; its last axis must have length {d}")
        rows = given[None] if given.ndim == 1 else given
        found = self._from_each(rows) if groups is None else self._from_own(rows, groups)
        if not signed:
            np.abs(found, out=found)
        return found[..., 0][()] if given.ndim == 1 else found

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        kind: Picture = "fit",
        index: _plots.Position = None,
        group: Hashable = None,
    ) -> "Axes":
        """Draw on `ax`, or on a new figure, and return the axes.

        ``"fit"`` is the curve among the points; in more dimensions, the outline along the first
        two coordinates. ``"residual"`` is each point's signed distance. In a stack, `index` or the
        label `group` chooses the problem; by default the first.
        """
        as_choice(kind, "kind", get_args(Picture))
        at = _plots.chosen_problem(index, self.center.shape[:-1])
        if group is not None:
            at = chosen_group(self.groups, group)
        if kind == "convergence":
            return super().plot(ax)
        ax = self._plot_distances(ax, at) if kind == "residual" else self._plot_outline(ax, at)
        return title_group(_plots.title_problem(ax, at, self.status), self.groups, at)

    def _plot_outline(self, ax: "Axes | None", at: tuple[int, ...]) -> "Axes":
        shown = None
        if self._sample and self.center.shape[-1] > 1:
            points = self._shown(at)
            shown = self._marked(points[:, 0], points[:, 1], at)
        axes, semi_axes = self._frame()
        return _plots.ellipsoid(ax, self.center[at], axes[at] * semi_axes[at], shown, self._columns)

    def _plot_distances(self, ax: "Axes | None", at: tuple[int, ...]) -> "Axes":
        points = self._shown(at)
        is_drawn = np.isfinite(points).all(axis=1)
        label = label_at(self.groups, at)
        distances = np.full(len(points), np.nan)
        distances[is_drawn] = self.distances(points[is_drawn], signed=True, groups=label)
        marked = self._marked(np.arange(len(points)), distances, at)
        return _plots.point_residuals(ax, marked._replace(x_errors=None), "point")

    def _shown(self, at: tuple[int, ...]) -> Array:
        """The points to draw, with NaN for those that this problem did not use."""
        kept = _plots.shown(rows_in_group(self._group_numbers, at), *self._sample)
        return _plots.needed(_plots.used(kept, 1))[0]

    def _marked(self, x: Array, y: Array, at: tuple[int, ...]) -> _plots.Points:
        """With the error bars and the outliers of the sample."""
        is_own = rows_in_group(self._group_numbers, at)
        weights, inliers = _plots.shown(is_own, self._sample[1], self._inliers)
        if self.sigma is None:
            noise = np.sqrt(np.asarray(self.cost)[at] / max(1, np.isfinite(y).sum()))
            inliers = None  # no point is an outlier, even if the problem failed
        else:
            noise = np.asarray(self.sigma)[at]
        errors = _plots.deviations(weights, noise)
        return _plots.Points(x, y, errors, errors, inliers)

    def _from_each(self, points: Array) -> Array:
        leading = self.center.shape[:-1]
        if points.shape[:-2] != leading:
            leading = np.broadcast_shapes(points.shape[:-2], leading)
        rows = flattened(points, "points", leading, 2)
        found: Array = unflattened(self._measure(self._view(leading), rows), leading)
        return found

    def _from_own(self, points: Array, groups: Any) -> Array:
        numbers = fitted_numbers(self.groups, groups, len(as_real_array(points, "points", 2)))
        surfaces = self._view(self.center.shape[:-1])
        own = {name: by_row(values, numbers) for name, values in surfaces.items()}
        return self._measure(own, points[:, None])[:, 0]

    def _errors_or_nan(self, count: int) -> Array:
        if self._errors is None:
            return np.full((*self.center.shape[:-1], count), np.nan)
        return self._errors

    def _frame(self) -> tuple[Array, Array]:
        """The axes and the semi-axes."""
        raise NotImplementedError

    def _view(self, leading: Shape) -> Any:
        """The surface of each problem in a stack with these leading axes, for the extension."""
        raise NotImplementedError

    def _measure(self, surfaces: Any, points: Array) -> Array:
        """The signed distances of a set of points from each of the surfaces of `_view`."""
        raise NotImplementedError


@dataclass(frozen=True, repr=False, eq=False)
class EllipsoidResult(SurfaceResult):
    """What `fit_ellipsoid` returns. `cost` is NaN for a direct method under the squared loss."""

    semi_axes: Array
    """Descending."""
    axes: Array
    """Their directions, as columns. The largest entry of each is positive."""
    unique: BoolOrArray = cast(BoolOrArray, True)
    """False if the points do not determine the surface. It is then the most modest that fits."""

    @property
    def angle(self) -> FloatOrArray:
        """From the first coordinate axis to the major axis of an ellipse, in (-pi/2, pi/2]."""
        if self.center.shape[-1] != 2:
            raise AttributeError("only an ellipse, in 2 dimensions, has an angle; use axes")
        angle = np.arctan2(self.axes[..., 1, 0], self.axes[..., 0, 0])
        # Turn by a half where the axis points left. As factors, the masks are faster than np.where.
        return angle - np.pi * (angle > np.pi / 2) + np.pi * (angle <= -np.pi / 2)

    @property
    def stderr(self) -> EllipsoidErrors:
        """Of `center` and `semi_axes`, with the noise level from the scatter."""
        d = self.center.shape[-1]
        errors = self._errors_or_nan(2 * d)
        return make(EllipsoidErrors, {"center": errors[..., :d], "semi_axes": errors[..., d:]})

    def _frame(self) -> tuple[Array, Array]:
        return self.axes, self.semi_axes

    def _view(self, leading: Shape) -> "_core.EllipsoidView":
        return {
            "center": _contiguous(self.center, leading, own_axes=1),
            "semi_axes": _contiguous(self.semi_axes, leading, own_axes=1),
            "axes": _contiguous(self.axes, leading, own_axes=2),
        }

    def _measure(self, surfaces: Any, points: Array) -> Array:
        return _core.ellipsoid_distances(surfaces, points)


@dataclass(frozen=True, repr=False, eq=False)
class SphereResult(SurfaceResult):
    """What `fit_sphere` returns."""

    radius: FloatOrArray
    """In the units of the points."""
    unique: BoolOrArray = cast(BoolOrArray, True)
    """False if the points do not determine the surface. It is then the most modest that fits."""

    @property
    def stderr(self) -> SphereErrors:
        """Of `center` and `radius`, with the noise level from the scatter."""
        errors = self._errors_or_nan(self.center.shape[-1] + 1)
        return make(SphereErrors, {"center": errors[..., :-1], "radius": errors[..., -1][()]})

    def _frame(self) -> tuple[Array, Array]:
        d = self.center.shape[-1]
        axes = np.broadcast_to(np.eye(d), (*self.center.shape, d))
        return axes, np.multiply.outer(self.radius, np.ones(d))

    def _view(self, leading: Shape) -> "_core.SphereView":
        return {
            "center": _contiguous(self.center, leading, own_axes=1),
            "radius": _contiguous(np.asarray(self.radius)[..., None], leading, own_axes=1),
        }

    def _measure(self, surfaces: Any, points: Array) -> Array:
        return _core.sphere_distances(surfaces, points)


def _contiguous(array: Array, leading: Shape, own_axes: int) -> Array:
    if leading or array.ndim != own_axes:
        array = flattened(array, "init", leading, own_axes)
    return np.ascontiguousarray(array)
