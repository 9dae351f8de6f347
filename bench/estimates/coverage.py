"""How often each 95 % interval covers the truth, by simulation on synthetic data.

An interval is the estimate ± `stderr` times Student's factor where the size of the noise is
estimated, and times the normal factor where it is given, or for robust standard errors.
To add a row, append a `Case` to `CASES`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
import orthofit as of
from numpy.random import Generator
from scipy import signal, stats

TRUTH = np.array([1.0, 2.0, -0.5])
NOISE = 0.3


@dataclass
class Case:
    """`trial(rng, size)` fits new data, and says for each parameter whether it was covered."""

    call: str
    data: str
    trial: Callable[[Generator, int], Any]
    sizes: tuple[int, int] = (8, 200)
    trials: int = 2000


@cache
def factor(freedom: float) -> float:
    return float(stats.t.ppf(0.975, freedom))


def covers(estimate: Any, stderr: Any, truth: Any, freedom: float = np.inf) -> Any:
    """A NaN `stderr` makes no claim, and gives NaN."""
    is_inside = abs(np.subtract(estimate, truth)) <= factor(freedom) * stderr
    return np.where(np.isnan(stderr), np.nan, is_inside)


def linear(rng: Generator, m: int, weighted: bool = False) -> tuple[Any, Any, Any]:
    """A, whose first column is ones, y, and the true weights."""
    A = np.c_[np.ones(m), rng.standard_normal((m, 2))]
    deviations = NOISE * (10 ** rng.uniform(-1, 1, m) if weighted else np.ones(m))
    return A, rng.normal(A @ TRUTH, deviations), deviations**-2


def regression(rng: Generator, m: int, weighted: bool = False, known: bool = False) -> Any:
    A, y, weights = linear(rng, m, weighted)
    fit = of.regress(A[:, 1:], y, weights=weights if weighted else None, known_variance=known)
    return covers(fit.coef, fit.stderr, TRUTH, np.inf if known else m - 3)


def correlated_regression(rng: Generator, m: int) -> Any:
    A = linear(rng, m)[0]
    cov = 0.8 ** abs(np.subtract.outer(range(m), range(m)))
    y = A @ TRUTH + NOISE * np.linalg.cholesky(cov) @ rng.standard_normal(m)
    fit = of.regress(A[:, 1:], y, cov=cov)
    return covers(fit.coef, fit.stderr, TRUTH, m - 3)


def interval(rng: Generator, m: int, kind: Any, weighted: bool = False) -> Any:
    A, y, weights = linear(rng, m + 1, weighted)
    fit = of.regress(A[:m, 1:], y[:m], weights=weights[:m] if weighted else None)
    is_weighted_row = weighted and kind == "prediction"
    lower, upper = fit.interval(
        A[m:, 1:], kind=kind, weights=weights[m:] if is_weighted_row else None
    )
    target = y[m] if kind == "prediction" else A[m] @ TRUTH
    return (lower <= target) & (target <= upper)


def polynomial(rng: Generator, m: int, weighted: bool = False) -> Any:
    t, weights = rng.uniform(10, 12, m), linear(rng, m, weighted)[2]
    y = rng.normal(np.polyval(TRUTH[::-1], t), weights**-0.5)
    fit = of.polyfit(t, y, 2, weights=weights if weighted else None)
    return covers(fit.coef, fit.stderr, TRUTH, m - 3)


def rolling(rng: Generator, window: int, has_gaps: bool = False) -> Any:
    A, y, _ = linear(rng, 2 * window)
    if has_gaps:
        y[::4] = np.nan
    fit = of.rolling_lstsq(A, y, window, min_rows=4, missing="drop", stderr=True)
    assert fit.stderr is not None
    return covers(fit.x[-1], fit.stderr[-1], TRUTH, fit.count[-1] - 3)


def recursive(rng: Generator, m: int, **options: Any) -> Any:
    A, y, weights = linear(rng, m, weighted=True)
    rls = of.RLS(3, **options)
    rls.run(A, y, weights=weights)
    return covers(rls.x, np.sqrt(rls.covariance.diagonal()), TRUTH)


def line(rng: Generator, m: int, noise: float, weighted: bool = False, **options: Any) -> Any:
    """`noise` is relative to the standard deviation of the true x."""
    true = 2 + np.linspace(-1, 1, m) * np.sqrt(3)
    x_noise, y_noise = noise * (rng.uniform(0.5, 1.5, (2, m)) if weighted else np.ones((2, m)))
    errors = rng.standard_normal((2, m))
    if weighted:
        errors[1] = 0.6 * errors[0] + 0.8 * errors[1]
        options |= {"x_weights": x_noise**-2, "y_weights": y_noise**-2, "correlation": 0.6}
    fit = of.fit_line(true + x_noise * errors[0], 1 + true / 2 + y_noise * errors[1], **options)
    freedom = np.inf if weighted else m - 2
    return covers([fit.intercept, fit.slope], fit.stderr, [1, 0.5], freedom)


def exponentials(
    rng: Generator, m: int, colour: tuple[float, ...] = (), gaps: float = 0, **options: Any
) -> Any:
    """Two damped tones, in autoregressive noise with these coefficients."""
    truth = np.array([[0.05, 0.21], [-1 / m, -2 / m], [1, 0.7], [0.3, 1]])
    frequencies, dampings, amplitudes, phases = truth
    t = np.arange(m)[:, None]
    clean = (np.exp(dampings * t) * np.cos(2 * np.pi * frequencies * t + phases)) @ amplitudes
    noise = signal.lfilter([0.05], np.r_[1, -np.array(colour)], rng.standard_normal(2 * m))[m:]
    w = np.where(rng.random(m) < gaps, np.nan, clean + noise)
    fit = of.fit_exponentials(w, 4, **options)
    if fit.mode_count != 2:
        return np.full(truth.shape, np.nan)
    estimates, errors = (
        [modes.frequencies, modes.dampings, modes.amplitudes, modes.phases]
        for modes in (fit, fit.stderr)
    )
    return covers(estimates, np.array(errors), truth, np.isfinite(w).sum() - 8)


def exponential_case(data: str, **options: Any) -> Case:
    return Case("`fit_exponentials`", data, partial(exponentials, **options), (100, 1000))


DECAYS, RINGING, TONE = (-0.4, -3.0), (-0.2 + 3j,), (3j,)
AHEAD = 5  # samples


def modes(
    rng: Generator,
    m: int,
    exponents: tuple[complex, ...],
    *,
    uneven: bool = False,
    blurred: bool = False,
    colour: float = 0,
    signals: int = 1,
    forecast: bool = False,
    **options: Any,
) -> Any:
    """Modes of amplitude 100 on a baseline of 10. Each signal has its own level of noise."""
    t = 10 * np.linspace(0, 1, m) ** (1.5 if uneven else 1)
    t = np.r_[t, 10 + 10 / (m - 1) * np.arange(1, AHEAD + 1)]
    clean = 100 * np.exp(np.outer(t, exponents)).real.sum(axis=1)
    if blurred:
        options["response"] = np.exp(-(((t[:m] - 0.5) / 0.2) ** 2))
        clean = np.convolve(options["response"], clean)[: len(t)]
    if options.get("noise") == "poisson":
        w = rng.poisson(clean + 10, (signals, len(t)))
    else:
        noise = signal.lfilter([1], [1, -colour], rng.standard_normal((signals, 2 * len(t))))
        w = clean + 10 + np.geomspace(1, 5, signals)[:, None] * noise[:, len(t) :]
    order = sum(2 if exponent.imag else 1 for exponent in exponents)
    fit = of.fit_exponentials(w[:, :m], order, t=t[:m], offset=True, shared=True, **options)
    if forecast:
        ahead = fit.forecast(AHEAD)
        return (ahead.lower <= w[:, m:]) & (w[:, m:] <= ahead.upper)
    truths = {
        "frequencies": np.imag(exponents) / (2 * np.pi),
        "dampings": np.real(exponents),
        "amplitudes": 100,
        "offset": 10,
    }
    hits = []
    for name, truth in truths.items():
        errors = getattr(fit.stderr, name)
        if np.any(errors != 0):  # a held value makes no claim
            hits.append(covers(getattr(fit, name), errors, truth, m - 2 * order - 1).ravel())
    return np.concatenate(hits)


def modal_case(data: str, exponents: tuple[complex, ...] = DECAYS, **options: Any) -> Case:
    call = "`forecast`" if options.get("forecast") else "`fit_exponentials(offset=True)`"
    poles = {DECAYS: "real", RINGING: "auto", TONE: "undamped"}[exponents]
    return Case(call, data, partial(modes, exponents=exponents, poles=poles, **options), (60, 500))


def separable(rng: Generator, m: int) -> Any:
    """A peak on a baseline."""
    x, truth = np.linspace(0, 10, m), np.array([4, 1.5, 2, 0.5])

    def basis(parameters: Any) -> Any:
        return np.c_[np.exp(-(((x - parameters[0]) / parameters[1]) ** 2)), np.ones(m)]

    fit = of.fit_separable(basis, rng.normal(basis(truth) @ truth[2:], 0.1), [4.5, 1])
    estimates, errors = (np.r_[part.parameters, part.amplitudes] for part in (fit, fit.stderr))
    return covers(estimates, errors, truth, m - 4)


def uneven_regression(rng: Generator, m: int) -> Any:
    """The noise grows with the size of a regressor."""
    A = linear(rng, m)[0]
    fit = of.regress(A[:, 1:], rng.normal(A @ TRUTH, NOISE * abs(A[:, 1])), stderr="hc3")
    return covers(fit.coef, fit.stderr, TRUTH)


def serial_regression(rng: Generator, m: int) -> Any:
    """The regressors and the noise are AR(1), with the coefficient 0.5."""
    series = signal.lfilter([1], [1, -0.5], rng.standard_normal((3, 2 * m)))[:, m:]
    X = series[:2].T
    fit = of.regress(X, TRUTH[0] + X @ TRUTH[1:] + NOISE * series[2], stderr="hac", lags=12)
    return covers(fit.coef, fit.stderr, TRUTH)


def clustered_regression(rng: Generator, m: int) -> Any:
    """Clusters of 10 rows share half of the variance of the regressors and of the noise."""
    labels = np.arange(m) // 10
    rows = rng.standard_normal((m, 3)) + rng.standard_normal((m // 10, 3))[labels]
    X = rows[:, :2]
    fit = of.regress(X, TRUTH[0] + X @ TRUTH[1:] + NOISE * rows[:, 2], clusters=labels)
    return covers(fit.coef, fit.stderr, TRUTH)


def robust_regression(rng: Generator, m: int, loss: Any) -> Any:
    """The outliers have 20 times the noise, of either sign."""
    A = linear(rng, m)[0]
    y = rng.normal(A @ TRUTH, NOISE * np.where(rng.random(m) < 0.1, 20, 1))
    fit = of.regress(A[:, 1:], y, loss=loss)
    return covers(fit.coef, fit.stderr, TRUTH, m - 3)


def total(rng: Generator, m: int) -> Any:
    A = rng.standard_normal((m, 3))
    fit = of.tls(rng.normal(A, NOISE), rng.normal(A @ TRUTH, NOISE))
    return covers(fit.x, fit.stderr, TRUTH, m - 3)


def around(rng: Generator, m: int, semi_axes: list[float]) -> Any:
    angle = rng.uniform(0, 2 * np.pi, m)
    return rng.normal(np.c_[np.cos(angle), np.sin(angle)] * semi_axes, 0.05)


def ellipse(rng: Generator, m: int) -> Any:
    fit = of.fit_ellipsoid(around(rng, m, [3, 1]))
    estimates, errors = (np.r_[part.center, part.semi_axes] for part in (fit, fit.stderr))
    return covers(estimates, errors, [0, 0, 3, 1], m - 5)


def circle(rng: Generator, m: int) -> Any:
    fit = of.fit_sphere(around(rng, m, [1, 1]))
    estimates, errors = (np.r_[part.center, part.radius] for part in (fit, fit.stderr))
    return covers(estimates, errors, [0, 0, 1], m - 3)


CASES = [
    Case("`regress`", "No weights", regression),
    Case("`regress`", "Weights", partial(regression, weighted=True)),
    Case("`regress`", "`known_variance`", partial(regression, weighted=True, known=True)),
    Case("`regress`", "`cov`", correlated_regression, sizes=(8, 60)),
    Case("`regress`", 'Uneven noise, `"hc3"`', uneven_regression, (20, 200)),
    Case("`regress`", 'AR(1) noise, 0.5, `"hac"`, `lags=12`', serial_regression, (100, 2000)),
    Case("`regress`", "`clusters` of 10 rows each", clustered_regression, (100, 1000)),
    Case(
        "`regress`", '10 % outliers, `"huber"`', partial(robust_regression, loss="huber"), (20, 200)
    ),
    Case(
        "`regress`", '10 % outliers, `"tukey"`', partial(robust_regression, loss="tukey"), (20, 200)
    ),
    Case("`interval`", "Prediction", partial(interval, kind="prediction")),
    Case("`interval`", "Prediction, weights", partial(interval, kind="prediction", weighted=True)),
    Case("`interval`", "Confidence", partial(interval, kind="confidence")),
    Case("`interval`", "Confidence, weights", partial(interval, kind="confidence", weighted=True)),
    Case("`polyfit`", "No weights", polynomial),
    Case("`polyfit`", "Weights", partial(polynomial, weighted=True)),
    Case("`rolling_lstsq`", "No gaps", rolling),
    Case("`rolling_lstsq`", "Gaps", partial(rolling, has_gaps=True)),
    Case("`RLS.covariance`", "Weights", recursive),
    Case("`RLS.covariance`", "`window=50`", partial(recursive, window=50)),
    Case("`RLS.covariance`", "`forgetting=0.95`, a bound", partial(recursive, forgetting=0.95)),
    Case("`fit_line`", "Noise 0.1 of the spread", partial(line, noise=0.1)),
    Case("`fit_line`", "Noise 0.1, weights", partial(line, noise=0.1, weighted=True)),
    Case("`fit_line`", "Noise 0.5", partial(line, noise=0.5)),
    Case("`fit_line`", "Noise 0.5, weights", partial(line, noise=0.5, weighted=True)),
    Case("`fit_line`", "Noise 1", partial(line, noise=1), sizes=(30, 500)),
    Case("`fit_line`", "Noise 1, weights", partial(line, noise=1, weighted=True), sizes=(30, 500)),
    Case(
        "`fit_line`",
        "Noise 1, `first_order=True`",
        partial(line, noise=1, first_order=True),
        sizes=(30, 500),
    ),
    Case("`tls`", "Noise 0.3 of the spread", total, (20, 200)),
    Case("`fit_ellipsoid`", "An ellipse of 3 by 1, noise 0.05", ellipse, (20, 200)),
    Case("`fit_sphere`", "A circle of radius 1, noise 0.05", circle),
    exponential_case("White noise"),
    exponential_case("AR(1) noise, 0.5", colour=(0.5,)),
    exponential_case("AR(1) noise, 0.9", colour=(0.9,)),
    exponential_case("AR(2) noise", colour=(1.3, -0.8)),
    exponential_case("AR(1) noise, 0.9, gaps", colour=(0.9,), gaps=0.2),
    exponential_case('AR(1) noise, 0.5, `"esprit"`', colour=(0.5,), method="esprit"),
    exponential_case('AR(1) noise, 0.9, `noise="white"`', colour=(0.9,), noise="white"),
    modal_case("Two decays, uneven `t`", uneven=True),
    modal_case("Two decays, AR(1) noise, 0.5", colour=0.5),
    modal_case("Two decays, `nonnegative`", nonnegative=True),
    modal_case("Two decays, `response`", blurred=True),
    modal_case('Two decays, `response`, `"poisson"`', blurred=True, noise="poisson"),
    modal_case("Two decays, `shared` by 4 signals", uneven=True, signals=4),
    modal_case("A damped tone, uneven `t`", RINGING, uneven=True),
    modal_case("A damped tone, `frequencies`", RINGING, frequencies=[1.5 / np.pi]),
    modal_case('A tone, `poles="undamped"`', TONE, uneven=True),
    modal_case("A damped tone", RINGING, forecast=True),
    modal_case("A damped tone, AR(1) noise, 0.8", RINGING, colour=0.8, forecast=True),
    Case("`fit_separable`", "A peak on a baseline", separable, (20, 200)),
]


def coverage(case: Case, size: int) -> float:
    """That of the parameter which is furthest from 95 %."""
    rng = np.random.default_rng(0)
    shares = np.nanmean([np.ravel(case.trial(rng, size)) for _ in range(case.trials)], axis=0)
    return float(shares[abs(shares - 0.95).argmax()])


def table() -> str:
    lines = ["| Call | Data | Small sample | Large sample |", "|---|---|---|---|"]
    for case in CASES:
        cells = [f"{100 * coverage(case, size):.1f} % (m = {size})" for size in case.sizes]
        lines.append(f"| {case.call} | {case.data} | {' | '.join(cells)} |")
    return "\n".join(lines)
