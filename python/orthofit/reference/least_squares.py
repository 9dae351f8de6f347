"""Linear least squares by the SVD: weighted, of least norm, regularised, and with signs."""

from collections.abc import Sequence
from itertools import product
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._shared import Array, squares

# Singular values up to this share of the largest count as zero. It is some 4,500 eps, which is
# above the rounding error of the SVD of a small matrix.
_RANK_TOLERANCE = 1e-12
# A constraint holds if it is missed by less than this, which is far above rounding error.
_FEASIBLE = 1e-9


def _whitened(
    M: ArrayLike,
    weights: ArrayLike | None = None,
    weight_matrix: ArrayLike | None = None,
    cov: ArrayLike | None = None,
) -> Array:
    """``W^½ M``."""
    M = np.asarray(M)
    W = weight_matrix if cov is None else np.linalg.inv(np.asarray(cov))
    if W is None:
        return M if weights is None else (np.sqrt(weights) * M.T).T
    values, V = np.linalg.eigh(np.asarray(W))
    return (V * np.sqrt(values.clip(0))).conj().T @ M


def _rank(A: Array, scale_columns: bool) -> int:
    """The rank of `A`, after scaling its columns to unit norm if `scale_columns`."""
    norms = np.linalg.norm(A, axis=0)
    units = np.where(norms > 0, norms, 1) if scale_columns else 1
    values = np.linalg.svd(A / units, compute_uv=False)
    return int((values > _RANK_TOLERANCE * values.max(initial=0)).sum())


def _inverse(A: Array, scale_columns: bool) -> Array:
    """``A⁺`` from the SVD, cut at that rank. Independent columns are scaled for it first."""
    rank = _rank(A, scale_columns)
    units = np.linalg.norm(A, axis=0) if rank == A.shape[1] else np.ones(A.shape[1])
    U, values, Vh = np.linalg.svd(A / units, full_matrices=False)
    return (Vh[:rank] / units).conj().T / values[:rank] @ U[:, :rank].conj().T


def lstsq(
    A: ArrayLike, y: ArrayLike, *, scale_columns: bool = True, **weighting: Any
) -> SimpleNamespace:
    """``x = (W^½ A)⁺ W^½ y``, with `rss` and `rank`, for `weights`, `weight_matrix` or `cov`."""
    A = _whitened(A, **weighting)
    y = _whitened(y, **weighting)
    x = _inverse(A, scale_columns) @ y
    return SimpleNamespace(x=x, rss=squares(y - A @ x), rank=_rank(A, scale_columns))


def least_norm(A: ArrayLike, y: ArrayLike, *, scale_columns: bool = True) -> SimpleNamespace:
    """``x = A⁺y`` and ``λ = −2 (Aᴴ)⁺ x``, with the `kernel`."""
    A = np.asarray(A)
    inverse = _inverse(A, scale_columns)
    x = inverse @ np.asarray(y)
    kernel = np.linalg.svd(A)[2][_rank(A, scale_columns) :].conj().T
    return SimpleNamespace(x=x, multipliers=-2 * inverse.conj().T @ x, kernel=kernel)


def pinv(A: ArrayLike, *, mu: float = 0, scale_columns: bool = True, **weighting: Any) -> Array:
    """``(AᴴWA + mu I)⁺ AᴴW``."""
    if np.ndim(A) > 2:
        return np.array([pinv(each, mu=mu, scale_columns=scale_columns) for each in np.asarray(A)])
    root = _whitened(np.eye(np.shape(A)[0]), **weighting)
    A = _whitened(A, **weighting)
    stacked = np.r_[A, np.sqrt(mu) * np.eye(A.shape[1])]
    return _inverse(stacked, scale_columns)[:, : len(A)] @ root


def project(A: ArrayLike, y: ArrayLike, **options: Any) -> Array:
    """``A (AᴴWA)⁺ AᴴW y``."""
    return np.asarray(A) @ lstsq(A, y, **options).x


class QR:
    """``x = R⁺Qᴴy``, for a tall `A` with no zero on the diagonal of `R`."""

    Q: Array
    R: Array

    def __init__(self, A: ArrayLike, *, scale_columns: bool = True) -> None:
        self._scale_columns = scale_columns
        Q, R = np.linalg.qr(np.asarray(A))
        signs = np.sign(R.diagonal().real)
        self.Q = Q * signs
        self.R = signs[:, None] * R

    def solve(self, y: ArrayLike) -> Array:
        return _inverse(self.R, self._scale_columns) @ self.Q.conj().T @ np.asarray(y)

    def project(self, y: ArrayLike) -> Array:
        return self.Q @ self.R @ self.solve(y)

    def nested(self, y: ArrayLike) -> SimpleNamespace:
        z = self.Q.conj().T @ np.asarray(y)
        n = len(self.R)
        leading = [_inverse(self.R[:i, :i], self._scale_columns) @ z[:i] for i in range(1, n + 1)]
        x = np.array([np.pad(part, (0, n - len(part))) for part in leading])
        residuals = np.asarray(y) - x @ (self.Q @ self.R).T
        return SimpleNamespace(x=x, rss=squares(residuals.T))


def multiobjective(objectives: Sequence[tuple[Any, Any, float]]) -> SimpleNamespace:
    """Least squares on the stacked ``√mu A`` and ``√mu y``."""
    x = lstsq(
        np.concatenate([np.sqrt(mu) * np.asarray(A) for A, _, mu in objectives]),
        np.concatenate([np.sqrt(mu) * np.asarray(y) for _, y, mu in objectives]),
    ).x
    return SimpleNamespace(x=x, costs=np.array([squares(A @ x - y) for A, y, _ in objectives]))


def ridge(
    A: Any, y: Any, mu: float, *, B: Any = None, z: Any = None, weights: ArrayLike | None = None
) -> SimpleNamespace:
    """``x = (AᴴWA + mu BᴴB)⁺ (AᴴWy + mu Bᴴz)``, with `j1` and `j2`."""
    A = _whitened(A, weights)
    y = _whitened(y, weights)
    B = np.eye(A.shape[1]) if B is None else B
    z = np.zeros((len(B), *y.shape[1:])) if z is None else z
    fit = multiobjective([(A, y, 1), (B, z, mu)])
    return SimpleNamespace(x=fit.x, mu=mu, j1=fit.costs[0], j2=fit.costs[1])


def tradeoff(A: Any, y: Any, mu: Sequence[float], **options: Any) -> SimpleNamespace:
    """`ridge` at each `mu`."""
    fits = [vars(ridge(A, y, value, **options)) for value in mu]
    return SimpleNamespace(**{name: np.array([fit[name] for fit in fits]) for name in fits[0]})


def nnls(A: ArrayLike, y: ArrayLike) -> SimpleNamespace:
    """The best feasible least-squares fit on any subset of the columns: 2ⁿ of them."""
    A, y = np.asarray(A), np.asarray(y)
    subsets = product((0, 1), repeat=A.shape[1])
    fits = (subset * lstsq(A * subset, y).x for subset in subsets)
    feasible = (x for x in fits if (x >= 0).all())
    x = min(feasible, key=lambda x: squares(y - A @ x))
    return SimpleNamespace(x=x, rss=squares(y - A @ x))


def constrained_lstsq(
    A: Array, y: Array, lower: Array, upper: Array, C: Array, d: Array
) -> SimpleNamespace:
    """The best feasible fit with any subset of the unknowns on their bounds: 3ⁿ of them."""
    n = A.shape[1]
    feasible = []
    for held in map(np.array, product(*zip(lower, upper, np.full(n, np.nan), strict=True))):
        is_held = np.isfinite(held)
        rows, sides = np.r_[C, np.eye(n)[is_held]], np.r_[d, held[is_held]]
        x = np.linalg.pinv(rows) @ sides
        null = np.eye(n) - np.linalg.pinv(rows) @ rows
        x += np.linalg.pinv(A @ null, _FEASIBLE) @ (y - A @ x) if abs(null).max() > _FEASIBLE else 0
        misses = np.r_[abs(rows @ x - sides), lower - x, x - upper]
        if misses.max() < _FEASIBLE:
            feasible.append(x)
    x = min(feasible, key=lambda x: squares(y - A @ x))
    return SimpleNamespace(x=x, rss=squares(y - A @ x))
