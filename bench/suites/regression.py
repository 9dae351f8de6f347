"""Regression and splines on synthetic data. The error is the relative distance from the peer."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import orthofit as of
from harness import Call, Case, against
from problems import gaussian, problem
from scipy import linalg, ndimage, special
from scipy.interpolate import CubicSpline, RBFInterpolator, make_smoothing_spline
from scipy.linalg import lapack
from scipy.optimize import minimize_scalar

from suites import gaussian_kernel, group_labels, group_moments


def with_ones(X: Any) -> Any:
    A = np.empty((len(X), X.shape[1] + 1))
    A[:, 0], A[:, 1:] = 1, X
    return A


def normal_equations(X: Any, Y: Any) -> tuple[Any, Any]:
    """The coefficients and their standard errors, by a Cholesky factorisation."""
    A = with_ones(X)
    inverse = linalg.cho_solve(linalg.cho_factor(A.T @ A), np.eye(A.shape[1]))
    coef = inverse @ (A.T @ Y)
    variance = ((Y - A @ coef) ** 2).sum(axis=0) / (len(A) - A.shape[1])
    return coef, np.sqrt(np.multiply.outer(inverse.diagonal(), variance))


def regress(m: int, n: int, *k: int) -> Case:
    X, _ = problem(m, n)
    Y = np.random.default_rng(1).standard_normal((m, *k))
    name = f"regress {m:,} × {n}" + "".join(f", {count:,} columns of y" for count in k)
    peers: dict[str, Call] = {"normal equations": lambda: normal_equations(X, Y)[1]}
    return against(name, lambda: of.regress(X, Y).stderr, peers)


def regress_with_gaps(m: int, n: int) -> Case:
    X, y = problem(m, n)
    y[::17] = np.nan

    def peer() -> Any:
        kept = ~(np.isnan(y) | np.isnan(X).any(axis=1))
        return normal_equations(X[kept], y[kept])[1]

    return against(
        f"regress {m:,} × {n}, with gaps",
        lambda: of.regress(X, y, missing="drop").stderr,
        {"normal equations": peer},
    )


def p_values(m: int, n: int) -> Case:
    X, y = problem(m, n)
    y = np.roll(y, 1)

    def peer() -> Any:
        coef, stderr = normal_equations(X, y)
        return 2 * special.stdtr(m - n - 1, -abs(coef / stderr))

    name = f"regress {m:,} × {n}, p_values"
    return against(name, lambda: of.regress(X, y).p_values, {"normal equations": peer})


def predictions(m: int, n: int) -> Iterator[Case]:
    fit, (X, _) = of.regress(*problem(20 * n, n)), problem(m, n)

    def values() -> Any:
        return fit.coef[0] + X @ fit.coef[1:]

    def upper_bounds() -> Any:
        root = np.linalg.cholesky(fit.covariance)
        rows = X @ root[1:] + root[0]
        spread = np.sqrt(np.einsum("ij,ij->i", rows, rows) + fit.sigma**2)
        return values() + special.stdtrit(19 * n - 1, 0.975) * spread

    yield against(
        f"RegressionResult.predict {m:,} × {n}", lambda: fit.predict(X), {"NumPy": values}
    )
    yield against(
        f"RegressionResult.interval {m:,} × {n}",
        lambda: fit.interval(X)[1],
        {"NumPy": upper_bounds},
    )


def polyfit(m: int, degree: int, *k: int) -> Case:
    rng = np.random.default_rng(0)
    t, y = rng.uniform(-1, 1, m), rng.standard_normal((m, *k))
    name = f"polyfit {m:,} points, degree {degree}" + "".join(f", {count:,} columns" for count in k)
    peers: dict[str, Call] = {"NumPy": lambda: np.polyfit(t, y, degree)[::-1]}
    return against(name, lambda: of.polyfit(t, y, degree).coef, peers)


def polynomial_values(m: int, degree: int) -> Case:
    rng = np.random.default_rng(0)
    fit, t = of.polyfit(np.linspace(-1, 1, 60), rng.random(60), degree), rng.uniform(-1, 1, m)
    peers: dict[str, Call] = {"NumPy": lambda: np.polyval(fit.coef[::-1], t)}
    return against(
        f"RegressionResult.predict, a polynomial at {m:,} points", lambda: fit.predict(t), peers
    )


def series(m: int) -> tuple[Any, Any]:
    rng = np.random.default_rng(0)
    t = np.arange(m) + 0.6 * rng.random(m)
    return t, rng.normal(np.cos(t / 4), 0.1)


def cubic(m: int, points: int, ordered: bool) -> Case:
    t, y = series(m)
    new = np.random.default_rng(1).uniform(t[0], t[-1], points)
    if ordered:
        new.sort()
    order = "ascending" if ordered else "scattered"
    return against(
        f"thin_plate_spline 1-D, {m:,} sites, {points:,} {order} points",
        lambda: of.thin_plate_spline(t, y)(new),
        {"CubicSpline": lambda: CubicSpline(t, y, bc_type="natural")(new)},
    )


def smoothing(m: int, value: Any) -> Case:
    t, y = series(m)
    lam = None if value == "gcv" else value / 12
    return against(
        f"thin_plate_spline 1-D, {m:,} sites, smoothing={value!r}",
        lambda: of.thin_plate_spline(t, y, smoothing=value)(t),
        {"make_smoothing_spline": lambda: make_smoothing_spline(t, y, lam=lam)(t)},
        1e-9 if lam else 1e-2,
    )


def radial(m: int, d: int, points: int) -> Case:
    sites, new = np.split(np.random.default_rng(0).random((m + points, d)), [m])
    kernel = "thin_plate_spline" if d == 2 else "linear"
    return against(
        f"thin_plate_spline {d}-D, {m:,} sites, {points:,} points",
        lambda: of.thin_plate_spline(sites, sites**2)(new),
        {"SciPy": lambda: RBFInterpolator(sites, sites**2, kernel=kernel, degree=1)(new)},
    )


def radial_gcv(m: int) -> Case:
    rng = np.random.default_rng(0)
    sites = rng.random((m, 3))
    y = rng.normal(np.cos(4 * sites.sum(axis=1)), 0.3)

    def peer() -> Any:
        null = linalg.null_space(np.c_[np.ones(m), sites].T)
        K = -np.linalg.norm(sites[:, None] - sites, axis=-1)
        values, vectors = np.linalg.eigh(null.T @ K @ null)
        grid = np.geomspace(1e-3, 1, 300)
        left = 1 / (1 + values[:, None] / grid)
        return grid[np.argmin((y @ null @ vectors) ** 2 @ left**2 / left.sum(axis=0) ** 2)]

    return against(
        f"thin_plate_spline 3-D, {m:,} sites, smoothing='gcv'",
        lambda: of.thin_plate_spline(sites, y, smoothing="gcv").smoothing,
        {"eigh": peer},
        0.03,
    )


def own_gaps(m: int, n: int, k: int) -> Case:
    X, Y = problem(m, n)[0], gaussian(m, k)
    Y[np.random.default_rng(2).random(Y.shape) < 0.1] = np.nan

    def peer() -> Any:
        A, seen = with_ones(X), ~np.isnan(Y)
        values = np.where(seen, Y, 0)
        grams = seen.T @ (A[:, :, None] * A[:, None]).reshape(m, -1)
        inverses, moments = np.linalg.inv(grams.reshape(k, n + 1, n + 1)), values.T @ A
        explained = np.einsum("ki,kij,kj->k", moments, inverses, moments)
        variances = (np.einsum("ik,ik->k", values, values) - explained) / (grams[:, 0] - n - 1)
        return np.sqrt(np.einsum("kii->ik", inverses) * variances)

    name = f"regress {m:,} × {n}, {k:,} columns of y, each with its own gaps"
    return against(
        name, lambda: of.regress(X, Y, missing="drop").stderr, {"normal equations": peer}
    )


def sandwiches(m: int, n: int, lags: int, clusters: int) -> Iterator[Case]:
    X, y = problem(m, n)
    labels = np.random.default_rng(1).permutation(m) % clusters

    def peer(kind: str) -> Any:
        A = with_ones(X)
        inverse = np.linalg.inv(A.T @ A)
        influence = inverse @ A.T
        residuals = y - A @ (influence @ y)
        if kind == "hc3":
            residuals /= 1 - np.einsum("ji,ij->i", influence, A)
        influence *= residuals
        if kind == "hac":
            taper = 1 - abs(np.arange(-lags, lags + 1)) / (lags + 1)
            smoothed = ndimage.correlate1d(influence, taper, mode="constant")
            return np.sqrt(np.einsum("ij,ij->i", influence, smoothed))
        if kind == "clusters":
            influence = np.array([np.bincount(labels, row) for row in influence])
            influence *= np.sqrt(clusters / (clusters - 1) * (m - 1) / (m - n - 1))
        return np.sqrt(np.einsum("ij,ij->i", influence, influence))

    def case(kind: str, title: str, **options: Any) -> Case:
        return against(
            f"regress {m:,} × {n}, {title}",
            lambda: of.regress(X, y, **options).stderr,
            {"normal equations": lambda: peer(kind)},
        )

    yield case("hc3", "stderr='hc3'", stderr="hc3")
    yield case("hac", f"stderr='hac', {lags} lags", stderr="hac", lags=lags)
    yield case("clusters", f"{clusters:,} clusters", clusters=labels)


def robust(m: int, n: int, loss: Any) -> Case:
    """A fifth of y is outliers. Under Tukey's loss, the two estimates of sigma differ a little."""
    X, y = problem(m, n)
    y += 3 * X.sum(axis=1)
    y[::5] += np.random.default_rng(1).uniform(15, 60, len(y[::5]))

    def least_median(A: Any) -> Any:
        """Enough samples for a clean one, 99 times in 100, if half of the rows are outliers."""
        count = int(np.log(0.01) / np.log1p(-(0.5 ** (n + 1))))
        rows = np.random.default_rng(0).integers(m, size=(count, n + 1))
        rows = rows[np.diff(np.sort(rows)).all(axis=1)]
        fits = np.linalg.solve(A[rows], y[rows, None])[..., 0]
        return fits[np.median(abs(fits @ A[:300].T - y[:300]), axis=1).argmin()]

    def peer() -> Any:
        A = with_ones(X)
        coef = least_median(A) if loss == "tukey" else lapack.dposv(A.T @ A, y @ A)[1]
        sigma = np.inf
        while True:
            sizes = abs(y - A @ coef)
            inliers = sizes[sizes < 4.685 * sigma] if loss == "tukey" else sizes
            sigma = np.median(inliers) / special.ndtri(0.75)
            if loss == "tukey":
                weighted = A.T * np.maximum(1 - (sizes / (4.685 * sigma)) ** 2, 0) ** 2
            else:
                weighted = A.T / np.maximum(sizes / (1.345 * sigma), 1)
            before, coef = coef, lapack.dposv(weighted @ A, weighted @ y)[1]
            if abs(coef - before).max() < 1e-8 * sigma:
                return coef

    return against(
        f"regress {m:,} × {n}, loss={loss!r}",
        lambda: of.regress(X, y, loss=loss).coef,
        {"reweighted normal equations": peer},
        1e-2 if loss == "tukey" else 1e-7,
    )


def grouped(m: int, n: int, count: int) -> Case:
    (X, y), groups = problem(m, n), group_labels(m, count)

    def peer() -> Any:
        sums = group_moments([np.ones(m), *X.T.copy(), y], groups)
        inverses, moments = np.linalg.inv(sums[:, :-1, :-1]), sums[:, -1, :-1]
        rss = sums[:, -1, -1] - np.einsum("ki,kij,kj->k", moments, inverses, moments)
        return np.sqrt(np.einsum("kii,k->ki", inverses, rss / (sums[:, 0, 0] - n - 1)))

    return against(
        f"regress {m:,} × {n}, {count:,} groups",
        lambda: of.regress(X, y, groups=groups).stderr,
        {"normal equations by bincount": peer},
    )


def kernel_fits(m: int, d: int, auto: bool) -> Case:
    """With `auto`, the two searches stop at slightly different settings."""
    rng = np.random.default_rng(0)
    X = rng.random((m, d))
    y = rng.normal(np.cos(4 * X.sum(axis=1)), 0.1)
    settings: Any = {} if auto else {"width": 0.3, "smoothing": 0.01}

    def residuals(width: float, smoothing: float) -> Any:
        K = gaussian_kernel(X, width)
        K.flat[:: m + 1] += smoothing
        a, b = lapack.dposv(K.T, np.c_[y, np.ones(m)], lower=True, overwrite_a=True)[1].T
        return smoothing * (a - a.sum() / b.sum() * b)

    def by_search() -> Any:
        grid, found = np.geomspace(1e-6, 10, 30), []

        def left_out(log_width: float) -> float:
            values, U = np.linalg.eigh(gaussian_kernel(X, np.exp(log_width)))
            inverses = 1 / (values[:, None] + grid)
            errors = U @ (((y - y.mean()) @ U)[:, None] * inverses) / (U**2 @ inverses)
            scores = (errors**2).sum(axis=0)
            found.append((scores.min(), np.exp(log_width), grid[scores.argmin()]))
            return scores.min()

        minimize_scalar(left_out, bounds=(-4, 2), options={"xatol": 0.2})
        return y - residuals(*min(found)[1:])

    peers: dict[str, Call] = {"SciPy dposv": lambda: y - residuals(**settings)}
    return against(
        f"kernel_regression {m:,} × {d}, {'auto' if auto else 'given'} settings",
        lambda: y - of.kernel_regression(X, y, **settings).residuals,
        {"Brent's search with eigh": by_search} if auto else peers,
        0.05 if auto else 1e-9,
    )


def cases() -> Iterator[Case]:
    yield from (regress(50, 3), regress(100_000, 20), regress(3000, 250), regress(600, 6, 1500))
    yield from (regress_with_gaps(70, 2), regress_with_gaps(150_000, 6))
    yield from (p_values(40, 3), p_values(2000, 60))
    yield from predictions(10, 3)
    yield from predictions(120_000, 20)
    yield from (polyfit(25, 2), polyfit(100_000, 8), polyfit(120, 4, 3000))
    yield from (polynomial_values(12, 3), polynomial_values(500_000, 5))
    yield from (cubic(12, 30, True), cubic(90_000, 400_000, True), cubic(40_000, 300_000, False))
    yield from (
        smoothing(20, 5.0),
        smoothing(8000, 5.0),
        smoothing(40, "gcv"),
        smoothing(250, "gcv"),
    )
    yield from (radial(15, 2, 20), radial(600, 2, 8000), radial(1200, 3, 300))
    yield from (radial_gcv(80), radial_gcv(600))
    yield from (own_gaps(37, 2, 5), own_gaps(730, 5, 2300))
    yield from sandwiches(45, 2, lags=3, clusters=9)
    yield from sandwiches(170_000, 9, lags=14, clusters=1300)
    for loss in "huber", "tukey":
        yield from (robust(45, 2, loss), robust(130_000, 5, loss))
    yield from (grouped(70, 2, 4), grouped(370_000, 4, 4300))
    yield from (kernel_fits(35, 2, auto=False), kernel_fits(1900, 4, auto=False))
    yield from (kernel_fits(45, 1, auto=True), kernel_fits(570, 3, auto=True))
