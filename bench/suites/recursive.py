"""`RLS`, windows and chunks, on synthetic Gaussian data.

The error is the relative distance from NumPy's answer after the last row, with the same forgetting
or window.
"""

from collections.abc import Iterator
from typing import Any

import ecosystem
import numpy as np
import orthofit as of
import padasip
import polars as pl
import polars_ols
from harness import Call, Case, against, distance_from
from problems import problem
from scipy.linalg import blas, cho_factor, cho_solve
from statsmodels.regression.rolling import RollingOLS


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
    )
    yield Case(f"RLS.run, {size}", recursive, error, peers)


def inverse_updates(A: Any, Y: Any, forgetting: float) -> Any:
    """The textbook filter from P = I, for frames (T, filters, n) and (T, filters, k)."""
    filters, n = A.shape[1:]
    P = np.tile(np.eye(n, dtype=A.dtype), (filters, 1, 1))
    X = np.zeros((filters, n, Y.shape[2]), A.dtype)
    for rows, values in zip(A[:, :, None], Y[:, :, None], strict=True):
        direction = P @ rows.conj().swapaxes(1, 2)
        gain = direction / (forgetting + (rows @ direction).real)
        X += gain * (values - rows @ X)
        P -= gain * direction.conj().swapaxes(1, 2)
        P /= forgetting
    return X


def frames(length: int, filters: int, n: int, k: int = 1, dtype: type = float) -> Iterator[Case]:
    A, Y = problem(length, filters, n)[0], problem(length + 1, filters, k)[0][1:]
    if dtype is complex:
        A, Y = A + 1j * A[::-1, ::-1, ::-1], Y + 1j * Y[::-1]

    def new_bank() -> of.RLS:
        return of.RLS(n, shape=filters, outputs=k, forgetting=0.998, ridge=1, dtype=dtype)

    def by_updates() -> Any:
        bank = new_bank()
        for a, y in zip(A, Y, strict=True):
            bank.update(a, y)
        return bank.x

    def by_one_run() -> Any:
        bank = new_bank()
        bank.run(A, Y)
        return bank.x

    size = f"{length:,} frames, {filters:,} {dtype.__name__} filters, n = {n}, {k} outputs"
    peers: dict[str, Call] = {"batched NumPy": lambda: inverse_updates(A, Y, 0.998)}
    yield against(f"RLS.update, {size}", by_updates, peers)
    yield against(f"RLS.run, {size}", by_one_run, peers)


def readings(n: int) -> Iterator[Case]:
    A, y = problem(3 * n, n)
    rls, gram, moments = of.RLS(n), A.T @ A, y @ A
    rls.run(A, y)
    peers: dict[str, Call] = {"NumPy": lambda: np.linalg.solve(gram, moments)}
    yield against(f"RLS.x, n = {n}", lambda: rls.x, peers)
    peers = {"NumPy": lambda: np.linalg.inv(gram)}
    yield against(f"RLS.covariance, n = {n}", lambda: rls.covariance, peers)

    inverse, a = np.linalg.inv(gram), A[0]

    def by_blas() -> Any:
        column = inverse @ a
        return blas.dger(-1 / (1 + a @ column), column, column, a=inverse.T).T

    yield against(f"rank1_update, n = {n}", lambda: of.rank1_update(inverse, a), {"dger": by_blas})


def window_sums(length: int, n: int, k: int, window: int, missing: float = 0) -> Case:
    """With standard errors, against differences of cumulative normal equations."""
    A, Y = problem(length, n)[0], problem(length + 1, k)[0][::-1][:length].copy()
    Y[np.random.default_rng(1).random(Y.shape) < missing] = np.nan

    def in_windows(terms: Any) -> Any:
        totals = np.concatenate([np.zeros_like(terms[:1]), np.cumsum(terms, axis=0)])
        return totals[window:] - totals[:-window]

    def peer() -> Any:
        seen = ~np.isnan(Y) if missing else np.ones((length, 1), bool)
        values = np.nan_to_num(Y)
        products = (A[:, :, None] * A[:, None])[:, None]
        inverses = np.linalg.inv(in_windows(seen[..., None, None] * products))
        moments = in_windows(values[..., None] * A[:, None])
        x = (inverses @ moments[..., None])[..., 0]
        variances = (in_windows(values**2) - (x * moments).sum(axis=2)) / (in_windows(seen) - n)
        return np.sqrt(variances[..., None] * np.einsum("...ii->...i", inverses)).swapaxes(1, 2)

    def ours() -> Any:
        fit = of.rolling_lstsq(A, Y, window, stderr=True, missing="drop" if missing else "raise")
        return np.asarray(fit.stderr)[window - 1 :]

    name = f"rolling_lstsq with stderr, {length:,} × {n}, {k} y, {missing:.0%} missing"
    return against(name, ours, {"cumulative sums": peer})


def short_chunks(count: int, rows: int, n: int) -> Iterator[Case]:
    A, y = problem(count, rows, n)

    def accumulated(first: int = 0, step: int = 1) -> of.Accumulator:
        total = of.Accumulator(n)
        for chunk, values in zip(A[first::step], y[first::step], strict=True):
            total.add(chunk, values)
        return total

    def merged() -> Any:
        total = accumulated(0, 2)
        total.merge(accumulated(1, 2))
        return total.ridge(1.0).x

    def normal_equations(ridge: float) -> Any:
        gram, moments = ridge * np.eye(n), np.zeros(n)
        for chunk, values in zip(A, y, strict=True):
            gram += chunk.T @ chunk
            moments += values @ chunk
        return cho_solve(cho_factor(gram), moments)

    size = f"{count:,} chunks of {rows} × {n}"
    peers: dict[str, Call] = {"sum of AᵀA": lambda: normal_equations(0)}
    yield against(f"Accumulator, then lstsq, {size}", lambda: accumulated().lstsq().x, peers)
    peers = {"sum of AᵀA": lambda: normal_equations(1)}
    yield against(f"Accumulator, then merge and ridge, {size}", merged, peers)


def weighted_windows(length: int, n: int, window: int) -> Case:
    (A, y), weights = problem(length, n), np.random.default_rng(1).uniform(0.2, 5, length)

    def peer() -> Any:
        totals = np.zeros((length + 1, n, n + 1))
        terms = (A * weights[:, None])[:, :, None] * np.column_stack([A, y])[:, None]
        np.cumsum(terms, axis=0, out=totals[1:])
        sums = totals[window:] - totals[:-window]
        return np.linalg.solve(sums[..., :n], sums[..., n:])[..., 0]

    return against(
        f"rolling_lstsq with weights, {length:,} × {n}, window {window}",
        lambda: of.rolling_lstsq(A, y, window, weights=weights).x[window - 1 :],
        {"cumulative sums": peer},
    )


def cases() -> Iterator[Case]:
    yield from map(whole_run, (4, 16, 64))
    yield from map(row_by_row, (8, 64))
    yield from frames(20, 6, 2)
    yield from frames(50, 513, 6, dtype=complex)
    yield from frames(1000, 1, 12, k=24)
    yield from readings(4)
    yield from readings(300)
    yield from windows(2, 12, rows=150)
    yield window_sums(120, 2, 1, 15)
    yield window_sums(30_000, 3, 1, 120)
    yield window_sums(1000, 3, 40, 90, missing=0.03)
    yield from short_chunks(10, 4, 3)
    yield from short_chunks(400, 25, 60)
    for n, window in (5, 250), (5, 10_000), (30, 250):
        yield from windows(n, window)
    yield from short_chunks(20, 50_000, 20)
    yield from ecosystem.recursive_cases()
    yield from (weighted_windows(110, 2, 13), weighted_windows(70_000, 4, 190))
