"""Least squares with several objectives, and with signs."""

from collections.abc import Sequence
from itertools import product
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .least_squares import lstsq, squares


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
    roots = np.sqrt(np.ones(len(A)) if weights is None else weights)
    A, y = (roots * np.transpose(A)).T, (roots * np.transpose(y)).T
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
    x = min((x for x in fits if (x >= 0).all()), key=lambda x: squares(y - A @ x))
    return SimpleNamespace(x=x, rss=squares(y - A @ x))
