"""Linear least squares."""

from types import SimpleNamespace

import numpy as np
from numpy.typing import ArrayLike


def lstsq(A: ArrayLike, y: ArrayLike, *, weights: ArrayLike | None = None) -> SimpleNamespace:
    """``x = (W^½ A)⁺ W^½ y``, with `rss` and `rank`."""
    A, y = np.asarray(A), np.asarray(y)
    roots = np.sqrt(np.ones(len(A)) if weights is None else np.asarray(weights))
    A, y = (roots * A.T).T, (roots * y.T).T
    x = np.linalg.pinv(A, 1e-12) @ y
    rank = np.linalg.matrix_rank(A, 1e-12 * np.linalg.norm(A, 2))
    return SimpleNamespace(x=x, rss=(abs(y - A @ x) ** 2).sum(axis=0), rank=rank)
