"""Linear least squares."""

from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]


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


def squares(residuals: Array) -> Any:
    return (abs(residuals) ** 2).sum(axis=0)


def _rank(A: Array, scale_columns: bool) -> int:
    """Of the columns at unit norm, or as they are."""
    norms = np.linalg.norm(A, axis=0)
    units = np.where(norms > 0, norms, 1) if scale_columns else 1
    values = np.linalg.svd(A / units, compute_uv=False)
    return int((values > 1e-12 * values.max(initial=0)).sum())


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
    A, y = _whitened(A, **weighting), _whitened(y, **weighting)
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
    root, A = _whitened(np.eye(np.shape(A)[0]), **weighting), _whitened(A, **weighting)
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
        self.Q, self.R = Q * signs, signs[:, None] * R

    def solve(self, y: ArrayLike) -> Array:
        return _inverse(self.R, self._scale_columns) @ self.Q.conj().T @ np.asarray(y)

    def project(self, y: ArrayLike) -> Array:
        return self.Q @ self.R @ self.solve(y)

    def nested(self, y: ArrayLike) -> SimpleNamespace:
        z, n = self.Q.conj().T @ np.asarray(y), len(self.R)
        leading = [_inverse(self.R[:i, :i], self._scale_columns) @ z[:i] for i in range(1, n + 1)]
        x = np.array([np.pad(part, (0, n - len(part))) for part in leading])
        return SimpleNamespace(x=x, rss=squares((np.asarray(y) - x @ (self.Q @ self.R).T).T))
