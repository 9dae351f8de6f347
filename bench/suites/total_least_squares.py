"""`tls` and `fit_line` on synthetic Gaussian data.

The error is the relative distance from NumPy's answer.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import orthofit as of
from harness import Case, against
from problems import problem

from suites import group_labels


def tls(*shape: int) -> Case:
    A, y = problem(*shape)
    y += A.sum(axis=-1)

    def by_svd() -> Any:
        v = np.linalg.svd(np.concatenate([A, y[..., None]], -1), full_matrices=False)[2][..., -1, :]
        return -v[..., :-1] / v[..., -1:]

    name = "tls " + " × ".join(f"{size:,}" for size in shape)
    return against(name, lambda: of.tls(A, y).x, {"NumPy SVD": by_svd})


def wide_tls(m: int, n: int) -> Case:
    A, y = problem(m, n)
    peers = {"NumPy lstsq": lambda: np.linalg.lstsq(A, y, rcond=None)[0]}
    return against(f"tls {m:,} × {n:,}", lambda: of.tls(A, y).x, peers)


def correction(m: int, n: int) -> Case:
    A, y = problem(m, n)
    fit = of.tls(A, y + A.sum(axis=1))
    b = np.append(fit.x, -1)
    peers = {"NumPy outer product": lambda: np.outer(y - A @ fit.x, b / (b @ b))}
    return against(f"TlsResult.correction {m:,} × {n}", lambda: fit.correction(A, y), peers)


def line(m: int) -> Case:
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, m)
    y = 1 - 0.7 * x + 0.2 * rng.standard_normal(m)

    def by_moments() -> Any:
        dx, dy = x - x.mean(), y - y.mean()
        xy, excess = dx @ dy, (dy @ dy - dx @ dx) / 2
        return (excess + np.hypot(excess, xy)) / xy

    return against(f"fit_line {m:,}", lambda: of.fit_line(x, y).slope, {"NumPy": by_moments})


def york(m: int) -> Case:
    rng = np.random.default_rng(0)
    true = rng.uniform(0, 10, m)
    x_weights, y_weights = rng.uniform(5, 50, (2, m))
    x = rng.normal(true, x_weights**-0.5)
    y = rng.normal(1 - 0.7 * true, y_weights**-0.5)

    def by_iteration() -> Any:
        var_x, var_y, slope = 1 / x_weights, 1 / y_weights, 0.0
        while True:
            w = 1 / (var_y + slope**2 * var_x)
            share = w / w.sum()
            dx, dy = x - share @ x, y - share @ y
            moved = w * w * (dx * var_y + slope * dy * var_x)
            before, slope = slope, (moved @ dy) / (moved @ dx)
            if abs(slope - before) <= 1e-11 * abs(slope):
                return slope

    return against(
        f"fit_line, York, {m:,}",
        lambda: of.fit_line(x, y, x_weights=x_weights, y_weights=y_weights).slope,
        {"York's iteration in NumPy": by_iteration},
    )


def grouped_lines(m: int, count: int) -> Case:
    rng, groups = np.random.default_rng(0), group_labels(m, count)
    x = rng.uniform(0, 10, m)
    y = rng.normal(1 - 0.7 * x, 0.2)

    def by_moments() -> Any:
        sizes = np.bincount(groups)
        sx, sy, xx, xy, yy = (np.bincount(groups, v) for v in (x, y, x * x, x * y, y * y))
        xy, excess = xy - sx * sy / sizes, (yy - xx - (sy * sy - sx * sx) / sizes) / 2
        return (excess + np.hypot(excess, xy)) / xy

    name, peers = f"fit_line {m:,}, {count:,} groups", {"moments by bincount": by_moments}
    return against(name, lambda: of.fit_line(x, y, groups=groups).slope, peers)


def cases() -> Iterator[Case]:
    yield from (
        tls(12, 2),
        tls(100_000, 10),
        tls(1500, 200),
        tls(20_000, 10, 3),
        wide_tls(40, 5000),
    )
    yield from (correction(12, 2), correction(100_000, 10))
    yield from (line(15), line(1_000_000), york(15), york(200_000))
    yield from (grouped_lines(55, 4), grouped_lines(730_000, 9100))
