"""Quadrics as the kernel of the extended data matrix, and orthogonal regression."""

from itertools import combinations_with_replacement
from types import SimpleNamespace

import numpy as np
from numpy.typing import ArrayLike

from ._shared import BISECTIONS, Array

# Each is half a Gauss–Newton step, and so about halves the error.
_ITERATIONS = 100
# B and B Q give one surface for an orthogonal Q, so the Jacobian is singular. Singular values below
# this share of the largest count as zero.
_JACOBIAN_RCOND = 1e-9


def fit_quadric(points: ArrayLike, *, method: str = "adjusted") -> SimpleNamespace:
    """The null vector of the monomials' moments, for centred points of mean square 1.

    For the adjusted fit each power is replaced with the Hermite polynomial that is free of bias,
    at the least noise variance that makes the moments singular (Markovsky, Kukush and Van Huffel,
    2004).
    """
    points = np.asarray(points)
    origin = points.mean(axis=0)
    unit = np.sqrt(((points - origin) ** 2).sum(axis=1).mean())
    x = (points - origin) / unit
    d = len(origin)
    # A monomial is the product of a pair of coordinates, where coordinate d is the constant 1.
    pairs = np.array(list(combinations_with_replacement(range(d + 1), 2)))
    powers = np.eye(d + 1, d, dtype=int)[pairs].sum(axis=1)
    is_cross_term = (pairs[:, 0] < pairs[:, 1]) & (pairs[:, 1] < d)
    factors = np.where(is_cross_term, np.sqrt(2), 1)

    def moments(s: float) -> Array:
        hermite = np.array([x**0, x, x**2 - s, x**3 - 3 * s * x, x**4 - 6 * s * x**2 + 3 * s**2])
        products = hermite[powers[:, None] + powers, :, np.arange(d)].prod(axis=2)
        return products.mean(axis=2) * np.outer(factors, factors)

    variance = 0.0
    if method == "adjusted":
        too_large = np.linalg.eigvalsh(x.T @ x / len(x))[0]
        for _ in range(BISECTIONS):
            middle = (variance + too_large) / 2
            if np.linalg.eigvalsh(moments(middle))[0] > 0:
                variance = middle
            else:
                too_large = middle

    # The quadric is [x 1] M [x 1]ᵀ = 0, first for the scaled points and then for the given ones.
    M = np.zeros((d + 1, d + 1))
    M[pairs[:, 0], pairs[:, 1]] = factors * np.linalg.eigh(moments(variance))[1][:, 0]
    to_x = np.block([[np.eye(d), -origin[:, None]], [np.zeros(d), unit]])
    M = to_x.T @ (M + M.T) @ to_x
    M /= np.copysign(np.linalg.norm(M[:d, :d]), np.trace(M[:d, :d]))
    return SimpleNamespace(A=M[:d, :d], b=2 * M[d, :d], c=M[d, d])


def fit_ellipsoid(
    points: ArrayLike, *, weights: ArrayLike = 1, method: str = "geometric", penalty: float = 0
) -> SimpleNamespace:
    """The surface ``center + B u``, ``|u| = 1``. Only the geometric fit takes weights.

    A positive `penalty` gives the modest surface, whether or not the points determine the other.
    """
    points = np.asarray(points)
    quadric = fit_quadric(points) if method == "adjusted" else _direct_fit(points)
    center = np.linalg.solve(quadric.A, -quadric.b / 2)
    values, axes = np.linalg.eigh(quadric.A / (center @ quadric.A @ center - quadric.c))
    B = axes * values**-0.5 @ axes.T
    cost = np.nan
    if method == "geometric":
        shapes = np.eye(B.size).reshape(-1, *B.shape)
        center, B, cost = _orthogonal_regression(points, weights, center, B, shapes, penalty)
    axes, semi_axes, _ = np.linalg.svd(B)
    return SimpleNamespace(center=center, semi_axes=semi_axes, axes=axes, cost=cost)


def fit_sphere(points: ArrayLike, *, weights: ArrayLike = 1, penalty: float = 0) -> SimpleNamespace:
    """Orthogonal regression from the linear fit of ``|x|² = 2 centerᵀx + constant``."""
    points = np.asarray(points)
    A = np.c_[2 * points, np.ones(len(points))]
    center = np.linalg.lstsq(A, (points**2).sum(axis=1), rcond=None)[0][:-1]
    identity = np.eye(len(center))
    B = np.linalg.norm(points - center, axis=1).mean() * identity
    center, B, cost = _orthogonal_regression(points, weights, center, B, identity[None], penalty)
    return SimpleNamespace(center=center, radius=B[0, 0], cost=cost)


def surface_errors(
    points: Array, center: Array, semi_axes: Array, axes: Array, *, is_sphere: bool = False
) -> SimpleNamespace:
    """The first-order errors of a geometric fit, from the Jacobian of its distances.

    They lack the bias that noise gives, and so hold only where the noise is small.
    """
    d = len(center)
    p = (points - center) @ axes
    u = _nearest_on_ellipsoid(p, semi_axes)
    normals = u / semi_axes / np.linalg.norm(u / semi_axes, axis=1, keepdims=True)
    distances = ((p - semi_axes * u) * normals).sum(axis=1)
    i, j = np.triu_indices(d, 1)
    shears = normals[:, i] * u[:, j] + normals[:, j] * u[:, i]
    J = np.c_[normals @ axes.T, np.ones(len(u)) if is_sphere else np.c_[normals * u, shears]]
    variance = distances @ distances / (len(J) - J.shape[1])
    errors = np.sqrt(variance * np.linalg.inv(J.T @ J).diagonal())
    return SimpleNamespace(center=errors[:d], sizes=errors[d : 2 * d])


def _direct_fit(points: Array) -> SimpleNamespace:
    """The least squares of the quadric's equation under ``trace(A C)² - trace(A C A C) = 1``.

    C is the covariance of the points. In the plane the constraint is ``det(A) = constant``, which
    gives the fit of Fitzgibbon, Pilu and Fisher (1999).
    """
    n, d = points.shape
    basis = np.zeros((d * (d + 1) // 2, d, d))  # of the symmetric matrices
    basis[(np.arange(len(basis)), *np.triu_indices(d))] = 1
    basis += basis.swapaxes(1, 2)

    # For given quadratic coefficients a, the best others are `to_linear @ a`.
    quadratic = np.einsum("ni,kij,nj->nk", points, basis, points)
    linear = np.c_[points, np.ones(n)]
    to_linear = -np.linalg.pinv(linear) @ quadratic
    residuals = quadratic + linear @ to_linear

    AC = basis @ np.cov(points.T)
    traces = np.einsum("kii->k", AC)
    constraint = np.outer(traces, traces) - np.einsum("kij,lji->kl", AC, AC)
    values, vectors = np.linalg.eig(np.linalg.solve(residuals.T @ residuals, constraint))
    a = vectors[:, values.real.argmax()].real
    return SimpleNamespace(A=np.tensordot(a, basis, 1), b=to_linear[:-1] @ a, c=to_linear[-1] @ a)


def _orthogonal_regression(
    points: Array, weights: ArrayLike, center: Array, B: Array, shapes: Array, penalty: float
) -> tuple[Array, Array, float]:
    """The centre, B and the cost, where B may change by any linear combination of `shapes`.

    It minimises ``cost * |B| ** exponent``, whose gradient is that of a ridge on B.
    """
    roots = np.sqrt(np.broadcast_to(weights, len(points)))
    d = len(center)
    shape_rows = np.c_[np.zeros((B.size, d)), shapes.reshape(len(shapes), -1).T]
    symmetric_shapes = (shapes + shapes.swapaxes(1, 2)).reshape(len(shapes), -1)
    freedom = max(len(points) - d - np.linalg.matrix_rank(symmetric_shapes), 1)
    exponent = penalty / (freedom + penalty)
    for _ in range(_ITERATIONS):
        U, s, Vt = np.linalg.svd(B)
        p = (points - center) @ U
        u = _nearest_on_ellipsoid(p, s)
        normals = u / s / np.linalg.norm(u / s, axis=1, keepdims=True)
        distances = ((p - s * u) * normals).sum(axis=1)
        normals = normals @ U.T
        J = np.c_[normals, np.einsum("ni,kij,nj->nk", normals, shapes, u @ Vt)]
        ridge = np.sqrt(exponent / 2) * np.linalg.norm(roots * distances) / np.linalg.norm(B)
        rows = np.r_[roots[:, None] * J, ridge * shape_rows]
        residuals = np.r_[roots * distances, -ridge * B.ravel()]
        step = np.linalg.lstsq(rows, residuals, rcond=_JACOBIAN_RCOND)[0] / 2
        center = center + step[:d]
        B = B + np.tensordot(step[d:], shapes, 1)
    return center, B, ((roots * distances) ** 2).sum()


def _nearest_on_ellipsoid(p: Array, s: Array) -> Array:
    """For each row of `p`, the unit vector u for which ``s * u`` is nearest to it.

    It is ``s p / (s² + t)``, and bisection finds the Lagrange multiplier t.
    """
    low = np.full(len(p), -(s[-1] ** 2))
    high = s[0] * np.linalg.norm(p, axis=1)
    for _ in range(BISECTIONS):
        t = (low + high) / 2
        u = s * p / (s**2 + t[:, None])
        is_too_long = (u**2).sum(axis=1) > 1
        low = np.where(is_too_long, t, low)
        high = np.where(is_too_long, high, t)
    return u
