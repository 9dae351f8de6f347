"""The options of `fit_exponentials` for instruments. SciPy starts from the typical values."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import orthofit as of
from harness import Case, excess_over
from scipy import optimize

RATES = np.array([0.5, 3.0])
NOISE = 0.01


def decays(t: Any, offset: Any, *sizes_and_rates: Any) -> Any:
    pairs = zip(sizes_and_rates[::2], sizes_and_rates[1::2], strict=True)
    return offset + sum(size * np.exp(-rate * t) for size, rate in pairs)


def pixels(count: int, length: int, order: int, *, nonnegative: bool = False) -> Case:
    rng, t = np.random.default_rng(0), 8 * np.linspace(0, 1, length) ** 1.5
    typical = np.r_[0.1, np.c_[np.ones(order), RATES[:order]].ravel()]
    clean = decays(t, *typical[:, None, None] * rng.uniform(0.7, 1.3, (len(typical), count, 1)))
    w = clean + NOISE * rng.standard_normal(clean.shape)
    bounds = (np.r_[-np.inf, np.zeros(2 * order)] if nonnegative else -np.inf, np.inf)
    data = w[0] if count == 1 else w

    def peer() -> Any:
        fits = (optimize.curve_fit(decays, t, one, typical, bounds=bounds)[0] for one in w)
        return np.array([decays(t, *fit) for fit in fits])

    def ours() -> Any:
        options: Any = {"offset": True, "poles": "real", "nonnegative": nonnegative}
        return of.fit_exponentials(data, order, t=t, **options).approx

    name = f"fit_exponentials(offset), {count:,} of {length:,} uneven samples, order {order}"
    name += ", nonnegative" if nonnegative else ""
    return Case(name, ours, excess_over(w, clean), {"curve_fit": peer})


def counts(count: int, length: int) -> Case:
    rng, t = np.random.default_rng(0), np.linspace(0, 10, length)
    response = np.exp(-(((t - 0.6) / 0.15) ** 2))

    def model(parameters: Any) -> Any:
        return parameters[0] + np.convolve(response, decays(t, 0, *parameters[1:]))[:length]

    typical = np.array([2, 30, 0.5])
    clean = np.array([model(typical * rng.uniform(0.7, 1.3, 3)) for _ in range(count)])
    w = rng.poisson(clean).astype(float)

    def deviances(parameters: Any, observed: Any) -> Any:
        mean = np.maximum(model(parameters), 1e-9)
        halves = mean - observed + observed * np.log(np.maximum(observed, 1e-9) / mean)
        return np.sign(mean - observed) * np.sqrt(2 * np.maximum(halves, 0))

    options: Any = {"offset": True, "poles": "real", "response": response, "noise": "poisson"}
    return Case(
        f"fit_exponentials(response), counts, {count:,} of {length:,} bins",
        lambda: of.fit_exponentials(w, 1, t=t, **options).approx,
        excess_over(w, clean),
        {"SciPy": lambda: np.array([model(optimize.leastsq(deviances, typical, x)[0]) for x in w])},
    )


def shared(count: int, length: int) -> Case:
    rng, t = np.random.default_rng(0), np.geomspace(0.01, 10, length)
    clean = rng.standard_normal((count, 2)) @ np.exp(-np.outer(RATES, t))
    w = clean + NOISE * rng.standard_normal(clean.shape)

    def projected(rates: Any) -> Any:
        Q = np.linalg.qr(np.exp(-np.outer(t, rates)))[0]
        return w @ Q @ Q.T

    def peer() -> Any:
        return projected(optimize.leastsq(lambda p: (w - projected(p)).ravel(), 1.3 * RATES)[0])

    return Case(
        f"fit_exponentials(shared), 2 decays in {count:,} signals of {length} samples",
        lambda: of.fit_exponentials(w, 2, t=t, shared=True, poles="real").approx,
        excess_over(w, clean),
        {"SciPy with projection": peer},
    )


def tones(length: int, poles: Any) -> Case:
    rng = np.random.default_rng(0)
    t = np.sort(rng.uniform(0, length, length))
    frequencies = np.array([0.05, 0.21])
    damping = 0 if poles == "undamped" else -2 / length
    clean = np.exp(damping * t) * np.cos(2 * np.pi * np.outer(t, frequencies)).sum(axis=1)
    w = clean + 0.1 * rng.standard_normal(length)

    def model(t: Any, *p: float) -> Any:
        sizes, found, phases, *rest = np.reshape(p, (-1, 2))
        waves = np.cos(2 * np.pi * np.outer(t, found) + phases)
        return (waves * np.exp(np.outer(t, rest[0])) if rest else waves) @ sizes

    start = np.r_[1, 1, frequencies, 0.1, 0.1, [damping, damping] if damping else []]
    kind = "steady" if poles == "undamped" else "damped"
    return Case(
        f"fit_exponentials(t), 2 {kind} tones at {length:,} random times",
        lambda: of.fit_exponentials(w, 4, t=t, poles=poles).approx,
        excess_over(w, clean),
        {"curve_fit from the truth": lambda: model(t, *optimize.curve_fit(model, t, w, start)[0])},
    )


def cases() -> Iterator[Case]:
    yield from (pixels(1, 40, 2), pixels(1, 5000, 2), pixels(1000, 32, 1), pixels(1000, 90, 2))
    yield from (pixels(100, 90, 2, nonnegative=True), counts(1, 2000), counts(300, 128))
    yield from (shared(8, 60), shared(2000, 150), tones(300, "undamped"), tones(3000, "auto"))
