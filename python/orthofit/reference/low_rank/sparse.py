"""The ℓ1 and nuclear-norm heuristics, by alternating shrinkage and projection."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike


def min_l1(A: ArrayLike, y: ArrayLike, *, max_cost: float = 0) -> SimpleNamespace:
    """The x of least ``|x|₁`` with ``|A x - y|² ≤ max_cost``, for A of full row rank."""
    U, s, Vt = np.linalg.svd(np.asarray(A), full_matrices=False)
    exact = U.T @ np.asarray(y) / s

    def project(x: Any) -> Any:
        return x + (exact + _into_ellipsoid(Vt @ x - exact, s**2, max_cost) - Vt @ x) @ Vt

    def shrink(x: Any, tau: float) -> Any:
        return np.sign(x) * np.maximum(abs(x) - tau, 0)

    x = _split(shrink, project, exact @ Vt)
    return SimpleNamespace(x=x, norm=abs(x).sum())


def min_rank(data: ArrayLike, *, structure: Any = None, max_cost: float = 0) -> SimpleNamespace:
    """The least ``|S(approx)|_*`` within `max_cost`, where each entry of S is one parameter."""
    data = np.asarray(data)
    p, seen = np.nan_to_num(data).ravel(), ~np.isnan(data).ravel()
    places = np.arange(p.size).reshape(data.shape)
    index = places if structure is None else structure.matrix(places).astype(int)
    roots = np.sqrt(np.bincount(index.ravel()))

    def parameters(Z: Any) -> Any:
        nearest = np.bincount(index.ravel(), Z.ravel()) / roots**2
        change = _into_ellipsoid((roots * (nearest - p))[seen], roots[seen] ** -2, max_cost)
        nearest[seen] = p[seen] + change / roots[seen]
        return nearest

    def shrink(Z: Any, tau: float) -> Any:
        U, s, Vt = np.linalg.svd(Z, full_matrices=False)
        return U * np.maximum(s - tau, 0) @ Vt

    S = _split(shrink, lambda Z: parameters(Z)[index], p[index])
    return SimpleNamespace(approx=parameters(S).reshape(data.shape), norm=np.linalg.norm(S, "nuc"))


def _into_ellipsoid(v: Any, weights: Any, bound: float) -> Any:
    """The nearest point to v with ``sum(weights * v²) ≤ bound``."""
    if bound == 0:
        return 0 * v
    mu = 0.0
    while (size := weights @ (v / (1 + mu * weights)) ** 2) > bound * (1 + 1e-12):
        slope = (weights**2 * v**2 / (1 + mu * weights) ** 3).sum()
        mu += (np.sqrt(size / bound) - 1) * size / slope
    return v / (1 + mu * weights)


def _split(shrink: Callable[[Any, float], Any], project: Callable[[Any], Any], Z: Any) -> Any:
    """The Douglas-Rachford iteration."""
    tau = 0.05 * np.linalg.norm(Z)
    for _ in range(100_000):
        X = shrink(Z, tau)
        feasible = project(2 * X - Z)
        Z = Z + feasible - X
        if np.linalg.norm(feasible - X) <= 1e-9 * tau:
            break
    return feasible
