"""Windows, chunks and Dask, on synthetic Gaussian data.

The error is the relative distance from NumPy's answer, for a window at the last position.
"""

from collections.abc import Iterator
from typing import Any

import dask.array
import dask.config
import numpy as np
import orthofit as of
import orthofit.dask
from harness import Call, Case, distance_from
from statsmodels.regression.rolling import RollingOLS

from suites.least_squares import problem


def windows(n: int, window: int, rows: int = 20_000) -> Iterator[Case]:
    A, y = problem(rows, n)
    error = distance_from(np.linalg.lstsq(A[-window:], y[-window:], rcond=None)[0])
    peers: dict[str, Call] = {
        "statsmodels": lambda: RollingOLS(y, A, window).fit(params_only=True).params[-1]
    }

    def recursive() -> Any:
        rls = of.RLS(n, window=window)
        rls.run(A, y)
        return rls.x

    size = f"{rows:,} rows, n = {n}, window {window:,}"
    yield Case(
        f"rolling_lstsq, {size}",
        lambda: of.rolling_lstsq(A, y, window).x[-1],
        error,
        peers,
        samples=rows,
    )
    yield Case(f"RLS.run, {size}", recursive, error, peers, samples=rows)


def chunks(m: int = 2_000_000, n: int = 20, rows: int = 100_000) -> Iterator[Case]:
    A, y = problem(m, n)
    error = distance_from(np.linalg.lstsq(A, y, rcond=None)[0])

    def accumulated() -> Any:
        total = of.Accumulator(n)
        for first in range(0, m, rows):
            total.add(A[first : first + rows], y[first : first + rows])
        return total.lstsq().x

    size = f"{m:,} × {n} in chunks of {rows:,}"
    peers: dict[str, Call] = {"NumPy, in memory": lambda: np.linalg.lstsq(A, y, rcond=None)[0]}
    yield Case(f"Accumulator, {size}", accumulated, error, peers)

    da: Any = dask.array  # it has no annotations
    tall, right = da.from_array(A, (rows, n), name=False), da.from_array(y, rows, name=False)
    with dask.config.set(scheduler="threads", num_workers=of.get_threads()):
        peers = {"dask.array": lambda: da.linalg.lstsq(tall, right)[0].compute()}
        yield Case(f"dask.lstsq, {size}", lambda: orthofit.dask.lstsq(tall, right).x, error, peers)


def cases() -> Iterator[Case]:
    for n, window in (5, 250), (5, 10_000), (30, 250):
        yield from windows(n, window)
    yield from chunks()
