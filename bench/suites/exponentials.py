"""`fit_exponentials` on synthetic data.

The error is how far a fit's cost exceeds the true signal's, relatively; 0 means that it is at least
as close to the data.
"""

from collections.abc import Iterator
from typing import Any

import hlsvdpropy
import modes
import numpy as np
import orthofit as of
from harness import Case, against, distance_from, excess_over
from problems import tones
from scipy import signal
from scipy_peer import scipy_fit


def numpy_esprit(w: Any, order: int | None, rows: int) -> Any:
    """The poles. Without an order, the widest gap among the eigenvalues gives one."""
    windows = np.lib.stride_tricks.sliding_window_view(w, rows).copy()
    values, vectors = np.linalg.eigh(windows.T @ windows)
    if order is None:
        order = 1 + int(np.argmax(-np.diff(np.log(values[: rows // 2 : -1]))))
    U = vectors[:, -order:]
    return np.linalg.eigvals(np.linalg.lstsq(U[:-1], U[1:])[0])


def with_amplitudes(w: Any, poles: Any) -> tuple[Any, Any]:
    """The fit for poles that come in pairs, and its complex modes as columns."""
    waves = np.exp(np.outer(np.arange(len(w)), np.log(poles[poles.imag > 0])))
    B = waves.view(float)
    modes = waves * np.linalg.solve(B.T @ B, B.T @ w).view(complex).conj()
    return modes.real.sum(axis=1), modes


def numpy_fit(w: Any, order: int | None) -> Any:
    """ESPRIT, and three Gauss-Newton steps on the normal equations."""
    poles = numpy_esprit(w, order, min(len(w) // 3, 80))
    poles = poles[poles.imag > 0]
    for _ in range(3):
        fitted, modes = with_amplitudes(w, poles)
        J = np.c_[modes * np.arange(len(w))[:, None], modes].view(float)
        step = np.linalg.solve(J.T @ J, J.T @ (w - fitted)).view(complex).conj()
        poles = poles * np.exp(step[: len(poles)])
    return with_amplitudes(w, poles)[0]


def fit(length: int, order: int, *, oversampled: bool = False, gaps: float = 0) -> Case:
    w, clean = tones(length, order, (0.002, 0.03) if oversampled else (0.05, 3))
    w[np.random.default_rng(1).random(length) < gaps] = np.nan
    kind = ", oversampled" if oversampled else ""
    if gaps:
        kind += f", {gaps:.0%} missing"
    peers: dict[str, Any] = {}
    if length <= 100_000 and not gaps:
        peers["SciPy"] = lambda: scipy_fit(w, order)
        if not oversampled:
            peers["NumPy"] = lambda: numpy_fit(w, order)
    return Case(
        f"fit_exponentials, {length:,} samples, order {order}{kind}",
        lambda: of.fit_exponentials(w, order).approx,
        excess_over(w, clean),
        peers,
    )


def esprit() -> Case:
    w, clean = map(signal.hilbert, tones(1024, 40))

    def peer() -> Any:
        _, _, frequency, damping, amplitude, phase = hlsvdpropy.hlsvd(w, 20, 1.0)
        exponent = np.outer(np.arange(1024), 1 / damping + 2j * np.pi * frequency)
        return np.exp(exponent + 1j * np.radians(phase)) @ amplitude

    return Case(
        "fit_exponentials, esprit, 1,024 complex samples, order 20",
        lambda: of.fit_exponentials(w, 20, method="esprit").approx,
        excess_over(w, clean),
        {"hlsvdpropy": peer},
        largest_error=0.1,
    )


def coloured() -> Case:
    clean = tones(1000, 6)[1]
    w = clean + signal.lfilter([0.05], [1, -0.9], np.random.default_rng(0).standard_normal(1000))
    name = "fit_exponentials, 1,000 samples in coloured noise, order chosen"
    return Case(name, lambda: of.fit_exponentials(w).approx, excess_over(w, clean))


def stack() -> Case:
    clean = np.tile(tones(500, 6)[1], (1000, 1))
    w = clean + 0.1 * np.random.default_rng(0).standard_normal(clean.shape)
    name = "fit_exponentials, 1,000 of 500 samples, order 6"
    return Case(name, lambda: of.fit_exponentials(w, 6).approx, excess_over(w, clean))


def best_order(length: int, order: int) -> Case:
    w, clean = tones(length, order)
    return Case(
        f"fit_exponentials, {length:,} samples, order chosen",
        lambda: of.fit_exponentials(w).approx,
        excess_over(w, clean),
        {"NumPy": lambda: numpy_fit(w, None)},
    )


def classical(method: Any, length: int, order: int) -> Case:
    """Without noise, where every method is exact."""
    clean = tones(length, order)[1]
    if method == "frequency":
        clean = np.cos(np.outer(np.arange(length), np.arange(1, order // 2 + 1) / 2)).sum(axis=1)
    is_short_predictor = method in ("prony", "pisarenko")
    rows = order + 1 if is_short_predictor else min(length // 3, 80)
    return Case(
        f"fit_exponentials, {method}, {length:,} samples, order {order}",
        lambda: of.fit_exponentials(clean, order, method=method).approx,
        distance_from(clean),
        {"NumPy ESPRIT": lambda: with_amplitudes(clean, numpy_esprit(clean, order, rows))[0]},
        largest_error=1e-7,
    )


def stack_of_decays(count: int, length: int, e_folds: tuple[float, ...]) -> Case:
    rng, t = np.random.default_rng(0), np.arange(length) / length
    rates = np.array(e_folds) * rng.uniform(0.8, 1.2, (count, len(e_folds)))
    clean = np.exp(-rates[:, None] * t[:, None]).sum(axis=2)
    w = clean + 0.01 * rng.standard_normal(clean.shape)

    def peer() -> Any:
        """Gauss-Newton on the whole stack, from the typical rates."""
        x = np.tile(np.r_[np.ones(len(e_folds)), e_folds], (count, 1))[..., None]
        for _ in range(6):
            sizes, found = np.split(x, 2, axis=1)
            terms = np.exp(-found * t)
            fitted = (sizes * terms).sum(axis=1)
            J = np.concatenate([terms, -t * sizes * terms], axis=1)
            x += np.linalg.solve(J @ J.swapaxes(1, 2), J @ (w - fitted)[..., None])
        return fitted

    return Case(
        f"fit_exponentials, {count:,} decays of {length} samples, order {len(e_folds)}",
        lambda: of.fit_exponentials(w, len(e_folds)).approx,
        excess_over(w, clean),
        {"NumPy": peer},
    )


def predict(count: int, order: int) -> Case:
    model, t = of.fit_exponentials(tones(400, order)[0], order), np.linspace(0, 500, count)
    angles = 2 * np.pi * model.frequencies

    def peer() -> Any:
        waves = np.cos(np.outer(angles, t) + model.phases[:, None])
        return model.amplitudes @ (np.exp(np.outer(model.dampings, t)) * waves)

    name = f"ExponentialFit.predict, {count:,} times, order {order}"
    return against(name, lambda: model.predict(t), {"NumPy": peer})


def linear_prediction(order: int) -> Iterator[Case]:
    angles = np.linspace(0, np.pi, order // 2 + 2)[1:-1]
    poles = np.exp(-0.01 + 1j * np.r_[angles, -angles])
    frequencies = angles / (2 * np.pi)
    rule = of.to_linear_prediction(frequencies, -0.01)

    def to_rule() -> Any:
        np.poly(poles)
        return (poles ** np.arange(order)[:, None]).real.sum(axis=1) / 2

    def to_modes() -> Any:
        roots = np.roots(np.r_[1, -rule.predictor])
        sizes = np.linalg.solve(roots ** np.arange(order)[:, None], rule.initial)
        return 2 * abs(sizes[roots.imag > 0])

    yield against(
        f"to_linear_prediction, order {order}",
        lambda: of.to_linear_prediction(frequencies, -0.01).initial,
        {"NumPy": to_rule},
    )
    yield against(
        f"from_linear_prediction, order {order}",
        lambda: of.from_linear_prediction(rule.predictor, rule.initial).amplitudes,
        {"NumPy": to_modes},
    )


def cases() -> Iterator[Case]:
    for size in (40, 2), (300, 4), (1500, 10), (2500, 30):
        yield fit(*size)
    yield fit(10_000, 6, oversampled=True)
    for gaps in 0, 0.2:
        for length in 80_000, 1_000_000:
            yield fit(length, 6, gaps=gaps)
    yield from (best_order(120, 4), best_order(20_000, 10), esprit(), coloured(), stack())
    for method in "prony", "pisarenko", "kumaresan-tufts", "esprit", "matrix-pencil", "frequency":
        yield from (classical(method, 60, 4), classical(method, 20_000, 8))
    yield from (stack_of_decays(40, 24, (2,)), stack_of_decays(20_000, 48, (2,)))
    yield from (stack_of_decays(2000, 100, (3, 20)), predict(20, 4), predict(300_000, 6))
    for order in 4, 60:
        yield from linear_prediction(order)
    yield from modes.cases()
