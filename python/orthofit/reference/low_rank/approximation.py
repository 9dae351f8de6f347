"""Low-rank approximation: by the SVD, and by alternating projections."""

from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike


def lra(
    D: ArrayLike,
    rank: int | None = None,
    *,
    max_cost: float = 0,
    center: bool = False,
    weights: ArrayLike | None = None,
    row_cov: ArrayLike | None = None,
    weight_matrix: ArrayLike | None = None,
) -> SimpleNamespace:
    """``U₁ Σ₁ V₁ᴴ``; with weights or gaps, the local minimum that alternation reaches from it."""
    D = np.asarray(D)
    (m, n), missing = D.shape, np.isnan(D)
    filled = np.where(missing, np.nanmean(D, axis=0), D)
    mean = center * filled.mean(axis=0)
    U, s, Vh = np.linalg.svd(filled - mean, full_matrices=False)
    if rank is None:
        rank = int((np.cumsum(s[::-1] ** 2) > max_cost).sum())
    P, L, cost = U[:, :rank] * s[:rank], Vh[:rank], (s[rank:] ** 2).sum()

    if missing.any() or not (weights is None and row_cov is None and weight_matrix is None):
        W = np.diag(np.broadcast_to(1.0 if weights is None else weights, (m, n)).ravel())
        if row_cov is not None:
            blocks = np.linalg.inv(np.broadcast_to(row_cov, (m, n, n)))
            W = np.einsum("ij,iab->iajb", np.eye(m), blocks).reshape(m * n, m * n)
        root = _root(W if weight_matrix is None else np.asarray(weight_matrix), missing.ravel())
        y, cost = root @ filled.ravel(), np.inf
        for _ in range(5000):
            A = root @ np.kron(np.eye(m), L.T)
            P = np.linalg.lstsq(A, y - root @ np.tile(mean, m), rcond=None)[0].reshape(m, rank)
            A = root @ np.kron(np.c_[P, np.full(m, float(center))], np.eye(n))
            x = np.linalg.lstsq(A, y, rcond=None)[0]
            L, mean = x[:-n].reshape(rank, n), x[-n:]
            before, cost = cost, ((y - A @ x) ** 2).sum()
            if cost >= before * (1 - 1e-13):
                break
    return SimpleNamespace(P=P, L=L, mean=mean, approx=mean + P @ L, rank=rank, cost=cost)


def _root(W: Any, missing: Any) -> Any:
    """The T for which ``|T e|²`` is the least ``eᵀ W e`` over the missing entries of e."""
    W = W - W[:, missing] @ np.linalg.pinv(W[missing][:, missing]) @ W[missing]
    values, vectors = np.linalg.eigh(W)
    return (vectors * np.sqrt(np.maximum(values, 0))).T


def nmf(
    D: ArrayLike, rank: int, *, weights: ArrayLike = 1, init: Any = None, iterations: int = 200
) -> SimpleNamespace:
    """Alternating nonnegative least squares, from the pair `init` or from a random `P`."""
    D = np.asarray(D)
    roots = np.sqrt(np.where(np.isnan(D), 0, weights))
    Y = roots * np.nan_to_num(D)
    P = np.random.default_rng(0).random((len(D), rank)) if init is None else init[0]
    for _ in range(iterations):
        L = np.array([_nnls(r[:, None] * P, y) for r, y in zip(roots.T, Y.T, strict=True)]).T
        P = np.array([_nnls(r[:, None] * L.T, y) for r, y in zip(roots, Y, strict=True)])
    return SimpleNamespace(P=P, L=L, approx=P @ L, cost=((Y - roots * (P @ L)) ** 2).sum())


def _nnls(A: Any, y: Any) -> Any:
    """The best nonnegative one among the least-squares solutions on every set of columns."""
    n = A.shape[1]
    masks = np.arange(2**n)[:, None] >> np.arange(n) & 1
    candidates = masks * (np.linalg.pinv(A * masks[:, None]) @ y)
    allowed = candidates[(candidates >= 0).all(axis=1)]
    return allowed[((allowed @ A.T - y) ** 2).sum(axis=1).argmin()]
