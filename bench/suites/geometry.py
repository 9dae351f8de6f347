"""Surfaces through synthetic noisy points. For ellipses, the error is the root mean square error of
the semi-axes, relative to the true ones."""

from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np
import orthofit as of
from harness import Call, Case, against
from scipy.optimize import leastsq

from suites import group_labels, group_moments


def orthogonal_ellipse(points: Any) -> tuple[Any, Any, Any]:
    """The centre, diameters and angle with the least Sampson distances, from OpenCV's fit."""
    (x, y), (width, height), degrees = cv2.fitEllipseDirect(points)
    given = points @ [1, 1j]

    def distances(p: Any) -> Any:
        z = (given - complex(p[0], p[1])) * np.exp(-1j * p[4])
        u, v = z.real / p[2], z.imag / p[3]
        return (u * u + v * v - 1) / np.hypot(u / p[2], v / p[3])

    p = leastsq(distances, [x, y, width / 2, height / 2, np.radians(degrees)])[0]
    return p[:2], 2 * p[2:4], np.degrees(p[4])


def ellipses(count: int, n: int, method: Any) -> Case:
    """A count of 1 is a single fit."""
    rng = np.random.default_rng(0)
    semi_axes = np.c_[rng.uniform(40, 60, count), rng.uniform(20, 35, count)]
    angle = np.linspace(0, 2 * np.pi, n, endpoint=False)
    z = semi_axes[:, :1] * np.cos(angle) + 1j * semi_axes[:, 1:] * np.sin(angle)
    z = z * np.exp(1j * rng.uniform(0, np.pi, (count, 1))) + 200 + 200j
    points = np.stack([z.real, z.imag], axis=-1) + 0.3 * rng.standard_normal((count, n, 2))
    contours = list(points.astype(np.float32))
    given = points if count > 1 else points[0]

    def error(found: Any) -> float:
        if isinstance(found, list):
            found = np.sort([size for _, size, _ in found])[:, ::-1] / 2
        return float(np.sqrt(((found / semi_axes - 1) ** 2).mean()))

    peers: dict[str, Call] = {
        "OpenCV fitEllipseDirect": lambda: [cv2.fitEllipseDirect(each) for each in contours]
    }
    if method == "geometric":
        peers = {"OpenCV, then SciPy": lambda: [orthogonal_ellipse(each) for each in contours]}
    return Case(
        f"fit_ellipsoid, {method}, {count:,} of {n:,} points",
        lambda: of.fit_ellipsoid(given, method=method).semi_axes,
        error,
        peers,
        largest_error=0.01,
    )


def short_arcs(count: int, n: int) -> Case:
    """Quarters of an ellipse. The error is by how much the cost exceeds that of the truth."""
    rng = np.random.default_rng(0)
    angle = rng.uniform(0, 2 * np.pi, (count, 1)) + rng.uniform(0, np.pi / 2, (count, n))
    points = rng.normal(np.stack([3 * np.cos(angle), np.sin(angle)], axis=-1), 0.02)
    truth = of.fit_ellipsoid(np.c_[3 * np.cos(range(9)), np.sin(range(9))])
    true_costs = (truth.distances(points) ** 2).sum(axis=1)
    return Case(
        f"fit_ellipsoid, geometric, {count:,} short arcs of {n} points",
        lambda: of.fit_ellipsoid(points).cost,
        lambda costs: max(0.0, float((costs / true_costs).max() - 1)),
        largest_error=0.05,
    )


def on_ellipsoid(shape: tuple[int, ...], semi_axes: list[float]) -> Any:
    rng = np.random.default_rng(0)
    u = rng.standard_normal((*shape, len(semi_axes)))
    return rng.normal(10 + u / np.linalg.norm(u, axis=-1, keepdims=True) * semi_axes, 0.01)


def least_squares(A: Any, y: Any) -> Any:
    At = A.swapaxes(-1, -2)
    return np.linalg.solve(At @ A, At @ y[..., None])[..., 0]


def spheres(*shape: int) -> Case:
    points = on_ellipsoid(shape, [4, 4, 4])

    def gauss_newton() -> Any:
        J = np.concatenate([points - 10, np.ones((*shape, 1))], axis=-1)
        center = 10 + least_squares(J, ((points - 10) ** 2).sum(axis=-1))[..., :3] / 2
        for _ in range(3):
            offsets = points - center[..., None, :]
            lengths = np.linalg.norm(offsets, axis=-1)
            J[..., :3] = offsets / lengths[..., None]
            center += least_squares(J, lengths)[..., :3]
        return center

    name = "fit_sphere, " + " of ".join(f"{size:,}" for size in shape) + " points in 3-D"
    return against(name, lambda: of.fit_sphere(points).center, {"NumPy Gauss-Newton": gauss_newton})


def ellipsoids(count: int, n: int) -> Case:
    """The peer fixes another coefficient, so the centres agree only to within the noise."""
    points = on_ellipsoid((count, n), [4, 3, 2])
    i, j = np.triu_indices(3)

    def by_normal_equations() -> Any:
        mean = points.mean(axis=1)
        p = points - mean[:, None]
        f = least_squares(np.concatenate([p, p[..., i] * p[..., j]], -1), np.ones((count, n)))
        A = np.zeros((count, 3, 3))
        A[:, i, j] = f[:, 3:]
        values, axes = np.linalg.eigh(A + A.swapaxes(1, 2))
        return mean - (axes @ ((f[:, None, :3] @ axes)[:, 0] / values)[..., None])[..., 0]

    return against(
        f"fit_ellipsoid, algebraic, {count:,} of {n} points in 3-D",
        lambda: of.fit_ellipsoid(points, method="algebraic").center,
        {"NumPy normal equations": by_normal_equations},
        largest_error=1e-4,
    )


def quadric(n: int) -> Case:
    points = on_ellipsoid((n,), [4, 3])

    def by_moments() -> Any:
        p = points - points.mean(axis=0)
        x, y = p.T / np.sqrt(np.vdot(p, p) / n)
        M = np.array([x * x, y * y, np.sqrt(2) * x * y, x, y, np.ones(n)])
        A = np.linalg.eigh(M @ M.T)[1][:3, 0]
        return abs(A[:2]) / np.linalg.norm(A)

    return against(
        f"fit_quadric, algebraic, {n:,} points",
        lambda: of.fit_quadric(points, method="algebraic").A.diagonal(),
        {"NumPy eigh of the moments": by_moments},
    )


def distances(n: int) -> Case:
    points = on_ellipsoid((n,), [4, 3, 2])
    fit = of.fit_ellipsoid(on_ellipsoid((50,), [4, 3, 2]))

    def by_newton() -> Any:
        p = fit.axes.T @ (points - fit.center).T
        a = fit.semi_axes[:, None]
        t = np.zeros(n)
        for _ in range(4):
            inverse = 1 / (t + a * a)
            squares = (a * p * inverse) ** 2
            t += (squares.sum(axis=0) - 1) / (2 * (squares * inverse).sum(axis=0))
        return abs(t) * np.linalg.norm(p / (t + a * a), axis=0)

    name = f"EllipsoidResult.distances, {n:,} points"
    return against(name, lambda: fit.distances(points), {"NumPy Newton": by_newton})


def grouped_circles(m: int, count: int) -> Case:
    points, groups = on_ellipsoid((m,), [4, 4]), group_labels(m, count)

    def solve(u: Any, v: Any, values: Any) -> Any:
        sums = group_moments([u, v, np.ones(m), values], groups)
        return np.linalg.solve(sums[:, :3, :3], sums[:, :3, 3:])[:, :2, 0]

    def gauss_newton() -> Any:
        x, y = points.T - 10
        center = solve(x, y, x * x + y * y) / 2
        for _ in range(2):
            u, v = x - center[:, 0][groups], y - center[:, 1][groups]
            lengths = np.sqrt(u * u + v * v)
            center += solve(u / lengths, v / lengths, lengths)
        return 10 + center

    return against(
        f"fit_sphere, {m:,} points in 2-D, {count:,} groups",
        lambda: of.fit_sphere(points, groups=groups).center,
        {"Gauss-Newton by bincount": gauss_newton},
    )


def cluttered_ellipse(n: int, sigma: float = 0.01) -> Case:
    """A third is clutter. The peer drops it, so the answers agree only to within the noise."""
    points = on_ellipsoid((n,), [4, 3])
    points[::3] = np.random.default_rng(1).uniform(5, 15, points[::3].shape)

    def ransac() -> Any:
        """145 samples have a clean one, 99 times in 100, if half of the points are clutter."""
        x, y = (points - points.mean(axis=0)).T
        M = np.array([x * x, x * y, y * y, x, y])
        rows = np.random.default_rng(0).integers(n, size=(145, 5))
        rows = rows[np.diff(np.sort(rows)).all(axis=1)]
        conics = np.linalg.solve(M.T[rows], np.ones((len(rows), 5, 1)))[..., 0]

        def are_near(conics: Any, M: Any) -> Any:
            a, b, c, d, e = conics.T[..., None]
            slopes = (2 * a * M[3] + b * M[4] + d) ** 2 + (b * M[3] + 2 * c * M[4] + e) ** 2
            return (conics @ M - 1) ** 2 < (4.685 * sigma) ** 2 * slopes

        near = are_near(conics[are_near(conics, M[:, :300]).sum(axis=1).argmax()], M)
        near = are_near(least_squares(M.T[near], np.ones(near.sum())), M)
        return np.sort(orthogonal_ellipse(points[near].astype(np.float32))[1])[::-1] / 2

    return against(
        f"fit_ellipsoid, loss='tukey', {n:,} points",
        lambda: of.fit_ellipsoid(points, loss="tukey", sigma=sigma).semi_axes,
        {"RANSAC in NumPy, then SciPy": ransac},
        largest_error=1e-3,
    )


def cases() -> Iterator[Case]:
    for method in "algebraic", "adjusted":
        yield from (ellipses(20_000, n, method) for n in (8, 100))
    yield ellipses(2000, 20, "geometric")
    yield short_arcs(200, 30)
    yield from (ellipses(1, 12, "algebraic"), ellipses(1, 50_000, "algebraic"))
    yield from (ellipses(1, 12, "geometric"), ellipses(1, 50_000, "geometric"))
    yield from (ellipsoids(2000, 60), spheres(20), spheres(100_000), spheres(5000, 16))
    yield from (quadric(20), quadric(500_000), distances(10), distances(300_000))
    yield from (grouped_circles(70, 3), grouped_circles(190_000, 2300))
    yield from (cluttered_ellipse(55), cluttered_ellipse(43_000))
