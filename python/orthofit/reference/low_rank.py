"""Low-rank approximation: by the SVD (Eckart and Young, 1936), by alternating projections,
and by variational Bayes (Ilin and Raiko, 2010).
"""

from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._shared import Array, kernel_matrix

# Alternation ends when the cost falls by less than this share, which is near its rounding error.
# It converges only linearly, so it may need many iterations.
_LEAST_DECREASE = 1e-13
_MOST_ALTERNATIONS = 5000
_VARIATIONAL_STEPS = 300


def lra(
    D: ArrayLike,
    rank: int | None = None,
    *,
    max_cost: float | None = None,
    center: bool = False,
    penalty: float | str = "auto",
    weights: ArrayLike | None = None,
    row_cov: ArrayLike | None = None,
    weight_matrix: ArrayLike | None = None,
) -> SimpleNamespace:
    """``U₁ Σ₁ V₁ᴴ``; with weights or gaps, the local minimum that alternation reaches from it.

    With gaps and a penalty it is the variational estimate, for independent noise of one level.
    """
    D = np.asarray(D)
    if D.ndim > 2:
        fits = [vars(lra(each, rank, center=center)) for each in D]
        stacked = {name: np.array([fit[name] for fit in fits]) for name in fits[0]}
        return SimpleNamespace(**stacked | {"rank": rank})
    missing = np.isnan(D)
    filled = np.where(missing, np.nanmean(D, axis=0), D)
    mean = filled.mean(axis=0) if center else np.zeros(D.shape[1])
    U, s, Vh = np.linalg.svd(filled - mean, full_matrices=False)
    if rank is None and max_cost is None:
        rank = _supported_rank(s, len(D) - center, D.shape[1])
    elif rank is None:
        rank = int((np.cumsum(s[::-1] ** 2) > max_cost).sum())
    P = U[:, :rank] * s[:rank]
    L = Vh[:rank]
    cost = (s[rank:] ** 2).sum()

    if missing.any() and penalty != 0:
        return _variational(D, weights, P, L, penalty, center=center, nonnegative=False)
    is_weighted = any(noise is not None for noise in (weights, row_cov, weight_matrix))
    if is_weighted or missing.any():
        W = _weight_matrix(D.shape, weights, row_cov) if weight_matrix is None else weight_matrix
        root = _root(np.asarray(W), missing.ravel())
        P, L, mean, cost = _alternate(filled, root, L, mean, center=center)
    return SimpleNamespace(P=P, L=L, mean=mean, approx=mean + P @ L, rank=rank, cost=cost)


def _supported_rank(s: Array, m: int, n: int) -> int:
    """The components of the lowest free energy over a grid of variances (Nakajima et al., 2013)."""
    m, n = max(m, n), min(m, n)
    a = n / m
    variances = np.geomspace(s[n - 1] ** 2 / 10, s[0] ** 2, 2000)[:, None] / m
    x = s[:n] ** 2 / m / variances
    middle = np.maximum((x - 1 - a) / 2, a**0.5)
    t = middle + np.sqrt(np.maximum(middle**2 - a, 0))
    gains = np.maximum(t - np.log1p(t) - a * np.log1p(t / a), 0)
    energies = (np.log(variances) + x - gains).sum(axis=1)
    return int(np.count_nonzero(gains[energies.argmin()]))


def _variational(
    D: Array,
    weights: ArrayLike | None,
    P: Array,
    L: Array,
    penalty: float | str,
    *,
    center: bool,
    nonnegative: bool,
) -> SimpleNamespace:
    """Gaussian posteriors for the rows of P and the columns of L, their priors and the variance.

    Side 0 is P and side 1 is Lᵀ, each with the means X and the covariances C.
    """
    W = np.where(np.isnan(D), 0.0, 1.0 if weights is None else weights)
    roots = np.sqrt(W.sum(axis=0) / np.count_nonzero(W, axis=0))
    W, Y = W / roots**2, np.nan_to_num(D) * roots
    (m, n), rank, extra = D.shape, len(L), int(center)
    X = [np.c_[P, np.ones((m, extra))], np.c_[(L * roots).T, np.zeros((n, extra))]]
    X[1][:, rank:] = (np.sum(W * Y, axis=0) / W.sum(axis=0))[:, None]
    C = [np.zeros((size, rank + extra, rank + extra)) for size in (m, n)]
    expected = np.sum(W * (Y - X[0] @ X[1].T) ** 2)

    def moments(side: int) -> Array:
        return C[side] + X[side][:, :, None] * X[side][:, None]

    for _ in range(_VARIATIONAL_STEPS):
        variance = expected / np.count_nonzero(W) if penalty == "auto" else float(penalty)
        for own, other, V, Z in (0, 1, W, Y), (1, 0, W.T, Y.T):
            G, b = np.tensordot(V, moments(other), 1), (V * Z) @ X[other]
            has_mean = own == 0 or nonnegative
            mean = X[own][:, :rank].mean(axis=0) * has_mean
            spread = X[own][:, :rank] - mean
            prior = spread.T @ spread / len(spread) + C[own][:, :rank, :rank].mean(axis=0)
            G[:, :rank, :rank] += variance * np.linalg.inv(prior)
            b[:, :rank] += variance * np.linalg.solve(prior, mean)
            free = rank if own == 0 else rank + extra  # the last score is fixed at 1
            b = b[:, :free] - G[:, :free, free:].sum(axis=2)
            G = G[:, :free, :free]
            C[own][:, :free, :free] = variance * np.linalg.inv(G)
            if nonnegative:
                for a in range(rank):
                    step = (b[:, a] - np.sum(G[:, a] * X[own], axis=1)) / G[:, a, a]
                    X[own][:, a] = np.maximum(X[own][:, a] + step, 0)
            else:
                X[own][:, :free] = np.linalg.solve(G, b[..., None])[..., 0]
        fitted = X[0] @ X[1].T
        cost = np.sum(W * (Y - fitted) ** 2)
        squares = np.tensordot(moments(0), moments(1), ((1, 2), (1, 2)))
        expected = cost + np.sum(W * (squares - fitted**2))
    return SimpleNamespace(
        P=X[0][:, :rank],
        L=X[1][:, :rank].T / roots,
        mean=X[1][:, rank:].sum(axis=1) / roots,
        approx=fitted / roots,
        rank=rank,
        cost=cost,
        penalty=variance,
    )


def _weight_matrix(
    shape: tuple[int, ...], weights: ArrayLike | None, row_cov: ArrayLike | None
) -> Array:
    """The weight matrix of all the entries, taken row by row."""
    m, n = shape
    if row_cov is None:
        return np.diag(np.broadcast_to(1.0 if weights is None else weights, shape).ravel())
    blocks = np.linalg.inv(np.broadcast_to(row_cov, (m, n, n)))
    return np.einsum("ij,iab->iajb", np.eye(m), blocks).reshape(m * n, m * n)


def _root(W: Array, missing: Array) -> Array:
    """The T for which ``|T e|²`` is the least ``eᵀ W e`` over the missing entries of e."""
    W = W - W[:, missing] @ np.linalg.pinv(W[missing][:, missing]) @ W[missing]
    values, vectors = np.linalg.eigh(W)
    return (vectors * np.sqrt(np.maximum(values, 0))).T


def _alternate(
    D: Array, root: Array, L: Array, mean: Array, *, center: bool
) -> tuple[Array, Array, Array, float]:
    """P, L, the mean and the cost, by least squares for P and for the other two in turn."""
    m, n = D.shape
    rank = len(L)
    y = root @ D.ravel()
    mean_column = np.ones(m) if center else np.zeros(m)
    cost = np.inf
    for _ in range(_MOST_ALTERNATIONS):
        A = root @ np.kron(np.eye(m), L.T)
        P = np.linalg.lstsq(A, y - root @ np.tile(mean, m), rcond=None)[0].reshape(m, rank)
        A = root @ np.kron(np.c_[P, mean_column], np.eye(n))
        x = np.linalg.lstsq(A, y, rcond=None)[0]
        L = x[:-n].reshape(rank, n)
        mean = x[-n:]
        previous = cost
        cost = ((y - A @ x) ** 2).sum()
        if cost >= previous * (1 - _LEAST_DECREASE):
            break
    return P, L, mean, cost


def nmf(
    D: ArrayLike,
    rank: int,
    *,
    penalty: float | str = "auto",
    weights: ArrayLike = 1,
    init: Any = None,
    iterations: int = 200,
) -> SimpleNamespace:
    """Alternating nonnegative least squares, from the pair `init` or from a random `P`.

    With gaps and a penalty, the variational estimate follows from there.
    """
    D = np.asarray(D)
    roots = np.sqrt(np.where(np.isnan(D), 0, weights))
    Y = roots * np.nan_to_num(D)
    P = np.random.default_rng(0).random((len(D), rank)) if init is None else init[0]
    for _ in range(iterations):
        L = np.array([_nnls(r[:, None] * P, y) for r, y in zip(roots.T, Y.T, strict=True)]).T
        P = np.array([_nnls(r[:, None] * L.T, y) for r, y in zip(roots, Y, strict=True)])
    if np.isnan(D).any() and penalty != 0:
        return _variational(D, weights, P, L, penalty, center=False, nonnegative=True)
    return SimpleNamespace(P=P, L=L, approx=P @ L, cost=((Y - roots * (P @ L)) ** 2).sum())


def _nnls(A: Array, y: Array) -> Array:
    """The reference `nnls` on all the sets of columns at once, since `nmf` calls it so often."""
    n = A.shape[1]
    masks = np.arange(2**n)[:, None] >> np.arange(n) & 1
    candidates = masks * (np.linalg.pinv(A * masks[:, None]) @ y)
    allowed = candidates[(candidates >= 0).all(axis=1)]
    return allowed[((allowed @ A.T - y) ** 2).sum(axis=1).argmin()]


def kernel_pca(X: Array, rank: int, *, width: float, degree: int | None = None) -> SimpleNamespace:
    """From the eigenvectors of the centred kernel matrix."""
    K = kernel_matrix(X, X, width, degree)
    centring = np.eye(len(X)) - 1 / len(X)
    values, V = np.linalg.eigh(centring @ K @ centring)
    s, V = np.sqrt(values[::-1][:rank]), V[:, ::-1][:, :rank]
    return SimpleNamespace(
        P=V * s,
        singular_values=s,
        transform=lambda at: (kernel_matrix(at, X, width, degree) - K.mean(axis=0)) @ V / s,
    )
