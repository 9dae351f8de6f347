"""`lra` with missing entries. The error is the cost's relative excess over that of the minimum
next to the planted answer, or 0 if it is lower.

All the data is synthetic. The first three have the sizes, ranks and kinds of gaps of the standard
benchmarks from computer vision: dinosaur, giraffe and face.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import orthofit as of
from harness import Case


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


def case(name: str, P: Any, L: Any, seen: Any, noise: float, with_peer: bool = True) -> Case:
    D, rank = np.full(seen.shape, np.nan), len(L)
    D[seen] = (P @ L)[seen] + noise * np.random.default_rng(1).standard_normal(seen.sum())
    least = of.lra(D, rank, init=L).cost

    def ours() -> Any:
        fit = of.lra(D, rank)
        return fit.P, fit.L

    def error(factors: Any) -> float:
        return max(0, ((D - factors[0] @ factors[1])[seen] ** 2).sum() / least - 1)

    title = f"{name}, {len(D):,} × {D.shape[1]:,}, rank {rank}, {1 - seen.mean():.0%} missing"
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
    return case("tracks", cameras, points, (view >= first) & (view < first + length), 1)


def occlusion(rng: Any) -> Case:
    """A deforming shape, half of whose points are hidden for a long stretch."""
    modes = np.cos(np.outer(np.linspace(0, 5 * np.pi, 240), range(6))) * 0.5 ** np.arange(6)
    first, length = rng.integers(-60, 180, (166, 1)), rng.integers(110, 180, (166, 1))
    gone = (np.arange(240) >= first) & (np.arange(240) < first + length)
    gone &= rng.random((166, 1)) < 0.5
    return case("occlusion", 100 * rng.standard_normal((166, 6)), modes.T, ~gone, 0.3)


def shadows(rng: Any) -> Case:
    """A surface under 20 lights, with its dark pixels left out."""
    lights = np.c_[rng.standard_normal((20, 3)), rng.uniform(0.2, 0.8, 20)]
    surface = np.r_[rng.standard_normal((3, 2596)) * [[1], [1], [0.3]], np.ones((1, 2596))]
    brightness = lights @ surface
    seen = brightness >= np.minimum(0, np.sort(brightness, axis=0)[-5])
    return case("shadows", lights, surface, seen, 0.1)


def cases() -> Iterator[Case]:
    rng = np.random.default_rng(0)
    yield from (make(rng) for make in (turntable, occlusion, shadows))
    P, L = rng.standard_normal((20_000, 10)), rng.standard_normal((10, 2000))
    yield case("random gaps", P, L, rng.random((20_000, 2000)) < 0.1, 0.1, with_peer=False)
