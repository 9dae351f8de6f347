"""`fit_separable` on synthetic peaks. The error is as in the suite of exponentials."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import orthofit as of
from harness import Case, excess_over
from scipy import optimize


def peaks(length: int, count: int, columns: int) -> Case:
    rng, x = np.random.default_rng(0), np.linspace(0, count + 1, length)
    truth = np.r_[1 + np.arange(count), np.full(count, 0.25)]
    start = truth + 0.08

    def basis(parameters: Any) -> Any:
        shapes = np.exp(-(((x[:, None] - parameters[:count]) / parameters[count:]) ** 2))
        return np.c_[shapes, np.ones(length)]

    clean = basis(truth) @ rng.uniform(0.5, 2, (count + 1, columns))
    y = clean + 0.05 * rng.standard_normal(clean.shape)

    def projected(parameters: Any) -> Any:
        Q = np.linalg.qr(basis(parameters))[0]
        return Q @ (Q.T @ y)

    def by_projection() -> Any:
        return projected(optimize.leastsq(lambda p: (y - projected(p)).ravel(), start)[0])

    def by_curve_fit() -> Any:
        def model(_: Any, *p: float) -> Any:
            return basis(np.array(p[: 2 * count])) @ p[2 * count :]

        found = optimize.curve_fit(model, x, y[:, 0], np.r_[start, np.ones(count + 1)])[0]
        return model(x, *found)[:, None]

    peers = {"SciPy with projection": by_projection}
    if columns == 1:
        peers["curve_fit"] = by_curve_fit
    return Case(
        f"fit_separable, {count} peaks, {length:,} × {columns}",
        lambda: of.fit_separable(basis, y, start).approx,
        excess_over(y, clean),
        peers,
    )


def cases() -> Iterator[Case]:
    yield from (peaks(60, 2, 1), peaks(20_000, 5, 1), peaks(300, 3, 400))
