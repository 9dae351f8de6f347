"""`lra` and `nmf`. The error is the cost's relative excess over the lowest that is known. With
missing entries, it is the excess over the minimum next to the planted answer, or 0 if it is lower.
Those fits have `penalty=0`. For the ratings, which have the default, the error is that on the
missing entries over that of the column means.

The data is synthetic, but for scikit-learn's copy of the UCI handwritten digits. The first three
cases with missing entries have the sizes, ranks and kinds of gaps of the standard benchmarks from
computer vision: dinosaur, giraffe and face.
"""

from collections.abc import Iterator
from typing import Any

import ecosystem
import numpy as np
import orthofit as of
import stacks
from harness import Call, Case, against
from problems import decaying, gaussian, problem
from scipy.optimize import nnls
from scipy.sparse.linalg import eigsh, svds
from sklearn.datasets import load_digits
from sklearn.decomposition import NMF

from suites import gaussian_kernel


def unweighted(D: Any, rank: int, kind: str = "") -> Case:
    m, n = D.shape
    least = (np.linalg.svd(D, compute_uv=False)[rank:] ** 2).sum()

    def error(L: Any) -> float:
        return abs(((D - D @ L.T @ L) ** 2).sum() / least - 1)

    peers: dict[str, Call] = {"NumPy SVD": lambda: np.linalg.svd(D, full_matrices=False)[2][:rank]}
    if m > 10 * n:
        peers["Gram matrix, eigh"] = lambda: scores_and_axes(D, rank)[1]
    if min(m, n) > 10 * rank + 100:
        peers["SciPy PROPACK"] = lambda: svds(D, rank, solver="propack", maxiter=n, rng=0)[2]
    return Case(f"lra {m:,} × {n:,}, rank {rank}{kind}", lambda: of.lra(D, rank).L, error, peers)


def scores_and_axes(D: Any, rank: int) -> tuple[Any, Any]:
    axes = np.linalg.eigh(D.T @ D)[1][:, -rank:]
    return D @ axes, axes.T


def transforms(m: int, n: int, rank: int) -> Iterator[Case]:
    rows, size = abs(gaussian(m, n)), f"{m:,} × {n}, rank {rank}"
    table = abs(problem(10 * n, n)[0])
    plain, parts = of.lra(table, rank), of.nmf(table, rank)
    peers: dict[str, Call] = {"NumPy": lambda: rows @ plain.L.T}
    yield against(f"LraResult.transform {size}", lambda: plain.transform(rows), peers)
    peers = {"SciPy nnls": lambda: np.array([nnls(parts.L.T, row)[0] for row in rows])}
    yield against(f"NmfResult.transform {size}", lambda: parts.transform(rows), peers)


def nonnegative(name: str, D: Any, rank: int) -> Case:
    def peer() -> Any:
        model = NMF(rank, init="nndsvda", max_iter=2000, random_state=0)
        return model.fit_transform(D) @ model.components_

    def ours() -> Any:
        return of.nmf(D, rank).approx

    least = min(((D - call()) ** 2).sum() for call in (peer, ours))
    return Case(
        f"nmf, {name}, {len(D):,} × {D.shape[1]}, rank {rank}",
        ours,
        lambda approx: ((D - approx) ** 2).sum() / least - 1,
        {"scikit-learn": peer},
        largest_error=1e-3,
    )


def alternating(D: Any, rank: int, iterations: int = 300) -> Any:
    """Alternating least squares from the SVD, as it is usually written."""
    seen, filled = ~np.isnan(D) * 1.0, np.nan_to_num(D)

    def solve(W: Any, Y: Any, X: Any) -> Any:
        gram = (W @ (X[:, :, None] * X[:, None]).reshape(len(X), -1)).reshape(-1, rank, rank)
        return np.linalg.solve(gram + 1e-12 * np.eye(rank), (Y @ X)[..., None])[..., 0]

    right = np.linalg.svd(filled, full_matrices=False)[2][:rank].T
    for _ in range(iterations):
        left = solve(seen, filled, right)
        right = solve(seen.T, filled.T, left)
    return left, right.T


def with_gaps(name: str, P: Any, L: Any, seen: Any, noise: float, with_peer: bool = True) -> Case:
    D, rank = np.full(seen.shape, np.nan), len(L)
    D[seen] = (P @ L)[seen] + noise * np.random.default_rng(1).standard_normal(seen.sum())
    least = of.lra(D, rank, penalty=0, init=L).cost

    def ours() -> Any:
        fit = of.lra(D, rank, penalty=0)
        return fit.P, fit.L

    def error(factors: Any) -> float:
        return max(0, ((D - factors[0] @ factors[1])[seen] ** 2).sum() / least - 1)

    title = f"lra, {name}, {len(D):,} × {D.shape[1]:,}, rank {rank}, {1 - seen.mean():.0%} missing"
    peers = {"NumPy, 300 alternations": lambda: alternating(D, rank)} if with_peer else {}
    return Case(title, ours, error, dict(peers), largest_error=1e-5)


def turntable(rng: Any) -> Case:
    """Points on a turning object, each tracked through a few of 36 views."""
    angle = np.linspace(0, 2 * np.pi, 36, endpoint=False)
    c, s, one = np.cos(angle), np.sin(angle), np.ones(36)
    cameras = np.stack([c, s, 0 * one, 3 * one, -0.4 * s, 0.4 * c, 0.9 * one, 2 * one], axis=1)
    cameras = 100 * (cameras.reshape(72, 4) + 0.03 * rng.standard_normal((72, 4)))
    length = 7 + rng.geometric(0.4, 319) - 1
    first = np.linspace(-2, 38 - length.mean(), 319).round().clip(0, 36 - length)
    view = np.arange(72)[:, None] // 2
    points = np.r_[rng.standard_normal((3, 319)), np.ones((1, 319))]
    return with_gaps("tracks", cameras, points, (view >= first) & (view < first + length), 1)


def occlusion(rng: Any) -> Case:
    """A deforming shape, half of whose points are hidden for a long stretch."""
    modes = np.cos(np.outer(np.linspace(0, 5 * np.pi, 240), range(6))) * 0.5 ** np.arange(6)
    first, length = rng.integers(-60, 180, (166, 1)), rng.integers(110, 180, (166, 1))
    gone = (np.arange(240) >= first) & (np.arange(240) < first + length)
    gone &= rng.random((166, 1)) < 0.5
    return with_gaps("occlusion", 100 * rng.standard_normal((166, 6)), modes.T, ~gone, 0.3)


def shadows(rng: Any) -> Case:
    """A surface under 20 lights, with its dark pixels left out."""
    lights = np.c_[rng.standard_normal((20, 3)), rng.uniform(0.2, 0.8, 20)]
    surface = np.r_[rng.standard_normal((3, 2596)) * [[1], [1], [0.3]], np.ones((1, 2596))]
    brightness = lights @ surface
    seen = brightness >= np.minimum(0, np.sort(brightness, axis=0)[-5])
    return with_gaps("shadows", lights, surface, seen, 0.1)


def missing_entries() -> Iterator[Case]:
    rng = np.random.default_rng(0)
    yield from (make(rng) for make in (turntable, occlusion, shadows))
    P, L = rng.standard_normal((20_000, 10)), rng.standard_normal((10, 2000))
    yield with_gaps("random gaps", P, L, rng.random((20_000, 2000)) < 0.1, 0.1, with_peer=False)


def ratings(name: str, call: Any) -> Case:
    rng = np.random.default_rng(0)
    tastes = rng.standard_normal((1000, 5)) @ rng.standard_normal((5, 1700)) / 3
    habits = 3.5 + 0.4 * (rng.standard_normal((1000, 1)) + rng.standard_normal(1700))
    whole = np.clip(np.round(habits + tastes + 0.6 * rng.standard_normal(tastes.shape)), 1, 5)
    gaps = rng.random(whole.shape) < 0.95
    D = np.where(gaps, np.nan, whole)
    of_means = np.linalg.norm((np.nanmean(D, axis=0) - whole)[gaps])
    return Case(
        f"{name}, ratings, 1,000 × 1,700, 95% missing",
        lambda: call(D),
        lambda fit: float(np.linalg.norm((fit.approx - whole)[gaps]) / of_means),
        {},
        largest_error=0.8,
    )


def kernel_scores(m: int, d: int, rank: int) -> Case:
    """The error is the relative distance from the peer's scores, whatever their signs."""
    X = gaussian(m, d) * np.linspace(1, 2, d)

    def peer() -> Any:
        K = gaussian_kernel(X, 3)
        means = K.mean(axis=0)
        K -= means
        K -= (means - means.mean())[:, None]
        values, vectors = eigsh(K, rank) if m > 100 else np.linalg.eigh(K)
        return abs(vectors[:, : -rank - 1 : -1]) * np.sqrt(values[: -rank - 1 : -1])

    return against(
        f"kernel_pca {m:,} × {d}, rank {rank}",
        lambda: abs(of.kernel_pca(X, rank, width=3).P),
        {"SciPy ARPACK" if m > 100 else "NumPy eigh": peer},
        largest_error=1e-7,
    )


def cases() -> Iterator[Case]:
    yield from stacks.low_rank_cases()
    for m, n, rank in (
        (8, 5, 2),
        (200_000, 20, 5),
        (20, 200_000, 5),
        (2000, 1000, 20),
        (700, 600, 250),
    ):
        yield unweighted(decaying(m, n), rank)
    yield unweighted(gaussian(900, 700), 5, ", flat spectrum")
    yield nonnegative("random", abs(gaussian(12, 6)), 2)
    yield nonnegative("the digits", load_digits().data, 16)
    yield from transforms(5, 4, 2)
    yield from transforms(30_000, 40, 6)
    yield from missing_entries()
    yield ratings("lra, rank chosen", lambda D: of.lra(D, center=True))
    yield ratings("nmf, rank 7", lambda D: of.nmf(D, 7))
    yield from ecosystem.low_rank_cases()
    yield from (kernel_scores(27, 3, 2), kernel_scores(2300, 7, 5))
