"""Linear and polynomial regression, with standard errors and intervals."""

from functools import lru_cache
from typing import Any, Literal, cast

import numpy as np
from numpy.typing import ArrayLike

from .. import _core, _plots
from .._arguments import (
    Names,
    as_integer,
    as_real_array,
    column_names,
    drops_missing,
    optional_real,
    paired,
    series_name,
)
from .._least_squares.ambiguous import warn_of_columns
from .._least_squares.arguments import right_hand_sides
from .._results import make
from .._types import Array, Loss, OnFailure, RowLabels, Seed
from .options import ErrorKind, FurtherOptions, further_options
from .pictures import only_regressor
from .result import RegressionResult


def regress(
    X: ArrayLike,
    y: ArrayLike,
    *,
    intercept: bool = True,
    weights: ArrayLike | None = None,
    cov: ArrayLike | None = None,
    known_variance: bool = False,
    missing: Literal["raise", "drop"] = "raise",
    scale_columns: bool = True,
    stderr: ErrorKind = "classical",
    lags: int | None = None,
    clusters: RowLabels | None = None,
    loss: Loss = "squared",
    sigma: float | None = None,
    seed: Seed = 0,
    groups: RowLabels | None = None,
    on_failure: OnFailure = "raise",
    progress: bool = False,
) -> RegressionResult:
    """Fit ``y ≈ coef[0] + X @ coef[1:]`` to the last digit that the data allows.

    Parameters
    ----------
    X : (m, p) or (m,)
        A data frame's column names go into the summary, and `predict` finds its columns by them.
    y : (m,) or (m, k)
        Several columns share one factorisation. The result's fields then have a last axis for them.
    intercept
        Whether to add a column of ones before those of `X`. If `X` has a constant column, that is
        the intercept and none is added: `coef` then has one entry for each column of `X`.
        Unless `intercept` is false, `predict` holds that column at the value that it had.
    weights : (m,)
        One per row, 1 / variance.
    cov : (m, m)
        The covariance of the noise, in place of `weights`.
    known_variance
        The variances are absolute, so the errors are not scaled by `sigma`.
    missing
        With ``"drop"``, a row with a NaN or a masked entry is skipped instead of raising. A gap
        in one column of `y` drops the row for that column alone.
    scale_columns
        As in `lstsq`.
    stderr
        ``"hc0"`` to ``"hc3"`` allow for noise of unknown, unequal levels; ``"hc3"`` is the safest
        for few rows. ``"hac"`` also allows for correlation between rows up to `lags` apart.
    clusters : (m,)
        In place of `stderr`: a label for each row. The noise may be correlated within a cluster.
    loss
        ``"huber"`` bounds the pull of outliers in `y`. ``"tukey"`` rejects outliers, also those in
        `X`, up to nearly half of the rows.
    sigma
        For those losses, the noise of an inlier of weight 1. By default it is estimated. With it,
        ``"tukey"`` can reject more than half.
    seed
        Of the random samples from which ``"tukey"`` starts.
    groups : (m,)
        A label for each row. The result is a stack with one fit for each label.
    on_failure
        With ``"nan"``, a bad group or column of `y` gets NaN and a `status` instead of raising.
    progress
        Show the progress through the groups or the columns with tqdm.
    """
    has_labels = clusters is not None or groups is not None
    if type(X) is not np.ndarray or type(y) is not np.ndarray or has_labels:
        others = {"weights": weights, "cov": cov, "clusters": clusters, "groups": groups}
        X, y, weights, cov, clusters, groups = paired("mn,m,m,mm,m,m", X=X, y=y, **others)
    rows = as_real_array(X, "X")
    if rows.ndim not in (1, 2):
        raise ValueError(f"X has shape {rows.shape}; it must be (m, p) or (m,)")
    values = right_hand_sides(as_real_array(y, "y"))
    weights = optional_real(weights, "weights", 1)
    drops = drops_missing(missing)
    further = further_options(
        stderr, lags, clusters, loss, sigma, seed, groups, on_failure, progress, drops
    )
    fit = _core.regress if further is None else further.applied("regress", _core.regress, values)
    found = fit(
        rows,
        values,
        intercept=bool(intercept),
        weights=weights,
        cov=optional_real(cov, "cov", 2),
        known_variance=bool(known_variance),
        drop_missing=drops,
        scale_columns=bool(scale_columns),
    )
    if found["ambiguous"]:
        warn_of_columns("regress", "X", X, found["ambiguous"])

    answer = found["answer"]
    labels = column_names(X)
    names = labels or _default_names(X, rows)
    # The result takes over the answer, which spares a small call its copy.
    fields = cast("dict[str, Any]", answer)
    fields["names"] = ("intercept", *names) if answer["_fitted"].adds_intercept() else names
    fields["_labelled"] = bool(labels) and len(set(labels)) == len(labels)
    keep = _plots.sample if groups is None else _plots.whole
    fields["_sample"] = keep(values, only_regressor(rows), weights)
    return _result(fields, y, weights, further)


def polyfit(
    t: ArrayLike,
    y: ArrayLike,
    degree: int,
    *,
    weights: ArrayLike | None = None,
    cov: ArrayLike | None = None,
    known_variance: bool = False,
    missing: Literal["raise", "drop"] = "raise",
    stderr: ErrorKind = "classical",
    lags: int | None = None,
    clusters: RowLabels | None = None,
    loss: Loss = "squared",
    sigma: float | None = None,
    seed: Seed = 0,
    groups: RowLabels | None = None,
    on_failure: OnFailure = "raise",
    progress: bool = False,
) -> RegressionResult:
    """Fit ``y ≈ coef[0] + coef[1] t + … + coef[degree] t ** degree``, with `regress`'s options.

    Use `predict` to evaluate it: that stays accurate where summing the powers does not, such as
    on seconds since 1970. `numpy.polyfit` has the other order, and weights of 1 / sigma.
    """
    degree = as_integer(degree, "degree")
    has_labels = clusters is not None or groups is not None
    if type(t) is not np.ndarray or type(y) is not np.ndarray or has_labels:
        others = {"weights": weights, "cov": cov, "clusters": clusters, "groups": groups}
        t, y, weights, cov, clusters, groups = paired("m,m,m,mm,m,m", t=t, y=y, **others)
    sites = as_real_array(t, "t", 1)
    values = right_hand_sides(as_real_array(y, "y"))
    weights = optional_real(weights, "weights", 1)
    drops = drops_missing(missing)
    further = further_options(
        stderr, lags, clusters, loss, sigma, seed, groups, on_failure, progress, drops
    )
    fit = _core.polyfit if further is None else further.applied("polyfit", _core.polyfit, values)
    answer = fit(
        sites,
        values,
        degree,
        weights=weights,
        cov=optional_real(cov, "cov", 2),
        known_variance=bool(known_variance),
        drop_missing=drops,
    )
    (name,) = series_name(t) or ("t",)
    fields = cast("dict[str, Any]", answer)
    fields["names"] = _power_names(name, degree)
    fields["_labelled"] = False
    keep = _plots.sample if groups is None else _plots.whole
    fields["_sample"] = keep(values, sites, weights)
    return _result(fields, y, weights, further)


def _result(
    fields: dict[str, Any], y: object, weights: Array | None, further: FurtherOptions | None
) -> RegressionResult:
    """`y` is the caller's own object."""
    if type(y) is not np.ndarray:
        fields["_y_columns"] = column_names(y) if fields["residuals"].ndim == 2 else series_name(y)
    if weights is not None:
        fields["_is_usable"] = weights > 0
    if further is not None:
        fields |= further.result_fields(fields)
    return make(RegressionResult, fields)


@lru_cache
def _power_names(name: str, degree: int) -> Names:
    return ("intercept", name, *(f"{name}^{j}" for j in range(2, degree + 1)))[: degree + 1]


@lru_cache
def _numbered_names(count: int) -> Names:
    return tuple(f"x{j}" for j in range(count))


def _default_names(X: object, rows: Array) -> Names:
    """The names of the regressors if `X` is not a table with labels."""
    if rows.ndim == 1:
        return series_name(X) or ("x",)
    return _numbered_names(rows.shape[1])
