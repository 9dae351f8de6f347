"""The table of a regression."""

from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _core
from .._groups import label_text
from .._tables import Table, table_lines
from .pictures import y_names

if TYPE_CHECKING:
    from .result import RegressionResult


def summary(fit: "RegressionResult", level: float) -> Table:
    """A table for each group and each column of y."""
    names = y_names(fit._y_columns, fit.residuals.shape[1:])
    has_columns = fit.residuals.ndim == 2
    freedoms = fit._by_problem(fit._fitted.levels()["freedom"])
    tables = []
    for problem in np.ndindex(np.shape(fit.sigma)):
        title = [names[problem[-1] if has_columns else 0]]
        if fit.groups is not None:
            title.append(f"group {label_text(fit.groups[problem[0]])}")
        heading = ", ".join(filter(None, title))
        lines = _lines(fit, problem, level, float(np.asarray(freedoms)[problem]))
        tables.append("\n".join([heading, *lines] if heading else lines))
    return Table("\n\n".join(tables))


def _lines(
    fit: "RegressionResult", problem: tuple[int, ...], level: float, freedom: float
) -> list[str]:
    def of_problem(values: Any) -> Any:
        return np.asarray(values)[problem]

    if of_problem(fit.rank) < 0:
        return ["no answer"]
    groups = 0 if fit.groups is None else 1
    at: Any = (*problem[:groups], slice(None), *problem[groups:])
    coef, stderr = fit.coef[at], fit.stderr[at]
    half = stderr * _core.interval_factor(level, freedom)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = coef / stderr
    columns = [
        ("coef", coef, 6),
        ("stderr", stderr, 4),
        ("z" if np.isinf(freedom) else "t", ratios, 4),
        ("p", fit.p_values[at], 3),
        (f"{level:.4g} lower", coef - half, 6),
        (f"{level:.4g} upper", coef + half, 6),
    ]
    count, rank, sigma, r2 = map(of_problem, (fit.count, fit.rank, fit.sigma, fit.r2))
    adjusted, f, p = map(of_problem, (fit.adjusted_r2, fit.f_statistic, fit.f_p_value))
    method = f"{fit.stderr_kind} standard errors"
    if fit.loss != "squared":
        method += f", {fit.loss} loss"
    if fit.loss != "squared" and fit.groups is None:
        method += f", outliers: {count - of_problem(fit.inliers.sum(axis=0))}"
    return [
        *table_lines(fit.names, columns),
        "",
        f"{count} rows, rank {rank}, sigma {sigma:.6g}, r2 {r2:.6g}",
        f"adjusted r2 {adjusted:.6g}, F {f:.6g} (p {p:.3g})",
        method,
    ]
