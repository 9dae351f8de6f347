"""`RLS` on synthetic Gaussian data. The error is the final distance from weighted `lstsq`."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import orthofit as of
import padasip
import polars as pl
import polars_ols
from harness import Case, distance_from

from suites.least_squares import problem


def batch_answer(A: Any, y: Any, forgetting: float) -> Any:
    roots = np.sqrt(forgetting) ** np.arange(len(A))[::-1]
    return np.linalg.lstsq(A * roots[:, None], y * roots, rcond=None)[0]


def whole_run(n: int, half_life: float = 700) -> Case:
    A, y = problem(20_000, n)
    forgetting = 0.5 ** (1 / half_life)
    frame = pl.DataFrame(A).with_columns(y=y)
    expression = polars_ols.compute_recursive_least_squares(
        pl.col("y"),
        *map(pl.col, frame.columns[:-1]),
        mode="coefficients",
        rls_kwargs=polars_ols.RLSKwargs(half_life=half_life),
    )
    return Case(
        f"RLS.run, 20,000 rows, n = {n}, with the path",
        lambda: of.RLS(n, forgetting=forgetting).run(A, y, path=True).path[-1],  # type: ignore[index]
        distance_from(batch_answer(A, y, forgetting)),
        {"polars-ols": lambda: list(frame.select(expression)[-1, 0].values())},
    )


def row_by_row(n: int, forgetting: float = 0.99) -> Case:
    A, y = problem(2000, n)
    samples = list(zip(A, y, strict=True))

    def ours() -> Any:
        rls = of.RLS(n, forgetting=forgetting)
        for a, value in samples:
            rls.update(a, value)
        return rls.x

    def peer() -> Any:
        rls = padasip.filters.FilterRLS(n, mu=forgetting)
        for a, value in samples:
            rls.adapt(value, a)
        return rls.w

    error = distance_from(batch_answer(A, y, forgetting))
    return Case(f"RLS.update, 2,000 calls, n = {n}", ours, error, {"padasip": peer})


def cases() -> Iterator[Case]:
    yield from map(whole_run, (4, 16, 64))
    yield row_by_row(8)
