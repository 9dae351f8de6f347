"""`lra` and `nmf`. The error is the cost's relative excess over the lowest that is known.

The data is synthetic, but for scikit-learn's copy of the UCI handwritten digits.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import orthofit as of
from harness import Case
from scipy.sparse.linalg import svds
from sklearn.datasets import load_digits
from sklearn.decomposition import NMF


def unweighted(m: int, n: int, rank: int, signal: bool = True) -> Case:
    rng = np.random.default_rng(0)
    D = 0.1 * rng.standard_normal((m, n))
    D += signal * rng.standard_normal((m, rank)) @ rng.standard_normal((rank, n))
    least = (np.linalg.svd(D, compute_uv=False)[rank:] ** 2).sum()

    def error(L: Any) -> float:
        return abs(((D - D @ L.T @ L) ** 2).sum() / least - 1)

    peers = {"NumPy SVD": lambda: np.linalg.svd(D, full_matrices=False)[2][:rank]}
    if min(m, n) > 100:
        solver = "propack" if signal else "arpack"
        peers[f"SciPy {solver.upper()}"] = lambda: svds(D, rank, solver=solver, random_state=0)[2]
    name = f"lra {m:,} × {n:,}, rank {rank}" + ", flat spectrum" * (not signal)
    return Case(name, lambda: of.lra(D, rank).L, error, peers)


def digits(rank: int) -> Case:
    D = load_digits().data

    def peer() -> Any:
        model = NMF(rank, init="nndsvda", max_iter=2000, random_state=0)
        return model.fit_transform(D) @ model.components_

    def ours() -> Any:
        return of.nmf(D, rank).approx

    least = min(((D - call()) ** 2).sum() for call in (peer, ours))
    return Case(
        f"nmf of the digits, rank {rank}",
        ours,
        lambda approx: ((D - approx) ** 2).sum() / least - 1,
        {"scikit-learn": peer},
        largest_error=1e-3,
    )


def cases() -> Iterator[Case]:
    yield unweighted(200_000, 20, 5)
    yield unweighted(20, 200_000, 5)
    yield unweighted(2000, 1000, 20)
    yield unweighted(900, 700, 5, signal=False)
    yield digits(16)
