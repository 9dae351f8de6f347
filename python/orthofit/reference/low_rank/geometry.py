"""Quadrics as the kernel of the extended data matrix, and orthogonal regression."""

from itertools import combinations_with_replacement
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike


def fit_quadric(points: ArrayLike, *, method: str = "adjusted") -> SimpleNamespace:
    """The null vector of the monomials' moments, for centred points of mean square 1.

    For the adjusted fit each power is replaced with the Hermite polynomial that is free of bias,
    at the least noise variance that makes the moments singular.
    """
    points = np.asarray(points)
    origin = points.mean(axis=0)
    unit = np.sqrt(((points - origin) ** 2).sum(axis=1).mean())
    x, d = (points - origin) / unit, len(origin)
    pairs = np.array(list(combinations_with_replacement(range(d + 1), 2)))  # d stands for 1
    powers = np.eye(d + 1, d, dtype=int)[pairs].sum(axis=1)
    factors = np.where((pairs[:, 0] < pairs[:, 1]) & (pairs[:, 1] < d), np.sqrt(2), 1)

    def moments(s: float) -> Any:
        hermite = np.array([x**0, x, x**2 - s, x**3 - 3 * s * x, x**4 - 6 * s * x**2 + 3 * s**2])
        products = hermite[powers[:, None] + powers, :, np.arange(d)].prod(axis=2)
        return products.mean(axis=2) * np.outer(factors, factors)

    low, high = 0.0, np.linalg.eigvalsh(x.T @ x / len(x))[0]
    for _ in range(60 if method == "adjusted" else 0):
        s = (low + high) / 2
        low, high = (s, high) if np.linalg.eigvalsh(moments(s))[0] > 0 else (low, s)
    M = np.zeros((d + 1, d + 1))
    M[pairs[:, 0], pairs[:, 1]] = factors * np.linalg.eigh(moments(low))[1][:, 0]
    to_x = np.block([[np.eye(d), -origin[:, None]], [np.zeros(d), unit]])
    M = to_x.T @ (M + M.T) @ to_x
    M /= np.copysign(np.linalg.norm(M[:d, :d]), np.trace(M[:d, :d]))
    return SimpleNamespace(A=M[:d, :d], b=2 * M[d, :d], c=M[d, d])


def fit_ellipsoid(
    points: ArrayLike, *, weights: ArrayLike = 1, method: str = "geometric"
) -> SimpleNamespace:
    """The surface ``center + B u``, ``|u| = 1``. Only the geometric fit takes weights."""
    points = np.asarray(points)
    A, b, c = _elliptic(points) if method != "adjusted" else vars(fit_quadric(points)).values()
    center = np.linalg.solve(A, -b / 2)
    values, axes = np.linalg.eigh(A / (center @ A @ center - c))
    B, cost = axes * values**-0.5 @ axes.T, np.nan
    if method == "geometric":
        shapes = np.eye(B.size).reshape(-1, *B.shape)
        center, B, cost = _orthogonal_regression(points, weights, center, B, shapes)
    axes, semi_axes, _ = np.linalg.svd(B)
    return SimpleNamespace(center=center, semi_axes=semi_axes, axes=axes, cost=cost)


def fit_sphere(points: ArrayLike, *, weights: ArrayLike = 1) -> SimpleNamespace:
    """Orthogonal regression from the linear fit of ``|x|² = 2 centerᵀx + constant``."""
    points = np.asarray(points)
    A = np.c_[2 * points, np.ones(len(points))]
    center = np.linalg.lstsq(A, (points**2).sum(axis=1), rcond=None)[0][:-1]
    identity = np.eye(len(center))
    B = np.linalg.norm(points - center, axis=1).mean() * identity
    center, B, cost = _orthogonal_regression(points, weights, center, B, identity[None])
    return SimpleNamespace(center=center, radius=B[0, 0], cost=cost)


def _elliptic(points: Any) -> Any:
    """The least squares of the equation under ``trace(A C)² - trace(A C A C) = 1``, where C is the
    covariance of the points. In the plane that is ``det(A) = constant``."""
    n, d = points.shape
    C = np.cov(points.T)
    basis = np.zeros((d * (d + 1) // 2, d, d))
    basis[(np.arange(len(basis)), *np.triu_indices(d))] = 1
    basis += basis.swapaxes(1, 2)
    quadratic, linear = np.einsum("ni,kij,nj->nk", points, basis, points), np.c_[points, np.ones(n)]
    follow = -np.linalg.pinv(linear) @ quadratic
    rest, AC = quadratic + linear @ follow, basis @ C
    traces = np.einsum("kii->k", AC)
    constraint = np.outer(traces, traces) - np.einsum("kij,lji->kl", AC, AC)
    values, vectors = np.linalg.eig(np.linalg.solve(rest.T @ rest, constraint))
    a = vectors[:, values.real.argmax()].real
    return np.tensordot(a, basis, 1), follow[:-1] @ a, follow[-1] @ a


def _orthogonal_regression(points: Any, weights: Any, center: Any, B: Any, shapes: Any) -> Any:
    """Half steps of Gauss-Newton, where B may change by any sum of `shapes`."""
    roots, d = np.sqrt(np.broadcast_to(weights, len(points))), len(center)
    for _ in range(100):
        U, s, Vt = np.linalg.svd(B)
        p = (points - center) @ U
        low, high = np.full(len(p), -(s[-1] ** 2)), s[0] * np.linalg.norm(p, axis=1)
        for _ in range(60):  # the multiplier t of each point's nearest one
            t = (low + high) / 2
            u = s * p / (s**2 + t[:, None])
            low, high = np.where((u**2).sum(axis=1) > 1, (t, high), (low, t))
        normals = u / s / np.linalg.norm(u / s, axis=1, keepdims=True)
        distances = ((p - s * u) * normals).sum(axis=1)
        normals, u = normals @ U.T, u @ Vt
        J = np.c_[normals, np.einsum("ni,kij,nj->nk", normals, shapes, u)]
        step = np.linalg.lstsq(roots[:, None] * J, roots * distances, rcond=1e-9)[0] / 2
        center, B = center + step[:d], B + np.tensordot(step[d:], shapes, 1)
    return center, B, ((roots * distances) ** 2).sum()
